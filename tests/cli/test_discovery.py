"""Which files make a source, in what order, and which are refused."""

import json
import os
import zipfile

import numpy as np
import pytest
from support import RCHAN, expect_loaded, refusal, run, sample, save

GOOD = sample((4, 3))


def numbered(folder, names):
    """Each shard holds its place in `names`."""
    for place, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / name, [place])
    return np.arange(len(names))


def test_inspect_reads_only_headers(tmp_path):
    save(tmp_path, [GOOD, GOOD[:1]])
    report = json.loads(run(RCHAN, "inspect", tmp_path, "--json").stdout)
    assert report == {"shape": [5, 3], "dtype": "float32", "bytes": 60, "shards": 2}
    assert "(5, 3)" in run(RCHAN, "inspect", tmp_path).stdout


@pytest.mark.parametrize(
    "names",
    [
        [f"part-{i}.npy" for i in range(7, 13)],
        [f"part-{i:02d}.npy" for i in range(98, 102)],
        ["a.npy", "test_0.npy", "test_1.npy", "train_5.npy", "train_6.npy"],
        ["rank0_part9.npy", "rank0_part10.npy", "rank1_part0.npy", "rank10_part0.npy"],
        ["20240130.npy", "20240131.npy", "20240201.npy"],
        ["step_0.npy", "step_500.npy", "step_1000.npy"],
        ["x-00001-of-00002.npy", "x-00002-of-00002.npy"],
        ["day7-1-of-2.npy", "day8-2-of-2.npy"],
        ["x-0-of-2-0.npy", "x-0-of-2-1.npy", "x-1-of-2-0.npy"],
        ["x-0-of-1.npy", "x-1-of-1.npy"],
        [f"3fa2b71e-{i}.npy" for i in range(12)],
    ],
)
def test_order(tmp_path, names):
    expect_loaded(tmp_path, numbered(tmp_path, names))


@pytest.mark.parametrize(
    ("form", "numbers"),
    [
        ("t_{}.npy", "0.0 0.1 0.2 0.25 0.5"),
        ("t_{}.npy", "0.00 0.05 0.1 0.15 0.2 0.25"),
        ("t_{}.npy", "0.003 0.02 0.1"),
        ("t_{}.npy", "0.0 1.0 2.0 5.0 10.0"),
        ("t{}s.npy", "0 0.5 1 1.25 1.5 3 10"),
        ("t-{}.npy", "0.125 0.5 1.5"),
        ("t_{}.npy", "-10.0 -1.5 -1.25 -1 0.0 0.5"),
        ("t={}.npy", "-2.5 -0.75 -0.5"),
        ("t{}.npy", "-1.5 -0.5 0.5"),
        ("t{}.npy", "-1.5 -0.5 +0.5 +1.5"),
        ("lat_{}.npy", "-10 -5 0 5"),
        ("lr{}.npy", "1e-07 1e-05 5e-05 0.0001 0.001"),
        ("{}.npy", "5.0e-01 1.0e+00 2.5e+00 1.0e+01"),
        ("snap.{}.npy", "1700000000.123456 1700000000.5"),
        ("{}/u.npy", "0 0.005 0.01 0.1"),
        ("re{}.npy", "1.25_t0.25 1.25_t0.5 1.5_t0.125 1.5_t0.2"),
        ("t_{}.npy", "-1.5 -.5 0 .125 .25 .5 1.5"),
        ("t_{}.npy", "0.1 0.25 0.5 0.75 0.9"),
        ("t_{}.npy", " ".join(str(i / 100) for i in range(10, 100, 3))),
        ("t_{}.npy", " ".join(str(i / 100) for i in range(10, 100))),
        ("t_{}.npy", ".1.2 .1.3 .2.1"),
        ("rank{}.npy", "0.500 0.1000 0.1500 0.2000"),
        ("rank{}.npy", "0.250 0.500 0.750 0.1000 0.1250 1.250 1.500"),
        ("v{}.npy", "1.8 1.9 1.10 1.11 2.0"),
        ("v{}.npy", "1 1.9 1.10"),
        ("v{}.npy", "1.2.3 1.2.10 1.9.0 1.12.0"),
        ("part{}.npy", " ".join(f"{rank}.{i}" for rank in range(2) for i in range(12))),
    ],
)
def test_fractions_are_ordered_by_value_and_counters_by_count(tmp_path, form, numbers):
    names = [form.format(number) for number in numbers.split()]
    array = numbered(tmp_path, names)
    expect_loaded(tmp_path / "*" if "/" in form else tmp_path, array, "--workers 0")
    first, *rest = sorted(str(tmp_path / name) for name in names)
    expect_loaded(first, array, "--workers 0", *rest)
    assert run(RCHAN, "inspect", first, *rest).stderr == ""


@pytest.mark.parametrize("parts", ["12 3 6 9", "0 1 11 12 2 3 4 5 6 7 8 9", "1500 200 500"])
def test_fractions_that_may_be_counters_get_a_warning(tmp_path, parts):
    names = [f"p1.{part}.npy" for part in parts.split()]
    expect_loaded(tmp_path, numbered(tmp_path, names), "--workers 0")
    assert "were ordered as decimal fractions" in run(RCHAN, "inspect", tmp_path).stderr
    by_counter = [f"p1.{part}.npy" for part in sorted(parts.split(), key=int)]
    assert run(RCHAN, "inspect", *by_counter, cwd=tmp_path).stderr == ""


def test_a_suffix_that_ends_in_a_digit_starts_no_fraction(tmp_path):
    for number in (0, 2, 10):
        (tmp_path / f"x.u8.{number}").write_bytes(bytes([number]))
    assert "x.u8.1 is missing" in refusal("load", tmp_path, "--dtype", "uint8")
    expect_loaded(tmp_path / "x.*", np.uint8([0, 2, 10]), "--dtype uint8")


@pytest.mark.parametrize(
    ("names", "missing"),
    [
        ([f"p1.{i}.npy" for i in range(12) if i != 5], "p1.5.npy"),
        (["t0.25_0.npy", "t0.25_2.npy"], "t0.25_1.npy"),
        (["x-0-of-3-3fa2b71c.npy", "x-2-of-3-9e01aa77.npy"], "x-1-of-3-*.npy"),
        (["a-0-of-1.npy", "b-0-of-2.npy"], "b-1-of-2.npy"),
        (["shard_0000.npy", "shard_0002.npy"], "shard_0001.npy"),
        (["part-8.npy", "part-9.npy", "part-11.npy", "labels.npy"], "part-10.npy"),
        (["v2_3_f32.npy", "v2_4_f32.npy", "v2_40_f32.npy"], "v2_5_f32.npy"),
        (["x-00000-of-00003.npy", "x-00001-of-00003.npy"], "x-00002-of-00003.npy"),
        (["x-00000-of-00002.npy"], "x-00001-of-00002.npy"),
        (["x-00001-of-00002.npy"], "x-00000-of-00002.npy"),
    ],
)
def test_hole(tmp_path, names, missing):
    numbered(tmp_path, names)
    assert f"{tmp_path / missing} is missing" in refusal("load", tmp_path)
    assert f"shards    {len(names)}" in run(RCHAN, "inspect", tmp_path / "*.npy").stdout


def test_strays_are_passed_over(tmp_path):
    folder = tmp_path / "données [1] $(x) %s"
    save(folder, [GOOD])
    for name in ("_meta.json", "README.md", ".DS_Store", "._shard_0000.npy", "_tmp.npy"):
        (folder / name).write_text("{}")
    (folder / "folder.npy").mkdir()
    expect_loaded(folder, GOOD)
    expect_loaded(tmp_path / "d*/*", GOOD)


def test_globs_and_lists(tmp_path):
    names = ["d9/p1.npy", "d9/p2.npy", "d10/p9.npy", "d10/p10.npy"]
    array = numbered(tmp_path, names)
    expect_loaded(tmp_path / "d*", array)
    expect_loaded(tmp_path / "*/p?.npy", array[:3])
    first, *rest = sorted(str(tmp_path / name) for name in names)  # as a shell would
    expect_loaded(first, array, "", *rest)
    expect_loaded(tmp_path / names[1], array[[1, 0, 1]], "", *(tmp_path / n for n in names[:2]))


def test_unquoted_globs_of_several_families(tmp_path):
    train = [f"train-{i}-{'fedcba'[i % 6]}.npy" for i in range(12)]
    array = numbered(tmp_path, [*train, "val-9.npy", "val-10.npy"])
    expanded = sorted(str(path) for path in tmp_path.iterdir())
    expect_loaded(expanded[0], array, "", *expanded[1:])
    expect_loaded(expanded[12], np.roll(array, 2), "", expanded[13], *expanded[:12])


def test_the_way_out_of_a_hole_is_a_pattern_that_works(tmp_path):
    array = numbered(tmp_path, ["k[1]/p0.npy", "k[1]/p2.npy"])
    expect_loaded(refusal("load", tmp_path / "k[1]").split("'")[1], array)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (GOOD.astype("f8"), "float64, but"),
        (sample((4, 5)), "shape (4, 5), but"),
        (sample((4,)), "shape (4,), but"),
        (GOOD.astype(object), "object"),
        (np.zeros(2, "i4,O"), "object"),
        (sample(()), "no rows"),
    ],
)
def test_shard_that_does_not_belong(tmp_path, second, words):
    save(tmp_path, [GOOD, second])
    message = refusal("load", tmp_path)
    assert "shard_0001.npy" in message
    assert words in message


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:4], "truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: b"1,2,3\n", "CSV"),
        (lambda data: data[1:], "not a .npy file"),
        (lambda data: b"PK\3\4" + data, ".npz"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (lambda data: data.replace(b"Y\1", b"Y\4"), "version is 4"),
        (lambda data: data.replace(b"<f4", b"<f3"), "'<f3'"),
        (lambda data: data.replace(b"(4,", b"(-4"), "damaged"),
        (lambda data: data.replace(b"shape", b"shapy"), "damaged"),
        (lambda data: data.replace(b"3), }" + b" " * 18, b"9" + b"0" * 18 + b"), }"), "too large"),
    ],
)
def test_damaged_shard(tmp_path, damage, words):
    save(tmp_path, [GOOD, GOOD])
    shard = tmp_path / "shard_0001.npy"
    shard.write_bytes(damage(shard.read_bytes()))
    message = refusal("load", tmp_path)
    assert str(shard) in message
    assert words in message


@pytest.mark.parametrize(
    "url",
    [
        "s3://bucket/shards/*.npy",
        "s3:/bucket/shards",
        "hf://datasets/user/name",
        "simplecache::gs://bucket/a.npy",
        "https://example.invalid/a.npy?token=secret",
        "file:///data/a.npy",
    ],
)
def test_a_url_is_named_as_one(url):
    assert f"{url.split('?')[0]} is a URL, which is not supported" in refusal("inspect", url)


def test_a_folder_may_be_named_like_a_scheme(tmp_path):
    numbered(tmp_path, ["s3:/a.npy"])
    assert "(1,)" in run(RCHAN, "inspect", "s3://a.npy", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "names",
    [
        [".zarray", "0.0", "1.0"],
        [".zgroup", "x/.zarray", "x/0"],
        ["zarr.json", "c/0/0", "c/1/0"],
        ["zarr.json", "x/zarr.json", "x/c/0"],
    ],
)
def test_a_zarr_store_is_named_as_one(tmp_path, names):
    store = tmp_path / "store"
    with zipfile.ZipFile(tmp_path / "store.zip", "w") as archive:
        for name in names:
            (store / name).parent.mkdir(parents=True, exist_ok=True)
            (store / name).write_bytes(b"{}")
            archive.write(store / name, name)
    words = "is a Zarr store, which is not supported"
    globs = [store / "*", store / "**"]
    for source in (store, *globs, store / names[0], store / names[-1], archive.filename):
        assert words in refusal("inspect", source)
    assert words in refusal("inspect", store, "--dtype", "uint8")
    expect_loaded(store / names[-1], np.uint8(list(b"{}")), "--format raw --dtype uint8")


def test_a_glob_of_folders_skips_hidden_ones_unless_it_names_them(tmp_path):
    array = numbered(tmp_path, ["k=1/a.npy", "_temporary/a.npy"])
    expect_loaded(f"{tmp_path}/*/", array[:1])
    expect_loaded(f"{tmp_path}/_t*/", array[1:])


def test_what_is_not_there(tmp_path):
    assert "No such file" in refusal("load", tmp_path / "nowhere")
    assert "has no shards" in refusal("load", tmp_path)
    assert "no shard matches" in refusal("load", tmp_path / "*.npy")
    (tmp_path / "link.npy").symlink_to("gone")
    assert "link.npy: cannot open" in refusal("load", tmp_path)
    os.mkfifo(tmp_path / "a_pipe.npy")
    assert "a_pipe.npy is a pipe" in refusal("load", tmp_path)
