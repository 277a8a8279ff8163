"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for many observations at once.

The definitions are ArviZ's, and the tests hold them equal to it. ArviZ takes one observation at a
time, which for tens of thousands of them costs many times what the fit does.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, softmax

MIN_DRAWS = 100
PRIOR_K = (0.5, 10)
"""The shape is shrunk towards this value, as if by so many draws."""


class Estimates(NamedTuple):
    """For each observation: its log predictive density when left out, and when fitted; and k."""

    elpd: np.ndarray
    lppd: np.ndarray
    pareto_k: np.ndarray


def k_limit(draws: int) -> float:
    """The Pareto k above which so many draws give no reliable estimate."""
    return min(1 - 1 / math.log10(draws), 0.7)


@np.errstate(all="ignore")
def leave_out(log_likelihood: np.ndarray, efficiency: float) -> Estimates:
    """From (observation, draw), where ``efficiency`` is the effective share of the draws."""
    count = log_likelihood.shape[1]
    size = int(3 * math.sqrt(count / efficiency) if count * efficiency > 225 else count / 5)
    parted = np.partition(log_likelihood, size, axis=1)
    least, most = parted[:, :size].min(axis=1), parted[:, size:].max(axis=1)
    lppd = most + np.log(np.exp(parted - most[:, None]).mean(axis=1), dtype=float)

    # Ratios are inverse likelihoods, scaled so that the largest is 1.
    body = np.exp(least[:, None] - parted[:, size:]).sum(axis=1)
    tail = np.exp(least[:, None] - np.sort(parted[:, : size + 1])[:, ::-1].astype(float))
    cutoff, tail = tail[:, :1], tail[:, 1:]
    k, scale = _fit_pareto(tail - cutoff)
    depth = -np.log1p(-np.arange(0.5, size) / size)
    smooth = np.minimum(cutoff + scale[:, None] * depth * exprel(k[:, None] * depth), 1)
    smooth = np.where(np.isfinite(k)[:, None], smooth, tail)
    kept = count - size + np.nan_to_num(smooth / tail, nan=1).sum(axis=1)
    elpd = least + np.log(kept / (body + smooth.sum(axis=1)))

    # A tail with no shape to fit is harmless if it is flat, and the worst there is if it is not.
    return Estimates(elpd, lppd, np.where(np.isnan(k), np.where(cutoff[:, 0] > 0.5, 0, np.inf), k))


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale of sorted rows, by the method of Zhang and Stephens (2009)."""
    size = excess.shape[1]
    points = 30 + math.isqrt(size)
    quartile = excess[:, int(size / 4 - 0.5), None]
    quartile = np.where(quartile > excess[:, :1], quartile, np.nan)
    unit = excess / quartile
    grid = 1 / unit[:, -1:] + (1 - np.sqrt(points / np.arange(0.5, points))) / 3
    # Nearly all of the time goes here, where single precision is enough to weigh the grid.
    terms = np.einsum("og,od->ogd", -grid.astype(np.float32), unit.astype(np.float32))
    shapes = np.log1p(terms, out=terms).mean(axis=2).astype(float)
    best = np.vecdot(grid, softmax(size * (np.log(-grid / shapes) - shapes), axis=1))
    shape = np.log1p(-best[:, None] * unit).mean(axis=1)
    shrunk = (size * shape + math.prod(PRIOR_K)) / (size + PRIOR_K[1])
    return shrunk, -shape / best * quartile[:, 0]
