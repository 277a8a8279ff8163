"""A model's density in its own coordinates: ``g`` is shared, and ``u`` has a column per person."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.tiles import Problem, Tiles
from cogfit.model import Model, Values


def each[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Map a function over the last axis, which is the participant or the tile."""
    return jax.vmap(function, in_axes=-1, out_axes=-1)


def shared_values(model: Model, constants: Values, g: jax.Array) -> tuple[Values, jax.Array]:
    """The shared parameters by name, and their log prior."""
    return constrain(model.priors(constants), g)


def own_values(
    model: Model, common: Values, personal: Values, u: jax.Array
) -> tuple[Values, jax.Array]:
    """Every participant's parameters by name, and their log density in the population."""
    return each(lambda p, free: constrain(model.population({**common, **p}), free))(personal, u)


def population_form(
    model: Model, problem: Problem, common: Values, personal: Values
) -> tuple[jax.Array, jax.Array]:
    """The population as a normal on the unconstrained scale: a mean and an SD for each of ``u``."""
    return each(lambda p, _: normal_form(model.population({**common, **p})))(personal, problem.real)


def participant_terms(
    model: Model, problem: Problem, common: Values, personal: Values, u: jax.Array
) -> jax.Array:
    """Each participant's log population density plus their log likelihood."""
    own, log_population = own_values(model, common, personal, u)
    return log_population + log_likelihoods(model, problem, common, {**personal, **own})


def log_likelihoods(model: Model, problem: Problem, common: Values, personal: Values) -> jax.Array:
    """Each participant's log likelihood. Sums above the tile are in float64."""

    def narrow(x: jax.Array) -> jax.Array:
        return x.astype(problem.precision.dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x

    common, personal = jax.tree.map(narrow, (common, personal))
    total = jnp.zeros(problem.real.shape)
    for tiles in problem.tiles:
        if tiles.owner is None:
            total += _tile_sums(model, tiles, common, personal)
        else:
            per_tile = {name: values[..., tiles.owner] for name, values in personal.items()}
            sums = _tile_sums(model, tiles, common, per_tile).astype(float)
            total = total.at[tiles.owner].add(sums, indices_are_sorted=True)
    return total


def _tile_sums(model: Model, tiles: Tiles, common: Values, personal: Values) -> jax.Array:
    def cell(mine: Values, trial: Values, counted: Values) -> Any:
        outcomes = model.observe({**common, **mine}, trial)
        return sum(
            jnp.where(counts, outcomes[name].log_prob(trial[name]).sum(), 0)
            for name, counts in counted.items()
        )

    rows = (tiles.trials, tiles.counted)
    if not model.learns:
        return jax.vmap(partial(each(cell), personal))(*rows).sum(axis=0)

    def sequence(mine: Values, trials: Values, counted: Values) -> jax.Array:
        def step(state: Values, row: tuple[Values, Values]) -> tuple[Values, jax.Array]:
            return model.learn({**common, **mine, **state}, row[0]), cell({**mine, **state}, *row)

        return jax.lax.scan(step, model.start({**common, **mine}), (trials, counted))[1].sum()

    return each(sequence)(personal, *rows)
