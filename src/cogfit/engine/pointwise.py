"""One participant's density under many draws at once, a trial at a time.

Every array of draws ends in the draw. They go in blocks of one size, and trials likewise, so a
model compiles once whatever the data, and the whole pointwise likelihood is never in memory.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from cogfit.engine.density import localised, one_person, worked_out
from cogfit.engine.parameters import normal_form, unconstrain
from cogfit.engine.program import Program
from cogfit.engine.sums import each
from cogfit.engine.tiles import cast, filled_trials, padded
from cogfit.model import Model, Prepared, Values

DRAWS = 4096
ROWS = 48


class Pointwise:
    """``draws`` hold the shared parameters and one participant's own."""

    def __init__(self, model: Model, prepared: Prepared) -> None:
        self.model, self.prepared = model, prepared
        self.trials = filled_trials(prepared, model.dtype)
        self.starts = np.searchsorted(prepared.owner, np.arange(len(prepared.participants) + 1))
        self.height = padded(int(np.diff(self.starts).max())) if model.learns else ROWS

    def terms(self, person: int, draws: Values) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some row numbers at a time, with their log likelihoods: (outcome, row, draw).

        A missing value's is zero.
        """
        blocks, count = _blocks({name: cast(x, self.model.dtype) for name, x in draws.items()})
        fixed = self._fixed(person)
        first, last = map(int, self.starts[person : person + 2])
        for start in range(first, last, self.height):
            rows = np.arange(start, min(start + self.height, last))
            trials = {name: x[np.resize(rows, self.height)] for name, x in self.trials.items()}
            outcomes = tuple(self.prepared.outcomes)
            parts = [_terms(self.model, fixed, b, trials, outcomes=outcomes) for b in blocks]
            whole = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
            yield rows, whole[: len(rows), :, :count].swapaxes(0, 1)

    def free(self, person: int, draws: Values) -> Any:
        """The draws unconstrained, ``g`` and ``u``; and the population's mean and SD of ``u``."""
        return self._in_blocks(_free, person, dict(draws))

    def own(self, person: int, shared: Values, u: np.ndarray) -> Any:
        """The own parameters by name at each ``u``, and their log density in the population."""
        return self._in_blocks(_own, person, (dict(shared), u))

    def _fixed(self, person: int) -> Values:
        mine = {name: np.asarray(x[person]) for name, x in self.prepared.covariates.items()}
        return {**self.prepared.constants, **mine}

    def _in_blocks(self, program: Program, person: int, draws: Any) -> Any:
        blocks, count = _blocks(draws)
        parts = [program(self.model, self._fixed(person), block) for block in blocks]
        return jax.tree.map(lambda *xs: np.concatenate(xs, axis=-1)[..., :count], *parts)


def _blocks(draws: Any) -> tuple[list[Any], int]:
    count = jax.tree.leaves(draws)[0].shape[-1]

    def block(start: int, x: np.ndarray) -> np.ndarray:
        out, part = np.empty((*x.shape[:-1], DRAWS), x.dtype), x[..., start : start + DRAWS]
        out[..., : part.shape[-1]], out[..., part.shape[-1] :] = part, x[..., :1]
        return out

    return [jax.tree.map(partial(block, start), draws) for start in range(0, count, DRAWS)], count


@Program
def _terms(
    model: Model, fixed: Values, draws: Values, trials: Values, *, outcomes: tuple[str, ...]
) -> jax.Array:
    fixed = jax.tree.map(partial(cast, dtype=model.dtype), fixed)

    def sequence(draw: Values) -> list[jax.Array]:
        more = worked_out(model, {**fixed, **draw})
        draw = {**draw, **jax.tree.map(partial(cast, dtype=model.dtype), more)}

        def step(state: Values, trial: Values) -> tuple[Values, list[jax.Array]]:
            now = {**fixed, **draw, **state}
            found = model.observe(now, trial)
            terms = [found[name].log_prob(trial[name]).sum() for name in outcomes]
            seen = [trial[f"{name}_observed"] for name in outcomes]
            return model.learn(now, trial), list(map(jax.numpy.where, seen, terms, [0] * len(seen)))

        return jax.lax.scan(step, model.start({**fixed, **draw}), trials)[1]

    return jax.numpy.stack(each(sequence)(draws), axis=1)


@Program
def _free(model: Model, fixed: Values, draws: Values) -> Any:
    def one(draw: Values) -> Any:
        given = {**fixed, **jax.tree.map(partial(cast, dtype=float), draw)}
        population = model.population(localised(model, given))
        g, u = unconstrain(model.shared(fixed), given), unconstrain(population, given)
        return g, u, *normal_form(population)

    return each(one)(draws)


@Program
def _own(model: Model, fixed: Values, draws: tuple[Values, jax.Array]) -> Any:
    shared, u = jax.tree.map(partial(cast, dtype=float), draws)
    return each(lambda shared, u: one_person(model, {**fixed, **shared}, u))(shared, u)
