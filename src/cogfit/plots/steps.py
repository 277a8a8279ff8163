"""Figures of cross-validation and of recovery."""

from collections.abc import Sequence

import numpy as np

from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.settings import one_of
from cogfit.words import spoken
from cogfit.workflow.comparison import CLEAR, Comparison
from cogfit.workflow.leave_out import Loo
from cogfit.workflow.recovery import Recovery

MOST_POINTS = 3000
MOST_PANELS = 36


@plot("The reliability of each left-out estimate")
def pareto_k(loo: Loo) -> Figure:
    """Pareto k, after any second attempt. Beyond the dashed line an estimate is unreliable, unless
    it was made by an exact refit. Values beyond the axis are counted at its ends."""
    table = loo.table("pointwise")
    groups = table["pareto_k"].clip(-0.5, 1.5).groupby(table["outcome"], sort=False)
    figure, (ax,) = panels(1, 1, 1.9)
    for (outcome, k), colour in zip(groups, style.COLOURS, strict=False):
        counts, edges = np.histogram(k, 40, (-0.5, 1.5))
        ax.stairs(counts, edges, color=colour, linewidth=1.2, label=spoken(outcome))
    ax.axvline(loo.k_limit, **style.GUIDE)
    ax.set(xlabel="Pareto k", ylabel="estimates", yscale="log", ylim=(0.7, None))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.minorticks_off()
    style.legend(figure)
    return figure


@plot("How well each fit predicts")
def elpd_differences(comparison: Comparison) -> Figure:
    """Each fit's elpd less the best one's, with two standard errors of that difference."""
    groups = comparison.summary().groupby("outcome", sort=False)
    figure, axes = panels(len(groups), 1, 0.6 + 0.25 * len(comparison.loos))
    for ax, (outcome, rows) in zip(axes, groups, strict=True):
        places, errors = -np.arange(len(rows)), CLEAR[0] * rows["difference_se"]
        ax.errorbar(rows["difference"], places, xerr=errors, fmt="o", color=style.BLUE)
        ax.axvline(0, **style.GUIDE)
        ax.set_yticks(places, rows["fit"].map(label))
        ax.set(title=spoken(outcome), ylim=(0.4 - len(rows), 0.6))
    axes[-1].set_xlabel("elpd, less the best")
    return figure


@plot("True against recovered values")
def true_against_recovered(recovery: Recovery, parameters: Sequence[str] | None = None) -> Figure:
    """A point for each replicate and participant. Points whose interval misses the truth are red.

    ``parameters`` names those to show. By default they are the first 36, participants' first.
    """
    summary = recovery.summary().sort_values("level", kind="stable").set_index("parameter")
    if parameters is None:
        parameters = summary.index[:MOST_PANELS]
    names = [parameters] if isinstance(parameters, str) else parameters
    groups = recovery.table("estimates").groupby("parameter")
    figure, axes = panels(len(names), 4 if len(names) > 4 else 2, 1.7 if len(names) > 4 else 2.8)
    for ax, name in zip(axes, names, strict=True):
        rows = groups.get_group(one_of("parameter", name, summary.index))
        rows = rows.sample(min(len(rows), MOST_POINTS), random_state=0)
        figures = summary.loc[name, ["correlation", "coverage"]].dropna()
        inside = rows["truth"].between(rows["lower"], rows["upper"]) | ("coverage" not in figures)
        look = {"mew": 0, "alpha": np.clip(300 / len(rows), 0.25, 0.8), "rasterized": True}
        for which, colour in [(inside, style.BLUE), (~inside, style.RED)]:
            ax.plot(rows["truth"][which], rows["mean"][which], ".", color=colour, ms=5, **look)
        ax.update_datalim(rows[["mean", "truth"]].to_numpy())
        ax.axline((rows["truth"].median(),) * 2, slope=1, **style.GUIDE)
        words = {"correlation": "r {:.2f}", "coverage": "covered {:.0%}"}
        told = ", ".join(words[key].format(value) for key, value in figures.items())
        ax.set_title(f"{label(name)}\n{told}", fontsize=7.5)
    figure.supxlabel("true value", fontsize="medium")
    figure.supylabel("posterior mean", fontsize="medium")
    return figure
