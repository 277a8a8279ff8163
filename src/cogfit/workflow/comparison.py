"""Compare fits of the same observations by how well each predicts what it has not seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogfit.errors import InputError
from cogfit.progress import Progress
from cogfit.results.fit import Fit, check_fit
from cogfit.step import StepResult
from cogfit.workflow.leave_out import JOINT, REFITS, Loo, loo, single_trials, total_and_error

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

CLEAR = (2.0, 4.0)
"""A difference counts when it is over so many standard errors, and over so much elpd."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(StepResult):
    """``summary()`` has a row for each outcome and fit, the best first."""

    loos: Mapping[str, Loo]

    @property
    def trusted(self) -> bool:
        """Whether every fit is trusted, and every estimate is reliable."""
        return all(one.trusted for one in self.loos.values())

    def findings(self) -> list[str]:
        first = next(iter(self.loos.values()))
        if len(self.loos) == 1:
            return first.findings()
        sentences = [] if self.trusted else ["Do not trust this comparison; see below."]
        outcomes = self._tables["summary"].groupby("outcome", sort=False)
        for outcome, rows in reversed(list(outcomes)):
            best, second = rows.iloc[0], rows.iloc[1]
            gap, error = -second["difference"], second["difference_se"]
            overall = outcome == JOINT or len(outcomes) == 1
            claim = (
                f"{best['fit']} predicts better than {second['fit']}"
                if gap > max(CLEAR[0] * error, CLEAR[1])
                else f"the data do not tell {best['fit']} and {second['fit']} apart"
            )
            scope = f"a new {first.leave_out}" if overall else f"{outcome} alone"
            sentences.append(
                f"For {scope}, {claim}: a difference of {gap:,.1f} in elpd, with a standard error "
                f"of {error:,.1f}."
            )
        return sentences + [f"{n}: {' '.join(one.reliability())}" for n, one in self.loos.items()]

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.elpd_differences] if len(self.loos) > 1 else []


def compare(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    leave_out: str = "trial",
    refits: int = REFITS,
    progress: bool | Progress = True,
) -> Comparison:
    """Rank fits by ``loo``, whose arguments these are. Give the fits, or a mapping of their names.

    Fits of different observations are refused, since their densities cannot be compared.
    """
    named = _named(fits)
    (first_name, first), *others = ((name, _observations(fit)) for name, fit in named.items())
    for name, other in others:
        if difference := _difference(first, other):
            raise InputError(
                f"{first_name} and {name} are fits of different observations, so they cannot be "
                f"compared: {difference}. Fit both to the same data."
            )
    loos = {
        name: loo(fit, leave_out=leave_out, refits=refits, progress=progress)
        for name, fit in named.items()
    }
    summary, pointwise = (
        pd.concat({n: one.table(table) for n, one in loos.items()}, names=["fit"]).reset_index(0)
        for table in ("summary", "pointwise")
    )
    blocks = []
    for outcome, rows in summary.groupby("outcome", sort=False):
        rows = rows.sort_values("elpd", ascending=False, kind="stable")
        each = pointwise[pointwise["outcome"] == outcome].groupby("fit")
        best = each.get_group(rows["fit"].iloc[0])
        pairs = [_gaps(each.get_group(name), best, leave_out) for name in rows["fit"]]
        differences, errors = np.transpose([total_and_error(*pair) for pair in pairs])
        blocks.append(rows.assign(difference=differences, difference_se=errors))
    summary = pd.concat(blocks, ignore_index=True)
    return Comparison({"summary": summary, "pointwise": pointwise.reset_index(drop=True)}, loos)


def _keyed(table: pd.DataFrame, end: str) -> pd.DataFrame:
    """Indexed by the columns before ``end``. Cohorts are numbered, since their names are files'."""
    keys = list(table.loc[:, :end].columns[:-1].drop("fit", errors="ignore"))
    return table.assign(cohort=pd.factorize(table["cohort"])[0]).set_index(keys)


def _gaps(mine: pd.DataFrame, best: pd.DataFrame, leave_out: str) -> tuple[pd.Series, pd.Series]:
    """Differences in elpd, and how many each stands for. ``by`` may split or reorder the rows."""
    finer, coarser = sorted((_keyed(x, "repeats") for x in (mine, best)), key=len, reverse=True)
    sign = 1 if len(mine) >= len(best) else -1
    sums = [
        x[["repeats"]].assign(elpd=x["elpd"] * x["repeats"]).groupby(x.index.names).sum()
        for x in (finer, coarser)
    ]
    if leave_out == "participant":
        return sign * (sums[0]["elpd"] - sums[1]["elpd"]), sums[0]["repeats"].clip(upper=1)
    other = (sums[1]["elpd"] / sums[1]["repeats"]).reindex(finer.index).to_numpy()
    if finer.index.equals(coarser.index):
        other = coarser["elpd"].to_numpy()
    return sign * (finer["elpd"] - other), finer["repeats"]


def _named(given: Sequence[Fit | Sequence[Fit] | Mapping[str, Fit]]) -> dict[str, Fit]:
    fits = given[0] if len(given) == 1 and isinstance(given[0], list | tuple | Mapping) else given
    if not fits:
        raise InputError("Give the fits to compare.")
    found: list[Any] = list(fits.values() if isinstance(fits, Mapping) else fits)
    for fit in found:
        check_fit(fit)
    names = list(map(str, fits if isinstance(fits, Mapping) else [fit.model for fit in found]))
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    return dict(zip(names, found, strict=True))


def _observations(fit: Fit) -> pd.DataFrame:
    """What was seen, in the data's units, in an order that no setting changes."""
    prepared, repeats = single_trials(fit.itemised)
    numbers = [name for name in prepared.outcomes if name not in prepared.tallies]
    values = {name: prepared.unscaled(name).reshape(len(repeats), -1).sum(1) for name in numbers}
    table = _keyed(prepared.keys().assign(count=repeats, **values), "count")
    return table.groupby(table.index.names).sum(min_count=1).reset_index()


def _difference(first: pd.DataFrame, second: pd.DataFrame) -> str:
    if list(first.columns) != list(second.columns):
        return "their outcomes are not the same"
    if (totals := [int(table["count"].sum()) for table in (first, second)])[0] != totals[1]:
        return f"one has {totals[0]:,} trials and the other {totals[1]:,}"
    if len(first) != len(second):
        return "their responses differ"
    for name, column in first.items():
        same = (
            np.isclose(column, second[name], atol=1e-9 * column.abs().max(), equal_nan=True)
            if column.dtype == float
            else column == second[name]
        )
        if not same.all():
            return f"{name} differs, first for participant {first['participant'][same.argmin()]}"
    return ""
