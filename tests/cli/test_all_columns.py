"""`rchan load --all` on tables, whose tiles are spread over the columns."""

import json
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from support import RCHAN, TEST_GPU, expect_loaded, expect_stats, load, run, sample

ON_GPU = "--device gpu --read-threads 3 --task-size 1000 --bounce-buffer-size 500"
PLANS = (
    "",
    "--workers 2 --smallest-tile 1K",
    "--read-threads 3 --task-size 100 --smallest-tile 333 --tiles-per-worker 50",
    f"{ON_GPU} --workers 2 --smallest-tile 1K",
)
ROWS = 700
ARRAYS = {
    "z": sample(ROWS, "i1"),
    "embedding": sample((ROWS, 5)),
    "a": sample(ROWS, "f8"),
    "year": np.repeat([9, 10, 2024], [3, 97, 600]).astype("i4"),
}


@pytest.fixture(scope="module", params=["parquet", "ipc"])
def folder(request, tmp_path_factory):
    """Threads share the columns of its large row groups, but not those of its small ones."""
    path = tmp_path_factory.mktemp("table")
    lists = pa.FixedSizeListArray.from_arrays(ARRAYS["embedding"].ravel(), 5)
    ds.write_dataset(
        pa.table({**ARRAYS, "embedding": lists}),
        path,
        format=request.param,
        partitioning=["year"],
        partitioning_flavor="hive",
        max_rows_per_group=95,
        use_threads=False,
    )
    return path


@pytest.mark.parametrize("plan", PLANS)
def test_every_column_loads(folder, plan):
    report = load(folder, f"--all --stats {plan}", env=TEST_GPU)
    assert list(report["arrays"]) == list(ARRAYS)
    for name, array in ARRAYS.items():
        loaded = report["arrays"][name]
        assert (loaded["shape"], loaded["dtype"]) == (list(array.shape), array.dtype.name)
        assert loaded["crc32"] == zlib.crc32(array.tobytes())
        expect_stats(loaded, array)
    assert report["bytes"] == sum(it.nbytes for it in ARRAYS.values())
    assert report["io"] == {"posix_buffered": report["bytes"]}
    assert report["shards"] == 3


@pytest.mark.parametrize("plan", ["--workers 2 --tile-rows 7", f"{ON_GPU} --into array"])
def test_a_key_can_be_a_column_of_the_one_array(folder, plan):
    expected = np.stack([ARRAYS["year"], ARRAYS["a"], ARRAYS["year"]], axis=1)
    expect_loaded(folder, expected, f"--columns year,a,year {plan}", env=TEST_GPU)


def test_inspect_lists_the_columns(folder):
    report = json.loads(run(RCHAN, "inspect", folder, "--json").stdout)
    assert list(report["arrays"]) == list(ARRAYS)
