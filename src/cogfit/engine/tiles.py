"""Pack ragged trials into rectangles, with participants along the last axis of every array."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from cogfit.engine.program import on_device
from cogfit.model import Model, Prepared

TILE_HEIGHT = 16


class Tiles(NamedTuple):
    """Trials in columns, each of one participant, so that parameters are looked up per column.

    Attributes:
        owner: Each column's participant; None where column ``i`` is all of participant ``i``.
        trials: Arrays shaped (row, ..., column). Padding repeats a real trial.
        counted: For each outcome that these tiles serve, which cells count.
    """

    owner: Any
    trials: dict[str, Any]
    counted: dict[str, Any]

    @property
    def width(self) -> int:
        return next(iter(self.counted.values())).shape[-1]

    def widened(self, width: int) -> "Tiles":
        """The same with more columns, in which nothing counts."""
        columns = np.minimum(np.arange(width), self.width - 1)
        wide = jax.tree.map(lambda x: x[..., columns], self)
        real = np.arange(width) < self.width
        return wide._replace(counted={name: x & real for name, x in wide.counted.items()})


class Problem(NamedTuple):
    """A model's data on the device.

    ``real`` is false for the participants that are padding. The type of ``precision`` is the one
    that the likelihood is computed in.
    """

    tiles: tuple[Tiles, ...]
    covariates: dict[str, Any]
    real: Any
    constants: dict[str, Any]
    precision: Any


def padded(size: int) -> int:
    """Round up to one of four sizes per doubling, so that similar data share compiled code."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step


def per_participant(rows: np.ndarray) -> np.ndarray:
    """Pad an array that has a row for each participant, and turn it so that they come last."""
    return rows[np.arange(padded(len(rows))) % len(rows)].transpose(*range(1, rows.ndim), 0)


def filled_trials(prepared: Prepared, dtype: type) -> dict[str, np.ndarray]:
    """The trials as a model sees them: a missing outcome holds a valid value, and a flag."""
    trials = dict(prepared.trials)
    for name in prepared.outcomes:
        trials[f"{name}_observed"] = seen = prepared.observed(name)
        trials[name] = trials[name][np.where(seen, np.arange(len(seen)), seen.argmax())]
    return {name: cast(values, dtype) for name, values in trials.items()}


def pack(model: Model, prepared: Prepared, dtype: type, widths: Sequence[int] = ()) -> Problem:
    """Lay out the data. For a learner, each participant is one column.

    Studies cut short from one design share compiled code if they are given its tiles' ``widths``.
    """
    people = len(prepared.participants)
    slots = np.arange(padded(people))
    trials = filled_trials(prepared, dtype)
    observed = {name: seen for name in prepared.outcomes if (seen := prepared.observed(name)).any()}
    counted = {
        name: seen & ~prepared.left_out.get(name, np.False_) for name, seen in observed.items()
    }
    if model.learns:
        rows = np.arange(len(prepared.owner))
        tiles = [_tile(trials, counted, prepared.owner, rows, columns=len(slots))]
    else:
        tiles = [
            _tile(trials, {name: counted[name]}, prepared.owner, np.flatnonzero(seen))
            for name, seen in observed.items()
        ]
    if len(widths) == len(tiles) > 0 and not model.learns:
        eighths = max(-(-8 * t.width // full) for t, full in zip(tiles, widths, strict=True))
        tiles = [t.widened(-(-eighths * full // 8)) for t, full in zip(tiles, widths, strict=True)]
    covariates = {name: per_participant(values) for name, values in prepared.covariates.items()}
    return on_device(
        Problem(
            tuple(tiles), covariates, slots < people, dict(prepared.constants), np.zeros((), dtype)
        )
    )


def cast(values: Any, dtype: Any) -> Any:
    """Floats in the given precision. Other arrays stay as they are."""
    return values.astype(dtype) if np.issubdtype(values.dtype, np.floating) else values


def _tile(
    trials: Mapping[str, np.ndarray],
    counted: Mapping[str, np.ndarray],
    owner: np.ndarray,
    rows: Sequence[int] | np.ndarray,
    columns: int | None = None,
) -> Tiles:
    owner = owner[rows]
    lengths = np.bincount(owner)
    place = np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
    height = padded(int(lengths.max()))
    if columns is None:
        height = min(height, TILE_HEIGHT)
        column = np.cumsum(place % height == 0) - 1
        columns = padded(int(column[-1]) + 1)
        owners = np.full(columns, owner[-1], dtype=np.int32)
        owners[column] = owner
    else:
        column, owners = owner, None
    source = np.full((height, columns), rows[0])
    filled = np.zeros((height, columns), dtype=bool)
    source[place % height, column] = rows
    filled[place % height, column] = True
    return Tiles(
        owners,
        {name: np.moveaxis(values[source], 1, -1) for name, values in trials.items()},
        {name: filled & seen[source] for name, seen in counted.items()},
    )
