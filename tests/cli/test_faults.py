"""`rchan load` while its workers are killed and stopped, and when the machine runs short."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from support import (
    PATIENCE,
    RCHAN,
    SANITIZE,
    expect_stats,
    living_in_session,
    run,
    save_sparse,
    save_uneven,
    wait_for,
)

IMPATIENT = {**os.environ, "RCHAN_FAILURE_TIMEOUT": "1"}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    return folder, save_uneven(folder, 256, rows=(9000, 3, 7000))


def start(source, flags, *more):
    command = [RCHAN, "load", source, "--device", "cpu", "--json", *flags.split(), *more]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=IMPATIENT, start_new_session=True, **pipes)


def is_worker(pid, master):
    """LeakSanitizer starts a process of its own beside each that exits."""
    try:
        is_child = f"PPid:\t{master.pid}\n" in Path(f"/proc/{pid}/status").read_text()
        return is_child and b"RCHAN_WORKER=" in Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False


def workers_of(master):
    return [pid for pid in living_in_session(master.pid) if is_worker(pid, master)]


def strike(master, pid, how):
    """By a descriptor, as a worker that has just ended may have given its number to a stranger."""
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    try:
        if pid in workers_of(master):
            signal.pidfd_send_signal(descriptor, how)
    except ProcessLookupError:
        pass
    finally:
        os.close(descriptor)


def finish(master):
    try:
        stdout, stderr = master.communicate(timeout=PATIENCE)
    finally:
        master.kill()
    assert "Sanitizer" not in stderr, stderr
    assert not living_in_session(master.pid)
    return stdout, stderr


@pytest.mark.parametrize("into", ["tiles", "array", "none"])
def test_a_worker_may_die_at_any_time_from_its_spawn_to_the_end(shards, tmp_path, into):
    folder, array = shards
    flags = f"--workers 3 --into {into} --tile-rows 100 --checksum --stats --out"
    began = time.monotonic()
    finish(start(folder, flags, tmp_path / "out.npy"))
    seconds = time.monotonic() - began
    for how in [signal.SIGSTOP] + [signal.SIGKILL] * (4 if SANITIZE else 20):
        (tmp_path / "out.npy").unlink()
        master = start(folder, flags, tmp_path / "out.npy")
        time.sleep(random.uniform(0, seconds))
        while master.poll() is None and not (workers := workers_of(master)):
            continue
        if master.poll() is None:
            strike(master, random.choice(workers), how)
        stdout, stderr = finish(master)
        assert master.returncode == 0, stderr
        report = json.loads(stdout)
        assert report["crc32"] == zlib.crc32(array)
        expect_stats(report, array)
        assert np.array_equal(np.load(tmp_path / "out.npy"), array)
        assert os.listdir(tmp_path) == ["out.npy"]


def files_open_in(pid):
    targets = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was closed after it was listed.
            targets.add(os.readlink(link))
    return targets


def bytes_read_by(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


@pytest.mark.parametrize(
    ("how", "words"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "silent")]
)
def test_with_no_worker_left_a_load_fails_and_leaves_nothing(tmp_path, how, words):
    master = start(save_sparse(tmp_path / "huge.npy", 8000), "--workers 2 --into none")
    wait_for(lambda: sum(bytes_read_by(pid) > 2**26 for pid in workers_of(master)) == 2)
    names = Path("/proc/net/unix").read_text().splitlines()
    own = files_open_in(master.pid)
    sockets = {line.split()[-1] for line in names if f"socket:[{line.split()[6]}]" in own}
    sockets = {name for name in sockets if not name.isdigit()}
    for pid in workers_of(master):
        strike(master, pid, how)
    stdout, stderr = finish(master)
    assert (master.returncode, stdout) == (1, "")
    assert "no worker is left" in stderr
    assert words in stderr
    assert sockets
    assert all(name.startswith("@rchan") for name in sockets)
    assert not sockets & set(Path("/proc/net/unix").read_text().split())


def test_any_limit_on_descriptors_gives_a_load_or_a_reason(shards, tmp_path):
    outcomes = set()
    for limit in range(12, 100, 7 if SANITIZE else 1):
        command = ["prlimit", f"--nofile={limit}", RCHAN, "load", shards[0], "--device", "cpu"]
        flags = ["--workers", "2", "--into", "array", "--rows", ":9", "--out", tmp_path / "a.npy"]
        done = subprocess.run(
            [*command, *flags], capture_output=True, timeout=PATIENCE, check=False
        )
        outcomes.add(done.returncode)
        assert not done.returncode or b"ulimit -n" in done.stderr or b"open files" in done.stderr
    assert outcomes == {0, 1}


def test_a_full_disk_is_an_error_and_keeps_what_was_there(shards, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("no mount namespace can be made")
    script = """mount -t tmpfs -o size=1M small "$1" && cd "$1" && echo precious >out.npy
        for into in tiles array none; do
            "$0" load "$2" --device cpu --into $into --out out.npy; echo $?
        done
        "$0" write shards --shape 100000,8; echo $?
        cat out.npy; find . -type f -name '*.npy'"""
    done = run("unshare", "-rm", "sh", "-c", script, RCHAN.resolve(), tmp_path, shards[0])
    assert done.stdout.split() == ["1"] * 4 + ["precious", "./out.npy"]
    assert done.stderr.count("No space left") == 3
    assert "more than its disk has room for" in done.stderr
