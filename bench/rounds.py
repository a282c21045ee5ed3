"""Running recipes in turn, so that all meet the same conditions."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

Recipes = dict[str, Callable[[], float]]


@dataclass
class Figure:
    median: float
    lowest: float
    highest: float

    def __str__(self) -> str:
        spread = f"{self.lowest:.2f} to {self.highest:.2f}"
        return f"{self.median:8.2f}{spread:>19}"


def alternate(recipes: Recipes, rounds: int) -> dict[str, Figure]:
    """Each runs once in each round. One more round comes first, as a warm-up."""
    samples = [[recipe() for recipe in recipes.values()] for _ in range(rounds + 1)][1:]
    columns = zip(recipes, zip(*samples))
    return {name: Figure(statistics.median(its), min(its), max(its)) for name, its in columns}
