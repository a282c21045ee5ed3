"""What rchan.Executor does beyond the interface of concurrent.futures."""

import collections
import dataclasses
import decimal
import functools
import gc
import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.error
from concurrent.futures.process import BrokenProcessPool

import cloudpickle
import numpy as np
import pytest
import rchan
from support import run, wait_for

LONG = 60  # Every wait has this bound.


@pytest.fixture(scope="module", autouse=True)
def sent_by_value():
    """A worker would otherwise import this module, and pytest with it."""
    module = __import__(__name__)
    cloudpickle.register_pickle_by_value(module)


@pytest.fixture(scope="module")
def pool():
    with rchan.Executor(2) as pool:
        yield pool


def call(pool, function, *args):
    return pool.submit(function, *args).result(LONG)


def is_alive(pid):
    return os.path.exists(f"/proc/{pid}")


def note_run(path):
    """Returns how many times it has been called with this path."""
    with open(path, "a") as file:
        file.write("x")
    return os.path.getsize(path)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


# Values.


def test_every_type_is_kept(pool):
    @dataclasses.dataclass
    class Point:
        x: tuple

    pair = collections.namedtuple("pair", "a b")
    values = [
        (1, 2),
        {1: 2},
        {3},
        2**80,
        np.float32(1),
        Point((1,)),
        pair(1, 2),
        decimal.Decimal(1),
    ]
    for got in (call(pool, lambda it: it, values), list(pool.map(lambda it: it, values))):
        assert got == values
        assert list(map(type, got)) == list(map(type, values))
    assert call(pool, functools.partial(int, base=2), "101") == 5


ARRAYS = {
    "small": np.arange(6.0),
    "large": np.arange(400_000.0),
    "strided": np.arange(800_000)[::2],
    "fortran": np.arange(400_000).reshape(500, -1).T,
    "read-only": np.frombuffer(bytes(2 << 20), "u1"),
    "times": np.arange(400_000).astype("M8[s]"),
    "records": np.ones(200_000, [("a", ">i4"), ("b", "f8")]),
    "objects": np.array([1, "a"], object),
    "no axes": np.array(3),
    "empty": np.ones((0, 3)),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_a_task_may_write_to_its_arrays_and_the_caller_to_its_result(pool, name):
    def clear(box):
        copy = box["array"].copy(order="K")
        box["array"][...] = np.zeros((), copy.dtype)
        return copy, box["array"]

    original = ARRAYS[name]
    before = original.copy()
    copy, cleared = call(pool, clear, {"array": original})
    assert (copy.dtype, copy.shape) == (original.dtype, original.shape)
    assert copy.flags.fnc == original.flags.fnc
    assert np.array_equal(copy, before)
    assert np.array_equal(original, before)
    assert np.array_equal(cleared, np.zeros(original.shape, original.dtype))
    cleared[...] = copy


def test_the_items_of_a_batch_share_nothing(pool):
    buffer = []

    def fill(box, number):
        box.append(number)
        buffer[:] = box
        return buffer

    got = pool.map(fill, itertools.repeat([]), range(500), chunksize=100)
    assert list(got) == [[it] for it in range(500)]


def test_a_task_can_use_a_channel_that_it_captured(pool):
    for _ in range(2):
        channel = rchan.Channel()
        call(pool, functools.partial(channel.put, 5))
        assert channel.take(LONG) == 5


def test_a_function_is_pickled_once_for_a_map_and_unpickled_once_by_a_worker(tmp_path):
    def rebuild():
        note_run(tmp_path / "loaded")
        return abs

    class Counted:
        def __reduce__(self):
            note_run(tmp_path / "pickled")
            return rebuild, ()

    with rchan.Executor(1) as pool:
        assert list(pool.map(Counted(), range(-50, 0), chunksize=1)) == list(range(50, 0, -1))
        assert call(pool, str, 1) == "1"
        assert call(pool, Counted(), -1) == 1
    assert [os.path.getsize(tmp_path / it) for it in ("pickled", "loaded")] == [2, 1]


# Exceptions.


def test_an_exception_has_its_type_and_the_remote_traceback(pool):
    class RefusedError(KeyError):
        def __init__(self, code, *, reason):
            super().__init__(f"{code}: {reason}")
            self.code, self.lock = code, threading.Lock()

    def refuse():
        raise RefusedError(7, reason="no")

    with pytest.raises(RefusedError) as caught:
        call(pool, refuse)
    assert (caught.value.code, caught.value.args) == (7, ("7: no",))
    assert 'in refuse\n    raise RefusedError(7, reason="no")' in str(caught.value.__cause__)
    assert "_executor_worker" not in str(caught.value.__cause__)


def test_the_standard_exceptions_keep_their_fields(pool):
    def not_found():
        raise urllib.error.HTTPError("url", 404, "Not Found", None, None)

    assert pool.submit(not_found).exception(LONG).code == 404
    missing = pool.submit(open, "/no/such/file").exception(LONG)
    assert (type(missing), missing.filename) == (FileNotFoundError, "/no/such/file")
    failed = pool.submit(subprocess.run, "false", check=True).exception(LONG)
    assert failed.returncode == 1
    assert "axis 3" in str(pool.submit(np.zeros(2).sum, axis=3).exception(LONG))
    assert pool.submit(exec, "raise SystemExit(3)").exception(LONG).code == 3


def unloadable():
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    return Unloadable()


@pytest.mark.parametrize(("make", "kind"), [(threading.Lock, TypeError), (unloadable, ValueError)])
def test_what_cannot_travel_fails_only_its_own_task(pool, make, kind):
    bad = make()
    for future in (pool.submit(id, bad), pool.submit(lambda: id(bad)), pool.submit(make)):
        assert type(future.exception(LONG)) is kind
    as_argument = pool.map(lambda it: it, [*range(70), bad, 1], chunksize=100)
    as_result = pool.map(lambda it: make() if it == 70 else it, range(72), chunksize=100)
    for results in (as_argument, as_result):
        assert list(itertools.islice(results, 70)) == list(range(70))
        with pytest.raises(kind):
            next(results)


def test_a_map_raises_at_the_item_that_failed(pool):
    results = pool.map(lambda it: 1 // (it - 30_000), range(50_000))
    assert sum(1 for _ in itertools.islice(results, 30_000)) == 30_000
    with pytest.raises(ZeroDivisionError):
        next(results)


# Deaths and timeouts.


def test_a_task_runs_three_times_in_all_and_the_initializer_runs_again(tmp_path):
    def survives(path, attempt):
        return os.environ["READY"] if note_run(path) == attempt else die()

    with rchan.Executor(
        1, initializer=exec, initargs=("import os; os.environ['READY'] = 'yes'",)
    ) as pool:
        assert pool.submit(survives, tmp_path / "third", 3).result() == "yes"
        with pytest.raises(rchan.Died, match="3 attempts.*signal 9"):
            call(pool, survives, tmp_path / "fourth", 4)
        assert os.path.getsize(tmp_path / "fourth") == 3
        assert call(pool, survives, tmp_path / "first", 1) == "yes"


def test_a_death_in_a_batch_costs_no_item(pool, tmp_path):
    def die_once(number):
        return die() if number == 150 and note_run(tmp_path / "runs") == 1 else number

    assert list(pool.map(die_once, range(300), timeout=LONG)) == list(range(300))
    results = pool.map(lambda it: die() if it == 40 else it, range(50), chunksize=50, timeout=LONG)
    assert list(itertools.islice(results, 40)) == list(range(40))
    with pytest.raises(rchan.Died):
        next(results)


def test_a_worker_that_dies_while_idle_is_replaced_and_its_replacement_ends():
    with rchan.Executor(1) as pool:
        pids = []
        for _ in range(2):
            pids.append(call(pool, os.getpid))
            os.kill(pids[-1], signal.SIGKILL)
            wait_for(lambda: not is_alive(pids[-1]))
        assert pids[0] != pids[1]
        worker = pool._scheduler.slots[0].worker
    with pytest.raises(rchan.Died):
        rchan.remotecall_fetch(rchan._native.replacement(worker) or worker, abs, 1)


def test_a_timeout_is_for_its_task_alone(tmp_path):
    def overrun():
        note_run(tmp_path / "runs")
        time.sleep(LONG)

    with rchan.Executor(1, task_timeout=1) as pool:
        slow, waiting = pool.submit(overrun), pool.submit(abs, -1)
        with pytest.raises(TimeoutError, match="task_timeout of 1 s"):
            slow.result()
        assert waiting.result(LONG) == 1
        results = pool.map(lambda it: time.sleep(LONG) if it == 20 else it, range(30))
        assert list(itertools.islice(results, 20)) == list(range(20))
        with pytest.raises(TimeoutError):
            next(results)
    assert os.path.getsize(tmp_path / "runs") == 1


@pytest.mark.parametrize(
    ("initializer", "cause"), [(lambda: 1 / 0, ZeroDivisionError), (die, rchan.Died)]
)
def test_a_failed_initializer_breaks_the_executor(initializer, cause):
    with rchan.Executor(1, initializer=initializer) as pool:
        for _ in range(2):
            with pytest.raises(BrokenProcessPool) as caught:
                call(pool, abs, 1)
            assert type(caught.value.__cause__) is cause


# Workers.


def test_slow_items_after_quick_ones_are_shared(pool, tmp_path):
    def work(number):
        if number < 5000:
            return None
        time.sleep(0.06)  # This is the work, which is longer than a batch may be.
        return os.getpid()

    counts = collections.Counter(filter(None, pool.map(work, range(5012), timeout=LONG)))
    assert len(counts) == 2
    assert min(counts.values()) >= 3


def test_tasks_run_on_the_main_thread(pool):
    def set_up():
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        return sqlite3.connect(":memory:") and threading.current_thread() is threading.main_thread()

    assert all(pool.map(lambda _: set_up(), range(20), chunksize=1))


def test_its_workers_are_its_own(pool):
    with rchan.Executor(1) as other:
        pids = {call(other, os.getpid), *pool.map(lambda _: os.getpid(), range(100))}
        assert call(other, os.getpid) not in set(pool.map(lambda _: os.getpid(), range(100)))
        assert not pids & set(rchan.pmap(lambda _: os.getpid(), range(100)))
        assert rchan._native.describe(rchan.workers()[0])[0] not in pids
    with pytest.raises(rchan.Invalid, match="only a master"):
        call(pool, rchan.Executor)


def test_an_executor_that_is_dropped_finishes_its_tasks_and_ends():
    futures = list(map(rchan.Executor(1).submit, [os.getpid] * 3))
    gc.collect()
    (pid,) = {it.result(LONG) for it in futures}
    wait_for(lambda: not is_alive(pid))


def each_worker(pool, function):
    """Runs it once on each worker, by holding each until all have a task."""
    arrived, go = rchan.Channel(), rchan.Future()
    count = pool._max_workers
    futures = [
        pool.submit(lambda: (arrived.put(0), go.wait(), function())[2]) for _ in range(count)
    ]
    for _ in futures:
        arrived.take(LONG)
    go.put(None)
    return sorted(it.result(LONG) for it in futures)


@pytest.mark.parametrize(
    ("count", "gpus", "expected"),
    [(None, "all", ["5", "GPU-a"]), (3, [0, 2], ["0", "0", "2"]), (None, "1-2", ["1", "2"])],
)
def test_each_worker_and_its_replacement_has_one_gpu(monkeypatch, tmp_path, count, gpus, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-a")
    with rchan.Executor(count, gpus=gpus) as pool:
        call(pool, lambda: note_run(tmp_path / "runs") == 1 and die())
        assert each_worker(pool, lambda: os.environ["CUDA_VISIBLE_DEVICES"]) == expected


@pytest.mark.parametrize("count", [None, 1])
def test_no_gpu_is_an_error_at_once(monkeypatch, count):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(rchan.NotFound, match="found no GPU"):
        rchan.Executor(count, gpus="all")


def test_workers_share_the_cores_unless_the_user_has_chosen(monkeypatch):
    def threads():
        return [os.environ.get(it) for it in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")]

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    cores = rchan._native.cores_available()
    for count in (1, 2):
        with rchan.Executor(count) as pool:
            assert call(pool, threads) == [str(max(cores // count, 1))] * 2
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    with rchan.Executor(1) as pool:
        assert call(pool, threads) == ["7", None]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"gpus": 2}, "ids such as"),
        ({"gpus": "one"}, "not a GPU's number"),
        ({"task_timeout": 0}, "above 0"),
        ({"mp_context": None}, "no option 'mp_context'"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        rchan.Executor(1, **options)


INTERRUPTED = """
    import os, signal, sys, threading, time

    def work(ignores):
        if ignores:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        started.put(os.getpid())
        time.sleep(600)

    def interrupt():
        print(channel.take(60), flush=True)
        main = threading.main_thread().ident
        waits = ("collect", "_await_batch", "wait", "join", "_wait_for_tstate_lock")
        while sys._current_frames()[main].f_code.co_name not in waits:
            time.sleep(0.01)
        os.killpg(0, signal.SIGINT)

    channel = started = rchan.Channel()
    pool = rchan.Executor(1)
    threading.Thread(target=interrupt, daemon=True).start()
"""


@pytest.mark.parametrize(
    "wait", ["with pool: future.result()", "with pool: pass", "future.result()", "pass"]
)
def test_ctrl_c_leaves_nothing_running(program, wait):
    command = program(f"""{INTERRUPTED}
    future = pool.submit(work, True)
    pool.map(time.sleep, [600] * 9)
    {wait}
    """)
    done = subprocess.run(
        command, start_new_session=True, capture_output=True, text=True, timeout=LONG
    )
    assert "KeyboardInterrupt" in done.stderr
    assert done.returncode != 0
    assert not is_alive(int(done.stdout))


def test_after_ctrl_c_at_a_prompt_the_map_has_stopped_and_the_executor_works(output_of):
    text = f"""{INTERRUPTED}
    try:
        list(pool.map(work, [False] * 9))
    except KeyboardInterrupt:
        print(pool.submit(os.getpid).result(60))
    """
    before, after = output_of(text, start_new_session=True).split()
    assert before == after


def test_an_interrupt_at_any_moment_leaves_the_executor_working(output_of):
    assert (
        output_of("""
        import random, signal

        def interrupt(*_):
            interrupts.append(None)
            raise KeyboardInterrupt

        interrupts = []
        signal.signal(signal.SIGALRM, interrupt)
        with rchan.Executor(1) as pool:
            pool.submit(abs, 1).result(60)
            for count in range(500):
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
                    while len(interrupts) == count:
                        pool.submit(abs, 1).result()
                        list(pool.map(abs, [1, 2]))
                except KeyboardInterrupt:
                    pass
                assert pool.submit(abs, -1).result(30) == 1
        print("ok")
    """)
        == "ok\n"
    )


def test_a_callback_that_exits_harms_no_other_task():
    go = rchan.Future()
    with rchan.Executor(1) as pool:
        pool.submit(go.wait).add_done_callback(sys.exit)
        later = pool.submit(abs, -1)
        go.put(None)
        assert later.result(LONG) == 1


def test_shutdown_waits_for_the_threads_that_a_task_has_left(tmp_path):
    def after_main():
        threading.main_thread().join()
        note_run(tmp_path / "ran")

    with rchan.Executor(1) as pool:
        call(pool, lambda: threading.Thread(target=after_main).start())
    assert (tmp_path / "ran").exists()


def test_python_dash_c(program):
    text = "import rchan; k = 3; print(rchan.Executor(1).submit(lambda: k).result())"
    assert run(program("")[0], "-c", text).stdout == "3\n"
