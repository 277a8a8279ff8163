"""Run a model forwards: draw its parameters, and then its outcomes."""

from collections import OrderedDict
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine import density
from cogfit.engine.program import Program, on_device
from cogfit.engine.tiles import Problem, cast, filled_trials, pack, padded
from cogfit.model import Distributions, Model, Prepared, Values


class Parameters(NamedTuple):
    """Values by name. Those in ``own`` end in the participant."""

    shared: dict[str, np.ndarray]
    own: dict[str, np.ndarray]


class Generator:
    """Simulates on one design. The same seed and values give the same result."""

    def __init__(self, model: Model, prepared: Prepared) -> None:
        self.model, self.prepared = model, prepared
        self.problem = pack(model, prepared, model.dtype)._replace(tiles=())
        rows = np.minimum(np.arange(padded(len(prepared.owner))), len(prepared.owner) - 1)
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


@Program
def _complete(model: Model, problem: Problem, shared: Values, own: Values, seed: jax.Array) -> Any:
    keys = jax.random.split(_key(seed), 1 + len(problem.real))
    shared = _draw(keys[0], model.priors(problem.constants), shared)

    def person(key: jax.Array, covariates: Values, given: Values) -> Values:
        return _draw(key, model.population({**problem.constants, **shared, **covariates}), given)

    own = density.each(person)(keys[1:], problem.covariates, own)
    return density.with_derived(model, problem, shared, own)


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
    common, personal = jax.tree.map(
        partial(cast, dtype=model.dtype),
        ({**problem.constants, **shared}, {**problem.covariates, **own}),
    )

    def given(person: jax.Array) -> Values:
        return {**common, **{name: x[..., person] for name, x in personal.items()}}

    def respond(now: Values, key: jax.Array, trial: Values) -> tuple[Values, Values]:
        distributions = model.observe(now, trial)
        drawn = _draw(key, {name: distributions[name] for name in outcomes}, {})
        return drawn, {name: distributions[name].mean for name in tallies}

    keys = jax.random.split(_key(seed), len(owner))
    if not model.learns:
        return jax.vmap(lambda person, *row: respond(given(person), *row))(owner, keys, trials)

    def step(state: Values, row: Any) -> Any:
        person, first, key, trial = row
        fresh = jax.tree.map(partial(jnp.where, first), model.start(given(person)), state)
        now = {**given(person), **fresh}
        drawn, expected = respond(now, key, trial)
        seen = {name: x.astype(trial[name].dtype) for name, x in drawn.items()}
        return model.learn(now, {**trial, **seen}), (drawn, expected)

    firsts = owner != jnp.roll(owner, 1)
    return jax.lax.scan(step, model.start(given(owner[0])), (owner, firsts, keys, trials))[1]
