"""What runs on an Executor's worker.

A request is [step, *arguments], where the step names one of the functions in _STEPS. Its answer is
[True, result], or [False, a pickled exception]. The master sends a worker one request at a time.
"""

import functools
import os
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import _exceptions, _gpus, _native, _pickles, _script
from ._item_pickles import Batch, iterate_batch
from ._pickles import Pickled

# Libraries read the first of these if their own variable is not set.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)

# A batch of automatic size ends after this long, so that other workers can share its other items.
_LONGEST_BATCH_SECONDS = 0.04

_pid = os.getpid()
_function: Pickled = []  # The master does not send the same function twice in a row.
_of_map: list[_pickles.Loaded] = []  # That function, if the last task was a batch of a map.
_prepared: list[Callable[[], object]] = []


def _pickle_error(error: BaseException) -> Pickled:
    if os.getpid() != _pid:
        raise error  # A task has forked, and the exception ends its child.
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename == __file__:
        trace = trace.tb_next
    return _exceptions.dumps_error(error, trace)


def _interrupt_task(number: int, frame: FrameType | None) -> None:
    """Ctrl-C interrupts a task, as it would in ProcessPoolExecutor, but not an idle worker."""
    while frame and frame.f_code.co_name not in ("_run_call", "_run_batch"):
        frame = frame.f_back
    if frame:
        raise KeyboardInterrupt


def _configure(index: int, count: int, is_pinned: bool, gpus: list[str] | str | None) -> None:
    """Gives this worker its share of a host that has `count` workers. No library has loaded yet."""
    if callable(signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, _interrupt_task)
    if THREAD_VARIABLES[0] not in os.environ:
        cores = _native.cores_available() // (1 if is_pinned else count)
        for name in THREAD_VARIABLES:
            os.environ.setdefault(name, str(max(cores, 1)))
    if gpus:
        ids = _gpus.visible() if isinstance(gpus, str) else gpus
        os.environ[_gpus.VARIABLE] = ids[index % len(ids)]


def _initialize(initializer: Pickled) -> None:
    function, args, _ = _pickles.loads(initializer)
    function(*args)
    _script.protect_globals()


def _run_call(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Pickled:
    return _pickles.dumps(function(*args, **kwargs))


def _run_batch(
    function: Callable[..., Any], columns: list[list[Any]], may_stop: bool, started: float
) -> object:
    """Returns the results, the first failure as [index, exception], their count, and the time."""
    results = Batch()
    first_error = None
    add, clock = results.add, time.perf_counter
    stop = clock() + _LONGEST_BATCH_SECONDS if may_stop else float("inf")
    for row in zip(*columns):
        try:
            add(function(*row))
        except BaseException as error:  # noqa: BLE001
            if isinstance(error, KeyboardInterrupt):
                raise
            pickled = _pickle_error(error)
            first_error = first_error or [len(results.items), pickled]
            add(None)
        if clock() > stop:
            break
    return results.pickled(), first_error, len(results.items), clock() - started


def _load(function: Pickled | None, data: Pickled, width: int, may_stop: bool) -> Callable[[], Any]:
    """Unpickles a call or, if there is a `width`, a batch of items with that many arguments."""
    started = time.perf_counter()
    if function:
        _function[:], _of_map[:] = function, []
    # The function comes last, so that its globals win over any that the arguments bring.
    if not width:
        args, kwargs = _pickles.loads(data)
        loaded = _pickles.load_callable(_function, is_exclusive=True)
        return functools.partial(_run_call, loaded.function, args, kwargs)
    items = list(iterate_batch(data))
    _of_map[:] = _of_map or [_pickles.load_callable(_function, is_exclusive=True)]
    _of_map[0].restore_globals()
    columns = [items[it::width] for it in range(width)]
    return functools.partial(_run_batch, _of_map[0].function, columns, may_stop, started)


def _finish() -> None:
    """Waits for the threads and the pools that tasks have left, as multiprocessing's workers do."""
    private: Any = threading
    private._shutdown()


_STEPS: dict[str, Callable[..., object]] = {
    "configure": _configure,
    "initialize": _initialize,
    "run": lambda *task: _load(*task)(),
    # A task with a timeout takes two steps, so that the time of its imports does not count.
    "prepare": lambda *task: _prepared.append(_load(*task)),
    "run prepared": lambda: _prepared.pop()(),
    "finish": _finish,
}


def answer(request: list[Any]) -> object:
    try:
        return True, _STEPS[request[0]](*request[1:])
    except BaseException as error:  # noqa: BLE001
        return False, _pickle_error(error)
