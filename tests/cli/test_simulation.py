"""The simulations in tests/sim, on the code as it is and with one rule at a time taken out."""

import re

import pytest
from support import BUILD, ROOT, SANITIZE, run

SIMULATIONS = BUILD / "tests/sim"


def find_and_replay(rule):
    """Runs a mutant until a seed fails, and checks that this seed alone fails in the same way."""
    mutant = SIMULATIONS / f"without_{rule}"
    found = run(mutant, 1, 300000, status=1, timeout=500)
    replayed = run(mutant, re.match(r"seed (\d+)", found.stdout)[1], status=1)
    assert replayed.stdout.endswith(found.stdout)
    assert replayed.stderr == found.stderr
    return found


def test_every_seed_passes_and_every_kind_of_event_happens():
    seeds = 2000 if SANITIZE else 20000
    summary = run(SIMULATIONS / "simulate", 1, seeds, timeout=500).stdout
    assert summary.startswith(f"{seeds} seeds passed")
    counts = [int(count) for count in re.findall(r"[:,] (\d+) ", summary)]
    *usual, rests = counts
    assert len(usual) == 14
    assert min(usual) > seeds / 10
    assert rests > seeds / 500


def test_a_journal_survives_every_seed_and_every_kind_of_crash_happens():
    seeds = 1000 if SANITIZE else 5000
    summary = run(SIMULATIONS / "simulate_journal", 1, seeds, timeout=500).stdout
    assert summary.startswith(f"{seeds} seeds passed")
    counts = {name: int(count) for count, name in re.findall(r"[:,] (\d+) (\w+)", summary)}
    assert len(counts) == 23
    assert [name for name, count in counts.items() if count < seeds / 5] == []


@pytest.mark.parametrize("program", ["simulate", "simulate_journal"])
def test_a_seed_decides_everything(program):
    first, again, other = (run(SIMULATIONS / program, seed).stdout for seed in (7, 7, 8))
    assert first == again != other
    assert "HELLO" in first


@pytest.mark.skipif(bool(SANITIZE), reason="the mutants are built without sanitizers only")
@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("pin", "freed while held"),
        ("fence", "freed while held|is left|has halted|a lease is out"),
        ("sync", "freed while held"),
        ("late_unpin", "freed while held"),
        ("newest_epoch", "freed while held"),
        ("order", "out of order"),
        ("requeue", "is lost"),
        ("one_step_reply", "duplicated|finished|is there"),
        ("prefix", "before it was refused|though its put failed|is told that"),
        ("buffer_first", "out of order"),
        ("exact_count", "though its put failed|for the type of another"),
        ("own_close", "cannot be finished: the channel is closed"),
        ("other_close", "though its put failed"),
        ("overfill", "is lost"),
        ("all_or_none", "though its put failed"),
        ("other_taker", "gets back job"),
        ("advice", "a taker waits, though|waits for what has happened"),
        ("commit_first", "is not committed"),
        ("own_group", "is not committed"),
        ("failed_commit", "is not committed"),
        ("recorded_finish", "of its copies are finished"),
        ("input_count", "input .* (is not committed|less often)"),
    ],
)
def test_the_checker_finds_a_missing_rule_and_its_seed_replays_that(rule, words):
    assert re.search(words, find_and_replay(rule).stdout)


@pytest.mark.skipif(bool(SANITIZE), reason="the mutants are built without sanitizers only")
@pytest.mark.parametrize(
    ("rule", "assertion"),
    [
        ("serving", r"without_serving\.c:\d+: assertion failed: !waiting\["),
        ("sending", r"core\.c:\d+: assertion failed: !core->inbox"),
    ],
)
def test_an_assertion_finds_a_missing_rule_and_its_seed_replays_that(rule, assertion):
    found = find_and_replay(rule)
    assert "the library aborted" in found.stdout
    assert re.search(assertion, found.stderr)


@pytest.mark.skipif(bool(SANITIZE), reason="it leaves its cores to the end of the process")
def test_the_manual_has_the_costs_of_a_thousand_workers():
    manual = (ROOT / "docs/clusters.md").read_text()
    rows = run(SIMULATIONS / "census", timeout=500).stdout.splitlines()[2:]
    assert len(rows) == 6
    for row in rows:
        assert " | ".join(f"{int(it):,}" for it in row.split()[-4:]) in manual
