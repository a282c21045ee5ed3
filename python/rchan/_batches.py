"""What travels in a map of a Python function, and how a worker runs one batch of it.

The function is in the state of the map's pool, so it reaches each worker once. The map calls
"LABEL(map)" with whole batches, and the function that is registered as "(map)" serves those names.
"""

import functools
import os
from types import FunctionType, TracebackType
from typing import Any

from . import _forks, _native
from ._calls import unpack_function
from ._registry import _describe
from ._values import pickle_with

SUFFIX = "(map)"

_MOST_DEFINITIONS = 256  # An endless map may make ever more classes or functions.


@functools.cache
def _pickles() -> Any:
    """A map of plain values needs no cloudpickle, and an import in each item would be slow."""
    from . import _pickles

    return _pickles


def _new_batch() -> Any:
    from ._item_pickles import Batch

    return Batch()


class Pickler:
    """Pickles each item by itself, but each class and function only once.

    Among an item's attachments, such a definition is a key, or a dict of its key and its pickle if
    the reader may not have that yet. The key None is for one that is not to be remembered.
    """

    def __init__(self, *, repeats: bool = False, defers: bool = False) -> None:
        """With `repeats` every item has its definitions. With `defers` none has: see `table`."""
        self._repeats, self._defers = repeats, defers
        self._batch: Any = None
        self._known: dict[int, tuple[object, dict[str, Any]]] = {}  # by id
        self.sent: set[int] = set()  # The keys that the reader has.

    def table(self) -> list[dict[str, Any]]:
        return [entry for _, entry in self._known.values()]

    def _refer_to(self, definition: object) -> object:
        if id(definition) not in self._known:
            pickled = _pickles().dumps(definition)
            if len(self._known) >= _MOST_DEFINITIONS:
                return {"key": None, "pickle": pickled}
            key = int.from_bytes(os.urandom(7), "little")
            self._known[id(definition)] = definition, {"key": key, "pickle": pickled}
        entry = self._known[id(definition)][1]
        if self._defers or (entry["key"] in self.sent and not self._repeats):
            return entry["key"]
        self.sent.add(entry["key"])
        return entry

    def _dumps(self, item: object) -> list[Any]:
        self._batch = self._batch or _new_batch()
        self._batch.add([item])  # A Batch would not pickle a bare int or str.
        return [
            self._refer_to(it[0])
            if type(it) is list and isinstance(it[0], (type, FunctionType))
            else it
            for it in self._batch.items.pop()
        ]

    def dumps(self, item: object) -> list[Any]:
        try:
            return pickle_with(self._dumps, item)
        except BaseException:
            self.sent.clear()  # The item may have been the first with some definition.
            raise


class Unpickler:
    """Reads what a Pickler has made. It must be given the items of a batch in their order."""

    def __init__(self, table: list[dict[str, Any]]) -> None:
        self._pickles = {it["key"]: it["pickle"] for it in table}
        self._definitions: dict[int, object] = {}

    def _definition(self, reference: Any) -> object:
        key = reference["key"] if type(reference) is dict else reference
        if key is None:
            return _pickles().loads(reference["pickle"])
        if key not in self._definitions:
            self._definitions[key] = _pickles().loads(self._pickles[key])
        return self._definitions[key]

    def loads(self, pickled: list[Any]) -> object:
        for it in pickled:  # These come first, because later items need them even if this fails.
            if type(it) is dict and it["key"] is not None:
                self._pickles[it["key"]] = it["pickle"]
        parts = [[self._definition(it)] if type(it) in (int, dict) else it for it in pickled]
        return _pickles().loads(parts)[0]


class _Map:
    """What a worker keeps for as long as a map lasts."""

    def __init__(self, state: list[Any]) -> None:
        packed, self.is_spread, table = state
        self.pickler, self.unpickler = Pickler(), Unpickler(table)
        self.function = unpack_function(packed)


def _run_batch(arguments: _native.Handle) -> object:
    failures: list[tuple[int, str, object]] = []

    def on_failure(position: int, error: BaseException, trace: TracebackType | None) -> None:
        described = _describe(error, trace)
        message, value = described if isinstance(described, tuple) else (described, None)
        failures.append((position, message.decode(), value))

    it = _native.pool_cache(_Map)
    it.pickler.sent.clear()  # The caller may read the batches in any order.
    with it.function() as function:
        return failures, _native.run_batch(
            arguments, function, it.is_spread, it.pickler.dumps, it.unpickler.loads, on_failure
        )


_native.register(SUFFIX, _run_batch, _describe, _forks.end_child, True)
