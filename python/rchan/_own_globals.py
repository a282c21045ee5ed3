"""Keeps the globals that a call of `everywhere` has changed from being sent to other processes.

A script's function is pickled with the globals that it uses. But each process has its own value of
a global that `everywhere` has set up, and that value may be large, or impossible to pickle. So the
caller goes on sending what the global held before the call, which no worker takes for a change.
That lasts until the caller's own code assigns to the global, or to an entry of its dict or list.
"""

import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Namespace = dict[str, Any]

_UNSET = object()

# By a namespace's id and a name: the value that `everywhere` left, its entries then, and the value
# to send in its place.
_changed: dict[tuple[int, str], tuple[object, list[object], object]] = {}
_thread = threading.local()


def _entries(value: object) -> list[object]:
    if type(value) is dict:
        return [*value, *value.values()]
    return [*value] if type(value) is list else []


def _to_send(namespace: Namespace, name: str, value: object) -> object:
    if not (record := _changed.get((id(namespace), name))):
        return value
    left, entries, before = record
    now = _entries(value)
    if left is value and len(now) == len(entries) and all(map(operator.is_, now, entries)):
        return before
    _changed.pop((id(namespace), name), None)
    return value


def to_send(namespace: Namespace, used: Namespace) -> Namespace:
    """Gives the values to pickle for the globals that a function uses."""
    getattr(_thread, "uses", []).append((namespace, used))
    sent = {name: _to_send(namespace, name, it) for name, it in used.items()}
    return {name: it for name, it in sent.items() if it is not _UNSET}


def _list_uses(function: Callable[..., Any]) -> list[tuple[Namespace, Namespace]]:
    from . import _pickles

    uses: list[tuple[Namespace, Namespace]] = []
    _thread.uses = uses
    try:
        _pickles.dumps(function)
    finally:
        del _thread.uses
    return uses


@contextmanager
def watching(function: Callable[..., Any]) -> Iterator[None]:
    """Records which globals the function sets, or changes in place, while the block runs."""
    from . import _pickles, _script

    uses = _list_uses(function)
    # The methods of a class whose pickle is cached are not among the uses.
    namespaces = {id(it): (it, dict(it)) for it in (_script._own_script(), *(it for it, _ in uses))}
    copies = {
        (id(namespace), name): (_pickles.fingerprint(it), _pickles.dumps(it))
        for namespace, used in uses
        for name, it in used.items()
        if (id(namespace), name) not in _changed and not isinstance(it, _script.DEFINITIONS)
    }
    try:
        yield
    finally:
        for namespace, old in namespaces.values():
            for name, value in dict(namespace).items():
                key, before = (id(namespace), name), old.get(name, _UNSET)
                if key in _changed and _changed[key][0] is before:
                    _changed[key] = value, _entries(value), _changed[key][2]
                elif value is not before:
                    _changed[key] = value, _entries(value), before
                elif key in copies and _pickles.fingerprint(value) != copies[key][0]:
                    _changed[key] = value, _entries(value), _pickles.loads(copies[key][1])
