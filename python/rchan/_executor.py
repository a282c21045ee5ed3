"""rchan.Executor. Its tasks are in _tasks.py, and _slots.py runs them."""

import _thread
import atexit
import concurrent.futures
import functools
import itertools
import operator
import os
import sys
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from . import _gpus, _native, _pickles
from ._errors import Invalid
from ._executor_worker import THREAD_VARIABLES
from ._pickles import Pickled
from ._processes import LaunchOptions, launch, start
from ._script import SCALARS
from ._slots import Scheduler
from ._tasks import Call, Items, Map

if TYPE_CHECKING:
    from typing_extensions import Unpack

_P = ParamSpec("_P")
_T = TypeVar("_T")

_schedulers: "weakref.WeakSet[Scheduler]" = weakref.WeakSet()  # Their threads keep them alive.
os.register_at_fork(after_in_child=_schedulers.clear)

_KILLED = "the executor's workers were killed"


def _wait_for(schedulers: list[Scheduler]) -> None:
    """Waits until their tasks are done and their workers are gone. Ctrl-C kills the workers."""
    try:
        for it in schedulers:
            it.join()
    except KeyboardInterrupt:
        for it in schedulers:
            it.abort(_KILLED)
        raise


def _end_all() -> None:
    schedulers = list(_schedulers)
    for it in schedulers:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            it.abort(_KILLED)
        it.close()
    try:
        _wait_for(schedulers)
    except KeyboardInterrupt:
        _native.fail_at_exit()
        raise


@functools.cache
def _end_all_at_exit() -> None:
    """Call it after rchan has started, so that the executors end before rchan does."""
    atexit.register(_end_all)


def _settings(ids: list[int], is_pinned: bool, gpus: object) -> dict[int, list[object]]:
    """Gives each worker its index among those on its host, and their number."""
    by_host = defaultdict(list)
    for it in ids:
        by_host[_native.describe(it)[2]].append(it)
    return {
        worker: [index, len(workers), is_pinned, gpus]
        for workers in by_host.values()
        for index, worker in enumerate(workers)
    }


def _pickle_initializer(initializer: Callable[..., object], args: tuple[object, ...]) -> Pickled:
    """Also sends the script's globals that are its object or its arguments, such as `model` for
    model.load, so that tasks see what it does to them. A lambda that names them brings them along.
    """
    script = vars(sys.modules["__main__"])
    given = [
        it for it in (getattr(initializer, "__self__", None), *args) if type(it) not in SCALARS
    ]
    names = [
        name
        for name, value in list(script.items())
        if any(value is it for it in given) and name.isidentifier()
    ]
    user = eval(f"lambda: [{', '.join(names)}]", script) if names else None
    try:
        return _pickles.dumps((initializer, args, user))
    except TypeError:  # The script may have run the initializer too, and so opened a connection.
        pickler = _pickles.CheckingPickler(is_for_initializer=True)
    pickled = pickler.pickled((initializer, args, user))
    if pickler.errors:
        raise TypeError(*pickler.errors[0].args)
    return pickled


class Executor(concurrent.futures.Executor):
    """A pool of worker processes of its own, which runs any callable on any values.

    By default it has a worker for each core, or for each of its `gpus`. Each worker first runs
    `initializer(*initargs)`. A worker that dies is replaced, and its task is run again, three times
    in all. A task that runs for over `task_timeout` seconds is killed, and raises TimeoutError.

    `gpus` is "all", or ids such as [0, 1], and gives each worker one of them. The other options are
    those of addprocs, such as `launcher` and `hosts`.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        task_timeout: float | None = None,
        gpus: str | Iterable[int | str] | None = None,
        **options: "Unpack[LaunchOptions]",
    ) -> None:
        start()
        if unknown := options.keys() - LaunchOptions.__annotations__:
            raise TypeError(f"Executor has no option {min(unknown)!r}")
        if max_workers is not None and max_workers <= 0:
            raise Invalid("max_workers must be greater than 0")
        if task_timeout is not None and not task_timeout > 0:
            raise Invalid(f"task_timeout is None, or seconds above 0, not {task_timeout}")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        if _native.myid() != 1:
            raise Invalid(
                "only a master can have an Executor, and this process is a worker or a guest; "
                "use threads here"
            )
        gpu_ids = None if gpus is None else _gpus.choose(gpus)
        is_local = options.get("launcher") in (None, "local") and not (
            options.get("hosts") or options.get("hostfile")
        )
        if gpu_ids and is_local and max_workers is None:
            max_workers = len(gpu_ids if isinstance(gpu_ids, list) else _gpus.visible())
        pickled = _pickle_initializer(initializer, tuple(initargs)) if initializer else None
        variables = [f"{it}={os.environ[it]}" for it in THREAD_VARIABLES if it in os.environ]
        ids = launch(
            max_workers,
            is_private=True,
            variables=variables,
            threads=1,
            replace_dead=True,
            **options,
        )
        settings = _settings(ids, options.get("pin") == "cores", gpu_ids)
        self._scheduler = Scheduler(settings, pickled, task_timeout)
        self._scheduler.start()
        self._max_workers = len(ids)  # Libraries such as Dask read this from any executor.
        self._last_function: Pickled = []
        _schedulers.add(self._scheduler)
        _end_all_at_exit()
        # The garbage collector can run on a thread that holds the scheduler's lock.
        close = self._scheduler.close
        self._closer = weakref.finalize(self, lambda: _thread.start_new_thread(close, ()))
        self._closer.atexit = False

    def _pickle(self, function: Callable[..., Any]) -> Pickled:
        return _pickles.dumps_function(function, has_initializer=bool(self._scheduler.initializer))

    def _pickle_once(self, function: Callable[..., Any]) -> Pickled:
        """Calls of an unchanged function share one pickle, which a worker is sent only once."""
        pickled, last = self._pickle(function), self._last_function
        if len(pickled) == 1 and pickled == last:
            return last
        self._last_function = pickled
        return pickled

    def submit(
        self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> concurrent.futures.Future[_T]:
        """Schedules fn(*args, **kwargs), and returns its future.

        The function is pickled now, with the globals that it uses. So are arguments of up to
        32 KiB. Larger ones are pickled when a worker is free, so do not change them meanwhile.
        """
        self._scheduler.check_open()
        try:
            task = Call(self._pickle_once(fn), args, kwargs)
        except Exception as error:  # noqa: BLE001
            task = Call([], (), {})
            task.fail(error)
        else:
            self._scheduler.add_and_send(task)
        return task.future

    def map(
        self,
        fn: Callable[..., _T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int | None = None,
        buffersize: int | None = None,
    ) -> Iterator[_T]:
        """Schedules a call for each item, and returns an iterator over the results, in order.

        Items travel in batches, whose size is automatic unless `chunksize` is given. With
        `buffersize`, it draws only that many items ahead of the results that have been read.
        """
        for name, size in (("chunksize", chunksize), ("buffersize", buffersize)):
            if size is not None and operator.index(size) < 1:
                raise Invalid(f"{name} must be None or >= 1")
        scheduler = self._scheduler
        scheduler.check_open()
        deadline = None if timeout is None else time.monotonic() + timeout
        # A timeout is for one item, and a batch would not show which item overran.
        map = Map(self._pickle(fn), len(iterables), 1 if scheduler.task_timeout else chunksize or 0)
        items = iter(iterables[0]) if len(iterables) == 1 else zip(*iterables)

        def schedule(most: int | None) -> None:
            """After a shutdown this raises if items are left, so that none is silently dropped."""
            if drawn := list(itertools.islice(items, most)):
                self._scheduler.add(Items(map, drawn, map.count, range(len(drawn))))
                map.count += len(drawn)

        def results() -> Iterator[_T]:
            try:
                for result in map.results(deadline):
                    if buffersize:
                        schedule(1)
                    yield result
            finally:
                map.is_cancelled = True

        schedule(buffersize)
        return results()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more tasks, and ends the workers once the others are done or cancelled."""
        self._closer.detach()
        self._scheduler.close(cancels=cancel_futures)
        if wait:
            _wait_for([self._scheduler])

    def kill_workers(self) -> None:
        """Shuts down at once. Waiting tasks are cancelled, and running ones are killed."""
        self._scheduler.abort(_KILLED)
        self._scheduler.join()

    def terminate_workers(self) -> None:
        """Does what kill_workers does. ProcessPoolExecutor has both names."""
        self.kill_workers()

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind and issubclass(kind, KeyboardInterrupt):
            self.kill_workers()
        self.shutdown()
