"""NumPyro's distributions, with log densities in the form that the families need."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import digamma, gammaln


class Answers(dist.MultinomialLogits):
    """Counts of each answer, scored as the trials behind them: with no multinomial coefficient."""

    def log_prob(self, value: jax.Array) -> jax.Array:
        return (value * jax.nn.log_softmax(self.logits)).sum(axis=-1)


class RarePoisson(dist.Poisson):
    """A Poisson with a given log rate, for data that are all 0 or 1, whose factorial is 1."""

    pytree_data_fields = ("log_rate",)

    def __init__(self, log_rate: jax.Array) -> None:
        self.log_rate = log_rate
        super().__init__(jnp.exp(log_rate), validate_args=False)

    def log_prob(self, value: jax.Array) -> jax.Array:
        return value * self.log_rate - self.rate


class MinusLogGamma(dist.Distribution):
    """That of ``-log(rate)`` for a gamma-distributed rate, which can be too small for a float."""

    support = dist.constraints.real
    pytree_data_fields = ("concentration", "rate")

    def __init__(self, concentration: jax.Array, rate: jax.Array) -> None:
        self.concentration, self.rate = jnp.broadcast_arrays(concentration, rate)
        super().__init__(self.rate.shape)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        shape = self.shape(sample_shape)
        return jnp.log(self.rate) - jax.random.loggamma(key, self.concentration, shape)

    def log_prob(self, value: jax.Array) -> jax.Array:
        standard = jnp.log(self.rate) - value
        return self.concentration * standard - jnp.exp(standard) - gammaln(self.concentration)

    @property
    def mean(self) -> jax.Array:
        return jnp.log(self.rate) - digamma(self.concentration)

    @property
    def loc(self) -> jax.Array:
        """Near the mean, and far cheaper to differentiate. The engine needs no more."""
        return jnp.log(self.rate / (self.concentration + 0.5)) + 1 / self.concentration

    @property
    def scale(self) -> jax.Array:
        """Near the SD."""
        return jnp.sqrt(self.concentration**-2 + 1 / (self.concentration + 0.6))
