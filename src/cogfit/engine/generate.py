"""Run a model forwards: draw its parameters, and then its outcomes."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine import density
from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.program import Program, on_device
from cogfit.engine.tiles import Problem, bare, cast, filled_trials, padded
from cogfit.model import Distributions, Model, Prepared, Values


class Parameters(NamedTuple):
    """Values by name. Those in ``own`` end in the participant."""

    shared: dict[str, np.ndarray]
    own: dict[str, np.ndarray]


class Generator:
    """Simulates on one design. The same seed and values give the same result.

    Designs with at most ``room`` rows share compiled code.
    """

    def __init__(self, model: Model, prepared: Prepared, room: int = 0) -> None:
        self.model, self.prepared = model, prepared
        self.problem = on_device(bare(prepared, model.dtype))
        rows = np.minimum(
            np.arange(padded(max(room, len(prepared.owner)))), len(prepared.owner) - 1
        )
        trials = {name: x[rows] for name, x in filled_trials(prepared, model.dtype).items()}
        self.rows = on_device((prepared.owner[rows], trials))
        self.missing = {name: ~prepared.observed(name) for name in prepared.outcomes}

    def complete(self, given: Parameters, seed: np.integer) -> Parameters:
        """Draw what is not given, from the priors and the population, and derive the rest."""
        shared, own = _complete(self.model, self.problem, *self._padded(given), seed)
        people = len(self.prepared.participants)
        return Parameters(shared, OrderedDict((name, x[..., :people]) for name, x in own.items()))

    def outcomes(self, truth: Parameters, seed: np.integer) -> tuple[Values, Values]:
        """Each outcome, missing where the data's is; and the expected value of each tally."""
        arguments = (self.problem, *self._padded(truth), *self.rows, seed)
        names = {"outcomes": tuple(self.missing), "tallies": tuple(self.prepared.tallies)}
        found = _outcomes(self.model, *arguments, **names)
        drawn, expected = jax.tree.map(lambda x: x[: len(self.prepared.owner)].astype(float), found)
        for name, missing in self.missing.items():
            drawn[name][missing] = np.nan
        return drawn, expected

    def expected(self, draws: Parameters, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A tally's expected counts: each row's mean over draws, and each draw's sums by group."""
        (name,), rows, count = self.prepared.tallies, len(groups), groups.max() + 1
        groups = np.append(groups, np.full(padded(rows) - rows, count))
        totals = np.zeros((count + 1, self.prepared.trials[name].shape[1]))
        arguments = (self.problem, self._padded(draws), self.rows, groups, totals)
        means, sums = _expected(self.model, *arguments, outcome=name)
        return means[:rows], sums[:, :-1]

    def _padded(self, values: Parameters) -> tuple[Values, Values]:
        shared = {name: np.asarray(x, float) for name, x in values.shared.items()}
        people = np.arange(len(self.problem.real)) % len(self.prepared.participants)
        return shared, {name: x[..., people].astype(float) for name, x in values.own.items()}


def _key(seed: jax.Array) -> jax.Array:
    return jax.random.key(seed, impl="threefry2x32")  # JAX's Poisson takes no other.


def _draw(key: jax.Array, distributions: Distributions, given: Values) -> Values:
    keys = jax.random.split(key, len(distributions))
    return OrderedDict(
        (name, given[name] if name in given else distribution.sample(key))
        for key, (name, distribution) in zip(keys, distributions.items(), strict=True)
    )


def draw_own(model: Model, known: Values, key: jax.Array, given: Values) -> Values:
    """One participant's parameters from their population, but for those that are given."""
    population, root = model.population(known), model.correlation(known)
    if root is not None:
        mean, sd = normal_form(population)
        u = mean + sd * (root @ jax.random.normal(key, mean.shape))
        given = {**constrain(population, u)[0], **given}
    return _draw(key, population, given)


@Program
def _complete(model: Model, problem: Problem, shared: Values, own: Values, seed: jax.Array) -> Any:
    keys = jax.random.split(_key(seed), 1 + len(problem.real))
    shared = _draw(keys[0], model.shared(problem.constants), shared)

    def person(key: jax.Array, covariates: Values, given: Values) -> Values:
        known = density.localised(model, {**problem.constants, **shared, **covariates})
        return draw_own(model, known, key, given)

    own = density.each(person)(keys[1:], problem.covariates, own)
    return density.with_derived(model, problem, shared, own)


def _lookup(model: Model, problem: Problem, shared: Values, own: Values) -> Callable[..., Values]:
    """A function from a participant's number to all that ``observe`` is given for them."""
    common, personal = {**problem.constants, **shared}, {**problem.covariates, **own}
    work = density.each(lambda mine, _: density.worked_out(model, {**common, **mine}))
    both = common, {**personal, **work(personal, problem.real)}
    common, personal = jax.tree.map(partial(cast, dtype=model.dtype), both)
    return lambda person: {**common, **{name: x[..., person] for name, x in personal.items()}}


@Program
def _expected(
    model: Model, problem: Problem, draws: Any, rows: Any, groups: Any, totals: Any, *, outcome: str
) -> Any:
    def add(sums: jax.Array, draw: tuple[Values, Values]) -> tuple[jax.Array, jax.Array]:
        given = _lookup(model, problem, *draw)
        means = jax.vmap(lambda who, trial: model.observe(given(who), trial)[outcome].mean)(*rows)
        return sums + means, totals.at[groups].add(means.astype(float))

    sums, by_group = jax.lax.scan(add, jnp.zeros(rows[1][outcome].shape), draws)
    return sums / len(by_group), by_group


@Program
def _outcomes(
    model: Model,
    problem: Problem,
    shared: Values,
    own: Values,
    owner: jax.Array,
    trials: Values,
    seed: jax.Array,
    *,
    outcomes: tuple[str, ...],
    tallies: tuple[str, ...],
) -> Any:
    given = _lookup(model, problem, shared, own)

    def respond(now: Values, key: jax.Array, trial: Values) -> tuple[Values, Values]:
        """The trial with its outcomes drawn, each in view of those before it."""
        expected = {name: model.observe(now, trial)[name].mean for name in tallies}
        for name, mine in zip(outcomes, jax.random.split(key, len(outcomes)), strict=True):
            drawn = model.observe(now, trial)[name].sample(mine)
            trial = {**trial, name: drawn.astype(trial[name].dtype)}
        return {name: trial[name] for name in outcomes}, expected

    keys = jax.random.split(_key(seed), len(owner))
    if not model.learns:
        return jax.vmap(lambda person, *row: respond(given(person), *row))(owner, keys, trials)

    def step(state: Values, row: Any) -> Any:
        person, first, key, trial = row
        fresh = jax.tree.map(partial(jnp.where, first), model.start(given(person)), state)
        now = {**given(person), **fresh}
        drawn, expected = respond(now, key, trial)
        return model.learn(now, {**trial, **drawn}), (drawn, expected)

    firsts = owner != jnp.roll(owner, 1)
    return jax.lax.scan(step, model.start(given(owner[0])), (owner, firsts, keys, trials))[1]
