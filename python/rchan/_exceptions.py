"""Sends an exception to another process, with its type and its traceback."""

import linecache
import re
import traceback
from contextlib import suppress
from types import TracebackType

from ._errors import Failed
from ._pickles import Pickled, dumps, loads, make_error


class RemoteTraceback(Exception):  # noqa: N818
    """The cause of an exception from another process. Its text is the traceback from there."""

    def __str__(self) -> str:
        return str(Failed(f"\n{self.args[0]}"))


def _picklable(obj: object) -> object:
    try:
        dumps(obj)
    except Exception:  # noqa: BLE001
        return object.__repr__(obj)
    return obj


def dumps_error(error: BaseException, trace: TracebackType | None) -> Pickled:
    """An argument or an attribute that cannot be pickled is replaced by its description."""
    text = "".join(traceback.format_exception(type(error), error, trace)).rstrip()
    pickled: Pickled = [text.encode(errors="backslashreplace")]
    with suppress(Exception):
        return pickled + dumps(error)
    with suppress(Exception):
        copy = make_error(type(error), tuple(map(_picklable, error.args)))
        vars(copy).update({name: _picklable(it) for name, it in vars(error).items()})
        return pickled + dumps(copy)
    return pickled


def _add_source_line(frame: re.Match[str]) -> str:
    """Only the notebook's own process has the text of its cells."""
    line = linecache.getline(frame[1], int(frame[2])).strip()
    return f"{frame[0]}    {line}\n" if line else frame[0]


def loads_error(pickled: Pickled) -> BaseException:
    """Gives Failed, with the traceback, if this process cannot rebuild the exception."""
    text = re.sub(r'  File "(.*)", line (\d+).*\n(?!    )', _add_source_line, pickled[0].decode())
    with suppress(Exception):
        error = loads(pickled[1:])
        # This also works for a frozen dataclass.
        BaseException.__setattr__(error, "__cause__", RemoteTraceback(text))
        return error  # type: ignore[no-any-return]
    return Failed(text)
