""".npz and safetensors: files of named arrays."""

import json
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from support import (
    TEST_GPU,
    expect_loaded,
    expect_loaded_every_way,
    expect_refused,
    expect_stats,
    load,
    sample,
    save_with,
)

ARRAY = sample((73, 2, 3))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("change", [np.asarray, np.asfortranarray, lambda a: a.astype(">f4")])
def test_npz(tmp_path, save, change):
    save_with(tmp_path, lambda path, rows: save(path, y=[1], x=change(rows)), ".npz", ARRAY)
    expect_loaded_every_way(tmp_path, ARRAY, "--dataset x")


def test_a_deflated_member_is_one_tile_unless_told(tmp_path):
    array = np.arange(2**21).reshape(-1, 16)
    np.savez_compressed(tmp_path / "a.npz", array)
    assert expect_loaded(tmp_path, array, "--workers 2 --into none")["tiles"] == 1
    assert expect_loaded(tmp_path, array, "--workers 2 --largest-tile 4M")["tiles"] == 4


def test_damaged_npz(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, x=sample((9000,), "u1"))
    whole = path.read_bytes()
    path.write_bytes(whole[:-30])
    expect_refused(path, "", "a.npz", "truncated")
    path.write_bytes(whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    expect_refused(path, "", "a.npz[x]", "damaged")
    np.savez(path, x=np.zeros(2, object))
    expect_refused(path, "", "a.npz[x]", "pickle")
    np.save(tmp_path / "x.npy", ARRAY)
    member = (tmp_path / "x.npy").read_bytes()
    for name, data, method, words in [
        ("x.npy", member[:-1], zipfile.ZIP_STORED, "truncated"),
        ("x.npy", member, zipfile.ZIP_BZIP2, "unzip it"),
        ("model/data.pkl", member, zipfile.ZIP_STORED, "PyTorch"),
    ]:
        with zipfile.ZipFile(path, "w", method) as archive:
            archive.writestr(name, data)
            archive.writestr("notes.txt", "so that bytes follow the member")
        expect_refused(path, "", "a.npz", words)


def write_tensor(path, data, **entry):
    header = json.dumps({"x": {"data_offsets": [0, len(data)], **entry}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)
    return path


@pytest.mark.parametrize("dtype", "? u1 i2 u4 i8 f2 f8".split())
def test_safetensors(tmp_path, dtype):
    def save(path, rows):
        safetensors.numpy.save_file({"x": rows}, path, metadata={"by": "a test"})

    array = save_with(tmp_path, save, ".safetensors", sample((73, 3), dtype))
    assert expect_loaded(tmp_path, array, "--workers 2 --tile-rows 7")["dtype"] == array.dtype.name


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("BF16", "bfloat16"),
        ("F8_E4M3", "float8_e4m3fn"),
        ("F8_E4M3FNUZ", "float8_e4m3fnuz"),
        ("F8_E5M2", "float8_e5m2"),
        ("F8_E5M2FNUZ", "float8_e5m2fnuz"),
        ("F8_E8M0", "float8_e8m0fnu"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_narrow_floats(tmp_path, code, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    path = write_tensor(tmp_path / "a", every.tobytes(), dtype=code, shape=every.shape)
    report = expect_loaded(path, every, "--stats --out", tmp_path / "_out.npy")
    assert (report["dtype"], report["stats"]["nan"]) == (name, np.isnan(every.astype(float)).sum())
    assert np.load(tmp_path / "_out.npy").view(dtype).tobytes() == every.tobytes()
    finite = every[np.isfinite(every.astype(float))]
    for part in (finite, finite[1:6], finite[len(finite) // 3 :][:40]):
        part.tofile(path)
        report = load(path, f"--dtype {name} --stats --device gpu", env=TEST_GPU)
        expect_stats(report, part.astype(float))


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"shape": [3]}, "do not fit"),
        ({"shape": [5], "data_offsets": [0, 20]}, "truncated"),
        ({"shape": [-4]}, "damaged"),
        ({"data_offsets": [16, 0]}, "damaged"),
        ({"dtype": "F4"}, "dtype is F4"),
        ({"shape": []}, "do not fit"),
        ({"shape": [], "data_offsets": [0, 4]}, "no rows"),
    ],
)
def test_damaged_safetensors(tmp_path, entry, words):
    path = write_tensor(tmp_path / "a", bytes(16), **{"dtype": "F32", "shape": [4], **entry})
    expect_refused(path, "", "a[x]", words)
    path.write_bytes(path.read_bytes()[:20])
    expect_refused(path, "", "truncated")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_last_member_of_a_name_counts_even_of_65535(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for number in range(3):
            with archive.open("x.npy", "w") as member:
                np.save(member, [number])
        for number in range(3, 65535):
            archive.writestr(str(number), "")
    expect_loaded(tmp_path, np.load(tmp_path / "a.npz")["x"])
