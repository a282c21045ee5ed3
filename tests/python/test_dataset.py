"""rchan.open, and its Dataset."""

import copy
import os
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import h5py
import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import rchan
from support import run, sample, save, save_uneven, save_with

ROWS = 73
ARRAYS = {"x": sample((ROWS, 3), "f4"), "y": sample(ROWS, "i8")}
MASK = np.arange(ROWS) % 3 == 0
INDICES = [
    *(0, 23, -1, -ROWS, np.int64(24), np.uint8(7), np.array(5)),
    *(slice(None), slice(20, 30), slice(-9, 1000), slice(30, 20), slice(ROWS, None), ...),
    *(slice(None, None, -1), slice(3, 60, 7), slice(60, 3, -25), slice(3, 60, -1)),
    *([72, 0, 23, 23, -1, 5], [4], [], range(20, 26), np.array([[1, 70], [-3, 1]], "i1")),
    *(np.array([9, 3], "u8"), np.arange(ROWS, dtype=">i8")[::-2], MASK, MASK.tolist()),
    np.zeros(ROWS, bool),
]


def expect(got, wanted):
    if isinstance(wanted, dict):
        assert list(got) == list(wanted)
        for name in wanted:
            expect(got[name], wanted[name])
    else:
        assert type(got) is type(wanted)
        np.testing.assert_array_equal(got, wanted, strict=True)


def pick(arrays, index):
    if isinstance(arrays, dict):
        return {name: array[index] for name, array in arrays.items()}
    return arrays[index]


def expect_as_numpy(data, arrays):
    assert len(data) == ROWS
    for index in INDICES:
        expect(data[index], pick(arrays, index))
    for row, item in zip(range(ROWS), data, strict=True):
        expect(item, pick(arrays, row))
    for row, item in zip([70, -2, 0, 0], data.__getitems__([70, -2, 0, 0]), strict=True):
        expect(item, pick(arrays, row))


def table_of(x, y):
    return pa.table({"x": pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1]), "y": y})


def write_hdf5(path, x, y):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, chunks=(7, 2), maxshape=(None, 3), compression="gzip")
        file["y"] = y


WRITERS = {
    ".npz": lambda path, x, y: np.savez(path, x=np.asfortranarray(x), y=y.astype(">i8")),
    ".deflated.npz": lambda path, x, y: np.savez_compressed(path, x=x, y=y),
    ".h5": write_hdf5,
    ".parquet": lambda path, x, y: pq.write_table(table_of(x, y), path, row_group_size=10),
    ".arrow": lambda path, x, y: pa.feather.write_feather(table_of(x, y), path, chunksize=10),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """ARRAYS in uneven shards, of which one is empty, in each format."""
    root = tmp_path_factory.mktemp("formats")
    for suffix, write in WRITERS.items():
        save_with(
            root / suffix[1:],
            lambda path, rows, write=write: write(path, **pick(ARRAYS, rows)),
            suffix,
            np.arange(ROWS),
        )
    return root


@pytest.mark.parametrize("suffix", WRITERS)
def test_named_arrays_are_indexed_as_in_numpy(folders, suffix):
    data = rchan.open(folders / suffix[1:], ["x", "y"])
    assert data.arrays == {"x": ((ROWS, 3), np.float32), "y": ((ROWS,), np.int64)}
    assert repr(data) == "<rchan.Dataset x: (73, 3) float32, y: (73,) int64>"
    expect_as_numpy(data, ARRAYS)
    expect_as_numpy(pickle.loads(pickle.dumps(data)), ARRAYS)
    assert sorted(rchan.open(folders / suffix[1:])[0]) == ["x", "y"]


@pytest.mark.parametrize(
    ("shape", "dtype"), [((), "M8[s]"), ((2, 3), "f2"), ((0,), "f4"), ((2,), "i2,U2")]
)
def test_one_array_is_indexed_as_in_numpy(tmp_path, shape, dtype):
    array = save_uneven(tmp_path, *shape, dtype=dtype)
    data = rchan.open(tmp_path)
    assert (data.shape, data.dtype, list(data.arrays)) == (array.shape, array.dtype, [""])
    expect_as_numpy(data, array)
    expect(np.asarray(data), array)


def test_arrays_with_no_bytes(tmp_path):
    arrays = {"none": np.zeros((ROWS, 0), "f4"), "y": ARRAYS["y"]}
    np.savez(tmp_path / "a.npz", **arrays, empty=np.zeros((0, 2), "i1"))
    expect_as_numpy(copy.copy(rchan.open(tmp_path, list(arrays))), arrays)
    empty = copy.copy(rchan.open(tmp_path, "empty")["empty"])
    assert list(empty) == []
    for index in (slice(None), []):
        expect(empty[index], np.zeros((0, 2), "i1"))


def test_results_are_new_arrays(folders):
    data = rchan.open(folders / "parquet")["x"]
    for index in (3, slice(0, 5), [3, 4]):
        data[index][...] = -1
    next(iter(data))[...] = -1
    expect(data[:5], ARRAYS["x"][:5])


def test_bad_indices(folders):
    data = rchan.open(folders / "npz")
    for index in (ROWS, -ROWS - 1, 2**70, [0, ROWS], [-ROWS - 1], np.array([2**64 - 1], "u8")):
        with pytest.raises(IndexError, match="out of range for a Dataset of 73 rows"):
            data[index]
    for index in (1.0, [1.5], None, ["x"], [2**70]):
        with pytest.raises(IndexError, match="an integer, a slice, a list"):
            data[index]
    for index in (True, MASK[1:]):
        with pytest.raises(IndexError, match=r"a mask needs the shape \(73,\)"):
            data[index]
    with pytest.raises(IndexError, match="only by rows"):
        data[1, 2]
    with pytest.raises(KeyError, match=r"no array 'z'; it has \['x', 'y'\]"):
        data["z"]
    with pytest.raises(AttributeError, match=r"arrays\[name\].shape"):
        _ = data.shape


def test_an_item_is_an_array_or_a_dict(folders, tmp_path):
    x, y = ARRAYS.values()
    np.savez(tmp_path / "only.npz", y=y)
    expect(rchan.open(tmp_path)[:], y)
    expect(rchan.open(tmp_path, "y")[:], {"y": y})
    expect(rchan.open({"label": tmp_path})[:], {"label": y})
    expect(rchan.open(folders / "parquet", ["y", "*"])[:], {"y": y, "x": x})
    expect(rchan.open(folders / "h5", dataset="x")[:], x)
    expect(rchan.open(folders / "parquet", columns=["y", "y"])[:], np.stack([y, y], 1))
    np.save(tmp_path / "x.npy", x)
    expect(rchan.open(tmp_path)[:], x)  # A folder gives the files that rchan.load would take.


def test_a_dict_joins_sources_with_their_own_options(folders, tmp_path):
    x, y = ARRAYS.values()
    save(tmp_path, np.array_split(x, 9), "x_{}.npy")
    (tmp_path / "y.bin").write_bytes(b"head" + y.tobytes())
    sources = {
        "features": tmp_path / "x_*.npy",
        "raw": rchan.open(tmp_path / "y.bin", dtype="i8", offset=4),
        "wide": rchan.open(folders / "parquet", "x", astype="f8"),
        "label": rchan.open(folders / "parquet")["y"],
    }
    data = rchan.open(sources, astype={"feat*": "bfloat16"})
    wanted = {
        "features": x.astype(ml_dtypes.bfloat16),
        "raw": y,
        "wide": x.astype("f8"),
        "label": y,
    }
    expect_as_numpy(data, wanted)
    expect_as_numpy(copy.copy(data), wanted)


def test_partition_keys_and_nulls(tmp_path):
    for day in (1, 2):
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(pa.table({"n": [day, None, 300]}), tmp_path / f"day={day}/part.parquet")
    data = copy.copy(rchan.open(tmp_path, ["day", "n"], fill={"n": -1}))
    assert {name: it.tolist() for name, it in data[[4, 0, 3]].items()} == {
        "day": [2, 1, 2],
        "n": [-1, 1, 2],
    }
    with pytest.raises(rchan.WrongType, match="row 2"):
        rchan.open(tmp_path, "n", fill=0, astype="int8")[:]


def test_what_cannot_be_opened(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones(3), y=np.ones(4), step=7)
    np.save(tmp_path / "b.npy", np.ones(5))
    a, b = tmp_path / "a.npz", tmp_path / "b.npy"
    x = rchan.open(a, "x")
    for error, words, source, options in [
        (rchan.WrongType, "scalars, which have no rows: step; .* names=", a, {}),
        (rchan.WrongType, "'x' has 3 rows, but 'y' has 4; .* names=", a, {"names": "?"}),
        (rchan.WrongType, "'a' has 3 rows, but 'b' has 5$", {"a": x, "b": b}, {}),
        (rchan.WrongType, "'a' has the arrays", {"a": rchan.open({"p": x, "q": x})}, {}),
        (rchan.NotFound, "no array 'z'", a, {"names": "z"}),
        (rchan.NotFound, "missing", tmp_path / "missing", {}),
        (rchan.NotFound, "astype names 'z'", {"b": b}, {"astype": {"z": "f4"}}),
        (rchan.Invalid, "'a' is open already", {"a": x}, {"astype": "f4"}),
        (rchan.Invalid, "names is empty", a, {"names": []}),
        (rchan.Invalid, "has no named arrays; leave out names", b, {"names": "x"}),
        (rchan.Invalid, "names does not go with dataset", a, {"names": "x", "dataset": "x"}),
        (rchan.Invalid, "names does not go with a dict", {"b": b}, {"names": "b"}),
        (rchan.Invalid, "one or more keys", {}, {}),
        (TypeError, "open has no option workers", b, {"workers": 1}),
    ]:
        with pytest.raises(error, match=words):
            rchan.open(source, **options)


@pytest.mark.parametrize("index", [0, [0, 2]])
def test_a_changed_file_is_an_error(tmp_path, index):
    path = tmp_path / "a.npy"
    np.save(path, np.arange(5))
    data = rchan.open(path)
    data[index]
    stored = pickle.dumps(data)
    np.save(path, np.arange(6))
    for it in (data, pickle.loads(stored)):
        with pytest.raises(rchan.IOFailed, match="a.npy has changed since it was opened"):
            it[index]
    path.unlink()
    assert len(pickle.loads(stored)) == 5
    with pytest.raises(rchan.NotFound, match="a.npy"):
        data[index]


def test_a_stored_pickle_still_loads(tmp_path):
    """This is format 1. If what is written must change, give it the next number."""
    path = tmp_path / "a.bin"
    path.write_bytes(bytes(range(16)))
    os.utime(path, ns=(5, 5))
    options = [None, None, None, "u1", struct.pack("q", 2), 0, None, "f4", None]
    shard = [str(path), "raw", None, 0, 8, 8, 0, False, False, 16, 5, 0, b"", False, bytes(16), b""]
    source = [options, "float32", False, False, False, b"", struct.pack("2q", 8, 2), [shard], 0]

    def stored(number):
        state = pickle.dumps(([number, ["x", 0, source]], True), 2)[2:-1]
        return b"\x80\x02crchan\nDataset\n)\x81" + state + b"b."

    expect(pickle.loads(stored(1))[1], {"x": np.array([2, 3], "f4")})
    with pytest.raises(rchan.Unsupported, match="stored in format 99"):
        pickle.loads(stored(99))
    data = rchan.open({"x": path}, dtype="u1", row_shape=2, astype="f4")
    assert data.__getstate__() == ([1, ["x", 0, source]], True)


def test_few_files_stay_open(tmp_path):
    save(tmp_path, np.arange(200).reshape(100, 2))
    before = len(os.listdir("/proc/self/fd"))
    data = rchan.open(tmp_path)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(data.__getitem__, range(200))) == list(range(200))
    assert len(os.listdir("/proc/self/fd")) <= before + 4
    del data
    assert len(os.listdir("/proc/self/fd")) <= before


def test_other_processes_read_it(program, folders, tmp_path):
    save(tmp_path / "npy", np.array_split(ARRAYS["x"], 3))
    command = program("""
        import multiprocessing, os, pickle, signal, sys, threading
        from rchan import *

        def total(data):
            os.chdir("/")
            return float(sum(it.sum(dtype="f8") for it in data[::-1].values()))

        def read_on(done):
            while not done.is_set():
                total(pickle.loads(stored))
                total(data)

        def read_in_child():
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                return
            signal.alarm(20)
            try:
                again = rchan.open(sys.argv[1], "x")
                assert total(data) == total(pickle.loads(stored)) == 3 * total(again) == wanted
                os._exit(0)
            finally:
                os._exit(1)

        if __name__ == "__main__":
            assert open is __builtins__.open
            named = {it: rchan.open(it, "x") for it in sys.argv[1:]}
            data = rchan.open({"npy": "npy", **named})
            stored, wanted = pickle.dumps(data), total(data)
            read_in_child()
            assert not rchan._processes._has_started
            with rchan.Executor(1) as pool:
                print(pool.submit(total, data).result() == wanted)
                done = threading.Event()
                reader = threading.Thread(target=read_on, args=[done], daemon=True)
                reader.start()
                for _ in range(10):
                    read_in_child()
                done.set()
                reader.join()
            print(wanted)
        """)
    done = run(
        *command,
        folders / "h5",
        folders / "parquet",
        cwd=tmp_path,
        env={"PYTHONWARNINGS": "ignore"},
    )
    same, total = done.stdout.split()
    assert (same, float(total)) == ("True", pytest.approx(3 * ARRAYS["x"].sum(dtype="f8")))


def test_a_dict_of_sources_converts_by_its_keys_as_files_do_by_their_names(tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pq.write_table(pa.table({"f": [1.0, None]}), tmp_path / "f.parquet")
    np.save(tmp_path / "n.npy", np.arange(2))
    sources = {"x": tmp_path / "f.parquet", "xn": tmp_path / "n.npy", "y": tmp_path / "n.npy"}
    data = rchan.open(sources, fill={"x": 0}, astype={"x*": "f2", "xn*": "f4", None: "u1"})
    assert [(it.dtype, it.tolist()) for it in data[:].values()] == [
        ("f2", [1, 0]),
        ("f4", [0, 1]),
        ("u1", [0, 1]),
    ]
    assert ("x" in data, "f" in data) == (True, False)
