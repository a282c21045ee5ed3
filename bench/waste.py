"""Measures an idle cluster, a farm of many workers, and the cost of ten times the items."""

import argparse
from pathlib import Path

from rounds import Command, alternate_commands, brief

AIMS = {
    "idle cluster": "under 1",
    "idle worker": "under 20",
    "farm, 16 workers": "0.5 or more",
    "uneven pmap": "near 1",
}
SCALED = ("items", "queue", "references")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--count", type=int, default=100_000, help="the smaller size")
    args = parser.parse_args()
    cases = ["idle", "crowd", "uneven"]
    cases += [f"{name} {count}" for name in SCALED for count in (args.count, 10 * args.count)]
    program = args.build / "bench/bench_waste"
    commands: dict[str, Command] = {case: [program, *case.split()] for case in cases}
    figures = alternate_commands(commands, args.rounds)

    print(f"{'':24}{'median':>8}{'range':>35}{'aim':>14}")
    for name, it in (figures["idle"] | figures["crowd"] | figures["uneven"]).items():
        spread = f"{brief(it.lowest)} to {brief(it.highest)}"
        print(f"{name:24}{brief(it.median):>8} {it.unit:16}{spread:>18}{AIMS[name]:>14}")
    print(f"\n{'':24}{args.count:>10,}{10 * args.count:>12,}{'x':>8}  (the aim is 12 or less)")
    for name in SCALED:
        for cost, small in figures[f"{name} {args.count}"].items():
            pair = small.median, figures[f"{name} {10 * args.count}"][cost].median
            ratio = f"{pair[1] / pair[0]:.1f}" if pair[0] else ""
            label = f"{name}: {cost}, {small.unit}"
            print(f"{label:24}{brief(pair[0]):>10}{brief(pair[1]):>12}{ratio:>8}")


if __name__ == "__main__":
    main()
