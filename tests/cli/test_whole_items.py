"""Short of memory or of disk, a command passes on all of its data or fails."""

import bisect
import json

import pytest
from support import BUILD, PATIENCE, RCHAN, SANITIZE, run, save_uneven

MIB = 1 << 20
SIZE = 16 * MIB
needs_cap = pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer cannot run under ulimit -v")


def capped(server, mib, text):
    """One arena keeps the address space that a guest needs the same from run to run."""
    command = f"ulimit -v {mib * 1024}; export MALLOC_ARENA_MAX=1; {text}"
    process = server.start("sh", "-c", command)
    errors = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, errors


@pytest.fixture
def least(server):
    """The MiB of address space in which a guest can work on small items, with some to spare."""

    def fits(mib):
        return not capped(server, mib, "rchan put probe a")[0]

    return bisect.bisect(range(1024), False, key=fits) + 12


def caps(least):
    return range(least, least + 6 * SIZE // MIB, 8)


@needs_cap
@pytest.mark.parametrize("flag", ["", "--json"])
def test_take_writes_an_item_whole_or_leaves_it(server, least, flag):
    items = ["before", "null" * (SIZE // 4), "after"]
    lines = "".join(f"{json.dumps(it) if flag else it}\n" for it in items)
    server.rchan("put jobs --close", input="\n".join(items))
    failures = 0
    for cap in [least] * 3 + [*caps(least), 4096]:
        status, errors = capped(server, cap, f"rchan take jobs {flag} >>out")
        if not status:
            break
        assert "memory" in errors
        assert (server.folder / "out").read_text() == lines[: lines.index("\n") + 1]
        failures += 1
    assert failures > 3  # more than a job's attempts
    is_whole = (server.folder / "out").read_text() == lines
    assert is_whole


@needs_cap
@pytest.mark.parametrize("flag", ["", "--json"])
@pytest.mark.parametrize("command", ["put", "work"])
def test_put_and_work_pass_on_a_whole_item_or_none(server, least, command, flag):
    line = f'"{"x" * SIZE}"\n'
    (server.folder / "line").write_text(line)
    statuses = set()
    for cap in [*caps(least)[::2], 4096]:
        if command == "put":
            text = f"rchan put out{cap} --close {flag} <line"
        else:
            server.rchan(f"put in{cap} --close a")
            text = f"rchan work in{cap} out{cap} {flag} -- sh -c 'cat line'"
        status, errors = capped(server, cap, text)
        is_right = server.rchan(f"take out{cap} {flag}", status=status).stdout == line * (
            not status
        )
        assert is_right
        assert not status or "no memory" in errors
        statuses.add(status)
        if not status:
            break
    assert statuses == {0, 1}


@needs_cap
@pytest.mark.parametrize("endless", ["yes", "trap '' PIPE TERM; yes; sleep 600"])
def test_endless_output_fails_its_job_and_no_other(server, least, endless):
    (server.folder / "job").write_text(f'[ "$1" = endless ] || exec echo "$1"; {endless}')
    server.rchan("put jobs --close a endless b")
    status, errors = capped(server, least + 64, "rchan work jobs done -- sh job")
    assert status == 1
    assert 'run 1 of the job "endless" failed: its output was refused' in errors
    assert "run 2" not in errors
    assert "after 1 failed run:" in errors
    assert server.lines("take jobs --set-aside") == ["endless"]
    assert server.lines("take done", status=1) == ["a", "b"]


@needs_cap
def test_a_job_whose_memory_another_job_holds_is_run_again(server, least):
    (server.folder / "job").write_text(f"""
        if [ "$1" = holder ]; then
            head -c {SIZE} /dev/zero; touch holding
            until [ -s tried ] && ! kill -0 $(cat tried) 2>/dev/null; do sleep 0.01; done
        elif [ ! -e tried ]; then
            until [ -e holding ]; do sleep 0.01; done
            echo $$ >tried; yes
        fi""")
    server.rchan("put jobs --close holder other")
    status, errors = capped(server, least + 96, "rchan work jobs done -j 2 -- sh job")
    assert 'run 1 of the job "other" failed: its output was refused' in errors
    assert status == 0


@needs_cap
def test_a_work_with_no_memory_for_a_job_keeps_it_and_ends_the_scripts_take(server, least):
    text = f"""head -c {4 * SIZE} /dev/zero | tr '\\0' x | rchan put jobs --close
        (ulimit -v {least * 1024}; MALLOC_ARENA_MAX=1 exec rchan work jobs done -- echo) &
        rchan take done 2>&1 || rchan take jobs | wc -c"""
    error, size = server.lines("serve --cluster inner.json -- sh -c", text)
    assert "no memory" in error
    assert int(size) == 4 * SIZE + 1


def test_a_large_item_that_fills_the_disk_stays_with_those_after_it(server):
    server.rchan("put jobs --close", input=f"a\n{'x' * 4 * MIB}\nb")
    assert (
        "too large"
        in server.run("sh", "-c", "ulimit -f 4096; rchan take jobs >out", status=1).stderr
    )
    assert [*map(len, server.lines("take jobs"))] == [4 * MIB, 1]


@pytest.mark.parametrize(
    "words",
    [
        "--help",
        "--man",
        "take --help",
        "write new --shape 4,2",
        "inspect in",
        "inspect in --json",
        "load in --device cpu --workers 0",
        "load in --device cpu --workers 0 --json",
        "doctor --device cpu",
        "doctor --device cpu --json",
        "serve --cluster other.json",
        "status",
        "status --json",
        "status --watch",
        "status --watch --json",
    ],
)
def test_a_full_stdout_is_a_failure(server, words):
    save_uneven(server.folder / "in", 2)
    text = f"RCHAN_SERVING=$RCHAN_CLUSTER rchan {words} >/dev/full"
    assert "stdout: No space left" in server.run("sh", "-c", text, status=1).stderr


def test_a_page_that_cannot_be_written_whole_leaves_no_file(tmp_path):
    run(BUILD / "examples/lesson1", env={"RCHAN_TRACE": str(tmp_path / "traces")})
    text = 'ulimit -f 8; "$0" trace traces -o page.html'
    assert "too large" in run("sh", "-c", text, RCHAN, cwd=tmp_path, status=1).stderr
    assert [it.name for it in tmp_path.iterdir()] == ["traces"]
