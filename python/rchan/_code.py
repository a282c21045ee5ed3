"""Computes checksums of the code that a function may use, so that other edits do not count.

A module is a list of top-level statements. Those that a worker runs all count, except for a def
whose name appears in no statement that counts. Names are compared as bare words across all the
modules, which errs on the side of counting too much.
"""

import ast
import functools
import re
import warnings
import zlib
from contextlib import suppress
from typing import NamedTuple

# Code with any of these words can reach a function without naming it.
_REFLECTION = frozenset(
    "getattr attrgetter methodcaller getmembers globals locals vars __dict__ __globals__ eval exec "
    "pickle cloudpickle dill".split()
)
_DOCSTRING_READERS = frozenset({"__doc__", "getdoc"})
_ONLY_IN_MASTER = ("__name__ == '__main__'", "'__main__' == __name__")
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError)

_MOST_BYTES = 256 << 10  # A larger module takes too long to parse, so all of its text counts.


class _Statement(NamedTuple):
    defines: str | None  # This is set only for a def that does nothing until it is called.
    words: frozenset[str]
    code: bytes  # It has no comments, docstrings or line numbers.
    docstrings: bytes


def _run_by_worker(body: list[ast.stmt]) -> list[ast.stmt]:
    """A worker skips the main guard, and never returns from addprocs."""
    run = []
    for it in body:
        value = getattr(it, "value", None)
        if isinstance(value, ast.Call) and ast.unparse(value.func) == "rchan.addprocs":
            break
        if isinstance(it, ast.If) and ast.unparse(it.test) in _ONLY_IN_MASTER:
            run += it.orelse
        else:
            run.append(it)
    return run


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _only_passes_names_on(statement: ast.stmt) -> bool:
    """Whether it names defs without using them, as the lines of a package's __init__.py do."""
    if isinstance(statement, ast.ImportFrom):
        return not any(it.asname for it in statement.names)
    return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "__all__"


def _describe(statement: ast.stmt) -> _Statement:
    top = ast.Module([statement], [])
    docstrings = []
    words: set[str] = set()
    for node in ast.walk(top):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            docstrings += [ast.dump(it) for it in node.body if _is_docstring(it)]
            node.body = [it for it in node.body if not _is_docstring(it)]
        for _, value in ast.iter_fields(node):
            if isinstance(value, str):
                words.update(re.findall(r"\w+", value))
    if _only_passes_names_on(statement):
        words &= _REFLECTION | _DOCSTRING_READERS
    defines = None
    if (
        isinstance(statement, ast.FunctionDef)
        and not statement.name.startswith("__")
        and all(ast.unparse(it) == "rchan.register" for it in statement.decorator_list)
    ):
        defines = statement.name
    code = "".join(map(ast.dump, top.body))
    return _Statement(defines, frozenset(words), code.encode(), "".join(docstrings).encode())


def _statements(text: bytes) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The import has given them already.
        return _run_by_worker(ast.parse(text).body)


@functools.lru_cache(maxsize=64)
def _parse(text: bytes) -> list[_Statement]:
    if len(text) <= _MOST_BYTES:
        with suppress(*_PARSE_ERRORS):
            return [_describe(it) for it in _statements(text)]
    return [_Statement(None, _REFLECTION, text.replace(b"\r\n", b"\n"), b"")]


def _acted_on(node: ast.AST) -> list[ast.AST]:
    """Lists the expressions whose objects a node may change, by a store or by a call."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return [node]
    if isinstance(node, ast.Expr):
        return [node.value]
    return [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]


@functools.lru_cache(maxsize=1024)
def changed_by(text: bytes) -> frozenset[tuple[str, str]]:
    """Finds the imports whose objects a module may change as it is imported.

    Each is a pair of a module, which is empty for "from .", and the name that is imported.
    """
    unread: list[ast.AST] = []
    if len(text) <= _MOST_BYTES:
        with suppress(*_PARSE_ERRORS):
            unread += _statements(text)
    defs = {it.name: it.body for it in unread if isinstance(it, ast.FunctionDef)}
    names, imports = set(), []
    while unread:
        node = unread.pop()
        for it in _acted_on(node):
            while isinstance(it, ast.Call | ast.Attribute | ast.Subscript):
                it = it.func if isinstance(it, ast.Call) else it.value
            if isinstance(it, ast.Name):
                names.add(it.id)
                unread += defs.pop(it.id, ())
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports += [(it, getattr(node, "module", it.name) or "") for it in node.names]
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            unread += ast.iter_child_nodes(node)
    return frozenset(
        (origin, it.name)
        for it, origin in imports
        if (it.asname or it.name.partition(".")[0]) in names or (names and it.name == "*")
    )


def checksums(texts: list[bytes], function: str | None) -> list[int]:
    """Gives a checksum for each module's text. With no function's name, every def counts."""
    modules = [_parse(it) for it in texts]
    words: set[str | None] = {None, function}

    def counts(statement: _Statement) -> bool:
        return statement.defines in words or not function or not words.isdisjoint(_REFLECTION)

    known = 0
    while known < len(words):
        known = len(words)
        words.update(*[it.words for module in modules for it in module if counts(it)])
    has_docstrings = not words.isdisjoint(_DOCSTRING_READERS)
    return [
        zlib.crc32(
            b"".join(it.code + it.docstrings * has_docstrings for it in filter(counts, module))
        )
        for module in modules
    ]
