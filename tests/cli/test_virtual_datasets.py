"""Virtual HDF5 datasets, for which libhdf5 gives fill values wherever data is missing."""

import h5py
import numpy as np
import pytest
from support import RCHAN, expect_loaded, expect_refused, run

UNLIMITED = h5py.h5s.UNLIMITED
ARRAY = np.arange(1, 13, dtype="i4").reshape(6, 2)
NUMBERS = ARRAY.ravel()
WHOLE = None
ENDLESS = ((0,), (1,), (1,), (UNLIMITED,))


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    """The names of sources are relative, and must be found beside the virtual dataset."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")


def plain(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=array, **options)
    return path


def space(shape, selection):
    """`selection` is WHOLE, or the start, count, stride and block of a hyperslab."""
    made = h5py.h5s.create_simple(shape, (UNLIMITED,) * len(shape))
    if selection:
        made.select_hyperslab(*selection)
    return made


def virtual(path, shape, *mappings):
    """A mapping is a selection, and then the file, shape and selection of its source."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for selection, name, *source in mappings:
        creation.set_virtual(space(shape, selection), name.encode(), b"x", space(*source))
    with h5py.File(path, "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I32LE, space(shape, WHOLE), creation)
    return path


def rows(first, count):
    return (first, 0), (1, 1), (1, 1), (count, 2)


def over(path, name, selection=WHOLE, shape=ARRAY.shape):
    return virtual(path, shape, (WHOLE, name, ARRAY.shape, selection))


def test_sources_of_sources(tmp_path):
    (tmp_path / "sub").mkdir()
    inner = plain(tmp_path / "sub/inner.h5", ARRAY)
    over(tmp_path / "sub/middle.h5", "inner.h5")
    outer = over(tmp_path / "outer.h5", "sub/middle.h5")
    expect_loaded(outer, ARRAY, "--workers 2 --tile-rows 2")
    with h5py.File(inner, "a") as file:
        file.move("x", "y")
    expect_refused(outer, "", "middle.h5[x]", "inner.h5[x]", "no such dataset")
    inner.write_text("not HDF5")
    expect_refused(outer, "", "inner.h5[x]", "signature")
    inner.unlink()
    expect_refused(outer, "", "inner.h5[x]", "no such file")
    expect_refused(outer, "--all", "inner.h5[x]", "no such file")


def test_only_the_needed_sources_of_a_source_must_exist(tmp_path):
    plain(tmp_path / "here.h5", ARRAY[:3])
    halves = [(rows(0, 3), "here.h5", (3, 2), WHOLE), (rows(3, 3), "gone.h5", (3, 2), WHOLE)]
    virtual(tmp_path / "middle.h5", ARRAY.shape, *halves)
    expect_loaded(over(tmp_path / "a.h5", "middle.h5", rows(1, 2), (2, 2)), ARRAY[1:3])
    expect_refused(over(tmp_path / "a.h5", "middle.h5", rows(2, 2), (2, 2)), "", "gone.h5")
    both = [(rows(i, 1), "middle.h5", ARRAY.shape, rows(5 * i, 1)) for i in (0, 1)]
    expect_refused(virtual(tmp_path / "a.h5", (2, 2), *both), "", "gone.h5")


@pytest.mark.parametrize("selection", [WHOLE, rows(0, 6)])
@pytest.mark.parametrize("top", ["middle.h5", "outer.h5"])
def test_a_source_whose_shape_has_changed(tmp_path, selection, top):
    over(tmp_path / "middle.h5", "inner.h5", selection)
    over(tmp_path / "outer.h5", "middle.h5")
    for smaller in (ARRAY[:5], ARRAY[:, :1]):
        plain(tmp_path / "inner.h5", smaller, chunks=True)
        expect_refused(tmp_path / top, "", f"inner.h5[x] has shape {smaller.shape}")
    plain(tmp_path / "inner.h5", np.concatenate([ARRAY, ARRAY]))
    expect_loaded(tmp_path / top, ARRAY)
    plain(tmp_path / "inner.h5", np.hstack([ARRAY, -ARRAY]))
    if selection is WHOLE:
        expect_refused(tmp_path / top, "", "inner.h5[x] has shape (6, 4)")
    else:
        expect_loaded(tmp_path / top, ARRAY)


def test_rows_without_a_mapping_are_fill_values(tmp_path):
    plain(tmp_path / "inner.h5", ARRAY)
    path = virtual(tmp_path / "a.h5", (7, 2), (rows(0, 6), "inner.h5", ARRAY.shape, WHOLE))
    expect_loaded(path, np.pad(ARRAY, [(0, 1), (0, 0)]))


def test_cycles(tmp_path):
    over(tmp_path / "b.h5", "a.h5")
    expect_refused(over(tmp_path / "a.h5", "b.h5"), "", "b.h5[x]", "cycle")
    expect_refused(over(tmp_path / "a.h5", ".", rows(0, 6)), "", "cycle")


def test_unlimited_mappings(tmp_path):
    plain(tmp_path / "0.h5", NUMBERS[0:11:2])
    plain(tmp_path / "1.h5", NUMBERS[1:11:2])
    turns = [(((i,), (UNLIMITED,), (2,), (1,)), f"{i}.h5", (0,), ENDLESS) for i in (0, 1)]
    paths = [
        virtual(tmp_path / "middle.h5", (0,), *turns),
        virtual(tmp_path / "fixed.h5", (11,), (WHOLE, "middle.h5", (11,), WHOLE)),
        virtual(tmp_path / "growing.h5", (0,), (ENDLESS, "middle.h5", (0,), ENDLESS)),
    ]
    for path in paths:
        expect_loaded(path, NUMBERS[:11], "--workers 2 --tile-rows 4")
    plain(tmp_path / "1.h5", NUMBERS[1:9:2])
    for path in paths:
        expect_refused(path, "", "1.h5[x] has shape (4,)", "ends before")


def test_numbered_sources(tmp_path):
    parts = [plain(tmp_path / f"5%_{i}.h5", part) for i, part in enumerate(np.split(NUMBERS, 4))]
    blocks = ((0,), (UNLIMITED,), (3,), (3,))
    path = virtual(tmp_path / "a.h5", (0,), (blocks, "5%%_%b.h5", (3,), WHOLE))
    expect_loaded(path, NUMBERS)
    plain(parts[1], NUMBERS[:2])
    expect_refused(path, "", "5%_1.h5[x] has shape (2,)")
    parts[1].unlink()
    expect_refused(path, "", "5%_1.h5[x] cannot be opened", "5%_2.h5")
    parts[2].unlink()
    parts[3].unlink()
    expect_loaded(path, NUMBERS[:3])
    parts[0].unlink()
    expect_refused(path, "", "5%_0.h5[x] cannot be opened")


@pytest.mark.parametrize("prefix", ["{}/moved", "/nowhere:{}/moved", "${{ORIGIN}}/moved"])
def test_sources_are_checked_under_a_prefix(tmp_path, monkeypatch, prefix):
    (tmp_path / "moved").mkdir()
    inner = plain(tmp_path / "moved/inner.h5", ARRAY)
    path = over(tmp_path / "a.h5", "inner.h5")
    expect_refused(path, "", "HDF5_VDS_PREFIX")
    monkeypatch.setenv("HDF5_VDS_PREFIX", prefix.format(tmp_path))
    expect_loaded(path, ARRAY)
    inner.unlink()
    expect_refused(path, "", "inner.h5[x] cannot be opened")


def test_a_source_s_own_storage_is_checked(tmp_path):
    path = over(tmp_path / "a.h5", "link.h5")
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["x"] = h5py.ExternalLink("inner.h5", "x")
    expect_refused(path, "", "link.h5[x]", "inner.h5")
    (tmp_path / "bytes").touch()
    plain(tmp_path / "inner.h5", ARRAY, external=str(tmp_path / "bytes"))
    expect_loaded(path, ARRAY)
    ARRAY[:-1].tofile(tmp_path / "bytes")
    expect_refused(path, "", "bytes, which is truncated")
    plain(tmp_path / "inner.h5", ARRAY * 0, compression="lzf")
    expect_loaded(path, ARRAY * 0)
    with h5py.File(tmp_path / "inner.h5", "w") as file:
        file.create_dataset("x", ARRAY.shape, "i4", compression=399, allow_unknown_filter=True)
    expect_refused(path, "", "link.h5[x]", "filter 399")


def test_more_sources_than_descriptors(tmp_path):
    array = np.arange(400, dtype="i4").reshape(-1, 2)
    for i, row in enumerate(array):
        plain(tmp_path / f"{i}.h5", row)
    mappings = [(rows(i, 1), f"{i}.h5", (2,), WHOLE) for i in range(len(array))]
    path = virtual(tmp_path / "a.h5", array.shape, *mappings)
    expect_loaded(path, array)
    script = 'ulimit -n 150; exec "$0" load "$1" --device cpu --workers 0'
    assert "raise ulimit -n" in run("sh", "-c", script, RCHAN, path, status=1).stderr
