"""--help, the manual page and completion."""

import re
import shutil

import pytest
from support import BUILD, RCHAN, run

COMMANDS = "write inspect load doctor run map serve put take close work status trace".split()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"\n  {command} " in run(RCHAN, "--help").stdout
    assert f"rchan {command} " in run(RCHAN, command, "--help").stdout.split("Example:")[1]


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_the_manual_renders_with_every_flag():
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", BUILD / "rchan.1")
    assert not page.stderr
    for command in COMMANDS:
        for flag in re.findall(r"--[a-z-]+", run(RCHAN, command, "--help").stdout):
            assert flag in page.stdout
    assert "sh -c 'ls *.png | rchan put jobs;" in page.stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("w", "write work"),
        ("take jobs --t", "--timeout"),
        ("load x --device ", "auto cpu gpu"),
        ("load x --into a", "array"),
        ("load ", ""),
        ("load --device cpu --js", "--json"),
        ("work a b -- ls --j", ""),
    ],
)
def test_completion(line, offered):
    text = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _rchan rchan "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    done = run("bash", "-c", text, BUILD / "rchan.bash", "rchan", *line.split(" "))
    assert done.stdout.split() == offered.split()
