"""Times rchan.load_all beside safetensors, and rchan.load beside NumPy's threads, on the host.

Each recipe runs in a new process, which gives the rate of its first load and of its later ones.
"""

import importlib
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from peers import gpu_peers, load_peer
from rounds import output_of
from safetensors.numpy import load_file, save_file
from storage import after_eviction, parse_arguments

Recipe = Callable[[Path], list[Any]]
LOADS = 4


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())


def with_safetensors(**options: Any) -> Recipe:
    return lambda folder: [
        array for path in files_in(folder) for array in load_file(path, **options).values()
    ]


def with_load_all(**options: Any) -> Recipe:
    return lambda folder: list(sys.modules["rchan"].load_all(folder, **options).values())


RECIPES: dict[str, Recipe] = {
    "safetensors": with_safetensors(),
    "safetensors, pread": with_safetensors(backend="pread"),
    "rchan.load_all": with_load_all(),
    "the same, direct_io auto": with_load_all(direct_io="auto"),
    "the same, direct_io on": with_load_all(direct_io="on"),
    "NumPy threads": lambda folder: [
        load_peer.tiles(files_in(folder), np.empty, np.copyto, load_peer.THREADS)
    ],
    "rchan.load": lambda folder: [sys.modules["rchan"].load(folder)],
    "the same, private_memory": lambda folder: [
        sys.modules["rchan"].load(folder, private_memory=True)
    ],
}


def status_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str, folder: Path) -> None:
    """Prints the GB/s of each load, and the MiB that the process grew by beyond the data."""
    importlib.import_module("rchan")
    rates = []
    before = status_bytes("VmRSS")
    for _ in range(LOADS):
        start = time.perf_counter()
        arrays = RECIPES[name](folder)
        seconds = time.perf_counter() - start
        size = sum(it.nbytes for it in arrays)
        rates.append(size / seconds / 1e9)
        del arrays
    print(json.dumps({"rates": rates, "extra": (status_bytes("VmHWM") - before - size) / 2**20}))


def compare(title: str, folder: Path, names: list[str], rounds: int) -> None:
    """Prints a table whose baseline is the first recipe.

    In a cold process, the second load finds whatever the first left in the page cache.
    """
    size = sum(it.stat().st_size for it in files_in(folder))

    def run(name: str) -> Any:
        # A virtual machine may have given its free memory back to the host, and the recipe that
        # came first would pay to fetch it again. This is enough for the data and the page cache.
        np.ones(3 * size, np.uint8)
        return json.loads(output_of(sys.executable, "-B", __file__, "--measure", name, folder))

    def run_cold(name: str) -> Any:
        after_eviction(files_in(folder), lambda: 0)
        return run(name)

    os.sync()
    cached = [{name: run(name) for name in names} for _ in range(rounds + 1)][1:]
    cold = [{name: run_cold(name) for name in names} for _ in range(-(-rounds // 3))]
    columns = {
        "cached, first": (cached, slice(0, 1)),
        "cached, later": (cached, slice(1, None)),
        "cold, first": (cold, slice(0, 1)),
        "cold, second": (cold, slice(1, 2)),
    }
    print(f"\n{title + ', GB/s':32}" + "".join(f"{it:>16}" for it in columns) + "  MiB beyond data")
    medians = {
        name: [
            statistics.median(rate for it in runs for rate in it[name]["rates"][loads])
            for runs, loads in columns.values()
        ]
        for name in names
    }
    for name, rates in medians.items():
        cells = (f"{it:8.2f} ({it / base:4.2f}x)" for it, base in zip(rates, medians[names[0]]))
        print(f"{name:32}{''.join(cells)}{max(it[name]['extra'] for it in cached):17.0f}")


def write_small_tensors(folder: Path) -> None:
    rng = np.random.default_rng(0)
    tensors = {
        f"layers.{i // 10}.part_{i % 10}.weight": rng.random((rng.integers(1, 32), 64), np.float32)
        for i in range(5000)
    }
    save_file(tensors, folder / "model.safetensors")


def main() -> None:
    args, _ = parse_arguments(__doc__, gib=2)
    os.environ["PYTHONPATH"] = str(args.build / "python")
    names = list(RECIPES)
    workloads: list[tuple[str, Callable[[Path], None], list[str]]] = [
        ("a checkpoint", lambda it: gpu_peers.write(it, "checkpoint", args.gib), names[:5]),
        ("5,000 small tensors", write_small_tensors, names[:3]),
        (".npy shards", lambda it: load_peer.write(it, args.gib), names[5:]),
    ]
    for title, write, chosen in workloads:
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            write(Path(scratch))
            compare(title, Path(scratch), chosen, args.rounds)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]))
    else:
        main()
