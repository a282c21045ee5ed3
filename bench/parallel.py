"""Times the examples rbf and advection beside the same programs in Python and in Julia."""

import argparse
import json
import re
import shutil
import statistics
import sys
from pathlib import Path

from rounds import Recipes, alternate, output_of

PEERS = Path(__file__).parent / "peers"


def time_example(example: Path, label: str, runs: int) -> float:
    """Runs the example several times, and gives the median of the times printed after `label`."""
    outputs = [output_of(example) for _ in range(runs)]
    return statistics.median(float(re.findall(label + r" +([\d.]+) ms", it)[0]) for it in outputs)


def compare(
    example: Path, label: str, runs: int, peer_command: tuple[str, str], rounds: int
) -> None:
    """A peer reports the median of `runs` runs, so the example does the same."""
    interpreter, peer = peer_command
    if not shutil.which(interpreter):
        print(f"{example.name}: skipped, as {interpreter} is not on the PATH")
        return
    recipes: Recipes = {
        peer: lambda: float(json.loads(output_of(interpreter, PEERS / peer))["value"]),
        example.name: lambda: time_example(example, label, runs),
    }
    figures = alternate(recipes, rounds)
    for name, figure in figures.items():
        print(f"{name:20}{figure}{figures[peer].median / figure.median:10.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    examples = args.build / "examples"
    print(f"{'':20}{'ms':>8}{'range':>19}{'x peer':>10}")
    compare(examples / "rbf", "parallel", 5, (sys.executable, "rbf_peer.py"), args.rounds)
    compare(examples / "advection", "per worker", 3, ("julia", "advection_peer.jl"), args.rounds)


if __name__ == "__main__":
    main()
