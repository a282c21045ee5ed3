"""The columns of Parquet and Arrow tables as arrays, compared with pyarrow's own values."""

import itertools
import json
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rchan
from support import sample

ROWS = 23
pytestmark = pytest.mark.filterwarnings("error")


def write_parquet(path, table, chunk, **options):
    pq.write_table(table, path, row_group_size=chunk, **options)


def write_bare_parquet(path, table, chunk):
    """Writes no statistics, and a new page every few values."""
    options = {"write_batch_size": 7, "data_page_size": 64, "data_page_version": "2.0"}
    write_parquet(path, table, chunk, write_statistics=False, use_dictionary=False, **options)


def ipc_writer(new, compression):
    def write(path, table, chunk):
        options = pa.ipc.IpcWriteOptions(compression=compression)
        with new(path, table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=chunk)

    return write


WRITERS = {
    "a.parquet": write_parquet,
    "bare.parquet": write_bare_parquet,
    "lz4.feather": ipc_writer(pa.ipc.new_file, "lz4"),
    "zstd.arrow": ipc_writer(pa.ipc.new_stream, "zstd"),
    "stream.arrow": ipc_writer(pa.ipc.new_stream, None),
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save(columns, chunk=10, metadata=None):
        path = tmp_path / request.param
        WRITERS[request.param](path, pa.table(columns, metadata=metadata), chunk)
        return path

    return save


def expect(loaded, array):
    np.testing.assert_array_equal(loaded, array, strict=True)


def expect_all(path, arrays, **options):
    """Loads all the rows, and then some that begin and end inside chunks."""
    loaded = rchan.load_all(path, **options)
    data = rchan.open(path, "*", **options)
    picked = [len(data) - 1, len(data) // 2, 1, len(data) // 3]
    rows = data[picked]
    assert loaded.keys() == rows.keys() == arrays.keys()
    for name, array in arrays.items():
        expect(loaded[name], array)
        expect(rows[name], array[picked])


def lists(array, *kinds):
    """Makes nested lists of an array, with one kind of list for each axis after the first."""
    column = pa.array(array.ravel())
    for length, kind in zip(array.shape[:0:-1], kinds[::-1], strict=True):
        offsets = np.arange(0, len(column) + 1, length)
        if kind is pa.FixedSizeListArray:
            column = kind.from_arrays(column, length)
        elif kind in (pa.ListViewArray, pa.LargeListViewArray):
            column = kind.from_arrays(offsets[:-1], np.diff(offsets), column)
        else:
            column = kind.from_arrays(offsets, column)
    return column


def test_plain_columns_with_and_without_nulls(save):
    numbers = {
        name: sample((ROWS,), name) for name in "b1 i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()
    }
    counts = np.arange(-5, ROWS - 5)
    times = [pa.timestamp("ms"), pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("ns")]
    times += [pa.duration("s"), pa.duration("ns"), pa.date32()]
    columns = {name: pa.array(array) for name, array in numbers.items()}
    for mask, kind in itertools.product((None, counts % 3 == 0), [*times, pa.float32()]):
        stored = counts.astype(f"i{kind.byte_width}")
        columns[f"{kind} {mask is None}"] = pa.array(stored, mask=mask).cast(kind)
    expect_all(save(columns), {name: it.to_numpy(False) for name, it in columns.items()})


def test_times_as_parquet_changes_them(tmp_path):
    path = tmp_path / "a.parquet"
    days = pa.array([-3, None, 20000], pa.date32())
    table = pa.table({"day": days.cast(pa.date64()), "time": days.cast(pa.timestamp("s"))})
    for is_int96 in (False, True):
        pq.write_table(table, path, use_deprecated_int96_timestamps=is_int96)
        expect_all(path, {name: pq.read_table(path)[name].to_numpy() for name in ("day", "time")})
    last_day = pa.table({"time": np.array(["9999-12-31"], "M8[us]")})
    pq.write_table(last_day, path, use_deprecated_int96_timestamps=True)
    with pytest.raises(TypeError, match="INT96 time outside"):
        rchan.load_all(path)


def test_nested_lists_keep_their_shape(save):
    kinds = [pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray]
    kinds += [pa.ListViewArray, pa.LargeListViewArray]
    arrays, columns = {}, {}
    for i, dtype in enumerate(["f4", "?", "i2", "M8[us]", "f2"]):
        for shape in [(5,), (1, 3), (2, 3, 1)]:
            name = f"{dtype} {shape}"
            arrays[name] = np.arange(ROWS * np.prod(shape)).reshape(ROWS, *shape).astype(dtype)
            columns[name] = lists(arrays[name], *(kinds * 2)[i : i + len(shape)])
    expect_all(save(columns), arrays)


@pytest.mark.parametrize("shape", [(3000, 33), (9, 70, 101)])
def test_columns_that_are_longer_than_any_buffer(save, shape):
    array = sample(shape)
    path = save({"x": lists(array, *[pa.ListArray] * (array.ndim - 1))}, chunk=len(array) - 2)
    expect_all(path, {"x": array})
    expect(rchan.load(path, astype="f8"), array.reshape(len(array), -1).astype("f8"))


def bytes_read_by(action):
    def count():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = count()
    action()
    return count() - before


@pytest.mark.parametrize("name", ["a.parquet", "lz4.feather", "stream.arrow"])
def test_only_the_chosen_columns_are_read_and_only_once(tmp_path, name):
    path = tmp_path / name
    arrays = {"id": np.arange(4000), "x": sample((4000, 64), "i8"), "y": sample((4000, 64), "i8")}
    kind = pa.ListArray if name == "a.parquet" else pa.FixedSizeListArray
    columns = {key: lists(it, *[kind] * (it.ndim - 1)) for key, it in arrays.items()}
    WRITERS[name](path, pa.table(columns), 4000)
    expect_all(path, arrays)
    size = path.stat().st_size
    assert bytes_read_by(lambda: rchan.open(path)) < size / 20
    assert bytes_read_by(lambda: rchan.load_all(path, "id")) < size / 10
    data = rchan.open(path)
    assert bytes_read_by(lambda: [data[i : i + 100] for i in range(0, 4000, 100)]) < 1.2 * size


@pytest.mark.parametrize("name", ["lz4.feather", "stream.arrow"])
def test_a_wide_arrow_table_is_read_once_and_without_its_text(tmp_path, name):
    path = tmp_path / name
    matrix = sample((6000, 60), "i8")
    arrays = {f"c{i}": column for i, column in enumerate(matrix.T)}
    text = [row.tobytes() for row in matrix]
    WRITERS[name](path, pa.table(arrays | {"text": text}), 2000)
    names = list(arrays)
    expect(rchan.load(path, columns=names), matrix)
    expect(rchan.load(path, columns=names[::-1]), matrix[:, ::-1])
    expect(np.stack(list(rchan.load_all(path, names).values()), 1), matrix)
    size = path.stat().st_size
    assert bytes_read_by(lambda: rchan.load(path, columns=names)) < 0.8 * size
    assert bytes_read_by(lambda: rchan.load_all(path, names)) < 0.8 * size


@pytest.mark.parametrize("name", ["lz4.feather", "stream.arrow"])
def test_opening_measures_only_the_first_record_batch(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, pa.table({"x": [*sample((4000, 64), "i8"), [1]]}), 100)
    assert bytes_read_by(lambda: rchan.open(path)) < path.stat().st_size / 10
    with pytest.raises(TypeError, match="length 1 in row 4000 of the file"):
        rchan.load_all(path)


def test_a_big_endian_feather_file(tmp_path):
    """pyarrow writes only its own byte order, so this changes the schema in the file's footer. Its
    endianness is pointed at the count of its fields, which is 1, the code for big-endian."""
    path = tmp_path / "a.feather"
    array = sample((ROWS, 3), "i4")
    table = pa.table({"x": lists(array.byteswap(), pa.FixedSizeListArray)})
    WRITERS["lz4.feather"](path, table, 10)
    data = bytearray(path.read_bytes())

    def number(at, size=4):
        return int.from_bytes(data[at : at + size], "little", signed=True)

    def second_field(table):
        at = table + number(table - number(table) + 6, 2)
        return at + number(at)

    footer = len(data) - 10 - number(len(data) - 10)
    schema = second_field(footer + number(footer))
    struct.pack_into("<H", data, schema - number(schema) + 4, second_field(schema) - schema)
    path.write_bytes(data)
    expect(np.stack(pa.ipc.open_file(path).read_all()["x"].to_numpy()), array)
    expect_all(path, {"x": array})


def test_list_views_may_be_in_any_order(tmp_path):
    array = sample((3000, 16))
    order = np.arange(3000) * 7 % 3000
    table = pa.table({"x": pa.ListViewArray.from_arrays(order * 16, [16] * 3000, array.ravel())})
    for name in ("zstd.arrow", "stream.arrow"):
        WRITERS[name](tmp_path / name, table, 3000)
        expect_all(tmp_path / name, {"x": array[order]})


def test_a_tensor_is_in_the_order_that_pyarrow_gives(save):
    flat = lists(sample((ROWS, 24)), pa.FixedSizeListArray)
    columns = {
        str(order): pa.fixed_shape_tensor(pa.float32(), [2, 3, 4], None, order).wrap_array(flat)
        for order in itertools.permutations(range(3))
    }
    path = save(columns)
    for name, column in columns.items():
        if name in ("(1, 2, 0)", "(2, 0, 1)"):
            with pytest.raises(TypeError, match="rotates its axes"):
                rchan.load(path, dataset=name)
        else:
            expect(rchan.load(path, dataset=name), column.to_numpy_ndarray())


def test_nulls_at_every_level_of_a_list(save):
    rows = [None] * 11 + [[None, [1, 2, 3]], [[4, None, 6], [7, 8, 9]], [[1, 2, 3]] * 2, None]
    holes = np.full((len(rows), 2, 3), np.nan)
    holes[11, 1], holes[12:14] = rows[11][1], np.array(rows[12:14], float)
    columns = {
        "floats": pa.array(rows, pa.list_(pa.list_(pa.float64()))),
        "integers": pa.array(rows, pa.list_(pa.list_(pa.int8()))),
    }
    path = save(columns)
    filled = np.nan_to_num(holes, nan=-1)
    expect_all(path, {"floats": holes, "integers": filled.astype("i1")}, fill=-1)
    expect_all(path, {"floats": filled, "integers": holes}, fill={"f*": -1}, astype="f8")
    with pytest.raises(TypeError, match=r"'integers' has a null.*int8 cannot hold.*fill.*astype"):
        rchan.load_all(path)


def test_null_rows_of_a_large_column(save):
    array = sample((600, 65))
    missing = np.arange(600) % 2 == 0
    rows = [None if is_null else row for row, is_null in zip(array, missing, strict=True)]
    array[missing] = np.nan
    expect_all(save({"x": pa.array(rows, pa.list_(pa.float32()))}, chunk=1000), {"x": array})


def test_a_fill_must_fit_only_the_columns_that_have_nulls(save):
    path = save({"flag": [True, False], "count": pa.array([None, 7], pa.uint8())})
    expect_all(path, {"flag": np.array([True, False]), "count": np.uint8([9, 7])}, fill=9)
    with pytest.raises(TypeError, match=r"'count' has a null.*-1, which uint8 cannot hold"):
        rchan.load_all(path, fill=-1)


def test_what_is_no_array_is_left_out_unless_it_is_named(save):
    long_rows = [np.zeros(100 + (row == 500)) for row in range(501)]
    others = {
        "text": ("is text", ["a"] * 501),
        "view": ("is text", pa.array(["longer than twelve bytes"] * 501, pa.string_view())),
        "record": ("is struct", [{"a": 1, "b": [b""]}] * 501),
        "money": ("is decimal.*astype", [Decimal("1.5")] * 501),
        "nothing": ("no type.*astype", [None] * 501),
        "null lists": ("only nulls", pa.array([None] * 501, pa.list_(pa.float32()))),
        "even mean": ("pad", [[1], [1, 2, 3], [1, 2]] * 167),
        "inner": ("pad", [[[1], [2, 3, 4]]] * 501),
        "first empty": ("pad", [[]] * 500 + [[1]]),
        "last long": ("pad", long_rows),
    }
    path = save({name: it[1] for name, it in others.items()} | {"id": range(501)}, chunk=501)
    with pytest.warns(UserWarning, match="left out") as warnings:
        loaded = rchan.load_all(path)
    assert list(loaded) == ["id"]
    expect(loaded["id"], np.arange(501))
    for name, (reason, _) in others.items():
        assert name in " ".join(str(warning.message) for warning in warnings)
        with pytest.raises(TypeError, match=f"'{name}' .*{reason}"):
            rchan.load_all(path, [name])


@pytest.mark.parametrize("change", [1, -1])
def test_raggedness_that_the_totals_hide_is_an_error_with_its_row(save, change):
    rows = [sample((50 + change * ((row == 700) - (row == 900)),), "f8") for row in range(1000)]
    with pytest.raises(TypeError, match=f"length {50 + change} in row 700 of the file"):
        rchan.open(save({"x": rows}, chunk=1000), ["x"])[:701]


def test_decimals_and_untyped_nulls_take_a_type_from_astype(save):
    values = [Decimal("0.3"), None, Decimal("-12345.7")]
    kinds = [pa.decimal32(8, 1), pa.decimal128(20, 2), pa.decimal256(60, 30)]
    path = save({str(kind): pa.array(values, kind) for kind in kinds} | {"none": [None] * 3})
    arrays = {str(kind): np.array([0.3, np.nan, -12345.7]) for kind in kinds}
    expect_all(path, arrays | {"none": np.full(3, np.nan)}, astype="f8")
    expect(rchan.load(path, dataset="none", astype="i2", fill=4), np.int16([4, 4, 4]))


def test_a_dictionary_gives_its_values(save):
    values = pa.array([2.5, None, -1.0, 2.5, 7.0] * 5)
    expect_all(save({"x": values.dictionary_encode()}), {"x": values.to_numpy(False)})


def test_a_stream_may_extend_and_replace_a_dictionary(tmp_path):
    parts = [([1, 0], [5, 6]), ([2, 0], [5, 6, 7]), ([0, 0], [8])]
    batches = [pa.record_batch({"x": pa.DictionaryArray.from_arrays(*part)}) for part in parts]
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(tmp_path / "a.arrow", batches[0].schema, options=options) as writer:
        writer.write_table(pa.Table.from_batches(batches))
    expect_all(tmp_path, {"x": np.array([6, 5, 7, 5, 8, 8])})


def test_a_stream_of_dictionaries_is_read_in_any_order(tmp_path):
    def batch(start):
        values = pa.array([start, start + 1]).dictionary_encode()
        return pa.record_batch(
            {"text": pa.array(["a", str(start)]).dictionary_encode(), "x": values}
        )

    with pa.ipc.new_stream(tmp_path / "a.arrow", batch(0).schema) as writer:
        writer.write_table(pa.Table.from_batches(map(batch, range(0, 10, 2))))
    data = rchan.open(tmp_path, ["x"])
    for row in (4, 9, 0, 7, 2):
        assert data[row]["x"] == row


def test_astype_makes_one_matrix_of_mixed_columns(save):
    rows = [[1.5, 2.5], None, [3.5, 4.5]]
    path = save({"id": [1, 300, None], "x": rows, "flag": [True, False, True]})
    matrix = np.float32([[1, 1.5, 2.5, 1], [300, np.nan, np.nan, 0], [np.nan, 3.5, 4.5, 1]])
    expect(rchan.load(path, astype="f4"), matrix)
    with pytest.raises(TypeError, match=r"'id' .*row 1 of the file.* 300, which uint8"):
        rchan.load(path, columns=["flag", "id"], astype="u1", fill=0)


def test_a_pandas_index_is_a_column_unless_it_only_numbers_the_rows(save):
    steps = {"kind": "range", "name": "step", "start": 30, "stop": 0, "step": -10}
    stale = {**steps, "name": "stale", "stop": 10}
    index = ["id", "__index_level_1__", "__index_level_2__", steps, stale]
    arrays = {"x": np.ones(3), "id": np.arange(3), "__index_level_2__": np.zeros(3, "M8[ms]")}
    metadata = {"pandas": json.dumps({"index_columns": index})}
    path = save(arrays | {"__index_level_1__": [4, 5, 6]}, chunk=2, metadata=metadata)
    with pytest.warns(Warning, match="'stale' is a pandas RangeIndex of other rows"):
        expect_all(path, arrays | {"step": np.array([30, 20, 10])})
    expect(rchan.load(path, dataset="__index_level_1__"), np.array([4, 5, 6]))
    expect(rchan.load(path), np.ones((3, 1)))
