"""Parameter values that the user gives by name."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from cogfit.engine.parameters import constrain, normal_form
from cogfit.errors import InputError
from cogfit.model import Model, Prepared, Values


def given_values(
    model: Model, prepared: Prepared, values: Values
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Checked values of shared parameters, and of own ones with a row for each participant."""
    given, people = _gather(values, prepared), len(prepared.participants)
    shared, own = distributions(model, prepared)
    if unknown := given.keys() - shared.keys() - own.keys():
        raise InputError(
            f"There is no parameter {min(unknown)}. There are {', '.join(shared | own)}."
        )
    return (
        {name: _checked(name, given[name], shared[name]) for name in shared if name in given},
        {name: _checked(name, given[name], own[name], people) for name in own if name in given},
    )


def distributions(model: Model, prepared: Prepared) -> tuple[dict[str, Any], dict[str, Any]]:
    """The priors, and the first participant's population at a typical value of them."""
    with jax.enable_x64(True):
        priors = model.priors(prepared.constants)
        shared, _ = constrain(priors, normal_form(priors)[0])
        first = {name: values[0] for name, values in prepared.covariates.items()}
        return dict(priors), dict(model.population({**prepared.constants, **shared, **first}))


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
