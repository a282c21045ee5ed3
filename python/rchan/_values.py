"""Arrays and handles as values. NumPy is imported only when an array comes, as it is slow to."""

import array
import ast
import functools
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from . import _native
from ._channels import Channel, Future

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

NARROW_FLOATS = ("bfloat16", "float8_")


def _numpy_dtype(dtype: str) -> "np.dtype[Any]":
    import numpy as np

    if dtype.startswith(NARROW_FLOATS):
        try:
            import ml_dtypes  # noqa: F401
        except ImportError as error:
            raise TypeError(f"NumPy has no {dtype}; pip install ml_dtypes") from error
    fields = ast.literal_eval(dtype) if dtype.startswith("[") else None
    npy_format: Any = np.lib.format  # only some releases of NumPy type it
    found: np.dtype[Any] = npy_format.descr_to_dtype(fields or dtype)
    return found


# A record's dtype is not kept, as its field names can be changed in place.
_plain_dtype = functools.lru_cache(_numpy_dtype)


def as_ndarray(buffer: _native.Handle, dtype: str, shape: Sequence[int]) -> "NDArray[Any]":
    import numpy as np

    element = _numpy_dtype(dtype) if dtype.startswith("[") else _plain_dtype(dtype)
    return np.ndarray(shape, element, cast("memoryview", buffer))  # any buffer will do


def _copy_array(source: "NDArray[Any]") -> _native.Handle:
    dtype = source.dtype
    if dtype.type.__module__ == "numpy" and not dtype.hasobject and not dtype.names:
        name = dtype.str
    elif dtype.type.__name__.startswith(NARROW_FLOATS) and dtype.isnative:
        name = dtype.type.__name__
    else:
        raise TypeError(f"rchan cannot send an array of {dtype}")
    copy = _native.array_new(name, array.array("q", source.shape).tobytes())
    as_ndarray(copy, name, source.shape)[...] = source
    return copy


def simplify(thing: object) -> object:
    """For an object that is none of Python's own values."""
    if isinstance(thing, Channel | Future):
        return thing._handle
    if np := sys.modules.get("numpy"):
        if type(thing) in (np.ndarray, np.memmap):
            return _copy_array(np.asarray(thing))
        if isinstance(thing, np.generic) and thing.dtype.char in "?bBhHiIlLqQef":
            return thing.item()
    raise TypeError(
        f"rchan cannot send a {type(thing).__name__}; values are None, bool, int, float, str, "
        "bytes, lists, dicts, NumPy arrays and handles"
    )


def wrap(kind: str, handle: _native.Handle, dtype: str = "", shape: Sequence[int] = ()) -> object:
    if kind == "array":
        return as_ndarray(handle, dtype, shape)
    return Channel._of(handle) if kind == "channel" else Future._of(handle)
