"""`rchan serve --journal`: running the same script again resumes it."""

import contextlib
import os
import random
import select
import signal
import subprocess
import time

import pytest
from served import ON_PATH, Server, finish
from support import PATIENCE, RCHAN, SANITIZE, living_in_session, run, wait_for

SERVE = [RCHAN, "serve", "--journal", "journal", "--cluster", "cluster.json"]


@pytest.fixture
def serve(tmp_path):
    """Runs a script to its end."""

    def to_end(text, *flags, prefix=(), **options):
        command = [*prefix, *SERVE, *flags, "--", "sh", "-c", text]
        return run(*command, cwd=tmp_path, env=ON_PATH, **options)

    return to_end


@pytest.fixture
def start(tmp_path):
    """Starts a script in a session of its own. Its stdin and stderr are pipes with no buffer."""
    with contextlib.ExitStack() as stack:

        def begin(text, *words):
            process = subprocess.Popen(
                [*SERVE, "--", "sh", "-c", text, "sh", *map(str, words)],
                cwd=tmp_path,
                env=os.environ | ON_PATH,
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield begin


def read_marks(process, count):
    """Reads stderr until `count` lines have started with @, and returns those."""
    marks, others = [], []
    while len(marks) < count:
        assert select.select([process.stderr], [], [], PATIENCE)[0], others
        line = process.stderr.readline()
        assert line, others
        assert b"Sanitizer" not in line
        (marks if line.startswith(b"@") else others).append(line.strip())
    return marks


def rest_of_errors(process):
    errors = process.communicate(timeout=PATIENCE)[1]
    assert b"Sanitizer" not in errors, errors
    return errors


# Each result names the two runs that made it, so a second result for a job differs from the first.
PIPELINE = """exec 3<&0
echo @start >&2
rchan put jobs --close <&3 &
rchan work jobs halves -j 2 -- sh -c 'echo "@first $1" >&2; echo "$1 $RCHAN_RUN"' sh &
rchan work halves done -j 2 -- sh -c 'echo "@second ${1% *}" >&2; echo "$1 $RCHAN_RUN"' sh &
rchan take done >>"out.$1" && wait"""


def test_a_pipeline_whose_master_is_killed_again_and_again_gives_each_result_once(tmp_path, start):
    """Each run gets some more inputs, and no end of them, so it cannot finish before its kill. The
    next run starts at once, while the guests of the last are still dying."""
    kills, new_jobs, slots = 15 if SANITIZE else 100, 6, 2
    moments = random.Random(int(os.environ.get("TEST_SEED", "1")))
    runs = []
    for number in range(kills + 1):
        process = start(PIPELINE, number)
        jobs = range(new_jobs * (number + 1))
        process.stdin.write("".join(f"{it}\n" for it in jobs).encode())
        if number < kills:
            runs.append((process, read_marks(process, 1 + moments.randint(0, 2 * new_jobs))))
            process.kill()
    errors = rest_of_errors(process)
    assert process.returncode == 0, errors

    started_later = set(errors.splitlines())
    taken_later = (tmp_path / f"out.{kills}").read_text().splitlines()
    for number, (process, marks) in reversed([*enumerate(runs)]):
        marks += rest_of_errors(process).splitlines()
        assert process.returncode == -signal.SIGKILL
        for stage in (b"@first", b"@second"):
            started = [it for it in marks if it.startswith(stage)]
            assert len(started) == len(set(started))
            assert len(started_later.intersection(started)) <= 2 * slots
            started_later.update(started)
        out = tmp_path / f"out.{number}"
        taken = out.read_text().splitlines() if out.exists() else []
        repeated = [it for it in taken if it in taken_later]
        assert repeated == taken[len(taken) - len(repeated) :]
        assert len(taken) == len(set(taken))
        taken_later += taken
    assert sorted(int(it.split()[0]) for it in set(taken_later)) == [*jobs]
    assert [it.name for it in tmp_path.glob("journal*")] == ["journal"]


def test_a_finished_pipeline_does_nothing_when_it_is_run_again(serve):
    text = "seq 5 | rchan put jobs --close; rchan work jobs done -- echo; rchan take done"
    first, second = serve(text), serve(text)
    assert (first.stdout.split(), first.stderr) == ([*"12345"], "")
    assert not second.stdout
    assert second.stderr == (
        "rchan: left out 5 of 5 items, because an earlier run put them in 'jobs'; "
        "--again adds such items too\n"
    )


def test_two_works_that_fill_one_channel_resume_though_one_has_nothing_left(tmp_path, serve):
    """The second work starts only when the first has ended."""
    text = """rchan put a 1 --close; rchan put b 2 3 --close
              rchan work a done --joblog log -- echo"""
    serve(text + "; rchan take done >>out")
    began = time.time()
    done = serve(text + "; rchan work b done --joblog log -- echo; : >ended; rchan take done >>out")
    if (tmp_path / "ended").stat().st_mtime - began > 2 and "closed" in done.stderr:
        pytest.skip("this machine was too busy to start both works in the 2 s that serve allows")
    assert (tmp_path / "out").read_text().split() == [*"123"]
    assert "still has" not in done.stderr
    assert len((tmp_path / "log").read_text().splitlines()) == 1 + 3
    assert "the journal still has 1 item in 'b'" in serve("rchan put b 4").stderr


def test_take_repeats_only_the_batch_that_it_was_writing(tmp_path, serve, start):
    """The reader stops in the second batch, which is larger than the pipe."""
    batch, items = 4096, [f"{it:0100}" for it in range(10_000)]
    serve("rchan put done", input="\n".join(items))
    reader = f"head -c {101 * (batch + 1)} >first; echo @ >&2; exec sleep {PATIENCE}"
    process = start(f"rchan take done | {{ {reader}; }}")
    read_marks(process, 1)
    process.kill()
    assert (tmp_path / "first").read_text().split() == items[: batch + 1]
    assert serve("rchan close done; rchan take done").stdout.split() == items[batch:]


def test_equal_inputs_count_as_often_as_they_were_given(serve):
    def added(*puts):
        text = "".join(f"rchan put jobs {it}; " for it in puts)
        return "".join(serve(text + "rchan close jobs; rchan take jobs").stdout.split())

    assert added("a b", "a") == "aba"
    assert added("c a a", "a b") == "ca"
    assert added("a a a b c") == ""
    assert added("--again a d") == "ad"
    assert added("a a a d") == "d"
    assert added("1", "--json 1 '\"a\"'") == "11"
    assert serve("rchan put other a --close; rchan take other").stdout == "a\n"


def test_a_last_line_that_ends_with_a_block_is_an_input_if_no_signal_comes(serve):
    lines = "a\n" * 2047 + "bc"
    assert serve("rchan put jobs --close; rchan take jobs", input=lines).stdout == lines + "\n"


def test_a_full_channel_does_not_hold_up_the_inputs_that_are_left_out(serve):
    serve("seq 6 | rchan put jobs")
    done = serve("""seq 6 | rchan put jobs --capacity 2
        seq 7 9 | rchan put jobs --close &
        rchan work jobs done --capacity 1 -- echo &
        rchan take done && wait""")
    assert done.stdout.split() == [*"123456789"]


def test_jobs_that_were_given_up_wait_for_retry_failed(tmp_path, serve):
    text = """rchan put jobs a b --close
        rchan work jobs done --retries 0 -- sh -c 'echo $1 >>runs; ls $1' sh; rchan take done"""
    (tmp_path / "a").touch()
    first = serve(text, status=1)
    assert first.stdout == "a\n"
    assert '1 job was given up after 1 failed run: "b"' in first.stderr
    assert "--retry-failed" not in first.stderr
    (tmp_path / "b").touch()
    second = serve(text, status=1)
    assert not second.stdout
    assert "gave up 1 job of 'jobs'; `rchan serve --retry-failed` tries it again" in second.stderr
    assert serve("rchan take jobs --set-aside").stdout == "b\n"
    third = serve(text, "--retry-failed")
    assert third.stdout == "b\n"
    assert "gave up" not in third.stderr + serve(text).stderr
    assert (tmp_path / "runs").read_text().split() == [*"abb"]


@pytest.mark.parametrize(
    ("how", "whom"),
    [
        (signal.SIGTERM, "parents first"),
        (signal.SIGTERM, "children first"),
        (signal.SIGTERM, "only serve"),
        (signal.SIGKILL, "parents first"),
        (signal.SIGKILL, "all but serve"),
    ],
)
def test_a_signal_that_ends_the_run_gives_up_no_job(tmp_path, serve, start, how, whom):
    """A scheduler signals every process at its time limit."""
    text = f"""seq 6 | rchan put jobs --close
        rchan work jobs done -j 3 --retries 0 -- sh -c '
            test -e go && exec echo $1; echo "@ $$" >&2; exec sleep {PATIENCE}' sh &
        rchan take done && wait"""
    process = start(text)
    jobs = [int(it.split()[1]) for it in read_marks(process, 3)]
    everyone = [*living_in_session(process.pid), *jobs]
    chosen = {
        "parents first": everyone,
        "children first": everyone[::-1],
        "only serve": [process.pid],
        "all but serve": [it for it in everyone if it != process.pid],
    }
    descriptors = [os.pidfd_open(it) for it in chosen[whom]]
    for descriptor in descriptors:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(descriptor, how)
        os.close(descriptor)
    rest_of_errors(process)
    (tmp_path / "go").touch()
    done = serve(text)
    assert sorted(done.stdout.split()) == [*"123456"]
    assert "gave up" not in done.stderr


def test_a_script_that_outlives_its_master_cannot_use_the_next(tmp_path, serve, start):
    """setsid keeps the watchdog from ending it."""
    late = "echo @ >&2; read line; rchan put jobs late --close; echo @ $? >&2"
    old = start(f"exec 3<&0; setsid sh -c '{late}' <&3 & wait")
    read_marks(old, 1)
    old.kill()
    new = start("echo @ >&2; read line; rchan put jobs new --close; rchan take jobs >out")
    read_marks(new, 1)
    assert b"the `rchan serve` of this script has ended" in rest_of_errors(old)
    assert (rest_of_errors(new), new.returncode) == (b"", 0)
    assert (tmp_path / "out").read_text() == "new\n"


def test_a_second_master_leaves_the_first_and_its_cluster_file_alone(tmp_path, serve):
    with Server(tmp_path, "--journal", "journal") as server:
        server.rchan("put jobs a")
        cluster = server.file.read_text()
        assert "in use by another master" in serve("touch ran", status=1).stderr
        assert (server.file.read_text(), (tmp_path / "ran").exists()) == (cluster, False)
        server.rchan("put jobs b")
        server.stop()
    assert serve("rchan take jobs -n 2").stdout == "a\nb\n"


def test_flags_that_need_a_file():
    assert "needs --journal" in run(RCHAN, "serve", "--retry-failed", status=2).stderr
    assert "name of a file" in run(RCHAN, "serve", "--journal", "", status=2).stderr


SMALL_FILES = ["sh", "-c", 'ulimit -f 1024; exec "$@"', "sh"]
MANY = "".join(f"{it:0100}\n" for it in range(20_000))


def test_a_journal_that_cannot_grow_fails_serve_and_loses_nothing(serve):
    """The script itself succeeds."""
    full = serve("rchan put jobs || true", prefix=SMALL_FILES, input=MANY, status=1)
    from_put, from_serve = full.stderr.splitlines()
    assert "cannot put in 'jobs'" in from_put
    assert from_serve.startswith("rchan: cannot write the journal 'journal'")
    resumed = serve("rchan put jobs --close; rchan take jobs", input=MANY)
    assert resumed.stdout == MANY
    assert "left out" in resumed.stderr


def test_a_journal_that_cannot_grow_fails_a_serve_that_has_no_script(tmp_path):
    with Server(tmp_path, "--journal", "journal", prefix=SMALL_FILES) as server:
        assert "journal" in server.rchan("put jobs", input=MANY, status=1).stderr
        assert "journal" in server.rchan("take jobs", status=1).stderr
        server.process.terminate()
        assert "cannot write the journal" in finish(server.process, 1)[1]


def test_a_pipeline_resumes_once_its_full_disk_has_room(tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "mount", "-ttmpfs", "none", tmp_path], check=False).returncode:
        pytest.skip("no mount namespace can be made")
    pipeline = """seq 100 | rchan put jobs --close
        rchan work jobs done -j 2 -- printf '%s %9999s' & rchan take done"""
    text = """mkdir disk; mount -t tmpfs -o size=300k none disk
        ! rchan serve --journal disk/journal -- sh -c "$1" >>out || exit
        mount -o remount,size=50m disk
        rchan serve --journal disk/journal -- sh -c "$1" >>out"""
    done = run(*unshare, "sh", "-ec", text, "sh", pipeline, cwd=tmp_path, env=ON_PATH)
    assert "the disk is full" in done.stderr
    assert sorted({*map(int, (tmp_path / "out").read_text().split())}) == [*range(1, 101)]


def test_take_does_not_append_to_part_of_an_item(tmp_path, serve):
    out = tmp_path / "out"
    out.write_text("a\n" * 2047 + "lo")
    text = "rchan put done long --close; rchan take done >>out"
    assert "ends with part of an item" in serve(text, status=1).stderr
    run("sed", "-i", "$d", out)
    serve(text)
    assert out.read_text() == "a\n" * 2047 + "long\n"
    out.write_text("a label: ")
    serve("rchan put done b; rchan take done -n 1 >>out")
    assert out.read_text() == "a label: b\n"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_take_leaves_only_whole_items_in_a_pipe(tmp_path, how):
    items = [f"{it:0100}" for it in range(2000)]
    with Server(tmp_path, "--journal", "journal") as server:
        server.rchan("put done --close", input="\n".join(items))
        take = server.start(RCHAN, "take", "done")
        assert select.select([take.stdout], [], [], PATIENCE)[0]
        take.send_signal(how)
        wait_for(lambda: take.poll() is not None)
        written, rest = take.stdout.read().split(), server.lines("take done")
        assert written == items[: len(written)]
        assert rest == items[len(written) if how == signal.SIGTERM else 0 :]
