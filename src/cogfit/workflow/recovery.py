"""Simulate from known values and refit, many times, to see what a fit gets back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cogfit.cores import in_parallel
from cogfit.data import Data
from cogfit.engine import advi
from cogfit.engine.job import Draws, Job
from cogfit.engine.mcmc import sample
from cogfit.errors import InputError
from cogfit.model import Model
from cogfit.progress import Progress, progress_bar
from cogfit.result import Fit
from cogfit.settings import Method, pick_seed, share, whole
from cogfit.verdict import BRIEF
from cogfit.workflow.result import UNTRUSTED, StepResult
from cogfit.workflow.simulation import replicate
from cogfit.workflow.study import Study, as_draws
from cogfit.workflow.truth import Truth, TruthSource

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

CHAINS = 2
STANDARD = BRIEF._replace(first_draws=600)
"""Enough that Monte Carlo error adds under 1% to an RMSE."""
MAX_ESTIMATES = 2 * 10**7
PRIOR_DRAWS = 400
FAILURES_ALLOWED = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(StepResult):
    """The tables ``summary``, ``estimates``, ``replicates`` and maybe ``credible_counts``."""

    heading: str
    interval: float
    fit_trusted: bool

    @property
    def trusted(self) -> bool:
        """Whether any fit behind the truth is trusted, and at least 95% of the refits converged."""
        return self.fit_trusted and self._converged

    @property
    def _converged(self) -> bool:
        return bool((~self._tables["replicates"]["converged"]).mean() <= FAILURES_ALLOWED)

    def findings(self) -> list[str]:
        runs, summary = self._tables["replicates"], self._tables["summary"]
        failed = int((~runs["converged"]).sum())
        sentences = [self.heading, "Every refit converged."]
        if failed:
            sentences[1] = f"{failed} of {len(runs)} refits did not converge; all are counted."
            sentences[1] += "" if self._converged else " That is too many to trust these figures."
        sentences += [UNTRUSTED] * (not self.fit_trusted)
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


class Refit(NamedTuple):
    """Columns with a row for each element; the counts for each score; and how the run went."""

    estimates: dict[str, np.ndarray]
    counts: list[dict[str, Any]]
    run: dict[str, Any]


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
    progress: bool | Progress = True,
) -> Recovery:
    """Simulate and refit ``replicates`` times, with the scaling and the priors frozen.

    ``subject``, ``data`` and ``truth`` are as for ``simulate``; with ``"draw"`` or ``"prior"``
    each replicate has a truth of its own. The rest are as for ``fit``. The method and the interval
    are by default those of the fit.
    """
    study, seed = Study.of(subject, data), pick_seed(seed)
    if method is None and study.fit and study.fit.method == "advi":
        method, record = "advi", study.fit.tree["advi"].to_dataset()
        steps = steps or (None if record["converged"] else int(record["step"][-1]))
        if mean_field is None:
            mean_field = bool(record["mean_field"])
    how = Method(method or "mcmc", bool(mean_field), steps)
    interval = study.interval if interval is None else share("interval", interval)
    source, replicates = Truth(study, truth), whole("replicates", replicates, 1, 100_000)
    labels = study.table(source(np.random.default_rng(seed))).drop(columns="value")
    if replicates * len(labels) > MAX_ESTIMATES:
        raise InputError(
            f"{replicates:,} replicates of {len(labels):,} quantities would pass the limit of "
            f"{MAX_ESTIMATES:,} estimates. Ask for at most {MAX_ESTIMATES // len(labels):,}."
        )

    with progress_bar(progress) as show:
        done = itertools.count(1)

        def one(index: int) -> Refit:
            refit = _refit(study, source, how, interval, np.random.default_rng([seed, index]))
            show("Refitting", next(done), replicates)
            return refit

        show("Refitting", 0, replicates)
        refits = in_parallel(one, range(replicates))
    heading = f"{study.model}: {replicates} refits by {how}, with the truth from {source}."
    tables = _tables(labels, refits, _prior_widths(study, labels, interval, seed))
    return Recovery(tables, f"{heading} Seed {seed}.", interval, source.trusted)


def _refit(
    study: Study, source: Truth, how: Method, interval: float, rng: np.random.Generator
) -> Refit:
    truth, data = replicate(study, source, rng)
    prepared = study.model.prepare(data, study.prepared.scaling)
    seed, widths = int(rng.integers(2**63)), study.planned.generator.widths
    draws, run = _infer(Job.begin(study.model, prepared, seed, CHAINS, widths=widths), how)
    values = draws.elements()
    lower, upper = short_run_interval(values, interval)
    estimates = {"truth": as_draws(truth).elements()[0], "mean": values.mean(axis=0, dtype=float)}
    counts = []
    for score, reference in study.model.scores.items():
        apart = draws.own[score] - (prepared.for_each(draws.shared[reference]) if reference else 0)
        low, high = short_run_interval(apart.reshape(len(values), -1), interval)
        really = truth.own[score] - (prepared.for_each(truth.shared[reference]) if reference else 0)
        above, below = low > 0, high < 0
        wrong = above & (really <= 0) | below & (really >= 0)
        signs = {"above": above, "below": below, "either": above | below, "wrong_sign": wrong}
        counts.append({"score": score, **{name: x.sum() for name, x in signs.items()}})
    return Refit(estimates | {"lower": lower, "upper": upper}, counts, run)


def _infer(job: Job, how: Method) -> tuple[Draws, dict[str, Any]]:
    if how.name == "advi":  # The truth measures its errors, so it needs no exact run.
        fitted = advi.approximate(job, how.mean_field, how.steps)
        draws = advi.draw(job, fitted, STANDARD.first_draws // CHAINS)
        return draws, {"converged": fitted.converged, "steps": fitted.steps[-1]}
    run = sample(job, None, 0.89, STANDARD)
    facts = {name: getattr(run.verdict, name) for name in ("r_hat", "ess", "divergences")}
    return run.draws, {"converged": run.verdict.trusted, **facts}


def short_run_interval(draws: np.ndarray, interval: float) -> np.ndarray:
    """The highest-density interval of each column, without the bias of a short run.

    The narrowest span of a few hundred draws is narrow partly by luck, and covers a point or two
    less than it says. So a quarter of the draws picks the ranks at which the rest are read.
    """
    pickers, rest = (np.sort(part, axis=0) for part in np.split(draws, [len(draws) // 4]))
    picked, span = (min(round(interval * (len(x) + 1)), len(x) - 1) for x in (pickers, rest))
    widths = pickers[picked:] - pickers[: len(pickers) - picked]
    first = widths.argmin(axis=0) / max(len(widths) - 1, 1) * (len(rest) - 1 - span)
    return np.take_along_axis(rest, np.rint(first).astype(int) + np.array([[0], [span]]), axis=0)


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
    labels: pd.DataFrame, refits: Sequence[Refit], prior_widths: pd.Series
) -> dict[str, pd.DataFrame]:
    numbers = pd.RangeIndex(1, len(refits) + 1, name="replicate")
    wide = {name: np.array([r.estimates[name] for r in refits]) for name in refits[0].estimates}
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
    keys = numbers.to_frame().merge(labels[["cohort", "participant", "parameter"]], how="cross")
    runs = pd.DataFrame([r.run for r in refits], numbers)
    runs["coverage"] = pd.DataFrame(wide.pop("covered")).mean(axis=1).to_numpy()
    tables = {
        "summary": pd.DataFrame(rows),
        "estimates": keys.assign(**{name: values.ravel() for name, values in wide.items()}),
        "replicates": runs.reset_index(),
    }
    counts = [{"replicate": n, **row} for n, r in enumerate(refits, 1) for row in r.counts]
    return tables | ({"credible_counts": pd.DataFrame(counts)} if counts else {})


def _correlation(truth: np.ndarray, mean: np.ndarray, axis: int) -> float:
    """Along an axis of (replicate, participant), averaged over the other. NaN for a fixed truth."""
    varies = (np.ptp(truth, axis=axis) > 0) & (np.ptp(mean, axis=axis) > 0)
    x, y = (np.moveaxis(v - v.mean(axis, keepdims=True), axis, 1)[varies] for v in (truth, mean))
    return pd.Series(np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))).mean()
