"""The engine is exact on targets with known answers, by each of its methods."""

from functools import partial

import numpy as np
import pytest
from monte_carlo import assert_moments, assert_probability, grid_moments
from scipy import stats
from targets import (
    Banana,
    Cliff,
    DeltaRule,
    Funnel,
    LatentGroups,
    NoGradient,
    OwnModes,
    Rates,
    Regression,
    SharedModes,
    toy_data,
)

import cogfit
from cogfit.engine import mcmc, modes, samplers


def fit(model, data, kernel=None, **settings):
    result = cogfit.fit(model, data, seed=1, **settings)
    assert result.verdict.trusted, result.verdict
    assert kernel in (None, result.tree.attrs["kernel"])
    return result.tree["posterior"]


def only(monkeypatch, kernel):
    method = partial(samplers.HamiltonianSampler, kernel=kernel, acceptance=0.95, warm_up=8)
    monkeypatch.setattr(mcmc, "LADDER", (method,))


def first_draws(monkeypatch, count):
    monkeypatch.setattr(mcmc.sample, "__defaults__", (mcmc.FULL._replace(first_draws=count),))


def test_neals_funnel_is_explored_down_its_neck():
    posterior = fit(Funnel(), toy_data(np.full((9, 1), np.nan), noise=1.0), "rotation")
    assert_moments(posterior["v"], 0, 3)
    assert_probability(posterior["v"] < -6, stats.norm.cdf(-2))
    assert_moments(posterior["x"] / np.exp(posterior["v"] / 2), 0, 1)


def test_a_funnel_with_weak_and_strong_data_agrees_with_quadrature():
    y = np.array([0.3, -0.2, 0.05, 1.5, -2, 0.4, 3, -0.1, 0.0])
    noise = np.array([0.3, 0.3, 0.1, 2, 2, 1, 5, 0.2, 10])
    posterior = fit(Funnel(), toy_data(y[:, None], noise=noise[:, None]))

    v = np.linspace(-20, 10, 3001)
    variance = np.exp(v)[:, None]
    marginal = stats.norm.logpdf(y, 0, np.sqrt(variance + noise**2)).sum(axis=1)
    mean, sd, weights = grid_moments(marginal + stats.norm.logpdf(v, 0, 3), v)
    assert_moments(posterior["v"], mean[0], sd[0])
    shrink = variance / (variance + noise**2)
    x_mean = weights @ (shrink * y)
    x_sd = np.sqrt(weights @ (shrink * noise**2 + (shrink * y) ** 2) - x_mean**2)
    assert_moments(posterior["x"], x_mean, x_sd)


@pytest.mark.parametrize("kernel", ["rotation", "nuts"])
def test_a_hierarchical_regression_agrees_with_linear_algebra(kernel, monkeypatch):
    only(monkeypatch, kernel)
    rng = np.random.default_rng(0)
    people, age, x = 11, rng.normal(size=(11, 1)), rng.normal(3, 1, (11, 40))
    y = 1 + age + rng.normal(0, 0.7, (people, 1)) + 130 * x + rng.normal(size=x.shape)
    y[np.arange(40) >= rng.integers(0, 41, (people, 1))] = np.nan  # From no trials to three tiles.
    posterior = fit(Regression(), toy_data(y, x=x, age=age), kernel)

    seen = ~np.isnan(y)
    trials = np.column_stack(
        [np.zeros((seen.sum(), 2)), x[seen], np.eye(people)[seen.nonzero()[0]]]
    )
    levels = np.column_stack([-np.ones(people), -age, np.zeros(people), np.eye(people)]) / 0.7
    priors = np.eye(3, 3 + people) / [[2], [2], [50]]
    design = np.vstack([trials, levels, priors])
    covariance = np.linalg.inv(design.T @ design)
    mean = covariance @ design.T @ np.concatenate([y[seen], np.zeros(people), [0, 0, 2]])
    draws = np.dstack([posterior["b"], posterior["slope"], posterior["level"]])
    assert_moments(draws, mean, np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize(("kernel", "size"), [("mixture", 1), ("rotation", 5), ("nuts", 1)])
def test_skewed_posteriors_are_right_into_both_tails(kernel, size, monkeypatch):
    if kernel == "nuts":
        only(monkeypatch, kernel)
    counts = np.array([[0, 0], [1, 0], [0, np.nan], [4, 7], [300, 280]])
    rates = fit(Rates(size), toy_data(counts), kernel)["rate"].to_numpy()[..., 0]
    exact = stats.gamma(0.8 + np.nansum(counts, 1), scale=1 / (1 + np.isfinite(counts).sum(1)))
    assert_moments(np.log(rates), *log_gamma_moments(exact))
    for share in (0.02, 0.5, 0.98):
        assert_probability(rates < exact.ppf(share), share)


def log_gamma_moments(gamma):
    logs = stats.loggamma(*gamma.args, loc=np.log(gamma.kwds["scale"]))
    return logs.mean(), logs.std()


@pytest.mark.parametrize(("with_participants", "kernel"), [(False, "mixture"), (True, "nuts")])
def test_two_far_modes_get_their_weights(with_participants, kernel):
    a = fit(SharedModes(with_participants), toy_data([[0.5], [-1], [2]]), kernel)["a"]
    assert_probability(a < 0, 0.25)
    assert_moments(a.where(a > 0, (a + 6) / 0.3 + 9), 9, 1)


def test_without_the_search_for_modes_that_test_fails(monkeypatch):
    monkeypatch.setattr(modes, "_matters", lambda *_: False)
    result = cogfit.fit(SharedModes(True), toy_data([[0.5], [-1], [2]]), seed=1)
    with pytest.raises(AssertionError):
        assert_probability(result.tree["posterior"]["a"] < 0, 0.25)


def test_each_participants_two_modes_get_their_weights():
    y = np.array([4.0, 9, 2, 6, 3])
    posterior = fit(OwnModes(), toy_data(y[:, None]), "nuts")

    mu, u = np.linspace(-1, 1.6, 261), np.linspace(-5, 5, 2000)
    joint = stats.norm.pdf(u, mu[:, None, None], 1.5) * stats.norm.pdf(y[:, None], u**2, 0.3)
    marginal = np.log(joint.sum(axis=2)).sum(axis=1) + stats.norm.logpdf(mu, 0.3, 0.2)
    mean, sd, weights = grid_moments(marginal, mu)
    assert_moments(posterior["mu"], mean[0], sd[0])
    assert_probability(posterior["u"] > 0, weights @ (joint[..., u > 0].sum(2) / joint.sum(2)))


def test_a_bent_ridge_falls_back_to_nuts():
    posterior = fit(Banana(), toy_data([[0]]), "nuts")
    axis = np.linspace(-5, 5, 1001)
    x0, x1 = np.meshgrid(axis, axis, indexing="ij")
    mean, sd, _ = grid_moments(-(x0**2 + x1**2 + ((x1 - x0**2) / 0.15) ** 2) / 2, axis, axis)
    assert_moments(posterior["x"], [*mean, 0, 0, 0], [*sd, 1, 1, 1])


@pytest.mark.parametrize("felt", [False, True])
def test_latent_groups_and_guessers_agree_with_quadrature(felt):
    y = np.array([-0.3, 0.1, 0.4, 1.1, 1.9, 2.4, 2.0, -5, 3.2, 0.2])
    posterior = fit(LatentGroups(felt), toy_data(y[:, None]), "ensemble")
    axes = (
        np.linspace(-5, 7, 161),
        (np.arange(60) + 0.5) / 60,
        np.linspace(-2.5, 2.5, 61 if felt else 1),
    )
    gap, rate, shift = (x[..., None] for x in np.meshgrid(*axes, indexing="ij"))
    low, high = (
        stats.norm.pdf(y, centre + felt * shift, np.hypot(0.3, 0.5)) for centre in (0, gap)
    )
    guess = rate * stats.norm.pdf(y, 0, 4)
    total = guess + (1 - rate) * (0.4 * low + 0.6 * high)
    priors = stats.norm.logpdf(gap, 1, 1.5) + stats.norm.logpdf(shift, 0, 0.5)
    means, sds, weights = grid_moments(np.log(total).sum(axis=-1) + priors[..., 0], *axes)
    names = ["gap", "rate", "shift"][: 2 + felt]
    assert_moments(np.dstack([posterior[n] for n in names]), means[: len(names)], sds[: len(names)])
    assert_probability(posterior["guessing"], np.tensordot(weights, guess / total, 3))


def test_sampling_goes_on_until_the_diagnostics_pass(monkeypatch):
    first_draws(monkeypatch, 200)
    assert fit(Rates(1), toy_data(np.ones((5, 2)))).sizes["draw"] > 50


def test_sampling_stops_at_the_cap_and_the_verdict_says_so(monkeypatch):
    first_draws(monkeypatch, 100)
    monkeypatch.setattr(mcmc, "MAX_DRAWS", 400)
    verdict = cogfit.fit(Banana(), toy_data([[0]]), seed=1).verdict
    assert (verdict.draws, verdict.trusted) == (100, False)
    assert "Do not trust" in str(verdict)


def test_divergences_that_no_method_avoids_condemn_the_fit():
    verdict = cogfit.fit(Cliff(), toy_data([[0]]), seed=1, draws=200).verdict
    assert verdict.divergences > 0
    assert not verdict.trusted
    assert "diverged" in str(verdict)


def test_impossible_data_are_refused():
    with pytest.raises(cogfit.InputError, match="impossible"):
        cogfit.fit(Cliff(), toy_data([[-5, 5]]), seed=1)


def test_a_density_without_a_gradient_is_refused():
    with pytest.raises(cogfit.InputError, match="no finite gradient"):
        cogfit.fit(NoGradient(), toy_data([[0]]), seed=1)


def test_a_model_has_no_state_unless_it_defines_learning():
    assert (Rates().learns, Rates().start({}), Rates().learn({}, {})) == (False, {}, {})
    assert DeltaRule().learns


def test_a_learners_trials_depend_on_each_other():
    y = np.random.default_rng(0).normal(size=(3, 21)).cumsum(axis=1)
    y[0, 5], y[1, 12:] = np.nan, np.nan
    posterior = fit(DeltaRule(), toy_data(y))

    rate = np.linspace(0, 1, 2001)[1:-1]
    moments = []
    for outcomes in y:
        guess, log_density = 0 * rate, stats.beta.logpdf(rate, 2, 2)
        for outcome in outcomes[~np.isnan(outcomes)]:
            log_density += stats.norm.logpdf(outcome, guess, 1)
            guess += rate * (outcome - guess)
        moments.append(grid_moments(log_density, rate)[:2])
    assert_moments(posterior["rate"], *np.squeeze(moments).T)


def test_the_energy_is_that_of_the_point_that_is_kept(monkeypatch):
    """Whatever is rejected, the energy plus the log density is half a chi-square."""
    careless = partial(samplers.HamiltonianSampler, kernel="rotation", acceptance=0.3, warm_up=2)
    monkeypatch.setattr(mcmc, "LADDER", (careless,))
    tree = cogfit.fit(Banana(), toy_data([[0]]), seed=1, draws=1000).tree["sample_stats"]
    assert tree["acceptance_rate"].mean() < 0.7
    assert_moments(tree["energy"] + tree["lp"], 5 / 2, np.sqrt(5 / 2))
