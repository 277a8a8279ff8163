import os
import runpy
import sys
from pathlib import Path

import jax
import pytest
from hypothesis import settings
from simulated import EXAMPLES
from targets import Levels, levels_study

import cogfit

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of compiled programs."""
    in_worker = "PYTEST_XDIST_WORKER" in os.environ  # Then the parent folder is this run's own.
    os.environ["COGFIT_CACHE"] = os.environ.get("COGFIT_TEST_CACHE") or str(
        tmp_path_factory.getbasetemp().parent / "cache"
        if in_worker
        else tmp_path_factory.mktemp("cache")
    )


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir() or not (SHARED / "reference").is_dir():
        pytest.skip("the real data and reference results are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def choices():
    return cogfit.read_choices(
        EXAMPLES / "simulated_responses.csv", EXAMPLES / "simulated_stimuli.csv"
    )


@pytest.fixture(scope="session")
def gaze():
    return cogfit.read_gaze(EXAMPLES / "simulated_gaze.csv")


@pytest.fixture(scope="session")
def gcm_fit(choices):
    return cogfit.fit(cogfit.GCM.preset("two-groups"), choices, seed=1)


@pytest.fixture(scope="session")
def gaze_fit(gaze):
    return cogfit.fit(cogfit.Gaze.preset("poli2024"), gaze, seed=1)


@pytest.fixture(scope="session")
def pooled_fit(choices):
    return cogfit.fit(cogfit.GCM.preset("aggregate"), choices, seed=1)


@pytest.fixture(scope="session")
def advi_fit(gaze):
    return cogfit.fit(cogfit.Gaze.preset("poli2024"), gaze, seed=1, method="advi")


@pytest.fixture(params=["gcm_fit", "gaze_fit"])
def any_fit(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def levels_fit():
    return cogfit.fit(Levels(), cogfit.read_trials(levels_study(200, 8, 0.4, seed=1)[0]), seed=1)


@pytest.fixture
def compiles():
    events = []

    def listen(event, _duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """The command, in a scratch folder. Gives its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cogfit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("cogfit", run_name="__main__")
        return stop.value.code, *capsys.readouterr()

    return run
