"""A gaze fit in tables and in words."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogfit.engine.diagnostics import estimates
from cogfit.families.distributions import DEGREES
from cogfit.families.gaze.design import bends
from cogfit.model import Description
from cogfit.results.credible import credible_counts, describe_counts
from cogfit.words import base_name, number, spoken

if TYPE_CHECKING:
    from cogfit.families.gaze import Gaze, Slope
    from cogfit.results.fit import Fit

REFERENCE = (
    "Poli, F., et al. (2024). Individual differences in processing speed and curiosity explain "
    "infant habituation and dishabituation performance. Developmental Science, 27, e13460."
)
CAVEATS = (
    "The SDs between infants are fixed at 1, not estimated. Where the true SD is smaller, scores "
    "are shrunk too little and too many infants are counted.",
    "There is no cohort term, so cohorts that time latency differently differ in processing speed.",
    "Every row is at risk of a look-away. If short sequences were discarded, that alone makes the "
    "effect of information gain on look-aways negative.",
)
STEPS = {"trial": "trial", "sequences_seen": "sequence"}
CURVE_POINTS = 41


def describe(model: Gaze) -> Description:
    """The model, for a methods section."""
    student = f"Student's t with {DEGREES} degrees of freedom"
    shapes = {"student": f"{student}, cut at zero", "lognormal": "log-normal", "gamma": "gamma"}
    shape = student if model.variant else shapes[model.looking_time]
    outcomes = {
        "looking_time": f"looking time ({shape})",
        "saccadic_latency": f"saccadic latency ({student})",
        "look_away": "look-aways (Poisson)"
        if model.variant
        else "look-aways (a complementary log-log hazard, on the trials at risk)",
    }
    learner = f"a prior count of {model.prior_count:g}"
    learner += f" and forgetting at {model.forgetting:g}" if model.forgetting else ""
    options = {
        "Each outcome had an offset for each cohort, if there were several.": (
            model.cohort_offsets and not model.variant
        ),
        "Infants' parameters could correlate, as could the residuals of the two times.": (
            model.correlated
        ),
        "Curiosity could change linearly over the sequences.": model.curiosity_change,
        f"These effects were natural cubic splines: {', '.join(map(spoken, model.splines))}.": (
            model.splines
        ),
    }
    methods = [
        f"Following Poli et al. (2024), {', '.join(outcomes[x] for x in model.modelled)} "
        f"{'were' if len(model.modelled) > 1 else 'was'} regressed on trial number and on the "
        f"surprise, predictability and information gain of an ideal learner with {learner}.",
        "Times and predictors were standardised over all trials.",
        model.structure(),
        *(text for text, applies in options.items() if applies),
    ]
    caveats = CAVEATS[-1 if model.pooling == "complete" else 0 :] if model.variant else ()
    return Description("Infant gaze model", " ".join(methods), [REFERENCE], caveats)


def _per_unit(model: Gaze, fit: Fit, slope: Slope) -> tuple[float, str]:
    """What turns a standardised slope into the data's units, and those units in words."""
    scaling, (outcome, predictor, sign, _) = fit.scaling, slope
    if outcome == "look_away":
        size, what = 1.0, "log hazard"
    elif outcome == "looking_time" and model.looking_time != "student":
        centre, spread = scaling["log looking time"]
        size, what = spread * np.exp(centre), "looking time, at its geometric mean,"
    else:
        size, what = scaling[outcome].spread, spoken(outcome)
    step = STEPS.get(predictor, f"bit of {spoken(predictor)}")
    return sign * size / scaling[predictor].spread, f"{what} per {step}"


def _effects(model: Gaze, fit: Fit) -> dict[str, pd.DataFrame]:
    """Each slope, its SD between infants, and each infant's own, in the data's units."""
    units = {name: _per_unit(model, fit, slope) for name, slope in model.slopes.items()}
    if model.curiosity_change:
        size, words = units["curiosity"]
        spread = fit.scaling["sequences_seen"].spread
        units["curiosity_change"] = size / spread, f"{words} per sequence"
    units |= {f"{name}_mean": unit for name, unit in units.items()} | {
        f"{name}_sd": (abs(size), words) for name, (size, words) in units.items()
    }
    found = {}
    for name, table in {
        "effects": fit.summary(),
        "participant_effects": fit.participants(),
    }.items():
        table = table.loc[:, :"upper"].drop(columns="median")
        known = table["parameter"].map(base_name).map(units).dropna()
        if len(known):
            table, sizes = table.loc[known.index], known.str[0].to_numpy(float)
            ends = np.sort(table[["lower", "upper"]].to_numpy() * sizes[:, None])
            table = table.assign(mean=table["mean"] * sizes, sd=table["sd"] * abs(sizes))
            found[name] = table.assign(lower=ends[:, 0], upper=ends[:, 1], unit=known.str[1])
    return {name: table.reset_index(drop=True) for name, table in found.items()}


def _curves(model: Gaze, fit: Fit) -> pd.DataFrame:
    """Each spline for the typical infant, in the outcome's units, about its own mean."""
    tables, grid = [], np.linspace(0, 1, CURVE_POINTS)
    for level, _, posterior in fit.levels():
        for name in model.splines:
            slope, known = (
                model.slopes[name],
                dict[Any, Any](fit.itemised.constants) | dict(posterior),
            )
            low, span = fit.scaling[f"{slope.predictor} range"]
            spread, x = fit.scaling[slope.predictor].spread, low + span * grid
            typical = np.asarray(known.get(f"{name}_mean", known.get(name)))
            linear = (typical.mean(axis=2) if typical.ndim > 2 else typical).reshape(-1, 1)
            curve = np.asarray(known[f"{name}_curve"]) @ bends(grid).T
            draws = linear * (x - x.mean()) / spread + curve.reshape(-1, len(grid))
            size, words = _per_unit(model, fit, slope)
            keys = {
                "parameter": f"{name}[{level}]" if level else name,
                "predictor": slope.predictor,
            }
            table = pd.DataFrame({**keys, "value": x, "unit": words.partition(" per ")[0]})
            tables.append(table.join(estimates(size * spread * draws, fit.interval)))
    return pd.concat(tables, ignore_index=True)


def tables(model: Gaze, fit: Fit) -> dict[str, pd.DataFrame]:
    """Counts of infants, effects in the data's units, and any splines."""
    counts = {"credible_counts": credible_counts(fit)} if model.scores else {}
    return (
        counts | _effects(model, fit) | ({"curves": _curves(model, fit)} if model.splines else {})
    )


def findings(model: Gaze, fit: Fit) -> list[str]:
    """The counts, and the two effects that the scores are about."""
    sentences = []
    if model.scores:
        sentences += describe_counts(fit.table("credible_counts"), fit.interval, "infants")
    effects = _effects(model, fit).get("effects", pd.DataFrame(columns=["parameter"]))
    main = r"(curiosity|learning_performance|latency_predictability|curiosity_change)(_mean)?(\[|$)"
    for _, row in effects[[bool(re.match(main, name)) for name in effects["parameter"]]].iterrows():
        who = "the average infant" if "_mean" in row["parameter"] else "all infants alike"
        level = row["parameter"].partition("[")[2][:-1]
        sentences.append(
            f"For {who}{f' in {level}' if level else ''}, the change in {row['unit']} is "
            f"{number(row['mean'])} ({fit.interval * 100:g}% interval {number(row['lower'])} to "
            f"{number(row['upper'])})."
        )
    return sentences
