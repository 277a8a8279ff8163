"""NumPyro's distributions, with log densities in the form that the families need."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import digamma, gammaln
from scipy.special import poch, stdtr

LOG_TAU = math.log(math.tau)
DEGREES = 15
"""Of freedom, for every Student's t of the gaze model."""


class Answers(dist.MultinomialLogits):
    """Counts of each answer, scored as the trials behind them: with no multinomial coefficient."""

    def log_prob(self, value: jax.Array) -> jax.Array:
        return (value * jax.nn.log_softmax(self.logits)).sum(axis=-1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        probs = jnp.broadcast_to(self.probs, self.shape(sample_shape))
        return jax.random.multinomial(key, self.total_count, probs).astype(int)


class Student(dist.StudentT):
    """Sampled by Bailey's (1994) polar method, which unlike a gamma draw needs no loop."""

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        shape = (2, *self.shape(sample_shape))
        u, turn = jax.random.uniform(key, shape, jnp.result_type(self.loc))
        radius = jnp.sqrt(self.df * jnp.expm1(-2 / self.df * jnp.log1p(-u)))
        return self.loc + self.scale * radius * jnp.cos(2 * jnp.pi * turn)


class CutStudent(Student):
    """With ``DEGREES`` of freedom, and cut at zero."""

    support = dist.constraints.positive

    def log_prob(self, value: jax.Array) -> jax.Array:
        return super().log_prob(value) - _log_cdf(self.loc / self.scale)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        low = (-self.loc / self.scale).astype(float)
        wanted = _cdf(-low) * (1 - jax.random.uniform(key, self.shape(sample_shape)))

        def halve(_: int, ends: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            """Along ``t / (1 + |t|)``, which is bounded."""
            x, width = ends[0] + ends[1] / 2, ends[1] / 2
            return jnp.where(_cdf(-x / (1 - jnp.abs(x))) > wanted, x, ends[0]), width

        start = low / (1 + jnp.abs(low)) + 0 * wanted
        x, width = jax.lax.fori_loop(0, 32, halve, (start, 1 - start))
        x += width / 2
        return self.scale * (x / (1 - jnp.abs(x)) - low)


def _tail_over_power(s: np.ndarray) -> np.ndarray:
    """With ``s = |t| / hypot(t, sqrt(df))``. It is so smooth that a short polynomial fits it."""
    return (1 - s * s) ** (DEGREES / 2) / stdtr(DEGREES, -s * np.sqrt(DEGREES / (1 - s * s)))


_TAIL = np.polynomial.Chebyshev.interpolate(_tail_over_power, 9, (0, 1))
_TAIL_POWERS = _TAIL.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
_PEAK = float(poch(DEGREES / 2, 0.5) / math.sqrt(DEGREES * math.pi))


def _cdf(t: jax.Array) -> jax.Array:
    """Student's, to seven digits far into both tails, for the cost of one root."""
    inverse = jax.lax.rsqrt(DEGREES + t * t)
    s = jnp.abs(t) * inverse
    polynomial = functools.reduce(lambda total, term: total * s + term, _TAIL_POWERS)
    tail = (math.sqrt(DEGREES) * inverse) ** DEGREES / polynomial
    return jnp.maximum(jnp.where(t > 0, 1 - tail, tail), jnp.finfo(tail.dtype).tiny)


@jax.custom_jvp
def _log_cdf(t: jax.Array) -> jax.Array:
    return jnp.log(_cdf(t))


_log_cdf.defjvps(
    lambda dt, _, t: dt * _PEAK * (DEGREES / (DEGREES + t * t)) ** ((DEGREES + 1) // 2) / _cdf(t)
)


class Hazard(dist.Distribution):
    """Whether an event happens in a trial, at a given log rate: the complementary log-log link."""

    support = dist.constraints.boolean

    def __init__(self, log_rate: jax.Array) -> None:
        self.log_rate = log_rate
        super().__init__(jnp.shape(log_rate), validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        return jax.random.exponential(key, self.shape(sample_shape)) < jnp.exp(self.log_rate)

    def log_prob(self, value: jax.Array) -> jax.Array:
        rate = jnp.exp(jnp.minimum(self.log_rate, 30))
        # The series keeps single precision at small rates, where 1 - exp(-rate) does not.
        small = self.log_rate - rate / 2 + rate * rate / 24
        happened = jnp.where(rate < 0.1, small, jnp.log(1 - jnp.exp(-jnp.maximum(rate, 0.09))))
        return jnp.where(value > 0, happened, -rate)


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
