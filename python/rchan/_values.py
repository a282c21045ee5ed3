"""Converts arrays, handles and objects that must be pickled, for the native module.

NumPy and cloudpickle are slow to import, so each is imported only when it is first needed.
"""

import array
import ast
import functools
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from . import _native, _shared
from ._channels import Channel, Future
from ._errors import Unsupported

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

NARROW_FLOATS = ("bfloat16", "float8_")

# Journals store pickles, so a change to their form needs a new number.
PICKLE_FORMAT = 1


def _numpy_dtype(dtype: str) -> "np.dtype[Any]":
    import numpy as np

    if dtype.startswith(NARROW_FLOATS):
        try:
            import ml_dtypes  # noqa: F401
        except ImportError as error:
            raise TypeError(f"NumPy has no {dtype}; pip install ml_dtypes") from error
    fields = ast.literal_eval(dtype) if dtype.startswith("[") else None
    npy_format: Any = np.lib.format  # Only some releases of NumPy have type hints for it.
    found: np.dtype[Any] = npy_format.descr_to_dtype(fields or dtype)
    return found


# Structured dtypes must not use this cache, because a user can change their field names in place.
_plain_dtype = functools.lru_cache(_numpy_dtype)


def as_ndarray(buffer: _native.Handle, dtype: str, shape: Sequence[int]) -> "NDArray[Any]":
    import numpy as np

    element = _numpy_dtype(dtype) if dtype.startswith("[") else _plain_dtype(dtype)
    return np.ndarray(shape, element, cast("memoryview", buffer))  # A Handle is a buffer.


def _copy_array(source: "NDArray[Any]") -> object:
    dtype = source.dtype
    if dtype.type.__module__ == "numpy" and not dtype.hasobject and not dtype.names:
        name = dtype.str
    elif dtype.type.__name__.startswith(NARROW_FLOATS) and dtype.isnative:
        name = dtype.type.__name__
    else:
        return NotImplemented
    copy = _native.array_new(name, array.array("q", source.shape).tobytes())
    as_ndarray(copy, name, source.shape)[...] = source
    return copy


def simplify(obj: Any) -> object:
    """Turns an object into a handle or a number. Gives NotImplemented if it must be pickled."""
    if isinstance(obj, Channel | Future) or getattr(type(obj), "_is_rchan_handle", False):
        return obj._handle
    if np := sys.modules.get("numpy"):
        if type(obj) in (np.ndarray, np.memmap):
            if obj.base is not None and _shared.reduce(obj):
                return _shared.handle_of(obj) or NotImplemented  # A pickle keeps a view shared.
            return _copy_array(np.asarray(obj))
        if isinstance(obj, np.generic) and obj.dtype.char in "?bBhHiIlLqQef":
            return obj.item()
    if isinstance(obj, _shared.UnmappedSharedArray):
        return _shared.handle_of(obj) or NotImplemented
    return NotImplemented


def wrap(kind: str, handle: _native.Handle, dtype: str = "", shape: Sequence[int] = ()) -> object:
    """Makes the Python object for a handle that has arrived in a value."""
    if kind == "array":
        return as_ndarray(handle, dtype, shape)
    if kind == "shared_array":
        return _shared.wrap(handle)
    return Channel._of(handle) if kind == "channel" else Future._of(handle)


def pickle_with(dumps: Callable[[Any], list[Any]], obj: object) -> list[Any]:
    try:
        return dumps(obj)
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        raise TypeError(f"rchan cannot send this {type(obj).__name__}: {error}") from error


def to_pickle(obj: object) -> list[Any]:
    from . import _pickles

    return [PICKLE_FORMAT, *pickle_with(_pickles.dumps, obj)]


def from_pickle(pickled: Any) -> Any:
    """A pickle has bytes, which JSON lacks, so text that the shell has put is never unpickled."""
    if type(pickled) is not list or [*map(type, pickled[:2])] != [int, bytes]:
        return {"rchan.pickle": pickled}
    if pickled[0] != PICKLE_FORMAT:
        raise Unsupported(
            f"the item is a pickle of format {pickled[0]}, and this version of rchan reads format "
            f"{PICKLE_FORMAT}; upgrade it"
        )
    from . import _pickles

    return _pickles.loads(pickled[1:])
