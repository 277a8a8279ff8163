"""Long moves, along tails and between modes, which separate chains find but do not weigh."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine.frame import Frame
from cogfit.engine.modes import Mode

HOPS = (2, 32)
"""The fewest and the most offers between two paths."""
HOP_SCALE = 1.2


class Maps(NamedTuple):
    """Affine maps from a standard normal to each mode of each block: (mode, block, ...)."""

    centre: np.ndarray
    root: np.ndarray
    inverse: np.ndarray
    log_volume: np.ndarray

    def carry(self, pairs: jax.Array, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Take each block's point between its pair of modes. Also gives the log Jacobians."""
        blocks = jnp.arange(len(points))
        source, target = (Maps(*(leaf[modes, blocks] for leaf in self)) for modes in pairs)
        moved = jnp.matvec(target.root, jnp.matvec(source.inverse, points - source.centre))
        return target.centre + moved, target.log_volume - source.log_volume


type Jumps = tuple[Maps, Maps]


def jumps_between(modes: Sequence[Mode]) -> Jumps:
    """The maps for the shared parameters, and those for the participants."""
    shared, own = (
        Maps(
            *map(
                np.stack,
                zip(
                    *((n.centre, n.root, np.linalg.inv(n.root), n.log_volume) for n in part),
                    strict=True,
                ),
            )
        )
        for part in zip(*modes, strict=True)
    )
    return shared, own


def jump(
    key: jax.Array,
    x: jax.Array,
    frame: Frame,
    jumps: Jumps,
    log_terms: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
) -> jax.Array:
    """Try to carry the whole position from one mode to another, then each participant alone.

    The affine map from mode ``i`` to mode ``j`` undoes that from ``j`` to ``i``, and both are
    picked equally often, so the Metropolis ratio needs only the Jacobian (Green 1995). That
    holds for a participant who accepts alone only if they also pick their own pair.
    """
    pair_key, whole_key, alone_key = jax.random.split(key, 3)
    shared, own = jumps
    count, people = own.log_volume.shape
    first, offset = jax.random.randint(pair_key, (2, 1 + people), jnp.array([[0], [1]]), count)
    pairs = jnp.stack([first, (first + offset) % count])

    def gains(y: jax.Array, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        """In the shared term and in each participant's, from the present position to this one."""
        terms = jax.vmap(log_terms)(jnp.stack([x, jnp.append(y, z)]))
        return terms[0][1] - terms[0][0], terms[1][1] - terms[1][0]

    y, z = frame.split(x)
    if y.size:
        new_y, shared_volume = shared.carry(pairs[:, :1], y[None])
        new_z, volumes = own.carry(pairs[:, :1], z.T)
        gain = sum(part.sum() for part in (*gains(new_y, new_z.T), shared_volume, volumes))
        x = jnp.where(-jax.random.exponential(whole_key) < gain, jnp.append(new_y, new_z.T), x)
        y, z = frame.split(x)
    new_z, volumes = own.carry(pairs[:, 1:], z.T)
    accepted = -jax.random.exponential(alone_key, volumes.shape) < gains(y, new_z.T)[1] + volumes
    return jnp.append(y, jnp.where(accepted, new_z.T, z))


def hop(
    key: jax.Array,
    x: jax.Array,
    frame: Frame,
    log_terms: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
    offers: jax.Array,
) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    """Offer each participant fresh values, to take or refuse alone. Also gives the new terms.

    Among many participants some have a long tail, along which HMC only diffuses. The offers are
    from Student's t with two degrees of freedom, which reaches any tail, or leaves it, in one step.
    """
    y, z = frame.split(x)

    def offer(index: jax.Array, held: Any) -> Any:
        keys = jax.random.split(jax.random.fold_in(key, index))
        u, v = -jnp.log(jax.random.uniform(keys[0], (2, z.shape[1]), "float32", minval=1e-30))
        there = HOP_SCALE * jax.random.normal(keys[1], z.shape, "float32") * jax.lax.rsqrt(u)
        there = jnp.where(index > 0, there, z)  # The first is the present point, to weigh it.
        shared, terms = log_terms(jnp.append(y, there))
        weight = terms + (1 + len(z) / 2) * jnp.log(2 + jnp.square(there / HOP_SCALE).sum(axis=0))
        taken = (index == 0) | (jnp.isfinite(weight) & (weight + v > held[1]))
        return *jax.tree.map(partial(jnp.where, taken), (there, weight, terms), held[:3]), shared

    count = jnp.clip(offers, *HOPS).astype(int)
    z, _, terms, shared = jax.lax.fori_loop(0, 1 + count, offer, (z, z[0], z[0], jnp.zeros(())))
    return jnp.append(y, z), (shared, terms)
