"""Figures of a predictive check, for outcomes that count each answer to a stimulus."""

import numpy as np
import pandas as pd

from cogfit.plots import style
from cogfit.plots.checks import Cohorts, chosen, cohort_name
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.workflow.checks import Check

MOST_PANELS = 12


def _shown(table: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, str]:
    """A row for each key, and its words: the first of two answers, or else the likeliest."""
    answers = table["response"].unique()
    if len(answers) == 2:
        return table[table["response"] == answers[0]], f"share of {label(answers[0])} answers"
    likeliest = table.groupby(keys, sort=False)["predicted"].idxmax()
    return table.loc[likeliest], "share of the likeliest answer"


def _items(table: pd.DataFrame) -> list[str]:
    """The columns that name what was answered."""
    return list(table.loc[:, :"response"].columns.drop(["cohort", "participant"], "ignore")[:-1])


@plot("Real and predicted answers to each stimulus")
def answers_by_stimulus(check: Check, cohorts: Cohorts = None) -> Figure:
    """Summed over participants. Bars are the interval of the simulated data, so they hold the
    noise of new trials too.

    ``cohorts`` names those to show. By default they are the first five.
    """
    table, note = chosen(check.table("by_item"), cohorts)
    items = _items(table)
    table, words = _shown(table, ["cohort", *items])
    groups = table.groupby("cohort", sort=False)
    figure, axes = panels(len(groups), 1, 2.4)
    for ax, (cohort, rows) in zip(axes, groups, strict=True):
        rows = rows.sort_values("predicted") if len(rows) > 60 else rows
        x, band = 1 + np.arange(len(rows)), rows[["predicted", "lower", "upper"]].to_numpy().T
        size = np.clip(200 / len(rows), 1.5, 5)
        look = {"color": style.BLUE, "linewidth": size / 2.5, "markersize": size}
        style.intervals(ax, x, *band, label="predicted", **look)
        ax.plot(x, rows["observed"], "x", color=style.INK, markersize=size + 1, label="real")
        ax.set(ylim=(0, 1), ylabel=words, title=cohort_name(cohort) if len(groups) > 1 else "")
        ticks = rows[items].agg(" ".join, axis=1)
        ticks = ticks + ": " + rows["response"] if "likeliest" in words else ticks
        style.label_ranks(ax, ticks.to_numpy(), items[0] + ": answer" * ("likeliest" in words))
    style.legend(figure, note)
    return figure


@plot("Real and predicted answers of single participants")
def answers_by_participant(check: Check, most: int = MOST_PANELS) -> Figure:
    """A point for each stimulus, with the interval of the simulated data. The participants run
    from the lowest RMSD to the highest; of many, an even selection is shown.

    ``most`` is the number of participants to show.
    """
    people, table = check.table("rmsd"), check.table("by_participant")
    people = people.assign(name=style.names(people)).sort_values("rmsd")
    people = people.iloc[np.unique(np.linspace(0, len(people) - 1, max(most, 1)).round())]
    keys = ["cohort", "participant"]
    table, words = _shown(table.merge(people[keys]), keys + _items(table))
    figure, axes = panels(len(people), 4, 1.55)
    for ax, (_, person) in zip(axes, people.iterrows(), strict=True):
        rows = table[(table[keys] == person[keys]).all(axis=1)]
        ax.vlines(rows["predicted"], rows["lower"], rows["upper"], style.SKY, linewidth=1)
        ax.plot([0, 1], [0, 1], **style.GUIDE)
        ax.plot(rows["predicted"], rows["observed"], "o", color=style.INK, markersize=2.5)
        ax.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        ax.set_title(f"{person['name']}: RMSD {person['rmsd']:.2f}", fontsize=8)
    figure.supxlabel(f"predicted {words}", fontsize="medium")
    figure.supylabel("real", fontsize="medium")
    return figure


@plot("Each participant's RMSD, beside noise")
def rmsd(check: Check) -> Figure:
    """Bars are the RMSD that the noise of so few trials would give, were the model right. A cross
    far above its bar is a participant whom the model does not describe."""
    table = check.table("rmsd").sort_values("rmsd")
    x, band = 1 + np.arange(len(table)), table[["noise_rmsd", "noise_lower", "noise_upper"]]
    figure, (ax,) = panels(1, 1, 2.5)
    size = np.clip(200 / len(table), 1, 4)
    look = {"color": style.SKY, "linewidth": size / 2.5, "markersize": size}
    style.intervals(ax, x, *band.to_numpy().T, label="noise alone", **look)
    ax.plot(x, table["rmsd"], "x", color=style.INK, markersize=size + 1, label="real")
    ax.set(ylabel="RMSD", ylim=(0, None))
    style.label_ranks(ax, style.names(table), "participant")
    style.legend(figure)
    return figure
