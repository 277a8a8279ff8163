"""Results as the page's tables, whose cells are text."""

import math
from typing import NamedTuple

import pandas as pd

from cogfit.result import Fit
from cogfit.words import number, spoken
from cogfit.workflow.checks import Check
from cogfit.workflow.leave_out import Loo

MOST_ROWS = 500
MOST_COLUMNS = 8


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


def shared(fit: Fit) -> Table:
    """The parameters that participants share."""
    rows = fit.summary()
    mean, sd, lower, upper = (
        list(map(_as_precise_as, rows[name], rows["sd"]))
        for name in ("mean", "sd", "lower", "upper")
    )
    shown = rows[["parameter"]].assign(mean=mean, SD=sd)
    shown[f"{fit.interval * 100:g}% interval"] = list(map("{} to {}".format, lower, upper))
    if fit.method == "mcmc":
        shown["ESS"] = rows[["ess_bulk", "ess_tail"]].min(axis=1)
        shown["R-hat"] = rows["r_hat"].map("{:.3f}".format, na_action="ignore")
    return table(shown, 1)


def participants(fit: Fit) -> Table:
    """A row for each participant, with the mean and the interval of each score or parameter."""
    rows, keys = fit.participants(), ["cohort", "participant"]
    names = list(fit.model.scores or rows["parameter"].unique())[:MOST_COLUMNS]
    shown = rows[keys].drop_duplicates().reset_index(drop=True)
    for name in names:
        mine = rows[rows["parameter"] == name].head(MOST_ROWS).reset_index(drop=True)
        ends = [map(_as_precise_as, mine[x], mine["sd"]) for x in ("mean", "lower", "upper")]
        shown[spoken(name)] = pd.Series(map("{} ({} to {})".format, *ends))
    return table(shown, len(keys))


def scaling(fit: Fit) -> Table:
    """The centre and the spread of each standardised column."""
    rows = [(spoken(name), *scale) for name, scale in fit.scaling.items()]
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
