"""Calls of any callable, the causes of failures, and everywhere."""

import functools
import operator
import os
import sys
import threading
import traceback

import functions
import numpy as np
import pytest
import rchan
from rchan import _calls
from support import PATIENCE, run


@pytest.fixture(scope="module")
def workers():
    return rchan.addprocs(2)


@pytest.fixture(params=["master", "worker"])
def callee(request, workers):
    return 1 if request.param == "master" else workers[0]


def failure_of(call, *args, **kwargs):
    with pytest.raises(rchan.Failed) as caught:
        call(*args, **kwargs)
    return caught.value


def test_any_callable_can_be_called(callee):
    class Adder:
        def __call__(self, x):
            return x + 2

    two = 2
    for it in (lambda x: x + two, functools.partial(operator.add, 2), Adder(), (2).__add__):
        assert rchan.remotecall_fetch(callee, it, 1) == 3
    assert rchan.remotecall(callee, lambda id: (id, rchan.myid()), id=5).fetch() == [5, callee]
    with pytest.raises(TypeError, match="a callable or a function's name"):
        rchan.remotecall_fetch(callee, 5)


def test_a_closure_is_sent_as_it_is_now_and_may_hold_a_channel(callee):
    channel, numbers = rchan.Channel(), []
    for count in (1, 2):
        numbers.append(count)
        rchan.remote_do(callee, lambda: channel.put(numbers))
        assert channel.take(PATIENCE) == numbers


def test_a_worker_sends_callables_too(workers):
    def ask(ids):
        return [rchan.remotecall_fetch(it, lambda: rchan.myid() * 10) for it in ids]

    assert rchan.remotecall_fetch(workers[0], ask, [1, *workers]) == [
        10,
        *(10 * it for it in workers),
    ]


@pytest.mark.parametrize(
    ("function", "name"),
    [(functions.divide, "divide()"), (lambda a, b: a / b, "<lambda>(...)"),
     (functools.partial(operator.truediv), "truediv(...)")],
)  # fmt: skip
def test_a_failure_names_the_function_and_has_its_exception(callee, function, name):
    error = failure_of(rchan.remotecall_fetch, callee, function, 1, 0)
    assert str(error).startswith(f"{name} failed on process {callee}: ")
    assert str(error).endswith("ZeroDivisionError: division by zero")
    assert "rchan/_calls.py" not in str(error)
    assert repr(error.__cause__) == "ZeroDivisionError('division by zero')"


def test_the_remote_traceback_is_printed_once(workers):
    error = failure_of(rchan.remotecall_fetch, workers[0], functions.divide, 1, 0)
    assert "".join(traceback.format_exception(error)).count("return a / b") == 1


def test_a_future_has_the_cause_in_any_process_even_once_fetched(workers):
    def cause_there(future):
        try:
            future.wait()
        except rchan.Failed as error:
            return type(error.__cause__).__name__
        return None

    future = rchan.remotecall(workers[0], functions.divide, 1, 0)
    for call in (future.wait, future.fetch, future.fetch, future.wait):
        assert rchan.remotecall_fetch(workers[1], cause_there, future) == "ZeroDivisionError"
        assert isinstance(failure_of(call).__cause__, ZeroDivisionError)


def test_an_exception_keeps_its_class_its_arrays_and_its_channels(workers):
    class RichError(Exception):
        def __init__(self, rows, channel):
            super().__init__("rich")
            self.rows, self.channel = rows, channel

    def fail():
        channel = rchan.Channel()
        channel.put("kept")
        raise RichError(np.arange(1 << 16), channel)

    before = rchan.gc_owned(workers[1])
    try:
        rchan.remotecall_fetch(workers[1], fail)
    except rchan.Failed as error:
        found = type(error.__cause__), error.__cause__.rows[-1], error.__cause__.channel.take(0)
    assert found == (RichError, 65535, "kept")
    assert rchan.gc_owned(workers[1]) == before


def test_an_exception_that_cannot_be_rebuilt_is_still_a_failure(workers):
    class StubbornError(Exception):
        def __reduce__(self):
            return operator.truediv, (1, 0)

    def fail():
        raise StubbornError("no luck")

    error = failure_of(rchan.remotecall_fetch, workers[0], fail)
    assert str(error).endswith("StubbornError: no luck")
    assert error.__cause__ is None


def test_a_later_error_has_no_stale_cause(workers):
    failure_of(rchan.remotecall_fetch, workers[0], functions.divide, 1, 0)
    channel = rchan.Channel()
    channel.close("broken")
    assert failure_of(channel.take).__cause__ is None


def test_a_packed_function_is_checked_where_it_is_unpacked(workers):
    def use(packed):
        with _calls.unpack_function(packed)() as function:
            return function(6, 3)

    assert _calls.pack_function("only in C") is None
    for it in (functions.divide, "divide", lambda a, b: a / b):
        assert rchan.remotecall_fetch(workers[0], use, _calls.pack_function(it)) == 2
    with pytest.raises(rchan.Invalid, match="another version"):
        rchan.remotecall_fetch(workers[0], use, ["divide", b"else"])
    with pytest.raises(rchan.NotFound, match='no function "nosuch"; register it at the top'):
        rchan.remotecall_fetch(workers[0], use, _calls.pack_function("nosuch()"))


def test_everywhere_calls_the_chosen_processes(workers):
    seen = rchan.Channel()

    def report(ids, replay):
        seen.put([rchan.myid(), ids, replay])

    rchan.everywhere(report, "own", replay="keywords")
    assert sorted(seen.take_many()) == [[it, "own", "keywords"] for it in (1, *workers)]
    rchan.everywhere_with(report, [0], {"replay": 1}, ids=workers[1:])
    assert seen.take_many() == [[workers[1], 0, 1]]
    rchan.everywhere_with(report, [0, 1], ids=[])
    assert not seen.isready()
    with pytest.raises(rchan.Invalid, match="only one on every process"):
        rchan.everywhere_with(report, [0, 1], ids=workers, replay=True)


def test_everywhere_lists_each_failure_and_has_the_first_cause(workers):
    error = failure_of(rchan.everywhere, lambda: {1: None}[rchan.myid()])
    assert str(error).startswith("<lambda>(...) failed on 2 of 3 processes")
    assert repr(error.__cause__) == f"KeyError({workers[0]})"
    error = failure_of(rchan.everywhere, functions.divide, 1, b=0)
    assert isinstance(error.__cause__, ZeroDivisionError)


def test_everywhere_sets_up_globals_in_a_script_with_no_guard(output_of):
    output = output_of("""
        import os, threading

        print("the script runs once", flush=True)
        lock, table, scale = None, {}, 1

        def set_up():
            global lock, model
            assert lock is None
            lock, model = threading.Lock(), rchan.myid() * scale
            table["id"] = rchan.myid()

        def use():
            with lock:
                return model * scale, table["id"]

        rchan.addprocs(1, replace_dead=True)
        rchan.everywhere_with(set_up, replay=True)
        rchan.addprocs(1)
        scale = 10
        print(use(), [rchan.remotecall_fetch(it, use) for it in (2, 3)])
        try:
            rchan.remotecall_fetch(2, os._exit, 1)
        except rchan.Died:
            print(rchan.remotecall_fetch(max(rchan.workers()), use))
        model = 7
        print(rchan.remotecall_fetch(3, use))
        """)
    assert output == "the script runs once\n(10, 1) [[20, 2], [30, 3]]\n[40, 4]\n[70, 3]\n"


def test_python_c_can_redefine_a_function_and_catch_its_own_exception():
    script = """if True:
        import rchan
        class Odd(Exception): pass
        def f(): return 1
        worker, = rchan.addprocs(1)
        print(rchan.remotecall_fetch(worker, f))
        def f(): raise Odd(2)
        try: rchan.remotecall_fetch(worker, f)
        except rchan.Failed as error: print(isinstance(error.__cause__, Odd))
        rchan.remote_do(1, f)
        rchan.gc_owned(1), rchan.remotecall_fetch(1, int)
        """
    done = run(sys.executable, "-c", script)
    assert done.stdout == "1\nTrue\n"
    assert "f(...) failed on process 1: Traceback" in done.stderr


def test_a_guest_sends_callables_to_a_master(program, output_of):
    guest = program(
        """
        rchan.connect("cluster.json")
        print([rchan.remotecall_fetch(it, lambda: rchan.myid()) for it in (1, 2)])
        try:
            rchan.everywhere(lambda: int("x"))
        except rchan.Failed as error:
            print(type(error.__cause__).__name__)
        """,
        "guest.py",
    )
    master = """
        import subprocess, sys
        rchan.addprocs(1)
        subprocess.run(sys.argv[1:], check=True)
        """
    assert (
        output_of(master, *guest, env={"RCHAN_CLUSTER": "cluster.json"}) == "[1, 2]\nValueError\n"
    )


local = threading.local()


def test_a_thread_local_lasts_until_its_thread_ends():
    """Many blocked calls make threads, and the pool ends most of those afterwards."""
    count = os.cpu_count() + 20
    gate, started, freed = rchan.Future(), rchan.Channel(), threading.Semaphore(0)
    calls_by_thread = {}

    class Counter:
        calls = 0

        def __del__(self):
            freed.release()

    def count_call():
        if not hasattr(local, "counter"):
            local.counter = Counter()
        local.counter.calls += 1
        thread = threading.get_native_id()
        calls_by_thread[thread] = calls_by_thread.get(thread, 0) + 1
        started.put(None)
        gate.wait(PATIENCE)
        return local.counter.calls == calls_by_thread[thread]

    rchan.register(count_call)
    calls = [rchan.remotecall(1, count_call) for _ in range(count)]
    for _ in calls:
        started.take(PATIENCE)
    assert not freed.acquire(blocking=False)
    gate.put(None)
    assert all(it.fetch(PATIENCE) for it in calls)
    assert all(rchan.remotecall_fetch(1, count_call) for _ in range(count))
    assert max(calls_by_thread.values()) > 1
    assert freed.acquire(timeout=PATIENCE)


def test_ctrl_c_ends_the_wait_for_everywhere(output_of):
    assert (
        output_of("""
        import os, signal, time
        ids = rchan.addprocs(1)
        try:
            rchan.everywhere_with(
                lambda: os.kill(os.getppid(), signal.SIGINT) or time.sleep(600), ids=ids
            )
        except KeyboardInterrupt:
            print("interrupted")
    """)
        == "interrupted\n"
    )
