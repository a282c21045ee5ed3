"""Programs that use the library, seen from outside: the examples, and tests/support/scenes.c."""

import math
import re
import select
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest
from support import BUILD, PATIENCE, SANITIZE, living_in_session, run, save_uneven, wait_for

SCENES = BUILD / "tests/scenes"
UNSAFE_ON_PURPOSE = pytest.mark.skipif(bool(SANITIZE), reason="exit is not async-signal-safe")


def test_jobs_example():
    lines = run(BUILD / "examples/jobs").stdout.splitlines()
    pattern = r"(\d+) finished in \d\.\d\d seconds on worker [2-5]"
    assert sorted(int(re.fullmatch(pattern, line)[1]) for line in lines) == list(range(1, 13))


def count_intervals(a, b):
    """Counts the intervals into which examples/quadrature.c cuts [a, b]."""

    def trapezoid(a, b):
        return (b - a) * (math.sqrt(a) + math.sqrt(b)) / 2

    middle = (a + b) / 2
    if abs(trapezoid(a, middle) + trapezoid(middle, b) - trapezoid(a, b)) < 1e-6 * (b - a):
        return 1
    return count_intervals(a, middle) + count_intervals(middle, b)


def test_quadrature_example_sums_each_interval_once_though_a_worker_is_killed():
    done = run(BUILD / "examples/quadrature")
    assert done.stdout == f"the integral is 0.6667, from {count_intervals(0, 1)} intervals\n"
    assert re.fullmatch(r"rchan: worker \d on .* signal 9 .*\n", done.stderr)


def test_load_tiles_example(tmp_path):
    array = save_uneven(tmp_path, 1000, rows=(500, 300))
    last_line = run(BUILD / "examples/load_tiles", tmp_path).stdout.splitlines()[-1]
    assert last_line.startswith(f"{(array > 0.5).sum()} numbers are above 0.5")


def test_rbf_example_plots_a_sweep(tmp_path):
    assert len(run(BUILD / "examples/rbf", 100, tmp_path / "plot.svg").stdout.splitlines()) == 10
    lines = ElementTree.parse(tmp_path / "plot.svg").findall(".//{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [10, 10, 10]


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


def test_lines_stay_whole_when_both_streams_are_one_file():
    lines = run("sh", "-c", '"$0" chatter 2>&1', SCENES).stdout.splitlines()
    pattern = r"From worker \d: (line \d+ of \d|grumble|unfinished)|rchan: chatter.*words"
    assert len(lines) == 405
    assert all(re.fullmatch(pattern, line) for line in lines)


def test_a_crash_is_reported():
    assert re.fullmatch(r"rchan: worker 2 on .* signal 15 .*\n", run(SCENES, "crash").stderr)


def test_exit_in_a_call_keeps_its_status():
    assert not run(SCENES, "exit in a call", status=42).stderr


def test_closed_streams_are_harmless():
    assert "grumble" in run("sh", "-c", '"$0" "eight bytes" <&- >&-', SCENES).stderr


def test_output_that_nobody_reads_ends_the_program():
    assert run("sh", "-c", '"$0" repeat | head -n 1', SCENES).stdout == "From worker 2: again\n"


@pytest.mark.parametrize(
    ("scene", "ending", "status"),
    [
        ("linger", signal.SIGKILL, -signal.SIGKILL),
        ("linger", signal.SIGINT, -signal.SIGINT),
        ("linger", None, 0),
        ("slow start", signal.SIGKILL, -signal.SIGKILL),
        ("fork", signal.SIGKILL, -signal.SIGKILL),
        pytest.param("exit on a signal", signal.SIGINT, signal.SIGINT, marks=UNSAFE_ON_PURPOSE),
        pytest.param(
            "exit on a signal to an idle thread",
            signal.SIGINT,
            signal.SIGINT,
            marks=UNSAFE_ON_PURPOSE,
        ),
    ],
)
def test_busy_and_idle_workers_end_with_the_master(scene, ending, status):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    forked = scene == "fork"
    with subprocess.Popen([SCENES, scene], start_new_session=True, **pipes) as master:
        assert select.select([master.stdout], [], [], PATIENCE)[0]
        assert master.stdout.readline() == b"From worker 2: busy\n"
        wait_for(lambda: len(living_in_session(master.pid)) == 3 + forked)
        if ending:
            master.send_signal(ending)
        else:
            master.stdin.close()
        assert master.wait(PATIENCE) == status
        ended = time.monotonic()
        wait_for(lambda: len(living_in_session(master.pid)) == forked)
        assert time.monotonic() - ended < 2
