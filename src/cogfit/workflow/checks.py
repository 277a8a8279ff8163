"""Predictive checks: do the real data look like those that the model makes?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogfit.cores import in_parallel
from cogfit.data import Data
from cogfit.model import Model
from cogfit.results.fit import Fit
from cogfit.settings import pick_seed
from cogfit.step import UNTRUSTED, StepResult
from cogfit.words import number, spoken
from cogfit.workflow.check_tallies import check_tallies
from cogfit.workflow.check_values import check_pairs, check_values
from cogfit.workflow.replicas import EVERYBODY, Replicas
from cogfit.workflow.study import Study
from cogfit.workflow.truth import Truth

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

FALSE_ALARMS = 0.01
"""The chance that a right model fails, over all of its statistics."""
NAMED = 3
"""The failures to spell out for each outcome."""
UNEVEN_GAPS = (0.1, 100)
"""A range in the share missing that is worth a sentence, among bins with so many trials."""


@dataclass(frozen=True, eq=False, repr=False)
class Check(StepResult):
    """A predictive check. ``summary()`` has a row for each statistic."""

    prior: bool
    simulations: int
    interval: float
    fit_trusted: bool

    @property
    def passed(self) -> bool:
        """Whether every statistic of the real data is one that the model could have given."""
        return not self._tables["summary"]["failed"].any()

    def headline(self) -> str:
        """Whether it passed, in a sentence."""
        failed = self._tables["summary"]["failed"]
        source = f"{self.simulations} data sets simulated from the "
        source += "prior" if self.prior else "posterior"
        beyond = self._tables["summary"]["p"].isin((0, 1)).sum()
        if self.passed and beyond > 1 + 0.05 * len(failed):
            return (
                f"The data lie at the edge of {source}: {beyond} of {len(failed)} statistics are "
                "outside all of them, though none by much against their spread."
            )
        if self.passed:
            return f"The data look like {source}, in all {len(failed)} statistics checked."
        fault = "The priors and the model together rule out" if self.prior else "The model misses"
        return (
            f"{fault} features of the data: {failed.sum()} of {len(failed)} statistics lie far "
            f"outside all {source}."
        )

    def findings(self) -> list[str]:
        summary, sentences = self._tables["summary"], [self.headline()]
        if not self.fit_trusted:
            sentences.insert(0, UNTRUSTED)
        impossible = summary["statistic"] == "share of impossible values"
        whole = summary["cohort"] == EVERYBODY
        for outcome, rows in summary[summary["failed"] & ~impossible].groupby(
            "outcome", sort=False
        ):
            rows = rows.sort_values("z", key=np.abs, ascending=False).drop_duplicates("statistic")
            named = "; ".join(_failure(row) for _, row in rows.head(NAMED).iterrows())
            more = f"; and {len(rows) - NAMED} more" if len(rows) > NAMED else ""
            sentences.append(f"{spoken(outcome).capitalize()}: {named}{more}.")
        for _, row in summary[impossible & whole & (summary["predicted"] > 0)].iterrows():
            sentences.append(
                f"{row['predicted']:.1%} of simulated values of {spoken(row['outcome'])} are "
                f"impossible, against {row['observed']:.1%} of the real ones."
            )
        if not self.prior:
            for _, row in summary[whole & summary["statistic"].str.contains("average")].iterrows():
                sentences.append(
                    f"The average participant's RMSD is {row['observed']:.2f}, where noise alone "
                    f"would give {row['predicted']:.2f}."
                )
            sentences += self._uneven_gaps()
        return sentences

    def _uneven_gaps(self) -> list[str]:
        if (table := self._tables.get("missingness")) is None:
            return []
        table = table[(table["cohort"] == EVERYBODY) & (table["trials"] >= UNEVEN_GAPS[1])]
        ranges = table.groupby(["outcome", "predictor"], sort=False)["missing"].agg(["min", "max"])
        ranges = ranges.assign(span=ranges["max"] - ranges["min"]).query(f"span > {UNEVEN_GAPS[0]}")
        return [
            f"The share of {spoken(outcome)} that is missing runs from {row['min']:.0%} to "
            f"{row['max']:.0%} along {spoken(predictor)}. The fit assumes that whether a value is "
            "missing does not depend on the value."
            for (outcome, predictor), row in ranges.nlargest(1, "span").iterrows()
        ]

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        drawn_from = {
            plots.histograms: "histogram",
            plots.quantile_quantile: "quantiles",
            plots.residuals: "trends",
            plots.missingness: "missingness",
            plots.answers_by_stimulus: "by_item",
            plots.answers_by_participant: "by_participant",
            plots.rmsd: "rmsd",
        }
        found = [plot for plot, table in drawn_from.items() if table in self._tables]
        return [plots.by_trial, *found] if len(self.events_by_trial()) else found

    def events_by_trial(self) -> pd.DataFrame:
        """The rows of ``trends`` that follow an outcome of few values along the trials."""
        if (trends := self._tables.get("trends")) is None:
            return pd.DataFrame()
        continuous = self._tables.get("histogram", {"outcome": []})["outcome"]
        return trends[(trends["predictor"] == "trial") & ~trends["outcome"].isin(continuous)]


def _failure(row: pd.Series) -> str:
    place = "" if row["cohort"] == EVERYBODY else f" in cohort {row['cohort']}"
    statistic = spoken(row["statistic"])
    if statistic.startswith("misfit"):
        return f"the course{statistic.removeprefix('misfit')}{place} is not the simulated one"
    return (
        f"the {statistic}{place} is {number(row['observed'])}, against {number(row['lower'])} to "
        f"{number(row['upper'])} simulated"
    )


def check(
    subject: Fit | Model,
    data: Data | None = None,
    *,
    prior: bool = False,
    seed: int | None = None,
) -> Check:
    """Compare the real data with data simulated on the same design, overall and by cohort.

    Args:
        subject: A fit; or a model, with ``data``, to check its priors before fitting.
        data: Only with a model.
        prior: Simulate from a fit's priors, not from its posterior.
        seed: By default the fit's, so that a fit always gives the same check.
    """
    study = Study.of(subject, data)
    prior = prior or study.fit is None
    seed = pick_seed(study.fit.seed if study.fit and seed is None else seed)
    truth = Truth(study, "prior" if prior else "draw")
    replicas = Replicas.simulate(study, truth, seed)
    prepared, limits = study.prepared, study.model.limits
    numbers = [name for name in prepared.outcomes if prepared.trials[name].ndim == 1]
    parts = [
        *(check_values(replicas, name, limits.get(name)) for name in numbers),
        check_pairs(replicas, numbers),
        *(check_tallies(replicas, name, fitted=not prior) for name in prepared.tallies),
    ]
    found = defaultdict(list)
    for part in in_parallel(list, parts):
        for name, columns in part:
            found[name].append(pd.DataFrame(columns))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in found.items()}

    # Few simulations cannot give a small enough p, so a failure must also be far out in SDs.
    summary = tables["summary"]
    far = summary["z"].abs() > -ndtri(FALSE_ALARMS / 2 / len(summary))
    summary["failed"] = far & summary["p"].isin((0, 1))
    return Check(
        {"summary": summary, **tables}, prior, len(replicas), study.interval, truth.trusted
    )
