"""Draw each participant's parameters, given draws of the shared ones from another fit.

Nothing flows back to the shared parameters, so this is a cut posterior (Plummer 2015). For each
draw a participant keeps their ``z``, which the frame makes nearly independent of it, and then gets
offers from a mixture until they have almost surely moved.

A new cohort may have an offset in some parameters, which its likelihood sees and its population
does not. That is shared, and moves by Newton's step plus noise, with a Metropolis test.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import ndtr

from cogfit.engine import density
from cogfit.engine.frame import Frame, bend, conditional
from cogfit.engine.generate import draw_own
from cogfit.engine.job import Draws, Job
from cogfit.engine.locate import independent, locate_people, population_form
from cogfit.engine.mixture import POINTS, efficiency_of, first_mixture, fit_mixture
from cogfit.engine.parameters import free_shape, unconstrain
from cogfit.engine.program import Program
from cogfit.engine.samplers import Sampler
from cogfit.engine.tiles import Problem, per_participant
from cogfit.model import Model, Values
from cogfit.model.links import Linked

OFFERS = 4
STEPS = 125
"""In a batch, each with its own draw of the shared parameters and so many offers."""
EFFECTIVE_OFFERS = 1.2
"""The least between one draw and the next, for the participant whom the mixture fits worst."""
MOST_REPEATS = 8
OFFSET_SD = 1.0
OFFSET_MOVES = 2
PERCENTILE = "percentile of "
REFERENCES = 1000
"""Simulated members of a population, where its percentiles have no formula."""


class Offsets(NamedTuple):
    """Which new cohort each participant is in, and which of their parameters its offset moves."""

    members: Any  # (cohort, participant)
    places: Any  # (offset, parameter)
    root: Any = None
    """Of the covariance of a cohort's offsets: (cohort, offset, offset)."""


class State(NamedTuple):
    z: Any  # (parameter, participant)
    log_offer: Any
    offset: Any  # (cohort, offset)


class Step(NamedTuple):
    """All the randomness of one step. An offer is taken if its log ratio is above minus its bar."""

    g: Any
    offers: Any
    log_offers: Any
    bars: Any
    offset_noise: Any
    offset_bars: Any


@Program
def _unconstrained(model: Model, constants: Values, draws: Values) -> jax.Array:
    return jax.vmap(partial(unconstrain, model.shared(constants)))(draws)


@Program
def _sweep(
    model: Model, problem: Problem, frame: Frame, offsets: Offsets, state: State, steps: Step
) -> Any:
    """The last state; and each step's own values, offsets, and offers' log densities."""

    def step(state: State, now: Step) -> tuple[State, Any]:
        shared, _ = density.shared_values(model, problem, now.g)
        form = density.population_form(model, problem, shared, problem.covariates)
        named = partial(density.own_values, model, problem, shared, problem.covariates)

        def terms(z: jax.Array, offset: jax.Array) -> tuple[jax.Array, jax.Array]:
            shift = offsets.places.T @ offset.T @ offsets.members
            z, slopes = bend(z, frame.own_skew)
            moved = frame._replace(pull=frame.pull - (frame.curvature * shift).sum(axis=1))
            u, scales = conditional(moved, now.g, form, z)
            seen = {**problem.covariates, **named(u + shift)[0]}
            total = named(u)[1] + density.log_likelihoods(
                model, problem, shared, seen, sampled=False
            )
            total += jnp.log(math.prod(jnp.unstack(slopes * scales)))
            return jnp.where(jnp.isnan(total), -jnp.inf, total), u

        def newton(offset: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
            """Each cohort's log density, and its gradient in the SDs of the offers."""

            def by_cohort(offset: jax.Array) -> jax.Array:
                mine = jnp.where(offsets.members > 0, terms(state.z, offset)[0], 0)
                return mine.sum(axis=1) - jnp.square(offset / OFFSET_SD).sum(axis=1) / 2

            value, backward = jax.vjp(by_cohort, offset)
            return offset, value, jnp.vecmat(backward(jnp.ones_like(value))[0], offsets.root)

        def move(here: Any, randoms: tuple[jax.Array, jax.Array]) -> tuple[Any, None]:
            noise, bar = randoms
            there = newton(here[0] + jnp.matvec(offsets.root, here[2] + noise))
            back = here[2] + noise + there[2]
            ratio = there[1] - here[1] + (noise**2 - back**2).sum(axis=1) / 2
            return jax.tree.map(lambda a, b: jnp.where(ratio > -bar, a.T, b.T).T, there, here), None

        offset = state.offset
        if offset.size:
            offset = jax.lax.scan(move, newton(offset), (now.offset_noise, now.offset_bars))[0][0]

        def offer(held: Any, new: Any) -> tuple[Any, jax.Array]:
            z, log_offer, bar = new
            value, u = terms(z, offset)
            found = z, log_offer, value - log_offer, u
            return jax.tree.map(partial(jnp.where, found[2] + bar > held[2]), found, held), value

        # The first offer is the point that is held, weighed afresh for these shared values.
        first = state.z, state.log_offer, jnp.zeros(len(state.log_offer))
        rest = now.offers, now.log_offers, now.bars
        offers = jax.tree.map(lambda x, xs: jnp.concatenate([x[None], xs]), first, rest)
        nothing = state.z, state.log_offer, jnp.full(len(state.log_offer), -jnp.inf), state.z
        (z, log_offer, _, u), values = jax.lax.scan(offer, nothing, offers)
        return State(z, log_offer, offset), (u, offset, values[1:])

    state, (u, offset, values) = jax.lax.scan(step, state, steps)

    def name(g: jax.Array, u: jax.Array) -> Values:
        shared, _ = density.shared_values(model, problem, g)
        own, _ = density.own_values(model, problem, shared, problem.covariates, u)
        return density.with_derived(model, problem, shared, own)[1]

    own = jax.tree.map(lambda x: x.astype(model.dtype), jax.vmap(name)(steps.g, u))
    return state, own, offset, values


@Program
def _percentiles(model: Model, problem: Problem, g: jax.Array, own: Values, seed: Any) -> Values:
    def person(shared: Values, key: jax.Array, covariates: Values, mine: Values) -> Values:
        known = density.localised(model, {**problem.constants, **shared, **covariates})

        def member(key: jax.Array) -> Values:
            drawn = draw_own(model, known, key, {})
            return {**drawn, **model.derive_own({**known, **drawn})}

        others = jax.vmap(member)(jax.random.split(key, REFERENCES))
        found = {name: (others[name] < x).mean(axis=0) for name, x in mine.items()}
        for name, d in model.population(known).items():
            if isinstance(d, Linked) and isinstance(d.free, dist.Normal) and not d.shape():
                found[name] = ndtr((d.link.inverse(mine[name]) - d.free.loc) / d.free.scale)
        return found

    def draw(given: tuple[jax.Array, jax.Array, Values]) -> Values:
        shared, _ = density.shared_values(model, problem, given[0])
        return density.each(partial(person, shared, given[1]))(problem.covariates, given[2])

    keys = jax.random.split(jax.random.key(seed, impl="threefry2x32"), len(g))
    return jax.tree.map(lambda x: 100 * x.astype(np.float32), jax.lax.map(draw, (g, keys, own)))


class GivenSampler(Sampler):
    """Its draws have the participants' quantities, and as ``offset`` those of any new cohorts.

    Args:
        shared: Draws of every shared parameter, along the first axis.
        members: For each cohort that has an offset, which participants are in it.
        places: Those of the parameters that it moves, from ``places_in_u``.
        ranked: Also give each draw's percentiles in the population, in ``stats``.
    """

    name, batch, patient, modes = "mixture", STEPS, True, 1

    def __init__(
        self, job: Job, shared: Values, members: np.ndarray, places: np.ndarray, ranked: bool
    ) -> None:
        model, problem = job.model, job.problem
        self.g = (
            _unconstrained(model, problem.constants, dict(shared)) if shared else np.empty((1, 0))
        )
        frame, own = locate_people(model, problem, self.g.mean(axis=0))
        super().__init__(job, frame)
        people = population_form(model, problem, frame.centre)
        members = per_participant(members.T) * np.asarray(problem.real)
        # What each participant's data say about their population's mean.
        curvature = np.moveaxis(frame.curvature, -1, 0)
        told = places @ people.precision @ np.linalg.solve(curvature + people.precision, curvature)
        precision = np.tensordot(members, told @ places.T, 1) + np.eye(len(places)) / OFFSET_SD**2
        self.offsets = Offsets(members, places, np.linalg.cholesky(np.linalg.inv(precision)))
        self.near = independent(0 * own.centre, 1 + 0 * own.centre)
        self.wide = own._replace(centre=people.mean, root=people.root).relative_to(own)
        self.state = State(0 * frame.pull, np.zeros(len(own.centre)), np.zeros(precision.shape[:2]))
        self.ranked, self.centre = ranked, frame.centre

    def warm_up(self) -> bool:
        rng = self.job.rng
        self.mixture = first_mixture([self.near], self.wide, 0, rng)
        if self.state.offset.size:  # Newton's steps alone, in case the offsets lie far out.
            steps = self._steps(rng, np.tile(self.centre, (STEPS, 1)))
            early = np.arange(STEPS)[:, None, None] < 5
            bars = np.where(early, np.inf, steps.offset_bars)
            self.state = self._run(self.state, steps._replace(offset_bars=bars))[0]
        points = self.mixture.sample(rng, POINTS)
        efficiency = efficiency_of(self.mixture, points, self._densities(points))
        for effort in (1, 4):
            if OFFERS * efficiency * effort < EFFECTIVE_OFFERS:
                first = first_mixture([self.near], self.wide, effort, rng)
                self.mixture, efficiency = fit_mixture(first, self._densities, effort, rng)
        self.repeats = min(math.ceil(EFFECTIVE_OFFERS / OFFERS / efficiency), MOST_REPEATS)
        middle = self.mixture.log_density(0 * points[..., :1])[:, 0]
        self.states = [self.state._replace(z=0 * self.state.z, log_offer=middle) for _ in self.rngs]
        return True

    def _steps(self, rng: np.random.Generator, g: np.ndarray, points: Any = None) -> Step:
        points = self.mixture.sample(rng, STEPS * OFFERS) if points is None else points
        shape, moves = (STEPS, OFFERS, len(points)), (STEPS, OFFSET_MOVES, *self.state.offset.shape)
        return Step(
            g,
            points.T.reshape(STEPS, OFFERS, *self.state.z.shape),
            self.mixture.log_density(points).T.reshape(shape),
            rng.exponential(size=shape),
            rng.normal(size=moves),
            rng.exponential(size=moves[:-1]),
        )

    def _run(self, state: State, steps: Step) -> Any:
        return _sweep(self.job.model, self.job.problem, self.frame, self.offsets, state, steps)

    def _densities(self, points: np.ndarray) -> np.ndarray:
        """At the middle of the shared parameters, with the offsets held."""
        count, size, values = points.shape[-1], STEPS * OFFERS, []
        for start in range(0, count, size):
            part = points[..., np.arange(start, start + size) % count]
            steps = self._steps(self.job.rng, np.tile(self.centre, (STEPS, 1)), part)
            held = steps._replace(offset_bars=steps.offset_bars - np.inf)
            values.append(self._run(self.state, held)[-1].reshape(size, -1))
        return np.nan_to_num(np.concatenate(values)[:count].T, neginf=-1e300)

    def _next_draws(self, index: int) -> Draws:
        rng, parts = self.rngs[index], []
        g = self.g[rng.integers(len(self.g), size=STEPS)]
        for part in np.split(g.repeat(self.repeats, axis=0), self.repeats):
            self.states[index], own, offset, _ = self._run(
                self.states[index], self._steps(rng, part)
            )
            parts.append((own, offset))
        kept = slice(self.repeats - 1, None, self.repeats)
        own, offset = jax.tree.map(lambda *xs: np.concatenate(xs)[kept], *parts)
        ranks = (
            _percentiles(self.job.model, self.job.problem, g, own, rng.integers(2**63))
            if self.ranked
            else {}
        )
        own, ranks = jax.tree.map(lambda x: x[..., : self.job.people], (own, ranks))
        shared = {"offset": offset} if offset.size else {}
        return Draws(
            shared,
            own,
            {
                "diverging": np.zeros(STEPS, bool),
                **{f"{PERCENTILE}{n}": x for n, x in ranks.items()},
            },
        )


def places_in_u(population: Values, names: Any) -> np.ndarray:
    """A row for each of some parameters that are one number, marking its place among all."""
    sizes = [math.prod(free_shape(distribution)) for distribution in population.values()]
    starts = dict(zip(population, np.cumsum([0, *sizes]), strict=False))
    return np.eye(sum(sizes))[[starts[name] for name in names]]
