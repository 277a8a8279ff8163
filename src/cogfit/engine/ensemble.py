"""Sampling for latent groups, where a participant's posterior has separate or discrete parts.

Each transition surrounds every participant's current values with a pool of fresh ones, from a
proposal that is fixed after warm-up. Summing over the pool nearly integrates the participant out,
so the shared parameters move freely, here by slice sampling (Neal 2003). Then each participant
picks from their pool by weight. As in conditional importance sampling, it is exact for a pool of
any size.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine import density
from cogfit.engine.frame import Frame
from cogfit.engine.job import Job
from cogfit.engine.kernels import BATCH
from cogfit.engine.locate import population_form, prior_form
from cogfit.engine.program import Program
from cogfit.engine.samplers import Sampler
from cogfit.engine.tiles import Problem
from cogfit.model import Model

DEGREES = 4
WIDE_SHARE = 0.25
"""Of a pool, the points drawn around all participants and not around the one."""
BRACKET = 7.0
"""A slice's first width, in SDs."""
MAX_SHRINKS = 40
SEARCHING, SETTLING = 6, 3
"""Batches of warm-up that each replace most of the tuning, and then batches that are averaged."""


class Proposal(NamedTuple):
    """Two Student's t distributions for each participant: their own, and everybody's."""

    centre: Any  # (2, P, participant)
    root: Any  # (2, P, P, participant)
    inverse: Any
    log_volume: Any  # (2, participant)

    @classmethod
    def around(cls, means: np.ndarray, covariances: np.ndarray, people: int) -> "Proposal":
        """From each participant's moments, which have a row for each."""
        mean = means[:people].mean(axis=0)
        apart = means[:people] - mean
        spread = covariances[:people].mean(axis=0) + apart.T @ apart / people
        root = np.linalg.cholesky(np.stack(np.broadcast_arrays(covariances, spread)))
        centre = np.stack(np.broadcast_arrays(means, mean))
        parts = centre, root, np.linalg.inv(root), np.linalg.slogdet(root).logabsdet
        return cls(*(np.moveaxis(part, 1, -1) for part in parts))

    def surround(self, key: jax.Array, u: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
        """Pools that begin with ``u``, and their log densities up to a constant."""
        normal_key, uniform_key = jax.random.split(key)
        pick, *two = jax.random.uniform(uniform_key, (3, size, 1, u.shape[1]), minval=1e-12)
        noise = jax.random.normal(normal_key, (size, *u.shape), jnp.float32)
        noise *= jax.lax.rsqrt(-jnp.log(two[0] * two[1]) / 2)  # A chi-square with 4 degrees.
        near, wide = self.centre[:, None] + _times(self.root, noise[None])
        pool = jnp.where(pick < WIDE_SHARE, wide, near).at[0].set(u)
        squares = jnp.square(_times(self.inverse, pool - self.centre[:, None])).sum(axis=2)
        parts = -(DEGREES + len(u)) / 2 * jnp.log1p(squares / DEGREES) - self.log_volume[:, None]
        return pool, jnp.logaddexp(parts[0] + np.log(1 - WIDE_SHARE), parts[1] + np.log(WIDE_SHARE))


def _times(matrices: jax.Array, points: jax.Array) -> Any:
    return sum(matrices[:, None, :, k] * points[:, :, None, k] for k in range(points.shape[2]))


def _likelihoods(model: Model, problem: Problem, g: jax.Array, pool: jax.Array) -> jax.Array:
    shared, _ = density.shared_values(model, problem, g)

    def one(u: jax.Array) -> jax.Array:
        own, _ = density.own_values(model, problem, shared, problem.covariates, u)
        return density.log_likelihoods(model, problem, shared, {**problem.covariates, **own})

    return jax.lax.map(one, pool)


_probe = Program(_likelihoods)


@Program
def _advance(
    model: Model,
    problem: Problem,
    proposal: Proposal,
    directions: jax.Array,
    felt: jax.Array,
    state: tuple[jax.Array, jax.Array],
    seed: jax.Array,
    *,
    size: int,
) -> Any:
    """A batch of transitions. Only a direction that is ``felt`` changes the likelihood."""

    def transition(state: Any, key: jax.Array) -> Any:
        keys = jax.random.split(key, 2 + len(directions))
        pool, log_proposal = proposal.surround(keys[0], state[1], size)

        def visit(g: jax.Array, likelihoods: jax.Array) -> tuple[Any, ...]:
            shared, log_prior = density.shared_values(model, problem, g)
            given = model, problem, shared, problem.covariates
            terms = jax.vmap(lambda u: density.own_values(*given, u)[1])(pool) + likelihoods
            terms = jnp.where(jnp.isfinite(terms), terms - log_proposal, -1e30)
            sums = jnp.where(problem.real, jax.nn.logsumexp(terms.astype(jnp.float32) - top, 0), 0)
            return log_prior + sums.astype(float).sum(), g, likelihoods, terms

        def slide(here: Any, move: Any) -> Any:
            key, direction, feels = move
            randoms = jax.random.uniform(key, (2 + MAX_SHRINKS,))
            floor, low = here[0] + jnp.log(randoms[-1]), -BRACKET * randoms[-2]

            def shrink(carry: Any) -> Any:
                count, low, high, _ = carry
                step = low + randoms[count] * (high - low)
                g = here[1] + step * direction
                again = jax.lax.cond(
                    feels, lambda: _likelihoods(model, problem, g, pool), lambda: here[2]
                )
                ends = jnp.where(step < 0, step, low), jnp.where(step < 0, high, step)
                return count + 1, *ends, visit(g, again)

            first = (0, low, low + BRACKET, (-jnp.inf, *here[1:]))
            *_, there = jax.lax.while_loop(
                lambda carry: ~(carry[3][0] > floor) & (carry[0] < MAX_SHRINKS), shrink, first
            )
            return jax.tree.map(lambda a, b: jnp.where(there[0] > floor, a, b), there, here), None

        likelihoods = _likelihoods(model, problem, state[0], pool)
        top = likelihoods[0].astype(jnp.float32)
        found, _ = jax.lax.scan(slide, visit(state[0], likelihoods), (keys[2:], directions, felt))
        pick = jax.random.categorical(keys[1], found[3], axis=0)
        u = jnp.take_along_axis(pool, pick[None, None], axis=0)[0]
        return (found[1], u), (jnp.append(found[1], u), pick > 0)

    keys = jax.random.split(jax.random.key(seed, impl="philox4x32"), BATCH)
    return jax.lax.scan(transition, state, keys)


class EnsembleSampler(Sampler):
    """Chains start from scattered points of the prior, and share one proposal."""

    name = "ensemble"
    batch = BATCH
    patient = True
    modes = 0

    def __init__(self, job: Job, size: int) -> None:
        self.g, self.g_sd = prior_form(job.model, job.problem.constants)
        self.start = population_form(job.model, job.problem, self.g)
        super().__init__(job, Frame.identity(self.g, self.start.mean.T))
        self.size = size

    def warm_up(self) -> bool:
        job, shared = self.job, len(self.g)
        means, covariances = self.start.mean, 2 * self.start.root @ self.start.root.mT
        self.states = [
            (self.g + self.g_sd * rng.normal(0, 0.5, shared), means.T.copy()) for rng in self.rngs
        ]
        self.felt = self._felt()
        spreads = np.tile(np.diag(self.g_sd**2), (job.chains, 1, 1))
        self._tune(means, covariances, spreads)
        window: list[np.ndarray] = []
        rounds = self._rounds("Warming up", SEARCHING + SETTLING, lambda i: self._advance(i)[0])
        for done, positions in enumerate(rounds, 1):
            window = [*window[: max(done - SEARCHING, 0)], np.array(positions)[:, BATCH // 5 :]]
            g, u = np.split(np.concatenate(window, axis=1), [shared], axis=2)
            u = u.reshape(-1, *means.T.shape).T
            keep = 0.25 if done < SEARCHING else 0.1
            means, covariances = u.mean(axis=2), keep * covariances + (1 - keep) * _covariance(u)
            # Each chain has its own directions, since it may have its own order of the groups.
            spreads = keep * spreads + (1 - keep) * _covariance(g.mT)
            self._tune(means, covariances, spreads)
        return True

    def _tune(self, means: np.ndarray, covariances: np.ndarray, spreads: np.ndarray) -> None:
        """With the felt coordinates first, only that many directions of a root move them."""
        self.proposal = Proposal.around(means, covariances, self.job.people)
        order = np.argsort(~self.felt, kind="stable")
        roots = np.linalg.cholesky(spreads[:, order[:, None], order])
        self.directions = roots[:, order.argsort()].mT

    def _felt(self) -> np.ndarray:
        """Which shared coordinates the likelihood itself depends on."""
        mean, sd, _ = self.start
        pool = mean.T + sd.T * self.job.rng.normal(size=(self.size, *mean.T.shape))
        points = self.g + self.g_sd * np.eye(1 + len(self.g), len(self.g))
        *moved, still = (_probe(self.job.model, self.job.problem, g, pool) for g in points)
        return np.array([not np.array_equal(x, still, equal_nan=True) for x in moved])

    def _advance(self, index: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        self.states[index], (positions, moved) = _advance(
            self.job.model,
            self.job.problem,
            self.proposal,
            self.directions[index],
            np.sort(self.felt)[::-1],
            self.states[index],
            self.rngs[index].integers(2**63),
            size=self.size,
        )
        return positions, {"acceptance_rate": moved, "diverging": np.zeros_like(moved)}


def _covariance(points: np.ndarray) -> np.ndarray:
    """Of each block's points, shaped (block, size, count)."""
    apart = points - points.mean(axis=2, keepdims=True)
    return apart @ apart.mT / points.shape[2]
