"""Times jobs and items with a journal, and measures the memory and the resuming of a long sweep."""

import ctypes
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from jobs import SERVED, expect_each_job_once, rate_of
from rounds import Command, Figure, Runs, alternate_runs, brief, make_parser, positive
from systems import is_installed
from tables import Target, print_figures, print_targets, print_wins

MAP, WORK = "rchan map --journal", "rchan work, journal"
XARGS, PARALLEL = "xargs", "parallel --resume"
LANGUAGES = {MAP: "C", WORK: "C", XARGS: "C", PARALLEL: "Perl"}
TARGETS = [
    Target(name, "true", peer, ratio)
    for name in (MAP, WORK)
    for peer, ratio in ((XARGS, 0.8), (PARALLEL, 0))
]
LEAST_ITEMS_PER_SECOND, MOST_SECONDS, MOST_MB = 100_000, 10, 200

INPUT = "data/sample_%07d.png"

# This copies the row of one job of `echo`, for the jobs from 2 to the count.
COLUMNS = (
    "id, number, input, columns, failure, exit_code, signal, tries, started, seconds, host, gpu, "
    "column_bytes, output, errors"
)
COPY_RESULT = f"""
WITH RECURSIVE job(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM job WHERE n < COUNT)
INSERT INTO results ({COLUMNS}, checksum) SELECT {COLUMNS}, rchan_checksum({COLUMNS}) FROM (
SELECT n AS id, n AS number, name AS input, json_array(name) AS columns, failure, exit_code, signal,
tries, started, seconds, host, gpu, CAST(name || char(0) AS BLOB) AS column_bytes,
name || char(10) AS output, errors FROM (SELECT n, printf('{INPUT}', n) AS name FROM job), results)
"""


def remove_all(folder: Path) -> None:
    for file in folder.iterdir():
        file.unlink()


def fresh_rate_of(runner: Command, count: int, folder: Path) -> str:
    remove_all(folder)
    return rate_of(runner, count)


def compare_rates(rchan: Path, folder: Path, count: int, rounds: int) -> None:
    slots, journal = str(len(os.sched_getaffinity(0))), str(folder / "journal")
    runners: dict[str, Command] = {
        MAP: [rchan, "map", "--journal", journal, "-j", slots],
        WORK: [rchan, "serve", "--journal", journal, "--", "sh", "-c", SERVED, "sh", rchan, slots],
        XARGS: ["xargs", "-P", slots, "-n1"],
        PARALLEL: ["parallel", "-j", slots, "--joblog", journal, "--resume"],
    }
    runners = {name: it for name, it in runners.items() if is_installed(name, it)}
    for runner in runners.values():
        remove_all(folder)
        expect_each_job_once(runner)
    runs: Runs = {
        "true": {name: partial(fresh_rate_of, it, count, folder) for name, it in runners.items()}
    }
    figures = alternate_runs(runs, rounds)
    print(f"{count:,} jobs, {slots} at a time")
    print_figures(figures, LANGUAGES)
    print_targets(figures, TARGETS)
    print_wins(figures, (MAP, WORK), (XARGS, PARALLEL))


def cost_of(command: Command, given: bytes, expected: bytes, folder: Path) -> tuple[float, float]:
    """Returns the seconds from start to end, and the peak in MB of the largest process."""
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f%M", "-opeak", *command], input=given, capture_output=True, cwd=folder
    )
    seconds = time.perf_counter() - start
    if done.returncode or done.stdout != expected:
        raise SystemExit(f"rchan {command[1]} failed, or its output is wrong: {done.stderr!r}")
    return seconds, int((folder / "peak").read_text()) * 1024 / 1e6


def add_finished_jobs(library: Path, journal: Path, count: int) -> None:
    """Running a million commands would take a quarter of an hour. The rows need rchan's checksum,
    so the library adds them."""
    rchan = ctypes.CDLL(str(library))
    rchan.rchan_error.restype = ctypes.c_char_p
    statement = COPY_RESULT.replace("COUNT", str(count)).encode()
    if (
        rchan.rchan_journal_open_sized(bytes(journal), None, ctypes.c_size_t(0))
        or rchan.rchan_init(0, None)
        or rchan.rchan_journal_sql(None, statement, None)
        or rchan.rchan_shutdown()
    ):
        raise SystemExit(rchan.rchan_error().decode())


def print_costs(costs: dict[str, list[tuple[float, float]]], count: int) -> None:
    print(f"\n{f'{count:,} items':24}{'seconds':>8}{'range':>20}{'items/s':>12}{'peak MB':>9}")
    for name, samples in costs.items():
        seconds, peak = Figure([it[0] for it in samples]), max(it[1] for it in samples)
        rate = count / seconds.median
        is_slow = (
            seconds.median > MOST_SECONDS if "resume" in name else rate < LEAST_ITEMS_PER_SECOND
        )
        verdict = "  SHORT" if is_slow or peak > MOST_MB else ""
        label = f"{name:24}{brief(seconds.median):>8}{seconds.spread:>20}"
        print(f"{label}{brief(rate):>12}{brief(peak):>9}{verdict}")
    print(f"Aims: {LEAST_ITEMS_PER_SECOND:,} items/s, a resume in {MOST_SECONDS} s, {MOST_MB} MB")


def measure_long_sweep(build: Path, folder: Path, count: int, rounds: int) -> None:
    rchan = build / "rchan"
    inputs = "".join(f"{INPUT % it}\n" for it in range(1, count + 1)).encode()
    first = inputs[: inputs.index(b"\n") + 1]
    sweep: Command = [rchan, "map", "--journal", "sweep", "echo"]

    def served(script: str) -> Command:
        return [rchan, "serve", "--journal", "queue", "--", "sh", "-ec", script, rchan]

    steps = {
        "serve and put": (served('"$0" put jobs'), inputs, b""),
        "resume serve and put": (served('"$0" put jobs'), inputs, b""),
        "serve and take": (served('"$0" close jobs; "$0" take jobs'), b"", inputs),
        "resume map": (sweep, inputs, inputs),
    }
    remove_all(folder)
    cost_of(sweep, first, first, folder)
    add_finished_jobs(build / "librchan.so", folder / "sweep", count)
    costs = defaultdict(list)
    for _ in range(rounds):
        (folder / "queue").unlink(missing_ok=True)
        for name, step in steps.items():
            costs[name].append(cost_of(*step, folder))
    print_costs(costs, count)


def main() -> None:
    parser = make_parser(__doc__, 5, ["true", "items"])
    parser.add_argument("--count", type=positive, default=3000, help="how many jobs are timed")
    parser.add_argument("--items", type=positive, default=1_000_000, help="how many are resumed")
    parser.add_argument("--folder", help="where the journals are; by default the build folder")
    args = parser.parse_args()
    if args.items < 2:
        parser.error("--items must be 2 or more")
    build = args.build.resolve()
    with tempfile.TemporaryDirectory(dir=args.folder or build) as name:
        folder = Path(name).resolve()
        if "true" in args.workloads:
            compare_rates(build / "rchan", folder, args.count, args.rounds)
        if "items" in args.workloads:
            measure_long_sweep(build, folder, args.items, args.rounds)


if __name__ == "__main__":
    main()
