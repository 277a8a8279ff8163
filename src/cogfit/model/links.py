"""Distributions that are stated on an unconstrained scale, which the engine then samples on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import betaln, ndtri
from numpyro.distributions import constraints
from scipy.linalg import helmert

TINY = 1e-30


class Link(NamedTuple):
    """From the unconstrained scale to a parameter's own, and back."""

    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    support: Any


def link_for(distribution: dist.Distribution) -> Link:
    """The link that suits a range: none, log, logit, or log-ratios that treat all parts alike."""
    support = distribution.support
    if isinstance(support, type(constraints.simplex)):
        basis = helmert(distribution.event_shape[0])
        return Link(
            lambda x: jax.nn.softmax(x @ basis),
            lambda value: jnp.log(jnp.maximum(value, TINY)) @ basis.T,
            support,
        )
    transform = dist.biject_to(support)
    return Link(transform, transform.inv, support)


class Linked(dist.Distribution):
    """The values of ``link.forward``, where its argument has the distribution ``free``.

    Its ``log_prob`` is that of the unconstrained value.
    """

    def __init__(self, free: dist.Distribution, link: Link) -> None:
        self.free, self.link = free, link
        shape = jax.eval_shape(lambda: link.forward(jnp.zeros(free.shape()))).shape
        super().__init__(event_shape=shape, validate_args=False)

    @property
    def support(self) -> Any:
        return self.link.support

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        return self.link.forward(self.free.sample(key, sample_shape))

    def log_prob(self, value: jax.Array) -> jax.Array:
        return self.free.log_prob(self.link.inverse(value)).sum()


class Correlations(Linked):
    """The entries below a correlation matrix's diagonal, by rows, under an LKJ prior.

    The free values are the inverse tanh of the partial correlations, which are then independent
    (Lewandowski, Kurowicka and Joe 2009).
    """

    def __init__(self, size: int, concentration: float, batch: tuple[int, ...] = ()) -> None:
        self.size, self.concentration = size, concentration
        rows, columns = np.tril_indices(size, -1)
        cholesky = dist.transforms.CorrCholeskyTransform()

        def forward(x: jax.Array) -> jax.Array:
            root = cholesky(x)
            return (root @ root.mT)[..., rows, columns]

        shapes = np.broadcast_to(concentration + (size - 2 - columns) / 2, (*batch, len(rows)))
        link = Link(forward, lambda r: cholesky.inv(root_of(r)), constraints.interval(-1, 1))
        super().__init__(_InverseTanhOfBeta(shapes), link)

    def expand(self, batch_shape: Any) -> "Correlations":
        return Correlations(self.size, self.concentration, tuple(batch_shape))


def root_of(correlations: jax.Array) -> jax.Array:
    """The Cholesky factor of the matrix with these entries below its diagonal."""
    size = round((1 + (1 + 8 * correlations.shape[-1]) ** 0.5) / 2)
    lower = jnp.zeros((*correlations.shape[:-1], size, size))
    lower = lower.at[..., *np.tril_indices(size, -1)].set(correlations)
    return jnp.linalg.cholesky(lower + lower.mT + jnp.eye(size))


class _InverseTanhOfBeta(dist.Distribution):
    support = constraints.real
    loc = 0.0

    def __init__(self, concentration: np.ndarray) -> None:
        self.concentration, self.scale = concentration, (2 * concentration - 0.5) ** -0.5
        super().__init__(concentration.shape, validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        first, second = jax.random.loggamma(key, self.concentration, (2, *self.shape(sample_shape)))
        return (first - second) / 2

    def log_prob(self, value: jax.Array) -> jax.Array:
        both = jax.nn.log_sigmoid(2 * value) + jax.nn.log_sigmoid(-2 * value)
        shape = self.concentration
        return shape * both + np.log(2) - betaln(shape, shape)


class Chance(Linked):
    """Whether a participant opts out (1) or not (0), as the sign of a free value.

    It must be their last parameter, and where it is 1 their others must not matter.
    """

    def __init__(self, chance: Any) -> None:
        link = Link(lambda x: 1.0 * (x > 0), lambda value: 2 * value - 1, constraints.boolean)
        super().__init__(_SignedHalfNormal(chance), link)


class _SignedHalfNormal(dist.Distribution):
    support, loc, scale = constraints.real, 0.0, 1.0
    words = "Yes at the shared rate"

    def __init__(self, chance: Any) -> None:
        self.chance = chance
        super().__init__(validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        u, size = jax.random.uniform(key, (2, *sample_shape))
        return jnp.where(u < self.chance, 1, -1) * ndtri((1 + size) / 2)

    def log_prob(self, value: jax.Array) -> jax.Array:
        side = jnp.where(value > 0, jnp.log(self.chance), jnp.log1p(-self.chance))
        return side - value**2 / 2 + np.log(2 / np.pi) / 2


class Groups(dist.Distribution):
    """A mixture of normals with one SD. ``centres`` has a row for each group."""

    words = "A mixture of normals, one for each group,"
    support = constraints.real

    def __init__(self, rates: Any, centres: Any, sd: Any) -> None:
        self.rates, self.centres, self.sd = rates, centres, sd
        self.loc = rates @ centres
        self.scale = jnp.sqrt(sd**2 + rates @ jnp.square(centres - self.loc))
        super().__init__(event_shape=centres.shape[1:], validate_args=False)

    def parts(self, value: jax.Array) -> jax.Array:
        """The log of each group's rate times its density."""
        terms = dist.Normal(self.centres, self.sd, validate_args=False).log_prob(value)
        return jnp.log(self.rates) + terms.reshape(len(self.centres), -1).sum(axis=1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> jax.Array:
        first, second = jax.random.split(key)
        group = jax.random.categorical(first, jnp.log(self.rates), shape=sample_shape)
        return dist.Normal(self.centres[group], self.sd).sample(second)

    def log_prob(self, value: jax.Array) -> jax.Array:
        return jax.nn.logsumexp(self.parts(value))
