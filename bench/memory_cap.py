"""Runs a shuffled epoch in a process that may use a quarter as much memory as the data takes.

The cap is a control group below this process's own, so it counts the interpreter and the page cache
too. Where none can be made, the epoch runs with no cap, and its peak resident size is judged.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from epochs import (
    SAVERS,
    embeddings,
    rows_in,
    shuffled,
    time_epoch,
    write_shards,
)
from storage import after_eviction


def limit_group(cap: int, stack: ExitStack) -> Path:
    """Makes a control group of either version, which lasts as long as the stack."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = dict(line.split(":", 2)[1:] for line in lines)
    if "memory" in own:
        parent, limit = f"memory{own['memory']}", "memory.limit_in_bytes"
        swap_limit, swap = "memory.memsw.limit_in_bytes", cap
    else:
        parent, limit = f".{own.get('', '/')}", "memory.max"
        swap_limit, swap = "memory.swap.max", 0
    group = Path("/sys/fs/cgroup", parent, f"rchan-bench-{os.getpid()}")
    group.mkdir()
    stack.callback(group.rmdir)
    with (group / limit).open("r+") as file:
        file.write(str(cap))
    with suppress(FileNotFoundError), (group / swap_limit).open("r+") as file:
        file.write(str(swap))
    return group


@contextmanager
def capped(cap: int) -> Iterator[list[str]]:
    """Gives the words that run a command under the cap, or none if there can be no cap."""
    with ExitStack() as stack:
        try:
            group = limit_group(cap, stack)
            prefix = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
        except OSError:
            prefix = []
        yield prefix


def capped_epoch(folder: Path, wanted: float, cap: int) -> str:
    """The files are evicted first, because pages that are already cached would not be counted."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
    after_eviction(list(folder.iterdir()), lambda: 0)
    with capped(cap) as prefix:
        command = [*prefix, sys.executable, "-B", __file__, str(folder), repr(wanted)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    kind = "cgroup" if prefix else "none"
    if done.returncode:
        return f"{kind:>8}  FAILED with status {done.returncode}"
    rate, peak = map(float, done.stdout.split())
    verdict = "completed" if prefix or peak <= cap else "OVER"
    return f"{kind:>8}{peak / 2**20:14.0f}{rate:12.2f}  {verdict}"


def print_capped_epochs(scratch: Path, gib: float) -> None:
    cap = int(gib * 2**30 / 4)
    title = f"An epoch of {gib * 1024:.0f} MiB in {cap / 2**20:.0f} MiB"
    print(f"\n{title:40}{'cap':>8}{'peak RSS, MiB':>14}{'cold GB/s':>12}")
    for name, save in SAVERS.items():
        wanted = write_shards(scratch / "data", embeddings, save, rows_in(gib, embeddings))
        print(f"{name:40}{capped_epoch(scratch / 'data', wanted, cap)}", flush=True)
        shutil.rmtree(scratch / "data")


if __name__ == "__main__":
    rate = time_epoch(partial(shuffled, Path(sys.argv[1])), float(sys.argv[2]))
    [peak_kib] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(rate, int(peak_kib) * 1024)
