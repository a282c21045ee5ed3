"""docs/tutorial.md: its code, its commands, and the answers to its exercises.

A lesson's section is read as a list of fenced blocks. A `c` block is the lesson's source. A `diff`
block is an exercise's edit. An `sh` block is run, and must print the `text` block after it.
"""

import os
import re
import signal
import subprocess
from contextlib import suppress

import pytest
from support import BUILD, PATIENCE, ROOT, SANITIZE
from traces import events_of, matching

PAGE = (ROOT / "docs/tutorial.md").read_text()
SECTIONS = {it.split("\n")[0]: it for it in re.split(r"(?m)^## ", PAGE)}
LESSONS = {int(title[0]): text for title, text in SECTIONS.items() if title[0].isdigit()}
SOURCES = {int(it.name[0]): it for it in ROOT.glob("examples/lessons/[0-9]_*.c")}


def blocks_of(text):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", text)


def shell(script, folder):
    """Returns the lines of stdout, and then those of stderr. Some scripts start a program that
    hangs, so a script that fails or times out is killed with everything that it started."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = ["sh", "-ec", script]
    with subprocess.Popen(command, cwd=folder, text=True, start_new_session=True, **pipes) as child:
        try:
            output = "".join(child.communicate(timeout=PATIENCE))
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            raise
    assert child.returncode == 0, output
    assert not re.search("Sanitizer|runtime error|warning:", output), output
    return output.splitlines()


def apply_edit(diff, path):
    source = path.read_text()
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before = "".join(line[1:] for line in lines if line[0] in " -")
        after = "".join(line[1:] for line in lines if line[0] in " +")
        assert source.count(before) == 1, before
        source = source.replace(before, after)
    path.write_text(source)


def commands_of(text):
    """Yields each script, with the edit that comes before it and the lines that it must print."""
    edit = script = ""
    for kind, body in blocks_of(text):
        if kind == "diff":
            edit = body
        elif kind == "sh":
            assert not script, f"the page shows no output for {script}"
            script = body
        elif kind == "text":
            yield edit, script, body.splitlines()
            edit = script = ""
    assert not edit + script


def checkout_in(folder):
    """Makes a folder look like the top of a checkout that has been built."""
    (folder / "build").symlink_to(BUILD)
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


def sent(events, **wanted):
    return matching(events, event="send", **wanted)


def freed_labels(events):
    return [it["label"] for it in matching(events, event="free")]


def expect_six_messages(events):
    [call] = sent(events, type="CALL", style="future")
    [leave] = sent(events, type="LEAVE")
    kinds = sorted(it["type"] for it in sent(events[events.index(call) : events.index(leave)]))
    assert kinds == ["CALL", "CALL", "DEL", "OPERATE", "REPLY", "REPLY"]
    assert len(sent(events, operation="fetch")) == 1


def expect_only_the_takes_to_travel(events):
    assert not sent(events, operation="put") + sent(events, type="CREATE")
    assert [(it["process"], it["to"]) for it in sent(events, operation="take")] == [(2, 1), (3, 1)]


def expect_the_whole_barrier(events):
    steps = [it["type"] for it in matching(events, event="receive", epoch=1, process=3)]
    assert steps == ["DEAD", "SYNCED", "PURGE"]
    assert [it["type"] for it in sent(events, epoch=1, process=3)] == ["SYNC", "SETTLED"]


def expect_only_the_chain_freed(events):
    """The shutdown is left out: the first worker to leave may break the cycle for the other."""
    first_leave = sent(events, type="LEAVE")[0]
    assert freed_labels(events[: events.index(first_leave)]) == ["head", "tail"]


def expect_the_cycle_freed_too(events):
    assert freed_labels(events) == ["head", "tail", "left", "right"]


def expect_only_the_frozen_worker_killed(events):
    deaths = matching(events, event="receive", type="DEAD", process=1, left=False)
    assert [it["about"] for it in deaths] == [3]
    assert matching(events, type="ACCUSATION", about=3)
    [start] = matching(events, event="start", function="take_long")
    [end] = matching(events, event="end", function="take_long", status="RCHAN_OK")
    assert end["time"] - start["time"] > 2e6  # The call outlasted the failure timeout.


# What the page says of the traces of some lessons, and of some exercises.
LESSON_TRACES = {
    1: expect_six_messages,
    6: expect_the_whole_barrier,
    8: expect_only_the_chain_freed,
    9: expect_only_the_frozen_worker_killed,
}
EXERCISE_TRACES = {
    1: expect_six_messages,
    2: expect_only_the_takes_to_travel,
    8: expect_the_cycle_freed_too,
}


@pytest.mark.parametrize("number", sorted(SOURCES | LESSONS))
def test_the_page_shows_the_lessons_source(number):
    shown = [body for kind, body in blocks_of(LESSONS[number]) if kind == "c"]
    assert shown == [SOURCES[number].read_text()], "copy the file into docs/tutorial.md"


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_prints_what_the_page_shows(tmp_path, number):
    checkout_in(tmp_path)
    commands = list(commands_of(LESSONS[number].partition("**Exercise.**")[0]))
    assert commands
    for _, script, shown in commands:
        if SANITIZE and "without_pin" in script:
            continue  # That program is only built without sanitizers.
        printed = shell(script, tmp_path)
        assert any(re.match(r"lesson.html: \d+ events", line) for line in printed)
        left_out = re.compile(r"lesson.html: |rchan: worker \d on |.*newest of")
        assert [line for line in printed if not left_out.match(line)] == shown
    if number in LESSON_TRACES:
        LESSON_TRACES[number](events_of(tmp_path / "traces"))


@pytest.fixture(scope="module")
def practice(tmp_path_factory):
    """Follows "Building an edited copy". Returns the folder, and the line that a shell needs."""
    if SANITIZE:
        pytest.skip("a program must be built with the sanitizer to use this library")
    folder = checkout_in(tmp_path_factory.mktemp("checkout"))
    (_, install), (_, build), (_, shown) = blocks_of(SECTIONS["Before you start"])
    [export] = re.findall(r"(?m)^export .*\n", install)
    shell(install, folder)
    assert shell(export + build, folder) == shown.splitlines()
    assert str(folder / "practice/rchan") in "".join(shell("ldd practice/lesson1", folder))
    return folder, export


@pytest.mark.parametrize("number", LESSONS)
def test_an_exercise_gives_its_answer(practice, number):
    folder, export = practice
    commands = list(commands_of(LESSONS[number].partition("**Exercise.**")[2]))
    assert commands
    for edit, script, shown in commands:
        if edit:
            apply_edit(edit, folder / "practice/lessons" / SOURCES[number].name)
        printed = shell(export + script, folder)
        assert [line for line in printed if line in shown] == shown, "\n".join(printed)
    if number in EXERCISE_TRACES:
        EXERCISE_TRACES[number](events_of(folder / "traces"))
