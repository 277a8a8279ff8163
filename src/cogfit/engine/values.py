"""Parameter values that the user gives by name."""

from typing import Any, NamedTuple

import jax
import numpy as np

from cogfit.engine.density import localised
from cogfit.engine.locate import prior_form
from cogfit.engine.parameters import constrain
from cogfit.engine.program import Program
from cogfit.errors import InputError
from cogfit.model import Model, Prepared, Values
from cogfit.model.elements import gather
from cogfit.model.prior_text import write


def given_values(
    model: Model, prepared: Prepared, values: Values
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Checked values of shared parameters, and of own ones with a row for each participant."""
    shared, own, _ = distributions(model, prepared)
    people, levels = len(prepared.participants), bool(prepared.by)
    given = gather(values, {n: prepared.axes_of(n, shared=n in shared) for n in shared | own})
    if unknown := given.keys() - shared.keys() - own.keys():
        raise InputError(
            f"There is no parameter {min(unknown)}. There are {', '.join(shared | own)}."
        )
    return (
        {n: _checked(n, given[n], d, any_level=levels) for n, d in shared.items() if n in given},
        {name: _checked(name, given[name], own[name], people) for name in own if name in given},
    )


class Stated(NamedTuple):
    """The priors, and the first participant's population at some ``shared`` values."""

    priors: dict[str, Any]
    population: dict[str, Any]
    shared: Values


def distributions(model: Model, prepared: Prepared, shift: float = 0) -> Stated:
    """At typical shared values. A ``shift`` moves them, each by a different amount."""
    g, _ = prior_form(model, prepared.constants)
    first = {name: values[0] for name, values in prepared.covariates.items()}
    shared = _constrained(model, prepared.constants, g + shift / np.arange(2, 2 + len(g)))
    with jax.enable_x64(True):
        population = model.population(localised(model, {**prepared.constants, **shared, **first}))
        return Stated(dict(model.shared(prepared.constants)), dict(population), shared)


@Program
def _constrained(model: Model, constants: Values, g: jax.Array) -> Values:
    return constrain(model.shared(constants), g)[0]


def _checked(
    name: str, value: Any, distribution: Any, *people: int, any_level: bool = False
) -> np.ndarray:
    shape = distribution.shape()
    if np.shape(value) not in (shape, shape[any_level:], (*people, *shape)):
        each = f", or {(*people, *shape)} for one per participant" if people else ""
        raise InputError(f"{name} has shape {np.shape(value)}. It needs {shape}{each}.")
    array = np.broadcast_to(value, (*people, *shape))
    if array.dtype.kind not in "iuf" or not np.all(distribution.support(array)):
        raise InputError(f"{name} must be numbers in its prior's range: {write(distribution)}.")
    return array.astype(float)
