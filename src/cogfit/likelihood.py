"""The log likelihood at given parameter values."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogfit.data import Data
from cogfit.engine.density import log_likelihoods
from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.program import Program
from cogfit.engine.tiles import pack, per_participant
from cogfit.errors import InputError
from cogfit.fitting import check_model
from cogfit.model import Model, Prepared

_log_likelihoods = Program(log_likelihoods)


def log_likelihood(model: Model, data: Data, values: Mapping[str, ArrayLike]) -> float:
    """The log likelihood of all trials, in float64.

    ``values`` maps each parameter that the likelihood uses to its value. A vector goes in whole
    (``"attention": [0.7, 0.3]``) or by element (``"attention[size]": 0.7``). A participant's
    parameter takes one value for all, or one each in the order of ``Fit.participants()``.
    """
    check_model(model)
    prepared = model.prepare(data)
    problem = pack(model, prepared, np.float64)
    people = len(prepared.participants)
    given = _gather(values, prepared)
    shared, own = _distributions(model, prepared)
    if unknown := given.keys() - shared.keys() - own.keys():
        raise InputError(
            f"There is no parameter {min(unknown)}. There are {', '.join(shared | own)}."
        )
    common = {name: _checked(name, given[name], shared[name]) for name in given.keys() & shared}
    personal = {
        name: per_participant(_checked(name, given[name], own[name], people))
        for name in given.keys() & own
    }
    try:
        terms = _log_likelihoods(model, problem, common, problem.covariates | personal)
    except KeyError as error:
        raise InputError(f"The likelihood needs a value for {error.args[0]}.") from None
    return float(terms[:people].sum())


def _distributions(model: Model, prepared: Prepared) -> tuple[dict[str, Any], dict[str, Any]]:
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
