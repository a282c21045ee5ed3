"""torch and CuPy take a load, on a real GPU."""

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
