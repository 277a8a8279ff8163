"""Leave-one-out cross-validation (Vehtari, Gelman and Gabry 2017).

An estimate comes from the cheapest of three methods that is reliable for it: importance sampling;
that with the participant's own parameters integrated out; and an exact refit.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from cogfit.cores import in_parallel
from cogfit.engine.generate import Parameters
from cogfit.engine.job import Job
from cogfit.engine.mcmc import sample
from cogfit.engine.pointwise import DRAWS, Pointwise
from cogfit.engine.verdict import BRIEF
from cogfit.errors import InputError
from cogfit.model import Prepared
from cogfit.progress import Progress, progress_bar
from cogfit.results.fit import Fit, check_fit
from cogfit.settings import one_of, whole
from cogfit.step import UNTRUSTED, StepResult
from cogfit.workflow import psis
from cogfit.workflow.integration import Integrator, Unit, mine
from cogfit.workflow.study import Study

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

JOINT = "(joint)"
"""The outcome of a row that leaves all outcomes out together."""
MAX_DRAWS = 4 * DRAWS
REFITS = 20
REFIT_STANDARD = BRIEF._replace(first_draws=2000)


@dataclass(frozen=True, eq=False, repr=False)
class Loo(StepResult):
    """The tables ``summary``, with a row for each outcome, and ``pointwise``."""

    leave_out: str
    k_limit: float
    fit_trusted: bool

    @property
    def trusted(self) -> bool:
        """Whether the fit is trusted, and every estimate is reliable."""
        return self.fit_trusted and not self._tables["summary"]["unreliable"].any()

    def findings(self) -> list[str]:
        total = self._tables["summary"].iloc[-1]
        return [
            f"Leaving out one {self.leave_out} at a time, the expected log predictive density "
            f"(elpd) is {total['elpd']:,.1f}, with a standard error of {total['se']:,.1f}.",
            *self.reliability(),
        ]

    def reliability(self) -> list[str]:
        """How the estimates were made, and whether all can be relied on."""
        table = self._tables["pointwise"]
        methods = table.loc[table["reliable"], "method"].value_counts()
        mended = {
            "with the participant's own parameters integrated out": (
                methods.get("integrated", 0) * (self.leave_out == "trial")
            ),
            "by an exact refit": methods.get("refit", 0),
        }
        sentences = []
        if how := " and ".join(f"{count:,} {text}" for text, count in mended.items() if count):
            sentences.append(f"Where Pareto k was too high, estimates were made again: {how}.")
        if left := int((~table["reliable"]).sum()):
            needed = left + int(methods.get("refit", 0))
            sentences.append(
                f"{left:,} of {len(table):,} estimates are unreliable (Pareto k above "
                f"{self.k_limit:.2g}), and likely too hopeful. Mend them by exact refits: cogfit "
                f"compare with --refits {max(needed, REFITS)}."
            )
        else:
            sentences.append(f"All {len(table):,} estimates are reliable.")
        if not self.fit_trusted:
            sentences.append(UNTRUSTED)
        return sentences

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.pareto_k]


def loo(
    fit: Fit, *, leave_out: str = "trial", refits: int = REFITS, progress: bool | Progress = True
) -> Loo:
    """How well a fit predicts data that it has not seen, by outcome and jointly.

    Args:
        fit: From ``cogfit.fit`` or ``cogfit.load``.
        leave_out: ``"trial"`` asks about new trials of the same participants. ``"participant"``
            asks about new participants, whose own parameters are integrated out.
        refits: The most exact refits to spend on estimates that nothing cheaper makes reliable.
        progress: As for ``fit``.
    """
    check_fit(fit)
    one_of("leave_out", leave_out, ("trial", "participant"))
    refits, work = whole("refits", refits, 0, 10**6), _Work(Study.of(fit))
    people = work.prepared.participants
    if work.study.draws < psis.MIN_DRAWS:
        raise InputError(f"Leaving out needs at least {psis.MIN_DRAWS} draws. Fit with more.")
    if leave_out == "participant" and len(people) < 2:
        raise InputError(
            "There is only one participant, so none can be left out. Leave out trials."
        )

    with progress_bar(progress) as show:
        done = itertools.count()

        def estimate(person: int) -> pd.DataFrame:
            show("Leaving out", next(done), len(people))
            return work.by_trial(person) if leave_out == "trial" else work.whole(person)

        table = pd.concat(in_parallel(estimate, range(len(people))), ignore_index=True)
        worst = table[~table["reliable"]].nlargest(refits, "pareto_k")
        for count, (index, unit) in enumerate(zip(worst.index, work.units(worst), strict=True)):
            show("Refitting", count, len(worst))
            elpd, reliable = work.refit(unit)
            if reliable:
                table.loc[index, ["elpd", "method", "reliable"]] = elpd, "refit", True
    pointwise = work.label(table, leave_out)
    tables = {"summary": _summary(pointwise), "pointwise": pointwise}
    return Loo(tables, leave_out, psis.k_limit(work.study.draws), fit.verdict.trusted)


def single_trials(prepared: Prepared) -> tuple[Prepared, np.ndarray]:
    """The same with a row for each answer in a tally, and how many trials each row stands for."""
    if not prepared.tallies:
        return prepared, np.ones(len(prepared.owner))
    (name,) = prepared.tallies
    counts = np.nan_to_num(prepared.trials[name])
    rows, answers = np.nonzero(counts)
    trials = {key: values[rows] for key, values in prepared.trials.items()}
    trials[name] = np.eye(counts.shape[1])[answers]
    labels = prepared.keys().iloc[rows, 2:]
    labels = labels.assign(response=np.array(prepared.axes[name].labels)[answers])
    single = replace(prepared, owner=prepared.owner[rows], trials=trials, labels=labels)
    return single, counts[rows, answers]


def total_and_error(values: pd.Series, repeats: pd.Series) -> tuple[float, float]:
    """A sum over observations, and its standard error."""
    mean = np.average(values, weights=repeats)
    return mean * repeats.sum(), math.sqrt((repeats * (values - mean) ** 2).sum())


def _summary(pointwise: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for outcome, table in pointwise.groupby("outcome", sort=False):
        repeats = table["repeats"]
        elpd, se = total_and_error(table["elpd"], repeats)
        p_loo = (repeats * table["p_loo"]).sum(skipna=False)
        rows.append((outcome, repeats.sum(), elpd, se, p_loo, (~table["reliable"]).sum()))
    return pd.DataFrame(rows, columns=["outcome", "left_out", "elpd", "se", "p_loo", "unreliable"])


class _Work:
    """Tables here have a row for each estimate, whose ``part`` is a place in ``parts``."""

    def __init__(self, study: Study) -> None:
        assert study.fit is not None
        self.study, self.seed = study, study.fit.seed
        self.prepared, self.repeats = single_trials(study.prepared)
        self.pointwise = Pointwise(study.model, self.prepared)
        self.integrator = Integrator(self.pointwise, self.repeats, study.posterior)
        names = self.prepared.outcomes
        self.parts: dict[str, tuple[int, ...]] = {name: (k,) for k, name in enumerate(names)}
        if len(names) > 1:
            self.parts[JOINT] = tuple(range(len(names)))
        seen = np.array([self.prepared.observed(name) for name in names])
        self.seen = np.array([seen[list(part)].any(axis=0) for part in self.parts.values()])
        ratios = (study.fit.elements["sd"] / study.fit.elements["mcse"]) ** 2 / study.draws
        self.efficiency = float(np.clip(np.nan_to_num(ratios.mean()), 0.01, 1))

    def units(self, table: pd.DataFrame) -> list[Unit]:
        parts = list(self.parts.values())
        return [
            Unit(person, row if row >= 0 else None, parts[part])
            for person, row, part in table[["person", "row", "part"]].to_numpy().tolist()
        ]

    def by_trial(self, person: int) -> pd.DataFrame:
        found = []
        for rows, terms in self.pointwise.terms(
            person, mine(self.study.posterior, person, MAX_DRAWS)
        ):
            part, at = np.nonzero(self.seen[:, rows])
            terms = np.concatenate([terms, terms.sum(axis=0, keepdims=True)])
            found.append({"row": rows[at], "part": part, **self._smooth(terms[part, at])})
        columns = {name: np.concatenate([f[name] for f in found]) for name in found[0]}
        table = pd.DataFrame({"person": person, **columns, "method": "importance"})
        if self.study.posterior.own and len(bad := table[~table["reliable"]]):
            again = self._integrate(bad)
            for name in ("elpd", "pareto_k", "reliable", "method"):
                table.loc[bad.index, name] = again[name]
        return table

    def whole(self, person: int) -> pd.DataFrame:
        rows = slice(*self.pointwise.starts[person : person + 2])
        parts = np.flatnonzero(self.seen[:, rows].any(axis=1))
        table = pd.DataFrame({"person": person, "row": -1, "part": parts})
        return table.assign(**self._integrate(table) | {"lppd": np.nan})

    def refit(self, unit: Unit) -> tuple[float, bool]:
        """A unit's elpd from a fit without it, and whether that fit converged."""
        rng = np.random.default_rng([self.seed, unit.person, 1 + (unit.row or 0), *unit.outcomes])
        job = Job.begin(self.study.model, self._without(unit), int(rng.integers(2**63)), 2)
        run = sample(job, None, self.study.interval, REFIT_STANDARD)
        draws = ({n: x.reshape(-1, *x.shape[2:]) for n, x in v.items()} for v in run.draws[:2])
        (densities,) = self.integrator.densities([unit], rng, Parameters(*draws))
        return float(logsumexp(densities) - math.log(len(densities))), run.verdict.trusted

    def label(self, table: pd.DataFrame, leave_out: str) -> pd.DataFrame:
        """The estimates in the user's terms, with densities in the data's own units."""
        prepared = self.prepared
        table = table.sort_values("part", kind="stable", ignore_index=True)
        spreads = [prepared.scaling.get(name, (0, 1))[1] for name in prepared.outcomes]
        jacobians = self.seen[: len(spreads)] * -np.log(spreads)[:, None]
        jacobians = np.array([jacobians[list(part)].sum(axis=0) for part in self.parts.values()])
        if leave_out == "trial":
            at, keys = table["row"], prepared.keys().assign(repeats=self.repeats.astype(int))
        else:
            at, keys = table["person"], prepared.participants.assign(repeats=1)
            jacobians = np.add.reduceat(jacobians, self.pointwise.starts[:-1], axis=1)
        labelled = keys.iloc[at].reset_index(drop=True)
        return labelled.assign(
            outcome=np.array(list(self.parts))[table["part"]],
            elpd=table["elpd"] + jacobians[table["part"], at],
            p_loo=table["lppd"] - table["elpd"],
        ).join(table[["pareto_k", "method", "reliable"]])

    def _smooth(self, densities: np.ndarray) -> dict[str, np.ndarray]:
        found = psis.leave_out(densities, self.efficiency)
        return found._asdict() | {"reliable": found.pareto_k <= psis.k_limit(densities.shape[1])}

    def _integrate(self, table: pd.DataFrame) -> dict[str, np.ndarray | str]:
        units = self.units(table)
        rng = np.random.default_rng([self.seed, units[0].person])
        method = "integrated" if self.study.posterior.own else "importance"
        return {**self._smooth(self.integrator.densities(units, rng)), "method": method}

    def _without(self, unit: Unit) -> Prepared:
        prepared = self.prepared
        rows = np.arange(len(prepared.owner))
        gone = prepared.owner == unit.person if unit.row is None else rows == unit.row
        if prepared.tallies:
            counts = self.repeats - gone * (self.repeats if unit.row is None else 1)
            tallies = {name: prepared.trials[name] * counts[:, None] for name in prepared.tallies}
            return replace(prepared, trials={**prepared.trials, **tallies})
        return replace(prepared, left_out={prepared.outcomes[k]: gone for k in unit.outcomes})
