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

import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from . import _native, _own_globals
from ._processes import is_worker
from ._sources import SCRIPT, WORKER_SCRIPT

_KEY = "__rchan_script__"  # This global says which script a namespace belongs to.
DEFINITIONS = (FunctionType, type, ModuleType, property, cached_property, classmethod, staticmethod)
CachedFunction: Any = type(cache(len))


SCALARS = frozenset({type(None), bool, int, float, str, bytes})  # None of them can be changed.

Fingerprint = Callable[[object], object]
Reduction = tuple[Any, ...]


class UnsentError(TypeError):
    """Stands for a global that could not be pickled. It is raised unless that is protected."""


class _Scope:
    """A script's namespace, or the attributes of a class, with a record of what has arrived."""

    def __init__(self) -> None:
        self.fingerprints: dict[str, object] = {}  # A definition's is None.
        self.protected: set[str] = set()
        self.definitions: dict[str, int] = {}  # the ids of the functions, classes and modules
        self.name: str | None = None  # of a class at the top level of its script


class Capture(NamedTuple):
    """A global or a class attribute that has arrived with a function or a class."""

    scope: _Scope
    target: dict[str, object] | type
    name: str
    value: object
    fingerprint: object = None

    def is_new(self) -> bool:
        if self.name in self.scope.protected:
            return False
        return not self.fingerprint or self.scope.fingerprints.get(self.name) != self.fingerprint

    def present(self) -> object:
        values = self.target if isinstance(self.target, dict) else vars(self.target)
        return values.get(self.name, self)

    def store(self) -> None:
        self.scope.fingerprints[self.name] = self.fingerprint
        is_definition = not self.fingerprint or isinstance(self.value, CachedFunction)
        self.scope.definitions[self.name] = id(self.value) if is_definition else 0
        if isinstance(self.target, dict):
            self.target[self.name] = self.value
        elif self.present() is not self.value:
            setattr(self.target, self.name, self.value)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.arrivals: list[Capture | FunctionType] = []  # of the pickles that are being read
        self.recorded: list[Capture] | None = None


_namespaces: dict[object, tuple[dict[str, object], _Scope]] = {}
_received: "weakref.WeakKeyDictionary[type, _Scope]" = weakref.WeakKeyDictionary()
_own_classes: "weakref.WeakSet[type]" = weakref.WeakSet()
_thread = _Thread()


def _own_script() -> dict[str, object]:
    """Returns the globals of the script that this process has run. They may be empty."""
    return getattr(sys.modules.get(WORKER_SCRIPT if is_worker() else SCRIPT), "__dict__", {})


def _arrive(scope: _Scope, target: Any, values: dict[str, object]) -> dict[str, object]:
    """Returns the values that unpickling may need at once. _settle stores the rest."""
    captures = [
        Capture(scope, target, *it) for it in values.items() if it[0] not in scope.protected
    ]
    for it in captures:
        if isinstance(it.value, UnsentError):
            raise TypeError(*it.value.args)
    _thread.arrivals += captures
    return {
        it.name: it.value
        for it in captures
        if isinstance(it.value, DEFINITIONS) or it.name not in scope.fingerprints
    }


def _redirect(function: FunctionType, kept: dict[int, object]) -> None:
    """Makes a function's defaults and closure use the globals that were kept, and not copies."""
    if defaults := function.__defaults__:
        function.__defaults__ = tuple(kept.get(id(it), it) for it in defaults)
    if keywords := function.__kwdefaults__:
        function.__kwdefaults__ = {name: kept.get(id(it), it) for name, it in keywords.items()}
    for cell in function.__closure__ or ():
        with suppress(KeyError, ValueError):  # It is no such copy, or has no value.
            cell.cell_contents = kept[id(cell.cell_contents)]


def _settle(arrivals: list[Capture | FunctionType], fingerprint_of: Fingerprint) -> None:
    kept = {}
    for it in {(it.scope, it.name): it for it in arrivals if isinstance(it, Capture)}.values():
        if not isinstance(it.value, DEFINITIONS):
            it = it._replace(fingerprint=fingerprint_of(it.value))
        if _thread.recorded is not None:
            _thread.recorded.append(it)
        if it.is_new():
            it.store()
        elif type(it.value) not in SCALARS and type(it.present()) is type(it.value):
            kept[id(it.value)] = it.present()
    for function in arrivals if kept else ():
        if isinstance(function, FunctionType):
            _redirect(function, kept)


def loads(data: bytes, buffers: list[Any], fingerprint_of: Fingerprint) -> Any:
    """Unpickles, and then stores the globals that came. Until then a value may be half built."""
    arrivals = _thread.arrivals
    start = len(arrivals)
    try:
        loaded = pickle.loads(data, buffers=buffers)
        if len(arrivals) > start:
            _settle(arrivals[start:], fingerprint_of)
        return loaded
    finally:
        del arrivals[start:]


@contextmanager
def recording() -> Iterator[list[Capture]]:
    """Lists what arrives on this thread meanwhile, so that `restore` can store it again."""
    outer = _thread.recorded
    captures: list[Capture] = []
    _thread.recorded = captures
    try:
        yield captures
    finally:
        _thread.recorded = outer
        if outer is not None:
            outer += captures


def can_restore(captures: list[Capture]) -> bool:
    """Data that must be stored again may since have been changed in place by a task."""
    return not captures or not any(
        it.fingerprint and type(it.value) not in SCALARS and it.is_new() for it in captures
    )


def restore(captures: list[Capture]) -> None:
    """Has the effect on globals and classes that unpickling a cached function again would have."""
    if _thread.recorded is not None:
        _thread.recorded += captures
    for it in captures:
        if it.is_new():
            it.store()


def protect_globals() -> None:
    """Keeps later tasks from overwriting the globals of the initializer that has just run."""
    for namespace, scope in _namespaces.values():
        scope.protected |= {
            name for name, it in namespace.items() if scope.definitions.get(name) != id(it)
        }


# Functions.


def make_function(make: Callable[..., Any], code: object, names: dict[str, Any], *rest: Any) -> Any:
    if is_worker():
        names, _ = _namespaces.setdefault(names[_KEY], (names, _Scope()))
    else:
        names[_KEY] = None  # The copy keeps globals of its own, wherever it is sent next.
    return make(code, names, *rest)


def set_function_state(function: FunctionType, state: tuple[Any, ...]) -> None:
    set_state, attributes, slots = state
    if key := function.__globals__[_KEY]:
        namespace, scope = _namespaces[key]
        slots["__globals__"] = _arrive(scope, namespace, slots["__globals__"])
        _thread.arrivals.append(function)
    set_state(function, (attributes, slots))


def _key_of(names: dict[str, Any]) -> object:
    """Tells scripts apart. Each guest has its own, and so does IPython's %run."""
    if _KEY in names or names.get("__name__") != SCRIPT:
        return names.get(_KEY)
    return _native.myid(), 0 if names is _own_script() else id(names)


def globals_in(reduction: Reduction) -> dict[str, Any]:
    """Gives the globals that cloudpickle's reduction of a function sends."""
    used: dict[str, Any] = reduction[2][1]["__globals__"]
    return used


def wrap_function(function: FunctionType, reduction: Reduction) -> Reduction:
    """Changes cloudpickle's reduction of a function, if that is a script's."""
    make, args, state, *_, set_state = reduction
    if not (key := _key_of(function.__globals__)):
        return reduction
    args[1][_KEY] = key
    state[1]["__globals__"] = _own_globals.to_send(function.__globals__, globals_in(reduction))
    return make_function, (make, *args), (set_state, *state), None, None, set_function_state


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


def set_class_state(cls: type, state: tuple[Any, ...]) -> None:
    set_state, attributes, slots = state
    if scope := _received.get(cls):
        virtual_subclasses = {it: attributes.pop(it) for it in ["_abc_impl"] if it in attributes}
        set_state(cls, (_arrive(scope, cls, attributes) | virtual_subclasses, slots))


def name_of(cls: type) -> str | None:
    """Returns the name of a class that is at the top level of its script."""
    if cls.__module__ not in (SCRIPT, WORKER_SCRIPT):
        return None
    if scope := _received.get(cls):
        return scope.name
    return cls.__qualname__ if _own_script().get(cls.__qualname__) is cls else None


def is_received(cls: type) -> bool:
    return cls in _received


def wrap_class(cls: type, reduction: Reduction) -> Reduction:
    """Changes cloudpickle's reduction of a class that it sends by value."""
    make, args, state, *_, set_state = reduction
    if cls not in _received:
        _own_classes.add(cls)
    return make_class, (make, args, name_of(cls)), (set_state, *state), None, None, set_class_state
