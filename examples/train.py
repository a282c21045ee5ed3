"""Trains a linear classifier on two ranks from Parquet shards, and resumes after a kill.

Usage: train.py FOLDER [EPOCHS]

The shards are in FOLDER/shards, and are made up if there are none. Kill the program at any time
and run it again: FOLDER/weights.npy ends with the same bits as after an unbroken run.
"""

import os
import sys
from pathlib import Path

import numpy as np
import rchan
from numpy.typing import NDArray

Array = NDArray[np.float32]
FEATURES, CLASSES, RANKS = 32, 10, 2
BATCH, RATE, SAVE_EVERY = 64, 0.1, 25


def write_shards(shards: Path) -> None:
    """Writes noisy points around a centre for each class, sorted by label as real data often is."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    unfinished = shards.with_suffix(".tmp")
    unfinished.mkdir(parents=True, exist_ok=True)
    for label, centre in enumerate(rng.normal(0, 0.7, (CLASSES, FEATURES))):
        points = rng.normal(centre, 1, (1000, FEATURES))
        table = pa.table({"emb": list(points), "label": [label] * len(points)})
        pq.write_table(table, unfinished / f"part-{label}.parquet", row_group_size=250)
    unfinished.rename(shards)


def save_checkpoint(path: Path, weights: Array, epoch: int, batch: int) -> None:
    """The rename is atomic, so a kill leaves either the old checkpoint or the new one."""
    with path.with_suffix(".tmp").open("wb") as file:
        np.savez(file, weights=weights, epoch=epoch, batch=batch)
        file.flush()
        os.fsync(file.fileno())
    path.with_suffix(".tmp").replace(path)


def load_checkpoint(path: Path) -> tuple[Array, int, int]:
    if not path.exists():
        return np.zeros((FEATURES, CLASSES), np.float32), 0, 0
    with np.load(path) as saved:
        print(f"resuming at epoch {saved['epoch']}, batch {saved['batch']}")
        return saved["weights"], int(saved["epoch"]), int(saved["batch"])


def gradient(weights: Array, points: Array, labels: NDArray[np.int64]) -> Array:
    """The gradient of the mean cross-entropy of a softmax."""
    scores = points @ weights
    errors: Array = np.exp(scores - scores.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(labels)), labels] -= 1
    return points.T @ (errors / np.float32(len(labels)))


def main(folder: Path, epochs: int) -> None:
    shards, checkpoint = folder / "shards", folder / "checkpoint.npz"
    if not any(shards.glob("*")):
        write_shards(shards)
    data = rchan.open(shards, names=["emb", "label"], astype={"emb": "float32"})
    first_weights, first_epoch, first_batch = load_checkpoint(checkpoint)
    workers = rchan.addprocs(RANKS)
    inboxes = [rchan.Channel(owner=worker) for worker in workers]

    def train(rank: int) -> Array:
        weights = first_weights.copy()
        for epoch in range(first_epoch, epochs):
            start = first_batch if epoch == first_epoch else 0
            batches = data.batches(
                BATCH, shuffle=True, epoch=epoch, rank=rank, world=RANKS, start=start
            )
            # Each rank gets the same number of batches, so neither waits for a gradient in vain.
            for done, batch in enumerate(batches, start + 1):
                mine = gradient(weights, batch["emb"], batch["label"])
                inboxes[1 - rank].put(mine)
                weights -= RATE * (mine + inboxes[rank].take()) / RANKS
                if rank == 0 and done % SAVE_EVERY == 0:
                    save_checkpoint(checkpoint, weights, epoch, done)
        return weights

    # The ranks end with equal weights. Waiting for either one also notices a failure of either.
    ranks = [rchan.remotecall(worker, train, rank) for rank, worker in enumerate(workers)]
    weights = rchan.wait_any(ranks).fetch()
    assert all(np.array_equal(it.fetch(), weights) for it in ranks)
    np.save(folder / "weights.npy", weights)

    rows = data[:]
    print(f"accuracy {np.mean((rows['emb'] @ weights).argmax(axis=1) == rows['label']):.3f}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) == 3 else 100)
