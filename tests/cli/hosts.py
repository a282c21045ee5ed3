"""Hosts for the tests: namespaces joined by veth, each with its own name, mounts and daemons.

They have no route to anywhere else, and vanish with the test.
"""

import contextlib
import fcntl
import json
import os
import queue
import re
import shutil
import subprocess
import threading
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from support import BUILD, PATIENCE, RCHAN, process_folders, run, wait_for

NAMES = ("head", "node1", "node2", "node3")
SHELL = BUILD / "tests/cluster_shell"
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
AS_ROOT |= {"OMPI_MCA_oob_tcp_if_include": "eth0"}
os.environ["PATH"] += ":/usr/sbin:/sbin"


def needs(*programs):
    missing = [it for it in ("ip", "nft", "unshare", "nsenter", *programs) if not shutil.which(it)]
    if missing:
        pytest.skip(f"{missing[0]} is not installed: see ./dev daemons", allow_module_level=True)
    if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("making hosts needs root", allow_module_level=True)


class Host:
    """All that runs on it ends with its first process, and that with the test's pipe."""

    def __init__(self, name, folder):
        self.name, self.address, self.folder = name, f"10.77.0.{NAMES.index(name) + 1}", folder
        spaces = "--net --uts --mount --pid --fork --mount-proc".split()
        reaper = 'hostname "$0"; echo; exec 3<&0; cat <&3 & wait'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", *spaces, "sh", "-c", reaper, name], **pipes)
        assert self.holder.stdout.readline()
        pid = self.holder.pid
        self.pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        self.enter = ["nsenter", "-t", str(self.pid), "-n", "-u", "-m", "-p", "env", "-C", folder]
        self.daemons = []

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def sh(self, script):
        return self.run("sh", "-ec", script).stdout

    def start_daemon(self, *command):
        with (self.folder / f"{self.name}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.daemons.append(subprocess.Popen([*self.enter, *command], **streams))

    def await_port(self, port):
        wait_for(lambda: self.sh(f"ss -Hltn sport = :{port}"))

    def processes(self, *names):
        """The ids, as the test sees them, of the host's processes that have one of these names.

        The host's first process, which is a shell, is never listed.
        """
        found = []
        for path in process_folders():
            with contextlib.suppress(OSError):
                is_here = (path / "ns/net").readlink() == Path(
                    f"/proc/{self.pid}/ns/net"
                ).readlink()
                if is_here and (path / "comm").read_text().strip() in names:
                    found.append(int(path.name))
        return [pid for pid in found if pid != self.pid]

    @contextlib.contextmanager
    def firewall(self, *rules, sets=""):
        """For what comes in. It gives a function that counts the packets that were stopped."""
        chain = "type filter hook input priority 0; " + "".join(f"{it}; " for it in rules)
        self.run("nft", f"table ip test {{ {sets} chain input {{ {chain} }}; }}")
        try:
            yield lambda: sum(map(int, re.findall(r"packets (\d+)", self.sh("nft list ruleset"))))
        finally:
            self.sh("nft flush ruleset")

    @contextlib.contextmanager
    def mounted(self, source, target):
        self.run("mount", "--bind", source, target)
        try:
            yield
        finally:
            self.run("umount", "--lazy", target)

    def close(self):
        self.holder.communicate(timeout=PATIENCE)
        for daemon in self.daemons:
            daemon.wait(PATIENCE)


def write_system_files(folder):
    """Root's home is the folder, so that ssh reads the test's configuration as the user's."""
    users = [it for it in Path("/etc/passwd").read_text().splitlines() if it[:5] != "root:"]
    (folder / "passwd").write_text("\n".join([f"root:*:0:0::{folder}:/bin/sh", *users, ""]))
    names = [f"10.77.0.{number} {name}\n" for number, name in enumerate(NAMES, 1)]
    (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(names))
    (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")


@contextlib.contextmanager
def network(folder):
    """The head has the bridge, and an address that leads nowhere, as many hosts do."""
    write_system_files(folder)
    with contextlib.ExitStack() as stack:
        head, *nodes = hosts = [
            stack.enter_context(contextlib.closing(Host(it, folder))) for it in NAMES
        ]
        for host in hosts:
            host.sh(
                "for it in passwd hosts nsswitch.conf; do mount --bind $it /etc/$it; done;"
                "mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; ip link set lo up;"
                "ip link add spare type bridge; ip addr add 172.17.0.1/16 dev spare;"
                "ip link set spare up"
            )
        head.sh("ip link add eth0 type bridge")
        for node in nodes:
            pair = f"{node.name} netns {head.pid} type veth peer eth0 netns {node.pid}"
            run("nsenter", "-t", head.pid, "-n", "ip", "link", "add", *pair.split())
            head.sh(f"ip link set {node.name} master eth0 up")
        for host in hosts:
            host.sh(f"ip addr add {host.address}/24 dev eth0; ip link set eth0 up")
        yield hosts


def start_sshd(hosts):
    folder = hosts[0].folder
    (folder / ".ssh").mkdir(mode=0o700)
    for key in ("host_key", ".ssh/id_ed25519"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    (folder / ".ssh/known_hosts").write_text("* " + (folder / "host_key.pub").read_text())
    (folder / ".ssh/config").write_text("Host second\n  HostName node2\n  Port 2222\n")
    sanitizers = "".join(f'"{name}={it}" ' for name, it in os.environ.items() if "SAN_OPT" in name)
    (folder / "sshd_config").write_text(
        f"Port 22\nPort 2222\nHostKey {folder}/host_key\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/.ssh/id_ed25519.pub\nSetEnv {sanitizers}FROM_SSHD=1\n"
    )
    for host in hosts[1:]:
        host.start_daemon(shutil.which("sshd"), "-D", "-e", "-f", folder / "sshd_config")
    for host in hosts[1:]:
        host.await_port(2222)


def expect_nothing_left(hosts):
    names = ("rchan", "cluster_shell", "jobs", "ssh", "srun", "mpirun", "orted", "prterun", "prted")
    names += ("job-watchdog", "job", "setsid", "flock")  # the processes of a Sweep
    wait_for(lambda: not any(host.processes(*names) for host in hosts))


def expect_secret_hidden(hosts, cluster_file):
    """It is on no command line, nor in the environment of a worker, whose children would get it."""
    secret = json.loads(cluster_file.read_text())["secret"].encode()
    for path in process_folders():
        with contextlib.suppress(OSError):
            assert secret not in (path / "cmdline").read_bytes()
    programs = [pid for host in hosts for pid in host.processes("cluster_shell")]
    environments = [Path(f"/proc/{pid}/environ").read_bytes() for pid in programs]
    of_workers = [it for it in environments if b"RCHAN_WORKER=" in it]
    assert of_workers
    assert not any(secret in it for it in of_workers)


class Master:
    """tests/support/cluster_shell.c, as a context manager. `prefix` may enter a host."""

    def __init__(self, prefix, flags, *arguments, program=SHELL, env=None):
        command = [*prefix, RCHAN, "run", *flags.split(), program, *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, env=os.environ | (env or {}), **pipes)
        self.answers, self.output, self.errors = queue.Queue(), [], []
        self.readers = [
            threading.Thread(target=self.read_output, daemon=True),
            threading.Thread(target=self.read_errors, daemon=True),
        ]
        for reader in self.readers:
            reader.start()

    def read_output(self):
        for line in self.process.stdout:
            (self.output.append if line.startswith("From worker") else self.answers.put)(line)
        self.answers.put("")

    def read_errors(self):
        """On a busy machine, mpirun warns of a harmless race with the ssh that it starts."""
        self.errors.extend(it for it in self.process.stderr if "Warning: setpgid(" not in it)

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)

    def answer(self):
        line = self.answers.get(timeout=PATIENCE)
        assert line, (self.readers[1].join(PATIENCE), "".join(self.errors))[1]
        return json.loads(line)

    def ask(self, command):
        self.tell(command)
        return self.answer()

    def places(self):
        """The host and rank of each worker, if none has gone."""
        return [tuple(self.ask(f"describe {2 + i}")[:2]) for i in range(self.ask("workers"))]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.stdin.close()
        self.process.wait(PATIENCE)
        for reader in self.readers:
            reader.join(PATIENCE)
        assert not re.search("Sanitizer|runtime error", "".join(self.errors)), "".join(self.errors)


def expect_jobs_done(output, workers):
    pattern = rf"(\d+) finished in \d\.\d\d seconds on worker [2-{workers + 1}]"
    assert sorted(int(re.fullmatch(pattern, it)[1]) for it in output.splitlines()) == [
        *range(1, 13)
    ]


# The job notes its start, and then waits in a session of its own until the file `gate` is unlocked.
JOB = """#!/bin/sh
echo "$1 $2 $(uname -n) ${CUDA_VISIBLE_DEVICES:-none} $PPID $$" >> starts
setsid --wait flock --shared gate echo "result of $1"
"""

# The ids of the worker and of the job's shell are those that their own host uses.
Start = namedtuple("Start", "job slot host gpu worker shell")


class Sweep(contextlib.ExitStack):
    """A `rchan map --json` whose jobs all wait until `finish`. `prefix` may enter a host."""

    def __init__(self, folder, flags, jobs, prefix=(), env=None):
        super().__init__()
        self.folder, self.jobs, self.env = folder, jobs, os.environ | (env or {})
        self.env.pop("CUDA_VISIBLE_DEVICES", None)
        (folder / "bin").mkdir(exist_ok=True)
        (folder / "bin/job").write_text(JOB)
        (folder / "bin/job").chmod(0o755)
        (folder / "starts").write_text("")
        self.gate = self.enter_context((folder / "gate").open("w"))
        fcntl.flock(self.gate, fcntl.LOCK_EX)
        note_id = ["sh", "-c", 'echo $$ > master; exec "$@"', "sh"]
        command = [RCHAN, "map", "--json", "--joblog", "log", *flags.split(), "bin/job"]
        inputs = ["{}", "{%}", ":::", *range(1, jobs + 1)]
        here = ["env", "--default-signal=INT", "-C", folder]
        self.process = self.start(*prefix, *here, *note_id, *command, *inputs)

    def start(self, *command):
        """Runs a command in the sweep's folder. All such commands share `output` and `errors`."""
        with (self.folder / "output").open("a") as out, (self.folder / "errors").open("a") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, "env": self.env}
            process = subprocess.Popen([str(it) for it in command], cwd=self.folder, **options)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def __exit__(self, *failure):
        super().__exit__(*failure)
        assert not re.search("Sanitizer|runtime error", self.errors), self.errors

    @property
    def errors(self):
        return (self.folder / "errors").read_text()

    @property
    def master(self):
        """Its id on its own host."""
        return int((self.folder / "master").read_text())

    def starts(self, count=0):
        """Waits until jobs have been started that many times, and gives each start so far."""
        path = self.folder / "starts"
        wait_for(lambda: self.process.poll() is not None or path.read_text().count("\n") >= count)
        starts = [Start(*it.split()) for it in path.read_text().splitlines()]
        assert len(starts) >= count, self.errors
        return starts

    def log(self):
        header, *rows = (it.split("\t") for it in (self.folder / "log").read_text().splitlines())
        return [dict(zip(header, it)) for it in rows]

    def finish(self, given_up=0):
        """Lets the jobs end, and gives their records in order, of which each job must have one."""
        if given_up < self.jobs:
            self.gate.close()
        assert self.process.wait(PATIENCE) == bool(given_up), self.errors
        lines = (self.folder / "output").read_text().splitlines()
        records = sorted(map(json.loads, lines), key=lambda it: it["job"])
        assert [it["input"] for it in records] == [str(it + 1) for it in range(self.jobs)]
        done = [it for it in records if not it["status"]]
        assert len(done) == self.jobs - given_up
        assert all(it["stdout"] == f"result of {it['input']}\n" for it in done)
        successes = [int(it["Seq"]) for it in self.log() if it["Exitval"] == it["Signal"] == "0"]
        assert sorted(successes) == [it["job"] for it in done]
        return records

    def expect_slots(self, *wanted):
        """Finishes a sweep in which nothing fails. Each of `wanted` is a slot's "HOST GPU"."""
        self.starts(len(wanted))
        records = self.finish()
        starts = sorted(self.starts(), key=lambda it: int(it.job))
        slots = {(int(it.slot), f"{it.host} {it.gpu}") for it in starts}
        assert sorted(number for number, _ in slots) == [*range(1, len(wanted) + 1)]
        assert Counter(place for _, place in slots) == Counter(wanted)
        places = [(it["host"], it["gpu"] or "none", it["tries"]) for it in records]
        assert places == [(it.host, it.gpu, 1) for it in starts]
        assert not self.errors
        return records


def cores():
    """How many CPUs a process may use, within the quota of a container."""
    count = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(count, -(-quota // period))
    return count


def kill_on(hosts, name, pid, how):
    [host] = [it for it in hosts if it.name == name]
    host.sh(f"kill -{how} {pid}")


def expect_hosts_logged(sweep, records):
    logged = sorted((int(it["Seq"]), it["Host"]) for it in sweep.log())
    assert logged == [(it["job"], it["host"]) for it in records]


def expect_timeouts_end_jobs(hosts, sweep):
    """The sweep has a timeout and no retries, and its jobs are never let through the gate."""
    records = sweep.finish(given_up=sweep.jobs)
    assert {(it["status"], it["tries"]) for it in records} == {(124, 1)}
    assert {it["Exitval"] for it in sweep.log()} == {"-1"}
    assert all(f"on {it['host']}: it timed out" in sweep.errors for it in records)
    expect_hosts_logged(sweep, records)
    expect_nothing_left(hosts)


def expect_killed_worker_s_jobs_redone(hosts, sweep):
    """The sweep has one worker with two slots on each of node1 and node2."""
    lost = [it for it in sweep.starts(4) if it.host == "node2"]
    kill_on(hosts, "node2", lost[0].worker, "KILL")
    wait_for(lambda: not hosts[2].processes("flock") and "node2" in sweep.errors)
    retried = [(it["input"], it["tries"]) for it in sweep.finish() if it["tries"] != 1]
    assert retried == sorted((it.job, 2) for it in lost)
    logged = [(it["Seq"], it["Host"]) for it in sweep.log()]
    assert sorted(logged) == sorted((it.job, it.host) for it in sweep.starts())
    assert len(logged) == sweep.jobs + 2


def expect_host_without_program_named(sweep):
    """The sweep has no retries, and the program is missing on node2."""
    wait_for(lambda: "the others go on" in sweep.errors or sweep.process.poll() is not None)
    assert {(it["host"], it["tries"]) for it in sweep.finish()} == {("node1", 1)}
    assert "on node2: cannot run bin/job: No such file" in sweep.errors


def expect_master_s_end_to_end_all(hosts, sweep, how):
    """The sweep has two slots, and its master is on the head."""
    sweep.starts(2)
    wait_for(lambda: all(it.processes("flock") for it in hosts[1:3]))
    kill_on(hosts, "head", sweep.master, how)
    sweep.process.wait(PATIENCE)
    expect_nothing_left(hosts)
    assert len(sweep.starts()) == 2
    assert not sweep.log()
    assert ("stopped by a signal, with 0 done" in sweep.errors) == (how == "INT")
