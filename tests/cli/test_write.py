"""`rchan write`."""

import resource
import shutil
import subprocess

import numpy as np
import pytest
from support import RCHAN, refusal, run, wait_for


def write(folder, flags):
    run(RCHAN, "write", folder, *flags.split())
    return [np.load(path) for path in sorted(folder.glob("shard_*.npy"))]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_defaults(tmp_path):
    shards = write(tmp_path / "new/folder", "")
    array = np.concatenate(shards)
    assert len({len(shard) for shard in shards}) == 4
    assert (array.shape, array.dtype) == ((4_000_000, 8), np.float32)
    assert (tmp_path / "new/folder/shard_0000.npy").stat().st_size == 4096 + shards[0].nbytes


@pytest.mark.parametrize("dtype", ["bool", "int8", ">u4", "float16", ">f4", "float64", ">c16"])
def test_the_seed_alone_decides_the_array(tmp_path, dtype):
    def whole(flags):
        return np.concatenate(write(tmp_path, f"--shape 3000,2,5 --dtype {dtype} {flags}"))

    array = whole("--shards 9")
    assert array.dtype.name == np.dtype(dtype).name
    assert np.array_equal(array, whole("--shards 2"))
    assert not np.array_equal(array, whole("--seed 1"))
    if array.dtype.kind in "fc":
        assert 0 <= array.real.min() < 0.49 < array.real.astype(float).mean() < 0.51
        assert array.real.max() < 1


def test_more_shards_than_rows(tmp_path):
    assert sum(map(len, write(tmp_path, "--shape 3 --shards 8"))) == 3


@pytest.mark.parametrize("name", ["shard_0001.npy", "shard_0009.npy"])
def test_it_deletes_nothing_that_it_did_not_write(tmp_path, name):
    np.save(tmp_path / "mine.npy", [1])
    write(tmp_path, "--shape 10")
    np.save(tmp_path / name, [2])
    before = contents(tmp_path)
    assert f"{name} is in the way" in refusal("write", tmp_path, "--shape", "10")
    assert contents(tmp_path) == before
    (tmp_path / name).unlink()
    assert len(write(tmp_path, "--shape 10 --shards 2")) == 2
    assert contents(tmp_path)["mine.npy"] == before["mine.npy"]


def test_version_1_of_the_manifest_is_read(tmp_path):
    old = tmp_path / "shard_0005.npy"
    old.write_text("old")
    manifest = tmp_path / ".rchan-write"
    manifest.write_text("rchan-write 2\n")
    assert "version" in refusal("write", tmp_path)
    manifest.write_text(f"rchan-write 1\n{old.name} 3 {old.stat().st_mtime_ns}\nend\n")
    assert len(write(tmp_path, "--shape 10")) == 4


def test_a_failure_leaves_no_shard(tmp_path):
    whole = write(tmp_path, "--shape 100000 --shards 9")
    sizes = [4096 + shard.nbytes for shard in whole]
    assert sizes[0] < max(sizes)

    def room_for_the_first():
        resource.setrlimit(resource.RLIMIT_FSIZE, (sizes[0], sizes[0]))

    flags = ["--shape", "100000", "--shards", "9"]
    assert "too large" in refusal("write", tmp_path, *flags, preexec_fn=room_for_the_first)
    assert not list(tmp_path.glob("*.npy"))
    assert "cannot make random" in refusal("write", tmp_path, "--dtype", "U3")


def test_what_does_not_fit_costs_no_old_shard(tmp_path):
    write(tmp_path, "--shape 10")
    before = contents(tmp_path)
    flags = ["--dtype", "u1", "--shape", shutil.disk_usage(tmp_path).free + 2**35]

    def small_files():  # so that a fault here cannot fill the disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    error = refusal("write", tmp_path, *flags, preexec_fn=small_files)
    assert "but its disk has room for only" in error
    assert contents(tmp_path) == before


def test_an_interrupted_write_does_not_load(tmp_path):
    with subprocess.Popen([RCHAN, "write", tmp_path, "--shards", "1000000"]) as writer:
        try:
            wait_for((tmp_path / "shard_0002.npy").exists)
        finally:
            writer.kill()
    assert "did not finish" in refusal("inspect", tmp_path)
    assert len(write(tmp_path, "--shape 10")) == 4
    run(RCHAN, "inspect", tmp_path)
