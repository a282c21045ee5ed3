"""An exception for each status of the C library."""

import re
import threading
from contextlib import suppress


class Error(Exception):
    """The base class of the exceptions that stand for a status of the C library."""

    # A line end stays only if the next line is indented, as in the library's own messages.
    _CONTROL = r"(?!\n  )[\0-\x1f\x7f-\x9f]"

    def __str__(self) -> str:
        """Shows control characters as question marks, so that no name can drive a terminal."""
        return re.sub(self._CONTROL, "?", super().__str__())


class Timeout(Error, TimeoutError):
    """Nothing was put or taken in the time given."""


class Closed(Error):
    """The channel was closed without an error."""


class Failed(Error):
    """A called function raised an exception, or a channel was closed with an error.

    If the function was Python's, the exception that it raised is this one's __cause__.
    """

    _CONTROL = r"(?![\n\t])[\0-\x1f\x7f-\x9f]"  # A traceback has many lines.


class Died(Error):
    """A process that the call depends on is gone."""


class WrongType(Error, TypeError):
    """A channel's type refuses the item, or shards do not match."""


class Invalid(Error, ValueError):
    """An argument is wrong, or the call is not allowed at this point."""


class NotFound(Error, LookupError):
    """There is no such function, process, name, cluster or file."""


class Limit(Error):
    """The call would exceed one of rchan's documented limits."""


class NoMemory(Error, MemoryError):
    """There is too little host or GPU memory."""


class IOFailed(Error, OSError):
    """A file or a device failed, or a file is damaged."""


class Unsupported(Error):
    """This build of rchan, or this machine, lacks a feature that the call needs."""


class Cancelled(Error):
    """The call was cancelled."""


_BY_STATUS: dict[str, type[Error]] = {
    "RCHAN_TIMEOUT": Timeout,
    "RCHAN_CLOSED": Closed,
    "RCHAN_FAILED": Failed,
    "RCHAN_DIED": Died,
    "RCHAN_TYPE": WrongType,
    "RCHAN_INVALID": Invalid,
    "RCHAN_NOT_FOUND": NotFound,
    "RCHAN_LIMIT": Limit,
    "RCHAN_NO_MEMORY": NoMemory,
    "RCHAN_IO": IOFailed,
    "RCHAN_UNSUPPORTED": Unsupported,
    "RCHAN_CANCELLED": Cancelled,
}

# The library's messages give advice for C and for the shell. Each key is a phrase from one of those
# messages, and must match it exactly. Its value is the same advice for Python.
_ADVICE = {
    "register it before rchan_init": "register it at the top level of a module, before the "
    "script's first other use of rchan, and before addprocs",
    "with rchan_addprocs, or run a new program": "with addprocs, or use the start method spawn",
    "rchan_workers lists": "rchan.workers() lists",
    "or use rchan_pmap": "or use rchan.pmap",
    "call rchan_init first": "call addprocs or connect first",
    "called rchan_init": "finished importing the modules that register functions",
    "call it early in main": "if they are only slow, raise timeout=",
    "register one of your own before rchan_init, or choose": "choose",
    "stream the rows with --into none (RCHAN_INTO_NONE)": "load fewer at a time with rows=, or "
    'stream them through a function with into="none"',
    "load it without --all": "load it with rchan.load",
    "with --all": "with rchan.load_all",
    "--dataset '": "dataset='",
    "with --device cpu": 'with device="cpu"',
    "with --format raw": 'with format="raw"',
    "raise --launch-timeout": "raise timeout=",
    "name one with --cluster": "name one with cluster=",
    "RCHAN_CLUSTER or --cluster": "RCHAN_CLUSTER or cluster=",
    "unset RCHAN_CLUSTER for this program,": "call rchan.connect() first to be its guest, unset "
    "RCHAN_CLUSTER for this program,",
    "RCHAN_LIST_KEEP_ORDER": "keep_order=True",
    "--astype": "astype=",
    "--fill": "fill=",
    "give --listen": "give listen=",
    "; --listen ": "; listen= ",
    "let in the --ports": "let in the ports=",
}
# A flag of `rchan load` in a message, to be shown as a keyword: --tile-rows becomes tile_rows=.
_FLAG = (
    r"(?<= )--(columns|dataset|dtype|format|hostfile|hosts|names|offset|row-shape|tile-rows)"
    r"(?![\w=-])"
)

# A callee's refusal starts with one of these. It travels as a failure, but is not raised as Failed.
OTHER_VERSION = "it has another version of"
NO_FUNCTION = "it has no function"

EXCEPTION_KEY = "python_exception"  # A failure's value has the pickled exception under this key.

_exiting_thread: int | None = None


def note_exit() -> None:
    """Records that this thread is shutting rchan down, so that other threads end quietly."""
    global _exiting_thread
    _exiting_thread = threading.get_ident()


def reword(message: str) -> str:
    """Turns the advice in one of the library's messages into advice for Python."""
    for c_words, python_words in _ADVICE.items():
        message = message.replace(c_words, python_words)
    return re.sub(_FLAG, lambda flag: flag[1].replace("-", "_") + "=", message)


def _cause(value: object) -> BaseException | None:
    """Rebuilds the exception in a failure's value. A function of C's may have given any value."""
    if not isinstance(value, dict) or EXCEPTION_KEY not in value:
        return None
    with suppress(Exception):
        from . import _exceptions

        cause = _exceptions.loads_error(value[EXCEPTION_KEY])
        # Its own cause is the remote traceback, which the failure's message has too.
        if isinstance(cause.__cause__, _exceptions.RemoteTraceback):
            BaseException.__setattr__(cause, "__cause__", None)
            return cause
    return None


def from_status(status: str, message: str, value: object = None) -> BaseException:
    """Makes the exception for a failed C call, from its status's name, message and value."""
    if _exiting_thread not in (None, threading.get_ident()):
        return SystemExit()  # This ends a daemon thread without a traceback.
    error: BaseException
    if status != "RCHAN_FAILED":
        error = _BY_STATUS.get(status, Error)(reword(message))
    elif refusal := re.match(
        rf".* failed (?:on tile \d+, )?on process \d+: ({OTHER_VERSION}|{NO_FUNCTION})", message
    ):
        error = Invalid(message) if refusal[1] == OTHER_VERSION else NotFound(reword(message))
    else:
        error = Failed(message)
    if (cause := _cause(value)) is not None:
        error.__cause__ = cause
    return error
