"""Predictive checks of outcomes that are one number on each trial."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cogfit.workflow.replicas import Replicas, group_sums

type Rows = Iterator[tuple[str, Mapping[str, Any]]]
"""Columns for some rows, with the name of their table."""

QUANTILES = np.r_[0.002, 0.005, np.arange(1, 100, 2) / 100, 0.995, 0.998]
PERCENTILES = {"5th percentile": 0.05, "median": 0.5, "95th percentile": 0.95}
HISTOGRAM_BINS = 40
MOST_LEVELS = 16
"""A predictor with more values than this is cut into tenths."""


def check_values(replicas: Replicas, outcome: str, limits: tuple[float, float] | None) -> Rows:
    """Statistics, the distribution, and residuals and missingness along each predictor."""
    prepared, whole = replicas.prepared, replicas.stacks[outcome]
    seen, bins = prepared.observed(outcome), _bins(replicas)
    continuous = _continuous(replicas, outcome)
    if continuous:
        low, high = np.quantile(whole[0, seen], (0.005, 0.995))
        edges = np.linspace(low - (high - low) / 4, high + (high - low) / 4, HISTOGRAM_BINS + 1)

    for cohort, rows in replicas.cohorts(seen):
        stack, where = whole.take(rows, axis=1), {"outcome": outcome, "cohort": cohort}
        statistics = {"mean": stack.mean(axis=1)}
        if continuous:
            ordered = np.sort(stack, axis=1)
            statistics |= _shape(ordered)
            quantiles = replicas.band(_quantile(ordered, QUANTILES))
            yield "quantiles", where | {"share": QUANTILES} | quantiles
            shares = np.diff([row.searchsorted(edges) for row in ordered]) / len(rows)
            yield "histogram", where | {"from": edges[:-1], "to": edges[1:]} | replicas.band(shares)
        people, sizes, sums = group_sums(stack, prepared.owner[rows])
        if len(people) > 1:
            statistics["SD between participants"] = (sums / sizes).std(axis=1)
        if limits:
            impossible = (stack < limits[0]) | (stack > limits[1])
            statistics["share of impossible values"] = impossible.mean(axis=1)

        for predictor, (codes, centres) in bins.items():
            found, sizes, sums = group_sums(stack, codes[rows])
            band = replicas.band(means := sums / sizes)
            place = {"predictor": predictor, "value": centres[found], "trials": sizes}
            yield "trends", where | place | band | {"residual": means[0] - band["predicted"]}
            spread = means.std(axis=0)
            z = (means - means.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
            statistics[f"misfit along {predictor}"] = np.sqrt(np.square(z).mean(axis=1))
        tests = replicas.test(np.column_stack(list(statistics.values())))
        yield "summary", where | {"statistic": list(statistics)} | tests

    eligible = prepared.eligible.get(outcome, np.ones_like(seen))
    for cohort, rows in replicas.cohorts(eligible & (eligible & ~seen).any()):
        for predictor, (codes, centres) in bins.items():
            found, sizes, gaps = group_sums(1.0 * ~seen[None, rows], codes[rows])
            place = {"predictor": predictor, "value": centres[found], "trials": sizes}
            where = {"outcome": outcome, "cohort": cohort}
            yield "missingness", where | place | {"missing": gaps[0] / sizes}


def check_pairs(replicas: Replicas, outcomes: list[str]) -> Rows:
    """The correlation within participants of each two continuous outcomes."""
    prepared = replicas.prepared
    continuous = [name for name in outcomes if _continuous(replicas, name)]
    for first, second in itertools.combinations(continuous, 2):
        for cohort, rows in replicas.cohorts(prepared.observed(first) & prepared.observed(second)):
            centred = []
            for name in (first, second):
                stack = replicas.stacks[name].take(rows, axis=1)
                _, sizes, sums = group_sums(stack, prepared.owner[rows])
                centred.append(stack - np.repeat(sums / sizes, sizes, axis=1))
            x, y = centred
            if (scale := np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))).all():
                statistic = [f"correlation with {second} within participants"]
                where = {"outcome": first, "cohort": cohort, "statistic": statistic}
                yield "summary", where | replicas.test((np.vecdot(x, y) / scale)[:, None])


def _continuous(replicas: Replicas, outcome: str) -> bool:
    """Whether it has a shape to compare: whether the model simulates more than a few values."""
    simulated = replicas.stacks[outcome][1:, replicas.prepared.observed(outcome)][:, :100]
    return bool((simulated % 1 != 0).any())


def _quantile(ordered: np.ndarray, shares: Any) -> np.ndarray:
    return ordered[:, np.rint(np.multiply(shares, ordered.shape[1] - 1)).astype(int)]


def _shape(ordered: np.ndarray) -> dict[str, np.ndarray]:
    centred = ordered - ordered.mean(axis=1, keepdims=True)
    squares = np.square(centred)
    sd = np.sqrt(squares.mean(axis=1))
    return {
        "SD": sd,
        "skewness": np.vecdot(squares, centred) / ordered.shape[1] / np.where(sd > 0, sd, 1) ** 3,
        **{name: _quantile(ordered, share) for name, share in PERCENTILES.items()},
    }


def _bins(replicas: Replicas) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each predictor that varies, each trial's bin and each bin's mean."""
    prepared, bins = replicas.prepared, {}
    for name, values in prepared.trials.items():
        if name not in prepared.outcomes and values.ndim == 1 and np.ptp(1.0 * values) > 0:
            x = prepared.unscaled(name).round(9)
            cuts = np.unique(x)
            if len(cuts) > MOST_LEVELS:
                cuts = np.quantile(x, np.arange(1, 10) / 10)
            codes = np.unique(cuts.searchsorted(x), return_inverse=True)[1]
            bins[name] = codes, pd.Series(x).groupby(codes).mean().to_numpy()
    return bins
