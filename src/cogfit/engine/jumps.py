"""Moves between modes. Chains that start apart reveal a second mode, but only these weigh it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine.frame import Frame
from cogfit.engine.modes import Mode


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
