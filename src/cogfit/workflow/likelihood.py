"""The log likelihood at given parameter values."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from cogfit.data import Data
from cogfit.engine.density import log_likelihoods
from cogfit.engine.program import Program
from cogfit.engine.tiles import pack, per_participant
from cogfit.engine.values import given_values
from cogfit.errors import InputError
from cogfit.model import Model, check_model

_log_likelihoods = Program(log_likelihoods)


def log_likelihood(model: Model, data: Data, values: Mapping[str, ArrayLike]) -> float:
    """The log likelihood of all trials, in float64.

    ``values`` maps each parameter that the likelihood uses to its value. A vector goes in whole
    (``"attention": [0.7, 0.3]``) or by element (``"attention[size]": 0.7``). A participant's
    parameter takes one value for all, or one each in the order of ``Fit.participants()``.
    """
    check_model(model)
    model = model.settle(data)
    prepared = model.prepare(data)
    problem = pack(model, prepared, np.float64)
    common, own = given_values(model, prepared, values)
    personal = {name: per_participant(rows) for name, rows in own.items()}
    try:
        terms = _log_likelihoods(model, problem, common, problem.covariates | personal)
    except KeyError as error:
        raise InputError(f"The likelihood needs a value for {error.args[0]}.") from None
    return float(terms[: len(prepared.participants)].sum())
