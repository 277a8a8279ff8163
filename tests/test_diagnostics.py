"""The diagnostics equal ArviZ's, each can fail, and the counts' range is honest."""

import numpy as np
import pytest
from arviz_stats.base import array_stats as az
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from cogfit.engine.diagnostics import summarise
from cogfit.engine.verdict import judge
from cogfit.results.credible import count_with_range


def autocorrelated(rng, shape, rho):
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=shape), axis=1)


def verdict_on(*quantities, divergences=0):
    table = summarise(quantities, 0.89).rename(index="q{}".format)
    return judge(table, divergences, *quantities[0].shape)


@given(
    seed=st.integers(0, 10**6),
    chains=st.integers(2, 4),
    draws=st.integers(8, 400),
    rho=st.floats(-0.8, 0.99),
    shape=st.sampled_from([lambda x: x, np.exp, np.round, lambda x: 1e4 + x / 1e3]),
    interval=st.floats(0.5, 0.99),
)
def test_every_column_equals_arviz(seed, chains, draws, rho, shape, interval):
    x = shape(3 * autocorrelated(np.random.default_rng(seed), (chains, draws, 3), rho))
    flat = x.reshape(-1, 3)
    lower, upper = az.hdi(flat, interval, axis=0).T
    expected = {
        "mean": flat.mean(axis=0),
        "sd": flat.std(axis=0, ddof=1),
        "median": np.median(flat, axis=0),
        "lower": lower,
        "upper": upper,
        "mcse": az.mcse(x, 0, 1),
        "ess_bulk": az.ess(x, 0, 1),
        "ess_tail": az.ess(x, 0, 1, method="tail", prob=0.05),
        "r_hat": az.rhat(x, 0, 1),
    }
    table = summarise([x], interval)
    for column, values in expected.items():
        np.testing.assert_allclose(table[column], values, rtol=1e-4, err_msg=column)


@pytest.fixture
def good():
    return np.random.default_rng(0).normal(size=(4, 1000))


def test_independent_draws_pass_and_a_constant_is_exempt(good):
    verdict = verdict_on(good, np.full_like(good, 0.1))
    assert verdict.trusted
    assert "can be trusted" in str(verdict)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + np.array([[0], [0], [0], [0.5]]),
        lambda x: x * np.array([[1], [1], [1], [2]]),
        lambda x: x + np.linspace(0, 1.5, 1000),
        lambda x: 0 * x + np.arange(4)[:, None],
        lambda x: np.where(x > 3, np.nan, x),
    ],
    ids=["one chain elsewhere", "one chain wider", "drift", "stuck apart", "not a number"],
)
def test_chains_that_disagree_fail(good, spoil):
    verdict = verdict_on(good, spoil(good))
    assert not verdict.trusted
    assert "disagree about q1" in str(verdict)
    assert "Next:" in str(verdict)


def test_too_few_effective_draws_fail_on_their_own(good):
    verdict = verdict_on(np.tile(good[0, :40], (4, 2)))
    assert verdict.r_hat <= 1.01
    assert not verdict.trusted
    assert "--draws 1000" in str(verdict)


def test_lingering_in_a_tail_fails_though_the_bulk_passes(good):
    lingering = good.copy()
    lingering[:, 100:130] = lingering[:, 600:630] = 3 + good[:, :30] / 100
    assert summarise([lingering], 0.89)["ess_bulk"].item() > 400
    assert verdict_on(lingering).ess < 400


def test_one_divergence_fails(good):
    verdict = verdict_on(good, divergences=1)
    assert verdict.converged
    assert not verdict.trusted
    assert "1 of 4,000 steps diverged" in str(verdict)


def test_nothing_varying_is_no_pass(good):
    assert not verdict_on(np.ones_like(good)).trusted


def test_the_range_of_a_count_covers_the_true_count_at_its_rate():
    rng, runs = np.random.default_rng(0), 60
    means = rng.normal(0.4, 1.3, 60)
    truth = (np.abs(means) > stats.norm.ppf(0.945)).sum()
    found = np.array(
        [
            count_with_range(means + autocorrelated(rng, (4, 1000, 60), 0.3), 0.89)[2]
            for _ in range(runs)
        ]
    )
    covered = ((found[:, 1] <= truth) & (truth <= found[:, 2])).sum()
    assert covered >= stats.binom.ppf(0.001, runs, 0.95)
    assert 0 < (found[:, 2] - found[:, 1]).mean() < 6 * found[:, 0].std()
