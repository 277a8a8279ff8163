"""The change of variables that makes a hierarchical posterior close to a standard normal.

A position ``x`` is ``y`` for the shared parameters, then ``z`` for the participants. Given ``g``,
a participant is close to a normal with precision ``P = H + Q(g) = L L'`` and mean
``m = inv(P) (pull - C (g - centre) + Q(g) mu(g))``, where ``mu`` and ``Q`` describe the population
and the rest their likelihood. With ``u = m + inv(L') bend(z)``, each is centred as far as their
data call for. Any frame is a bijection, so a poor one costs speed and never exactness.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine import density
from cogfit.engine.cholesky import unwhiten
from cogfit.engine.program import Program
from cogfit.engine.tiles import Problem
from cogfit.model import Model, Values

AT_ONCE = 20_000
"""Numbers, in the positions of one call. With more, the cost of calling no longer matters."""
BEND_WIDTH = 2.0
BEND_MEAN = 2.2186
"""The mean of ``hypot(z, BEND_WIDTH)`` under a standard normal."""
RESOLUTION = 1e-11
"""The least spread that a participant's value may have, as a share of its size.

Near rounding error ``z`` is lost from ``u``, so that it costs no density. Over many participants
that would make a false mode at an SD of zero.
"""


class Frame(NamedTuple):
    """The numbers that fix the change of variables, for G shared and P own parameters."""

    centre: Any  # (G,)
    root: Any  # (G, G)
    shared_skew: Any  # (G,)
    curvature: Any  # H: (P, P, participant)
    pull: Any  # (P, participant)
    own_skew: Any  # (P, participant)
    coupling: Any  # C: (P, participant, G). The largest by far, so it is in float32.

    @classmethod
    def identity(cls, g: Any, u: Any) -> "Frame":
        """No change of variables, for parameters with these shapes."""
        return cls(0 * g, None, None, None, 0 * u, None, None)

    @classmethod
    def uninformed(cls, g: Any, sd: Any, u: Any) -> "Frame":
        """Shared parameters in units of ``sd``, and participants in their population's SDs."""
        flat = np.zeros(u.shape)
        coupling = np.zeros((*u.shape, len(g)), np.float32)
        return cls(g, np.diag(sd), 0 * g, flat[:, None] * flat, flat, flat, coupling)

    def split(self, x: Any) -> tuple[Any, Any]:
        """A position's ``y`` and ``z``."""
        y, z = jnp.split(x, [self.centre.size])
        return y, z.reshape(self.pull.shape)

    def straightened(self) -> "Frame":
        """The same without its skews, so that it is affine in ``y`` and in ``z``."""
        return self._replace(shared_skew=0 * self.shared_skew, own_skew=0 * self.own_skew)


class Point(NamedTuple):
    """A position in the model's own terms, with the parts of its log density met on the way."""

    shared: Values
    shared_term: jax.Array
    u: jax.Array
    log_jacobians: jax.Array


def bend(z: jax.Array, skew: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Stretch one tail by ``1 + skew`` and shrink the other. Returns the values and the slopes."""
    radius = jnp.sqrt(z * z + BEND_WIDTH**2)
    return z + skew * (radius - BEND_MEAN), 1 + skew * z / radius


def conditional(
    frame: Frame, g: jax.Array, form: density.Form, z: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """``m + inv(L') z`` and ``1 / diag(L)``."""
    if not len(z):
        return z, z
    mean, sd, unmix = form
    apart = (g - frame.centre).astype(frame.coupling.dtype)
    shift = (frame.coupling.reshape(z.size, len(g)) @ apart).reshape(z.shape)
    curvature, diagonal, pull = frame.curvature, sd**-2, mean / sd**2
    if unmix is not None:
        half = unmix / sd
        population = (half[:, :, None] * half[:, None]).sum(axis=0)
        curvature, diagonal, pull = curvature + population, 0 * sd, (population * mean).sum(axis=1)
    return unwhiten(
        *jax.lax.optimization_barrier((curvature, diagonal, frame.pull + pull - shift, z))
    )


def place(model: Model, problem: Problem, frame: Frame, x: jax.Array) -> Point:
    """Follow the change of variables from a position."""
    y, z = frame.split(x)
    if frame.root is None:
        return Point(*density.shared_values(model, problem, y), z, jnp.zeros(()))
    y, shared_slopes = bend(y, frame.shared_skew)
    g = frame.centre + frame.root @ y
    shared, log_prior = density.shared_values(model, problem, g)
    form = density.population_form(model, problem, shared, problem.covariates)
    z, slopes = bend(z, frame.own_skew)
    u, scales = conditional(frame, g, form, z)
    log_jacobians = jnp.log(math.prod(jnp.unstack(slopes * scales)))
    log_jacobians += sum(jnp.where(scales < RESOLUTION * jnp.abs(u), -jnp.inf, 0))
    return Point(shared, log_prior + jnp.log(shared_slopes).sum(), u, log_jacobians)


def log_terms(
    model: Model, problem: Problem, frame: Frame, x: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The log density at a position: the shared term, and one for each participant."""
    point = place(model, problem, frame, x)
    terms = density.participant_terms(model, problem, point.shared, problem.covariates, point.u)
    padding = -0.5 * jnp.square(frame.split(x)[1]).sum(axis=0)
    return point.shared_term, jnp.where(problem.real, terms + point.log_jacobians, padding)


def by_block(frame: Frame, shared: Any, own: Any) -> Any:
    """The log density of each independent block: one in all, unless nothing is shared."""
    return (shared + own.sum())[None] if frame.centre.size else own


def evaluate(model: Model, problem: Problem, frame: Frame, x: np.ndarray) -> Any:
    """The log density's shared term, its participants' terms, and the gradient of their sum."""
    return tuple(part[0] for part in evaluate_each(model, problem, frame, x[None]))


def evaluate_each(model: Model, problem: Problem, frame: Frame, xs: np.ndarray) -> Any:
    """The same for each row, by one program, since compiling it takes longer than all its runs."""
    rows, parts = max(min(AT_ONCE // xs.shape[1], 8), 1), []
    for start in range(0, len(xs), rows):
        some = np.zeros((rows, xs.shape[1]))
        some[: (count := min(rows, len(xs) - start))] = xs[start : start + rows]
        parts.append(_evaluate(model, problem, frame, some, np.int32(count))[:count])
    found, people = np.concatenate(parts), len(problem.real)
    return found[:, 0], found[:, 1 : 1 + people], found[:, 1 + people :]


@Program
def _evaluate(model: Model, problem: Problem, frame: Frame, xs: jax.Array, count: Any) -> Any:
    def add(index: jax.Array, rows: jax.Array) -> jax.Array:
        (shared, own), backward = jax.vjp(lambda x: log_terms(model, problem, frame, x), xs[index])
        (gradient,) = backward((jnp.ones_like(shared), jnp.ones_like(own)))
        return rows.at[index].set(jnp.concatenate([shared[None], own, gradient]))

    return jax.lax.fori_loop(
        0, count, add, jnp.zeros((len(xs), 1 + len(problem.real) + xs.shape[1]))
    )


@Program
def log_densities(model: Model, problem: Problem, frame: Frame, positions: jax.Array) -> Any:
    """Each block's log density at each position."""
    return jax.lax.map(
        lambda x: by_block(frame, *log_terms(model, problem, frame, x.ravel())),
        positions,
        batch_size=max(AT_ONCE // 10 // positions[0].size, 1),
    )


@Program
def report(model: Model, problem: Problem, frame: Frame, positions: jax.Array) -> Any:
    """Shared and own quantities by name at each position, in the order that the model gives."""

    def one(x: jax.Array) -> Any:
        point = place(model, problem, frame, x)
        own, _ = density.own_values(model, problem, point.shared, problem.covariates, point.u)
        return density.with_derived(model, problem, point.shared, own)

    return jax.tree.map(lambda x: x.astype(model.dtype), jax.vmap(one)(positions))
