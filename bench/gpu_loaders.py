"""Times rchan.load_all into one GPU beside other loaders of safetensors, and bare pipelines.

It needs nvcc and torch. It skips a loader whose package is missing, and says so:
.venv/bin/pip install torch cupy-cuda13x kvikio-cu13 fastsafetensors instanttensor \\
    runai-model-streamer 'safetensors>=0.9.0rc1'
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from peers import gpu_peers
from rounds import output_of
from storage import THREADS, parse_arguments

PEERS = Path(__file__).parent / "peers"
READERS = min(THREADS, 16)

# Each is HOW:THREADS:KIB:DEPTH, which gpu_floor.cu explains. All of them copy to the GPU.
CACHED_PIPELINES = [
    *(f"pread:{READERS}:{kib}:2" for kib in (4096, 1024, 512)),
    *(f"{how}:{READERS}:2048:2" for how in ("mmap", "stream")),
    f"register:{READERS}:65536:1",
]
COLD_PIPELINES = [f"cold-{how}:{READERS}:4096:2" for how in ("pread", "direct")]


def rows_of(*command: str | Path) -> list[Any]:
    """Runs a command and parses its JSON lines. Other lines, on what it skipped, go to stderr."""
    rows = []
    for line in output_of(*command).splitlines():
        if line.startswith("{"):
            rows.append(json.loads(line))
        else:
            print(line, file=sys.stderr)
    return rows


def compare(kind: str, folder: Path, floor: Path, is_cold: bool, rounds: int) -> None:
    """A cold process loads once, so its first load and its later ones are the same figure."""
    pipelines = COLD_PIPELINES if is_cold else CACHED_PIPELINES
    first, later = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        for row in rows_of(floor, folder, *pipelines):
            if row["workload"] in pipelines:
                later[row["workload"]].append(row["value"])
        for row in rows_of(sys.executable, PEERS / "gpu_peers.py", folder, *["--cold"] * is_cold):
            first[row["system"]].append(row["first"])
            later[row["system"]].append(row["value"])
    best = max(statistics.median(later[it]) for it in pipelines)
    title = f"{kind}, {'cold' if is_cold else 'cached'}, GB/s"
    print(f"\n{title:32}   first   later  x best pipeline")
    for name, rates in later.items():
        rate = statistics.median(rates)
        at_first = f"{statistics.median(first[name]):8.2f}" if name in first else " " * 8
        print(f"{name:32}{at_first}{rate:8.2f}{rate / best:17.2f}")


def main() -> None:
    args, _ = parse_arguments(__doc__, gib=8)
    os.environ["PYTHONPATH"] = str(args.build / "python")
    floor = args.build / "gpu_floor"
    flags = ["-O2", "-std=c++17", "-Xcompiler", "-mavx2"]
    subprocess.run(["nvcc", *flags, PEERS / "gpu_floor.cu", "-o", floor], check=True)
    for kind in ("shards", "checkpoint"):
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            gpu_peers.write(Path(scratch), kind, args.gib)
            os.sync()
            compare(kind, Path(scratch), floor, False, args.rounds)
            compare(kind, Path(scratch), floor, True, -(-args.rounds // 3))


if __name__ == "__main__":
    main()
