"""Loading shards into one array, or all the arrays of a source, in host or GPU memory."""

import array
import operator
import os
import re
import reprlib
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from . import _native, _tiles
from ._device_array import DeviceArray
from ._errors import Invalid, reword
from ._processes import StrPath, choice, may_add_readers, readers, start
from ._values import as_ndarray

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import Unpack

Source = StrPath | Iterable[StrPath]
Names = str | Iterable[str] | None


class CommonOptions(TypedDict, total=False):
    """The flags of `rchan load` that also go with --all. Sizes are in bytes."""

    format: str
    columns: str | Sequence[str]
    astype: "DTypeLike | Mapping[str, DTypeLike]"
    fill: float | Mapping[str, float]
    keep_order: bool
    workers: int
    tiles_per_worker: int
    smallest_tile: int
    largest_tile: int
    stats: bool
    checksum: bool
    report: dict[str, Any]
    progress: bool
    private_memory: bool
    compat_mode: bool | Literal["auto", "on", "off"]
    gds_threshold: int | str
    task_size: int | str
    read_threads: int
    bounce_buffer_size: int | str
    direct_io: bool | Literal["auto", "on", "off"]
    cufile_stats: bool


class Options(CommonOptions, total=False):
    """The common options, and those that apply only to a load of one array."""

    dataset: str
    dtype: "DTypeLike"
    row_shape: int | Sequence[int]
    offset: int
    rows: slice | range | tuple[int, int]
    tile_rows: int
    out: StrPath


class TileOptions(Options, total=False):
    """The options of a load into "tiles" or "none"."""

    function: Callable[[Any], Any]
    combine: Callable[[Any, Any], Any]


_DESTINATIONS = ("tiles", "array", "none")
_DEVICES = {"auto": 0, "cpu": 1, "gpu": 2, "cuda": 2}
_TILING = ("tile_rows", "tiles_per_worker", "smallest_tile", "largest_tile")
_IO = (
    "compat_mode",
    "gds_threshold",
    "task_size",
    "read_threads",
    "bounce_buffer_size",
    "direct_io",
    "cufile_stats",
)


# Starting a Python worker takes about as long as decoding this many bytes. So a load that starts
# workers unasked starts at most one for each such amount.
_BYTES_PER_DECODER = 64 << 20


def _dtype_text(dtype: Any) -> str | None:
    if dtype is None or isinstance(dtype, str):
        return dtype
    import numpy as np

    given = np.dtype(dtype)
    if given.names:
        return repr(given.descr)
    return str(given.str if given.type.__module__ == "numpy" else given.name)


def _astype_text(astype: Any) -> str | None:
    if type(astype).__module__ == "torch":
        return str(astype).removeprefix("torch.")
    try:
        return _dtype_text(astype)
    except (TypeError, ValueError):
        raise Invalid(
            f"astype is a dtype, or a dict of them by name, not {reprlib.repr(astype)}"
        ) from None


def _fill_text(fill: Any) -> str:
    number = fill.item() if getattr(fill, "ndim", None) == 0 else fill
    if not isinstance(number, int | float):
        raise Invalid(
            f"fill is a number or a bool, or a dict of them by name, not {reprlib.repr(fill)}"
        )
    return str(int(number)) if isinstance(number, int) else repr(float(number))


def _by_name(options: dict[str, Any], option: str) -> list[tuple[str | None, Any]]:
    """Returns an option's values with their names. A lone value has the name None."""
    given = options.get(option)
    pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
    for name, _ in pairs:
        if not isinstance(name, str | None):
            raise Invalid(f"each key of {option} is a name or a glob, not {reprlib.repr(name)}")
    return [(name, value) for name, value in pairs if value is not None]


def _conversions(options: dict[str, Any]) -> tuple[tuple[str | None, str | None, str | None], ...]:
    """Returns astype and fill as triples of a name, a dtype and a fill."""
    return (
        *((name, _astype_text(it), None) for name, it in _by_name(options, "astype")),
        *((name, None, _fill_text(it)) for name, it in _by_name(options, "fill")),
    )


def _open(
    source: Source, options: dict[str, Any], names: list[bytes] | EllipsisType | None
) -> tuple[_native.Handle, int, int]:
    """Returns the source's handle, its number of rows, and the bytes in each row."""
    paths = [source] if isinstance(source, str | bytes | os.PathLike) else source
    columns, row_shape = options.get("columns"), options.get("row_shape", ())
    handle, row_count, row_bytes, warning = _native.source_open(
        [os.fsencode(it) for it in paths],
        options.get("format"),
        options.get("dataset"),
        columns if columns is None or isinstance(columns, str) else ",".join(map(str, columns)),
        _dtype_text(options.get("dtype")),
        array.array("q", [row_shape] if isinstance(row_shape, int) else row_shape).tobytes(),
        options.get("offset", 0),
        names,
        options.get("keep_order", False),
        _conversions(options),
    )
    for line in warning.splitlines():
        warnings.warn(reword(line), stacklevel=4)
    return handle, row_count, row_bytes


def _rows(rows: slice | range | tuple[int, int], count: int) -> tuple[int, int]:
    if isinstance(rows, tuple | list) and len(rows) == 2 and bool not in map(type, rows):
        with suppress(TypeError):
            return operator.index(rows[0]), operator.index(rows[1])
    chosen = range(count)[rows] if isinstance(rows, slice) else rows
    if not isinstance(chosen, range) or chosen.step != 1:
        raise Invalid(
            f"rows is a slice or a range with no step, or (first, end), not {reprlib.repr(rows)}; "
            "to pick rows, load a range that has them all, and index the result"
        )
    return chosen.start, max(chosen.start, chosen.stop)


def _device(device: object) -> tuple[int, int]:
    """Returns the kind of device and the GPU's number, from a string or a torch.device."""
    if str(device) in _DEVICES:
        return _DEVICES[str(device)], 0
    if numbered := re.fullmatch(r"(?:cuda|gpu):([0-9]{1,9})", str(device)):
        return _DEVICES["gpu"], int(numbered[1])
    raise Invalid(
        f"device is one of auto, cpu, gpu, or a GPU's number as in cuda:1, not {device!r}"
    )


def _check(options: dict[str, Any], function: str, known: Iterable[str]) -> None:
    for name in options.keys() - known:
        raise TypeError(f"{function} has no option {name}; it has {', '.join(known)}")
    for name in ("offset", "workers", *_TILING):
        if isinstance(options.get(name), str) or options.get(name, 0) < 0:
            raise Invalid(f"{name} is a number from 0 up, not {options[name]!r}")
    if (options.get("stats") or options.get("checksum")) and "report" not in options:
        raise Invalid("stats and checksum go in the report; give a dict as report=")


def _check_destination(into: str, device: object, options: dict[str, Any]) -> None:
    if into == "array" and "function" in options:
        raise Invalid('function= goes with into="tiles" or into="none"')
    if "combine" in options and (into != "none" or "function" not in options):
        raise Invalid('combine= goes with into="none" and function=; Tiles have reduce')
    if not callable(options.get("combine", callable)):
        raise TypeError(f"combine is a callable, not {options['combine']!r}")
    if into != "array" and str(device) not in _DEVICES:
        raise Invalid(
            f'tiles are spread over all the GPUs, so device cannot be {device!r}; give "gpu", and '
            "choose the GPUs with CUDA_VISIBLE_DEVICES"
        )


def _setting(value: object) -> str:
    return "on" if value is True else "off" if value is False else str(value)


def _load(
    source: Source, device: object, options: dict[str, Any], names: list[bytes] | None
) -> dict[str, Any]:
    """Loads the arrays that match `names`, or all of them if it is an empty list.

    If `names` is None, the source is loaded as one array, which is returned under the name "".
    """
    options = {name: value for name, value in options.items() if value is not None}
    if names is None:
        _check(options, "load", ["into", *TileOptions.__annotations__])
    elif "into" in options:
        raise Invalid("load_all has no into=; for the tiles of one array, use load with dataset=")
    else:
        _check(options, "load_all", CommonOptions.__annotations__)
    into = options.get("into", "array")
    if device is None:
        device = "cpu" if into == "array" else "auto"
    place = _device(device)
    destination = choice("into", into, _DESTINATIONS)
    _check_destination(into, device, options)
    start()
    handle, row_count, row_bytes = _open(source, options, names)
    first, end = _rows(options.get("rows", slice(None)), row_count)
    call = _tiles.new_call(options["function"], first) if "function" in options else None
    request: tuple[Any, ...] = (
        handle,
        (destination, call),
        place,
        (first, end),
        tuple(options.get(name, 0) for name in _TILING),
        [(name, _setting(options[name])) for name in _IO if name in options],
        options.get("stats", False),
        options.get("checksum", False),
        options.get("private_memory", False),
        options.get("progress", os.isatty(2)),
        "report" in options,
        *([os.fsencode(options["out"])] if "out" in options else []),
    )
    if into != "array":
        return {"": _tiles.load_tiles(request, call, first, options)}
    workers = options.get("workers", 0)
    most_decoders = (end - first) * row_bytes // _BYTES_PER_DECODER
    if "workers" not in options and most_decoders and may_add_readers():
        workers = min(_native.suitable_workers(*request), most_decoders)
    with readers(workers):
        tensors, report = _native.load(*request)
    options.get("report", {}).update(report or {})
    return {
        name: as_ndarray(data, dtype, shape)
        if gpu is None
        else DeviceArray(data, dtype, shape, gpu)
        for name, data, dtype, shape, gpu in tensors
    }


@overload
def load(
    source: Source, device: str = ..., *, into: Literal["tiles"], **options: "Unpack[TileOptions]"
) -> _tiles.Tiles: ...
@overload
def load(
    source: Source, device: str = ..., *, into: Literal["none"], **options: "Unpack[TileOptions]"
) -> Any: ...
@overload
def load(
    source: Source,
    device: Literal["cpu"] = ...,
    *,
    into: Literal["array"] = ...,
    **options: "Unpack[Options]",
) -> "NDArray[Any]": ...
@overload
def load(
    source: Source,
    device: Literal["gpu", "cuda"],
    *,
    into: Literal["array"] = ...,
    **options: "Unpack[Options]",
) -> DeviceArray: ...
@overload
def load(
    source: Source, device: str, *, into: Literal["array"] = ..., **options: "Unpack[Options]"
) -> "NDArray[Any] | DeviceArray": ...


def load(source: Source, device: str | None = None, **options: Any) -> Any:
    """Reads the shards in some files, folders or globs into one array, with no further copy.

    `device` is "cpu", "gpu", "cuda:1" or "auto". The default is "cpu" for an array, and "auto" for
    tiles. The options are the flags of `rchan load`, and None gives an option its default. A list
    in alphabetical order is sorted by the numbers in its names, with a warning if that changes it,
    unless `keep_order` is true.

    `astype` converts the values as they are read, and `fill` replaces a table's nulls. Each is one
    value, or a dict whose keys are names or globs of arrays or columns.

    This process's threads read the shards, and so do any workers that the cluster has. With
    `workers=N`, more are started for this load until there are N. If `report` is a dict, it is
    filled with what --json would print. A progress bar is shown if stderr is a terminal, unless
    `progress` says otherwise. An array in host memory is shared with forked children, unless
    `private_memory` is true, which also makes the load faster.

    With `into="tiles"` the rows stay on the workers that read them, and the result is a Tiles. With
    `into="none"` each tile is dropped after `function(tile)`, so the data need not fit in memory.
    The result is then the list of the function's results in tile order, or what `combine` makes of
    them from left to right, or None if there is no function. Both start workers if there are none.
    """
    return _load(source, device, options, None)[""]


@overload
def load_all(
    source: Source,
    names: Names = ...,
    device: Literal["cpu"] = ...,
    **options: "Unpack[CommonOptions]",
) -> "dict[str, NDArray[Any]]": ...
@overload
def load_all(
    source: Source,
    names: Names = ...,
    *,
    device: Literal["gpu", "cuda"],
    **options: "Unpack[CommonOptions]",
) -> dict[str, DeviceArray]: ...
@overload
def load_all(
    source: Source, names: Names = ..., device: str = ..., **options: "Unpack[CommonOptions]"
) -> "dict[str, NDArray[Any] | DeviceArray]": ...


def load_all(source: Source, names: Names = None, device: str = "cpu", **options: Any) -> Any:
    """Reads all the arrays of some files, or all the columns of a table, and gives them by name.

    The source may be a checkpoint's folder or its index. `names`, or `columns`, is a name or a
    glob, or a list of them, and each must match an array. `device` and the options are as for
    `load`.
    """
    if (columns := options.pop("columns", None)) is not None:
        if names is not None:
            raise Invalid("columns is another word for names; give only one of them")
        names = columns
    chosen = [] if names is None else [names] if isinstance(names, str) else list(names)
    if names is not None and not chosen:
        raise Invalid("names is empty; leave it out to load all the arrays")
    return _load(source, device, options, [os.fsencode(name) for name in chosen])
