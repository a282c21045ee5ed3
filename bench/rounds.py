"""Runs recipes in turn, so that all of them meet the same conditions.

A recipe is one way of doing a benchmark's work: a function that does it and returns a measurement.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Recipes = dict[str, Callable[[], float]]
Command = Sequence[str | Path]


@dataclass
class Figure:
    """One measurement from each round."""

    samples: list[float] = field(default_factory=list)
    unit: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def lowest(self) -> float:
        return min(self.samples)

    @property
    def highest(self) -> float:
        return max(self.samples)

    @property
    def spread(self) -> str:
        return f"{brief(self.lowest)} to {brief(self.highest)}"

    @property
    def speed(self) -> float:
        """The median, or its inverse if it is a time, so that more is always faster."""
        return self.median if self.unit.endswith("/s") else 1 / self.median

    def __str__(self) -> str:
        spread = f"{self.lowest:.2f} to {self.highest:.2f}"
        return f"{self.median:8.2f}{spread:>19}"


# A table of figures, keyed by a row and then by a column.
Figures = dict[str, dict[str, Figure]]

# For each workload, and each way of running it, a function that gives one line of JSON.
Runs = dict[str, dict[str, Callable[[], str]]]


def brief(number: float) -> str:
    """Formats a number to three significant figures, with no exponent."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def alternate(recipes: Recipes, rounds: int) -> dict[str, Figure]:
    """Runs each recipe once in each round, after one extra round as a warm-up."""
    samples = [[recipe() for recipe in recipes.values()] for _ in range(rounds + 1)][1:]
    return {name: Figure(list(its)) for name, its in zip(recipes, zip(*samples))}


def add_sample(figure: Figure, line: str) -> None:
    report = json.loads(line)
    figure.samples.append(report["value"])
    figure.unit = report["unit"].replace("us", "µs")


def alternate_runs(runs: Runs, rounds: int) -> Figures:
    """Runs everything once in each round. Each run must warm itself up.

    The runs of one workload follow each other, because a virtual machine's speed drifts.
    """
    figures = {workload: {name: Figure() for name in its} for workload, its in runs.items()}
    for _ in range(rounds):
        for workload, its in runs.items():
            for name, run in its.items():
                add_sample(figures[workload][name], run())
    return figures


def alternate_commands(commands: dict[str, Command], rounds: int) -> Figures:
    """Runs each command once in each round, and keys the figures by command and then by workload.

    A command must warm itself up, and print one line of JSON for each workload.
    """
    figures: Figures = {name: {} for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            for line in output_of(*command).splitlines():
                add_sample(figures[name].setdefault(json.loads(line)["workload"], Figure()), line)
    return figures


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def make_parser(description: str, rounds: int, workloads: Iterable[str]) -> argparse.ArgumentParser:
    """A parser with the arguments that the benchmarks of messages share."""
    names = list(workloads)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rounds", type=positive, default=rounds, help=f"by default {rounds}")
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=names,
        default=names,
        metavar="NAME",
        help="run only these, of: " + ", ".join(map(repr, names)),
    )
    return parser
