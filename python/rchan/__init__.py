"""Remote channels, futures and sharded loading: a thin binding over the C library."""

from typing import TYPE_CHECKING

from . import _errors, _native, _registry, _values
from ._calls import everywhere, everywhere_with, remote_do, remotecall, remotecall_fetch
from ._channels import (
    Channel,
    Future,
    Lease,
    channel,
    lookup,
    notices,
    publish,
    select,
    unpublish,
    wait_any,
)
from ._dataset import Dataset
from ._dataset import open as open  # It is not in __all__, where it would hide the builtin.
from ._device_array import DeviceArray
from ._epoch import Batches
from ._errors import (
    Cancelled,
    Closed,
    Died,
    Error,
    Failed,
    Invalid,
    IOFailed,
    Limit,
    NoMemory,
    NotFound,
    Timeout,
    Unsupported,
    WrongType,
)
from ._joblib import register_joblib
from ._load import load, load_all
from ._maps import imap, pmap
from ._native import Handle
from ._processes import addprocs, connect, gc_owned, journal, myid, rmprocs, shutdown, workers
from ._registry import register
from ._shared import localindices, shared_array
from ._stages import stage
from ._tiles import Tiles, current_tile

if TYPE_CHECKING:
    from ._executor import Executor

__all__ = [
    "Batches",
    "Cancelled",
    "Channel",
    "Closed",
    "Dataset",
    "DeviceArray",
    "Died",
    "Error",
    "Executor",
    "Failed",
    "Future",
    "Handle",
    "IOFailed",
    "Invalid",
    "Lease",
    "Limit",
    "NoMemory",
    "NotFound",
    "Tiles",
    "Timeout",
    "Unsupported",
    "WrongType",
    "addprocs",
    "channel",
    "connect",
    "current_tile",
    "everywhere",
    "everywhere_with",
    "gc_owned",
    "imap",
    "journal",
    "load",
    "load_all",
    "localindices",
    "lookup",
    "myid",
    "notices",
    "pmap",
    "publish",
    "register",
    "register_joblib",
    "remote_do",
    "remotecall",
    "remotecall_fetch",
    "rmprocs",
    "select",
    "shared_array",
    "shutdown",
    "stage",
    "unpublish",
    "wait_any",
    "workers",
]
__version__ = _native.version

_native.set_hooks(_values.simplify, _values.wrap, _errors.from_status)
_native.set_pickle_hooks(_values.to_pickle, _values.from_pickle)
# So that tracebacks and help() say rchan.Timeout, and not rchan._errors.Timeout.
for _name in (*__all__, "open"):
    if _name not in ("Executor", "Handle"):
        globals()[_name].__module__ = __name__


# The Executor needs modules that are slow to import, so they wait until it is first used.


def _answer_executor(request: list[object]) -> object:
    from ._executor_worker import answer

    return answer(request)


_registry.register_builtin("(Executor)", _answer_executor)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "Executor":
            raise AttributeError(f"module 'rchan' has no attribute {name!r}")
        from ._executor import Executor

        Executor.__module__ = __name__
        return globals().setdefault(name, Executor)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
