"""Converts NumPy arrays, channels and futures to and from handles, for the native module.

NumPy is slow to import, so it is imported only when an array is first needed.
"""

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
    npy_format: Any = np.lib.format  # Only some releases of NumPy have type hints for it.
    found: np.dtype[Any] = npy_format.descr_to_dtype(fields or dtype)
    return found


# Structured dtypes must not use this cache, because a user can change their field names in place.
_plain_dtype = functools.lru_cache(_numpy_dtype)


def as_ndarray(buffer: _native.Handle, dtype: str, shape: Sequence[int]) -> "NDArray[Any]":
    import numpy as np

    element = _numpy_dtype(dtype) if dtype.startswith("[") else _plain_dtype(dtype)
    return np.ndarray(shape, element, cast("memoryview", buffer))  # A Handle is a buffer.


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


def simplify(obj: object) -> object:
    """Turns an object that the native module cannot send into a handle or a number that it can."""
    if isinstance(obj, Channel | Future):
        return obj._handle
    if np := sys.modules.get("numpy"):
        if type(obj) in (np.ndarray, np.memmap):
            return _copy_array(np.asarray(obj))
        if isinstance(obj, np.generic) and obj.dtype.char in "?bBhHiIlLqQef":
            return obj.item()
    raise TypeError(
        f"rchan cannot send a {type(obj).__name__}; values are None, bool, int, float, str, "
        "bytes, lists, dicts, NumPy arrays and handles"
    )


def wrap(kind: str, handle: _native.Handle, dtype: str = "", shape: Sequence[int] = ()) -> object:
    """Makes the Python object for a handle that has arrived in a value."""
    if kind == "array":
        return as_ndarray(handle, dtype, shape)
    return Channel._of(handle) if kind == "channel" else Future._of(handle)
