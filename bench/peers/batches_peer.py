"""One shuffled epoch over cached .npy shards, in batches of 256 rows. One JSON line per recipe.

Usage: batches_peer.py DIR     DIR is as load_peer.py --write makes it.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

BATCH = 256


def memory_maps(paths: list[Path], threads: int) -> Iterator[Any]:
    shards = [np.load(path, mmap_mode="r") for path in paths]
    starts = np.cumsum([0] + [len(shard) for shard in shards])
    order = np.random.default_rng(0).permutation(starts[-1])

    def gather(first: int) -> Any:
        rows = order[first : first + BATCH]
        homes = np.searchsorted(starts, rows, "right") - 1
        batch = np.empty((len(rows), *shards[0].shape[1:]), shards[0].dtype)
        for home in np.unique(homes):
            batch[homes == home] = shards[home][rows[homes == home] - starts[home]]
        return batch

    with ThreadPoolExecutor(threads) as pool:
        for window in range(0, len(order), 64 * BATCH):
            yield from pool.map(gather, range(window, min(window + 64 * BATCH, len(order)), BATCH))


def in_memory(rows: Any) -> Iterator[Any]:
    order = np.random.default_rng(0).permutation(len(rows))
    return (rows[order[first : first + BATCH]] for first in range(0, len(rows), BATCH))


def main() -> None:
    paths = sorted(Path(sys.argv[1]).glob("*.npy"))
    rows = np.concatenate([np.load(path) for path in paths])
    wanted = rows[:, 0].sum(dtype="f8")
    recipes: dict[str, Callable[[], Iterator[Any]]] = {
        "numpy memory maps": lambda: memory_maps(paths, 1),
        "numpy memory maps, threads": lambda: memory_maps(paths, 2),
        "numpy, already in memory": lambda: in_memory(rows),
    }
    for name, epoch in recipes.items():
        rates = []
        for _ in range(4):
            start = time.perf_counter()
            total = sum(batch[:, 0].sum(dtype="f8") for batch in epoch())
            rates.append(rows.nbytes / (time.perf_counter() - start) / 1e9)
            assert abs(total - wanted) < 1e-9 * wanted
        rate = round(statistics.median(rates[1:]), 2)
        print(json.dumps({"system": name, "workload": "epoch", "value": rate, "unit": "GB/s"}))


if __name__ == "__main__":
    main()
