"""rchan.journal and Channel.put_inputs: running the same script again resumes it."""

import json
import re
import signal

import pytest
from served import ON_PATH, Server
from support import PATIENCE, RCHAN, run

SWEEP = """
    import os, signal, sys

    rchan.journal("journal")

    @rchan.register
    def do_jobs(jobs, results):
        for lease in jobs.leases():
            with lease:
                lease.reply(results, [lease.value, os.getpid()])

    if __name__ == "__main__":
        jobs, results = rchan.channel("jobs"), rchan.channel("results")
        results.set_capacity(2)
        results.close_after(jobs)
        print(jobs.put_inputs(range(40)), flush=True)
        jobs.close()
        for worker in rchan.addprocs(2):
            rchan.remote_do(worker, do_jobs, jobs, results)
        for count, lease in enumerate(results.leases()):
            with lease:
                if count == 7:
                    exec(sys.argv[1])
                print(lease.value[0], flush=True)
"""


@pytest.mark.parametrize("workers", ["", "1"])
def test_a_script_resumes_however_it_ended(output_of, workers):
    endings = {
        "1 / 0": 1,
        "signal.raise_signal(signal.SIGINT)": -signal.SIGINT,
        "signal.raise_signal(signal.SIGKILL)": -signal.SIGKILL,
        "pass": 0,
    }
    runs = [
        [*map(int, output_of(SWEEP, ending, status=status, env={"RCHAN_WORKERS": workers}).split())]
        for ending, status in endings.items()
    ]
    assert [it[0] for it in runs] == [40, 0, 0, 0]
    assert sorted(job for it in runs for job in it[1:]) == [*range(40)]


def test_put_inputs_counts_what_it_adds(output_of):
    text = """
        import sys
        rchan.journal("journal")
        jobs = rchan.channel("jobs")
        added = jobs.put_inputs(it % 1500 for it in range(int(sys.argv[1])))
        print(added, jobs.length(), jobs.put_inputs([]), rchan.Channel().put_inputs("aa"))
        try:
            jobs.put_inputs(["new", object()])
        except TypeError as error:
            print(error.items_put)
    """
    assert output_of(text, 2000).split() == ["2000", "2000", "0", "2", "1"]
    assert output_of(text, 5000).split() == ["3000", "5001", "0", "2", "1"]


def test_inputs_from_the_shell_and_from_python_match(tmp_path, output_of):
    values = ["é", "", 7, -1, 2**40, 2.5, 1.0, None, True, [1, ["a"]], {"a": 1, "b": [0.1]}]
    serve = [RCHAN, "serve", "--journal", "journal", "--", "sh", "-c"]
    put = "rchan put jobs text; rchan put jobs --json"
    run(*serve, put, input="\n".join(map(json.dumps, values)), cwd=tmp_path, env=ON_PATH)
    text = f"""
        rchan.journal("journal")
        jobs = rchan.channel("jobs")
        print(jobs.put_inputs(["text", *{values}]), jobs.put_inputs(["7", b"text", 1]))
    """
    assert output_of(text) == "0 3\n"


def test_arrays_are_kept_and_matched(output_of):
    text = """
        import numpy as np, sys
        rchan.journal("journal")
        jobs = rchan.channel("jobs")
        large = np.arange(300_000.0).reshape(3, -1)
        items = [large, {"x": large[:, :2].astype("i2")}, large.reshape(-1, 3), large + 1]
        print(jobs.put_inputs(items[: int(sys.argv[1])]))
        if sys.argv[1] == "4":
            np.testing.assert_equal([jobs.take() for _ in items], items)
    """
    assert [output_of(text, 2), output_of(text, 4)] == ["2\n", "2\n"]


def test_items_that_were_set_aside_wait_for_retry_failed(output_of):
    text = """
        import sys
        rchan.journal("journal", retry_failed=len(sys.argv) > 1)
        jobs = rchan.channel("jobs")
        jobs.put_inputs(["bad"])
        print(jobs.length(), jobs.set_aside())
        while jobs.length():
            jobs.lease()
    """
    assert output_of(text) == "1 []\n"
    assert output_of(text) == "0 ['bad']\n"
    assert output_of(text, "retry") == "1 []\n"


@pytest.mark.parametrize(
    ("before", "call", "error"),
    [
        ("rchan.channel('a')", "rchan.journal('journal')", "Invalid: open the journal before"),
        ("rchan.journal('journal')", "rchan.journal('other')", "Invalid: .* is open already"),
        ("rchan.journal('journal')", "rchan.connect()", "Invalid: connect must be"),
        ("rchan.journal('journal')", "rchan.channel('a').put(rchan.Future())", "Unsupported: "),
        ("pass", "rchan.journal(__file__)", "IOFailed: .* is not a journal"),
    ],
)
def test_refusals(tmp_path, program, before, call, error):
    errors = run(*program(f"{before}\n{call}"), cwd=tmp_path, status=1).stderr
    assert re.match(f"rchan.{error}", errors.splitlines()[-1])
    assert not [*tmp_path.glob("journal-*")]


def test_a_second_master_is_refused(tmp_path, program):
    with Server(tmp_path, "--journal", "journal"):
        errors = run(*program("rchan.journal('journal')"), cwd=tmp_path, status=1).stderr
    assert "rchan.Timeout: the journal 'journal' is in use by another master" in errors


def test_a_script_with_a_journal_is_never_a_guest(tmp_path, server, program):
    command = program("rchan.journal('journal'); rchan.channel('jobs').put(1)")
    assert "belongs to a master that is running" in server.run(*command, status=1).stderr
    served = run(RCHAN, "serve", "--", *command, cwd=tmp_path, status=1)
    assert "only a master can have a journal" in served.stderr
    server.process.kill()
    server.process.wait(PATIENCE)
    server.run(*command)


def test_a_journal_that_cannot_grow_fails_the_script_and_loses_nothing(tmp_path, program):
    command = program("""
        rchan.journal("journal")
        jobs = rchan.channel("jobs")
        try:
            print(jobs.put_inputs(f"{it:0100}" for it in range(20_000)), jobs.length())
        except rchan.IOFailed as error:
            print(error.items_put)
    """)
    full = run("sh", "-c", 'ulimit -f 1024; exec "$@"', "sh", *command, cwd=tmp_path, status=1)
    assert full.stderr.startswith("rchan: cannot write the journal")
    assert len(full.stderr.splitlines()) == 1
    assert int(full.stdout) > 0
    assert run(*command, cwd=tmp_path).stdout == f"{20_000 - int(full.stdout)} 20000\n"
