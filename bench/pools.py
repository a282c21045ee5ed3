"""Times rchan's Python pools beside multiprocessing, concurrent.futures and loky.

The system called rchan uses remotecall_fetch and pmap. Each has two workers and its defaults.
"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from rounds import alternate_runs, make_parser
from systems import System, in_python, runs_of
from tables import Target, print_figures, print_targets, print_wins

WORKLOADS = ("call", "map", "arrays", "uneven")
OURS = ("rchan", "rchan.Executor")
PEERS = ("multiprocessing", "concurrent.futures", "loky")
TARGETS = [
    Target("rchan", "call", "multiprocessing", 20),
    Target("rchan", "map", "multiprocessing", 1.5),
    Target("rchan", "arrays", "multiprocessing", 10),
    Target("rchan", "uneven", "multiprocessing"),
    Target("rchan.Executor", "call", "concurrent.futures", 3),
    Target("rchan.Executor", "map", "concurrent.futures", 100),
    Target("rchan.Executor", "arrays", "concurrent.futures", 8),
    Target("rchan.Executor", "uneven", "concurrent.futures"),
    *(Target("rchan.Executor", it, "loky") for it in WORKLOADS),
]


def pool_system(build: Path, name: str) -> System:
    system = in_python(build, "peers/pool_peer.py", *WORKLOADS)
    return replace(system, command=[*system.command, name])


def main() -> None:
    names = [*OURS, *PEERS]
    parser = make_parser(__doc__, 5, WORKLOADS)
    parser.add_argument("--systems", nargs="+", choices=names, default=names, help="run only these")
    args = parser.parse_args()
    systems = {name: pool_system(args.build, name) for name in args.systems}
    with ExitStack() as stack:
        figures = alternate_runs(runs_of(systems, args.workloads, stack), args.rounds)
    print_figures(figures, {name: it.language for name, it in systems.items()})
    print_targets(figures, TARGETS)
    print_wins(figures, [it for it in OURS if it in systems], PEERS)


if __name__ == "__main__":
    main()
