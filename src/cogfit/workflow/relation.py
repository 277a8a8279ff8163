"""Regress an outside measure on the true scores, and not on their estimates.

The measure is ``a + b * score`` plus normal noise, and the fit's posterior is the scores' prior,
which is the same as fitting both together. Scores depend on each other mostly through their spread,
so the draws are sorted into strata by that. Within one, each score is summed out as a normal, and
what is left is a grid of the correlation by the measure's SD.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from cogfit.data import IDS
from cogfit.data.layout import PARTICIPANT, Columns, Layout, Names, as_list
from cogfit.data.numbers import LARGE_CODES, missing_codes
from cogfit.data.sources import Source, check_mapped, open_sheet
from cogfit.engine.diagnostics import correlation, estimates, standardised
from cogfit.errors import InputError
from cogfit.model.formulas import find_column
from cogfit.results.fit import Fit
from cogfit.settings import one_of, share
from cogfit.step import UNTRUSTED, StepResult
from cogfit.words import listed, number, spoken
from cogfit.workflow.individuals import beyond, quantities
from cogfit.workflow.scoring import Scores

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

LAYOUT = Layout(("participant",), ("cohort",), {**PARTICIPANT, "id": "participant"})
LEAST_PEOPLE = 8
MOST_DRAWS = 4000
DRAWS_PER_STRATUM = 400
GRID = (48, 24)
DRAWS = 20_000
NEGLIGIBLE = 12.0


@dataclass(frozen=True, eq=False, repr=False)
class Relation(StepResult):
    """The tables ``summary``, a row for each score, and ``participants``."""

    measure: str
    interval: float
    notes: Sequence[str]
    trusted: bool

    def findings(self) -> list[str]:
        sentences = [
            f"{self.measure} changes by {number(r.slope)} for each unit of {spoken(r.parameter)}"
            f"{f' in {r.level}' if r.level else ''} ({self.interval * 100:g}% interval "
            f"{number(r.lower)} to {number(r.upper)}). They correlate at {r.correlation:z.2f} "
            f"({r.correlation_lower:z.2f} to {r.correlation_upper:z.2f}), over {r.participants:,} "
            f"participants; the estimates alone give {r.correlation_of_means:z.2f}."
            for r in self._tables["summary"].itertuples()
        ]
        return [*self.notes, *sentences, *[UNTRUSTED] * (not self.trusted)]

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.outside_measure]


def relate(
    subject: Fit | Scores,
    outside: Source,
    measure: str | None = None,
    *,
    scores: Names = None,
    columns: Columns = None,
    missing: Names = None,
    interval: float | None = None,
) -> Relation:
    """The slope of an outside measure on each score, and their correlation, free of its noise.

    Args:
        subject: A fit, or what ``cogfit.score`` gave.
        outside: A table of ``participant``, the measure, and ``cohort`` if ids repeat.
        measure: Its column, unless it is the only other one.
        scores: By default the model's scores, or else all the participants' quantities.
        columns, missing: As for the readers.
    """
    if isinstance(subject, Fit):
        model, prepared, posterior = (
            subject.model,
            subject.itemised,
            subject.tree["posterior"].to_dataset(),
        )
    elif isinstance(subject, Scores):
        model, prepared, posterior = subject.norm.model, subject.prepared, subject.posterior
    else:
        raise InputError(f"Give a fit or scores, not a {type(subject).__name__}.")
    interval = subject.interval if interval is None else share("interval", interval)
    layout = LAYOUT.adapted(columns, None, missing)
    measure, y, notes = _read(outside, layout, measure, prepared.participants)
    every = list(quantities(model, prepared, posterior, MOST_DRAWS, LEAST_PEOPLE))
    known = [*dict.fromkeys(q.name for q in every)]
    wanted = [
        one_of("scores", x, known)
        for x in ([scores] if scores in known else as_list("scores", scores))
    ]
    wanted = wanted or [name for name in known if name in model.scores] or known

    # The scores lean on these, so a measure that depends on them would seem related.
    cohorts = pd.get_dummies(prepared.participants["cohort"]).to_numpy(float)
    terms = np.hstack([cohorts, *(design.matrix for design in prepared.designs.values())])
    held = [name for design in prepared.designs.values() for name in design.formula.columns]
    if words := listed([*dict.fromkeys(["cohort"] * (cohorts.shape[1] > 1) + held)]):
        notes.append(f"The measure and the scores are adjusted for {words}.")

    rows, points, rng = [], [], np.random.default_rng(0)
    for q in (q for q in every if q.name in wanted):
        seen = ~np.isnan(mine := y[q.people])
        if seen.sum() < LEAST_PEOPLE or not np.ptp(mine[seen]):
            continue
        given = terms[q.people[seen]]
        if (lost := np.linalg.matrix_rank(given)) > seen.sum() - LEAST_PEOPLE + 1:
            continue
        draws, means, values = (beyond(x[..., seen], given) for x in (q.draws, q.means, mine))
        slope, rho = regress(draws, values, rng, lost)
        (b, sd, lower, upper), (r, _, r_lower, r_upper) = estimates(
            np.c_[slope, rho], interval
        ).to_numpy()
        naive = float(correlation(means, values))
        rows.append(
            (
                q.name,
                q.level,
                seen.sum(),
                b,
                sd,
                lower,
                upper,
                np.mean(rho > 0),
                r,
                r_lower,
                r_upper,
                naive,
            )
        )
        people = prepared.participants.iloc[q.people[seen]].reset_index(drop=True)
        found = estimates(draws + q.means[seen].mean(), interval)
        points.append(
            people.assign(parameter=q.name, level=q.level)
            .join(found)
            .assign(measure=values + mine[seen].mean())
        )
    if not rows:
        raise InputError(
            f"This needs at least {LEAST_PEOPLE} participants with scores of their own, and values "
            f"of {measure} that differ. {' '.join(notes)}"
        )
    names = ["parameter", "level", "participants", "slope", "sd", "lower", "upper", "p_positive"]
    names += ["correlation", "correlation_lower", "correlation_upper", "correlation_of_means"]
    tables = {
        "summary": pd.DataFrame(rows, columns=names),
        "participants": pd.concat(points, ignore_index=True),
    }
    trusted = subject.verdict.trusted if isinstance(subject, Fit) else subject.trusted
    return Relation(tables, measure, interval, notes, trusted)


def _read(
    source: Source, layout: Layout, measure: str | None, people: pd.DataFrame
) -> tuple[str, np.ndarray, list[str]]:
    """The measure's name, each participant's value of it, and who could not be matched."""
    sheet = open_sheet(source, layout, "the outside measures")
    check_mapped([sheet], layout)
    if len(others := [name for name in sheet.cells if name not in IDS]) != 1 and measure is None:
        sheet.fail(f"name the measure (--measure). There are {listed(others) or 'none'}.")
    measure = find_column(sheet.cells, measure or others[0], "the measure")
    keys = [name for name in IDS if name in sheet]
    if keys != IDS and not people.drop_duplicates()["participant"].is_unique:
        cohorts = listed([*people["cohort"].unique()])
        sheet.fail(f"ids repeat between the cohorts, so add a column cohort, with {cohorts}.")
    table = pd.DataFrame({name: sheet.ids(name) for name in keys})
    table["value"] = sheet.numbers(measure, complete=False, yes_no=True)
    way_out = "Leave such cells empty, or declare the code with --missing."
    sheet.refuse(
        missing_codes(table["value"].to_numpy(), LARGE_CODES),
        measure,
        f"must be a code for missing. {way_out}",
    )
    differs = table.duplicated(keys) & ~table.duplicated()
    sheet.refuse(differs, measure, "is a second value for this participant. Give each one.")
    table = table.drop_duplicates()
    values = people.merge(table, "left", on=keys)["value"].to_numpy()
    strangers = table.merge(people[keys].drop_duplicates(), "left", indicator=True)
    unmatched = {
        f"Left out, having no {measure}": people[np.isnan(values)].drop_duplicates()[keys],
        f"Left out of {sheet.name}, having no scores": strangers.query("_merge != 'both'")[keys],
    }
    notes = [
        f"{text}: {listed(['/'.join(x) for x in rows.to_numpy()])}."
        for text, rows in unmatched.items()
        if len(rows)
    ]
    return measure, values, notes


def regress(
    draws: np.ndarray, y: np.ndarray, rng: np.random.Generator, lost: int = 1
) -> tuple[np.ndarray, ...]:
    """Draws of the slope and the correlation, under flat priors on that and on the log SD.

    ``lost`` is the degrees of freedom that an intercept and any adjustment have taken.
    """
    z, spreads = standardised(draws)
    y, unit = standardised(y)
    order = np.flatnonzero(spreads)[np.argsort(spreads[spreads > 0])]
    strata = np.array_split(order, max(len(order) // DRAWS_PER_STRATUM, 1))
    moments = [(z[rows].mean(axis=0), z[rows].var(axis=0)) for rows in strata]

    reach = 6 / np.sqrt(2 * (len(y) - lost) - 6) + np.log(len(y) / (len(y) - lost)) / 2
    edges = [np.linspace(-1, 1, GRID[0] + 1), np.linspace(-reach, reach, GRID[1] + 1)]
    for closer in (True, False):
        rho, log_sd = np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in edges), indexing="ij")
        heights = np.array([_log_density(rho, np.exp(log_sd), y, *pair, lost) for pair in moments])
        if closer:
            profile = logsumexp(heights, axis=(0, 2))
            kept = np.flatnonzero(profile > profile.max() - NEGLIGIBLE)
            low, high = edges[0].take([kept[0] - 1 if kept[0] else 0, kept[-1] + 2], mode="clip")
            edges[0] = np.linspace(low, high, GRID[0] + 1)
    picks = rng.choice(heights.size, DRAWS, p=softmax(heights).ravel())
    stratum, *cells = np.unravel_index(picks, heights.shape)
    rho, log_sd = (rng.uniform(x[at], x[at + 1]) for x, at in zip(edges, cells, strict=True))
    starts = np.cumsum([0, *map(len, strata)])
    spread = spreads[order[rng.integers(starts[stratum], starts[stratum + 1])]]
    return rho * np.exp(log_sd) * unit / spread, rho


def _log_density(
    rho: np.ndarray,
    sd: np.ndarray,
    y: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    lost: int,
) -> np.ndarray:
    """Of the measures, with the intercept summed out, on a grid of the correlation by their SD."""
    rho, sd = rho[:, :1], sd[0]
    weights = 1 / (1 - rho**2 * (1 - variance))
    total, ys, means, yy, ym, mm = (
        weights @ np.array([1 + 0 * y, y, mean, y * y, y * mean, mean**2]).T
    ).T[..., None]
    squares = yy / sd**2 - 2 * rho * ym / sd + rho**2 * mm - (ys / sd - rho * means) ** 2 / total
    volume = np.log(weights).mean(axis=1, keepdims=True) * (len(y) + 1 - lost) - np.log(total)
    return (volume - squares) / 2 - (len(y) - lost) * np.log(sd)
