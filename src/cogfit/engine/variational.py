"""A whole fit by ADVI: optimise, draw, and measure the answer against a brief exact run.

The usual check, the Pareto k of the importance ratios, fails good approximations too once there are
hundreds of parameters. What users need to know is how far each mean and SD is out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogfit.engine import advi
from cogfit.engine.diagnostics import summarise
from cogfit.engine.job import Draws, Job
from cogfit.engine.mcmc import sample
from cogfit.engine.verdict import BRIEF, FULL


class ApproximateRun(NamedTuple):
    """The draws, a row of summaries for each element, and the arrays of the group ``advi``."""

    draws: Draws
    table: pd.DataFrame
    record: dict[str, Any]


def fit_by_advi(
    job: Job, draws: int | None, interval: float, mean_field: bool, steps: int | None
) -> ApproximateRun:
    """Fit the approximation, and keep all that its verdict and its plot need."""
    count = draws or math.ceil(FULL.first_draws / job.chains)
    job.room(count)
    fitted = advi.approximate(job, mean_field, steps)
    drawn = advi.draw(job, fitted, count)
    table = summarise(drawn.arrays, interval, independent=True)
    means, sds = advi.paths(job, fitted, table["mean"].to_numpy(), table["sd"].to_numpy())

    exact = sample(job, None, interval, BRIEF)
    ess = exact.table[["ess_bulk", "ess_tail"]].min(axis=1).to_numpy()
    kurtosis = np.fmax(_kurtosis(exact.draws), _kurtosis(drawn))
    sd_noise = np.sqrt(np.abs(kurtosis - 1) / 4 * (1 / ess + 1 / (job.chains * count)))
    path = ("step", "element")
    record = {
        "step": ("step", fitted.steps),
        "elbo": ("step", fitted.elbo),
        "mean": (path, means.astype(np.float32)),
        "sd": (path, sds.astype(np.float32)),
        "exact_mean": ("element", exact.table["mean"]),
        "exact_sd": ("element", exact.table["sd"]),
        "mean_noise": ("element", np.hypot(exact.table["mcse"], table["mcse"]) / exact.table["sd"]),
        "sd_noise": ("element", sd_noise),
        "converged": fitted.converged,
        "exact_converged": exact.verdict.trusted,
        "mean_field": mean_field,
    }
    return ApproximateRun(drawn, table, record)


@np.errstate(all="ignore")
def _kurtosis(draws: Draws) -> np.ndarray:
    def of(values: np.ndarray) -> np.ndarray:
        squares = np.square((values - values.mean(axis=(0, 1))) / values.std(axis=(0, 1)))
        return np.square(squares).mean(axis=(0, 1)).ravel()

    return np.concatenate([of(values) for values in draws.arrays])
