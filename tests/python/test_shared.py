"""Shared arrays, and views of them, are shared when they are sent."""

import ctypes
import gc
import types

import ml_dtypes
import numpy as np
import pytest
import rchan
from numpy.lib.stride_tricks import sliding_window_view
from rchan import _shared

TAG_SHARED_ARRAY = 20  # as in rchan/items.h
VIEWS = {
    "whole": lambda a: a,
    "row": lambda a: a[2],
    "column": lambda a: a[:, 1],
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.T,
    "element": lambda a: a[1, 2, ...],
    "other type": lambda a: a.view("u2")[1:, 3:],
    "empty": lambda a: a[4:],
    "buffer": lambda a: np.frombuffer(memoryview(a[1]), "i8"),
    "windows": lambda a: sliding_window_view(a[1], 2, writeable=True)[::3],
}


@pytest.fixture(scope="module")
def workers():
    ids = rchan.addprocs(2)
    yield ids
    rchan.rmprocs(ids)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_write_through_a_view_that_was_sent_is_seen(workers, view):
    shared, expected = rchan.shared_array((4, 6), "i8"), np.zeros((4, 6), "i8")
    assert type(shared) is np.ndarray
    rchan.remotecall_fetch(workers[0], lambda it: it.fill(7), view(shared))
    view(expected).fill(7)
    assert shared.tolist() == expected.tolist()


def test_items_results_objects_and_closures_share(workers):
    shared, channel = rchan.shared_array(4), rchan.Channel(owner=workers[1])
    channel.put({"in": [shared]})
    channel.take()["in"][0][0] = 1
    rchan.remotecall_fetch(workers[0], lambda it: it[1:], shared)[0] = 2
    holder = types.SimpleNamespace(part=shared[2:3])
    rchan.remotecall_fetch(workers[0], lambda it: it.part.fill(3), holder)
    rchan.remotecall_fetch(workers[0], lambda: shared[3:].fill(4))
    assert shared.tolist() == [1, 2, 3, 4]


def test_the_tasks_of_a_map_and_of_an_executor_write_to_its_rows(workers):
    shared = rchan.shared_array((3, 2))
    rchan.pmap(lambda row: row.fill(1), shared)
    with rchan.Executor(1) as pool:
        list(pool.map(lambda row, it: np.add(row, it, out=row), shared, range(3)))
    assert shared.tolist() == [[1, 1], [2, 2], [3, 3]]


@pytest.mark.parametrize("dtype", [">i4", "M8[s]", "U3", ml_dtypes.bfloat16, "i2,f8"], ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)], ids=str)
def test_any_dtype_and_shape_arrives(dtype, shape):
    shared, channel = rchan.shared_array(shape, dtype), rchan.Channel()
    channel.put(shared)
    arrived = channel.take()
    assert (arrived.dtype, arrived.shape) == (np.dtype(dtype), shape)
    arrived[...] = np.ones(shape, dtype)
    assert shared.tobytes() == np.ones(shape, dtype).tobytes()


def test_copies_are_not_shared_and_read_only_views_stay_so():
    shared, channel = rchan.shared_array(3), rchan.Channel()
    channel.put_many([shared.copy(), shared[[0, 1]], np.broadcast_to(shared, (2, 3))])
    shared[:] = 5
    copy, picked, broadcast = channel.take_many()
    assert (copy.sum(), picked.sum(), broadcast.sum()) == (0, 0, 30)
    assert not broadcast.flags.writeable
    assert _shared.reduce(copy) is None


def test_a_view_keeps_the_memory_after_its_maker_has_left():
    def make():
        shared = rchan.shared_array(1000)
        shared[:] = range(1000)
        return shared[998:]

    (maker,) = rchan.addprocs(1)
    view = rchan.remotecall_fetch(maker, make)
    rchan.rmprocs([maker])
    gc.collect()
    assert view.tolist() == [998, 999]


def test_the_participants_shares_cover_the_array(workers):
    def fill(shared):
        shared.reshape(-1)[rchan.localindices(shared)] = rchan.myid()

    shared = rchan.shared_array((1, 5), int, ids=workers[::-1])
    rchan.everywhere(fill, shared)
    assert shared.tolist() == [[workers[1]] * 2 + [workers[0]] * 3]
    with pytest.raises(rchan.Invalid, match="whole shared array"):
        rchan.localindices(shared[:, 1:])


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="Python objects"):
        rchan.shared_array(3, object)
    with pytest.raises(rchan.Invalid):
        rchan.shared_array((2, -1))
    with pytest.raises(rchan.NotFound):
        rchan.shared_array(3, ids=[999])
    with pytest.raises(MemoryError):
        rchan.shared_array(1 << 50)


def test_a_read_only_array_from_c_cannot_be_written(tmp_path):
    class Options(ctypes.Structure):
        _fields_ = (
            ("unused", ctypes.c_void_p * 4),
            ("file", ctypes.c_char_p),
            ("offset", ctypes.c_size_t),
            ("read_only", ctypes.c_bool),
            ("pages_and_node", ctypes.c_int * 2),
        )

    class Item(ctypes.Structure):
        _fields_ = (("tag", ctypes.c_int), ("pointer", ctypes.c_void_p))

    (tmp_path / "data").write_bytes(bytes([1, 2, 3]))
    channel, library = rchan.Channel(), ctypes.CDLL(rchan._native.__file__)
    options = Options(file=bytes(tmp_path / "data"), offset=1, read_only=True)
    array, shape = ctypes.c_void_p(), (ctypes.c_int64 * 1)(2)
    arguments = ctypes.byref(array), b"uint8", 1, shape, ctypes.byref(options)
    assert library.rchan_shared_array_new(*arguments) == 0
    target, item = (
        ctypes.c_void_p(rchan._native.identity(channel._handle)),
        Item(TAG_SHARED_ARRAY, array),
    )
    assert library.rchan_put_items(target, 0, ctypes.byref(item), ctypes.c_size_t(1)) == 0
    library.rchan_release(array)
    arrived = channel.take()
    assert (arrived.tolist(), arrived.flags.writeable) == ([2, 3], False)


def test_another_host_cannot_use_it_but_can_pass_it_on(program, server):
    sender = """
        rchan.connect()
        shared = rchan.shared_array(4)
        rchan.channel("arrays").put([shared, shared[1:], "rest"])
        """
    receiver = """
        import numpy as np
        channel = rchan.channel("arrays")
        channel.put(channel.take())
        *arrays, rest = channel.take()
        for it in arrays:
            for use in (np.sum, np.asarray, list, lambda a: a.shape, lambda a: a.__setitem__(0, 1)):
                try:
                    print(use(it))
                except rchan.Unsupported as error:
                    assert "another host" in str(error)
        rchan.Channel(type="shared_array").put(arrays[0])
        print(rest)
        """
    server.run(*program(sender))
    assert server.run("env", "RCHAN_HOSTNAME=elsewhere", *program(receiver)).stdout == "rest\n"
