"""Remote channels, futures and sharded loading: a thin binding over the C library."""

from . import _errors, _native, _values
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
from ._device_array import DeviceArray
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
from ._load import load, load_all
from ._maps import pmap
from ._native import Handle
from ._processes import addprocs, connect, gc_owned, journal, myid, rmprocs, shutdown, workers
from ._registry import register
from ._shared import localindices, shared_array
from ._stages import stage

__all__ = [
    "Cancelled",
    "Channel",
    "Closed",
    "DeviceArray",
    "Died",
    "Error",
    "Failed",
    "Future",
    "Handle",
    "IOFailed",
    "Invalid",
    "Lease",
    "Limit",
    "NoMemory",
    "NotFound",
    "Timeout",
    "Unsupported",
    "WrongType",
    "addprocs",
    "channel",
    "connect",
    "everywhere",
    "everywhere_with",
    "gc_owned",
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
# So that tracebacks and help() say rchan.Timeout, and not rchan._errors.Timeout.
for _name in __all__:
    if _name != "Handle":
        globals()[_name].__module__ = __name__
