"""Automatic differentiation variational inference (Kucukelbir et al. 2017).

Classic mean-field fits independent normals in the model's own coordinates. The default fits them
in the engine's frame, which holds the posterior's correlations and skews already, and lets each of
a participant's parameters curve with their earlier ones. Without that curve, the small errors of
many participants add up to a bias in what they share.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.cores import in_parallel
from cogfit.engine.frame import Frame, bend, log_terms
from cogfit.engine.job import Draws, Job
from cogfit.engine.kernels import BATCH
from cogfit.engine.locate import FIRST_WIDTH, population_form, prior_form
from cogfit.engine.program import Program, on_device
from cogfit.engine.tiles import Problem
from cogfit.errors import InputError
from cogfit.model import Model

FIRST_STEPS = 200
MAX_STEPS = FIRST_STEPS * 2**9
CHECKPOINTS = 10
"""In each doubling of the run."""
SETTLED = 0.1
"""How far the last doubling may have moved any mean, in SDs, or any log SD."""
RATES = {False: (0.01, 0.01), True: (0.1, 0.02)}
"""Adam's step for the means, in SDs, and for the rest. Classic mean-field has further to go."""


class Approximation(NamedTuple):
    """The fitted normals, and how they came.

    A guide has a column for each coordinate. Its rows are the mean, the log SD, and the curve with
    the participant's parameter that is 1, 2, ... places earlier.
    """

    frame: Frame
    guide: np.ndarray
    converged: bool
    steps: np.ndarray  # (checkpoint,)
    elbo: np.ndarray  # (checkpoint,)
    guides: np.ndarray  # (checkpoint, row, coordinate)


def _spread(frame: Frame, guide: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Standard noise with the guide's curves added, and what each curve's size multiplies."""
    y, z = frame.split(bend(noise, jnp.ones(()))[0] - noise)
    earlier = [
        jnp.append(0 * y, jnp.pad(z[:-k], ((k, 0), (0, 0)))) for k in range(1, len(guide) - 1)
    ]
    shapes = jnp.array(earlier).reshape(-1, len(noise))
    return noise + (guide[2:] * shapes).sum(axis=0), shapes


@Program
def _positions(_: Model, frame: Frame, guide: jax.Array, noise: jax.Array) -> jax.Array:
    return guide[0] + jnp.exp(guide[1]) * jax.vmap(lambda e: _spread(frame, guide, e)[0])(noise)


@Program
def _ascend(
    model: Model,
    problem: Problem,
    frame: Frame,
    state: tuple[Any, ...],
    rates: jax.Array,
    steps: jax.Array,
    seed: jax.Array,
) -> Any:
    """Take steps up the ELBO. Returns the state, and the ELBO and the guide averaged over them.

    Each step uses a pair of opposite draws and leaves out the score (Roeder, Wu and Duvenaud 2017),
    so that a posterior that the guide matches gives gradients with no noise at all.
    """
    import optax

    adam = optax.scale_by_adam(b2=0.99)
    key = jax.random.key(seed, impl="philox4x32")

    @jax.value_and_grad
    def density(x: jax.Array) -> jax.Array:
        shared, own = log_terms(model, problem, frame, x)
        return shared + own.sum()

    def estimate(guide: jax.Array, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        sd, (spread, shapes) = jnp.exp(guide[1]), _spread(frame, guide, noise)
        value, gradient = density(guide[0] + sd * spread)
        slopes = jnp.vstack([jnp.ones_like(sd), spread, shapes])
        return value + (guide[1] + noise**2 / 2).sum(), slopes * (sd * gradient + noise)

    def step(index: jax.Array, carry: Any) -> Any:
        (guide, *moments), elbo, total = carry
        noise = jax.random.normal(jax.random.fold_in(key, index), guide[0].shape)
        values, gradients = jax.lax.map(lambda e: estimate(guide, e), jnp.stack([noise, -noise]))
        gradient = gradients[0] + gradients[1]
        change, moments = adam.update(
            jnp.where(jnp.isfinite(gradient), gradient, 0), optax.ScaleByAdamState(*moments)
        )
        guide += jnp.vstack([rates[0] * jnp.exp(guide[1]) * change[0], rates[1] * change[1:]])
        return (guide, *moments), elbo + values.mean(), total + guide

    state, elbo, total = jax.lax.fori_loop(0, steps, step, (state, 0.0, 0 * state[0]))
    return state, elbo / steps, total / steps


def approximate(job: Job, mean_field: bool, steps: int | None) -> Approximation:
    """Take exactly ``steps``, or else double the run until that changes nothing.

    The answer is the guide averaged over the run's second half, which removes the steps' noise.
    """
    if job.model.mixed:
        raise InputError("ADVI cannot approximate latent groups or guessers. Use --method mcmc.")
    frame, guide, constant = _start(job, mean_field)
    state = (guide, np.zeros((), np.int32), 0 * guide, 0 * guide)
    fixed = (job.model, job.problem, frame)
    last = steps or MAX_STEPS
    doublings = max(math.floor(math.log2(last / FIRST_STEPS)), 1)
    marks, elbos, guides, converged = [0], [], [], False
    for level in range(doublings, -1, -1):
        job.progress("Optimising", doublings - level, doublings + 1)
        ends = np.unique(np.linspace(marks[-1], last >> level, CHECKPOINTS + 1).astype(int))
        for length in np.diff(ends):
            rates, seed = np.array(RATES[mean_field]), job.rng.integers(2**63)
            state, elbo, average = _ascend(*fixed, state, rates, length, seed)
            elbos.append(elbo + constant)
            guides.append(average)
        marks += list(ends[1:])
        before, guide = guide, np.average(guides[1 - len(ends) :], axis=0, weights=np.diff(ends))
        moved = np.abs(guide - before)[:2] / [np.exp(guide[1]), np.ones_like(guide[1])]
        converged = level < doublings and last >= 2 * FIRST_STEPS and bool(moved.max() < SETTLED)
        if converged and not steps:
            break
    return Approximation(frame, guide, converged, *map(np.array, (marks[1:], elbos, guides)))


def _start(job: Job, mean_field: bool) -> tuple[Frame, np.ndarray, float]:
    """The frame, the first guide, and the constants that the ELBO's steps leave out."""
    g, g_sd = prior_form(job.model, job.problem.constants)
    u, u_sd = (rows.T for rows in population_form(job.model, job.problem, g)[:2])
    constant = (g.size + len(u) * job.people) * math.log(2 * math.pi) / 2
    if not mean_field:
        frame = job.landscape.frame
        constant += np.linalg.slogdet(frame.root).logabsdet
        return on_device(frame), np.zeros((1 + max(len(u), 1), g.size + u.size)), constant
    real = np.asarray(job.problem.real)
    sd = np.append(FIRST_WIDTH * g_sd, np.where(real, FIRST_WIDTH * u_sd, 1))
    guide = np.stack([np.append(g, u * real), np.log(sd)])
    return on_device(Frame.identity(g, u)), guide, constant


def draw(job: Job, fitted: Approximation, count: int) -> Draws:
    """Independent draws: ``count`` for each chain, so that they have the shape of MCMC's."""

    def batch(rng: np.random.Generator) -> Draws:
        noise = rng.standard_normal((BATCH, fitted.guide.shape[1]))
        return _named(job, fitted.frame, fitted.guide, noise)

    rngs = job.rng.spawn(job.chains * math.ceil(count / BATCH))
    return Draws.join(in_parallel(batch, rngs), job.chains, count)


def paths(job: Job, fitted: Approximation, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Each reported element's mean and SD at each checkpoint, shaped (2, checkpoint, element).

    One batch of noise serves every checkpoint, so its error is nearly the same at all of them, and
    the final ``mean`` and ``sd`` take it out.
    """
    noise = job.rng.standard_normal((BATCH // 2, fitted.guide.shape[1]))
    noise = np.vstack([noise, -noise]) / np.sqrt(np.square(noise).mean(axis=0))

    def moments(guide: np.ndarray) -> list[np.ndarray]:
        values = Draws.join([_named(job, fitted.frame, guide, noise)], 1, BATCH).elements()
        return [values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)]

    means, sds = np.stack(in_parallel(moments, [*fitted.guides, fitted.guide]), axis=1)
    stretch = np.divide(sd, sds[-1], out=np.ones_like(sd), where=sds[-1] > 0)
    return np.stack([means[:-1] + mean - means[-1], sds[:-1] * stretch])


def _named(job: Job, frame: Frame, guide: np.ndarray, noise: np.ndarray) -> Draws:
    return job.name(frame, _positions(job.model, frame, guide, noise))
