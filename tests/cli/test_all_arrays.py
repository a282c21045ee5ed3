"""`rchan load --all` and `rchan inspect`, on files as safetensors, NumPy and h5py write them."""

import json
import resource
import struct
import zlib

import h5py
import numpy as np
import pytest
from checkpoints import INDEX, save_checkpoint, tensors
from safetensors.numpy import save_file
from support import RCHAN, TEST_GPU, expect_loaded, load, refusal, run, sample

ON_GPU = "--device gpu --read-threads 3"
PLANS = (
    "",
    "--workers 2 --smallest-tile 1K",
    "--read-threads 3 --task-size 100 --smallest-tile 333 --tiles-per-worker 50",
    ON_GPU,
    f"{ON_GPU} --workers 2 --task-size 1000 --bounce-buffer-size 500 --smallest-tile 1K",
)


def expect_all(source, arrays, flags="", *more, env=None):
    report = load(source, f"--all {flags}", *more, env={**TEST_GPU, **(env or {})})
    native = {name: it.astype(it.dtype.newbyteorder("=")) for name, it in arrays.items()}
    assert report["arrays"] == {
        name: {
            "shape": list(it.shape),
            "dtype": it.dtype.name,
            "bytes": it.nbytes,
            "crc32": zlib.crc32(it.tobytes()),
        }
        for name, it in native.items()
    }
    assert report["bytes"] == sum(it.nbytes for it in arrays.values())
    assert report["crc32"] == zlib.crc32(b"".join(native[it].tobytes() for it in report["arrays"]))
    return report


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **(options if array.size > 1 else {}))


WRITERS = {
    "plain.safetensors": lambda path, arrays: save_file(arrays, path),
    "stored.npz": lambda path, arrays: np.savez(path, **arrays),
    "deflated.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.h5": save_hdf5,
    "chunked.h5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip"),
}


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("name", WRITERS)
def test_every_array_of_a_file_loads(tmp_path, name, plan):
    arrays = tensors()
    WRITERS[name](tmp_path / name, arrays)
    expect_all(tmp_path / name, arrays, plan)


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("name", WRITERS)
def test_shards_with_the_same_names_are_joined(tmp_path, name, plan):
    arrays = {"x": sample((73, 50)), "y": sample(73, "i2"), "wide": sample((73, 0))}
    for number, rows in enumerate((slice(0, 23), slice(23, 23), slice(23, 73))):
        WRITERS[name](tmp_path / f"{number}_{name}", {k: it[rows] for k, it in arrays.items()})
    assert expect_all(tmp_path, arrays, plan)["shards"] == 3


@pytest.mark.parametrize("plan", PLANS)
def test_fortran_order_and_byte_order_are_undone(tmp_path, plan):
    arrays = {
        "first": sample(3, "u1"),
        "fortran": np.asfortranarray(sample((61, 37))),
        "big": sample((500, 3), ">f8"),
        "both": np.asfortranarray(sample((9, 5, 7), ">i2")),
        "scalar": np.array(7, ">i4"),
    }
    np.savez(tmp_path / "a.npz", **arrays)
    expect_all(tmp_path, arrays, plan)


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("source", ["", INDEX])
def test_the_index_says_which_files_count(tmp_path, source, plan):
    arrays = save_checkpoint(tmp_path, tensors())
    save_file({"encoder.weight": sample(4)}, tmp_path / "consolidated.safetensors")
    np.save(tmp_path / "rng_state.npy", sample(4))
    assert expect_all(tmp_path / source, arrays, plan)["shards"] == 3


def test_a_checkpoint_needs_no_index(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    (tmp_path / INDEX).unlink()
    expect_all(tmp_path, arrays)


def test_names_choose_by_list_and_by_glob(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    chosen = {k: it for k, it in arrays.items() if k.startswith("encoder.") or k == "steps"}
    expect_all(tmp_path, chosen, "--names encoder.*,steps")
    message = refusal("load", tmp_path, "--all", "--names", "encoder.*,encodre.*")
    assert "no array 'encodre.*'" in message
    assert "encoder.weight" in message


@pytest.mark.parametrize("name", ["encoder.weight", "decoder.weight"])
def test_dataset_finds_a_tensor_in_whichever_shard_has_it(tmp_path, name):
    arrays = save_checkpoint(tmp_path, tensors())
    expect_loaded(tmp_path, arrays[name], f"--dataset {name}")
    (tmp_path / INDEX).unlink()
    expect_loaded(tmp_path, arrays[name], f"--dataset {name}")


def test_files_that_share_only_some_names_are_refused(tmp_path):
    save_file({"x": sample(4), "y": sample(4)}, tmp_path / "0.safetensors")
    save_file({"x": sample(4), "z": sample(4)}, tmp_path / "1.safetensors")
    message = refusal("load", tmp_path, "--all")
    assert "'x' is in both" in message
    assert f"'y' is not in {tmp_path}/1.safetensors" in message


def test_a_tensor_that_only_the_index_has_is_an_error(tmp_path):
    save_checkpoint(tmp_path, tensors())
    index = json.loads((tmp_path / INDEX).read_text())
    index["weight_map"]["lost.weight"] = index["weight_map"]["steps"]
    (tmp_path / INDEX).write_text(json.dumps(index))
    assert "names the tensor 'lost.weight', but none" in refusal("load", tmp_path, "--all")


def test_a_file_that_only_the_index_has_is_an_error(tmp_path):
    save_checkpoint(tmp_path, tensors())
    (tmp_path / "model-00002-of-00003.safetensors").unlink()
    message = refusal("load", tmp_path, "--all")
    assert "model-00002-of-00003.safetensors" in message
    assert INDEX in message


def test_overlapping_tensors_are_an_error(tmp_path):
    header = {
        "a": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]},
        "b": {"dtype": "F32", "shape": [4], "data_offsets": [8, 24]},
    }
    text = json.dumps(header).encode()
    (tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(24))
    message = refusal("load", tmp_path, "--all")
    assert "overlap" in message
    assert "'a'" in message
    assert "'b'" in message


def test_a_checkpoint_must_fit_in_what_is_free_on_its_gpu(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    env = {**TEST_GPU, "TEST_GPU_ROOM_0": "1000"}
    message = refusal("load", tmp_path, "--all", "--device", "gpu", env=env)
    assert "of GPU 0's memory is free; load fewer of the arrays with --names" in message
    assert expect_all(tmp_path, arrays, "--device cuda:1", env=env)["device"] == "gpu"
    assert "there is no GPU 2" in refusal("load", tmp_path, "--all", "--device", "cuda:2", env=env)


def test_another_failure_of_the_gpu_is_not_called_lack_of_room(tmp_path):
    save_checkpoint(tmp_path, tensors())
    env = {**TEST_GPU, "TEST_GPU_FAILS": "allocate"}
    message = refusal("load", tmp_path, "--all", "--device", "gpu", env=env)
    assert (
        message
        == "rchan: GPU 0 could not allocate memory: an illegal memory access was encountered\n"
    )


@pytest.mark.parametrize("plan", ["", ON_GPU, f"{ON_GPU} --workers 2"])
def test_thousands_of_tensors_take_few_descriptors_and_few_reads(tmp_path, plan):
    arrays = {f"layer.{i}": sample(1 + i % 300) for i in range(3000)}
    save_checkpoint(tmp_path, arrays, files=300)
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    limited = ["prlimit", f"--nofile={min(256, before[1])}", RCHAN, "load", tmp_path, "--all"]
    flags = f"--device cpu --checksum --json {plan}".split()
    report = json.loads(run(*limited, *flags, env=TEST_GPU).stdout)
    crcs = {name: it["crc32"] for name, it in report["arrays"].items()}
    assert crcs == {name: zlib.crc32(it.tobytes()) for name, it in arrays.items()}
    assert report["io_operations"]["posix_buffered"] < 330


def test_stats_are_of_each_array_in_its_own_dtype(tmp_path):
    arrays = {"a": np.array([1, np.nan, 3], "f4"), "b": np.array([-5, 7], "i2")}
    np.savez(tmp_path / "a.npz", **arrays, c=np.array([1j]))
    for plan in ("", ON_GPU):
        report = load(tmp_path, f"--all --stats {plan}", env=TEST_GPU)["arrays"]
        assert report["a"]["stats"] == {
            "count": 3,
            "nan": 1,
            "sum": 4,
            "min": 1,
            "max": 3,
            "mean": 2,
        }
        assert report["b"]["stats"] == {
            "count": 2,
            "nan": 0,
            "sum": 2,
            "min": -5,
            "max": 7,
            "mean": 1,
        }
        assert report["c"]["stats"]["count"] == 0


def test_what_is_no_array_is_left_out_with_a_warning(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["group/x"] = np.arange(3)
        file["title"] = "text"
    done = run(RCHAN, "load", tmp_path, "--all", "--device", "cpu", "--json")
    assert list(json.loads(done.stdout)["arrays"]) == ["group/x"]
    assert "title" in done.stderr
    assert "left out" in done.stderr
    assert "title" in refusal("load", tmp_path, "--all", "--names", "title")


@pytest.mark.parametrize(
    "flags", ["--rows 1:2", "--out x.npy", "--dataset x", "--into none", "--tile-rows 3"]
)
def test_flags_for_one_array_are_refused(tmp_path, flags):
    assert flags.split()[0] in refusal("load", tmp_path, "--all", *flags.split(), status=2)


def test_a_load_of_one_array_points_to_all(tmp_path):
    save_checkpoint(tmp_path, tensors())
    assert "--all" in refusal("load", tmp_path, "--device", "cpu")


def test_inspect_lists_every_array(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors() | {"bell\a\x1b[2J": sample(1)})
    listed = json.loads(run(RCHAN, "inspect", tmp_path, "--json").stdout)["arrays"]
    assert {name: (it["shape"], it["dtype"]) for name, it in listed.items()} == {
        name: (list(it.shape), it.dtype.name) for name, it in arrays.items()
    }
    lines = [" ".join(it.split()) for it in run(RCHAN, "inspect", tmp_path).stdout.splitlines()]
    assert "steps () int64 8 B" in lines
    assert "bell??[2J (1,) float32 4 B" in lines
    assert f"arrays {len(arrays)}" in lines
