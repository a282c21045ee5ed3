"""rchan map --journal: running the same command again resumes it."""

import contextlib
import json
import os
import pty
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from hosts import Sweep
from served import finish
from support import PATIENCE, RCHAN, SANITIZE, run, wait_for

NOTED = "echo {} >>runs; "  # the start of a command that notes each of its runs
ECHO = NOTED + "echo got {}"
NEEDS_FILE = NOTED + "cat {}.in"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(flags, *words):
    return [str(it) for it in (RCHAN, "map", "--journal", "j.db", *flags.split(), *words)]


def sweep(flags, line, inputs, **options):
    return run(*command(flags, line, ":::", *inputs), **options)


@contextlib.contextmanager
def started(flags, *words, **options):
    """Its stdin stays open, so it does not end by itself."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command(flags, *words), text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def feed(process, inputs):
    print(*inputs, sep="\n", file=process.stdin, flush=True)


def lines_of(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def new_runs():
    """The inputs that have been run since the last call."""
    runs = lines_of("runs")
    Path("runs").unlink(missing_ok=True)
    return sorted(runs)


def query(statement, path="j.db"):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


def got(inputs):
    return "".join(f"got {it}\n" for it in inputs)


# Matching.


def test_a_finished_sweep_prints_its_results_again_and_runs_nothing():
    first = sweep("-k", ECHO, "abc")
    assert (first.stdout, first.stderr, new_runs()) == (got("abc"), "", [*"abc"])
    again = sweep("-k", ECHO, "abc")
    assert (again.stdout, new_runs()) == (got("abc"), [])
    assert again.stderr == "rchan: 3 results came from the journal\n"
    assert os.listdir() == ["j.db"]


@pytest.mark.parametrize("flags", ["-k", "-k --tag", "-k --json"])
def test_added_and_reordered_inputs_give_what_an_unbroken_run_would(flags):
    line = ECHO + "; echo said {} >&2"
    sweep("", line, "abca")
    new_runs()
    resumed = sweep(flags, line, "cxaabya")
    assert new_runs() == [*"axy"]
    unbroken = run(RCHAN, "map", *flags.split(), line, ":::", *"cxaabya")
    outputs = [re.sub(r'"seconds": [\d.]+', "", it.stdout) for it in (resumed, unbroken)]
    assert outputs[0] == outputs[1]
    assert resumed.stderr == unbroken.stderr + "rchan: 4 results came from the journal\n"
    assert query("SELECT input FROM results ORDER BY input") == [(it,) for it in "aaabcxy"]


def test_equal_inputs_each_keep_their_own_result():
    first = sweep("-k", "echo $$ # {}", "aaa").stdout
    assert len(set(first.split())) == 3
    assert sweep("-k", "echo $$ # {}", "aaa").stdout == first


def test_inputs_with_the_same_text_differ_by_their_columns():
    line = "echo {1}/{2}"
    run(*command("", line, ":::", "a b", ":::", "c"))
    assert run(*command("", line, ":::", "a", ":::", "b c")).stdout == "a/b c\na b/c\n"


def test_results_of_inputs_that_are_not_given_come_last_and_failures_are_left_alone():
    for name in "abd":
        Path(f"{name}.in").write_text(f"got {name}\n")
    sweep("--retries 0", NEEDS_FILE, "dcbaa", status=1)
    new_runs()
    done = sweep("--json", NEEDS_FILE, "a")
    records = [(it["job"], it["stdout"]) for it in map(json.loads, done.stdout.splitlines())]
    assert records == [(number, got(it)) for number, it in enumerate("adba", 1)]
    assert "the last 3 results are from the journal, for inputs that were not given" in done.stderr
    assert run(*command("", NEEDS_FILE), input="").stdout == got("dbaa")
    assert not new_runs()


def test_results_are_read_back_in_several_batches():
    inputs = [*range(1100 if SANITIZE else 2100)]
    run(*command("", "echo", "got", ":::", *inputs))
    random.Random(0).shuffle(inputs)
    done = run(*command("-k", "echo", "got", ":::", *inputs[:1050]))
    assert done.stdout == got(inputs[:1050] + sorted(inputs[1050:]))
    assert query("SELECT count(*) FROM results") == [(len(inputs),)]


def test_failures_are_tried_again_and_their_rows_replaced():
    Path("a.in").write_text(got("a"))
    for runs in ("abc", "bc"):
        assert "2 of 3 jobs failed" in sweep("--retries 0", NEEDS_FILE, "abc", status=1).stderr
        assert new_runs() == [*runs]
    rows = "SELECT input, exit_code, failure FROM results ORDER BY id"
    failure = (1, "its command exited with status 1")
    assert query(rows) == [("a", 0, None), ("b", *failure), ("c", *failure)]
    for name in "bc":
        Path(f"{name}.in").write_text(got(name))
    assert sweep("-k", NEEDS_FILE, "cba").stdout == got("cba")
    assert query(rows) == [(it, 0, None) for it in "abc"]


def test_bytes_that_are_not_text_come_back_exactly():
    data = random.Random(0).randbytes(3 << 20) + b"\0"
    Path("data").write_bytes(data)
    names = [os.fsdecode(it) for it in (b"\xff", b"\xfe", b"")]

    def output(flags, inputs):
        words = command(flags, NOTED.replace("{}", "x") + "cat data # {}", ":::", *inputs)
        return subprocess.run(words, capture_output=True, check=True, timeout=PATIENCE).stdout

    tagged = output("-k --tag", names)
    assert tagged.startswith(b"\xff\t" + data[:10])
    assert output("-k --tag", names) == tagged == output("--tag", [])
    assert output("", names[::-1]) == data * 3
    assert len(new_runs()) == 3
    assert query("SELECT DISTINCT CAST(output AS BLOB) FROM results") == [(data,)]


def test_stored_results_are_printed_while_stdin_is_still_open():
    sweep("", ECHO, "a")
    with open("out", "w") as out, started("", ECHO, stdout=out) as process:
        feed(process, "a")
        wait_for(lambda: lines_of("out") == ["got a"])


def test_job_numbers_stay_with_their_inputs():
    line = NOTED + "cat {}.in >/dev/null && echo {#} {}"
    for name in "abx":
        Path(f"{name}.in").touch()
    sweep("--retries 0", line, "a?ab", status=1)
    new_runs()
    assert "has this input as job 4" in sweep("", line, "ab", status=1).stderr
    for inputs, printed, number in (("ba", "", 1), ("xa", "", 1), ("axb", "1 a\n2 x\n", 3)):
        done = sweep("-k", line, inputs, status=1)
        assert f"uses {{#}}, and the journal has job {number} with another input" in done.stderr
        assert done.stdout == printed
    assert new_runs() == ["x"]
    assert sweep("-k", line, "axaba").stdout == "1 a\n2 x\n3 a\n4 b\n5 a\n"
    assert new_runs() == ["a"]


# The command line.


@pytest.mark.parametrize(
    ("flags", "words", "shown"),
    [
        ("", ["echo", "a", "b"], "echo a b"),
        ("", ["echo", "a b", "{}"], "echo 'a b' '{}'"),
        ("--colsep ,", ["echo", "a b"], "--colsep , echo 'a b'"),
    ],
)
def test_a_changed_command_is_refused(flags, words, shown):
    run(*command("--joblog log", "echo", "a b", ":::", "x"))
    done = run(*command(f"{flags} --joblog log", *words, ":::", "x", "y"), status=1)
    assert not done.stdout
    assert f"was: echo 'a b'\nrchan:   and it is now: {shown}\n" in done.stderr
    assert "--force" in done.stderr
    assert query("SELECT line FROM command") == [("echo 'a b'",)]
    assert len(lines_of("log")) == 2


def test_force_keeps_the_results_and_stores_the_new_command():
    sweep("", "echo old", "a")
    assert sweep("-k --force", "echo new", "ab").stdout == "old a\nnew b\n"
    assert sweep("-k -j 3 --timeout 1h --retries 5", "echo new", "ab").stdout == "old a\nnew b\n"
    sweep("", "echo old", "a", status=1)


def test_a_command_that_never_succeeded_may_be_mended():
    sweep("--retries 0", "ehco got", "ab", status=1)
    assert sweep("-k", "echo got", "ab").stdout == got("ab")
    assert query("SELECT count(*), count(failure) FROM results") == [(2, 0)]


@pytest.mark.parametrize(
    "flags", ["--tag --json", "--ports x", "--launcher join", "--join cluster", "--journal="]
)
def test_a_refused_command_line_makes_no_journal(flags):
    sweep(flags, "echo", "a", status=2)
    assert not os.listdir()


def test_force_needs_a_journal():
    assert "--force is for --journal" in run(RCHAN, "map", "--force", "echo", status=2).stderr


def test_the_job_log_starts_afresh_with_the_journal_and_is_then_appended_to():
    Path("log").write_text("of another sweep\n")
    sweep("--joblog log", "echo", "a")
    sweep("--joblog log", "echo", "ab")
    assert [it.split("\t")[-1] for it in lines_of("log")] == ["Command", "echo a", "echo b"]
    assert "a file each" in sweep("--joblog ./j.db", "echo", "ab", status=1).stderr
    assert sweep("", "echo", "ab").stdout == "a\nb\n"


def test_the_bar_counts_stored_results_but_not_for_the_time_left():
    line = "test {} != c || exec sleep 1000"
    sweep("", line, "ab")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def has_bar():
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(ours, 4096))
        return b"2 of 3 done, 0 failed, time left unknown" in shown

    with open(ours), open(theirs), started("", line, ":::", *"abc", stderr=theirs):
        wait_for(has_bar)


def test_the_tables_can_be_queried():
    run(*command("--colsep , --gpus 5", "echo {2}; echo {1} >&2"), input="a,1\nb, 2\n")
    rows = query(
        "SELECT number, input, json_extract(columns, '$[0]'), output, errors, failure, exit_code,"
        " signal, tries, gpu, host, started > 1e9 AND seconds > 0 FROM results ORDER BY output + 0"
    )
    same = (None, 0, 0, 1, "5", os.uname().nodename, 1)
    assert rows == [(1, "a,1", "a", "1\n", "a\n", *same), (2, "b, 2", "b", "2\n", "b\n", *same)]


# This is what format 1 stores. It never changes: every later rchan must open it.
FORMAT_1 = """
PRAGMA application_id = 1919117422; PRAGMA user_version = 1;
CREATE TABLE items(id INTEGER PRIMARY KEY, channel TEXT NOT NULL, text TEXT, msgpack BLOB,
    arrays BLOB, failures INTEGER NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE inputs(channel TEXT NOT NULL, hash BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE command (line TEXT);
INSERT INTO command VALUES ('''echo out {1}; echo err {2} >&2; [ {1} = a ]''');
CREATE TABLE results (id INTEGER PRIMARY KEY, number INTEGER, input TEXT, columns TEXT,
    failure TEXT, exit_code INTEGER, signal INTEGER, tries INTEGER, started REAL, seconds REAL,
    host TEXT, gpu TEXT, column_bytes BLOB, checksum INTEGER, output TEXT, errors TEXT);
INSERT INTO results VALUES (1, 1, 'a x', '["a", "x"]', NULL, 0, 0, 1, 1798775607.9969170093,
    2.8052e-05, 'vm', NULL, X'61007800', 543115105, 'out a\n', 'err x\n');
INSERT INTO results VALUES (2, 2, 'b x', '["b", "x"]', 'its command exited with status 1', 1, 0, 1,
    1798775607.9975402355, 2.7832e-05, 'vm', NULL, X'62007800', -893225963, 'out b\n', 'err x\n');
"""


def test_a_journal_of_format_1_opens_whole():
    with contextlib.closing(sqlite3.connect("j.db")) as journal:
        journal.executescript(FORMAT_1)
    line = "echo out {1}; echo err {2} >&2; [ {1} = a ]"
    done = sweep("-k --retries 1", line, ["a", "b", ":::", "x"], status=1)
    assert done.stdout == "out a\nout b\n"
    assert "1 result came from the journal" in done.stderr
    assert query("SELECT input, tries FROM results") == [("a x", 1), ("b x", 2)]


@pytest.mark.skipif(not shutil.which("parallel"), reason="GNU parallel is not installed")
def test_it_runs_the_jobs_that_gnu_parallel_s_resume_failed_runs(tmp_path):
    def runs_of(*words):
        Path("b.in").unlink(missing_ok=True)
        Path("a.in").touch()
        Path("c.in").touch()
        run(*words, NEEDS_FILE, ":::", *"ab", status=1, env={"HOME": str(tmp_path)})
        first = new_runs()
        Path("b.in").touch()
        run(*words, NEEDS_FILE, ":::", *"abc", env={"HOME": str(tmp_path)})
        return first, new_runs()

    theirs = runs_of("parallel", "--joblog", "log", "--resume-failed")
    assert runs_of(*command("--retries 0")) == theirs == ([*"ab"], [*"bc"])


# Ends.


def test_a_master_that_is_killed_at_any_moment_gives_each_result_once():
    rng, slots, kills = random.Random(0), 3, 25 if SANITIZE else 100
    line = "echo {} >>runs.$ROUND; echo got {}"
    given = 0
    for number in range(kills):
        given += 12
        env = os.environ | {"ROUND": str(number)}
        with (
            open(f"out.{number}", "w") as out,
            started(f"-j {slots}", line, stdout=out, env=env) as process,
        ):
            feed(process, range(given))
            wanted = rng.randint(1, 8)  # The new inputs alone are more.
            wait_for(lambda: len(lines_of(f"runs.{number}")) >= wanted or process.poll())  # noqa: B023
        assert process.returncode == -signal.SIGKILL
    done = sweep("-k", line, range(given), env={"ROUND": str(kills)})
    assert done.stdout == got(range(given))
    rows = query("SELECT input, output, tries FROM results ORDER BY number")
    assert rows == [(str(it), got([it]), 1) for it in range(given)]
    run_later, repeats = set(), []
    for number in reversed(range(kills + 1)):
        runs = set(lines_of(f"runs.{number}"))
        repeats.append(len(runs & run_later))
        assert not {it.removeprefix("got ") for it in lines_of(f"out.{number}")} & run_later
        run_later |= runs
    assert 0 < max(repeats) <= 2 * slots


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_the_running_jobs_for_the_next_run(how):
    """The job answers SIGTERM with half a result and the status 0."""
    line = "trap 'echo half; exit' TERM; " + NOTED + "test -e {}.in || sleep 1000; echo got {}"
    Path("a.in").touch()
    with started("-j 1", line, preexec_fn=lambda: signal.signal(how, signal.SIG_DFL)) as process:
        feed(process, "abc")
        wait_for(lambda: "b" in lines_of("runs"))
        process.send_signal(how)
        output, errors = finish(process, -how)
    assert output == got("a")
    assert "1 done and 0 given up; run the same command again to resume" in errors
    assert query("SELECT input FROM results") == [("a",)]
    for name in "bc":
        Path(f"{name}.in").touch()
    assert sweep("-k", line, "abc").stdout == got("abc")
    assert new_runs() == [*"abbc"]


@pytest.mark.parametrize("flags", ["", "--workers 1"])
def test_a_job_whose_child_gets_slurm_s_signal_first_has_not_succeeded(flags):
    """The first run of the job signals in Slurm's order, and its shell goes on to exit with 0.

    A helper that the job leaves behind sends the last signal, once that shell has exited.
    """
    Path("last.sh").write_text(
        "while read -r _ _ state _ </proc/$1/stat && test $state != Z; do :; done; kill -TERM $2"
    )
    line = """test -e second || {
        kill -CONT $PPID; sh last.sh $$ $PPID >/dev/null 2>&1 &
        sh -c 'kill -TERM $$'; }; echo got {}"""
    words = command(f"--retries 0 {flags}", line, ":::", "a")
    first = subprocess.run(words, capture_output=True, timeout=PATIENCE, check=False)
    assert first.stdout == b""
    assert first.returncode != 0
    Path("second").touch()
    done = run(*words)
    assert (done.stdout, done.stderr) == (got("a"), "")


@pytest.mark.parametrize("flags", ["", "--workers 1"])
def test_jobs_start_with_no_signal_blocked(flags):
    done = run(*command(flags, "grep", "SigBlk", "{}", ":::", "/proc/self/status"))
    assert int(done.stdout.split()[1], 16) == 0


def test_workers_results_are_stored_and_so_is_a_job_that_loses_its_worker():
    line = NOTED + "test {} != b -o -e safe || kill -9 $PPID; echo got {}"
    sweep("--workers 2 --retries 0", line, "abc", status=1)
    rows = "SELECT input, failure FROM results ORDER BY id"
    lost = "the worker that was running it died or left"
    assert query(rows) == [("a", None), ("b", lost), ("c", None)]
    Path("safe").touch()
    assert sweep("--workers 2 -k", line, "abcd").stdout == got("abcd")
    assert query(rows) == [(it, None) for it in "abcd"]
    assert new_runs() == [*"abbcd"]


def test_a_guest_s_results_are_stored(tmp_path):
    flags = "--journal j.db --cluster cluster --launcher join --listen 127.0.0.1"
    with Sweep(tmp_path, flags, 4) as master:
        wait_for(Path("cluster").exists)
        master.start(RCHAN, "map", "--join", "cluster")
        master.finish()
    outputs = query("SELECT output FROM results ORDER BY number")
    assert outputs == [(f"result of {it}\n",) for it in "1234"]


# Faults.


def one_error(done):
    [line] = [it for it in done.stderr.splitlines() if "came from the journal" not in it]
    assert "j.db" in line
    return line


@pytest.mark.parametrize(
    "change",
    ["output = 'got x'", "input = 'c'", "failure = 'x'", "tries = NULL", "column_bytes = 7"],
)
def test_a_damaged_row_is_an_error_until_it_is_deleted(change):
    sweep("", ECHO, "ab")
    query(f"UPDATE results SET {change} WHERE input = 'b'")
    done = sweep("", ECHO, "abc", status=1)
    assert not done.stdout
    query(re.search("damaged result; .* (DELETE .*)", one_error(done))[1])
    assert sweep("-k", ECHO, "abc").stdout == got("abc")
    assert new_runs() == [*"abbc"]


@pytest.mark.parametrize("damage", ["cut", "page", "text", "bit"])
def test_a_damaged_file_is_an_error(damage):
    sweep("", "seq 2000 {}", range(4000, 4005))
    whole = Path("j.db").read_bytes()
    damaged = {
        "cut": whole[: len(whole) // 2],
        "page": whole[:-8192] + b"\xff" * 4096 + whole[-4096:],
        "text": b"a file of something else\n",
        "bit": whole.replace(b"3001\n", b"3000\n", 1),
    }[damage]
    Path("j.db").write_bytes(damaged)
    done = sweep("", "seq 2000 {}", range(4000, 4006), status=1)
    assert not done.stdout
    assert re.search("damaged|not a journal", one_error(done))
    assert Path("j.db").read_bytes()[100:] == damaged[100:]  # The header counts each opening.


def test_a_second_map_is_refused_and_the_first_goes_on():
    with started("", ECHO) as first:
        feed(first, "a")
        wait_for(lambda: lines_of("runs"))
        assert "another" in one_error(sweep("--joblog log", ECHO, "x", status=1))
        feed(first, "b")
        assert sorted(finish(first)[0].splitlines()) == ["got a", "got b"]
    assert new_runs() == [*"ab"]
    assert os.listdir() == ["j.db"]


@pytest.mark.parametrize("room", [1000, 1 << 20])
def test_a_full_disk_ends_the_sweep_and_loses_nothing(room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    line, inputs = NOTED + "printf '%100000s\\n' {}", [str(it) for it in range(30)]
    done = sweep("-j 2", line, inputs, status=1, preexec_fn=limit)
    assert "write" in one_error(done)
    printed, first_runs = done.stdout.split(), new_runs()
    assert bool(printed) == (room > 1000)
    assert sweep("-k", line, inputs).stdout.split() == inputs
    repeated = set(first_runs) & set(new_runs())
    assert len(repeated) <= 4
    assert not repeated & set(printed)


@pytest.mark.skipif(bool(SANITIZE), reason="it would need too much memory")
def test_an_output_that_is_too_large_for_the_journal_fails_its_job():
    done = sweep("-k", "head -c {} /dev/zero", [1, 950_000_000, 2], status=1)
    assert done.stdout == "\0" * 3
    assert "was given up after 1 try: its output was refused" in done.stderr
    rows = query("SELECT length(CAST(output AS BLOB)), failure IS NULL FROM results ORDER BY id")
    assert rows == [(1, 1), (0, 0), (2, 1)]
