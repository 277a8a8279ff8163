"""Add up the log likelihood of each participant's trials, tile by tile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from cogfit.engine.batching import accelerated
from cogfit.engine.cells import over_cells
from cogfit.engine.tiles import TILE_HEIGHT, Problem, Tiles, cast, in_strips
from cogfit.model import Model, Values


def each[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Map a function over the last axis, which is the participant or the tile."""
    return jax.vmap(function, in_axes=-1, out_axes=-1)


def sum_trials(
    model: Model, problem: Problem, shared: Values, personal: Values, sampled: bool
) -> jax.Array:
    """Each participant's sum. Above the tile it is in float64.

    A shared value is rounded alike in every trial, so that error grows as fast as the data. For
    large data, then, only the gradient is in float32: it steers, and the value decides. The error
    is harmless where shared values are given, and not ``sampled``.
    """
    rough = _sums(model, problem, problem.precision.dtype, shared, personal)
    if not (sampled and shared and problem.large) or problem.precision.dtype == "float64":
        return rough
    exact = _sums(model, problem, jnp.float64, *jax.lax.stop_gradient((shared, personal)))
    return _with_slope_of(rough, exact)


@jax.custom_jvp
def _with_slope_of(rough: jax.Array, exact: jax.Array) -> jax.Array:
    return exact


_with_slope_of.defjvps(lambda slope, *_: slope, None)


def _sums(
    model: Model, problem: Problem, dtype: Any, shared: Values, personal: Values
) -> jax.Array:
    values = problem.constants, shared, personal
    constants, shared, personal = jax.tree.map(partial(cast, dtype=dtype), values)
    # Without the barrier, XLA works each participant's values out again for each of their tiles.
    personal = jax.tree.map(jax.lax.optimization_barrier, personal)
    total = jnp.zeros(problem.real.shape)
    for tiles in problem.tiles:
        if tiles.owner is None:
            total += _learner_sums(model, tiles, constants, shared, personal)
        else:
            at: dict[str, Any] = {
                "indices_are_sorted": True,
                "mode": "promise_in_bounds",
                "wrap_negative_indices": False,
            }
            per_tile = {name: x.at[..., tiles.owner].get(**at) for name, x in personal.items()}
            sums = _strip_sums if tiles.many else _tile_sums
            found = sums(model, tiles, constants, shared, per_tile)
            total = total.at[tiles.owner].add(found.astype(float), **at)
    return total


def _strip_sums(
    model: Model, tiles: Tiles, constants: Values, shared: Values, per_tile: Values
) -> jax.Array:
    """A strip at a time. Its gradient is taken while it is in the cache, and nothing is kept."""

    @partial(jax.checkpoint, prevent_cse=False)
    def one(strip: tuple[Tiles, Values]) -> jax.Array:
        # Fused with storing it, a gradient is not vectorised.
        mine = jax.tree.map(jax.lax.optimization_barrier, strip[1])
        return _tile_sums(model, strip[0], constants, shared, mine)

    strips = tiles._replace(owner=None), jax.tree.map(in_strips, per_tile)
    return (jax.vmap(one)(strips) if accelerated() else jax.lax.map(one, strips)).ravel()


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

    def term(mine: Values, *trial: Values) -> Any:
        return _trial_term(model, {**constants, **mine}, *trial)

    return _sum_rows(over_cells(term, per_cell, tiles.trials, tiles.counted))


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
