"""Registering functions, and calling them on other processes.

A call from C carries one value, in which a single argument that is a list looks the same as several
arguments. So each Python function is registered under two names. "NAME" is for callers in C, and
uses the function's signature to decide which was meant. "NAME()" is for callers in Python, and
always takes [args, kwargs].
"""

import sys
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any, TypeVar

from . import _native, _worker
from ._channels import Future
from ._errors import Invalid, NotFound
from ._processes import start

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

_functions: dict[str, Function] = {}
_names: dict[Function, str] = {}


def _describe(error: BaseException, trace: TracebackType | None) -> bytes:
    """Formats an exception as the call's error message, without this file's own frames."""
    import traceback

    while trace and trace.tb_frame.f_code.co_filename == __file__:
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    return text.rstrip().encode(errors="backslashreplace").replace(b"\0", b"\\0")


def _call_from_c(function: Function, args: Any) -> Any:
    """Passes `args` whole to a function of one parameter, and spreads a list over any other."""
    import inspect

    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return function(args)
    kinds = [it.kind for it in parameters if it.kind < it.KEYWORD_ONLY]
    if len(kinds) == 1 and inspect.Parameter.VAR_POSITIONAL not in kinds:
        return function(args)
    return function(*([] if args is None else args if isinstance(args, list) else [args]))


def _origin(function: Function) -> tuple[object, object]:
    return getattr(function, "__module__", None), getattr(function, "__qualname__", None)


def register(function: _F, name: str | None = None) -> _F:
    """Lets other processes call a function, by `name` or else by its own name.

    This can be used as a decorator. Register at the top level of a module, so that the workers
    register the function too when they import it. Registering a new definition of the same
    function replaces the old one.
    """
    key = name or getattr(function, "__name__", "<unnamed>")
    if not callable(function) or key.startswith("<"):
        raise Invalid(f"register wants a function, and for a lambda a name, not just {function!r}")
    if key not in _functions:
        _native.register(key, lambda args: _call_from_c(_functions[key], args), _describe)
        _native.register(f"{key}()", lambda it: _functions[key](*it[0], **it[1]), _describe)
    elif _origin(_functions[key]) != _origin(function):
        raise Invalid(f'another function is registered as "{key}"; give register a name for this')
    _functions[key], _names[function] = function, key
    _worker.registering_modules[sys._getframe(1).f_globals["__name__"]] = None
    return function


def _name_of(function: Function | str) -> str:
    if isinstance(function, str):
        return f"{function}()" if function in _functions else function
    if function not in _names:
        raise NotFound(f"{function!r} is not registered; put @rchan.register before its def")
    return f"{_names[function]}()"


def _pack(name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if name.endswith("()"):
        return args, kwargs
    if kwargs:
        raise TypeError(f'"{name}" is not registered in this process, and so takes no keywords')
    return args if len(args) > 1 else args[0] if args else None


def _prepare(
    function: Function | str, args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[str, object]:
    start()
    name = _name_of(function)
    return name, _pack(name, args, kwargs)


def remotecall(id: int, function: Function | str, /, *args: object, **kwargs: object) -> Future:
    """Starts a call on process `id`. The result stays on that process until it is fetched."""
    return Future._of(_native.remotecall(id, *_prepare(function, args, kwargs)))


def remotecall_fetch(id: int, function: Function | str, /, *args: object, **kwargs: object) -> Any:
    """Calls the function on process `id`, waits, and returns its result."""
    return _native.remotecall_fetch(id, *_prepare(function, args, kwargs))


def remote_do(id: int, function: Function | str, /, *args: object, **kwargs: object) -> None:
    """Starts a call on process `id` and drops its result. The master prints any failure."""
    _native.remote_do(id, *_prepare(function, args, kwargs))


def pmap(
    function: Function | str, /, *iterables: Iterable[object], batch_size: int = 0, retries: int = 0
) -> list[Any]:
    """Works like map, but runs the calls on the workers, and returns their results as a list.

    An item whose worker dies is run again, up to three times in all. With `retries`, a failed item
    is tried that many more times, whether it raised an exception or its worker died.
    """
    if not iterables or batch_size < 0 or retries < 0:
        raise Invalid("pmap wants an iterable, and no negative batch_size or retries")
    start()
    name = _name_of(function)
    items = [_pack(name, args, {}) for args in zip(*iterables)]
    return _native.pmap(name, items, batch_size, retries)
