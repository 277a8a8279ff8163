"""Figures of how the inference went."""

import numpy as np

from cogfit.engine.verdict import TOLERANCE, approximation_errors
from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.results.fit import Fit
from cogfit.results.tree import engine_order

RANK_BINS = 20
MOST_POINTS = 500
MOST_PATHS = 200


@plot("Traces and ranks of the worst-sampled parameters")
def traces(fit: Fit, count: int = 3) -> Figure:
    """The parameter with the largest R-hat, and those with the fewest effective draws. Each colour
    is a chain. Chains that agree overlap on the left, and are flat on the right.

    ``count`` is the number of parameters.
    """
    table = fit.elements.reset_index(names="name")
    table["ess"] = table[["ess_bulk", "ess_tail"]].min(axis=1)
    table = table[table["sd"] > 0] if table["sd"].any() else table
    distinct = table.drop_duplicates(["person", "ess"])  # A derived quantity repeats its source.
    worst = [table["r_hat"].fillna(np.inf).idxmax(), *distinct.nsmallest(count, "ess").index]
    worst = list(dict.fromkeys(worst))[:count]
    arrays = [x.to_numpy() for x in engine_order(fit.tree["posterior"].to_dataset())]
    starts = np.cumsum([0, *(x[0, 0].size for x in arrays)])
    figure, axes = panels(2 * len(worst), 2, 1.45)
    for index, trace, ranks in zip(worst, axes[::2], axes[1::2], strict=True):
        array = arrays[at := starts.searchsorted(index, "right") - 1]
        chains = array[:, :, *np.unravel_index(index - starts[at], array.shape[2:])]
        # Ties, as in a membership, are broken at random so that agreement still looks flat.
        order = np.lexsort([np.random.default_rng(0).random(chains.size), chains.ravel()])
        shares = order.argsort() / chains.size
        draws = np.arange(0, chains.shape[1], 1 + chains.shape[1] // (MOST_POINTS + 1))
        for chain, colour in style.colours(range(len(chains))).items():
            trace.plot(draws, chains[chain, draws], color=colour, linewidth=0.4, alpha=0.7)
            mine = shares.reshape(chains.shape)[chain]
            ranks.stairs(*np.histogram(mine, RANK_BINS, (0, 1), density=True), color=colour)
        row = table.loc[index]
        whose = f" of {label(row['participant'])}" if row["person"] >= 0 else ""
        cohort = f" in {label(row['cohort'])}" if whose and table["cohort"].nunique() > 2 else ""
        trace.set_title(label(row["parameter"]) + whose + cohort, loc="left")
        ranks.set_title(f"R-hat {row['r_hat']:.3f}, ESS {row['ess']:,.0f}", loc="left")
    axes[-2].set_xlabel("draw")
    axes[-1].set_xlabel("rank among all chains")
    return figure


@plot("How ADVI converged, and how close it came")
def advi_paths(fit: Fit) -> Figure:
    """The ELBO should level off, and each mean and SD settle in the band, which is the tolerance
    around a brief exact run. Shared parameters are blue, and the worst of the others grey."""
    record = fit.tree["advi"].to_dataset()
    steps, scale = record["step"], record["exact_sd"].where(record["exact_sd"] > 0)
    errors = approximation_errors(fit.elements, record)[["mean", "sd"]].abs().max(axis=1)
    shared = (fit.elements["person"] < 0).to_numpy()
    others = np.flatnonzero(~shared)[np.argsort(-errors[~shared].to_numpy())[:MOST_PATHS]]
    figure, (elbo, *axes) = panels(3, 3, 2.4)
    elbo.plot(steps, record["elbo"], ".-", color=style.INK)
    late = record["elbo"].to_numpy()[len(steps) // 4 :]
    if (span := np.ptp(late)) > 0 and np.isfinite(span):
        elbo.set_ylim(late.min() - 3 * span, late.max() + span)
    elbo.set(xlabel="step", ylabel="ELBO")
    paths = {
        "error of the mean, in SDs": ((record["mean"] - record["exact_mean"]) / scale, 0),
        "SD, over the exact SD": (record["sd"] / scale, 1),
    }
    for ax, (text, (path, right)) in zip(axes, paths.items(), strict=True):
        ax.axhspan(right - TOLERANCE, right + TOLERANCE, color=style.GREEN, alpha=0.15, linewidth=0)
        for which, colour, width in [(others, style.GREY, 0.3), (shared, style.BLUE, 0.7)]:
            lines = np.pad(path.to_numpy()[:, which], ((0, 1), (0, 0)), constant_values=np.nan)
            x = np.resize(np.append(steps, np.nan), lines.size)
            ax.plot(x, lines.T.ravel(), color=colour, linewidth=width)
        reach = 1.2 * np.nanmax(np.append(np.abs(path[-1] - right), 2 * TOLERANCE))
        ax.set(xlabel="step", ylabel=text, ylim=(max(right - reach, -reach * (not right)), None))
        ax.set_ylim(top=right + reach)
    return figure
