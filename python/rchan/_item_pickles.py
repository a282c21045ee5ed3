"""Pickles the items of a map, and the arguments of a task, so that each is a copy of its own."""

import io
import pickle
import sys
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ._pickles import Pickled, Pickler, dumps, loads
from ._script import SCALARS

_SMALL_BYTES = 32 << 10


class _SmallFile(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _SMALL_BYTES:
            raise OverflowError
        return super().write(data)


class _SmallPickler(Pickler):
    attaches_buffers = False

    def _reduce_array(self, source: Any) -> Any:
        if source.nbytes > _SMALL_BYTES:
            raise OverflowError
        return super()._reduce_array(source)


def dumps_if_small(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Pickled | None:
    """Pickles the pair. Gives None, and soon, if it is large or cannot be pickled."""
    if not kwargs and SCALARS.issuperset(map(type, args)):
        is_small = sum(map(sys.getsizeof, args)) <= _SMALL_BYTES
        return [pickle.dumps((args, kwargs), 5)] if is_small else None
    try:
        return _SmallPickler(_SmallFile()).pickled((args, kwargs))
    except Exception:  # noqa: BLE001
        return None


class _ItemPickler(Pickler):
    """Classes and functions are attachments, except for a function whose closure may change."""

    def _reduce_class(self, cls: type) -> Any:
        return self._attach(cls)

    def _reduce_function(self, function: FunctionType) -> Any:
        return self._reduce_definition(function) if function.__closure__ else self._attach(function)


class Batch:
    """Pickles many items so that each is a copy of its own, made when it is added.

    One pickle of a list would let its items share objects, and a pickle for each item would repeat
    the script's classes. So each item has its own, in which classes and functions are attachments.
    """

    def __init__(self) -> None:
        self.items: list[object] = []
        self._pickler = _ItemPickler()

    def add(self, item: object) -> None:
        if type(item) in SCALARS:
            self.items.append(item)
            return
        pickler = self._pickler
        try:
            self.items.append(pickler.pickled(item))
        except BaseException:
            self._pickler = _ItemPickler()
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
