"""Sampling for latent groups, where a participant's posterior has separate or discrete parts.

For each of their parameters in turn, every participant gets a pool of values: a lattice through the
present one, over the quantiles of a proposal that is fixed after warm-up. Summing over the pool
nearly integrates that parameter out, so the shared ones that govern it move freely, by the moves of
``slices``. Then each participant picks from their pool by weight. Every point of a
lattice gives the same lattice, so this is exact for a pool of any size.
"""

import math
from collections import OrderedDict
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine import density
from cogfit.engine.frame import Frame
from cogfit.engine.job import Job
from cogfit.engine.kernels import BATCH
from cogfit.engine.locate import population_form, prior_form
from cogfit.engine.parameters import constrain, free_shape
from cogfit.engine.program import Program
from cogfit.engine.samplers import FrameSampler
from cogfit.engine.slices import Atlas, leap, slide
from cogfit.engine.tiles import Problem, cast
from cogfit.model import Model, Values
from cogfit.model.links import Chance, Linked

SMALL, LARGE = (11, 7), (23, 5)
"""A lattice's size and generator. A parameter that has latent groups gets the large one."""
JITTER = 0.7
SEARCHING, SETTLING = 4, 4
"""Batches of warm-up that each replace most of the tuning, and then batches that are averaged."""


class Part(NamedTuple):
    """One of a participant's parameters, and the shared coordinates that move with its pool."""

    name: str
    start: int
    stop: int
    governors: tuple[int, ...]
    felt: bool
    """Whether the likelihood itself depends on any of those coordinates."""


class Tuning(NamedTuple):
    """For one part: each participant's proposal, and the directions to slice along."""

    centre: Any  # (size, participant)
    root: Any  # (size, size, participant)
    inverse: Any
    directions: Any  # (direction, G)
    atlas: Atlas


def _lattice(key: jax.Array, tuning: Tuning, u: jax.Array, size: int, generator: int) -> Any:
    """Points (point, size, participant), the first being ``u``, and their log proposal density.

    The proposal is Student's t with 2 degrees of freedom along each axis, for its easy quantiles.
    It is shifted at random, or the chain would never leave its first lattice.
    """
    shift = jax.random.uniform(key, u.shape, minval=-JITTER, maxval=JITTER)
    t = (tuning.inverse * (u - tuning.centre)).sum(axis=1) - shift
    steps = np.outer(np.arange(size), [pow(generator, k, size) for k in range(len(u))]) / size
    p = (0.5 + t / (2 * jnp.sqrt(2 + t * t)) + steps[..., None]) % 1
    ts = ((2 * p - 1) * jax.lax.rsqrt(2 * p * (1 - p))).at[0].set(t)
    points = tuning.centre + (tuning.root * (ts + shift)[:, None]).sum(axis=2)
    return points.at[0].set(u), -1.5 * jnp.log(2 + ts * ts).sum(axis=1)


def _population(model: Model, problem: Problem, shared: Values, name: str, u: jax.Array) -> Any:
    """Every participant's value of one parameter, and its log density."""

    def one(covariates: Values, u: jax.Array) -> Any:
        given = density.localised(model, {**problem.constants, **shared, **covariates})
        return constrain({name: model.population(given)[name]}, u)

    return density.each(one)(problem.covariates, u)


def _first_population(model: Model, problem: Problem, shared: Values) -> Any:
    first = {name: x[..., 0] for name, x in problem.covariates.items()}
    return model.population(density.localised(model, {**problem.constants, **shared, **first}))


@Program
def _probe(model: Model, problem: Problem, g: jax.Array, u: jax.Array) -> Any:
    """The log likelihoods; and for each parameter, its free values and their log densities."""
    shared, _ = density.shared_values(model, problem, g)
    own, _ = density.own_values(model, problem, shared, problem.covariates, u)
    parts, start = OrderedDict(), 0
    for name, distribution in _first_population(model, problem, shared).items():
        mine = u[start : (start := start + math.prod(free_shape(distribution)))]
        parts[name] = mine, _population(model, problem, shared, name, mine)[1]
    return density.log_likelihoods(model, problem, shared, {**problem.covariates, **own}), parts


def _update(
    model: Model, problem: Problem, part: Part, tuning: Tuning, key: jax.Array, g: Any, u: Any
) -> tuple[jax.Array, jax.Array]:
    """Move one part, and its governors."""
    shared, _ = density.shared_values(model, problem, g)
    own, _ = density.own_values(model, problem, shared, problem.covariates, u)
    population_of_first = _first_population(model, problem, shared)
    distribution, mine = population_of_first[part.name], u[part.start : part.stop]
    chances = [name for name, d in population_of_first.items() if isinstance(d, Chance)]
    grouped = hasattr(getattr(distribution, "free", distribution), "parts")
    key, lattice_key = jax.random.split(key)
    if isinstance(distribution, Chance):
        pool, log_proposal = jnp.stack([mine, -mine]), 0
    else:
        pool, log_proposal = _lattice(lattice_key, tuning, mine, *(LARGE if grouped else SMALL))

    values, log_population = jax.vmap(partial(_population, model, problem, shared, part.name))(pool)
    points = pool if isinstance(distribution, Linked) else values[part.name]

    def population(shared: Values, dtype: Any) -> jax.Array:
        """Without the change of variables, which the shared parameters do not affect."""
        common, *each = jax.tree.map(
            partial(cast, dtype=dtype),
            ({**problem.constants, **shared}, problem.covariates, points),
        )

        def one(covariates: Values, x: jax.Array) -> jax.Array:
            found = model.population(density.localised(model, {**common, **covariates}))[part.name]
            found = getattr(found, "free", found)
            return found.log_prob(x.reshape(found.shape())).sum()

        return jax.vmap(partial(density.each(one), each[0]))(each[1]).astype(dtype)

    def likelihoods(shared: Values) -> jax.Array:
        def one(values: Values) -> jax.Array:
            personal = {**problem.covariates, **own, **values}
            return density.log_likelihoods(model, problem, shared, personal)

        if not chances or part.name in chances:
            return jax.lax.map(one, values)
        # The yes or no is summed out. It comes last, so it is drawn afresh before it is used.
        (name,), ones = chances, jnp.ones_like(u[:1])
        no, yes = (_population(model, problem, shared, name, x)[1] for x in (-ones, ones))
        attentive = jax.lax.map(lambda x: one({**x, name: 0 * ones[0]}), values)
        return jnp.logaddexp(no + attentive, yes + one({name: ones[0]}))

    fixed = log_population - population(shared, float) - log_proposal
    now = fixed + likelihoods(shared)
    top = jnp.where(jnp.isfinite(now), now, -1e30).max(axis=0)
    now = (now - top).astype(jnp.float32)

    def visit(g: jax.Array) -> tuple[Any, ...]:
        shared, total = density.shared_values(model, problem, g)
        rest = (fixed + likelihoods(shared) - top).astype(now.dtype) if part.felt else now
        terms = population(shared, jnp.float32) + rest
        terms = jnp.where(jnp.isfinite(terms), terms, -1e30)
        sums = jax.nn.logsumexp(terms, axis=0).astype(float)
        if part.felt:  # Then its governors include some that govern other parts too.
            sums += density.own_values(model, problem, shared, problem.covariates, u)[1]
            for name, x in {part.name: mine, **dict.fromkeys(chances, u[-1:])}.items():
                sums -= _population(model, problem, shared, name, x)[1]
        return total + jnp.where(problem.real, sums, 0).sum(), g, terms

    keys, here = jax.random.split(key, 2 + len(tuning.directions)), visit(g)
    if grouped and part.governors and not part.felt:
        here = leap(keys[1], tuning.atlas, np.array(part.governors), here, visit)
    (_, g, terms), _ = jax.lax.scan(
        lambda here, move: (slide(*move, here, visit), None), here, (keys[2:], tuning.directions)
    )
    pick = jax.random.categorical(keys[0], terms, axis=0)
    return g, u.at[part.start : part.stop].set(jnp.take_along_axis(pool, pick[None, None], 0)[0])


@Program
def _advance(
    model: Model, problem: Problem, tunings: Any, state: Any, seed: Any, *, parts: tuple[Part, ...]
) -> Any:
    def transition(state: Any, keys: jax.Array) -> Any:
        for part, tuning, key in zip(parts, tunings, keys, strict=True):
            state = _update(model, problem, part, tuning, key, *state)
        return state, jnp.append(*state)

    keys = jax.random.split(jax.random.key(seed, impl="philox4x32"), (BATCH, len(parts)))
    return jax.lax.scan(transition, state, keys)


class EnsembleSampler(FrameSampler):
    """Chains start from scattered points of the prior, and share their proposals."""

    name = "ensemble"
    batch = BATCH
    patient = True
    modes = 0

    def __init__(self, job: Job) -> None:
        self.g, self.g_sd = prior_form(job.model, job.problem.constants)
        self.start = population_form(job.model, job.problem, self.g)
        super().__init__(job, Frame.identity(self.g, self.start.mean.T))

    def warm_up(self) -> bool:
        (means, sd, root), shared = self.start, len(self.g)
        self.states = [
            (self.g + self.g_sd * rng.normal(0, 0.5, shared), rng.normal(means, 0.5 * sd).T)
            for rng in self.rngs
        ]
        self.parts, covariances = self._parts(), root @ root.mT
        spreads = np.tile(np.diag(self.g_sd**2), (self.job.chains, 1, 1))
        self._tune(
            means, covariances, spreads, self.job.rng.normal(self.g, self.g_sd, (200, shared))
        )
        window: list[np.ndarray] = []
        rounds = self._rounds("Warming up", SEARCHING + SETTLING, lambda i: self._advance(i)[0])
        for done, positions in enumerate(rounds, 1):
            window = [*window[: max(done - SEARCHING - 1, 0)], np.array(positions)[:, BATCH // 5 :]]
            g, u = np.split(np.concatenate(window, axis=1), [shared], axis=2)
            u, keep = u.reshape(-1, *means.T.shape).T, 0.2
            means, covariances = u.mean(axis=2), keep * covariances + (1 - keep) * _covariance(u)
            # Each chain has its own directions, since it may have its own order of the groups.
            spreads = keep * spreads + (1 - keep) * _covariance(g.mT)
            self._tune(means, covariances, spreads, np.concatenate(g))
        return True

    def _parts(self) -> tuple[Part, ...]:
        """Nudge each shared coordinate, to find which terms of the density depend on it."""
        points = self.g + self.g_sd * (0.1 + np.eye(1 + len(self.g), len(self.g)))
        u = self.states[0][1]
        *moved, (likelihood, still) = (
            _probe(self.job.model, self.job.problem, g, u) for g in points
        )
        governs = np.array([[(m[1][n][1] != x[1]).any() for m in moved] for n, x in still.items()])
        # A coordinate that does not belong to exactly one part is moved with the whole density.
        loose = np.array([(m[0] != likelihood).any() for m in moved]) | (governs.sum(axis=0) != 1)
        parts: list[Part] = []
        start = 0
        for (name, (mine, _)), its in zip(still.items(), governs & ~loose, strict=True):
            felt = not parts and bool(loose.any())
            governors = tuple(np.flatnonzero(its | (loose & felt)).tolist())
            parts.append(Part(name, start, start := start + len(mine), governors, felt))
        return tuple(parts)

    def _tune(
        self, means: np.ndarray, covariances: np.ndarray, spreads: np.ndarray, g: np.ndarray
    ) -> None:
        self.tunings: list[list[Tuning]] = [[] for _ in spreads]
        for part in self.parts:
            own, governors = slice(part.start, part.stop), np.array(part.governors, int)
            root = np.linalg.cholesky(covariances[:, own, own])
            proposal = [np.moveaxis(x, 0, -1) for x in (means[:, own], root, np.linalg.inv(root))]
            atlas = Atlas.of(g[:, governors], self.g[governors], self.g_sd[governors])
            for mine, spread in zip(self.tunings, spreads, strict=True):
                axes = np.linalg.cholesky(spread[np.ix_(governors, governors)]).T
                directions = axes @ np.eye(len(self.g))[governors]
                mine.append(Tuning(proposal[0], proposal[1], proposal[2], directions, atlas))

    def _advance(self, index: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        arguments = self.tunings[index], self.states[index], self.rngs[index].integers(2**63)
        job = self.job
        self.states[index], positions = _advance(
            job.model, job.problem, *arguments, parts=self.parts
        )
        return positions, {"diverging": np.zeros((BATCH, 1), bool)}


def _covariance(points: np.ndarray) -> np.ndarray:
    """Of each block's points, shaped (block, size, count)."""
    apart = points - points.mean(axis=2, keepdims=True)
    return apart @ apart.mT / points.shape[2]
