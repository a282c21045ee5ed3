"""Awaiting futures and channels. A cancelled await loses no item."""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest
import rchan
from rchan import _native
from support import PATIENCE, run


@pytest.fixture(scope="module")
def workers():
    return rchan.addprocs(2)


@pytest.fixture(params=["here", "on a worker"])
def owner(request, workers):
    return 1 if request.param == "here" else workers[0]


def in_loop(test):
    """Runs a coroutine function at once, and gives its result."""

    async def bounded():
        return await asyncio.wait_for(test(), PATIENCE)

    return asyncio.run(bounded())


async def steps(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def cancelled(task):
    """Cancels a task. Gives a list of its result, which is empty if it had none."""
    task.cancel()
    await asyncio.wait([task])
    return [] if task.cancelled() else [task.result()]


def test_a_future_gives_its_value_or_its_failure(workers):
    @in_loop
    async def _():
        calls = [rchan.remotecall(workers[0], abs, -it) for it in range(5)]
        assert await asyncio.gather(*calls) == [0, 1, 2, 3, 4]
        with pytest.raises(rchan.Failed) as caught:
            await rchan.remotecall(workers[0], lambda: 1 / 0)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
        future = rchan.Future()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(future, 0.01)
        future.put("late")
        assert await future == "late"


@pytest.mark.parametrize("capacity", [0, 2, None])
def test_a_stream_between_tasks_ends_with_its_channel(owner, capacity):
    channel = rchan.Channel(capacity, owner=owner)

    async def produce():
        for item in range(50):
            await channel.put_async(item)
        channel.close()

    async def consume():
        return [item async for item in channel]

    assert in_loop(lambda: asyncio.gather(consume(), produce()))[0] == [*range(50)]


def test_failures_and_timeouts_are_those_of_the_blocking_calls(owner):
    @in_loop
    async def _():
        channel = rchan.Channel(0, owner=owner, type="int")
        waiting = asyncio.create_task(channel.take_async())
        await steps(2)
        for timeout in (0, 0.01):
            with pytest.raises(rchan.Timeout):  # It is behind another take.
                await channel.take_async(timeout)
        assert await cancelled(waiting) == []
        for timeout in (0, 0.01):
            with pytest.raises(rchan.Timeout):
                await channel.put_async(1, timeout=timeout)
            with pytest.raises(rchan.Timeout):
                await channel.take_async(timeout)
        with pytest.raises(rchan.WrongType):
            await channel.put_async("text")
        with pytest.raises(ValueError, match="from 0 up"):
            await channel.take_async(-1)
        channel.close("broken")
        with pytest.raises(rchan.Failed, match="broken"):
            await anext(aiter(channel))


def test_hundreds_of_awaits_keep_their_order_and_hold_up_nothing(owner):
    @in_loop
    async def _():
        channel, other = rchan.Channel(0, owner=owner), rchan.Channel(owner=owner)
        futures = [rchan.Future(owner=owner) for _ in range(100)]
        takes = asyncio.gather(*(channel.take_async() for _ in range(200)))
        fetches = asyncio.gather(*futures)
        await steps(3)
        await asyncio.to_thread(other.put, "free")
        assert await other.take_async() == "free"
        await asyncio.gather(*(channel.put_async(it) for it in range(200)))
        for number, future in enumerate(futures):
            future.put(number)
        assert (await takes, await fetches) == ([*range(200)], [*range(100)])


def test_a_channel_that_is_never_empty_lets_other_tasks_run():
    @in_loop
    async def _():
        channel = rchan.Channel()
        channel.put_many(range(100))
        other = asyncio.create_task(steps(1))
        async for _ in channel:
            if other.done():
                break
        assert channel.length() > 90


def test_the_loop_runs_while_the_owner_is_stopped(workers):
    pid = rchan.remotecall_fetch(workers[0], os.getpid)
    channel, future = rchan.Channel(owner=workers[0]), rchan.remotecall(workers[0], abs, -1)

    @in_loop
    async def _():
        os.kill(pid, signal.SIGSTOP)
        try:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(channel.take_async(), 0.01)
            all_three = asyncio.gather(channel.take_async(), channel.put_async(2), future)
            await steps(10)
        finally:
            os.kill(pid, signal.SIGCONT)
        assert await all_three == [2, None, 1]


@pytest.mark.parametrize("capacity", [0, None])
def test_takes_that_are_cancelled_at_any_moment_lose_nothing(owner, workers, capacity):
    channel = rchan.Channel(capacity, owner=owner)
    channel.bind(rchan.remotecall(workers[1], channel.put_many, range(100)))

    @in_loop
    async def taken():
        items, delay = [], 0
        with suppress(rchan.Closed):
            while True:
                task = asyncio.create_task(channel.take_async())
                await steps(delay)
                got = await cancelled(task)
                delay = delay // 2 if got else delay + 1
                items += got
                if delay % 4 == 1:
                    with suppress(rchan.Timeout):
                        items.append(channel.take(0))
        return items

    assert taken == [*range(100)]


def test_another_taker_of_a_closed_channel_gets_a_cancelled_item(workers, monkeypatch):
    channel = rchan.Channel(owner=workers[0])
    has_item, may_return = threading.Event(), threading.Event()
    channel.put("last")
    channel.close()

    def lease_slowly(*arguments, lease=_native.lease_unread):
        leased = lease(*arguments)
        has_item.set()
        may_return.wait(PATIENCE)
        return leased

    monkeypatch.setattr(_native, "lease_unread", lease_slowly)

    @in_loop
    async def _():
        task = asyncio.create_task(channel.take_async())
        await asyncio.to_thread(has_item.wait, PATIENCE)
        with pytest.raises(rchan.Failed, match="Timeout"):
            await rchan.remotecall(workers[1], channel.take, 0)
        rival = rchan.remotecall(workers[1], list, channel)
        task.cancel()
        may_return.set()
        assert (await cancelled(task), await rival) == ([], ["last"])


def test_leaving_a_loop_or_an_async_for_leaves_the_rest(owner):
    channel = rchan.Channel(owner=owner)
    channel.put_many(range(3))

    async def main():
        async for first in channel:
            pending = asyncio.create_task(channel.take_async())
            await steps(1)
            return first, pending

    first, pending = asyncio.run(main())
    second = [] if pending.cancelled() else [pending.result()]
    assert [first, *second, *channel.take_many()] == [0, 1, 2]


def test_an_item_that_cannot_be_converted_stays_however_often(owner, monkeypatch):
    channel = rchan.Channel(owner=owner)
    channel.put_many([np.array(1), 2])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "numpy", None)
        for _ in range(4):
            with pytest.raises(ImportError):
                in_loop(channel.take_async)
    assert channel.take_many() == [1, 2]


@pytest.mark.parametrize("capacity", [0, None])
def test_a_cancelled_put_tells_whether_it_put_its_item(owner, capacity):
    channel, counts = rchan.Channel(capacity, owner=owner), []

    async def put(item):
        try:
            await channel.put_async(item)
            counts.append(1)
        except asyncio.CancelledError as cancellation:
            counts.append(cancellation.items_put)
            raise

    @in_loop
    async def _():
        for item in range(6):
            task = asyncio.create_task(put(item))
            await steps(1 + item)
            await cancelled(task)

    channel.close()
    assert list(channel) == [item for item in range(6) if counts[item]]
    assert counts[0] == 0
    assert any(counts) == (capacity is None)


def test_a_program_exits_quietly_with_awaits_pending(program):
    text = """
        import asyncio
        channel = rchan.Channel(owner=rchan.addprocs(1)[0])

        async def leave_some():
            waits = channel.take_async(), rchan.Channel(0).put_async(1), rchan.Future()
            print(len((await asyncio.wait(map(asyncio.ensure_future, waits), timeout=0.05))[1]))

        asyncio.run(leave_some())
        asyncio.new_event_loop().run_until_complete(leave_some())
        """
    done = run(*program(text))
    assert done.stdout == "3\n3\n"
    assert "Traceback" not in done.stderr


def test_the_last_item_that_a_guest_took_stays_taken(program, server):
    server.rchan("put jobs a b --close")
    text = "import asyncio\nprint(asyncio.run(rchan.channel('jobs').take_async()))"
    assert server.run(*program(text)).stdout == "a\n"
    assert server.lines("take jobs") == ["b"]
