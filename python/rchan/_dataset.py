"""Data sets: arrays that stay in their files, and whose rows are read on demand."""

import array
import fnmatch
import math
import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from . import _native
from ._epoch import Batches, whole_number
from ._errors import Invalid, NotFound, WrongType
from ._load import Names, Source, _check, _device, _open
from ._values import _numpy_dtype

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import Unpack

# Iteration reads about this many bytes at a time.
_RUN_BYTES = 1 << 20


class OpenOptions(TypedDict, total=False):
    """The options of `load` that say what the files hold."""

    format: str
    keep_order: bool
    dataset: str
    columns: str | Sequence[str]
    dtype: "DTypeLike"
    row_shape: int | Sequence[int]
    offset: int
    astype: "DTypeLike | Mapping[str, DTypeLike]"
    fill: float | Mapping[str, float]


class ArrayInfo(NamedTuple):
    """The shape and dtype of one array of a Dataset."""

    shape: tuple[int, ...]
    dtype: "np.dtype[Any]"


class Dataset:
    """Arrays with the same number of rows, which are read from their files when they are indexed.

    Make one with `rchan.open`. Index it as a NumPy array's first axis: with an integer, a slice, a
    list of integers or a boolean mask. The result is a new array, or a dict of them by name.
    Indexing with a name gives the Dataset of that one array.

    `arrays` maps each name to its shape and dtype. A Dataset needs no cluster, can be pickled, and
    can be read by several threads, or in a forked child.
    """

    def __init__(self, table: _native.Handle, is_dict: bool) -> None:
        import numpy as np

        self._table = table
        self._is_dict = is_dict
        self._arrays = {
            name: ArrayInfo(shape, _numpy_dtype(dtype))
            for name, dtype, shape in _native.table_arrays(table)
        }
        self._rows = [(shape[1:], dtype) for shape, dtype in self._arrays.values()]
        self._length = next(iter(self._arrays.values())).shape[0]
        self._empty = np.empty

    def __getstate__(self) -> tuple[list[Any], bool]:
        return _native.table_pack(self._table), self._is_dict  # The packed table has a version.

    def __setstate__(self, state: tuple[list[Any], bool]) -> None:
        Dataset.__init__(self, _native.table_unpack(state[0]), state[1])

    def __repr__(self) -> str:
        parts = [
            f"{name + ': ' if self._is_dict else ''}{shape} {dtype}"
            for name, (shape, dtype) in self._arrays.items()
        ]
        if len(parts) > 10:
            parts[8:] = [f"and {len(parts) - 8} more"]
        return f"<rchan.Dataset {', '.join(parts)}>"

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: object) -> bool:
        """Whether there is an array of this name. Without this, `in` would read every row."""
        if not isinstance(name, str):
            raise TypeError(f"`in` looks for an array's name in a Dataset, not {name!r}")
        return name in self._arrays

    @property
    def arrays(self) -> Mapping[str, ArrayInfo]:
        """The shape and dtype of each array, by name. An array that has no name is under ""."""
        return MappingProxyType(self._arrays)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the Dataset's only array."""
        return self._only_array("shape").shape

    @property
    def dtype(self) -> "np.dtype[Any]":
        """The dtype of the Dataset's only array."""
        return self._only_array("dtype").dtype

    def _only_array(self, wanted: str) -> ArrayInfo:
        if len(self._arrays) > 1:
            raise AttributeError(
                f"this Dataset has {len(self._arrays)} arrays; use .arrays[name].{wanted}"
            )
        return next(iter(self._arrays.values()))

    def _item(self, arrays: Sequence[Any]) -> Any:
        """Turns one value for each array, in the table's order, into an item or a batch."""
        return dict(zip(self._arrays, arrays, strict=True)) if self._is_dict else arrays[0]

    def _new_arrays(self, shape: tuple[int, ...]) -> "list[NDArray[Any]]":
        return [self._empty(shape + row, dtype) for row, dtype in self._rows]

    def _read(self, first: int, end: int) -> "list[NDArray[Any]]":
        arrays = self._new_arrays((end - first,))
        _native.table_read(self._table, first, end, arrays)
        return arrays

    def _out_of_range(self, row: object) -> IndexError:
        return IndexError(f"row {row} is out of range for a Dataset of {self._length} rows")

    def _take(self, index: Any) -> "list[NDArray[Any]]":
        import numpy as np

        rows = np.asarray(index)
        if rows.dtype == bool:
            if rows.shape != (self._length,):
                raise IndexError(f"a mask needs the shape ({self._length},), not {rows.shape}")
            rows = np.flatnonzero(rows)
        elif rows.size:
            if rows.dtype.kind not in "iu":
                raise IndexError(
                    "a Dataset's index is an integer, a slice, a list of integers, a mask or a "
                    f"name, not {rows.dtype if rows.ndim else type(index).__name__}"
                )
            lowest, highest = int(rows.min()), int(rows.max())
            if lowest < -self._length or highest >= self._length:
                raise self._out_of_range(highest if highest >= self._length else lowest)
            if lowest < 0:
                rows = rows.astype(np.int64) % self._length
        arrays = self._new_arrays(rows.shape)
        _native.table_take(self._table, np.ascontiguousarray(rows, np.int64), arrays)
        return arrays

    def _column(self, name: str) -> "Dataset":
        if name not in self._arrays:
            raise KeyError(f"this Dataset has no array {name!r}; it has {list(self._arrays)}")
        return _select([(self, list(self._arrays).index(name), name)], is_dict=False)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            first, end, step = index.indices(self._length)
            if step == 1:
                return self._item(self._read(first, max(first, end)))
            import numpy as np

            return self._item(self._take(np.arange(first, end, step)))
        if isinstance(index, str):
            return self._column(index)
        if isinstance(index, tuple):
            raise IndexError(
                "a Dataset is indexed only by rows; give a list of rows, or index the result, as "
                "in data[:10][:, 0]"
            )
        if type(index) is not int:
            if index is Ellipsis:
                return self[:]
            if not _is_one_row(index):
                return self._item(self._take(index))
            index = operator.index(index)
        row = index + self._length if index < 0 else index
        if not 0 <= row < self._length:
            raise self._out_of_range(index)
        arrays = self._new_arrays(())
        _native.table_read(self._table, row, row + 1, arrays)
        return self._item([it if it.ndim else it[()] for it in arrays])

    def _items(self, arrays: "list[NDArray[Any]]") -> Iterator[Any]:
        """Each row is copied, so that an item that is kept does not keep the others' memory."""
        columns = [(row.copy() for row in it) if it.ndim > 1 else it for it in arrays]
        return map(self._item, zip(*columns, strict=True))

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Returns a list of items. torch's DataLoader calls this to read a batch at once."""
        return list(self._items(self._take(indices)))

    def __iter__(self) -> Iterator[Any]:
        row_bytes = sum(math.prod(row) * dtype.itemsize for row, dtype in self._rows)
        run = max(_RUN_BYTES // max(row_bytes, 1), 1)
        for first in range(0, self._length, run):
            yield from self._items(self._read(first, min(first + run, self._length)))

    def batches(
        self,
        size: int,
        shuffle: bool = False,
        *,
        seed: int = 0,
        epoch: int = 0,
        rank: int = 0,
        world: int = 1,
        start: int = 0,
        drop_last: bool = False,
        device: str = "cpu",
        window: int | None = None,
        threads: int | None = None,
    ) -> Batches:
        """Gives one epoch of batches of `size` rows, which threads read ahead.

        Over all `world` ranks each row comes once, and every rank gets the same number of batches.
        A rank's last two may be short, unless `drop_last` leaves out rows so that all are full.

        A shuffle takes blocks of rows in a random order, and mixes `window` rows at a time, which
        is also about how many are in memory. The order depends only on the files and on the
        arguments other than `device` and `threads`, so `start` resumes at that batch.
        """
        request = (
            whole_number("size", size, 1),
            shuffle,
            drop_last,
            whole_number("seed", seed, bits=64),
            whole_number("epoch", epoch, bits=64),
            whole_number("rank", rank, bits=31),
            whole_number("world", world, 1, bits=31),
            0 if window is None else whole_number("window", window, 1),
            _device(device),
            0 if threads is None else whole_number("threads", threads, 1, bits=31),
        )
        batches = Batches(self, request, whole_number("start", start))
        if shuffle and window is None:
            batches._warn_if_poorly_mixed(world)
        return batches

    def __array__(
        self, dtype: "DTypeLike | None" = None, copy: bool | None = None
    ) -> "NDArray[Any]":
        if self._is_dict:
            raise TypeError("this Dataset gives dicts; choose one array, as in data[name]")
        if copy is False:
            raise ValueError("a Dataset is in files, so NumPy can have only a copy of it")
        whole = self._read(0, self._length)[0]
        return whole if dtype is None else whole.astype(dtype, copy=False)


def _is_one_row(index: Any) -> bool:
    """A bool is a mask, and a tensor of one element is a list, although both have __index__."""
    if isinstance(index, bool) or getattr(index, "ndim", None):
        return False
    try:
        operator.index(index)
    except TypeError:
        return False
    return True


def _select(choices: list[tuple[Dataset, int, str]], *, is_dict: bool) -> Dataset:
    """Makes a Dataset from others. Each choice is a Dataset, an array's index and its new name."""
    table = _native.table_select(
        [data._table for data, _, _ in choices],
        array.array("Q", [index for _, index, _ in choices]).tobytes(),
        [os.fsencode(name) for _, _, name in choices],
    )
    return Dataset(table, is_dict)


def _position(name: str, patterns: list[str]) -> int:
    """Returns the index of the pattern that names an array exactly, or else of the first match."""
    plain = [pattern.removeprefix("/") for pattern in patterns]
    if name in plain:
        return plain.index(name)
    return next((i for i, it in enumerate(plain) if fnmatch.fnmatchcase(name, it)), len(plain))


def _open_files(source: Source, names: list[str] | None, options: dict[str, Any]) -> Dataset:
    wanted = ... if names is None else [os.fsencode(name) for name in names]
    try:
        handle = _open(source, options, wanted)[0]
    except Invalid as error:
        problem, is_unnamed, _ = str(error).partition("holds one array with no name")
        if not is_unnamed or names is None:
            raise
        raise Invalid(f"{problem}has no named arrays; leave out names") from None
    data = Dataset(_native.table_new(handle), is_dict=True)
    if names is None:
        data._is_dict = len(data.arrays) > 1
        return data
    choices = [(data, index, name) for index, name in enumerate(data.arrays)]
    return _select(sorted(choices, key=lambda it: _position(it[2], names)), is_dict=True)


def _options_for(key: str, options: dict[str, Any]) -> dict[str, Any]:
    """Replaces a dict of astype or fill by its value for one key, which a glob may match."""
    own = dict(options)
    for option in ("astype", "fill"):
        if isinstance(by_name := own.get(option), Mapping):
            del own[option]
            globs = [it for it in by_name if it is not None and fnmatch.fnmatchcase(key, it)]
            best = key if key in by_name else max(globs, key=len, default=None)
            if by_name.get(best) is not None:
                own[option] = by_name[best] if best is None else {"*": by_name[best]}
    return own


def _check_keys(sources: Mapping[str, Any], options: dict[str, Any]) -> None:
    if not sources or not all(isinstance(key, str) for key in sources):
        raise Invalid("a dict of sources needs one or more keys, which are strings")
    for option in ("astype", "fill"):
        by_name = options.get(option)
        for name in by_name if isinstance(by_name, Mapping) else ():
            if name is not None and name not in sources and not fnmatch.filter(sources, name):
                raise NotFound(f"{option} names {name!r}, but the sources are {list(sources)}")


def open(
    source: Source | Mapping[str, Source | Dataset],
    names: Names = None,
    **options: "Unpack[OpenOptions]",
) -> Dataset:
    """Reads the headers of some files, folders or globs, and gives a Dataset of their rows.

    Files with named arrays or columns give all of them, or those that match `names`, which is a
    name or a glob, or a list of them. Other files give their one array, as do the options `dataset`
    and `columns`. The options are as for `load`.

    The source may also be a dict, such as {"x": "x_*.npy", "y": "y_*.npy"}. Each value is a source
    or a Dataset that has one array, and their lengths must agree.

    An item is a dict, unless there is one array and neither `names` nor a dict was given.
    """
    given = {name: value for name, value in options.items() if value is not None}
    _check(given, "open", OpenOptions.__annotations__)
    chosen = None if names is None else [names] if isinstance(names, str) else list(names)
    if chosen == []:
        raise Invalid("names is empty; leave it out to open all the arrays")
    if chosen and given.keys() & {"dataset", "columns"}:
        raise Invalid("names does not go with dataset or columns, which give one array")
    if not isinstance(source, Mapping):
        return _open_files(source, chosen, given)
    if chosen:
        raise Invalid("names does not go with a dict of sources, whose keys are the names")
    _check_keys(source, given)
    choices = []
    for key, value in source.items():
        own = _options_for(key, given)
        if isinstance(value, Dataset) and own.keys() & {"astype", "fill"}:
            raise Invalid(f"{key!r} is open already; give astype and fill when you open it")
        data = value if isinstance(value, Dataset) else _open_files(value, None, own)
        if len(data.arrays) > 1:
            raise WrongType(
                f"{key!r} has the arrays {list(data.arrays)}; choose one, as in "
                "rchan.open(source, name), and put that in the dict"
            )
        choices.append((data, 0, key))
    return _select(choices, is_dict=True)
