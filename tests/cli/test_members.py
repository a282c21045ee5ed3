"""Folders that say which files belong to them: numbered sets, Hugging Face, Spark and Delta."""

import json
import zlib
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import RCHAN, refusal, run

JOB = "adca2f61-9e58-4c71-841b-68dc8751a3e8"
OTHER_JOB = "b8ea2990-b65f-419c-b552-f18235f00375"


def write(folder, rows):
    """Writes a shard of one row for each name, in the format that its suffix gives."""
    for name, row in rows.items():
        path, table = folder / name, pa.table({"x": [row]})
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, [row])
        elif path.suffix == ".parquet":
            pq.write_table(table, path)
        else:
            with pa.ipc.new_stream(path, table.schema) as writer:
                writer.write_table(table)
    return [folder / name for name in rows]


def warnings_of(rows, *sources, cwd=None):
    """Checks that the sources load as these rows, and returns what was printed on stderr."""
    flags = "--device cpu --workers 0 --checksum --json".split()
    done = run(RCHAN, "load", *sources, *flags, cwd=cwd)
    assert json.loads(done.stdout)["crc32"] == zlib.crc32(np.int64(rows).tobytes())
    return done.stderr


def test_what_becomes_of_a_stray_depends_on_how_the_files_are_named(tmp_path):
    files = write(tmp_path, {"cache.arrow": 9, "data-0-of-2.arrow": 1, "data-1-of-2.arrow": 2})
    for source in (tmp_path, tmp_path / "*", tmp_path / "**"):
        assert f"passed over: {files[0]}\n" in warnings_of([1, 2], source)
    for sources in ([tmp_path / "*.arrow"], files):
        assert f"taken all the same: {files[0]}\n" in warnings_of([9, 1, 2], *sources)
    assert warnings_of([1, 2], tmp_path / "data*") == ""
    assert warnings_of([9], files[0]) == ""
    assert warnings_of([1, 1], files[1], files[1]) == ""


@pytest.mark.parametrize("mark", [" (1)", " 2", " copy", " - Copy", ".bak", "_old"])
@pytest.mark.parametrize("form", ["x-{}-of-2", f"part-0000{{}}-{JOB}-c000.snappy"])
def test_a_copy_of_a_shard_is_a_stray(tmp_path, form, mark):
    (tmp_path / "_SUCCESS").touch()
    write(tmp_path, {f"{form.format(it)}.parquet": it for it in (0, 1)})
    [copy] = write(tmp_path, {f"{form.format(1)}{mark}.parquet": 9})
    assert f"passed over: {copy}\n" in warnings_of([0, 1], tmp_path)


@pytest.mark.parametrize("mark", ["Copy of ", "old_", "backup-"])
@pytest.mark.parametrize("copied", [[1], [0, 1]])
def test_a_copy_may_be_marked_at_its_start(tmp_path, mark, copied):
    write(tmp_path, {f"x-{it}-of-2.npy": it for it in (0, 1)})
    copies = write(tmp_path, {f"{mark}x-{it}-of-2.npy": 9 for it in copied})
    assert f"passed over: {copies[0]}" in warnings_of([0, 1], tmp_path)


def test_a_set_with_one_part_too_many_gets_a_warning(tmp_path):
    files = write(tmp_path, {f"x-{it}-of-2.npy": it for it in range(3)})
    assert f"{files[0]} and {files[2]} were joined" in warnings_of([0, 1, 2], tmp_path)


def test_a_glob_for_all_the_shards_warns_of_a_missing_one(tmp_path):
    write(tmp_path, {"a/x-0-of-3.npy": 0, "a/x-2-of-3.npy": 2})
    for glob in ("**", "a/*", "a/*.npy", "**/*.npy"):
        assert "x-1-of-3.npy is missing" in warnings_of([0, 2], tmp_path / glob)
    assert warnings_of([0, 2], tmp_path / "a/x-[02]*") == ""


def test_a_name_is_a_copys_only_beside_its_original(tmp_path):
    write(tmp_path, {"x_old-0-of-2_orig.npy": 1, "x_old-1-of-2_orig.npy": 2, "x.npy": 9})
    assert "x.npy" in warnings_of([1, 2], tmp_path)


def test_only_a_complete_set_is_preferred_to_npy_files(tmp_path):
    write(tmp_path, {"mean.npy": 9, "x-0-of-2.parquet": 1})
    warnings_of([9], tmp_path)
    write(tmp_path, {"x-1-of-2.parquet": 2})
    assert "mean.npy" in warnings_of([1, 2], tmp_path)
    assert warnings_of([9], tmp_path, "--format", "npy") == ""


def test_sets_with_other_stems_are_joined_and_each_part_may_have_a_hash(tmp_path):
    names = ["test-0-of-1-77aa01e9", "train-0-of-2-f3a2b71c", "train-1-of-2-0e91aa77"]
    write(tmp_path, {f"{name}.parquet": place for place, name in enumerate(names)})
    assert warnings_of([0, 1, 2], tmp_path) == ""


@pytest.mark.parametrize(
    "names",
    [
        ["x-0-of-1.npy", "x-0-of-2.npy", "x-1-of-2.npy"],
        ["x-0-of-1.npy", "x-2-of-3.npy"],
        ["x-0-of-1-3fa2b71c.npy", "x-0-of-1-9e01aa77.npy"],
        ["x-0-of-1-3a2b7c1d.npy", "x-0-of-1-9a0b1c7d.npy"],
    ],
)
def test_two_versions_of_a_set_are_refused(tmp_path, names):
    files = write(tmp_path, dict.fromkeys(names, 1))
    for sources in ([tmp_path], [tmp_path / "*.npy"], files):
        assert f"{files[0]} and {files[1]} are of two versions" in refusal("load", *sources)
    assert "two versions" in warnings_of([1] * len(files), *reversed(files))


def test_the_way_out_of_two_versions_is_a_pattern_that_works(tmp_path):
    write(tmp_path / "k[1]", {"x-0-of-1.npy": 9, "x-0-of-2.npy": 1, "x-1-of-2.npy": 2})
    write(tmp_path / "k[1]", {"x-7-of-20.npy": 9})
    assert warnings_of([1, 2], refusal("load", tmp_path / "k[1]").split("'")[1]) == ""


@pytest.mark.parametrize("form", ["run-3fa2b7{}c-0-of-1.npy", "x-0-of-1-{}00.npy"])
def test_what_may_be_two_versions_is_joined_with_a_warning(tmp_path, form):
    files = write(tmp_path, {form.format(1): 1, form.format(5): 2})
    assert f"{files[0]} and {files[1]} were joined" in warnings_of([1, 2], tmp_path)


def save_dataset(folder, rows, **more):
    write(folder, rows)
    state = {"_data_files": [{"filename": name} for name in rows], "_split": None, **more}
    (folder / "state.json").write_text(json.dumps(state))


def test_a_datasets_state_gives_its_files_and_their_order(tmp_path):
    save_dataset(tmp_path, {"p5.arrow": 1, "p0.arrow": 2})
    assert warnings_of([1, 2], tmp_path) == ""
    strays = write(tmp_path, {"cache-5be0.arrow": 9, "data-0-of-1.arrow": 9})
    assert f"passed over: {strays[0]}, {strays[1]}\n" in warnings_of([1, 2], tmp_path)
    assert warnings_of([9], tmp_path / "cache-*") == ""
    (tmp_path / "p5.arrow").unlink()
    assert "p5.arrow is missing, but" in refusal("load", tmp_path)
    assert warnings_of([2], tmp_path / "p*") == ""
    assert "p5.arrow is missing, but" in warnings_of([2], tmp_path / "*")
    write(tmp_path, {"mean.npy": 7})
    assert warnings_of([7], tmp_path / "*.npy") == ""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"_data_files": [{"filen', "is not JSON"),
        ('{"_data_files": []}', "names no file"),
        ('{"_data_files": ["a.arrow"]}', "gives no filename"),
        ('{"_data_files": [{"filename": "a.arrow"}], "_indices_data_files": [{}]}', "flatten"),
    ],
)
def test_a_state_that_cannot_be_followed(tmp_path, text, words):
    write(tmp_path, {"a.arrow": 1})
    (tmp_path / "state.json").write_text(text)
    assert words in refusal("load", tmp_path)
    assert warnings_of([1], tmp_path / "*.arrow") == ""


@pytest.mark.parametrize("text", ['{"step": 3}', '{"loss": NaN}', "[]", ""])
def test_another_programs_state_is_ignored(tmp_path, text):
    write(tmp_path, {"a.arrow": 1})
    (tmp_path / "state.json").write_text(text)
    assert warnings_of([1], tmp_path) == ""


def test_a_dataset_dict_names_its_splits(tmp_path):
    save_dataset(tmp_path / "train", {"data.arrow": 2})
    save_dataset(tmp_path / "test", {"data.arrow": 1})
    write(tmp_path, {"train/cache.arrow": 9})
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    assert f"from {tmp_path}/train, {tmp_path}/test\n" in refusal("load", tmp_path)
    assert "cache.arrow" in warnings_of([1, 2], tmp_path / "**")


def part(number, job=JOB):
    return f"part-{number:05}-{job}-c000.snappy.parquet"


@pytest.mark.parametrize("partition", [".", "year=2024/month=1"])
def test_sparks_success_allows_gaps_but_not_a_lost_part(tmp_path, partition):
    folder = tmp_path / partition
    write(folder, {part(0): 0, part(2): 1, part(5): 2})
    assert f"{part(1)} is missing" in refusal("load", folder)
    (tmp_path / "_SUCCESS").touch()
    (folder / f".{part(2)}.crc").touch()
    assert warnings_of([0, 1, 2], folder) == ""
    write(folder, {"sample.parquet": 9})
    assert "sample.parquet" in warnings_of([0, 1, 2], folder)
    (folder / part(2)).unlink()
    message = refusal("load", folder)
    assert f"{part(2)} is missing" in message
    assert warnings_of([0, 2], message.split("'")[1]) == ""
    assert f"{part(2)} is missing" in warnings_of([0, 2], folder / "*")


def test_success_does_not_excuse_a_gap_in_other_names(tmp_path):
    write(tmp_path, {"shard_0.npy": 0, "shard_2.npy": 2})
    (tmp_path / "_SUCCESS").touch()
    assert "shard_1.npy is missing" in refusal("load", tmp_path)


def test_two_spark_jobs_are_an_append_only_with_success(tmp_path):
    one, other = write(tmp_path, {part(0): 1, part(0, OTHER_JOB): 2})
    assert f"{one} and {other} are the same part" in refusal("load", tmp_path)
    assert "two Spark jobs" in warnings_of([1, 2], tmp_path / "*.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert f"{one} and {other} are from two Spark jobs" in warnings_of([1, 2], tmp_path)
    assert warnings_of([1, 2], tmp_path / "*.parquet") == ""


def test_one_spark_task_may_write_several_files(tmp_path):
    tails = ["-c000", "-c001", ".c002", "_00001.c000"]
    write(tmp_path, {f"part-00000-{JOB}{tail}.parquet": 1 for tail in tails})
    assert warnings_of([1] * 4, tmp_path) == ""


def test_the_commits_of_databricks_say_which_parts_count(tmp_path):
    old, new, appended, failed = (part(0, f"tid-{job}-{JOB}-1-1") for job in (9, 2, 3, 4))
    write(tmp_path, {old: 9, new: 1, appended: 2, failed: 9})
    for job, added, removed in [(9, old, []), (2, new, [old]), (3, appended, [])]:
        text = json.dumps({"added": [added], "removed": removed})
        (tmp_path / f"_committed_{job}").write_text(text)
    for job in (2, 4):
        (tmp_path / f"_started_{job}").touch()
    assert f"{tmp_path / failed}, {tmp_path / old}\n" in warnings_of([1, 2], tmp_path)
    (tmp_path / new).unlink()
    assert f"{new} is missing" in refusal("load", tmp_path)
    assert f"{new} is missing" in warnings_of([2], tmp_path / "*")


def log_file(table, version, ending):
    (table / "_delta_log").mkdir(exist_ok=True)
    return table / "_delta_log" / f"{version:020}.{ending}"


def add(name, **more):
    return {"add": {"path": quote(name, "/="), "size": 2**64, "deletionVector": None, **more}}


def remove(name):
    return {"remove": {"path": quote(name, "/=")}}


def commit(table, version, *actions, ending="json"):
    lines = [json.dumps(it) + "\n" for it in [{"commitInfo": {}}, *actions]]
    log_file(table, version, ending).write_text("".join(lines))


def checkpoint(path, *actions):
    vector = pa.struct({"storageType": pa.string()})
    schema = pa.schema({"add": pa.struct({"path": pa.string(), "deletionVector": vector})})
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist([{}, *actions], schema), path, row_group_size=2)


def test_a_delta_table_with_only_adds_loads(tmp_path):
    rows = {part(0): 1, part(0, OTHER_JOB): 2, part(3): 3}
    write(tmp_path, rows)
    for version, name in enumerate(rows):
        commit(tmp_path, version, add(name))
    assert warnings_of([1, 2, 3], tmp_path) == ""
    write(tmp_path, {"uncommitted.parquet": 9, "_change_data/cdc.parquet": 7})
    assert "uncommitted.parquet" in warnings_of([1, 2, 3], tmp_path)
    assert warnings_of([7], tmp_path / "_change_data") == ""
    (tmp_path / part(3)).unlink()
    assert f"{part(3)} is missing" in refusal("load", tmp_path)


@pytest.mark.parametrize("partition", ["", "k=a%20b/city=Zürich/"])
def test_a_file_that_a_delta_table_removed_is_refused_until_it_is_gone(tmp_path, partition):
    names = [f"{partition}a.parquet", f"{partition}b.parquet"]
    old, new = write(tmp_path, dict(zip(names, (9, 1), strict=True)))
    commit(tmp_path, 0, add(names[0]))
    commit(tmp_path, 1, remove(names[0]), add(names[1]))
    for sources in ([tmp_path], [old.parent], [tmp_path / "**/*.parquet"], [old, new]):
        assert f"is a Delta table whose log removes {old};" in refusal("load", *sources)
    assert "Delta table" in refusal("load", "*.parquet", cwd=old.parent)
    assert "has removed it" in warnings_of([9], old.name, cwd=old.parent)
    assert f"{old} was taken as it is" in warnings_of([1, 9], new, old)
    assert warnings_of([1], new) == ""
    old.unlink()
    assert warnings_of([1], old.parent) == ""
    assert warnings_of([1], tmp_path / "**", "--columns", "x") == ""


def test_a_delta_table_is_not_loaded_without_its_subfolders(tmp_path):
    write(tmp_path, {"a.parquet": 1, "xy/b.parquet": 2})
    commit(tmp_path, 0, add("a.parquet"), add("xy/b.parquet"))
    pattern = refusal("load", tmp_path).split("'")[1]
    assert warnings_of([1, 2], pattern) == ""
    (tmp_path / "xy/b.parquet").unlink()
    assert "xy/b.parquet is missing" in warnings_of([1], pattern)


def test_a_deletion_vector_is_refused_until_the_rows_are_restored(tmp_path):
    write(tmp_path, {"a.parquet": 1})
    commit(tmp_path, 0, add("a.parquet"))
    commit(tmp_path, 1, add("a.parquet", deletionVector={"storageType": "u"}), remove("a.parquet"))
    assert "deletion vector" in refusal("load", tmp_path)
    assert "has deleted rows from it" in warnings_of([1], tmp_path / "a.parquet")
    commit(tmp_path, 2, add("a.parquet"), remove("a.parquet"))
    assert warnings_of([1], tmp_path) == ""


def one_checkpoint(table, first, second):
    checkpoint(log_file(table, 10, "checkpoint.parquet"), first, second)


def checkpoint_in_parts(table, first, second):
    checkpoint(log_file(table, 10, "checkpoint.0000000001.0000000002.parquet"), first)
    checkpoint(log_file(table, 10, "checkpoint.0000000002.0000000002.parquet"), second)


def checkpoint_with_sidecar(table, first, second):
    commit(table, 10, first, {"sidecar": {"path": "s.parquet"}}, ending=f"checkpoint.{JOB}.json")
    checkpoint(table / "_delta_log/_sidecars/s.parquet", second)


@pytest.mark.parametrize("save", [one_checkpoint, checkpoint_in_parts, checkpoint_with_sidecar])
def test_a_checkpoint_stands_for_the_commits_before_it(tmp_path, save):
    write(tmp_path, {"a.parquet": 1, "b.parquet": 2, "c.parquet": 3})
    save(tmp_path, add("a.parquet"), add("b.parquet"))
    commit(tmp_path, 11, add("c.parquet"))
    assert warnings_of([1, 2, 3], tmp_path) == ""
    (old,) = write(tmp_path, {"old.parquet": 9})
    assert f"no longer has {old}" in refusal("load", tmp_path)
    save(tmp_path, add("a.parquet"), add("b.parquet", deletionVector={"storageType": "u"}))
    assert "deletion vector" in refusal("load", tmp_path)


def test_a_damaged_delta_log_is_refused(tmp_path):
    write(tmp_path, {"a.parquet": 1})
    commit(tmp_path, 1, add("a.parquet"))
    assert "no commit or whole checkpoint for version 0" in refusal("load", tmp_path)
    checkpoint(log_file(tmp_path, 0, "checkpoint.0000000001.0000000002.parquet"))
    assert "no commit or whole checkpoint for version 0" in refusal("load", tmp_path)
    log_file(tmp_path, 1, "checkpoint.parquet").write_bytes(b"PAR1")
    assert "Delta table, but its log cannot be read" in refusal("load", tmp_path)
    log_file(tmp_path, 0, "json").write_text('{"add": {"pa')
    assert "0.json is not JSON" in refusal("load", tmp_path)
