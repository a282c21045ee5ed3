"""Times the examples rbf and advection beside the same programs in Python and in Julia."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from rounds import Recipes, alternate

PEERS = Path(__file__).parent / "peers"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare(example: Path, label: str, interpreter: str, peer: str, rounds: int) -> None:
    """The example's time is the one that it prints after `label`."""
    if not shutil.which(interpreter):
        print(f"{example.name}: skipped, as {interpreter} is not on the PATH")
        return
    recipes: Recipes = {
        peer: lambda: float(json.loads(output_of(interpreter, PEERS / peer))["value"]),
        example.name: lambda: float(re.findall(label + r" +([\d.]+) ms", output_of(example))[0]),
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
    compare(examples / "rbf", "parallel", sys.executable, "rbf_peer.py", args.rounds)
    compare(examples / "advection", "per worker", "julia", "advection_peer.jl", args.rounds)


if __name__ == "__main__":
    main()
