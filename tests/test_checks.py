"""A predictive check passes a right model, and names what a wrong one misses."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import FALSE_ALARMS, assert_within_error
from scipy import stats
from simulated import gcm_probabilities, grid_stimuli
from targets import Regression, regression_study, toy_data

import cogfit
from cogfit.workflow import checks


def refit(fit, **columns):
    trials = cogfit.simulate(fit, seed=1).tables["trials"].assign(**columns)
    return cogfit.fit(fit.model, cogfit.read_gaze(trials), seed=1, draws=150)


def failures(check):
    rows = check.summary().query("failed")
    return set(zip(rows["outcome"], rows["cohort"], rows["statistic"], strict=True))


def test_right_models_seldom_fail(any_fit):
    runs = 8
    fits = (
        cogfit.fit(
            any_fit.model, cogfit.simulate(any_fit, truth=truth, seed=seed), seed=1, draws=100
        )
        for seed in range(runs)
        for truth in ["draw" if any_fit.scaling else "prior"]
    )
    failed = sum(not cogfit.check(fit).passed for fit in fits)
    assert stats.binom.sf(failed - 1, runs, checks.FALSE_ALARMS) > FALSE_ALARMS


def test_a_wrong_likelihood_fails_and_is_named(gaze_fit):
    check = cogfit.check(refit(gaze_fit, looking_time=lambda t: np.exp(t["looking_time"] / 500)))
    assert not check.passed
    assert ("looking_time", "(all)", "skewness") in failures(check)
    assert {outcome for outcome, *_ in failures(check)} == {"looking_time"}
    assert "The model misses" in str(check)


def test_a_fault_in_one_cohort_is_found_there(gaze_fit):
    def cohort(t):
        return np.where(t["participant"].astype(int) > 15, "late", "early")

    def drift(t):
        return t["saccadic_latency"] + 40 * (t["cohort"] == "late") * (t["trial"] - 7)

    check = cogfit.check(refit(gaze_fit, cohort=cohort, saccadic_latency=drift))
    assert ("saccadic_latency", "late", "misfit along trial") in failures(check)
    assert "the course along trial in cohort" in str(check)


@pytest.mark.slow
def test_correlated_outcomes_and_uneven_gaps_are_found(gaze_fit):
    changes = {
        "saccadic_latency": lambda t: t["saccadic_latency"] - 0.3 * t["looking_time"],
        "looking_time": lambda t: t["looking_time"].mask((t["trial"] == 2) & (t.index % 2 == 0)),
    }
    check = cogfit.check(refit(gaze_fit, **changes))
    statistic = "correlation with saccadic_latency within participants"
    assert ("looking_time", "(all)", statistic) in failures(check)
    assert "looking time that is missing runs from" in str(check)


def test_the_real_statistics_are_those_of_the_data(gaze_fit):
    check, trials = cogfit.check(gaze_fit), gaze_fit.data.tables["trials"]
    found = check.summary().query("outcome == 'looking_time'").set_index("statistic")["observed"]
    times = trials["looking_time"].dropna()
    expected = {"mean": times.mean(), "SD": times.std(ddof=0), "skewness": stats.skew(times)}
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    by_trial = trials.assign(gap=trials["looking_time"].isna()).groupby("trial")
    np.testing.assert_allclose(check.events_by_trial()["observed"], by_trial["look_away"].mean())
    gaps = check.table("missingness").query("outcome == 'looking_time' and predictor == 'trial'")
    np.testing.assert_allclose(gaps["missing"], by_trial["gap"].mean())


def test_impossible_values_are_counted(gaze_fit):
    check = cogfit.check(gaze_fit, prior=True)
    rows = check.summary().query("statistic == 'share of impossible values'")
    assert (rows["observed"] == 0).all()
    assert (rows["predicted"] > 0.01).all()
    assert "simulated values of looking time are impossible" in str(check)


def test_a_prior_that_rules_the_data_out_fails():
    y, columns, *_ = regression_study(9, 4, seed=0)
    assert cogfit.check(Regression(), toy_data(y, **columns), seed=1).passed
    far = cogfit.check(Regression(), toy_data(y + 2000, **columns), seed=1)
    assert not far.passed
    assert "The priors" in far.headline()


def test_pooling_people_who_differ_fails_by_rmsd(pooled_fit, gcm_fit):
    check = cogfit.check(pooled_fit)
    assert ("answers", "(all)", "RMSD of the average participant") in failures(check)
    assert cogfit.check(gcm_fit).passed

    # With everybody's parameters known so well, the noise is binomial.
    mean = pooled_fit.summary()["mean"].to_numpy()
    chance = gcm_probabilities(grid_stimuli(), mean[0], mean[1:])["A"].to_numpy()
    counts = np.random.default_rng(0).binomial(12, chance, (10**5, 9))
    noise = np.sqrt(np.square(counts / 12 - chance).mean(axis=1))
    table = check.table("rmsd")
    error = 1.25 * noise.std() / np.sqrt(check.simulations)
    assert_within_error(table["noise_rmsd"], np.median(noise), error)
    real = pooled_fit.table("rmsd")["rmsd"]
    np.testing.assert_allclose(table["rmsd"], real, atol=4 * 0.02 / np.sqrt(check.simulations))


def test_a_fit_always_gives_the_same_check_unless_a_seed_is_given(gcm_fit):
    first, second, third = (cogfit.check(gcm_fit, seed=s).summary() for s in (None, None, 5))
    pd.testing.assert_frame_equal(first, second)
    assert not first.equals(third)
