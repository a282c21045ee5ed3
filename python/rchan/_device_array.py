"""An array in GPU memory, which other libraries take through DLPack."""

from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import WrongType
from ._values import as_ndarray

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_DLPACK_HOST = (1, 0)
_DLPACK_CUDA = 2
_DLPACK_LEGACY_STREAM = 1
_DLPACK_NO_STREAM = -1


class DeviceArray:
    """An array on a GPU. Pass it to torch.from_dlpack, cupy.from_dlpack or jax.dlpack.

    Those share its memory without a copy, while np.asarray copies it to the host. The memory is
    freed, or reused for another batch, when this array and every array that shares it have been
    dropped.
    """

    def __init__(
        self, tensor: _native.Handle, dtype: str, shape: tuple[int, ...], gpu: int
    ) -> None:
        self._tensor = tensor
        self._gpu = gpu
        self.dtype = dtype
        self.shape = shape

    def __repr__(self) -> str:
        return f"<rchan.DeviceArray {self.shape} {self.dtype}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a DeviceArray with no axes has no len()")
        return self.shape[0]

    def __bool__(self) -> bool:
        """Is always true, whatever the length and the values."""
        return True

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> str:
        """The GPU that holds the array, such as "cuda:0"."""
        return f"cuda:{self._gpu}"

    def __array__(
        self, dtype: "DTypeLike | None" = None, copy: bool | None = None
    ) -> "NDArray[Any]":
        if copy is False:
            raise ValueError("a DeviceArray is on a GPU, so NumPy can have only a copy of it")
        _, on_host, *_ = _native.tensor_copy(self._tensor, True)
        array = as_ndarray(on_host, self.dtype, self.shape)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._gpu

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Exports the array, which is ready on any stream because its upload has finished.

        A batch's memory is not reused until the work that `stream` was given has finished.
        """
        to_host = dl_device is not None and tuple(dl_device) == _DLPACK_HOST
        if dl_device is not None and not to_host and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(
                f"this array is on {self.device}, and can be copied only there or to the host"
            )
        if to_host and copy is False:
            raise BufferError(f"this array is on {self.device}, so the host can have only a copy")
        tensor = _native.tensor_copy(self._tensor, to_host)[1] if copy or to_host else self._tensor
        if stream != _DLPACK_NO_STREAM:
            _native.tensor_record_stream(tensor, _stream_number(stream))
        try:
            return _native.export(tensor)
        except WrongType as error:
            raise _NoDLPackType(str(error)) from None


def _stream_number(stream: object) -> int:
    """Gives DLPack's number for a stream, or 0, which stands for any stream, if it has none."""
    if stream is None:
        return _DLPACK_LEGACY_STREAM
    return stream if isinstance(stream, int) else 0


class _NoDLPackType(WrongType, BufferError):
    """A dtype that DLPack lacks. Its protocol wants BufferError, and rchan's users WrongType."""
