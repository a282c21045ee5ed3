"""Starts rchan in this process, and adds and removes workers.

There is no init for users to call. The first use of rchan makes the process a master, through
start(). connect() makes it a guest instead, and so may the first use of a named channel, unless
journal() has been called. In a worker, the first use turns to serving calls and never returns.
rchan is shut down at exit.
"""

import array
import atexit
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Literal, TypedDict

from . import _native, _worker
from ._errors import Error, Invalid, IOFailed, NotFound, Timeout, note_exit

StrPath = str | os.PathLike[str]

FIRST_GUEST = 1_000_001
_LAST_PUTS_SECONDS = 2  # How long a guest waits for its pipelined items after an exception.

_lock = threading.RLock()  # Lets only one thread start rchan.
_has_started = False
_has_journal = False
_lacks_cluster_file = False  # This is a master that could not write RCHAN_CLUSTER's file.

# Held while addprocs adds workers, so that they get the config that it has set.
_launch_lock = threading.RLock()

_readers_lock = threading.RLock()  # Guards the next three.
_readers: list[int] = []  # The workers that were started only for loads.
_holders: Counter[int] = Counter()  # For each worker, how many open Tiles it helped to load.
_load_count = 0  # The loads in progress.


def _end() -> None:
    """Shuts rchan down at exit. A script that has lost pipelined items does not exit with 0."""
    note_exit()
    has_uncaught_exception = hasattr(sys, "last_value")
    try:
        if has_uncaught_exception and myid() >= FIRST_GUEST:
            _native.shutdown_within(_LAST_PUTS_SECONDS)
        else:
            _native.shutdown()
    except Invalid:
        pass  # A worker or a forked child may not shut rchan down.
    except Error as error:
        _native.fail_at_exit()
        words = f"process {myid()} left without storing all that it put: {error}"
        is_of_journal = _has_journal and isinstance(error, IOFailed)
        print(f"rchan: {error if is_of_journal else words}", file=sys.stderr)
    except KeyboardInterrupt:
        _native.fail_at_exit()
        raise


def _note_start() -> None:
    global _has_started
    _has_started = _native.is_running()
    if _has_started:
        atexit.register(_end)


def start() -> None:
    """Makes this process a master, unless rchan is running. In a worker it never returns."""
    global _lacks_cluster_file
    if _has_started:
        return
    if _native.myid() != 1:
        _become_worker()
    with _lock:
        if _has_started:
            return
        _worker.set_config()
        try:
            _native.init(_worker.command_line())
        except Error:
            _lacks_cluster_file = _native.is_running() and bool(os.environ.get("RCHAN_CLUSTER"))
            raise
        finally:
            _note_start()


def _become_worker() -> None:
    global _has_started
    _has_started = True
    _worker.serve()


def _connect_if_running(cluster: str) -> None:
    """Connects as a guest, if the cluster file names a master that is running.

    If it does not, or if RCHAN_WORKERS asks for workers, this process is meant to be the master.
    """
    if os.path.isfile(cluster) and os.path.getsize(cluster) and not os.environ.get("RCHAN_WORKERS"):
        with suppress(NotFound):
            connect()


def _is_served() -> bool:
    """Whether this process is in the script of `rchan serve`, or is a job of `rchan work`."""
    cluster = os.environ.get("RCHAN_CLUSTER")
    return bool(cluster) and cluster == os.environ.get("RCHAN_SERVING")


def start_for_names() -> None:
    """Starts rchan for a use of a named channel, as a guest if RCHAN_CLUSTER has a master.

    Raises Invalid if there is such a master, but this process has already become a master too. Its
    names would then be its own, and the other cluster's channels would silently go unused.
    """
    cluster = os.environ.get("RCHAN_CLUSTER", "")
    is_served = _is_served()
    with _lock:
        if not _has_started and not _has_journal and myid() == 1:
            if is_served:
                connect()
            else:
                _connect_if_running(cluster)
    start()
    is_own_cluster = myid() < FIRST_GUEST and _worker.has_config()
    if is_own_cluster and (is_served or _lacks_cluster_file):
        raise Invalid(
            f"an earlier use of rchan made this script a master, so its named channels would not "
            f"be those of {cluster}; call rchan.connect() first, or for channels of its own unset "
            "RCHAN_CLUSTER"
        )


def connect(cluster: StrPath | None = None) -> None:
    """Joins a running cluster as a guest. This must come before any other use of rchan.

    `cluster` is the path of the cluster file, and defaults to RCHAN_CLUSTER.
    """
    with _lock:
        if _has_started or _has_journal:
            raise Invalid("connect must be a process's first use of rchan, and its only connect")
        try:
            _native.connect(*([] if cluster is None else [os.fsencode(cluster)]))
        finally:
            _note_start()


def journal(path: StrPath, *, retry_failed: bool = False) -> None:
    """Makes this process a master that keeps its named channels in a file, and resumes them.

    Call it once, before any channel has a name. With `retry_failed`, the items that earlier runs
    set aside return to their channels. In a worker it does nothing, so it can be at a script's top.
    """
    global _has_journal
    if is_worker():
        return
    with _lock:
        if myid() != 1 or _is_served():
            raise Invalid(
                "only a master can have a journal, and this script uses the channels of another; "
                "give --journal to `rchan serve`, or for channels of its own unset RCHAN_CLUSTER"
            )
        # rchan starts only at its next use, so that workers get the functions registered till then.
        _native.journal_open(os.fsencode(path), retry_failed)
        _has_journal = True


def shutdown() -> None:
    """Ends a master's workers, or takes a guest out of its cluster. It is also done at exit.

    It first flushes every pipelined put. If that raises, rchan is still shut down. rchan cannot be
    started again in this process.
    """
    _native.shutdown()


def myid() -> int:
    """This process's id: 1 for the master, from 2 for workers, and from 1,000,001 for guests.

    An Executor's workers are numbered from 500,001.
    """
    return _native.myid()


def is_worker() -> bool:
    return 1 < myid() < FIRST_GUEST


def workers() -> list[int]:
    """The workers' ids, in ascending order. If there are none, it lists this process."""
    start()
    return _native.workers()


def gc_owned(id: int, timeout: float | None = 10) -> int:
    """Waits for reference counting to settle, and counts the objects that process `id` owns."""
    start()
    return _native.gc_owned(id, timeout)


def _path(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


def choice(name: str, given: str, choices: Sequence[str]) -> int:
    if given not in choices:
        raise Invalid(f"{name} is one of {', '.join(choices)}, not {given!r}")
    return choices.index(given)


class LaunchOptions(TypedDict, total=False):
    """The options that say where and how workers are started. They are those of rchan_launch."""

    pin: Literal["none", "cores", "nodes"]
    launcher: str | None
    hosts: str | Iterable[str] | None
    hostfile: StrPath | None
    flags: str | None
    timeout: float | None
    cluster: StrPath | None
    listen: str | None
    ports: str | None


def launch(
    count: int | None,
    *,
    is_private: bool = False,
    variables: Iterable[str] = (),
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
    """Starts workers as rchan_addprocs does, and returns their ids. None is the automatic count.

    Private workers import none of the user's modules, and have the present sys.path.
    """
    pinning = choice("pin", pin, ("none", "cores", "nodes"))
    host_list = hosts if hosts is None or isinstance(hosts, str) else ",".join(hosts)
    where = (launcher, host_list, _path(hostfile), flags)
    network = (_path(cluster), listen, ports)
    start()
    if is_private:
        variables = [*variables, _worker.variable_without_functions()]
    encoded = [os.fsencode(it) for it in variables]
    return _native.addprocs(
        count, is_private, encoded, threads, pinning, replace_dead, *where, timeout, *network
    )


def _variables(env: Mapping[str, str | Sequence[str]]) -> Iterator[str]:
    for name, given in env.items():
        values = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
        if not isinstance(name, str) or not name or "=" in name:
            raise Invalid(f"{name!r} cannot be the name of an environment variable")
        if not values or not all(isinstance(it, str) for it in values):
            raise Invalid(f"env[{name!r}] must be a str, or a list of one or more, not {given!r}")
        yield from (f"{name}={it}" for it in values)


def addprocs(
    count: int,
    *,
    threads: int = 0,
    pin: Literal["none", "cores", "nodes"] = "none",
    replace_dead: bool = False,
    env: Mapping[str, str | Sequence[str]] | None = None,
    launcher: str | None = None,
    hosts: str | Iterable[str] | None = None,
    hostfile: StrPath | None = None,
    flags: str | None = None,
    timeout: float | None = None,
    cluster: StrPath | None = None,
    listen: str | None = None,
    ports: str | None = None,
) -> list[int]:
    """Starts `count` workers and returns their ids. If any fails to start, none is added.

    `env` has environment variables for these workers and their replacements. Where it gives a list
    of values, the workers on each host take them in turn. The other options are those of
    rchan_launch in C. Each worker imports the modules that have registered functions, including the
    main script if it has.
    """
    variables = list(_variables(env or {}))
    start()
    if count != 0:
        _worker.check_script()
    with _launch_lock:
        _worker.set_config()
        return launch(
            count,
            variables=variables,
            threads=threads,
            pin=pin,
            replace_dead=replace_dead,
            launcher=launcher,
            hosts=hosts,
            hostfile=hostfile,
            flags=flags,
            timeout=timeout,
            cluster=cluster,
            listen=listen,
            ports=ports,
        )


def _add_readers(count: int, runs_functions: bool) -> list[int]:
    """Starts workers for a load. They import the user's modules only if they run functions."""
    if myid() != 1:
        raise Invalid(
            "only a master can start workers, and the cluster has too few; leave out workers=, "
            "and those that it has will read, or else this process's threads"
        )
    if not runs_functions:
        return launch(count, variables=[_worker.variable_without_functions()])
    from ._executor_worker import THREAD_VARIABLES

    share = max(_native.cores_available() // count, 1)
    unset = () if THREAD_VARIABLES[0] in os.environ else {*THREAD_VARIABLES} - {*os.environ}
    with _launch_lock:
        _worker.set_config()
        return launch(count, variables=[f"{name}={share}" for name in unset])


def may_add_readers() -> bool:
    """Whether a load may start workers without being asked to.

    Such workers lack the user's functions, so another thread's call would fail if it went to one.
    They are therefore allowed only in a master that has no workers and has registered no function.
    """
    return myid() == 1 and workers() == [1] and not _worker.registering_modules


def has_own_workers() -> bool:
    """Whether the cluster has workers besides those that were started for loads."""
    with _readers_lock:
        return myid() != 1 or bool({*workers()} - {1, *_readers})


def _remove_idle_readers() -> None:
    """The caller holds the lock."""
    if _load_count or not _readers:
        return

    def remove() -> None:
        if leaving := [it for it in workers() if it in _readers and not _holders[it]]:
            rmprocs(leaving)
        _readers[:] = [it for it in _readers if _holders[it]]

    try:
        remove()
    except KeyboardInterrupt:
        remove()
        raise


@contextmanager
def readers(count: int, *, runs_functions: bool = False) -> Iterator[None]:
    """Makes sure that there are at least `count` workers while a load runs.

    Every load uses all the workers, so those added here stay until the last running load has ended.
    """
    global _load_count
    pid = os.getpid()
    with _readers_lock:
        _load_count += 1
    try:
        with _readers_lock:
            before = {*workers(), 1, myid()}
            if (missing := count - len(before - {1, myid()})) > 0:
                try:
                    _readers.extend(_add_readers(missing, runs_functions))
                except KeyboardInterrupt:  # It may have come just after the workers joined.
                    _readers.extend({*workers()} - before)
                    raise
        yield
    finally:
        if os.getpid() == pid:  # A forked child has no workers.
            with _readers_lock:
                _load_count -= 1
                _remove_idle_readers()


def hold_readers() -> Callable[[], None]:
    """Keeps a load's workers after it has ended, until the returned function is called.

    Those that read nothing are kept too, so that the list of workers does not depend on timing.
    """
    held, pid = Counter(workers()), os.getpid()

    def release() -> None:
        if os.getpid() == pid:  # A forked child has no workers.
            with _readers_lock, suppress(Invalid, Timeout):  # rchan has ended, or has killed them.
                _holders.subtract(held)
                _remove_idle_readers()

    with _readers_lock:
        _holders.update(held)
    return release


def rmprocs(ids: Iterable[int], timeout: float | None = 10) -> None:
    """Removes workers. One that has not left at the timeout is killed, which raises Timeout."""
    _native.rmprocs(array.array("i", ids).tobytes(), timeout)
