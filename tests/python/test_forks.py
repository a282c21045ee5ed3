"""A function that forks: its child ends with it, and leaves the cluster alone."""

import textwrap

import pytest
from support import PATIENCE, run

QUIET = {"PYTHONWARNINGS": "ignore"}  # Python 3.12 warns of a fork in a process with threads.


@pytest.mark.parametrize("workers", [0, 1])
def test_the_child_ends_when_its_function_does(program, tmp_path, workers):
    command = program(f"""
        import atexit, os, sys
        @rchan.register
        def job(ending, jobs):
            lease = jobs.lease()
            if child := os.fork():
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                lease.done()
                return [lease.attempt, status]
            atexit.register(print, "atexit ran")
            if ending != "return":
                exec(ending)

        if __name__ == "__main__":
            rchan.addprocs({workers})
            jobs = rchan.Channel()
            for it in sys.argv[1:]:
                jobs.put(0)
                print(*rchan.remotecall_fetch(rchan.workers()[0], job, it, jobs), flush=True)
            jobs.put_many(range(6))
            print(rchan.pmap(job, ["return"] * 6, [jobs] * 6, batch_size=3) == [[1, 0]] * 6)
        """)
    endings = {"return": 0, "sys.exit()": 0, "exit(7)": 7, "sys.exit('words')": 1, "1 / 0": 1,
               "jobs.close()": 1}  # fmt: skip
    done = run(*command, *endings, cwd=tmp_path, env=QUIET)
    assert done.stdout.splitlines() == [*(f"1 {it}" for it in endings.values()), "True"]
    for said in ("words", "ZeroDivisionError", "rchan.Invalid: rchan was running when"):
        assert done.stderr.count(said) == 1


USES = {
    "pool": """
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return sum(pool.map(square, range(n)))
        """,
    "executor": """
        with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            return sum(pool.map(square, range(n)))
        """,
    "process": """
        child = multiprocessing.get_context("fork").Process(target=square, args=[n])
        child.start(), child.join()
        return 14 + child.exitcode
        """,
    "subprocess": """
        return int(subprocess.check_output(["echo", "14"], preexec_fn=os.getpid))
        """,
}


@pytest.mark.parametrize("use", USES)
def test_a_function_can_start_processes_of_its_own(program, tmp_path, use):
    body = textwrap.indent(textwrap.dedent(USES[use]), " " * 12)
    command = program(f"""
        import multiprocessing, os, subprocess, threading
        from concurrent.futures import ProcessPoolExecutor
        def square(x):
            return x * x
        @rchan.register
        def job(n):
            threading.current_thread()  # as logging does
            {body}
        if __name__ == "__main__":
            rchan.addprocs(1)
            print(rchan.pmap(job, [4, 4]))
        """)
    done = run(*command, cwd=tmp_path, env=QUIET)
    assert (done.stdout, done.stderr) == ("[14, 14]\n", "")


def test_the_child_of_a_guest_leaves_its_lease_alone(program, server):
    command = program("""
        import os, sys, warnings
        warnings.simplefilter("ignore")
        jobs = rchan.channel("jobs")
        jobs.put(1)
        lease = jobs.lease()
        if not os.fork():
            sys.exit(0)
        print(os.wait()[1], jobs.isready())
        lease.done()
        """)
    assert server.run(*command).stdout == "0 False\n"


def test_a_child_does_not_hide_the_end_of_its_master(program, server):
    command = program("""
        import os, signal, sys
        rchan.addprocs(0, cluster="mine.json")
        if sys.argv[1:] == ["fork"]:
            if os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
            print("forked", flush=True)
            open("gate").read()
        """)
    run("mkfifo", server.folder / "gate")
    master = server.start("env", "-u", "RCHAN_CLUSTER", *command, "fork")
    assert master.stdout.readline() == "forked\n"
    master.wait(PATIENCE)
    try:
        server.run("env", "-u", "RCHAN_CLUSTER", *command)  # It may replace only a stale file.
    finally:
        (server.folder / "gate").write_text("")
