"""Programs that use the library, seen from outside: the examples, and tests/support/scenes.c."""

import re
import select
import signal
import subprocess
import time

import pytest
from support import BUILD, PATIENCE, living_in_session, run, save_uneven, wait_for

SCENES = BUILD / "tests/scenes"


def test_jobs_example():
    lines = run(BUILD / "examples/jobs").stdout.splitlines()
    pattern = r"(\d+) finished in \d\.\d\d seconds on worker [2-5]"
    assert sorted(int(re.fullmatch(pattern, line)[1]) for line in lines) == list(range(1, 13))


def test_load_tiles_example(tmp_path):
    array = save_uneven(tmp_path, 1000, rows=(500, 300))
    last_line = run(BUILD / "examples/load_tiles", tmp_path).stdout.splitlines()[-1]
    assert last_line.startswith(f"{(array > 0.5).sum()} numbers are above 0.5")


def test_output_arrives_in_whole_lines():
    done = run(SCENES, "chatter")
    lines = done.stdout.splitlines()
    assert len(lines) == 402
    for worker in (2, 3):
        said = [f"line {i} of {worker}" for i in range(200)] + ["unfinished"]
        prefix = f"From worker {worker}: "
        assert [line.removeprefix(prefix) for line in lines if line.startswith(prefix)] == said
    assert sorted(done.stderr.splitlines()) == [
        "From worker 2: grumble",
        "From worker 3: grumble",
        "rchan: chatter failed on process 2: out of words",
    ]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, "return from main"])
def test_busy_and_idle_workers_end_with_the_master(ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([SCENES, "linger"], start_new_session=True, **pipes) as master:
        assert select.select([master.stdout], [], [], PATIENCE)[0]
        assert master.stdout.readline() == b"From worker 2: busy\n"
        assert len(living_in_session(master.pid)) == 3
        if isinstance(ending, str):
            master.stdin.close()
        else:
            master.send_signal(ending)
        assert master.wait(PATIENCE) == (0 if isinstance(ending, str) else -ending)
    ended = time.monotonic()
    wait_for(lambda: not living_in_session(master.pid))
    assert time.monotonic() - ended < 2
