"""Whole scripts: their workers, Ctrl-C, and a queue that three languages share."""

import json
import signal
import sys

import pytest
from served import finish, script
from support import BUILD, RCHAN, run

FUNCTION = """
import sys
@rchan.register
def where(n):
    print("hello", n)
    return [rchan.myid(), sys.argv[1:]]
"""


@pytest.mark.parametrize("guard", ["if __name__ == '__main__':", "if True:"])
def test_a_script_is_its_own_worker(output_of, guard):
    text = f"{FUNCTION}{guard} print(rchan.remotecall_fetch(rchan.addprocs(2)[1], where, 7))"
    lines = sorted(output_of(text, "a b").splitlines())
    assert lines == ["From worker 3: hello 7", "[3, ['a b']]"]


def test_a_module_that_is_run_and_rchan_run(program, tmp_path):
    program(f"{FUNCTION}print(rchan.remotecall_fetch(rchan.workers()[-1], where, 7))", "it.py")
    done = run(RCHAN, "run", "--workers", 2, sys.executable, "-m", "it", "x", cwd=tmp_path)
    assert "[3, ['x']]" in done.stdout


def test_a_worker_joins_by_the_cluster_file(program, server):
    command = program(f"""{FUNCTION}
print(rchan.addprocs(0, cluster="mine.json"), flush=True)
print(rchan.remotecall_fetch(rchan.addprocs(1, launcher="join", cluster="mine.json")[0], where, 1))
""")
    master = server.start("env", "-u", "RCHAN_CLUSTER", *command)
    assert master.stdout.readline() == "[]\n"
    assert "hello 1" in server.run(RCHAN, "run", "--join", "mine.json", *command, "y").stdout
    assert finish(master)[0] == "[2, ['y']]\n"


def test_functions_from_a_prompt_are_refused_with_the_way_out():
    text = "import rchan; rchan.register(abs); print(rchan.pmap(abs, [-1])); rchan.addprocs(1)"
    done = run(sys.executable, "-c", text, status=1)
    assert done.stdout == "[1]\n"
    assert "put them in a module" in done.stderr


@pytest.mark.parametrize(
    "wait",
    [
        "channel.take()",
        "rchan.Channel(0).put(1)",
        "rchan.Future().fetch()",
        "rchan.wait_any([rchan.Future(), rchan.remotecall(2, nap, 600)])",
        "any(map(full.put_pipelined, range(10**9)))",
        "full.put_pipelined(1); full.flush()",
        "rchan.remotecall_fetch(2, nap, 600)",
        "rchan.pmap(nap, [600])",
        "rchan.addprocs(1, launcher='join', cluster='mine.json')",
    ],
)
def test_waiting_answers_ctrl_c(program, server, wait):
    command = program(f"""
        import signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        nap = rchan.register(time.sleep)
        rchan.addprocs(1)
        channel, full = rchan.Channel(), rchan.Channel(1)
        full.put(0)
        try:
            threading.Timer(0.1, print, ["waiting"], dict(flush=True)).start()
            {wait}
        except KeyboardInterrupt:
            full.set_capacity(None)
            channel.put("still works")
            print(channel.take())
        """)
    process = server.start("env", "-u", "RCHAN_CLUSTER", *command)
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == ("still works\n", "")


def test_a_forked_child_is_refused_and_does_no_harm(output_of):
    text = """
        import os, sys, warnings
        warnings.simplefilter("ignore")
        channel = rchan.Channel(owner=rchan.addprocs(1)[0])
        if not os.fork():
            try:
                channel.put(1)
            except rchan.Invalid as error:
                del channel
                sys.exit(print(error))
        os.wait()
        print(channel.isready())
        """
    assert output_of(text).endswith("start method spawn\nFalse\n")


def test_c_python_and_the_shell_share_a_queue(program):
    """Each is given jobs until it has done one, and then all compete for the rest."""
    stage = program("""
        jobs, done = rchan.channel("jobs"), rchan.channel("done")
        for lease in jobs.leases():
            with lease:
                lease.reply(done, [lease.value, lease.value**2, "Python"])
        """)
    text = """
        "$1" & "$2" "$3" &
        rchan work jobs done --json -- sh -c 'echo "[$0, $(($0 * $0)), \\"shell\\"]"' &
        n=0; seen=
        for who in C Python shell; do
            until case $seen in *$who*) true;; *) false;; esac; do
                rchan put jobs --json $((n += 1)); it=$(rchan take done -n 1)
                seen=$seen$it; echo "$it"
            done
        done
        seq $((n + 1)) 500 | rchan put jobs --json --close; rchan take done; wait"""
    done = script(text, BUILD / "examples/queue_worker", *stage)
    results = [*map(json.loads, done.stdout.splitlines())]
    assert sorted(it[:2] for it in results) == [[n, n * n] for n in range(1, 501)]
    assert {it[2] for it in results} == {"C", "Python", "shell"}
    assert not done.stderr


def test_a_guest_shares_arrays_and_handles_and_leaves(program, server):
    first = program("""
        import numpy as np
        rchan.connect("cluster.json")
        rchan.channel("mail").put([np.arange(1 << 20), rchan.Channel(), rchan.Channel(owner=1)])
        print(rchan.myid(), rchan.workers(), rchan.pmap(rchan.register(abs), [-1]))
        """)
    assert server.run(*first).stdout == "1000001 [1000001] [1]\n"
    second = program("""
        try:
            rchan.connect("nosuch.json")
        except rchan.NotFound:
            rchan.connect()
        array, its_own, the_masters = rchan.channel("mail").take()
        print(array[-1], the_masters.isready(), rchan.gc_owned(1))
        its_own.take()
        """)
    done = server.run(*second, status=1)
    assert done.stdout == "1048575 False 2\n"
    assert "rchan.Died: the guest that it needs has gone" in done.stderr


def test_a_guest_calls_the_workers_and_is_given_no_work(program, server):
    command = program("""
        import sys
        @rchan.register
        def who(_):
            return rchan.myid()
        if sys.argv[1] == "guest":
            rchan.connect("mine.json")
            rchan.channel("news").put([rchan.workers(), rchan.pmap(who, [0, 0])])
            rchan.channel("end").take()
        else:
            print(rchan.addprocs(1, cluster="mine.json"), flush=True)
            print(rchan.channel("news").take(), {*rchan.pmap(who, range(99))}, rchan.addprocs(1))
            rchan.channel("end").put(0)
        """)
    master = server.start("env", "-u", "RCHAN_CLUSTER", *command, "master")
    assert master.stdout.readline() == "[2]\n"
    server.run(*command, "guest")
    assert finish(master) == ("[[2], [2, 2]] {2} [3]\n", "")


def test_the_shell_is_given_arrays_and_odd_numbers_whole(program, server):
    command = program("""
        import numpy as np
        rchan.channel("jobs").put_many([
            *(np.array([[0, 1], [1, 0]], it) for it in "?bBhHiIlL"), np.array(2**64 - 1),
            {"a": np.array([0.1, np.nan], "f4"), "<b>": [None, -np.inf, np.zeros((2, 0))]},
            np.array([1e300, np.inf]), np.nan, ["\\ufffd", "\\\\ufffd"],
        ])
        rchan.channel("jobs").close()
        """)
    printed = ["[[false, true], [true, false]]", *["[[0, 1], [1, 0]]"] * 8, str(2**64 - 1)]
    printed += ['{"a": [0.1, NaN], "<b>": [null, -Infinity, [[], []]]}', "[1e+300, Infinity]"]
    server.run(*command)
    server.rchan("work jobs done -- printf %s")
    assert server.lines("take done") == [*printed, "NaN", '["\ufffd", "\\\\ufffd"]']


@pytest.mark.parametrize(
    ("item", "why"),
    [
        ("[b'a']", "bytes"),
        ("{'a': rchan.channel('other')}", "a handle"),
        ("np.zeros(2, 'c8')", "an array of complex64"),
        ("np.ones(2, 'bfloat16')", "an array of bfloat16"),
        ("np.ones(2, 'float8_e5m2')", "an array of float8_e5m2"),
        ("np.zeros(2, '>i4')", "an array of"),
        ("{'\\udcff': 1}", "text that is not UTF-8"),
    ],
)
def test_what_the_shell_cannot_print_stays(program, server, item, why):
    imports = "ml_dtypes, numpy as np" if "float" in item else "numpy as np"
    put = f"import {imports}; rchan.channel('jobs').put_many(['a', {item}])"
    server.run(*program(put))
    assert server.lines("take jobs", status=1) == ["a"]
    for words in ("take jobs", "work jobs done -- echo"):
        assert f"no form for {why}" in server.rchan(words, status=1).stderr
    text = "print([rchan.channel('jobs').lease(0).attempt for _ in range(3)])"
    assert server.run(*program(text)).stdout == "[1, 2, 3]\n"
    assert len(server.lines("take jobs --set-aside")) == 1


@pytest.mark.parametrize(
    "use",
    [
        "rchan.channel('jobs')",
        "rchan.publish('jobs', own)",
        "rchan.remotecall_fetch(rchan.addprocs(1)[0], 'channel', 'jobs')",
    ],
)
def test_a_master_under_serve_is_given_no_private_names(program, use):
    command = program(f"rchan.register(rchan.channel); own = rchan.Channel(); {use}")
    assert "call rchan.connect() first" in script('"$@"', *command, status=1).stderr


def test_an_exported_cluster_is_connected_to_if_it_runs(program, server):
    late = program(
        """
        try:
            rchan.load("shards")
        except rchan.Invalid as error:
            print(error)
        rchan.channel("jobs")
        """,
        "late.py",
    )
    done = server.run(*late, status=1)
    assert "RCHAN_CLUSTER" in done.stdout
    assert "rchan.connect() first" in done.stdout
    assert "rchan.connect() first" in done.stderr
    command = program("rchan.channel('jobs').put('a'); print(rchan.myid() == 1)")
    assert server.run(*command).stdout == "False\n"
    assert server.lines("take jobs -n 1") == ["a"]
    server.process.kill()
    finish(server.process, -signal.SIGKILL)
    assert server.run(*command).stdout == "True\n"


@pytest.mark.parametrize("first", ["rchan.connect()", "os.environ.pop('RCHAN_CLUSTER')"])
def test_daemon_threads_end_quietly(program, server, first):
    command = program(f"""
        import atexit, os, threading
        atexit.register(lambda: [it.join() for it in threads])  # after rchan's own
        {first}
        waits = [rchan.Channel().take, rchan.Future().fetch, rchan.channel("jobs").lease]
        threads = [threading.Thread(target=it, daemon=True) for it in waits]
        for it in threads:
            it.start()
        """)
    assert not server.run(*command).stderr
