"""Awaiting futures and channels, under asyncio.

Each C call that may block runs in a thread of its own, so it holds up neither the event loop nor
the loop's executor. The takes of one channel go one at a time, in order, and so do its puts. So a
channel needs few threads, however many awaits there are.

A take first waits for an item without taking it, and a cancellation can abandon that wait. It then
gets the item in one of two ways, and each is safe from cancellation:

- From a channel of this process, it takes the item on the loop's thread, and returns it at once.
- From another owner, a thread leases the item. The lease is finished once the item is sure to be
  returned, and is otherwise undone. Until then the owner tells no other process that the channel
  has ended.
"""

import asyncio
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from . import _native, _processes
from ._channels import Channel, Future
from ._errors import Error, Timeout
from ._threads import Job, run_in_thread

# The owner may be keeping a failed item for another taker. Then a lease is asked for this often.
_LEASE_SECONDS = 0.05

# For each loop, channel and operation, the turns of the awaits in progress. The first is done.
_wait_queues: dict[object, deque[asyncio.Future[None]]] = {}
# For each channel, the job that is ending the lease of its latest take. The job's thread holds it.
_settling: weakref.WeakValueDictionary[int, Job] = weakref.WeakValueDictionary()


async def _ended(job: Job) -> None:
    """Unlike asyncio.wrap_future, this leaves the job as it is when the await is cancelled."""
    if job.done():
        return
    loop, has_ended = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: Job) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(has_ended.set)

    job.add_done_callback(wake)
    await has_ended.wait()


async def _abandonable(function: Callable[..., object], *args: object) -> Any:
    """Runs a wait that moves nothing. Its last argument is the flag that stops it."""
    stop = bytearray(1)
    job = run_in_thread(function, *args, stop)
    try:
        await _ended(job)
    finally:
        stop[0] = 1
    return job.result()


def _countdown(timeout: float | None) -> Callable[[], float | None]:
    """Gives a function that tells how many seconds are left."""
    if timeout is None:
        return lambda: None
    if not timeout >= 0:
        raise ValueError("a timeout is None, or seconds from 0 up")
    deadline = time.monotonic() + timeout
    return lambda: max(0, deadline - time.monotonic())


@contextmanager
def _queued(channel: Channel, operation: str) -> Iterator[asyncio.Future[None]]:
    """Gives a future that is done once the earlier awaits of this operation have ended."""
    loop = asyncio.get_running_loop()
    key, turn = (loop, _native.identity(channel._handle), operation), loop.create_future()
    queue = _wait_queues.setdefault(key, deque())
    queue.append(turn)
    try:
        if len(queue) == 1:
            turn.set_result(None)
        yield turn
    finally:
        queue.remove(turn)
        if not queue:
            del _wait_queues[key]
        elif not queue[0].done() and not loop.is_closed():
            queue[0].set_result(None)


async def _wait_for_turn(turn: asyncio.Future[None], timeout: float | None) -> None:
    """Always lets other tasks run, so that a channel that is never empty cannot starve them."""
    await (asyncio.sleep(0) if turn.done() else asyncio.wait([turn], timeout=timeout))
    if not turn.done():
        raise Timeout("the wait timed out")


def _answers_at_once(channel: Channel) -> bool:
    return channel.owner == _native.myid() and not _processes._has_journal


def _fetch(future: Future, stop: bytearray) -> Any:
    with suppress(Error):  # fetch raises it again.
        _native.wait(future._handle, None, stop)
    return None if stop[0] else future.fetch()


async def fetch(future: Future) -> Any:
    return await _abandonable(_fetch, future)


def _settle(leasing: Job, is_taken: bool) -> None:
    _native.lease_keep(leasing.result(), int(is_taken))


async def _take_by_lease(channel: Channel, timeout: float) -> Any:
    leasing = run_in_thread(_native.lease_unread, channel._handle, timeout)
    key = _native.identity(channel._handle)
    try:
        await _ended(leasing)
        item = _native.lease_value(leasing.result())
    except (Exception, asyncio.CancelledError, KeyboardInterrupt):
        undoing = _settling[key] = run_in_thread(_settle, leasing, False)
        await _ended(undoing)  # So the item is back before the caller can look for it.
        raise
    # An await here could be cancelled, so the lease is finished later, but before Python exits.
    _settling[key] = run_in_thread(_settle, leasing, True, daemon=False)
    return item


async def take(channel: Channel, timeout: float | None) -> Any:
    seconds_left = _countdown(timeout)
    is_own = _answers_at_once(channel)
    with _queued(channel, "take") as turn:
        await _wait_for_turn(turn, timeout)
        while True:
            if is_own:
                with suppress(Timeout):
                    return channel.take(0)
            elif settling := _settling.get(_native.identity(channel._handle)):
                await _ended(settling)
            await _abandonable(_native.wait, channel._handle, seconds_left())
            if not is_own:
                try:
                    return await _take_by_lease(
                        channel, _LEASE_SECONDS if seconds_left() != 0 else 0
                    )
                except Timeout:
                    if seconds_left() == 0:
                        raise


async def put(channel: Channel, item: object, timeout: float | None) -> None:
    seconds_left = _countdown(timeout)
    stop, putting = bytearray(1), None
    with _queued(channel, "put") as turn:
        try:
            await _wait_for_turn(turn, timeout)
            if _answers_at_once(channel):
                with suppress(Timeout):
                    return channel.put(item, timeout=0)
            putting = run_in_thread(_native.put, channel._handle, item, seconds_left(), stop)
            await _ended(putting)
            putting.result()
        except asyncio.CancelledError as cancellation:
            stop[0] = 1
            while putting and not putting.done():  # Only the owner knows if the item has moved.
                with suppress(asyncio.CancelledError):
                    await _ended(putting)
            vars(cancellation)["items_put"] = int(bool(putting and not putting.exception()))
            raise
