"""With the truth drawn from the prior, intervals cover as they say, and the tables are right."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_repeats_agree, assert_within_error
from scipy import stats
from targets import Regression, regression_study, toy_data

import cogfit
from cogfit import InputError
from cogfit.workflow.refits import short_run_interval


def coverage(recovery):
    """By replicate and parameter, for those that are not yes or no."""
    rows = recovery.table("estimates").query("not parameter.str.startswith('group')")
    inside = rows["truth"].between(rows["lower"], rows["upper"])
    return inside.groupby([rows["replicate"], rows["parameter"]]).mean().unstack()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gcm_fit", "gaze_fit"])
def test_intervals_cover_a_truth_from_the_prior_and_are_far_narrower(name, request):
    recovery = cogfit.recover(request.getfixturevalue(name), truth="prior", replicates=30, seed=1)
    summary, covered = recovery.summary().dropna(subset="coverage"), coverage(recovery)
    own = summary.query("level == 'participant'")
    assert_repeats_agree(covered[own["parameter"]], 0.89)
    assert_repeats_agree(recovery.table("replicates")["coverage"], 0.89)
    assert (own["width"] < 0.55 * own["prior_width"]).all()
    assert (summary["width"] / summary["prior_width"]).median() < 0.5


def test_the_summary_is_that_of_the_estimates(gaze_fit):
    recovery = cogfit.recover(gaze_fit, truth="mean", replicates=4, method="advi", seed=1)
    rows = recovery.table("estimates").query("parameter == 'curiosity'")
    found = recovery.summary().set_index("parameter").loc["curiosity"]
    error, each = rows["mean"] - rows["truth"], rows.groupby("replicate")
    correlations = [stats.pearsonr(x["truth"], x["mean"])[0] for _, x in each]
    assert found["bias"] == pytest.approx(error.mean())
    assert found["rmse"] == pytest.approx(np.sqrt((error**2).mean()))
    assert found["correlation"] == pytest.approx(np.mean(correlations))
    assert found["coverage"] == pytest.approx(coverage(recovery)["curiosity"].mean())
    counted = ((rows["lower"] > 0) | (rows["upper"] < 0)).groupby(rows["replicate"]).sum()
    counts = recovery.table("credible_counts").query("score == 'curiosity'")
    assert counts["either"].tolist() == counted.tolist()
    assert "4 refits by ADVI" in str(recovery)


def test_mean_field_is_shown_to_cover_too_little():
    y, columns, *_ = regression_study(9, 4, seed=0)
    fit = cogfit.fit(Regression(), toy_data(y, **columns), method="advi", mean_field=True, seed=1)
    approximate = cogfit.recover(fit, truth="prior", replicates=40, seed=1)
    exact = cogfit.recover(fit, truth="prior", replicates=40, method="mcmc", seed=1)
    assert "mean-field" in str(approximate)
    assert_repeats_agree(exact.table("replicates")["coverage"], 0.89)
    with pytest.raises(AssertionError, match="standard errors out"):
        assert_repeats_agree(approximate.table("replicates")["coverage"], 0.89)


def test_refits_that_fail_are_counted(gaze_fit):
    recovery = cogfit.recover(gaze_fit, replicates=2, method="advi", steps=20, seed=1)
    assert not recovery.trusted
    assert "2 of 2 refits did not converge" in str(recovery)


def test_a_replicate_depends_only_on_the_seed_and_its_number(gcm_fit):
    few, more = (cogfit.recover(gcm_fit, replicates=n, seed=7).table("estimates") for n in (1, 3))
    pd.testing.assert_frame_equal(few, more.query("replicate == 1"))


@pytest.mark.parametrize("law", [stats.norm(), stats.gamma(1.5)])
def test_intervals_from_short_runs_hold_their_probability(law):
    lower, upper = short_run_interval(law.rvs((600, 2000), random_state=0), 0.89)
    held = law.cdf(upper) - law.cdf(lower)
    assert_within_error(held.mean(), round(0.89 * 451) / 451, stats.sem(held))  # In whole ranks.


def test_too_many_estimates_are_refused(gaze_fit):
    with pytest.raises(InputError, match="Ask for at most"):
        cogfit.recover(gaze_fit, replicates=100_000)
