"""Times shuffled epochs and whole tables from cached files, beside NumPy and pyarrow.

Every recipe opens its files, and gives NumPy arrays. An epoch's batches have 256 rows.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from epochs import (
    SMALL_GROUP,
    Columns,
    checksum,
    embeddings,
    mixed,
    package,
    rows_in,
    save_npy,
    save_parquet,
    shuffled,
    size_of,
    time_epoch,
    write_shards,
)
from memory_cap import print_capped_epochs
from mixing import print_mixing
from peers import load_peer
from peers.batches_peer import BATCH, memory_maps
from rounds import Figures, Recipes, alternate, make_parser, positive
from tables import Target, print_figures, print_targets

FEW_SHARDS = 10


def to_numpy(column: Any) -> Any:
    """Copies nothing where Arrow's layout is already NumPy's."""
    if hasattr(column.type, "list_size"):
        return column.flatten().to_numpy().reshape(len(column), -1)
    return column.to_numpy(zero_copy_only=False)


def in_order(read: Callable[[list[Path]], Iterable[Any]], paths: list[Path]) -> Iterator[Columns]:
    """pyarrow reads record batches of its default size, and each batch is a view of one."""
    for records in read(paths):
        columns = dict(zip(records.column_names, map(to_numpy, records.columns)))
        for first in range(0, len(records), BATCH):
            yield {name: it[first : first + BATCH] for name, it in columns.items()}


PYARROW_READS: dict[str, Callable[[list[Path]], Iterable[Any]]] = {
    "iter_batches": lambda paths: (it for at in paths for it in pq.ParquetFile(at).iter_batches()),
    "read_table": lambda paths: pq.read_table(paths).to_batches(),
    "dataset scan": lambda paths: ds.dataset(paths).to_batches(),
}


def pyarrow_table(folder: Path) -> Columns:
    table = pq.read_table(folder)
    return {name: to_numpy(table[name].combine_chunks()) for name in table.column_names}


def npy_epochs(folder: Path, gib: float) -> Recipes:
    load_peer.write(folder, gib)
    paths = sorted(folder.iterdir())
    wanted = sum(checksum(np.load(it, mmap_mode="r")) for it in paths)
    epochs: dict[str, Callable[[], Iterable[Any]]] = {
        "rchan": partial(shuffled, folder),
        "maps, 1 thread": partial(memory_maps, paths, 1),
        "maps, all threads": partial(memory_maps, paths, load_peer.THREADS),
    }
    return {name: partial(time_epoch, it, wanted) for name, it in epochs.items()}


def parquet_epochs(
    make: Callable[[Any], Columns], group_rows: int | None, folder: Path, gib: float
) -> Recipes:
    wanted = write_shards(folder, make, partial(save_parquet, group_rows), rows_in(gib / 2, make))
    paths = sorted(folder.iterdir())
    epochs: dict[str, Callable[[], Iterable[Any]]] = {"rchan": partial(shuffled, folder)}
    epochs |= {name: partial(in_order, it, paths) for name, it in PYARROW_READS.items()}
    return {name: partial(time_epoch, it, wanted) for name, it in epochs.items()}


def whole_tables(folder: Path, gib: float) -> Recipes:
    write_shards(folder, mixed, partial(save_parquet, None), rows_in(gib / 2, mixed))
    ours, theirs = package().load_all(folder), pyarrow_table(folder)
    assert ours.keys() == theirs.keys()
    for name, array in theirs.items():
        assert ours[name].dtype == array.dtype
        assert np.array_equal(ours[name], array, equal_nan=True)

    def rate(load: Callable[[Path], Columns]) -> float:
        start = time.perf_counter()
        columns = load(folder)
        return size_of(columns) / (time.perf_counter() - start) / 1e9

    return {"rchan": partial(rate, package().load_all), "read_table": partial(rate, pyarrow_table)}


def batch_costs(is_parquet: bool, many: int, folder: Path, gib: float) -> Recipes:
    """Both sets have the same number of rows, in row groups of one size. Opening is not timed."""
    shard_rows = max(rows_in(gib / 2, embeddings) // many, 1)
    save = partial(save_parquet, shard_rows) if is_parquet else save_npy

    def microseconds(data: Any, wanted: float) -> float:
        epoch = partial(data.batches, BATCH, shuffle=True)
        return size_of(data[:BATCH]) / time_epoch(epoch, wanted) / 1e3

    folder.mkdir()
    recipes: Recipes = {}
    for shards in (many, FEW_SHARDS):
        name = f"{shards:,} shards"
        wanted = write_shards(folder / name, embeddings, save, shard_rows * many, shards)
        recipes[name] = partial(microseconds, package().open(folder / name), wanted)
    return recipes


# Each timed workload has a unit, and an aim for its first recipe against each of the others.
def timed_workloads(many: int) -> dict[str, tuple[Callable[[Path, float], Recipes], str, float]]:
    return {
        "npy": (npy_epochs, "GB/s", 2),
        "parquet": (partial(parquet_epochs, embeddings, None), "GB/s", 0.8),
        "row groups": (partial(parquet_epochs, embeddings, SMALL_GROUP), "GB/s", 0.8),
        "mixed": (partial(parquet_epochs, mixed, None), "GB/s", 0.8),
        "load_all": (whole_tables, "GB/s", 1),
        "npy shards": (partial(batch_costs, False, many), "µs", 1),
        "pq shards": (partial(batch_costs, True, many), "µs", 1),
    }


REPORTS = {"memory": print_capped_epochs, "mixing": print_mixing}
LEGEND = f"""The workloads:
  npy         a shuffled epoch of rows of 4 KiB, beside NumPy's memory maps
  parquet     a shuffled epoch of embeddings, one row group a file, beside pyarrow in order
  row groups  the same, in row groups of {SMALL_GROUP:,} rows
  mixed       the same as parquet, of a table of 14 narrow columns
  load_all    all of that table at once, beside pyarrow to NumPy
  npy shards, pq shards  the time for one batch, from many shards and from {FEW_SHARDS}"""


def main() -> None:
    parser = make_parser(__doc__, 3, [*timed_workloads(0), *REPORTS])
    parser.add_argument("--scratch", type=Path, help="where to write")
    parser.add_argument(
        "--gib", type=float, default=1, help="the data for npy and memory; the rest use half"
    )
    parser.add_argument("--shards", type=positive, default=2000, help="by default 2000")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(args.build / "python")
    sys.path.insert(0, os.environ["PYTHONPATH"])

    figures: Figures = {}
    targets = []
    for workload, (prepare, unit, aim) in timed_workloads(args.shards).items():
        if workload not in args.workloads:
            continue
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            recipes = prepare(Path(scratch) / "data", args.gib)
            os.sync()
            figures[workload] = alternate(recipes, args.rounds)
        for figure in figures[workload].values():
            figure.unit = unit
        ours, *others = recipes
        targets += [Target(ours, workload, it, aim) for it in others]
    if figures:
        print(LEGEND)
        print_figures(figures, {name: "Python" for its in figures.values() for name in its})
        print_targets(figures, targets)

    for workload, report in REPORTS.items():
        if workload in args.workloads:
            with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
                report(Path(scratch), args.gib)


if __name__ == "__main__":
    main()
