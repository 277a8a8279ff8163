"""Figures of a GCM fit. Where there are over two dimensions, they show those most attended to."""

import itertools

import numpy as np
import pandas as pd

from cogfit.data.stimuli import categories, design_columns
from cogfit.engine.diagnostics import estimates
from cogfit.families.gcm.results import average
from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.results.fit import Fit
from cogfit.settings import one_of

MOST_NAMED = 60
MOST_POINTS = 30
MARKERS = "os^Dv"


def _attended(fit: Fit) -> pd.Series:
    """The mean attention to the two dimensions that are shown."""
    posterior, prepared = fit.tree["posterior"].to_dataset(), fit.itemised
    weights = pd.Series(prepared.constants.get("attention"), prepared.axes["attention"].labels)
    if "attention" in posterior:
        weights = average(posterior, "attention").mean(["chain", "draw"]).to_series()
    return weights if len(weights) <= 2 else weights.nlargest(2)


def _ordering(fit: Fit) -> str:
    """The dimension that names the groups."""
    return getattr(fit.model, "order_by", None) or fit.itemised.axes["attention"].labels[0]


def _rows(fit: Fit, name: str, **label: str) -> pd.DataFrame:
    """Each participant's estimates of a parameter."""
    draws = fit.tree["posterior"][name].sel(label).to_numpy()
    return estimates(draws.reshape(-1, draws.shape[-1]), fit.interval)


@plot("The category structure")
def category_structure(fit: Fit) -> Figure:
    """The stimuli as given. A single design is also shown with each dimension stretched by the mean
    attention to it; of several, the first six are shown."""
    stimuli, weights = fit.data.tables["stimuli"], _attended(fit)
    if designs := design_columns(stimuli):
        groups = itertools.islice(stimuli.groupby(designs, sort=False), 6)
        views = [(label(", ".join(names)), rows, 1) for names, rows in groups]
    else:
        views = [("As given", stimuli, 1), ("As attended", stimuli, 2 * weights / weights.sum())]
        views = views[: len(weights)]
    spaces = [np.c_[rows[weights.index] * by, np.zeros(len(rows))][:, :2] for _, rows, by in views]
    both, shades = np.vstack(spaces), style.colours(categories(stimuli))
    margin = 0.08 * np.ptp(both, axis=0).max()
    figure, axes = panels(len(views), 2 if len(views) in (2, 4) else 3, 1 + len(weights))
    for ax, (title, rows, _), points in zip(axes, views, spaces, strict=True):
        for k, (category, colour) in enumerate([*shades.items(), ("", style.GREY)]):
            if (mine := (rows["category"] == category).to_numpy()).any():
                text = f"category {label(category)}" if category else "transfer"
                marker = MARKERS[k % len(MARKERS)] if category else "x"
                size = 7 if len(points) <= MOST_POINTS else 3.5
                ax.plot(*points[mine].T, marker, color=colour, markersize=size, label=text)
        if len(points) <= MOST_POINTS:
            for name, point in zip(rows["stimulus"], points, strict=True):
                style.annotate(ax, name, point)
        ax.update_datalim([both.min(axis=0) - margin, both.max(axis=0) + margin])
        ax.set_aspect("equal", "datalim")
        ax.set(
            title=title, **dict(zip(("xlabel", "ylabel"), map(label, weights.index), strict=False))
        )
        ax.yaxis.set_visible(len(weights) > 1)
    style.legend(figure)
    return figure


@plot("The posterior of sensitivity and attention")
def joint_posterior(fit: Fit, participant: str | None = None) -> Figure:
    """Draws of both together, and of each alone. Where participants have their own values, these
    are of the participants' average.

    With ``participant``, named as in ``fit.tree``, they are that person's.
    """
    dimension, whole = _attended(fit).index[0], fit.tree["posterior"].to_dataset()
    clouds = {level: posterior for level, _, posterior in fit.levels()}
    if participant is not None:
        people = whole.get_index("participant") if "participant" in whole.dims else []
        level = fit.itemised.level[
            list(people).index(one_of("participant", str(participant), people))
        ]
        clouds = {level: clouds[level].sel(participant=str(participant))}
    whose = "mean " * ("participant" in whole.dims and participant is None)
    texts = f"{whose}attention to {label(dimension)}", f"{whose}sensitivity"
    figure, (joint, *margins) = panels(3, 3, 2.2)
    joint.set(xlabel=texts[0], ylabel=texts[1])
    for level, colour in style.colours(clouds).items():
        cloud = clouds[level].sel(dimension=dimension)
        x, y = (average(cloud, name).to_numpy().ravel() for name in ("attention", "sensitivity"))
        step = 1 + len(x) // 8000
        joint.plot(x[::step], y[::step], ".", color=colour, alpha=0.15, mew=0, rasterized=True)
        for ax, values, text in zip(margins, (x, y), texts, strict=True):
            look: dict = {"fill": True, "color": colour, "alpha": 0.7, "label": label(level)}
            ax.stairs(*np.histogram(values, 40, density=True), **look)
            ax.set(xlabel=text, ylabel="density")
    if len(clouds) > 1:
        style.legend(figure)
    return figure


@plot("Each participant's sensitivity and attention")
def sensitivity_against_attention(fit: Fit) -> Figure:
    """Posterior means, with each interval as a faint line."""
    dimension = _attended(fit).index[0]
    x, y = _rows(fit, "attention", dimension=dimension), _rows(fit, "sensitivity")
    figure, (ax,) = panels(1, 1, 4.0)
    faint: dict = {"color": style.BLUE, "linewidth": 0.7, "alpha": min(0.25, 0.03 + 10 / len(x))}
    ax.hlines(y["mean"], x["lower"], x["upper"], **faint)
    ax.vlines(x["mean"], y["lower"], y["upper"], **faint)
    for level, colour in style.colours(levels := fit.itemised.level).items():
        mine = levels == level
        ax.plot(x["mean"][mine], y["mean"][mine], "o", color=colour, label=label(level))
    if fit.itemised.by:
        style.legend(figure)
    if len(x) <= MOST_NAMED:
        for name, point in zip(
            style.names(fit.itemised.participants), np.c_[x["mean"], y["mean"]], strict=True
        ):
            style.annotate(ax, name, point)
    ax.set(xlabel=f"attention to {label(dimension)}", ylabel="sensitivity")
    ax.set(xlim=(0, 1 if len(fit.itemised.axes["attention"].labels) == 2 else None), ylim=(0, None))
    return figure


@plot("Attention by group")
def attention_by_group(fit: Fit) -> Figure:
    """The draws of all participants, coloured by the group that each is likeliest to belong to.
    Ticks mark their posterior means."""
    posterior, dimension = fit.tree["posterior"], _ordering(fit)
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
    chances = chances.iloc[np.lexsort([-chances.max(axis=1), chances.to_numpy().argmax(axis=1)])]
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
