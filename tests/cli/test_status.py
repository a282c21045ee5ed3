"""rchan status, and RCHAN_DEBUG."""

import contextlib
import json
import os
import signal
import subprocess

import pytest
from served import PIPES, finish
from support import BUILD, PATIENCE, RCHAN, refusal, run, wait_for
from traces import EXAMPLES, matching


def look(file):
    return json.loads(run(RCHAN, "status", file, "--json").stdout)


def look_until(file, condition):
    """The processes answer a snapshot at different times, so the first one that meets the condition
    may show a process as it was before. This returns the next one."""
    return wait_for(lambda: condition(look(file)) and condition(it := look(file)) and it)


@contextlib.contextmanager
def running(file, *command):
    env = os.environ | {"RCHAN_CLUSTER": str(file), "RCHAN_FAILURE_TIMEOUT": "0"}
    with subprocess.Popen(command, env=env) as program:
        try:
            wait_for(file.exists)
            yield file
        finally:
            program.kill()


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.fixture
def stuck(tmp_path):
    with running(tmp_path / "cluster.json", EXAMPLES / "stuck") as file:
        yield file, look_until(file, lambda it: it["stuck"])


def test_it_shows_calls_channels_and_holders(stuck):
    _, snapshot = stuck
    master, worker = snapshot["processes"]
    assert [(it["role"], it["state"]) for it in (master, worker)] == [
        ("master", "blocked"),
        ("worker", "blocked"),
    ]
    [jobs] = matching(snapshot["objects"], label="jobs", length=2, capacity=2, owner=1, pins=[])
    [results] = matching(snapshot["objects"], label="results", items=["1", "4"], bytes=2)
    assert jobs["holders"] == results["holders"] == [1, 2]
    assert jobs["leases"] == [{"process": 2, "attempt": 1, "item": "3"}]
    assert jobs["waiters"] == [{"process": 1, "for": "put"}]
    [thread] = matching(worker["threads"], function="square_all", caller=1)
    assert thread["waits"] == [{"for": "reply", "object": results["object"], "process": 1}]


def test_it_says_who_waits_for_what(stuck):
    text = wait_for(lambda: "Stuck" in (it := run(RCHAN, "status", stuck[0]).stdout) and it)
    assert 'Process 1 waits to put in channel 1.1 "jobs": it is open and full' in text
    assert 'Process 2, in square_all, waits to put a result in channel 1.2 "results"' in text


def test_a_pipelined_put_waits_and_is_stuck_as_any_put(tmp_path):
    with running(tmp_path / "cluster.json", BUILD / "tests/scenes", "endless stream") as file:
        snapshot = look_until(file, lambda it: it["stuck"])
        text = wait_for(lambda: "Stuck" in (it := run(RCHAN, "status", file).stdout) and it)
    [thread] = snapshot["processes"][0]["threads"]
    assert thread["waits"] == [{"for": "put", "object": "1.1", "process": 2}]
    [channel] = snapshot["objects"]
    assert {(it["process"], it["for"]) for it in channel["waiters"]} == {(1, "put")}
    assert "Process 1 waits to put in channel 1.1: it is open and full" in text


def test_a_stopped_process_is_silent_and_not_stuck(stuck):
    file, snapshot = stuck
    with stopped(snapshot["processes"][1]["pid"]):
        assert not look_until(file, lambda it: it["processes"][1]["state"] == "silent")["stuck"]
    look_until(file, lambda it: it["stuck"])


def test_it_is_still_stuck_after_a_guest_has_been_killed(stuck):
    with subprocess.Popen([RCHAN, "status", stuck[0], "--watch", "--json"], **PIPES) as watcher:
        assert watcher.stdout.readline()
        watcher.kill()
    assert len(look_until(stuck[0], lambda it: it["stuck"])["processes"]) == 2


def test_one_that_mostly_waits_for_answers_is_not_stuck(tmp_path):
    with running(tmp_path / "cluster.json", BUILD / "tests/scenes", "rally") as file:
        worker = look_until(file, lambda it: it["objects"])["processes"][1]
        assert not any(look(file)["stuck"] for _ in range(30))
        # The master's waits are too brief to be sure of seeing one, unless no answer comes.
        with stopped(worker["pid"]):
            snapshot = look_until(file, lambda it: it["processes"][0]["state"] == "blocked")
    [thread] = snapshot["processes"][0]["threads"]
    assert matching(thread["waits"], process=2)
    assert not thread["has_timeout"]  # a timeout alone would have kept it from being stuck
    assert not snapshot["stuck"]


def test_a_caller_that_is_held_back_says_so(tmp_path):
    with running(tmp_path / "cluster.json", BUILD / "tests/scenes", "flood") as file:
        wait_for(lambda: "for room in the queue of process 2" in run(RCHAN, "status", file).stdout)
        assert not look(file)["stuck"]


def test_a_crowd_of_threads_is_cut_short(tmp_path):
    with running(tmp_path / "cluster.json", BUILD / "tests/scenes", "crowd") as file:
        text = wait_for(lambda: "Stuck" in (it := run(RCHAN, "status", file).stdout) and it)
    assert "and 18 more" in text
    assert "Process 2 has 18 more." in text
    assert f'"{"a" * 199}"' in text  # the label is cut between characters


def test_a_guests_wait_shows_its_timeout(server):
    server.start(RCHAN, "take", "jobs", "--timeout", PATIENCE)
    snapshot = look_until(server.file, lambda it: it["objects"] and it["objects"][-1]["waiters"])
    [guest] = matching(snapshot["processes"], role="guest")
    assert guest["threads"][0]["has_timeout"]
    assert not snapshot["stuck"]


def test_names_cannot_steer_the_terminal(server):
    name = "a\x1b[2J\n\x9b%sé"
    server.rchan("put", name, "item")
    assert "a?[2J??%sé" in server.rchan("status").stdout
    assert matching(look(server.file)["objects"], label=name, length=1)


def test_watch_follows_the_program_to_its_end(server):
    watcher = server.start(RCHAN, "status", "--watch", "--json", "--interval", 0.01)
    assert not matching(json.loads(watcher.stdout.readline())["objects"], label="jobs")
    server.rchan("put jobs a b")
    wait_for(lambda: matching(json.loads(watcher.stdout.readline())["objects"], length=2))
    server.stop()
    assert "has ended" in finish(watcher)[1]


def test_with_no_program_it_says_how_to_start_one(tmp_path):
    assert "RCHAN_CLUSTER=FILE" in refusal("status", status=2)
    assert "nosuch.json" in refusal("status", tmp_path / "nosuch.json")
    assert "goes with --watch" in refusal("status", "x", "--interval", 1, status=2)


def test_the_debug_setting_lists_what_is_left():
    debug = {"RCHAN_DEBUG": "objects"}
    errors = run(BUILD / "tests/scenes", "cycle", env=debug).stderr
    assert "1 object is still alive at shutdown" in errors
    assert 'channel 1.1 "ouroboros" on process 2, held by 2\n' in errors
    assert "0 objects" in run(EXAMPLES / "lesson1", env=debug).stderr
    assert "wants objects" in run(EXAMPLES / "lesson1", env={"RCHAN_DEBUG": "1"}, status=1).stderr


def test_it_names_the_dead_but_not_those_that_left(tmp_path):
    file = tmp_path / "cluster.json"
    with running(file, EXAMPLES / "stuck"):
        worker = look_until(file, lambda it: it["stuck"])["processes"][1]
        run(RCHAN, "put", "greetings", "hello", env={"RCHAN_CLUSTER": str(file)})
        assert look(file)["dead"] == []
        os.kill(worker["pid"], signal.SIGKILL)
        [dead] = look_until(file, lambda it: it["dead"])["dead"]
        reason = f"worker 2 on {worker['host']} was killed by signal 9 (Killed)"
        assert dead == {"process": 2, "role": "worker", "reason": reason, "replacement": None}
        assert reason in run(RCHAN, "status", file).stdout


def test_it_names_a_guest_that_was_killed(server):
    server.rchan("put idle first")
    take = server.start(RCHAN, "take", "idle")
    assert take.stdout.readline() == "first\n"
    take.kill()
    [dead] = look_until(server.file, lambda it: it["dead"])["dead"]
    assert dead["role"] == "guest"
    assert dead["reason"].endswith("ended without leaving")
