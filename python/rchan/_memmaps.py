"""Pickles the arrays of np.memmap by their files, as joblib's backends do.

joblib's users count on that: their tasks write results into such an array.
"""

import mmap
import sys
from typing import Any

from . import _pickles


def _reopen(file: tuple[Any, ...], kind: Any, *layout: Any) -> Any:
    import numpy as np

    shape, dtype, *place = layout
    return np.ndarray.__new__(kind, shape, dtype, np.memmap(*file), *place)


def _reduce(array: Any, np: Any) -> Any:
    """Returns None unless the array is a view of a named file, with no private changes."""
    whole = array
    while not isinstance(base := getattr(whole, "base", None), mmap.mmap | None):
        whole = base
    if base is None or not isinstance(whole, np.memmap) or not whole.filename or whole.mode == "c":
        return None
    mode = "r+" if array.flags.writeable else "r"
    file = whole.filename, "u1", mode, whole.offset, whole.nbytes
    start = array.__array_interface__["data"][0] - whole.__array_interface__["data"][0]
    return _reopen, (file, type(array), array.shape, array.dtype, start, array.strides)


class Pickler(_pickles.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        np = sys.modules.get("numpy")
        if np and type(obj) in (np.ndarray, np.memmap) and obj.size and (it := _reduce(obj, np)):
            return it
        return super().reducer_override(obj)
