"""torch, CuPy and JAX take loads and batches, on a real GPU."""

import numpy as np
import pytest
import rchan
from checkpoints import save_checkpoint, tensors
from support import save_uneven


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_it_is_taken_without_a_copy(tmp_path, library):
    array = save_uneven(tmp_path, 1000)
    try:
        rows = rchan.load(tmp_path, device="gpu")
    except rchan.Unsupported as error:
        pytest.skip(str(error).split(";")[0])
    first, second = (pytest.importorskip(library).from_dlpack(rows) for _ in range(2))
    del rows
    first += 1
    np.testing.assert_array_equal(second.cpu() if library == "torch" else second.get(), array + 1)


@pytest.mark.parametrize("library", ["torch", "cupy", "jax.numpy"])
def test_a_checkpoint_is_taken_and_copied(tmp_path, library):
    saved = {name: it for name, it in tensors().items() if it.itemsize < 8}  # as JAX needs
    save_checkpoint(tmp_path, saved)
    try:
        arrays = rchan.load_all(tmp_path, device="cuda:0")
    except rchan.Unsupported as error:
        pytest.skip(str(error).split(";")[0])
    take = pytest.importorskip(library).from_dlpack
    for name, array in saved.items():
        np.testing.assert_array_equal(np.asarray(arrays[name]), array, strict=True)
        assert take(arrays[name]).tolist() == array.tolist()
        assert take(arrays[name], copy=True).tolist() == array.tolist()


@pytest.fixture
def numbered(tmp_path):
    """A data set of 64 rows of 1 MiB, each filled with its own number."""
    np.save(tmp_path / "rows.npy", np.arange(64, dtype="i4").repeat(1 << 18).reshape(64, -1))
    data = rchan.open(tmp_path)
    try:
        data.batches(1, device="gpu").close()
    except rchan.Unsupported as error:
        pytest.skip(str(error).split(";")[0])
    return data


def test_batches_equal_those_on_the_host(numbered):
    on_gpu = list(numbered.batches(5, shuffle=True, device="gpu"))
    for batch, wanted in zip(on_gpu, numbered.batches(5, shuffle=True), strict=True):
        np.testing.assert_array_equal(np.asarray(batch), wanted, strict=True)


@pytest.mark.parametrize("has_own_stream", [False, True])
def test_a_batch_is_kept_until_torch_has_used_it(numbered, has_own_stream):
    torch = pytest.importorskip("torch")
    sums = []
    with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
        for batch in numbered.batches(1, device="gpu"):
            torch.cuda._sleep(20_000_000)  # GPU cycles, so that the GPU falls behind the loop
            sums.append(torch.from_dlpack(batch).sum())
        assert torch.stack(sums).tolist() == [row << 18 for row in range(64)]


def test_a_stream_may_be_destroyed_before_its_batch_is_dropped(numbered):
    cupy = pytest.importorskip("cupy")
    source = """extern "C" __global__ void spin() {
        for (long long start = clock64(); clock64() - start < 20000000;) {}
    }"""
    spin = cupy.RawKernel(source, "spin")
    copies = cupy.zeros(numbered.shape, "i4")
    cupy.cuda.Device().synchronize()
    for row, batch in enumerate(numbered.batches(1, device="gpu")):
        with cupy.cuda.Stream(non_blocking=True):
            spin((1,), (1,), ())
            copies[row : row + 1] = cupy.from_dlpack(batch)
    cupy.cuda.Device().synchronize()
    np.testing.assert_array_equal(copies.get(), numbered[:])


def test_a_batch_is_kept_until_jax_has_used_it(numbered):
    jnp = pytest.importorskip("jax.numpy")
    sums = [jnp.from_dlpack(it).sum() for it in numbered.batches(1, device="gpu")]
    assert [int(it) for it in sums] == [row << 18 for row in range(64)]
