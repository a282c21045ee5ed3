"""examples/train.py learns, and a run that is killed ends with the weights of an unbroken one."""

import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
from support import ROOT, living_in_session, run, wait_for

TRAIN = [sys.executable, ROOT / "examples/train.py"]


def position(folder):
    """The epoch and the batch of the checkpoint. Reading it at any moment must find it whole."""
    if not (folder / "checkpoint.npz").exists():
        return 0, 0
    with np.load(folder / "checkpoint.npz") as saved:
        return int(saved["epoch"]), int(saved["batch"])


def test_a_killed_run_resumes_and_ends_with_the_same_weights(tmp_path):
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"

    # This run has so many epochs that it cannot end before it is killed.
    with subprocess.Popen([*TRAIN, broken, str(10**9)], start_new_session=True) as process:
        try:
            wait_for(lambda: process.poll() is not None or position(broken)[0] >= 1)
        finally:
            process.kill()
    assert process.returncode == -9
    wait_for(lambda: not living_in_session(process.pid))
    epoch, batch = position(broken)
    table = pq.read_table(broken / "shards")
    assert 0 < batch < len(table) / (2 * 64)

    resumed = run(*TRAIN, broken, epoch + 2).stdout.splitlines()
    whole = run(*TRAIN, unbroken, epoch + 2).stdout.splitlines()
    assert resumed == [f"resuming at epoch {epoch}, batch {batch}", *whole]
    assert (broken / "weights.npy").read_bytes() == (unbroken / "weights.npy").read_bytes()

    scores = np.stack(table["emb"].to_numpy()) @ np.load(broken / "weights.npy")
    assert np.mean(scores.argmax(axis=1) == table["label"].to_numpy()) > 0.9
