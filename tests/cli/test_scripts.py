"""The script of rchan serve: a work that fails ends its take, and it does not outlive serve."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from served import ON_PATH, script
from support import PATIENCE, RCHAN, SANITIZE, living_in_session, run, signal_all, wait_for


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("jobs done -j 0 -- echo", "from 1"),
        ("--fast jobs done -- echo", "no option --fast"),
        ("--slots 3 jobs done -- echo", "no option --slots"),
        ("jobs done --capacity x -- echo", "whole number"),
        ("jobs done", "a command"),
        ("jobs done echo -n", "no option -n"),
        ("jobs done -- sh -c 'echo {}'", "run as code"),
        ("'' done -- echo", "cannot be empty"),
        ("jobs '' -- echo", "cannot be empty"),
        ("jobs jobs -- echo", "two channels"),
        ("-j jobs done -- echo", "from 1"),
        ("jobs -- echo", "JOBS and RESULTS"),
        ("", "JOBS is missing"),
    ],
)
def test_a_usage_error_of_work_ends_the_take(words, why):
    text = f"""rchan put jobs a --close; rchan work {words} 2>/dev/null & rchan take done
        echo $?; wait; rchan take jobs"""
    done = script(text)
    assert done.stdout == "1\na\n"
    assert why in done.stderr


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer needs descriptors of its own")
def test_a_work_that_cannot_connect_ends_the_take():
    text = """sed 's/"protocol": [0-9]*/"protocol": 1/' "$RCHAN_CLUSTER" >"$RCHAN_CLUSTER.other"
        (export RCHAN_CLUSTER="$RCHAN_CLUSTER.other" RCHAN_SERVING="$RCHAN_CLUSTER.other"
            rchan work jobs done -- echo 2>/dev/null; rm "$RCHAN_CLUSTER") &
        rchan take done"""
    assert "protocol 1" in script(text, status=1).stderr
    text = "(ulimit -n 5; exec rchan work jobs done -- echo) & rchan take done"
    assert "of this script has failed" in script(text, status=1).stderr


@pytest.mark.parametrize(
    ("rest", "why"),
    [
        ("rchan work jobs wc & rchan take done", "a command"),
        ("rchan work done -- echo & rchan take done", "a command"),
        ("rchan work jobs -- echo & rchan work mid done -- echo; rchan take done", "a command"),
        ("env -u RCHAN_CLUSTER rchan work jobs done -- echo & rchan take done", "RCHAN_CLUSTER"),
        ("env -u RCHAN_CLUSTER rchan work jobs -- echo & rchan take done", "a command"),
        ("RCHAN_CLUSTER=nosuch rchan work jobs done -- echo & rchan take done", "nosuch"),
    ],
)
def test_a_failed_work_ends_the_wait_on_a_deserted_channel(rest, why):
    done = script(f"rchan put jobs a --close; {rest}; echo $?; wait; rchan take jobs")
    assert done.stdout == "1\na\n"
    assert why in done.stderr.partition("taking from 'done'")[2]


@pytest.mark.parametrize("words", ["jobs done -j 0 -- echo", "jobs done -- ./nosuch", "-j jobs"])
def test_a_failed_work_ends_a_put_that_waits_for_room(words):
    text = f"""rchan work {words} & seq 10 | rchan put jobs --capacity 2 --close
        echo $?; wait; rchan take jobs"""
    done = script(text, status=1)
    count = int(re.search(r"after (\d+) of these items: .*script has failed", done.stderr)[1])
    assert count >= 2
    assert done.stdout.split() == ["1", *map(str, range(1, count + 1))]


def test_a_failed_stage_ends_the_stage_that_waits_to_fill_it():
    text = """rchan put jobs a b --close; rchan work mid done -j 0 -- echo &
        rchan work jobs mid --capacity 1 -- echo; echo $?; rchan take mid; rchan take jobs"""
    assert script(text).stdout == "1\na\nb\n"


# It returns once serve has closed a deserted channel. So it outlasts any wait that began before it.
AWAIT_CLOSING = """rchan work unused clock -j 0 -- echo; rchan put unused --capacity 0 a"""


@pytest.mark.parametrize(
    "failing",
    ["rchan work jobs other -j 0 -- echo", "env -u RCHAN_CLUSTER rchan work jobs done -- echo"],
)
def test_a_failed_work_leaves_a_slow_one_its_channels(tmp_path, failing):
    text = f"""rchan work jobs done -- sh -c 'touch ran; until [ -e go ]; do sleep 0.05; done
            echo $1' sh &
        rchan put jobs 1 --capacity 1; until [ -e ran ]; do sleep 0.01; done
        rchan put jobs 2 3 --close & rchan take done &
        until [ "$(rchan status | grep -c 'waits to')" = 2 ]; do sleep 0.05; done
        {failing}; {AWAIT_CLOSING}; touch go; wait $!"""
    assert script(text, cwd=tmp_path).stdout == "1\n2\n3\n"


@pytest.mark.parametrize("words", ["jobs other -j 0 -- echo", "jobs -- echo"])
def test_a_failed_work_leaves_another_to_wait_for_a_slow_put(words):
    text = f"""rchan work jobs done -- echo &
        until rchan status | grep -q 'waits to lease'; do sleep 0.05; done
        rchan work {words}; {AWAIT_CLOSING}; rchan put jobs a --close; wait; rchan take done"""
    assert script(text).stdout == "a\n"


def test_an_evicted_work_leaves_the_script_to_the_others(tmp_path):
    text = """rchan put jobs a --close
        rchan work jobs done -- sh -c 'kill -STOP $PPID; touch stopped; exec sleep 600' &
        first=$!
        until [ -e stopped ]; do sleep 0.01; done
        rchan work jobs done -- echo; kill -CONT $first; wait
        test ! -e "$RCHAN_SCRIPT" && rchan take done"""
    env = ON_PATH | {"RCHAN_FAILURE_TIMEOUT": "3"}
    done = run(RCHAN, "serve", "--", "sh", "-c", text, env=env, cwd=tmp_path)
    assert done.stdout == "a\n"
    assert "evicted" in done.stderr
    assert "stay" not in done.stderr


def test_a_recorded_failure_is_removed():
    paths = script('rchan work 2>/dev/null; ls "$RCHAN_SCRIPT"*').stdout.splitlines()
    assert len(paths) == 2
    assert not any(map(os.path.exists, paths))


def test_a_usage_error_outside_a_script_closes_nothing(server):
    server.rchan("work jobs done -j 0 -- echo", status=2)
    server.rchan("put done a")


@contextlib.contextmanager
def serving(folder, *command, prefix=("setsid",), **streams):
    """Gives a serve that leads a session, which is emptied afterwards."""
    words = [*prefix, RCHAN, "serve", "--cluster", "cluster.json", "--", *command]
    streams = streams or {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=folder, env=os.environ | ON_PATH, **streams) as serve:
        try:
            yield serve
        finally:
            serve.kill()
            signal_all(lambda: living_in_session(serve.pid), signal.SIGKILL)


FAMILY = "(sleep 600 &); env -i sleep 600 & touch ready; sleep 600; touch went_on"


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGUSR1])
def test_a_script_does_not_outlive_serve(tmp_path, end):
    with serving(tmp_path, "sh", "-c", FAMILY) as serve:
        wait_for((tmp_path / "ready").exists)
        serve.send_signal(end)
        assert serve.wait(PATIENCE) in (128 + end, -end)
        wait_for(lambda: not living_in_session(serve.pid))
    assert not (tmp_path / "went_on").exists()


def test_a_script_that_ignores_sigterm_is_killed_after_serve(tmp_path):
    text = "trap '' TERM HUP; kill -KILL $PPID; sleep 600; sleep 600"
    with serving(tmp_path, "sh", "-c", text) as serve:
        assert serve.wait(PATIENCE) == -signal.SIGKILL
        wait_for(lambda: not living_in_session(serve.pid))


def test_a_script_without_serves_variables_does_not_outlive_it(tmp_path):
    text = "trap 'touch ended; exit' TERM; touch ready; until false; do sleep 0.05; done"
    with serving(tmp_path, "env", "-i", "/bin/sh", "-c", text) as serve:
        wait_for((tmp_path / "ready").exists)
        stat = Path(f"/proc/{serve.pid}/stat")
        wait_for(lambda: stat.read_text().split()[2] == "S")  # It has noted the script's id.
        serve.kill()
        wait_for((tmp_path / "ended").exists)


def test_what_a_script_leaves_may_finish_and_is_then_ended_unless_detached(tmp_path):
    text = """nohup sh -c 'echo $$ >detached; exec sleep 600' >/dev/null 2>&1 &
        until [ -s detached ]; do sleep 0.01; done
        (while [ -e cluster.json ]; do sleep 0.01; done; : >finished) &
        sleep 600 & exit 7"""
    with serving(tmp_path, "sh", "-c", text) as serve:
        assert b"ended 1 process that the script left" in serve.communicate(timeout=PATIENCE)[1]
        assert serve.returncode == 7
        assert living_in_session(serve.pid) == [int((tmp_path / "detached").read_text())]
    assert (tmp_path / "finished").exists()


def test_the_reader_of_a_process_substitution_is_left_alone(tmp_path):
    reader = "cat; until [ -e over ]; do sleep 0.01; done; touch read"
    prefix = ("setsid", "bash", "-c", f'exec "$@" > >({reader})', "bash")
    with serving(tmp_path, "sh", "-c", "kill $PPID; sleep 600", prefix=prefix) as serve:
        assert serve.wait(PATIENCE) == 128 + signal.SIGTERM
        (tmp_path / "over").touch()
        wait_for((tmp_path / "read").exists)


def test_the_reader_of_a_pipe_from_the_script_may_finish_its_data(tmp_path):
    reader = "until [ -e over ]; do sleep 0.01; done; cat >part; mv part out"
    text = f"rchan put done a b --close; rchan take done > >({reader}); sleep 600 <&0 &"
    with serving(tmp_path, "bash", "-c", text, stdin=subprocess.PIPE) as serve:
        assert serve.wait(PATIENCE) == 0
        (tmp_path / "over").touch()
        wait_for(lambda: not living_in_session(serve.pid))
    assert (tmp_path / "out").read_text() == "a\nb\n"


def test_other_processes_of_serves_group_are_left_alone(tmp_path):
    text = 'sleep 600 & echo $! >other; "$@"; touch over; wait'
    prefix = ("setsid", "sh", "-c", text, "sh")
    with serving(tmp_path, "sh", "-c", "kill -KILL $PPID; sleep 600", prefix=prefix) as shell:
        wait_for((tmp_path / "over").exists)
        others = sorted([shell.pid, int((tmp_path / "other").read_text())])
        wait_for(lambda: living_in_session(shell.pid) == others)


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer looks for its own threads in /proc")
def test_the_ids_of_another_namespaces_proc_are_not_signalled():
    """In the /proc outside, the kernel's threads have serve's id, 2, as their parent."""
    unshare = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("cannot make a PID namespace")
    done = run(*unshare, "sh", "-c", '"$0" serve -- true | { cat; echo alive; }', RCHAN)
    assert (done.stdout, done.stderr) == ("alive\n", "")


@contextlib.contextmanager
def on_terminal(folder, *command):
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with (
        open(screen, "r+b", buffering=0) as keyboard,
        open(terminal),
        serving(folder, *command, prefix=("setsid", "--ctty"), **streams) as serve,
    ):
        yield serve, keyboard


def await_text(screen, text):
    shown = b""
    while text not in shown:
        assert select.select([screen], [], [], PATIENCE)[0], shown
        shown += screen.read(4096)


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hangup"])
def test_a_script_reads_the_terminal_and_ends_with_it(tmp_path, end):
    text = 'sleep 600 & read -r line; echo "got $line"; read -r line <&3'
    text = f"mkfifo never; exec 3<>never; {text}"
    with on_terminal(tmp_path, "sh", "-c", text) as (serve, keyboard):
        keyboard.write(b"this\n")
        await_text(keyboard, b"got this")
        if end == signal.SIGINT:
            keyboard.write(b"\x03")
        else:
            keyboard.close()
        assert serve.wait(PATIENCE) == 128 + end
        wait_for(lambda: not living_in_session(serve.pid))


def test_a_mistake_at_a_prompt_closes_nothing(tmp_path):
    with on_terminal(tmp_path, "sh", "-i") as (serve, keyboard):
        keyboard.write(b"rchan work jobs done -j 0 -- echo; rchan work jobs wc; ")
        keyboard.write(b'! ls "$RCHAN_SCRIPT"* && rchan put done a; exit\n')
        assert serve.wait(PATIENCE) == 0
