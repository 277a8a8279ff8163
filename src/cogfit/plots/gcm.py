"""Figures of a GCM fit. Where there are over two dimensions, they show those most attended to."""

import numpy as np
import pandas as pd

from cogfit.data.choices import categories
from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.result import Fit
from cogfit.settings import one_of

MOST_NAMED = 60
MARKERS = "os^Dv"


def _attended(fit: Fit) -> pd.Series:
    """The mean attention to the two dimensions that are shown."""
    attention = fit.tree["posterior"]["attention"]
    weights = attention.mean([dim for dim in attention.dims if dim != "dimension"]).to_series()
    return weights if len(weights) == 2 else weights.nlargest(2)


def _rows(fit: Fit, parameter: str) -> pd.DataFrame:
    table = fit.participants()
    return table[table["parameter"] == parameter].reset_index(drop=True)


@plot("The category structure")
def category_structure(fit: Fit) -> Figure:
    """The stimuli as given, and with each dimension stretched by the mean attention to it."""
    stimuli, weights = fit.data.tables["stimuli"], _attended(fit)
    labels = categories(stimuli)
    figure, axes = panels(2, 2, 3.0)
    stretches = {"As given": 1, "As attended": 2 * weights / weights.sum()}
    spaces = {title: stimuli[weights.index] * by for title, by in stretches.items()}
    for ax, (title, space) in zip(axes, spaces.items(), strict=True):
        points = space.to_numpy()
        for k, (category, colour) in enumerate([*style.colours(labels).items(), ("", style.GREY)]):
            if (mine := (stimuli["category"] == category).to_numpy()).any():
                text = f"category {label(category)}" if category else "transfer"
                marker = MARKERS[k % len(MARKERS)] if category else "x"
                size = 7 if len(points) <= MOST_NAMED else 3.5
                ax.plot(*points[mine].T, marker, color=colour, markersize=size, label=text)
        if len(points) <= MOST_NAMED:
            for name, point in zip(stimuli["stimulus"], points, strict=True):
                style.annotate(ax, name, point)
        both = np.vstack(list(spaces.values()))
        margin = 0.08 * np.ptp(both, axis=0).max()
        ax.update_datalim([both.min(axis=0) - margin, both.max(axis=0) + margin])
        ax.set_aspect("equal", "datalim")
        ax.set(title=title, xlabel=label(weights.index[0]), ylabel=label(weights.index[1]))
    style.legend(figure)
    return figure


@plot("The posterior of sensitivity and attention")
def joint_posterior(fit: Fit, participant: str | None = None) -> Figure:
    """Draws of both together, and of each alone. Where participants have their own values, these
    are of the participants' average.

    With ``participant``, named as in ``fit.tree``, they are that person's.
    """
    posterior, dimension = fit.tree["posterior"].to_dataset(), _attended(fit).index[0]
    posterior, whose = posterior[["attention", "sensitivity"]].sel(dimension=dimension), ""
    if participant is not None:
        people = posterior.get_index("participant") if "participant" in posterior.dims else []
        posterior = posterior.sel(participant=one_of("participant", str(participant), people))
    elif "participant" in posterior.dims:
        posterior, whose = posterior.mean("participant"), "mean "
    x, y = (posterior[name].to_numpy().ravel() for name in ("attention", "sensitivity"))
    texts = f"{whose}attention to {label(dimension)}", f"{whose}sensitivity"
    figure, (joint, *margins) = panels(3, 3, 2.2)
    step = 1 + len(x) // 8000
    joint.plot(x[::step], y[::step], ".", color=style.BLUE, alpha=0.15, mew=0, rasterized=True)
    joint.set(xlabel=texts[0], ylabel=texts[1])
    for ax, values, text in zip(margins, (x, y), texts, strict=True):
        ax.stairs(*np.histogram(values, 40, density=True), fill=True, color=style.BLUE)
        ax.set(xlabel=text, ylabel="density")
    return figure


@plot("Each participant's sensitivity and attention")
def sensitivity_against_attention(fit: Fit) -> Figure:
    """Posterior means, with each interval as a faint line."""
    dimension = _attended(fit).index[0]
    x, y = _rows(fit, f"attention[{dimension}]"), _rows(fit, "sensitivity")
    figure, (ax,) = panels(1, 1, 4.0)
    faint: dict = {"color": style.BLUE, "linewidth": 0.7, "alpha": min(0.25, 0.03 + 10 / len(x))}
    ax.hlines(y["mean"], x["lower"], x["upper"], **faint)
    ax.vlines(x["mean"], y["lower"], y["upper"], **faint)
    ax.plot(x["mean"], y["mean"], "o", color=style.BLUE)
    if len(x) <= MOST_NAMED:
        for name, point in zip(style.names(x), np.c_[x["mean"], y["mean"]], strict=True):
            style.annotate(ax, name, point)
    ax.set(xlabel=f"attention to {label(dimension)}", ylabel="sensitivity")
    ax.set(xlim=(0, 1), ylim=(0, None))
    return figure


@plot("Attention by group")
def attention_by_group(fit: Fit) -> Figure:
    """The draws of all participants, coloured by the group that each is likeliest to belong to.
    Ticks mark their posterior means."""
    posterior, dimension = fit.tree["posterior"], _attended(fit).index[0]
    draws = posterior["attention"].sel(dimension=dimension).to_numpy()
    likeliest = posterior["group"].mean(["chain", "draw"]).idxmax("level").to_numpy()
    figure, (ax,) = panels(1, 1, 2.3)
    for level, colour in style.colours(posterior["level"].to_numpy().tolist()).items():
        mine = draws[..., likeliest == level]
        counts, edges = np.histogram(mine, 40, (0, 1))
        text = f"{level}: {mine.shape[-1]} of {len(likeliest)}"
        ax.stairs(
            counts / draws[..., 0].size, edges, fill=True, color=colour, alpha=0.5, label=text
        )
        ax.plot(mine.mean(axis=(0, 1)), np.zeros(mine.shape[-1]), "|", color=colour, markersize=16)
    ax.set(xlabel=f"attention to {label(dimension)}", ylabel="participants", xlim=(0, 1))
    style.legend(figure)
    return figure


@plot("Who belongs to which group")
def memberships(fit: Fit) -> Figure:
    """Each participant's probability of belonging to each group."""
    chances = fit.tree["posterior"]["group"].mean(["chain", "draw"]).to_pandas()
    chances = chances.sort_values(list(chances.columns), ascending=False)
    figure, (ax,) = panels(1, 1, 2.4)
    edges, tops = 0.5 + np.arange(len(chances) + 1), chances.cumsum(axis=1)
    for level, colour in style.colours(list(chances.columns)).items():
        below = (tops[level] - chances[level]).to_numpy()
        ax.stairs(tops[level], edges, baseline=below, fill=True, color=colour, label=level)
    ax.vlines(edges if len(chances) <= MOST_NAMED else [], 0, 1, "white")
    ax.set(ylabel="probability", ylim=(0, 1))
    style.label_ranks(ax, chances.index.to_numpy(), "participant")
    style.legend(figure)
    return figure
