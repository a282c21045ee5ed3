"""Measures an idle cluster, a farm of many workers, and the cost of ten times the items."""

from rounds import Command, Figure, alternate_commands, brief, make_parser

AIMS = {
    "idle cluster": "under 1",
    "idle worker": "under 20",
    "farm, 16 workers": "0.5 or more",
    "uneven pmap": "near 1",
    "a million queued items": "64 or less",
}
SINGLE = ("idle", "crowd", "uneven", "million")
SCALED = ("items", "queue", "references")
FLAT = {"closed": 10_000, "departed": 1_000}  # the smaller count of leases, and of workers


def print_growth(figures: dict[str, dict[str, Figure]], counts: dict[str, int], aim: str) -> None:
    if not counts:
        return
    print(f"\n{'Cost ' + aim:44}{'count':>8}{'at 1x':>8}{'at 10x':>8}{'ratio':>8}")
    for name, count in counts.items():
        for cost, small in figures[f"{name} {count}"].items():
            pair = small.median, figures[f"{name} {10 * count}"][cost].median
            ratio = f"{pair[1] / pair[0]:.1f}" if pair[0] else ""
            label = f"{name}: {cost}, {small.unit}"
            print(f"{label:44}{count:>8,}{brief(pair[0]):>8}{brief(pair[1]):>8}{ratio:>8}")


def main() -> None:
    parser = make_parser(__doc__, 5, [*SINGLE, *SCALED, *FLAT])
    parser.add_argument("--count", type=int, default=100_000, help="the smaller size")
    args = parser.parse_args()
    single = [name for name in SINGLE if name in args.workloads]
    scaled = {name: args.count for name in SCALED if name in args.workloads}
    flat = {name: count for name, count in FLAT.items() if name in args.workloads}
    sized = [f"{name} {it * count}" for name, count in (scaled | flat).items() for it in (1, 10)]
    program = args.build / "bench/bench_waste"
    commands: dict[str, Command] = {case: [program, *case.split()] for case in single + sized}
    figures = alternate_commands(commands, args.rounds)

    print(f"{'':24}{'median':>8}{'range':>35}{'aim':>14}")
    for case in single:
        for name, it in figures[case].items():
            print(f"{name:24}{brief(it.median):>8} {it.unit:16}{it.spread:>18}{AIMS[name]:>14}")
    print_growth(figures, scaled, "in all, where the aim is 12 or less")
    print_growth(figures, flat, "for each operation, where the aim is 1")


if __name__ == "__main__":
    main()
