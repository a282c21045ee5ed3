"""Values, channels, futures and calls, with this process as the master."""

import collections
import operator
import threading

import functions
import ml_dtypes
import numpy as np
import pytest
import rchan
from support import PATIENCE, sample


@pytest.fixture(scope="module")
def worker():
    return rchan.addprocs(1)[0]


@pytest.mark.parametrize(
    "value",
    [None, True, 0, -(2**63), 2**64 - 1, 0.1, float("-inf"), "", "é\0日", "\udcff", b"\0\xff", [],
     {}, [1, [None, {"b": [b""], "a": 1.0}]], [*range(5000)]],
    ids=range(15),
)  # fmt: skip
def test_a_value_makes_the_round_trip(worker, value):
    assert repr(rchan.remotecall_fetch(worker, functions.echo, value)) == repr(value)


def test_near_kin_become_plain_values(worker):
    given = (np.int8(1), np.bool_(True), np.float32(0.5), collections.OrderedDict(a=(1,)))
    assert repr(rchan.remotecall_fetch(worker, "echo", given)) == "[1, True, 0.5, {'a': [1]}]"


@pytest.mark.parametrize(
    "array",
    [np.arange(24.0).reshape(2, 3, 4).T[::2], np.array(7, ">i2"), np.zeros((0, 3), "?"),
     np.array(["é", "abc"]), np.array([1], "M8[ms]"), np.arange(1 << 19)],
    ids=range(6),
)  # fmt: skip
def test_an_array_arrives_read_only(worker, array):
    back = rchan.remotecall_fetch(worker, functions.echo, {"in": [array]})["in"][0]
    np.testing.assert_array_equal(back, array, strict=True)
    assert array.flags.writeable
    assert not back.flags.writeable


@pytest.mark.parametrize("rows", [0, 512, 1 << 20])
@pytest.mark.parametrize(
    "name", ["bfloat16", *(name for name in dir(ml_dtypes) if name.startswith("float8"))]
)
def test_a_narrow_float_keeps_its_dtype_and_bits(worker, name, rows):
    dtype = np.dtype(getattr(ml_dtypes, name))
    array = sample((2, rows), f"u{dtype.itemsize}").view(dtype).T
    channel, future = rchan.Channel(owner=worker), rchan.Future(owner=worker)
    channel.put(array)
    future.put(array)
    for back in (channel.take(), future.fetch(), rchan.remotecall_fetch(worker, "echo", array)):
        assert (back.dtype, back.shape) == (dtype, (rows, 2))
        assert back.tobytes() == array.tobytes()


def test_a_channel(worker):
    channel = rchan.Channel(2, owner=worker, type="int")
    with pytest.raises(rchan.WrongType):
        channel.put("text")
    with pytest.raises(TimeoutError):
        channel.take(0.01)
    channel.put_many([1, 2])
    with pytest.raises(rchan.Timeout):
        channel.put(3, timeout=0)
    assert (channel.fetch(), channel.take(), channel.owner) == (1, 1, worker)
    channel.set_capacity(None)
    channel.put_many(range(3, 3000))
    channel.close()
    assert channel.take_many(2) + [*channel] == [*range(2, 3000)]
    with pytest.raises(rchan.Closed):
        channel.put(1)


def test_a_channels_length_and_whether_it_is_closed(worker):
    channel = rchan.Channel(owner=worker)
    assert (channel.length(), channel.is_closed(), bool(channel)) == (0, False, True)
    channel.put_many("abc")
    with channel.lease():
        assert channel.length() == 2
    channel.close()
    assert (channel.length(), channel.is_closed()) == (2, True)
    assert operator.length_hint(channel, -1) == -1
    assert list(channel) == ["b", "c"]
    assert (channel.length(), bool(channel)) == (0, True)


def test_iteration_raises_the_error_of_a_close():
    channel = rchan.Channel()
    channel.close("it broke")
    with pytest.raises(rchan.Failed, match="it broke"):
        list(channel)


def test_waiting_lets_other_threads_run():
    channel, got = rchan.Channel(0), []
    taker = threading.Thread(target=lambda: got.extend(channel), daemon=True)
    taker.start()
    channel.put_many(range(100))
    channel.close()
    taker.join(PATIENCE)
    assert got == [*range(100)]


def test_a_lease_is_finished_or_undone_by_its_with():
    jobs = rchan.Channel()
    jobs.put_many("ab")
    for attempt in (1, 2, 3):
        with pytest.raises(KeyError), jobs.lease() as lease:
            {}[lease.value]
        assert (lease.value, lease.attempt) == ("a", attempt)
    with jobs.lease() as lease:
        assert lease.value == "b"
    with pytest.raises(rchan.Invalid):
        lease.done()
    with pytest.raises(rchan.Failed, match='"a"'):
        jobs.join(PATIENCE)
    assert jobs.set_aside() == ["a"]


def test_a_dead_workers_job_goes_to_another():
    ids, jobs, results = rchan.addprocs(2), rchan.Channel(), rchan.Channel()
    results.close_after(jobs)
    jobs.put_many(range(20))
    jobs.close()
    for it in ids:
        rchan.remote_do(it, functions.square_all, jobs, results)
    assert sorted(results) == [it**2 for it in range(20)]
    [dead] = {*ids} - {*rchan.workers()}
    with pytest.raises(rchan.Died, match="status 1"):
        rchan.remotecall_fetch(dead, functions.echo, 1)
    rchan.rmprocs(ids)


def test_futures(worker):
    future = rchan.Future(owner=worker)
    passed = rchan.remotecall_fetch(worker, functions.echo, future)
    assert not passed.isready()
    future.put([1])
    assert passed.fetch() == [1]
    with pytest.raises(rchan.Invalid):
        future.put(2)
    call = rchan.remotecall(worker, functions.take, rchan.Channel())
    call.cancel()
    with pytest.raises(rchan.Cancelled):
        call.wait(PATIENCE)


def test_wait_any_gives_each_future_once_it_is_ready(worker):
    gate, here, there = rchan.Channel(), rchan.Future(), rchan.Future(owner=worker)
    call = rchan.remotecall(worker, functions.take, gate)
    pending = {here, there, call}
    for future, written in ((there, there), (call, gate), (here, here)):
        with pytest.raises(rchan.Timeout):
            rchan.wait_any(pending, 0.01)
        written.put(len(pending))
        assert rchan.wait_any(iter(pending), PATIENCE) is future
        assert future.fetch(0) == len(pending)
        pending.remove(future)
    assert rchan.wait_any([rchan.Future(), call], 0) is call  # It has been fetched.


def test_wait_any_leaves_a_failure_to_the_fetch(worker):
    call = rchan.remotecall(worker, functions.divide, 1, 0)
    assert rchan.wait_any([rchan.Future(), call], PATIENCE) is call
    with pytest.raises(rchan.Failed, match="ZeroDivisionError"):
        call.fetch()


def test_wait_any_wants_futures():
    with pytest.raises(rchan.Invalid, match="at least one"):
        rchan.wait_any([])
    for other in (None, rchan.Channel()):
        with pytest.raises(TypeError, match="a Future is wanted"):
            rchan.wait_any([rchan.Future(), other])


def test_arguments_arrive_as_they_were_given(worker):
    assert rchan.remotecall_fetch(worker, functions.show) == [[], {}]
    assert rchan.remotecall_fetch(worker, functions.show, [1, 2]) == [[[1, 2]], {}]
    assert rchan.remotecall_fetch(worker, functions.show, None, id=2) == [[None], {"id": 2}]


@pytest.mark.parametrize(
    ("name", "args", "result"),
    [("echo", [1, 2], [1, 2]), ("divide", [1, 2], 0.5), ("divide", 3, 3), ("show", None, [[], {}])],
)
def test_a_caller_in_c_goes_by_the_signature(worker, name, args, result):
    assert rchan._native.remotecall_fetch(worker, name, args) == result


def test_a_failure_has_the_remote_traceback(worker):
    with pytest.raises(
        rchan.Failed, match=r"(?s)process \d.*functions.py.*a / b.*ZeroDivisionError"
    ):
        rchan.remotecall(worker, functions.divide, 1, 0).fetch()
    with pytest.raises(rchan.Failed, match="cannot send this lock"):
        rchan.remotecall_fetch(worker, functions.unsendable)
    with pytest.raises(rchan.NotFound, match="top level"):
        rchan.remotecall_fetch(worker, "nosuch")
    assert rchan.remotecall(worker, len, "abc").fetch() == 3
    with pytest.raises(rchan.Invalid, match="another function"):
        rchan.register(len, "echo")


def test_pmap(worker):
    assert rchan.pmap(functions.echo, np.arange(3000)) == [*range(3000)]
    assert rchan.pmap(functions.divide, [1, 6], [2, 3]) == [0.5, 2]
    assert rchan.pmap(functions.echo, []) == []
    with pytest.raises(rchan.Failed, match="(?s)item 1.*ZeroDivisionError"):
        rchan.pmap(functions.divide, [1, 1], [1, 0])


def test_dropping_a_handle_releases_it():
    [worker] = rchan.addprocs(1)
    outer = rchan.Channel(owner=worker)
    outer.put(rchan.Channel(owner=worker))
    call = rchan.remotecall(worker, functions.echo, 1)
    call.wait()
    assert rchan.gc_owned(worker) == 3
    del outer, call
    assert rchan.gc_owned(worker) == 0
    rchan.rmprocs([worker])


def test_names():
    rchan.publish("mine", rchan.Channel(type="int"))
    rchan.channel("mine").put(1)
    assert rchan.lookup("mine").take() == 1
    rchan.unpublish("mine")
    with pytest.raises(LookupError):
        rchan.lookup("mine")


def test_an_error_shows_no_control_characters(output_of):
    text = r"""
        NAME = "é\x1b[31m\x07\r\x7f\x9b\n\tz"
        @rchan.register
        def fail(): raise ValueError(NAME)
        rchan.register(fail, NAME)
        for call in (
            lambda: rchan.load(NAME),
            lambda: rchan.register(abs, NAME),
            lambda: rchan.remotecall_fetch(*rchan.addprocs(1), fail),
        ):
            try:
                call()
            except rchan.Error as error:
                print(ascii(str(error)))
        """
    missing, taken, failed = output_of(text).splitlines()
    assert r"\xe9?[31m??????z" in missing
    assert r"\xe9?[31m??????z" in taken
    assert failed.endswith(r"\nValueError: \xe9?[31m????\n\tz'")
