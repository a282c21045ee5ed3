"""Measures how well the shuffle mixes rows that are stored in the order of their labels.

Each figure is a mean over the full batches of one epoch. One is the number of distinct labels in a
batch. The other is the total-variation distance between a batch's labels and those of all the data,
which is 0 for the same shares and near 1 for one label. A full permutation shows the best of each.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from epochs import (
    EMBEDDING,
    SAVERS,
    SHARDS,
    Columns,
    package,
    rows_in,
    write_shards,
)
from peers.batches_peer import BATCH

CLASSES = (10, 1000)
WINDOWS = {"1/64": 64, "1/16": 16, "default": None, "1/2": 2, "all": 1}


def numbered(ids: Any) -> Columns:
    """Rows of 1 KiB, each of which starts with its own number."""
    emb = np.zeros((len(ids), EMBEDDING), np.int32)
    emb[:, 0] = ids
    return {"emb": emb}


def mixing_of(order: Any, classes: int) -> tuple[float, float]:
    labels = order * classes // len(order)
    batches = labels[: len(labels) // BATCH * BATCH].reshape(-1, BATCH)
    counts = np.array([np.bincount(it, minlength=classes) for it in batches])
    differences = counts / BATCH - np.bincount(labels, minlength=classes) / len(labels)
    return (counts > 0).sum(axis=1).mean(), np.abs(differences).sum(axis=1).mean() / 2


def print_row(name: str, window: str, order: Any) -> None:
    cells = ("{:12.1f}{:10.3f}".format(*mixing_of(order, it)) for it in CLASSES)
    print(f"{name:36}{window:>8}{''.join(cells)}", flush=True)


def print_mixing(scratch: Path, gib: float) -> None:
    rows = rows_in(gib / 2, numbered)
    print(f"\nBatches of {BATCH} from {rows:,} rows of 1 KiB, sorted by label, in {SHARDS} shards")
    print(f"{'':44}" + "".join(f"{f'{it:,} classes':>22}" for it in CLASSES))
    print(f"{'window':>44}" + f"{'labels':>12}{'distance':>10}" * len(CLASSES))
    print_row("no shuffle", "", np.arange(rows))
    print_row("a full permutation", "", np.random.default_rng(0).permutation(rows))
    for name, save in SAVERS.items():
        write_shards(scratch / "data", numbered, save, rows)
        data = package().open(scratch / "data")
        for window, divisor in WINDOWS.items():
            batches = data.batches(BATCH, shuffle=True, window=divisor and rows // divisor)
            order = np.concatenate([it[:, 0].astype(np.int64) for it in batches])
            assert np.array_equal(np.sort(order), np.arange(rows))
            print_row(name, window, order)
        shutil.rmtree(scratch / "data")
