"""Times the workloads that are written in Python, as workloads/speed.c does those in C."""

import json
import statistics
import sys
import time
from collections.abc import Callable

MAP_ITEMS = 100_000


def rate_of(run: Callable[[int], float], count: int) -> float:
    """The median of three runs, after a shorter one to warm up.

    `run` first starts whatever processes it needs, and returns the time at which it had done so.
    """

    def seconds_of(count: int) -> float:
        start = run(count)
        return time.perf_counter() - start

    run(max(count // 8, 1))
    return count / statistics.median(seconds_of(count) for _ in range(3))


def report(system: str, measures: dict[str, tuple[Callable[[], float], str]]) -> None:
    """Prints a line of JSON for each workload that the command line names."""
    for name in sys.argv[1:]:
        measure, unit = measures[name]
        print(json.dumps({"system": system, "workload": name, "value": measure(), "unit": unit}))
