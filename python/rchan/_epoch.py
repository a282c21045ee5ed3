"""One rank's epoch over a data set, as an iterator of batches."""

import operator
import threading
import warnings
import weakref
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NoReturn

from . import _native
from ._device_array import DeviceArray
from ._errors import Invalid
from ._processes import may_add_readers, readers, start

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._dataset import Dataset

# A shuffle is worth a warning if its default window holds fewer row groups than this.
_FEWEST_MIXED = 4


def whole_number(name: str, value: Any, least: int = 0, bits: int = 63) -> int:
    """Checks an argument before it is given to C."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} is a whole number, not {value!r}")
    if not least <= value < 1 << bits:
        raise Invalid(f"{name} is from {least} to 2**{bits} - 1, not {value}")
    return operator.index(value)


class Batches:
    """An iterator over one rank's epoch, which `Dataset.batches` makes. Its length is the number
    of batches that it gives in all.

    It reads ahead until it ends, is dropped or is closed. It is also a context manager.
    """

    def __init__(self, data: "Dataset", request: tuple[Any, ...], first: int) -> None:
        self._data = data
        # For each array: its shape in the latest batch, its dtype, and that dtype's name in C.
        self._arrays: list[tuple[Any, ...]] = [
            (shape, data.arrays[name].dtype, dtype)
            for name, dtype, shape in _native.table_arrays(data._table)
        ]
        self._request: tuple[Any, ...] = (data._table, *request)
        self._end, self.window, self._mixed, self._decoders = _native.batches_check(
            *self._request, first
        )
        self._first = self._next = first
        self._was_used_up = False
        self._lock = threading.RLock()
        self._running: list[_native.Handle] = []
        self._cleanup = ExitStack()
        self._begin()
        weakref.finalize(self, self._cleanup.close)

    def _begin(self) -> None:
        start()
        with ExitStack() as stack:
            if self._decoders:
                stack.enter_context(readers(self._decoders if may_add_readers() else 0))
            stack.callback(self._running.clear)
            request: Any = (*self._request, self._next)
            self._running.append(_native.batches_new(*request))
            self._cleanup.push(stack.pop_all())

    def _warn_if_poorly_mixed(self, world: int) -> None:
        could_grow = self.window < len(self._data)
        is_divided = could_grow or world > 1
        if is_divided and self._mixed < _FEWEST_MIXED <= len(self._data):
            advice = (
                f", or give a window= above the default {self.window} rows" if could_grow else ""
            )
            warnings.warn(
                "the row groups or chunks of these files are so large that a rank's batches draw "
                f"on only about {self._mixed} at a time, which is a poor shuffle if the rows are "
                f"sorted; write smaller row groups{advice}",
                stacklevel=3,
            )

    def __len__(self) -> int:
        return self._end - self._first

    def __iter__(self) -> "Self":
        if self._was_used_up and len(self):
            warnings.warn("this epoch has ended; call batches again for the next", stacklevel=2)
        return self

    def __next__(self) -> Any:
        with self._lock:
            if self._next == self._end:
                self._was_used_up = True
                raise StopIteration
            try:
                if not self._running:
                    self._begin()
                batch = self._take()
            except BaseException:
                # A traceback keeps this object alive, so stop now. A later call resumes.
                self._cleanup.close()
                raise
            self._next += 1
            if self._next == self._end:
                self._cleanup.close()
            return batch

    def _take(self) -> Any:
        import numpy as np

        handles, rows, gpu = _native.batches_next(self._running[0], len(self._arrays))
        if rows != self._arrays[0][0][0]:
            self._arrays = [((rows, *shape[1:]), *types) for shape, *types in self._arrays]
        pairs: Any = zip(self._arrays, handles, strict=True)
        if gpu is None:
            return self._data._item([np.ndarray(it[0], it[1], handle) for it, handle in pairs])
        return self._data._item([DeviceArray(handle, it[2], it[0], gpu) for it, handle in pairs])

    def close(self) -> None:
        """Stops reading, and frees all but the batches that the caller still holds."""
        with self._lock:
            self._next = self._end
            self._cleanup.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("batches cannot be pickled; send the Dataset, and resume with start=")
