"""Times `rchan load` into one GPU beside CuPy, KvikIO and the two limits, and tries other settings.

Other flags are I/O settings, such as --task-size 8M.
It needs CuPy and KvikIO: .venv/bin/pip install cupy-cuda13x kvikio-cu13
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import load_peer
from rounds import Recipes
from storage import (
    THREADS,
    compare,
    load_command,
    parse_arguments,
    pread_rate,
    run_rchan,
    time_array,
    time_rchan,
)

# The peers use one GPU, so rchan must not see more.
os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
try:
    import cupy
    import cupyx
    import kvikio
    import kvikio.defaults
except ImportError as error:
    sys.exit(f"{error}\n{__doc__}")

THREAD_COUNTS = [count for count in (1, 2, 4, 8, 16, 32) if count <= 2 * THREADS]
COPY, READ = "limit: pinned copy to the GPU", "limit: pread, all threads"


def copy_limit(size: int) -> Callable[[], float]:
    pinned = cupyx.zeros_pinned(size, np.uint8)
    target = cupy.empty(size, np.uint8)

    def copy() -> Any:
        target.set(pinned)
        cupy.cuda.Device().synchronize()
        return target

    return partial(time_array, copy)


def time_kvikio(paths: list[Path], threads: int) -> float:
    kvikio.defaults.set("num_threads", threads)
    start = time.perf_counter()
    shards = [np.load(path, mmap_mode="r") for path in paths]
    ends = np.cumsum([shard.nbytes for shard in shards]).tolist()
    out = cupy.empty(ends[-1], np.uint8)
    with ExitStack() as files:
        reads = [
            files.enter_context(kvikio.CuFile(path)).pread(
                out[end - shard.nbytes : end], file_offset=shard.offset
            )
            for path, shard, end in zip(paths, shards, ends)
        ]
        assert sum(read.get() for read in reads) == ends[-1]
    seconds = time.perf_counter() - start
    assert out[-64:].get().tobytes() == shards[-1][-1].tobytes()[-64:]
    return float(ends[-1] / seconds / 1e9)


def main() -> None:
    args, flags = parse_arguments(__doc__, gib=8)
    cupy.cuda.set_allocator(None)  # rchan's time includes allocating too
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        load_peer.write(Path(scratch), args.gib)
        paths = sorted(Path(scratch).iterdir())
        load = load_command(args.build, Path(scratch), "--device", "gpu", *flags)
        ready = [str(args.build / "ready_load"), scratch]
        ready += [word.removeprefix("--").replace("-", "_") for word in flags]
        doctor = [str(args.build / "rchan"), "doctor", scratch, "--json"]
        variants = [f"read_threads={count}" for count in THREAD_COUNTS]
        variants += ["task_size=1M", "task_size=16M", "direct_io=on", "into=array"]
        if run_rchan([*doctor, "--compat-mode", "off"])["load"]["path"]:
            variants.append("compat_mode=off")  # auto avoids cuFile for np.save's unaligned data

        recipes: Recipes = {COPY: copy_limit(2**30), READ: pread_rate(paths, "buffer")}
        for name, recipe in load_peer.gpu_recipes(paths).items():
            recipes[name] = partial(time_array, recipe)
        for count in THREAD_COUNTS:
            recipes[f"KvikIO, {count} threads"] = partial(time_kvikio, paths, count)
        recipes["rchan, starting CUDA too"] = partial(time_rchan, load)
        recipes["rchan"] = partial(time_rchan, ready)
        for variant in variants:
            recipes[f"rchan, {variant}"] = partial(time_rchan, [*ready, *variant.split("=")])
        compare("to a GPU", paths, recipes, {"copy": COPY, "read": READ}, args.rounds)


if __name__ == "__main__":
    main()
