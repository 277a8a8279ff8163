"""A model's density in its own coordinates: ``g`` is shared, and ``u`` has a column per person.

``shared`` values hold for everybody. ``personal`` values have the participant as their last axis.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.tiles import TILE_HEIGHT, Problem, Tiles, cast
from cogfit.model import Model, Values


class Form(NamedTuple):
    """A normal like the population on the unconstrained scale."""

    mean: jax.Array
    sd: jax.Array
    unmix: Any
    """The inverse Cholesky factor of its correlations, or None."""

    def standardise(self, u: jax.Array) -> jax.Array:
        """Independent standard normals, for arrays that end in the participant."""
        z = (u - self.mean) / self.sd
        return z if self.unmix is None else (self.unmix * z).sum(axis=1)


def each[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Map a function over the last axis, which is the participant or the tile."""
    return jax.vmap(function, in_axes=-1, out_axes=-1)


def shared_values(model: Model, problem: Problem, g: jax.Array) -> tuple[Values, jax.Array]:
    """The shared parameters by name, and their log prior."""
    return constrain(model.shared(problem.constants), g)


def localised(model: Model, given: Values) -> Values:
    """What one participant sees of the shared parameters, with all else that is given."""
    return {**given, **model.localise(given)}


def worked_out(model: Model, given: Values) -> Values:
    """What ``observe`` needs for one participant, in addition to what is given or in its place."""
    local = model.localise(given)
    return {**local, **model.combine({**given, **local})}


def one_person(model: Model, given: Values, u: jax.Array) -> tuple[Values, jax.Array]:
    """A participant's parameters by name, and their log density in the population."""
    values, total = constrain(model.population(localised(model, given)), u)
    form = one_form(model, given)
    if form.unmix is not None:
        z = (u - form.mean) / form.sd
        total += (z @ z - jnp.square(form.unmix @ z).sum()) / 2 + jnp.log(
            form.unmix.diagonal()
        ).sum()
    return values, total


def one_form(model: Model, given: Values) -> Form:
    """One participant's population, as a normal."""
    given = localised(model, given)
    root = model.correlation(given)
    unmix = None if root is None else solve_triangular(root, jnp.eye(len(root)), lower=True)
    return Form(*normal_form(model.population(given)), unmix)


def own_values(
    model: Model, problem: Problem, shared: Values, personal: Values, u: jax.Array
) -> tuple[Values, jax.Array]:
    """Every participant's parameters by name, and their log density in the population."""
    common = {**problem.constants, **shared}
    return each(lambda mine, u: one_person(model, {**common, **mine}, u))(personal, u)


def with_derived(
    model: Model, problem: Problem, shared: Values, own: Values
) -> tuple[Values, Values]:
    """Shared and own parameters, each followed by what the model derives from them."""
    shared = OrderedDict(shared) | OrderedDict(model.report_shared({**problem.constants, **shared}))

    def derive(mine: Values, _: Any) -> Values:
        return OrderedDict(
            model.derive_own(localised(model, {**problem.constants, **shared, **mine}))
        )

    return shared, OrderedDict(**own, **each(derive)({**problem.covariates, **own}, problem.real))


def population_form(model: Model, problem: Problem, shared: Values, personal: Values) -> Form:
    """The population as a normal on the unconstrained scale, for every participant."""
    common = {**problem.constants, **shared}
    return each(lambda mine, _: one_form(model, {**common, **mine}))(personal, problem.real)


def participant_terms(
    model: Model, problem: Problem, shared: Values, personal: Values, u: jax.Array
) -> jax.Array:
    """Each participant's log population density plus their log likelihood."""
    own, log_population = own_values(model, problem, shared, personal, u)
    return log_population + log_likelihoods(model, problem, shared, {**personal, **own})


def log_likelihoods(model: Model, problem: Problem, shared: Values, personal: Values) -> jax.Array:
    """Each participant's log likelihood. Sums above the tile are in float64."""
    narrow, common = partial(cast, dtype=problem.precision.dtype), {**problem.constants, **shared}
    work = each(lambda mine, _: worked_out(model, {**common, **mine}))
    personal = {**personal, **work(personal, problem.real)}
    constants, shared, personal = jax.tree.map(narrow, (problem.constants, shared, personal))
    # Without the barrier, XLA works each participant's values out again for each of their tiles.
    personal = jax.tree.map(jax.lax.optimization_barrier, personal)
    sums = _learner_sums if model.learns else _tile_sums
    total = jnp.zeros(problem.real.shape)
    for tiles in problem.tiles:
        if tiles.owner is None:
            total += sums(model, tiles, constants, shared, personal)
        else:
            at: dict[str, Any] = {
                "indices_are_sorted": True,
                "mode": "promise_in_bounds",
                "wrap_negative_indices": False,
            }
            per_tile = {name: x.at[..., tiles.owner].get(**at) for name, x in personal.items()}
            found = sums(model, tiles, constants, shared, per_tile)
            total = total.at[tiles.owner].add(found.astype(float), **at)
    return total


def _trial_term(model: Model, given: Values, trial: Values, counted: Values) -> Any:
    outcomes = model.observe(given, trial)
    return sum(
        jnp.where(counts, outcomes[name].log_prob(trial[name]).sum(), 0)
        for name, counts in counted.items()
    )


def _tile_sums(
    model: Model, tiles: Tiles, constants: Values, shared: Values, per_tile: Values
) -> jax.Array:
    height, width = next(iter(tiles.counted.values())).shape
    wide = {name: jnp.broadcast_to(x[..., None], (*x.shape, width)) for name, x in shared.items()}
    per_cell = {name: _repeat_rows(height, x) for name, x in {**wide, **per_tile}.items()}
    term = each(lambda mine, *trial: _trial_term(model, {**constants, **mine}, *trial))
    return _sum_rows(jax.vmap(term)(per_cell, tiles.trials, tiles.counted))


def _sum_rows(x: jax.Array) -> jax.Array:
    """Written out, a short sum fuses with the work before it, which a reduction does not."""
    return sum(jnp.unstack(x)[1:], x[0]) if len(x) <= TILE_HEIGHT else x.sum(axis=0)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _repeat_rows(height: int, x: jax.Array) -> jax.Array:
    """A broadcast whose gradient is ``_sum_rows``."""
    return jnp.broadcast_to(x, (height, *x.shape))


_repeat_rows.defvjp(
    lambda height, x: (_repeat_rows(height, x), None), lambda _h, _, rows: (_sum_rows(rows),)
)


def _learner_sums(
    model: Model, tiles: Tiles, constants: Values, shared: Values, personal: Values
) -> jax.Array:
    def sequence(mine: Values, *rows: Values) -> jax.Array:
        given = {**constants, **shared, **mine}

        def step(state: Values, row: tuple[Values, ...]) -> tuple[Values, jax.Array]:
            now = {**given, **state}
            return model.learn(now, row[0]), _trial_term(model, now, *row)

        return jax.lax.scan(step, model.start(given), rows)[1].sum()

    return each(sequence)(personal, tiles.trials, tiles.counted)
