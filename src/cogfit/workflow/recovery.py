"""Simulate from known values and refit, many times, to see what a fit gets back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.engine.diagnostics import correlation
from cogfit.engine.tiles import Shapes
from cogfit.errors import InputError
from cogfit.model import Model
from cogfit.progress import Progress
from cogfit.results.fit import Fit
from cogfit.settings import Method, share, whole
from cogfit.workflow.refits import (
    MAX_REPLICATES,
    Replicated,
    method_of,
    refit,
    replicates_table,
    short_run_interval,
    stacked,
)
from cogfit.workflow.runner import Checkpoint, Key, Record, Runner
from cogfit.workflow.simulation import prepared_replicate, shapes_of_replicates
from cogfit.workflow.study import Study, as_draws
from cogfit.workflow.truth import Truth, TruthSource

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

MAX_ESTIMATES = 2 * 10**7
PRIOR_DRAWS = 400
ESTIMATES = ("truth", "mean", "lower", "upper")
SIGNS = ("above", "below", "either", "wrong_sign")


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Replicated):
    """The tables ``summary``, ``estimates``, ``replicates`` and maybe ``credible_counts``."""

    interval: float

    def findings(self) -> list[str]:
        runs, summary = self._tables["replicates"], self._tables["summary"]
        sentences = self.opening()
        error = f" (standard error {runs['coverage'].sem():.1%})" if len(runs) > 1 else ""
        sentences.append(
            f"The {self.interval * 100:g}% intervals hold the truth {runs['coverage'].mean():.1%} "
            f"of the time{error}."
        )
        own = summary[summary["level"] == "participant"].dropna(subset="correlation")
        own = own.set_index("parameter")["correlation"]
        if len(own):
            sentences.append(
                "Across participants, true and recovered values correlate best for "
                f"{own.idxmax()} ({own.max():.2f}) and worst for {own.idxmin()} ({own.min():.2f})."
            )
        if "credible_counts" in self._tables:
            for score, rows in self._tables["credible_counts"].groupby("score", sort=False):
                sentences.append(
                    f"{str(score).replace('_', ' ').capitalize()}: on average "
                    f"{rows['either'].mean():.1f} participants are counted (from "
                    f"{rows['either'].min()} to {rows['either'].max()}), "
                    f"{rows['wrong_sign'].mean():.1f} of them with the wrong sign or a true zero."
                )
        return sentences

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.true_against_recovered]


@dataclass(frozen=True)
class _Recover:
    truth: Truth
    shapes: Shapes
    how: Method
    interval: float

    def identity(self) -> object:
        return "recover", self.truth.identity(), self.how, self.interval

    def __call__(self, key: Key, rng: np.random.Generator) -> Record:
        model = self.truth.study.model
        truth, prepared = prepared_replicate(self.truth.study, self.truth, rng)
        draws, facts = refit(model, prepared, self.shapes, self.how, rng)
        values, counts = draws.elements(), []
        for score, reference in model.scores.items():
            apart, really = (
                x.own[score] - (prepared.for_each(x.shared[reference]) if reference else 0)
                for x in (draws, truth)
            )
            low, high = short_run_interval(apart.reshape(len(values), -1), self.interval)
            above, below = low > 0, high < 0
            wrong = above & (really <= 0) | below & (really >= 0)
            counts.append([x.sum() for x in (above, below, above | below, wrong)])
        found = as_draws(truth).elements()[0], values.mean(axis=0, dtype=float)
        estimates = zip(
            ESTIMATES, (*found, *short_run_interval(values, self.interval)), strict=True
        )
        return {**facts, **dict(estimates), "counts": np.array(counts)}


def recover(
    subject: Fit | Model,
    data: Data | None = None,
    *,
    replicates: int = 100,
    truth: TruthSource = None,
    method: str | None = None,
    mean_field: bool | None = None,
    steps: int | None = None,
    interval: float | None = None,
    seed: int | None = None,
    scheduler: Any = None,
    checkpoint: Checkpoint = None,
    progress: bool | Progress = True,
) -> Recovery:
    """Simulate and refit ``replicates`` times, with the scaling and the priors frozen.

    ``subject``, ``data`` and ``truth`` are as for ``simulate``; with ``"draw"`` or ``"prior"``
    each replicate has a truth of its own. The rest are as for ``fit``. The method and the interval
    are by default those of the fit.

    Args:
        scheduler: A Dask scheduler's address, or a client. By default this machine's cores.
        checkpoint: A folder to save each replicate in as it finishes. The same call goes on from
            what is there, with the same seed if none is given.
    """
    study, runner = Study.of(subject, data), Runner(seed, scheduler, checkpoint, progress)
    how = method_of(study.fit, method, mean_field, steps)
    interval = study.interval if interval is None else share("interval", interval)
    source, replicates = Truth(study, truth), whole("replicates", replicates, 1, MAX_REPLICATES)
    labels = study.table(source(np.random.default_rng(0))).drop(columns="value")
    if replicates * len(labels) > MAX_ESTIMATES:
        raise InputError(
            f"{replicates:,} replicates of {len(labels):,} quantities would pass the limit of "
            f"{MAX_ESTIMATES:,} estimates. Ask for at most {MAX_ESTIMATES // len(labels):,}."
        )

    task = _Recover(source, shapes_of_replicates(source), how, interval)
    records, seed = runner.run(task, [(index,) for index in range(replicates)])
    heading = f"{study.model}: {replicates} refits by {how}, with the truth from {source}."
    tables = _tables(labels, records, _prior_widths(study, labels, interval, seed))
    counts = [
        (number, score, *row)
        for number, record in enumerate(records, 1)
        for score, row in zip(study.model.scores, record.get("counts", ()), strict=False)
    ]
    if counts:
        tables["credible_counts"] = pd.DataFrame(counts, columns=["replicate", "score", *SIGNS])
    return Recovery(tables, f"{heading} Seed {seed}.", source.trusted, interval)


def _prior_widths(study: Study, labels: pd.DataFrame, interval: float, seed: int) -> pd.Series:
    """By parameter, from at most 50 participants. A membership has none."""
    prior, rng = Truth(study, "prior"), np.random.default_rng(seed)
    some = (labels["person"] < 50).to_numpy()
    draws = np.array([as_draws(prior(rng)).elements()[0, some] for _ in range(PRIOR_DRAWS)])
    lower, upper = short_run_interval(draws, interval)
    names = labels["parameter"].to_numpy()[some]
    # An interval for a yes or no has no set coverage.
    ties = pd.Series(np.isin(draws, (0, 1)).mean(axis=0)).groupby(names).mean() > 0.2
    return pd.Series(upper - lower).groupby(names).median().mask(ties)


def _tables(
    labels: pd.DataFrame, records: Sequence[Record], prior_widths: pd.Series
) -> dict[str, pd.DataFrame]:
    runs = replicates_table(records)
    fitted = runs["replicate"][["error" not in record for record in records]]
    wide = {name: stacked(records, name)[fitted.index] for name in ESTIMATES}
    inside = (wide["lower"] <= wide["truth"]) & (wide["truth"] <= wide["upper"])
    wide["covered"] = np.where(labels["parameter"].map(prior_widths).isna(), np.nan, inside)

    rows = []
    for name, group in labels.groupby("parameter", sort=False):
        x = {column: values[:, group.index] for column, values in wide.items()}
        error, own = x["mean"] - x["truth"], group["person"].iloc[0] >= 0
        covered = pd.Series(x["covered"].mean(axis=1))
        widths = np.median(x["upper"] - x["lower"]), prior_widths[name]
        width, prior_width = widths if covered.count() else (np.nan, np.nan)
        rows.append(
            {
                "parameter": name,
                "level": "participant" if own else "shared",
                "bias": error.mean(),
                "bias_se": pd.Series(error.mean(axis=1)).sem(),
                "rmse": math.sqrt(np.square(error).mean()),
                "correlation": _correlation(x["truth"], x["mean"], axis=int(own)),
                "coverage": covered.mean(),
                "coverage_se": covered.sem(),
                "width": width,
                "prior_width": prior_width,
            }
        )
    keys = fitted.to_frame().merge(labels[["cohort", "participant", "parameter"]], how="cross")
    runs["coverage"] = pd.DataFrame(wide.pop("covered"), fitted.index).mean(axis=1)
    estimates = keys.assign(**{name: values.ravel() for name, values in wide.items()})
    return {"summary": pd.DataFrame(rows), "estimates": estimates, "replicates": runs}


def _correlation(truth: np.ndarray, mean: np.ndarray, axis: int) -> float:
    """Along an axis of (replicate, participant), averaged over the other. NaN for a fixed truth."""
    varies = (np.ptp(truth, axis=axis) > 0) & (np.ptp(mean, axis=axis) > 0)
    x, y = (np.moveaxis(values, axis, 1)[varies] for values in (truth, mean))
    return pd.Series(correlation(x, y)).mean()
