"""Warnings about what files say of their numbers, and about what a load leaves out."""

import io
import json
import zipfile

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import RCHAN, expect_loaded, run

CODES = np.array([0, 1, 1], "i2")
DIFFER = "they differ in"
UNAPPLIED = "would apply:"
PADDING = "padding of an unlimited dimension"


def warnings_of(*arguments):
    """The lines on stderr, which --json must list too."""
    done = run(RCHAN, "inspect", *arguments, "--json", errors="replace")
    lines = [line.removeprefix("rchan: ") for line in done.stderr.splitlines()]
    assert len(json.loads(done.stdout).get("warnings", [])) == len(lines)
    return lines


def save_hdf5(folder, *attributes, dtypes=None, names="t"):
    """Writes a shard for each dictionary of attributes."""
    for i, pairs in enumerate(attributes):
        with h5py.File(folder / f"{i}.h5", "w") as file:
            for name in names:
                dtype = dtypes[i] if dtypes else CODES.dtype
                file.create_dataset(name, data=CODES.astype(dtype), dtype=dtype).attrs.update(pairs)


def save_tables(folder, *tables, suffix=".parquet"):
    write = pq.write_table if suffix == ".parquet" else pyarrow.feather.write_feather
    for i, table in enumerate(tables):
        write(table, folder / f"{i}{suffix}")


@pytest.mark.parametrize(
    ("name", "one", "other", "shown"),
    [
        ("scale_factor", 0.001, 0.0010000001, ["'0.001'", "'0.0010000001'"]),
        ("add_offset", 260.0, None, ["'260'", "none"]),
        ("scale", 0.5, 2, ["'0.5'", "'2'"]),
        ("_Unsigned", None, "true", ["none", "'true'"]),
        ("_FillValue", 2**62, 2**62 + 1, [str(2**62), str(2**62 + 1)]),
        ("missing_value", [-1, -2], [-1, -3], ["'-1, -2'", "'-1, -3'"]),
        ("units", "K", np.bytes_(b"\xb0C\n?"), ["'K'", "C??'"]),
        ("calendar", "noleap", "360_day", ["noleap", "360_day"]),
        ("flag_meanings", "land sea", ["sea", "land"], ["'land sea'", "'sea land'"]),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_an_attribute_that_differs(tmp_path, name, one, other, shown, flags):
    pairs = [{} if value is None else {name: value} for value in (one, one, other, other)]
    save_hdf5(tmp_path, *pairs)
    (warning,) = [line for line in warnings_of(tmp_path, *flags) if DIFFER in line]
    assert all(word in warning for word in [name, "0.h5[t]", "2.h5[t]", *shown])


def test_an_offset_counts_only_beside_a_scale(tmp_path):
    save_hdf5(tmp_path, {"offset": 0}, {"offset": 3})
    assert warnings_of(tmp_path) == []
    save_hdf5(tmp_path, {"scale": 2, "offset": 0}, {"scale": 2, "offset": 3})
    (warning,) = warnings_of(tmp_path)
    assert "offset" in warning


def test_packed_netcdf_loads_as_it_is_stored_with_one_warning(tmp_path):
    for i in range(5):
        with netCDF4.Dataset(tmp_path / f"{i}.nc", "w") as file:
            file.createDimension("time", None)
            file.createVariable("plain", "f4", "time", fill_value=np.nan)[:] = CODES
            for name in "tu":
                variable = file.createVariable(name, "i2", "time", fill_value=-32767)
                variable[:] = CODES
                variable.setncatts({"scale_factor": np.float32(0.01), "add_offset": 260.0})
    unapplied = "scale_factor '0.01', add_offset '260', _FillValue '-32767'"
    report = expect_loaded(tmp_path, np.tile(CODES, 5), "--dataset t")
    assert report["unapplied"] == unapplied
    done = run(RCHAN, "load", tmp_path, "--dataset", "t", "--device", "cpu", "--workers", "2")
    assert done.stderr.splitlines() == [f"rchan: {line}" for line in report["warnings"]]
    assert done.stderr.count(unapplied) == 1
    assert f"unapplied {unapplied}\n" in run(RCHAN, "inspect", tmp_path, "--dataset", "t").stdout
    (warning,) = warnings_of(tmp_path, "--all")
    assert warning.endswith("scale_factor (t, u), add_offset (t, u), _FillValue (t, u)")
    assert warnings_of(tmp_path, "--dataset", "plain") == []
    assert warnings_of(tmp_path, "--names", "plain") == []


CUBE = np.arange(4, dtype="i2").reshape(1, 2, 2)


def save_cube(path, dimensions, writer="netcdf"):
    if writer == "labels":
        with h5py.File(path, "w") as file:
            file["g/v"] = CUBE
            for axis, name in zip(file["g/v"].dims, dimensions, strict=True):
                axis.label = name
        return
    with netCDF4.Dataset(path, "w") as file:
        for name, length in zip(dimensions, (None, 2, 2), strict=True):
            file.createDimension(name, length)
            if writer == "coordinates":
                file.createVariable(name, "f4", name)[:] = np.arange(length or 1)
        file.createGroup("g").createVariable("v", "i2", dimensions)[:] = CUBE


@pytest.mark.parametrize("writer", ["netcdf", "coordinates", "labels"])
@pytest.mark.parametrize("flags", [["--dataset", "g/v"], ["--names", "g/v"]])
def test_the_names_of_dimensions(tmp_path, writer, flags):
    save_cube(tmp_path / "0.nc", ["", "", ""], "labels")
    save_cube(tmp_path / "1.nc", ["t", "lat", "lon"], writer)
    save_cube(tmp_path / "2.nc", ["phony_dim_0", "phony_dim_1", "phony_dim_2"], writer)
    save_cube(tmp_path / "3.nc", ["time", "lat", "lon"])
    save_cube(tmp_path / "4.nc", ["", "", "lon"], "labels")
    assert warnings_of(tmp_path, *flags) == []
    save_cube(tmp_path / "5.nc", ["t", "lon", "lat"], writer)
    (warning,) = warnings_of(tmp_path, *flags)
    assert f"{DIFFER} the dimension name" in warning
    assert f"'lat' in {tmp_path}/1.nc[g/v], but 'lon' in {tmp_path}/5.nc[g/v]" in warning
    expect_loaded(tmp_path, np.tile(CUBE, (6, 1, 1)), "--dataset g/v")


@pytest.mark.parametrize("name", ["DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"])
@pytest.mark.parametrize("value", [7, "lat", ["lat"] * 40, np.zeros((3, 2)), h5py.Empty("i4")])
def test_dimensions_that_cannot_be_read_are_passed_over(tmp_path, name, value):
    save_cube(tmp_path / "0.nc", ["t", "lat", "lon"])
    save_cube(tmp_path / "1.nc", ["t", "lat", "lon"])
    with h5py.File(tmp_path / "1.nc", "a") as file:
        file["g/v"].attrs[name] = file["t"].attrs[name] = value
    assert not expect_loaded(tmp_path, np.tile(CUBE, (2, 1, 1))).get("warnings")


def save_records(path, **lengths):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("t", None)
        for name, length in lengths.items():
            file.createVariable(name, "i2", "t")[:length] = CODES[:length]


@pytest.mark.parametrize("length", [0, 2])
@pytest.mark.parametrize(("short", "long"), ["vu", "vt", "tu"])
def test_a_variable_that_is_shorter_than_its_dimension(tmp_path, short, long, length):
    save_records(tmp_path / "0.nc", **{short: 3, long: 3})
    save_records(tmp_path / "1.nc", **{short: length, long: 3})
    with netCDF4.Dataset(tmp_path / "1.nc") as file:
        assert len(file[short]) == 3
    report = expect_loaded(tmp_path, np.append(CODES, CODES[:length]), f"--dataset {short}")
    unapplied = f"{PADDING} 't from {length} to 3' ({tmp_path}/1.nc[{short}])"
    assert report["unapplied"] == unapplied
    for flags in (["--dataset", short], ["--all"]):
        (warning,) = warnings_of(tmp_path, *flags)
        assert warning.endswith(f"{UNAPPLIED} {unapplied}")
    assert warnings_of(tmp_path, "--dataset", long) == []


@pytest.mark.parametrize(("count", "longest"), [(16, 7), (40, 0), (40, 39)])
def test_the_longest_of_many_variables(tmp_path, count, longest):
    save_records(tmp_path / "a.nc", **{f"v{i}": 3 if i == longest else 2 for i in range(count)})
    (warning,) = warnings_of(tmp_path, "--dataset", "v1")
    assert f"{PADDING} 't from 2 to 3'" in warning


def test_a_short_variable_in_a_group_and_on_another_axis(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("x", 1)
        file.createGroup("a").createVariable("v", "i2", ("x", "t"))[:] = [CODES[:2]]
        file.createGroup("b").createVariable("v", "i2", ("x", "t"))[:] = [CODES]
    (warning,) = warnings_of(tmp_path, "--all")
    assert warning.endswith(f"{PADDING} 't from 2 to 3' ({tmp_path}/a.nc[a/v])")


def test_h5py_does_not_pad_to_the_length_of_a_scale(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        scale = file.create_dataset("t", data=CODES, maxshape=(None,))
        scale.make_scale()
        file.create_dataset("v", data=CODES[:2], maxshape=(None,)).dims[0].attach_scale(scale)
    assert warnings_of(tmp_path, "--dataset", "v") == []


def save_virtual(path, *sources, name="t", dtype="i2", **attributes):
    """Stacks the sources, which lie beside it, along a new axis."""
    with h5py.File(path.parent / sources[0]) as file:
        shape = file[name].shape
    layout = h5py.VirtualLayout((len(sources), *shape), dtype)
    for i, source in enumerate(sources):
        layout[i] = h5py.VirtualSource(source, name, shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset(name, layout).attrs.update(attributes)
    return path


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_the_sources_of_a_virtual_dataset_are_compared(tmp_path, flags):
    save_hdf5(tmp_path, {"scale_factor": 0.1, "units": "m"}, {"scale_factor": 0.2, "units": "km"})
    path = save_virtual(tmp_path / "v.h5", "0.h5", "1.h5")
    differs, unapplied = warnings_of(path, *flags)
    assert f"'0.1' in source 0.h5[t] of {path}[t], but '0.2' in source 1.h5[t]" in differs
    assert all(word in differs for word in (f"{DIFFER} scale_factor", "units", "'km'"))
    assert unapplied.removesuffix(" (t)").endswith(f"{UNAPPLIED} scale_factor")
    expect_loaded(path, np.stack([CODES, CODES]))


def test_packing_that_only_the_sources_have(tmp_path):
    save_hdf5(tmp_path, {"scale_factor": 0.1}, {"scale_factor": 0.1})
    for own in ({}, {"scale_factor": 0.1}):
        (warning,) = warnings_of(save_virtual(tmp_path / "v.h5", "0.h5", "1.h5", **own))
        assert warning.endswith(f"{UNAPPLIED} scale_factor '0.1'")


@pytest.mark.parametrize(
    ("own", "sources", "differs"),
    [
        ({}, [{"units": "m"}, {"units": "m"}], False),
        ({"units": "m"}, [{}, {}], False),
        ({"units": "m"}, [{"units": "m"}, {"units": "m"}], False),
        ({"units": "m"}, [{"units": "km"}, {"units": "km"}], True),
        ({"units": "m"}, [{"units": "m"}, {}], True),
    ],
)
def test_a_virtual_dataset_is_compared_with_its_sources(tmp_path, own, sources, differs):
    save_hdf5(tmp_path, *sources)
    warnings = warnings_of(save_virtual(tmp_path / "v.h5", "0.h5", "1.h5", **own))
    assert [f"{DIFFER} units" in line for line in warnings] == [True] * differs


def test_a_virtual_dataset_takes_the_attributes_of_its_sources(tmp_path):
    save_hdf5(tmp_path, {"units": "m"}, {"units": "km"}, {})
    metres = save_virtual(tmp_path / "a.h5", "0.h5")
    assert warnings_of(metres, save_virtual(tmp_path / "b.h5", "2.h5", units="m")) == []
    (warning,) = warnings_of(metres, save_virtual(tmp_path / "b.h5", "1.h5"))
    assert f"'km' in source 1.h5[t] of {tmp_path}/b.h5[t]" in warning
    (warning,) = warnings_of(save_virtual(tmp_path / "v.h5", "a.h5", "b.h5"))
    assert "'km' in source 1.h5[t] of source b.h5[t] of" in warning


def test_the_dimensions_of_sources(tmp_path):
    save_cube(tmp_path / "0.nc", ["t", "lat", "lon"])
    save_cube(tmp_path / "1.nc", ["t", "lon", "lat"])
    assert warnings_of(save_virtual(tmp_path / "v.h5", "0.nc", "0.nc", name="g/v")) == []
    (warning,) = warnings_of(save_virtual(tmp_path / "v.h5", "0.nc", "1.nc", name="g/v"))
    assert "dimension name of axis -2 ('lat' in source 0.nc" in warning


def test_a_virtual_enum_converts_the_labels_of_its_sources(tmp_path):
    kinds = [h5py.enum_dtype({"cat": i, "dog": 1 - i}, basetype="i2") for i in (0, 1)]
    save_hdf5(tmp_path, {}, {}, dtypes=kinds)
    path = save_virtual(tmp_path / "v.h5", "0.h5", "1.h5", dtype=kinds[0])
    assert not expect_loaded(path, np.stack([CODES, 1 - CODES])).get("warnings")
    path = save_virtual(tmp_path / "v.h5", "0.h5", "1.h5")
    (warning,) = expect_loaded(path, np.stack([CODES, CODES]))["warnings"]
    assert f"{DIFFER} enum labels" in warning


def test_many_arrays_that_differ_share_a_warning(tmp_path):
    save_hdf5(tmp_path, {"units": "m"}, {"units": "km"}, names=[f"v{i:02}" for i in range(30)])
    (warning,) = warnings_of(tmp_path, "--all")
    assert all(word in warning for word in ("units of v00", "likewise for v01, v02", "and others"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"history": "Monday", "long_name": "a"}, {"history": "Tuesday"}),
        ({"scale_factor": 1.0, "add_offset": -0.0, "_Unsigned": "false"}, {}),
        ({"_FillValue": np.nan, "missing_value": np.float32("nan")}, {}),
        ({"units": "K"}, {"units": np.bytes_("K  ")}),
        ({"units": ""}, {"units": h5py.Empty("S1")}),
        ({"calendar": "Gregorian"}, {}),
        ({"calendar": "365_day"}, {"calendar": "NOLEAP"}),
    ],
)
def test_attributes_that_mean_the_same(tmp_path, one, other):
    save_hdf5(tmp_path, one, other)
    assert warnings_of(tmp_path) == []


def test_a_scale_in_another_precision_is_the_same(tmp_path):
    save_hdf5(tmp_path, {"scale_factor": np.float32([0.1])}, {"scale_factor": 0.1})
    (warning,) = warnings_of(tmp_path)
    assert warning.endswith(f"{UNAPPLIED} scale_factor '0.1'")


def test_an_empty_shard_is_not_compared(tmp_path):
    save_hdf5(tmp_path, {}, {"units": "K"}, {"units": "K"})
    with h5py.File(tmp_path / "0.h5", "w") as file:
        file["other"] = CODES[:0]
    assert warnings_of(tmp_path) == []


@pytest.mark.parametrize("in_record", [False, True])
def test_the_labels_of_enums(tmp_path, in_record):
    def save(*all_labels):
        kinds = [h5py.enum_dtype(labels, basetype="i2") for labels in all_labels]
        save_hdf5(tmp_path, {}, {}, dtypes=[[("pet", it)] if in_record else it for it in kinds])

    save({"cat": 0, "dog": 1}, {"dog": 1, "cat": 0})
    assert warnings_of(tmp_path) == []
    save({"cat": 0, "dog": 1}, {"cat": 1, "dog": 0})
    (warning,) = warnings_of(tmp_path)
    assert all(word in warning for word in ("enum labels", "'cat=0, dog=1'", "'dog=0, cat=1'"))
    assert ("of pet" in warning) == in_record


def test_times_in_different_units(tmp_path):
    save_hdf5(tmp_path, {}, {}, dtypes=[h5py.opaque_dtype(it) for it in ("M8[s]", "M8[ms]")])
    (warning,) = warnings_of(tmp_path)
    assert "M8[s]" in warning
    assert "M8[ms]" in warning


def test_arrays_with_different_names(tmp_path):
    np.savez(tmp_path / "0.npz", u10=CODES)
    np.savez(tmp_path / "1.npz", u100=CODES)
    (warning,) = expect_loaded(tmp_path, np.tile(CODES, 2))["warnings"]
    assert all(word in warning for word in ("name", "'u10'", "'u100'", "--dataset '*'"))
    assert warnings_of(tmp_path, "--dataset", "u*") == []
    assert warnings_of(tmp_path, "--all") == []
    np.save(tmp_path / "2.npy", CODES)
    assert warnings_of(tmp_path / "2.npy", tmp_path / "0.npz") == []


def test_arrays_that_a_pattern_matches_are_compared(tmp_path):
    save_hdf5(tmp_path, {"units": "m"}, names=["part_0", "part_1"])
    assert warnings_of(tmp_path, "--dataset", "part_*") == []
    with h5py.File(tmp_path / "0.h5", "a") as file:
        file["part_1"].attrs["units"] = "km"
    (warning,) = warnings_of(tmp_path, "--dataset", "part_*")
    assert "'km' in" in warning


def tensors(shape, **options):
    lists = pa.FixedSizeListArray.from_arrays(np.arange(6), 6)
    return pa.table({"x": pa.fixed_shape_tensor(pa.int64(), shape, **options).wrap_array(lists)})


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_tensor_columns(tmp_path, suffix):
    save_tables(tmp_path, tensors([2, 3]), tensors([2, 3], permutation=[0, 1]), suffix=suffix)
    assert warnings_of(tmp_path) == []
    save_tables(tmp_path, tensors([2, 3]), tensors([3, 2]), suffix=suffix)
    (warning,) = expect_loaded(tmp_path, np.tile(np.arange(6), (2, 1)))["warnings"]
    assert all(word in warning for word in ("tensor shape of x", "[2, 3]", "[3, 2]"))
    save_tables(tmp_path, tensors([2, 3]), tensors([2, 3], permutation=[1, 0]), suffix=suffix)
    differs, unapplied = warnings_of(tmp_path)
    assert f"{DIFFER} tensor permutation" in differs
    assert f"{UNAPPLIED} tensor permutation" in unapplied


@pytest.mark.parametrize("in_list", [False, True])
def test_hugging_face_class_labels(tmp_path, in_list):
    def table(*last):
        feature = {"names": [f"class {i}" for i in range(999)] + [*last], "_type": "ClassLabel"}
        features = {"y": {"feature": feature, "_type": "List"} if in_list else feature}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        return pa.table({"x": [5], "y": [[0] if in_list else 0]}, metadata=metadata)

    save_tables(tmp_path, table("cat", "dog"), table("cat", "dog"), table("dog", "cat"))
    (warning,) = warnings_of(tmp_path, "--columns", "y")
    assert all(word in warning for word in ("labels of y", "'...cat, dog]'", "2.parquet"))
    assert warnings_of(tmp_path, "--columns", "x") == []


def test_the_units_of_a_column(tmp_path):
    schemas = [pa.schema([pa.field("x", "int64", metadata={"units": it})]) for it in ("m", "km")]
    save_tables(tmp_path, *[pa.table({"x": [1]}, schema) for schema in schemas])
    (warning,) = warnings_of(tmp_path)
    assert "units of x" in warning


def test_hive_partition_columns(tmp_path):
    folder = tmp_path / "rate=0.1/table"
    table = pa.table({"x": [1, 2, 3], "year": [7, 7, 7], "label": [0, 0, 1]})
    pq.write_to_dataset(table, folder, partition_cols=["year", "label"])
    report = expect_loaded(folder / "**", np.array([[1], [2], [3]]))
    assert report["unapplied"] == "Hive partition columns (year, label)"
    for source in ([folder / "year=7/**"], sorted(folder.rglob("*.parquet"))):
        (warning,) = warnings_of(*source)
        assert "Hive partition columns (label); name the keys with --columns" in warning
    assert warnings_of(folder / "year=7/label=0") == []
    assert warnings_of(folder / "**", "--columns", "x") == []
    expect_loaded(folder, np.array([[1, 0], [2, 0], [3, 1]]), "--columns x,label")


def test_folders_that_only_look_like_partitions(tmp_path):
    for label in (0, 1):
        (tmp_path / f"label={label}").mkdir()
        save_tables(tmp_path / f"label={label}", pa.table({"x": [1], "label": [label]}))
        np.save(tmp_path / f"label={label}/a.npy", CODES)
    assert warnings_of(tmp_path / "**/*.parquet") == []
    assert warnings_of(tmp_path / "**/*.npy") == []


def saved_twice():
    file = io.BytesIO()
    np.save(file, CODES)
    np.save(file, CODES)
    return file.getvalue()


def test_data_past_the_end_of_a_npy(tmp_path):
    np.save(tmp_path / "0.npy", CODES)
    (tmp_path / "1.npy").write_bytes(saved_twice())
    with (tmp_path / "2.npy").open("wb") as file:
        np.save(file, CODES[:0])
        file.write(CODES.tobytes())
    (warning,) = expect_loaded(tmp_path, np.tile(CODES, 2))["warnings"]
    assert all(word in warning for word in ("1.npy", f"{len(saved_twice()) // 2} bytes", "2.npy"))
    assert "0.npy" not in warning


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_data_past_the_end_of_a_member(tmp_path, compression):
    np.savez(tmp_path / "a.npz", whole=CODES, scalar=1)
    with zipfile.ZipFile(tmp_path / "a.npz", "a", compression) as archive:
        archive.writestr("log.npy", saved_twice())
    assert warnings_of(tmp_path, "--names", "whole,scalar") == []
    (warning,) = expect_loaded(tmp_path, CODES, "--dataset log")["warnings"]
    assert "a.npz[log]" in warning
    assert warnings_of(tmp_path, "--all") == [warning]
