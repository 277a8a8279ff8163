"""Responses and stimuli as the GCM sees them: a row for each participant and stimulus."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.data.choices import answered
from cogfit.data.stimuli import categories, design_columns, dimensions, stimulus_rows
from cogfit.errors import InputError
from cogfit.model import Axis, Prepared, Scale

if TYPE_CHECKING:
    from cogfit.families.gcm import GCM

NEVER = -1e30
"""The log frequency of padding. Unlike minus infinity, it has a gradient."""
MAX_COMPARISONS = 10**8
"""Of a stimulus with an exemplar on a dimension, over all participants: about 3 GB a gradient."""
MOST_FOR_SCALE = 300


def prepare_choices(
    model: GCM, data: Data, scaling: Mapping[str, Scale], *, merged: bool
) -> tuple[Prepared, np.ndarray]:
    """The arrays, and the cell that each answered row of the responses is counted in."""
    stimuli, responses = data.tables["stimuli"], answered(data)
    names, labels = dimensions(stimuli), categories(stimuli)
    design = stimuli.assign(one=0).groupby(["one", *design_columns(stimuli)], sort=False).ngroup()
    # Centred, so that single precision is spent on the differences.
    points = (stimuli[names] - stimuli[names].groupby(design).transform("mean")).to_numpy()
    typical = Scale(0.0, _typical_distance(points, design.to_numpy(), model.power_of_gaps))
    people = model.people(responses, {"distance": typical, **scaling}, merged=merged)

    pairs = people.owner * len(stimuli) + stimulus_rows(responses, stimuli)
    keys, cell = np.unique(pairs, return_inverse=True)
    owner, stimulus = np.divmod(keys, len(stimuli))
    counts = np.zeros((len(keys), len(labels)))
    np.add.at(
        counts, (cell, pd.Index(labels).get_indexer(responses["response"])), responses["count"]
    )

    memory = _memory(model, stimuli, points, design.to_numpy(), len(keys))
    trials: dict[str, Any] = {"coordinates": points[stimulus], "answers": counts}
    constants = {
        "typical_distance": np.array(people.scaling["distance"].spread),
        "dimensions": np.zeros(len(names)),
        "categories": np.zeros(len(labels)),
    }
    # The exemplars go at the widest level where they are the same, which is the cheapest.
    covariates: dict[str, Any] = {}
    each, first = design.to_numpy()[stimulus], np.unique(owner, return_index=True)[1]
    place, at = trials, each
    if (each == each[first][owner]).all():
        place, at = (covariates, each[first]) if np.ptp(each) else (constants, each[0])
    place |= {name: x[at] for name, x in memory.items()}

    dimension, category = Axis("dimension", names), Axis("category", labels)
    prepared = model.assemble(
        people._replace(owner=owner),
        trials,
        ["answers"],
        covariates=covariates,
        constants=constants,
        axes={
            "attention": dimension,
            "coordinates": dimension,
            "answers": category,
            "bias": category,
            **model.group_axes(dimension),
        },
        labels=stimuli[["stimulus", *({"condition"} & {*stimuli})]].iloc[stimulus],
        tallies=["answers"],
    )
    return prepared, cell


def _typical_distance(points: np.ndarray, design: np.ndarray, r: float) -> float:
    """The mean over pairs of stimuli in a design, with equal attention."""
    means = []
    for number in range(design.max() + 1):
        mine = points[design == number]
        mine = mine[:: 1 + len(mine) // MOST_FOR_SCALE]
        distances = (np.abs(mine[:, None] - mine) ** r).mean(axis=2) ** (1 / r)
        means.append(distances.sum() / max(len(mine) * (len(mine) - 1), 1))
    if not (typical := float(np.mean(means))) > 0:
        raise InputError("All stimuli have the same coordinates. Check the table of stimuli.")
    return typical


def _memory(
    model: GCM, stimuli: pd.DataFrame, points: np.ndarray, design: np.ndarray, cells: int
) -> dict[str, np.ndarray]:
    """Each design's exemplars by category, the smaller categories padded with some never seen."""
    labels, trained = categories(stimuli), (stimuli["category"] != "").to_numpy()
    place = pd.Index(labels).get_indexer(stimuli["category"][trained])
    points, design, weight = (
        points[trained],
        design[trained],
        stimuli["frequency"][trained].to_numpy(),
    )
    rank = pd.Series(place).groupby([design, place]).cumcount().to_numpy()
    depth = 1 if model.prototype else rank.max() + 1
    if (comparisons := cells * points.shape[1] * depth * len(labels)) > MAX_COMPARISONS:
        raise InputError(
            f"This design needs {comparisons:,} comparisons of a stimulus with an exemplar, "
            f"and the limit is {MAX_COMPARISONS:,}. Fit fewer participants or stimuli at once."
        )
    at = design, rank % depth, place
    totals = np.zeros((design.max() + 1, depth, len(labels)))
    sums = np.zeros((*totals.shape, points.shape[1]))
    np.add.at(totals, at, weight)
    np.add.at(sums, at, points * weight[:, None])
    safe = np.where(totals > 0, totals, 1)
    return {
        "exemplars": np.moveaxis(sums / safe[..., None], -1, 1),
        "log_frequency": np.where(totals > 0, np.log(safe) * (not model.prototype), NEVER),
    }
