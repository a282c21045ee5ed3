"""Which files of a model's folder count, and what must never be joined unnoticed."""

import json

import h5py
import numpy as np
import pytest
from checkpoints import INDEX, save_checkpoint, tensors
from safetensors.numpy import save_file
from support import RCHAN, expect_loaded, load, refusal, run, sample

WEIGHT = sample((4, 3))


def shapes_of(report):
    return {name: tuple(it["shape"]) for name, it in report["arrays"].items()}


def save_model(folder, *names):
    (folder / "config.json").write_text("{}")
    for name in names:
        save_file({"w": WEIGHT}, folder / f"{name}.safetensors")


@pytest.mark.parametrize("other", ["model.non_ema", "consolidated"])
def test_two_versions_of_the_weights_are_not_joined(tmp_path, other):
    save_model(tmp_path, "model", other)
    message = refusal("load", tmp_path, "--all")
    assert "two versions" in message
    assert f"{other}.safetensors" in message
    assert "two versions" in run(RCHAN, "load", tmp_path, "--dataset", "w").stderr
    assert shapes_of(load(tmp_path / "model.safetensors", "--all")) == {"w": (4, 3)}


def test_numbered_shards_beside_a_config_are_joined(tmp_path):
    save_model(tmp_path, "part-9", "part-10")
    assert shapes_of(load(tmp_path, "--all")) == {"w": (8, 3)}
    assert run(RCHAN, "inspect", tmp_path).stderr == ""


def test_weights_for_other_frameworks_are_passed_over_but_data_is_not(tmp_path):
    save_model(tmp_path, "model")
    for name in ("tf_model.h5", "pytorch_model.bin", "flax_model.msgpack", "64.tflite"):
        (tmp_path / name).write_bytes(bytes(1000))
    assert run(RCHAN, "load", tmp_path, "--all", "--device", "cpu").stderr == ""
    np.savez(tmp_path / "rows.npz", x=WEIGHT)
    assert "different kinds" in refusal("load", tmp_path)


def test_an_index_beside_its_files_counts_each_once(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    report = json.loads(run(RCHAN, "inspect", *sorted(tmp_path.glob("model*")), "--json").stdout)
    assert shapes_of(report) == {name: it.shape for name, it in arrays.items()}
    assert report["shards"] == 3


def test_the_tensors_of_an_index_are_joined_only_by_a_pattern(tmp_path):
    save_checkpoint(tmp_path, {"a": WEIGHT, "b": WEIGHT + 1}, files=2)
    assert "--all" in refusal("load", tmp_path)
    assert "--all" in refusal("load", *sorted(tmp_path.glob("model*")))
    expect_loaded(tmp_path, np.concatenate([WEIGHT, WEIGHT + 1]), "--dataset ?")
    save_file({"a": WEIGHT, "b": WEIGHT}, tmp_path / "model-00002-of-00002.safetensors")
    assert "'a' is in both" in refusal("load", tmp_path, "--dataset", "a")


def test_the_index_of_a_variant_counts_only_if_it_is_given(tmp_path):
    save_checkpoint(tmp_path, {"a": WEIGHT}, files=1)
    save_file({"half": sample(2, "f2")}, tmp_path / "model.fp16.safetensors")
    variant = tmp_path / "model.safetensors.index.fp16.json"
    variant.write_text(json.dumps({"weight_map": {"half": "model.fp16.safetensors"}}))
    assert shapes_of(load(tmp_path, "--all")) == {"a": (4, 3)}
    assert shapes_of(load(variant, "--all")) == {"half": (2,)}


def test_a_download_that_stopped_short_names_the_last_file(tmp_path):
    save_checkpoint(tmp_path, tensors())
    (tmp_path / INDEX).unlink()
    (tmp_path / "model-00003-of-00003.safetensors").unlink()
    assert "model-00003-of-00003.safetensors is missing" in refusal("load", tmp_path, "--all")


def test_a_npy_file_does_not_hide_a_named_tensor(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    np.save(tmp_path / "mean.npy", WEIGHT)
    expect_loaded(tmp_path, arrays["decoder.weight"], "--dataset decoder.weight")


def test_doctor_takes_a_checkpoint(tmp_path):
    save_checkpoint(tmp_path, tensors())
    report = json.loads(run(RCHAN, "doctor", tmp_path, "--device", "cpu", "--json").stdout)
    assert report["storage"]["source_problem"] is None
    assert report["load"]["path"] == "posix_buffered"


def test_an_array_that_cannot_be_read_can_be_done_without(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["good"] = WEIGHT
        file["lost"] = h5py.SoftLink("/nowhere")
    assert "choose the others with --names" in refusal("load", tmp_path, "--all")
    assert shapes_of(load(tmp_path, "--names good")) == {"good": (4, 3)}
    assert "once" in refusal("load", tmp_path, "--names", "lost", "--names", "good", status=2)
