"""Parallel maps over the cluster's workers. rchan_pmap schedules both kinds.

pmap packs all its items, and runs the map on the calling thread. imap runs one map on a thread of
its own, between two channels. A second thread draws the items and puts them in the first channel,
so that an iterator which blocks holds back no result. The caller takes outcomes from the other.
"""

import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import suppress
from typing import Any

from . import _native
from ._batches import SUFFIX, Pickler, Unpickler
from ._calls import label_of, pack_function
from ._channels import Channel
from ._errors import Cancelled, Closed, Died, Error, Failed, Invalid
from ._processes import workers
from ._progress import Bar
from ._registry import Function

Handler = Callable[[Error], object]

# How far imap draws ahead of its caller. The first bound is kept even if the last is passed.
_LEAST_BATCHES_PER_WORKER = 2
_MOST_ITEMS_PER_WORKER = 256
_MOST_BYTES = 64 << 20

_SIZE_DECAY = 0.99  # The size that is expected of an item falls this slowly after a large one.
_STOP_SECONDS = 1.0  # How long a loop that is left early waits for what is running.


class _Call:
    """The function and the items of a map, in the forms that the native module wants."""

    def __init__(
        self,
        function: Function | str,
        iterables: tuple[Iterable[object], ...],
        pickler: Pickler,
        options: tuple[int, int],
    ) -> None:
        if not iterables or min(options) < 0:
            raise Invalid("a map wants an iterable, and no negative batch_size or retries")
        self.batch_size, self.retries = options
        self.is_spread = len(iterables) > 1
        self.items: Iterator[object] = zip(*iterables) if self.is_spread else iter(iterables[0])
        self._packed, self._pickler = pack_function(function), pickler
        self.name = label_of(function) + SUFFIX if self._packed else str(function)
        self.dumps = pickler.dumps if self._packed else None
        self.loads = Unpickler([]).loads if self._packed else None

    def state(self) -> object:
        """Gives the pool's state, which is None for a function of C's."""
        return self._packed and [self._packed, self.is_spread, self._pickler.table()]


def _handle(error: BaseException, on_error: Handler | None) -> object:
    """A function that the workers lack, or have another version of, is no fault of an item."""
    if on_error is None or not isinstance(error, Failed | Died):
        raise error
    return on_error(error)


def pmap(
    function: Function | str,
    /,
    *iterables: Iterable[object],
    batch_size: int = 0,
    retries: int = 0,
    on_error: Handler | None = None,
    progress: bool = False,
) -> list[Any]:
    """Works like map, but runs the calls on the workers, and returns their results as a list.

    The function is any callable, or a registered name. An item whose worker dies is run again, up
    to three times in all. With `retries`, a failed item is tried that many more times, whether it
    raised an exception or its worker died.

    An item that has failed for the last time ends the map with Failed, whose __cause__ is the
    function's exception, or with Died. `on_error` is instead called with that error, in this
    thread, and returns the item's result. `progress` draws a bar on stderr.
    """
    call = _Call(function, iterables, Pickler(defers=True), (batch_size, retries))
    items, count = _native.pack_items(call.items, call.is_spread, call.dumps)
    substitutes: dict[int, object] = {}

    def substitute(index: int, error: BaseException) -> None:
        substitutes[index] = _handle(error, on_error)

    bar = Bar(count) if progress else None
    results: list[Any] = [None] * count
    hooks = call.loads, None if on_error is None else substitute, bar.update if bar else None
    try:
        _native.pmap(call.name, call.state(), items, batch_size, retries, results, *hooks)
        if bar:
            bar.update(count)
    finally:
        if bar:
            bar.close()
    for index, result in substitutes.items():
        results[index] = result
    return results


class _Stream:
    """The threads and the channels of one imap. Each counter is written by only one thread."""

    def __init__(self, call: _Call) -> None:
        self._call = call
        self._items, self._outcomes = Channel(), Channel()
        self._drawn = self._received = self._yielded = 0
        self._item_size = self._result_size = 1.0
        self._worker_count = len(workers()) or 1
        self._has_room = threading.Event()
        self._stops_at: float | None = None
        self._draw_error: BaseException | None = None
        self._map_error: BaseException | None = None
        self._threads = (
            threading.Thread(target=self._run, args=[call.state()], daemon=True),
            threading.Thread(target=self._draw, daemon=True),
        )

    def start(self) -> None:
        for it in self._threads:
            it.start()

    def _window(self) -> float:
        """How many items may be drawn and not yet yielded. It grows as results show their size."""
        least = _LEAST_BATCHES_PER_WORKER * self._worker_count * (self._call.batch_size or 1)
        fitting = _MOST_BYTES / (self._item_size + self._result_size)
        most = min(least + self._received, _MOST_ITEMS_PER_WORKER * self._worker_count, fitting)
        return max(least, most)

    def _is_full(self) -> bool:
        return self._drawn - self._yielded >= self._window() and not self._stops_at

    def _draw(self) -> None:
        call = self._call
        try:
            for item in call.items:
                size = _native.put_item(self._items._handle, item, call.is_spread, call.dumps)
                self._item_size = max(size, _SIZE_DECAY * self._item_size)
                self._drawn += 1
                while self._is_full():
                    self._has_room.clear()
                    if self._is_full():
                        self._has_room.wait()
                if self._stops_at:
                    break
        except BaseException as error:  # noqa: BLE001
            self._draw_error = error
        with suppress(Error):
            self._items.close()

    def _on_tick(self, done: int) -> None:
        if self._stops_at and time.monotonic() >= self._stops_at:
            raise Cancelled("the loop over this map has ended")

    def _run(self, state: object) -> None:
        call, channels = self._call, (self._items._handle, self._outcomes._handle)
        options = call.batch_size, call.retries
        try:
            _native.pmap(call.name, state, [], *options, [], None, None, self._on_tick, *channels)
        except BaseException as error:  # noqa: BLE001
            self._map_error = error
        with suppress(Error):
            self._outcomes.close()

    def outcomes(self, *, ordered: bool, bar: Bar | None) -> Iterator[tuple[bool, Any]]:
        """Yields whether each is a result, and the result or the exception."""
        ready: dict[int, tuple[bool, Any]] = {}  # by their places in the order of yielding
        while True:
            self._has_room.set()
            try:
                taken = _native.take_outcomes(self._outcomes._handle, self._call.loads)
            except Closed:
                break
            for index, is_result, outcome, size in taken:
                ready[index if ordered else self._received] = is_result, outcome
                self._result_size = max(size, _SIZE_DECAY * self._result_size)
                self._received += 1
            del taken, outcome
            self._worker_count = len(workers()) or 1
            if bar:
                bar.update(self._received)
            while self._yielded in ready:
                self._yielded += 1
                if not self._has_room.is_set():
                    self._has_room.set()
                yield ready.pop(self._yielded - 1)
        for error in (self._map_error, self._draw_error):
            if error is not None:
                raise error

    def stop(self) -> None:
        """Closing the channels ends the map at its next step, once its batches have ended."""
        self._stops_at = time.monotonic() + _STOP_SECONDS
        self._has_room.set()
        if sys.is_finalizing():
            return
        with suppress(Error):
            self._outcomes.close()
            self._items.close("the loop over this map has ended")
        mapper, drawer = self._threads
        if threading.current_thread() not in self._threads and drawer.ident:
            mapper.join()
            drawer.join(max(self._stops_at - time.monotonic(), 0))


def imap(
    function: Function | str,
    /,
    *iterables: Iterable[object],
    ordered: bool = True,
    batch_size: int = 0,
    retries: int = 0,
    on_error: Handler | None = None,
    progress: bool = False,
) -> Generator[Any, None, None]:
    """Works as pmap does, but yields the results, and draws only a bounded number of items ahead.

    Without `ordered`, results come as they are finished. The items are drawn on another thread. An
    item's failure, or an exception from an iterable, is raised in the place of its result. Closing
    or dropping the generator ends the map, and waits up to a second for the calls that are running.
    """
    call = _Call(function, iterables, Pickler(repeats=True), (batch_size, retries))
    lengths = [len(it) for it in iterables if isinstance(it, Sized)] if progress else []

    def results() -> Generator[Any, None, None]:
        stream = _Stream(call)
        bar = Bar(min(lengths) if len(lengths) == len(iterables) else None) if progress else None
        try:
            stream.start()
            for is_result, outcome in stream.outcomes(ordered=ordered, bar=bar):
                yield outcome if is_result else _handle(outcome, on_error)
        finally:
            stream.stop()
            if bar:
                bar.close()

    return results()
