"""Names that users chose reach the terminal without their control characters."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest
from support import BUILD, PATIENCE, RCHAN, save_uneven

VALID = "é\x1b[31m\x07\r\n\t\x7f\x9bz"
NAME = os.fsdecode(VALID.encode() + b"\x9b\xff")
SHOWN = "é?[31m??????z??"


def printed(server, *command, env=None):
    """Returns stdout and stderr, which must be valid UTF-8 with no controls but line ends."""
    options = {"env": os.environ | server.env | (env or {}), "cwd": server.folder}
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False, **options)
    text = (done.stdout + done.stderr).decode()
    assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]|Sanitizer", text), text
    return text


@pytest.mark.parametrize(
    "words",
    [
        "@",
        "take a --@",
        "take a -n @",
        "take @ --timeout 0",
        "put a --json @",
        "work jobs done -- ./@",
        "serve --cluster other.json -- ./@",
        "run ./@",
        "status @",
        "trace @ -o page.html",
        "write @ --shape 4,2",
        "inspect @",
        "load in --device cpu --workers 0 --out @.npy",
        "doctor @",
    ],
)
def test_a_name_on_the_command_line(server, words):
    save_uneven(server.folder / "in", 2)
    server.rchan("put jobs a")
    command = [it.replace("@", NAME) for it in words.split()]
    assert SHOWN in printed(server, RCHAN, *command, env={"RCHAN_SERVING": str(server.file)})


def test_errors_and_jobs_in_channels(server):
    server.rchan("close failed --error", NAME)
    assert SHOWN in printed(server, RCHAN, "take", "failed")
    server.rchan("put jobs --close", NAME)
    assert "job was given up" in printed(server, RCHAN, "work", "jobs", "done", "--", "false")
    assert "job was given up" in printed(server, RCHAN, "take", "done")


def test_an_item_is_data_and_stays_as_it_is(server):
    server.rchan("put jobs --close", NAME)
    server.run("sh", "-c", "rchan take jobs >out")
    assert (server.folder / "out").read_bytes() == os.fsencode(NAME) + b"\n"


def test_names_in_files(server):
    np.savez(server.folder / "arrays.npz", **{VALID: np.zeros(2)})
    assert SHOWN[:-2] in printed(server, RCHAN, "inspect", "arrays.npz")
    assert VALID in json.loads(printed(server, RCHAN, "inspect", "arrays.npz", "--json"))["arrays"]
    path = server.folder / "record.npy"
    np.save(path, np.zeros(2, [("a##b", "f4")]))
    path.write_bytes(path.read_bytes().replace(b"##", b"\x1bc"))
    assert "a?cb" in printed(server, RCHAN, "inspect", path)


def test_json_escapes_a_name_and_keeps_it(server):
    server.rchan("put", VALID, "item")
    snapshot = json.loads(printed(server, RCHAN, "status", "--json"))
    assert VALID in [it["label"] for it in snapshot["objects"]]


def test_the_librarys_own_messages(server):
    text = printed(
        server,
        BUILD / "tests/scenes",
        "odd_names",
        env={"RCHAN_CLUSTER": "", "RCHAN_DEBUG": "objects"},
    )
    assert "first?[2J?\nsecond" in text
    assert '"label?[2J??"' in text


def test_serve_quotes_its_file_for_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    command = [RCHAN, "serve", "--cluster", tmp_path / NAME]
    with open(screen) as shown, open(terminal), subprocess.Popen(command, stdout=terminal) as serve:
        line = shown.readline().strip()
        serve.terminate()
    assert line.isprintable()
    echo = subprocess.check_output(["bash", "-c", f'{line}; printf %s "$RCHAN_CLUSTER"'])
    assert echo == os.fsencode(tmp_path / NAME)


@pytest.mark.parametrize("name", [NAME, "\x1b1 it's 100%s \\n $(id)!\n", "it's é"])
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_serve_quotes_its_file_for_a_pipe(tmp_path, name, shell):
    command = [RCHAN, "serve", "--cluster", tmp_path / name]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as serve:
        line = serve.stdout.readline().decode().removesuffix("\n")
        serve.terminate()
    assert line.isprintable()
    echo = subprocess.check_output([shell, "-c", f"{line}; printenv RCHAN_CLUSTER"])
    assert echo == os.fsencode(tmp_path / name) + b"\n"
