"""Check new infants against a norm, as the audit checks one cohort against another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.data.gaze_audit import SAME_UNITS
from cogfit.data.sequences import MEASURES, OUTCOMES, each_cohort, find_risk_start, watched_count
from cogfit.errors import InputError
from cogfit.model import Prepared, Scale
from cogfit.model.formulas import freeze_levels
from cogfit.words import number

FIRST = "first trial"
FAR = {"saccadic_latency": 10, **dict.fromkeys(MEASURES, 4)}
"""How many of the norm's SDs a cohort's median may lie from the norm's mean."""


def remember(trials: pd.DataFrame, prepared: Prepared) -> dict[str, Scale]:
    """Where trials are counted from, and the cohorts in each level of ``by``."""
    found = {FIRST: Scale(float(trials["trial"].min() > 0), 1.0)}
    for level, cohorts in prepared.participants["cohort"].groupby(prepared.level):
        found |= freeze_levels(f"cohort in {level}", cohorts.unique())
    return found


def like_the_norm(data: Data, scaling: Mapping[str, Scale], outcomes: Sequence[str]) -> Data:
    """The data with every outcome, and with trials counted as the norm counts them."""
    trials, notes = data.rows, data.notes
    trials = trials.assign(**{name: np.nan for name in outcomes if name not in trials})
    if not trials[[*outcomes]].notna().any(axis=None):
        raise InputError(f"These data have no values of {' or '.join(outcomes)}. Check the names.")
    for cohort, rows in each_cohort(trials).items():
        located = "location" in trials and trials["location"].iloc[rows.start] != ""
        for name in [*OUTCOMES[:2], *([] if located else MEASURES)]:
            if name in scaling and len(seen := trials[name].iloc[rows].dropna()):
                mean = scaling.get(f"mean {name}".replace("_", " "), scaling[name])
                _check_units(cohort, name, seen, mean)
    first, wanted = trials["trial"][watched_count(trials) == 1].mode()[0], scaling[FIRST].centre
    if first == 1 - wanted:
        trials = trials.assign(trial=trials["trial"] + wanted - first)
        notes += (f"The norm counts trials from {wanted:g}, so these are counted that way too.",)
    return replace(data, tables={"trials": trials}, notes=notes)


def _check_units(cohort: str, name: str, seen: pd.Series, scale: Scale) -> None:
    middle, size = seen.median(), seen.abs().quantile(0.9) / (abs(scale.centre) + scale.spread)
    scaled = name not in MEASURES and not 1 / SAME_UNITS**1.5 < size < SAME_UNITS
    if scaled or abs(middle - scale.centre) > FAR.get(name, np.inf) * scale.spread:
        raise InputError(
            f"Cohort {cohort}, column {name}: its median is {number(middle)}, and the norm's mean "
            f"is {number(scale.centre)}. Give it in the norm's units."
        )


def risk_starts(data: Data, known: Mapping[str, int]) -> dict[str, int]:
    """A new cohort's is found from its own look-aways, or else is the norm's if they allow it."""
    trials, usual = data.rows, min(known.values())
    early = (watched_count(trials) < usual) & (trials["look_away"] > 0)
    return {
        cohort: known.get(
            cohort, start if start > 1 or early[trials["cohort"] == cohort].any() else usual
        )
        for cohort, start in find_risk_start(trials, data.log).items()
    }
