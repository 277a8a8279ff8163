"""Summaries and convergence diagnostics (Vehtari et al. 2021), for many quantities at once.

The tests hold them equal to ArviZ's, given ``TAILS`` in place of its default. ArviZ takes one
quantity at a time, which for a thousand of them costs several times what the sampling does.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import ndtri

from cogfit.cores import in_parallel

COLUMNS = ["mean", "sd", "median", "lower", "upper", "mcse", "ess_bulk", "ess_tail", "r_hat"]
TAILS = (0.05, 0.95)
VALUES_PER_CHUNK = 2**17


def summarise(
    draws: Iterable[np.ndarray], interval: float, *, independent: bool = False
) -> pd.DataFrame:
    """A row of ``COLUMNS`` for each element of each array. Arrays are (chain, draw, ...).

    A quantity that never varies has no ESS or R-hat. Nor do ``independent`` draws, such as ADVI's:
    theirs would look perfect however wrong the draws were.
    """
    chunks = []
    for array in draws:
        flat = array.reshape(*array.shape[:2], -1)
        step = max(VALUES_PER_CHUNK // math.prod(array.shape[:2]), 1)
        chunks += [flat[..., i : i + step] for i in range(0, flat.shape[-1], step)]
    rows = in_parallel(lambda chunk: _summarise(chunk, interval, independent), chunks)
    return pd.DataFrame(np.concatenate([np.empty((0, len(COLUMNS))), *rows]), columns=COLUMNS)


def estimates(draws: np.ndarray, interval: float) -> pd.DataFrame:
    """The mean, SD and interval of each column."""
    lower, upper = hdi(np.sort(draws.T, axis=1), interval)
    moments = {"mean": draws.mean(axis=0, dtype=float), "sd": draws.std(axis=0, dtype=float)}
    return pd.DataFrame(moments).assign(lower=lower, upper=upper)


def hdi(ordered: np.ndarray, interval: float) -> tuple[np.ndarray, np.ndarray]:
    """The narrowest interval that holds this share of each row's sorted draws."""
    count = ordered.shape[1]
    span = min(int(interval * count), count - 1)
    first = np.subtract(ordered[:, span:], ordered[:, : count - span], dtype=float).argmin(axis=1)
    rows = np.arange(len(ordered))
    return ordered[rows, first], ordered[rows, first + span]


@np.errstate(invalid="ignore", divide="ignore")
def _summarise(chunk: np.ndarray, interval: float, independent: bool) -> np.ndarray:
    chains = np.ascontiguousarray(np.moveaxis(chunk, -1, 0))
    flat = chains.reshape(len(chains), -1)
    ordered = np.sort(flat, axis=1)
    median, low, high = _quantiles(ordered, (0.5, *TAILS))
    mean = flat.mean(axis=1, dtype=float)
    sd = np.where(ordered[:, 0] == ordered[:, -1], 0, flat.std(axis=1, ddof=1, dtype=float))
    summaries = [mean, sd, median, *hdi(ordered, interval)]
    if independent:
        return np.column_stack([*summaries, sd / np.sqrt(flat.shape[1]), *[np.nan * sd] * 3])

    half = chains.shape[2] // 2
    split = np.concatenate([chains[..., :half], chains[..., -half:]], axis=1)
    bulk = _rank_normalise(split)
    middle = np.median(split, axis=(1, 2)) if chains.shape[2] % 2 else median
    folded = _rank_normalise(np.abs(split - middle[:, None, None]))
    tails = [_ess(split <= quantile[:, None, None]) for quantile in (low, high)]
    ess_mean = _ess((split - mean[:, None, None]) / sd[:, None, None])
    checks = [_ess(bulk), np.minimum(*tails), np.fmax(_r_hat(bulk), _r_hat(folded))]
    mcse = np.where(sd == 0, 0, sd / np.sqrt(ess_mean))
    return np.column_stack([*summaries, mcse, *np.where(sd > 0, checks, np.nan)])


def _quantiles(ordered: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    places = np.multiply(shares, ordered.shape[1] - 1)
    below, above = (
        ordered[:, end(places).astype(int)].astype(float) for end in (np.floor, np.ceil)
    )
    return (below + (above - below) * (places % 1)).T


@lru_cache(maxsize=4)
def _normal_scores(count: int) -> np.ndarray:
    """Blom's score for every rank from 1 to ``count``, in halves."""
    ranks = 1 + np.arange(2 * count - 1) / 2
    return ndtri((ranks - 3 / 8) / (count + 1 / 4)).astype(np.float32)


def _rank_normalise(chains: np.ndarray) -> np.ndarray:
    """Replace each quantity's draws by the normal scores of their ranks, averaged over ties."""
    flat = chains.reshape(len(chains), -1)
    count = flat.shape[1]
    order = (flat.argsort(axis=1) + count * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    opens_run = np.append(True, ordered[1:] != ordered[:-1])
    opens_run[::count] = True
    first = np.flatnonzero(opens_run)
    lengths = np.diff(first, append=len(order))
    scores = np.empty(len(order), dtype=np.float32)
    scores[order] = np.repeat(_normal_scores(count)[2 * (first % count) + lengths - 1], lengths)
    return scores.reshape(chains.shape)


def _r_hat(chains: np.ndarray) -> np.ndarray:
    length = chains.shape[2]
    between = chains.mean(axis=2).var(axis=1, ddof=1, dtype=float)
    within = chains.var(axis=2, ddof=1).mean(axis=1, dtype=float)
    return np.sqrt(between / within + (length - 1) / length)


def _ess(chains: np.ndarray) -> np.ndarray:
    """Effective sample sizes, by Geyer's initial monotone sequence of autocorrelations."""
    chains = chains.astype(np.float32, copy=False)
    _, count, length = chains.shape
    means = chains.mean(axis=2, keepdims=True)
    size = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - means, size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, size)[:, :length].astype(float) / length
    variance = covariance[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / variance
    rho[:, 0] = 1

    pairs = rho[:, : max((length - 1) // 2, 1) * 2].reshape(len(rho), -1, 2).sum(axis=2)
    ended = pairs <= 0
    ended[:, -1] = True
    last, rows = ended.argmax(axis=1), np.arange(len(rho))
    kept = np.where(np.arange(pairs.shape[1]) < last[:, None], np.minimum.accumulate(pairs, 1), 0)
    even = rho[rows, 2 * last]
    tau = 2 * kept.sum(axis=1) - 1 + np.where((even > 0) | (pairs[rows, last] >= 0), even, 0)
    total = count * length
    return np.where(variance[:, 0] == 0, total, total / np.maximum(tau, 1 / np.log10(total)))


def evenly(total: int, count: int) -> np.ndarray:
    """The places of so many draws, evenly spaced among all."""
    return np.linspace(0, total - 1, count).astype(int)


def standardised(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Z-scores along the last axis, and the SDs. Those of a constant are zero."""
    sd = draws.std(axis=-1, keepdims=True)
    return (draws - draws.mean(axis=-1, keepdims=True)) / np.where(sd > 0, sd, 1), sd[..., 0]


def correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's, along the last axis. Zero with a constant."""
    return np.mean(standardised(x)[0] * standardised(y)[0], axis=-1)
