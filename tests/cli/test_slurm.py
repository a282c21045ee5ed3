"""Clusters under a real slurmctld, slurmd and munge."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import zlib
from pathlib import Path

import pytest
from hosts import (
    AS_ROOT,
    SHELL,
    Master,
    Sweep,
    cores,
    expect_host_without_program_named,
    expect_hosts_logged,
    expect_jobs_done,
    expect_killed_worker_s_jobs_redone,
    expect_master_s_end_to_end_all,
    expect_nothing_left,
    expect_secret_hidden,
    expect_timeouts_end_jobs,
    needs,
    network,
)
from support import BUILD, RCHAN, ROOT, SANITIZE, TEST_GPU, save_uneven, signal_all, wait_for

needs("munged", "slurmctld", "slurmd", "srun")

HAS_MPI = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")

SETTINGS = """ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir=/run/slurmd
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node[1-2] CPUs=64 RealMemory=1000 Gres=gpu:a:3,gpu:b:1
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def all_hosts(tmp_path_factory):
    """Any four devices can pass for GPUs with Slurm."""
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(SETTINGS.format(folder))
    devices = zip("aaab", ("full", "null", "random", "zero"))
    lines = [f"Name=gpu Type={kind} File=/dev/{name}\n" for kind, name in devices]
    (folder / "gres.conf").write_text("".join(lines))
    (folder / "munge.key").write_bytes(os.urandom(128))
    with network(folder) as hosts, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [
            f"--{it}={folder}/munge.{it.split('-')[0]}"
            for it in ("key-file", "socket", "pid-file", "seed-file")
        ]
        hosts[0].start_daemon("munged", "--foreground", "--force", *files)
        wait_for((folder / "munge.socket").exists)
        hosts[0].start_daemon("slurmctld", "-D", "-i")
        hosts[0].await_port(6817)
        for node in hosts[1:3]:
            node.start_daemon("slurmd", "-D")
        wait_for(lambda: hosts[0].sh("sinfo -h -o '%D %T'") == "2 idle\n")
        yield hosts


@pytest.fixture
def head(all_hosts):
    yield all_hosts[0]
    expect_nothing_left(all_hosts)


def allocation(head, flags):
    return [*head.enter, "salloc", "--quiet", "--nodes=2", *flags.split()]


def test_jobs_example(head):
    command = [RCHAN, "run", "--launcher", "srun", BUILD / "examples/jobs"]
    expect_jobs_done(head.run("salloc", "--nodes=2", "--ntasks=4", *command).stdout, 4)


@pytest.mark.parametrize(
    ("flags", "each"), [("--ntasks-per-node=3", 3), ("--gpus-per-node=2", 2), ("", 1)]
)
def test_it_takes_its_workers_from_the_allocation(head, flags, each):
    words = ["a b", 'it\'s "$x"', ""]
    with Master(allocation(head, flags), "--launcher srun", *words) as master:
        wanted = [(node, rank) for node in ("node1", "node2") for rank in range(each)]
        assert sorted(master.places()) == wanted
        described = master.ask("describe 2")
    assert (described[4], described[6]) == ("0,1" if "gpus" in flags else "", words)


def gpus_by_node(master):
    """For each worker, its node and how many GPUs it sees."""
    described = [master.ask(f"describe {2 + i}") for i in range(master.ask("workers"))]
    return sorted((it[0], len(re.findall(r"\d+", it[4]))) for it in described)


FOUR_AND_ONE = [("node1", 4)] * 4 + [("node2", 1)]
TWO_AND_TWO = [("node1", 2)] * 2 + [("node2", 2)] * 2
FOUR_AND_FOUR = [("node1", 4)] * 4 + [("node2", 4)] * 4


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--gpus=5", FOUR_AND_ONE),
        ("--gpus=5 --ntasks=5", FOUR_AND_ONE),
        ("--gpus=5 --ntasks=5 --gpus-per-task=1", [("node1", 1)] * 4 + [("node2", 1)]),
        ("--gpus=a:4", [("node1", 3)] * 3 + [("node2", 1)]),
        ("--gpus=8", FOUR_AND_FOUR),
        ("--gpus=8 --cpus-per-task=2", FOUR_AND_FOUR),
        ("--gres=gpu:2", TWO_AND_TWO),
        ("--gres=gpu:2 --exclusive", TWO_AND_TWO),
        ("--gres=gpu:a:1,gpu:b:1", TWO_AND_TWO),
        ("--gpus-per-node=a:3,b:1", FOUR_AND_FOUR),
    ],
)
def test_each_gpu_gets_a_worker_however_it_was_asked_for(head, flags, wanted):
    with Master(allocation(head, flags), "--launcher srun") as master:
        assert gpus_by_node(master) == wanted
        assert master.ask("add 1") == len(wanted) + 1


EXECUTOR = """
import os, socket, sys, rchan

def place(first):
    if first and not os.path.exists(sys.argv[1]):
        open(sys.argv[1], "w").close()
        os._exit(1)
    arrived.put(None)
    go.wait()
    return f"{socket.gethostname()}:{os.environ['CUDA_VISIBLE_DEVICES']}"

arrived, go = rchan.Channel(), rchan.Future()
with rchan.Executor(launcher="srun", gpus="all") as pool:
    futures = [pool.submit(place, it == 0) for it in range(4)]
    for _ in futures:
        arrived.take(60)
    go.put(None)
    print(*sorted(it.result(60) for it in futures))
"""

if not SANITIZE:  # Python can load a sanitized library only as the suites in ../python run it.

    def test_an_executor_gives_each_gpu_a_worker_and_replaces_one_that_dies(head, tmp_path):
        script = [sys.executable, "-c", EXECUTOR, tmp_path / "died"]
        done = head.run("salloc", "--nodes=2", "--gres=gpu:2", *script)
        assert done.stdout == "node1:0 node1:1 node2:0 node2:1\n"
        assert "exited with status 1" in done.stderr


def test_a_launch_may_use_only_some_of_the_nodes_with_gpus(head):
    with Master(allocation(head, "--gpus=5"), "--launcher srun --hosts 2*node2") as master:
        assert gpus_by_node(master) == [("node2", 1)] * 2
    with Master(allocation(head, "--gpus=8"), "--launcher srun --workers 1") as master:
        assert gpus_by_node(master) == [("node1", 4)]
        assert master.ask("add 1") == 2
        assert gpus_by_node(master) == [("node1", 4), ("node2", 4)]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("-n3 --exclusive --nodes=1 --nodelist=node2", ["node2"] * 3),
        ("--ntasks-per-node 1", ["node1", "node2"]),
    ],
)
def test_the_user_s_flags_choose_the_tasks(head, flags, wanted):
    env = {"RCHAN_LAUNCH_FLAGS": flags}
    with Master(allocation(head, "--ntasks-per-node=3"), "--launcher srun", env=env) as master:
        assert sorted(node for node, _ in master.places()) == wanted


def test_the_user_s_flags_choose_the_tasks_among_uneven_gpus(head):
    with Master(allocation(head, "--gpus=5"), "--launcher srun --launch-flags=-n2") as master:
        assert gpus_by_node(master) == [("node1", 4), ("node2", 1)]


def test_the_user_s_flags_win_over_ours(all_hosts, head):
    """The tasks get no PATH, and only the variables that a sanitizer needs."""
    env = {"RCHAN_LAUNCH_FLAGS": "-c 1 --export=ASAN_OPTIONS,TSAN_OPTIONS", "OURS": "1"}
    with Master(allocation(head, "--cpus-per-task=2"), "--launcher srun", env=env) as master:
        assert master.ask("workers") == 2
        pid = all_hosts[1].processes("cluster_shell")[0]
        variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
    assert "SLURM_CPUS_PER_TASK=1" in variables
    assert "OURS=1" not in variables


@pytest.mark.parametrize("launcher", ["srun", pytest.param("mpirun", marks=HAS_MPI)])
def test_the_master_s_node_can_have_workers_too(all_hosts, head, tmp_path, launcher):
    flags = f"--launcher {launcher} --cluster {tmp_path}/cluster"
    with Master(allocation(all_hosts[1], "--ntasks-per-node=2"), flags, env=AS_ROOT) as master:
        assert sorted(node for node, _ in master.places()) == ["node1", "node1", "node2", "node2"]
        assert master.ask("burst 2 5") is None
        expect_secret_hidden(all_hosts, tmp_path / "cluster")


@pytest.mark.parametrize("launcher", ["srun", pytest.param("mpirun", marks=HAS_MPI)])
def test_a_batch_job_that_exports_nothing(head, tmp_path, launcher):
    array = save_uneven(tmp_path / "shards", 5000)
    variables = AS_ROOT | {it: os.environ[it] for it in os.environ if "SAN_OPT" in it}
    variables |= {"PATH": os.environ["PATH"], "SLURM_CONF": os.environ["SLURM_CONF"]}
    words = [f"{name}={value}" for name, value in variables.items()]
    words += [RCHAN, "load", tmp_path / "shards", "--launcher", launcher, "--device", "cpu"]
    command = shlex.join(map(str, ["/usr/bin/env", *words, "--checksum", "--json"]))
    flags = f"--wait --export=NONE --nodes=2 --gres=gpu:2 --output={tmp_path}/out".split()
    head.run("sbatch", *flags, f"--wrap={command}")
    report = json.loads((tmp_path / "out").read_text())
    assert (report["crc32"], report["workers"]) == (zlib.crc32(array), 4)


@HAS_MPI
def test_mpirun_takes_its_workers_from_the_allocation_too(head):
    with Master(
        allocation(head, "--ntasks-per-node=2"), "--launcher mpirun", env=AS_ROOT
    ) as master:
        assert sorted(node for node, _ in master.places()) == ["node1", "node1", "node2", "node2"]


def test_hosts_and_a_number_can_be_given_outside_an_allocation(head):
    with Master(head.enter, "--launcher srun --hosts node1,2*node2") as master:
        assert sorted(master.places()) == [("node1", 0), ("node2", 0), ("node2", 1)]
    error = head.run(RCHAN, "run", "--launcher", "srun", SHELL, status=1).stderr
    assert "not inside a Slurm allocation" in error


def test_one_failed_task_does_not_end_the_rest(all_hosts, head):
    env = {"RCHAN_FAILURE_TIMEOUT": "3"}
    with Master(allocation(head, "--ntasks-per-node=2"), "--launcher srun", env=env) as master:
        survivors = [2 + i for i, it in enumerate(master.places()) if it[0] == "node1"]
        node = all_hosts[2]
        assert signal_all(lambda: node.processes("sh", "cluster_shell"), signal.SIGKILL)
        wait_for(lambda: master.ask("workers") == 2)
        assert master.ask("burst {} {}".format(*survivors)) is None
        assert "exited with status 9" in master.ask(f"crash {survivors[0]}")
        assert master.ask(f"describe {survivors[1]}")[0] == "node1"


def test_a_node_without_the_program_is_named(all_hosts, head, tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "empty").mkdir()
    command = [RCHAN, "run", "--launcher", "srun", shutil.copy(SHELL, tmp_path / "ours")]
    with all_hosts[2].mounted(tmp_path / "empty", tmp_path / "ours"):
        error = head.run("salloc", "--nodes=2", *command, status=1).stderr
    assert "status 127 on node2" in error
    assert "not found" in error


def test_the_manual_s_sbatch_script(head, tmp_path):
    array = save_uneven(tmp_path / "shards", 5000)
    script = re.search(
        r"#!/bin/bash\n#SBATCH.*?(?=```)", (ROOT / "docs/clusters.md").read_text(), re.S
    )[0]
    (tmp_path / "job").write_text(script.replace("/data/shards", f"{tmp_path}/shards"))
    env = TEST_GPU | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    head.run("sbatch", "--wait", f"--output={tmp_path}/out", tmp_path / "job", env=env)
    report = json.loads((tmp_path / "out").read_text())
    assert (report["crc32"], report["workers"], report["device"]) == (zlib.crc32(array), 8, "gpu")


def test_a_sweep_has_a_slot_for_each_task_also_on_the_master_s_node(all_hosts, head, tmp_path):
    prefix = allocation(all_hosts[1], "--ntasks=4 --ntasks-per-node=2")
    with Sweep(tmp_path, "--launcher srun", 24, prefix) as sweep:
        expect_hosts_logged(sweep, sweep.expect_slots(*["node1 none", "node2 none"] * 2))


@pytest.mark.parametrize(
    ("asked", "flags", "gpus"),
    [
        ("", "", None),
        ("--ntasks=2", "", ["none"]),
        ("--ntasks=2", "-j 3", ["none"] * 3),
        ("--gpus-per-node=2", "--gpus all", ["0", "1"]),
        ("--gpus-per-node=3 --ntasks=2", "--gpus all", ["0", "1", "2"]),
        ("--ntasks=4 --ntasks-per-node=2 --gpus-per-task=2", "--gpus all", ["0", "1", "2", "3"]),
    ],
)
def test_the_allocation_and_the_flags_choose_a_sweep_s_slots(head, tmp_path, asked, flags, gpus):
    """`gpus` has the GPU of each of a node's slots. By default there is a slot for each core."""
    slots = [f"{node} {gpu}" for node in ("node1", "node2") for gpu in gpus or ["none"] * cores()]
    prefix = allocation(head, asked)
    with Sweep(tmp_path, f"--launcher srun {flags}", len(slots) + 4, prefix) as sweep:
        sweep.expect_slots(*slots)


def test_a_sweep_s_timeout_ends_jobs_on_the_nodes(all_hosts, head, tmp_path):
    flags = "--launcher srun --timeout 0.3 --retries 0"
    with Sweep(tmp_path, flags, 3, allocation(head, "")) as sweep:
        expect_timeouts_end_jobs(all_hosts, sweep)


def test_a_sweep_redoes_a_killed_worker_s_jobs(all_hosts, head, tmp_path):
    with Sweep(tmp_path, "--launcher srun -j 2", 8, allocation(head, "")) as sweep:
        expect_killed_worker_s_jobs_redone(all_hosts, sweep)


def test_a_sweep_goes_on_without_a_node_that_lacks_the_program(all_hosts, head, tmp_path):
    for name in ("bin", "empty"):
        (tmp_path / name).mkdir()
    with (
        all_hosts[2].mounted(tmp_path / "empty", tmp_path / "bin"),
        Sweep(tmp_path, "--launcher srun -j 2 --retries 0", 6, allocation(head, "")) as sweep,
    ):
        expect_host_without_program_named(sweep)


@pytest.mark.parametrize("how", ["INT", "KILL"])
def test_a_sweep_s_jobs_end_with_its_master(all_hosts, head, tmp_path, how):
    with Sweep(tmp_path, "--launcher srun", 6, allocation(head, "--ntasks=2")) as sweep:
        expect_master_s_end_to_end_all(all_hosts, sweep, how)


@pytest.mark.parametrize(
    "how", [[""], ["--signal=CONT", "--signal=TERM"]], ids=["the job", "only the workers"]
)
def test_a_sweep_that_slurm_ends_finishes_in_the_next_allocation(all_hosts, head, tmp_path, how):
    """Until the file `second` exists, the jobs after the sixth never end.

    Slurm signals the workers and the master separately, so the master may lose its last worker
    before it has a signal itself. With --signal, it never gets one.
    """
    job = "echo {} >>runs; test {} -le 6 -o -e second || sleep 1000; echo got {}"
    words = [RCHAN, "map", "--journal", "j.db", "--launcher", "srun", "--retries", 0, "-k", job]
    script = shlex.join(map(str, [*words, ":::", *range(1, 13)]))
    flags = f"--parsable --nodes=2 --ntasks=4 --chdir={tmp_path} --output=out --error=err".split()
    runs = tmp_path / "runs"
    runs.touch()
    number = head.run("sbatch", *flags, f"--wrap={script}").stdout.strip()
    wait_for(lambda: len(runs.read_text().split()) == 10)
    for flag in how:
        head.run("scancel", *flag.split(), number)
    wait_for(lambda: not head.sh("squeue --noheader"))
    expect_nothing_left(all_hosts)
    assert "run the same command again to resume" in (tmp_path / "err").read_text()
    runs.write_text("")
    (tmp_path / "second").touch()
    head.run("sbatch", "--wait", *flags, f"--wrap={script}")
    assert (tmp_path / "out").read_text() == "".join(f"got {it}\n" for it in range(1, 13))
    assert (tmp_path / "err").read_text() == "rchan: 6 results came from the journal\n"
    assert sorted(map(int, runs.read_text().split())) == [*range(7, 13)]
