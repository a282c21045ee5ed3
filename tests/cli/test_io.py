"""The I/O settings, the choice of path, and `rchan doctor`. cuFile is a fake here."""

import ctypes
import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import (
    BUILD,
    RCHAN,
    SANITIZE,
    TEST_GPU,
    expect_loaded,
    load,
    refusal,
    run,
    save_sparse,
    save_uneven,
)

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
INSIST = "--device gpu --compat-mode off"


def doctor(*arguments, env=None):
    return json.loads(run(RCHAN, "doctor", "--json", *arguments, env=env).stdout)


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    """Three shards whose data starts at 4 KiB."""
    folder = tmp_path_factory.mktemp("aligned")
    run(RCHAN, "write", folder, "--shards", "3", "--shape", "3000,1024")
    return folder, np.concatenate([np.load(path) for path in sorted(folder.glob("*.npy"))])


@pytest.fixture
def cufile(tmp_path):
    """The variables for the fake cuFile. It must never be misused."""
    log = tmp_path / "_log"
    log.touch()
    library = BUILD / "tests/libtest_cufile.so"
    yield {**TEST_GPU, "RCHAN_CUFILE_LIBRARY": str(library), "TEST_CUFILE_LOG": str(log)}
    assert "misuse" not in log.read_text()


@pytest.fixture
def _needs_gds_filesystem(aligned):
    filesystem = doctor(aligned[0])["storage"]["filesystem"]
    if filesystem not in ("ext4", "xfs"):
        pytest.skip(f"AUTO never takes cuFile on {filesystem}")


def calls(cufile):
    """Of each process."""
    lines = [line.split() for line in Path(cufile["TEST_CUFILE_LOG"]).read_text().splitlines()]
    return [[call for its, call in lines if its == pid] for pid in {pid for pid, _ in lines}]


SETTINGS = [
    ("compat_mode", "KVIKIO_COMPAT_MODE", "auto", ("Yes", "on"), ("AUTO", "auto")),
    ("gds_threshold", "KVIKIO_GDS_THRESHOLD", 16384, ("0", 1), ("1m", 2**20)),
    ("task_size", "KVIKIO_TASK_SIZE", 4 << 20, ("4096", 4096), ("2GiB", 2**31)),
    ("read_threads", "KVIKIO_NTHREADS", None, ("7", 7), ("256", 256)),
    ("read_threads", "KVIKIO_NUM_THREADS", None, ("1", 1), ("9", 9)),
    ("bounce_buffer_size", "KVIKIO_BOUNCE_BUFFER_SIZE", 16 << 20, ("1", 1), ("3K", 3072)),
    ("direct_io", "KVIKIO_AUTO_DIRECT_IO_READ", "off", ("true", "on"), ("0", "off")),
    ("cufile_stats", None, "off", ("1", "on"), ("no", "off")),
]


@pytest.mark.parametrize(("name", "theirs", "default", "first", "second"), SETTINGS)
def test_a_flag_outranks_our_variable_which_outranks_theirs(
    aligned, name, theirs, default, first, second
):
    ours, flag = f"RCHAN_{name.upper()}", "--" + name.replace("_", "-")

    def setting(*flags, **env):
        return tuple(doctor(aligned[0], *flags, env=env)["settings"][name].values())

    assert setting() == (default or setting()[0], "default")
    assert setting(flag, first[0], **{ours: "nonsense"}) == (first[1], "option")
    assert setting(**{ours: second[0], theirs or "X": "nonsense"}) == (second[1], ours)
    if theirs:
        assert setting(**{ours: "", theirs: first[0]}) == (first[1], theirs)
    for bad in ("-1", "2.5", "9" * 30):
        assert f"{flag} wants" in refusal("load", aligned[0], flag, bad, status=2)
    for variable, bad in [(ours, "-1"), (ours, "2.5"), (ours, "9" * 30), (theirs, "x1")]:
        if variable:
            message = refusal("load", aligned[0], env={variable: bad})
            assert f"{variable} wants" in message
            assert f"'{bad}'" in message


@pytest.mark.parametrize(
    ("name", "variable", "valid", "invalid"),
    [
        ("read_threads", "NTHREADS", {"257": 256, "2147483647": 256, " +8\r": 8}, ["0", "-1"]),
        ("read_threads", "NUM_THREADS", {"512": 256, "4.0": 4}, ["9" * 30]),
        ("task_size", "TASK_SIZE", {"65536.0": 65536, str(2**63 - 1): 2**63 - 1}, ["0", "-1"]),
        ("gds_threshold", "GDS_THRESHOLD", {" 0 ": 1, "+4096": 4096}, ["-1"]),
        ("bounce_buffer_size", "BOUNCE_BUFFER_SIZE", {"\t4096": 4096}, ["0", "9" * 30]),
        ("compat_mode", "COMPAT_MODE", {" On ": "on", "2": "on", "00": "off"}, [" "]),
        ("direct_io", "AUTO_DIRECT_IO_READ", {"-1": "on", "FALSE\n": "off"}, ["maybe"]),
    ],
)
def test_what_kvikio_accepts_is_accepted_and_clamped(aligned, name, variable, valid, invalid):
    variable = f"KVIKIO_{variable}"
    for text, value in valid.items():
        setting = doctor(aligned[0], env={variable: text})["settings"][name]
        assert setting == {"value": value, "from": variable}
        expect_loaded(*aligned, "--workers 0", env={variable: text})
    for text in invalid:
        assert f"{variable} wants" in refusal("load", aligned[0], env={variable: text})


def test_our_own_variable_is_not_clamped(aligned):
    assert "from 1 to 256" in refusal("load", aligned[0], env={"RCHAN_READ_THREADS": "257"})


def test_operations_are_tasks(tmp_path):
    source = save_sparse(tmp_path / "a.npy", 1 / 8)
    assert load(source, "--workers 2")["io_operations"] == {"posix_buffered": 32}
    report = load(source, "--workers 2", env={"KVIKIO_TASK_SIZE": "1048576"})
    assert report["io_operations"] == {"posix_buffered": 128}
    assert (
        "posix_buffered: 134 MB in 32 operations"
        in run(RCHAN, "load", source, "--workers", "1", env=NO_GPU).stdout
    )


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_direct_io(aligned, tmp_path, device):
    swapped = save_uneven(tmp_path, 999, dtype=">i2", rows=(3000, 1, 77))
    path = "posix_direct" if doctor(tmp_path)["storage"]["o_direct"] else "posix_buffered"
    flags = f"--device {device} --direct-io on --compat-mode on --tile-rows 1001"
    for folder, array in (aligned, (tmp_path, swapped)):
        report = expect_loaded(folder, array, flags, env=TEST_GPU)
        assert report["io"] == {path: array.nbytes}
        assert ("io_fallback" in report) == (path == "posix_buffered")


@pytest.mark.parametrize("tasks", ["", "--task-size 256K --read-threads 1"])
@pytest.mark.parametrize(
    ("available_mib", "is_cached", "direct_mib"),
    [(1000, False, 0), (160, False, 96), (160, True, 0)],
)
def test_auto_is_direct_only_for_what_is_not_cached_and_could_not_be(
    tmp_path, available_mib, is_cached, direct_mib, tasks
):
    """The rows take 128 MiB. The load sees another /proc/meminfo, in a mount namespace.

    Small tasks on one thread always find their range in the cache, once the kernel reads ahead.
    """
    (tmp_path / "meminfo").write_text(f"MemAvailable: {available_mib << 10} kB\n")
    mount = 'mount --bind "$0" /proc/meminfo && exec "$@"'
    confined = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path / "meminfo"]
    storage = doctor(tmp_path)["storage"]
    if not storage["o_direct"] or storage["filesystem"] == "tmpfs":
        pytest.skip("this file system has no direct I/O")
    if subprocess.run([*confined, "true"], capture_output=True).returncode:
        pytest.skip("no mount namespace can be made")
    array = np.arange(16 << 20)
    with open(tmp_path / "a.npy", "wb") as file:
        np.save(file, array)
        file.flush()
        os.fsync(file.fileno())
        if not is_cached:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    mapping = np.memmap(tmp_path / "a.npy", mode="r")
    if is_cached:
        # Some machines evict pages while memory is plentiful. Locking prevents that, for a user who
        # is allowed to lock this much.
        ctypes.CDLL(None).mlock(mapping.ctypes, ctypes.c_size_t(mapping.size))
    flags = f"--device cpu --into array --direct-io auto --checksum --json {tasks}".split()
    report = json.loads(run(*confined, RCHAN, "load", tmp_path / "a.npy", *flags).stdout)
    assert report["crc32"] == zlib.crc32(array)
    assert report["io"].get("posix_direct", 0) == direct_mib << 20


@pytest.mark.parametrize(
    ("flags", "env", "path"),
    [
        ("", {}, "cufile_unknown"),
        ("", {"CUFILE_FORCE_COMPAT_MODE": "true"}, "cufile_unknown"),
        ("--cufile-stats on", {}, "cufile_direct"),
        ("--cufile-stats on", {"CUFILE_FORCE_COMPAT_MODE": "true"}, "cufile_compat"),
        ("--cufile-stats on --read-threads 1", {"TEST_CUFILE": "both paths"}, "cufile_unknown"),
        ("--cufile-stats on", {"TEST_CUFILE": "other release"}, "cufile_unknown"),
        ("--gds-threshold 5M", {}, "posix_buffered"),
    ],
)
def test_only_cufile_s_statistics_make_a_path_direct(aligned, cufile, flags, env, path):
    flags = f"{INSIST} --gds-threshold 0 {flags}"
    report = expect_loaded(*aligned, flags, env=cufile | env)
    assert report["io"] == {path: report["bytes"]}
    assert ("another release" in report.get("io_fallback", "")) == ("other release" in env.values())
    assert "stats" in flags or not any("stats" in its for its in calls(cufile))


@pytest.mark.parametrize("plan", ["--workers 0", "--workers 2 --into array"])
def test_the_driver_is_opened_once_and_closed_last(aligned, cufile, plan):
    expect_loaded(*aligned, f"{INSIST} {plan}", env=cufile)
    assert calls(cufile)
    for its in calls(cufile):
        assert its[:2] + its[-1:] == ["load", "open", "close"]
        assert set(its[2:-1]) == {"register", "deregister"}


def test_on_and_the_host_never_touch_cufile(aligned, cufile):
    for flags in ("--device gpu --compat-mode on", "--device cpu --compat-mode off"):
        report = expect_loaded(*aligned, flags, env=cufile)
        assert (list(report["io"]), "io_fallback" in report) == (["posix_buffered"], False)
    assert not calls(cufile)


FAULTS = [
    ("no driver", "nvidia-fs driver is not loaded"),
    ("no shard 1", "not registered"),
    ("errno", "Input/output error"),
    ("code", "internal error"),
]


@pytest.mark.parametrize(("fault", "words"), FAULTS)
def test_off_insists(aligned, cufile, fault, words):
    message = refusal("load", aligned[0], *INSIST.split(), env=cufile | {"TEST_CUFILE": fault})
    assert "shard_000" in message
    assert words in message


def test_off_refuses_what_needs_the_host(tmp_path, cufile):
    save_uneven(tmp_path, 1024, dtype=">f4")
    assert "must be swapped" in refusal("load", tmp_path, *INSIST.split(), env=cufile)
    assert "no GPU" in refusal("load", tmp_path, "--compat-mode", "off", env=NO_GPU)


@pytest.mark.usefixtures("_needs_gds_filesystem")
@pytest.mark.parametrize(("fault", "words"), [*FAULTS, ("no storage", "no direct path")])
def test_auto_falls_back_and_says_why(aligned, cufile, fault, words):
    flags = "--device gpu --gds-threshold 0"
    report = expect_loaded(*aligned, flags, env=cufile | {"TEST_CUFILE": fault})
    assert words in report["io_fallback"]
    assert sum(report["io"].values()) == report["bytes"]
    if fault == "no shard 1":
        assert "shard_0001.npy" in report["io_fallback"]
        assert report["io"]["posix_buffered"] == np.load(aligned[0] / "shard_0001.npy").nbytes


@pytest.mark.usefixtures("_needs_gds_filesystem")
def test_auto_takes_cufile_for_aligned_data_only(aligned, cufile, tmp_path):
    report = expect_loaded(*aligned, "--device gpu --gds-threshold 0", env=cufile)
    assert (list(report["io"]), "io_fallback" in report) == (["cufile_unknown"], False)
    assert doctor(aligned[0], env=cufile)["load"]["path"] == "cufile_unknown"
    save_uneven(tmp_path, 1024)
    assert "multiple of 4 KiB" in run(RCHAN, "load", tmp_path, env=cufile).stdout
    assert "multiple of 4 KiB" in doctor(tmp_path, env=cufile)["load"]["reason"]


@pytest.mark.skipif(os.path.exists("/proc/driver/nvidia-fs"), reason="nvidia-fs is loaded")
def test_auto_needs_the_kernel_module(aligned):
    assert "nvidia-fs" in expect_loaded(*aligned, "--device gpu", env=TEST_GPU)["io_fallback"]


@pytest.mark.skipif(bool(SANITIZE) or os.path.exists("/dev/nvidiactl"), reason="see test_gpu.py")
def test_the_real_cufile_with_no_gpu_fails_and_leaves_no_log(aligned, tmp_path):
    (library,) = Path(sys.prefix).glob("lib/*/site-packages/nvidia/*/lib/libcufile.so.0")
    env = {**TEST_GPU, "RCHAN_CUFILE_LIBRARY": str(library)}
    assert doctor(aligned[0], "--compat-mode", "on", env=env)["cufile"]["version"] == "1.15"
    command = ["load", aligned[0], *INSIST.split(), "--json"]
    assert "cuFile cannot" in refusal(*command, env=env, cwd=tmp_path)
    assert not os.listdir(tmp_path)


def test_doctor(aligned, cufile, tmp_path):
    report = doctor(aligned[0], "--compat-mode", "on", env=cufile)
    assert [gpu["name"] for gpu in report["cuda"]["gpus"]] == ["Test GPU 0", "Test GPU 1"]
    assert report["load"] == {
        "device": "gpu",
        "path": "posix_buffered",
        "reason": "compat_mode is on",
    }
    assert set(report["formats"].values()) == {"built"}
    assert sum(node["cores"] for node in report["nodes"]) > 0
    assert report["huge_pages"]["private"] in ("always", "madvise", "never", None)
    empty = doctor(tmp_path, env=NO_GPU)
    assert "no shards" in empty["storage"]["source_problem"]
    assert (empty["load"]["device"], empty["cuda"]["gpus"]) == ("cpu", [])
    assert doctor(tmp_path, "--compat-mode", "off", env=NO_GPU)["load"]["path"] is None
    assert os.listdir(tmp_path) == ["_log"]
    assert "name Test GPU 1" in run(RCHAN, "doctor", env=cufile).stdout
    assert "nowhere" in refusal("doctor", tmp_path / "nowhere")
    assert "zarr" in refusal("doctor", tmp_path, "--format", "zarr")
    assert doctor(aligned[0], "--device", "cpu", env=cufile)["load"]["device"] == "cpu"
    assert "no GPU" in doctor(aligned[0], "--device", "gpu", env=NO_GPU)["load"]["reason"]
    assert doctor(tmp_path / "_log")["load"] is None
