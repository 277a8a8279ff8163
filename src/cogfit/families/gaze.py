"""The infant gaze model of Poli et al. (2024)."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from cogfit.credible import credible_counts, describe_counts
from cogfit.data import SIMULATED, Data, index_participants, require_kind
from cogfit.data.gaze import MEASURES, OUTCOMES
from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.families.distributions import LogRatePoisson, MinusLogGamma, Student
from cogfit.families.learner import information_measures
from cogfit.model import Description, Distributions, Prepared, Scale, Values

if TYPE_CHECKING:
    from cogfit.plots.style import Plot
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
GAMMA_PARAMETERS = ("look_away_rate_shape", "look_away_rate_inverse_scale")
SCORES = {
    "curiosity": None,
    "learning_performance": None,
    "processing_speed": "processing_speed_mean",
    "sustained_attention": "sustained_attention_mean",
}
"""What each score is compared with: zero, or where it has no natural zero, the population."""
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


@dataclass(frozen=True)
class Gaze(Published):
    """Looking time, saccadic latency and look-aways, regressed on an ideal learner's measures.

    Make one with ``Gaze.preset("poli2024")``, or its rival with ``"poli2024-pooled"``.
    """

    presets = ("poli2024", "poli2024-pooled")

    @property
    def pooled(self) -> bool:
        """Whether every infant has the same parameters."""
        return self.variant == "poli2024-pooled"

    @property
    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {"looking_time": (0, np.inf), "look_away": (0, 1)}

    @property
    def scores(self) -> Mapping[str, str | None]:
        return {} if self.pooled else SCORES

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
        if SIMULATED not in trials and not table["look_away"].any():
            raise InputError(
                "look_away is 0 on every row, so its model cannot be fitted. Write 1 on each trial "
                "where the infant looked away."
            )
        table = table.join(information_measures(trials, LOCATIONS))
        scaling = scaling or _frozen(trials) or {name: _scale(table[name]) for name in STANDARDISED}
        for name, (centre, spread) in scaling.items():
            table[name] = (table[name] - centre) / spread
        infants, owner = index_participants(trials)
        columns = {str(name): column.to_numpy() for name, column in table.items()}
        labels = trials[["session", "sequence", "trial"]]
        return Prepared(
            infants, owner.to_numpy(), columns, OUTCOMES, scaling=scaling, labels=labels
        )

    def restore(
        self, data: Data, prepared: Prepared, outcomes: Values, rng: np.random.Generator
    ) -> Mapping[str, pd.DataFrame]:
        trials = super().restore(data, prepared, outcomes, rng)["trials"]
        # Cohorts that came in different forms must fit in one file.
        if "location" in trials and (trials["location"] == "").any():
            measures = {name: prepared.unscaled(name) for name in MEASURES}
            trials = trials.drop(columns="location").assign(**measures)
        if trials["session"].nunique() > 1:
            trials["session"] = trials["session"].replace("", "1")
        trials[SIMULATED] = "yes"
        trials.loc[0, SIMULATED] = json.dumps(dict(prepared.scaling))
        return {"trials": trials}

    def priors(self, given: Values) -> Distributions:
        means = [name if self.pooled else f"{name}_mean" for name in NORMAL_ACROSS_INFANTS]
        gamma = dict.fromkeys(GAMMA_PARAMETERS, dist.Gamma(1, 1))
        return {
            **dict.fromkeys([*means, *SHARED_SLOPES], dist.Normal(0, 1)),
            **({"sustained_attention": MinusLogGamma(1.0, 1.0)} if self.pooled else gamma),
            "looking_time_noise": dist.HalfCauchy(1),
            "latency_noise": dist.HalfCauchy(1),
        }

    def population(self, given: Values) -> Distributions:
        if self.pooled:
            return {}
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
            "look_away": LogRatePoisson(log_rate),
        }

    def derive_shared(self, given: Values) -> Values:
        if self.pooled:
            return _derived(given)
        return {
            "learning_performance_mean": -given["latency_predictability_mean"],
            "processing_speed_mean": -given["latency_intercept_mean"],
            "sustained_attention_mean": _attention(given).mean,
        }

    def derive_own(self, given: Values) -> Values:
        return {} if self.pooled else _derived(given)

    def describe(self) -> Description:
        structure = (
            "All infants had the same parameters (complete pooling)."
            if self.pooled
            else "Each outcome had one intercept and one slope for each infant, drawn from a "
            "population distribution (partial pooling)."
        )
        return Description(
            "Infant gaze model",
            "Following Poli et al. (2024), looking time and saccadic latency (Student's t with "
            f"{DEGREES_OF_FREEDOM} degrees of freedom) and look-aways (Poisson) were regressed on "
            "trial number and on the surprise, predictability and information gain of an ideal "
            f"learner. Times and predictors were z-scored over all trials. {structure}",
            [REFERENCE],
            CAVEATS[-1:] if self.pooled else CAVEATS,
        )

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        design = [plots.information_measures, plots.predictor_correlations]
        return design if self.pooled else [plots.forest, plots.populations, *design]

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        return {} if self.pooled else {"credible_counts": credible_counts(fit)}

    def findings(self, fit: Fit) -> Sequence[str]:
        if not self.pooled:
            return describe_counts(fit.table("credible_counts"), fit.interval, "infants")
        rows = fit.summary().set_index("parameter").loc[["curiosity", "learning_performance"]]
        return [
            f"For all infants alike, {str(name).replace('_', ' ')} is {row['mean']:.3f} "
            f"({fit.interval * 100:g}% interval {row['lower']:.3f} to {row['upper']:.3f})."
            for name, row in rows.iterrows()
        ]


def _derived(given: Values) -> Values:
    return {
        "learning_performance": -given["latency_predictability"],
        "processing_speed": -given["latency_intercept"],
        "look_away_rate": jnp.exp(-given["sustained_attention"]),
    }


def _frozen(trials: pd.DataFrame) -> dict[str, Scale]:
    """The scaling that simulated trials were made with. Under any other, the truth would move."""
    if SIMULATED not in trials or (marks := trials[SIMULATED]).eq("").any():
        return {}
    try:
        (stored,) = map(json.loads, marks[marks != "yes"].unique())
        scaling = {name: Scale(*map(float, stored[name])) for name in STANDARDISED}
    except (ValueError, KeyError, TypeError):
        scaling = {}
    if not scaling or not all(np.isfinite(s).all() and s.spread > 0 for s in scaling.values()):
        raise InputError(
            f"Column {SIMULATED}: its first cell held the scaling that the data were simulated "
            "with, and is gone, damaged or not the same in all files. Put it back, or remove the "
            "column to standardise these data afresh."
        )
    return scaling


def _attention(given: Values) -> MinusLogGamma:
    return MinusLogGamma(*(given[name] for name in GAMMA_PARAMETERS))


def _student(mean: jax.Array, noise: jax.Array) -> dist.Distribution:
    degrees = jnp.asarray(DEGREES_OF_FREEDOM, jnp.result_type(noise))
    return Student(degrees, mean, noise, validate_args=False)


def _scale(column: pd.Series) -> Scale:
    if column.min() == column.max():
        raise InputError(
            f"{column.name} has the same value on every row, so it cannot be standardised. "
            "Check that column, and give several trials of each sequence."
        )
    return Scale(float(column.mean()), float(column.std(ddof=0)))
