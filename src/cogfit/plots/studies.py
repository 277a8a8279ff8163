"""Figures of calibration, of model recovery and of plans."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.special import bdtrik

from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.words import spoken
from cogfit.workflow.calibration import RANKS, Calibration, cumulative_counts
from cogfit.workflow.planning import POWER, Plan
from cogfit.workflow.reliability import ENOUGH

if TYPE_CHECKING:
    from cogfit.workflow.confusion import Confusion

MOST_PANELS = 40
BINS = 10


def _each_quantity(
    calibration: Calibration,
) -> tuple[Figure, Iterator[tuple[Axes, np.ndarray, str]]]:
    """The log likelihood comes first, and then any that failed."""
    summary, ranks = calibration.summary(), calibration.table("ranks").groupby("parameter")["rank"]
    rows = summary.iloc[[-1, *summary["passed"][:-1].argsort(kind="stable")]].head(MOST_PANELS)
    figure, axes = panels(len(rows), 4 if len(rows) > 6 else 3, 1.2 if len(rows) > 6 else 1.7)
    for ax, name in zip(axes, rows["parameter"], strict=True):
        ax.set_title(label(name, 28), fontsize=7.5)
        ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    figure.supxlabel("the truth's rank among the draws", fontsize="medium")
    each = (ranks.get_group(name).to_numpy() for name in rows["parameter"])
    return figure, zip(axes, each, np.where(rows["passed"], style.BLUE, style.RED), strict=True)


@plot("The truth's rank among the draws")
def rank_histograms(calibration: Calibration) -> Figure:
    """These should be flat, with 99% of bars ending in the band. A U means draws that are too
    narrow, and a slope means bias. Red ones failed."""
    figure, quantities = _each_quantity(calibration)
    for ax, ranks, colour in quantities:
        ax.axhspan(
            *bdtrik([0.005, 0.995], len(ranks), 1 / BINS) + 0.5, color="#dddddd", linewidth=0
        )
        counts = np.bincount(ranks * BINS // RANKS, minlength=BINS)
        ax.stairs(counts, np.linspace(0, 1, BINS + 1), fill=True, color=colour, alpha=0.65)
    figure.supylabel("replicates", fontsize="medium")
    return figure


@plot("The ranks' departure from uniform")
def rank_ecdfs(calibration: Calibration) -> Figure:
    """The share of ranks up to each point, less what it should be. A quantity fails, and is red,
    if its line leaves the band anywhere."""
    (figure, quantities), band = _each_quantity(calibration), calibration.band()
    x = np.arange(1, RANKS) / RANKS
    for ax, ranks, colour in quantities:
        ax.fill_between(x, *(band / len(ranks) - x), color="#dddddd", linewidth=0)
        ax.plot(x, cumulative_counts(ranks[None])[0] / len(ranks) - x, color=colour)
    figure.supylabel("ECDF, less uniform", fontsize="medium")
    return figure


@plot("Which model is picked")
def confusion_matrix(confusion: Confusion) -> Figure:
    """For data from each model, how often each predicts best. The diagonal should be high."""
    matrix = confusion.table("confusion").set_index("simulated_by")
    figure, (ax,) = panels(1, 1, 1.2 + 0.7 * len(matrix))
    ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(matrix.to_numpy()):
        colour = "white" if share > 0.55 else style.INK
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, size=11)
    ax.set_xticks(range(matrix.shape[1]), map(style.short, matrix.columns))
    ax.set_yticks(range(len(matrix)), map(style.short, matrix.index))
    ax.set(xlabel="picked", ylabel="simulated by")
    return figure


def _curves(plan: Plan, measure: str, along: str, guide: float | None) -> Figure:
    table = plan.summary().dropna(subset=measure)
    other = "trials" if along == "participants" else "participants"
    along, other = (other, along) if table[along].nunique() == 1 else (along, other)
    groups, colours = list(table.groupby("parameter", sort=False))[:12], style.colours(table[other])
    figure, axes = panels(len(groups), 3 if len(groups) > 4 else 2, 2.0 if len(groups) > 2 else 2.8)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        for size, line in rows.groupby(other):
            look: dict[str, Any] = {"color": colours[size], "label": f"{size:,}", "elinewidth": 0.8}
            ax.errorbar(line[along], line[measure], line[f"{measure}_se"], fmt="o-", **look)
        ax.set(title=label(spoken(name)), xlabel=along, ylabel=measure, xticks=rows[along].unique())
        ax.set_ylim(0, 1.02 if guide else None)
        if guide:
            ax.axhline(guide, **style.GUIDE)
        if measure == "power":
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(figure, other)
    return figure


@plot("Power")
def power_curves(plan: Plan) -> Figure:
    """The share of studies whose interval excludes no effect, with its Monte Carlo error."""
    return _curves(plan, "power", "participants", POWER)


@plot("The width of the intervals")
def width_curves(plan: Plan) -> Figure:
    """On average over studies and participants, with its Monte Carlo error."""
    return _curves(plan, "width", "participants", None)


@plot("Reliability")
def reliability_curves(plan: Plan) -> Figure:
    """The squared correlation of estimates and true values, with its Monte Carlo error."""
    return _curves(plan, "reliability", "trials", ENOUGH)
