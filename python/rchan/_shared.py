"""Shared arrays as NumPy arrays.

A shared array is a plain ndarray whose buffer is a Handle. Any view of it leads to that Handle
through its chain of bases, and so can travel as the Handle and its place in the buffer.
"""

import array as arrays
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, SupportsIndex, cast

from . import _native, _values
from ._errors import Error, Invalid, Unsupported
from ._processes import start

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


class _Place(NamedTuple):
    """Where a view's elements are in its shared array."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: "np.dtype[Any]"
    is_writable: bool

    @staticmethod
    def of(view: "NDArray[Any]", whole: "NDArray[Any]") -> "_Place":
        offset = view.ctypes.data - whole.ctypes.data if view.size else 0
        return _Place(offset, view.shape, view.strides, view.dtype, view.flags.writeable)


class UnmappedSharedArray:
    """A shared array that this process cannot map, as on another host. It can only be passed on."""

    __slots__ = ("_handle", "_place", "_reason")

    def __init__(self, handle: _native.Handle, place: _Place | None, reason: str) -> None:
        self._handle, self._place, self._reason = handle, place, reason

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise Unsupported(f"process {_native.myid()} cannot use this shared array: {self._reason}")

    __array__ = __getitem__ = __setitem__ = __len__ = __eq__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __reduce__(self) -> Reduced:
        return _rebuild, (self._handle, self._place)

    def __repr__(self) -> str:
        return f"<a shared array that cannot be used here: {self._reason}>"


def shared_array(
    shape: SupportsIndex | Iterable[int], dtype: "DTypeLike" = float, *, ids: Iterable[int] = ()
) -> "NDArray[Any]":
    """Makes an array of zeros that is shared, not copied, when it or a view of it is sent.

    Only processes of this host can use it. `ids` are the participants, by default the workers on
    this host. For an array of 2 MiB or more, it waits while each allocates its share of the pages.
    """
    import numpy as np

    element = np.dtype(dtype)
    if element.hasobject:
        raise TypeError(f"a shared array cannot hold Python objects, as {element} does")
    lengths = arrays.array("q", shape if isinstance(shape, Iterable) else [operator.index(shape)])
    is_narrow = element.name.startswith(_values.NARROW_FLOATS)
    name = element.name if is_narrow else element.str  # To C, a record is so many bytes.
    start()
    handle = _native.shared_array_new(name, lengths.tobytes(), arrays.array("i", ids).tobytes())
    return np.ndarray(lengths, element, cast("memoryview", _native.shared_array_map(handle)))


def localindices(array: "NDArray[Any]") -> slice:
    """This process's share of the flattened array. It is empty unless this is a participant."""
    handle = handle_of(array)
    if handle is None:
        raise Invalid("localindices wants a whole shared array, not a part or a copy of one")
    return slice(*_native.localindices(handle))


def wrap(handle: _native.Handle) -> "NDArray[Any]":
    """Makes the array for a handle that has arrived, or else an UnmappedSharedArray."""
    return cast("NDArray[Any]", _rebuild(handle, None))


def _whole(memory: _native.Handle) -> "NDArray[Any] | None":
    """The array of all the elements, or None if the handle is not a shared array's."""
    layout = _native.shared_array_layout(memory)
    return _values.as_ndarray(memory, layout[0], arrays.array("q", layout[1])) if layout else None


def _rebuild(whole: object, place: _Place | None) -> Any:
    """`whole` is the shared array's Handle, or what wrap has made of it."""
    handle = whole if isinstance(whole, _native.Handle) else handle_of(whole)
    assert handle
    try:
        memory = _native.shared_array_map(handle)
        if not place:
            return _whole(memory)
    except (Error, ImportError, TypeError) as error:  # The last two are for NumPy and ml_dtypes.
        return UnmappedSharedArray(handle, place, str(error))
    import numpy as np

    buffer = cast("memoryview", memory)
    view: NDArray[Any] = np.ndarray(place.shape, place.dtype, buffer, place.offset, place.strides)
    view.flags.writeable = place.is_writable
    return view


def _locate(array: Any) -> tuple[_native.Handle, _Place | None] | None:
    """Finds the shared array that holds an array's elements. The place is None for all of it."""
    if isinstance(array, UnmappedSharedArray):
        return array._handle, array._place
    base = array.base
    while base is not None and not isinstance(base, _native.Handle):
        base = base.obj if isinstance(base, memoryview) else getattr(base, "base", None)
    if base is None:
        return None
    whole = _whole(base)
    if whole is None or type(array) is not type(whole):  # Only a subclass can pickle its state.
        return None
    place = _Place.of(array, whole)
    return base, None if place == _Place.of(whole, whole) else place


def handle_of(array: object) -> _native.Handle | None:
    """The handle of a whole shared array, mapped or not. For any other array it is None."""
    found = _locate(array)
    return found[0] if found and not found[1] else None


def reduce(array: object) -> Reduced | None:
    """How to pickle a shared array or a view of one. For any other array it is None."""
    found = _locate(array)
    return (_rebuild, found) if found else None
