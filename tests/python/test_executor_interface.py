"""What the documentation of concurrent.futures says of an Executor and its Futures.

Each test also runs on ProcessPoolExecutor, which shows that it asks for no more than that gives.
"""

import asyncio
import concurrent.futures as futures
import itertools
import multiprocessing
import operator
import os
import queue
import sys
import time
from pathlib import Path

import pytest
import rchan
from support import PATIENCE, SANITIZE, wait_for

SOON = 0.05  # seconds, for a wait that must fail
MANY = 12  # more tasks than an executor with one or two workers hands out ahead of time
KINDS = ["rchan"] if SANITIZE else ["rchan", "standard"]


def standard_executor(*args, **options):
    """It does not fork, because this process has rchan's threads."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    return futures.ProcessPoolExecutor(*args, mp_context=context, **options)


def since(*version):
    """Leaves out ProcessPoolExecutor before this release of Python."""
    kinds = KINDS if sys.version_info >= version else ["rchan"]
    return pytest.mark.parametrize("make", kinds, indirect=True, scope="module")


@pytest.fixture(scope="module", params=KINDS)
def make(request):
    return rchan.Executor if request.param == "rchan" else standard_executor


@pytest.fixture(scope="module")
def pool(make):
    with make(2) as pool:
        yield pool


class Gate:
    """A task that returns its argument once the test has opened the gate."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, value=0):
        (self.folder / f"entered {value}").touch()
        wait_for((self.folder / "open").exists)
        return value

    def entered(self):
        return {int(it.name.split()[1]) for it in self.folder.glob("entered *")}

    def open(self):
        (self.folder / "open").touch()


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


def fill(pool, gate):
    """Submits MANY tasks, and waits until one of them is running."""
    tasks = [pool.submit(gate, it) for it in range(MANY)]
    wait_for(gate.entered)
    return tasks


def pass_gate_if(gate, is_held, value):
    return gate(value) if is_held else value


def fail_with(error):
    raise error


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_it_is_an_executor_whose_futures_are_standard(pool):
    assert isinstance(pool, futures.Executor)
    future = pool.submit(os.getpid)
    assert isinstance(future, futures.Future)
    assert future.result(PATIENCE) != os.getpid()


def test_submit_passes_on_every_argument(pool):
    assert pool.submit(pow, 323, 1235).result(PATIENCE) == 323**1235
    keywords = {"fn": 1, "self": (2,), "timeout": {3}}
    assert pool.submit(dict, [(0, 0)], **keywords).result(PATIENCE) == {0: 0, **keywords}


def test_max_workers_run_at_once_and_no_more(pool, gate):
    tasks = fill(pool, gate)
    wait_for(lambda: len(gate.entered()) >= 2)
    assert not futures.wait(tasks, SOON).done
    assert len(gate.entered()) == 2
    gate.open()
    assert [it.result(PATIENCE) for it in tasks] == list(range(MANY))


@pytest.mark.parametrize("count", [0, -1])
def test_max_workers_must_be_positive(make, count):
    with pytest.raises(ValueError, match="max_workers"):
        make(count)


def test_the_initializer_runs_with_its_arguments_before_any_task(make, tmp_path):
    with make(1, initializer=os.chdir, initargs=(tmp_path,)) as pool:
        assert pool.submit(Path.cwd).result(PATIENCE) == tmp_path


def test_an_initializer_that_raises_breaks_the_executor(make):
    with make(1, initializer=int, initargs=("x",)) as pool:
        with pytest.raises(futures.BrokenExecutor):
            pool.submit(abs, 1).result(PATIENCE)
        with pytest.raises(futures.BrokenExecutor):
            pool.submit(abs, 1)


def test_a_future_goes_from_running_to_done(pool, gate):
    future = pool.submit(gate, 7)
    wait_for(gate.entered)
    assert (future.running(), future.done()) == (True, False)
    assert not future.cancel()
    for wait in (future.result, future.exception):
        with pytest.raises(futures.TimeoutError):
            wait(SOON)

    gate.open()
    assert (future.result(PATIENCE), future.exception()) == (7, None)
    assert not future.cancel()
    assert (future.running(), future.done(), future.cancelled()) == (False, True, False)


def test_a_cancelled_task_never_runs(pool, gate):
    *others, last = fill(pool, gate)
    called = []
    last.add_done_callback(called.append)
    assert not last.running()
    assert last.cancel()
    assert (last.cancelled(), last.done(), called) == (True, True, [last])
    for wait in (last.result, last.exception):
        with pytest.raises(futures.CancelledError):
            wait()

    gate.open()
    assert not futures.wait([*others, last], PATIENCE).not_done
    assert pool.submit(abs, -1).result(PATIENCE) == 1
    assert gate.entered() == set(range(MANY - 1))


@pytest.mark.parametrize("error", [KeyError("k"), OSError(2, "gone"), SystemExit(3)], ids=repr)
def test_a_future_has_the_exception_of_its_task(pool, error):
    future = pool.submit(fail_with, error)
    caught = future.exception(PATIENCE)
    assert (type(caught), caught.args) == (type(error), error.args)
    assert "fail_with" in str(caught.__cause__)
    with pytest.raises(type(error)):
        future.result()


def test_a_value_that_cannot_be_pickled_fails_only_its_own_future(pool):
    for future in (pool.submit(id, (it for it in "a")), pool.submit(queue.Queue)):
        assert "pickle" in str(future.exception(PATIENCE))
    assert pool.submit(abs, -1).result(PATIENCE) == 1


def test_callbacks_run_in_order_even_after_one_raises(pool, gate, caplog):
    calls = []
    future = pool.submit(gate, 7)
    future.add_done_callback(lambda it: calls.append(("first", it.result(), os.getpid())))
    future.add_done_callback(lambda it: 1 / 0)
    future.add_done_callback(lambda it: calls.append(("third", it)))
    assert not calls
    gate.open()
    wait_for(lambda: len(calls) == 2)
    assert calls == [("first", 7, os.getpid()), ("third", future)]
    assert "ZeroDivisionError" in caplog.text

    future.add_done_callback(calls.append)
    assert calls[2:] == [future]


def test_a_callback_may_submit(pool, gate):
    later = queue.SimpleQueue()
    pool.submit(gate, -7).add_done_callback(lambda it: later.put(pool.submit(abs, it.result())))
    gate.open()
    assert later.get(timeout=PATIENCE).result(PATIENCE) == 7


def test_threads_may_submit_at_once(pool):
    with futures.ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda it: pool.submit(operator.neg, it).result(PATIENCE), range(99))
        assert list(results) == [-it for it in range(99)]


@pytest.mark.parametrize("options", [{}, {"chunksize": 7}, {"chunksize": 1000}], ids=str)
def test_map_keeps_the_order_and_ends_with_the_shortest_iterable(pool, options):
    results = pool.map(divmod, range(100), itertools.count(1), **options)
    assert iter(results) is results
    assert list(results) == [(0, it) for it in range(100)]
    assert list(pool.map(abs, [], **options)) == []


def test_map_refuses_a_chunksize_below_one(pool):
    with pytest.raises(ValueError, match="chunksize"):
        pool.map(abs, [1], chunksize=0)


def test_map_collects_its_inputs_and_runs_them_without_being_read(pool, gate):
    gate.open()
    inputs = iter(range(MANY))
    results = pool.map(gate, inputs)
    assert next(inputs, None) is None
    wait_for(lambda: len(gate.entered()) == MANY)
    assert list(results) == list(range(MANY))


def test_map_gives_a_result_before_the_later_ones_are_ready(pool, gate):
    results = pool.map(pass_gate_if, [gate] * 2, [False, True], [5, 6], timeout=PATIENCE)
    assert next(results) == 5
    gate.open()
    assert list(results) == [6]


def test_map_raises_an_exception_in_the_place_of_its_result(pool):
    results = pool.map(int, [*map(str, range(300)), "x", "1"])
    assert list(itertools.islice(results, 300)) == list(range(300))
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_the_timeout_of_map_counts_from_the_call(pool, gate, monkeypatch):
    results = pool.map(gate, [1], timeout=3600)
    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 3600)
    with pytest.raises(futures.TimeoutError):
        next(results)


def test_a_map_that_times_out_cancels_the_rest(make, gate):
    with make(1) as pool:
        with pytest.raises(futures.TimeoutError):
            next(pool.map(gate, range(MANY), timeout=SOON))
        gate.open()
    assert MANY - 1 not in gate.entered()


@since(3, 14)
def test_buffersize_bounds_how_far_map_reads_ahead(make):
    inputs = itertools.count()
    with make(1) as pool:
        results = pool.map(operator.neg, inputs, buffersize=4)
        assert list(itertools.islice(results, 10)) == [-it for it in range(10)]
        assert next(inputs) <= 10 + 4
        with pytest.raises(ValueError, match="buffersize"):
            pool.map(abs, [1], buffersize=0)


def test_wait_returns_when_it_was_asked_to(pool, gate):
    held, quick = pool.submit(gate), pool.submit(abs, 1)
    assert futures.wait([held, quick], PATIENCE, futures.FIRST_COMPLETED) == ({quick}, {held})
    failed = pool.submit(int, "x")
    tasks = [held, quick, failed]
    assert futures.wait(tasks, PATIENCE, futures.FIRST_EXCEPTION) == ({quick, failed}, {held})
    assert futures.wait(tasks, SOON).not_done == {held}
    gate.open()
    assert futures.wait(tasks, PATIENCE) == ({*tasks}, set())


def test_as_completed_gives_futures_of_any_executor_as_they_finish(pool, gate):
    with futures.ThreadPoolExecutor(1) as thread:
        held, quick, foreign = pool.submit(gate), pool.submit(abs, 1), thread.submit(abs, 1)
    with pytest.raises(futures.TimeoutError):
        next(futures.as_completed([held], SOON))
    finished = futures.as_completed([held, quick, foreign, quick], PATIENCE)
    assert {next(finished), next(finished)} == {quick, foreign}
    gate.open()
    assert list(finished) == [held]


def test_asyncio_awaits_tasks_while_its_loop_goes_on(pool, gate):
    async def main():
        loop = asyncio.get_running_loop()
        held = loop.run_in_executor(pool, gate, 7)
        assert await asyncio.wrap_future(pool.submit(abs, -1)) == 1
        with pytest.raises(ValueError, match="'x'"):
            await loop.run_in_executor(pool, int, "x")
        assert not held.done()
        loop.call_soon(gate.open)
        assert await held == 7

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_asyncio_cancels_a_task_that_has_not_started(pool, gate):
    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(last), SOON)

    last = fill(pool, gate)[-1]
    asyncio.run(main())
    assert last.cancelled()


def test_with_waits_for_the_tasks_and_ends_the_workers(make, gate):
    executor = make(1)
    with executor as pool:
        assert pool is executor
        pid = pool.submit(os.getpid).result(PATIENCE)
        tasks = fill(pool, gate)
        results = pool.map(abs, [-1, -2])
        gate.open()
    assert [it.result(0) for it in tasks] == list(range(MANY))
    assert list(results) == [1, 2]
    assert not is_alive(pid)

    with pytest.raises(RuntimeError, match="shutdown"):
        pool.submit(abs, 1)
    with pytest.raises(RuntimeError, match="shutdown"):
        pool.map(abs, [1])
    pool.shutdown()


def test_with_finishes_the_tasks_when_its_block_raises(make, gate):
    tasks = []

    def block():
        with make(1) as pool:
            tasks.extend(fill(pool, gate))
            gate.open()
            raise KeyError

    with pytest.raises(KeyError):
        block()
    assert [it.result(0) for it in tasks] == list(range(MANY))


def test_shutdown_without_waiting_still_finishes_the_tasks(make, gate):
    pool = make(1)
    pid = pool.submit(os.getpid).result(PATIENCE)
    tasks = fill(pool, gate)
    pool.shutdown(wait=False)
    assert not any(it.done() for it in tasks)
    with pytest.raises(RuntimeError, match="shutdown"):
        pool.submit(abs, 1)
    gate.open()
    assert [it.result(PATIENCE) for it in tasks] == list(range(MANY))
    wait_for(lambda: not is_alive(pid))


@pytest.mark.parametrize("wait", [True, False])
def test_cancel_futures_spares_only_the_tasks_that_have_started(make, gate, wait):
    pool = make(1)
    tasks = fill(pool, gate)
    tasks[-1].add_done_callback(lambda _: gate.open())
    pool.shutdown(wait, cancel_futures=True)
    if not wait:
        wait_for(lambda: all(it.done() for it in tasks))
    assert all(it.done() for it in tasks)
    assert tasks[-1].cancelled()
    assert tasks[0].result() == 0
    assert {it.result() for it in tasks if not it.cancelled()} == gate.entered()


@since(3, 14)
@pytest.mark.parametrize("method", ["kill_workers", "terminate_workers"])
def test_ending_the_workers_ends_their_tasks_and_the_executor(make, gate, method):
    pool = make(1)
    pid = pool.submit(os.getpid).result(PATIENCE)
    tasks = fill(pool, gate)
    getattr(pool, method)()
    wait_for(lambda: not is_alive(pid) and all(it.done() for it in tasks))
    assert all(it.cancelled() or it.exception() for it in tasks)
    with pytest.raises(RuntimeError):
        pool.submit(abs, 1)


@pytest.mark.parametrize("ending", ["pass", "pool.shutdown(wait=False)", "del pool"])
def test_a_program_finishes_its_pending_tasks_before_it_exits(make, output_of, tmp_path, ending):
    executor = "rchan.Executor" if make is rchan.Executor else "futures.ProcessPoolExecutor"
    output = output_of(f"""
        import os, time
        from concurrent import futures
        if __name__ == "__main__":
            pool = {executor}(1)
            pool.submit(time.sleep, 0.1)
            for name in range({MANY}):
                last = pool.submit(os.mkdir, f"made {{name}}")
            last.add_done_callback(lambda _: print("called back"))
            {ending}
    """)
    assert output == "called back\n"
    assert len(list(tmp_path.glob("made *"))) == MANY
