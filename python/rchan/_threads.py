"""Runs one blocking call on a thread of its own."""

import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any

Job = concurrent.futures.Future[Any]


def run_in_thread(function: Callable[..., object], *args: object, daemon: bool = True) -> Job:
    job = Job()

    def run() -> None:
        try:
            job.set_result(function(*args))
        except BaseException as error:  # noqa: BLE001
            job.set_exception(error)

    threading.Thread(target=run, name="rchan", daemon=daemon).start()
    return job
