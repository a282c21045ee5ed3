"""RCHAN_TRACE, and rchan trace."""

import json
import resource
from collections import Counter

import pytest
from served import ON_PATH
from support import BUILD, RCHAN, TEST_GPU, refusal, run, save_uneven
from traces import EXAMPLES, convert, events_of, expect_causal, make_up, matching, record

PING = {"type": "SYNC", "number": 1}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "traces"


def test_every_process_is_recorded_in_causal_order(folder):
    record(folder, EXAMPLES / "lesson3")
    events = events_of(folder)
    expect_causal(events)
    assert {it["process"] for it in events} == {1, 2, 3}
    puts = matching(events, event="send", operation="put")
    assert sorted(int(it["values"][0]) for it in puts) == [1, 4, 9, 16]


def test_pipelined_puts_are_recorded(folder):
    record(folder, BUILD / "tests/scenes", "short stream")
    events = events_of(folder)
    expect_causal(events)
    sent = matching(events, event="send", type="OPERATE")
    operations = ["put", "window", "put", "put_list", *["take"] * 4, "end_pipeline"]
    assert [it["operation"] for it in sent] == operations
    assert matching(sent, operation="put_list", values=["[2, 3]"])


def test_guests_are_recorded(folder):
    script = "rchan put jobs a --close; rchan work jobs done -- echo; rchan take done"
    record(folder, RCHAN, "serve", "--", "sh", "-c", script, env=ON_PATH)
    events = events_of(folder)
    expect_causal(events)
    assert {it["process"] for it in events} == {1, 1000001, 1000002, 1000003}
    assert {"jobs", "done"} <= {it["label"] for it in matching(events, event="change")}
    assert len(list(folder.iterdir())) == 1


def test_clocks_that_disagree_do_not_upset_the_order(folder):
    def exchange(first, second, peer, time):
        ends = {"send": "to", "receive": "from"}
        return [
            {"time": time + 5 * n, "event": it, ends[it]: peer, **PING}
            for n, it in enumerate((first, second))
        ]

    make_up(folder, 1, exchange("send", "receive", 2, 9_000_000))
    make_up(folder, 2, exchange("receive", "send", 1, 100))
    events = events_of(folder)
    expect_causal(events)
    assert [(it["process"], it["time"]) for it in events] == [(1, 0), (2, 0), (2, 5), (1, 5)]


def test_a_killed_workers_trace_is_whole(folder):
    record(folder, EXAMPLES / "lesson6")
    events = events_of(folder)
    expect_causal(events)
    last = matching(events, process=2)[-1]
    assert (last["event"], last["type"], last["values"]) == ("receive", "REPLY", ["2"])


def test_a_file_that_is_cut_anywhere_gives_its_whole_lines(folder):
    record(folder, EXAMPLES / "lesson1")
    [path] = folder.glob("*/2.jsonl")
    whole = path.read_bytes()
    for size in [0, 1, *range(60, len(whole), 211)]:
        path.write_bytes(whole[:size])
        assert len(matching(events_of(folder), process=2)) == max(0, whole[:size].count(b"\n") - 1)


def test_a_full_trace_ends_and_the_program_goes_on(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = record(folder, EXAMPLES / "lesson3", preexec_fn=limit)
    assert "add up to 30" in done.stdout
    assert "the trace of process 1 ends here: File too large" in done.stderr
    assert events_of(folder)


def test_the_newest_run_is_taken_unless_one_is_named(folder, tmp_path):
    record(folder, EXAMPLES / "lesson3")
    [first] = folder.iterdir()
    record(folder, EXAMPLES / "lesson1")
    done = run(RCHAN, "trace", folder, "-o", tmp_path / "a.html")
    assert "newest of 2 runs" in done.stderr
    assert "of 2 processes" in done.stdout
    assert "of 3 processes" in run(RCHAN, "trace", first, "-o", tmp_path / "a.html").stdout


def test_a_load_has_tiles_with_reads_and_copies(folder, tmp_path):
    save_uneven(tmp_path / "shards", 3)
    flags = "--device gpu --workers 2 --tile-rows 10".split()
    record(folder, RCHAN, "load", tmp_path / "shards", *flags, env=TEST_GPU)
    spans = matching(events_of(folder), event="span")
    assert sorted(int(it["label"]) for it in matching(spans, name="tile")) == [*range(8)]
    assert len(matching(spans, name="copy")) == len(matching(spans, name="read")) >= 8


def test_chromes_format_pairs_up(folder, tmp_path):
    record(folder, EXAMPLES / "lesson7", tmp_path / "shards")
    entries = json.loads(convert(folder, ".json").read_text())["traceEvents"]
    assert all({"ph", "name", "ts", "pid", "tid"} <= it.keys() for it in entries)
    phases = Counter(it["ph"] for it in entries)
    assert phases["B"] == phases["E"] > 0
    assert phases["b"] == phases["e"] > 8
    starts = {it["id"]: it["ts"] for it in matching(entries, ph="s")}
    assert phases["f"] > 20
    assert len(starts) == phases["s"]
    assert all(isinstance(it, int) for it in starts)
    assert all(starts[it["id"]] <= it["ts"] for it in matching(entries, ph="f"))


def test_events_can_be_limited(folder):
    record(folder, EXAMPLES / "lesson1")
    done = run(RCHAN, "trace", folder, "-o", folder / "a.jsonl", "--events", 5)
    assert "left out" in done.stderr
    assert len((folder / "a.jsonl").read_text().splitlines()) == 5


def test_a_seed_of_the_simulator_can_be_recorded(folder):
    record(folder, BUILD / "tests/sim/simulate", 7)
    expect_causal(events_of(folder))


def test_version_1_stays_readable(folder):
    folder.mkdir()
    (folder / "1.jsonl").write_text(
        '{"format":"rchan-trace","version":1,"process":1,"host":"vm","pid":7}\n'
        '{"time":1798314990000000,"event":"pin","object":"1.1","about":2,"count":1}\n'
    )
    pin = {"time": 0, "event": "pin", "object": "1.1", "about": 2, "count": 1, "process": 1}
    assert events_of(folder) == [pin]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda it: None, "cannot read the folder"),
        (lambda it: it.mkdir(), "RCHAN_TRACE=DIR"),
        (lambda it: make_up(it, 1, [], version=2), "version 2"),
        (lambda it: make_up(it, 1, []).write_text("{}\n"), "not a trace"),
        (lambda it: make_up(it, 1, []).write_text("junk\n"), "1.jsonl, line 1: it is not JSON"),
        (lambda it: make_up(it, 1, [{"event": "pin"}]), "line 2: it is not an event"),
        (
            lambda it: [
                make_up(it, n, [{"time": 1, "event": "receive", "from": 3 - n, **PING}])
                for n in (1, 2)
            ],
            "never sent",
        ),
    ],
)
def test_a_bad_trace_is_refused_and_the_old_page_kept(folder, tmp_path, spoil, words):
    spoil(folder)
    (page := tmp_path / "page.html").write_text("old")
    assert words in refusal("trace", folder, "-o", page)
    assert page.read_text() == "old"
    assert not list(tmp_path.glob("*.part"))


def test_bad_outputs_are_refused(folder):
    path = make_up(folder, 1, [])
    assert "-o FILE.html is missing" in refusal("trace", folder, status=2)
    assert ".html, .json or .jsonl" in refusal("trace", folder, "-o", "a.png", status=2)
    assert "cannot write" in refusal("trace", folder, "-o", folder / "no/a.html")
    assert "a part of the trace" in refusal("trace", folder, "-o", path)


def test_a_folder_that_cannot_be_made_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    done = record(tmp_path / "file/traces", EXAMPLES / "lesson1", status=1)
    assert "RCHAN_TRACE: cannot make" in done.stderr
