"""Parameter values that the user gives by name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from cogfit.engine.density import localised
from cogfit.engine.locate import prior_form
from cogfit.engine.parameters import constrain
from cogfit.engine.program import Program
from cogfit.errors import InputError
from cogfit.model import Axis, Model, Prepared, Values
from cogfit.model.prior_text import write
from cogfit.words import element_labels

PARTS_OF_A_WHOLE = ("dimension", "category", "latent_group")


def given_values(
    model: Model, prepared: Prepared, values: Values
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Checked values of shared parameters, and of own ones with a row for each participant."""
    shared, own, _ = distributions(model, prepared)
    people, levels = len(prepared.participants), bool(prepared.by)
    given = _gather(values, {n: prepared.axes_of(n, shared=n in shared) for n in shared | own})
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


def fixed_values(fix: Values, axes: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Values to hold fixed. Parts of a whole may be ``"equal"``, and one may be left unsaid."""
    vectors = {name: axis for name, axis in axes.items() if isinstance(axis, Axis)}
    fix = dict(fix)
    try:
        for name, axis in vectors.items():
            if axis.name not in PARTS_OF_A_WHOLE:
                continue
            elements = element_labels(name, [axis])
            if fix.get(name) == "equal":
                fix[name] = 1 / len(elements)
            if len(unsaid := {*elements} - fix.keys()) == 1 < len(elements):
                fix[unsaid.pop()] = 1 - sum(float(fix.get(element, 0)) for element in elements)
        whole = _gather(fix, {name: [axis] for name, axis in vectors.items()})
        shapes = {name: len(axis.labels) for name, axis in vectors.items()}
        return {
            name: np.broadcast_to(np.asarray(x, float), shapes.get(name, np.shape(x)))
            for name, x in whole.items()
        }
    except InputError:
        raise
    except (ValueError, TypeError):
        raise InputError(
            f"fix is {fix}. Give a number for each name; for attention or bias, a number for each "
            "part, or equal."
        ) from None


def _gather(values: Mapping[str, Any], axes: Mapping[str, Sequence[Axis]]) -> dict[str, Any]:
    """Put in order the elements of each array that was given by label."""
    whole = dict(values)
    for name, mine in axes.items():
        if mine and isinstance(whole.get(name), Mapping | pd.Series | pd.DataFrame):
            whole |= {f"{name}[{label}]": value for label, value in whole.pop(name).items()}
        if mine and any(key.startswith(f"{name}[") for key in whole):
            elements = element_labels(name, mine)
            if not all(element in whole for element in elements):
                raise InputError(f"Give a value for each of {', '.join(elements)}.")
            flat = np.stack(np.broadcast_arrays(*map(whole.pop, elements)), axis=-1)
            whole[name] = flat.reshape(*flat.shape[:-1], *(len(axis.labels) for axis in mine))
    return whole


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
