"""Starts a Python worker, and gives it the master's registered functions.

They are not sent. The master puts a worker config in the variable RCHAN_PYTHON_WORKER, with its
sys.path and the names of the modules that have registered functions. A worker is a new interpreter
that runs main() below. That imports those modules, so that they register the same functions, and
then serves calls.

If the master's main script has registered functions, the worker runs it too, under the name
__rchan_worker__. It starts to serve when the script ends or first needs rchan to be running.
"""

import io
import json
import os
import signal
import sys
from types import ModuleType

from . import _native, _sources
from ._errors import Invalid

_VARIABLE = "RCHAN_PYTHON_WORKER"
_BOOT = (
    f"import json, os, sys; sys.path[:] = json.loads(os.environ['{_VARIABLE}'])['path']; "
    "import rchan._worker as it; it.main()"
)

# The modules that have called register, in order. The dict is used as an ordered set.
registering_modules: dict[str, None] = {}


def command_line() -> list[bytes]:
    return [os.fsencode(it) for it in (sys.executable, "-c", _BOOT, *sys.argv)]


def _script() -> dict[str, str]:
    """Says how a worker can run the main script. It is empty if there is none, as at a prompt."""
    main = sys.modules["__main__"]
    if spec := getattr(main, "__spec__", None):
        return {"module": spec.name}
    path = getattr(main, "__file__", "")
    return {"file": os.path.abspath(path)} if os.path.isfile(path) else {}


def lacks_script() -> bool:
    """Whether functions have been registered where no worker can run their definitions."""
    return "__main__" in registering_modules and not _script()


def check_script() -> None:
    if lacks_script():
        raise Invalid(
            "workers cannot have the functions that were registered at a prompt, in a notebook or "
            "with -c; put them in a module, and import that"
        )


def _config(modules: list[str]) -> str:
    _sources.note_launch()
    config = {
        "path": [os.path.abspath(it) for it in sys.path],
        "modules": [it for it in modules if it != "__main__"],
        "script": _script() if "__main__" in modules else {},
    }
    return json.dumps(config)


def variable_without_functions() -> str:
    """The launch variable for workers that import none of the user's modules."""
    return f"{_VARIABLE}={_config([])}"


def set_config() -> None:
    """Sets the worker config, which the workers that this master starts from now on inherit."""
    text = _config(list(registering_modules))
    if os.environ.get(_VARIABLE) != text:
        os.environ[_VARIABLE] = text


def has_config() -> bool:
    return _VARIABLE in os.environ


def ignore_interrupt(*_: object) -> None:
    """Ignores Ctrl-C, which the terminal also sends to the master, for the master to handle."""


def _leave_interrupts_to_master() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, ignore_interrupt)


def serve() -> None:
    """Serves calls on this thread until the master ends this worker. It never returns."""
    _sources.update()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, write_through=True)
    _native.serve()


def main() -> None:
    import importlib
    import runpy

    from ._processes import start

    _leave_interrupts_to_master()
    config = json.loads(os.environ[_VARIABLE])
    del sys.argv[0]
    for name in config["modules"]:
        importlib.import_module(name)
    script = ModuleType(_sources.WORKER_SCRIPT)
    if module := config["script"].get("module"):
        vars(script).update(runpy.run_module(module, run_name=script.__name__, alter_sys=True))
    elif path := config["script"].get("file"):
        vars(script).update(runpy.run_path(path, run_name=script.__name__))
    # runpy has removed its own module, but pickle needs one to find the script's functions in.
    sys.modules[script.__name__] = script
    start()
