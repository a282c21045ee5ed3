"""Times `rchan load` beside NumPy on shards in the page cache, and measures its memory."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from peers import load_peer
from rounds import Recipes, alternate

DESTINATIONS = ("tiles", "array", "none")


def time_numpy(recipe: Callable[[], Any]) -> float:
    start = time.perf_counter()
    array = recipe()
    return float(array.nbytes / (time.perf_counter() - start) / 1e9)


def time_rchan(command: list[str]) -> float:
    """Its own `seconds`, which include finding the shards and starting the workers."""
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return float(report["bytes"] / report["seconds"] / 1e9)


def resident_bytes(pid: int) -> int:
    """Of a process and its children, with each shared page counted once."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    own = sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return own + sum(resident_bytes(int(child)) for child in children)


def overhead_per_process(command: list[str]) -> float:
    """MiB at the peak, beyond the rows kept. The checksum holds them long enough to be seen."""
    peak = 0
    with subprocess.Popen([*command, "--checksum"], stdout=subprocess.PIPE) as load:
        while load.poll() is None:
            peak = max(peak, resident_bytes(load.pid))
            time.sleep(0.02)
        report = json.loads(load.communicate()[0])
    kept = 0 if "none" in command else report["bytes"]
    return float((peak - kept) / (report["workers"] + 1) / 2**20)


def print_rates(recipes: Recipes, rounds: int) -> None:
    rates = alternate(recipes, rounds)
    concatenate, threads = (rate.median for rate in list(rates.values())[:2])
    print(f"{'':28}{'GB/s':>8}{'range':>19}{'x concatenate':>15}{'x threads':>11}")
    for name, rate in rates.items():
        print(f"{name:28}{rate}{rate.median / concatenate:15.2f}{rate.median / threads:11.2f}")


def compare(rchan: str, folder: Path, rounds: int, flags: list[str]) -> None:
    load = [rchan, "load", str(folder), "--device", "cpu", "--json", *flags]
    commands = {f"rchan into {into}": [*load, "--into", into] for into in DESTINATIONS}
    peers = load_peer.host_recipes(sorted(folder.glob("*.npy")))
    recipes: Recipes = {}
    recipes |= {name: partial(time_numpy, recipe) for name, recipe in peers.items()}
    recipes |= {name: partial(time_rchan, command) for name, command in commands.items()}
    print_rates(recipes, rounds)
    print("\nPeak memory beyond the rows kept, per process")
    for name, command in commands.items():
        print(f"{name:28}{overhead_per_process(command):6.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to rchan load.")
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--folder", type=Path, help="shards to use, instead of writing some")
    parser.add_argument("--gib", type=float, default=2, help="how much to write (default 2)")
    parser.add_argument("--rounds", type=int, default=9)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not args.folder:
            load_peer.write(Path(scratch), args.gib)
            os.sync()
        compare(str(args.build / "rchan"), args.folder or Path(scratch), args.rounds, flags)


if __name__ == "__main__":
    main()
