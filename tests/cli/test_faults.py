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
    ENDLESS_GIB,
    PATIENCE,
    RCHAN,
    SANITIZE,
    expect_stats,
    living_in_session,
    run,
    save_sparse,
    save_uneven,
    signal_all,
    wait_for,
)

IMPATIENT = {**os.environ, "RCHAN_FAILURE_TIMEOUT": "1"}
MOST_LOADS = 200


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


def is_stopped(pid):
    """Whether every thread of the process has stopped."""
    try:
        stats = [(it / "stat").read_text() for it in Path(f"/proc/{pid}/task").iterdir()]
    except OSError:
        return False
    return {it.rpartition(")")[2].split()[0] for it in stats} == {"T"}


def strike(master, how, rng):
    """Stops or kills one worker. Returns False if the worker or the load ended first.

    A signal to a process that is already exiting succeeds and does nothing. So the worker is first
    seen to stop: after that it cannot exit by itself, so a kill is certain to land.
    """
    choice = rng.random()
    while not (workers := workers_of(master)):
        if master.poll() is not None:
            return False
    pid = workers[int(choice * len(workers))]

    def victim():
        return [pid] if is_worker(pid, master) else []

    if not signal_all(victim, signal.SIGSTOP):
        return False
    outcome = wait_for(lambda: "stopped" if is_stopped(pid) else not victim())
    return outcome == "stopped" and bool(signal_all(victim, how))


def finish(master):
    try:
        stdout, stderr = master.communicate(timeout=PATIENCE)
    finally:
        master.kill()
    assert "Sanitizer" not in stderr, stderr
    assert not living_in_session(master.pid)
    return stdout, stderr


def expect_exact_load(master, array, out):
    """Returns the load's report, and removes its output file."""
    stdout, stderr = finish(master)
    assert master.returncode == 0, stderr
    report = json.loads(stdout)
    assert report["crc32"] == zlib.crc32(array)
    expect_stats(report, array)
    assert np.array_equal(np.load(out), array)
    assert os.listdir(out.parent) == [out.name]
    out.unlink()
    return report


@pytest.mark.parametrize("into", ["tiles", "array", "none"])
def test_a_worker_may_die_at_any_time_from_its_spawn_to_the_end(shards, tmp_path, into):
    """Loads go on until every signal has landed, and at least one has cost a worker its tile."""
    seed = int(os.environ.get("TEST_SEED", time.time()))
    print(f"TEST_SEED={seed}")
    rng = random.Random(seed)
    folder, array = shards
    out = tmp_path / "out.npy"
    flags = f"--workers 3 --into {into} --tile-rows 100 --checksum --stats --out"
    signals = [signal.SIGKILL] * (4 if SANITIZE else 20) + [signal.SIGSTOP]
    retried_tiles = 0

    began = time.monotonic()
    expect_exact_load(start(folder, flags, out), array, out)
    seconds = time.monotonic() - began
    for _ in range(MOST_LOADS):
        master = start(folder, flags, out)
        time.sleep(rng.uniform(0, seconds))
        has_landed = strike(master, signals[-1] if signals else signal.SIGKILL, rng)
        retried_tiles += expect_exact_load(master, array, out)["retried_tiles"]
        if has_landed:
            signals = signals[:-1]
        # The time that a load takes changes with the machine's load, so the estimate follows it.
        seconds *= 1.05 if has_landed else 0.8
        if retried_tiles and not signals:
            return
    pytest.fail(f"{len(signals)} signals never landed, and {retried_tiles} tiles were retried")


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
def test_with_no_worker_left_a_load_fails_and_leaves_nothing(request, tmp_path, how, words):
    master = start(save_sparse(tmp_path / "huge.npy", ENDLESS_GIB), "--workers 2 --into none")
    request.addfinalizer(master.kill)
    wait_for(lambda: sum(bytes_read_by(pid) > 2**26 for pid in workers_of(master)) == 2)
    names = Path("/proc/net/unix").read_text().splitlines()
    own = files_open_in(master.pid)
    sockets = {line.split()[-1] for line in names if f"socket:[{line.split()[6]}]" in own}
    sockets = {name for name in sockets if not name.isdigit()}
    assert len(signal_all(lambda: workers_of(master), how)) == 2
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
    assert "but its disk has room for only" in done.stderr
