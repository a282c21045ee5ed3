"""rchan.load_all on folders of tables and on Hive partitions, against pyarrow."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import rchan
from support import TEST_GPU, sample

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def write(folder, files):
    for name, columns in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), folder / name)
    return folder


def partitions(folder, *names):
    return write(folder, {f"{name}/part-0.parquet": {"x": [i]} for i, name in enumerate(names)})


def lists(arrays):
    return {name: it.tolist() for name, it in arrays.items()}


def expect_table(loaded, table):
    assert list(loaded) == table.column_names
    for name, array in loaded.items():
        np.testing.assert_array_equal(array, table[name].to_numpy(), strict=True)


@pytest.mark.parametrize("options", [{}, {"workers": 2, "private_memory": True}])
def test_a_wide_table_keeps_its_order(tmp_path, options):
    kinds = ["f8", "i1", "f4", "u2"]
    table = pa.table({f"c{99 - i}": sample(2000, kinds[i % 4]) for i in range(40)})
    for i, (first, count) in enumerate([(0, 900), (900, 0), (900, 1100)]):
        pq.write_table(table.slice(first, count), tmp_path / f"{i}.parquet", row_group_size=50)
    expect_table(rchan.load_all(tmp_path, smallest_tile=1000, **options), table)


def test_a_worker_that_is_killed_in_mid_load_changes_nothing(output_of, tmp_path):
    """The worker dies at its first copy. A load may be over before it has taken a tile."""
    rows = np.arange(400_000)
    pq.write_table(pa.table({"a": rows, "b": -rows}), tmp_path / "t.parquet", row_group_size=9000)
    script = """
        import os, time, numpy as np
        rchan.addprocs(1)
        del os.environ["TEST_GPU_KILLS"]
        report = {"retried_tiles": 0}
        deadline = time.monotonic() + 30
        while not report["retried_tiles"] and time.monotonic() < deadline:
            loaded = rchan.load_all("t.parquet", device="gpu", report=report, read_threads=1)
        a, b = np.asarray(loaded["a"]), np.asarray(loaded["b"])
        print(report["retried_tiles"] > 0, (a == np.arange(400_000)).all(), (b == -a).all())
        """
    (tmp_path / "trigger").touch()
    env = {**TEST_GPU, "TEST_GPU_KILLS": str(tmp_path / "trigger")}
    assert output_of(script, env=env).split() == ["True"] * 3


def test_columns_is_another_word_for_names(tmp_path):
    write(tmp_path, {"t.parquet": {"b": [1], "a": [2], "c": [3]}})
    assert list(rchan.load_all(tmp_path, columns=["a", "b"])) == ["b", "a"]
    with pytest.raises(rchan.Invalid, match="only one"):
        rchan.load_all(tmp_path, "a", columns="b")
    with pytest.raises(rchan.NotFound, match="no column 'd'; choose with names= from b, a, c"):
        rchan.load_all(tmp_path, "d")


def test_an_exact_name_is_not_a_glob(tmp_path):
    names = ["a[0]", "a0", "/x", "x", "*", "p,q"]
    write(tmp_path, {"t.parquet": {name: [i] for i, name in enumerate(names)}})
    for i, name in enumerate(names):
        assert lists(rchan.load_all(tmp_path, name)) == {name: [i]}
    assert list(rchan.load_all(tmp_path, "a*")) == ["a[0]", "a0"]


def test_every_file_needs_the_chosen_columns(tmp_path):
    write(tmp_path, {"0.parquet": {"x": [1], "y": [2]}, "1.parquet": {"z": [3], "x": [4]}})
    assert lists(rchan.load_all(tmp_path, "x")) == {"x": [1, 4]}
    for names, lacking in ((None, "1.parquet has no column 'y'"), ("z", "0.parquet has no column")):
        with pytest.raises(rchan.NotFound, match=lacking):
            rchan.load_all(tmp_path, names)
    write(tmp_path, {"1.parquet": {"z": [3]}})
    with pytest.raises(rchan.NotFound, match="has no column 'x'"):
        rchan.load_all(tmp_path)
    np.savez(tmp_path / "2.npz", x=[1])
    with pytest.raises(rchan.Error, match="0.parquet is a table, but .*2.npz is not"):
        rchan.load_all([tmp_path / "0.parquet", tmp_path / "2.npz"])


def test_empty_files_join_with_any(tmp_path):
    full = pa.table({"id": [1, 2], "v": [[1.0, 2.0], [3.0, 4.0]]})
    files = {"0.parquet": full[:0], "1.parquet": full, "2.parquet": {"id": [], "v": []}}
    assert lists(rchan.load_all(write(tmp_path, files))) == full.to_pydict()
    empty = rchan.load_all([tmp_path / "0.parquet", tmp_path / "2.parquet"])
    assert [(it.dtype, len(it)) for it in empty.values()] == [("i8", 0), ("f8", 0)]


@pytest.mark.parametrize("odd", [[[1, 2, 3]] * 2, [[1, 2], [3]], ["a", "b"]])
@pytest.mark.parametrize("place", [0, 1])
def test_a_column_is_left_out_as_a_whole(tmp_path, odd, place):
    columns = [odd if i == place else [[1, 2]] * 2 for i in range(3)]
    write(tmp_path, {f"{i}.parquet": {"v": it, "id": [i, i]} for i, it in enumerate(columns)})
    with pytest.warns(UserWarning, match="'v'.*is left out") as caught:
        assert lists(rchan.load_all(tmp_path)) == {"id": [0, 0, 1, 1, 2, 2]}
    assert len(caught) == 1
    with pytest.raises(rchan.Error, match="'v'"):
        rchan.load_all(tmp_path, ["id", "v"])


def test_a_partitioned_folder_loads_as_in_pyarrow(tmp_path):
    table = pa.table({"x": sample(6), "year": [9, 9, 10, 10, 12, 12], "a b": [1, 3] * 3})
    folder = tmp_path / "rate=0.1/table"
    pq.write_to_dataset(table, folder, partition_cols=["year", "a b"])
    expected = ds.dataset(folder, partitioning="hive").to_table().sort_by("year")
    expect_table(rchan.load_all(folder), expected)
    expect_table(rchan.open(folder)[:], expected)
    assert rchan.open(folder, names=["x", "year"])[[5, 0]]["year"].tolist() == [12, 9]
    assert lists(rchan.load_all(folder, "year")) == {"year": [9, 9, 10, 10, 12, 12]}
    assert list(rchan.load_all(folder / "year=10")) == ["x", "a b"]
    with pytest.warns(UserWarning, match=r"\(year, a b\); .* columns=, .* with rchan.load_all"):
        assert rchan.load(folder).shape == (6, 1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["-1", "07"], np.array([-1, 7], "i4")),
        (["1", "3000000000"], np.array([1, 3000000000])),
        (["0%2E5", "2", "__HIVE_DEFAULT_PARTITION__"], np.array([0.5, 2, np.nan])),
        (["false", "true"], np.array([False, True])),
        (["1969-12-31", "__HIVE_DEFAULT_PARTITION__"], np.array(["1969-12-31", "NaT"], "M8[D]")),
    ],
)
def test_all_the_files_decide_a_keys_dtype(tmp_path, values, expected):
    loaded = rchan.load_all(partitions(tmp_path, *(f"k={it}" for it in values)))
    np.testing.assert_array_equal(loaded["k"], expected[loaded["x"]], strict=True)


@pytest.mark.parametrize("text", ["a", "", "12e4", "2023-02-30", "1" * 30])
def test_a_text_key_is_left_out(tmp_path, text):
    partitions(tmp_path, "k=1", f"k={text}")
    with pytest.warns(UserWarning, match="partition column 'k' is text.*left out"):
        assert list(rchan.load_all(tmp_path)) == ["x"]
    with pytest.raises(rchan.Error, match="partition column 'k' is text"):
        rchan.load_all(tmp_path, "k")
    with pytest.raises(rchan.Error, match="partition column 'k' is text"):
        rchan.load(tmp_path, columns=["x", "k"])


def test_a_key_takes_fill_and_astype(tmp_path):
    partitions(tmp_path, "k=300", "k=__HIVE_DEFAULT_PARTITION__")
    with pytest.raises(rchan.Error, match="key is null.*fill="):
        rchan.load_all(tmp_path)
    assert rchan.load_all(tmp_path, fill={"k": -1})["k"].tolist() == [300, -1]
    assert rchan.load(tmp_path, columns=["k", "x"], fill={"k": -1}).tolist() == [[300, 0], [-1, 1]]
    floats = rchan.load_all(tmp_path, astype={"k": "float32"}, fill=0)["k"]
    np.testing.assert_array_equal(floats, np.array([300, np.nan], "f4"), strict=True)
    with pytest.raises(rchan.Error, match=r"k=300/part-0.parquet\[k\].*uint8 cannot hold"):
        rchan.load_all(tmp_path, astype="uint8", fill=0)


def test_a_key_is_not_rounded_to_fit_the_one_array(tmp_path):
    write(tmp_path, {"day=20240101/0.parquet": {"x": np.ones(1, "f4"), "v": [[1, 2]]}})
    with pytest.raises(rchan.Error, match="does not fit the float32"):
        rchan.load(tmp_path, columns=["x", "day"])
    assert rchan.load(tmp_path, columns=["x", "day"], astype="float64").tolist() == [[1, 20240101]]
    with pytest.raises(rchan.Error, match="'v' is a list.*rchan.load_all"):
        rchan.load(tmp_path, columns=["v", "day"], astype="float64")
    with pytest.raises(rchan.Invalid, match="only partition columns.*rchan.load_all"):
        rchan.load(tmp_path, columns=["day"])


def test_a_key_that_the_files_hold_is_read_from_them(tmp_path):
    write(tmp_path, {"k=1/0.parquet": {"k": [1.5], "x": [2.0]}})
    assert lists(rchan.load_all(tmp_path)) == {"k": [1.5], "x": [2]}
    assert rchan.load(tmp_path, columns=["x", "k"]).tolist() == [[2, 1.5]]


def test_a_key_needs_no_other_column(tmp_path):
    write(tmp_path, {"k=4/0.parquet": {"text": ["a", "b"]}})
    assert lists(rchan.load_all(tmp_path, "k")) == {"k": [4, 4]}


def test_partitions_may_have_gaps_and_sparks_markers(tmp_path):
    names = ["_k=2/part-00000.parquet", "_k=2/part-00004.parquet", "_k=5/part-00001.parquet"]
    write(tmp_path, {name: {"x": [i]} for i, name in enumerate(names)})
    write(tmp_path, {f"{it}/part-00009.parquet": {"x": [9]} for it in ("_temporary", "_k=2/.a")})
    (tmp_path / "_k=3").mkdir()
    assert lists(rchan.load_all(tmp_path)) == {"x": [0, 1, 2], "_k": [2, 2, 5]}
    (tmp_path / "_k=2/_SUCCESS").touch()
    (tmp_path / "_k=2/.part-00002.parquet.crc").touch()
    with pytest.raises(rchan.NotFound, match="part-00002.parquet is missing"):
        rchan.load_all(tmp_path)


def test_a_folders_own_shards_hide_its_partitions_with_a_warning(tmp_path):
    write(partitions(tmp_path, "k=1"), {"top.parquet": {"x": [7]}})
    with pytest.warns(UserWarning, match="its partitions were passed over"):
        assert lists(rchan.load_all(tmp_path)) == {"x": [7]}


def test_a_partitioned_delta_table_has_the_files_of_its_log(tmp_path):
    partitions(tmp_path, "k=1", "k=2", "k=3")
    (tmp_path / "_delta_log").mkdir()
    actions = [json.dumps({"add": {"path": f"k={k}/part-0.parquet"}}) for k in (1, 3)]
    (tmp_path / f"_delta_log/{0:020}.json").write_text("\n".join(actions))
    with pytest.warns(UserWarning, match="passed over: .*k=2"):
        assert lists(rchan.load_all(tmp_path)) == {"x": [0, 2], "k": [1, 3]}
    (tmp_path / "k=3/part-0.parquet").unlink()
    with pytest.raises(rchan.NotFound, match="k=3/part-0.parquet is missing"):
        rchan.load_all(tmp_path)


def test_a_hugging_face_dataset_has_the_files_of_its_state(tmp_path):
    table = pa.table({"label": [1, 2, 3], "f": [0.5, 1.5, 2.5]})
    for name, part in (("b", table[:2]), ("a", table[2:]), ("cache-1", table)):
        with pa.ipc.new_stream(tmp_path / f"{name}.arrow", table.schema) as stream:
            stream.write(part)
    files = [{"filename": "b.arrow"}, {"filename": "a.arrow"}]
    (tmp_path / "state.json").write_text(json.dumps({"_data_files": files}))
    with pytest.warns(UserWarning, match="passed over: .*cache-1"):
        expect_table(rchan.load_all(tmp_path), table)


def test_shards_may_differ_in_a_unit_of_time_only_if_it_is_converted(tmp_path):
    times = np.array(["2020-01-01", "NaT"], "M8[us]")
    columns = [pa.nulls(2), times.astype("M8[ns]"), times]
    write(tmp_path, {f"{i}.parquet": {"t": it} for i, it in enumerate(columns)})
    for load in rchan.load, rchan.load_all, rchan.open:
        with pytest.raises(rchan.WrongType, match=r"unit of time of t .*\[ns\].*1.parquet.*\[us\]"):
            load(tmp_path, astype="int64", fill=0)
    expected = np.concatenate([times[[1, 1]], times, times])
    loaded = rchan.load_all(tmp_path, astype="datetime64[us]")["t"]
    np.testing.assert_array_equal(loaded, expected, strict=True)
    matrix = rchan.load(tmp_path, astype="datetime64[us]")
    np.testing.assert_array_equal(matrix, expected[:, None], strict=True)
    write(tmp_path, {"3.parquet": {"t": np.array([1000, 1001], "M8[ns]")}})
    with pytest.raises(rchan.WrongType, match=r"3.parquet.*row 1 of the file.* 1001, which"):
        rchan.load_all(tmp_path, astype="datetime64[us]")


def test_each_column_of_a_matrix_has_one_width(tmp_path):
    first = {"a": [[1, 1]], "b": [[2, 2, 2]]}
    empty = pa.table(first).slice(0, 0)
    write(tmp_path, {"0.parquet": empty, "1.parquet": first, "2.parquet": first})
    assert rchan.load(tmp_path, astype="f4").tolist() == [[1, 1, 2, 2, 2]] * 2
    for other in {"a": [[1, 1, 1]], "b": [[2, 2]]}, {"a": [1], "b": [[2] * 4]}:
        write(tmp_path, {"2.parquet": other})
        with pytest.raises(rchan.WrongType, match="width of a .'2' in .*1.parquet, but '[13]' in"):
            rchan.load(tmp_path, astype="f4")


def test_a_key_does_not_replace_a_files_own_column_in_a_matrix(tmp_path):
    write(tmp_path, {"k=1/0.parquet": {"a": [5]}, "k=2/0.parquet": {"a": [6], "k": [99]}})
    assert lists(rchan.load_all(tmp_path, astype="int64")) == {"a": [5, 6], "k": [1, 99]}
    with pytest.raises(rchan.WrongType, match="k=2/0.parquet: it holds the column 'k'"):
        rchan.load(tmp_path, columns=["k", "a"])


def test_a_date_key_is_a_count_only_with_astype(tmp_path):
    partitions(tmp_path, "d=2020-01-01")
    with pytest.raises(rchan.WrongType, match="does not fit the int64"):
        rchan.load(tmp_path, columns=["d", "x"])
    assert rchan.load(tmp_path, columns=["d", "x"], astype="int64").tolist() == [[18262, 0]]


def test_an_astype_for_a_column_that_is_left_out_says_why(tmp_path):
    write(tmp_path, {"0.parquet": {"i": [0], "e": [[1.0]]}, "1.parquet": {"i": [1], "e": [2.0]}})
    with pytest.raises(rchan.NotFound, match="'e' is left out: .*1.parquet: the rows of"):
        rchan.load_all(tmp_path, astype={"e": "f4"})


@pytest.mark.parametrize("options", [{}, {"workers": 1, "private_memory": True}])
def test_a_shard_of_nulls_takes_its_type_from_the_others(tmp_path, options):
    arrays = {
        "x": sample(700, "f8"),
        "e": sample((700, 3), "f4"),
        "grid": sample((700, 2, 4), "f8"),
        "n": sample((700, 5), "i1"),
        "span": np.arange(700).astype("m8[ms]"),
    }
    typed = pa.table(
        {
            "x": arrays["x"],
            "e": pa.array(arrays["e"].tolist(), pa.list_(pa.float32())),
            "grid": arrays["grid"].tolist(),
            "n": pa.array(arrays["n"].tolist(), pa.list_(pa.int8())),
            "span": arrays["span"],
        }
    )
    untyped = {name: pa.nulls(700) for name in arrays}
    null_lists = {it.name: pa.nulls(700, it.type) for it in typed.schema}
    write(tmp_path, {"0.parquet": untyped, "1.parquet": typed, "2.parquet": null_lists})
    loaded = rchan.load_all(tmp_path, fill=-1, smallest_tile=1000, **options)
    picked = [2099, 3, 700, 1400]
    rows = rchan.open(tmp_path, fill=-1)[picked]
    for name, array in arrays.items():
        nulls = np.full_like(array, {"f": np.nan, "i": -1, "m": "NaT"}[array.dtype.kind])
        expected = np.concatenate([nulls, array, nulls])
        np.testing.assert_array_equal(loaded[name], expected, strict=True)
        np.testing.assert_array_equal(rows[name], expected[picked], strict=True)
    with pytest.raises(rchan.WrongType, match=r"0.parquet\[n\]: every row is null, which int8"):
        rchan.load_all(tmp_path)
