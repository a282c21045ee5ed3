"""joblib's backend "rchan", with joblib's own interface and with scikit-learn."""

import os
import signal
import subprocess
import time

import joblib
import numpy as np
import pytest
import rchan
from joblib import Parallel, delayed, parallel_config
from support import PATIENCE, living_in_session, process_folders, wait_for


@pytest.fixture(autouse=True)
def backend():
    rchan.register_joblib()
    with parallel_config("rchan", n_jobs=2):
        yield


def meet(folder, count):
    """Returns its process's id, once `count` processes have been here."""
    folder.mkdir(exist_ok=True)
    (folder / str(os.getpid())).touch()
    wait_for(lambda: len(os.listdir(folder)) >= count)
    return os.getpid()


def pids_of(parallel, folder, count=2):
    return set(parallel(delayed(meet)(folder, count) for _ in range(count)))


def hold_until(path):
    wait_for(path.exists)
    return path.name


def are_gone(pids):
    return not pids & {int(it.name) for it in process_folders()}


def test_tasks_run_on_workers_of_rchan_in_order():
    offset = 5
    results = Parallel()(delayed(lambda x, y: (x + y + offset,))(it, y=1) for it in range(100))
    assert results == [(it + 6,) for it in range(100)]
    assert 1 not in Parallel()(delayed(rchan.myid)() for _ in range(4))
    assert Parallel()([]) == []


def test_a_task_may_write_to_a_large_array():
    array = np.zeros(2**20)
    results = Parallel()(delayed(lambda a, n: a.__iadd__(n).max())(array, it) for it in (1, 2))
    assert (results, array.max()) == ([1, 2], 0)


def test_tasks_share_the_file_of_a_memmap_and_of_any_view_of_it(tmp_path):
    def views(whole):
        return [whole[0], whole[1:3].T, np.asarray(whole)[:2:-1, ::2]]

    def number(holder):
        holder["view"][...] = np.arange(holder["view"].size).reshape(holder["view"].shape) + 1
        return type(holder["view"])

    shared = np.memmap(tmp_path / "file", "i4", "w+", offset=5000, shape=(5, 4))
    expected = np.zeros(shared.shape)
    for it in views(expected):
        number({"view": it})
    kinds = Parallel()(delayed(number)({"view": it}) for it in views(shared))
    assert kinds == [np.memmap, np.memmap, np.ndarray]
    assert shared.tolist() == expected.tolist()

    private = np.memmap(tmp_path / "file", "i4", "c", shape=3)
    private[:] = 7
    assert Parallel()([delayed(sum)(private)]) == [21]
    with pytest.raises(ValueError, match="read-only"):
        Parallel()([delayed(number)({"view": np.memmap(tmp_path / "file", mode="r")})])


def test_quick_tasks_travel_in_batches():
    parallel = Parallel()
    assert parallel(delayed(abs)(-it) for it in range(5000)) == list(range(5000))
    assert parallel.n_dispatched_batches < 2500


def test_workers_are_kept_until_a_parallel_wants_others(tmp_path):
    first = pids_of(Parallel(), tmp_path / "first")
    with parallel_config("rchan"), Parallel(2) as parallel:
        assert pids_of(parallel, tmp_path / "second") == first
        assert pids_of(parallel, tmp_path / "third") == first
    assert len(pids_of(Parallel(3), tmp_path / "more", 3) - first) == 3
    wait_for(lambda: are_gone(first))


def test_n_jobs_means_what_it_does_for_loky():
    counts = [-100, -2, -1, 1, 3]
    ours = [joblib.effective_n_jobs(it) for it in counts]
    with parallel_config("loky"):
        assert ours == [joblib.effective_n_jobs(it) for it in counts]
    assert Parallel(1)([delayed(os.getpid)()]) == [os.getpid()]
    with pytest.raises(ValueError, match="n_jobs == 0"):
        Parallel(0)([])


def test_options_reach_the_executor_and_decide_what_all_workers_means(tmp_path):
    def describe():
        meet(tmp_path / "met", 3)
        return os.environ["CUDA_VISIBLE_DEVICES"], os.getcwd()

    options = {"gpus": [4, 5, 6], "initializer": os.chdir, "initargs": (tmp_path,)}
    with parallel_config("rchan", n_jobs=-1, **options):
        results = Parallel()(delayed(describe)() for _ in range(3))
    assert sorted(results) == [(it, str(tmp_path)) for it in "456"]

    with parallel_config("rchan", gpu=1), pytest.raises(TypeError, match="gpu"):
        Parallel()([delayed(abs)(1)])


def test_a_task_that_overruns_raises():
    with parallel_config("rchan", task_timeout=0.1), pytest.raises(TimeoutError):
        Parallel()([delayed(time.sleep)(PATIENCE)])


def test_a_task_survives_the_death_of_its_worker(tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "again"

    assert Parallel()([delayed(die_once)()]) == ["again"]


def test_an_error_keeps_its_type_and_kills_the_other_tasks(tmp_path):
    class Refused(Exception):
        pass

    def work(fails):
        meet(tmp_path / "met", 2)
        if fails:
            raise Refused("no")
        hold_until(tmp_path / "never")

    with Parallel() as parallel:
        with pytest.raises(Refused, match="no") as caught:
            parallel(delayed(work)(it) for it in (False, True))
        assert "in work" in str(caught.value.__cause__)
        wait_for(lambda: are_gone({int(it) for it in os.listdir(tmp_path / "met")}))
        assert parallel(delayed(abs)(it) for it in (-1, -2)) == [1, 2]


def test_a_late_argument_that_cannot_be_pickled_raises():
    with pytest.raises(TypeError, match="pickle"):
        Parallel(timeout=PATIENCE)(delayed(id)(it) for it in [*range(50), (it for it in "a")])


def test_a_generator_gives_early_results_and_outlives_another_parallel(tmp_path):
    (tmp_path / "a").touch()
    results = Parallel(return_as="generator")(delayed(hold_until)(tmp_path / it) for it in "abbbbb")
    assert next(results) == "a"
    with pytest.raises(ValueError, match="'x'"):
        Parallel()([delayed(int)("x")])
    (tmp_path / "b").touch()
    assert "".join(results) == "bbbbb"


@pytest.mark.parametrize("name", [None, "rchan"])
def test_a_nested_parallel_runs_in_the_worker(name):
    def outer():
        return {os.getpid(), *Parallel(2, backend=name)(delayed(os.getpid)() for _ in range(3))}

    for pids in Parallel()(delayed(outer)() for _ in range(2)):
        assert len(pids - {os.getpid()}) == 1


def test_ctrl_c_ends_a_script_and_its_workers(program, tmp_path):
    command = program("""
        import joblib, os, time
        rchan.register_joblib(make_default=True)

        def work(name):
            os.mkdir(f"started {name} on {'a worker' if rchan.myid() > 1 else 'another pool'}")
            time.sleep(3600)

        joblib.Parallel(2)(joblib.delayed(work)(it) for it in range(10))
    """)
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, text=True, **options) as script:
        try:
            wait_for(lambda: len(list(tmp_path.glob("started * on a worker"))) == 2)
            script.send_signal(signal.SIGINT)
            assert script.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")
        finally:
            script.kill()
    wait_for(lambda: not living_in_session(script.pid))


def test_cross_val_score_equals_the_serial_result():
    from sklearn.datasets import make_classification
    from sklearn.model_selection import cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    model, data = DecisionTreeClassifier(random_state=0), make_classification(2000, random_state=0)
    serial = cross_val_score(model, *data, n_jobs=1)
    assert len(set(serial)) > 1
    assert cross_val_score(model, *data).tolist() == serial.tolist()
    assert min(cross_val_score(model, *data, scoring=lambda *_: rchan.myid())) > 1


def test_each_batch_has_globals_of_its_own_as_under_loky(output_of):
    assert (
        output_of("""
        import joblib
        seen = []

        def note(number):
            seen.append(number)
            return len(seen)

        rchan.register_joblib(make_default=True)
        print(*joblib.Parallel(2, batch_size=1)(joblib.delayed(note)(it) for it in range(6)))
    """)
        == "1 1 1 1 1 1\n"
    )
