"""Figures of a gaze fit."""

import numpy as np
import pandas as pd

from cogfit.data.sequences import MEASURES, SEQUENCE
from cogfit.engine.diagnostics import hdi
from cogfit.engine.generate import Parameters
from cogfit.plots import style
from cogfit.plots.style import Figure, label, panels, plot
from cogfit.results.credible import against_reference
from cogfit.results.fit import Fit
from cogfit.settings import one_of
from cogfit.words import spoken
from cogfit.workflow.study import Study

NEW_INFANTS = 20_000
MOST_NAMED = 200


@plot("Each infant's scores")
def forest(fit: Fit, score: str | None = None) -> Figure:
    """A line for each infant, in order of their posterior mean. An interval that excludes the
    reference is coloured, and counts in the findings.

    With ``score``, that one is drawn alone, large enough to name up to 200 infants.
    """
    scores = [one_of("score", score, fit.model.scores)] if score else list(fit.model.scores)
    ids = fit.tree["posterior"]["participant"].to_numpy()
    named = len(ids) <= (MOST_NAMED if score else 20)
    figure, axes = panels(len(scores), 4, 1 + 0.11 * len(ids) if named else 3.8)
    for ax, name in zip(axes, scores, strict=True):
        draws = against_reference(fit, name).reshape(-1, len(ids)).T
        order = np.argsort(mean := draws.mean(axis=1))
        lower, upper = hdi(np.sort(draws[order], axis=1), fit.interval)
        rank, thick = 1 + np.arange(len(ids)), 1.5 if named else min(150 / len(ids), 1.5)
        for which, colour, text in [
            (upper < 0, style.RED, "below the reference"),
            ((lower <= 0) & (upper >= 0), style.GREY, "includes it"),
            (lower > 0, style.BLUE, "above it"),
        ]:
            ax.hlines(rank[which], lower[which], upper[which], colour, lw=thick, label=text)
        ax.plot(mean[order], rank, "o", color=style.INK, markersize=max(1.5 * thick, 0.6))
        ax.axvline(0, **style.GUIDE)
        reference = "less the population's mean" if fit.model.scores[name] else "standardised slope"
        ax.set(title=spoken(name).capitalize(), xlabel=reference, ylim=(0, len(ids) + 1))
        ax.set_yticks(
            rank if named else [], map(style.short, ids[order] if named else []), fontsize=7
        )
    axes[0].set_ylabel("infants, in order")
    style.legend(figure)
    return figure


@plot("The population of infants")
def populations(fit: Fit) -> Figure:
    """Bars are the infants' posterior means. The line is the distribution that the model expects
    of a new infant; where it is far wider than the bars, it does little to shrink the scores."""
    study, rng = Study.of(fit), np.random.default_rng(fit.seed)
    cohorts = study.prepared.participants["cohort"]
    new = [
        study.generator.complete(Parameters(study.draw(rng).shared, {}), rng.integers(2**63)).own
        for _ in range(np.clip(NEW_INFANTS // len(cohorts), 20, 400))
    ]
    shades = style.colours(cohorts)
    figure, axes = panels(len(fit.model.scores), 4, 2.0)
    for ax, score in zip(axes, fit.model.scores, strict=True):
        means, others = study.posterior.own[score].mean(axis=0), np.hstack([x[score] for x in new])
        ends = np.append(np.quantile(others, (0.01, 0.99)), means)
        edges = np.linspace(ends.min(), ends.max(), 31)
        top, scale = np.zeros(len(edges) - 1), len(means) / len(others)
        for place, (cohort, colour) in enumerate(shades.items()):
            below, top = top, top + np.histogram(means[cohorts == cohort], edges)[0]
            text = label(cohort) if place < len(style.COLOURS) else None
            ax.stairs(top, edges, baseline=below, fill=True, color=colour, label=text)
        middles, expected = (edges[1:] + edges[:-1]) / 2, np.histogram(others, edges)[0] * scale
        ax.plot(middles, expected, color=style.INK, label="population")
        ax.set(xlabel=spoken(score), ylim=(0, None))
    axes[0].set_ylabel("infants")
    style.legend(figure)
    return figure


@plot("Effects that bend")
def curves(fit: Fit) -> Figure:
    """Each spline for the typical infant, with its interval, about its own mean."""
    groups = fit.table("curves").groupby("parameter", sort=False)
    figure, axes = panels(len(groups), 3, 2.2)
    for ax, (name, rows) in zip(axes, groups, strict=True):
        ax.fill_between(
            rows["value"], rows["lower"], rows["upper"], color=style.SKY, alpha=0.4, lw=0
        )
        ax.plot(rows["value"], rows["mean"], color=style.BLUE)
        ax.set(title=label(name), xlabel=spoken(rows["predictor"].iloc[0]))
        ax.set_ylabel(rows["unit"].iloc[0].split(",")[0])
    return figure


@plot("What the ideal learner makes of a sequence")
def information_measures(fit: Fit) -> Figure:
    """The three measures along the longest sequence in the data, beside their mean over all
    sequences. Where the data give the target's location, it is written above each trial."""
    trials, prepared = fit.data.tables["trials"], fit.itemised
    sequence = trials.groupby(SEQUENCE, sort=False).ngroup().to_numpy()
    mine = sequence == np.bincount(sequence).argmax()
    figure, axes = panels(len(MEASURES), 3, 2.0)
    for ax, name in zip(axes, MEASURES, strict=True):
        values, trial = (
            pd.Series(prepared.unscaled(name)[prepared.as_given]),
            trials["trial"],
        )
        ax.plot(values.groupby(trial).mean(), color=style.GREY, label="mean of all sequences")
        ax.plot(trial[mine], values[mine], "o-", color=style.BLUE, label="one sequence")
        ax.set(xlabel="trial", ylabel=f"{spoken(name)} (bits)")
        if "location" in trials and mine.sum() <= 20:
            for x, place in zip(trial[mine], trials["location"][mine], strict=True):
                at: dict = {"transform": ax.get_xaxis_transform(), "ha": "center", "fontsize": 7}
                ax.text(x, 1.03, label(place)[:2], **at)
    style.legend(figure)
    return figure


@plot("Correlations within infants")
def predictor_correlations(fit: Fit) -> Figure:
    """Between the predictors and the two times, each less the infant's own mean: Pearson's below
    the diagonal, and by ranks above it. Where two predictors correlate strongly, the data say
    little about which of them has the effect."""
    prepared = fit.itemised
    table = pd.DataFrame(
        {name: prepared.trials[name] for name in prepared.scaling if name in prepared.trials}
    ).round(9)
    linear, ranked = (
        (x - x.groupby(prepared.owner).transform("mean")).corr() for x in (table, table.rank())
    )
    matrix = np.where(np.tri(len(linear)), linear, ranked)
    np.fill_diagonal(matrix, np.nan)
    figure, (ax,) = panels(1, 1, 2.3)
    ax.pcolormesh(matrix, cmap="RdBu_r", vmin=-1, vmax=1, edgecolor="white", linewidth=2)
    for row, column in np.argwhere(np.isfinite(matrix)):
        colour = "white" if abs(r := matrix[row, column]) > 0.6 else style.INK
        ax.text(column + 0.5, row + 0.5, f"{r:.2f}", color=colour, ha="center", va="center")
    places = 0.5 + np.arange(len(matrix))
    ax.set_xticks(places, [spoken(name).replace(" ", "\n") for name in table])
    ax.set_yticks(places, map(spoken, table))
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return figure
