"""Calibration passes for sound samplers, and fails for the faults that it is there to find."""

from dataclasses import dataclass

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from monte_carlo import FALSE_ALARMS
from scipy import stats
from targets import Levels, levels_study

import cogfit
from cogfit import GCM, Gaze
from cogfit.engine.generate import Generator, Parameters
from cogfit.engine.job import Draws
from cogfit.workflow import calibration
from cogfit.workflow.calibration import RANKS, cumulative_counts, judge_ranks

DESIGN = cogfit.read_trials(levels_study(8, 4, 1, seed=0)[0])


@pytest.mark.slow
def test_a_sound_sampler_passes():
    result = cogfit.calibrate(Levels(), DESIGN, replicates=100, seed=1)
    assert result.passed, result
    assert result.trusted
    assert result.summary()["parameter"].tolist() == [
        "level_mean",
        "level_sd",
        "level",
        "log likelihood",
    ]


class Noisier(dist.Normal):
    def sample(self, key, sample_shape=()):
        return dist.Normal(self.loc, 1.5 * self.scale).sample(key, sample_shape)


@dataclass(frozen=True, kw_only=True)
class Wrong(Levels):
    """It simulates more noise than its density allows for."""

    def observe(self, given, trial):
        return {"y": Noisier(given["level"], 1)}


def test_a_wrong_model_fails_and_its_line_leaves_the_band():
    result = cogfit.calibrate(Wrong(pooling="none"), DESIGN, replicates=100, seed=1)
    assert not result.passed
    assert "FAILS" in str(result)
    ranks = result.table("ranks").pivot(index="parameter", columns="replicate", values="rank")
    counts, (least, most) = cumulative_counts(ranks.to_numpy()), result.band()
    inside = pd.Series(((least <= counts) & (counts <= most)).all(axis=1), ranks.index)
    assert inside.to_dict() == result.summary().set_index("parameter")["passed"].to_dict()


def prior_engine(model, prepared, shapes, how, rng):
    generator = Generator(model, prepared)
    drawn = [
        generator.complete(Parameters({}, {}), seed) for seed in rng.integers(2**63, size=RANKS)
    ]
    return Draws(*jax.tree.map(lambda *xs: np.stack(xs)[None], *drawn), {}), {"converged": True}


@pytest.mark.parametrize("name", ["levels", pytest.param("gaze", marks=pytest.mark.slow)])
def test_an_engine_that_returns_the_prior_fails_on_the_log_likelihood_alone(
    name, gaze, monkeypatch
):
    monkeypatch.setattr("cogfit.workflow.refits.refit", prior_engine)
    model, data, count = (Gaze(), gaze, 500) if name == "gaze" else (Levels(), DESIGN, 60)
    summary = cogfit.calibrate(model, data, replicates=count, seed=1).summary()
    assert summary.query("not passed")["parameter"].tolist() == ["log likelihood"]


def test_uniform_ranks_fail_at_the_stated_rate_and_faults_are_named():
    rng = np.random.default_rng(0)
    p = judge_ranks(pd.DataFrame(rng.integers(RANKS, size=(100, 4000))))["p_value"]
    for level in (calibration.FALSE_ALARMS, 0.2):
        assert stats.binomtest((p <= level).sum(), len(p), level).pvalue > FALSE_ALARMS
    shapes = {"too low": (2, 1), "too high": (1, 2), "too narrow": (0.4, 0.4), "too wide": (3, 3)}
    ranks = pd.DataFrame(
        {f"draws {k}": (RANKS * rng.beta(*x, 500)).astype(int) for k, x in shapes.items()}
    )
    assert judge_ranks(ranks.clip(upper=RANKS - 1))["fault"].tolist() == [*ranks]


@pytest.mark.parametrize(
    ("model", "replicates"),
    [
        (GCM.preset("two-groups"), 30),
        *(
            pytest.param(x, 500, marks=pytest.mark.slow)
            for x in (GCM.preset("two-groups"), GCM(), Gaze())
        ),
    ],
    ids=str,
)
def test_the_built_in_models_pass(model, replicates, gaze, choices):
    result = cogfit.calibrate(
        model, gaze if isinstance(model, Gaze) else choices, replicates=replicates, seed=1
    )
    print(result)
    assert result.passed
    assert result.trusted
    assert all(plot(result).axes for plot in result.figures())


@pytest.mark.slow
def test_the_confusion_matrix_tells_rivals_apart_only_if_they_differ(pooled_fit, run):
    pooled_fit.save("fit.nc")
    status, said, _ = run(
        "calibrate", "fit.nc", "--models", "--replicates", 20, "--seed", 1, "--out", "o"
    )
    matrix, runs = pd.read_csv("o/confusion.csv", index_col=0), pd.read_csv("o/replicates.csv")
    assert (status, "Data from prototype are put down to it" in said) == (0, True)
    counted = pd.crosstab(runs["simulated_by"], runs["picked"], normalize="index")
    pd.testing.assert_frame_equal(matrix, counted, check_names=False)
    assert stats.binomtest(round(20 * np.trace(matrix)), 40, alternative="greater").pvalue < 0.01
    twins = cogfit.recover_models({"a": pooled_fit, "b": pooled_fit}, replicates=8, seed=1)
    assert not twins.summary()["clearly"].any()
    assert "do not choose a model on this design" in str(twins)
