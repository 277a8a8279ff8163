"""Pack ragged trials into rectangles, with participants along the last axis of every array."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from cogfit.engine.program import on_device
from cogfit.model import Model, Prepared

TILE_HEIGHT = 16
STRIP = 256
"""Tiles whose intermediate values fit in a processor's cache."""
MANY_TILES = 2048
"""From here on, padded widths are multiples of a strip."""
MOST_PADDING = 512
"""Columns. So many would cost a fit more than compiling does."""

type Shapes = Mapping[str, tuple[int, int]]
"""The height and the width of each outcome's tiles."""


class Tiles(NamedTuple):
    """Trials in columns, each of one participant, so that parameters are looked up per column.

    Attributes:
        owner: Each column's participant; None where column ``i`` is all of participant ``i``.
        trials: Arrays shaped (row, ..., column), or ``in_strips`` if there are ``many`` columns.
            Padding repeats a real trial.
        counted: For each outcome that these tiles serve, which cells count.
    """

    owner: Any
    trials: dict[str, Any]
    counted: dict[str, Any]

    @property
    def many(self) -> bool:
        return self.owner is not None and len(self.owner) >= MANY_TILES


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

    @property
    def large(self) -> bool:
        return any(tiles.many for tiles in self.tiles)


def padded(size: int) -> int:
    """Round up to one of four sizes per doubling, so that similar data share compiled code."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step


def padded_width(columns: int) -> int:
    """The same for participants or tiles."""
    return min(padded(columns), -(-columns // MOST_PADDING) * MOST_PADDING)


def per_participant(rows: np.ndarray) -> np.ndarray:
    """Pad an array that has a row for each participant, and turn it so that they come last."""
    return rows[np.arange(padded_width(len(rows))) % len(rows)].transpose(*range(1, rows.ndim), 0)


def in_strips(x: Any) -> Any:
    """With a first axis of strips, so that each is read from memory in one piece."""
    strips = x.reshape(*x.shape[:-1], x.shape[-1] // STRIP, STRIP)
    return strips.transpose(-2, *range(x.ndim - 1), -1)


def filled_trials(prepared: Prepared, dtype: type) -> dict[str, np.ndarray]:
    """The trials as a model sees them: a missing outcome holds a valid value, and a flag."""
    trials = dict(prepared.trials)
    for name in prepared.outcomes:
        trials[f"{name}_observed"] = seen = prepared.observed(name)
        values = trials[name] if seen.any() else np.ones_like(trials[name])
        trials[name] = values[np.where(seen, np.arange(len(seen)), seen.argmax())]
    return {name: cast(values, dtype) for name, values in trials.items()}


def tiles_needed(prepared: Prepared, outcome: str, height: int) -> int:
    """How many of a height would hold the trials that have an outcome."""
    return int(np.ceil(np.bincount(prepared.owner[prepared.observed(outcome)]) / height).sum())


def shapes_for(model: Model, prepared: Prepared) -> Shapes:
    """The tiles that hold a study. Smaller ones share its compiled code if they are given these."""
    shapes = {}
    for name in prepared.outcomes:
        if (seen := prepared.observed(name)).any():
            height = padded(int(np.bincount(prepared.owner[seen | model.learns]).max()))
            height = height if model.learns else min(height, TILE_HEIGHT)
            shapes[name] = height, padded_width(tiles_needed(prepared, name, height))
    return shapes


def pack(model: Model, prepared: Prepared, dtype: type, shapes: Shapes | None = None) -> Problem:
    """Lay out the data, in tiles of at least these ``shapes``. A learner's are one column each."""
    shapes = {**shapes_for(model, prepared), **(shapes or {})}
    shapes = {name: shapes[name] for name in prepared.outcomes if name in shapes}
    trials, seen = filled_trials(prepared, dtype), {n: prepared.observed(n) for n in shapes}
    counted = {name: x & ~prepared.left_out.get(name, np.False_) for name, x in seen.items()}
    if model.learns:
        height = max(
            padded(int(np.bincount(prepared.owner).max())), *(h for h, _ in shapes.values())
        )
        shape = height, padded_width(len(prepared.participants))
        tiles = [
            _tile(trials, counted, prepared.owner, np.arange(len(prepared.owner)), shape, True)
        ]
    else:
        tiles = [
            _tile(trials, {name: counted[name]}, prepared.owner, np.flatnonzero(x), shapes[name])
            for name, x in seen.items()
        ]
    return on_device(bare(prepared, dtype)._replace(tiles=tuple(tiles)))


def bare(prepared: Prepared, dtype: type) -> Problem:
    """The problem without its trials."""
    covariates = {name: per_participant(values) for name, values in prepared.covariates.items()}
    real = np.arange(padded_width(len(prepared.participants))) < len(prepared.participants)
    return Problem((), covariates, real, dict(prepared.constants), np.zeros((), dtype))


def cast(values: Any, dtype: Any) -> Any:
    """Floats in the given precision. Other arrays stay as they are."""
    return values.astype(dtype) if np.issubdtype(values.dtype, np.floating) else values


def _tile(
    trials: Mapping[str, np.ndarray],
    counted: Mapping[str, np.ndarray],
    owner: np.ndarray,
    rows: np.ndarray,
    shape: tuple[int, int],
    whole: bool = False,
) -> Tiles:
    owner, (height, columns) = owner[rows], shape
    lengths = np.bincount(owner)
    place = np.arange(len(owner)) - (np.cumsum(lengths) - lengths)[owner]
    column, owners = owner, None
    if not whole:
        column = np.cumsum(place % height == 0) - 1
        columns = max(columns, padded_width(int(column.max(initial=0)) + 1))
        owners = np.full(columns, owner.max(initial=0), dtype=np.int32)
        owners[column] = owner
    source = np.full((height, columns), rows[0] if len(rows) else 0)
    filled = np.zeros((height, columns), dtype=bool)
    source[place % height, column] = rows
    filled[place % height, column] = True
    cells = (
        {name: np.moveaxis(values[source], 1, -1) for name, values in trials.items()},
        {name: filled & seen[source] for name, seen in counted.items()},
    )
    tiles = Tiles(owners, *cells)
    return Tiles(owners, *jax.tree.map(in_strips, cells)) if tiles.many else tiles
