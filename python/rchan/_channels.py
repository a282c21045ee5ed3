"""Channels, futures, leases and names. A timeout is in seconds, and None waits for ever."""

import math
import sys
import threading
from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeVar

from . import _native
from ._errors import Cancelled, Closed, Invalid
from ._processes import is_worker, start, start_for_names

_Self = TypeVar("_Self", bound="_Remote")

_MAX_RETRY_DELAY = 2_000_000  # seconds; the library keeps milliseconds in an int

_LOOP_ENDED = (
    "rchan: a job raised {}, and this worker has left its loop over leases(). Once no process "
    "leases from the channel, a wait for its results never ends. To go on after a bad item, use "
    "rchan.stage, or catch the exception outside `with lease`.\n"
)

_thread = threading.local()


class _Putter:
    """Makes Thread.join wait for a thread's pipelined items.

    Python frees this before join returns. The C library's own wait comes later, when a job may have
    finished its lease already. The main thread needs neither, because it flushes at exit.
    """

    def __init__(self) -> None:
        self.thread = threading.get_ident()

    def __del__(self) -> None:
        if self.thread == threading.get_ident() != threading.main_thread().ident:
            _native.pipelined_end()


def _capacity(capacity: int | None) -> int:
    if capacity is not None and capacity < 0:
        raise Invalid(f"a capacity is None, or a number from 0 up, not {capacity}")
    return -1 if capacity is None else capacity


def _handle_of(channel: "Channel") -> _native.Handle:
    if not isinstance(channel, Channel):
        raise TypeError(f"a Channel is wanted, not {channel!r}")
    return channel._handle


class _Remote:
    """The base of Channel and Future. The C handle is released when the Python object is freed."""

    __slots__ = ("_handle",)
    _handle: _native.Handle
    _is_rchan_handle = True  # Within a pickled object, it travels as a handle beside the bytes.

    @classmethod
    def _of(cls: type[_Self], handle: _native.Handle) -> _Self:
        self = object.__new__(cls)
        self._handle = handle
        return self

    def __repr__(self) -> str:
        where = f"on process {self.owner}" if self.owner else "that has been fetched"
        return f"<rchan.{type(self).__name__} {where}>"

    @property
    def owner(self) -> int:
        """The id of the process that stores this, or 0 for a future that has been fetched."""
        return _native.owner(self._handle)

    def put(self, item: object, *, timeout: float | None = None) -> None:
        """Adds an item to a channel, waiting while it is full, or sets a future's value."""
        _native.put(self._handle, item, timeout)

    def fetch(self, timeout: float | None = None) -> Any:
        """Waits for a future's value or a channel's first item, and leaves it in place."""
        return _native.fetch(self._handle, timeout)

    def wait(self, timeout: float | None = None) -> None:
        """Waits as fetch does, but does not transfer the value."""
        _native.wait(self._handle, timeout)

    def isready(self) -> bool:
        """Whether fetch would return at once."""
        return _native.isready(self._handle)


class Future(_Remote):
    """A value that is written once, by put or by a call."""

    __slots__ = ()

    def __init__(self, *, owner: int | None = None) -> None:
        start()
        self._handle = _native.future_new(_native.myid() if owner is None else owner)

    def cancel(self) -> None:
        """Asks this future's call to stop. Any wait in rchan inside that call raises Cancelled."""
        _native.cancel(self._handle)

    def __await__(self) -> Generator[Any, None, Any]:
        """Fetches the value without blocking the event loop. Cancelling leaves the call running."""
        from . import _awaiting

        return _awaiting.fetch(self).__await__()


def _handles_of(futures: Iterable[Future]) -> list[_native.Handle]:
    handles = []
    for future in futures:
        if not isinstance(future, Future):
            raise TypeError(f"a Future is wanted, not {future!r}")
        handles.append(future._handle)
    return handles


def wait_any(futures: Iterable[Future], timeout: float | None = None) -> Future:
    """Waits until one of the futures has a value or a failure, and returns it without fetching."""
    listed = list(futures)
    if not listed:
        raise Invalid("wait_any wants at least one future")
    return listed[_native.wait_any(_handles_of(listed), timeout)]


class Channel(_Remote):
    """A queue that is stored on one process, its owner, and can be used from any process.

    The owner is this process by default. A capacity of None means no limit, and with 0 each put
    waits for a take. `type` restricts the items as it does in C, for example "int,text".
    """

    __slots__ = ()

    def __init__(
        self, capacity: int | None = None, *, owner: int | None = None, type: str | None = None
    ) -> None:
        start()
        owner = _native.myid() if owner is None else owner
        self._handle = _native.channel_new(owner, _capacity(capacity), type)

    def take(self, timeout: float | None = None) -> Any:
        """Waits for the first item and removes it. Raises Closed if closed and empty.

        If the item cannot be converted to Python, this raises, and the item stays in the channel.
        """
        return _native.take(self._handle, timeout)

    def __iter__(self) -> Iterator[Any]:
        """Takes items until the channel is closed and empty."""
        while True:
            try:
                item = self.take()
            except Closed:
                return
            yield item

    async def take_async(self, timeout: float | None = None) -> Any:
        """Works as take does, without blocking the event loop. If cancelled, it takes nothing."""
        from . import _awaiting

        return await _awaiting.take(self, timeout)

    async def put_async(self, item: object, *, timeout: float | None = None) -> None:
        """Works as put does, without blocking the event loop.

        After Timeout the item has not been put. After a cancellation it may have been, and the
        CancelledError's attribute `items_put` is 1 or 0.
        """
        from . import _awaiting

        await _awaiting.put(self, item, timeout)

    def __aiter__(self) -> "Channel":
        return self

    async def __anext__(self) -> Any:
        try:
            return await self.take_async()
        except Closed:
            raise StopAsyncIteration from None

    def put_many(self, items: Iterable[object]) -> None:
        """Puts all the items in order. They are sent in batches, which is faster than put.

        If it fails, the items before the failure have been put, and the exception's attribute
        `items_put` says how many those are.
        """
        _native.put_many(self._handle, iter(items), False)

    def put_inputs(self, items: Iterable[object]) -> int:
        """Works as put_many does, but leaves out the inputs that earlier runs of a journal put.

        An item is left out as often as an equal one was given to put_inputs in an earlier run. It
        returns how many were added. An exception's `items_put` also counts those left out.
        """
        return _native.put_many(self._handle, iter(items), True)

    def put_pipelined(self, item: object) -> None:
        """Adds an item without waiting for the owner's answer. A full channel still slows it.

        If the owner refuses an item, it stores none of this thread's later ones. A later put or
        flush then raises, and every put_pipelined does until this thread calls flush.
        """
        _native.put_pipelined(self._handle, item)
        _thread.putter = getattr(_thread, "putter", None) or _Putter()

    def flush(self, timeout: float | None = None) -> None:
        """Waits until the items that any thread of this process has pipelined are stored.

        It raises if one was refused. After Timeout or Ctrl-C, the rest are still on their way.
        """
        _native.flush(self._handle, timeout)

    def pipelined_stored(self) -> int:
        """Counts this thread's pipelined items that are known to be stored. It does not wait.

        The count is exact after a refusal or a flush that succeeds, unless the owner has died.
        """
        return _native.pipelined_stored(self._handle)

    def take_many(self, most: int = 1024, timeout: float | None = None) -> list[Any]:
        """Waits for one item, then takes those that are there: up to `most`, and at most 1,024.

        It stops before an item that cannot be converted to Python, and raises if that is the first.
        """
        return _native.take_many(self._handle, most, timeout)

    # There is no __len__, which would make an empty channel false, and make list() ask the owner.
    def length(self) -> int:
        """Asks the owner how many items are stored, apart from those leased or set aside."""
        return _native.length(self._handle)

    def is_closed(self) -> bool:
        """Asks the owner whether the channel is closed. It may still have items to take."""
        return _native.is_closed(self._handle)

    def lease(
        self,
        timeout: float | None = None,
        *,
        slot: int | None = None,
        retry_delay: float | None = None,
    ) -> "Lease":
        """Takes an item, which returns to the channel unless the Lease is finished.

        A taker is one slot of one process, by default slot 0. Give each thread that leases from
        this channel a slot of its own. A taker gets back an item that it failed only after
        `retry_delay` seconds, and leaves it to any other taker that could try it. If that one is
        busy, the item is left for 5 s at most, or 60 s for its last attempt. With a `slot` or a
        `retry_delay` there is no such limit, so a job must not wait for another of this channel.
        """
        if slot is None and retry_delay is None:
            return Lease(*_native.lease_take(self._handle, timeout))
        if retry_delay is not None and not 0 <= retry_delay <= _MAX_RETRY_DELAY:
            raise ValueError(f"a retry delay is from 0 to {_MAX_RETRY_DELAY} seconds")
        delay_ms = math.ceil(1000 * (retry_delay or 0))
        return Lease(*_native.lease_take(self._handle, timeout, slot or 0, delay_ms))

    def leases(
        self, *, slot: int | None = None, retry_delay: float | None = None
    ) -> Iterator["Lease"]:
        """Leases items until the channel has ended. Use each Lease in a `with` statement."""
        failure: list[str] = []
        try:
            while True:
                failure = []
                yield self.lease(slot=slot, retry_delay=retry_delay)._noting_in(failure)
        except Closed:
            return
        except GeneratorExit:
            if failure and is_worker():
                sys.stderr.write(_LOOP_ENDED.format(*failure))
            raise

    def set_aside(self) -> list[Any]:
        """Lists the items that were given up, because three leases of each were not finished."""
        return _native.set_aside(self._handle)

    def join(self, timeout: float | None = None) -> None:
        """Waits until the channel is empty and none of its items is leased."""
        _native.join(self._handle, timeout)

    def close(self, error: str | None = None) -> None:
        """Closes the channel. Puts raise Closed at once, and takes do once it is empty.

        With `error`, they raise Failed with that message instead. It first flushes, and if that
        raises, the channel is closed with that error. With `error` it flushes only for this thread.
        """
        _native.close(self._handle, error)

    def bind(self, *futures: Future) -> None:
        """Makes the owner close this channel once all these calls have succeeded.

        If one fails or its process dies, the channel is closed at once, with that error.
        """
        _native.bind(self._handle, _handles_of(futures))

    def close_after(self, source: "Channel") -> None:
        """Makes the owner close this channel once `source` is closed, empty and has no leases.

        If `source` ends with an error, this channel is closed with that error.
        """
        _native.close_after(self._handle, _handle_of(source))

    def set_capacity(self, capacity: int | None) -> None:
        """Changes how many items the channel holds before a put waits. None means no limit."""
        _native.set_capacity(self._handle, _capacity(capacity))


class Lease:
    """An item that has been taken, but returns to its channel unless the lease is finished.

    The item returns if this process dies, or drops the lease unfinished. A `with` statement
    finishes the lease at its end, or returns the item if there was an exception. `value` is the
    item, and `attempt` is 1 for its first lease.
    """

    __slots__ = ("_failure", "_handle", "_lock", "attempt", "value")

    def __init__(self, handle: _native.Handle, value: Any, attempt: int) -> None:
        self._handle: _native.Handle | None = handle
        self._lock = threading.Lock()  # C lets only one thread at a time use a lease that has puts
        self.value = value
        self.attempt = attempt
        self._failure: list[str] = []

    def _noting_in(self, failure: list[str]) -> "Lease":
        """Lets leases() learn of an exception without holding the lease, which a drop returns."""
        self._failure = failure
        return self

    def _unfinished(self) -> _native.Handle:
        if not self._handle:
            raise Invalid("the lease has ended already")
        return self._handle

    def put(self, channel: Channel, item: object) -> None:
        """Adds a put that takes effect only when the lease is finished, so a job can make jobs.

        The channel needs the same owner as the lease's own. The put never waits for room, and the
        lease's own channel accepts it even if closed. If any other refuses it, finishing raises,
        and stores none of the lease's puts.
        """
        with self._lock:
            _native.lease_put(self._unfinished(), _handle_of(channel), item)

    def done(self) -> None:
        """Finishes the lease without putting a result."""
        with self._lock:
            _native.lease_finish(self._unfinished())
            self._handle = None

    def reply(self, results: Channel, result: object) -> None:
        """Puts a result and finishes the lease in one step. Both channels need the same owner."""
        with self._lock:
            _native.lease_finish(self._unfinished(), _handle_of(results), result)
            self._handle = None

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind and issubclass(kind, Exception) and kind is not Cancelled:
            self._failure.append(kind.__name__)
        try:
            if self._handle and not kind:
                self.done()
        finally:
            self._handle = None


def select(channels: Iterable[Channel], timeout: float | None = None) -> tuple[Channel, Any]:
    """Waits until any of the channels has an item, takes just that one, and gives (channel, item).

    If none has an item, it raises the error of any that has failed, or Closed if all have ended.
    """
    if isinstance(channels, Channel):  # Iterating over it would take its items.
        raise TypeError("select wants a list of channels, not a channel")
    listed = list(channels)
    if not listed:
        raise Invalid("select wants at least one channel")
    which, item = _native.select([_handle_of(it) for it in listed], timeout)
    return listed[which], item


def notices() -> Channel:
    """Makes a channel that gets [event, id, sentence] for each worker that comes or goes from now.

    The event is "joined", "left" or "died". Drop the channel to stop the notices.
    """
    start()
    return Channel._of(_native.notices())


def channel(name: str) -> Channel:
    """Returns the channel with that name. If there is none, the master makes an unbounded one."""
    start_for_names()
    return Channel._of(_native.lookup(name, True))


def lookup(name: str) -> Channel:
    """Returns the channel with that name. Raises NotFound if there is none."""
    start_for_names()
    return Channel._of(_native.lookup(name, False))


def publish(name: str, channel: Channel) -> None:
    """Gives a channel a name that any process can look up. Raises Invalid if the name is taken."""
    start_for_names()
    _native.publish(name, _handle_of(channel))


def unpublish(name: str) -> None:
    """Removes a name. Processes that hold its channel can still use it."""
    start_for_names()
    _native.publish(name)
