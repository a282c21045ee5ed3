"""rchan work."""

import json
import os
import pty
import signal
from pathlib import Path

import pytest
from served import Server, finish, script
from support import PATIENCE, RCHAN, wait_for
from test_channels import ODD

# It says that it has started, and then waits for the file `go`.
WAITING = 'echo $$ >>"started.$1"; until [ -e go ]; do sleep 0.02; done; echo "$1"'


def start_waiting(server, slots=1):
    return server.start(RCHAN, "work", "jobs", "done", "-j", slots, "--", "sh", "-c", WAITING, "sh")


def await_runs(server, job, count):
    path = server.folder / f"started.{job}"
    wait_for(lambda: path.exists() and len(path.read_text().split()) == count)
    return int(path.read_text().split()[-1])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("command", "result"),
    [(["printf", "<%s>\\n\\n"], "<@>\n"), (["printf", "%s|%s", "{}", "to/{}.{}"], "@|to/@.@")],
)
def test_an_item_stays_one_argument(server, command, result):
    server.rchan("put jobs --close --", *ODD)
    assert not server.rchan("work jobs done --", *command).stderr
    assert [*map(json.loads, server.lines("take done --json"))] == [
        result.replace("@", it) for it in ODD
    ]
    assert os.listdir(server.folder) == ["cluster.json"]


def test_an_item_is_not_pasted_into_a_script(server):
    server.rchan("put jobs --close", "$(touch x)")
    assert "run as code" in server.rchan("work jobs done -- sh -c", "echo {}", status=2).stderr
    assert server.lines("take jobs") == ["$(touch x)"]


@pytest.mark.parametrize(
    "word",
    [
        "My Photos/{}",
        "./Ann's/{}.png",
        "R&D (old)/{}/small.png",
        "--out=My Photos/{}",
        "-oMy Photos/{}",
        "out/copy of {}",
        "My Photos/{} - small (1).png",
        "out/{}/sub dir/x",
        "out/copy of {}/x",
        "out/R&D {}",
        "out/report {}",
        "png:My Photos/{}",
    ],
)
@pytest.mark.parametrize("command", [["printf", "%s"], ["sh", "-c", 'printf %s "$1"', "sh"]])
def test_an_item_can_be_part_of_a_path_whose_folder_exists(server, command, word):
    for folder in ("My Photos", "Ann's", "R&D (old)", "out"):
        (server.folder / folder).mkdir()
    (server.folder / "out/report").touch()
    server.rchan("put jobs --close", "$(id) a")
    server.rchan("work jobs done --", *command, word)
    assert server.lines("take done") == [word.replace("{}", "$(id) a")]


@pytest.mark.parametrize("flag", ["-czf", "-resize"])
def test_a_path_can_follow_a_flag_that_takes_no_code(server, flag):
    server.rchan("put jobs a --close")
    server.rchan("work jobs done -- echo", flag, "./{} (old).tgz")
    assert server.lines("take done") == [f"{flag} ./a (old).tgz"]


@pytest.mark.parametrize("command", ["cp -r parallel", "env cp -r ./parallel"])
def test_a_file_can_have_the_name_of_a_program_that_runs_code(server, command):
    for folder in ("parallel", "My Photos"):
        (server.folder / folder).mkdir()
    server.rchan("put jobs a --close")
    server.rchan(f"work jobs done -- {command}", "My Photos/{}")
    assert (server.folder / "My Photos/a").is_dir()


def test_a_refused_word_is_given_its_own_reason(server):
    (server.folder / "tool").touch(0o755)
    for *command, why in (
        ("cp", "{}", "copy of {}", "if it is a file's name, start it with ./"),
        ("cp", "{}", "--to=No Such/{}", "there is no folder 'No Such/'"),
        ("runner", "watch", "./a {}", "follows 'watch'"),
        ("runner", "-c", "./a {}", "follows -c"),
        ("runner", "./a;b {}", "operator ';'"),
        ("runner", "./a -n {}", "with arguments"),
        ("runner", "./tool {}", "the program './tool'"),
        ("sh", "-c", "./a {}", "the script of 'sh'"),
    ):
        assert why in server.rchan("work jobs done --", *command, status=2).stderr


def test_a_script_is_not_taken_for_a_path(server):
    (server.folder / "echo x").mkdir()
    (server.folder / "tool").touch(0o755)
    (server.folder / "ssh").mkdir()
    for command in (
        ["sh", "-c", "/bin/echo {}"],
        ["sh", "-c", "./{} a"],
        ["sh", "-c", "echo x/{}"],
        ["env", "/bin/bash", "-eo", "pipefail", "-c", "--", "echo x/{}"],
        ["python3.11", "-c", "echo x/{}"],
        ["watch", "ls", "echo x/{}"],
        ["flock", "lock", "-c", "./missing {}"],
        ["runner", "./tool {}"],
        ["runner", "--run=./tool {}"],
        ["runner", "./missing -n {}"],
        ["runner", "./missing {} out/a"],
        ["runner", "echo x/{}; ls"],
        ["runner", "echo x/$({})"],
        ["runner", "echo {}"],
        ["runner", "./tool&echo {}"],
        ["runner", "./missing & echo {}"],
        ["runner", "./{}/run ./a"],
        ["timeout", "5", "ssh", "host", "echo x/{}"],
        ["scp", "a", "host:echo x/{}"],
        ["cp", "{}", "No Such/{}"],
    ):
        assert "run as code" in server.rchan("work jobs done --", *command, status=2).stderr


def test_a_result_loses_its_last_line_end_only(server):
    server.rchan("put jobs --close", r"a\r\n", r"b\r\nc\r\n", r"d\r", r"\n")
    server.rchan("work jobs done -- printf")
    assert [*map(json.loads, server.lines("take done --json"))] == ["a", "b\r\nc", "d\r", ""]


def test_a_job_is_run_three_times_and_then_named(server):
    text = 'echo >>"runs.$1"; [ $(wc -l <"runs.$1") -ge "$1" ] && echo "$1"'
    server.rchan("put jobs --close", *range(1, 41))
    errors = server.rchan("work jobs done -j 3 -- sh -c", text, "sh", status=1).stderr
    taken = server.rchan("take done", status=1)
    assert sorted(taken.stdout.split()) == ["1", "2", "3"]
    assert "37 jobs were given up" in taken.stderr
    assert "37 jobs were given up after 3 failed runs" in errors
    assert "`rchan take jobs --set-aside` lists" in errors
    assert sorted(map(int, server.lines("take jobs --set-aside"))) == [*range(4, 41)]
    for job in range(1, 41):
        assert len((server.folder / f"runs.{job}").read_text()) == min(job, 3)
        assert (f'run 3 of the job "{job}" failed' in errors) == (job > 3)


def test_json_in_and_out(server):
    server.rchan("put jobs --json --close", '{"a": [1]}', '"text"', "7")
    text = '[ "$1" = 7 ] && echo "[" || echo "[$1]"'
    assert "not JSON" in server.rchan("work jobs done --json -- sh -c", text, "sh", status=1).stderr
    assert server.lines("take done", status=1) == ['[{"a": [1]}]', '["text"]']


def test_a_killed_works_jobs_are_ended_and_run_by_another(server):
    server.rchan("put jobs a b c --close")
    first = start_waiting(server, 2)
    commands = [await_runs(server, job, 1) for job in "ab"]
    second = start_waiting(server, 3)
    await_runs(server, "c", 1)
    first.kill()
    wait_for(lambda: not any(map(is_alive, commands)))
    (server.folder / "go").touch()
    assert sorted(server.lines("take done")) == ["a", "b", "c"]
    assert finish(second) == ("", "")


def test_a_command_ends_even_if_work_is_killed_the_moment_it_starts(server):
    server.rchan("put jobs --close", *range(10))
    killing = "echo $$ >>pids; kill -KILL $PPID; exec sleep 600"
    for _ in range(20):
        work = server.start(RCHAN, "work", "jobs", "done", "--", "sh", "-c", killing)
        assert work.wait(PATIENCE) == -signal.SIGKILL
    commands = (server.folder / "pids").read_text().split()
    assert len(commands) == 20
    wait_for(lambda: not any(map(is_alive, commands)))


@pytest.mark.parametrize("slots", [1, 2], ids=["busy", "drained"])
@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_commands_end_with_the_cluster(tmp_path, slots, end):
    with Server(tmp_path) as server:
        server.rchan("put jobs a --close")
        work = start_waiting(server, slots)
        command = await_runs(server, "a", 1)
        server.process.send_signal(end)
        assert "has ended" in finish(work, 1)[1]
        wait_for(lambda: not is_alive(command))


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_jobs_may_finish_while_work_exits(tmp_path, end):
    with Server(tmp_path) as server:
        server.rchan("put jobs --close", *range(2000))
        work = server.start(RCHAN, "work", "jobs", "done", "-j", 64, "--", "sleep", "0.1", "0.0{}")
        server.rchan("take done -n 100")
        server.process.send_signal(end)
        assert "has ended" in finish(work, 1)[1]


def test_a_command_that_reads_the_terminal_fails(server):
    server.rchan("put jobs /dev/tty --close")
    screen, terminal = pty.openpty()
    with open(screen), open(terminal) as stdin:
        command = ["setsid", "--ctty", "--wait", RCHAN, "work", "jobs", "done", "--", "cat"]
        assert "given up" in server.run(*command, stdin=stdin, status=1).stderr


def test_slots_must_fit_the_limit_on_open_files(server):
    server.rchan("put jobs --close", *range(48))
    text = """ulimit -Sn 100; ulimit -Hn 256; rchan work jobs done -j "$0" -- sh -c '
        touch started.$0; until [ $(ls started.* | wc -l) = 48 ]; do sleep 0.2; done'"""
    assert "needs 260 open files" in server.run("sh", "-c", text, 49, status=2).stderr
    assert not server.run("sh", "-c", text, 48).stderr
    assert len(server.lines("take done")) == 48


def test_a_command_that_is_being_written_is_waited_for(server):
    server.rchan("put jobs a --close")
    path = server.folder / "echo"
    with path.open("wb") as file:
        file.write(Path("/bin/echo").read_bytes())
        path.chmod(0o755)
        work = server.start(RCHAN, "work", "jobs", "done", "--", path)
        assert "trying until it can" in work.stderr.readline()
    finish(work)
    assert server.lines("take done") == ["a"]


@pytest.mark.parametrize(("text", "why"), [("echo\n", "#!/bin/sh"), ("#!/bin/sh\r\n", "a CR")])
def test_a_bad_first_line_is_named(server, text, why):
    (server.folder / "script").write_text(text)
    (server.folder / "script").chmod(0o755)
    server.rchan("put jobs a")
    assert why in server.rchan("work jobs done -- ./script", status=1).stderr
    assert why in server.run("sh", "-c", "! rchan serve --cluster inner -- ./script").stderr


@pytest.mark.parametrize(
    ("content", "mode", "why"),
    [
        (b"\x7fELF for another machine", 0o755, "Exec format error"),
        (b"echo\n", 0o755, "#!/bin/sh"),
        (b"#!/bin/sh\n", 0o644, "Permission denied"),
    ],
    ids=["binary", "script", "forbidden"],
)
def test_a_program_on_the_path_that_cannot_run_leaves_the_jobs(server, content, mode, why):
    (server.folder / "program").write_bytes(content)
    (server.folder / "program").chmod(mode)
    server.rchan("put jobs a b --close")
    work = ("env", f"PATH={server.folder}:/bin", RCHAN, "work", "jobs", "done", "--", "program")
    assert why in server.run(*work, status=1).stderr
    assert sorted(server.lines("take jobs")) == ["a", "b"]


@pytest.mark.parametrize("path", ["PATH=missing:forbidden:/bin", "PATH=missing:", "-uPATH"])
def test_the_path_is_searched_as_a_shell_does(server, path):
    (server.folder / "echo").symlink_to("/bin/echo")
    (server.folder / "forbidden").mkdir()
    (server.folder / "forbidden" / "echo").touch()
    server.rchan("put jobs a --close")
    server.run("env", path, RCHAN, "work", "jobs", "done", "--", "echo")
    assert server.lines("take done") == ["a"]


def test_results_close_though_every_work_is_killed(server):
    server.rchan("put jobs a --close")
    for attempt in (1, 2, 3):
        work = start_waiting(server)
        await_runs(server, "a", attempt)
        work.kill()
        work.wait(PATIENCE)
    errors = server.rchan("take done", status=1).stderr
    assert 'after 3 failed runs: "a"; `rchan take JOBS --set-aside` lists' in errors


def test_stages_chain_and_works_share():
    done = script("""
        seq 60 | rchan put a --capacity 2 --close &
        for it in 1 2 3; do rchan work a b -j 2 --capacity 0 -- expr 1 + & done
        rchan work b c -- expr 10 '*' & rchan work b c -j 4 -- expr 10 '*' &
        rchan take c; wait""")
    assert sorted(map(int, done.stdout.split())) == [*range(20, 620, 10)]
    assert not done.stderr


def test_a_failure_reaches_the_last_stage_behind_the_results():
    text = """rchan put a 1 x 2 --close; rchan work a b -- expr 1 + 2>/dev/null &
        rchan work b c -- echo 2>/dev/null & rchan take c"""
    done = script(text, status=1)
    assert done.stdout == "2\n3\n"
    assert '"x"' in done.stderr


def test_a_command_that_cannot_run_costs_no_job(server):
    server.rchan("put jobs a b --close")
    for _ in range(4):
        assert (
            "cannot run ./nosuch"
            in server.rchan("work jobs done -j 2 -- ./nosuch", status=1).stderr
        )
    server.rchan("work jobs done -- echo")
    assert sorted(server.lines("take done")) == ["a", "b"]
    text = "rchan put jobs a; rchan work jobs done -- ./nosuch 2>/dev/null & rchan take done"
    assert "cannot run ./nosuch" in script(text, status=1).stderr


def test_jobs_are_said_to_stay_only_where_they_do(server):
    server.rchan("put jobs a")
    assert "stay in 'jobs'" in server.rchan("work jobs done -- ./nosuch", status=1).stderr
    errors = script("rchan put jobs a; rchan work jobs done -- ./nosuch", status=1).stderr
    assert "'jobs' until the script ends" in errors
    work = server.start(RCHAN, "work", "jobs", "done", "--capacity", 0, "--", "echo")
    wait_for(lambda: "reply" in server.rchan("status").stdout)
    server.process.kill()
    errors = finish(work, 1)[1]
    assert "has ended" in errors
    assert "stay" not in errors


def test_closed_results_cost_no_job(server):
    server.rchan("put jobs a")
    server.rchan("close done")
    assert (
        "cannot put a result in 'done'" in server.rchan("work jobs done -- echo", status=1).stderr
    )
    assert server.lines("take jobs -n 1") == ["a"]


def test_an_item_too_long_for_an_argument_is_set_aside(server):
    server.rchan("put jobs --close", input="x" * 200000 + "\nshort\n")
    assert "too long" in server.rchan("work jobs done -- echo", status=1).stderr
    assert server.lines("take done", status=1) == ["short"]
