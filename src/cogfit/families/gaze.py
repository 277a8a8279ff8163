"""The infant gaze model of Poli et al. (2024)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from cogfit.credible import credible_counts, describe_counts
from cogfit.data import Data, index_participants, require_kind
from cogfit.data.gaze import MEASURES, OUTCOMES
from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.families.distributions import MinusLogGamma, RarePoisson
from cogfit.families.learner import information_measures
from cogfit.model import Distributions, Prepared, Scale, Values

if TYPE_CHECKING:
    from cogfit.result import Fit

LOCATIONS = 4
DEGREES_OF_FREEDOM = 15
STANDARDISED = ("looking_time", "saccadic_latency", "trial", *MEASURES)
NORMAL_ACROSS_INFANTS = (
    "looking_time_intercept",
    "curiosity",
    "latency_intercept",
    "latency_predictability",
    "look_away_gain",
)
SHARED_SLOPES = (
    "looking_time_trial",
    "looking_time_surprise",
    "looking_time_predictability",
    "latency_trial",
    "latency_surprise",
    "look_away_trial",
    "look_away_surprise",
)
SCORES = {
    "curiosity": None,
    "learning_performance": None,
    "processing_speed": "processing_speed_mean",
    "sustained_attention": "sustained_attention_mean",
}
"""What each score is compared with: zero, or where it has no natural zero, the population."""


@dataclass(frozen=True)
class Gaze(Published):
    """Looking time, saccadic latency and look-aways, regressed on an ideal learner's measures.

    Make one with ``Gaze.preset("poli2024")``.
    """

    presets = ("poli2024",)

    @property
    def dtype(self) -> type:
        return np.float32

    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        require_kind(data, "gaze")
        trials = data.tables["trials"]
        table = trials.reindex(columns=["trial", *OUTCOMES])
        for cohort, counts in table[list(OUTCOMES)].groupby(trials["cohort"]).count().iterrows():
            if not counts.all():
                raise InputError(
                    f"Cohort {cohort} has no values of {counts.idxmin()}, and the preset "
                    f"{self.variant} needs all of {', '.join(OUTCOMES)}. Check the column's name."
                )
        if not table["look_away"].any():
            raise InputError(
                "look_away is 0 on every row, so its model cannot be fitted. Write 1 on each trial "
                "where the infant looked away."
            )
        table = table.join(information_measures(trials, LOCATIONS))
        scaling = scaling or {name: _scale(table[name]) for name in STANDARDISED}
        for name, (centre, spread) in scaling.items():
            table[name] = (table[name] - centre) / spread
        infants, owner = index_participants(trials)
        columns = {str(name): column.to_numpy() for name, column in table.items()}
        return Prepared(infants, owner.to_numpy(), columns, OUTCOMES, scaling=scaling)

    def priors(self, given: Values) -> Distributions:
        means = [f"{name}_mean" for name in NORMAL_ACROSS_INFANTS]
        return {
            **dict.fromkeys([*means, *SHARED_SLOPES], dist.Normal(0, 1)),
            "look_away_rate_shape": dist.Gamma(1, 1),
            "look_away_rate_inverse_scale": dist.Gamma(1, 1),
            "looking_time_noise": dist.HalfCauchy(1),
            "latency_noise": dist.HalfCauchy(1),
        }

    def population(self, given: Values) -> Distributions:
        return {
            **{name: dist.Normal(given[f"{name}_mean"], 1) for name in NORMAL_ACROSS_INFANTS},
            "sustained_attention": _attention(given),
        }

    def observe(self, given: Values, trial: Values) -> Distributions:
        def shared_effects(outcome: str, *predictors: str) -> Any:
            return sum(given[f"{outcome}_{name}"] * trial[name] for name in predictors)

        looking_time = (
            given["looking_time_intercept"]
            + given["curiosity"] * trial["information_gain"]
            + shared_effects("looking_time", "trial", "surprise", "predictability")
        )
        latency = (
            given["latency_intercept"]
            + given["latency_predictability"] * trial["predictability"]
            + shared_effects("latency", "trial", "surprise")
        )
        log_rate = (
            -given["sustained_attention"]
            + given["look_away_gain"] * trial["information_gain"]
            + shared_effects("look_away", "trial", "surprise")
        )
        return {
            "looking_time": _student(looking_time, given["looking_time_noise"]),
            "saccadic_latency": _student(latency, given["latency_noise"]),
            "look_away": RarePoisson(log_rate),
        }

    def derive_shared(self, given: Values) -> Values:
        return {
            "learning_performance_mean": -given["latency_predictability_mean"],
            "processing_speed_mean": -given["latency_intercept_mean"],
            "sustained_attention_mean": _attention(given).mean,
        }

    def derive_own(self, given: Values) -> Values:
        return {
            "learning_performance": -given["latency_predictability"],
            "processing_speed": -given["latency_intercept"],
            "look_away_rate": jnp.exp(-given["sustained_attention"]),
        }

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        return {"credible_counts": credible_counts(fit, SCORES)}

    def findings(self, fit: Fit) -> Sequence[str]:
        return describe_counts(fit.table("credible_counts"), fit.interval, "infants")


def _attention(given: Values) -> MinusLogGamma:
    return MinusLogGamma(given["look_away_rate_shape"], given["look_away_rate_inverse_scale"])


def _student(mean: jax.Array, noise: jax.Array) -> dist.Distribution:
    degrees = jnp.asarray(DEGREES_OF_FREEDOM, jnp.result_type(noise))
    return dist.StudentT(degrees, mean, noise, validate_args=False)


def _scale(column: pd.Series) -> Scale:
    if column.min() == column.max():
        raise InputError(
            f"{column.name} has the same value on every row, so it cannot be standardised. "
            "Check that column, and give several trials of each sequence."
        )
    return Scale(float(column.mean()), float(column.std(ddof=0)))
