"""A master that has more guests or items than it has descriptors or memory for."""

import json
import resource
import subprocess
from pathlib import Path

import pytest
from served import Server, finish
from support import BUILD, PATIENCE, RCHAN, ROOT, SANITIZE, run, wait_for
from test_status import running

ELSEWHERE = ["env", "RCHAN_HOSTNAME=elsewhere"]
MIB = 1 << 20

needs_plain_build = pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer has its own allocator")

# A channel packs items of this size. It would take tens of millions of one-byte items to fill it.
SMALL = 100


def start_takers(server, count, *prefix):
    """Returns the shell that runs them. Each adds a line to `out` or to `errors` as it ends."""
    (server.folder / "errors").touch()
    loop = f'for it in $(seq {count}); do "$@" take herd -n 1 >>out 2>>errors & done; wait'
    return server.start("sh", "-c", loop, "sh", *prefix, RCHAN)


def limit_memory(server, headroom):
    pages = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[0])
    limit = pages * resource.getpagesize() + headroom
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))


def lines_of(path):
    return path.read_text().splitlines()


@pytest.mark.parametrize("prefix", [[], ELSEWHERE], ids=["here", "by TCP"])
def test_guests_past_the_descriptors_are_refused_and_the_rest_are_served(tmp_path, prefix):
    count = 60
    with Server(tmp_path, prefix=["prlimit", "--nofile=128"]) as server:
        server.rchan("put kept precious")
        putter = server.start(RCHAN, "put", "herd")
        putter.stdin.write("first\n")
        putter.stdin.flush()
        assert server.lines("take herd -n 1") == ["first"]

        takers = start_takers(server, count, *prefix)
        wait_for(lambda: len(lines_of(tmp_path / "errors")) >= count // 3)
        putter.stdin.write("item\n" * count)
        finish(putter)
        finish(takers)

        refusals, served = lines_of(tmp_path / "errors"), lines_of(tmp_path / "out")
        assert all("descriptors" in it and "ulimit -n" in it for it in refusals), refusals
        assert served == ["item"] * (count - len(refusals))
        assert len(served) >= 5
        assert server.lines("take kept -n 1") == ["precious"]
        server.stop()


def test_a_herd_of_guests_all_get_through(server):
    count = 30 if SANITIZE else 200
    takers = start_takers(server, count)
    server.rchan("put herd", *range(count))
    finish(takers)
    assert lines_of(server.folder / "errors") == []
    assert sorted(map(int, lines_of(server.folder / "out"))) == [*range(count)]


def fill_and_drain(server, channel, size):
    """Puts items of that size until one is refused, takes them all, and returns their number."""
    (server.folder / "line").write_text("x" * size + "\n")
    flood = 'yes "$(cat line)"' if size < 10_000 else "while cat line; do :; done"
    error = server.run("sh", "-c", f"{flood} | rchan put {channel}", status=1).stderr
    assert "memory for" in error
    count = int(error.split("after ")[1].split()[0])
    assert json.loads(server.rchan("status --json").stdout)["dead"] == []
    server.rchan("close", channel)
    taken = server.run("sh", "-c", f"rchan take {channel} | wc -lc").stdout
    assert taken.split() == [str(count), str(count * (size + 1))]
    return count


@needs_plain_build
def test_a_put_past_the_memory_is_refused_and_taking_makes_room_again(tmp_path):
    with Server(tmp_path, prefix=["prlimit", f"--as={200 * MIB}"]) as server:
        sizes = [SMALL, 3000, 20 * MIB, 3 * MIB, 3000, SMALL]
        counts = [fill_and_drain(server, f"c{i}", size) for i, size in enumerate(sizes)]
        assert counts[-1] > counts[0] / 2 > 100_000
        assert counts[-2] > counts[1] / 2 > 5000
        server.stop()


@needs_plain_build
@pytest.mark.parametrize("size", [SMALL, 3000])
def test_jobs_that_have_filled_the_memory_can_be_done(tmp_path, size):
    with Server(tmp_path, prefix=["prlimit", f"--as={150 * MIB}"]) as server:
        server.run("sh", "-c", f"yes {'x' * size} | rchan put jobs", status=1)
        work = server.start(RCHAN, "work", "jobs", "done", "-j", "4", "--", "echo", "done")
        assert server.lines("take done -n 200") == [f"done {'x' * size}"] * 200
        server.stop()
        finish(work, 1)


@needs_plain_build
def test_many_puts_at_once_past_the_memory_lose_nothing(tmp_path):
    with Server(tmp_path, prefix=["prlimit", f"--as={150 * MIB}"]) as server:
        floods = f"for it in $(seq 60); do yes {'x' * SMALL} | rchan put items & done; wait"
        errors = server.run("sh", "-c", floods).stderr.splitlines()
        assert len(errors) == 60
        assert all("memory" in it for it in errors), errors
        confirmed = sum(int(it.split("after ")[1].split()[0]) for it in errors if "after " in it)
        server.rchan("close items")
        assert int(server.run("sh", "-c", "rchan take items | wc -l").stdout) >= confirmed > 0
        server.stop()


@needs_plain_build
def test_an_item_that_would_leave_no_memory_for_takers_is_refused(server):
    server.rchan("put items precious")
    limit_memory(server, 60 * MIB)
    error = server.rchan("put items", input="x" * (55 * MIB), status=1).stderr
    assert "out of memory for more items" in error
    assert server.lines("take items -n 1") == ["precious"]


@needs_plain_build
def test_a_guest_is_told_that_the_master_has_no_memory_for_it(server):
    server.rchan("put kept precious")
    limit_memory(server, 3 * MIB)
    assert "another guest: it is out of memory" in server.rchan("take kept", status=1).stderr
    limit_memory(server, 100 * MIB)
    assert server.lines("take kept -n 1") == ["precious"]


@needs_plain_build
@pytest.mark.parametrize(
    ("option", "limits", "causes"),
    [
        ("nofile", range(8, 64), ("ulimit -n", "open files")),
        ("as", range(40 * MIB, 400 * MIB, 6 * MIB), ("memory",)),
    ],
    ids=["descriptors", "memory"],
)
def test_a_guest_that_is_short_itself_says_so(server, option, limits, causes):
    outcomes = set()
    for limit in limits:
        command = ["prlimit", f"--{option}={limit}", RCHAN, "put", "jobs", "a"]
        options = {"env": server.env, "capture_output": True, "text": True, "timeout": PATIENCE}
        done = subprocess.run(["/usr/bin/env", *command], check=False, **options)
        outcomes.add(done.returncode)
        assert not done.returncode or any(it in done.stderr for it in causes), (limit, done.stderr)
        assert "To start a cluster" not in done.stderr
    assert outcomes == {0, 1}


@pytest.fixture
def halting(tmp_path):
    """A prefix for a master whose core halts once a guest has left. That is when the core first
    calls reallocarray, which here fails on any thread but the main one."""
    source, library = tmp_path / "failing.c", tmp_path / "failing.so"
    source.write_text("""
        #include <stdlib.h>
        #include <unistd.h>
        void *reallocarray(void *old, size_t count, size_t size) {
            return gettid() == getpid() ? realloc(old, count * size) : NULL;
        }""")
    run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library)
    return ["env", f"LD_PRELOAD={library}"]


@needs_plain_build
def test_a_serve_that_halts_says_why_and_exits(tmp_path, halting):
    with Server(tmp_path, prefix=halting) as server:
        server.rchan("put a b")
        assert "ran out of memory" in finish(server.process, 1)[1]
    assert not server.file.exists()

    script = ["sh", "-c", '"$0" put a b; exec sleep 1000', RCHAN]
    assert "ran out of memory" in run(*halting, RCHAN, "serve", "--", *script, status=1).stderr


@needs_plain_build
def test_a_program_that_has_halted_tells_its_guests_why(tmp_path, halting):
    source, program, file = tmp_path / "idle.c", tmp_path / "idle", tmp_path / "cluster.json"
    source.write_text("""
        #include <rchan/rchan.h>
        #include <unistd.h>
        int main(int argc, char **argv) { return rchan_init(argc, argv) || pause(); }""")
    library = [BUILD / "librchan.so", f"-Wl,-rpath,{BUILD}"]
    run("cc", f"-I{ROOT}/include", source, "-o", program, *library)
    with running(file, *halting, program):
        env = {"RCHAN_CLUSTER": str(file)}
        run(RCHAN, "put", "a", "b", env=env)
        assert "ran out of memory" in run(RCHAN, "take", "none", env=env, status=1).stderr
