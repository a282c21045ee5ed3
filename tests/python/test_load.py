"""rchan.load."""

import gc
import os
import pty
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rchan
from support import PATIENCE, TEST_GPU, sample, save, save_uneven


def expect(loaded, array):
    np.testing.assert_array_equal(loaded, array, strict=True)


@pytest.mark.filterwarnings("error")
def test_a_list_is_reordered_only_with_a_warning(tmp_path):
    files = [tmp_path / f"{name}.npz" for name in ("0b7e", "1a9c", "27f3", "9e01")]
    for place, file in enumerate(files):
        np.savez(file, x=[place])
    with pytest.warns(UserWarning, match="9e01.npz comes before .*27f3.npz.* keep_order=True"):
        assert rchan.load(files).tolist() == [0, 1, 3, 2]
    with pytest.warns(UserWarning, match="keep_order=True"):
        assert rchan.load_all(iter(files))["x"].tolist() == [0, 1, 3, 2]
    assert rchan.load(files, keep_order=True).tolist() == [0, 1, 2, 3]
    assert rchan.load_all(files, keep_order=True)["x"].tolist() == [0, 1, 2, 3]
    assert rchan.load(files[:3]).tolist() == [0, 1, 2]
    assert rchan.load(tmp_path, keep_order=True).tolist() == [0, 1, 3, 2]


def test_an_earlier_version_of_a_delta_table_loads_from_a_kept_list(tmp_path):
    files = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for place, file in enumerate(files):
        pq.write_table(pa.table({"x": [place]}), file)
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / f"_delta_log/{0:020}.json").write_text('{"add": {"path": "b.parquet"}}')
    (tmp_path / f"_delta_log/{1:020}.json").write_text('{"remove": {"path": "a.parquet"}}')
    with pytest.raises(rchan.Unsupported, match="Delta table whose log removes"):
        rchan.load(files)
    with pytest.warns(UserWarning, match="a.parquet was taken as it is"):
        assert rchan.load(files, keep_order=True).tolist() == [[0], [1]]


@pytest.mark.parametrize("dtype", ["f4", "?", "c16", "U3", "M8[s]"])
def test_the_array_is_the_loaders_own_memory(tmp_path, dtype):
    array = save_uneven(tmp_path, 3, dtype=dtype)
    loaded = rchan.load(tmp_path)
    view = loaded[5:]
    assert loaded.flags.writeable
    assert not loaded.flags.owndata
    del loaded
    gc.collect()
    expect(view, array[5:])


@pytest.mark.parametrize("workers", [0, 1])
def test_its_memory_goes_with_the_last_view(tmp_path, workers):
    def is_mapped(address):
        with open("/proc/self/maps") as maps:
            ranges = [[int(it, 16) for it in line.split()[0].split("-")] for line in maps]
        return any(start <= address < end for start, end in ranges)

    save(tmp_path, [sample((1 << 23, 2))])
    view = rchan.load(tmp_path, workers=workers)[1 << 22 :]
    address = view.ctypes.data
    rchan.gc_owned(1)
    assert is_mapped(address)
    del view
    rchan.gc_owned(1)
    assert not is_mapped(address)


def test_records_and_empty_rows(tmp_path):
    records = np.zeros(5, np.dtype([("a", "i1"), ("b", "<f8", (2,))], align=True))
    records["b"] = 1.5
    save(tmp_path, [records, records])
    expect(rchan.load(sorted(tmp_path.iterdir()))[5:], records)
    assert rchan.load(tmp_path, rows=(3, 3)).shape == (0,)


def test_options(tmp_path):
    array, report = save_uneven(tmp_path / "in", 4), {}
    options = {"tile_rows": 7, "read_threads": 2, "task_size": "4K", "direct_io": False}
    loaded = rchan.load(
        f"{tmp_path}/in/*.npy", rows=slice(5, -3), workers=2, stats=True, checksum=True,
        out=tmp_path / "out.npy", report=report, **options,
    )  # fmt: skip
    expect(loaded, array[5:-3])
    expect(np.load(tmp_path / "out.npy"), loaded)
    assert (report["crc32"], report["workers"], report["tiles"]) == (zlib.crc32(loaded), 2, 10)
    assert report["stats"]["max"] == loaded.max()
    assert rchan.workers() == [1]


def test_threads_share_their_workers(tmp_path):
    array = save_uneven(tmp_path, 4)
    with ThreadPoolExecutor(4) as pool:
        for loaded in pool.map(lambda n: rchan.load(tmp_path, workers=n % 3), range(24)):
            expect(loaded, array)
    assert rchan.workers() == [1]


def test_advice_names_pythons_options(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(8))
    with pytest.raises(rchan.Error, match="dtype=") as caught:
        rchan.load(tmp_path / "a.bin")
    assert "--" not in str(caught.value)
    save_uneven(tmp_path / "in")
    with pytest.raises(rchan.Invalid, match='row_shape= and offset=.*format="raw"'):
        rchan.load(tmp_path / "in", dtype="f4")


def test_format_options(tmp_path):
    array = sample((6, 2), "i2")
    (tmp_path / "a.bin").write_bytes(b"head" + array.tobytes())
    for dtype in (np.int16, ml_dtypes.bfloat16):
        loaded = rchan.load(tmp_path / "a.bin", dtype=dtype, row_shape=2, offset=4)
        assert (loaded.dtype, loaded.shape, loaded.tobytes()) == (dtype, (6, 2), array.tobytes())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["y"] = array, array[:1]
    expect(rchan.load(tmp_path / "a.h5", dataset="x"), array)
    pq.write_table(pa.table({"a": array[:, 0], "b": array[:, 1]}), tmp_path / "a.parquet")
    expect(rchan.load(tmp_path / "a.parquet", columns=["b", "a"]), array[:, ::-1])


@pytest.mark.parametrize(
    ("options", "error", "why"),
    [
        ({"device": "tpu"}, ValueError, "one of auto, cpu, gpu"),
        ({"tile_row": 1}, TypeError, "no option tile_row"),
        ({"tile_rows": -1}, ValueError, "tile_rows"),
        ({"task_size": "big"}, ValueError, "task_size"),
        ({"rows": slice(0, 9, 2)}, ValueError, "no step"),
        ({"rows": range(0, 9, 2)}, ValueError, "no step"),
        *(
            ({"rows": it}, ValueError, "to pick rows")
            for it in ([3, 7, 10, 5], (0, 9, 2), [3], [], [False, True], (0.5, 3), np.array([3, 7]))
        ),
        ({"rows": (0, 999)}, ValueError, "999"),
        ({"stats": True}, ValueError, "report="),
    ],
)
def test_bad_options(tmp_path, options, error, why):
    with pytest.raises(rchan.NotFound, match="nosuch"):
        rchan.load(tmp_path / "nosuch")
    save_uneven(tmp_path)
    with pytest.raises(error, match=why):
        rchan.load(tmp_path, **options)


@pytest.mark.parametrize("rows", [(3, 7), [3, 7], (np.int8(3), np.uint64(7)), range(3, 7)])
def test_a_pair_of_rows_is_a_range(tmp_path, rows):
    np.save(tmp_path / "x.npy", np.arange(9))
    assert rchan.load(tmp_path, rows=rows).tolist() == [3, 4, 5, 6]


def test_progress_shows_on_a_terminal_only(tmp_path):
    save_uneven(tmp_path)
    command = [sys.executable, "-c", "import rchan; rchan.load('.')"]
    options = {"cwd": tmp_path, "timeout": PATIENCE, "check": True}
    assert not subprocess.run(command, capture_output=True, **options).stderr
    screen, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, **options)
    os.close(terminal)
    assert b"100%" in os.read(screen, 4096)
    os.close(screen)


def test_a_guest_loads(tmp_path, program, server):
    array = save_uneven(tmp_path / "in", 2, dtype="u1")
    command = program("rchan.connect(); print(rchan.load('in').sum())")
    assert int(server.run(*command).stdout) == array.sum()
    command = program("rchan.connect(); rchan.load('in', workers=1)")
    assert "leave out workers=" in server.run(*command, status=1).stderr


def test_a_gpu_load_lends_one_pointer_by_dlpack(tmp_path, output_of):
    """On the fake device. tests/python/test_gpu.py has the real consumers."""
    save_uneven(tmp_path, 2)
    text = """
        import ctypes as c
        class Tensor(c.Structure):
            _fields_ = [("data", c.c_void_p), ("device", c.c_int * 2), ("ndim", c.c_int),
                        ("dtype", c.c_uint8 * 4), ("shape", c.POINTER(c.c_int64))]
        pointer_of = c.pythonapi.PyCapsule_GetPointer
        pointer_of.restype, pointer_of.argtypes = c.POINTER(Tensor), [c.py_object, c.c_char_p]
        rows = rchan.load("*.npy", device="gpu")
        print(rows, rows.__dlpack_device__())
        capsules = [rows.__dlpack__(stream=1), rows.__dlpack__(max_version=(1, 0), copy=False)]
        del rows
        one, two = (pointer_of(it, b"dltensor").contents for it in capsules)
        print(one.data == two.data, one.device[:], one.dtype[:2], one.shape[: one.ndim])
        """
    assert output_of(text, env=TEST_GPU) == (
        "<rchan.DeviceArray (73, 2) float32> (2, 0)\nTrue [2, 0] [2, 32] [73, 2]\n"
    )


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("private_memory", [False, True])
def test_a_forked_child_shares_the_array_unless_it_is_private(
    tmp_path, output_of, workers, private_memory
):
    np.save(tmp_path / "rows.npy", np.arange(1 << 22))
    script = f"""
        import os, warnings, numpy as np
        warnings.simplefilter("ignore")
        rows = rchan.load("rows.npy", workers={workers}, private_memory={private_memory})
        assert (rows == np.arange(1 << 22)).all()
        if not os.fork():
            rows[0] = 7
            os._exit(0)
        os.wait()
        print(rows[0])
        """
    assert output_of(script) == ("0\n" if private_memory else "7\n")
