"""joblib's backend "rchan", for joblib 1.3 and later.

A running Parallel has an Executor to itself, so that aborting it never harms another. When it ends,
its Executor is kept for the next Parallel that wants the same workers. Only one is kept, and an
Executor that is dropped shuts itself down.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from joblib import cpu_count, register_parallel_backend
from joblib.parallel import (
    AutoBatchingMixin,
    FallbackToBackend,
    ParallelBackendBase,
    SequentialBackend,
)

from . import _memmaps, _pickles
from ._executor import Executor

# Parallel passes these to every backend. They are about its other backends.
_JOBLIB_OPTIONS = {
    "context",
    "max_nbytes",
    "mmap_mode",
    "prefer",
    "require",
    "temp_folder",
    "verbose",
}

# With any of these, the number of workers does not follow from this host's cores.
_PLACEMENT_OPTIONS = ("gpus", "hostfile", "hosts", "launcher")


class _Pool(NamedTuple):
    executor: Executor
    max_workers: int | None
    options: dict[str, Any]
    pid: int

    def suits(self, max_workers: int | None, options: dict[str, Any]) -> bool:
        if self.pid != os.getpid():
            return False
        if max_workers not in (self.max_workers, self.executor._max_workers):
            return False
        try:
            return options == self.options
        except ValueError:  # Two arrays in `initargs` are neither equal nor unequal.
            return False


_kept: deque[_Pool] = deque(maxlen=1)


def _take_pool(max_workers: int | None, options: dict[str, Any]) -> _Pool:
    with suppress(IndexError):
        pool = _kept.pop()
        if pool.suits(max_workers, options):
            return pool
        del pool  # Its workers end while the new ones start.
    return _Pool(Executor(max_workers, **options), max_workers, options, os.getpid())


class _IsolatingPickler(_memmaps.Pickler):
    """Gives the functions of each batch globals of their own, as loky does."""

    def _wrap(self, definition: Any, reduction: tuple[Any, ...]) -> tuple[Any, ...]:
        return super()._wrap(definition, reduction) if isinstance(definition, type) else reduction


def _run(batch: _pickles.Pickled) -> Any:
    register_parallel_backend("rchan", RchanBackend)  # A nested Parallel may name it.
    return _pickles.loads(batch)()


class RchanBackend(AutoBatchingMixin, ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self, nesting_level: int | None = None, **options: Any) -> None:
        super().__init__(nesting_level=nesting_level)
        self.options = options
        self.parallel: Any = None
        self._count = 1
        self._pool: _Pool | None = None

    def _all_workers(self) -> int:
        if not any(self.options.get(it) for it in _PLACEMENT_OPTIONS):
            return int(cpu_count())
        pool = _take_pool(None, self.options)
        _kept.append(pool)
        return pool.executor._max_workers

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        if n_jobs is None or self.nesting_level:  # The outer Parallel is using the cores.
            return 1
        if self._pool:
            return self._pool.executor._max_workers
        return n_jobs if n_jobs > 0 else max(self._all_workers() + 1 + n_jobs, 1)

    def configure(self, n_jobs: int | None = 1, parallel: Any = None, **given: Any) -> int:
        if parallel is not self.parallel:
            # Every Parallel under one parallel_config starts with the same backend object.
            options = {name: it for name, it in given.items() if name not in _JOBLIB_OPTIONS}
            own = RchanBackend(self.nesting_level, **{**self.options, **options})
            own.parallel = parallel
            raise FallbackToBackend(own)
        self._count = self.effective_n_jobs(n_jobs)
        if self._count == 1:
            raise FallbackToBackend(SequentialBackend(nesting_level=self.nesting_level))
        return self._count

    def start_call(self) -> None:
        self._pool = self._pool or _take_pool(self._count, self.options)

    def compute_batch_size(self) -> int:
        """A `task_timeout` is for one task, and not for a batch of them."""
        return 1 if self.options.get("task_timeout") else int(super().compute_batch_size())

    def submit(
        self, func: Callable[[], list[Any]], callback: Callable[[Future[Any]], None] | None = None
    ) -> Future[Any]:
        """It never raises. joblib also calls it from callbacks, where an error would be lost."""
        try:
            if not (pool := self._pool):
                raise RuntimeError("this Parallel has been aborted")
            pickler = _memmaps.Pickler if self.options.get("initializer") else _IsolatingPickler
            future = pool.executor.submit(_run, pickler().pickled(func))
        except Exception as error:
            future = Future()
            future.set_exception(error)
        if callback:
            future.add_done_callback(callback)
        return future

    apply_async = submit  # its name before joblib 1.5

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.executor.kill_workers()

    def terminate(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            _kept.append(pool)
        self.reset_batch_stats()


def register(make_default: bool) -> None:
    register_parallel_backend("rchan", RchanBackend, make_default)
