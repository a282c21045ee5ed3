"""What the slots of rchan map and rchan work share: timeouts, GPUs, retries and stopping."""

import json
import os
import signal

import pytest
from served import finish
from served import script as run_script
from support import PATIENCE, RCHAN, TEST_GPU, run, wait_for
from test_work import is_alive

# Each process leaves the job's process group in another way, and adds its id to `pids`.
ESCAPING = r"""
    note='echo $$ >>pids; exec sleep 600'
    setsid sh -c "$note" &
    (setsid sh -c "$note" >/dev/null 2>&1 &)
    (env -i timeout 600 /bin/sh -c "$note" &)
    env -i setsid /bin/sh -c "$note" &
    (trap '' TERM; exec sh -c "$note") &
    echo started; wait"""
ESCAPING_COUNT = 5


class Runner:
    """Runs a script on some inputs, with either command."""

    def __init__(self, server, name):
        self.server, self.name, self.folder = server, name, server.folder

    def start(self, flags, script, *inputs, env=()):
        command = ["--", "sh", "-c", script, "sh"]
        start = ("env", *env, RCHAN, self.name)
        if self.name == "map":
            return self.server.start(*start, *flags.split(), *command, ":::", *inputs)
        self.server.rchan("put jobs --close", *inputs)
        return self.server.start(*start, "jobs", "done", *flags.split(), *command)

    def run(self, *arguments, status=0, **options):
        """Returns the sorted lines of the results, and stderr."""
        output, errors = finish(self.start(*arguments, **options), status)
        if self.name == "work":
            self.server.rchan("close done")
            taken = self.server.start(RCHAN, "take", "done")
            output = taken.communicate(timeout=PATIENCE)[0]
        return sorted(output.splitlines()), errors

    def words_of(self, name):
        path = self.folder / name
        return path.read_text().split() if path.exists() else []


@pytest.fixture(params=["map", "work"])
def runner(request, server):
    return Runner(server, request.param)


def test_a_timeout_ends_all_that_the_job_started(runner):
    script = f'[ "$1" = quick ] && echo quick && exit; {ESCAPING}'
    flags = "-j 2 --timeout 2s --retries 0 --joblog log"
    output, errors = runner.run(flags, script, "slow", "quick", status=1)
    assert output == (["quick", "started"] if runner.name == "map" else ["quick"])
    assert "timed out after 2 s" in errors
    assert runner.words_of("pids")
    assert not any(map(is_alive, runner.words_of("pids")))
    rows = (runner.folder / "log").read_text().splitlines()[1:]
    assert sorted(row.split("\t")[6:8] for row in rows) == [["-1", "15"], ["0", "0"]]


def test_a_job_that_times_out_may_clean_up_but_has_failed(runner):
    script = "trap 'seq 99999 && touch cleaned; exit 0' TERM; sleep 600 & wait"
    assert "timed out" in runner.run("--timeout 1 --retries 0", script, "a", status=1)[1]
    assert (runner.folder / "cleaned").exists()


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_the_end_of_the_command_ends_all_that_its_jobs_started(runner, end):
    process = runner.start("", ESCAPING, "a")
    wait_for(lambda: len(runner.words_of("pids")) == ESCAPING_COUNT)
    process.send_signal(end)
    assert process.wait(PATIENCE) == -end
    if end == signal.SIGKILL:
        wait_for(lambda: not any(map(is_alive, runner.words_of("pids"))))
    assert not any(map(is_alive, runner.words_of("pids")))


@pytest.mark.parametrize("trap", ["", "trap 'exit 0' TERM;"], ids=["dies", "exits with 0"])
def test_a_sigterm_to_work_counts_against_no_job(server, trap):
    server.rchan("put jobs a --close")
    script = f"{trap} echo $$ >>runs; echo half; sleep 600 & wait"
    runs = Runner(server, "work")
    for count in (1, 2, 3, 4):
        work = server.start(RCHAN, "work", "jobs", "done", "--", "sh", "-c", script)
        wait_for(lambda count=count: len(runs.words_of("runs")) == count)
        work.terminate()
        assert work.wait(PATIENCE) == -signal.SIGTERM
    server.rchan("work jobs done --retries 0 -- echo")
    assert server.lines("take done") == ["a"]


def test_a_sigterm_that_reaches_the_job_too_counts_against_no_job(server):
    server.rchan("put jobs a --close")
    script = "kill -TERM $PPID $$"
    server.rchan("work jobs done --retries 0 -- sh -c", script, status=-signal.SIGTERM)
    assert server.lines("take jobs") == ["a"]


@pytest.mark.parametrize(
    ("flags", "env", "gpus"),
    [
        ("--gpus 3,GPU-8a,5-6", [], ["3", "5", "6", "GPU-8a"]),
        ("--gpus 0,1 -j 4", [], ["0", "0", "1", "1"]),
        ("--gpus all", ["CUDA_VISIBLE_DEVICES=2,7"], ["2", "7"]),
    ],
)
def test_each_slot_has_one_gpu(runner, flags, env, gpus):
    script = f"""touch s.$1; until [ $(ls s.* | wc -l) = {len(gpus)} ]; do sleep 0.02; done
        echo $CUDA_VISIBLE_DEVICES"""
    assert runner.run(flags, script, *range(len(gpus)), env=env)[0] == gpus


def test_all_gpus_are_those_of_the_driver(runner):
    env = ["-uCUDA_VISIBLE_DEVICES", *(f"{name}={value}" for name, value in TEST_GPU.items())]
    doctor = runner.server.run("env", *env, RCHAN, "doctor", "--json", ".")
    count = len(json.loads(doctor.stdout)["cuda"]["gpus"])
    script = f"""touch s.$1; until [ $(ls s.* | wc -l) = {count} ]; do sleep 0.02; done
        echo $CUDA_VISIBLE_DEVICES"""
    output, _ = runner.run("--gpus all", script, *range(count), env=env)
    assert output == [*map(str, range(count))] != []


def test_no_gpu_is_an_error(runner):
    _, errors = runner.run("--gpus all", "touch x", "a", env=["CUDA_VISIBLE_DEVICES="], status=1)
    assert "found no GPU" in errors
    assert not (runner.folder / "x").exists()


@pytest.mark.parametrize(("gpus", "broken"), [("0-3", "3"), ("0-7", "[046]")])
def test_broken_gpus_cost_no_job_and_are_named(runner, gpus, broken):
    script = f"case $CUDA_VISIBLE_DEVICES in {broken}) exit 1;; esac; sleep 0.05; echo $1"
    output, errors = runner.run(f"--gpus {gpus}", script, *range(100))
    assert sorted(map(int, output)) == [*range(100)]
    rested = [line for line in errors.splitlines() if "rested" in line]
    assert rested
    assert all(line.partition("(GPU ")[2][0] in broken for line in rested)


def test_a_failed_job_waits_for_a_busy_slot(runner):
    script = """echo $CUDA_VISIBLE_DEVICES >>runs.$1
        case $1 in
        slow) until [ -e go ]; do sleep 0.02; done;;
        bad) until [ -e runs.slow ]; do sleep 0.02; done; [ $(wc -l <runs.bad) = 2 ];;
        later) sleep 1.2;;
        last) touch go;;
        esac"""
    runner.run("--gpus 0,1", script, "slow", "bad", "later", "last")
    assert sorted(runner.words_of("runs.bad")) == ["0", "1"]


def test_a_lone_slot_waits_a_second_and_does_other_jobs_meanwhile(runner):
    runner.run("-j 1 --retries 1", "echo $1 $(date +%s.%N) >>runs; false", "a", "b", status=1)
    runs = runner.words_of("runs")
    times = [float(time) for job, time in zip(runs[::2], runs[1::2], strict=True) if job == "a"]
    assert sorted(runs[::2]) == ["a", "a", "b", "b"]
    assert runs[:4:2] == ["a", "b"]
    assert times[1] - times[0] > 0.99


@pytest.mark.parametrize("retries", [0, 1])
def test_no_job_starts_after_the_halt(runner, retries):
    flags = f"-j 1 --halt-after 2 --retries {retries}"
    script = "echo $1 >>runs; [ $1 != 2 ] && [ $1 != 4 ] && echo $1"
    output, errors = runner.run(flags, script, *range(1, 50), status=1)
    assert output == ["1", "3"]
    assert runner.words_of("runs") == ["1", *["2"] * (retries + 1), "3", *["4"] * (retries + 1)]
    assert "--halt-after 2" in errors


def test_a_work_that_halts_leaves_the_results_to_the_others():
    done = run_script(
        """seq 4 | rchan put jobs --close
        rchan work jobs done --halt-after 1 --retries 0 -- false
        rchan work jobs done -- echo 2>/dev/null & rchan take done""",
        status=1,
    )
    assert done.stdout.split() == ["2", "3", "4"]


def test_work_passes_other_placeholders_as_text_and_warns(server):
    server.rchan("put jobs a.b --close")
    assert "passes {1} as it is" in server.rchan("work jobs done -- echo {1} {.} {}").stderr
    assert server.lines("take done") == ["{1} {.} a.b"]
    assert not server.rchan("work jobs done -- sh -c", "echo ${1}", "sh").stderr
    assert os.listdir(server.folder) == ["cluster.json"]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [("missing:second", "second"), ("locked:second", "second"), (":second", "here")],
)
def test_a_command_is_looked_for_as_the_shell_does(tmp_path, folders, expected):
    for folder, word, mode in (
        (".", "here", 0o755),
        ("locked", "", 0o644),
        ("second", "second", 0o755),
    ):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "job").write_text(f"#!/bin/sh\necho {word}\n")
        (tmp_path / folder / "job").chmod(mode)
    done = run(RCHAN, "map", "job", ":::", "1", cwd=tmp_path, env={"PATH": folders})
    assert done.stdout == f"{expected}\n"


def test_a_job_ignores_and_blocks_only_the_signals_that_its_runner_was_started_with():
    text = 'trap "" HUP; "$@"; "$0" map -- "$@" ::: /dev/null'
    grep = ["grep", "-hE", "^Sig(Ign|Blk)", "/proc/self/status"]
    lines = run("sh", "-c", text, RCHAN, *grep).stdout.splitlines()
    masks = [int(it.split()[1], 16) % 2**31 for it in lines]  # The C library has the next two.
    assert masks[:2] == masks[2:]
    assert masks[1] & 1
