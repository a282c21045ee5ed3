"""Shared by the loading benchmarks: the pread limit, page cache eviction, and the table."""

import argparse
import json
import mmap
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rounds import Recipes, alternate

THREADS = len(os.sched_getaffinity(0))
PIECE = 4 << 20
LIMIT = "limit: pread, touched memory"


def parse_arguments(description: str, gib: float) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=description, epilog="Other flags go to rchan.")
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--scratch", type=Path, help="where to write, on the disk to measure")
    parser.add_argument("--gib", type=float, default=gib, help=f"how much (default {gib})")
    parser.add_argument("--rounds", type=int, default=9, help="a third as many are cold")
    return parser.parse_known_args()


def load_command(build: Path, source: Path, *flags: str) -> list[str]:
    return [str(build / "rchan"), "load", str(source), "--json", *flags]


def run_rchan(command: list[str]) -> Any:
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def time_rchan(command: list[str]) -> float:
    """GB/s by the load's own `seconds`, which include finding the shards and starting workers."""
    report = run_rchan(command)
    return float(report["bytes"] / report["seconds"] / 1e9)


def time_array(recipe: Callable[[], Any]) -> float:
    start = time.perf_counter()
    array = recipe()
    return float(array.nbytes / (time.perf_counter() - start) / 1e9)


def huge_slots(count: int) -> Any:
    memory = mmap.mmap(-1, PIECE * count, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8).reshape(-1, PIECE)


def pread_rate(
    paths: Sequence[Path], into: str = "touched", loaded: int = 0
) -> Callable[[], float]:
    """A recipe in which one thread for each core reads the files into huge pages.

    `into` chooses the pages: "touched" ones, "fresh" ones, or a small "buffer" for each thread.
    If the files decode to a different size, give that as `loaded`, and the rate counts those bytes.
    """
    sizes = [path.stat().st_size for path in paths]
    pieces = [(i, at) for i, size in enumerate(sizes) for at in range(0, size, PIECE)]
    touched = huge_slots(len(pieces) if into == "touched" else THREADS)
    touched.fill(1)

    def read_share(files: list[int], slots: Any, thread: int) -> None:
        for slot in range(thread * len(pieces) // THREADS, (thread + 1) * len(pieces) // THREADS):
            file, at = pieces[slot]
            os.preadv(files[file], [slots[thread if into == "buffer" else slot]], at)

    def rate() -> float:
        start = time.perf_counter()
        slots = huge_slots(len(pieces)) if into == "fresh" else touched
        files = [os.open(path, os.O_RDONLY) for path in paths]
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(partial(read_share, files, slots), range(THREADS)))
        for file in files:
            os.close(file)
        return (loaded or sum(sizes)) / (time.perf_counter() - start) / 1e9

    return rate


def after_eviction(paths: Sequence[Path], recipe: Callable[[], float]) -> float:
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return recipe()


def compare(
    title: str, paths: Sequence[Path], recipes: Recipes, baselines: dict[str, str], rounds: int
) -> None:
    """Prints a table for cached files and one for cold, with a column of ratios per baseline."""
    os.sync()
    cold: Recipes = {name: partial(after_eviction, paths, its) for name, its in recipes.items()}
    for state, chosen, count in (("cached", recipes, rounds), ("cold", cold, -(-rounds // 3))):
        rates = alternate(chosen, count)
        heads = "".join(f"{'x ' + label:>15}" for label in baselines)
        print(f"\n{title + ', ' + state:32}{'GB/s':>8}{'range':>19}{heads}")
        for name, rate in rates.items():
            ratios = (rate.median / rates[baseline].median for baseline in baselines.values())
            print(f"{name:32}{rate}" + "".join(f"{ratio:15.2f}" for ratio in ratios))
