"""Every kind of .npy file loads as NumPy reads it."""

import numpy as np
import pytest
from support import TEST_GPU, expect_loaded, expect_stats, load, sample, save, save_uneven

PLANS = [
    "--workers 0",
    "--workers 3 --tile-rows 7",
    "--workers 2 --into array --tile-rows 30",
    "--workers 2 --into none --tile-rows 11 --device gpu",
]
NESTED = [("a", ">i2", (2, 3)), ("b", [("c", "u1"), ("d", ">c8"), ("e", ">U2")], (2,))]
DTYPES = [
    *"? i1 >i2 <u4 >u8 f2 >f2 >f4 >f8 g >c8 >c16 S5 U3 >U3 M8[ms] >m8[15s]".split(),
    "i4,>f8",
    NESTED,
    [(("a title", "it's"), ">f4"), ("é", "u1"), ((5, "n"), ">i2"), ((b"t", "m"), "u1")],
    [("数据", ">i4")],
    [(f"field_{i}", "u1") for i in range(4000)],
]
pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format")


def expect_in_every_plan(source, array):
    for plan in PLANS:
        expect_loaded(source, array, plan, env=TEST_GPU)


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: ascii(dtype)[:20])
def test_dtype(tmp_path, dtype):
    array = save_uneven(tmp_path / "in", 3, dtype=dtype)
    out = tmp_path / "out.npy"
    report = expect_loaded(tmp_path / "in", array, PLANS[1], "--out", out)
    if array.dtype.kind in "biufcMm":
        assert report["dtype"] == array.dtype.name
    written = np.load(out, allow_pickle=True)  # which also lifts NumPy's limit on headers
    assert written.dtype == array.dtype.newbyteorder("=")
    assert np.array_equal(written, array)


def test_record_with_padding(tmp_path):
    array = save_uneven(tmp_path / "in", dtype=np.dtype("u1,>f8,>i2", align=True))
    load(tmp_path / "in", "--out", tmp_path / "out.npy")
    assert np.load(tmp_path / "out.npy").tolist() == array.tolist()


@pytest.mark.parametrize("trailing", [(), (8,), (2, 3, 5), (0,)])
def test_shape(tmp_path, trailing):
    expect_in_every_plan(tmp_path, save_uneven(tmp_path, *trailing))


@pytest.mark.parametrize("rows", [(0,), (1,), (0, 0, 5, 0)])
def test_few_rows(tmp_path, rows):
    expect_in_every_plan(tmp_path, save_uneven(tmp_path, 3, rows=rows))


def test_each_shard_has_its_own_order(tmp_path):
    a, b, c = (sample((rows, 3, 4)) for rows in (23, 40, 9))
    save(tmp_path, [np.asfortranarray(a), b.astype(">f4"), np.asfortranarray(c.astype(">f4"))])
    expect_in_every_plan(tmp_path, np.concatenate([a, b, c]))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3, 300000), "u1"), ((70001, 5, 7), "i2"), ((3000, 700), ">i8"), ((9, 4), "S40000")],
)
def test_large_fortran_order(tmp_path, shape, dtype):
    array = sample(shape, dtype)
    save(tmp_path, [np.asfortranarray(array)])
    for flags in ("--workers 0 --read-threads 3", f"--tile-rows {len(array) // 2} --device gpu"):
        expect_loaded(tmp_path, array, flags, env=TEST_GPU)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_version(tmp_path, version):
    array = sample((5, 3))
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    expect_loaded(tmp_path, array)


@pytest.mark.parametrize(
    "header",
    [
        """{"shape": (5L, 3L), "fortran_order": False, "descr": "<f4"}""",
        """{u'descr':u'<f4','shape':(5,3,),'fortran_order':False,}   """,
    ],
)
def test_header_from_another_writer(tmp_path, header):
    array = sample((5, 3))
    prefix = b"\x93NUMPY\1\0" + bytes([len(header) + 1, 0])
    (tmp_path / "a.npy").write_bytes(prefix + header.encode() + b"\n" + array.tobytes())
    expect_loaded(tmp_path, array)


def test_rows_past_two_to_the_31(tmp_path):
    array = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (2**32 + 9,))
    array[-20:] = range(20)
    array.flush()
    expect_loaded(tmp_path, np.array(array[-30:]), f"--rows {len(array) - 30}:")


@pytest.mark.parametrize("dtype", "? i1 i2 i4 i8 u1 u2 u4 u8 f2 >f4 f8 g".split())
def test_stats(tmp_path, dtype):
    array = sample((700, 5), dtype).copy()
    if array.dtype.kind == "f":
        array[::7, 1] = np.nan
        array[3] = [-2, -1e-7, 6e-8, 0, 60000]
    save(tmp_path, np.split(array, [100]))
    for plan in ("--workers 0", "--into array --tile-rows 333", PLANS[3]):
        expect_stats(load(tmp_path, plan, "--stats", env=TEST_GPU), array)


def test_stats_that_are_no_numbers(tmp_path):
    np.save(tmp_path / "nan.npy", np.full(3, np.nan, "f2"))
    np.save(tmp_path / "inf.npy", np.array([1, np.inf], "f2"))
    nothing = {"count": 3, "nan": 3, "sum": 0, "min": None, "max": None, "mean": None}
    assert load(tmp_path / "nan.npy", "--stats")["stats"] == nothing
    endless = {"count": 2, "nan": 0, "sum": None, "min": 1, "max": None, "mean": None}
    assert load(tmp_path / "inf.npy", "--stats")["stats"] == endless
