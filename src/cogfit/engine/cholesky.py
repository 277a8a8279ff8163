"""Small Cholesky solves for all participants at once, who are the last axis of every array.

LAPACK would take them one at a time. Differentiating each step would give XLA a hundred tiny loops
to compile, so the gradient is written out (Murray 2016).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

MOST_UNROLLED = 3

_apart = jax.lax.optimization_barrier
"""Keeps XLA from fusing all the steps into one loop, which it could not vectorise."""


def _inverse_root(matrix: jax.Array) -> jax.Array:
    """``inv(L)``, by elimination. Each of its columns takes the place of one that is cleared."""
    places = np.arange(size := len(matrix))[:, None]

    def clear(j: jax.Array, held: jax.Array) -> jax.Array:
        scale = jax.lax.rsqrt(held[j, j])
        row, column = _apart((jnp.where(places == j, 1, held[j]) * scale, held[:, j] * scale))
        below = jnp.where(places == j, 0, held) - column[:, None] * row
        return jnp.where(places[:, None] > j, below, jnp.where(places[:, None] == j, row, held))

    found = jax.lax.fori_loop(0, size, clear, matrix, unroll=size <= MOST_UNROLLED)
    return _apart(jnp.where(places[:, None] >= places, found, 0))


def _times(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    return _apart(sum(matrix[:, k] * vector[k] for k in range(len(vector))))


@jax.custom_vjp
def unwhiten(
    matrix: jax.Array, diagonal: jax.Array, pull: jax.Array, z: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """``inv(L L') pull + inv(L') z`` and ``1 / diag(L)``, where ``L L'`` is the sum of the two."""
    return _forward(matrix, diagonal, pull, z)[0]


def _forward(matrix: jax.Array, diagonal: jax.Array, pull: jax.Array, z: jax.Array) -> Any:
    inverse = _inverse_root(matrix + np.eye(len(z))[..., None] * diagonal)
    half, scales = _times(inverse, pull), jnp.stack([row[j] for j, row in enumerate(inverse)])
    return (_times(inverse.swapaxes(0, 1), half + z), scales), (inverse, half, z, scales)


def _backward(saved: Any, weights: Any) -> Any:
    """The gradient in ``P`` is a sum of outer products. It holds for symmetric changes."""
    (inverse, half, z, scales), (of_u, of_scales) = saved, _apart(weights)
    of_z = _times(inverse, of_u)
    of_pull, mean = (_times(inverse.swapaxes(0, 1), x) for x in (of_z, half))
    pairs, earlier = [(of_pull, mean)], jnp.zeros_like(z)
    for j, row in enumerate(inverse):
        pairs.append((row, z[j] * earlier + row * (z[j] * of_z[j] + of_scales[j] * scales[j]) / 2))
        earlier += row * of_z[j]
    of_matrix = -sum(left[:, None] * right for left, right in pairs)
    return of_matrix, -sum(left * right for left, right in pairs), of_pull, of_z


unwhiten.defvjp(_forward, _backward)
