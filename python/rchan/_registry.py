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
import sys
import zlib
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, MethodType, TracebackType
from typing import Any, NamedTuple, TypeVar

from . import _forks, _native, _sources, _worker
from ._errors import OTHER_VERSION, Invalid, NotFound
from ._processes import FIRST_GUEST

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

# A guest is another program, and may register a function only to stand for that of the workers.
_ANY_PLACE = bytes(4)

_MOST_DECORATORS = 100  # A proxy may have every attribute, and so seem to be wrapped for ever.


class _Registration(NamedTuple):
    function: Function
    run: CodeType | None  # The top-level code of a module or a notebook's cell that registered it.
    modules: tuple[str, ...]  # The module of that code comes first.
    place: bytes


_registrations: dict[str, _Registration] = {}
_names: dict[Function, str] = {}  # This also has the functions that have been replaced.


# Serving calls.


class _OtherVersionError(Exception):
    """Refuses a call. The caller gets its text, with no traceback."""


def _describe(error: BaseException, trace: TracebackType | None) -> bytes:
    """Formats an exception as the call's error message, without this file's own frames."""
    import traceback

    while trace and trace.tb_frame.f_code.co_filename == __file__:
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    if isinstance(error, _OtherVersionError):
        text = str(error)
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


def _check_sources(checksums: bytes) -> None:
    if path := _sources.find_changed(checksums):
        raise _OtherVersionError(
            f"{OTHER_VERSION} {path} than its caller, because the file was changed between their "
            "imports of it; reload the module and replace the workers with rmprocs and addprocs, "
            "or restart the program"
        )


def _call_from_python(name: str, call: list[Any]) -> Any:
    version = call[2] if len(call) > 2 else _ANY_PLACE
    function, run, _, own_place = _registrations[name]
    place, checksums = version[:4], version[4:]
    _check_sources(checksums)
    # A function that an earlier call has registered here has no counterpart in the caller.
    if place != own_place and place != _ANY_PLACE and run and _native.myid() < FIRST_GUEST:
        raise _OtherVersionError(
            f'{OTHER_VERSION} "{name}" than its caller; give each function a name of its own, and '
            "register it at the top level, before any other use of rchan"
        )
    try:
        return function(*call[0], **call[1])
    finally:
        _check_sources(checksums)  # The function may have imported more modules.


# Registering.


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


def _definition(function: Any) -> tuple[str, object, int]:
    """Returns the module, the name and the line of the def that is behind a callable object."""
    function = _unwrap(function)
    if isinstance(function, functools.partial):
        return _definition(function.func)
    code = getattr(function, "__code__", None)
    return *_origin(function), code.co_firstlineno if isinstance(code, CodeType) else 0


def _is_same(one: Function, other: Function) -> bool:
    """Whether the two must give the same results, as when one plain def has been run twice."""
    if not isinstance(one, FunctionType) or not isinstance(other, FunctionType):
        return one is other or (one == other) is True
    defaults = [
        [*(it.__defaults__ or ()), *(it.__kwdefaults__ or {}).values()] for it in (one, other)
    ]
    return one is other or (
        one.__code__ == other.__code__
        and one.__globals__ is other.__globals__
        and not (one.__closure__ or vars(one) or vars(other))
        and len(defaults[0]) == len(defaults[1])
        and all(map(operator.is_, *defaults))
    )


def _may_replace(new: _Registration, old: _Registration) -> bool:
    """Whether `new` is a later definition of `old`, and not a second function with its name."""
    if _origin(new.function) != _origin(old.function):
        return False
    if not new.run or not old.run or (new.run is not old.run and new.modules[0] == old.modules[0]):
        return True  # A call has registered it, or a reload, or a notebook's cell.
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


def _new_registration(function: Function, frame: FrameType) -> _Registration:
    top = _top_level(frame)
    names = (top or frame).f_globals
    module = _sources.name_of(names.get("__name__"))
    run = top.f_code if top else None
    _sources.watch_imports()
    if top and not any(it.run is run for it in _registrations.values()):
        _sources.read(module, names.get("__file__"))
    definition = _definition(function)
    place = zlib.crc32(ascii((module, run is None, *definition)).encode()).to_bytes(4, "little")
    return _Registration(function, run, (module, definition[0]), place)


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
    new, old = _new_registration(function, frame), _registrations.get(key)
    if not old:
        hooks = (_describe, _forks.end_child)
        _native.register(key, functools.partial(_call_from_c, key), *hooks)
        _native.register(f"{key}()", functools.partial(_call_from_python, key), *hooks)
    elif function is old.function:
        new = old
    elif not _may_replace(new, old):
        if not _is_same(function, old.function):
            raise Invalid(
                f'another function is registered as "{key}"; give register a name for this'
            )
        new = old._replace(function=function)
    _registrations[key], _names[function] = new, key
    _worker.registering_modules[frame.f_globals["__name__"]] = None
    return function


# Naming a function in a call.


def _find(function: Function) -> str:
    if (name := _names.get(function)) is None:
        raise NotFound(f"{function!r} is not registered; put @rchan.register before its def")
    if _registrations[name].function is function:
        return name
    for it in (name, *_registrations):
        if _is_same(function, _registrations[it].function):
            return it
    raise Invalid(
        f'{function!r} has been replaced by a later definition of "{name}"; pass that one, or '
        "register each under a name of its own"
    )


def resolve(function: Function | str) -> tuple[str, bytes | None]:
    """Returns the name to call, and the version to send. A function of C's has no version."""
    name = function if isinstance(function, str) else _find(function)
    if not (found := _registrations.get(name)):
        return name, _ANY_PLACE if name.endswith("()") else None
    place = found.place if _native.myid() < FIRST_GUEST else _ANY_PLACE
    return f"{name}()", place + _sources.checksums(found.modules)
