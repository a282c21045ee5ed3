"""Times rchan's messages on both links, beside Julia, multiprocessing, Open MPI and ZeroMQ."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from chart import draw_chart
from rounds import Command, Figure, Figures, alternate_commands, brief

PEERS = Path(__file__).parent / "peers"
WORKLOADS = ("call", "call p99", "stream", "batches", "farm", "pmap", "bulk", "refs", "startup")

# How many times as fast as a peer rchan aims to be.
TARGETS = {
    "rchan": [
        ("call", "Julia", 20),
        ("call", "MPI", 1 / 5),
        ("stream", "Julia", 50),
        ("stream", "multiprocessing", 5),
        ("batches", "MPI", 1 / 2),
        ("farm", "Julia", 30),
        ("farm", "multiprocessing", 3),
        ("pmap", "Julia", 50),
        ("pmap", "multiprocessing", 2),
        ("bulk", "MPI", 1),
        ("refs", "Julia", 20),
        ("startup", "multiprocessing", 1),
    ],
    "rchan, zmq": [
        ("call", "ZeroMQ", 1 / 1.3),
        ("stream", "Julia", 1),
        ("batches", "ZeroMQ", 1 / 2),
        ("farm", "Julia", 1),
        ("pmap", "Julia", 10),
        ("bulk", "MPI, TCP", 1 / 2),
        ("refs", "Julia", 1),
    ],
}


def mpirun(program: Path, transport: str) -> Command:
    """The command that runs `program` on two ranks, with all their traffic on loopback."""
    loopback = "--mca oob_tcp_if_include lo --mca btl_tcp_if_include lo"
    flags = f"--allow-run-as-root --oversubscribe -np 2 {loopback} --mca pml ob1 --mca btl"
    return ["mpirun", *flags.split(), f"self,{transport}", program]


def installed_commands(programs: Path) -> dict[str, Command]:
    """The commands that can run on this machine. Prints a line for each that it leaves out.

    Bare ZeroMQ uses Unix sockets, as rchan's ZeroMQ link does.
    """
    commands: dict[str, Command] = {
        "rchan": ["env", "RCHAN_LINK=auto", programs / "bench_speed"],
        "Julia": ["julia", PEERS / "julia_peer.jl"],
        "multiprocessing": [sys.executable, PEERS / "python_peer.py"],
        "MPI": mpirun(programs / "mpi_peer", "vader"),
        "rchan, zmq": ["env", "RCHAN_LINK=zmq", programs / "bench_speed"],
        "MPI, TCP": mpirun(programs / "mpi_peer", "tcp"),
        "ZeroMQ": [programs / "zmq_floor", f"ipc://@rchan-floor-{os.getpid()}"],
    }
    for name, command in list(commands.items()):
        missing = [it for it in command if isinstance(it, Path) and not it.exists()]
        if missing or not shutil.which(command[0]):
            print(f"{name}: skipped, as there is no {(missing or command)[0]}", flush=True)
            del commands[name]
    return commands


def speed_of(figure: Figure) -> float:
    return figure.median if figure.unit.endswith("/s") else 1 / figure.median


def by_workload(figures: Figures) -> Figures:
    """Regroups the figures by workload.

    MPI and ZeroMQ do not acknowledge their sends, so their streams compare with rchan's batches.
    """
    turned: Figures = {workload: {} for workload in WORKLOADS}
    for name, its in figures.items():
        for workload, figure in its.items():
            is_bare = workload == "stream" and name.startswith(("MPI", "ZeroMQ"))
            turned["batches" if is_bare else workload][name] = figure
    return {workload: its for workload, its in turned.items() if its}


def print_figures(workloads: Figures) -> None:
    print(f"\n{'':26}{'median':>12}{'range':>35}")
    for workload, figures in workloads.items():
        for name, it in figures.items():
            spread = f"{brief(it.lowest)} to {brief(it.highest)}"
            print(f"{workload:10}{name:16}{brief(it.median):>12} {it.unit:8}{spread:>26}")
        print()


def print_ratios(workloads: Figures) -> None:
    print(f"{'':38}{'x as fast':>10}{'aim':>8}")
    for name, targets in TARGETS.items():
        for workload, peer, aim in targets:
            figures = workloads.get(workload, {})
            line = f"{name:12}{workload:9}{peer:17}"
            if name in figures and peer in figures:
                ratio = speed_of(figures[name]) / speed_of(figures[peer])
                print(f"{line}{brief(ratio):>10}{brief(aim):>8}  {'' if ratio >= aim else 'SHORT'}")
            else:
                print(f"{line}{'skipped':>10}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rounds", type=int, default=5, help="each takes about two minutes")
    parser.add_argument("--chart", type=Path, help="by default messaging.svg in the build folder")
    args = parser.parse_args()
    chart = args.chart or args.build / "messaging.svg"
    if args.rounds < 1 or not chart.parent.is_dir():
        parser.error("--rounds wants 1 or more, and --chart a file in a folder that exists")
    commands = installed_commands(args.build / "bench")
    workloads = by_workload(alternate_commands(commands, args.rounds))
    print_figures(workloads)
    print_ratios(workloads)
    workloads.pop("call p99", None)
    chart.write_text(draw_chart(workloads, speed_of), encoding="utf-8")
    print(f"\nThe chart is {chart}")


if __name__ == "__main__":
    main()
