"""Who reads a load into the caller's array, and what the fake GPU counts as they do."""

import json

import h5py
import numpy as np
import pytest
from checkpoints import save_checkpoint
from support import TEST_GPU, sample, save_uneven

COUNTS = """
        import ctypes, json, os, numpy as np
        gpu = ctypes.CDLL(os.environ["RCHAN_GPU_PLUGIN"])
        def counts():
            names = "allocations pins pinned_bytes copies in_flight drains".split()
            return dict(zip(names, (ctypes.c_size_t * 6).in_dll(gpu, "test_gpu_counts")))
"""
SAME_AS_SAFETENSORS = """
        import glob, numpy as np
        from safetensors.numpy import load_file
        def check(loaded):
            wanted = {}
            for path in glob.glob("model/*.safetensors"):
                wanted |= load_file(path)
            assert loaded.keys() == wanted.keys()
            assert all(np.array_equal(loaded[name], it) for name, it in wanted.items())
"""


@pytest.fixture
def model(tmp_path):
    arrays = {f"layer.{i}": sample(1 << 20 if i % 2 else 100, "u1") for i in range(64)}
    return save_checkpoint(tmp_path / "model", arrays)


@pytest.mark.parametrize("threads", [1, 4])
def test_the_bus_is_not_idle_between_tiles(model, output_of, threads):
    script = f"""{COUNTS}
        report = {{}}
        options = dict(read_threads={threads}, tiles_per_worker=16, report=report)
        rchan.load_all("model", device="gpu", **options)
        print(json.dumps([report["tiles"], counts()]))
        """
    tiles, counts = json.loads(output_of(script, env=TEST_GPU))
    assert tiles >= 16
    assert (counts["allocations"], counts["in_flight"]) == (1, 0)
    assert counts["drains"] == 1 if threads == 1 else counts["drains"] < tiles / 2


def test_one_block_is_pinned_for_all_loads_and_grows_only_for_larger_settings(model, output_of):
    script = f"""{COUNTS}{SAME_AS_SAFETENSORS}
        def load(**options):
            check(rchan.load_all("model", **{{"device": "gpu", "read_threads": 2}} | options))
            print(counts()["pins"], counts()["pinned_bytes"] >> 20)
        load()
        load()
        load(read_threads=1, task_size="64K")
        load(read_threads=4)
        load()
        load(device="cuda:1")
        gpu.test_gpu_reset()
        load()
        """
    lines = output_of(script, env=TEST_GPU).splitlines()
    assert lines == ["1 4", "1 4", "1 4", "2 8", "2 8", "3 12", "4 8"]


def test_a_second_load_starts_no_thread_and_no_load_starts_a_worker(model, output_of):
    script = """
        import glob
        for _ in range(3):
            report = {}
            rchan.load_all("model", read_threads=4, report=report)
            names = [open(it).read() for it in glob.glob("/proc/self/task/*/comm")]
            print(names.count("rchan-read\\n"), report["workers"], rchan.workers())
        """
    assert output_of(script).splitlines() == ["3 1 [1]"] * 3


@pytest.mark.parametrize("workers", [None, 2])
def test_it_works_where_only_one_process_may_use_the_gpu(tmp_path, model, output_of, workers):
    script = f"""{SAME_AS_SAFETENSORS}
        check(rchan.load_all("model", device="gpu", workers={workers}))
        print("same")
        """
    env = {**TEST_GPU, "TEST_GPU_EXCLUSIVE": str(tmp_path / "lock")}
    assert output_of(script, env=env) == "same\n"


def test_decoding_starts_workers_that_stay_off_the_gpu(tmp_path, output_of):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        rows = np.arange(9000, dtype="f4").repeat(2048).reshape(9000, 2048)
        file.create_dataset("x", data=rows, chunks=(100, 2048), compression="gzip")
    script = """
        import numpy as np
        report = {}
        rows = np.asarray(rchan.load("a.h5", device="gpu", report=report))
        assert (rows == np.arange(9000)[:, None]).all()
        print(report.get("io_fallback", "").startswith("a worker"), rchan.workers())
        """
    env = {**TEST_GPU, "TEST_GPU_EXCLUSIVE": str(tmp_path / "lock"), "TEST_GPU_BYTES": str(1 << 30)}
    assert output_of(script, env=env) == "False [1]\n"


def test_a_busy_worker_delays_nothing(tmp_path, output_of):
    """The workers are busy until the loads have returned. They wait outside rchan, since a call
    that waits inside it lets the next one start."""
    array = save_uneven(tmp_path / "shards", 4)
    script = """
        import os, time

        @rchan.register
        def stay_busy(started):
            started.put(True)
            deadline = time.monotonic() + 30
            while not os.path.exists("loaded") and time.monotonic() < deadline:
                time.sleep(0.01)
            return os.path.exists("loaded")

        if __name__ == "__main__":
            started = rchan.Channel(2)
            workers = rchan.addprocs(2, threads=1)
            calls = [rchan.remotecall(it, stay_busy, started) for it in workers]
            assert [started.take(timeout=50) for _ in calls] == [True, True]
            print({float(rchan.load("shards").sum(dtype="f8")) for _ in range(3)})
            open("loaded", "w").close()
            print(*(it.fetch() for it in calls))
        """
    assert output_of(script) == f"{{{array.sum(dtype='f8')}}}\nTrue True\n"
