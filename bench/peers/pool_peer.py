"""Process pools as Python programs use them, each with two workers and its defaults.

Usage: PYTHONPATH=build/python pool_peer.py SYSTEM WORKLOAD...
"""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Any, NamedTuple

CALLS = 2000
ARRAYS, ARRAY_BYTES = 12, 2**24
UNEVEN_MS = [200, 150, 20, 10, 40, 10, 10, 30, 10, 10, 20, 10]  # two workers need at least 260


class Pool(NamedTuple):
    call: Callable[[Callable[[Any], Any], Any], Any]
    map: Callable[[Callable[[Any], Any], Any], list[Any]]
    map_items: int = 300_000


def increment(x: int) -> int:
    return x + 1


def halve(rows: Any) -> Any:
    return rows[: len(rows) // 2]


def sleep_for(ms: int) -> int:
    time.sleep(ms / 1000)
    return ms


if sys.argv[1:2] == ["rchan"]:
    import rchan

    rchan.register(increment)
    rchan.register(halve)
    rchan.register(sleep_for)


def pool_of(executor: Executor, map_items: int) -> Pool:
    return Pool(
        lambda f, x: executor.submit(f, x).result(),
        lambda f, xs: list(executor.map(f, xs)),
        map_items,
    )


def start(system: str) -> Pool:
    """The pools that send each item by itself get shorter maps, which take them about as long."""
    if system == "multiprocessing":
        pool = multiprocessing.Pool(2)
        return Pool(lambda f, x: pool.apply(f, (x,)), pool.map)
    if system == "concurrent.futures":
        return pool_of(ProcessPoolExecutor(2), 10_000)
    if system == "loky":
        import loky

        return pool_of(loky.get_reusable_executor(2), 10_000)

    import rchan

    if system == "rchan.Executor":
        return pool_of(rchan.Executor(2), 300_000)
    if system == "rchan":
        worker, _ = rchan.addprocs(2)
        return Pool(lambda f, x: rchan.remotecall_fetch(worker, f, x), rchan.pmap)
    sys.exit(f"there is no system called {system}")


def seconds(run: Callable[[], Any], expected: Any) -> float:
    """The median of three runs, after one to warm up."""
    times = []
    for _ in range(4):
        begun = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - begun)
        assert result == expected
    return statistics.median(times[1:])


def call(pool: Pool) -> float:
    expected = list(range(1, CALLS + 1))
    return seconds(lambda: [pool.call(increment, i) for i in range(CALLS)], expected) / CALLS * 1e6


def small_items(pool: Pool) -> float:
    count = pool.map_items
    return count / seconds(lambda: pool.map(increment, range(count)), list(range(1, count + 1)))


def arrays(pool: Pool) -> float:
    """Counts the bytes that go out, and the half of them that come back."""
    import numpy as np

    inputs = [np.full(ARRAY_BYTES // 8, i, "f8") for i in range(ARRAYS)]
    taken = seconds(lambda: [it[-1] for it in pool.map(halve, inputs)], list(range(ARRAYS)))
    return ARRAYS * 1.5 * ARRAY_BYTES / taken / 1e9


def uneven(pool: Pool) -> float:
    return seconds(lambda: pool.map(sleep_for, UNEVEN_MS), UNEVEN_MS) * 1e3


def main(system: str, *workloads: str) -> None:
    measures = {
        "call": (call, "us"),
        "map": (small_items, "items/s"),
        "arrays": (arrays, "GB/s"),
        "uneven": (uneven, "ms"),
    }
    pool = start(system)
    for name in workloads:
        measure, unit = measures[name]
        value = measure(pool)
        print(json.dumps({"system": system, "workload": name, "value": value, "unit": unit}))


if __name__ == "__main__":
    main(*sys.argv[1:])
