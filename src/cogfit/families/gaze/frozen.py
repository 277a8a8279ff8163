"""What a simulated file remembers of its making. Under another scaling the truth would move."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED
from cogfit.errors import InputError
from cogfit.model import Scale


class Frozen(NamedTuple):
    """``published`` says whose the scaling is: a preset's, or the default model's."""

    published: bool
    scaling: Mapping[str, Scale]
    risk_start: Mapping[str, int] | None

    def mark(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials, marked as simulated and with this in the mark's first cell."""
        return trials.assign(
            **{SIMULATED: [json.dumps(self._asdict())] + ["yes"] * (len(trials) - 1)}
        )


def frozen_in(trials: pd.DataFrame, published: bool) -> Frozen:
    """What these trials remember for this kind of model: nothing, if any of them is real."""
    if SIMULATED not in trials or (marks := trials[SIMULATED]).eq("").any():
        return Frozen(published, {}, None)
    try:
        (stored,) = (Frozen(**json.loads(mark)) for mark in marks[marks != "yes"].unique())
        scaling = {name: Scale(*map(float, s)) for name, s in stored.scaling.items()}
        if not all(np.isfinite(s).all() and s.spread > 0 for s in scaling.values()):
            raise ValueError
    except (ValueError, AttributeError, TypeError):
        raise InputError(
            f"Column {SIMULATED}: its first cell held the scaling that the data were simulated "
            "with, and is gone, damaged or not the same in all files. Put it back, or remove the "
            "column to standardise these data afresh."
        ) from None
    return Frozen(published, scaling if stored.published == published else {}, stored.risk_start)
