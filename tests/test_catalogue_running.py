"""Workers, executors and stores: no way of running or stopping a catalogue changes a result."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from catalogues import PRIORS, X, assert_identical, lines

import credfit as cf
from credfit.errors import ConvergenceWarning, InputError
from credfit.fitting.many import plan
from credfit.fitting.many.block import BlockJob
from credfit.running import watch

COUNT, BLOCK = 48, 8
Y, E = lines(COUNT)
Z = np.arange(COUNT) / COUNT


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_LARGEST_BLOCK", BLOCK)
        yield


def fit(model=lambda x, m, b, z: m * x / (1 + z) + b, y=Y, errors=E, **options):
    options = {"priors": PRIORS, "constants": {"z": Z}, "seed": 1, "workers": 1} | options
    return cf.fit_many(model, X, y, errors, **options)


@pytest.fixture(scope="module")
def expected():
    assert (result := fit()).converged.all()
    return result


def test_local_workers(expected):
    assert_identical(fit(workers=2), expected)


def test_threads_with_a_model_that_cannot_be_pickled(expected):
    lock = threading.Lock()

    def model(x, m, b, z):
        with lock:
            return m * x / (1 + z) + b

    with ThreadPoolExecutor(3) as threads:
        assert_identical(fit(model, executor=threads), expected)
    assert_identical(fit(model, workers=2), expected)


def test_the_standard_process_pool_takes_a_lambda(expected):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_identical(fit(executor=pool), expected)


def test_a_dask_worker_is_killed_mid_run(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    here, killed = os.getpid(), tmp_path / "killed"

    def model(x, m, b, z):
        if os.getpid() != here and np.any(z > 0.5) and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return m * x / (1 + z) + b

    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert_identical(fit(model, executor=client), expected)
    assert killed.exists()


def test_a_source_that_crashes_its_worker_takes_no_other_along(expected, tmp_path):
    here, fatal = os.getpid(), Z[20]

    def model(x, m, b, z):
        if os.getpid() != here and np.any(z == fatal):
            os._exit(1)
        return m * x / (1 + z) + b

    result = fit(model, workers=2, store=tmp_path)
    assert list(np.flatnonzero(~result.converged)) == [20]
    assert "crashed" in result.problems[20]
    np.testing.assert_array_equal(result["m"][24:], expected["m"][24:])
    found, truth = result.summary().drop(20), expected.summary().drop(20)
    assert (abs(found.m_mean - truth.m_mean) <= 5 * np.hypot(found.m_mcse, truth.m_mcse)).all()
    assert_identical(cf.load(tmp_path), result)


def test_an_executor_that_fails_leaves_its_sources_to_the_next_run(expected, tmp_path):
    class Failing(ThreadPoolExecutor):
        def submit(self, function, job):
            return super().submit(__import__, "no_such_module_on_this_worker")

    with Failing(1) as pool, pytest.warns(ConvergenceWarning, match="48 of 48.*no_such_module"):
        fit(executor=pool, store=tmp_path)
    assert_identical(fit(store=tmp_path), expected)


def count_jobs(monkeypatch, before=lambda job, watch: None):
    jobs, run = [], BlockJob.run

    def counted(job, watch):
        jobs.append(job.block)
        before(job, watch)
        return run(job, watch)

    monkeypatch.setattr(BlockJob, "run", counted)
    return jobs


@pytest.mark.parametrize("how", ["max_seconds", "Ctrl-C"])
def test_a_run_that_is_cut_short_keeps_what_it_has_and_goes_on(how, expected, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        late = []
        patch.setattr(watch, "time", type("Clock", (), {"perf_counter": lambda: 99.0 * len(late)}))
        count_jobs(patch, lambda job, _: job.block == 2 and late.append(how))

        def model(x, m, b, z):
            if late and how == "Ctrl-C":
                raise KeyboardInterrupt
            return m * x / (1 + z) + b

        options = {"max_seconds": 50} if how == "max_seconds" else {}
        with pytest.warns(ConvergenceWarning, match="32 of 48 .* goes on from the store"):
            cut = fit(model, store=tmp_path, progress=False, **options)
    for result in cut, cf.load(tmp_path):
        np.testing.assert_array_equal(result["m"][:16], expected["m"][:16])
        assert np.isnan(result["m"][16:]).all() and not result.converged[16:].any()
    with pytest.MonkeyPatch.context() as patch:
        jobs = count_jobs(patch)
        assert_identical(fit(store=tmp_path, seed=None), expected)
    assert jobs == [2, 3, 4, 5]


KILLED = """
import os, signal, sys
import test_catalogue_running as tests

def dying(call):
    def wrapped(*arguments):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)
        return call(*arguments)
    return wrapped

left, os.fsync, os.replace = [int(sys.argv[2])], dying(os.fsync), dying(os.replace)
tests.plan._LARGEST_BLOCK = tests.BLOCK
tests.fit(store=sys.argv[1])
"""


def test_kill_9_while_the_description_or_a_block_is_written(expected, tmp_path):
    for step in 2, 8:
        command = [sys.executable, "-c", KILLED, str(tmp_path), str(step)]
        died = subprocess.run(command, cwd=Path(__file__).parent, timeout=120)
        assert died.returncode == -signal.SIGKILL
    assert 0 < cf.load(tmp_path).converged.sum() < COUNT
    assert_identical(fit(store=tmp_path), expected)
    long_ago = time.time() - 10**5
    for partial in (partials := list(tmp_path.glob(".*.partial"))):
        os.utime(partial, (long_ago, long_ago))
    fit(store=tmp_path)
    assert partials and not any(map(Path.exists, partials))


def test_a_full_disk(expected, tmp_path):
    save = np.savez

    def fill(file, **arrays):
        if len(list(tmp_path.glob("block-*"))) == 2:
            file.write(b"PK")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        save(file, **arrays)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "savez", fill)
        with pytest.raises(InputError, match="No space left"):
            fit(store=tmp_path)
        usage = shutil.disk_usage(tmp_path)._replace(free=1000)
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        with pytest.raises(InputError, match="the draws need"):
            fit(store=tmp_path)
    assert cf.load(tmp_path).converged.sum() == 2 * BLOCK
    assert_identical(fit(store=tmp_path), expected)


def test_a_store_of_another_problem_is_refused_and_kept(expected, tmp_path):
    fit(store=tmp_path)
    for words, changed in [
        ("other data", {"y": Y + 1e-9 * (Z[:, None] > 0.9)}),
        ("other data", {"errors": cf.noise.StudentT(E)}),
        ("other priors", {"priors": PRIORS | {"m": (-10, 11)}}),
        ("other constants", {"constants": {"z": Z[::-1]}}),
        ("another model", {"model": lambda x, m, b, z: m * x / (1 + z) - b}),
        ("another model", {"model": lambda x, m, b, z: m * x / (1 + z * (z < 0.5)) + b}),
        ("seed=1", {"seed": 2}),
        ("ess=400", {"ess": 500}),
    ]:
        with pytest.raises(InputError, match=words):
            fit(store=tmp_path, **changed)
    assert_identical(cf.load(tmp_path), expected)


def test_a_store_never_gives_wrong_draws(expected, tmp_path):
    store = tmp_path / "new" / "store"
    first = fit(store=store)
    shutil.rmtree(store)
    with pytest.raises(InputError, match="no longer"):
        first["m"]
    fit(store=store, seed=2)
    with pytest.raises(InputError, match="another run"):
        first["m"]
    block = store / "block-000001.npz"
    block.write_bytes(block.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        fit(store=store, seed=2)
    with pytest.raises(InputError, match="other files"):
        fit(store=tmp_path)


def test_there_is_one_bar_and_it_counts_sources(monkeypatch, capfd):
    import tqdm

    bars, made = [], tqdm.tqdm
    monkeypatch.setattr(watch, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(tqdm, "tqdm", lambda **settings: bars.append(made(**settings)) or bars[-1])
    fit(progress=False)
    assert not bars
    fit()
    assert [(bar.n, bar.total) for bar in bars] == [(COUNT, COUNT)]
    out, err = capfd.readouterr()
    assert not out and "sources" in err and "<" in err
