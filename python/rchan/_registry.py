"""The registered functions, and the checks that a name means the same function in two processes.

A call from C carries one value, in which a single argument that is a list looks the same as several
arguments. So each Python function is registered under two names. "NAME" is for callers in C, and
uses the function's signature to decide which was meant. "NAME()" is for callers in Python, and
always takes [args, kwargs, version].

A version is a checksum of where the caller's function was defined and registered, in 4 bytes, and
then the checksums of _sources.py. The callee refuses a call whose version is not its own.
"""

import functools
import operator
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from types import (
    BuiltinMethodType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    TracebackType,
)
from typing import Any, NamedTuple, TypeVar

from . import _forks, _native, _sources, _worker
from ._errors import EXCEPTION_KEY, NO_FUNCTION, OTHER_VERSION, Invalid
from ._processes import FIRST_GUEST, start

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

# A guest is another program, and may register a function only to stand for that of the workers.
_ANY_PLACE = bytes(4)

_MOST_DECORATORS = 100  # A proxy may have every attribute, and so seem to be wrapped for ever.
_MOST_COMPARED_DECORATORS = 5  # A function may have itself in its closure.


class _Registration(NamedTuple):
    function: Function
    run: CodeType | None  # The top-level code of a module or a notebook's cell that registered it.
    modules: tuple[str, ...]  # The module of that code comes first.
    definition: str  # The name of the top-level def or class that it comes from.
    place: bytes
    redefinitions: int = 0  # How many functions with its name the same run registered before.


_registrations: dict[str, _Registration] = {}
# These two are keyed by _identity. The first also has the functions that have been replaced, and
# keeps them alive so that no other object gets the same id.
_names: dict[object, tuple[str, Function]] = {}
_called: set[object] = set()  # The functions that this process has made calls to.

# Two caches. An entry starts with the _sources.generation for which it holds.
_resolved: dict[object, tuple[object, tuple[str, bytes]]] = {}  # by a name or a plain function
_checked: dict[str, tuple[object, bytes, _Registration]] = {}  # by name, with the caller's version
_NO_ENTRY: Any = (None, None, None)


# Serving calls.


class _RefusalError(Exception):
    """Refuses a call. The caller gets its text, with no traceback."""


def _describe(error: BaseException, trace: TracebackType | None) -> bytes | tuple[bytes, object]:
    """Gives a failed call's message, without the frames that made the call, and its value."""
    import traceback

    if isinstance(error, _RefusalError):
        return _message(str(error))
    folder = os.path.dirname(__file__)
    while trace and os.path.dirname(trace.tb_frame.f_code.co_filename) == folder:
        trace = trace.tb_next
    message = _message("".join(traceback.format_exception(type(error), error, trace)))
    with suppress(Exception):  # The caller must get the message even without cloudpickle.
        from . import _exceptions

        return message, {EXCEPTION_KEY: _exceptions.dumps_error(error, trace)}
    return message


def _message(text: str) -> bytes:
    return text.rstrip().encode(errors="backslashreplace").replace(b"\0", b"\\0")


def _call_from_c(name: str, args: Any) -> Any:
    """Passes `args` whole to a function of one parameter, and spreads a list over any other."""
    import inspect

    function = _registrations[name].function
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return function(args)
    kinds = [it.kind for it in parameters if it.kind < it.KEYWORD_ONLY]
    if len(kinds) == 1 and inspect.Parameter.VAR_POSITIONAL not in kinds:
        return function(args)
    return function(*([] if args is None else args if isinstance(args, list) else [args]))


def _is_stand_in(registration: _Registration) -> bool:
    """Whether it is from a guest's script, which is another program than the master's."""
    return registration.modules[1] == _sources.SCRIPT and _native.myid() >= FIRST_GUEST


def check_sources(version: bytes, own: _Registration) -> None:
    """Call it again after the function has run, because that may have imported more modules."""
    path = _sources.find_changed(version[4:], own.modules, own.definition)
    if path and not _is_stand_in(own):
        raise _RefusalError(
            f"{OTHER_VERSION} {path} than its caller, because the file was changed between their "
            "imports of it; reload the module and replace the workers with rmprocs and addprocs, "
            "or restart the program"
        )


def check_version(name: str, version: bytes) -> _Registration:
    """Refuses the call unless the name means the same function here as in the caller."""
    generation, accepted, own = _checked.get(name, _NO_ENTRY)
    if generation is _sources.generation and accepted == version:
        return own
    generation = _sources.generation
    if name not in _registrations:
        raise _RefusalError(f'{NO_FUNCTION} "{name}"; register it before rchan_init')
    own = _registrations[name]
    place = version[:4]
    check_sources(version, own)
    # A function that an earlier call has registered here has no counterpart in the caller.
    if place != own.place and place != _ANY_PLACE and own.run and _native.myid() < FIRST_GUEST:
        raise _RefusalError(
            f'{OTHER_VERSION} "{name}" than its caller; give each function a name of its own, and '
            "register it at the top level, before any other use of rchan"
        )
    _checked[name] = generation, version, own
    return own


def _call_from_python(name: str, call: list[Any]) -> Any:
    version = call[2] if len(call) > 2 else _ANY_PLACE
    generation = _sources.generation
    own = check_version(name, version)
    try:
        return own.function(*call[0], **call[1])
    finally:
        if generation is not _sources.generation:
            check_sources(version, own)


# Registering.


def _identity(function: object) -> object:
    """Gives a key that ignores a class's own equality. Each use of a method makes a new object."""
    if isinstance(function, MethodType):
        return id(function.__self__), id(function.__func__)
    return (
        function if isinstance(function, (BuiltinMethodType, MethodWrapperType)) else id(function)
    )


def _origin(function: object) -> tuple[str, object]:
    module = _sources.name_of(getattr(function, "__module__", None))
    return module, getattr(function, "__qualname__", None)


def _unwrap(function: Any) -> Any:
    """Looks through the decorators that use functools.wraps."""
    for _ in range(_MOST_DECORATORS):
        if isinstance(function, MethodType) or not hasattr(function, "__wrapped__"):
            break
        function = function.__wrapped__
    return function


def _definition(function: Any) -> tuple[str, object]:
    """Returns the module and the name of the def that is behind a callable object."""
    function = _unwrap(function)
    if isinstance(function, functools.partial):
        return _definition(function.func)
    return _origin(function)


def _without_lines(code: object) -> object:
    if not isinstance(code, CodeType):
        return code
    constants = tuple(map(_without_lines, code.co_consts))
    return code.replace(co_firstlineno=1, co_linetable=b"", co_consts=constants)


def _enclosed(function: FunctionType) -> list[object]:
    """Lists the values in a function's closure and attributes, as a decorator leaves them."""
    try:
        return [*(it.cell_contents for it in function.__closure__ or ()), *vars(function).values()]
    except ValueError:  # A variable has no value yet.
        return [None]


def _is_copy(one: object, other: object) -> bool:
    """Equality is not enough, because it may leave out fields, and takes 2 for 2.0."""
    import pickle

    try:
        is_equal = type(one) is type(other) and (one == other) is True
        return is_equal and pickle.dumps(one) == pickle.dumps(other)
    except Exception:  # noqa: BLE001
        return False


def _is_same(one: object, other: object, depth: int = _MOST_COMPARED_DECORATORS) -> bool:
    """Whether the two must give the same results, as when one def has been run twice."""
    if not isinstance(one, FunctionType) or not isinstance(other, FunctionType):
        return _identity(one) == _identity(other) or _is_copy(one, other)
    defaults = [
        [*(it.__defaults__ or ()), *(it.__kwdefaults__ or {}).values()] for it in (one, other)
    ]
    enclosed = _enclosed(one), _enclosed(other)
    return one is other or (
        depth > 0
        and _without_lines(one.__code__) == _without_lines(other.__code__)
        and one.__globals__ is other.__globals__
        and len(defaults[0]) == len(defaults[1])
        and all(map(operator.is_, *defaults))
        and len(enclosed[0]) == len(enclosed[1])
        and all(
            isinstance(a, FunctionType) and _is_same(a, b, depth - 1) for a, b in zip(*enclosed)
        )
    )


def _may_replace(new: _Registration, old: _Registration) -> bool:
    """Whether `new` is a later definition of `old`, and not a second function with its name."""
    if _origin(new.function) != _origin(old.function):
        return False
    if not new.run or not old.run or (new.run is not old.run and new.modules[0] == old.modules[0]):
        return True  # A call has registered it, or a reload, or a notebook's cell.
    if _identity(old.function) in _called and not _is_same(new.function, old.function):
        return True  # A loop or a test uses one after the other.
    first, second = _unwrap(old.function), _unwrap(new.function)
    return (
        isinstance(first, FunctionType)
        and isinstance(second, FunctionType)
        and first.__code__ is not second.__code__
        and second.__name__ != "<lambda>"
        and not second.__closure__
    )


def _top_level(frame: FrameType | None) -> FrameType | None:
    """Returns the nearest frame that runs a module or a cell. A thread may have none."""
    while frame and (frame.f_code.co_name != "<module>" or frame.f_code.co_filename == "<string>"):
        frame = frame.f_back
    return frame


def _new_registration(
    function: Function, frame: FrameType, old: _Registration | None
) -> _Registration:
    top = _top_level(frame)
    names = (top or frame).f_globals
    module = _sources.name_of(names.get("__name__"))
    run = top.f_code if top else None
    _sources.watch_imports()
    if top and not any(it.run is run for it in _registrations.values()):
        _sources.read_registering(module, names.get("__file__"))
    home, name = _definition(function)
    # A count tells two defs apart as their lines would, but a new comment does not change it.
    count = old.redefinitions + 1 if old and run and old.run is run else 0
    where = ascii((module, run is None, home, name, count))
    place = zlib.crc32(where.encode()).to_bytes(4, "little")
    return _Registration(function, run, (module, home), str(name).partition(".")[0], place, count)


def register_builtin(name: str, function: Callable[[Any], object]) -> None:
    """Serves a function of one value under this name, with no check of versions.

    It is not a user's registration, so no worker imports anything for it. A name in parentheses,
    such as "(...)", also serves "LABEL(...)", which a failure's message then shows.
    """
    _native.register(name, function, _describe, _forks.end_child)


def register(function: _F, name: str | None = None) -> _F:
    """Lets other processes call a function, by `name` or else by its own name.

    This can be used as a decorator. Register at the top level of a module, so that the workers
    register the function too when they import it. A new definition of the same function, as after
    a reload, replaces the old one. Any other function needs another name.
    """
    key = name or getattr(function, "__name__", "<unnamed>")
    if not callable(function) or key.startswith("<"):
        raise Invalid(f"register wants a function, and for a lambda a name, not just {function!r}")
    frame = sys._getframe(1)
    old = _registrations.get(key)
    new = _new_registration(function, frame, old)
    if not old:
        register_builtin(key, functools.partial(_call_from_c, key))
        register_builtin(f"{key}()", functools.partial(_call_from_python, key))
    elif function is old.function:
        new = old
    elif not _may_replace(new, old):
        if not _is_same(function, old.function):
            raise Invalid(
                f'another function is registered as "{key}"; give register a name for this'
            )
        new = old._replace(function=function)
    _registrations[key] = new
    _names[_identity(function)] = key, function
    _sources.note_change()
    _worker.registering_modules[frame.f_globals["__name__"]] = None
    return function


# Naming a function in a call.


def _find(function: Function) -> str | None:
    known = _names.get(_identity(function))
    known = known or next((it for it in [*_names.values()] if _is_copy(function, it[1])), None)
    if not known:
        return None
    name = known[0]
    if _registrations[name].function is function:
        return name
    for it in (name, *_registrations):
        if _is_same(function, _registrations[it].function):
            return it
    raise Invalid(
        f'{function!r} has been replaced by a later definition of "{name}"; pass that one, or '
        "register each under a name of its own"
    )


def _version_of(found: _Registration) -> bytes:
    if _is_stand_in(found):
        return _ANY_PLACE
    place = found.place if _native.myid() < FIRST_GUEST else _ANY_PLACE
    return place + _sources.checksums(found.modules, found.definition)


def resolve(function: Function | str) -> tuple[str, bytes | None] | None:
    """Starts rchan, and returns the name to call and the version to send.

    A function of C's has no version. The result is None for a callable that is not registered.
    """
    is_cached = type(function) is FunctionType or type(function) is str
    if is_cached and (entry := _resolved.get(function)) and entry[0] is _sources.generation:
        return entry[1]
    start()
    generation = _sources.generation
    name = function if isinstance(function, str) else _find(function)
    if name is None:
        return None
    if not (found := _registrations.get(name)):
        return name, _ANY_PLACE if name.endswith("()") else None
    _called.add(_identity(found.function))
    resolved = f"{name}()", _version_of(found)
    if is_cached:
        _resolved[function] = generation, resolved
    return resolved
