"""What `rchan load` does with its options, and when things go wrong."""

import os
import pty
import resource
import select
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import (
    ENDLESS_GIB,
    PATIENCE,
    RCHAN,
    ROOT,
    SANITIZE,
    TEST_GPU,
    expect_loaded,
    expect_stats,
    living_in_session,
    load,
    refusal,
    run,
    sample,
    save,
    save_sparse,
    save_uneven,
    wait_for,
)

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """36 MiB, in rows of 4 KiB."""
    folder = tmp_path_factory.mktemp("large")
    return folder, save_uneven(folder, 1024, dtype="i4", rows=(5000, 3, 4213))


@pytest.mark.parametrize(
    ("flags", "tiles"),
    [
        ("--workers 2", 16),
        ("--workers 3 --tiles-per-worker 5", 15),
        ("--workers 2 --tiles-per-worker 1000", 36),
        ("--workers 2 --smallest-tile 9M", 4),
        ("--workers 2 --largest-tile 512K", 72),
        ("--workers 1 --tiles-per-worker 1", 1),
        ("--workers 1 --tiles-per-worker 1 --into none", 5),
        ("--workers 2 --tile-rows 100 --smallest-tile 9M", 93),
        ("--workers 0 --tile-rows 99999999999 --into none", 1),
    ],
)
def test_tiling(large, flags, tiles):
    assert expect_loaded(*large, flags)["tiles"] == tiles


def test_equal_shards_give_a_tile_each(tmp_path):
    save(tmp_path, [sample((1024, 1024))] * 2)
    assert load(tmp_path, "--workers 2")["tiles"] == 2
    assert load(tmp_path, "--workers 1")["tiles"] == 8


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("into", ["tiles", "array", "none"])
@pytest.mark.parametrize("workers", [0, 2])
def test_destination(large, tmp_path, device, into, workers):
    """Each tile is several chunks for each thread, so the pinned buffers are reused."""
    folder, array = large
    flags = f"--device {device} --into {into} --workers {workers} --read-threads 2 --stats"
    more = ["--rows", "11:9200", "--tile-rows", "7000", "--out", tmp_path / "out.npy"]
    report = expect_loaded(folder, array[11:9200], flags, *more, env=TEST_GPU)
    expect_stats(report, array[11:9200])
    assert np.array_equal(np.load(tmp_path / "out.npy"), array[11:9200])
    assert os.listdir(tmp_path) == ["out.npy"]
    assert (report["device"], report["workers"]) == (device, max(workers, 1))
    assert (report["shards"], report["retried_tiles"]) == (3, 0)
    assert report["io"] == {"posix_buffered": report["bytes"]}


def test_row_wider_than_a_pinned_buffer(tmp_path):
    array = save_uneven(tmp_path, 1_500_001, dtype=">i4", rows=(1, 2))
    expect_loaded(tmp_path, array, "--device gpu", env=TEST_GPU)


def test_choice_of_device(large):
    folder, _ = large
    report = load(folder, "--device auto", env=TEST_GPU)
    assert (report["device"], report["workers"]) == ("gpu", 2)
    fallback = run(RCHAN, "load", folder, env=NO_GPU)
    assert "host memory" in fallback.stderr
    assert "device    cpu" in fallback.stdout
    assert "no GPU can be used" in refusal("load", folder, "--device", "gpu", env=NO_GPU)
    failing = {**TEST_GPU, "TEST_GPU_FAILS": "1"}
    assert "could not receive the rows: the copy failed" in refusal("load", folder, env=failing)


def test_too_big_for_memory(tmp_path):
    huge = save_sparse(tmp_path / "huge.npy", 8000)
    for flags in ("--device cpu", "--device cpu --into array", "--device gpu"):
        assert "--into none" in refusal("load", huge, *flags.split(), env=TEST_GPU)
    one_tile = ["--rows", ":25000", "--tile-rows", "25000"]  # the GPU's size, but not its room
    assert "no room" in refusal("load", huge, *one_tile, env=TEST_GPU)
    assert "--tile-rows" in refusal("load", huge, "--into", "none", "--tile-rows", "1")


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer's own memory would be counted")
def test_memory_is_the_data_or_flat(tmp_path):
    def peak_mib(gib, into):
        """Of the largest process. Python's own children would start from its peak."""
        source = save_sparse(tmp_path / f"{gib}.npy", gib)
        flags = ["--workers", "1", "--device", "cpu", "--into", into]
        return int(run("time", "-f", "%M", RCHAN, "load", source, *flags).stderr) / 1024

    assert peak_mib(1, "none") < peak_mib(0.125, "none") + 4 < 64
    assert 256 < peak_mib(0.25, "tiles") < 256 + 64
    assert peak_mib(0.25, "array") < 256 + 64


def test_output_is_whole_or_absent(large, tmp_path):
    folder, _ = large
    out = tmp_path / "out.npy"
    out.write_text("precious")
    refusal("load", folder, "--out", out, env={**TEST_GPU, "TEST_GPU_FAILS": "1"})

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    assert "too large" in refusal("load", folder, "--out", out, preexec_fn=small_files)
    assert (os.listdir(tmp_path), out.read_text()) == (["out.npy"], "precious")
    assert "a folder" in refusal("load", folder, "--out", tmp_path)
    assert "No such file" in refusal("load", folder, "--out", tmp_path / "no/out.npy")
    assert "one of the shards" in refusal("load", folder, "--out", folder / "shard_0001.npy")
    assert "one more shard" in refusal("load", folder, "--out", folder / "all.npy")


def test_ctrl_c_leaves_nothing(tmp_path):
    source = save_sparse(tmp_path / "huge.npy", ENDLESS_GIB)
    command = [RCHAN, "load", source, *"--device cpu --into none --workers 2 --checksum".split()]
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stderr=terminal, start_new_session=True) as master:
        try:
            assert select.select([screen], [], [], PATIENCE)[0]
            assert b"0%" in os.read(screen, 1000)  # the progress bar
            assert len(living_in_session(master.pid)) == 3
        finally:
            os.killpg(master.pid, signal.SIGINT)
        assert master.wait(PATIENCE) == -signal.SIGINT
    wait_for(lambda: not living_in_session(master.pid))


def test_summary(large):
    summary = run(RCHAN, "load", large[0], "--device", "cpu", "--workers", "1")
    for words in ("(9216, 1024)", "int32", "shards    3", "worker 2: 8 tiles, 37.7 MB", "GB/s"):
        assert words in summary.stdout
    assert not summary.stderr


def test_options_that_do_not_suit_the_source(tmp_path):
    save_uneven(tmp_path, dtype="c8")
    assert "complex64" in refusal("load", tmp_path, "--stats")
    assert "0:73" in refusal("load", tmp_path, "--rows", "70:74")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Usage"),
        ("lode", "no command 'lode'"),
        ("load", "SOURCE is missing"),
        ("load x --check", "no option --check"),
        ("load x --work 2", "no option --work"),
        ("load x -j", "no option -j"),
        ("load x --json=1", "takes no value"),
        ("load x --workers", "needs a value"),
        ("load x --workers -1", "from 0 to 1000"),
        ("load x --into disk", "tiles|array|none"),
        ("load x --rows 5:2", "a range"),
        ("load x --rows 5", "a range"),
        ("load x --tile-rows 0", "from 1 up"),
        ("load x --tile-rows 1 --tiles-per-worker 1", "not both"),
        ("load x --largest-tile 1X", "a size"),
        ("load x --largest-tile 1M --smallest-tile 2M", "is larger than"),
        ("write a b", "give only one DIR"),
        ("write a --shape 4,x", "lengths"),
        ("write a --dtype real", "not a dtype"),
    ],
)
def test_wrong_usage(tmp_path, line, words):
    assert words in refusal(*line.split(), status=2, cwd=tmp_path)


def test_help():
    assert "--tiles-per-worker K" in run(RCHAN, "load", "--help").stdout


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_common_cases(device):
    command = [sys.executable, ROOT / "tests/load_cases.py", RCHAN, "npy", "refused"]
    assert " 0 failed" in run(*command, "--", "--device", device, env=TEST_GPU, timeout=400).stdout
