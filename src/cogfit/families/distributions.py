"""NumPyro's distributions, with log densities in the form that the families need."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import digamma, gammaln

LOG_TAU = math.log(math.tau)


class Answers(dist.MultinomialLogits):
    """Counts of each answer, scored as the trials behind them: with no multinomial coefficient."""

    def log_prob(self, value: jax.Array) -> jax.Array:
        return (value * jax.nn.log_softmax(self.logits)).sum(axis=-1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        shape = sample_shape + self.batch_shape
        return jax.random.multinomial(key, self.total_count, self.probs, shape=shape).astype(int)


class Student(dist.StudentT):
    """Sampled by Bailey's (1994) polar method, which unlike a gamma draw needs no loop."""

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        shape = (2, *self.shape(sample_shape))
        u, turn = jax.random.uniform(key, shape, jnp.result_type(self.loc))
        radius = jnp.sqrt(self.df * jnp.expm1(-2 / self.df * jnp.log1p(-u)))
        return self.loc + self.scale * radius * jnp.cos(2 * jnp.pi * turn)


class LogRatePoisson(dist.Poisson):
    """A Poisson with a given log rate."""

    pytree_data_fields = ("log_rate",)

    def __init__(self, log_rate: jax.Array) -> None:
        self.log_rate = log_rate
        super().__init__(jnp.exp(log_rate), validate_args=False)

    def log_prob(self, value: jax.Array) -> jax.Array:
        # Stirling's series, good to 1e-6 from a count of 2. It is far cheaper than gammaln, and
        # its large terms cancel before they are rounded.
        n = jnp.maximum(value, 1)
        log_n, x = jnp.log(n), 1 / n
        series = x * (1 / 12 - x * x * (1 / 360 - x * x * (1 / 1260 - x * x / 1680)))
        rest = jnp.where(
            value > 1, (value - self.rate) - (LOG_TAU + log_n) / 2 - series, -self.rate
        )
        return value * (self.log_rate - log_n) + rest


class MinusLogGamma(dist.Distribution):
    """That of ``-log(rate)`` for a gamma-distributed rate, which can be too small for a float."""

    arg_constraints = dist.Gamma.arg_constraints
    support = dist.constraints.real
    pytree_data_fields = ("concentration", "rate")

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = jnp.broadcast_arrays(concentration, rate)
        super().__init__(self.rate.shape, validate_args=False)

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
