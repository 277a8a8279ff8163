"""Move between named parameters and a flat vector with no constraints."""

import math
from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints

from cogfit.model import Distributions, Values
from cogfit.model.links import Linked

VAGUE_SD = 2.0
"""The spread assumed on a log scale, where a distribution does not tell."""
BOUNDED_SD = 1.1
"""That on a probit scale, where a uniform has 1."""
MAX_LOGIT = 20.0


def constrain(distributions: Distributions, free: jax.Array) -> tuple[dict[str, Any], jax.Array]:
    """The named values at ``free``, and their log density on the unconstrained scale."""
    values: dict[str, Any] = OrderedDict()  # JAX sorts a plain dict by key.
    total = jnp.zeros(())
    shapes = [free_shape(distribution) for distribution in distributions.values()]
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
        elif (scale := _half_normal(distribution)) is not None:
            part, log_slopes = _probit_to_log(part)
            part, total = part + jnp.log(scale), total + log_slopes.sum()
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
            part = _logit_to_probit(jnp.clip(jnp.nan_to_num(part), -MAX_LOGIT, MAX_LOGIT))
        elif (scale := _half_normal(distribution)) is not None:
            value = jnp.exp(part) / scale
            soft = value + value * value / 2
            part = _logit_to_probit(soft + jnp.log(-jnp.expm1(-soft)))
        parts.append(part.ravel())
    return jnp.concatenate(parts)


def normal_form(distributions: Distributions) -> tuple[jax.Array, jax.Array]:
    """Means and SDs of independent normals that resemble these on the unconstrained scale.

    They guide the change of variables and the starting points. A poor likeness costs speed only.
    """
    parts = [jnp.zeros((2, 0))]
    for distribution in distributions.values():
        shape = free_shape(distribution)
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


def _half_normal(distribution: dist.Distribution) -> Any:
    """The scale of a half-normal, or else None."""
    base = getattr(distribution, "base_dist", distribution)
    return base.scale if isinstance(base, dist.HalfNormal) else None


def _probit_to_log(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Close to the log of the half-normal's quantile at ``ndtr(x)``, with the log of its slope.

    An SD that may be zero has an exponential tail on the log scale, and a normal's on this one.
    """
    logit, log_slope = _probit_to_logit(x)
    soft = jax.nn.softplus(logit)
    root = jnp.sqrt(1 + 2 * soft)
    log_value = jnp.log(2 * soft / (root + 1))
    return log_value, log_slope + jax.nn.log_sigmoid(logit) - jnp.log(root) - log_value


def _logit_to_probit(logit: jax.Array) -> jax.Array:
    return logit / jnp.sqrt(4 / jnp.pi + jnp.hypot(4 / jnp.pi, logit / 2))


def free_shape(distribution: dist.Distribution) -> tuple[int, ...]:
    """That of a distribution's values on the unconstrained scale."""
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
        case dist.HalfNormal():
            return 0.2, BOUNDED_SD
        case dist.HalfCauchy():
            return jnp.log(distribution.scale), VAGUE_SD
        case dist.Gamma() | dist.Exponential():
            return jnp.log(distribution.mean), VAGUE_SD
        case dist.Distribution(support=constraints.real | constraints.real_vector):
            return distribution.mean, jnp.sqrt(distribution.variance)
    return 0.0, BOUNDED_SD if _bounded(distribution) else VAGUE_SD
