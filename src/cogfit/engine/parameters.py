"""Move between named parameters and a flat vector with no constraints."""

import math
from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints

from cogfit.model import Distributions

VAGUE_SD = 2.0
"""The spread assumed on a log or logit scale, where a distribution does not tell."""


def constrain(distributions: Distributions, free: jax.Array) -> tuple[dict[str, Any], jax.Array]:
    """The named values at ``free``, and their log density on the unconstrained scale."""
    values: dict[str, Any] = OrderedDict()  # JAX sorts a plain dict by key.
    total, used = jnp.zeros(()), 0
    for name, distribution in distributions.items():
        shape = _free_shape(distribution)
        part = free[used : used + math.prod(shape)].reshape(shape)
        used += part.size
        transform = dist.biject_to(distribution.support)
        values[name] = value = transform(part)
        total += distribution.log_prob(value).sum()
        total += transform.log_abs_det_jacobian(part, value).sum()
    return values, total


def normal_form(distributions: Distributions) -> tuple[jax.Array, jax.Array]:
    """Means and SDs of independent normals that resemble these on the unconstrained scale.

    They guide the change of variables and the starting points. A poor likeness costs speed only.
    """
    parts = [jnp.zeros((2, 0))]
    for distribution in distributions.values():
        shape = _free_shape(distribution)
        parts.append(jnp.stack([jnp.broadcast_to(x, shape).ravel() for x in _like(distribution)]))
    mean, sd = jnp.concatenate(parts, axis=1, dtype=float)
    return mean, sd


def _free_shape(distribution: dist.Distribution) -> tuple[int, ...]:
    return dist.biject_to(distribution.support).inverse_shape(distribution.shape())


def _like(distribution: Any) -> tuple[Any, Any]:
    match distribution:
        case dist.ExpandedDistribution() | dist.Independent():
            return _like(distribution.base_dist)
        case dist.LogNormal() | dist.Normal() | dist.StudentT() | dist.Cauchy() | dist.Laplace():
            return distribution.loc, distribution.scale
        case dist.HalfNormal() | dist.HalfCauchy():
            return jnp.log(distribution.scale), VAGUE_SD
        case dist.Gamma() | dist.Exponential():
            return jnp.log(distribution.mean), VAGUE_SD
        case dist.Distribution(support=constraints.real | constraints.real_vector):
            return distribution.mean, jnp.sqrt(distribution.variance)
    return 0.0, VAGUE_SD
