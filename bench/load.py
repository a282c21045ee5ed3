"""Times `rchan load` into host memory beside NumPy and pread, and measures its memory."""

import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from peers import load_peer
from rounds import Recipes
from storage import (
    LIMIT,
    compare,
    load_command,
    parse_arguments,
    pread_rate,
    time_array,
    time_rchan,
)

VARIANTS = (
    "--into tiles",
    "--into array",
    "--into array --workers 2",
    "--into none",
    "--direct-io on",
)


def resident_bytes(pid: int) -> int:
    """The resident memory of a process and its children, with each shared page counted once."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    own = sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return own + sum(resident_bytes(int(child)) for child in children)


def overhead_per_process(command: list[str]) -> float:
    """The peak MiB of each process, beyond the loaded rows.

    --checksum keeps the rows in memory for long enough that the sampling sees the peak.
    """
    peak = 0
    with subprocess.Popen([*command, "--checksum"], stdout=subprocess.PIPE) as load:
        while load.poll() is None:
            peak = max(peak, resident_bytes(load.pid))
            time.sleep(0.02)
        report = json.loads(load.communicate()[0])
    kept = 0 if "none" in command else report["bytes"]
    is_alone = "array" in command and "--workers" not in command
    return float((peak - kept) / (1 if is_alone else report["workers"] + 1) / 2**20)


def main() -> None:
    args, flags = parse_arguments(__doc__, gib=2)
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        load_peer.write(Path(scratch), args.gib)
        paths = sorted(Path(scratch).iterdir())
        load = load_command(args.build, Path(scratch), "--device", "cpu", *flags)
        commands = {f"rchan {variant}": [*load, *variant.split()] for variant in VARIANTS}
        peers = load_peer.host_recipes(paths)
        recipes: Recipes = {
            LIMIT: pread_rate(paths),
            "pread, fresh memory": pread_rate(paths, "fresh"),
        }
        recipes |= {name: partial(time_array, recipe) for name, recipe in peers.items()}
        recipes |= {name: partial(time_rchan, command) for name, command in commands.items()}
        baselines = dict(zip(("limit", "fresh", "concatenate", "threads"), recipes))
        compare(".npy", paths, recipes, baselines, args.rounds)
        print("\nPeak memory beyond the rows kept, per process")
        for name, command in commands.items():
            print(f"{name:32}{overhead_per_process(command):6.1f} MiB")


if __name__ == "__main__":
    main()
