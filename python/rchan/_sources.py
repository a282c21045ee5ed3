"""Records which version of each of the user's modules this process has imported.

Code is never sent, so each process reads it from disk at its own time. After an edit, two processes
can therefore have different code under the same names. A call carries the caller's checksums of the
modules that its function may use, and the callee compares them with its own. Each module has two:
one of its text and, for when those differ, one of only the code that matters (see _code.py).

Installed packages are left out, unless they register functions themselves.
"""

import os
import re
import struct
import sys
import threading
import zlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any, NamedTuple

from . import _code

SCRIPT = "__main__"
WORKER_SCRIPT = "__rchan_worker__"  # A worker runs the main script under this name.

# Each item of a map carries the checksums, so only those of the newest files are sent.
_MOST_CHECKSUMS = 16

_CHECKSUM = struct.Struct("<III")  # of a module's name, of its text and of its code
_IMPORT = rb"(?:from\s+[\w.]+\s+)?\bimport\b(?:\s*\([^)]*\)|(?:\\\n|.)*)"
_INSTALLED = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


class _Source(NamedTuple):
    path: str
    text: bytes
    name_checksum: int
    text_checksum: int


_lock = threading.RLock()  # Guards _sources.
_sources: dict[str, _Source] = {}
_imported: set[str] = set()  # The modules that have been imported since the last update.

# These two are caches, which are emptied when any source changes.
_checksums: dict[tuple[tuple[str, ...], str], bytes] = {}
_accepted: set[tuple[bytes, str]] = set()


def name_of(module: Any) -> str:
    """Gives the main script the same name in a worker as in the master."""
    return SCRIPT if module == WORKER_SCRIPT else str(module)


def forget_checksums() -> None:
    with _lock:
        _checksums.clear()
        _accepted.clear()


def _load(name: str, path: str) -> _Source | None:
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError:  # There is no such file, or it is in an archive.
        return None
    # A guest may be another script, which must not be taken for a version of the master's.
    label = os.path.basename(path) if name == SCRIPT else name
    return _Source(path, text, zlib.crc32(os.fsencode(label)), zlib.crc32(text))


def read(name: str, path: object) -> None:
    """Records that the module has just been run from this file, if it has one."""
    if isinstance(path, str) and (source := _load(name, path)):
        with _lock:
            _sources[name] = source
            forget_checksums()


def _read_if_users(name: str, module: object) -> None:
    # Asking a lazily imported module for an attribute in the usual way would load it.
    is_module = issubclass(type(module), ModuleType)
    path = object.__getattribute__(module, "__dict__").get("__file__") if is_module else None
    if not isinstance(path, str) or not path.endswith(".py"):
        return
    if name in _sources or not (path.startswith(_INSTALLED) or "-packages" + os.sep in path):
        read(name_of(name), path)


class _ImportWatcher:
    """A finder that finds nothing. Python asks it first at each import and each reload."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: ModuleType | None = None) -> None:
        if target:
            _read_if_users(name, target)
        else:
            _imported.add(name)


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


def _imports_of(name: str, source: _Source) -> dict[str, _Source]:
    """Finds the user's modules whose last names are among the words of a module's imports.

    A function may import a module only when it runs, so that this process has not imported it. If
    such a module is in the same folder, it is included as it is on disk now.
    """
    imports = b" ".join(re.findall(_IMPORT, source.text)).decode(errors="replace")
    words = set(re.findall(r"\w+", imports))
    found = {it: _sources[it] for it in _sources if it.rpartition(".")[2] in words}
    folder, file = os.path.split(source.path)
    package = name if file == "__init__.py" else name.rpartition(".")[0]
    for word in words:
        other = f"{package}.{word}" if package else word
        if other not in sys.modules and (it := _load(other, os.path.join(folder, f"{word}.py"))):
            found[other] = it
    return found


def _with_imports(names: Iterable[str]) -> dict[str, _Source]:
    """Lists these modules, and those that they import, directly or not."""
    found = {it: _sources[it] for it in names if it in _sources}
    unread = list(found.items())
    while unread:
        more = [it for it in _imports_of(*unread.pop()).items() if it[0] not in found]
        found.update(more)
        unread += more
    return found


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
            found = _with_imports(names)
            newest = sorted(found, key=lambda it: (it not in names, -_modified_at(found[it])))
            sources = [found[it] for it in newest[:_MOST_CHECKSUMS]]
            _checksums[names, function] = b"".join(
                _CHECKSUM.pack(it.name_checksum, it.text_checksum, code)
                for it, code in zip(sources, _code_checksums(sources, function, len(sources)))
            )
        return _checksums[names, function]


def find_changed(packed: bytes, function: str) -> str | None:
    """Returns the path of a module in which another process has other code for the function."""
    if not _imported and (packed, function) in _accepted:
        return None
    texts = {name: text for name, text, _ in _CHECKSUM.iter_unpack(packed)}
    codes = {name: code for name, _, code in _CHECKSUM.iter_unpack(packed)}
    with _lock:
        update()
        shared = [it for it in _sources.values() if it.name_checksum in texts]
        edited = [it for it in shared if it.text_checksum != texts[it.name_checksum]]
        if edited:
            for it, code in zip(shared, _code_checksums(shared, function, len(texts))):
                if it in edited and code != codes[it.name_checksum]:
                    return it.path
        _accepted.add((packed, function))
    return None


def _renew_lock() -> None:
    """Another thread may have held the lock at a fork, and the child may still reload modules."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
