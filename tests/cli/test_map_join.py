"""A `rchan map` that others join through its cluster file."""

import os
import signal
import socket

import pytest
from hosts import Sweep, cores
from support import PATIENCE, RCHAN, living_in_session, refusal, wait_for

HOST = socket.gethostname()
WITH_SLOTS = "--cluster cluster"
WITHOUT_SLOTS = "--cluster cluster --launcher join --listen 127.0.0.1"
GUEST = "map --join cluster"
WORKER = f"run --join cluster {RCHAN}"


def join(sweep, words):
    wait_for(lambda: (sweep.folder / "cluster").exists() or sweep.process.poll() is not None)
    return sweep.start(RCHAN, *words.split())


@pytest.mark.parametrize(
    ("flags", "joiners", "gpus"),
    [
        (f"{WITH_SLOTS} -j 1", [GUEST], ["none"] * 2),
        (f"{WITH_SLOTS} -j 1", [f"{GUEST} -j 3"], ["none"] * 4),
        (f"{WITH_SLOTS} -j 2", [WORKER], ["none"] * 4),
        (f"{WITH_SLOTS} --gpus 0", [f"{GUEST} --gpus 5,7"], ["0", "5", "7"]),
        (WITHOUT_SLOTS, [GUEST], None),
        (WITHOUT_SLOTS, [WORKER], ["none"]),
        (WITHOUT_SLOTS, [f"run --join cluster --workers 3 {RCHAN}"], ["none"] * 3),
        (f"{WITHOUT_SLOTS} --gpus 4,6", [f"run --join cluster --workers 2 {RCHAN}"], ["4", "6"]),
        (f"{WITHOUT_SLOTS} --workers 2", [WORKER, WORKER], ["none"] * 2),
        (f"{WITHOUT_SLOTS} -j 1", [WORKER, f"{GUEST} -j 2 --gpus 3"], ["none", "3", "3"]),
    ],
    ids=lambda it: str(it).replace(str(RCHAN), "rchan"),
)
def test_those_who_join_bring_slots(tmp_path, flags, joiners, gpus):
    """`gpus` has the GPU of each slot. By default a guest has a slot for each core."""
    slots = [f"{HOST} {it}" for it in gpus or ["none"] * cores()]
    with Sweep(tmp_path, flags, len(slots) + 8) as sweep:
        processes = [join(sweep, it) for it in joiners]
        sweep.expect_slots(*slots)
        assert [it.wait(PATIENCE) for it in processes] == [0] * len(joiners), sweep.errors
        assert not sweep.errors
    assert not (tmp_path / "cluster").exists()


@pytest.mark.parametrize("joiner", [GUEST, WORKER], ids=["guest", "worker"])
def test_a_sigterm_counts_against_no_job(tmp_path, joiner):
    """The signal goes to the process that runs the jobs, and not to its node agent."""
    with Sweep(tmp_path, f"{WITHOUT_SLOTS} -j 2 --retries 0", 4) as sweep:
        first = join(sweep, joiner)
        stopped = sweep.starts(2)
        os.kill(int(stopped[0].worker), signal.SIGTERM)
        assert first.wait(PATIENCE) == (-signal.SIGTERM if joiner == GUEST else 1)
        wait_for(lambda: not any(living_in_session(int(it.shell)) for it in stopped))
        join(sweep, GUEST)
        assert [it["tries"] for it in sweep.finish()] == [1] * 4
        assert len(sweep.starts()) == 6


@pytest.mark.parametrize("joiner", [GUEST, WORKER], ids=["guest", "worker"])
def test_a_job_whose_worker_dies_on_every_try_is_named(tmp_path, joiner):
    env = {"RCHAN_FAILURE_TIMEOUT": "3"}
    with Sweep(tmp_path, f"{WITHOUT_SLOTS} -j 1 --retries 1", 1, env=env) as sweep:
        for tries in (1, 2):
            process = join(sweep, joiner)
            start = sweep.starts(tries)[-1]
            os.kill(int(start.worker), signal.SIGKILL)
            assert process.wait(PATIENCE)
        [record] = sweep.finish(given_up=1)
        wait_for(lambda: not any(living_in_session(int(it.shell)) for it in sweep.starts()))
    assert (record["tries"], record["stdout"]) == (2, "")
    assert [(it["Seq"], it["Host"]) for it in sweep.log()] == [("1", HOST)] * 2
    assert f"(1) was given up after 2 tries, on {HOST}: the worker that was running" in sweep.errors
    assert "1 of 1 job failed and was given up:\n  job 1 (1)\n" in sweep.errors


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_master_s_end_ends_the_jobs_of_those_who_joined(tmp_path, how):
    env = {"RCHAN_FAILURE_TIMEOUT": "3"}
    with Sweep(tmp_path, f"{WITHOUT_SLOTS} -j 1", 4, env=env) as sweep:
        guest, worker = join(sweep, GUEST), join(sweep, WORKER)
        starts = sweep.starts(2)
        sweep.process.send_signal(how)
        assert guest.wait(PATIENCE) == 1
        worker.wait(PATIENCE)
        wait_for(lambda: not any(living_in_session(int(it.shell)) for it in starts))


def test_only_a_map_can_be_joined(server):
    assert "is not a `rchan map`" in refusal("map", "--join", server.file)


def test_a_job_that_kills_the_last_worker_is_named_and_logged(tmp_path):
    line = "[ {} != b ] || kill -KILL $PPID"
    words = ("--workers", 2, "--joblog", tmp_path / "log", line, ":::", "a", "b")
    errors = refusal("map", *words)
    assert all(f"job 2 (b) failed on try {it} of 3" in errors for it in (1, 2))
    rows = [row.split("\t") for row in (tmp_path / "log").read_text().splitlines()]
    assert [row[6] for row in rows if row[0] == "2"] == ["-1", "-1"]


def test_a_job_that_a_death_gives_up_counts_towards_the_halt():
    line = "[ {} != 1 ] || kill -KILL $PPID; sleep 0.05"
    flags = "--workers 2 --retries 0 --halt-after 1".split()
    assert "--halt-after 1 started no job" in refusal("map", *flags, line, ":::", *range(1, 5000))
