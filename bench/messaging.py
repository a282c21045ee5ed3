"""Times rchan's messages on both links, beside Julia, multiprocessing, Open MPI and ZeroMQ."""

from contextlib import ExitStack
from pathlib import Path

from chart import draw_chart
from rounds import alternate_runs, make_parser
from systems import WORKLOADS, System, julia, mpi, multiprocessing, rchan_in_c, runs_of, zeromq
from tables import Target, print_figures, print_targets, print_wins

LINKS = ("rchan", "rchan, zmq")
PEERS = ("Julia", "multiprocessing", "MPI", "MPI, TCP", "ZeroMQ")
TARGETS = [
    Target("rchan", "call", "MPI", 1 / 3, in_every_round=True),
    Target("rchan", "call", "baseline", 2),
    Target("rchan", "call", "Julia", 20),
    Target("rchan", "stream", "Julia", 50),
    Target("rchan", "stream", "multiprocessing", 5),
    Target("rchan", "pipelined", "MPI", 1 / 2),
    Target("rchan", "batches", "MPI", 1 / 2),
    Target("rchan", "farm", "Julia", 30),
    Target("rchan", "farm", "multiprocessing", 3),
    Target("rchan", "pmap", "Julia", 50),
    Target("rchan", "pmap", "multiprocessing", 2),
    Target("rchan", "bulk", "MPI", 1),
    Target("rchan", "refs", "Julia", 20, in_every_round=True),
    Target("rchan", "startup", "multiprocessing", 1),
    Target("rchan, zmq", "call", "ZeroMQ", 1 / 1.3),
    Target("rchan, zmq", "stream", "Julia", 1),
    Target("rchan, zmq", "pipelined", "ZeroMQ", 1 / 2),
    Target("rchan, zmq", "batches", "ZeroMQ", 1 / 2),
    Target("rchan, zmq", "farm", "Julia", 1),
    Target("rchan, zmq", "pmap", "Julia", 10),
    Target("rchan, zmq", "bulk", "MPI, TCP", 1 / 2),
    Target("rchan, zmq", "refs", "Julia", 1),
]


def systems_of(build: Path, baseline: Path | None) -> dict[str, System]:
    """They run in this order, which puts each link of rchan next to its closest peers.

    The baseline runs only the call, because an older build may time other workloads differently.
    """
    return {
        "Julia": julia(),
        "multiprocessing": multiprocessing(build),
        **({"baseline": rchan_in_c(baseline, "RCHAN_LINK=auto", ["call"])} if baseline else {}),
        "rchan": rchan_in_c(build, "RCHAN_LINK=auto"),
        "MPI": mpi(build, "vader"),
        "MPI, TCP": mpi(build, "tcp"),
        "rchan, zmq": rchan_in_c(build, "RCHAN_LINK=zmq"),
        "ZeroMQ": zeromq(build),
    }


def main() -> None:
    parser = make_parser(__doc__, 5, WORKLOADS)
    parser.add_argument(
        "--systems",
        nargs="+",
        choices=LINKS + PEERS,
        default=LINKS + PEERS,
        metavar="NAME",
        help="run only these, of: " + ", ".join(map(repr, LINKS + PEERS)),
    )
    parser.add_argument("--baseline", type=Path, help="another build folder, to time its call too")
    parser.add_argument("--chart", type=Path, help="by default messaging.svg in the build folder")
    args = parser.parse_args()
    chart = args.chart or args.build / "messaging.svg"
    if not chart.parent.is_dir():
        parser.error("--chart wants a file in a folder that exists")
    chosen = {*args.systems, "baseline"}
    systems = {n: it for n, it in systems_of(args.build, args.baseline).items() if n in chosen}
    with ExitStack() as stack:
        workloads = alternate_runs(runs_of(systems, args.workloads, stack), args.rounds)

    print_figures(workloads, {name: it.language for name, it in systems.items()})
    print_targets(workloads, [it for it in TARGETS if {it.name, it.other} <= systems.keys()])
    print_wins(workloads, LINKS, PEERS)
    workloads.pop("call p99", None)
    workloads.get("call", {}).pop("baseline", None)
    chart.write_text(draw_chart(workloads), encoding="utf-8")
    print(f"\nThe chart is {chart}")


if __name__ == "__main__":
    main()
