"""Figures of reliability, of new participants' scores and of outside measures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.words import base_name, spoken
from cogfit.workflow.reliability import ENOUGH, Reliability

if TYPE_CHECKING:
    from cogfit.workflow.relation import Relation
    from cogfit.workflow.scoring import Scores

MOST_ROWS = 30
MOST_PANELS = 12


def _named(rows: pd.DataFrame) -> pd.Series:
    return (
        rows["parameter"].map(spoken) + (", " + rows["level"]).where(rows["level"] != "", "")
    ).map(label)


@plot("How well each quantity ranks individuals")
def reliabilities(reliability: Reliability) -> Figure:
    """Each kind of reliability with its interval. To the left of the dashed line, a quantity is
    too noisy to rank individuals."""
    rows = reliability.summary().head(MOST_ROWS)
    kinds = {"model": ("reliability", "lower", "upper")} | {
        name.replace("_", "-"): (name, f"{name}_lower", f"{name}_upper")
        for name in ("split_half", "test_retest")
        if name in rows and rows[name].notna().any()
    }
    figure, (ax,) = panels(1, 1, 0.6 + 0.3 * len(rows))
    for shift, (kind, names), colour in zip(range(3), kinds.items(), style.COLOURS, strict=False):
        places, (middle, lower, upper) = -rows.index - 0.22 * shift, (rows[x] for x in names)
        ax.hlines(places, lower, upper, color=colour, linewidth=1)
        ax.plot(middle.clip(lower=-0.2), places, "o", color=colour, label=kind, clip_on=False)
    ax.axvline(ENOUGH, **style.GUIDE)
    ax.set_yticks(-rows.index - 0.11 * (len(kinds) - 1), _named(rows))
    ax.set(xlabel="reliability", xlim=(-0.2, 1), xticks=np.linspace(0, 1, 6))
    style.legend(figure)
    return figure


@plot("Where each participant stands in the norm")
def percentiles(scores: Scores) -> Figure:
    """Each one's percentile with its interval, in order. A long bar is a score that says little."""
    table = scores.participants().dropna(subset="percentile")
    main = table[table["parameter"].map(base_name).isin(scores.norm.model.scores)]
    groups = list((main if len(main) else table).groupby("parameter", sort=False))[:MOST_PANELS]
    figure, axes = panels(len(groups), 2, 2.1)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        rows = rows.sort_values("percentile")
        ends = rows["percentile"], rows["percentile_lower"], rows["percentile_upper"]
        style.intervals(ax, 1 + np.arange(len(rows)), *ends, color=style.BLUE)
        ax.axhline(50, **style.GUIDE)
        ax.set(title=label(spoken(name)), ylabel="percentile", ylim=(0, 100))
        style.label_ranks(ax, style.names(rows), "participant", 24)
    return figure


@plot("An outside measure against each score")
def outside_measure(relation: Relation) -> Figure:
    """Each score with its interval. The line is for the true scores, and the band is the interval
    of its slope."""
    summary, points = relation.summary().head(MOST_PANELS), relation.table("participants")
    groups = points.groupby(["parameter", "level"])
    figure, axes = panels(len(summary), 2, 2.4)
    for ax, row, name in zip(axes, summary.itertuples(), _named(summary), strict=True):
        rows = groups.get_group((row.parameter, row.level))
        ax.hlines(
            rows["measure"], rows["lower"], rows["upper"], color=style.GREY, lw=0.5, alpha=0.6
        )
        ax.plot(rows["mean"], rows["measure"], "o", color=style.BLUE, ms=2.5)
        ax.set_ylim(ax.get_ylim())
        middle = rows["mean"].mean()
        x = np.array([rows["lower"].min(), middle, rows["upper"].max()])
        line, *ends = (
            rows["measure"].mean() + b * (x - middle) for b in (row.slope, row.lower, row.upper)
        )
        ax.fill_between(x, *ends, color=style.RED, alpha=0.15, linewidth=0)
        ax.plot(x, line, color=style.RED)
        ax.set(xlabel=name, ylabel=label(relation.measure), title=f"r = {row.correlation:z.2f}")
    return figure
