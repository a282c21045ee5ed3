"""Rows that stay on the workers as tiles, and the functions that run on tiles.

C runs one tile function for all of Python's. Its arguments are a call: [key, payload], where
the payload has the user's function and arguments. A load sends its call once to each worker. A map
sends one for each tile, so it sends the payload ahead, by itself. A worker unpickles the payload at
its first tile, and keeps it under the key until the caller says that the call has ended.
"""

import functools
import itertools
import math
import operator
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, SupportsIndex

from . import _forks, _native, _worker
from ._calls import _pickle, pack_function, unpack_function
from ._device_array import DeviceArray
from ._errors import Died, Error, Invalid, NotFound
from ._processes import has_own_workers, hold_readers, readers, workers
from ._registry import Function, _describe, register_builtin
from ._values import _numpy_dtype, as_ndarray, pickle_with

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import Self

_KEEP_CALL = "(tiles)"


class Tile(NamedTuple):
    """Which tile a function has been given."""

    index: int  # type: ignore[assignment]
    rows: range


# On a worker.

_current: ContextVar[Tile] = ContextVar("rchan.current_tile")
_payloads: dict[bytes, list[Any]] = {}  # These two are keyed by a call's key.
_unpacked: dict[bytes, tuple[Any, ...]] = {}


def current_tile() -> Tile:
    """The `index` and the `rows` of the tile that this thread's function has been given.

    Row 0 is the first row that was loaded.
    """
    if (tile := _current.get(None)) is None:
        raise Invalid("current_tile is for a function that load or Tiles.map is running on a tile")
    return tile


def _keep_call(call: list[Any]) -> None:
    """Keeps a call's payload or, if that is None, forgets the call."""
    key, payload = call
    if payload:
        _payloads[key] = payload
    else:
        _payloads.pop(key, None)
        _unpacked.pop(key, None)


@functools.cache
def _result_pickler() -> Any:
    """Gives a Pickler class that copies a DeviceArray to the host."""
    from . import _pickles

    class Pickler(_pickles.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if type(obj) is DeviceArray:
                return _pickles._same, (obj.__array__(),)
            return super().reducer_override(obj)

    return Pickler


@contextmanager
def _interruptible() -> Iterator[None]:
    """The caller waits for the tiles that have begun, so Ctrl-C must reach their functions."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not _worker.ignore_interrupt:
        yield
        return
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _worker.ignore_interrupt)


def _refuse_after_interrupt() -> NoReturn:
    raise KeyboardInterrupt


def _run_on_tile(call: _native.Handle) -> object:
    from . import _pickles

    key = _native.value_at(call, 0)
    if key not in _unpacked:
        packed, arguments, origin = _payloads.get(key) or _native.value_at(call, 1)
        _unpacked[key] = unpack_function(packed), *_pickles.loads(arguments), origin
    use, args, kwargs, origin = _unpacked[key]
    index, first, (_, data, dtype, shape, gpu) = _native.running_tile()
    tile = as_ndarray(data, dtype, shape) if gpu is None else DeviceArray(data, dtype, shape, gpu)
    token = _current.set(Tile(index, range(first - origin, first - origin + shape[0])))
    try:
        with use() as function, _interruptible():
            result = function(tile, *args, **kwargs)
    except KeyboardInterrupt:  # The next tile may start before the caller has cancelled it.
        _unpacked[key] = _refuse_after_interrupt, (), {}, origin
        raise
    finally:
        _current.reset(token)
    return pickle_with(_result_pickler()().pickled, result)


register_builtin(_KEEP_CALL, _keep_call)
_native.register_tile_function(None, _run_on_tile, _describe, _forks.end_child, True)


# In the caller.


def new_call(function: Function, origin: int, /, *args: object, **kwargs: object) -> list[Any]:
    """Gives [key, payload]. `origin` is the source's row that is the first to be loaded."""
    from . import _pickles

    if not callable(function):
        raise TypeError(f"a callable is wanted, not {function!r}")
    packed = _pickle(function) if _worker.lacks_script() else pack_function(function)
    return [os.urandom(16), [packed, pickle_with(_pickles.dumps, (args, kwargs)), origin]]


def _send_payload(call: list[Any], ids: Iterable[int]) -> None:
    """A dead worker is left for the map to report."""
    futures = []
    for worker in ids:
        with suppress(Died, NotFound):
            futures.append(_native.remotecall(worker, _KEEP_CALL, call))
    for future in futures:
        with suppress(Died):
            _native.fetch(future, None)


def _end_call(call: list[Any], ids: Iterable[int]) -> None:
    for worker in ids:
        with suppress(Error):
            _native.remote_do(worker, _KEEP_CALL, [call[0], None])


def _unpickle(results: Iterable[list[Any]]) -> list[Any]:
    from . import _pickles

    return [_pickles.loads(it) for it in results]


def _reduce(combine: Callable[[Any, Any], Any], results: list[Any]) -> Any:
    if not results:
        raise Invalid("there are no rows, and so no results to combine")
    return functools.reduce(combine, results)


class Tiles:
    """The rows of `load(..., into="tiles")`, which are in the memory of the workers that read them.

    `shape`, `dtype`, len() and slices are those of the whole array. `device` is "cpu" or "gpu". For
    each tile, `ranges` has its rows, `workers` the process that holds it, and `results` what the
    load's `function` returned, if there was one.

    Closing or dropping it frees the rows, and removes the workers that were started for it.
    """

    def __init__(
        self, loaded: "_native.LoadedTiles", origin: int, results: list[Any] | None
    ) -> None:
        dataset, self._dtype, self.shape, is_on_gpus, tiles = loaded
        starts = itertools.accumulate((rows for rows, _, _ in tiles), initial=0)
        self.ranges = tuple(itertools.starmap(range, itertools.pairwise(starts)))
        self.workers = tuple(worker for _, worker, _ in tiles)
        self.device = "gpu" if is_on_gpus else "cpu"
        self.results = results
        self._origin = origin
        self._open = [dataset]  # It is empty once closed.
        self._release = weakref.finalize(self, self._free, self._open, hold_readers())
        self._release.atexit = False

    @staticmethod
    def _free(datasets: list[_native.Handle], release_workers: Callable[[], None]) -> None:
        datasets.clear()
        release_workers()

    def _dataset(self) -> _native.Handle:
        for dataset in self._open:
            return dataset
        raise Invalid("these tiles have been closed")

    def __repr__(self) -> str:
        state = f"in {len(self.ranges)} tiles on {self.device}" if self._open else "closed"
        return f"<rchan.Tiles {self.shape} {self._dtype}, {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("only the process that loaded Tiles can use them")

    @property
    def dtype(self) -> Any:
        """The dtype of the arrays that a function gets, which for a DeviceArray is a name."""
        return self._dtype if self.device == "gpu" else _numpy_dtype(self._dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | range) -> Any:
        """Copies a row, or consecutive rows, into a NumPy array."""
        import numpy as np

        if isinstance(rows, range):
            chosen = rows
        elif isinstance(rows, slice):
            chosen = range(len(self))[rows]
        elif not isinstance(rows, SupportsIndex):
            raise TypeError("Tiles take a row or a slice; copy a range of rows, and index that")
        elif -len(self) <= (row := operator.index(rows)) < len(self):
            return self[row : row + 1 or None][0]
        else:
            raise IndexError(f"row {row} is not among the {len(self)} rows")
        if chosen.step != 1:
            raise Invalid("a slice of Tiles has no step; copy a range of rows, and index that")
        shape, dtype = (len(chosen), *self.shape[1:]), _numpy_dtype(self._dtype)
        data = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
        _native.tiles_read(self._dataset(), chosen.start, chosen.start + len(chosen), data)
        return np.ndarray(shape, dtype, data)

    def __array__(
        self, dtype: "DTypeLike | None" = None, copy: bool | None = None
    ) -> "NDArray[Any]":
        if copy is False:
            raise ValueError("Tiles are on the workers, so NumPy can have only a copy of them")
        rows: NDArray[Any] = self[:]
        return rows if dtype is None else rows.astype(dtype, copy=False)

    def map(self, function: Function, /, *args: object, **kwargs: object) -> list[Any]:
        """Calls `function(tile, *args, **kwargs)` where each tile is. Lists the results in order.

        The tile is a NumPy array or a DeviceArray over the tile's own memory, so changes to it
        stay. Raises Failed if the function raises, and Died if a worker has died with its tiles.
        """
        self._dataset()
        call, holders = new_call(function, self._origin, *args, **kwargs), {*self.workers}
        try:
            _send_payload(call, holders)
            return _unpickle(_native.tiles_map(self._dataset(), [call[0], None]))
        finally:
            _end_call(call, holders)

    def reduce(
        self,
        function: Function,
        combine: Callable[[Any, Any], Any],
        /,
        *args: object,
        **kwargs: object,
    ) -> Any:
        """Works as `map` does, and then combines the results from left to right, here."""
        if not callable(combine):
            raise TypeError(f"combine is a callable, not {combine!r}")
        return _reduce(combine, self.map(function, *args, **kwargs))

    def close(self) -> None:
        self._release()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load_tiles(
    request: tuple[Any, ...], call: list[Any] | None, origin: int, options: dict[str, Any]
) -> Any:
    """Runs a load into "tiles" or "none", with the arguments of _native.load."""
    count = options.get("workers", 0)
    if "workers" not in options and not has_own_workers():
        count = _native.suitable_workers(*request)
    with readers(count, runs_functions=True):
        try:
            loaded, report = _native.load(*request)
        finally:
            if call:
                _end_call(call, workers())
        options.get("report", {}).update(report or {})
        results = _unpickle(result for _, _, result in loaded[-1]) if call else None
        if options["into"] == "tiles":
            return Tiles(loaded, origin, results)
    return _reduce(options["combine"], results or []) if "combine" in options else results
