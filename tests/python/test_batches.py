"""Epochs of batches. tests/api/batches.c tests the division among ranks in more ways."""

import gc
import hashlib
import os
import signal
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
import rchan
from support import wait_for

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

ROWS, WIDTH = 20_000, 16
IDS = np.arange(ROWS)
EMBEDDINGS = (IDS[:, None] * WIDTH + np.arange(WIDTH)).astype("f4")
CUTS = [1000, 1000, 7777, 15000]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for i, ids in enumerate(np.split(IDS, CUTS)):
        np.save(folder / f"id_{i}.npy", ids)
        np.save(folder / f"emb_{i}.npy", EMBEDDINGS[ids])
        lists = pa.FixedSizeListArray.from_arrays(pa.array(EMBEDDINGS[ids].ravel()), WIDTH)
        table = pa.table({"id": ids, "emb": lists})
        pq.write_table(table, folder / f"part_{i}.parquet", row_group_size=300)
    with h5py.File(folder / "all.h5", "w") as file:
        file.create_dataset("id", data=IDS, chunks=(5000,), compression="gzip")
        file.create_dataset("emb", data=EMBEDDINGS, chunks=(50, WIDTH), compression="gzip")
    return folder


def open_as(kind, files):
    if kind == "npy":
        return rchan.open({"id": files / "id_*.npy", "emb": files / "emb_*.npy"})
    return rchan.open(files / {"parquet": "*.parquet", "hdf5": "all.h5"}[kind], ["id", "emb"])


def ids_of(batches):
    held = list(batches)
    assert all((batch["emb"] == EMBEDDINGS[batch["id"]]).all() for batch in held)
    return np.concatenate([batch["id"] for batch in held])


def digest(ids):
    return hashlib.sha256(ids.astype("<i8").tobytes()).hexdigest()[:16]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def press_ctrl_c():
    signal.default_int_handler(signal.SIGINT, None)


def epoch_threads():
    names = []
    for path in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            names.append(path.read_text())
    return [name for name in names if name.startswith(("rchan-tiles", "rchan-batches"))]


@pytest.mark.parametrize("kind", ["npy", "parquet", "hdf5"])
def test_ranks_share_every_row_and_can_resume(files, kind):
    data = open_as(kind, files)
    options = {"shuffle": True, "seed": 5, "world": 3, "window": 2000}
    shares = [ids_of(data.batches(64, rank=rank, **options)) for rank in range(3)]
    assert (np.sort(np.concatenate(shares)) == IDS).all()
    rest = data.batches(64, rank=2, start=50, threads=5, **options)
    assert len(rest) == 105 - 50
    assert (ids_of(rest) == shares[2][50 * 64 :]).all()
    assert (ids_of(data.batches(999)) == IDS).all()


@pytest.mark.parametrize("width", [513, 1031])
def test_long_rows_of_an_odd_size_pass_whole_through_a_large_window(tmp_path, width):
    """Such rows are stored with non-temporal stores, and these start at every alignment."""
    window = (32 << 20) // width
    x = np.random.default_rng(0).integers(256, size=(window * 5 // 4, width), dtype="u1")
    np.savez(tmp_path / "rows.npz", flag=x[:, 0], x=x, id=np.arange(len(x)))
    seen = []
    for batch in rchan.open(tmp_path / "rows.npz").batches(1000, shuffle=True, window=window):
        assert np.array_equal(batch["x"], x[batch["id"]])
        assert np.array_equal(batch["flag"], x[batch["id"], 0])
        seen.extend(batch["id"])
    assert sorted(seen) == list(range(len(x)))


# Users resume runs with these orders, so they must never change.
PINNED = {
    "npy": ["852898c9e0cd1207", "b55e08e5f9874ff8"],
    "parquet": ["8b5a0c22e48d1647", "43435a5325b69a76"],
    "hdf5": ["af873b20db816ca1", "4d66c4d7442058ad"],
    1 << 16: (32513, "9bc281f07ae0ac4c"),
    1 << 19: (65536, "ce71803a9a1df7b6"),
    1 << 24: (1040447, "d351a14321489214"),
}


@pytest.mark.parametrize("kind", ["npy", "parquet", "hdf5"])
def test_the_order_is_pinned(files, kind):
    data = open_as(kind, files)
    arguments = [{}, {"seed": 2**63 + 1, "epoch": 3, "rank": 1, "world": 2, "window": 1500}]
    orders = [ids_of(data.batches(100, shuffle=True, **each)) for each in arguments]
    assert [digest(order) for order in orders] == PINNED[kind]


@pytest.mark.parametrize("rows", [1 << 16, 1 << 19, 1 << 24])
def test_the_order_of_large_data_is_pinned(tmp_path, rows):
    """The default window and the blocks grow with the data. The features are a sparse file, and
    the world is large, so that little is read."""
    with open(tmp_path / "x.bin", "wb") as file:
        file.truncate(rows * 1024)
    np.save(tmp_path / "id.npy", np.arange(rows, dtype="u4"))
    x = rchan.open(tmp_path / "x.bin", dtype="u1", row_shape=1024)
    data = rchan.open({"x": x, "id": tmp_path / "id.npy"})
    batches = data.batches(4096, shuffle=True, rank=7, world=rows // 4096)
    assert (batches.window, digest(next(batches)["id"])) == PINNED[rows]


def test_seeds_and_epochs_give_other_orders_and_drop_other_rows(files):
    data = open_as("npy", files)
    orders = [
        ids_of(data.batches(3000, shuffle=True, drop_last=True, seed=seed, epoch=epoch))
        for seed, epoch in [(0, 0), (0, 1), (1, 0)]
    ]
    assert {len(order) for order in orders} == {18000}
    assert len({frozenset(order) for order in orders}) == 3


def test_a_shuffle_mixes_labels_that_are_sorted(files):
    order = ids_of(open_as("npy", files).batches(250, shuffle=True, window=2500))
    labels = order.reshape(-1, 250) // 2000
    assert np.mean([len(set(batch)) for batch in labels]) > 9.5


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_a_rank_reads_its_share_and_a_resumed_one_only_the_rest(files, kind):
    data = open_as(kind, files)

    footers = 4 * 65536 if kind == "parquet" else 0  # Arrow reads this much of each file's end.

    def cost(**options):
        before = bytes_read()
        ids_of(data.batches(100, shuffle=True, window=1000, threads=1, **options))
        return bytes_read() - before - footers

    cost()
    whole = cost()
    assert cost(rank=1, world=4) < 0.35 * whole
    assert cost(start=180) < 0.2 * whole


def test_one_array_gives_arrays_that_outlive_the_epoch(files):
    batches = rchan.open(files / "emb_*.npy").batches(7)
    first = next(batches)
    first += 1
    assert sum(map(len, batches)) == ROWS - 7
    assert (first == EMBEDDINGS[:7] + 1).all()
    with pytest.warns(UserWarning, match="this epoch has ended"):
        assert not list(batches)


def test_leaving_the_loop_stops_the_threads(files):
    data = open_as("parquet", files)
    gc.disable()
    try:
        for _ in data.batches(4, shuffle=True, window=600):
            assert epoch_threads()
            break
        wait_for(lambda: not epoch_threads())
        with data.batches(4) as batches:
            next(batches)
        wait_for(lambda: not epoch_threads())
    finally:
        gc.enable()


def test_after_ctrl_c_nothing_runs_and_no_batch_is_lost(files, monkeypatch):
    batches = open_as("npy", files).batches(10, shuffle=True, window=600)
    first = next(batches)
    take = rchan._native.batches_next
    with monkeypatch.context() as patch:
        patch.setattr(rchan._native, "batches_next", lambda *it: (take(*it), press_ctrl_c()))
        with pytest.raises(KeyboardInterrupt):
            next(batches)
    wait_for(lambda: not epoch_threads())
    again = open_as("npy", files).batches(10, shuffle=True, window=600)
    assert (ids_of([first, *batches]) == ids_of(again)).all()


def test_large_row_groups_get_a_warning(tmp_path):
    flat = pa.array(np.zeros(3 * 2**25, "u1"))
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(flat, 2**15)})
    with pa.ipc.new_file(tmp_path / "x.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=1024)
    with pytest.warns(UserWarning, match="only about 1 at a time.*give a window="):
        rchan.open(tmp_path / "x.arrow").batches(8, shuffle=True).close()
    pq.write_table(pa.table({"id": IDS}), tmp_path / "one.parquet")
    with pytest.warns(UserWarning, match="write smaller row groups$"):
        rchan.open(tmp_path / "one.parquet").batches(8, shuffle=True, world=2).close()


def test_an_epoch_may_be_dropped_on_one_of_its_own_threads(tmp_path, output_of):
    """Arrow calls an extension type's Python code in the thread that opens a file."""
    text = """
        import pathlib, threading, time
        import pyarrow as pa, pyarrow.parquet as pq

        held, has_begun, was_dropped = [], threading.Event(), threading.Event()

        class Tag(pa.ExtensionType):
            def __init__(self):
                super().__init__(pa.int64(), "tag")

            def __arrow_ext_serialize__(self):
                return b""

            @classmethod
            def __arrow_ext_deserialize__(cls, *_):
                if is_reading("/proc/thread-self/comm") and has_begun.wait():
                    held.clear()
                    was_dropped.set()
                return cls()

        def is_reading(comm):
            try:
                return pathlib.Path(comm).read_text() == "rchan-tiles\\n"
            except OSError:
                return False

        pa.register_extension_type(Tag())
        tags = pa.ExtensionArray.from_storage(Tag(), pa.array(range(9000)))
        pq.write_table(pa.table({"id": range(9000), "tag": tags}), "t.parquet", row_group_size=99)
        held.append(rchan.open("t.parquet", "id").batches(5, threads=1))
        has_begun.set()
        was_dropped.wait()
        while any(map(is_reading, pathlib.Path("/proc/self/task").glob("*/comm"))):
            time.sleep(0.001)
        print("ended")
        """
    assert output_of(text) == "ended\n"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"size": 0}, rchan.Invalid, "size is from 1"),
        ({"size": 2.0}, TypeError, "size is a whole number"),
        ({"size": 2, "seed": None}, TypeError, "seed is a whole number"),
        ({"size": 2, "world": 0}, rchan.Invalid, "world is from 1"),
        ({"size": 2, "rank": 2, "world": 2}, rchan.Invalid, "rank is from 0 to 1"),
        ({"size": 1, "world": 3}, rchan.Invalid, "too few to give each of 3 ranks"),
        ({"size": 10_000, "start": 3}, rchan.Invalid, "start is from 0 to 2"),
        ({"size": 2, "device": "tpu"}, rchan.Invalid, "device is one of"),
    ],
)
def test_bad_arguments_fail_at_once(files, options, error, words):
    with pytest.raises(error, match=words):
        open_as("npy", files).batches(**options)


def test_workers_decode_hdf5_and_their_death_changes_nothing(files, output_of):
    text = """
        import os, signal, sys
        import numpy as np

        def order(batches):
            return np.concatenate([batch["id"] for batch in batches]).tolist()

        def bytes_read(pid):
            with open(f"/proc/{pid}/io") as file:
                return int(file.read().split()[1])

        data = rchan.open(sys.argv[1])
        wide = {"shuffle": True, "window": 500, "threads": 3}
        alone = order(data.batches(50, **wide))
        pids = [rchan.remotecall_fetch(it, os.getpid) for it in rchan.addprocs(2)]
        before = sum(map(bytes_read, pids))
        print(order(data.batches(50, **wide)) == alone, sum(map(bytes_read, pids)) > before + 1e5)

        # The epoch cannot end while a stopped worker has one of its tiles.
        os.kill(pids[0], signal.SIGSTOP)
        data.batches(50, **wide).close()
        batches = data.batches(50, **wide)
        os.kill(pids[0], signal.SIGKILL)
        print(order(batches) == alone)
        """
    assert output_of(text, files / "all.h5").split() == ["True", "True", "True"]


def test_a_script_may_end_or_fork_in_the_middle_of_an_epoch(files, output_of):
    text = """
        import os, sys
        data = rchan.open(sys.argv[1])
        batches = data.batches(10, shuffle=True, window=600)
        first = next(batches)
        if not (child := os.fork()):
            print((data[first["id"]]["emb"] == first["emb"]).all(), flush=True)
            sys.exit()
        print(os.waitpid(child, 0)[1], len(next(batches)["id"]))
        """
    assert output_of(text, files / "*.parquet").split() == ["True", "0", "10"]


@pytest.mark.skipif(bool(os.environ.get("RCHAN_SANITIZE")), reason="a sanitizer keeps freed memory")
def test_memory_is_the_window_and_a_few_batches(tmp_path, output_of):
    with open(tmp_path / "x.bin", "wb") as file:
        file.truncate(512 << 20)
    text = """
        import numpy

        def peak():
            with open("/proc/self/status") as status:
                return int(status.read().partition("VmHWM:")[2].split()[0]) << 10

        data = rchan.open("x.bin", dtype="u1", row_shape=4096)
        before = peak()
        batches = data.batches(256, shuffle=True, window=8192, threads=2)
        print(sum(map(len, batches)), peak() - before)
        """
    rows, growth = map(int, output_of(text).split())
    assert rows == 131072
    assert growth < (32 + 24) << 20


def test_ctrl_c_as_workers_start_or_leave_does_not_keep_them(output_of):
    text = """
        from rchan import _processes

        def interrupted(name, is_done_first):
            real = getattr(_processes, name)

            def replacement(*args, **kwargs):
                setattr(_processes, name, real)
                if is_done_first:
                    real(*args, **kwargs)
                raise KeyboardInterrupt

            setattr(_processes, name, replacement)
            try:
                with _processes.readers(1):
                    pass
            except KeyboardInterrupt:
                return rchan.workers()

        _processes.start()
        print(interrupted("launch", True), interrupted("rmprocs", False))
        """
    assert output_of(text) == "[1] [1]\n"
