"""Batches on the fake GPU, and the reuse of their memory. test_gpu.py has the real consumers."""

import ctypes
import os
import threading
import warnings

import numpy as np
import pytest
import rchan
from support import TEST_GPU, sample, save, wait_for

# A batch of 1 MiB is handed over by itself, so few are read ahead, and buffers are soon reused.
ROWS, SIZE, COUNT = 512, 16, 32
BATCH_BYTES = 1 << 20
# The batches that are read ahead, those whose streams are busy, and the one in the loop.
MOST_BUFFERS = 6 + 4 + 1


class FakeGpu:
    def __init__(self):
        self.library = ctypes.CDLL(TEST_GPU["RCHAN_GPU_PLUGIN"])
        self.library.test_gpu_allocated.restype = ctypes.c_size_t
        self.library.test_gpu_content.restype = ctypes.c_void_p
        self.allocated = self.library.test_gpu_allocated
        self.synchronize = self.library.test_gpu_synchronize
        self.start = {}
        self.start = self.counts()

    def counts(self):
        """What the fake GPU has done in this test."""
        names = "allocations pins pinned_bytes copies in_flight drains events".split()
        numbers = (ctypes.c_size_t * len(names)).in_dll(self.library, "test_gpu_counts")
        return {name: it - self.start.get(name, 0) for name, it in zip(names, numbers, strict=True)}

    def read(self, capsule):
        content = self.library.test_gpu_content(address_in(capsule))
        return ctypes.string_at(content, BATCH_BYTES)

    def launch(self, array, stream):
        """Queues a kernel that copies the array, and gives the host array that it will fill."""
        capsule = array.__dlpack__(stream=stream)
        out = np.zeros(array.shape, array.dtype)
        self.library.test_gpu_launch(
            ctypes.c_size_t(1 if stream is None else stream),
            ctypes.c_void_p(out.ctypes.data),
            address_in(capsule),
            ctypes.c_size_t(out.nbytes),
        )
        return out


def address_in(capsule):
    """The data's address is the first field of a DLPack tensor."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return ctypes.c_void_p(ctypes.c_void_p.from_address(tensor).value)


@pytest.fixture
def gpu(monkeypatch):
    """Also checks that the test leaves nothing on the GPU."""
    monkeypatch.setenv("RCHAN_GPU_PLUGIN", TEST_GPU["RCHAN_GPU_PLUGIN"])
    fake = FakeGpu()
    yield fake
    assert (fake.allocated(), fake.counts()["in_flight"], fake.counts()["events"]) == (0, 0, 0)


@pytest.fixture(scope="module")
def rows():
    return np.arange(COUNT * BATCH_BYTES // 4, dtype="i4").reshape(ROWS, -1)


@pytest.fixture(scope="module")
def data(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("rows")
    save(folder, np.split(rows, [100, 333]))
    return rchan.open(folder)


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "window": 90, "world": 2, "start": 1}])
def test_batches_equal_those_on_the_host(gpu, tmp_path, options):
    arrays = {"x": sample((1001, 3, 5), "f2"), "y": sample((1001,), "i8"), "z": np.zeros((1001, 0))}
    np.savez(tmp_path / "table.npz", **arrays)
    table = rchan.open(tmp_path / "table.npz")
    on_gpu = list(table.batches(64, device="gpu", **options))
    assert len(on_gpu) == (7 if options else 16)
    for batch, wanted in zip(on_gpu, table.batches(64, **options), strict=True):
        assert list(batch) == list(arrays)
        for name, array in batch.items():
            assert (array.device, len(array)) == ("cuda:0", len(wanted[name]))
            assert address_in(array.__dlpack__()).value % 256 == 0
            np.testing.assert_array_equal(np.asarray(array), wanted[name], strict=True)


def test_a_row_may_be_larger_than_a_staging_slot(gpu, tmp_path, rows):
    wide = rows.reshape(-1)[: 3 * 700_001].reshape(3, -1)
    save(tmp_path, [wide])
    batches = rchan.open(tmp_path).batches(2, device="gpu")
    assert np.array_equal(np.concatenate([np.asarray(it) for it in batches]), wide)


def test_batches_are_uploaded_before_they_are_asked_for(gpu, data):
    with data.batches(SIZE, device="gpu"):
        wait_for(lambda: gpu.counts()["copies"] >= 4 and not gpu.counts()["in_flight"])


def test_a_held_batch_or_export_is_not_overwritten(gpu, data, rows):
    held, exports = {}, {}
    for i, batch in enumerate(data.batches(SIZE, device="gpu")):
        if i % 8 == 0:
            held[i] = batch
        elif i % 8 == 1:
            exports[i] = batch.__dlpack__(stream=-1)
    del batch
    assert gpu.counts()["allocations"] <= 8 + MOST_BUFFERS < COUNT
    assert gpu.allocated() == 8 * BATCH_BYTES
    wanted = np.split(rows, COUNT)
    assert all(np.array_equal(it, wanted[i]) for i, it in held.items())
    assert all(gpu.read(it) == wanted[i].tobytes() for i, it in exports.items())


@pytest.mark.parametrize(
    ("device", "stream"), [(0, None), (0, 0), (1, 1), (0, 2), (1, 0x7F00_0000_1000)]
)
def test_a_batch_on_a_busy_stream_is_not_overwritten(gpu, data, rows, device, stream):
    """The loop never waits for the GPU, and its kernels run only when the loader waits for them."""
    outputs = [gpu.launch(it, stream) for it in data.batches(SIZE, device=f"cuda:{device}")]
    assert gpu.synchronize(device) == 0
    assert np.array_equal(np.concatenate(outputs), rows)
    assert gpu.counts()["allocations"] <= MOST_BUFFERS


def test_another_buffer_is_used_while_a_stream_is_busy(gpu, data, rows):
    batches = data.batches(SIZE, device="gpu")
    output = gpu.launch(next(batches), 1)
    for _ in range(COUNT - 2):
        next(batches)
    assert gpu.synchronize(0) == 1
    assert np.array_equal(output, rows[:SIZE])


def test_the_default_stream_does_not_wait_for_other_streams(gpu, data):
    batches = data.batches(SIZE, device="gpu")
    first = next(batches)
    outputs = [gpu.launch(first, 0x1000), *(gpu.launch(it, 1) for it in batches)]
    assert gpu.synchronize(0) == 1
    assert outputs[0].any()


def test_a_release_leaves_the_threads_gpu_as_it_was(gpu, data, rows):
    with data.batches(SIZE, device="cuda:1") as batches:
        held = [next(batches)]
        assert (held[0].device, held[0].__dlpack_device__()) == ("cuda:1", (2, 1))
        output = gpu.launch(held[0], 2)
        thread = threading.Thread(
            target=lambda: held.clear() or held.append(gpu.library.test_gpu_current())
        )
        thread.start()
        thread.join()
        assert held == [-1]
    assert gpu.library.test_gpu_current() == -1
    assert np.array_equal(output, rows[:SIZE])


def test_a_copy_does_not_keep_its_batch(gpu, data, rows):
    with data.batches(SIZE, device="gpu") as batches:
        copy = next(batches).__dlpack__(stream=1, copy=True)
        assert sum(map(len, batches)) == ROWS - SIZE
    assert gpu.allocated() == BATCH_BYTES
    assert gpu.read(copy) == rows[:SIZE].tobytes()


def test_leaving_the_loop_frees_all_but_what_is_held(gpu, data, rows):
    outputs = []
    for batch in data.batches(SIZE, device="gpu"):
        outputs.append(gpu.launch(batch, 1))
        if len(outputs) == 3:
            break
    assert gpu.allocated() == BATCH_BYTES
    del batch
    assert gpu.allocated() == 0
    assert np.array_equal(np.concatenate(outputs), rows[: 3 * SIZE])


def test_buffers_that_stay_unused_are_freed(gpu, tmp_path):
    np.lib.format.open_memmap(tmp_path / "zeros.npy", "w+", "u1", (120, BATCH_BYTES))
    with rchan.open(tmp_path / "zeros.npy").batches(1, device="gpu") as batches:
        held = [next(batches) for _ in range(30)]
        held.clear()
        assert gpu.allocated() >= 30 * BATCH_BYTES
        for _ in range(89):
            next(batches)
        assert gpu.allocated() <= 18 * BATCH_BYTES


def test_a_full_gpu_waits_for_a_busy_stream(gpu, data, rows, monkeypatch):
    monkeypatch.setenv("TEST_GPU_ROOM_0", str(7 * BATCH_BYTES))
    outputs = [gpu.launch(it, 1) for it in data.batches(SIZE, device="gpu")]
    assert np.array_equal(np.concatenate(outputs), rows)


def test_a_full_gpu_is_an_error_after_the_batches_that_fit(gpu, data, rows, monkeypatch):
    monkeypatch.setenv("TEST_GPU_ROOM_0", str(9 * BATCH_BYTES))
    held = []
    with pytest.raises(rchan.NoMemory, match=f"GPU 0 has no room for {BATCH_BYTES} more bytes"):
        held.extend(data.batches(SIZE, device="gpu"))
    assert np.array_equal(np.concatenate([np.asarray(it) for it in held]), rows[: 9 * SIZE])
    held.clear()


@pytest.mark.parametrize("step", ["upload", "wait"])
def test_a_failed_upload_gives_no_batch(gpu, data, monkeypatch, step):
    monkeypatch.setenv("TEST_GPU_FAILS", step)
    with pytest.raises(rchan.Error, match="GPU 0 could not receive the rows: the copy failed"):
        next(data.batches(SIZE, device="gpu"))


def test_a_missing_gpu_is_an_error(gpu, data):
    with pytest.raises(rchan.NotFound, match="there is no GPU 2"):
        data.batches(SIZE, device="cuda:2")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_forked_child_may_drop_a_batch(gpu, data, rows, device):
    with data.batches(SIZE, device=device) as batches, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
        batch = next(batches)
        if not (child := os.fork()):
            before = gpu.allocated()
            del batch
            os._exit(gpu.allocated() != before)
        assert os.waitpid(child, 0)[1] == 0
        assert np.array_equal(batch, rows[:SIZE])


def test_host_buffers_are_reused_but_not_while_held(data, rows):
    addresses, held = set(), []
    for i, batch in enumerate(data.batches(SIZE)):
        addresses.add(batch.ctypes.data)
        if i % 8 == 0:
            held.append(batch[1:])
    assert len(addresses) <= len(held) + MOST_BUFFERS
    assert all(it % 256 == 0 for it in addresses)
    assert np.array_equal(held, [it[1:] for it in np.split(rows, COUNT)[::8]])


def test_a_small_batch_that_is_kept_has_no_page_of_its_own(tmp_path):
    save(tmp_path, [np.arange(4000)])
    held = list(rchan.open(tmp_path).batches(1))
    assert np.array_equal(np.concatenate(held), np.arange(4000))
    assert len({it.ctypes.data // 4096 for it in held}) < len(held) / 2


def test_the_length_of_a_device_array_is_that_of_its_first_axis(gpu, tmp_path):
    np.savez(tmp_path / "arrays.npz", matrix=np.ones((3, 2)), empty=np.ones(0), scalar=1.0)
    arrays = rchan.load_all(tmp_path / "arrays.npz", device="gpu")
    assert (len(arrays["matrix"]), len(arrays["empty"])) == (3, 0)
    assert all(arrays.values())
    with pytest.raises(TypeError, match="no axes"):
        len(arrays["scalar"])
    arrays.clear()
