"""Times the shell's commands, and Python and tracing beside plain C."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from rounds import Recipes, alternate, output_of
from storage import parse_arguments

SCRIPTS = {
    "a million lines, put and take": "seq 1000000 | rchan put a --close & rchan take a",
    "100 puts in a loop": "for it in $(seq 100); do rchan put a $it; done",
    "work -j 2, 1,000 times true": "seq 1000 | rchan put a --close; rchan work a b -j 2 -- true",
}
CALLS = """
import time, rchan
def microseconds(action):
    start = time.perf_counter()
    for _ in range(50000):
        action()
    return (time.perf_counter() - start) * 20
echo = rchan.register(lambda it: it, "echo")
[worker] = rchan.addprocs(1)
print(microseconds(lambda: rchan.remotecall_fetch(worker, echo, 1)))
"""


def time_script(text: str) -> float:
    start = time.perf_counter()
    command = ["rchan", "serve", "--", "sh", "-c", text]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def figure_from(*words: str | Path) -> float:
    return float(output_of(sys.executable, *words))


def time_call(build: Path, is_traced: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        setting = [f"RCHAN_TRACE={folder}"] if is_traced else []
        printed = output_of("env", *setting, build / "bench/bench_speed", "call")
    return float(json.loads(printed)["value"])


def show(title: str, recipes: Recipes, rounds: int) -> None:
    print(f"\n{title:32}  median              range")
    for name, figure in alternate(recipes, rounds).items():
        print(f"{name:32}{figure}")


def main() -> None:
    args, _ = parse_arguments(__doc__, gib=2)
    os.environ["PATH"] = f"{args.build}:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = str(args.build / "python")
    show("Seconds", {name: partial(time_script, it) for name, it in SCRIPTS.items()}, args.rounds)
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        (script := Path(scratch) / "calls.py").write_text(CALLS)
        calls: Recipes = {
            "a call in C": partial(time_call, args.build, is_traced=False),
            "the same, traced": partial(time_call, args.build, is_traced=True),
            "a call in Python": partial(figure_from, script),
        }
        show("Microseconds", calls, args.rounds)


if __name__ == "__main__":
    main()
