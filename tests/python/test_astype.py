"""astype and fill in rchan.load and rchan.load_all, against NumPy and ml_dtypes."""

import re

import h5py
import ml_dtypes
import numpy as np
import pytest
import rchan
from checkpoints import save_checkpoint, tensors
from safetensors.numpy import save_file
from support import RNG, sample, save, save_with

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = ["bool"] + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOAT8 = [f"float8_{it}" for it in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")]
FLOATS = ["float16", "float32", "float64", "bfloat16", *FLOAT8]


def expect(loaded, array):
    """Compares bits, so that the sign of a zero counts, except that any NaN equals any other."""
    assert (loaded.dtype, loaded.shape) == (array.dtype, array.shape)
    is_nan = array != array
    np.testing.assert_array_equal(loaded != loaded, is_nan)
    np.testing.assert_array_equal(loaded[~is_nan].view("u1"), array[~is_nan].view("u1"))


def hard_values(name):
    """Every value of a small type. For a large one, random bits and the other types' edges."""
    dtype = np.dtype(name)
    if name == "bool":
        return np.array([False, True])
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    random = np.frombuffer(RNG.bytes(3000 * dtype.itemsize), dtype)
    if dtype.kind != "f":
        bounds = np.iinfo(dtype)
        # The second terms are ties for bfloat16, float16, float32 and float64.
        powers = [
            2**at + tie for at in range(65) for tie in (0, *(2**at >> n for n in (8, 11, 24, 53)))
        ]
        edges = {sign * it + step for it in powers for sign in (1, -1) for step in (-1, 0, 1)}
        kept = sorted(it for it in edges if bounds.min <= it <= bounds.max)
        return np.concatenate([np.array(kept, dtype), random])
    edges = [2.0 ** np.arange(66), 2.0 ** np.arange(66) - 1, [np.inf, np.nan]]
    for small in ("float16", "bfloat16", *FLOAT8):
        exact = np.unique(np.abs(hard_values(small).astype("f8")))
        exact = exact[np.isfinite(exact)]
        ties = exact + np.diff(exact, append=2 * exact[-1] - exact[-2]) / 2
        edges += [ties[:200], ties[::37], ties[-3:]]
    edges = np.concatenate(edges).astype(dtype)
    edges = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
    return np.concatenate([edges, -edges, random])


def fits(values, name):
    lowest, highest = (0, 1) if name == "bool" else (np.iinfo(name).min, np.iinfo(name).max)
    if values.dtype.name in INTEGERS:
        exact = values.astype(object)
        return (exact >= int(lowest)) & (exact <= int(highest))
    wide = values.astype("f8")
    return (wide >= float(lowest)) & (wide < float(highest + 1)) & (wide == np.trunc(wide))


@pytest.mark.parametrize("stored", [*INTEGERS, *FLOATS, "float8_e8m0fnu"])
def test_each_pair_of_types_converts_as_numpy_does(tmp_path, stored):
    def load(values, astype):
        values.tofile(tmp_path / "a.bin")
        return rchan.load(tmp_path / "a.bin", dtype=stored, astype=astype)

    values = hard_values(stored)
    # ml_dtypes lacks some casts between its own types, all of which float32 holds exactly.
    exact = values.astype("f4") if stored.startswith(("bfloat", "float8")) else values
    for wanted in FLOATS:
        expect(load(values, wanted), exact.astype(wanted))
    for wanted in INTEGERS:
        is_held = fits(exact, wanted)
        expect(load(values[is_held], wanted), exact[is_held].astype(wanted))
        refused = np.unique(exact[~is_held])
        if not len(refused):
            continue
        # These are the extremes, NaN, and the values nearest to zero on each side.
        middle = np.searchsorted(refused, 0)
        for bad in refused[sorted({0, max(middle - 1, 0), min(middle, len(refused) - 1), -1})]:
            some = np.append(np.ones(600, values.dtype), np.array([bad]).astype(values.dtype))
            with pytest.raises(rchan.WrongType, match=f"row 600 .* which {wanted} cannot hold"):
                load(some, wanted)


def write_hdf5(**options):
    def write(path, rows):
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=rows, **(options if len(rows) else {}))

    return write


WRITERS = {
    "npy": (".npy", np.save),
    "swapped": (".npy", lambda path, rows: np.save(path, rows.astype(">f8"))),
    "fortran": (".npy", lambda path, rows: np.save(path, np.asfortranarray(rows.astype(">f8")))),
    "npz": (".npz", lambda path, rows: np.savez(path, x=rows)),
    "deflated": (".npz", lambda path, rows: np.savez_compressed(path, x=np.asfortranarray(rows))),
    "safetensors": (".safetensors", lambda path, rows: save_file({"x": rows}, path)),
    "contiguous": (".h5", write_hdf5()),
    "chunked": (".h5", write_hdf5(chunks=True, compression="gzip")),
}


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_converts_and_names_a_refused_row(tmp_path, format):
    suffix, write = WRITERS[format]
    rows = (2300, 1, 0, 40, 9)
    array = sample((sum(rows), 5, 3), "f8").round()
    array[2310, 4, 1] = 0.1
    save_with(tmp_path, write, suffix, array, rows)
    expect(rchan.load(tmp_path, astype="f4", fill=0), array.astype("f4"))
    small = {"task_size": 1000, "bounce_buffer_size": 300, "read_threads": 3}
    expect(rchan.load(tmp_path, astype="i2", rows=(7, 2310), **small), array[7:2310].astype("i2"))
    error = r"0003\.\w+(\[x\])?: row 9 of the file \(row 2310 of the source\) has the value 0.1, "
    with pytest.raises(rchan.WrongType, match=error + "which uint8 cannot hold"):
        rchan.load(tmp_path, astype="uint8")
    if suffix != ".npy":
        loaded = rchan.load_all(tmp_path, astype="bfloat16", smallest_tile=999, **small)
        expect(loaded["x"], array.astype("bfloat16"))
        with pytest.raises(rchan.WrongType, match=error):
            rchan.load_all(tmp_path, astype={"x": int})


def test_shards_of_different_types_join(tmp_path):
    parts = [sample((5, 3), dtype) for dtype in ("f8", "i1", "f4", ">u2", "?")]
    save(tmp_path / "npy", parts)
    for number, part in enumerate(parts):
        np.savez(tmp_path / f"part_{number}.npz", x=part)
    whole = np.concatenate(parts, dtype="f4")
    for load, source in (rchan.load, tmp_path / "npy"), (rchan.load_all, tmp_path / "*.npz"):
        with pytest.raises(rchan.WrongType, match="or be converted to one with astype=$"):
            load(source)
    expect(rchan.load(tmp_path / "npy", astype=np.float32), whole)
    expect(rchan.load_all(tmp_path / "*.npz", astype=np.float32)["x"], whole)


def test_an_exact_name_beats_a_longer_glob_which_beats_a_shorter(tmp_path):
    arrays = save_checkpoint(tmp_path, tensors())
    astype = {"encoder.bias": float, "encoder.*ia*s*": "i1", "encoder*": "f2", "*r.*": "bfloat16"}
    wanted = {"encoder.bias": "f8", "encoder.weight": "f2", "encoder.mask": "f2", "steps": "i8"}
    wanted["nothing"] = "f4"
    for name, array in rchan.load_all(tmp_path, astype=astype).items():
        expect(array, arrays[name].astype(wanted.get(name, "bfloat16")))
    loaded = rchan.load_all(tmp_path, astype={None: ml_dtypes.bfloat16, "steps": int})
    for name, array in arrays.items():
        expect(loaded[name], array.astype("i8" if name == "steps" else "bfloat16"))


def test_times_complex_numbers_and_text(tmp_path):
    arrays = {"time": np.array([5, "NaT"], "M8[s]"), "text": np.array(["a"]), "n": np.arange(3)}
    path = tmp_path / "a.npz"
    np.savez(path, z=np.array([0.1 + 1e300j, -2j]), **arrays)
    loaded = rchan.load_all(path, list(arrays), astype="f4")
    for name, array in arrays.items():
        expect(loaded[name], array.astype("f4") if name == "n" else array)
    for name, astype in ("time", "i8"), ("time", "M8[s]"), ("z", "c8"):
        expect(rchan.load(path, dataset=name, astype=astype), np.load(path)[name].astype(astype))
    for name, astype, reason in [
        ("time", "f8", "a time can become only int64"),
        ("time", "m8[s]", "a time can become only int64"),
        ("time", "M8[M]", "a fixed multiple"),
        ("n", "m8[s]", "a number cannot become a time"),
        ("text", "f4", "only numbers"),
        ("z", "f8", "real and complex"),
        ("n", "float8_e8m0fnu", "only powers of two"),
    ]:
        with pytest.raises(rchan.WrongType, match=f"a.npz.*astype= cannot convert .*{reason}"):
            rchan.load(path, dataset=name, astype=astype)
        with pytest.raises(rchan.WrongType, match=reason):
            rchan.load_all(path, astype={name: astype})


@pytest.mark.parametrize("kind", "mM")
def test_a_time_changes_its_unit_exactly_or_not_at_all(tmp_path, kind):
    path = tmp_path / "a.npy"
    units = [f"{kind}8[{it}]" for it in ("W", "D", "h", "15m", "m", "s", "ms", "us", "ns")]
    weeks = np.array([-3, 0, "NaT", 2600], units[0])
    for stored in units:
        np.save(path, weeks.astype(stored))
        for astype in units:
            expect(rchan.load(path, astype=astype), weeks.astype(astype))
    for bad, unit in (-1001, "ms"), (2**63 // 1000 + 1, "ns"), (-(2**63) // 1000, "ns"):
        np.save(path, np.array([1000, bad], f"{kind}8[us]"))
        with pytest.raises(rchan.WrongType, match=rf"row 1 .* {bad}, which .*\[{unit}\] cannot"):
            rchan.load(path, astype=f"{kind}8[{unit}]")


def test_times_of_different_units_are_not_joined_as_counts(tmp_path):
    day = np.array(["2020-01-01"], "M8[D]")
    for i, unit in enumerate(["D", "s"]):
        np.savez(tmp_path / f"{i}.npz", t=day.astype(f"M8[{unit}]"))
    for load in rchan.load, lambda *args, **options: rchan.load_all(*args, **options)["t"]:
        with pytest.raises(rchan.WrongType, match=r"unit of time.*\[D\].*0.npz.*\[s\].*1.npz"):
            load(tmp_path, astype="int64")
        expect(load(tmp_path, astype="M8[ms]"), day.repeat(2).astype("M8[ms]"))
    with pytest.raises(rchan.WrongType, match="a time can become only"):
        rchan.load_all(tmp_path, astype="m8[s]")


def test_mistakes_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", x=[1], y=[2])
    np.save(tmp_path / "b.npy", [1])
    for options, words in [
        ({"astype": "float33"}, "astype= cannot be 'float33'"),
        ({"astype": str}, "astype= cannot be"),
        ({"astype": np.dtype(">f4")}, "byte order"),
        ({"astype": 3}, "astype is a dtype"),
        ({"astype": {0: "f4"}}, "each key of astype"),
        ({"fill": "0"}, "fill is a number"),
        ({"fill": 2**64}, "fill= must be a number"),
    ]:
        with pytest.raises(rchan.Invalid, match=re.escape(words)):
            rchan.load(tmp_path / "b.npy", **options)
    with pytest.raises(rchan.NotFound, match=r"astype= names 'z\*', .* being read: x, y"):
        rchan.load_all(tmp_path / "a.npz", astype={"x": "f4", "z*": "f4"})
    with pytest.raises(rchan.NotFound, match="fill= names 'y', .* being read: x$"):
        rchan.load(tmp_path / "a.npz", dataset="x", fill={"y": np.float32(1)})
    with pytest.raises(rchan.NotFound, match="the array has no name"):
        rchan.load(tmp_path / "b.npy", astype={"x": "f4"})
