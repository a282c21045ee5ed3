"""What happens in the child when a registered function forks."""

import os
import sys
import threading
from contextlib import suppress
from types import TracebackType
from typing import Any, NoReturn


def end_child(error: BaseException | None, trace: TracebackType | None) -> NoReturn:
    """Ends the child with its function, as Python would end it, but with no atexit functions."""
    status = 1
    try:
        if error is None or (isinstance(error, SystemExit) and error.code is None):
            status = 0
        elif not isinstance(error, SystemExit):
            sys.excepthook(type(error), error.with_traceback(trace), trace)
        elif isinstance(error.code, int):
            status = error.code & 0xFF
        else:
            print(error.code, file=sys.stderr)
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
    finally:
        os._exit(status)


def _renew_main_thread() -> None:
    """Works round a fault of older Pythons, which makes a multiprocessing child exit with 1.

    A call that is not on a worker's main thread is on one that Python did not start. The child's
    main thread is then still described as such a thread, and cannot be shut down. Without that
    description, Python makes a proper one.
    """
    private: Any = threading
    if isinstance(threading.main_thread(), private._DummyThread):
        private._active.clear()
        private._after_fork()


if sys.version_info < (3, 13):
    os.register_at_fork(after_in_child=_renew_main_thread)
