"""Tables that pandas, Polars, DuckDB and datasets write load as those libraries read them back.

Each library writes with its defaults, and its own reader gives the arrays that are wanted.
"""

import faulthandler
import os
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rchan
from support import PATIENCE

ROWS = 600
RNG = np.random.default_rng(0)
IDS = np.arange(ROWS)
GAPS = IDS % 7 == 3
TIMES = np.datetime64("1969-12-20", "us") + RNG.integers(10**13, size=ROWS).astype("m8[us]")


def with_gaps(values):
    return [None if gap else it for gap, it in zip(GAPS, values.tolist())]


# These are plain Python and NumPy values, for which each library chooses its own types.
COLUMNS = {
    "id": IDS,
    "label": RNG.choice([1, 2, 10], ROWS),
    "small": RNG.integers(256, size=ROWS, dtype="u1"),
    "flag": RNG.random(ROWS) < 0.5,
    "nan": np.where(GAPS, np.nan, RNG.random(ROWS)).astype("f4"),
    "score": with_gaps(RNG.random(ROWS)),
    "count": with_gaps(RNG.integers(2**62, size=ROWS)),
    "maybe": with_gaps(RNG.random(ROWS) < 0.5),
    "time": with_gaps(TIMES),
    "day": with_gaps(TIMES.astype("M8[D]")),
    "wait": with_gaps(TIMES - TIMES[0]),
    "price": [Decimal(it) / 100 for it in RNG.integers(-(10**6), 10**6, ROWS).tolist()],
    "emb": list(RNG.random((ROWS, 5), "f4")),
    "text": [f"row {it}" for it in IDS],
    "ragged": [list(range(it % 4)) for it in IDS],
}
IMAGES = RNG.integers(256, size=(ROWS, 2, 3), dtype="u1")
KINDS = RNG.choice(["cat", "dog"], ROWS).tolist()
FILL = {"count": -1, "maybe": True}
OPTIONS = {"fill": FILL, "astype": {"price": "float64"}}
NOT_ARRAYS = {"text", "ragged", "kind"}


@dataclass
class Written:
    source: Path
    wanted: dict


def without_text(names):
    return [it for it in names if it not in NOT_ARRAYS]


def pandas_frame():
    frame = pd.DataFrame({**COLUMNS, "kind": pd.Categorical(KINDS)})
    frame["count"] = pd.array(COLUMNS["count"], "Int64")
    frame["maybe"] = pd.array(COLUMNS["maybe"], "boolean")
    frame["zoned"] = frame["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    frame["grade"] = pd.Categorical(COLUMNS["label"] * 100)
    return frame


def from_pandas(frame):
    def convert(name, column):
        if name in FILL:
            return column.to_numpy(column.dtype.numpy_dtype, na_value=FILL[name])
        if name == "emb":
            return np.stack(column.to_numpy())
        if name == "zoned":
            return column.dt.tz_convert(None).to_numpy()
        return np.asarray(column, {"day": "M8[D]", "price": "f8"}.get(name))

    return {it: convert(it, frame[it]) for it in without_text(frame)}


def pandas_parquet(path):
    pandas_frame().to_parquet(path)
    return from_pandas(pd.read_parquet(path))


def pandas_index(path):
    """A filter leaves an index that is not a range, which pandas stores as a column."""
    pandas_frame().query("small > 20").to_parquet(path)
    return from_pandas(pd.read_parquet(path))


def pandas_named_index(path):
    """An index that has a name is a column like any other."""
    pandas_frame().set_index(pd.Index(IDS**2, name="key")).to_parquet(path)
    return from_pandas(pd.read_parquet(path).reset_index())


def pandas_feather(path):
    pandas_frame().to_feather(path)
    return from_pandas(pd.read_feather(path))


def pandas_partitions(path):
    pandas_frame().to_parquet(path, partition_cols=["label"])
    return from_pandas(pd.read_parquet(path))


def polars_frame():
    frame = pl.DataFrame({**COLUMNS, "emb": np.stack(COLUMNS["emb"]), "image": IMAGES})
    return frame.with_columns(
        pl.Series("kind", KINDS, pl.Categorical),
        list=pl.col("emb").arr.to_list(),
        zoned=pl.col("time").dt.replace_time_zone("Asia/Tokyo"),
    )


def from_polars(frame):
    frame = frame.with_columns(
        *(pl.col(name).fill_null(it) for name, it in FILL.items()),
        pl.col("list").list.to_array(5),
        pl.col("price").cast(pl.Float64),
    )
    return {it: frame[it].to_numpy() for it in without_text(frame.columns)}


def polars_parquet(path):
    polars_frame().write_parquet(path)
    return from_polars(pl.read_parquet(path))


def polars_ipc(path):
    polars_frame().write_ipc(path)
    return from_polars(pl.read_ipc(path))


def polars_partitions(path):
    polars_frame().write_parquet(path, partition_by="label")
    return from_polars(pl.read_parquet(path))


def through_duckdb(path, options, files):
    """The query gives each column a type of DuckDB's own."""
    config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=config) as database:
        database.register("given", pa.table({**COLUMNS, "kind": KINDS}))
        query = """
            SELECT * EXCLUDE (wait) REPLACE (price::DECIMAL(9, 2) AS price,
                                             kind::ENUM('cat', 'dog') AS kind),
                   emb::FLOAT[5] AS fixed, time::TIMESTAMPTZ AS zoned, time::TIMESTAMP_NS AS fine,
                   (id % 2)::INTEGER AS fold
            FROM given"""
        database.execute(f"COPY ({query}) TO '{path}' {options}")
        columns = database.sql(f"FROM '{files}'").fetchnumpy()

    def convert(name, column):
        if column.dtype == object:
            return np.stack(column)
        missing = FILL.get(name, np.datetime64("NaT") if column.dtype.kind == "M" else np.nan)
        return np.ma.filled(column, missing).astype("M8[D]" if name == "day" else column.dtype)

    return {it: convert(it, columns[it]) for it in without_text(columns)}


def duckdb_parquet(path):
    return through_duckdb(path, "", path)


def duckdb_partitions(path):
    """A folder's name has no type. DuckDB reads a key as int64, and rchan as pandas does."""
    options = "(FORMAT parquet, PARTITION_BY (label, fold))"
    wanted = through_duckdb(path, options, path / "*/*/*.parquet")
    return wanted | {it: wanted[it].astype("i4") for it in ("label", "fold")}


def hub_dataset():
    import datasets

    dataset = datasets.Dataset.from_dict({**COLUMNS, "digit": IDS % 3})
    images = datasets.Dataset.from_dict(
        {"image": IMAGES, "fixed": COLUMNS["emb"]},
        datasets.Features(
            image=datasets.Array2D((2, 3), "uint8"),
            fixed=datasets.List(datasets.Value("float32"), length=5),
        ),
    )
    dataset = dataset.cast_column("digit", datasets.ClassLabel(names=["zero", "one", "two"]))
    return datasets.concatenate_datasets([dataset, images], axis=1)


def from_datasets(dataset):
    """Its NumPy format would round the integers that have gaps, so those come as Python's."""
    wanted = dataset.with_format("numpy", without_text(dataset.column_names), dtype=None)[:]
    for name, fill in FILL.items():
        wanted[name] = np.array([fill if it is None else it for it in dataset[name]])
    return {**wanted, "price": wanted["price"].astype("f8")}


def datasets_folder(path):
    import datasets

    hub_dataset().save_to_disk(path)
    return from_datasets(datasets.load_from_disk(path))


def datasets_shards(path):
    import datasets

    hub_dataset().shuffle(seed=0).save_to_disk(path, num_shards=3)
    return from_datasets(datasets.load_from_disk(path))


def datasets_parquet(path):
    import datasets

    hub_dataset().to_parquet(path)
    return from_datasets(datasets.Dataset.from_parquet(str(path)))


WRITERS = {
    pandas_parquet: "table.parquet",
    pandas_index: "table.parquet",
    pandas_named_index: "table.parquet",
    pandas_feather: "table.feather",
    pandas_partitions: "partitions",
    polars_parquet: "table.parquet",
    polars_ipc: "table.arrow",
    polars_partitions: "partitions",
    duckdb_parquet: "table.parquet",
    duckdb_partitions: "partitions",
    datasets_folder: "table",
    datasets_shards: "table",
    datasets_parquet: "table.parquet",
}


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory):
    """datasets reads these variables when it is imported, so it is imported only after this."""
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("hub"))
    os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"
    for name in ("HF_HUB_CACHE", "HF_DATASETS_CACHE"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def bounded():
    """Ends the run if a test hangs, even with the interpreter's lock held."""
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(scope="module", params=WRITERS, ids=lambda it: it.__name__)
def written(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("written") / WRITERS[request.param]
    wanted = request.param(path)
    if path.name == "partitions":
        # The libraries put label=10 before label=2, and rchan orders files by their numbers.
        order = np.lexsort([wanted[it] for it in ("id", "fold", "label") if it in wanted])
        wanted = rows_of(wanted, order)
    return Written(path, wanted)


def rows_of(arrays, rows):
    return {name: it[rows] for name, it in arrays.items()}


def expect_equal(arrays, wanted):
    assert sorted(arrays) == sorted(wanted)
    for name, array in wanted.items():
        np.testing.assert_array_equal(arrays[name], array, err_msg=name, strict=True)


def test_load_all_gives_every_array_and_warns_of_the_other_columns(written):
    with pytest.warns(UserWarning, match="text") as caught:
        arrays = rchan.load_all(written.source, **OPTIONS)
    expect_equal(arrays, written.wanted)
    said = " ".join(str(it.message) for it in caught)
    assert "ragged" in said


def test_open_gives_slices_and_lists(written):
    data = rchan.open(written.source, names=list(written.wanted), **OPTIONS)
    count = len(written.wanted["id"])
    assert len(data) == count
    for rows in (slice(None), slice(150, 450), [count - 1, 3, 250, 3, 0]):
        expect_equal(data[rows], rows_of(written.wanted, rows))


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_epoch_on_two_ranks_gives_each_row_once(written, shuffle):
    data = rchan.open(written.source, names=list(written.wanted), **OPTIONS)
    batches = [
        it for rank in (0, 1) for it in data.batches(64, shuffle=shuffle, rank=rank, world=2)
    ]
    epoch = {name: np.concatenate([it[name] for it in batches]) for name in batches[0]}
    by_id = rows_of(written.wanted, np.argsort(written.wanted["id"]))
    expect_equal(rows_of(epoch, np.argsort(epoch["id"])), by_id)


def test_mixed_columns_make_one_matrix(written):
    names = ["id", "small", "flag", "nan", "score"]
    matrix = rchan.load(written.source, columns=names, astype="float32")
    wanted = np.stack([written.wanted[it].astype("f4") for it in names], axis=1)
    np.testing.assert_array_equal(matrix, wanted, strict=True)


@pytest.mark.parametrize("name", ["count", "maybe", "price", "text", "ragged"])
def test_a_column_that_is_no_array_as_it_stands_is_refused_by_name(written, name):
    with pytest.raises(rchan.Error, match=f"'{name}'"):
        rchan.load_all(written.source, names=name)


def test_an_epoch_can_be_left_while_its_threads_use_a_type_that_python_defines(tmp_path):
    """Array2D is such a type, so Arrow takes the interpreter's lock to open or close its file."""
    hub_dataset().save_to_disk(tmp_path, num_shards=20)
    data = rchan.open(tmp_path, names="image")
    for _ in range(20):
        np.testing.assert_array_equal(next(data.batches(8))["image"], IMAGES[:8])


def test_a_named_range_index_that_partitions_lose_is_reported(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "k": [1, 2, 1, 2]}, index=pd.RangeIndex(4, name="id"))
    frame.to_parquet(tmp_path / "lost", partition_cols=["k"])
    with pytest.warns(Warning, match="'id' is a pandas RangeIndex.*index=True"):
        assert list(rchan.load_all(tmp_path / "lost")) == ["x", "k"]
    frame.to_parquet(tmp_path / "kept", partition_cols=["k"], index=True)
    assert rchan.load_all(tmp_path / "kept")["id"].tolist() == [0, 2, 1, 3]


def test_the_error_for_an_int128_column_says_what_to_do(tmp_path):
    pl.DataFrame({"a": pl.Series([1], dtype=pl.Int128)}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(rchan.Error, match="without its Int128 columns"):
        rchan.load_all(tmp_path / "a.parquet")
