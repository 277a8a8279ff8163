"""The two analyses of Lee and Wagenmakers (2014), chapter 17, that have latent groups."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import ndtr

from cogfit.errors import InputError
from cogfit.families.gcm import GCM
from cogfit.model import Axis, Values
from cogfit.model.family import Parameter


@dataclass(frozen=True, kw_only=True)
class _Textbook(GCM):
    def __post_init__(self) -> None:
        super().__post_init__()
        usual = {**vars(GCM()), **self.presets[str(self.variant)]}
        for name in ("pooling", "vary", "formulas", "groups", "guessers", "order_by"):
            if getattr(self, name) != usual[name] or self.is_fixed("attention"):
                raise InputError(
                    f"The preset {self.variant} has the textbook's groups, which leave no room for "
                    "other pooling, groups, formulas or a fixed attention. Leave the preset out, "
                    "and give groups=2."
                )

    def group_names(self) -> list[str]:
        return ["low", "high"]


@dataclass(frozen=True, kw_only=True)
class TwoGroups(_Textbook):
    """Summed over two equally likely groups, U(0, 1/2) and U(1/2, 1) are the one flat prior."""

    def derive_own(self, given: Values) -> Values:
        high = given["attention"][0] > 0.5
        return {"group": jnp.stack([~high, high])}


@dataclass(frozen=True, kw_only=True)
class Contaminants(_Textbook):
    """Guessers, and two groups whose sensitivity and attention are cut normals."""

    def group_axes(self, dimension: Axis) -> dict[str, Any]:
        axes = super().group_axes(dimension)
        return axes | {"attention_mean": axes["group_rate"]}

    def defaults(self, given: Values) -> dict[str, dist.Distribution]:
        found = {k: x for k, x in super().defaults(given).items() if k != "attention_mean"}
        spreads = {"sensitivity_mean": dist.Uniform(0, 5), "sensitivity_sd": dist.Uniform(0.01, 3)}
        return found | {
            **({} if self.is_fixed("sensitivity") else spreads),
            "attention_sd": dist.Uniform(0.01, 1),
            "attention_low": dist.Uniform(0, 1),
            "attention_gap": dist.Uniform(0, 1),
        }

    def population_of(self, name: str, parameter: Parameter, given: Values) -> dist.Distribution:
        if name == "attention":
            return _CutGroups(given["group_rate"], _means(given), given["attention_sd"])
        mean, sd = given["sensitivity_mean"], given["sensitivity_sd"]
        return dist.TruncatedNormal(mean, sd, low=0.0, validate_args=False)

    def group_terms(self, given: Values) -> jax.Array:
        attention: Any = self.population(given)["attention"]
        return attention.parts(given["attention"])

    def derive_shared(self, given: Values) -> Values:
        return {"attention_mean": _means(given)}


def _means(given: Values) -> jax.Array:
    low = given["attention_low"]
    return jnp.stack([low, jnp.minimum(1, low + given["attention_gap"])])


class _CutGroups(dist.Distribution):
    """Two weights, of which the first is a mixture of normals that are cut to (0, 1)."""

    support = dist.constraints.simplex
    words = "A mixture of two normals cut to (0, 1), for the first weight"

    def __init__(self, rates: jax.Array, means: jax.Array, sd: jax.Array) -> None:
        self.rates, self.means, self.sd = rates, means, sd
        super().__init__(event_shape=(2,), validate_args=False)

    def parts(self, value: jax.Array) -> jax.Array:
        inside = ndtr((1 - self.means) / self.sd) - ndtr(-self.means / self.sd)
        normal = dist.Normal(self.means, self.sd, validate_args=False)
        return jnp.log(self.rates / inside) + normal.log_prob(value[0])

    def log_prob(self, value: jax.Array) -> jax.Array:
        return jnp.logaddexp(*self.parts(value))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        first, second = jax.random.split(key)
        mean = self.means[jax.random.categorical(first, jnp.log(self.rates), shape=sample_shape)]
        weight = dist.TruncatedNormal(mean, self.sd, low=0.0, high=1.0).sample(second)
        return jnp.stack([weight, 1 - weight], axis=-1)
