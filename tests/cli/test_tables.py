"""Parquet and Arrow IPC."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import expect_loaded, expect_loaded_every_way, expect_refused, sample, save_with

ARRAY = sample((73, 4))


def write_parquet(path, table):
    pq.write_table(table, path, row_group_size=5)


def write_ipc(path, table, new=pa.ipc.new_file):
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, max_chunksize=5)


def write_stream(path, table):
    write_ipc(path, table, pa.ipc.new_stream)


@pytest.fixture(
    params=[(write_parquet, ".parquet"), (write_ipc, ".feather"), (write_stream, ".arrow")]
)
def save(request, tmp_path):
    """Saves an array in shards, each as the table that `make` gives for its rows."""
    write, suffix = request.param

    def save(make, array=ARRAY, **options):
        return save_with(
            tmp_path, lambda path, rows: write(path, pa.table(make(rows))), suffix, array, **options
        )

    return save


def columns(rows):
    return {f"c{i}": column for i, column in enumerate(rows.T)}


def test_columns(tmp_path, save):
    save(lambda rows: {**columns(rows), "__index_level_0__": np.arange(len(rows))})
    expect_loaded_every_way(tmp_path, ARRAY)
    expect_loaded(tmp_path, ARRAY[:, [3, 0, 3]], "--columns c3,c0,c3")
    expect_loaded(tmp_path, ARRAY[:, [2]], "--columns c2")


@pytest.mark.parametrize("dtype", "? i1 u2 u4 i8 f2 f8".split())
def test_dtypes(tmp_path, save, dtype):
    array = save(columns, sample((73, 3), dtype))
    assert expect_loaded(tmp_path, array, "--workers 0 --tile-rows 7")["dtype"] == array.dtype.name


@pytest.mark.parametrize("kind", ["fixed", "plain", "large", "tensor"])
def test_a_list_column(tmp_path, save, kind):
    def make(rows):
        lists = pa.FixedSizeListArray.from_arrays(rows.ravel(), 4)
        lists = {
            "fixed": lists,
            "plain": lists.cast(pa.list_(pa.float32())),
            "large": lists.cast(pa.large_list(pa.float32())),
            "tensor": pa.fixed_shape_tensor(pa.float32(), [4]).wrap_array(lists),
        }[kind]
        labels = pa.array(["a"] * len(rows), pa.string()).dictionary_encode()
        return {
            "about": pa.StructArray.from_arrays([rows[:, 0]] * 2, "ab"),
            "id": labels,
            "x": lists,
        }

    save(make, rows=(0, 23, 1, 0, 49))
    expect_loaded_every_way(tmp_path, ARRAY, "--columns x")


@pytest.mark.parametrize(
    ("table", "flags", "words"),
    [
        ({"a": [1] * 7 + [None]}, "", ["'a' has a null", "--fill", "--astype"]),
        ({"a": [[1]] * 7 + [None]}, "", ["'a' has a null"]),
        ({"a": [[1]] * 7 + [[None]]}, "", ["'a' has a null"]),
        ({"a": [[1, 2]] * 7 + [[3]]}, "", ["'a' has ", "pad "]),
        ({"a": [1], "b": [1.5]}, "", ["'b' is float64, but 'a' is int64", "--columns"]),
        ({"a": [1], "b": ["x"]}, "", ["'b' is text", "--columns from a\n"]),
        ({"b": pa.array(["x"]).dictionary_encode()}, "", ["'b' is categorical", "cast it\n"]),
        ({"a": [[["x"]]]}, "", ["'a' is list<"]),
        ({"a": [1], "b": [[1]]}, "", ["'b' is a list", "--columns b"]),
        ({"a": [1], "b": [1]}, "--columns a,z", ["'z'", "a,b"]),
        ({"a": [1], "b": [1]}, "--dataset a --columns b", ["not both"]),
        ({"a": [1]}, "--dataset z", ["no array 'z'"]),
    ],
)
def test_what_makes_no_array(tmp_path, save, table, flags, words):
    save(lambda rows: table, ARRAY, rows=(73,))
    expect_refused(tmp_path, flags, "shard_0000", *words)


def test_columns_are_matched_by_name(tmp_path, save):
    save(lambda rows: dict(sorted(columns(rows).items(), reverse=len(rows) == 40)))
    expect_refused(tmp_path, "", "shard_0003", "c3,c2,c1,c0", "--columns")
    expect_loaded(tmp_path, ARRAY, "--columns c0,c1,c2,c3")


def test_a_truncated_table(tmp_path, save):
    save(columns, rows=(73,))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    expect_refused(path, "", path.name, "Arrow cannot read it")


def test_tiles_are_cut_on_row_groups_which_are_read_in_batches(tmp_path):
    array = np.arange(2**21).reshape(-1, 2)
    table = pa.table(columns(array))
    pq.write_table(table, tmp_path / "a.pq", row_group_size=400000, use_dictionary=False)
    assert expect_loaded(tmp_path, array, "--workers 2")["tiles"] == 3
    expect_loaded(tmp_path, array, "--workers 2 --tile-rows 150001")


def test_an_arrow_file_with_a_padded_start(tmp_path):
    path = tmp_path / "a.arrow"
    write_ipc(path, pa.table(columns(ARRAY)))
    whole = path.read_bytes()
    path.write_bytes(whole[:8] + bytes(8) + whole[16:])  # no reader needs the first schema
    expect_loaded(path, ARRAY, "--tile-rows 7")


def test_a_named_pandas_index_is_not_data(tmp_path, save):
    pandas = {"pandas": '{"index_columns": ["c1", {"kind": "range"}]}'}
    save(lambda rows: pa.table(columns(rows), metadata=pandas))
    expect_loaded(tmp_path, ARRAY[:, [0, 2, 3]])
    expect_loaded(tmp_path, ARRAY[:, [1]], "--columns c1")


def test_a_stream_needs_no_suffix_and_is_read_whole_or_not_at_all(tmp_path):
    path = tmp_path / "a"
    write_stream(path, pa.table(columns(ARRAY)))
    expect_loaded(path, ARRAY)
    whole = path.read_bytes()
    path.write_bytes(whole + whole)
    expect_refused(path, "", "goes on after its end")
    path.write_bytes(whole[:-8] + whole)
    expect_refused(path, "", "not a batch")
