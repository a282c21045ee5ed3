"""Gives the functions and classes of a script, or of a notebook, their identity in another process.

cloudpickle sends them by value, with the globals that they use. By itself it would give each copy
of a function its own globals, and would overwrite a class's attributes whenever the class arrives,
even where it was defined. So _pickles.py wraps its steps in those of this file, with these rules:

- On a worker, the functions of one script share one namespace.
- A global or a class attribute that holds data is overwritten only if the sender's value differs
  from the one that arrived last. What a task has stored there is otherwise kept.
- The globals that an initializer has set or used are never overwritten, except for the functions,
  classes and modules that it only used.
- A process that has run the script itself uses its own classes, and never changes them.
"""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from . import _native, _own_globals
from ._processes import FIRST_GUEST
from ._sources import SCRIPT, WORKER_SCRIPT

_KEY = "__rchan_script__"  # This global says which script a namespace belongs to.
DEFINITIONS = (FunctionType, type, ModuleType, property, classmethod, staticmethod)


Fingerprint = Callable[[object], object]
Reduction = tuple[Any, ...]


class _Scope:
    """Records what has arrived for a script's namespace, or for the attributes of a class."""

    def __init__(self) -> None:
        self.fingerprints: dict[str, object] = {}
        self.protected: set[str] = set()
        self.definitions: dict[str, int] = {}  # the ids of the functions, classes and modules
        self.name: str | None = None  # of a class at the top level of its script

    def accepts(self, name: str, value: object, fingerprint: object) -> bool:
        """Whether a value that has arrived is to be stored. A definition has no fingerprint."""
        if name in self.protected or (fingerprint and self.fingerprints.get(name) == fingerprint):
            return False
        self.fingerprints[name] = fingerprint
        self.definitions[name] = 0 if fingerprint else id(value)
        return True


class Capture(NamedTuple):
    """A global or a class attribute that has arrived with a function."""

    scope: _Scope
    target: dict[str, object] | type
    name: str
    value: object
    fingerprint: object


_namespaces: dict[object, tuple[dict[str, object], _Scope]] = {}
_received: "weakref.WeakKeyDictionary[type, _Scope]" = weakref.WeakKeyDictionary()
_own_classes: "weakref.WeakSet[type]" = weakref.WeakSet()
_thread = threading.local()


def _is_worker() -> bool:
    return 1 < _native.myid() < FIRST_GUEST


def _own_script() -> dict[str, object]:
    """Returns the globals of the script that this process has run. They may be empty."""
    return getattr(sys.modules.get(WORKER_SCRIPT if _is_worker() else SCRIPT), "__dict__", {})


def _record(captures: list[Capture]) -> None:
    if (recorded := getattr(_thread, "captures", None)) is not None:
        recorded += captures


def _accepted(
    scope: _Scope, target: dict[str, object] | type, values: dict[str, object], of: Fingerprint
) -> dict[str, object]:
    captures = [
        Capture(scope, target, name, it, None if isinstance(it, DEFINITIONS) else of(it))
        for name, it in values.items()
        if name not in scope.protected
    ]
    _record(captures)
    return {it.name: it.value for it in captures if scope.accepts(*it[2:])}


@contextmanager
def recording() -> Iterator[list[Capture]]:
    """Lists what arrives on this thread meanwhile, so that `restore` can store it again."""
    outer = getattr(_thread, "captures", None)
    captures: list[Capture] = []
    _thread.captures = captures
    try:
        yield captures
    finally:
        _thread.captures = outer
        _record(captures)


def restore(captures: list[Capture]) -> None:
    """Has the effect on globals and classes that unpickling a cached function again would have."""
    _record(captures)
    for scope, target, name, value, fingerprint in captures:
        if not scope.accepts(name, value, fingerprint):
            continue
        if isinstance(target, dict):
            target[name] = value
        else:
            setattr(target, name, value)


def protect_globals() -> None:
    """Keeps later tasks from overwriting the globals of the initializer that has just run."""
    for namespace, scope in _namespaces.values():
        scope.protected |= {
            name for name, it in namespace.items() if scope.definitions.get(name) != id(it)
        }


# Functions.


def make_function(make: Callable[..., Any], code: object, names: dict[str, Any], *rest: Any) -> Any:
    if _is_worker():
        names, _ = _namespaces.setdefault(names[_KEY], (names, _Scope()))
    else:
        names[_KEY] = None  # The copy keeps globals of its own, wherever it is sent next.
    return make(code, names, *rest)


def set_function_state(function: FunctionType, state: tuple[Any, ...], of: Fingerprint) -> None:
    set_state, attributes, slots = state
    if key := function.__globals__[_KEY]:
        namespace, scope = _namespaces[key]
        slots["__globals__"] = _accepted(scope, namespace, slots["__globals__"], of)
    set_state(function, (attributes, slots))


def _key_of(names: dict[str, Any]) -> object:
    """Tells scripts apart. Each guest has its own, and so does IPython's %run."""
    if _KEY in names or names.get("__name__") != SCRIPT:
        return names.get(_KEY)
    return _native.myid(), 0 if names is _own_script() else id(names)


def wrap_function(function: FunctionType, reduction: Reduction, set_state: object) -> Reduction:
    """Changes cloudpickle's reduction of a function, if that is a script's."""
    make, args, state, *_, plain_set_state = reduction
    if not (key := _key_of(function.__globals__)):
        return reduction
    args[1][_KEY] = key
    slots = state[1]
    slots["__globals__"] = _own_globals.to_send(function.__globals__, slots["__globals__"])
    return make_function, (make, *args), (plain_set_state, *state), None, None, set_state


# Classes.


def make_class(make: Callable[..., type], args: tuple[Any, ...], name: str | None) -> type:
    made = make(*args)  # cloudpickle returns the same class each time, and at home the original.
    if made in _own_classes or made in _received:
        return made
    own = _own_script().get(name or "")
    if isinstance(own, type) and own.__qualname__ == name and own not in _received:
        _own_classes.add(own)
        return own
    _received[made] = _Scope()
    _received[made].name = name
    return made


def set_class_state(cls: type, state: tuple[Any, ...], of: Fingerprint) -> None:
    set_state, attributes, slots = state
    if scope := _received.get(cls):
        virtual_subclasses = {it: attributes.pop(it) for it in ["_abc_impl"] if it in attributes}
        set_state(cls, (_accepted(scope, cls, attributes, of) | virtual_subclasses, slots))


def name_of(cls: type) -> str | None:
    """Returns the name of a class that is at the top level of its script."""
    if cls.__module__ not in (SCRIPT, WORKER_SCRIPT):
        return None
    if scope := _received.get(cls):
        return scope.name
    return cls.__qualname__ if _own_script().get(cls.__qualname__) is cls else None


def is_received(cls: type) -> bool:
    return cls in _received


def wrap_class(cls: type, reduction: Reduction, set_state: object) -> Reduction:
    """Changes cloudpickle's reduction of a class that it sends by value."""
    make, args, state, *_, plain_set_state = reduction
    if cls not in _received:
        _own_classes.add(cls)
    return make_class, (make, args, name_of(cls)), (plain_set_state, *state), None, None, set_state
