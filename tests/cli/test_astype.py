"""--astype and --fill in the shell, with workers and on the stand-in GPU."""

import json
import zlib

import ml_dtypes
import numpy as np
from checkpoints import save_checkpoint, tensors
from support import (
    RCHAN,
    TEST_GPU,
    expect_loaded,
    expect_loaded_every_way,
    expect_stats,
    load,
    refusal,
    run,
    save_uneven,
)


def test_every_way_of_loading_converts(tmp_path):
    folder, out = tmp_path / "shards", tmp_path / "out.npy"
    array = save_uneven(folder, 7, dtype="f8")
    expect_loaded_every_way(folder, array.astype(ml_dtypes.bfloat16), "--astype bfloat16")
    half = array.astype("f2")
    expect_stats(
        expect_loaded(folder, half, f"--astype f2 --stats --out {out} --direct-io on"), half
    )
    np.testing.assert_array_equal(np.load(out), half, strict=True)
    tiny_slots = "--astype f4 --device gpu --workers 0 --bounce-buffer-size 3"
    expect_loaded(folder, array.astype("f4"), tiny_slots, env=TEST_GPU)


def test_a_worker_reports_the_row_that_does_not_fit(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(100))
    np.save(tmp_path / "b.npy", np.arange(100, 200))
    message = refusal("load", tmp_path, "--device", "cpu", "--workers", 2, "--astype", "int8")
    assert "b.npy: row 28 of the file (row 128 of the source) has the value 128" in message


def test_flags_repeat_and_choose_by_name(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    flags = "--all --astype encoder.*=f8 --astype float16 --astype steps=int16 --fill 0"
    types = {name: "f8" if name.startswith("encoder") else "f2" for name in arrays} | {
        "steps": "i2"
    }
    wanted = {name: zlib.crc32(it.astype(types[name]).tobytes()) for name, it in arrays.items()}
    for more in "--workers 2 --smallest-tile 1001", "--device gpu --task-size 1001":
        report = load(tmp_path, f"{flags} {more}", env=TEST_GPU)
        assert {name: it["crc32"] for name, it in report["arrays"].items()} == wanted
    described = json.loads(run(RCHAN, "inspect", tmp_path, "--json", *flags.split()).stdout)
    assert {name: np.dtype(it["dtype"]) for name, it in described["arrays"].items()} == types
    assert "--fill must be a number" in refusal("inspect", tmp_path, "--fill", "steps=none")


def test_only_a_real_conversion_rules_out_cufile(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(10000, "f4"))
    flags = [tmp_path, "--device", "gpu", "--compat-mode", "off", "--astype"]
    assert "its values must be converted" in refusal("load", *flags, "f2", env=TEST_GPU)
    assert "must be converted" in run(RCHAN, "doctor", *flags, "f2", env=TEST_GPU).stdout
    assert "must be converted" not in run(RCHAN, "doctor", *flags, "f4", env=TEST_GPU).stdout
