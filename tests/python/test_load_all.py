"""rchan.load_all, on the host and on the fake GPU."""

import h5py
import ml_dtypes
import numpy as np
import pytest
import rchan
from checkpoints import save_checkpoint, tensors
from safetensors.numpy import save_file
from support import TEST_GPU, sample


def expect_equal(loaded, arrays):
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_it_gives_aligned_arrays_that_can_be_written_and_outlive_each_other(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    loaded = rchan.load_all(tmp_path)
    expect_equal(loaded, arrays)
    assert all(it.flags.writeable for it in loaded.values())
    assert {it.ctypes.data % 256 for it in loaded.values() if it.size} == {0}
    for name in ("encoder.bias", "steps", "decoder.ids"):
        loaded.pop(name)[...] = 1
        del arrays[name]
    expect_equal(loaded, arrays)


def test_what_the_files_say_about_their_numbers_is_a_warning(tmp_path):
    for name, offset in (("t", 260), ("u", 300)):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file.create_dataset(name, data=[1, 2]).attrs["add_offset"] = offset
    with pytest.warns(UserWarning, match=r"would apply: add_offset \(t, u\)") as caught:
        expect_equal(rchan.load_all(tmp_path), {"t": np.array([1, 2]), "u": np.array([1, 2])})
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="add_offset") as caught:
        assert rchan.load(tmp_path).tolist() == [1, 2, 1, 2]
    differs, unapplied = (str(it.message) for it in caught)
    assert all(word in differs for word in ("the array's name", "dataset='*'", "'260'", "'300'"))
    assert unapplied.endswith("would apply: add_offset")


def test_names_are_a_glob_or_a_list(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    assert rchan.load_all(tmp_path, names="*.weight").keys() == {"encoder.weight", "decoder.weight"}
    two = ["steps", "nothing"]
    expect_equal(rchan.load_all(tmp_path, names=two), {it: arrays[it] for it in two})
    expect_equal(rchan.load_all(tmp_path, names="nothing"), {"nothing": arrays["nothing"]})
    with pytest.raises(rchan.NotFound, match="no array 'step'; choose with names= from"):
        rchan.load_all(tmp_path, names="step")
    with pytest.raises(rchan.Invalid, match="names is empty"):
        rchan.load_all(tmp_path, names=[])


def test_narrow_floats_keep_their_dtype(tmp_path):
    arrays = {"b": sample((5, 3)).astype(ml_dtypes.bfloat16), "f": sample(3)}
    save_file(arrays, tmp_path / "model.safetensors")
    expect_equal(rchan.load_all(tmp_path), arrays)


def test_errors_are_in_pythons_words(tmp_path):
    save_checkpoint(tmp_path / "model", tensors())
    np.save(tmp_path / "one.npy", sample(3))
    with pytest.raises(rchan.Error, match="with rchan.load_all"):
        rchan.load(tmp_path / "model")
    with pytest.raises(rchan.Invalid, match="load it with rchan.load$"):
        rchan.load_all(tmp_path / "one.npy")
    with pytest.raises(TypeError, match="load_all has no option rows"):
        rchan.load_all(tmp_path / "model", rows=(0, 1))
    with pytest.raises(rchan.Invalid, match="as in cuda:1, not 'cuda:one'"):
        rchan.load_all(tmp_path / "model", device="cuda:one")


def test_arrays_in_several_allocations_are_freed_apart(tmp_path, output_of):
    arrays = {name: np.full(90 << 20, number, "u1") for number, name in enumerate("abcd")}
    save_file(arrays | {"e": np.arange(3, dtype="u1")}, tmp_path / "model.safetensors")
    script = """
        import ctypes, os, numpy as np
        gpu = ctypes.CDLL(os.environ["RCHAN_GPU_PLUGIN"])
        for options in ({"workers": 1}, {}, {"device": "gpu"}):
            loaded = rchan.load_all("model.safetensors", **options)
            print([(int(it.min()), int(it.max())) for it in map(np.asarray, loaded.values())])
        del loaded["a"], loaded["b"]
        print(gpu.test_gpu_allocated() >> 20)
        """
    lines = output_of(script, env={**TEST_GPU, "TEST_GPU_BYTES": str(1 << 30)}).splitlines()
    assert lines == ["[(0, 0), (1, 1), (2, 2), (3, 3), (0, 2)]"] * 3 + ["180"]


def test_a_device_array_follows_dlpack(tmp_path, output_of):
    np.save(tmp_path / "wanted.npy", save_checkpoint(tmp_path / "m", tensors())["encoder.weight"])
    script = """
        import ctypes, numpy as np, pytest

        def look_into(capsule):
            pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
            pointer_of.restype = ctypes.c_void_p
            pointer_of.argtypes = [ctypes.py_object, ctypes.c_char_p]
            tensor = pointer_of(capsule, b"dltensor")
            device = tuple((ctypes.c_int * 2).from_address(tensor + 8))
            return ctypes.c_void_p.from_address(tensor).value, device

        wanted = np.load("wanted.npy")
        state = rchan.load_all("m", device="cuda:1")
        array = state.pop("encoder.weight")
        assert (array.device, array.__dlpack_device__(), array.ndim) == ("cuda:1", (2, 1), 2)
        lent, again, copied = (array.__dlpack__(copy=it) for it in (None, False, True))
        address, device = look_into(lent)
        assert (address % 256, device) == (0, (2, 1))
        assert look_into(again) == (address, device)
        assert look_into(copied)[0] != address and look_into(copied)[1] == device
        np.testing.assert_array_equal(np.from_dlpack(array, device="cpu"), wanted, strict=True)
        np.testing.assert_array_equal(np.asarray(array), wanted, strict=True)
        assert np.asarray(array, dtype="f8").dtype == "f8"
        assert np.asarray(state["steps"]) == 12345 and np.asarray(state["nothing"]).shape == (0, 5)
        pytest.raises(ValueError, np.asarray, array, copy=False)
        pytest.raises(BufferError, array.__dlpack__, dl_device=(1, 0), copy=False)
        pytest.raises(BufferError, array.__dlpack__, dl_device=(2, 0))
        print(array)
        """
    assert output_of(script, env=TEST_GPU) == "<rchan.DeviceArray (301, 129) float32>\n"
