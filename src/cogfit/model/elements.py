"""Arrays from values that the user gives element by element, such as ``attention[size]``."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogfit.errors import InputError
from cogfit.model import Axis, Values
from cogfit.words import element_labels

PARTS_OF_A_WHOLE = ("dimension", "category", "latent_group")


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
        whole = gather(fix, {name: [axis] for name, axis in vectors.items()})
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


def gather(values: Mapping[str, Any], axes: Mapping[str, Sequence[Axis]]) -> dict[str, Any]:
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
