"""The log likelihood at given parameter values."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from cogfit.data import Data
from cogfit.engine.density import log_likelihoods
from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.program import Program
from cogfit.engine.tiles import pack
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
    shared, own = _shapes(model, prepared)
    common, personal = {}, dict(problem.covariates)
    for name, value in _gather(values, prepared).items():
        if name in shared:
            common[name] = _shaped(name, value, shared[name])
        elif name in own:
            each = _shaped(name, value, own[name], people)
            personal[name] = np.moveaxis(each[np.arange(len(problem.real)) % people], 0, -1)
        else:
            raise InputError(f"There is no parameter {name}. There are {', '.join(shared | own)}.")
    try:
        total = float(_log_likelihoods(model, problem, common, personal)[:people].sum())
    except KeyError as error:
        raise InputError(f"The likelihood needs a value for {error.args[0]}.") from None
    if np.isnan(total):
        raise InputError("The likelihood is undefined here: a value is outside its range.")
    return total


def _shapes(model: Model, prepared: Prepared) -> Any:
    """The shape of each shared parameter, and of each of one participant's."""

    def centres(distributions: Any) -> dict[str, Any]:
        return constrain(distributions, normal_form(distributions)[0])[0]

    def both(constants: Any, covariates: Any) -> Any:
        shared = centres(model.priors(constants))
        first = {name: values[0] for name, values in covariates.items()}
        return shared, centres(model.population({**constants, **shared, **first}))

    with jax.enable_x64(True):
        found = jax.eval_shape(both, dict(prepared.constants), dict(prepared.covariates))
    return [{name: jnp.shape(value) for name, value in part.items()} for part in found]


def _gather(values: Mapping[str, ArrayLike], prepared: Prepared) -> dict[str, Any]:
    """Join the elements of each vector that was given by element."""
    whole = dict(values)
    for name, axis in prepared.axes.items():
        elements = [f"{name}[{label}]" for label in axis.labels]
        if any(element in whole for element in elements):
            if not all(element in whole for element in elements):
                raise InputError(f"Give a value for each of {', '.join(elements)}.")
            whole[name] = np.stack(np.broadcast_arrays(*map(whole.pop, elements)), axis=-1)
    return whole


def _shaped(name: str, value: Any, shape: tuple[int, ...], *people: int) -> np.ndarray:
    if np.shape(value) not in (shape, (*people, *shape)):
        each = f", or {(*people, *shape)} for one per participant" if people else ""
        raise InputError(f"{name} has shape {np.shape(value)}. It needs {shape}{each}.")
    return np.broadcast_to(np.asarray(value, dtype=float), (*people, *shape))
