"""LOO agrees with ArviZ, with linear algebra, with quadrature and with brute-force refits."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from monte_carlo import assert_repeats_agree
from scipy import stats
from scipy.special import logsumexp
from simulated import gaze_means, gcm_probabilities, grid_stimuli
from targets import DeltaRule, Regression, conditional, regression_study, toy_data

import cogfit
from cogfit import InputError
from cogfit.workflow import psis

SEEDS = range(10)
PARAMETERS = ("sensitivity", "attention")


def repeats(model, data, **options):
    """Independent LOOs, whose spread is their Monte Carlo error."""
    return [cogfit.loo(cogfit.fit(model, data, seed=seed), **options) for seed in SEEDS]


def elpds(loos):
    return np.array([loo.table("pointwise")["elpd"] for loo in loos])


@given(st.integers(0, 999), st.sampled_from([100, 1000, 4000]), st.sampled_from([0.1, 0.5, 1.2]))
def test_smoothing_is_that_of_arviz(seed, draws, spread):
    terms = -0.5 * np.square(1 + spread * np.random.default_rng(seed).normal(size=(3, draws)))
    weights, k = array_stats.psislw(terms, r_eff=0.7)
    found = psis.leave_out(terms, 0.7)
    np.testing.assert_allclose(found.pareto_k, k, atol=1e-4)
    expected = logsumexp(weights + terms, axis=1) - logsumexp(weights, axis=1)
    np.testing.assert_allclose(found.elpd, expected, atol=1e-4)
    np.testing.assert_allclose(found.lppd, logsumexp(terms, axis=1) - np.log(draws))


def exact_regression(y, mean, covariance, leave_out):
    places = (len(mean) - y.size + np.arange(y.size)).reshape(y.shape)
    found = []
    for gone in places.reshape(-1, 1) if leave_out == "trial" else places:
        kept = np.isin(places, gone, invert=True)
        normal = conditional(mean, covariance, gone, places[kept], y[kept])
        found.append(stats.multivariate_normal.logpdf(y[~kept], *normal))
    return np.array(found)


@pytest.mark.parametrize("leave_out", ["trial", "participant"])
def test_a_regression_agrees_with_linear_algebra(leave_out):
    y, columns, mean, covariance = regression_study(9, 4, seed=0)
    loos = repeats(Regression(), toy_data(y, **columns), leave_out=leave_out)
    exact = exact_regression(y, mean, covariance, leave_out)
    assert all(loo.trusted for loo in loos)
    assert_repeats_agree(elpds(loos), exact)
    (total,) = loos[0].summary().itertuples()
    assert total.se == pytest.approx(np.sqrt(len(exact)) * elpds(loos)[0].std())


def test_a_high_k_is_mended_by_integration_or_by_a_refit_or_else_reported():
    # One trial alone fixes the shared slope, and another moves its participant's level.
    y, columns, mean, covariance = regression_study(9, 4, seed=0, far=(5, 0))
    y[2, 1] += 9
    data = toy_data(y, **columns)
    loos = repeats(Regression(), data)
    methods = pd.concat(loo.table("pointwise")["method"] for loo in loos)
    assert "integrated" in set(methods[9])
    assert "refit" in set(methods[20])
    assert all(loo.trusted for loo in loos)
    assert_repeats_agree(elpds(loos), exact_regression(y, mean, covariance, "trial"))
    assert any("by an exact refit" in str(loo) for loo in loos)

    unmended = cogfit.loo(cogfit.fit(Regression(), data, seed=0), refits=0)
    assert not unmended.trusted
    assert "--refits" in str(unmended)


@pytest.mark.parametrize("leave_out", ["trial", "participant"])
@pytest.mark.slow
def test_refits_of_tallies_agree_with_importance_sampling(pooled_fit, leave_out, monkeypatch):
    responses, stimuli = pooled_fit.data.tables.values()
    few = responses[responses["participant"].isin(["1", "3", "5"])].query("stimulus == 's2'")
    data = cogfit.read_choices(few, stimuli)
    smoothed = elpds(repeats(pooled_fit.model, data, leave_out=leave_out))
    monkeypatch.setattr(psis, "k_limit", lambda _: -np.inf)
    loos = repeats(pooled_fit.model, data, leave_out=leave_out)
    assert (loos[0].table("pointwise")["method"] == "refit").all()
    assert_repeats_agree(elpds(loos), smoothed.mean(axis=0), error=stats.sem(smoothed))


@pytest.mark.parametrize("leave_out", ["trial", "participant"])
def test_a_learner_agrees_with_quadrature(leave_out):
    y = np.random.default_rng(0).normal(size=(2, 12)).cumsum(axis=1) / 2
    rate, guess, terms = np.linspace(0.0005, 0.9995, 1000)[:, None], 0, []
    for column in y.T:
        terms.append(stats.norm.logpdf(column, guess))
        guess += rate * (column - guess)
    terms = np.stack(np.broadcast_arrays(*terms))
    joint = terms.sum(axis=0) + stats.beta.logpdf(rate, 2, 2)
    whole = logsumexp(joint, axis=0)
    exact = (whole - logsumexp(joint - terms, axis=1)).T if leave_out == "trial" else whole
    exact = exact.ravel() - np.log(1000) * (leave_out == "participant")
    loos = repeats(DeltaRule(), toy_data(y), leave_out=leave_out)
    assert_repeats_agree(elpds(loos), exact, error=1e-5)


def test_the_gcm_leaves_out_one_trial_and_agrees_with_brute_force_refits(pooled_fit):
    stimuli, responses = grid_stimuli(), pooled_fit.data.tables["responses"]
    responses = responses[responses["participant"] == "1"].assign(count=lambda t: t["count"] // 4)
    loos = repeats(pooled_fit.model, cogfit.read_choices(responses, stimuli))
    assert loos[0].summary()["left_out"].item() == responses["count"].sum()
    means, errors = [], []
    for row in responses.query("count > 0").itertuples():
        fewer = responses.assign(count=responses["count"] - (responses.index == row.Index))
        refit = cogfit.fit(pooled_fit.model, cogfit.read_choices(fewer, stimuli), seed=1, draws=60)
        draws = [refit.tree["posterior"][n].stack(s=["chain", "draw"]).T for n in PARAMETERS]
        chances = [
            gcm_probabilities(stimuli, c, w).loc[row.stimulus, row.response]
            for c, w in zip(*(x.to_numpy()[::2] for x in draws), strict=True)
        ]
        means.append(np.log(np.mean(chances)))
        errors.append(stats.sem(chances) / np.mean(chances))
    assert_repeats_agree(elpds(loos), means, error=np.array(errors))


@pytest.mark.slow
def test_gaze_agrees_with_brute_force_refits_in_the_datas_own_units(gaze_fit):
    data = cogfit.simulate(gaze_fit, seed=1)
    trials, prepared = data.tables["trials"], gaze_fit.model.prepare(data)
    loos = [cogfit.loo(cogfit.fit(gaze_fit.model, data, seed=seed)) for seed in range(5)]
    joint = loos[0].table("pointwise")["outcome"] == "(joint)"
    worst = loos[0].table("pointwise")[joint].reset_index()["p_loo"].nlargest(5).index
    means, errors = [], []
    for row in worst:
        gone = trials.copy()
        gone.loc[row, list(prepared.outcomes)] = np.nan
        posterior = cogfit.fit(gaze_fit.model, cogfit.read_gaze(gone), seed=1).tree["posterior"]
        mine = posterior.to_dataset().isel(participant=prepared.owner[row])
        v, z = {n: x.to_numpy() for n, x in mine.items()}, pd.DataFrame(prepared.trials).loc[[row]]
        looking, latency, rate = gaze_means(z, v)
        density = stats.poisson.pmf(z["look_away"].item(), rate)
        for name, mean, noise in [
            ("looking_time", looking, v["looking_time_noise"]),
            ("saccadic_latency", latency, v["latency_noise"]),
        ]:
            centre, spread = gaze_fit.scaling[name]
            term = stats.t.pdf(trials.loc[row, name], 15, centre + spread * mean, spread * noise)
            density *= np.nan_to_num(term, nan=1)
        means.append(np.log(density.mean()))
        errors.append(array_stats.mcse(density, 0, 1, method="mean") / density.mean())
    assert_repeats_agree(elpds(loos)[:, joint][:, worst], means, error=np.array(errors))


@pytest.mark.parametrize("leave_out", ["trial", "participant"])
def test_people_who_differ_are_better_predicted_apart(gcm_fit, pooled_fit, leave_out):
    comparison = cogfit.compare({"one": pooled_fit, "each": gcm_fit}, leave_out=leave_out)
    best, other = comparison.summary().itertuples()
    each = comparison.table("pointwise").groupby("fit")
    one, apart = (each.get_group(n) for n in ("one", "each"))
    gaps = np.repeat(one["elpd"].to_numpy() - apart["elpd"].to_numpy(), one["repeats"])
    sign = 1 if best.fit == "each" else -1
    assert other.difference == pytest.approx(sign * gaps.sum())
    assert other.difference_se == pytest.approx(np.sqrt(len(gaps)) * gaps.std())
    assert comparison.trusted
    if leave_out == "trial":
        assert "each predicts better than one" in str(comparison)


@pytest.mark.slow
def test_infants_who_differ_beat_complete_pooling(gaze_fit):
    pooled = cogfit.fit(cogfit.Gaze.preset("poli2024-pooled"), gaze_fit.data, seed=1)
    assert pooled.participants().empty
    assert "For all infants alike, the change in looking time" in str(pooled)
    comparison = cogfit.compare(pooled, gaze_fit)
    assert comparison.summary()["outcome"].nunique() == 4
    assert "new trial, Gaze, preset poli2024 predicts better than" in str(comparison)


def test_a_fit_ties_with_itself_and_an_untrusted_one_is_named(gcm_fit):
    short = cogfit.fit(gcm_fit.model, gcm_fit.data, seed=2, draws=60)
    assert "do not tell" in str(cogfit.compare([gcm_fit, gcm_fit]))
    assert "The fit itself is not to be trusted" in str(cogfit.compare(short))
    assert "Do not trust this comparison" in str(cogfit.compare(gcm_fit, short))


def test_fits_of_different_observations_are_refused(gcm_fit, gaze_fit):
    def fit(like, table):
        read = cogfit.read_gaze if like is gaze_fit else lambda t: cogfit.read_choices(t, stimuli)
        return cogfit.fit(like.model, read(table), seed=1, draws=30)

    responses, stimuli = gcm_fit.data.tables.values()
    swapped = responses.assign(response=responses["response"].map({"A": "B", "B": "A"}))
    trials = gaze_fit.data.tables["trials"]
    for first, second, message in [
        (gcm_fit, gaze_fit, "outcomes are not the same"),
        (gcm_fit, fit(gcm_fit, responses.iloc[1:]), "trials and the other"),
        (gcm_fit, fit(gcm_fit, swapped), "differ"),
        (
            gaze_fit,
            fit(gaze_fit, trials.assign(looking_time=trials["looking_time"] / 1000)),
            "looking_time differs",
        ),
    ]:
        with pytest.raises(InputError, match=f"different observations.*{message}"):
            cogfit.compare(first, second)


def test_what_cannot_be_left_out_is_explained(gcm_fit):
    for call, message in [
        (lambda: cogfit.compare(), "Give the fits"),
        (lambda: cogfit.compare("a", "b"), "not a str"),
        (lambda: cogfit.loo(gcm_fit, leave_out="cell"), "Choose from trial, participant"),
        (lambda: cogfit.loo(cogfit.fit(gcm_fit.model, gcm_fit.data, draws=10)), "at least 100"),
        (
            lambda: cogfit.loo(
                cogfit.fit(DeltaRule(), toy_data(np.zeros((1, 12)))), leave_out="participant"
            ),
            "only one participant",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            call()
