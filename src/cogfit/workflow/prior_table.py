"""Read a model's priors, in the form in which they can be given back to it."""

from typing import Any

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.engine.values import distributions
from cogfit.model import Model
from cogfit.model.prior_text import numbers, write
from cogfit.results.fit import Fit
from cogfit.workflow.study import Study


def priors(subject: Fit | Model, data: Data | None = None) -> pd.DataFrame:
    """A row for each parameter: its ``level`` and its ``prior``. Give a fit, or a model and data.

    Any that holds only numbers can be replaced, with the setting ``priors``.
    """
    study = Study.of(subject, data)
    first, second = (distributions(study.model, study.prepared, shift) for shift in (0.3, 0.7))
    rows = [(name, "shared", write(prior)) for name, prior in first.priors.items()]
    for name, distribution in first.population.items():
        # An argument that moves with the shared parameters is named, if it is one of them.
        elsewhere = dict(_arguments(second.population[name]))

        def say(key: str, value: Any, name: str = name, elsewhere: dict = elsewhere) -> str:
            if np.array_equal(value, elsewhere[key]):
                return ""
            same = (k for k, x in first.shared.items() if np.array_equal(x, value))
            centre = f"{name}_mean" + " and the effects" * (f"{name}_effect" in first.shared)
            usual = {"loc": centre, "scale": f"{name}_sd"}.get(key, "")
            return next(same, usual if usual.split(" ")[0] in first.shared else "shared parameters")

        rows.append((name, "each participant", write(distribution, say)))
    fixed = study.model.fixed_names
    rows += [(name, "fixed", numbers(study.prepared.constants[name])) for name in fixed]
    return pd.DataFrame(rows, columns=["parameter", "level", "prior"])


def _arguments(distribution: Any) -> list[tuple[str, Any]]:
    found = []

    def note(key: str, value: Any) -> str:
        found.append((key, value))
        return ""

    write(distribution, note)
    return found
