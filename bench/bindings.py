"""Times the shell's commands, tracing, and Python's channels beside C's and multiprocessing's."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rounds import Recipes, alternate, alternate_runs, make_parser
from systems import in_python, rchan_in_c, runs_of
from tables import print_figures, print_wins

SCRIPTS = {
    "a million lines, put and take": "seq 1000000 | rchan put a --close & rchan take a",
    "100 puts in a loop": "for it in $(seq 100); do rchan put a $it; done",
}
WORKLOADS = ("call", "stream", "pipelined")


def time_script(text: str) -> float:
    start = time.perf_counter()
    command = ["rchan", "serve", "--", "sh", "-c", text]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def time_shell(build: Path, rounds: int) -> None:
    os.environ["PATH"] = f"{build}:{os.environ['PATH']}"
    recipes: Recipes = {name: partial(time_script, it) for name, it in SCRIPTS.items()}
    print(f"\n{'Seconds, in the shell':32}  median              range")
    for name, figure in alternate(recipes, rounds).items():
        print(f"{name:32}{figure}")


def time_messages(build: Path, workloads: list[str], rounds: int) -> None:
    with ExitStack() as stack:
        traces = stack.enter_context(tempfile.TemporaryDirectory())
        systems = {
            "rchan": rchan_in_c(build, "RCHAN_LINK=auto"),
            "rchan, traced": rchan_in_c(build, f"RCHAN_TRACE={traces}", ["call"]),
            "rchan, Python": in_python(build, "workloads/speed.py", "stream", "pipelined"),
            "multiprocessing": in_python(build, "peers/python_peer.py", "stream"),
        }
        figures = alternate_runs(runs_of(systems, workloads, stack), rounds)
    print_figures(figures, {name: it.language for name, it in systems.items()})
    print_wins(figures, ["rchan, Python"], ["multiprocessing"])


def main() -> None:
    args = make_parser(__doc__, 5, ["shell", *WORKLOADS]).parse_args()
    if "shell" in args.workloads:
        time_shell(args.build, args.rounds)
    if workloads := [it for it in args.workloads if it != "shell"]:
        time_messages(args.build, workloads, args.rounds)


if __name__ == "__main__":
    main()
