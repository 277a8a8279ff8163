"""Count the participants whose interval excludes a reference, with a Monte Carlo range."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cogfit.cores import in_parallel
from cogfit.engine.diagnostics import hdi

if TYPE_CHECKING:
    from cogfit.results.fit import Fit

RESAMPLES = 100
BLOCKS_PER_CHAIN = 25
RANGE = (0.025, 0.975)
FAR_FROM_THE_LINE = 20.0
"""In SDs over the root of the number of draws. An end so far from zero is not resampled."""


def against_reference(fit: Fit, score: str) -> np.ndarray:
    """A score's draws, less those of the shared quantity that it is compared with, if any."""
    posterior, reference = fit.tree["posterior"], fit.model.scores[score]
    draws = posterior[score].to_numpy()
    return draws - fit.itemised.for_each(posterior[reference].to_numpy()) if reference else draws


def credible_counts(fit: Fit) -> pd.DataFrame:
    """Counts by sign for each score, against zero or against a shared quantity."""
    rows = []
    for score, reference in fit.model.scores.items():
        draws = against_reference(fit, score)
        counts = count_with_range(draws, fit.interval)
        rows += [
            (score, reference or "0", sign, *count, draws.shape[-1])
            for sign, count in zip(("above", "below", "either"), counts, strict=True)
        ]
    columns = ["score", "reference", "sign", "count", "count_lower", "count_upper", "participants"]
    return pd.DataFrame(rows, columns=columns)


def count_with_range(draws: np.ndarray, interval: float) -> np.ndarray:
    """Rows for above zero, below it and either; columns for the count and the ends of its range.

    The range comes from resampling blocks of whole draws, (chain, draw, participant), which keeps
    both their autocorrelation and the errors that participants have in common.
    """
    flat = np.ascontiguousarray(draws.reshape(-1, draws.shape[-1]).T)
    size = flat.shape[1]
    lower, upper = hdi(np.sort(flat, axis=1), interval)
    margin = FAR_FROM_THE_LINE * flat.std(axis=1) / np.sqrt(size)
    near = np.minimum(np.abs(lower), np.abs(upper)) < margin

    def count(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        above, below = (lower > 0).sum(), (upper < 0).sum()
        return np.array([above, below, above + below])

    length = max(draws.shape[1] // BLOCKS_PER_CHAIN, 1)
    starts = np.random.default_rng(0).integers(size, size=(RESAMPLES, size // length, 1))
    unsure = flat[near]
    resampled = count(lower[~near], upper[~near]) + in_parallel(
        lambda picks: count(*hdi(np.sort(unsure.take(picks.ravel(), axis=1), axis=1), interval)),
        (starts + np.arange(length)) % size,
    )
    found = count(lower, upper)
    low, high = np.quantile(resampled, RANGE, axis=0, method="nearest")
    return np.column_stack([found, np.minimum(low, found), np.maximum(high, found)])


def describe_counts(counts: pd.DataFrame, interval: float, noun: str) -> list[str]:
    """A sentence for each score of ``credible_counts``."""
    sentences = []
    for score, rows in counts.groupby("score", sort=False):
        above, below, either = rows.to_dict("records")
        reference = "zero" if either["reference"] == "0" else "the population's mean"
        sentences.append(
            f"{str(score).replace('_', ' ').capitalize()}: the {interval * 100:g}% interval "
            f"excludes {reference} for {either['count']} of {either['participants']} {noun} "
            f"({above['count']} above, {below['count']} below; Monte Carlo range "
            f"{either['count_lower']} to {either['count_upper']})."
        )
    return sentences
