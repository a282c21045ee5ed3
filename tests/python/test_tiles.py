"""Loads into "tiles" and "none". This process has no workers, so it holds its own tiles."""

import operator
import os
import signal
import subprocess
import sys
import zlib

import ml_dtypes
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rchan
from support import PATIENCE, TEST_GPU, living_in_session, save, save_uneven, wait_for

KEPT = []


def expect(loaded, array):
    np.testing.assert_array_equal(loaded, array, strict=True)


def load_here(folder, into="tiles", **options):
    return rchan.load(folder, into=into, workers=0, tile_rows=20, **options)


def keep_odd_tiles(tile):
    if rchan.current_tile().index % 2:
        KEPT.append((rchan.current_tile().rows, tile[1:]))
    return tile.ctypes.data


@pytest.mark.parametrize("dtype", ["f4", "M8[s]", [("a", "i2"), ("b", "f8")]])
def test_tiles_are_sliced_as_the_array_is(tmp_path, dtype):
    array = save_uneven(tmp_path, 3, dtype=dtype)[5:70]
    with load_here(tmp_path, rows=slice(5, 70), function=lambda _: rchan.current_tile()) as tiles:
        assert (tiles.shape, tiles.dtype, len(tiles)) == (array.shape, array.dtype, 65)
        assert tiles.ranges == (range(20), range(20, 40), range(40, 60), range(60, 65))
        assert (tiles.device, tiles.workers) == ("cpu", (1,) * 4)
        assert tiles.results == list(enumerate(tiles.ranges))
        for rows in (0, -1, 64, slice(15, 45), slice(-7, 99), slice(9, 3), tiles.ranges[1]):
            expect(tiles[rows], array[rows])
        expect(np.asarray(tiles), array)
        expect(np.concatenate(tiles.map(lambda tile: tile)), array)
        with pytest.raises(IndexError):
            tiles[65]
        with pytest.raises(rchan.Invalid, match="no step"):
            tiles[::2]
        with pytest.raises(TypeError, match="a row or a slice"):
            tiles[:, 0]
        with pytest.raises(rchan.Invalid, match="not a range within"):
            tiles[range(60, 66)]
        with pytest.raises(TypeError, match="only the process that loaded"):
            tiles.map(lambda tile: len(tiles))
    for use in (lambda: tiles[:1], lambda: tiles.map(len)):
        with pytest.raises(rchan.Invalid, match="closed"):
            use()


def test_narrow_floats_and_no_rows(tmp_path):
    array = np.arange(60).astype(ml_dtypes.bfloat16)
    array.tofile(tmp_path / "rows.bin")
    options = {"format": "raw", "dtype": "bfloat16"}
    tiles = load_here(tmp_path / "rows.bin", **options)
    expect(tiles[:], array)
    expect(tiles.map(lambda tile: tile)[1], array[20:40])
    empty = load_here(tmp_path / "rows.bin", rows=(0, 0), **options)
    assert (empty.map(len), empty[:].shape) == ([], (0,))
    with pytest.raises(rchan.Invalid, match="no results to combine"):
        empty.reduce(len, max)


def test_tiles_of_a_table(tmp_path):
    ids = np.arange(50)
    pq.write_table(pa.table({"id": ids, "x": ids / 2}), tmp_path / "0.parquet", row_group_size=15)
    tiles = load_here(tmp_path, columns=["x", "id"], astype="float32")
    expect(np.concatenate(tiles.map(np.copy)), np.stack([ids / 2, ids], 1).astype("f4"))
    expect(load_here(tmp_path, dataset="id")[:], ids)


def test_a_stream_reuses_memory_but_not_what_a_function_keeps(tmp_path):
    array = np.arange(400)
    save(tmp_path, np.split(array, 4))
    assert len(set(load_here(tmp_path, "none", function=lambda tile: tile.ctypes.data))) <= 2
    expect(np.concatenate(load_here(tmp_path, "none", function=lambda tile: tile[:])), array)
    KEPT.clear()
    load_here(tmp_path, "none", function=keep_odd_tiles)
    with load_here(tmp_path) as tiles:
        tiles.map(keep_odd_tiles)
    assert len(KEPT) == 20
    for rows, view in KEPT:
        expect(view, array[rows][1:])


def test_a_stream_combines_in_order_or_only_reports(tmp_path):
    array = save_uneven(tmp_path, 3)
    listed = load_here(tmp_path, "none", function=np.ndarray.tolist, combine=operator.add)
    assert listed == array.tolist()
    report = {}
    assert load_here(tmp_path, "none", checksum=True, report=report) is None
    assert (report["crc32"], report["tiles"]) == (zlib.crc32(array), 4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"into": "list"}, rchan.Invalid, "one of tiles, array, none"),
        ({"function": len}, rchan.Invalid, "function= goes with"),
        ({"into": "none", "combine": max}, rchan.Invalid, "combine= goes with"),
        ({"into": "none", "function": "len"}, TypeError, "a callable is wanted"),
        ({"into": "none", "function": len, "combine": 1}, TypeError, "combine is a callable"),
        ({"into": "tiles", "device": "cuda:0"}, rchan.Invalid, "CUDA_VISIBLE_DEVICES"),
        ({"into": "none", "function": np.nditer, "workers": 0}, rchan.Failed, "cannot send this"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, error, words):
    save_uneven(tmp_path)
    with pytest.raises(error, match=words):
        rchan.load(tmp_path, **options)


def test_what_has_no_tiles(tmp_path):
    with pytest.raises(rchan.Invalid, match="load_all has no into="):
        rchan.load_all(tmp_path, into="tiles")
    with pytest.raises(rchan.Invalid, match="current_tile is for"):
        rchan.current_tile()


def test_a_script_with_no_guard_gets_workers_for_as_long_as_it_has_tiles(tmp_path, output_of):
    save(tmp_path, np.split(np.arange(100), 4))
    script = """
        import functools, os, re, signal, numpy as np

        @rchan.register
        def total(tile, start=0):
            return start + int(tile.sum())

        class Odd(Exception):
            pass

        class Counter:
            calls = 0
            def __call__(self, tile):
                self.calls += 1
                return self.calls

        def fail(tile):
            if rchan.current_tile().index == 3:
                raise Odd(int(tile[0]))

        def die_once(tile):
            if rchan.current_tile().index == 5 and not os.path.exists("died"):
                open("died", "w").close()
                os.kill(os.getpid(), signal.SIGKILL)
            return int(tile[0])

        def raised(kind, words, call, *args):
            try:
                call(*args)
            except kind as error:
                assert re.search(words, str(error), re.S), error
                return error
            raise AssertionError(words)

        load = functools.partial(rchan.load, "*.npy", tile_rows=10)
        tiles = load(into="tiles", workers=2)
        assert rchan.workers() == [2, 3]
        assert tiles.map(lambda tile: rchan.myid()) == list(tiles.workers)
        assert tiles.reduce(total, max, start=1) == 946
        assert rchan.pmap(total, [np.ones(2)]) == [2]
        tiles.map(lambda tile, step: np.add(tile, step[1], out=tile).shape, (0, 100))
        assert tiles[5:95].tolist() == list(range(105, 195))
        assert tiles.map(lambda tile, it: (it, Odd), (1,)) == [((1,), Odd)] * 10
        for _ in range(2):
            assert tiles.map(Counter()) == [
                tiles.workers[: i + 1].count(it) for i, it in enumerate(tiles.workers)
            ]
        for call, first in (tiles.map, 130), (lambda f: load(into="none", function=f), 30):
            cause = raised(rchan.Failed, "on tile 3, on process .*raise Odd", call, fail).__cause__
            assert (type(cause), cause.args) == (Odd, (first,))
        held = lambda: len(rchan._tiles._unpacked) + len(rchan._tiles._payloads)
        assert [rchan.remotecall_fetch(it, held) for it in (2, 3)] == [0, 0]

        other = load(into="tiles", function=die_once, workers=0)
        assert other.results == list(range(0, 100, 10)) and len(rchan.workers()) == 1
        tiles.close()
        assert other[:].tolist() == list(range(100))
        del other
        assert rchan.workers() == [1]

        tiles = load(into="tiles")
        for function in (lambda tile: os._exit(1), len):
            raised(rchan.Died, "tiles are lost, and must be loaded again", tiles.map, function)
        print("done")
        """
    assert output_of(script) == "done\n"


def test_a_worker_that_read_no_tile_stays_as_long_as_the_others(tmp_path, output_of):
    save(tmp_path, [np.arange(100)])
    script = """
        with rchan.load("*.npy", into="tiles", workers=2, tile_rows=100) as tiles:
            print(len(tiles.workers), rchan.workers())
        print(rchan.workers())
        """
    assert output_of(script) == "1 [2, 3]\n[1]\n"


def test_ctrl_c_ends_a_load_or_a_map_and_leaves_nothing(tmp_path):
    """The code is given with -c, so workers cannot have its registered function by name."""
    save(tmp_path, [np.arange(100)])
    code = """if True:
        import os, time, rchan

        @rchan.register
        def slow(tile, name="load"):
            open(f"{name}-{rchan.current_tile().index}", "w").close()
            time.sleep(1000)

        try:
            rchan.load("*.npy", into="none", function=slow, tile_rows=10)
        except KeyboardInterrupt:
            print(rchan.workers(), rchan.gc_owned(1))
        tiles = rchan.load("*.npy", into="tiles", tile_rows=10)
        try:
            tiles.map(slow, "map")
        except KeyboardInterrupt:
            print(sum(tiles.map(len)), rchan.gc_owned(tiles.workers[0]))
        """
    command = [sys.executable, "-c", code]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as script:
        try:
            for name in ("load", "map"):
                wait_for(lambda name=name: any(tmp_path.glob(f"{name}-*")))
                os.killpg(script.pid, signal.SIGINT)
            assert script.communicate(timeout=PATIENCE)[0] == "[1] 0\n100 10\n"
        finally:
            script.kill()
    assert script.returncode == 0
    wait_for(lambda: not living_in_session(script.pid))


def test_tiles_are_spread_over_the_gpus(tmp_path, output_of):
    """On the two fake devices. The first two tiles wait for each other, so both workers read."""
    save(tmp_path, np.split(np.arange(100), 4))
    script = """
        import ctypes, glob, os, time, numpy as np
        gpu = lambda: ctypes.CDLL(os.environ["RCHAN_GPU_PLUGIN"])
        kept = []

        def meet(tile):
            open(f"met-{rchan.myid()}", "w").close()
            while len(glob.glob("met-*")) < 2:
                time.sleep(0.005)

        def place(tile):
            tile.__dlpack__()
            return type(tile), tile.__dlpack_device__()[1], gpu().test_gpu_current()

        def keep(tile):
            kept.append((rchan.current_tile().rows, tile))
            return all(np.asarray(it).tolist() == list(rows) for rows, it in kept)

        with rchan.load("*.npy", into="tiles", tile_rows=10, function=meet) as tiles:
            print(tiles, rchan.workers(), sorted(set(tiles.map(place)), key=str))
            assert tiles[15:85].tolist() == list(range(15, 85))
            assert tiles.map(lambda tile: {"rows": tile})[3]["rows"].tolist() == list(range(30, 40))
            print(rchan.load("*.npy", "gpu", into="none", tile_rows=10, function=keep, combine=min))
        print(rchan.workers())

        rchan.addprocs(1)
        rchan.load("*.npy", "gpu", into="none", tile_rows=10, function=place)
        rchan.load("*.npy", "gpu", into="tiles", tile_rows=10).map(place)
        rchan.gc_owned(4)
        print(rchan.workers(), rchan.remotecall_fetch(4, lambda: gpu().test_gpu_allocated()))
        """
    assert output_of(script, env=TEST_GPU).splitlines() == [
        f"<rchan.Tiles (100,) int64, in 10 tiles on gpu> [2, 3] "
        f"{[(rchan.DeviceArray, it, it) for it in (0, 1)]}",
        "True",
        "[1]",
        "[4] 0",
    ]
