"""An Executor's two kinds of task: a call with its future, and the items of a map."""

import concurrent.futures
import itertools
import queue
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from . import _exceptions, _pickles
from ._item_pickles import Batch, dumps_if_small, iterate_batch
from ._pickles import Pickled
from ._slots import Task, release_if_held

_T = TypeVar("_T")
_Outcome = tuple[list[Any], BaseException | None]

# A batch of automatic size should take this long. It grows at most _MOST_GROWTH times at once, and
# leaves enough items for _FEWEST_BATCHES on each worker, so that the workers finish together.
_BATCH_SECONDS = 0.01
_MOST_GROWTH, _FEWEST_BATCHES = 8, 2
_MOST_ITEMS = 10_000  # After a death, a batch's items are run one at a time.


class Future(concurrent.futures.Future[_T]):
    def __init__(self, task: "Call") -> None:
        super().__init__()
        self._task: Call | None = task  # until it is done

    def result(self, timeout: float | None = None) -> _T:
        try:
            if timeout is None and (task := self._task) and task.slot:
                task.slot.collect(task)
            return super().result(timeout)
        except BaseException:
            release_if_held(self._condition)
            raise


class Call(Task):
    def __init__(self, function: Pickled, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function = function
        self.future: Future[Any] = Future(self)
        # A queue of large pickles could fill the memory, so those are made only when they are sent.
        self._pickled = dumps_if_small(args, kwargs)
        self._arguments = None if self._pickled else (args, kwargs)
        self.is_small = bool(self._pickled)
        self._has_begun = False

    def begin(self) -> bool:
        self._has_begun = self._has_begun or self.future.set_running_or_notify_cancel()
        if not self._has_begun:
            self.future._task = None
        return self._has_begun

    def cancel(self) -> None:
        self.future.cancel()

    def arguments(self) -> tuple[Pickled, int, bool]:
        return self._pickled or _pickles.dumps(self._arguments), 0, False

    def finish(self, result: Pickled) -> None:
        try:
            value = _pickles.loads(result)
        except Exception as error:  # noqa: BLE001
            self.fail(error)
            return
        self.future._task = None
        with suppress(concurrent.futures.InvalidStateError):
            self.future.set_result(value)

    def fail(self, error: BaseException) -> None:
        self.future._task = None
        with suppress(concurrent.futures.InvalidStateError):
            self.future.set_exception(error)


class Map:
    """Gathers the outcomes of a map's batches, for its iterator.

    An item is one argument if `width` is 1, and otherwise a tuple of that many.
    """

    def __init__(self, function: Pickled, width: int, fixed_size: int) -> None:
        self.function = function
        self.width = width
        self.fixed_size = fixed_size
        self.auto_size = 1
        self.count = 0  # of the items that have been scheduled
        self.is_cancelled = False
        self._arrivals: queue.SimpleQueue[tuple[int, _Outcome]] = queue.SimpleQueue()
        self._early: dict[int, _Outcome] = {}  # the outcomes that are not yet due, by first index

    def record(self, first: int, results: list[Any], error: BaseException | None) -> None:
        """`error` belongs to the item after the results. Those after it are never asked for."""
        self._arrivals.put((first, (results, error)))

    def _await_batch(self, first: int, deadline: float | None) -> _Outcome:
        while first not in self._early:
            timeout = None if deadline is None else max(deadline - time.monotonic(), 0)
            try:
                index, outcome = self._arrivals.get(timeout=timeout)
            except queue.Empty:
                raise concurrent.futures.TimeoutError from None
            self._early[index] = outcome
        return self._early.pop(first)

    def results(self, deadline: float | None) -> Iterator[Any]:
        given = 0
        while given < self.count:
            results, error = self._await_batch(given, deadline)
            given += len(results)
            yield from results
            if error is not None:
                raise error


class Items(Task):
    """Some of a map's items in a row. `items[0]` has the index `base` in the map."""

    def __init__(self, map: Map, items: list[Any], base: int, span: range, limit: int = 0) -> None:
        self.map = map
        self.function = map.function
        self.items = items
        self.base = base
        self.span = span  # the part of `items` that is this task's
        self.limit = limit  # the most items for one batch, or 0
        self._pickling_seconds = 0.0

    def _part(self, span: range, limit: int) -> "Items | None":
        part = Items(self.map, self.items, self.base, span, limit)
        part.attempts = self.attempts
        return part if span else None

    def split(self, slot_count: int) -> Task | None:
        share = len(self.span) // (_FEWEST_BATCHES * slot_count)
        size = self.limit or self.map.fixed_size or max(min(self.map.auto_size, share), 1)
        rest, self.span = self.span[size:], self.span[:size]
        return self._part(rest, self.limit)

    def begin(self) -> bool:
        if is_cancelled := self.map.is_cancelled:
            self.fail(concurrent.futures.CancelledError())
        return not is_cancelled

    def cancel(self) -> None:
        self.map.is_cancelled = True

    def arguments(self) -> tuple[Pickled, int, bool]:
        started = time.perf_counter()
        items = self.items[self.span.start : self.span.stop]
        batch = Batch()
        batch.extend(items if self.map.width == 1 else [*itertools.chain.from_iterable(items)])
        pickled = batch.pickled()
        self._pickling_seconds = time.perf_counter() - started
        return pickled, self.map.width, not self.map.fixed_size

    def remainder(self, is_ok: bool, answer: Any) -> Task | None:
        if isinstance(answer, KeyboardInterrupt):
            return None
        if not is_ok:  # An item cannot be pickled or unpickled, and halving finds it.
            return self._part(self.span, len(self.span) // 2) if len(self.span) > 1 else None
        _, _, done, seconds = answer  # See _executor_worker._run_batch.
        size = done * min(_BATCH_SECONDS / (seconds + self._pickling_seconds), _MOST_GROWTH)
        self.map.auto_size = min(int(size), _MOST_ITEMS)
        return self._part(self.span[done:], self.limit)

    def again(self) -> Task:
        return self._part(self.span, 1) or self

    def finish(self, result: Any) -> None:
        pickled, first_error, _, _ = result
        error = _exceptions.loads_error(first_error[1]) if first_error else None
        end = first_error[0] if first_error else None
        results: list[Any] = []
        try:
            results.extend(itertools.islice(iterate_batch(pickled), end))
        except Exception as failure:  # noqa: BLE001
            error = failure
        self.map.record(self.base + self.span.start, results, error)

    def fail(self, error: BaseException) -> None:
        self.map.record(self.base + self.span.start, [], error)
