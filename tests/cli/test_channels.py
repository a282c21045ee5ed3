"""rchan serve, put, take and close."""

import json
import os
import signal
import subprocess

import pytest
from served import finish, script
from support import PATIENCE, RCHAN, SANITIZE, refusal, run, save_uneven

ODD = ["a b", "it's", '"q"', "$(touch x) `id`", "", " lead", "\\n", "-n", "é日本", "{}", "%s"]


def raw(server, *words, data=b""):
    options = {"env": os.environ | server.env, "timeout": PATIENCE, "capture_output": True}
    return subprocess.run([RCHAN, *words], input=data, check=True, **options).stdout


def test_items_stay_text(server):
    server.rchan("put jobs --", *ODD)
    server.rchan("put jobs --close", input="\n".join(ODD))
    assert server.lines("take jobs") == ODD * 2


@pytest.mark.parametrize(
    ("flags", "given", "taken"),
    [
        ([], b"\xef\xbb\xbfa\r\nb\r\n\xef\xbb\xbfc\rd\r", b"a\0b\0\xef\xbb\xbfc\rd\0"),
        ([], b"\xef\xbb\xbf", b""),
        ([], b"\xff\xfe not UTF-8\n\n", b"\xff\xfe not UTF-8\0\0"),
        (["-0"], b"a\nb\r\0\0c", b"a\nb\r\0\0c\0"),
        (["--json"], b'\xef\xbb\xbf"a"\r\n\r\n [1,2] \r\n', b"a\0[1, 2]\0"),
        ([], b"x" * 3000000 + b"\ny", b"x" * 3000000 + b"\0y\0"),
    ],
    ids=range(6),
)
def test_line_ends(server, flags, given, taken):
    raw(server, "put", "jobs", "--close", *flags, data=given)
    assert raw(server, "take", "jobs", "-0") == taken


def test_json_makes_the_round_trip(server):
    items = [None, True, -(2**63), 0.1, "a\0\n", [], {"b": [1, {"a": {}}], "a": 2.0}]
    server.rchan("put jobs --json --close", input="\n".join(map(json.dumps, items)))
    assert [repr(json.loads(it)) for it in server.lines("take jobs --json")] == [*map(repr, items)]


@pytest.mark.parametrize(
    ("flag", "bad", "why"),
    [
        ("--json", "{", "not JSON"),
        ("--json", "[", "one whole value on each line"),
        ("--json", "[" * 300 + "]" * 300, "deep"),
        ("--json", 2**63, "in quotes"),
        ("", "a\0b", "-0"),
    ],
    ids=range(5),
)
def test_a_bad_line_is_named_and_those_before_it_are_put(server, flag, bad, why):
    errors = server.rchan(f"put jobs --close {flag}", input=f"1\n{bad}\n3\n", status=1).stderr
    assert "line 2" in errors
    assert why in errors
    taken = server.rchan("take jobs", status=1)
    assert taken.stdout == "1\n"
    assert "line 2" in taken.stderr


def test_a_put_whose_arguments_are_refused_still_closes(server):
    server.rchan("put jobs --json --close 1 {", status=1)
    assert "nothing was put" in server.rchan("take jobs", status=1).stderr


def test_exit_statuses_of_take(server):
    server.rchan("put jobs a b c")
    assert "nothing was put" in server.rchan("put jobs --json 1 {", status=1).stderr
    assert server.lines("take jobs -n 0") == []
    assert server.lines("take jobs -n1") == ["a"]
    assert server.lines("take jobs --timeout 0.01", status=3) == ["b", "c"]
    server.rchan("put jobs d --close")
    assert "after 1 of 2" in server.rchan("take jobs -n 2", status=4).stderr
    assert server.lines("take jobs") == []
    assert "closed" in server.rchan("put jobs e", status=1).stderr
    server.rchan("close other --error", "disk full")
    assert "disk full" in server.rchan("take other", status=1).stderr


@pytest.mark.parametrize("end", ["close", signal.SIGINT, signal.SIGTERM])
def test_take_loses_nothing_that_it_did_not_write(server, end):
    items = [f"{it:0100}" for it in range(20000)]
    server.rchan("put jobs --close", input="\n".join(items))
    seen = []
    for _ in range(4):
        take = server.start(RCHAN, "take", "jobs")
        first = os.read(take.stdout.fileno(), 1).decode()
        if end == "close":
            take.stdout.close()
            assert take.wait(PATIENCE) == 0
        else:
            take.send_signal(end)
            assert take.wait(PATIENCE) == -end
            seen += (first + take.stdout.read()).split("\n")[:-1]
    rest = server.lines("take jobs")
    assert rest == items[-len(rest) :]
    assert len(rest) >= len(items) - 4 * 65536 // 101 - 4
    assert end == "close" or seen + rest == items


def test_take_keeps_nothing_with_nowhere_to_write(server):
    server.rchan("put jobs a b --close")
    for redirection, why in ((">/dev/full", "No space"), (">&-", "closed")):
        assert why in server.run("sh", "-c", f"rchan take jobs {redirection}", status=1).stderr
    assert server.lines("take jobs") == ["a", "b"]


def test_an_idle_take_ends_with_its_reader():
    assert script("rchan put jobs a; rchan take jobs | head -n 1").stdout == "a\n"


def test_a_slow_writers_items_come_at_once(server):
    put = server.start(RCHAN, "put", "jobs")
    for item in "ab":
        print(item, file=put.stdin, flush=True)
        assert server.lines("take jobs -n 1") == [item]
    finish(put)


@pytest.mark.parametrize("capacity", [0, 2])
def test_a_capacity_holds_a_put_back(server, capacity):
    put = server.start(RCHAN, "put", "jobs", "--capacity", capacity, *"abcde")
    assert server.lines("take jobs -n 1") == ["a"]
    server.rchan("close jobs")
    rest = server.lines("take jobs")
    assert rest == [*"bc"[:capacity]][: len(rest)]
    assert f"after {1 + len(rest)} of these" in finish(put, 1)[1]


def test_many_lines_in_order():
    count = 50000 if SANITIZE else 1000000
    done = script(f"seq {count} | rchan put jobs --capacity 50000 --close & rchan take jobs; wait")
    assert done.stdout == run("seq", count).stdout


@pytest.mark.parametrize(("text", "status"), [("exit 7", 7), ("kill -9 $$", 137)])
def test_serve_ends_with_its_script(text, status):
    path = script(
        f'test -f "$RCHAN_CLUSTER" && echo "$RCHAN_CLUSTER"; {text}', status=status
    ).stdout
    assert path.startswith("/")
    assert not os.path.exists(path.strip())
    assert "cannot run nosuch" in refusal("serve", "--", "nosuch", status=127)


def test_serve_passes_a_signal_on(server):
    text = "trap 'exit 5' TERM; echo; while :; do sleep 0.05; done"
    inner = server.start(RCHAN, "serve", "--cluster", "inner.json", "--", "sh", "-c", text)
    inner.stdout.readline()
    inner.terminate()
    finish(inner, 5)
    assert not (server.folder / "inner.json").exists()


def test_a_script_can_start_masters_of_its_own(tmp_path):
    save_uneven(tmp_path / "in", 2)
    text = """rchan put jobs outer; cd /
        rchan load "$1" --device cpu --workers 1 >/dev/null
        rchan serve -- sh -c 'rchan put jobs inner --close; rchan take jobs'
        rchan take jobs -n 1"""
    assert script(text, tmp_path / "in").stdout == "inner\nouter\n"


def test_a_master_is_told_that_the_variable_names_anothers_file(server):
    save_uneven(server.folder / "in", 2)
    assert "unset RCHAN_CLUSTER" in server.rchan("load in --device cpu", status=1).stderr


@pytest.mark.parametrize("command", ["put jobs a", "take jobs", "close jobs", "work a b -- true"])
def test_with_no_cluster_it_says_how_to_start_one(server, command):
    server.process.kill()
    server.process.wait(PATIENCE)
    for file, why in (("", "RCHAN_CLUSTER"), ("/no/such", "/no/such"), (server.file, "has ended")):
        errors = refusal(*command.split(), env={"RCHAN_CLUSTER": str(file)})
        assert why in errors
        assert "rchan serve" in errors


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("put", "CHANNEL is missing"),
        ("put jobs -5", "put -- before"),
        ("put jobs --capacity x", "whole number"),
        ("take a b", "second"),
        ("take a -n", "needs a value"),
        ("take a --timeout -1", "seconds"),
        ("take a --timeout nan", "seconds"),
        ("work a", "RESULTS is missing"),
        ("work a b true", "then --"),
        ("work a b --", "a command"),
        ("work a a -- true", "two channels"),
        ("work a b -j 0 -- true", "from 1"),
    ],
)
def test_wrong_usage(words, why):
    assert why in refusal(*words.split(), status=2)
