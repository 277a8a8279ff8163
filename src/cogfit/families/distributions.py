"""NumPyro's distributions, with log densities in the form that the families need."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist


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
