"""Runs recipes in turn, so that all of them meet the same conditions.

A recipe is one way of doing a benchmark's work: a function that does it and returns a measurement.
"""

import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Recipes = dict[str, Callable[[], float]]
Command = Sequence[str | Path]


@dataclass
class Figure:
    median: float
    lowest: float
    highest: float
    unit: str = ""

    def __str__(self) -> str:
        spread = f"{self.lowest:.2f} to {self.highest:.2f}"
        return f"{self.median:8.2f}{spread:>19}"


# Keyed by the name of a command, and then by the name of a workload.
Figures = dict[str, dict[str, Figure]]


def figure_of(samples: Sequence[float], unit: str = "") -> Figure:
    return Figure(statistics.median(samples), min(samples), max(samples), unit)


def brief(number: float) -> str:
    """Formats a number to three significant figures, with no exponent."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def alternate(recipes: Recipes, rounds: int) -> dict[str, Figure]:
    """Runs each recipe once in each round, after one extra round as a warm-up."""
    samples = [[recipe() for recipe in recipes.values()] for _ in range(rounds + 1)][1:]
    return {name: figure_of(its) for name, its in zip(recipes, zip(*samples))}


def alternate_commands(commands: dict[str, Command], rounds: int) -> Figures:
    """Runs each command once in each round.

    A command must warm itself up, and print one line of JSON for each workload.
    """
    samples = defaultdict(list)
    for _ in range(rounds):
        for name, command in commands.items():
            for line in map(json.loads, output_of(*command).splitlines()):
                samples[name, line["workload"], line["unit"]].append(line["value"])
    figures: Figures = {name: {} for name in commands}
    for (name, workload, unit), its in samples.items():
        figures[name][workload] = figure_of(its, unit.replace("us", "µs"))
    return figures
