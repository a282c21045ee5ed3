"""Prints figures, and compares their speeds with targets and with peers."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from rounds import Figure, Figures, brief


class Target(NamedTuple):
    """In this workload, `name` aims to be `ratio` times as fast as `other`.

    With no ratio there is no aim, and the two are only compared.
    """

    name: str
    workload: str
    other: str
    ratio: float = 0
    in_every_round: bool = False


def worst_ratio(figure: Figure, other: Figure) -> float:
    """How many times as fast as `other` the figure was, in the round where that was least."""
    pairs = zip(figure.samples, other.samples)
    return min(Figure([a], figure.unit).speed / Figure([b], other.unit).speed for a, b in pairs)


def print_figures(workloads: Figures, languages: dict[str, str] | None = None) -> None:
    """If no languages are given, every figure is of rchan in C."""
    print(f"\n{'':46}{'language':9}{'median':>11}{'range':>34}")
    for workload, figures in workloads.items():
        for name, it in figures.items():
            label = f"{workload:18}{name:28}{languages[name] if languages else 'C':9}"
            print(f"{label}{brief(it.median):>11} {it.unit:8}{it.spread:>25}")
        print()


def print_targets(workloads: Figures, targets: Iterable[Target]) -> None:
    print(f"{'Times as fast':58}{'medians':>8}{'worst round':>13}{'aim':>7}")
    for it in targets:
        if it.workload not in workloads:
            continue
        figures = workloads[it.workload]
        label = f"{it.name:28}{it.workload:12}{it.other:18}"
        if it.name not in figures or it.other not in figures:
            print(f"{label}{'skipped':>8}")
            continue
        pair = figures[it.name], figures[it.other]
        ratio, worst = pair[0].speed / pair[1].speed, worst_ratio(*pair)
        rule = " in every round" if it.in_every_round else ""
        verdict = "  SHORT" if (worst if it.in_every_round else ratio) < it.ratio else ""
        aim = f"{brief(it.ratio):>7}{rule}{verdict}" if it.ratio else ""
        print(f"{label}{brief(ratio):>8}{brief(worst):>13}{aim}")


def print_wins(workloads: Figures, names: Iterable[str], peers: Collection[str]) -> None:
    """Lists each of the peers whose median is faster than that of one of `names`."""
    wins = [
        f"{name:28}{workload:12}{peer} is {brief(it.speed / figures[name].speed)} times as fast"
        for name in names
        for workload, figures in workloads.items()
        for peer, it in figures.items()
        if peer in peers and name in figures and it.speed > figures[name].speed
    ]
    print("\nWorkloads that a peer wins", *(wins or ["none"]), sep="\n")
