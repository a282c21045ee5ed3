"""Times indexing a Dataset, beside NumPy's memory map. Its argument is the build folder."""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS, WIDTH, SHARDS = 200_000, 128, 10


def write(folder: Path) -> None:
    array = np.random.default_rng(0).integers(0, 100, (ROWS, WIDTH)).astype("float32")
    np.save(folder / "one.npy", array)
    for number, part in enumerate(np.split(array, SHARDS)):
        np.save(folder / f"part{number}.npy", part)
        table = pa.table({"x": pa.FixedSizeListArray.from_arrays(part.ravel(), WIDTH)})
        pq.write_table(table, folder / f"part{number}.parquet", row_group_size=5000)
    with h5py.File(folder / "one.h5", "w") as file:
        file.create_dataset("x", data=array, chunks=(1000, WIDTH), compression=1)


def microseconds(data: Any, indices: list[Any]) -> float:
    """The median of five rounds, after one that fills the caches. A view is copied."""
    rounds = []
    for _ in range(6):
        start = time.perf_counter()
        for index in indices:
            if not (rows := data[index]).flags.writeable:
                np.array(rows)
        rounds.append((time.perf_counter() - start) / len(indices) * 1e6)
    return statistics.median(rounds[1:])


def main() -> None:
    sys.path.insert(0, f"{sys.argv[1]}/python")
    import rchan

    random = np.random.default_rng(1)
    rows = random.integers(0, ROWS, 3000).tolist()
    lists = random.integers(0, ROWS, (40, 256)).tolist()
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        sources = {"np.load, mapped": np.load(f"{folder}/one.npy", mmap_mode="r")}
        for name in ("one.npy", "part*.npy", "part*.parquet", "one.h5"):
            sources[name] = rchan.open(f"{folder}/{name}")
        print(f"{'Microseconds':20}{'data[i]':>10}{'data[list]':>12}")
        for name, data in sources.items():
            print(f"{name:20}{microseconds(data, rows):10.1f}{microseconds(data, lists):12.0f}")


if __name__ == "__main__":
    main()
