"""An exception for each status of the C library."""

import re
import threading


class Error(Exception):
    """The base of all that rchan raises for a status."""


class Timeout(Error, TimeoutError):
    """Nothing was put or taken in the time given."""


class Closed(Error):
    """The channel has ended cleanly."""


class Failed(Error):
    """A function failed, with this traceback, or a channel was closed with an error."""


class Died(Error):
    """A process that the call depends on is gone."""


class WrongType(Error, TypeError):
    """A channel's type refuses the item, or shards do not match."""


class Invalid(Error, ValueError):
    """The call itself is wrong."""


class NotFound(Error, LookupError):
    """There is no such function, process, name, cluster or file."""


class Limit(Error):
    """A stated limit would be passed."""


class NoMemory(Error, MemoryError):
    """There is too little host or GPU memory."""


class IOFailed(Error, OSError):
    """A file or a device failed, or a file is damaged."""


class Unsupported(Error):
    """This build or this machine cannot do it."""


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

# The library's advice, as it is for Python.
_ADVICE = {
    "register it before rchan_init": "register it at the top level of a module, before the "
    "script's first other use of rchan, and before addprocs",
    "rchan_workers lists": "rchan.workers() lists",
    "or use rchan_pmap": "or use rchan.pmap",
    "call rchan_init first": "call addprocs or connect first",
    "called rchan_init": "finished importing the modules that register functions",
    "call it early in main": "if they are only slow, raise timeout=",
    "register one of your own before rchan_init, or choose": "choose",
    "stream the rows with --into none (RCHAN_INTO_NONE)": "load fewer at a time with rows=",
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
    "give --listen": "give listen=",
    "; --listen ": "; listen= ",
    "let in the --ports": "let in the ports=",
}
_FLAG = (
    r"(?<= )--(columns|dataset|dtype|format|hostfile|hosts|names|offset|row-shape|tile-rows)"
    r"(?![\w=-])"
)

_exiting_thread: int | None = None


def note_exit() -> None:
    global _exiting_thread
    _exiting_thread = threading.get_ident()


def reword(sentence: str) -> str:
    for c_words, python_words in _ADVICE.items():
        sentence = sentence.replace(c_words, python_words)
    return re.sub(_FLAG, lambda flag: flag[1].replace("-", "_") + "=", sentence)


def from_status(status: str, sentence: str) -> BaseException:
    if _exiting_thread not in (None, threading.get_ident()):
        return SystemExit()  # which ends a daemon thread without a traceback
    is_the_users_text = status == "RCHAN_FAILED"
    return _BY_STATUS.get(status, Error)(sentence if is_the_users_text else reword(sentence))
