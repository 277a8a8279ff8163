"""The gaze model as Poli et al. (2024) published it, faults and all."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import jax.numpy as jnp
import numpyro.distributions as dist

from cogfit.data import SIMULATED, Data, require_kind
from cogfit.data.sequences import OUTCOMES
from cogfit.errors import InputError
from cogfit.families.distributions import LogRatePoisson, MinusLogGamma, Student
from cogfit.families.gaze import SLOPES, Gaze, Slope, student
from cogfit.families.gaze.arrays import measures, standardise
from cogfit.families.gaze.frozen import frozen_in
from cogfit.model import Distributions, Prepared, Scale, Values
from cogfit.model.family import Parameter

GAMMA = ("look_away_rate_shape", "look_away_rate_inverse_scale")
PUBLISHED_NAMES = {
    "learning_performance": "latency_predictability",
    "processing_speed": "latency_intercept",
}
"""The paper's parameter behind each score that is its negative."""
FREE_SETTINGS = {
    "variant",
    "priors",
    "fix",
    "formulas",
    "by",
    "locations",
    "prior_count",
    "forgetting",
}


@dataclass(frozen=True, kw_only=True)
class Poli2024(Gaze):
    """``Gaze.preset("poli2024")``, and its rival ``"poli2024-pooled"``."""

    locations: int | None = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        usual = {**asdict(Gaze()), **self.presets[str(self.variant)]}
        if other := [
            k for k, x in asdict(self).items() if k not in FREE_SETTINGS and x != usual[k]
        ]:
            raise InputError(
                f"The preset {self.variant} is the published model, and has no setting {other[0]}. "
                "Leave the preset out, to change the default model."
            )
        if "sustained_attention" in self.regressions and self.pooling == "partial":
            raise InputError("A formula for sustained_attention needs the default model.")

    def settle(self, data: Data) -> Self:
        require_kind(data, "gaze")
        return self

    @property
    def slopes(self) -> dict[str, Slope]:
        return {PUBLISHED_NAMES.get(name, name): s._replace(sign=1) for name, s in SLOPES.items()}

    def own_names(self) -> list[str]:
        names = {*PUBLISHED_NAMES, "curiosity", "sustained_attention"}
        return [name for name in names if self.is_own(PUBLISHED_NAMES.get(name, name), True)]

    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        require_kind(data, "gaze")
        trials = data.tables["trials"]
        table = trials.reindex(columns=list(OUTCOMES))
        for cohort, counts in table.groupby(trials["cohort"]).count().iterrows():
            if not counts.all() and not scaling:
                raise InputError(
                    f"Cohort {cohort} has no values of {counts.idxmin()}, and the preset "
                    f"{self.variant} needs all of {', '.join(OUTCOMES)}. Check the column's name."
                )
        if SIMULATED not in trials and not scaling and not table["look_away"].any():
            raise InputError(
                "look_away is 0 on every row, so its model cannot be fitted. Write 1 on each trial "
                "where the infant looked away."
            )
        scaling, away = dict(scaling or frozen_in(trials, True).scaling), table.pop("look_away")
        table = table.join(measures(self, trials))
        columns = {str(name): standardise(x, scaling) for name, x in table.items()}
        labels = trials[["session", "sequence", "trial"]]
        people = self.people(trials, scaling)
        return self.assemble(people, columns | {"look_away": away}, OUTCOMES, labels=labels)

    def plan(self, data: Data, rng: object) -> Data:
        return data

    def parameters(self, given: Values) -> Mapping[str, Parameter]:
        found = {
            PUBLISHED_NAMES.get(name, name): parameter
            for name, parameter in super().parameters(given).items()
        }
        del found["sustained_attention"]
        return found | {"sustained_attention": Parameter(MinusLogGamma(1.0, 1.0))}

    def defaults(self, given: Values) -> dict[str, dist.Distribution]:
        found = super().defaults(given)
        if "sustained_attention" in self.varying(given):
            del found["sustained_attention_mean"], found["sustained_attention_sd"]
            found |= dict.fromkeys(GAMMA, dist.Gamma(1, 1))
        return found

    def population_of(self, name: str, parameter: Parameter, given: Values) -> dist.Distribution:
        if name == "sustained_attention":
            return MinusLogGamma(*(given[name] for name in GAMMA))
        return super().population_of(name, parameter, given)

    def combine(self, given: Values) -> Values:
        return {
            "looking_time_level": given["looking_time_intercept"],
            "saccadic_latency_level": given["latency_intercept"],
            "look_away_level": -given["sustained_attention"],
        }

    def observe(self, given: Values, trial: Values) -> Distributions:
        looking_time, latency, log_rate = (self.linear(name, given, trial) for name in OUTCOMES)
        return {
            "looking_time": student(Student, looking_time, given["looking_time_noise"]),
            "saccadic_latency": student(Student, latency, given["latency_noise"]),
            "look_away": LogRatePoisson(log_rate),
        }

    def derive_shared(self, given: Values) -> Values:
        if self.pooling == "complete":
            return _scores(given)
        means = {
            f"{score}_mean": -given[f"{name}_mean"]
            for score, name in PUBLISHED_NAMES.items()
            if f"{name}_mean" in given
        }
        if GAMMA[0] in given:
            means["sustained_attention_mean"] = MinusLogGamma(*(given[n] for n in GAMMA)).mean
        return means

    def derive_own(self, given: Values) -> Values:
        return {} if self.pooling == "complete" else _scores(given)


def _scores(given: Values) -> Values:
    scores = {score: -given[name] for score, name in PUBLISHED_NAMES.items()}
    return scores | {"look_away_rate": jnp.exp(-given["sustained_attention"])}
