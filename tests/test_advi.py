"""ADVI is right where it can be, and its verdict says where it is not."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_within_error
from scipy import stats
from targets import Cliff, Regression, SharedModes, conditional, regression_study, toy_data

import cogfit
from cogfit import InputError
from cogfit.engine.advi import SETTLED


@pytest.fixture(scope="module")
def regression():
    y, columns, mean, covariance = regression_study(9, 4, seed=0)
    free, seen = np.arange(12), np.arange(12, len(mean))
    evidence = stats.multivariate_normal.logpdf(y.ravel(), mean[seen], covariance[12:, 12:])
    return toy_data(y, **columns), *conditional(mean, covariance, free, seen, y.ravel()), evidence


def test_a_normal_posterior_is_found_exactly_and_the_elbo_is_the_evidence(regression):
    data, mean, covariance, evidence = regression
    fit = cogfit.fit(Regression(), data, method="advi", seed=1)
    sd = np.sqrt(np.diag(covariance))
    assert fit.verdict.trusted
    assert_within_error(fit.elements["mean"], mean, sd / np.sqrt(4000))
    assert_within_error(fit.elements["sd"], sd, sd / np.sqrt(8000))
    assert float(fit.tree["advi"]["elbo"][-1]) == pytest.approx(evidence, abs=0.02)
    assert fit.elements[["r_hat", "ess_bulk"]].isna().all(axis=None)


def test_mean_field_finds_its_known_optimum_which_its_verdict_rejects(regression):
    data, mean, covariance, _ = regression
    fit = cogfit.fit(Regression(), data, method="advi", mean_field=True, seed=1)
    narrow = np.diag(np.linalg.inv(covariance)) ** -0.5
    assert fit.verdict.converged
    np.testing.assert_allclose(fit.elements["sd"], narrow, rtol=SETTLED)
    assert (np.abs(fit.elements["mean"] - mean) < SETTLED * np.sqrt(np.diag(covariance))).all()
    assert not fit.verdict.trusted
    assert "too small" in str(fit.verdict)
    assert "--method mcmc" in str(fit.verdict)


def test_the_default_agrees_with_mcmc_on_gaze_and_keeps_its_paths(advi_fit, gaze_fit):
    assert advi_fit.verdict.trusted
    ours, exact = advi_fit.elements, gaze_fit.elements
    close = ((ours["mean"] - exact["mean"]).abs() < 0.2 * exact["sd"]) & (
        (ours["sd"] / exact["sd"] - 1).abs() < 0.2
    )
    assert close.mean() > 0.95
    assert close[ours["person"] < 0].all()
    record = advi_fit.tree["advi"]
    assert record["mean"].shape == record["sd"].shape == (record["elbo"].size, len(ours))
    assert (np.abs(record["mean"][-1] - ours["mean"]) < 0.2 * ours["sd"]).all()


def test_mean_field_stopped_early_fails_its_verdict(gaze_fit):
    options = {"method": "advi", "mean_field": True, "steps": 60, "seed": 1}
    verdict = cogfit.fit(gaze_fit.model, gaze_fit.data, **options).verdict
    assert (verdict.converged, verdict.accurate, verdict.trusted) == (False, False, False)
    assert "had not converged after 60 steps" in str(verdict)


def test_a_missed_mode_fails_the_verdict():
    verdict = cogfit.fit(SharedModes(), toy_data([[0.0]]), method="advi", seed=1).verdict
    assert (verdict.measured, verdict.accurate) == (True, False)


def test_an_approximation_that_cannot_be_measured_is_not_trusted():
    verdict = cogfit.fit(Cliff(), toy_data([[0.0]]), method="advi", steps=400, seed=1).verdict
    assert not verdict.trusted
    assert "should measure it did not converge" in str(verdict)


def test_a_saved_approximation_loads_with_its_verdict(advi_fit, tmp_path):
    advi_fit.save(tmp_path / "fit.nc")
    loaded = cogfit.load(tmp_path)
    assert (loaded.method, loaded.verdict) == ("advi", advi_fit.verdict)
    pd.testing.assert_frame_equal(loaded.participants(), advi_fit.participants())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "laplace"}, "Choose from mcmc, advi"),
        ({"mean_field": True}, "Add --method advi"),
        ({"method": "advi", "steps": 0}, "steps is 0"),
    ],
)
def test_bad_settings_are_explained(gcm_fit, settings, message):
    with pytest.raises(InputError, match=message):
        cogfit.fit(gcm_fit.model, gcm_fit.data, **settings)
