"""rchan map on one host: its inputs, its command and its output."""

import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from served import ON_PATH, PIPES, finish
from support import PATIENCE, RCHAN, run, wait_for
from test_work import is_alive

CODE = ["$(touch x)", "`touch x`", "; touch x", "'; touch x #", '"; touch x #', "a  *", "\\", "-n"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sweep(flags, *words, **options):
    return run(RCHAN, "map", *flags.split(), *words, **options)


def lines(flags, *words, **options):
    return sweep(f"-k {flags}", *words, **options).stdout.splitlines()


def records(flags, *words, **options):
    return [*map(json.loads, lines(f"--json {flags}", *words, **options))]


def test_blank_lines_and_a_windows_file_give_the_same_inputs():
    assert lines("echo {#} {}", input="\ufeffa\r\n\r\n \t\r\n b \r\nc") == ["1 a", "2  b ", "3 c"]
    assert lines("-0 printf <%s>", input="a\nb\0\0 \0") == ["<a", "b>< >"]
    assert not sweep("false", input="").stdout


def test_there_is_a_slot_for_each_core():
    cores = int(run("sh", "-c", "nproc").stdout)
    wait = f"touch s.{{%}}; until [ $(ls s.* | wc -l) -ge {min(cores, 2)} ]; do sleep 0.01; done"
    slots = set(map(int, lines("", wait + "; echo {%}", ":::", *range(2 * cores + 2))))
    assert {1, min(cores, 2)} <= slots <= set(range(1, cores + 1))


@pytest.mark.parametrize(
    ("separator", "line", "columns"),
    [
        (",", "a, b c ,,d", ["a", "b c", "", "d"]),
        ("\\t", "a b\tc", ["a b", "c"]),
        (",", '"a,b", "say ""c""" ,"",5" disk', ["a,b", 'say "c"', "", '5" disk']),
        (";", '" a";b', [" a", "b"]),
        ("|", "a|b", ["a", "b"]),
        (" ", "  a   b\tc ", ["a", "b", "c"]),
        ("::", "a:b::c", ["a:b", "c"]),
    ],
)
def test_columns(separator, line, columns):
    (record,) = records("--colsep", separator, "printf", "%s\n", input=line)
    assert (record["input"], record["columns"]) == (line, columns)
    assert record["stdout"].splitlines() == columns


def test_an_ambiguous_line_is_named():
    assert "kept as text" in sweep("--colsep | echo", input='"a|b"|c').stderr
    for line, why in (('"a,b\nc"', "quote"), ('"a"b,c', "quote"), ("a\rb\r", "has a CR")):
        done = sweep("--colsep , echo", input=line, status=1)
        assert why in done.stderr
        assert not done.stdout


def test_a_missing_column_ends_the_inputs():
    done = sweep("-k --colsep , echo {2}", input="a,b\n\nc,d\ne\nf,g\n", status=1)
    assert done.stdout == "b\nd\n"
    assert "line 4 was not run" in done.stderr
    assert "it has 1 column, but the command uses {2}" in done.stderr


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["touch", "{3}", ":::", "a", ":::", "b"], "has 2 columns, but the command uses {3}"),
        (["touch", "{-2/}"], "columns come from --colsep"),
        (["touch", "{0}"], "counted from 1"),
        (["touch", "{=s/a/b/=}"], "Perl"),
        (["touch", "::::", "list"], "give a file as stdin"),
        ([":::", "a"], "COMMAND is missing"),
        (["touch -c", "{}"], "quote the whole command"),
        (["--colsep", " +", "touch"], "regular expression"),
        (["--colsep", "\\|", "touch"], "regular expression"),
        (["--timeout", "0", "touch"], "a time above 0"),
        (["--timeout", "200%", "touch"], "a time above 0"),
        (["--gpus", "0,x", "touch"], "--gpus wants"),
        (["-j0", "touch"], "from 1 to 1000"),
        (["--tag", "--json", "touch"], "not both"),
    ],
)
def test_a_wrong_command_line_runs_nothing(words, why):
    assert why in sweep("", *words, input="a\n", status=2).stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    "command",
    [
        ["printf", "%s\n"],
        ["printf", "%s\n", "{}"],
        ["sh", "-c", 'printf "%s\n" "${1}"', "sh", "{1}"],
        ["printf '%s\\n'"],
        ["printf '%s\\n' {} | cat"],
        ["printf '%s\\n' \"{}\""],
        ["printf '%s\\n' '{}'"],
        ["printf '%s\\n' \"$(printf %s {})\""],
        ["f() { printf '%s\\n' {}; }; set -- q; f y # don't\n: {}"],
        ["cat <<<{}; : $((1 << 2)) {} &>/dev/null"],
        ["printf '%s\\n' $'{}' $(: $'it\\'s')"],
        ["x={}; : $(({#} * {%})); printf '%s\\n' \"$x\""],
    ],
)
def test_an_input_stays_text(command):
    assert lines("", *command, ":::", *CODE) == CODE
    assert not os.listdir()


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "echo {.}"],
        ["bash", "-c", "x{}"],
        ["python3", "-c", "print({1})"],
        ["ssh", "-p", "22", "-v", "host", "ls", "{}"],
        ["ssh", "host", "ls"],
        ['sh -c "echo {}"'],
        ["true && A=b bash -c 'echo '{/}"],
        ["echo \"$(sh -c 'echo {}')\""],
        ["if true; then eval echo {}; fi"],
        ["eval echo"],
        ["make;"],
        ["timeout", "5", "ssh", "host", "echo"],
        ["env", "A=b", "sh", "-c", "./{}"],
        ["env", "perl", "-e", "print+{}"],
        ["flock", "lock", "-c", "echo {}"],
        ["su", "-c", "echo {}"],
        ["builtin eval echo {}"],
        ["ssh $(echo host) 2>&1 echo {}"],
        ["2>/dev/null eval echo {}"],
        ['sh -c "echo $(date) {}"'],
        ["awk", "-F", ",", "/{}/", "file"],
        ["echo `echo {}`"],
        ["sh <<E\necho {}\nE"],
    ],
)
def test_a_place_that_would_evaluate_the_input_is_refused(command):
    assert "run as code" in sweep("", *command, ":::", "a", status=2).stderr


@pytest.mark.parametrize(
    "line",
    [
        "echo $(( (1 + {}) * 2 - 4 ))",
        "echo $[{} * 2 - 2]",
        "a=(0 0 0 4); echo ${a[{}]}",
        'a=(0 0 0 4); echo "${a[{}]}"',
        "a=1234; echo ${a:{}}",
        "[[ -n a && {} -eq 3 ]] && echo 4",
        '[[ 2 -lt "{}" ]] && echo 4',
        "n={}; echo $((n + 1))",
        "echo $(($(basename {}) + 1))",
        "declare -i n={}; expr $n + 1",
    ],
)
def test_arithmetic_takes_a_number_but_runs_no_input(line):
    number, code = records("--retries 0", line, ":::", 3, "a[$(touch x)]", status=1)
    assert number["stdout"] == "4\n"
    assert "as code" in code["stderr"]
    assert not os.listdir()


@pytest.mark.parametrize(
    "line",
    ["a=([{}]=1)", "read {} <<<1", "printf -v {} 1", "test -v"],
)
def test_an_input_is_not_run_as_the_index_of_an_array(line):
    assert "as code" in sweep("--retries 0", line, ":::", "a[$(touch x)]", status=1).stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (["env", "echo", "--name", "run {}", '{"lr": {}}'], '--name run 0.1 {"lr": 0.1}'),
        (['echo model[{}].lr | grep -e "[{}] *"'], "model[0.1].lr"),
        (['echo " LR " | sed -e "s/ LR /lr {}/"'], "lr 0.1"),
        (["((echo {}) | cat)"], "0.1"),
    ],
)
def test_an_input_can_be_part_of_other_data(command, output):
    assert lines("", *command, ":::", "0.1") == [output]


def test_a_line_is_run_as_bash_would():
    assert lines("", "echo {}.{a,b} $(($(wc -c <<<{}) + 1))", ":::", "x\\n") == ["x\\n.a x\\n.b 5"]
    text = f"f() {{ echo $2$1; }}; export -f f; {RCHAN} map f ::: a ::: b"
    assert run("bash", "-c", text).stdout == "ba\n"


def test_a_file_of_commands_can_be_asked_for():
    assert lines("sh -c {}", input="echo a | tr a b\nexpr 1 + 1\n") == ["b", "2"]


def test_an_operator_as_a_word_is_warned_of():
    done = sweep("echo {} > out ::: a")
    assert done.stdout == "a > out\n"
    assert "'>' is passed to the program" in done.stderr


def test_output_is_whole_for_each_job():
    command = "for i in $(seq 300); do printf '%0300d\\n' {}; printf '%0300d\\n' {} >&2; done"
    done = sweep("-j 8", command, ":::", *range(16))
    for stream in (done.stdout, done.stderr):
        numbers = [*map(int, stream.split())]
        assert sorted(numbers[::300]) == [*range(16)]
        assert numbers == [it for it in numbers[::300] for _ in range(300)]


def test_a_slow_job_holds_back_only_the_printing():
    command = (
        "if [ {} = 1 ]; then until [ -e last ]; do sleep 0.02; done; fi; "
        "if [ {} = 1500 ]; then seq 40000; touch last; fi; echo {}; echo e{} >&2"
    )
    done = sweep("-k -j 3", command, input="".join(f"{it}\n" for it in range(1, 1501)))
    assert [*map(int, done.stdout.split())] == [*range(1, 1500), *range(1, 40001), 1500]
    assert done.stderr.split() == [f"e{it}" for it in range(1, 1501)]


def test_output_that_cannot_be_held_is_an_error():
    command = "[ {} = 2 ] || sleep 600"
    done = sweep("-k -j 2", command, ":::", 1, 2, env={"TMPDIR": "missing"}, status=1)
    assert "cannot hold output for --keep-order in missing" in done.stderr


def test_a_record_has_the_exact_output():
    command = "printf 'a\\0\\033\"\\n'; printf '\\377b' >&2; exit {}"
    good, bad = records("--retries 0 --gpus 5", command, ":::", 0, 3, status=1)
    assert 0 <= good.pop("seconds") < PATIENCE
    assert good == {
        "job": 1,
        "input": "0",
        "columns": ["0"],
        "status": 0,
        "tries": 1,
        "error": None,
        "host": os.uname().nodename,
        "gpu": "5",
        "stdout": 'a\0\033"\n',
        "stderr": "\ufffdb",
        "stderr_hex": "ff62",
    }
    assert (bad["status"], bad["error"]) == (3, "its command exited with status 3")


def test_a_failed_job_is_shown_once_logged_for_each_try_and_named():
    command = "echo out {}; echo err {} >&2; [ {} != 'b\033' ]"
    done = sweep("-k -j 3 --joblog log", command, ":::", "a", "b\033", "c", status=1)
    assert done.stdout == "out a\nout b\033\nout c\n"
    assert "job 2 (b?) failed on try 2 of 3: its command exited with status 1" in done.stderr
    assert "err b\033\nrchan: job 2 (b?) was given up after 3 tries" in done.stderr
    assert done.stderr.endswith("1 of 3 jobs failed and was given up:\n  job 2 (b?)\n")
    assert "lease" not in done.stderr
    with open("log") as log:
        rows = sorted(row.rstrip("\n").split("\t") for row in log.readlines()[1:])
    assert [(row[0], row[6]) for row in rows] == [("1", "0"), *[("2", "1")] * 3, ("3", "0")]
    assert run("bash", "-c", rows[1][8], status=1).stdout == "out b\033\n"


def test_a_missing_program_ends_the_sweep_but_a_missing_input_program_does_not():
    assert sweep("./nosuch ::: a b c", status=1).stderr.count("cannot run ./nosuch") == 1
    found = records("--retries 0 {} ::: nosuch true", status=1)
    assert [it["status"] for it in found] == [127, 0]


def test_a_full_disk_is_an_error():
    for redirection in ("echo ::: a >/dev/full", "--joblog /dev/full echo ::: a"):
        assert "No space" in run("sh", "-c", f"{RCHAN} map {redirection}", status=1).stderr


def test_endless_inputs_end_with_the_reader():
    done = run("bash", "-c", f"yes | {RCHAN} map echo | head -n 3; echo ${{PIPESTATUS[1]}}")
    assert done.stdout.split() == ["y", "y", "y", str(128 + signal.SIGPIPE)]


def test_a_job_starts_before_the_next_input_is_written():
    with subprocess.Popen([RCHAN, "map", "touch"], **PIPES) as process:
        process.stdin.write(b"a\n")
        process.stdin.flush()
        wait_for(lambda: os.path.exists("a"))
        assert process.communicate(timeout=PATIENCE) == (b"", b"")
        assert process.returncode == 0


def test_a_helper_that_copies_stderr_is_waited_for():
    done = sweep("-k", "sh -c 'echo a >&2' 2> >(tee log{} >&2) >/dev/null", ":::", *range(10))
    assert done.stderr == "a\n" * 10


def test_a_process_left_behind_with_stderr_is_left_alone():
    line = "(until [ -e go ]; do sleep 0.02; done; echo late >&2 && touch {}) >/dev/null &"
    try:
        assert not sweep("", line, ":::", "alive").stderr
    finally:
        Path("go").touch()
    wait_for(Path("alive").exists)


def test_a_signal_loses_no_finished_job():
    line = "[ {} != 1 ] || sleep 600; echo {}; [ {} != 3 ]"
    words = [RCHAN, "map", "-kj2", "--retries", "0", "--joblog", "log", line, ":::", "1", "2", "3"]
    with subprocess.Popen(words, text=True, **PIPES) as process:
        wait_for(lambda: Path("log").exists() and Path("log").read_text().count("\n") == 3)
        process.terminate()
        output, errors = finish(process, -signal.SIGTERM)
    assert output == "2\n3\n"
    assert (
        "given up:\n  job 3 (3)\nrchan: stopped by a signal, with 1 done and 1 given up" in errors
    )


def test_a_job_that_finishes_while_map_is_stopped_has_not_timed_out():
    line = "echo $$ >pid; kill -STOP $PPID; echo {}"
    words = [RCHAN, "map", "--retries", "0", "--timeout", "2", line, ":::", "a"]
    with subprocess.Popen(words, text=True, **PIPES) as process:
        wait_for(lambda: Path("pid").exists() and Path("pid").read_text())
        wait_for(lambda: not is_alive(int(Path("pid").read_text())))
        late = time.monotonic() + 2
        wait_for(lambda: time.monotonic() > late)
        process.send_signal(signal.SIGCONT)
        assert finish(process) == ("a\n", "")


def test_jobs_can_use_the_channels_of_a_script():
    text = "rchan map rchan put got ::: a b && rchan close got && rchan take got"
    done = run(RCHAN, "serve", "--", "sh", "-c", text, env=ON_PATH)
    assert sorted(done.stdout.split()) == ["a", "b"]


def test_a_terminal_gets_a_bar():
    screen, terminal = pty.openpty()
    command = "[ {} != 2 ] || exit 0; [ {} != 1 ] || exit 1; until [ -e go ]; do sleep 0.02; done"
    words = [RCHAN, "map", "-j", "1", "--retries", "0", command]
    with subprocess.Popen(words, **PIPES | {"stderr": terminal}) as process:
        os.close(terminal)
        os.set_blocking(screen, False)
        process.stdin.write(b"".join(b"%d\n" % it for it in range(1, 1201)))
        process.stdin.close()
        shown = bytearray()

        def has_bar():
            try:
                shown.extend(os.read(screen, 4096))
            except BlockingIOError:
                return False
            return re.search(rb"\[[#-]+\] \d+ of 1200 done, 1 failed, \d+:\d\d:\d\d left", shown)

        try:
            wait_for(has_bar)
        finally:
            process.terminate()
    os.close(screen)
