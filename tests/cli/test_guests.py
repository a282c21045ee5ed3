"""Outside programs that connect to a cluster, leave it, die and are evicted."""

import json
import signal
from pathlib import Path

import pytest
from hosts import Master
from served import Server, finish, script
from support import PATIENCE, RCHAN, SANITIZE, run, wait_for
from test_work import await_runs, start_waiting

ELSEWHERE = ["env", "RCHAN_HOSTNAME=elsewhere"]


def waiting_take(server, *prefix):
    server.rchan("put idle first")
    take = server.start(*prefix, RCHAN, "take", "idle")
    assert take.stdout.readline() == "first\n"
    return take


@pytest.mark.parametrize("prefix", [[], ELSEWHERE], ids=["here", "by TCP"])
@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_a_guest_hears_of_the_masters_end(tmp_path, prefix, end):
    with Server(tmp_path, env={"RCHAN_FAILURE_TIMEOUT": "3"}) as server:
        take = waiting_take(server, *prefix)
        server.process.send_signal(end)
        assert "has ended" in finish(take, 1)[1]


def test_a_stopped_guest_is_shut_out_and_has_no_effect(tmp_path):
    with Server(tmp_path, env={"RCHAN_FAILURE_TIMEOUT": "3"}) as server:
        server.rchan("put jobs a --close")
        stopped = start_waiting(server)
        await_runs(server, "a", 1)
        stopped.send_signal(signal.SIGSTOP)
        server.rchan("work jobs done -- echo second")
        (tmp_path / "go").touch()
        stopped.send_signal(signal.SIGCONT)
        assert "evicted this guest" in finish(stopped, 1)[1]
        assert server.lines("take done") == ["second a"]
        server.stop()


def test_a_stopped_guest_does_not_keep_the_master(server):
    take = waiting_take(server)
    take.send_signal(signal.SIGSTOP)
    server.stop()
    take.send_signal(signal.SIGCONT)
    finish(take, 1)


def test_guests_are_not_workers_and_take_no_ids(tmp_path):
    file = tmp_path / "cluster.json"
    with Master([], f"--workers 1 --cluster {file}") as master:
        assert master.ask("workers") == 1
        for words in ("put jobs a", "take jobs -n 1"):
            run(RCHAN, *words.split(), env={"RCHAN_CLUSTER": str(file)})
        assert master.ask("workers") == 1
    assert not master.errors


def test_a_loop_of_guests_leaves_nothing_behind(server):
    def descriptors():
        return len([*Path(f"/proc/{server.process.pid}/fd").iterdir()])

    count = 30 if SANITIZE else 100
    take = waiting_take(server)
    before = descriptors()
    loop = f"for it in $(seq {count}); do rchan put idle $it; done"
    server.run("sh", "-ec", f"{loop} & {loop} & {loop}; wait", timeout=4 * PATIENCE)
    wait_for(lambda: descriptors() <= before + 2)
    server.rchan("close idle")
    assert sorted(map(int, take.stdout)) == sorted([*range(1, count + 1)] * 3)
    finish(take)


@pytest.mark.parametrize(
    ("change", "why"), [({"protocol": 1}, "protocol 1"), ({"secret": "0" * 64}, "secret")]
)
def test_a_file_that_does_not_fit_is_refused(server, change, why):
    other = server.folder / "other.json"
    other.write_text(json.dumps(json.loads(server.file.read_text()) | change))
    assert why in run(RCHAN, "put", "a", "b", env={"RCHAN_CLUSTER": str(other)}, status=1).stderr


def test_what_a_script_leaves_running_is_told():
    text = "rchan put a b; rchan take a >&2 & rchan put a c --capacity 0"
    assert "the cluster has ended" in script(text).stderr
