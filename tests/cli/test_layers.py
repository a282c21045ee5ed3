"""The layers of docs/design.md, checked from the #include lines and from the objects' symbols."""

import json
import re
import shlex
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

import pytest
from support import BUILD, ROOT, run

# A file may use its own layer, and those before it.
LAYERS = [
    "common/",
    "abi/sized.h",
    "runtime/base/",
    "runtime/values/",
    "runtime/core/",
    "runtime/links/",
    "runtime/placement/",
    "runtime/driver/",
    "runtime/calls/",
    "runtime/cluster/",
    "runtime/inspect/",
    "runtime/init.c",
    "channels/",
    "loaders/",
    "abi/frozen.c",
    "report/",
    "cli/",
    "python/",
]

# These may use the layers before them only through the public API, or through a shared layer.
ON_PUBLIC_API = ("loaders/", "abi/frozen.c", "report/", "cli/", "python/")
SHARED = ("common/", "abi/sized.h", "report/")

KIND_HEADER = "runtime/calls/kind.h"

# The functions of lower headers that kind.h offers as they are. Keep this list short.
KIND_IMPORTS = {
    "assertion_failed",
    "cursor_next_any",
    "cursor_skip_any",
    "growing_list_append",
    "growing_list_free",
    "growing_list_pack",
    "handle_check",
    "list_join",
    "list_read",
    "list_slice",
    "message_free",
    "message_free_all",
    "object_find_created",
    "pattern_fits",
    "pattern_of_outs",
    "proxy_create",
    "proxy_lock_own",
    "proxy_request",
    "reply_as_is",
    "reply_value",
    "request_abandon",
    "request_cancel",
    "request_clear",
    "segment_populate",
    "signal_ignore_if_default",
    "thread_start_or_fail",
    "threadpool_block",
    "threadpool_unblock",
    "value_describe",
}

DRIVER_STATE = "runtime/driver/state.h"


class Use(NamedTuple):
    """One file's use of another, through a symbol or, if that is None, through an #include."""

    user: str
    used: str
    symbol: str | None = None


def layer_of(path):
    return next((layer for layer in LAYERS if path.startswith(layer)), None)


def sources():
    folders = {layer.split("/")[0] for layer in LAYERS}
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    return [str(it.relative_to(ROOT)) for it in paths if it.suffix in (".c", ".h", ".cc", ".cu")]


def includes():
    for path in sources():
        for included in re.findall(r'^#include "(.*)"', (ROOT / path).read_text(), re.M):
            yield Use(path, included)


def symbol_uses():
    """Pairs each undefined symbol of an object with the source that defines it."""
    definers, needs, known = {}, [], set(sources())
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        path = entry["file"].removeprefix(f"{ROOT}/")
        compiled = Path(entry["directory"], words[words.index("-o") + 1])
        if path not in known or compiled.is_relative_to(BUILD / "tests"):
            continue
        target = next(part for part in compiled.parts if part.endswith(".dir"))
        for line in run("nm", "--portability", "--extern-only", compiled).stdout.splitlines():
            symbol, kind = line.split()[:2]
            if kind == "U":
                needs.append((target, path, symbol))
            elif kind in "TDBR":
                definers.setdefault(symbol, {})[target] = path
    for target, path, symbol in needs:
        # The targets are linked separately, so two of them may define the same name.
        candidates = definers.get(symbol, {})
        for definer in [candidates[target]] if target in candidates else candidates.values():
            yield Use(path, definer, symbol)


def declares(header, symbol):
    code = re.sub(r"/\*.*?\*/", "", (ROOT / header).read_text(), flags=re.S)
    return bool(re.search(rf"\b{symbol}\s*[(;]", code))


def broken_rule(use):
    """Returns the rule that a use breaks, or None."""
    user, used = layer_of(use.user), layer_of(use.used)
    is_public = (use.symbol or "").startswith("rchan_")
    if not user or not used:
        return "the file is in no layer"
    if user == used:
        return None
    if LAYERS.index(used) > LAYERS.index(user):
        return "it uses a later layer"
    if is_public or used in SHARED:
        return None
    if user in ON_PUBLIC_API:
        return "it may use only the public API"
    if use.used == DRIVER_STATE or (use.symbol and declares(DRIVER_STATE, use.symbol)):
        return "the driver's state is private"
    if user == "channels/":
        is_allowed = (
            (use.symbol in KIND_IMPORTS or declares(KIND_HEADER, use.symbol))
            if use.symbol
            else use.used == KIND_HEADER
        )
        return None if is_allowed else f"it may use only what {KIND_HEADER} names"
    return None


def loader_cycle(uses):
    """Returns folders of loaders/ that use each other in a cycle, or None."""
    graph = {}
    for use in uses:
        user, used = use.user.split("/"), use.used.split("/")
        if user[0] == used[0] == "loaders" and user[1] != used[1]:
            graph.setdefault(user[1], set()).add(used[1])
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.fixture(scope="module")
def uses():
    return [*includes(), *symbol_uses()]


def test_the_uses_of_every_layer_are_found(uses):
    assert all(layer_of(path) for path in sources())
    assert Use("runtime/driver/request.c", "runtime/core/core.c", "core_unlock") in uses
    assert Use("runtime/driver/state.h", "runtime/links/links.h") in uses
    with_symbols = {layer_of(use.user) for use in uses if use.symbol}
    assert {use.symbol for use in uses if layer_of(use.user) == "channels/"} >= KIND_IMPORTS
    assert with_symbols >= set(LAYERS) - {"common/", "abi/sized.h", "python/"}


def test_each_layer_uses_only_what_it_may(uses):
    assert [(use, broken_rule(use)) for use in uses if broken_rule(use)] == []


def test_the_folders_of_the_loaders_form_no_cycle(uses):
    assert loader_cycle(uses) is None


def test_python_compiles_no_file_of_the_command():
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    of_command = [it for it in entries if it["file"].startswith(f"{ROOT}/cli/")]
    assert of_command
    assert all("rchan_cli.dir" in entry["command"] for entry in of_command)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (Use("runtime/core/core.c", "runtime/driver/driver.h"), "later layer"),
        (Use("runtime/calls/gc.c", "channels/channel.c", "rchan_close"), "later layer"),
        (Use("loaders/load/load.c", "runtime/base/thread.c", "clock_ns"), "public API"),
        (Use("python/native/load.c", "cli/command.h"), "public API"),
        (Use("runtime/init.c", "runtime/driver/driver.c", "driver"), "private"),
        (Use("channels/queue.c", "runtime/core/members.h"), KIND_HEADER),
        (Use("channels/queue.c", "runtime/core/barrier.c", "barrier_enter"), KIND_HEADER),
        (Use("runtime/new/file.c", "runtime/base/error.h"), "no layer"),
    ],
)
def test_a_use_that_breaks_a_rule_is_found(use, words):
    assert words in broken_rule(use)


def test_a_cycle_among_the_loaders_is_found(uses):
    assert loader_cycle([*uses, Use("loaders/base/file.c", "loaders/load/load.c", "rchan_load")])
