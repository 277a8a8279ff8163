"""Two moves for a few shared parameters that need no gradient and no step size.

``visit(g)`` gives the log density, then ``g``, then anything else. ``here`` is what it gave last.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine.diagnostics import evenly

BRACKET = 6.0
"""A slice's first width, in SDs."""
MAX_SHRINKS = 30
LEAPS = 16
PLACES, NEIGHBOURS = 128, 0.15
WIDE_SHARE = 0.15


def slide(key: jax.Array, direction: jax.Array, here: tuple[Any, ...], visit: Any) -> Any:
    """Slice sampling along a line (Neal 2003), by shrinking a wide bracket."""
    randoms = jax.random.uniform(key, (2 + MAX_SHRINKS,))
    floor, low = here[0] + jnp.log(randoms[-1]), -BRACKET * randoms[-2]

    def shrink(carry: Any) -> Any:
        count, low, high, _ = carry
        step = low + randoms[count] * (high - low)
        ends = jnp.where(step < 0, step, low), jnp.where(step < 0, high, step)
        return count + 1, *ends, visit(here[1] + step * direction)

    def outside(carry: Any) -> jax.Array:
        return ~(carry[3][0] > floor) & (carry[0] < MAX_SHRINKS)

    there = jax.lax.while_loop(outside, shrink, (0, low, low + BRACKET, (-jnp.inf, *here[1:])))[3]
    return jax.tree.map(lambda a, b: jnp.where(there[0] > floor, a, b), there, here)


class Atlas(NamedTuple):
    """A mixture of normals that maps where the chains have been. The last is the prior."""

    log_weight: Any
    centre: Any
    root: Any
    inverse: Any

    @classmethod
    def of(cls, points: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> "Atlas":
        """Each component has the mean and the covariance of the points nearest to one of them."""
        standard = points / (points.std(axis=0) + 1e-9)
        places = standard[evenly(len(points), PLACES)]
        distances = np.square(places[:, None] - standard).sum(axis=2)
        near = points[distances.argsort(axis=1)[:, : 1 + int(NEIGHBOURS * len(points))]]
        apart = near - near.mean(axis=1, keepdims=True)
        covariances = 1.5 * apart.mT @ apart / near.shape[1] + np.diag(1e-6 * sd**2)
        root = np.linalg.cholesky(np.concatenate([covariances, [np.diag(sd**2)]]))
        weight = np.append(np.full(PLACES, (1 - WIDE_SHARE) / PLACES), WIDE_SHARE)
        return cls(np.log(weight), np.vstack([near.mean(axis=1), mean]), root, np.linalg.inv(root))

    def log_density(self, x: jax.Array) -> jax.Array:
        squares = jnp.square((self.inverse * (x - self.centre)[:, None]).sum(axis=2)).sum(axis=1)
        log_volume = jnp.log(self.root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return jax.nn.logsumexp(self.log_weight - log_volume - squares / 2)


def leap(key: jax.Array, atlas: Atlas, moved: np.ndarray, here: tuple[Any, ...], visit: Any) -> Any:
    """Independence sampling of some coordinates, which crosses between modes in one move."""
    pick_key, noise_key, bar_key = jax.random.split(key, 3)
    picks = jnp.searchsorted(
        jnp.exp(atlas.log_weight).cumsum()[:-1], jax.random.uniform(pick_key, (LEAPS,))
    )
    noise = jax.random.normal(noise_key, (LEAPS, len(moved)))
    offers = atlas.centre[picks] + jnp.matvec(atlas.root[picks], noise)
    known = jax.vmap(atlas.log_density)(jnp.vstack([here[1][moved], offers]))

    def offer(held: Any, one: Any) -> Any:
        there = visit(here[1].at[moved].set(one[0]))
        better = there[0] - one[1] + one[2] > held[0][0] - held[1]
        return jax.tree.map(lambda a, b: jnp.where(better, a, b), (there, one[1]), held), None

    bars = jax.random.exponential(bar_key, (LEAPS,))
    return jax.lax.scan(offer, (here, known[0]), (offers, known[1:], bars))[0][0]
