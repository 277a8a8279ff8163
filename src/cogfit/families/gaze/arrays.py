"""Gaze trials as the model sees them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogfit.data.sequences import SEQUENCE, at_risk, count_locations, impossible_times
from cogfit.errors import InputError
from cogfit.families.gaze.design import BENDS, bends
from cogfit.families.gaze.learner import information_measures
from cogfit.model import Axis, Prepared, Scale
from cogfit.model.formulas import frozen_levels
from cogfit.model.people import People

if TYPE_CHECKING:
    from cogfit.families.gaze import Gaze

SHORT = {"looking_time": "looking_time", "saccadic_latency": "latency", "look_away": "look_away"}
"""How each outcome begins the names of its parameters."""


def measures(model: Gaze, trials: pd.DataFrame) -> pd.DataFrame:
    """The trial's number and the learner's measures."""
    if (model.prior_count != 1 or model.forgetting) and np.any(trials.get("location", "") == ""):
        raise InputError(
            "prior_count and forgetting are the learner's, which needs the column location. These "
            "data give its measures ready-made."
        )
    learner = model.locations or count_locations(trials) or 2, model.prior_count, model.forgetting
    return trials[["trial"]].join(information_measures(trials, *learner))


def standardise(column: pd.Series, scaling: dict[str, Scale], name: str = "") -> pd.Series:
    """A column's z-scores, by the scale of this name, which is added to ``scaling`` if need be."""
    if (name := name or str(column.name)) not in scaling:
        if not column.min() < column.max():
            raise InputError(
                f"{column.name} has the same value on every row, so it cannot be standardised. "
                "Check that column, and give several trials of each sequence."
            )
        scaling[name] = Scale(float(column.mean()), float(column.std(ddof=0)))
    return (column - scaling[name].centre) / scaling[name].spread


def prepare_default(model: Gaze, trials: pd.DataFrame, known: Mapping[str, Scale]) -> Prepared:
    """Standardised predictors, the outcomes that count, and each infant's cohort."""
    scaling, table, outcomes = dict(known), measures(model, trials), tuple(model.outcomes or ())
    more: dict[str, Any] = {"axes": {}, "constants": {}, "eligible": {}, "notes": []}
    if model.curiosity_change:
        order = trials.drop_duplicates(SEQUENCE).groupby(SEQUENCE[:-1]).cumcount() + 1
        table["sequences_seen"] = order.reindex(trials.index).ffill()
    columns: dict[str, Any] = {str(name): standardise(x, scaling) for name, x in table.items()}
    for slope in model.splines:
        x = table[predictor := model.slopes[slope].predictor]
        low, span = scaling.setdefault(f"{predictor} range", Scale(x.min(), np.ptp(x.to_numpy())))
        columns[f"{predictor}_bends"] = bends((x.to_numpy() - low) / span)
        axis = Axis("bend", [str(n) for n in range(1, BENDS + 1)])
        more["axes"] |= dict.fromkeys((f"{slope}_curve", f"{predictor}_bends"), axis)

    if "looking_time" in outcomes:
        columns["looking_time"] = _looking_time(model, trials, scaling, more)
    if "saccadic_latency" in outcomes:
        columns["saccadic_latency"] = standardise(trials["saccadic_latency"], scaling)
    if "look_away" in outcomes:
        columns["look_away"] = _look_away(model, trials, scaling, more)
    for cohort, counts in trials[list(outcomes)].groupby(trials["cohort"]).count().iterrows():
        if lacking := ", ".join(counts.index[counts == 0]):
            more["notes"].append(f"Cohort {cohort} has no {lacking}, so those scores are guesses.")

    people = model.people(trials, scaling)
    cohorts = frozen_levels(scaling, "cohort") or list(people.table["cohort"].unique())
    if model.cohort_offsets and len(cohorts) > 1:
        more["covariates"] = {"cohort": _cohort_weights(people, cohorts, more["notes"])}
        more["constants"]["cohorts"] = np.zeros(len(cohorts))
        more["axes"] |= {f"{SHORT[name]}_offset": Axis("offset", cohorts) for name in outcomes}
    if model.correlated:
        own = list(model.varying(more["constants"]))
        pairs = [f"{own[j]},{own[i]}" for i, j in zip(*np.tril_indices(len(own), -1), strict=True)]
        more["axes"]["correlation"] = Axis("pair", pairs)
    labels = trials[["session", "sequence", "trial"]]
    return model.assemble(people, columns, outcomes, labels=labels, **more)


def _cohort_weights(people: People, cohorts: list[str], notes: list[str]) -> np.ndarray:
    """What each infant takes of each offset: their cohort's, less their level's average.

    An infant of a cohort that a frozen scaling does not know takes none.
    """
    member = 1.0 * np.equal.outer(people.table["cohort"].to_numpy(), cohorts)
    frozen = bool(frozen_levels(people.scaling, "cohort"))
    for name, design in () if frozen else people.designs.items():
        both = np.c_[member, design.matrix]
        if np.linalg.matrix_rank(both) < both.shape[1]:
            notes.append(
                f"A term of the formula for {name} differs only between cohorts, so an effect on "
                "an intercept cannot be told from their offsets. Set cohort_offsets to false if "
                "the cohorts were measured alike."
            )
    level = people.covariates.get("by_level", np.ones((len(member), 1)))
    present = level.T @ member > 0
    if frozen:
        names = people.by.labels if people.by else [""]
        present = np.array(
            [np.isin(cohorts, frozen_levels(people.scaling, f"cohort in {x}")) for x in names]
        )
    average = level @ (present / present.sum(axis=1, keepdims=True))
    return (member - average) * member.any(axis=1, keepdims=True)


def _looking_time(
    model: Gaze, trials: pd.DataFrame, scaling: dict[str, Scale], more: dict[str, Any]
) -> pd.Series:
    """Times are divided by their SD and not centred, so that zero stays exactly zero.

    The regression is standardised all the same, through the constant ``looking_time_link``.
    """
    times = trials["looking_time"].where(trials["looking_time"] > 0)
    more["notes"] += impossible_times(trials)
    standardise(times, scaling, "mean looking time")
    unit = scaling.setdefault(
        "looking_time", Scale(0.0, scaling["mean looking time"].spread)
    ).spread
    link = np.divide(scaling["mean looking time"], unit)
    if model.looking_time != "student":
        standardise(np.log(times), scaling, "log looking time")
        link = np.subtract(scaling["log looking time"], [np.log(unit), 0])
    more["constants"]["looking_time_link"] = link
    return times / unit


def _look_away(
    model: Gaze, trials: pd.DataFrame, scaling: dict[str, Scale], more: dict[str, Any]
) -> pd.Series:
    starts: Any = model.risk_start
    cohorts = trials["cohort"].unique()
    if isinstance(starts, Mapping) and (
        odd := ({*starts} ^ {*cohorts}) - {*frozen_levels(scaling, "cohort")}
    ):
        raise InputError(
            f"risk_start must be one number, or name each cohort: {', '.join(cohorts)}. Check "
            f"{min(odd)}."
        )
    starts = starts if isinstance(starts, Mapping) else dict.fromkeys(cohorts, starts)
    more["eligible"]["look_away"], finding = at_risk(trials, dict(starts))
    more["notes"].append(finding)
    return trials["look_away"].clip(upper=1).where(more["eligible"]["look_away"])
