"""Calling functions on other processes.

A registered function is called by its name, as _registry.py describes. Any other callable is
pickled, and is called as "LABEL(...)" with [args, kwargs, pickle]. The function that is registered
as "(...)" serves all those names, so that failures and traces show the user's function.
"""

import array
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from . import _native, _own_globals
from ._channels import Future
from ._processes import is_worker
from ._registry import Function, check_sources, check_version, register_builtin, resolve

if TYPE_CHECKING:
    from ._pickles import Loaded

_LONGEST_LABEL = 100

# The callables of the calls of `everywhere` that are in progress here, by a number.
_originals: dict[int, Function] = {}
_numbers = itertools.count()


# Sending a function.


def label_of(function: Function | str) -> str:
    """Gives the name by which messages know a function."""
    while isinstance(function, functools.partial):
        function = function.func
    name = function if isinstance(function, str) else getattr(function, "__name__", None)
    label = name.removesuffix("()") if isinstance(name, str) else type(function).__name__
    return label[:_LONGEST_LABEL] if label.isprintable() else "<function>"


def _pickle(function: object) -> list[Any]:
    from . import _pickles

    if not callable(function):
        raise TypeError(f"a callable or a function's name is wanted, not {function!r}")
    return _pickles.dumps_function(function)


def pack_function(function: Function | str) -> list[Any] | None:
    """Gives a plain value for unpack_function, or None for a name that only C has."""
    resolved = resolve(function)
    if not resolved:
        return _pickle(function)
    name, version = resolved
    return [name.removesuffix("()"), version] if version else None


def unpack_function(packed: list[Any]) -> Callable[[], AbstractContextManager[Function]]:
    """Gives a `use`, such that `with use() as function` goes round each batch or job.

    That checks the version of a registered function before and after. It gives any other callable
    the globals that came with it, which another call may have replaced.
    """

    @contextmanager
    def use_registered() -> Iterator[Function]:
        own = check_version(*packed)
        try:
            yield own.function
        finally:
            check_sources(packed[1], own)

    def use_pickled() -> AbstractContextManager[Function]:
        loaded.restore_globals()
        return nullcontext(loaded.function)

    if isinstance(packed[0], str):
        return use_registered
    loaded = _load(packed)
    return use_pickled


def _load(pickled: list[Any]) -> "Loaded":
    from . import _pickles

    return _pickles.load_callable(pickled)


def _call_pickled(call: list[Any]) -> object:
    """A call of `everywhere` ends with its caller's id, and the callable's number there."""
    args, kwargs, pickled, *origin = call
    original = _originals.get(origin[1]) if origin and origin[0] == _native.myid() else None
    return (_load(pickled).function if original is None else original)(*args, **kwargs)


register_builtin("(...)", _call_pickled)


# Calls.


def _pack(
    name: str, version: bytes | None, args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    if version:
        return args, kwargs, version
    if kwargs:
        raise TypeError(f"{name!r} is not registered in this process, and so takes no keywords")
    return args if len(args) > 1 else args[0] if args else None


def _prepare(
    function: Function | str, args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[str, Any]:
    """Returns the name to call, and the value to call it with."""
    if resolved := resolve(function):
        name, version = resolved
        return name, _pack(name, version, args, kwargs)
    return f"{label_of(function)}(...)", (args, kwargs, _pickle(function))


def remotecall(id: int, function: Function | str, /, *args: object, **kwargs: object) -> Future:
    """Starts a call on process `id`. The result stays on that process until it is fetched."""
    name, call = _prepare(function, args, kwargs)
    return Future._of(_native.remotecall(id, name, call))


def remotecall_fetch(id: int, function: Function | str, /, *args: object, **kwargs: object) -> Any:
    """Calls the function on process `id`, waits, and returns its result.

    The function is any callable, or a registered name. If it raises an exception, this raises
    Failed, with that exception as its __cause__.
    """
    name, call = _prepare(function, args, kwargs)
    return _native.remotecall_fetch(id, name, call)


def remote_do(id: int, function: Function | str, /, *args: object, **kwargs: object) -> None:
    """Starts a call on process `id` and drops its result. The master prints any failure."""
    name, call = _prepare(function, args, kwargs)
    _native.remote_do(id, name, call)


def _call_everywhere(*arguments: Any) -> None:
    """C waits for its calls even after Ctrl-C, so a script's main thread leaves that to another."""
    if threading.current_thread() is not threading.main_thread() or is_worker():
        _native.everywhere(*arguments)
        return
    from ._threads import run_in_thread

    run_in_thread(_native.everywhere, *arguments).result()


def everywhere(function: Function | str, /, *args: object, **kwargs: object) -> None:
    """Calls the function on the master and on every worker, and waits for all the calls.

    The results are dropped. Failed lists every failure, and its __cause__ is that of the first. The
    calling process runs the function itself and not a copy, so the function can set its globals.
    """
    everywhere_with(function, args, kwargs)


def everywhere_with(
    function: Function | str,
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
    *,
    ids: Iterable[int] | None = None,
    replay: bool = False,
) -> None:
    """Works as everywhere does, with options.

    `ids` chooses the processes. With `replay`, each worker that joins later, as a replacement does,
    makes the same call before any other. Only the master may replay, and not together with `ids`.
    """
    chosen = None if ids is None else array.array("i", ids).tobytes()
    name, call = _prepare(function, tuple(args), dict(kwargs or {}))
    if isinstance(function, str) or resolve(function):
        _call_everywhere(name, call, chosen, replay)
        return
    number = next(_numbers)
    _originals[number] = function
    try:
        with _own_globals.watching(function):
            _call_everywhere(name, (*call, _native.myid(), number), chosen, replay)
    finally:
        del _originals[number]
