"""What the engine does differently for large data, and on an accelerator."""

from dataclasses import dataclass

import numpy as np
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from monte_carlo import assert_moments, assert_within_error
from scipy import stats
from targets import Regression, Toy, toy_data

import cogfit
from cogfit.engine import batching, kernels, locate, mcmc, samplers, sums
from cogfit.engine.density import shared_values
from cogfit.engine.frame import Frame, evaluate
from cogfit.engine.job import Job


@dataclass(frozen=True)
class Noisy(Toy):
    dtype = np.float32

    def shared(self, given):
        return {"log_noise": dist.Normal(5, 1), "log_sd": dist.Normal(0, 2)}

    def population(self, given):
        return {"level": dist.Normal(0, np.e ** given["log_sd"])}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["level"], np.e ** given["log_noise"])}


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    y = (rng.normal(0, 100, (3000, 1)) + rng.normal(0, 300, (3000, 70))).round()
    y[np.arange(70) >= rng.integers(1, 71, (3000, 1))] = np.nan
    return y, Job.begin(Noisy(), Noisy().prepare(toy_data(y)), 1, 1)


@pytest.mark.parametrize("accelerated", [False, True])
def test_large_data_have_a_density_in_double_precision_and_its_gradient(
    large, accelerated, monkeypatch
):
    monkeypatch.setattr(sums, "accelerated", lambda: accelerated)
    monkeypatch.setattr("cogfit.engine.frame._evaluate._ready", {})
    y, job = large
    assert job.problem.large
    u = np.random.default_rng(1).normal(0, 100, len(job.problem.real))
    g, level = np.array([5.7123, 4.6]), u[: len(y), None]
    frame = Frame.identity(g, u[None])
    _, own, gradient = evaluate(job.model, job.problem, frame, np.append(g, u))

    noise, sd = np.exp(g)
    terms = np.nansum(stats.norm.logpdf(y, level, noise), axis=1)
    terms += stats.norm.logpdf(level[:, 0], 0, sd)
    np.testing.assert_allclose(own[: len(y)], terms, rtol=1e-12)
    z = (y - level) / noise
    slopes = np.nansum(z, axis=1) / noise - level[:, 0] / sd**2
    np.testing.assert_allclose(gradient[2 : 2 + len(y)], slopes, atol=1e-6)
    assert gradient[0] == pytest.approx(np.nansum(z * z - 1) - (g[0] - 5), rel=1e-4)


@dataclass(frozen=True)
class Spread(Noisy):
    def shared(self, given):
        return {"log_noise": dist.Normal(5, 1), "sd": dist.HalfNormal(300)}

    def population(self, given):
        return {"level": dist.Normal(0, given["sd"])}


def test_locating_stays_narrow_where_a_sharp_posterior_curves_upwards(large, monkeypatch):
    """As it does at an SD that is far too large. Probes a prior's width apart would be wild."""
    problem, widths = large[1].problem, []
    start = np.array([5.7, 4.0]), np.zeros((len(problem.real), 1))
    for rounds in (2, 15):
        monkeypatch.setattr(locate, "MAX_ROUNDS", rounds)
        with np.errstate(all="ignore"):
            found = locate.refine(Spread(), problem, *start).shared
        widths.append(np.abs(found.root).max())
    assert max(widths) < 0.2
    sd = shared_values(Spread(), problem, found.centre[0])[0]["sd"]
    assert sd == pytest.approx(100, abs=4 * 2)  # Its standard error is under 2.


@dataclass(frozen=True)
class Offset(Spread):
    def population(self, given):
        return {"level": dist.Normal(7, given["sd"])}


def test_rounding_makes_no_mode_at_an_sd_of_zero(large):
    """There the likelihood is level, so the prior alone must make the density fall."""
    problem = large[1].problem
    z = np.random.default_rng(0).normal(size=(1, len(problem.real)))
    frame = Frame.uninformed(np.array([5.7, 0]), np.ones(2), z)
    heights = []
    for probit in np.arange(-5, -12, -0.5):
        shared, own, _ = evaluate(Offset(), problem, frame, np.append([0, probit], z))
        heights.append(shared + own.sum())
    assert np.isfinite(heights[:4]).all()
    assert heights == sorted(heights, reverse=True)


@dataclass(frozen=True)
class LongTails(Toy):
    def shared(self, given):
        return {"mu": dist.Normal(0, 1)}

    def population(self, given):
        return {"level": dist.Normal(given["mu"], 4)}

    def observe(self, given, trial):
        return {"y": dist.StudentT(2, given["level"], 0.3)}


def test_hops_cross_the_long_tails_of_many_participants(monkeypatch):
    y, level = np.linspace(-2, 2, 200), np.linspace(-25, 25, 10001)
    monkeypatch.setattr(mcmc, "LADDER", mcmc.LADDER[2:3])
    fit = cogfit.fit(LongTails(), toy_data(y[:, None]), seed=1, draws=1000)
    assert fit.verdict.trusted
    # By symmetry mu is 0 give or take 0.27, which only widens the population.
    density = stats.t.pdf(y[:, None], 2, level, 0.3) * stats.norm.pdf(level, 0, np.hypot(4, 0.27))
    far = (density * (np.abs(level - y[:, None]) > 2)).sum(axis=1) / density.sum(axis=1)
    share = (np.abs(fit.tree["posterior"]["level"] - y) > 2).mean("participant").to_numpy()
    assert_within_error(share.mean(), far.mean(), array_stats.mcse(share, 0, 1))

    monkeypatch.setattr(samplers, "MAX_MIXTURE_SIZE", 0)
    without = cogfit.fit(LongTails(), toy_data(y[:, None]), seed=1, draws=1000)
    assert without.verdict.ess < fit.verdict.ess / 4


@pytest.fixture
def batches(monkeypatch):
    """Acts as on an accelerator, and gives the number of different calls in each batch."""
    monkeypatch.setattr(batching, "accelerated", lambda: True)
    monkeypatch.setattr(batching, "MOST_LANES", 4)
    monkeypatch.setattr(batching, "GATHER_SECONDS", 0.02)
    together, sizes = kernels.advance.together, []

    def counted(model, calls, **settings):
        sizes.append(len({id(call) for call in calls}))
        return together(model, calls, **settings)

    monkeypatch.setattr(kernels.advance, "together", counted)
    return sizes


def regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 8))
    return toy_data(100 * x + rng.normal(size=x.shape), x=x, age=rng.normal(size=(6, 1)))


def test_batched_chains_are_right_and_do_not_depend_on_their_company(batches, monkeypatch):
    data = regression()
    together = cogfit.fit(Regression(), data, seed=1).tree["posterior"]["slope"]
    assert max(batches) == 4

    table = data.rows
    people = np.eye(6).repeat(8, axis=0)
    levels = 0.49 * np.eye(6) + 4 * (1 + np.outer(table["age"][::8], table["age"][::8]))
    weights = np.linalg.solve(people @ levels @ people.T + np.eye(48), table["x"])
    precision = weights @ table["x"] + 50**-2
    assert_moments(together, (weights @ table["y"] + 100 / 50**2) / precision, precision**-0.5)

    monkeypatch.setattr("cogfit.engine.samplers.threads", lambda: 1)
    batches.clear()
    apart = cogfit.fit(Regression(), data, seed=1, draws=50).tree["posterior"]["slope"]
    assert max(batches) == 1
    np.testing.assert_array_equal(apart, together[:, :50])


def test_replicates_are_batched(batches):
    assert cogfit.recover(Regression(), regression(), replicates=4, seed=1).trusted
    assert max(batches) > 1


def test_a_batch_that_fails_fails_every_chain(batches, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr(kernels.advance, "together", fail)
    with pytest.raises(MemoryError):
        cogfit.fit(Regression(), regression(), seed=1)
