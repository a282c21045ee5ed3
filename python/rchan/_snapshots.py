"""Tells whether the pickle of a function or a class is still the one that pickling would give.

Pickling a function takes longer than calling it on a worker, and pickling a class takes a hundred
times as long as an instance. So their pickles are kept, for as long as all that went into them is
immutable and is still bound to the same names.
"""

import operator
import re
import sys
from collections.abc import Mapping
from enum import Enum
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ._script import DEFINITIONS, SCALARS
from ._sources import SCRIPT

# The attributes in which Python, dataclasses, abc, typing and named tuples describe a class.
_DESCRIPTION = re.compile(
    "__(dataclass_.*|annotations.*|slots|slotnames|orig_bases|parameters)__|_abc_impl|_field_defaults"
)
_ENUM_DESCRIPTION = re.compile("_[a-z].*[a-z]_")

_slots_of = operator.attrgetter("__code__", "__defaults__", "__kwdefaults__", "__name__", "__doc__")


def is_builtin(value: object) -> bool:
    """Whether it is a function of a module that is written in C, and not a method of an object."""
    return type(value) is BuiltinFunctionType and isinstance(value.__self__, ModuleType)


def _is_constant(value: Any) -> bool:
    """A definition counts, because it is either imported by its name or in the snapshot itself."""
    if type(value) in (tuple, frozenset):
        return all(map(_is_constant, value))
    if is_builtin(value):
        return True
    if isinstance(value, Enum):
        return _is_constant(value.value)
    if isinstance(value, ModuleType):
        by_value = cloudpickle.list_registry_pickle_by_value()
        is_by_value = any(f"{value.__name__}.".startswith(f"{it}.") for it in by_value)
        return value.__name__ in sys.modules and not is_by_value
    is_field = hasattr(type(value), "__get__") and not hasattr(value, "__dict__")  # as of __slots__
    return type(value) in SCALARS or is_field or isinstance(value, DEFINITIONS)


def _is_generated(function: FunctionType) -> bool:
    """Whether it is a method that a library has made, as for a dataclass or a named tuple."""
    is_from_text = function.__code__.co_filename == "<string>"
    is_from_library = is_from_text or function.__globals__.get("__name__") != SCRIPT
    return is_from_library and (function.__name__.startswith("_") and "." in function.__qualname__)


def _describe_modules() -> object:
    """A pickle depends on the submodules that are imported, and on those that go by value."""
    return len(sys.modules), cloudpickle.list_registry_pickle_by_value()


class Snapshot:
    def __init__(self) -> None:
        self.is_constant = True
        self._has_record = False  # whether a dataclass or a named tuple has been added
        # Each is a live mapping, with its size and some of its entries as they were.
        self._mappings: list[tuple[Mapping[str, object], int, dict[str, object]]] = []
        self._functions: list[tuple[FunctionType, tuple[object, ...]]] = []
        self._modules = _describe_modules()

    def _watch(self, source: Mapping[str, object], used: Mapping[str, object]) -> None:
        self._mappings.append((source, len(source), dict(used)))

    def add_class(self, cls: type) -> None:
        self._has_record |= hasattr(cls, "__dataclass_fields__") or hasattr(cls, "_fields")
        description = _ENUM_DESCRIPTION if issubclass(cls, Enum) else _DESCRIPTION
        self._watch(vars(cls), vars(cls))
        self.is_constant &= all(
            description.fullmatch(name) or _is_constant(it) for name, it in vars(cls).items()
        )

    def add_function(self, function: FunctionType, used_globals: dict[str, object]) -> None:
        is_generated = self._has_record and _is_generated(function)
        if is_generated and not used_globals:
            return
        named = [used_globals, vars(function), function.__kwdefaults__ or {}]
        for source, used in zip([function.__globals__, *named[1:]], named):
            self._watch(source, used)
        self._functions.append((function, _slots_of(function)))
        self.is_constant &= all(_is_constant(it) for used in named for it in used.values())
        if not is_generated:
            self.is_constant &= _is_constant(function.__defaults__)
            self.is_constant &= {"__class__"}.issuperset(function.__code__.co_freevars)

    def include(self, other: "Snapshot") -> None:
        self.is_constant &= other.is_constant
        self._mappings += other._mappings
        self._functions += other._functions

    def is_current(self) -> bool:
        for source, size, used in self._mappings:
            if len(source) != size or not all(
                map(operator.is_, map(source.get, used), used.values())
            ):
                return False
        for function, slots in self._functions:
            if not all(map(operator.is_, _slots_of(function), slots)):
                return False
        return self.is_constant and _describe_modules() == self._modules
