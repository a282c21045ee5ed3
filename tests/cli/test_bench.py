"""The benchmarks of messages: their reports from stand-ins, and their real programs briefly."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest
from support import BUILD, ROOT, SANITIZE, run

SPEED = BUILD / "bench/bench_speed"


def stand_in(path, figures):
    """Its last argument is a workload, whose figure is a unit and then a value for each run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"""#!{sys.executable} -S
import json, sys
unit, *values = {figures!r}[sys.argv[-1]]
with open(sys.argv[0] + sys.argv[-1], "a") as runs:
    print(json.dumps({{"value": values[runs.tell()], "unit": unit}}))
    runs.write(".")
""")
    path.chmod(0o755)


def bench(name, build, *flags, env=None):
    """The lines that it prints, with single blanks."""
    command = [sys.executable, "-B", ROOT / f"bench/{name}.py", build, *flags]
    output = run(*command, env={"PYTHONUTF8": "1", "RCHAN_LINK": "auto", **(env or {})}).stdout
    return [" ".join(line.split()) for line in output.splitlines()]


def expect_figures(lines, *labels):
    for label in labels:
        assert any(re.fullmatch(rf"{label} [\d,.]+ \S+ [\d,.]+ to [\d,.]+", it) for it in lines)


@pytest.fixture
def path(tmp_path):
    """A PATH that has none of the peers."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/env").symlink_to("/usr/bin/env")
    return {"PATH": str(tmp_path / "bin")}


def test_it_gives_ratios_of_speed_and_names_the_peers_that_it_skips(tmp_path, path):
    items = ("items/s", 2e6, 2e6)
    figures = {"call": ("us", 4, 4), "pipelined": ("items/s", 25e4, 25e4), "batches": items}
    stand_in(tmp_path / "bench/bench_speed", figures)
    stand_in(tmp_path / "bench/zmq_floor", {"call": ("us", 2, 2), "stream": ("items/s", 1e6, 1e6)})
    flags = "--workloads", *figures, "--systems", "rchan", "rchan, zmq", "Julia", "MPI", "ZeroMQ"
    lines = bench("messaging", tmp_path, "--rounds", 1, *flags, env=path)
    assert "Julia: skipped, as there is no julia" in lines
    assert "call ZeroMQ C 2 µs 2 to 2" in lines
    assert "rchan call MPI skipped" in lines
    assert "rchan, zmq call ZeroMQ 0.5 0.5 0.769 SHORT" in lines
    assert "rchan, zmq pipelined ZeroMQ 0.25 0.25 0.5 SHORT" in lines
    assert "rchan, zmq batches ZeroMQ 2 2 0.5" in lines
    assert lines[lines.index("Workloads that a peer wins") + 1 : -2] == [
        "rchan call ZeroMQ is 2 times as fast",
        "rchan pipelined ZeroMQ is 4 times as fast",
        "rchan, zmq call ZeroMQ is 2 times as fast",
        "rchan, zmq pipelined ZeroMQ is 4 times as fast",
    ]

    chart = ElementTree.parse(tmp_path / "messaging.svg").getroot()
    assert [bar.get("width") for bar in chart.iterfind("{*}rect")][1:4] == ["180.0", "90.0", "90.0"]
    assert "2,000,000 items/s" in chart.itertext()


def test_one_bad_round_misses_only_a_target_that_is_for_every_round(tmp_path, path):
    stand_in(tmp_path / "bench/bench_speed", {"call": ("us", 1, 2, 1)})
    stand_in(tmp_path / "old/bench/bench_speed", {"call": ("us", 3, 3, 3)})
    stand_in(tmp_path / "bin/mpirun", {"call": ("us", 0.25, 1, 0.5)})
    (tmp_path / "bench/mpi_peer").touch()
    flags = "--rounds 3 --workloads call --systems rchan MPI --baseline".split()
    lines = bench("messaging", tmp_path, *flags, tmp_path / "old", env=path)
    assert "rchan call MPI 0.5 0.25 0.333 in every round SHORT" in lines
    assert "rchan call baseline 3 1.5 2" in lines


@pytest.mark.parametrize("link", ["auto", "zmq"])
def test_the_quick_workloads_run_and_check_their_results(link):
    names = ["startup", "call", "concurrent calls", "stream", "pipelined", "batches", "fan-in"]
    names += ["pipelined fan-in", "farm", "refs"]
    output = run(SPEED, "--local=3", "--ms=1", *names, env={"RCHAN_LINK": link}).stdout
    assert [json.loads(line)["workload"] for line in output.splitlines()] == names


def test_an_unknown_workload_is_refused():
    refusal = run(SPEED, "cal", status=1, env={"RCHAN_LINK": "auto"}).stderr
    assert "there is no workload called 'cal'" in refusal


def test_scaling_doubles_the_workers_up_to_the_most():
    lines = bench(
        "scaling", BUILD, *"--rounds 1 --workers 3 --idle 2 --workloads call farm".split()
    )
    expect_figures(lines, "farm 1 worker C", "farm 2 workers C", "farm 3 workers C")
    expect_figures(lines, "call 1 worker, and 0 idle C", "call 1 worker, and 2 idle C")


needs_package = pytest.mark.skipif(
    bool(SANITIZE) or not (BUILD / "python/rchan").exists(), reason="it needs the plain package"
)


@needs_package
def test_bindings_times_python_beside_c():
    lines = bench("bindings", BUILD, *"--rounds 1 --workloads pipelined".split())
    expect_figures(lines, "pipelined rchan, Python Python", "pipelined rchan C")


@needs_package
def test_pools_compares_rchan_with_a_peer():
    flags = "--rounds 1 --workloads map --systems rchan rchan.Executor multiprocessing"
    lines = bench("pools", BUILD, *flags.split())
    expect_figures(lines, "map rchan Python", "map rchan.Executor Python")
    assert any(re.match(r"rchan map multiprocessing [\d.]+ [\d.]+ 1.5", it) for it in lines)
    assert "rchan.Executor map loky skipped" in lines


@needs_package
def test_batches_compares_epochs_and_measures_the_mixing():
    timed = "npy", "parquet", "row groups", "mixed", "load_all", "npy shards", "pq shards"
    flags = "--rounds 1 --gib 0.00390625 --shards 20 --workloads mixing".split()
    lines = bench("batches", BUILD, *flags, *timed)
    expect_figures(lines, "npy rchan Python", "mixed dataset scan Python")
    aims = {"rchan npy maps, 1 thread": 2, "rchan row groups read_table": 0.8}
    aims |= {"rchan load_all read_table": 1, "20 shards pq shards 10 shards": 1}
    for label, aim in aims.items():
        assert any(re.match(rf"{label} [\d.]+ [\d.]+ {aim}", it) for it in lines)
    # A batch is an eighth of the sorted rows, so it meets 2 of 10 classes, and 125 of 1,000.
    assert "no shuffle 2.0 0.800 125.0 0.875" in lines
    assert any(re.match(r"npy all 10\.0 0\.0", it) for it in lines)


def test_hosts_are_joined_with_and_without_a_delay():
    lines = bench("hosts", BUILD, "--rounds", 1, "--workloads", "call", "local call")
    if lines[0].startswith("hosts: skipped"):
        pytest.skip(lines[0])
    expect_figures(lines, "call no delay, encrypted C", "local call with a remote host C")
    # This bound holds on any machine, as long as the calls do cross the delay line.
    [delayed] = [it for it in lines if it.startswith("call 1 ms each way, unencrypted C")]
    assert float(delayed.split()[-1].replace(",", "")) >= 2000


def test_hosts_says_why_it_is_skipped_where_namespaces_are_refused(tmp_path, path):
    for program in ("ip", "nsenter", "unshare"):
        (tmp_path / "bin" / program).symlink_to("/bin/false")
    assert bench("hosts", tmp_path, env=path) == [
        "hosts: skipped, as making network namespaces is not allowed here; it needs root"
    ]


def test_jobs_compares_rates_and_measures_peaks():
    lines = bench("jobs", BUILD, *"--rounds 1 --count 5 --inputs 2 30".split())
    expect_figures(lines, "true rchan map C", "true rchan work C", "true xargs C")
    for label in ("rchan map true xargs", "jobs of true 30", "--keep-order, .* 30"):
        assert any(re.match(rf"{label} [\d.]+ [\d.]+", it) for it in lines)


@pytest.mark.skipif(bool(SANITIZE), reason="Python cannot load a library that has a sanitizer")
def test_journal_compares_rates_and_resumes_a_long_sweep():
    lines = bench("journal", BUILD, *"--rounds 2 --count 5 --items 30".split())
    expect_figures(lines, "true rchan map --journal C", "true rchan work, journal C")
    for label in ("serve and put", "resume serve and put", "serve and take", "resume map"):
        assert any(re.match(rf"{label} [\d.]+ [\d.]+ to", it) for it in lines)
