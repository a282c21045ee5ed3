"""Shared by the benchmarks of batches: the tables that they write, and a checked epoch."""

import importlib
import math
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers.batches_peer import BATCH

Columns = dict[str, Any]
EMBEDDING = 256
SHARDS = 16
SMALL_GROUP = 1000

# Some workloads use large row groups on purpose.
warnings.filterwarnings("ignore", "the row groups or chunks")


def package() -> Any:
    """The package is imported late, because the build folder is an argument."""
    return importlib.import_module("rchan")


def embeddings(ids: Any) -> Columns:
    """Rows of about 1 KiB, which is nearly all in one column."""
    rng = np.random.default_rng(ids[0])
    emb = rng.random((len(ids), EMBEDDING), np.float32)
    return {"id": ids, "label": rng.integers(1000, size=len(ids)), "emb": emb}


def mixed(ids: Any) -> Columns:
    """Rows of 125 bytes, in 14 columns of 7 types. A tenth of the scores are missing."""
    rng, rows = np.random.default_rng(ids[0]), len(ids)
    return {
        "id": ids,
        "label": rng.integers(1000, size=rows, dtype=np.int32),
        "flag": rng.random(rows) < 0.5,
        "time": (1_700_000_000_000_000 + rng.integers(10**13, size=rows)).view("M8[us]"),
        "score": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)),
        **{f"x{i}": rng.random(rows, np.float32) for i in range(8)},
        "emb": rng.random((rows, 16), np.float32),
    }


def save_npy(stem: Path, columns: Columns) -> None:
    np.save(stem, columns["emb"])


def save_parquet(group_rows: int | None, stem: Path, columns: Columns) -> None:
    """With no `group_rows`, pyarrow's default makes one row group of up to 2^20 rows."""
    import pyarrow as pa  # late, so that an epoch under a memory cap does not pay for it
    import pyarrow.parquet as pq

    def to_arrow(array: Any) -> Any:
        if array.ndim == 1:
            return pa.array(array, from_pandas=True)  # so that NaN is stored as a null
        return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])

    table = pa.table({name: to_arrow(it) for name, it in columns.items()})
    pq.write_table(table, stem.with_suffix(".parquet"), row_group_size=group_rows)


SAVERS: dict[str, Callable[[Path, Columns], None]] = {
    "npy": save_npy,
    f"Parquet, row groups of {SMALL_GROUP:,} rows": partial(save_parquet, SMALL_GROUP),
    "Parquet, one row group a file": partial(save_parquet, None),
}


def write_shards(
    folder: Path,
    make: Callable[[Any], Columns],
    save: Callable[[Path, Columns], None],
    rows: int,
    shards: int = SHARDS,
) -> float:
    """Writes the rows in equal shards, and returns their checksum."""
    folder.mkdir()
    total = 0.0
    for number, ids in enumerate(np.array_split(np.arange(rows), shards)):
        columns = make(ids)
        save(folder / f"shard_{number:04d}", columns)
        total += checksum(columns)
    return total


def rows_in(gib: float, make: Callable[[Any], Columns]) -> int:
    return int(gib * 2**30 / size_of(make(np.arange(1))))


def size_of(batch: Any) -> int:
    return sum(it.nbytes for it in (batch.values() if isinstance(batch, dict) else [batch]))


def checksum(batch: Any) -> float:
    """The sum of each row's first number, so that a lost or repeated row changes it."""
    return float((batch["emb"] if isinstance(batch, dict) else batch)[:, 0].sum(dtype="f8"))


def shuffled(folder: Path) -> Any:
    return package().open(folder).batches(BATCH, shuffle=True)


def time_epoch(epoch: Callable[[], Iterable[Any]], wanted: float) -> float:
    """Returns the GB/s of arrays that the epoch gave."""
    start = time.perf_counter()
    total, size = 0.0, 0
    for batch in epoch():
        total += checksum(batch)
        size += size_of(batch)
    seconds = time.perf_counter() - start
    assert math.isclose(total, wanted, rel_tol=1e-12), (total, wanted)
    return size / seconds / 1e9
