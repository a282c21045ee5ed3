"""Pickles any object, with cloudpickle, as a list that the native module can send.

The list is [bytes, *attachments]. Attachments are protocol 5's out-of-band buffers, and are of two
kinds. A large buffer, such as an array's data, is an rchan array, which a process of the same host
maps and does not copy. A channel or another handle is a list of one item, so that rchan counts it.

Journals store pickles, and those name the functions that rebuild their objects. So the functions in
_REBUILDERS must keep their modules, names and parameters.
"""

import array
import functools
import hashlib
import io
import linecache
import marshal
import pickle
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from types import CodeType, FunctionType, MethodDescriptorType, TracebackType
from typing import Any

import cloudpickle

from . import _native, _script, _shared
from ._errors import Failed
from ._snapshots import SCALARS, Snapshot
from ._sources import SCRIPT, WORKER_SCRIPT

Pickled = list[Any]

_LARGE_BYTES = 64 << 10  # A smaller buffer is quicker to copy into the pickle.
_MOST_FUNCTIONS, _MOST_FUNCTION_BYTES = 64, 256 << 20  # The bounds of the cache of functions.

# This stands for the next attachment. pickle accepts any object in the place of a writable buffer.
_ATTACHMENT = pickle.PickleBuffer(bytearray(1))
_CachedFunction: Any = type(functools.cache(len))

_kept: dict[object, tuple[Pickled, Snapshot]] = {}  # by function or class
_arrived: dict[type, tuple[Pickled, Snapshot]] = {}  # These classes are sent on as they arrived.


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


def _make_error(cls: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    """Does not run a user's __init__, which need not accept the args that it gave to its base."""
    base: Any = next(it for it in cls.__mro__ if it.__module__ == "builtins")
    error: BaseException = base.__new__(cls, *args)
    error.args = args
    with suppress(TypeError):
        base.__init__(error, *args)
    return error


def _make_script_class(pickled: Pickled) -> object:
    cls = loads_function(pickled)
    if _script.is_received(cls):
        _arrived[cls] = pickled, Snapshot()
        _arrived[cls][1].is_constant = False  # Another version may arrive.
    return cls


def _set_function_state(function: FunctionType, state: tuple[Any, ...]) -> None:
    _script.set_function_state(function, state, fingerprint)


def _set_class_state(cls: type, state: tuple[Any, ...]) -> None:
    _script.set_class_state(cls, state, fingerprint)


_REBUILDERS = frozenset(
    {_same, _make_array, _make_code, _make_cached, _make_error, _set_function_state}
    | {_make_script_class, _set_class_state, _script.make_function, _script.make_class}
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


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Without `attaches_buffers`, the bytes hold all the data, and so can be compared.

    With `attaches_definitions`, classes and functions are attachments too, and are not pickled.
    """

    snapshot: Snapshot | None = None  # If it is set, it records the definitions that are pickled.
    is_for_class = False  # Otherwise each class of the script has a pickle of its own, inside this.

    def __init__(self, *, attaches_buffers: bool = True, attaches_definitions: bool = False):
        self.file = io.BytesIO()
        self.attachments: list[Any] = []
        self.attaches_buffers = attaches_buffers
        self.attaches_definitions = attaches_definitions
        callback = functools.partial(_keeps_in_band, self.attachments, attaches_buffers)
        super().__init__(self.file, 5, callback)

    def pickled(self, obj: object) -> Pickled:
        self.dump(obj)
        return [self.file.getvalue(), *self.attachments]

    def _attach(self, obj: object) -> Any:
        self.attachments.append([obj])
        return _same, (_ATTACHMENT,)

    def _reduce_array(self, source: Any) -> Any:
        """Unlike NumPy's own, this makes any array writable, and copies a strided one only once."""
        if shared := _shared.reduce(source):
            return shared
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

    def _reduce_definition(self, obj: Any) -> Any:
        if self.attaches_definitions:
            return self._attach(obj)
        if not self.is_for_class and isinstance(obj, type) and _script.name_of(obj):
            pickled, snapshot = _arrived.get(obj) or _dumps_definition(obj)
            if self.snapshot:
                self.snapshot.include(snapshot)
            return _make_script_class, (pickled,)
        if obj.__module__ == WORKER_SCRIPT:  # No other process could import it.
            cloudpickle.register_pickle_by_value(sys.modules[WORKER_SCRIPT])
        reduction = super().reducer_override(obj)
        if reduction is NotImplemented or len(reduction) == 2:
            return reduction
        if isinstance(obj, type):
            if self.snapshot:
                self.snapshot.add_class(obj)
            return _script.wrap_class(obj, reduction, _set_class_state)
        if self.snapshot:
            self.snapshot.add_function(obj, reduction[2][1]["__globals__"])
        return _script.wrap_function(obj, reduction, _set_function_state)

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind is FunctionType and obj in _REBUILDERS:
            return NotImplemented
        if kind is FunctionType or issubclass(kind, type):
            return self._reduce_definition(obj)
        if kind is CodeType:  # cloudpickle would drop the file's name, which tracebacks need.
            return _make_code, (MAGIC_NUMBER, marshal.dumps(obj, 2))
        if kind is _native.Handle or getattr(kind, "_is_rchan_handle", False):
            return self._attach(obj)
        if kind is getattr(sys.modules.get("numpy"), "ndarray", None):
            return self._reduce_array(obj)
        if kind is _CachedFunction and obj.__module__ in (SCRIPT, WORKER_SCRIPT):
            return _make_cached, (obj.__wrapped__, obj.cache_parameters())
        if issubclass(kind, BaseException) and _needs_own_reduction(kind):
            _, args, *state = obj.__reduce__()
            return _make_error, (kind, args), *state
        return NotImplemented


def _dumps_definition(definition: object) -> tuple[Pickled, Snapshot]:
    kept = _kept.get(definition)
    if kept and kept[1].is_current():
        return kept
    pickler = _Pickler(attaches_buffers=False)
    pickler.snapshot, pickler.is_for_class = Snapshot(), isinstance(definition, type)
    made = pickler.pickled(definition), pickler.snapshot
    if pickler.snapshot.is_constant and len(made[0][0]) < _LARGE_BYTES:
        if len(_kept) >= _MOST_FUNCTIONS:
            _kept.clear()
        _kept[definition] = made
    return made


def _needs_own_reduction(cls: type[BaseException]) -> bool:
    """Whether pickle would call an __init__ that was written without a thought of pickle."""
    reducers = cls.__reduce__, cls.__reduce_ex__
    is_default = all(isinstance(it, MethodDescriptorType) for it in reducers)
    is_registered = cls in cloudpickle.Pickler.dispatch_table
    return is_default and not is_registered and isinstance(cls.__init__, FunctionType)


def dumps(obj: object) -> Pickled:
    return _Pickler().pickled(obj)


def _writable(buffer: Any) -> Any:
    """An rchan array that has been sent arrives as a read-only NumPy array over its handle."""
    return _native.array_copy(getattr(buffer, "base", buffer))


def loads(pickled: Pickled) -> Any:
    if len(pickled) == 1:
        return pickle.loads(pickled[0])
    buffers = [it[0] if type(it) is list else _writable(it) for it in pickled[1:]]
    return pickle.loads(pickled[0], buffers=buffers)


def fingerprint(obj: object) -> object:
    """Gives a value that is equal for two objects only if they are now copies of each other."""
    try:
        pickler = _Pickler(attaches_buffers=False, attaches_definitions=True)
        data, *attachments = pickler.pickled(obj)
    except Exception:  # noqa: BLE001
        return object()
    return hashlib.sha256(data).digest(), attachments


# Batches.


class Batch:
    """Pickles many items so that each is a copy of its own, made when it is added.

    One pickle of a list would let its items share objects, and a pickle for each item would repeat
    the script's classes. So each item has its own, in which classes and functions are attachments.
    """

    def __init__(self) -> None:
        self.items: list[object] = []
        self._pickler = _Pickler(attaches_definitions=True)

    def add(self, item: object) -> None:
        if type(item) in SCALARS:
            self.items.append(item)
            return
        pickler = self._pickler
        try:
            self.items.append(pickler.pickled(item))
        except BaseException:
            self._pickler = _Pickler(attaches_definitions=True)
            raise
        pickler.clear_memo()
        pickler.attachments.clear()
        pickler.file.seek(0)
        pickler.file.truncate()

    def extend(self, items: list[Any]) -> None:
        if SCALARS.issuperset(map(type, items)):
            self.items += items
        else:
            for it in items:
                self.add(it)

    def pickled(self) -> Pickled:
        return dumps(self.items)


def iterate_batch(pickled: Pickled) -> Iterable[Any]:
    """An item that cannot be unpickled raises only when it is reached."""
    items: list[Any] = loads(pickled)
    if list not in map(type, items):
        return items
    return (loads(it) if type(it) is list else it for it in items)


def loads_batch(pickled: Pickled) -> list[Any]:
    return list(iterate_batch(pickled))


# Functions.

_functions: dict[bytes, tuple[Callable[..., Any], list[_script.Capture]]] = {}  # oldest first
_functions_lock = threading.RLock()


def dumps_function(function: Callable[..., Any]) -> Pickled:
    if type(function) is FunctionType:
        return _dumps_definition(function)[0].copy()
    return _Pickler(attaches_buffers=False).pickled(function)


def loads_function(pickled: Pickled) -> Any:
    """Caches a function by its bytes, unless it holds a handle, which the bytes do not identify."""
    if len(pickled) > 1:
        return loads(pickled)
    with _functions_lock:
        if cached := _functions.pop(pickled[0], None):
            _functions[pickled[0]] = cached
            _script.restore(cached[1])
            return cached[0]
    with _script.recording() as captures:
        function = loads(pickled)
    with _functions_lock:
        while (
            len(_functions) >= _MOST_FUNCTIONS or sum(map(len, _functions)) > _MOST_FUNCTION_BYTES
        ):
            del _functions[next(iter(_functions))]
        _functions[pickled[0]] = function, captures
    return function


# Exceptions.


class RemoteTraceback(Exception):  # noqa: N818
    """The cause of an exception from another process. Its text is the traceback from there."""

    def __str__(self) -> str:
        return str(Failed(f"\n{self.args[0]}"))


def _picklable(obj: object) -> object:
    try:
        dumps(obj)
    except Exception:  # noqa: BLE001
        return object.__repr__(obj)
    return obj


def dumps_error(error: BaseException, trace: TracebackType | None) -> Pickled:
    """An argument or an attribute that cannot be pickled is replaced by its description."""
    text = "".join(traceback.format_exception(type(error), error, trace)).rstrip()
    pickled: Pickled = [text.encode(errors="backslashreplace")]
    with suppress(Exception):
        return pickled + dumps(error)
    with suppress(Exception):
        copy = _make_error(type(error), tuple(map(_picklable, error.args)))
        vars(copy).update({name: _picklable(it) for name, it in vars(error).items()})
        return pickled + dumps(copy)
    return pickled


def _add_source_line(frame: re.Match[str]) -> str:
    """Only the notebook's own process has the text of its cells."""
    line = linecache.getline(frame[1], int(frame[2])).strip()
    return f"{frame[0]}    {line}\n" if line else frame[0]


def loads_error(pickled: Pickled) -> BaseException:
    """Gives Failed, with the traceback, if this process cannot rebuild the exception."""
    text = re.sub(r'  File "(.*)", line (\d+).*\n(?!    )', _add_source_line, pickled[0].decode())
    with suppress(Exception):
        error = loads(pickled[1:])
        # This also works for a frozen dataclass.
        BaseException.__setattr__(error, "__cause__", RemoteTraceback(text))
        return error  # type: ignore[no-any-return]
    return Failed(text)
