"""Times functions on tiles from Python, beside NumPy's threads over the same cached .npy shards.

Every recipe sums the squares of each column, and is checked against the first.
"""

import importlib
import operator
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from peers import load_peer
from rounds import alternate
from storage import parse_arguments


def squares(rows: Any) -> Any:
    return np.einsum("ij,ij->j", rows, rows).astype(np.float64)


def compare(rchan: Any, folder: Path, rounds: int) -> None:
    paths = sorted(folder.iterdir())
    whole = load_peer.concatenate(paths)
    expected = squares(whole)

    def rate(recipe: Callable[[], Any]) -> float:
        start = time.perf_counter()
        result = recipe()
        seconds = time.perf_counter() - start
        np.testing.assert_allclose(result, expected, rtol=1e-2)
        return float(whole.nbytes / seconds / 1e9)

    def show(recipes: dict[str, Callable[[], Any]]) -> None:
        timed = alternate({name: partial(rate, it) for name, it in recipes.items()}, rounds)
        for name, figure in timed.items():
            print(f"{name:48}{figure}")

    def on_threads(function: Callable[[Any], Any], parts: list[Any]) -> Any:
        with ThreadPoolExecutor(load_peer.THREADS) as pool:
            return reduce(operator.add, pool.map(function, parts))

    def stream(**options: Any) -> Any:
        return rchan.load(folder, into="none", function=squares, combine=operator.add, **options)

    print(f"{'GB/s':48}{'median':>8}{'range':>19}")
    show(
        {
            'into="none", starting its workers': stream,
            'into="none", workers=0': partial(stream, workers=0),
            "NumPy, np.load of each shard in turn": lambda: sum(
                squares(np.load(it)) for it in paths
            ),
        }
    )
    with rchan.load(folder, into="tiles") as tiles:
        show(
            {
                'into="none", on running workers': stream,
                "NumPy threads over memory maps": partial(
                    on_threads, lambda it: squares(np.load(it, mmap_mode="r")), paths
                ),
                "tiles.reduce": partial(tiles.reduce, squares, operator.add),
                "NumPy threads over an array in memory": partial(
                    on_threads, squares, np.array_split(whole, len(tiles.ranges))
                ),
                "NumPy, one call on that array": partial(squares, whole),
            }
        )


def main() -> None:
    args, _ = parse_arguments(__doc__, gib=2)
    sys.path.insert(0, str(args.build / "python"))
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        load_peer.write(Path(scratch), args.gib)
        compare(importlib.import_module("rchan"), Path(scratch), args.rounds)


if __name__ == "__main__":
    main()
