"""Clusters over a real sshd, and a real mpirun on top of it."""

import json
import os
import shutil
import signal
import time
import zlib
from pathlib import Path

import numpy as np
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
    start_sshd,
)
from served import Server
from support import BUILD, RCHAN, TEST_GPU, expect_stats, save_uneven, wait_for

needs("ssh", "sshd")

IMPATIENT = {"RCHAN_FAILURE_TIMEOUT": "3"}
PATIENT = {"RCHAN_FAILURE_TIMEOUT": "40"}
THREE = "--hosts node[1-3]"
HAS_MPI = pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
LAUNCHERS = ["ssh", pytest.param("mpirun", marks=HAS_MPI)]


@pytest.fixture(scope="module")
def all_hosts(tmp_path_factory):
    with network(tmp_path_factory.mktemp("hosts")) as hosts:
        start_sshd(hosts)
        yield hosts


@pytest.fixture
def hosts(all_hosts):
    yield all_hosts
    expect_nothing_left(all_hosts)


@pytest.fixture
def head(hosts):
    return hosts[0]


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().split()[3])


def node_agent_on(host):
    programs = host.processes("cluster_shell")
    [agent] = [it for it in programs if parent_of(it) not in programs]
    return agent


def load(head, source, flags, status=0, env=None):
    command = [RCHAN, "load", source, "--checksum", "--json", *flags.split()]
    done = head.run(*command, status=status, env=AS_ROOT | (env or {}))
    return done.stderr if status else json.loads(done.stdout)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_jobs_and_loads_give_what_they_give_locally(head, tmp_path, launcher):
    flags = f"--launcher {launcher} --hosts 2*node1,node2"
    jobs = head.run(RCHAN, "run", *flags.split(), BUILD / "examples/jobs", env=AS_ROOT)
    expect_jobs_done(jobs.stdout, 3)
    array = save_uneven(tmp_path, 5000)
    report = load(head, tmp_path, f"{flags} --device cpu --tile-rows 5")
    assert (report["crc32"], report["workers"]) == (zlib.crc32(array), 3)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_paths_and_arguments_arrive_intact(head, tmp_path, launcher):
    words = ["a b", "it's", '"$(touch x)" `id`', "", ":", "*", "\\!\n", "\u00e9=1", "-np"]
    folder = tmp_path / "a 'b' $c=\"d\""
    folder.mkdir()
    program = shutil.copy(SHELL, folder)
    prefix, flags = [*head.enter, "env", "-C", folder], f"--launcher {launcher} --hosts node1"
    with Master(prefix, flags, *words, program=program, env=AS_ROOT) as master:
        assert master.ask("describe 2")[5:] == [str(folder), words]
    assert (master.output, master.errors) == (["From worker 2: described\n"], [])


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_master_s_host_can_have_workers_too(hosts, tmp_path, launcher):
    flags = f"--launcher {launcher} --hosts 2*node1,node2"
    with Master(hosts[1].enter, f"{flags} --cluster {tmp_path}/cluster", env=AS_ROOT) as master:
        assert sorted(master.places()) == [("node1", 0), ("node1", 1), ("node2", 0)]
        assert master.ask("burst 2 4") is master.ask("burst 3 1") is None
        expect_secret_hidden(hosts, tmp_path / "cluster")
    assert not master.errors
    array = save_uneven(tmp_path / "in", 5000)
    report = load(hosts[1], tmp_path / "in", f"{flags} --device cpu --tile-rows 5")
    assert (report["crc32"], report["workers"]) == (zlib.crc32(array), 3)


@HAS_MPI
def test_mpirun_needs_no_other_host(head):
    env = AS_ROOT | {"OMPI_MCA_mca_base_env_list": "HOME"}
    command = [RCHAN, "run", "--launcher", "mpirun", "--workers", "3", BUILD / "examples/jobs"]
    expect_jobs_done(head.run(*command, env=env).stdout, 3)


@HAS_MPI
def test_under_mpirun_workers_outlive_a_cut_but_not_the_master(hosts):
    """The failure timeout is too long to be what ends them."""
    own, other = hosts[1:3]
    env = AS_ROOT | {"RCHAN_FAILURE_TIMEOUT": "1000"}
    with Master(
        own.enter, "--launcher mpirun --hosts node1,node2 --ports 9000-9009", env=env
    ) as master:
        assert master.ask("workers") == 2
        with own.firewall("tcp dport 9000-9009 counter reject with tcp reset") as stopped:
            started = time.monotonic()
            wait_for(lambda: stopped() and time.monotonic() > started + 3)
        assert master.ask("burst 2 3") is None
        assert other.processes("cluster_shell")
        [pid] = [it for it in own.processes("cluster_shell") if parent_of(it) == master.process.pid]
        os.kill(pid, signal.SIGKILL)
        expect_nothing_left(hosts)


@HAS_MPI
@pytest.mark.parametrize("flags", ["--bind-to hwthread", "--map-by slot:PE=1 --use-hwthread-cpus"])
def test_the_user_s_flags_win_over_ours_for_mpirun(head, flags):
    env = AS_ROOT | {"RCHAN_LAUNCH_FLAGS": f"-np 1 --nooversubscribe --host node2 {flags}"}
    with Master(head.enter, "--launcher mpirun --hosts 2*node1", env=env) as master:
        assert master.places() == [("node2", 0)]
        assert master.ask("describe 2")[2] == 1
        assert "tasks to 1, but the number of workers is 2" in master.ask("add 2")


def test_the_user_s_flags_win_over_ours_for_ssh(head):
    env = {"RCHAN_LAUNCH_FLAGS": "-p 2222 -o User=root"}
    with Master(head.enter, "--hosts nobody@node1:9", env=env) as master:
        assert master.places() == [("node1", 0)]
    assert "such as ssh's -n" in refusal(head, "--hosts node1 --launch-flags=-n")


def test_a_host_file_and_the_user_s_configuration_are_honoured(head, tmp_path):
    text = "\ufeff# ours\r\nroot@node1:2222 slots=2\r\n\r\nsecond\r\n"
    (tmp_path / "hosts").write_bytes(text.encode())
    with Master(head.enter, f"--hostfile {tmp_path}/hosts") as master:
        assert master.places() == [("node1", 0), ("node1", 1), ("node2", 0)]
    (tmp_path / "config").write_text("Host *\n  HostName node3\n")
    with Master(head.enter, f"--hosts any --launch-flags=-F{tmp_path}/config") as master:
        assert master.places() == [("node3", 0)]


def test_a_rank_gets_its_own_core(head):
    with Master(head.enter, "--hosts 2*node1,2*node2 --pin cores") as master:
        cpus = [master.ask(f"describe {id}")[2:4] for id in (2, 3, 4, 5)]
    cores = len(head.sh("lscpu -p=core | grep -v '#' | sort -u").split())
    if cores > 1:
        assert cpus[0][1] != cpus[1][1]
        assert max(count for count, _ in cpus) < os.cpu_count()


@HAS_MPI
def test_under_mpirun_a_death_ends_no_other_rank(head):
    with Master(head.enter, f"--launcher mpirun {THREE}", env=AS_ROOT) as master:
        assert "exited with status 9" in master.ask("crash 2")
        assert master.ask("burst 3 4") is None


@HAS_MPI
def test_under_mpirun_a_killed_rank_costs_the_other_ranks_workers(hosts, head):
    with Master(head.enter, f"--launcher mpirun {THREE}", env=AS_ROOT | IMPATIENT) as master:
        spared = 2 + master.places().index(("node2", 0))
        os.kill(parent_of(node_agent_on(hosts[2])), signal.SIGKILL)
        wait_for(lambda: master.ask("workers") == 1)
        assert master.ask(f"burst {spared} 1") is None
    deaths = [it for it in master.errors if it.startswith("rchan: worker")]
    assert sorted(it.split()[4] for it in deaths) == ["node1", "node3"]


@pytest.mark.parametrize(
    ("ending", "words"),
    [(signal.SIGKILL, "lost its node agent"), (signal.SIGTERM, "given up by its launcher")],
)
def test_a_node_agent_s_end_is_a_death_that_needs_no_timeout(hosts, head, ending, words):
    with Master(head.enter, "--hosts node1,node2", env={"RCHAN_FAILURE_TIMEOUT": "0"}) as master:
        assert master.ask("workers") == 2
        os.kill(node_agent_on(hosts[2]), ending)
        wait_for(lambda: master.ask("workers") == 1)
        assert words in master.ask("describe 3")
        expect_nothing_left(hosts[2:3])
    assert any(it.startswith("rchan: worker 3 on node2") for it in master.errors)


@pytest.mark.parametrize(("encrypt", "mechanism"), [("on", "CURVE"), ("off", "NULL")])
def test_it_listens_only_where_it_is_told(hosts, head, encrypt, mechanism):
    flags = f"--hosts 2*node1 --listen eth0 --ports 9000-9001 --encrypt {encrypt}"
    greeting = r"printf '\377\0\0\0\0\0\0\0\1\177\3' >&3; head -c 32 <&3 | tr -dc A-Z"
    with Master(head.enter, flags) as master:
        assert master.ask("burst 2 1") is None
        for host in hosts[:2]:
            listening = host.sh("ss -Hltn 'sport != :22 and sport != :2222'").split()[3::5]
            assert sorted(listening) == [f"{host.address}:{port}" for port in (9000, 9001)]
            script = f"exec 3<>/dev/tcp/{host.address}/9001; {greeting}"
            assert head.run("bash", "-c", script).stdout == mechanism
    flags = flags.replace("2*", "3*").split()
    assert "no port from 9000 to 9001" in head.run(RCHAN, "run", *flags, SHELL, status=1).stderr


def test_with_no_other_host_nothing_listens(head):
    with Master(head.enter, "--workers 2") as master:
        assert master.ask("workers") == 2
        assert not head.sh("ss -Hltn")


@pytest.mark.parametrize("how", ["drop", "reject with tcp reset"])
def test_a_cut_that_heals_loses_repeats_and_reorders_nothing(hosts, head, how):
    rule = f"meta l4proto tcp meta length > 1400 quota over 3 mbytes counter {how}"
    with Master(head.enter, THREE, env=PATIENT) as master:
        for sender, receiver in ((2, 3), (1, 2), (3, 1)):
            with hosts[receiver - 1].firewall(rule) as stopped:
                master.tell(f"burst {sender} {receiver}")
                wait_for(lambda: stopped() >= 3)
            assert master.answer() is None
        assert master.ask("workers") == 3
    assert not master.errors


def test_a_partition_ends_in_one_death_and_the_worker_exits(hosts, head):
    with Master(head.enter, THREE, env=IMPATIENT) as master:
        assert master.ask("burst 2 3") is None
        with hosts[2].firewall("drop"), head.firewall(f"ip saddr {hosts[2].address} drop"):
            assert "worker 3 on node2" in master.ask("burst 2 3")
            expect_nothing_left(hosts[2:3])
        assert master.ask("burst 2 4") is None
    assert [it.split(" was ")[0] for it in master.errors] == ["rchan: worker 3 on node2"]


def test_of_two_that_cannot_reach_each_other_one_dies(hosts, head):
    with Master(head.enter, THREE, env=IMPATIENT) as master:
        assert master.ask("burst 2 3") is None
        with hosts[2].firewall(f"ip saddr {hosts[1].address} drop"):
            assert "reach" in master.ask("burst 2 3")
            assert master.ask("workers") == 2
    assert len(master.errors) == 1


def test_workers_outlive_their_ssh_and_a_stopped_master_but_not_a_dead_one(hosts, head):
    with Master(head.enter, "--hosts node1,node2", env=IMPATIENT) as master:
        assert master.ask("workers") == 2
        os.kill(head.processes("ssh")[0], signal.SIGKILL)
        [pid] = head.processes("cluster_shell")
        with head.firewall("ip saddr 10.77.0.2 meta length 52 counter") as keep_alives:
            os.kill(pid, signal.SIGSTOP)
            wait_for(lambda: keep_alives() > 25)
            os.kill(pid, signal.SIGCONT)
            master.process.send_signal(signal.SIGCONT)  # nsenter stops with its child
        assert master.ask("burst 2 3") is None
        os.kill(pid, signal.SIGKILL)
        expect_nothing_left(hosts)


def refusal(head, flags, *command, env=AS_ROOT):
    return head.run(RCHAN, "run", *flags.split(), *command or [SHELL], status=1, env=env).stderr


def test_a_host_that_lets_no_connection_in_is_named(hosts, head):
    with hosts[2].firewall("tcp dport != 22 tcp flags & (syn | ack) == syn drop"):
        error = refusal(head, "--hosts node1,node2", env=IMPATIENT)
    assert "any firewall on node2 must let in the --ports" in error


def test_too_many_arguments_are_named(head):
    error = refusal(head, "--hosts node1", SHELL, *["/data/shards/part-000001.npy"] * 5000)
    assert "a launcher passes on 127 at most" in error


def test_a_program_that_is_replaced_meanwhile_is_started_by_its_path(head, tmp_path):
    program = Path(shutil.copy(SHELL, tmp_path))
    with Master(head.enter, "--workers 0 --hosts node1", "word", program=program) as master:
        assert master.ask("workers") == 0
        program.unlink()
        assert "not found" in master.ask("add 1")
        shutil.copy(BUILD / "examples/jobs", program)
        assert "is a different build" in master.ask("add 1")
        program.unlink()
        shutil.copy(SHELL, program)
        assert master.ask("add 1") == 1


def test_a_master_on_another_host_keeps_its_cluster_file(hosts, head, tmp_path):
    flags = f"--launcher join --workers 0 --ports 9000-9001 --cluster {tmp_path}/cluster"
    with Master(head.enter, flags) as master:
        assert master.ask("workers") == 0
        assert "belongs to a master that is running" in refusal(hosts[2], flags)
        os.kill(*head.processes("cluster_shell"), signal.SIGKILL)
    with Master(hosts[2].enter, flags) as master:
        assert master.ask("workers") == 0


def test_a_host_that_does_not_exist_or_is_silent_is_named(hosts, head):
    error = refusal(head, "--hosts node1,nowhere")
    assert "on nowhere failed (ssh exited with status 255)" in error
    assert "nowhere: ssh: Could not resolve hostname" in error
    with hosts[2].firewall("drop"):
        error = refusal(head, "--hosts node2 --launch-timeout 2")
    assert "on node2 had not been heard from after 2 s" in error
    with head.firewall("ip saddr 10.77.0.3 tcp sport != 22 reject with tcp reset"):
        error = refusal(head, "--hosts node1,node2")
    assert "on node2, cannot reach the master on head at 10.77.0.1:" in error


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_program_that_is_missing_or_different_there_is_named(hosts, head, tmp_path, launcher):
    for name in ("ours", "empty", "other"):
        (tmp_path / name).mkdir()
    program = shutil.copy(SHELL, tmp_path / "ours")
    shutil.copy(BUILD / "examples/jobs", tmp_path / "other" / SHELL.name)
    for theirs, words in (("empty", "not found"), ("other", "is a different build")):
        with hosts[2].mounted(tmp_path / theirs, tmp_path / "ours"):
            error = refusal(head, f"--launcher {launcher} {THREE}", program)
        assert "on node2)" in error
        assert words in error


@pytest.mark.parametrize("into", ["tiles", "array", "none"])
@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_load_goes_everywhere(head, tmp_path, into, device):
    array, out = save_uneven(tmp_path / "in", 30000), tmp_path / "out.npy"
    flags = f"{THREE} --device {device} --into {into} --tile-rows 9 --stats --out {out}"
    report = load(head, tmp_path / "in", flags, env=TEST_GPU)
    assert (report["crc32"], report["device"]) == (zlib.crc32(array), device)
    assert (np.load(out) == array).all()
    expect_stats(report, array)


def test_the_workers_gpus_count_and_not_the_caller_s(hosts, head, tmp_path):
    array = save_uneven(tmp_path, 100)
    plugin = TEST_GPU["RCHAN_GPU_PLUGIN"]
    with head.mounted("/dev/null", plugin):
        report = load(head, tmp_path, THREE, env=TEST_GPU)
    assert (report["crc32"], report["device"]) == (zlib.crc32(array), "gpu")
    with hosts[3].mounted("/dev/null", plugin):
        error = load(head, tmp_path, f"{THREE} --device gpu", status=1, env=TEST_GPU)
    assert "on node3 no GPU can be used" in error


@pytest.mark.parametrize("into", ["tiles", "array", "none"])
def test_a_load_survives_losing_a_host(head, tmp_path, into):
    """The first host to send rows is never heard again.

    Into an array, the caller reads too, and may take every tile before any worker has started.
    No host is then lost, so that load is tried again.
    """
    array, out = save_uneven(tmp_path / "in", 30000), tmp_path / "out.npy"
    rules = ("tcp sport != 22 meta length > 1400 add @lost { ip saddr }", "ip saddr @lost drop")
    flags = f"{THREE} --device cpu --into {into} --tile-rows 5 --out {out}"
    for _ in range(20 if into == "array" else 1):
        with head.firewall(*rules, sets="set lost { type ipv4_addr; size 1; flags dynamic; };"):
            report = load(head, tmp_path / "in", flags, env=IMPATIENT)
        assert report["crc32"] == zlib.crc32(array) == zlib.crc32(np.load(out))
        out.unlink()
        if report["retried_tiles"]:
            break
    assert report["retried_tiles"] > 0


def test_a_shard_that_is_missing_or_different_there_is_named(hosts, head, tmp_path):
    save_uneven(tmp_path / "ours", 10, rows=[5])
    save_uneven(tmp_path / "other", 10, rows=[6])
    (tmp_path / "empty").mkdir()
    for theirs, words in (("empty", "No such file"), ("other", "differs in size or time")):
        with hosts[2].mounted(tmp_path / theirs, tmp_path / "ours"):
            error = load(head, tmp_path / "ours", "--hosts node2 --device cpu", status=1)
        assert f"on node2, {tmp_path}/ours/shard_0000.npy" in error
        assert words in error


def test_a_worker_joins_from_another_host(hosts, head, tmp_path):
    file = tmp_path / "cluster"
    with Master(head.enter, f"--launcher join --workers 2 --cluster {file}") as master:
        wait_for(file.exists)
        hosts[3].start_daemon(RCHAN, "run", "--join", file, "--workers", "2", SHELL)
        assert master.places() == [("node3", 0), ("node3", 1)]
    assert hosts[3].daemons[-1].wait(60) == 0


def test_a_work_on_another_host_is_killed_and_its_job_run_again(hosts):
    head, first, second, _ = hosts
    with Server(head.folder, "--listen", "eth0", env=IMPATIENT, prefix=head.enter) as server:
        server.run(*head.enter, RCHAN, "put", "jobs", "a", "b c", "--close")
        waiting = ["sh", "-c", "touch started; sleep 600"]
        server.start(*first.enter, RCHAN, "work", "jobs", "done", "--", *waiting)
        wait_for((head.folder / "started").exists)
        os.kill(first.processes("rchan")[0], signal.SIGKILL)
        server.run(
            *second.enter, RCHAN, "work", "jobs", "done", "--", "sh", "-c", "echo $0 `uname -n`"
        )
        taken = server.run(*head.enter, RCHAN, "take", "done").stdout
        assert sorted(taken.splitlines()) == ["a node2", "b c node2"]
        wait_for(lambda: not first.processes("sleep"))
        os.kill(head.processes("rchan")[0], signal.SIGTERM)


def test_a_host_s_only_worker_has_a_slot_for_each_core_and_several_have_one_each(hosts, tmp_path):
    """The master is on node1 too."""
    slots = ["node1 none"] * 2 + ["node2 none"] * cores()
    with Sweep(tmp_path, "--hosts 2*node1,node2", len(slots) + 20, hosts[1].enter) as sweep:
        expect_hosts_logged(sweep, sweep.expect_slots(*slots))


@pytest.mark.parametrize(
    ("flags", "slots"),
    [
        ("--hosts node1,node2 --workers 2", ["node1 none", "node2 none"]),
        ("--hosts 2*node1,node2 -j 3", ["node1 none"] * 6 + ["node2 none"] * 3),
        ("--hosts 2*node1,node2 --gpus 4-6", [f"node{i} {gpu}" for i in "12" for gpu in "456"]),
    ],
)
def test_a_sweep_s_flags_choose_its_slots(head, tmp_path, flags, slots):
    with Sweep(tmp_path, flags, 12, head.enter) as sweep:
        sweep.expect_slots(*slots)


def test_a_sweep_s_timeout_ends_jobs_on_other_hosts(hosts, head, tmp_path):
    with Sweep(tmp_path, "--hosts node1,node2 --timeout 0.3 --retries 0", 3, head.enter) as sweep:
        expect_timeouts_end_jobs(hosts, sweep)


def test_a_sweep_redoes_a_killed_worker_s_jobs(hosts, head, tmp_path):
    with Sweep(tmp_path, "--hosts node1,node2 -j 2", 8, head.enter) as sweep:
        expect_killed_worker_s_jobs_redone(hosts, sweep)


def test_a_sweep_goes_on_without_a_host_that_lacks_the_program(hosts, head, tmp_path):
    for name in ("bin", "empty"):
        (tmp_path / name).mkdir()
    with (
        hosts[2].mounted(tmp_path / "empty", tmp_path / "bin"),
        Sweep(tmp_path, "--hosts node1,node2 -j 2 --retries 0", 6, head.enter) as sweep,
    ):
        expect_host_without_program_named(sweep)


@pytest.mark.parametrize("how", ["INT", "KILL"])
def test_a_sweep_s_jobs_end_with_its_master(hosts, head, tmp_path, how):
    with Sweep(tmp_path, "--hosts node1,node2 -j 1", 6, head.enter) as sweep:
        expect_master_s_end_to_end_all(hosts, sweep, how)
