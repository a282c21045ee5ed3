"""Stages: a function that workers apply to each item of a channel, giving a channel of results.

Each worker runs one loop of leases and replies. The owner closes the results when the source ends,
and with a failure if any item was set aside. A thread of the caller watches the loops. It starts a
loop on the replacement of a dead worker, and fails both channels if no loop is left.
"""

import reprlib
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from . import _calls, _native, _processes
from ._channels import Channel, Future, _handle_of, wait_any
from ._errors import Closed, Died, Error, Failed, Invalid

# Loading the function may be what kills a worker, so only this many such deaths are made good.
_MOST_EARLY_DEATHS = 10


def stage(
    function: Callable[[Any], object],
    source: Channel,
    *,
    capacity: int | None = None,
    workers: Iterable[int] | None = None,
) -> Channel:
    """Starts workers calling `function` on each item of `source`, and returns the results' channel.

    Each item gives exactly one result, in no fixed order, even if a worker dies. If the function
    raises, the traceback is printed, the item goes to source.set_aside(), and the stage goes on.
    The results end when `source` does. If any item was given up, they end by raising Failed.

    `capacity` is that of the results. `workers` are ids, by default those of all the workers.
    """
    _handle_of(source)
    if not callable(function):
        raise TypeError(f"a callable is wanted, not {function!r}")
    ids = _processes.workers() if workers is None else list(workers)
    if not ids:
        raise Invalid("a stage needs at least one worker")
    name, packed = _calls.label_of(function), _calls.pack_function(function)
    results = Channel(capacity, owner=source.owner)
    results.close_after(source)
    started = Channel()  # It gets an item from each loop that has loaded the function.

    def start_loop(id: int) -> Future:
        return _calls.remotecall(id, run_stage, name, packed, started, source, results)

    try:
        loops = {start_loop(id): id for id in ids}
    except BaseException:
        results.close()  # A loop that has started then returns its first item, and ends.
        raise
    arguments = name, loops, start_loop, started, (results, source)
    threading.Thread(target=_watch, args=arguments, name=f"stage {name}", daemon=True).start()
    return results


def _watch(
    name: str,
    loops: dict[Future, int],
    start_loop: Callable[[int], Future],
    started: Channel,
    channels: Iterable[Channel],
) -> None:
    failure, deaths = "", 0
    with suppress(Error):  # rchan has been shut down, or the channels' owner has died.
        while loops:
            loop = wait_any(loops)
            id = loops.pop(loop)
            try:
                loop.wait()
                return
            except Died as error:
                failure, deaths = str(error), deaths + 1
                id = _native.replacement(id)
                if id and deaths - started.length() <= _MOST_EARLY_DEATHS:
                    loops[start_loop(id)] = id
            except Error as error:
                failure = str(error)
        for channel in channels:
            channel.close(f"the stage {name} has stopped on all its workers: {failure}")


def run_stage(
    name: str, packed: list[Any], started: Channel, source: Channel, results: Channel
) -> None:
    """Returns once the source has ended. The owner passes any failure of it on to the results."""
    use = _calls.unpack_function(packed)
    with use():
        started.put(None)
    while True:
        try:
            lease = _native.lease_unread(source._handle, None)
        except (Closed, Failed):
            return
        with use() as function:
            _run_job(name, function, lease, results)


def _run_job(
    name: str, function: Callable[[Any], object], lease: _native.Handle, results: Channel
) -> None:
    is_replying = False
    try:
        result = function(_native.lease_value(lease))
        is_replying = True
        _native.lease_finish(lease, results._handle, result)
    except BaseException as error:
        if is_replying and results.is_closed():  # That is no fault of the item.
            _native.lease_keep(lease, 0)
            raise
        _report(name, lease, error)
        _native.lease_give_up(lease)


def _report(name: str, lease: _native.Handle, error: BaseException) -> None:
    import traceback

    item = "an item"
    with suppress(Exception):
        brief = reprlib.Repr()
        brief.maxstring = brief.maxother = 200
        item = brief.repr(_native.lease_value(lease))  # The function may have changed its copy.
    own_frame = error.__traceback__
    lines = traceback.format_exception(type(error), error, own_frame and own_frame.tb_next)
    text = Failed(f"rchan: the stage {name} gave up on {item}:\n{''.join(lines)}")
    print(text, end="", file=sys.stderr, flush=True)
