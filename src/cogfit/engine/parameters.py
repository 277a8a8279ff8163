"""Move between named parameters and a flat vector with no constraints."""

import math
from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints

from cogfit.links import Linked
from cogfit.model import Distributions, Values

VAGUE_SD = 2.0
"""The spread assumed on a log scale, where a distribution does not tell."""
BOUNDED_SD = 1.1
"""That on a probit scale, where a uniform has 1."""
MAX_LOGIT = 20.0


def constrain(distributions: Distributions, free: jax.Array) -> tuple[dict[str, Any], jax.Array]:
    """The named values at ``free``, and their log density on the unconstrained scale."""
    values: dict[str, Any] = OrderedDict()  # JAX sorts a plain dict by key.
    total = jnp.zeros(())
    shapes = [_free_shape(distribution) for distribution in distributions.values()]
    parts = jax.lax.split(free, [math.prod(shape) for shape in shapes]) if shapes else []
    for (name, distribution), shape, flat in zip(distributions.items(), shapes, parts, strict=True):
        part = flat.reshape(shape)
        if isinstance(distribution, Linked):
            values[name] = distribution.link.forward(part)
            total += distribution.free.log_prob(part).sum()
            continue
        if _bounded(distribution):
            part, log_slopes = _probit_to_logit(part)
            total += log_slopes.sum()
        transform = dist.biject_to(distribution.support)
        values[name] = value = transform(part)
        total += distribution.log_prob(value).sum()
        total += transform.log_abs_det_jacobian(part, value).sum()
    return values, total


def unconstrain(distributions: Distributions, values: Values) -> jax.Array:
    """The inverse of ``constrain``. A value that was rounded onto a bound is moved just inside."""
    parts = [jnp.zeros(0)]
    for name, distribution in distributions.items():
        if isinstance(distribution, Linked):
            parts.append(distribution.link.inverse(values[name].astype(float)).ravel())
            continue
        part = dist.biject_to(distribution.support).inv(values[name].astype(float))
        if _bounded(distribution):
            logit = jnp.clip(jnp.nan_to_num(part), -MAX_LOGIT, MAX_LOGIT)
            part = logit / jnp.sqrt(4 / jnp.pi + jnp.hypot(4 / jnp.pi, logit / 2))
        parts.append(part.ravel())
    return jnp.concatenate(parts)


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


def _bounded(distribution: dist.Distribution) -> bool:
    support = getattr(distribution.support, "base_constraint", distribution.support)
    return isinstance(support, constraints.interval | type(constraints.simplex))


def _probit_to_logit(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Close to ``logit(ndtr(x))``, with the log of its slope.

    A posterior that reaches a bound has an exponential tail on the logit scale, where chains
    linger. On this scale the tail is a normal's.
    """
    square = 8 / jnp.pi + x * x / 4
    return x * jnp.sqrt(square), jnp.log((square + x * x / 4) * jax.lax.rsqrt(square))


def _free_shape(distribution: dist.Distribution) -> tuple[int, ...]:
    if isinstance(distribution, Linked):
        return distribution.free.shape()
    return dist.biject_to(distribution.support).inverse_shape(distribution.shape())


def _like(distribution: Any) -> tuple[Any, Any]:
    match distribution:
        case Linked():
            return _like(distribution.free)
        case dist.ZeroSumNormal():
            return 0.0, distribution.scale
        case dist.ExpandedDistribution() | dist.Independent():
            return _like(distribution.base_dist)
        case (
            dist.LogNormal(loc=loc, scale=scale)
            | dist.Distribution(support=constraints.real, loc=loc, scale=scale)
        ):
            return loc, scale
        case dist.HalfNormal() | dist.HalfCauchy():
            return jnp.log(distribution.scale), VAGUE_SD
        case dist.Gamma() | dist.Exponential():
            return jnp.log(distribution.mean), VAGUE_SD
        case dist.Distribution(support=constraints.real | constraints.real_vector):
            return distribution.mean, jnp.sqrt(distribution.variance)
    return 0.0, BOUNDED_SD if _bounded(distribution) else VAGUE_SD
