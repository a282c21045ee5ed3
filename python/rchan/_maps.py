"""Parallel maps over the cluster's workers."""

from collections.abc import Iterable
from typing import Any

from . import _native
from ._calls import _pack
from ._errors import Invalid
from ._processes import start
from ._registry import Function, resolve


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
    name, version = resolve(function)
    items = [_pack(name, version, args, {}) for args in zip(*iterables)]
    return _native.pmap(name, items, batch_size, retries)
