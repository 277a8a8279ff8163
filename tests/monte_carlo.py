"""Agreement within Monte Carlo error. The errors come from ArviZ, not from the code under test."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

FALSE_ALARMS = 0.001
"""The chance that a right sampler fails one assertion, however many quantities it covers."""


def bound(count):
    return stats.norm.isf(FALSE_ALARMS / 2 / count)


def assert_within_error(found, expected, error):
    z = np.abs(np.asarray(found) - np.asarray(expected)) / error
    assert z.max() < bound(z.size), f"element {z.argmax()} is {z.max():.1f} standard errors out"


def assert_moments(draws, mean, sd, *, mean_error=0, sd_error=0):
    """``draws`` is (chain, draw, ...). The two errors are those of the reference."""
    draws = np.asarray(draws, dtype=float)
    errors = [array_stats.mcse(draws, 0, 1, method=method) for method in ("mean", "sd")]
    assert_within_error(draws.mean(axis=(0, 1)), mean, np.hypot(errors[0], mean_error))
    assert_within_error(draws.std(axis=(0, 1)), sd, np.hypot(errors[1], sd_error))


def assert_probability(events, probability):
    """By exact binomial tails on the effective draws, which holds for rare events too."""
    events = np.asarray(events, dtype=float)
    size = np.minimum(array_stats.ess(events, 0, 1, method="mean"), np.prod(events.shape[:2]))
    size = np.round(size)
    seen = np.round(events.mean(axis=(0, 1)) * size)
    tails = np.minimum(
        stats.binom.cdf(seen, size, probability), stats.binom.sf(seen - 1, size, probability)
    )
    assert tails.min() > FALSE_ALARMS / 2 / tails.size, (seen / size, probability)


def grid_moments(log_density, *axes):
    """The mean and SD of each axis under a density on their grid, and the grid's weights."""
    weights = np.exp(log_density - log_density.max())
    weights /= weights.sum()
    points = np.meshgrid(*axes, indexing="ij")
    means = np.array([(weights * x).sum() for x in points])
    sds = np.sqrt([(weights * (x - m) ** 2).sum() for x, m in zip(points, means, strict=True)])
    return means, sds, weights


def assert_repeats_agree(repeats, expected, *, error=0):
    """Independent estimates, along the first axis, have this mean. ``error`` is the reference's."""
    repeats = np.asarray(repeats, dtype=float)
    scale = np.hypot(stats.sem(repeats), error)
    t = np.abs(repeats.mean(axis=0) - expected) / scale
    limit = stats.t.isf(FALSE_ALARMS / 2 / t.size, len(repeats) - 1)
    assert t.max() < limit, f"element {t.argmax()} is {t.max():.1f} standard errors out"


def assert_truth_within(table, truth):
    """Known values lie within so many posterior SDs as a normal posterior allows."""
    assert_within_error(table["mean"], truth, table["sd"].to_numpy())
