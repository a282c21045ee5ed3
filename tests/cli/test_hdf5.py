"""HDF5 and netCDF-4."""

import re

import h5py
import netCDF4
import numpy as np
import pytest
from support import (
    expect_loaded,
    expect_loaded_every_way,
    expect_refused,
    refusal,
    sample,
    save_with,
)

ARRAY = sample((73, 5))


def write(path, rows, userblock=0, **options):
    with h5py.File(path, "w", userblock_size=userblock) as file:
        file.create_dataset("group/data", data=rows, **options)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"userblock": 8192},
        {"chunks": (4, 2), "maxshape": (None, 5)},
        {"chunks": (9, 5), "maxshape": (None, 5), "compression": "gzip", "shuffle": True},
    ],
)
def test_layouts(tmp_path, options):
    save_with(tmp_path, lambda path, rows: write(path, rows, **options), ".h5", ARRAY)
    expect_loaded_every_way(tmp_path, ARRAY)
    expect_loaded(tmp_path, ARRAY, "--dataset /group/data")


@pytest.mark.parametrize("chunks", [None, True])
@pytest.mark.parametrize(
    "dtype", ["?", ">i2", "u8", "f2", ">f8", "c8", ">c16", "S5", [("it's", "i1"), ("b", ">f4", 3)]]
)
def test_dtypes(tmp_path, dtype, chunks):
    array = sample((9, 2), dtype)
    report = expect_loaded(write(tmp_path / "a", array, chunks=chunks), array, "--workers 0")
    assert array.dtype.kind in "SV" or report["dtype"] == array.dtype.name


def test_types_that_only_hdf5_has(tmp_path):
    numbers = np.arange(-20, 20, dtype="i4")
    padded = np.zeros(4, {"names": ["b", "a"], "formats": ["u1", "u2"], "offsets": [5, 1]})
    padded["a"], padded["b"] = 258, 7
    with h5py.File(tmp_path / "a.h5", "w") as file:
        narrow = h5py.h5t.STD_I32LE.copy()
        narrow.set_precision(17)
        h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple((40,)))
        file["narrow"][...] = numbers
        file.create_dataset("enum", data=numbers, dtype=h5py.enum_dtype({"x": 1}, basetype="i4"))
        file.create_dataset("array", (10,), "(2,2)i4")[...] = numbers.reshape(10, 2, 2)
        file["padded"], file["text"], file["scalar"] = padded, ["a", "bc"], 1
    expect_loaded(tmp_path, numbers, "--dataset narrow")
    expect_loaded(tmp_path, numbers, "--dataset enum")
    expect_loaded(tmp_path, numbers.reshape(10, 2, 2), "--dataset array")
    expect_loaded(tmp_path, padded.view("V6"), "--dataset padded")
    expect_refused(tmp_path, "--dataset text", "a.h5[text]", "variable length")
    expect_refused(tmp_path, "--dataset scalar", "no rows")
    expect_refused(tmp_path, "--dataset group", "no array 'group'", "array, enum, narrow")


def test_bytes_that_are_not_where_they_seem(tmp_path):
    other = write(tmp_path / "other", ARRAY)
    ARRAY.tofile(tmp_path / "outside")
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file["filler"] = -ARRAY
        file.create_dataset("unwritten", (9, 4), "f4", fillvalue=7)
        file.create_dataset("unfilled", (9, 4), "f4", chunks=(3, 4), fill_time="never")[:3] = 1
        file.create_dataset("external", ARRAY.shape, "f4", external=str(tmp_path / "outside"))
        file["link"] = h5py.ExternalLink(other, "group/data")
        layout = h5py.VirtualLayout(ARRAY.shape, "f4")
        layout[...] = h5py.VirtualSource(other, "group/data", ARRAY.shape)
        file.create_virtual_dataset("virtual", layout)
    expect_loaded(tmp_path, np.full((9, 4), 7, "f4"), "--dataset unwritten")
    ones_first = np.repeat(np.float32([1, 0, 0]), 12).reshape(9, 4)
    expect_loaded(tmp_path, ones_first, "--dataset unfilled --into none --tile-rows 3 --workers 0")
    for name in ("external", "link", "virtual"):
        expect_loaded(tmp_path, ARRAY, f"--dataset {name}")
    ARRAY[:-1].tofile(tmp_path / "outside")
    expect_refused(tmp_path, "--dataset external", "outside, which is truncated")
    other.unlink()
    expect_refused(tmp_path, "--dataset virtual", "other[group/data] cannot be opened")


def test_relative_names_of_other_files(tmp_path):
    write(tmp_path / "other", ARRAY)
    ARRAY.tofile(tmp_path / "outside")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["own"] = -ARRAY
        file.create_dataset("external", ARRAY.shape, "f4", external="outside")
        layout = h5py.VirtualLayout((2 * len(ARRAY), 5), "f4")
        layout[: len(ARRAY)] = h5py.VirtualSource("other", "group/data", ARRAY.shape)
        layout[len(ARRAY) :] = h5py.VirtualSource(".", "own", ARRAY.shape)
        file.create_virtual_dataset("virtual", layout)
    expect_loaded(tmp_path, np.concatenate([ARRAY, -ARRAY]), "--dataset virtual")
    expect_refused(tmp_path, "--dataset external", "HDF5_EXTFILE_PREFIX='${ORIGIN}'")
    expect_loaded(tmp_path, ARRAY, "--dataset external", env={"HDF5_EXTFILE_PREFIX": "${ORIGIN}"})


def test_a_pattern_goes_through_every_kind_of_link(tmp_path):
    other = write(tmp_path / "other", ARRAY + 3)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for i, group in enumerate(("run_0", "a", "b")):
            file[f"{group}/data"] = ARRAY + i
        file["run_1"] = file["a"]
        file["run_2"] = h5py.SoftLink("/b")
        file["run_3"] = h5py.ExternalLink(other, "group")
        file["run_0/circle"] = h5py.SoftLink("/")
    whole = np.concatenate([ARRAY + i for i in range(4)])
    expect_loaded(tmp_path, whole, "--dataset run_*/data")
    other.unlink()
    expect_refused(tmp_path, "--dataset run_*/data", "run_3 is broken")


def test_only_contiguous_data_takes_the_fast_path(tmp_path):
    for chunks, is_fast in ((None, True), (True, False)):
        report = expect_loaded(write(tmp_path / "a", ARRAY, chunks=chunks), ARRAY, "--direct-io on")
        assert ("must be decoded" not in report.get("io_fallback", "")) == is_fast


def test_tiles_are_cut_on_chunks(tmp_path):
    array = np.arange(2**21).reshape(-1, 128)
    write(tmp_path / "a.h5", array, chunks=(5000, 16), compression="gzip", compression_opts=1)
    assert expect_loaded(tmp_path, array, "--workers 2")["tiles"] == 4


def test_failures_are_named(tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (9,), "f4", compression=399, allow_unknown_filter=True)
    expect_refused(path, "", "a.h5[x]", "filter 399", "HDF5_PLUGIN_PATH")
    float32 = b"\x11\x20\x1f\x00\x04\x00\x00\x00"
    path.write_bytes(write(path, ARRAY).read_bytes().replace(float32, float32[:-1] + b"\x7f"))
    # HDF5 1.14 finds this fault itself, and has its own word for it.
    assert re.search(r"a\.h5\[group/data\].*(damaged|corrupted)", refusal("load", path))
    path.write_bytes(write(path, ARRAY).read_bytes().replace(float32, b"\xf1" + float32[1:]))
    expect_refused(path, "", "a.h5[group/data]", "an HDF5 newer than")
    whole = write(path, ARRAY, fletcher32=True).read_bytes()
    path.write_bytes(whole[:-9])
    expect_refused(path, "", "a.h5", "truncated")
    path.write_bytes(whole[:-9] + b"overwrite")
    expect_refused(path, "", "a.h5[group/data]", "checksum")


@pytest.mark.parametrize(
    ("number", "words"),
    [
        (307, ["bzip2", "apt install hdf5-filter-plugin "]),
        (32001, ["blosc", "apt install hdf5-filter-plugin-blosc-serial"]),
        (32004, ["lz4", "apt install hdf5-filter-plugin "]),
        (32008, ["apt install bitshuffle"]),
        (32013, ["zfp", "apt install hdf5-filter-plugin-zfp-serial"]),
        (32015, ["zstd"]),
        (32026, ["blosc2"]),
    ],
)
def test_a_missing_filter_names_its_package(tmp_path, monkeypatch, number, words):
    monkeypatch.setenv("HDF5_PLUGIN_PATH", str(tmp_path / "no plugins"))
    while (
        h5py.h5pl.size()
    ):  # importing netCDF4 shows its own plugins to h5py, which cannot use them
        h5py.h5pl.remove(0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (9,), "f4", compression=number, allow_unknown_filter=True)
    expect_refused(tmp_path / "a.h5", "", "pip install hdf5plugin", "HDF5_PLUGIN_PATH", *words)


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "fletcher32": True}, {"scaleoffset": 0}])
def test_lzf_needs_no_plugin(tmp_path, options):
    noise = sample(6000, "i4") >> 2
    repeats = np.tile(noise[:1500], 4)
    array = np.concatenate([np.zeros(6000, "i4"), noise, repeats, noise % 3])
    write(tmp_path / "a.h5", array, chunks=(5000,), compression="lzf", **options)
    expect_loaded(tmp_path, array, "--workers 2", env={"HDF5_PLUGIN_PATH": str(tmp_path / "none")})


@pytest.mark.parametrize("chunk", [b"\x05ab", b"\x00a\x20", b"\x00a\x20\x01", b"\x00a\xe0\x00"])
def test_damaged_lzf(tmp_path, chunk):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (9,), "u1", compression="lzf").id.write_direct_chunk((0,), chunk)
    expect_refused(tmp_path, "", "a.h5[x]", "cannot read it")


def write_bytes_as(path, kind, data):
    with h5py.File(path, "w") as file:
        space = h5py.h5s.create_simple((data.nbytes // kind.get_size(),))
        h5py.h5d.create(file.id, b"x", kind, space).write(space, space, data, mtype=kind)
    return path


@pytest.mark.parametrize(
    ("base", "labels", "dtype"),
    [
        ("i1", {b"FALSE": 0, b"TRUE": 1}, "bool"),
        ("i1", {b"FALSE": 1, b"TRUE": 0}, "int8"),
        ("i1", {b"TRUE": 1, b"FALSE": 0}, "int8"),
        ("i4", {b"FALSE": 0, b"TRUE": 1}, "int32"),
    ],
)
def test_which_enums_are_bool(tmp_path, base, labels, dtype):
    kind = h5py.h5t.enum_create(h5py.h5t.py_create(base))
    for label, code in labels.items():
        kind.enum_insert(label, code)
    codes = np.array([0, 1, 1], base)
    assert expect_loaded(write_bytes_as(tmp_path / "a.h5", kind, codes), codes)["dtype"] == dtype


def test_an_integer_of_128_bits_is_never_clamped(tmp_path):
    kind = h5py.h5t.STD_I64LE.copy()
    kind.set_precision(128)
    path = write_bytes_as(tmp_path / "a.h5", kind, np.array([7, 0, -2, -1]))
    expect_loaded(path, np.array([7, -2]))
    expect_refused(write_bytes_as(path, kind, np.array([7, 0, 0, 1])), "", "too large")


def test_times_and_padded_text_load_as_their_bytes(tmp_path):
    times = np.array(["2020-01-01"], "M8[s]")
    path = write(tmp_path / "a.h5", times.astype(h5py.opaque_dtype(times.dtype)))
    assert "V8" in expect_loaded(path, times.view("V8"))["dtype"]
    kind = h5py.h5t.FORTRAN_S1.copy()
    kind.set_size(4)
    text = np.array([b"ab  "])
    expect_loaded(write_bytes_as(path, kind, text), text)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_CLASSIC"])
def test_netcdf(tmp_path, kind):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=kind) as file:
        file.createDimension("time", None)
        file.createDimension("x", 5)
        file.createVariable("wind", "f4", ("time", "x"), zlib=True)[:] = ARRAY
    if "3" in kind:
        expect_refused(tmp_path, "", "classic netCDF", "nccopy")
    else:
        expect_loaded(tmp_path, ARRAY)


def test_a_netcdf_variable_with_a_dimension_s_name(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("time", len(ARRAY))
        file.createDimension("x", 5)
        file.createVariable("x", "f4", ("time", "x"), zlib=True)[:] = ARRAY
    expect_loaded(tmp_path, ARRAY, "--dataset x")
    expect_loaded(tmp_path, ARRAY)
