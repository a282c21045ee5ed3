"""Runs an Executor's tasks on its workers.

Each worker has a slot, which outlives it: a dead worker's replacement takes over the slot. A slot
runs one task at a time, and has a thread that waits for the answer. A task's life:

1. Scheduler.add gives it to an idle slot. If there is none, it waits in the queue.
2. It is sent to the worker, by the thread that submitted it if it can be, or else by the slot's.
3. The slot's thread fetches the answer, releases the slot, and finishes the task. If the worker has
   died, it puts the task back in the queue, and sets the replacement up.

Waking a thread takes longer than a call does. So a thread that asks for the result of a running
task does step 3 itself, in Slot.collect, while the slot's thread pauses. Both threads may do it,
so releasing a slot and finishing a task do nothing the second time.

The scheduler's lock guards the queue, the idle slots and each slot's `task`. A future's callbacks
never run under it.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from . import _exceptions, _native
from ._errors import Died, Error, Timeout
from ._pickles import Pickled
from ._processes import rmprocs

FUNCTION = "(Executor)"
MOST_ATTEMPTS = 3

_PAUSE_SECONDS = 0.002  # How long a slot's thread leaves a task to a thread that collects it.


class TaskTimeout(Timeout, futures.TimeoutError):
    """The second class is not the built-in TimeoutError before Python 3.11."""


class Task(ABC):
    """One call, or a run of a map's items."""

    slot: "Slot | None" = None
    call: _native.Handle | None = None  # The future of its request, once it has been sent.
    sender: int | None = None  # The thread that may send it, before its slot has been told of it.
    is_small = False  # It is pickled already, and so is quick to send.
    is_collected = False
    attempts = 0  # How many workers have died while they ran it.
    function: Pickled

    def split(self, slot_count: int) -> "Task | None":
        """Keeps as much as one request should carry, and returns the rest."""
        return None

    @abstractmethod
    def begin(self) -> bool:
        """Marks it as running. Returns False if it has been cancelled."""

    @abstractmethod
    def cancel(self) -> None:
        """Cancels it, unless it has begun."""

    @abstractmethod
    def arguments(self) -> tuple[Pickled, int, bool]:
        """Gives the last three parameters of _executor_worker._load."""

    def remainder(self, is_ok: bool, answer: Any) -> "Task | None":
        """Returns the part that must still be run after this answer."""
        return None

    def again(self) -> "Task":
        """Returns the task to run after a worker's death."""
        return self

    @abstractmethod
    def finish(self, result: Any) -> None: ...

    @abstractmethod
    def fail(self, error: BaseException) -> None: ...


def release_if_held(lock: Any) -> None:
    """Ctrl-C can strike after a `with` has taken a lock, but before it would release it again."""
    with suppress(RuntimeError):  # This thread does not hold it.
        lock.release()


def _unpack(answer: list[Any]) -> tuple[bool, Any]:
    is_ok, result = answer
    return is_ok, result if is_ok else _exceptions.loads_error(result)


class Slot:
    def __init__(self, scheduler: "Scheduler", worker: int, settings: list[object]) -> None:
        self.scheduler = scheduler
        self.worker = worker
        self.settings = settings  # the parameters of _executor_worker._configure
        self.is_ready = False  # Its worker has been set up, and is not known to be gone.
        self.task: Task | None = None
        self.last_function: Pickled | None = None
        self.inbox: SimpleQueue[Task | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name="rchan.Executor", daemon=True)

    def request(self, *request: object) -> _native.Handle:
        return _native.remotecall(self.worker, FUNCTION, request)

    def send(self, task: Task, step: str = "run") -> _native.Handle:
        last, self.last_function = self.last_function, None
        function = None if task.function is last else task.function
        task.call = call = self.request(step, function, *task.arguments())
        self.last_function = task.function
        return call

    def collect(self, task: Task) -> None:
        """Waits for the task on the caller's thread. It leaves failures to the slot's thread."""
        call = task.call
        if not call or self.scheduler.queue or self.scheduler.task_timeout:
            return
        task.is_collected = True
        try:
            is_ok, result = _native.fetch(call, None)
        except Error:
            return
        if is_ok:
            task.finish(result)
            self.scheduler.release_if_quiet(self, task)

    def _wait(self, task: Task) -> tuple[bool, Any]:
        if not (timeout := self.scheduler.task_timeout):
            return _unpack(_native.fetch(task.call or self.send(task), None))
        answer = _native.fetch(self.send(task, "prepare"), None)
        if not answer[0]:
            return _unpack(answer)
        try:
            return _unpack(_native.fetch(self.request("run prepared"), timeout))
        except Timeout:
            words = f"ran a task for more than the task_timeout of {timeout:g} s"
            with suppress(Error):  # It may have died by itself.
                _native.kill(self.worker, words)
            raise TaskTimeout(f"worker {self.worker} {words}, and was killed") from None

    def _run(self, task: Task) -> bool:
        """Returns False if the worker is gone."""
        if task.is_collected and self.task is task:
            time.sleep(_PAUSE_SECONDS)
        if self.task is not task:
            return True
        try:
            is_ok, result = self._wait(task)
        except (Died, Timeout) as error:
            with suppress(BaseException):
                self._lose(task, error)
            return False
        except BaseException as error:  # noqa: BLE001
            is_ok, result = False, error
        if not is_ok:
            self.last_function = None  # The request may not have reached the worker.
        rest = task.remainder(is_ok, result)
        self.scheduler.release(self, task, rest)
        with suppress(BaseException):  # A future passes on a callback's SystemExit.
            if is_ok:
                task.finish(result)
            elif not rest:
                task.fail(result)
        return True

    def _lose(self, task: Task, error: Error) -> None:
        task.attempts += task.call is not None  # Otherwise the worker had died while it was idle.
        self.is_ready = False
        task.call = self.task = None
        task.is_collected = False
        if isinstance(error, Timeout):
            task.fail(error)
        elif task.attempts >= MOST_ATTEMPTS:
            task.fail(
                Died(f"the task's worker died in all {MOST_ATTEMPTS} attempts; last, {error}")
            )
        else:
            self.scheduler.add(task.again(), is_retry=True)

    def _set_up(self, is_configured: bool) -> bool:
        """Runs the initializer, on the worker or its replacements. Returns whether one is ready."""
        steps: list[tuple[object, ...]] = [("configure", *self.settings)]
        if self.scheduler.initializer:
            steps.append(("initialize", self.scheduler.initializer))
        self.last_function = None
        for _ in range(MOST_ATTEMPTS):
            try:
                if not is_configured and not self._take_replacement():
                    self.scheduler.retire(self)
                    return False
                for step in steps[is_configured:]:
                    is_ok, error = _unpack(_native.fetch(self.request(*step), None))
                    if not is_ok:
                        break
                else:
                    return True
                break
            except Died as death:
                error, is_configured = death, False
            except Error as failure:
                error = failure
                break
        self.scheduler.abort(f"a worker could not be initialized: {error!r}", error)
        return False

    def _take_replacement(self) -> bool:
        replacement = 0 if self.scheduler.broken else _native.replacement(self.worker)
        self.worker = replacement or self.worker
        return bool(replacement)

    def _finish(self) -> None:
        with suppress(Error):  # The worker may have died, or have been killed.
            _native.fetch(self.request("finish"), None)

    def _serve(self) -> None:
        is_first = True
        while self._set_up(is_first):
            is_first = False
            self.scheduler.release(self, None)
            while (task := self.inbox.get()) and self._run(task):
                del task  # Its arguments and result must not live until the next task.
            if not task:
                self._finish()
                break
            del task
        self.scheduler.note_end()


class Scheduler:
    def __init__(
        self, settings: dict[int, list[object]], initializer: Pickled | None, timeout: float | None
    ) -> None:
        self.initializer = initializer
        self.task_timeout = timeout
        self.slots = [Slot(self, *it) for it in settings.items()]
        self.queue: deque[Task] = deque()
        self.broken: tuple[str, BaseException | None] | None = None  # the message and the cause
        self.is_closed = False
        self._lock = threading.RLock()  # A signal handler may call shutdown.
        self._idle: list[Slot] = []
        self._serving = set(self.slots)
        self._running_threads = len(self.slots)

    def start(self) -> None:
        """Configures the workers, and starts the threads. It does not wait for the initializers."""
        try:
            for call in [it.request("configure", *it.settings) for it in self.slots]:
                is_ok, error = _unpack(_native.fetch(call, None))
                if not is_ok:
                    raise error from None
            for slot in self.slots:
                slot.thread.start()
        except BaseException:
            self.abort("the executor did not start")
            raise

    def _broken_error(self) -> BaseException:
        assert self.broken
        error = BrokenProcessPool(self.broken[0])
        error.__cause__ = self.broken[1]
        return error

    def check_open(self) -> None:
        if self.broken and self.broken[1]:
            raise self._broken_error()
        if self.is_closed:
            raise RuntimeError("cannot schedule new futures after shutdown")

    # Giving tasks to slots.

    def _assign(self) -> Task | None:
        """Gives the next task to an idle slot, if there are both. It needs the lock."""
        while self.queue and self._idle:
            task = self.queue.popleft()
            if not task.begin():
                continue
            if rest := task.split(len(self._serving)):
                self.queue.appendleft(rest)
            task.slot = self._idle.pop()
            task.slot.task = task
            return task
        return None

    def _dispatch(self) -> None:
        """Assigns all that it can, and ends the threads once nothing is left. It needs the lock."""
        while (task := self._assign()) and task.slot:
            task.slot.inbox.put(task)
        if self.is_closed and len(self._idle) == len(self._serving):
            for slot in self._idle:
                slot.inbox.put(None)

    def add(self, task: Task, *, is_retry: bool = False) -> None:
        try:
            with self._lock:
                if not is_retry:
                    self.check_open()
                if not self.broken:
                    self.queue.insert(0 if is_retry else len(self.queue), task)
                    self._dispatch()
                    return
        except BaseException:
            self._recover()
            raise
        task.fail(self._broken_error())

    def add_and_send(self, task: Task) -> None:
        """Works as add does, but sends the task from this thread if a slot is idle."""
        try:
            with self._lock:
                self.check_open()
                task.sender = threading.get_ident()
                self.queue.append(task)
                slot = task.slot if self._assign() else None  # While a slot is idle, no task waits.
            if slot:
                with suppress(Error):  # The slot's thread tries again, and reports the failure.
                    if not self.task_timeout and task.is_small:
                        slot.send(task)
                slot.inbox.put(task)
        except BaseException:
            self._recover()
            raise

    def _recover(self) -> None:
        """Ctrl-C can stop a user's thread halfway through a step, and so leave a slot forgotten."""
        release_if_held(self._lock)
        with self._lock:
            self._idle = [it for it in self._serving if it.is_ready and not it.task]
            for slot in self._serving:
                if slot.task and slot.task.sender in (None, threading.get_ident()):
                    slot.inbox.put(slot.task)  # A slot skips a task that it gets twice.
            self._dispatch()

    def release_if_quiet(self, slot: Slot, task: Task) -> None:
        """A user's thread leaves waiting tasks to the slot's thread, which Ctrl-C cannot stop."""
        try:
            with self._lock:
                if not self.queue:
                    self.release(slot, task)
        except BaseException:
            self._recover()
            raise

    def release(self, slot: Slot, task: Task | None, rest: Task | None = None) -> None:
        """Makes a slot idle after that task, and queues what is left of the task."""
        if rest:
            self.add(rest, is_retry=True)
        with self._lock:
            if slot.task is task:
                slot.task, slot.is_ready = None, True
                self._idle.append(slot)
                self._dispatch()

    # Ending.

    def retire(self, slot: Slot) -> None:
        """Goes on without a slot whose worker has no replacement, as when its host is lost."""
        with self._lock:
            self._serving.remove(slot)
            self._dispatch()
            is_last = not self._serving
        if is_last:
            words = "the executor's workers are gone, and could not be replaced"
            self.abort(words, Died(f"worker {slot.worker} was the last"))

    def _take_queue(self) -> list[Task]:
        with self._lock:
            tasks = list(self.queue)
            self.queue.clear()
            return tasks

    def close(self, *, cancels: bool = False) -> None:
        """Lets the workers end once the tasks are done."""
        with self._lock:
            self.is_closed = True
            waiting = list(self.queue) if cancels else []
            self._dispatch()
        for task in waiting:
            task.cancel()

    def abort(self, message: str, cause: BaseException | None = None) -> None:
        """Kills the workers. Without a cause, tasks that have not started count as cancelled."""
        with self._lock:
            self.broken = self.broken or (message, cause)
            self.is_closed = True
        for task in self._take_queue():
            if not self.broken[1]:
                task.cancel()
            if task.begin():
                task.fail(self._broken_error())
        self.remove_workers(0)
        for slot in self.slots:
            slot.inbox.put(None)

    def remove_workers(self, timeout: float) -> None:
        """A worker may have been replaced while it was idle, or just as it was to be removed."""
        ids = [it.worker for it in self.slots]
        with suppress(Error):  # rchan may have been shut down, which also ends the workers.
            while ids:
                with suppress(Timeout):
                    rmprocs(ids, timeout)
                ids = [it for it in map(_native.replacement, ids) if it]

    def note_end(self) -> None:
        with self._lock:
            self._running_threads -= 1
            is_last = not self._running_threads
        if is_last:
            self.remove_workers(10)

    def join(self) -> None:
        """A callback runs on a slot's thread, and does not wait, since that could be for itself."""
        threads = [it.thread for it in self.slots]
        if threading.current_thread() not in threads:
            for thread in threads:
                thread.join()
