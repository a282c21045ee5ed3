"""The programs that run the messaging workloads: rchan's, and its peers'."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rounds import Command, Runs, output_of

BENCH = Path(__file__).parent
WORKLOADS = (
    "call",
    "call p99",
    "stream",
    "pipelined",
    "batches",
    "farm",
    "pmap",
    "bulk",
    "refs",
    "startup",
)

# MPI and ZeroMQ do not acknowledge their sends, so their stream compares with these two workloads.
BARE = {"call": "call", "pipelined": "stream", "batches": "stream"}


@dataclass
class System:
    """A program that times one workload, and prints a line of JSON."""

    language: str
    command: Command
    workloads: dict[str, str]  # the program's own name for each workload that it has
    is_resident: bool = False  # it is started once, and reads those names from its stdin


def named(*workloads: str) -> dict[str, str]:
    return {it: it for it in workloads}


def rchan_in_c(build: Path, setting: str, workloads: Iterable[str] = WORKLOADS) -> System:
    return System("C", ["env", setting, build / "bench/bench_speed"], named(*workloads))


def in_python(build: Path, script: str, *workloads: str) -> System:
    command = ["env", f"PYTHONPATH={BENCH}:{build / 'python'}", sys.executable, "-B"]
    return System("Python", [*command, BENCH / script], named(*workloads))


def multiprocessing(build: Path) -> System:
    workloads = "call", "stream", "farm", "pmap", "bulk", "startup"
    return in_python(build, "peers/python_peer.py", *workloads)


def julia() -> System:
    workloads = named("call", "stream", "farm", "pmap", "bulk", "refs", "startup")
    return System("Julia", ["julia", BENCH / "peers/julia_peer.jl"], workloads, is_resident=True)


def mpi(build: Path, transport: str) -> System:
    """Two ranks, with all their traffic on loopback."""
    loopback = "--mca oob_tcp_if_include lo --mca btl_tcp_if_include lo"
    flags = f"--allow-run-as-root --oversubscribe -np 2 {loopback} --mca pml ob1 --mca btl"
    command: Command = ["mpirun", *flags.split(), f"self,{transport}", build / "bench/mpi_peer"]
    return System("C", command, BARE | named("bulk"))


def zeromq(build: Path) -> System:
    """It uses Unix sockets, as rchan's ZeroMQ link does."""
    return System("C", [build / "bench/zmq_floor", f"ipc://@rchan-floor-{os.getpid()}"], BARE)


def is_installed(name: str, command: Command) -> bool:
    """Prints a line if it is not."""
    missing = [it for it in command if isinstance(it, Path) and not it.exists()]
    if missing or not shutil.which(command[0]):
        print(f"{name}: skipped, as there is no {(missing or command)[0]}", flush=True)
        return False
    return True


def ask(process: subprocess.Popen[str], workload: str) -> str:
    assert process.stdin
    assert process.stdout
    print(workload, file=process.stdin, flush=True)
    line: str = process.stdout.readline()
    if not line:
        raise subprocess.CalledProcessError(process.wait(), process.args)
    return line


def runs_of(systems: dict[str, System], workloads: Iterable[str], stack: ExitStack) -> Runs:
    """The runs of the systems that are installed. Closing the stack ends the resident ones."""
    runs: Runs = {workload: {} for workload in workloads}
    for name, system in systems.items():
        wanted = {it: own for it, own in system.workloads.items() if it in runs}
        if not wanted or not is_installed(name, system.command):
            continue
        run = partial(output_of, *system.command)
        if system.is_resident:
            pipe = subprocess.PIPE
            process = subprocess.Popen(system.command, stdin=pipe, stdout=pipe, text=True)
            run = partial(ask, stack.enter_context(process))
            run("startup")  # nothing else may be timed while it starts
        for workload, own_name in wanted.items():
            runs[workload][name] = partial(run, own_name)
    return {workload: its for workload, its in runs.items() if its}
