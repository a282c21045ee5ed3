"""Times short jobs under rchan, xargs and GNU parallel, and measures the memory of `rchan map`."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rounds import Command, Figures, Runs, alternate_runs, brief, make_parser, positive
from systems import is_installed
from tables import Target, print_figures, print_targets, print_wins

MAP, WORK, XARGS, PARALLEL = "rchan map", "rchan work", "xargs", "GNU parallel"
LANGUAGES = {MAP: "C", WORK: "C", XARGS: "C", PARALLEL: "Perl"}
TARGETS = [
    Target(name, "true", peer, ratio)
    for name in (MAP, WORK)
    for peer, ratio in ((XARGS, 0.9), (PARALLEL, 3))
]

# The arguments are the path of rchan, the number of slots, and the command.
SERVED = """rchan=$1 slots=$2; shift 2
"$rchan" work -j "$slots" jobs results -- "$@" &
"$rchan" take results &
"$rchan" put jobs --close
wait"""

# The first job waits to open the FIFO until the last job opens it too.
FIRST_ENDS_LAST = "case {} in 1) : <fifo ;; %d) : >fifo ;; esac; echo {}"


def numbers(count: int) -> bytes:
    return "".join(f"{it}\n" for it in range(1, count + 1)).encode()


def output_for(command: Command, count: int, folder: Path | None = None) -> bytes:
    """Gives the command one input on each line of its stdin. It has no terminal to draw on."""
    done = subprocess.run(command, input=numbers(count), capture_output=True, cwd=folder)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode()}")
    return done.stdout


def expect_each_job_once(runner: Command) -> None:
    """A job of `true` leaves nothing to check, so the runner is first given jobs of `echo`."""
    if sorted(output_for([*runner, "echo"], 20).split()) != sorted(numbers(20).split()):
        raise SystemExit(f"{runner[0]} did not run each job once")


def rate_of(runner: Command, count: int) -> str:
    """The time includes the runner's start and end."""
    start = time.perf_counter()
    output_for([*runner, "true"], count)
    return json.dumps({"value": count / (time.perf_counter() - start), "unit": "jobs/s"})


def compare_rates(rchan: Path, slots: str, count: int, rounds: int) -> None:
    runners: dict[str, Command] = {
        MAP: [rchan, "map", "-j", slots],
        WORK: [rchan, "serve", "--", "sh", "-c", SERVED, "sh", rchan, slots],
        XARGS: ["xargs", "-P", slots, "-n1"],
        PARALLEL: ["parallel", "-j", slots],
    }
    runners = {name: it for name, it in runners.items() if is_installed(name, it)}
    for runner in runners.values():
        expect_each_job_once(runner)
    runs: Runs = {"true": {name: partial(rate_of, it, count) for name, it in runners.items()}}
    figures = alternate_runs(runs, rounds)
    print(f"{count:,} jobs, {slots} at a time")
    print_figures(figures, LANGUAGES)
    print_targets(figures, TARGETS)
    print_wins(figures, (MAP, WORK), (XARGS, PARALLEL))


def peak_of(command: Command, count: int, expected: bytes) -> str:
    """GNU time starts the command, since a child of Python inherits Python's peak."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.mkfifo(folder / "fifo")
        if output_for(["time", "-f%M", "-opeak", *command], count, folder) != expected:
            raise SystemExit(f"the output of {count:,} jobs is wrong")
        return json.dumps({"value": int((folder / "peak").read_text()) / 1024, "unit": "MiB"})


def print_peaks(workloads: Figures) -> None:
    print(f"\n{'Peak memory of rchan map':40}{'inputs':>10}{'MiB':>8}{'x first':>10}")
    for workload, figures in workloads.items():
        first = next(iter(figures.values()))
        for count, it in figures.items():
            growth = it.median / first.median
            print(f"{workload:40}{count:>10}{brief(it.median):>8}{growth:10.2f}")


def compare_peaks(rchan: Path, slots: int, counts: Sequence[int]) -> None:
    """One round is enough, as the machine's speed does not change a peak."""
    plain: Command = [rchan, "map", "-j", str(slots), "true"]
    ordered: Command = [rchan, "map", "-j", str(slots + 1), "--keep-order"]
    runs: Runs = {
        "jobs of true": {f"{it:,}": partial(peak_of, plain, it, b"") for it in counts},
        "--keep-order, and the first ends last": {
            f"{it:,}": partial(peak_of, [*ordered, FIRST_ENDS_LAST % it], it, numbers(it))
            for it in counts
        },
    }
    print_peaks(alternate_runs(runs, 1))


def main() -> None:
    parser = make_parser(__doc__, 5, ["true", "memory"])
    parser.add_argument("--count", type=positive, default=3000, help="how many jobs are timed")
    parser.add_argument(
        "--inputs",
        type=positive,
        nargs="+",
        default=[2000, 20_000, 200_000],
        help="the numbers of inputs at which the memory is measured",
    )
    args = parser.parse_args()
    if min(args.inputs) < 2:
        parser.error("--inputs must be 2 or more")
    rchan, cores = args.build.resolve() / "rchan", len(os.sched_getaffinity(0))
    if "true" in args.workloads:
        compare_rates(rchan, str(cores), args.count, args.rounds)
    if "memory" in args.workloads:
        compare_peaks(rchan, cores, args.inputs)


if __name__ == "__main__":
    main()
