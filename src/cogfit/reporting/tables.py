"""Results as the page's tables, whose cells are text."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cogfit.results.fit import Fit
from cogfit.step import StepResult
from cogfit.words import number, spoken
from cogfit.workflow.checks import Check
from cogfit.workflow.leave_out import Loo

MOST_ROWS = 500
MOST_COLUMNS = 10
OTHERS = {"effects": "Effects in the data's units", "contrasts": "Contrasts"}


class Table(NamedTuple):
    """The first ``labels`` columns are words, and the rest are numbers."""

    header: list[str]
    rows: list[list[str]]
    labels: int
    left_out: int
    """How many more rows there are."""


def table(frame: pd.DataFrame, labels: int) -> Table:
    """A data frame, with its floats rounded for reading."""
    rows = [
        [number(cell) if isinstance(cell, float) else str(cell) for cell in row]
        for row in frame.head(MOST_ROWS).itertuples(index=False)
    ]
    return Table(list(frame.columns), rows, labels, len(frame) - len(rows))


def _as_precise_as(value: float, sd: float) -> str:
    """To the second significant digit of the SD."""
    decimals = 1 - math.floor(math.log10(sd)) if sd > 0 else 2
    return f"{value:z,.{max(decimals, 0)}f}" if decimals < 9 else f"{value:.3g}"


def _estimates(fit: Fit, rows: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    mean, sd, lower, upper = (
        list(map(_as_precise_as, rows[name], rows["sd"]))
        for name in ("mean", "sd", "lower", "upper")
    )
    interval = {f"{fit.interval * 100:g}% interval": list(map("{} to {}".format, lower, upper))}
    return rows[labels].assign(mean=mean, SD=sd, **interval)


def shared(fit: Fit) -> Table:
    """The parameters that participants share."""
    rows = fit.summary()
    shown = _estimates(fit, rows, ["parameter"])
    if fit.method == "mcmc":
        shown["ESS"] = rows[["ess_bulk", "ess_tail"]].min(axis=1)
        shown["R-hat"] = rows["r_hat"].map("{:.3f}".format, na_action="ignore")
    return table(shown, 1)


def others(fit: Fit) -> Iterator[tuple[str, Table]]:
    """Effects and contrasts on their natural scale, each with its title."""
    for name, title in OTHERS.items():
        if name in fit.table_names:
            rows = fit.table(name)
            labels = list(rows.select_dtypes(exclude="number").columns)
            yield title, table(_estimates(fit, rows, labels), len(labels))


def participants(fit: Fit) -> Table:
    """A row for each participant, with the mean and the interval of each score or parameter."""
    rows, shown = fit.elements.query(f"0 <= person < {MOST_ROWS}"), fit.itemised.participants
    shown = shown.assign(level=fit.itemised.level) if fit.itemised.by else shown.copy()
    count, labels = min(len(shown), MOST_ROWS), shown.shape[1]
    # Each element has a run of rows, one for each participant.
    runs = [rows.iloc[start : start + count] for start in range(0, len(rows), count)]
    scores = [run for run in runs if run["parameter"].iloc[0].split("[")[0] in fit.model.scores]
    for run in (scores or runs)[:MOST_COLUMNS]:
        name, level = run["parameter"].iloc[0], fit.itemised.level[0]
        name = name.removesuffix(f"[{level}]").replace(f",{level}]", "]")
        ends = [map(_as_precise_as, run[x], run["sd"]) for x in ("mean", "lower", "upper")]
        shown[spoken(name)] = pd.Series(map("{} ({} to {})".format, *ends))
    return table(shown if runs else shown[:0], labels)


def sensitivity(result: StepResult) -> Table:
    """Each estimate's sensitivity to the prior and to the likelihood, the highest first."""
    rows = result.summary().sort_values("prior", ascending=False, kind="stable")
    labels = [x for x in ("cohort", "participant", "parameter", "diagnosis") if rows[x].any()]
    return table(rows[[*labels, "prior", "likelihood"]].round(3), len(labels))


def scaling(fit: Fit) -> Table:
    """The centre and the spread of each standardised column."""
    rows = [
        (spoken(name), *scale)
        for name, scale in fit.scaling.items()
        if scale.centre and "term " not in name and " range" not in name
    ]
    return table(pd.DataFrame(rows, columns=["column", "mean", "SD"]), 1)


def statistics(check: Check) -> Table:
    """The statistics of a check, those that failed first."""
    rows = check.summary().sort_values("failed", ascending=False, kind="stable")
    ends = (map(number, rows[end]) for end in ("lower", "upper"))
    shown = {
        "outcome": rows["outcome"].map(spoken),
        "cohort": rows["cohort"],
        "statistic": rows["statistic"].map(spoken),
        "real": rows["observed"],
        f"simulated, {check.interval * 100:g}% interval": list(map("{} to {}".format, *ends)),
        "check": rows["failed"].map({True: "fails", False: "passes"}),
    }
    return table(pd.DataFrame(shown), 3)


def left_out(loo: Loo) -> Table:
    """LOO by outcome."""
    rows = loo.summary()
    shown = {
        "outcome": rows["outcome"].map(spoken),
        "trials": rows["left_out"].map("{:,}".format),
        "elpd": rows["elpd"].map("{:,.1f}".format),
        "standard error": rows["se"].map("{:,.1f}".format),
        "effective parameters": rows["p_loo"],
        "unreliable": rows["unreliable"],
    }
    return table(pd.DataFrame(shown), 1)


def reliabilities(result: StepResult) -> Table:
    """Each kind, with its interval."""
    rows = result.summary().rename(
        columns={"lower": "reliability_lower", "upper": "reliability_upper"}
    )
    shown = rows[["parameter", *["level"] * bool(rows["level"].any())]].copy()
    labels = shown.shape[1]
    for name, title in {
        "reliability": "model",
        "split_half": "split-half",
        "test_retest": "test-retest",
    }.items():
        if name in rows:
            ends = (rows[name + end] for end in ("", "_lower", "_upper"))
            shown[title] = pd.Series(map("{:z.2f} ({:z.2f} to {:z.2f})".format, *ends)).where(
                rows[name].notna(), ""
            )
    return table(
        shown.assign(**{"trials": rows["trials"], "trials needed": rows["trials_needed"]}), labels
    )
