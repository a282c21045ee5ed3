"""Records which version of each of the user's modules this process has imported.

A registered function is never sent, so each process reads it from disk at its own time. After an
edit, two processes can therefore have different code under the same names. A call carries the
caller's checksums of the modules that its function may use, and the callee compares them with its
own. Each module has two: one of its text and, for when those differ, one of only the code that
matters (see _code.py).

If the function may use a module that the caller cannot know of, the callee compares that with the
file on disk. It does so again whenever the caller has started workers, which is why the checksums
begin with a count of launches.

Installed packages are left out, unless they register functions themselves.
"""

import itertools
import os
import re
import struct
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from . import _code

SCRIPT = "__main__"
WORKER_SCRIPT = "__rchan_worker__"  # A worker runs the main script under this name.

# Each item of a map carries the checksums, so only those of the newest files are sent.
_MOST_CHECKSUMS = 16

_LAUNCHES = struct.Struct("<I")
_CHECKSUM = struct.Struct("<III")  # of a module's name, of its text and of its code
_IMPORT = r"(?:from\s+([\w.]+)\s+)?\bimport\b(\s*\([^)]*\)|(?:\\\n|.)*)"
# The groups are the literal start of the module's name, and the end of it if it is all literal.
_IMPORT_CALL = (
    r"\b(?:import_module|__import__)\("
    r"""(?:\s*f?["']([\w.]*)(?:(["']\s*[,)])|["']\s*\+|[{%]))?"""
)
_INSTALLED = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


class _Source(NamedTuple):
    path: str
    text: bytes
    name_checksum: int
    text_checksum: int


_lock = threading.RLock()  # Guards _sources.
_sources: dict[str, _Source] = {}
_imported: set[str] = set()  # The modules that have been imported since the last update.
_registering: set[str] = set()  # The modules that have registered functions. Workers run them all.
_launches = 0

# These are caches, which are emptied when any source changes.
_imports: dict[str, dict[str, _Source]] = {}
_checksums: dict[tuple[tuple[str, ...], str], bytes] = {}
_accepted: set[tuple[bytes, str]] = set()

# A new object after each import, change of a source or registration. Whatever was worked out from
# those stays true for as long as this is the object that it was before the work began.
generation = object()


def note_change() -> None:
    global generation
    generation = object()


def name_of(module: Any) -> str:
    """Gives the main script the same name in a worker as in the master."""
    return SCRIPT if module == WORKER_SCRIPT else str(module)


def _forget_checksums() -> None:
    _imports.clear()
    _checksums.clear()
    _accepted.clear()
    note_change()


def note_launch() -> None:
    """New workers will read files that may have been edited since the checksums were made."""
    global _launches
    with _lock:
        update()
        _launches += 1
        _forget_checksums()


def _load(name: str, path: str) -> _Source | None:
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError:  # There is no such file, or it is in an archive.
        return None
    # A guest may be another script, which must not be taken for a version of the master's.
    label = os.path.basename(path) if name == SCRIPT else name
    return _Source(path, text, zlib.crc32(os.fsencode(label)), zlib.crc32(text))


def _read(name: str, path: object) -> None:
    """Records that the module has just been run from this file, if it has one."""
    if isinstance(path, str) and (source := _load(name, path)):
        with _lock:
            _sources[name] = source
            _forget_checksums()


def read_registering(name: str, path: object) -> None:
    with _lock:
        _registering.add(name)
        _read(name, path)


def _is_installed(path: str) -> bool:
    return path.startswith(_INSTALLED) or "-packages" + os.sep in path


def _attribute(module: object, name: str) -> Any:
    """Asking a lazily imported module for an attribute in the usual way would load it."""
    is_module = issubclass(type(module), ModuleType)
    return object.__getattribute__(module, "__dict__").get(name) if is_module else None


def _read_if_users(name: str, module: object) -> None:
    path = _attribute(module, "__file__")
    if not isinstance(path, str) or not path.endswith(".py"):
        return
    if name in _sources or not _is_installed(path):
        _read(name_of(name), path)


class _ImportWatcher:
    """A finder that finds nothing. Python asks it first at each import and each reload."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: ModuleType | None = None) -> None:
        if target:
            _read_if_users(name, target)
        else:
            _imported.add(name)
            note_change()


def watch_imports() -> None:
    """Records the modules that have been imported so far, and starts to follow later ones."""
    if not any(it is _ImportWatcher for it in sys.meta_path):
        sys.meta_path.insert(0, _ImportWatcher)
        _imported.update(sys.modules.keys() - {"__mp_main__"})
    update()


def update() -> None:
    with _lock:
        while _imported:
            name = _imported.pop()
            _read_if_users(name, sys.modules.get(name))


def _with_packages(name: str) -> list[str]:
    """Turns "a.b.c" into "a", "a.b" and "a.b.c", which are the modules that its import runs."""
    return list(itertools.accumulate(name.split("."), "{}.{}".format))


def _last_name(name: str) -> str:
    return name.rpartition(".")[2]


def _package_of(name: str, source: _Source) -> str:
    return name if os.path.basename(source.path) == "__init__.py" else name.rpartition(".")[0]


def _folders_of(package: str) -> list[str]:
    """Says where a package's modules are. Unlike importlib's find_spec, it runs no package."""
    if not package:
        return [os.path.abspath(it) for it in sys.path]
    if package in sys.modules:
        return list(_attribute(sys.modules[package], "__path__") or ())
    outer, _, last = package.rpartition(".")
    return [path for it in _folders_of(outer) if os.path.isdir(path := os.path.join(it, last))]


def _find_on_disk(name: str) -> _Source | None:
    package, _, last = name.rpartition(".")
    for folder, end in itertools.product(_folders_of(package), ("/__init__.py", ".py")):
        if os.path.isfile(path := os.path.join(folder, last + end)):
            return None if _is_installed(path) else _load(name, path)
    return None


def _absolute(name: str, package: str) -> str:
    rest = name.lstrip(".")
    level = len(name) - len(rest)
    return f"{package.rsplit('.', level - 1)[0]}.{rest}" if level and package else rest


def _imported_names(text: str, package: str) -> Iterator[str]:
    """Lists what a module's import statements name. Not all of those are modules."""
    for origin, rest in re.findall(_IMPORT, text):
        start = origin + "." if origin.strip(".") else origin
        for it in re.findall(r"[\w.]+", re.sub(r"#.*|\bas\s+\w+", "", rest)):
            name = _absolute(start + it, package)
            yield start + it
            if origin == start and origin and name not in sys.modules and not _find_on_disk(name):
                yield name.rpartition(".")[0]  # "from . import x" takes x from an __init__.py.


def _imports_of(name: str, source: _Source) -> dict[str, _Source]:
    """Finds the user's modules whose last names are among the words of a module's imports.

    A function may import a module only when it runs, so that this process has not imported it. Such
    a module is included as it is on disk now. A computed name stands for every imported module that
    has the same literal start.
    """
    package, text = _package_of(name, source), source.text.decode(errors="replace")
    calls = re.findall(_IMPORT_CALL, text)
    names = [*_imported_names(text, package), *(it for it, is_whole in calls if is_whole)]
    words = set(re.findall(r"\w+", " ".join(names)))
    # A relative name may be in any package, because that is another argument of the call.
    starts = tuple("" if it.startswith(".") else it for it, is_whole in calls if not is_whole)
    found = {
        other: it
        for other, it in _sources.items()
        if _last_name(other) in words or (other != SCRIPT and other.startswith(starts))
    }
    for other in sorted({it for full in names for it in _with_packages(_absolute(full, package))}):
        if other not in sys.modules and (on_disk := _find_on_disk(other)):
            found[other] = on_disk
    return found


def _with_imports(names: Iterable[str]) -> dict[str, _Source]:
    """Lists these modules, and those that they import, directly or not."""
    found = {it: _sources[it] for it in names if it in _sources}
    unread = list(found)
    while unread:
        name = unread.pop()
        if name not in _imports:
            _imports[name] = _imports_of(name, found[name])
        unread += [it for it in _imports[name] if it not in found]
        found |= _imports[name]
    return found


def _changed_by(name: str, source: _Source, modules: set[str]) -> set[str]:
    """Gives the last names of the modules that this one may change. `modules` has all there are."""
    return {
        _last_name(it if _last_name(it) in modules else origin or _package_of(name, source))
        for origin, it in _code.changed_by(source.text)
    }


def _used_by(names: tuple[str, ...]) -> dict[str, _Source]:
    """Lists the modules that may matter to a function that comes from those named.

    Besides their imports, these are their packages, and any other module that a worker runs and
    that changes one of them as it is imported, as a plugin does when it adds itself to a table.
    """
    found = _with_imports(names)
    packages = {it: _sources[it] for name in found for it in _with_packages(name) if it in _sources}
    run = _with_imports([*packages, *(it for name in _registering for it in _with_packages(name))])
    modules = set(map(_last_name, run))
    changes = {it: _changed_by(it, run[it], modules) for it in run if it not in found}
    while True:
        used = set(map(_last_name, packages | found))
        more = _with_imports(it for it in changes if it not in found and changes[it] & used)
        if not more:
            return packages | found
        found |= more


def _modified_at(source: _Source) -> float:
    try:
        return os.path.getmtime(source.path)
    except OSError:
        return 0


def _code_checksums(sources: list[_Source], function: str, listed: int) -> list[int]:
    """If the list of modules may have been cut short, one that is left out may use any def."""
    return _code.checksums(
        [it.text for it in sources], function if listed < _MOST_CHECKSUMS else None
    )


def checksums(names: tuple[str, ...], function: str) -> bytes:
    """Packs the checksums of a function's modules, and of those that they import."""
    if not _imported and (packed := _checksums.get((names, function))) is not None:
        return packed
    with _lock:
        update()
        if (names, function) not in _checksums:
            found = _used_by(names)
            newest = sorted(found, key=lambda it: (it not in names, -_modified_at(found[it])))
            sources = [found[it] for it in newest[:_MOST_CHECKSUMS]]
            _checksums[names, function] = _LAUNCHES.pack(_launches) + b"".join(
                _CHECKSUM.pack(it.name_checksum, it.text_checksum, code)
                for it, code in zip(sources, _code_checksums(sources, function, len(sources)))
            )
        return _checksums[names, function]


def _find_unlike_caller(packed: bytes, names: tuple[str, ...], function: str) -> _Source | None:
    texts = {name: text for name, text, _ in _CHECKSUM.iter_unpack(packed)}
    codes = {name: code for name, _, code in _CHECKSUM.iter_unpack(packed)}
    shared = [it for it in _sources.values() if it.name_checksum in texts]
    edited = [it for it in shared if it.text_checksum != texts[it.name_checksum]]
    if edited:
        # The caller has also counted the modules that the function has yet to import.
        shared = [it for it in (_used_by(names) | _sources).values() if it.name_checksum in texts]
        for it, code in zip(shared, _code_checksums(shared, function, len(texts))):
            if it in edited and code != codes[it.name_checksum]:
                return it
    return None


def _find_unlike_disk(packed: bytes, names: tuple[str, ...], function: str) -> _Source | None:
    """Checks the modules that the caller has left out, unless it is another program altogether."""
    listed = {name for name, _, _ in _CHECKSUM.iter_unpack(packed)}
    unlisted = {name: it for name, it in _sources.items() if it.name_checksum not in listed}
    edited = {
        name: now
        for name, it in unlisted.items()
        if (now := _load(name, it.path)) and now.text != it.text
    }
    if edited and any(it in _sources and it not in unlisted for it in names):
        used = _used_by(names)
        before = _code.checksums([it.text for it in used.values()], function)
        after = _code.checksums([edited.get(it, used[it]).text for it in used], function)
        for name, code, code_now in zip(used, before, after):
            if name in edited and code != code_now:
                return used[name]
    return None


def find_changed(packed: bytes, names: tuple[str, ...], function: str) -> str | None:
    """Returns the path of a module in which another process has other code for the function."""
    if not packed or (not _imported and (packed, function) in _accepted):
        return None
    with _lock:
        update()
        if (packed, function) not in _accepted:
            for find in (_find_unlike_caller, _find_unlike_disk):
                if changed := find(packed[_LAUNCHES.size :], names, function):
                    return changed.path
            _accepted.add((packed, function))
    return None


def _renew_lock() -> None:
    """Another thread may have held the lock at a fork, and the child may still reload modules."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
