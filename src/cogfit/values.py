"""Parameter values that the user gives by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from cogfit.engine.locate import prior_form
from cogfit.engine.parameters import constrain
from cogfit.engine.program import Program
from cogfit.errors import InputError
from cogfit.model import Model, Prepared, Values


def given_values(
    model: Model, prepared: Prepared, values: Values
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Checked values of shared parameters, and of own ones with a row for each participant."""
    given, people = _gather(values, prepared), len(prepared.participants)
    shared, own, _ = distributions(model, prepared)
    if unknown := given.keys() - shared.keys() - own.keys():
        raise InputError(
            f"There is no parameter {min(unknown)}. There are {', '.join(shared | own)}."
        )
    return (
        {name: _checked(name, given[name], shared[name]) for name in shared if name in given},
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
        population = model.population({**prepared.constants, **shared, **first})
        return Stated(dict(model.priors(prepared.constants)), dict(population), shared)


@Program
def _constrained(model: Model, constants: Values, g: jax.Array) -> Values:
    return constrain(model.priors(constants), g)[0]


def _gather(values: Mapping[str, Any], prepared: Prepared) -> dict[str, Any]:
    """Put in order the elements of each vector that was given by label."""
    whole = dict(values)
    for name, axis in prepared.axes.items():
        if isinstance(whole.get(name), Mapping | pd.Series | pd.DataFrame):
            whole |= {f"{name}[{label}]": value for label, value in whole.pop(name).items()}
        elements = [f"{name}[{label}]" for label in axis.labels]
        if any(key.startswith(f"{name}[") for key in whole):
            if not all(element in whole for element in elements):
                raise InputError(f"Give a value for each of {', '.join(elements)}.")
            whole[name] = np.stack(np.broadcast_arrays(*map(whole.pop, elements)), axis=-1)
    return whole


def _checked(name: str, value: Any, distribution: Any, *people: int) -> np.ndarray:
    shape = distribution.shape()
    if np.shape(value) not in (shape, (*people, *shape)):
        each = f", or {(*people, *shape)} for one per participant" if people else ""
        raise InputError(f"{name} has shape {np.shape(value)}. It needs {shape}{each}.")
    array = np.broadcast_to(value, (*people, *shape))
    if array.dtype.kind not in "iuf" or not np.all(distribution.support(array)):
        raise InputError(f"{name} must be numbers in its prior's range: {distribution.support}.")
    return array.astype(float)
