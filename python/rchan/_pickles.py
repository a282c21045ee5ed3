"""Pickles any object, with cloudpickle, as a list that the native module can send.

The list is [bytes, *attachments]. Attachments are protocol 5's out-of-band buffers, and are of two
kinds. A large buffer, such as an array's data, is an rchan array, which a process of the same host
maps and does not copy. A channel or another handle is a list of one item, so that rchan counts it.

Journals store pickles, and those name the functions that rebuild their objects. So the functions in
_REBUILDERS must keep their modules, names and parameters.
"""

import array
import dis
import functools
import hashlib
import importlib
import io
import marshal
import pickle
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from types import CodeType, FunctionType, MethodDescriptorType
from typing import Any

import cloudpickle

from . import _native, _script, _shared
from ._snapshots import Snapshot, is_builtin
from ._sources import SCRIPT, WORKER_SCRIPT

Pickled = list[Any]

_LARGE_BYTES = 64 << 10  # A smaller buffer is quicker to copy into the pickle.
_MOST_FUNCTIONS, _MOST_FUNCTION_BYTES = 64, 64 << 20  # The bounds of the cache of functions.

# This stands for the next attachment. pickle accepts any object in the place of a writable buffer.
_ATTACHMENT = pickle.PickleBuffer(bytearray(1))

# A copy of one of these modules' generators would give every worker the same numbers.
_GENERATORS = {"Random": "random", "RandomState": "numpy.random"}

# Version 2 always gives equal code equal bytes, but cannot hold the slices of Python 3.14.
_MARSHAL_VERSION = 2 if sys.version_info < (3, 14) else marshal.version

_kept: dict[object, tuple[Pickled, Snapshot]] = {}  # by function or class
# These classes are sent on as they arrived.
_arrived: "weakref.WeakKeyDictionary[type, tuple[Pickled, Snapshot]]" = weakref.WeakKeyDictionary()


# The functions that rebuild objects.


def _same(obj: object) -> object:
    return obj


def _make_array(data: Any, dtype: Any, shape: tuple[int, ...], order: Any) -> Any:
    import numpy as np

    return np.ndarray(shape, dtype, data, order=order)


def _make_code(magic: bytes, data: bytes) -> Any:
    if magic != MAGIC_NUMBER:
        raise pickle.UnpicklingError("the function was pickled by another version of Python")
    return marshal.loads(data)


def _make_cached(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _make_script_class(pickled: Pickled) -> object:
    cls = load_callable(pickled).function
    if _script.is_received(cls):
        _arrived[cls] = pickled, Snapshot()
        _arrived[cls][1].is_constant = False  # Another version may arrive.
    return cls


def _make_cached_property(function: Callable[[Any], Any], name: str) -> object:
    made = functools.cached_property(function)
    made.attrname = name
    return made


def _global_generator(module: str) -> Any:
    """Gives the object of which functions such as random.random are methods."""
    return importlib.import_module(module).random.__self__


def make_error(cls: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    """Does without a user's __init__ if that does not accept the args which it gave to its base."""
    with suppress(Exception):
        error = cls(*args)
        if error.__reduce__()[1] == args:
            return error
    base: Any = next(it for it in cls.__mro__ if it.__module__ == "builtins")
    bare: BaseException = base.__new__(cls, *args)
    bare.args = args
    with suppress(TypeError):
        base.__init__(bare, *args)
    return bare


_REBUILDERS = frozenset(
    {_same, _make_array, _make_code, _make_cached, _make_cached_property, _make_script_class}
    | {_global_generator, make_error, _script.make_function, _script.set_function_state}
    | {_script.make_class, _script.set_class_state}
)


# Pickling.


def _new_buffer(size: int) -> Any:
    return _native.array_new("uint8", array.array("q", [size]).tobytes())


def _keeps_in_band(attachments: list[Any], copies: bool, buffer: pickle.PickleBuffer) -> bool:
    if buffer is _ATTACHMENT:
        return False
    data = buffer.raw()
    if not copies or data.nbytes < _LARGE_BYTES:
        return True
    attachments.append(_new_buffer(data.nbytes))
    memoryview(attachments[-1])[:] = data
    return False


def _needs_own_reduction(cls: type[BaseException]) -> bool:
    """Whether pickle would call an __init__ that may have been written with no thought of it."""
    reducers = cls.__reduce__, cls.__reduce_ex__
    is_default = all(isinstance(it, MethodDescriptorType) for it in reducers)
    is_registered = cls in cloudpickle.Pickler.dispatch_table
    return is_default and not is_registered and isinstance(cls.__init__, FunctionType)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    attaches_buffers = True  # Otherwise the bytes hold all the data, and so can be compared.

    def __init__(self, file: io.BytesIO | None = None) -> None:
        self.file = file or io.BytesIO()
        self.attachments: list[Any] = []
        callback = functools.partial(_keeps_in_band, self.attachments, self.attaches_buffers)
        super().__init__(self.file, 5, callback)

    def pickled(self, obj: object) -> Pickled:
        self.dump(obj)
        return [self.file.getvalue(), *self.attachments]

    def _attach(self, obj: object) -> Any:
        self.attachments.append([obj])
        return _same, (_ATTACHMENT,)

    def _reduce_array(self, source: Any) -> Any:
        """Unlike NumPy's own, this makes any array writable, and copies a strided one only once."""
        dtype = source.dtype
        if dtype.hasobject or not source.nbytes:
            return NotImplemented
        is_attached = self.attaches_buffers and source.nbytes >= _LARGE_BYTES
        data = _new_buffer(source.nbytes) if is_attached else bytearray(source.nbytes)
        layout = source.shape, "F" if source.flags.fnc else "C"
        _make_array(data, dtype, *layout)[...] = source
        if is_attached:
            self.attachments.append(data)
        name = dtype.str if dtype.isbuiltin == 1 else dtype
        return _make_array, (_ATTACHMENT if is_attached else data, name, *layout)

    def _reduce_class(self, cls: type) -> Any:
        """A class of the script has a pickle of its own inside this one, which both ends keep."""
        return (
            (_make_script_class, (_pickle_of_class(cls)[0],))
            if _script.name_of(cls)
            else self._reduce_definition(cls)
        )

    def _reduce_function(self, function: FunctionType) -> Any:
        return self._reduce_definition(function)

    def _reduce_definition(self, definition: Any) -> Any:
        if definition.__module__ == WORKER_SCRIPT:  # No other process could import it.
            cloudpickle.register_pickle_by_value(sys.modules[WORKER_SCRIPT])
        reduction = super().reducer_override(definition)
        is_by_value = reduction is not NotImplemented and len(reduction) > 2
        return self._wrap(definition, reduction) if is_by_value else reduction

    def _wrap(self, definition: Any, reduction: _script.Reduction) -> _script.Reduction:
        if isinstance(definition, type):
            return _script.wrap_class(definition, reduction)
        return _script.wrap_function(definition, reduction)

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind is FunctionType:
            return NotImplemented if obj in _REBUILDERS else self._reduce_function(obj)
        if issubclass(kind, type):
            return self._reduce_class(obj)
        if kind is CodeType:  # cloudpickle would drop the file's name, which tracebacks need.
            return _make_code, (MAGIC_NUMBER, marshal.dumps(obj, _MARSHAL_VERSION))
        if kind is _native.Handle or getattr(kind, "_is_rchan_handle", False):
            return self._attach(obj)
        if kind is getattr(sys.modules.get("numpy"), "ndarray", None):
            return _shared.reduce(obj) or self._reduce_array(obj)
        if kind is _script.CachedFunction and obj.__module__ in (SCRIPT, WORKER_SCRIPT):
            return _make_cached, (obj.__wrapped__, obj.cache_parameters())
        if kind is functools.cached_property:  # It holds a lock before Python 3.12.
            return _make_cached_property, (obj.func, obj.attrname)
        if (module := _GENERATORS.get(kind.__name__)) in sys.modules and obj is _global_generator(
            module
        ):
            return _global_generator, (module,)
        if issubclass(kind, BaseException) and _needs_own_reduction(kind):
            _, args, *state = obj.__reduce__()
            return make_error, (kind, args), *state
        return NotImplemented


def dumps(obj: object) -> Pickled:
    return [pickle.dumps(obj, 5)] if type(obj) in _script.SCALARS else Pickler().pickled(obj)


def _writable(buffer: Any) -> Any:
    """An rchan array that has been sent arrives as a read-only NumPy array over its handle."""
    return _native.array_copy(getattr(buffer, "base", buffer))


def loads(pickled: Pickled) -> Any:
    data, *buffers = pickled
    if buffers:
        buffers = [it[0] if type(it) is list else _writable(it) for it in buffers]
    return _script.loads(data, buffers, fingerprint)


# Fingerprints.


class _Fingerprinter(Pickler):
    """Its pickle is never read. A function is its code and its own state, without its globals."""

    attaches_buffers = False

    def _reduce_class(self, cls: type) -> Any:
        return self._attach(cls)

    def _reduce_function(self, function: FunctionType) -> Any:
        if getattr(sys.modules.get(function.__module__), function.__name__, None) is function:
            return self._attach(function)
        return _same, (function.__code__,), _state_of(function)


def _state_of(function: FunctionType) -> tuple[object, ...]:
    return function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)


def fingerprint(obj: object) -> object:
    """Gives a value that is equal for two objects only if they are now copies of each other."""
    try:
        data, *attachments = _Fingerprinter().pickled(obj)
    except Exception:  # noqa: BLE001
        return object()
    return hashlib.sha256(data).digest(), attachments


# Callables.


class _DefinitionPickler(Pickler):
    """Takes a snapshot of what it pickles. A class's pickle has any other classes inline."""

    attaches_buffers = False

    def __init__(self, is_for_class: bool) -> None:
        super().__init__()
        self.snapshot = Snapshot()
        self.is_for_class = is_for_class

    def _reduce_class(self, cls: type) -> Any:
        if self.is_for_class or not _script.name_of(cls):
            return self._reduce_definition(cls)
        pickled, snapshot = _pickle_of_class(cls)
        self.snapshot.include(snapshot)
        return _make_script_class, (pickled,)

    def _wrap(self, definition: Any, reduction: _script.Reduction) -> _script.Reduction:
        if isinstance(definition, type):
            self.snapshot.add_class(definition)
        else:
            self.snapshot.add_function(definition, _script.globals_in(reduction))
        return super()._wrap(definition, reduction)


def _pickle_of(definition: object) -> tuple[Pickled, Snapshot]:
    kept = _kept.get(definition)
    if kept and kept[1].is_current():
        return kept
    pickler = _DefinitionPickler(isinstance(definition, type))
    made = pickler.pickled(definition), pickler.snapshot
    if pickler.snapshot.is_constant and len(made[0][0]) < _LARGE_BYTES:
        if len(_kept) >= _MOST_FUNCTIONS:
            _kept.clear()
        _kept[definition] = made
    return made


def _pickle_of_class(cls: type) -> tuple[Pickled, Snapshot]:
    return _arrived.get(cls) or _pickle_of(cls)


def dumps_function(function: Callable[..., Any], *, has_initializer: bool = False) -> Pickled:
    """With an initializer, a global that cannot be pickled fails only if that has not set it."""
    try:
        if type(function) is FunctionType or is_builtin(function):
            return _pickle_of(function)[0].copy()
        return _DefinitionPickler(is_for_class=False).pickled(function)
    except (TypeError, pickle.PicklingError):
        pass
    pickler = CheckingPickler()
    pickled = pickler.pickled(function)
    if pickler.errors and not has_initializer:
        raise TypeError(*pickler.errors[0].args)
    return pickled


class CheckingPickler(_DefinitionPickler):
    """Sends an error in place of each global that cannot be pickled.

    For an initializer it sends None instead, if the function is one that assigns to that global.
    """

    def __init__(self, *, is_for_initializer: bool = False) -> None:
        super().__init__(is_for_class=True)
        self.is_for_initializer = is_for_initializer
        self.errors: list[_script.UnsentError] = []

    def _substitute(self, function: FunctionType, name: str, error: Exception) -> object:
        steps = dis.get_instructions(function) if self.is_for_initializer else ()
        if any((it.opname, it.argval) == ("STORE_GLOBAL", name) for it in steps):
            return None
        words = f"{function.__name__} uses the global {name!r}, which cannot be sent: {error}"
        self.errors.append(_script.UnsentError(words))
        return self.errors[-1]

    def _wrap(self, definition: Any, reduction: _script.Reduction) -> _script.Reduction:
        wrapped = super()._wrap(definition, reduction)
        if isinstance(definition, type) or wrapped is reduction:
            return wrapped
        used = _script.globals_in(reduction)
        for name, value in used.items():
            try:
                _Fingerprinter().pickled(value)
            except Exception as error:  # noqa: BLE001
                used[name] = self._substitute(definition, name, error)
        return wrapped


class Loaded:
    """An unpickled callable, and the globals that came with it."""

    def __init__(self, pickled: Pickled) -> None:
        with _script.recording() as self.captures:
            self.function = function = loads(pickled)
        is_plain = type(function) is FunctionType and not any(_state_of(function))
        self.has_state = not (is_plain or isinstance(function, type) or is_builtin(function))
        self.fingerprint: object = None

    def restore_globals(self) -> None:
        """Undoes what other functions have brought since."""
        _script.restore(self.captures)


_loaded: dict[bytes, Loaded] = {}  # The one that was used longest ago comes first.
_loaded_lock = threading.RLock()


def load_callable(pickled: Pickled, *, is_exclusive: bool = False) -> Loaded:
    """Caches a callable by its bytes, and uses it again as long as that is like unpickling it.

    One with a state of its own, such as a method's object, is cached only if `is_exclusive` says
    that no two calls can overlap, and only until a call has changed it.
    """
    data, *handles = pickled  # The bytes do not tell which handles they stand for.
    with _loaded_lock:
        loaded = None if handles else _loaded.pop(data, None)
    if (
        loaded
        and _script.can_restore(loaded.captures)
        and (
            not loaded.has_state
            or (is_exclusive and fingerprint(loaded.function) == loaded.fingerprint)
        )
    ):
        loaded.restore_globals()
    else:
        loaded = Loaded(pickled)
        if handles or (loaded.has_state and not is_exclusive):
            return loaded
        loaded.fingerprint = loaded.has_state and fingerprint(loaded.function)
        with _loaded_lock:
            while len(_loaded) >= _MOST_FUNCTIONS or sum(map(len, _loaded)) > _MOST_FUNCTION_BYTES:
                del _loaded[next(iter(_loaded))]
    with _loaded_lock:
        _loaded[data] = loaded
    return loaded
