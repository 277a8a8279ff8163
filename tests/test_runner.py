"""Where and when a replicate runs changes nothing, and none is lost."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.workflow.runner import Runner

ONLY_HERE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def start(stack, *arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **quiet)
    )
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def local(gcm_fit):
    return cogfit.recover(gcm_fit, replicates=12, seed=1)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(gcm_fit, local, tmp_path):
    found = tmp_path / "scheduler.json"
    with ExitStack() as stack:
        start(stack, "dask", "scheduler", *ONLY_HERE, "--port", 0, "--scheduler-file", found)
        wait_for(lambda: found.exists() and found.read_text().endswith("}"))
        address = json.loads(found.read_text())["address"]
        options = [*ONLY_HERE, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
        workers = [start(stack, "dask", "worker", address, *options) for _ in range(2)]

        def kill_one(stage, done, total):
            if done == 4:
                workers[0].kill()

        result = cogfit.recover(
            gcm_fit, replicates=12, seed=1, scheduler=address, progress=kill_one
        )
        assert [worker.poll() is None for worker in workers] == [False, True]
    for name in local.table_names:
        pd.testing.assert_frame_equal(result.table(name), local.table(name), check_exact=True)


def test_a_killed_command_goes_on_where_it_was(gcm_fit, local, run, tmp_path):
    gcm_fit.save("fit.nc")
    command = ["recover", "fit.nc", "--replicates", 12, "--out", "out"]
    with ExitStack() as stack:
        start(stack, "cogfit", *command, "--seed", 1)
        wait_for(lambda: len([*tmp_path.glob("out/.*/*/*.npz")]) >= 3)
    saved = [*tmp_path.glob("out/.*/*/*.npz")]
    assert len(saved) < 12
    saved[0].write_bytes(saved[0].read_bytes()[:50])
    status, said, _ = run(*command)
    assert (status, "Seed 1." in said) == (0, True)
    written = pd.read_csv("out/estimates.csv", dtype={"participant": str})
    pd.testing.assert_frame_equal(written, local.table("estimates"), check_dtype=False)


@dataclass
class Dice:
    sides: int
    calls: int = 0

    def identity(self):
        return self.sides

    def __call__(self, key, rng):
        self.calls += 1
        return {"value": rng.integers(self.sides, size=3)}


def test_a_checkpoint_serves_only_its_own_study_and_seed(tmp_path):
    def calls(sides, seed, count):
        task, keys = Dice(sides), [(index,) for index in range(count)]
        records, seed = Runner(seed, None, tmp_path, False).run(task, keys)
        np.testing.assert_equal(
            records, Runner(seed, None, None, False).run(Dice(sides), keys).records
        )
        return task.calls

    assert [calls(6, 1, 4), calls(6, None, 5), calls(6, 2, 5), calls(8, 1, 5)] == [4, 1, 5, 5]


def test_replicates_that_give_no_draws_are_counted_and_shown(gcm_fit, monkeypatch):
    from cogfit.workflow.refits import refit

    def sometimes(model, prepared, shapes, how, rng):
        if rng.random() < 0.5:
            raise InputError("Nothing to fit.")
        return refit(model, prepared, shapes, how, rng)

    monkeypatch.setattr("cogfit.workflow.recovery.refit", sometimes)
    result = cogfit.recover(gcm_fit, replicates=6, seed=1)
    failed = result.table("replicates")["error"].count()
    assert 0 < failed == 6 - result.table("estimates")["replicate"].nunique()
    assert f"{failed} of 6 refits did not converge" in str(result)
    assert not result.trusted


@pytest.mark.slow
def test_refits_compile_nothing_new_though_look_aways_change_their_size(gaze, compiles):
    fit = cogfit.fit(cogfit.Gaze(outcomes="look_away"), gaze, seed=1)
    cogfit.recover(fit, replicates=1, seed=1)
    compiles.clear()
    assert cogfit.recover(fit, replicates=8, seed=2).trusted
    assert not compiles


def test_an_address_that_is_none_is_explained(gcm_fit):
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        cogfit.recover(gcm_fit, replicates=1, scheduler="nonsense://")
