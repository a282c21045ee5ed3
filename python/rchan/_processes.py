"""Starting rchan in this process, as a master or a guest, and its workers."""

import array
import atexit
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Literal

from . import _native, _worker
from ._errors import Error, Invalid, NotFound, note_exit

StrPath = str | os.PathLike[str]

_FIRST_GUEST = 1_000_001

_lock = threading.RLock()
_has_started = False
_lacks_its_file = False  # it started as a master, but did not write RCHAN_CLUSTER

_launch_lock = threading.RLock()  # for the briefing, and to tell which workers are new

_readers_lock = threading.RLock()  # for these two
_readers: list[int] = []
_load_count = 0


def _end() -> None:
    note_exit()
    with suppress(Invalid):  # in a worker, or a forked child
        _native.shutdown()


def _note_start() -> None:
    global _has_started
    _has_started = _native.is_running()
    if _has_started:
        atexit.register(_end)


def start() -> None:
    """Makes this process a master, unless rchan is running. A worker serves here, for good."""
    global _lacks_its_file
    if _has_started:
        return
    if _native.myid() != 1:
        _become_worker()
    with _lock:
        if _has_started:
            return
        _worker.brief(with_functions=True)
        try:
            _native.init(_worker.command_line())
        except Error:
            _lacks_its_file = _native.is_running() and bool(os.environ.get("RCHAN_CLUSTER"))
            raise
        finally:
            _note_start()


def _become_worker() -> None:
    global _has_started
    _has_started = True
    _worker.serve()


def _connect_if_running(cluster: str) -> None:
    """Otherwise the file is for this process to write, as it is if workers are asked for."""
    if os.path.isfile(cluster) and os.path.getsize(cluster) and not os.environ.get("RCHAN_WORKERS"):
        with suppress(NotFound):
            connect()


def start_for_names() -> None:
    """The names are those of the master in RCHAN_CLUSTER, if it has one, and never private."""
    cluster = os.environ.get("RCHAN_CLUSTER", "")
    is_served = bool(cluster) and cluster == os.environ.get("RCHAN_SERVING")
    with _lock:
        if not _has_started and myid() == 1:
            if is_served:
                connect()
            else:
                _connect_if_running(cluster)
    start()
    is_own_cluster = myid() < _FIRST_GUEST and _worker.is_briefed()
    if is_own_cluster and (is_served or _lacks_its_file):
        raise Invalid(
            f"an earlier use of rchan made this script a master, so its named channels would not "
            f"be those of {cluster}; call rchan.connect() first, or for channels of its own unset "
            "RCHAN_CLUSTER"
        )


def connect(cluster: StrPath | None = None) -> None:
    """Joins a running cluster as a guest, by its file or by RCHAN_CLUSTER. Call it first."""
    with _lock:
        if _has_started:
            raise Invalid("connect must be a process's first use of rchan, and its only connect")
        try:
            _native.connect(*([] if cluster is None else [os.fsencode(cluster)]))
        finally:
            _note_start()


def shutdown() -> None:
    """A master ends its workers, and a guest leaves, for good. It also happens at exit."""
    _native.shutdown()


def myid() -> int:
    """The master is 1, workers count from 2, and guests from 1,000,001."""
    return _native.myid()


def workers() -> list[int]:
    """Their ids, ascending. With none, this process is its own only worker."""
    start()
    return _native.workers()


def gc_owned(id: int, timeout: float | None = 10) -> int:
    """How many channels, futures and objects a process stores, once the counts have settled."""
    start()
    return _native.gc_owned(id, timeout)


def _path(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


def choice(name: str, given: str, choices: Sequence[str]) -> int:
    if given not in choices:
        raise Invalid(f"{name} is one of {', '.join(choices)}, not {given!r}")
    return choices.index(given)


def addprocs(
    count: int,
    *,
    threads: int = 0,
    pin: Literal["none", "cores", "nodes"] = "none",
    replace_dead: bool = False,
    launcher: str | None = None,
    hosts: str | Iterable[str] | None = None,
    hostfile: StrPath | None = None,
    flags: str | None = None,
    timeout: float | None = None,
    cluster: StrPath | None = None,
    listen: str | None = None,
    ports: str | None = None,
) -> list[int]:
    """Starts workers, all or none, and gives their ids. The options are those of rchan_launch.

    Each imports the modules that have registered functions, the script among them.
    """
    pinning = choice("pin", pin, ("none", "cores", "nodes"))
    host_list = hosts if hosts is None or isinstance(hosts, str) else ",".join(hosts)
    where = (launcher, host_list, _path(hostfile), flags)
    network = (_path(cluster), listen, ports)
    start()
    if count:
        _worker.check_script()
    with _launch_lock:
        before = {1, *workers()}
        _worker.brief(with_functions=True)
        _native.addprocs(count, threads, pinning, replace_dead, *where, timeout, *network)
        return [it for it in workers() if it not in before]


def _add_readers(count: int) -> list[int]:
    """Workers for a load, which need none of the user's code."""
    if myid() != 1:
        raise Invalid(
            "only a master can start workers, and the cluster has too few; leave out workers=, "
            "and those that it has will read, or else this process's threads"
        )
    with _launch_lock:
        before = {1, *workers()}
        _worker.brief(with_functions=False)
        try:
            _native.addprocs(count, 0, 0, False, None, None, None, None, None, None, None, None)
        finally:
            _worker.brief(with_functions=True)
        return [it for it in workers() if it not in before]


def may_add_readers() -> bool:
    """Whether a load may start workers unasked. They have none of the user's functions, so they
    must not be there for another thread's call to find."""
    return myid() == 1 and workers() == [1] and not _worker.registering_modules


@contextmanager
def readers(count: int) -> Iterator[None]:
    """At least that many workers. A load uses all that there are, so the last one removes them."""
    global _load_count
    with _readers_lock:
        if (missing := count - len({*workers()} - {1, myid()})) > 0:
            _readers.extend(_add_readers(missing))
        _load_count += 1
    try:
        yield
    finally:
        with _readers_lock:
            _load_count -= 1
            if _readers and not _load_count:
                leaving, _readers[:] = _readers[:], []
                rmprocs(leaving)


def rmprocs(ids: Iterable[int], timeout: float | None = 10) -> None:
    """Removes workers. One that has not left at the timeout is killed, which raises Timeout."""
    _native.rmprocs(array.array("i", ids).tobytes(), timeout)
