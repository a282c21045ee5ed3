"""Calling registered functions on other processes."""

from typing import Any

from . import _native
from ._channels import Future
from ._processes import start
from ._registry import Function, resolve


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
) -> tuple[str, object]:
    start()
    name, version = resolve(function)
    return name, _pack(name, version, args, kwargs)


def remotecall(id: int, function: Function | str, /, *args: object, **kwargs: object) -> Future:
    """Starts a call on process `id`. The result stays on that process until it is fetched."""
    return Future._of(_native.remotecall(id, *_prepare(function, args, kwargs)))


def remotecall_fetch(id: int, function: Function | str, /, *args: object, **kwargs: object) -> Any:
    """Calls the function on process `id`, waits, and returns its result."""
    return _native.remotecall_fetch(id, *_prepare(function, args, kwargs))


def remote_do(id: int, function: Function | str, /, *args: object, **kwargs: object) -> None:
    """Starts a call on process `id` and drops its result. The master prints any failure."""
    _native.remote_do(id, *_prepare(function, args, kwargs))
