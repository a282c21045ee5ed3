"""Running the built programs, and making shards for them."""

import contextlib
import json
import os
import signal
import subprocess
import time
import zlib
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RCHAN_BUILD", ROOT / "build"))
RCHAN = BUILD / "rchan"
SANITIZE = os.environ.get("RCHAN_SANITIZE", "")
TEST_GPU = {"RCHAN_GPU_PLUGIN": str(BUILD / "tests/libtest_gpu.so")}
PATIENCE = 180 if SANITIZE else 60  # seconds, for a wait that must succeed
ENDLESS_GIB = 1000  # a file that no test waits for a load to finish reading
RNG = np.random.default_rng(0)

# With it, print writes a line in pieces, between which a worker's line may fall.
os.environ.pop("PYTHONUNBUFFERED", None)


def run(*command, status=0, env=None, **options):
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=options.pop("timeout", PATIENCE),
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Sanitizer" not in done.stderr, done.stderr
    assert "runtime error" not in done.stderr, done.stderr
    return done


def load(source, flags="", *more, env=None):
    """On the host, unless the flags name a device."""
    command = [RCHAN, "load", source, "--device", "cpu", "--checksum", "--json"]
    return json.loads(run(*command, *flags.split(), *more, env=env).stdout)


def expect_loaded(source, array, flags="", *more, env=None):
    report = load(source, flags, *more, env=env)
    native = array.astype(array.dtype.newbyteorder("="))
    assert report["shape"] == list(array.shape)
    assert report["bytes"] == array.nbytes
    assert report["crc32"] == zlib.crc32(native.tobytes())
    return report


def expect_stats(report, array):
    numbers = array[array == array].astype(float)
    stats = report["stats"]
    assert (stats["count"], stats["nan"]) == (array.size, array.size - numbers.size)
    assert (stats["min"], stats["max"]) == (numbers.min(), numbers.max())
    assert abs(stats["sum"] - numbers.sum()) <= 1e-11 * np.abs(numbers).sum()
    assert stats["mean"] == stats["sum"] / numbers.size


def refusal(*arguments, status=1, **options):
    done = run(RCHAN, *arguments, status=status, **options)
    assert not done.stdout
    return done.stderr


def sample(shape, dtype="f4"):
    """Random bits, but only the real numbers or text that a conversion would leave as they are."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.frombuffer(RNG.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    return np.asarray(RNG.uniform(-1, 3, shape).round(3).clip(0) * 40).astype(dtype)


def save(folder, parts, name="shard_{:04d}.npy", first=0):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(parts, first):
        np.save(folder / name.format(number), part)


def save_uneven(folder, *trailing, dtype="f4", rows=(23, 1, 0, 40, 9)):
    array = sample((sum(rows), *trailing), dtype)
    save(folder, np.split(array, np.cumsum(rows)[:-1]))
    return array


def save_sparse(path, gib):
    """Zeros that take no room on the disk."""
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (int(gib * 2**18), 1024)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + int(gib * 2**30))
    return path


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def process_folders():
    """Only their names are read. A glob would also stat them, and raise if one had just exited."""
    return [path for path in Path("/proc").iterdir() if path.name.isdigit()]


def living_in_session(session):
    pids = []
    for path in process_folders():
        try:
            state, _, _, its_session = (path / "stat").read_text().rpartition(")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if int(its_session) == session and state != "Z":
            pids.append(int(path.name))
    return sorted(pids)


def signal_all(list_processes, how):
    """Signals each process that `list_processes()` gives, and returns the ids of those it reached.

    A process may exit after it is listed, often because of the signal to an earlier one. It is
    passed over. Its id may by then belong to a stranger, so the signal goes through a descriptor,
    and only if the id is still listed after that descriptor was opened.
    """
    reached = []
    for pid in list_processes():
        try:
            descriptor = os.pidfd_open(pid)
        except OSError:
            if pid in list_processes():
                raise
            continue
        with contextlib.suppress(ProcessLookupError):
            if pid in list_processes():
                signal.pidfd_send_signal(descriptor, how)
                reached.append(pid)
        os.close(descriptor)
    return reached


def save_with(folder, write, suffix, array, rows=(23, 1, 0, 40, 9)):
    """`write` takes a path and some of the array's rows."""
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(np.split(array, np.cumsum(rows)[:-1])):
        write(folder / f"shard_{number:04d}{suffix}", part)
    return array


def expect_loaded_every_way(source, array, flags=""):
    for plan in ("--workers 0", "--workers 3 --tile-rows 7", "--workers 2 --into array"):
        expect_loaded(source, array, f"{flags} {plan}")
    expect_loaded(source, array[5:-3], f"{flags} --into none --rows 5:{len(array) - 3}")
    on_gpu = "--device gpu --read-threads 3 --task-size 100 --bounce-buffer-size 50"
    report = expect_loaded(source, array, f"{flags} {on_gpu}", env=TEST_GPU)
    assert report["io"] == {"posix_buffered": array.nbytes}
    return report


def expect_refused(source, flags, *words):
    message = refusal("load", source, "--device", "cpu", *flags.split())
    for word in words:
        assert word in message.replace(str(source.parent), "")
