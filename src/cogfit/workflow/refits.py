"""What recovery, calibration and planning share: simulate, refit briefly, and count failures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogfit.engine import advi
from cogfit.engine.job import Draws, Job
from cogfit.engine.mcmc import Run, sample
from cogfit.engine.tiles import Shapes
from cogfit.engine.verdict import BRIEF
from cogfit.model import Model, Prepared
from cogfit.results.fit import Fit
from cogfit.settings import INTERVAL, Method
from cogfit.step import UNTRUSTED, StepResult
from cogfit.workflow.runner import Record

CHAINS = 2
STANDARD = BRIEF._replace(first_draws=600)
"""Enough that Monte Carlo error adds under 1% to an RMSE."""
MAX_REPLICATES = 100_000
FAILURES_ALLOWED = 0.05
FACTS = ("converged", "r_hat", "ess", "divergences", "steps", "error")


def method_of(
    fit: Fit | None, method: str | None, mean_field: bool | None, steps: int | None
) -> Method:
    """The method that was asked for, or else the fit's."""
    if method is None and fit and fit.method == "advi":
        method, record = "advi", fit.tree["advi"].to_dataset()
        steps = steps or (None if record["converged"] else int(record["step"][-1]))
        if mean_field is None:
            mean_field = bool(record["mean_field"])
    return Method(method or "mcmc", bool(mean_field), steps)


def brief_run(model: Model, prepared: Prepared, shapes: Shapes, seed: int) -> Run:
    """By MCMC, to the ``STANDARD``."""
    return sample(Job.begin(model, prepared, seed, CHAINS, shapes=shapes), None, INTERVAL, STANDARD)


def refit(
    model: Model, prepared: Prepared, shapes: Shapes, how: Method, rng: np.random.Generator
) -> tuple[Draws, dict[str, Any]]:
    """A brief fit, and some of the ``FACTS`` about how it went."""
    seed = int(rng.integers(2**63))
    if how.name == "advi":  # The truth measures its errors, so it needs no exact run.
        job = Job.begin(model, prepared, seed, CHAINS, shapes=shapes)
        fitted = advi.approximate(job, how.mean_field, how.steps)
        draws = advi.draw(job, fitted, STANDARD.first_draws // CHAINS)
        return draws, {"converged": fitted.converged, "steps": fitted.steps[-1]}
    run = brief_run(model, prepared, shapes, seed)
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


def replicates_table(
    records: Sequence[Record], numbers: Iterable[int] | None = None
) -> pd.DataFrame:
    """A row for each replicate. One that could not be fitted at all did not converge."""
    rows = [{"converged": False} | {n: r[n] for n in FACTS if n in r} for r in records]
    table = pd.DataFrame(rows).astype({"converged": bool})
    table.insert(0, "replicate", list(numbers or range(1, len(rows) + 1)))
    return table


def stacked(records: Sequence[Record], name: str) -> np.ndarray:
    """An entry of every record, as rows. NaN for those that could not be fitted."""
    blank = np.full(np.shape(next(r[name] for r in records if name in r)), np.nan)
    return np.array([record.get(name, blank) for record in records], float)


def share_error(share: Any, count: Any) -> Any:
    """The Monte Carlo standard error of a share, which is not zero even if the share is."""
    steadied = (share * count + 1) / (count + 2)
    return np.sqrt(steadied * (1 - steadied) / count)


@dataclass(frozen=True, eq=False, repr=False)
class Replicated(StepResult):
    """The result of many refits. Its table ``replicates`` says how each went."""

    heading: str
    fit_trusted: bool

    @property
    def trusted(self) -> bool:
        """Whether any fit behind the truth is trusted, and at least 95% of the refits converged."""
        return self.fit_trusted and self._converged

    @property
    def _converged(self) -> bool:
        return bool((~self._tables["replicates"]["converged"]).mean() <= FAILURES_ALLOWED)

    def opening(self) -> list[str]:
        """What was run, and how many refits failed."""
        runs, text = self._tables["replicates"], "Every refit converged."
        if failed := int((~runs["converged"]).sum()):
            text = f"{failed} of {len(runs):,} refits did not converge; all are counted"
            if errors := runs["error"].dropna().tolist() if "error" in runs else []:
                text += f", but for {len(errors)} that gave no draws (such as: {errors[0][:-1]})"
            text += "." if self._converged else ". That is too many to trust these figures."
        return [self.heading, text, *[UNTRUSTED] * (not self.fit_trusted)]
