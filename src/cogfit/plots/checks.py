"""Figures of a predictive check, for outcomes that are one number on each trial.

Each takes ``cohorts``, the names of those to show. By default they are the first five.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.settings import one_of
from cogfit.words import spoken
from cogfit.workflow.checks import Check
from cogfit.workflow.replicas import EVERYBODY

MOST_COHORTS = 5
FEWEST_TRIALS = 0.005
"""A bin with a smaller share of its cohort's trials would swamp the scale with its noise."""

type Cohorts = Sequence[str] | None


def chosen(table: pd.DataFrame, cohorts: Cohorts) -> tuple[pd.DataFrame, str | None]:
    """The rows for everybody and for some cohorts, and a note if others are left out."""
    present = list(table["cohort"].unique())
    if cohorts is not None and len(present) > 1:
        names = [cohorts] if isinstance(cohorts, str) else cohorts
        return table[table["cohort"].isin([one_of("cohort", c, present) for c in names])], None
    others = len(present) - 1
    note = f"The first {MOST_COHORTS} of {others} cohorts" if others > MOST_COHORTS else None
    return table[table["cohort"].isin(present[: 1 + MOST_COHORTS])], note


def cohort_name(cohort: object) -> str:
    return "everybody" if cohort == EVERYBODY else label(cohort)


def _by_cohort(
    table: pd.DataFrame, cohorts: Cohorts, draw: Callable[[Axes, pd.DataFrame, str], None]
) -> Figure:
    """A panel for each outcome and cohort."""
    table, note = chosen(table, cohorts)
    groups = table.groupby(["outcome", "cohort"], sort=False)
    figure, axes = panels(len(groups), 2 if table["cohort"].nunique() == 4 else 3, 1.9)
    for ax, ((outcome, cohort), rows) in zip(axes, groups, strict=True):
        draw(ax, rows, spoken(outcome))
        ax.set_title(cohort_name(cohort))
    style.legend(figure, note)
    return figure


def _overlaid(
    table: pd.DataFrame,
    cohorts: Cohorts,
    keys: list[str],
    height: float,
    draw: Callable[[Axes, pd.DataFrame, dict[str, str]], None],
) -> Figure:
    """A panel for each value of the keys, in which each cohort has a colour."""
    table, note = chosen(table, cohorts)
    shades = {**style.colours(table["cohort"][table["cohort"] != EVERYBODY]), EVERYBODY: style.INK}
    groups = table.groupby(keys, sort=False)
    figure, axes = panels(len(groups), min(table[keys[-1]].nunique(), 4), height)
    for ax, (_, rows) in zip(axes, groups, strict=True):
        for cohort, mine in reversed(list(rows.groupby("cohort", sort=False))):
            draw(ax, mine, {"color": shades[cohort], "label": cohort_name(cohort)})
    style.legend(figure, note)
    return figure


def _well_filled(table: pd.DataFrame) -> pd.DataFrame:
    totals = table.groupby(["outcome", "cohort", "predictor"])["trials"].transform("sum")
    return table[table["trials"] >= FEWEST_TRIALS * totals]


def _along_predictor(ax: Axes, rows: pd.DataFrame, ylabel: str) -> None:
    ax.set_xlabel(spoken(rows["predictor"].iloc[0]))
    if (place := ax.get_subplotspec()) and place.is_first_col():
        ax.set_ylabel(ylabel)


@plot("Real and simulated distributions")
def histograms(check: Check, cohorts: Cohorts = None) -> Figure:
    """Bars are the real values. The line and its band are the simulations' median and interval."""

    def draw(ax: Axes, rows: pd.DataFrame, outcome: str) -> None:
        edges = np.append(rows["from"], rows["to"].iloc[-1])
        ax.stairs(rows["observed"], edges, fill=True, color="#c8c8c8", label="real")
        band = {"baseline": rows["lower"].to_numpy(), "fill": True, "alpha": 0.3}
        ax.stairs(rows["upper"], edges, color=style.BLUE, **band)
        ax.stairs(rows["predicted"], edges, color=style.BLUE, linewidth=1.2, label="simulated")
        ax.set(xlabel=outcome, ylabel="share of trials", ylim=(0, None))

    return _by_cohort(check.table("histogram"), cohorts, draw)


@plot("Real against simulated quantiles")
def quantile_quantile(check: Check, cohorts: Cohorts = None) -> Figure:
    """If the model has the right shape, the dashed line runs through the band of each colour."""

    def draw(ax: Axes, rows: pd.DataFrame, look: dict) -> None:
        band = {"color": look["color"], "alpha": 0.2, "linewidth": 0}
        ax.fill_betweenx(rows["observed"], rows["lower"], rows["upper"], **band)
        ax.plot(rows["predicted"], rows["observed"], "o", markersize=2.5, **look)
        ax.axline((rows["observed"].median(),) * 2, slope=1, **style.GUIDE)
        ax.set(title=spoken(rows["outcome"].iloc[0]), xlabel="simulated", ylabel="real")

    return _overlaid(check.table("quantiles"), cohorts, ["outcome"], 2.8, draw)


@plot("Events by trial")
def by_trial(check: Check, cohorts: Cohorts = None) -> Figure:
    """The real rate on each trial, among those that were seen, against the simulations' median and
    interval."""

    def draw(ax: Axes, rows: pd.DataFrame, outcome: str) -> None:
        trial = rows["value"]
        ax.fill_between(trial, rows["lower"], rows["upper"], color=style.BLUE, alpha=0.25, lw=0)
        ax.plot(trial, rows["predicted"], color=style.BLUE, label="simulated")
        ax.plot(trial, rows["observed"], "o", color=style.INK, label="real")
        ax.set(xlabel="trial", ylabel=f"{outcome}, mean")

    return _by_cohort(check.events_by_trial(), cohorts, draw)


@plot("Residuals along each predictor")
def residuals(check: Check, cohorts: Cohorts = None) -> Figure:
    """The real mean less the simulated one, in bins of each predictor. If the model is right, each
    line stays mostly within the band of its colour."""

    def draw(ax: Axes, rows: pd.DataFrame, look: dict) -> None:
        band = (rows[end] - rows["predicted"] for end in ("lower", "upper"))
        ax.fill_between(rows["value"], *band, color=look["color"], alpha=0.13, linewidth=0)
        ax.plot(rows["value"], rows["residual"], ".-", linewidth=0.9, **look)
        _along_predictor(ax, rows, spoken(rows["outcome"].iloc[0]))

    table = _well_filled(check.table("trends"))
    return _overlaid(table, cohorts, ["outcome", "predictor"], 1.6, draw)


@plot("Missing values along each predictor")
def missingness(check: Check, cohorts: Cohorts = None) -> Figure:
    """The share of trials with no value. The fit takes the gaps as given, which is safe if they
    depend on the predictors and not on the value that is missing."""

    def draw(ax: Axes, rows: pd.DataFrame, look: dict) -> None:
        ax.plot(rows["value"], rows["missing"], ".-", linewidth=0.9, **look)
        ax.set_ylim(0, 1.08 * table["missing"].max() or 1)
        _along_predictor(ax, rows, rows["outcome"].iloc[0])

    # Outcomes with the same gaps share a row of panels.
    table = _well_filled(check.table("missingness"))
    gaps = table.groupby("outcome", sort=False)["missing"].agg(tuple)
    alike = gaps.index.to_series().map(spoken).groupby(gaps.factorize()[0]).transform(",\n".join)
    table = table.assign(outcome=table["outcome"].map(alike.drop_duplicates())).dropna()
    return _overlaid(table, cohorts, ["outcome", "predictor"], 1.6, draw)
