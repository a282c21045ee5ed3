"""Published models load as safetensors loads them. They are downloaded, and skipped with no hub."""

import os

import pytest
from checkpoints import save_checkpoint
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from support import TEST_GPU


@pytest.fixture(scope="module", params=["timm/resnet18.a1_in1k", "distilbert/distilgpt2"])
def folders(request, tmp_path_factory):
    """The folder as the hub's cache has it, and the same tensors in shards with an index."""
    try:
        single = snapshot_download(request.param, allow_patterns=["*.safetensors", "*.json"])
    except OSError as error:
        pytest.skip(f"{request.param} cannot be downloaded: {error}")
    sharded = tmp_path_factory.mktemp("sharded")
    save_checkpoint(sharded, load_file(os.path.join(single, "model.safetensors")), files=5)
    return {"single": single, "sharded": sharded}


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("arrangement", ["single", "sharded"])
def test_every_tensor_is_equal(folders, output_of, arrangement, device):
    script = """
        import sys, numpy as np
        from safetensors.numpy import load_file
        wanted = load_file(sys.argv[1] + "/model.safetensors")
        loaded = rchan.load_all(sys.argv[2], device=sys.argv[3])
        assert loaded.keys() == wanted.keys()
        for name, array in wanted.items():
            ours = np.asarray(loaded[name])
            assert (ours.shape, ours.dtype) == (array.shape, array.dtype)
            assert ours.tobytes() == array.tobytes()
        print(len(wanted))
        """
    env = {**TEST_GPU, "TEST_GPU_BYTES": str(1 << 30)}
    assert int(output_of(script, folders["single"], folders[arrangement], device, env=env)) > 80


def test_a_worker_that_is_killed_in_mid_load_changes_nothing(folders, output_of, tmp_path):
    """The worker dies at its first copy. A load may be over before it has taken a tile."""
    script = """
        import os, sys, time, numpy as np
        from safetensors.numpy import load_file
        wanted = load_file(sys.argv[1] + "/model.safetensors")
        rchan.addprocs(1)
        del os.environ["TEST_GPU_KILLS"]
        report = {"retried_tiles": 0}
        deadline = time.monotonic() + 30
        while not report["retried_tiles"] and time.monotonic() < deadline:
            loaded = rchan.load_all(sys.argv[2], device="gpu", report=report, read_threads=1)
        for name, array in wanted.items():
            assert np.asarray(loaded[name]).tobytes() == array.tobytes()
        print(report["retried_tiles"])
        """
    (tmp_path / "trigger").touch()
    env = {**TEST_GPU, "TEST_GPU_BYTES": str(1 << 30), "TEST_GPU_KILLS": str(tmp_path / "trigger")}
    assert int(output_of(script, folders["single"], folders["sharded"], env=env)) >= 1
