"""What every method of inference works on, and the draws that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import jax
import numpy as np

from cogfit.engine.frame import Frame, report
from cogfit.engine.locate import count_parameters
from cogfit.engine.modes import Landscape, search
from cogfit.engine.tiles import Problem, Shapes, pack
from cogfit.errors import InputError
from cogfit.model import Model, Prepared
from cogfit.progress import Progress, unseen

MAX_VALUES = 5 * 10**8
"""Draws times free parameters."""


class Draws(NamedTuple):
    """Arrays shaped (chain, draw, ...). Those in ``own`` end in the participant."""

    shared: dict[str, np.ndarray]
    own: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]

    @classmethod
    def join(cls, batches: Iterable[Self], chains: int, count: int) -> Self:
        """The first ``count`` draws of each chain, from batches that come chain by chain."""

        def joined(*parts: np.ndarray) -> np.ndarray:
            whole = np.concatenate(parts)
            return whole.reshape(chains, -1, *whole.shape[1:])[:, :count]

        return jax.tree.map(joined, *batches)

    @property
    def arrays(self) -> list[np.ndarray]:
        """Every quantity, shared and then own."""
        return [*self.shared.values(), *self.own.values()]

    def elements(self) -> np.ndarray:
        """Every element of every quantity as a column, with a row for each draw."""
        return np.hstack([x.reshape(x.shape[0] * x.shape[1], -1) for x in self.arrays])


@dataclass(frozen=True)
class Job:
    """A model with its data on the device."""

    model: Model
    problem: Problem
    chains: int
    rng: np.random.Generator
    progress: Progress

    @classmethod
    def begin(
        cls,
        model: Model,
        prepared: Prepared,
        seed: int,
        chains: int,
        progress: Progress = unseen,
        shapes: Shapes | None = None,
    ) -> Self:
        problem = pack(model, prepared, model.dtype, shapes)
        return cls(model, problem, chains, np.random.default_rng(seed), progress)

    @cached_property
    def landscape(self) -> Landscape:
        self.progress("Locating the posterior", 0, 1)
        return search(self.model, self.problem, self.rng)

    @cached_property
    def people(self) -> int:
        return int(np.asarray(self.problem.real).sum())

    def room(self, wanted: int) -> int:
        """The most draws that each chain may hold. Refuses if ``wanted`` are too many."""
        size = count_parameters(self.model, self.problem)
        if (room := MAX_VALUES // size // self.chains) < wanted:
            raise InputError(
                f"{self.chains} chains of {wanted:,} draws of {size:,} parameters would pass the "
                f"limit of {MAX_VALUES:,} values. Ask for at most {room:,} draws, or fit fewer "
                "participants."
            )
        return room

    def name(self, frame: Frame, positions: np.ndarray) -> Draws:
        """The model's quantities at a batch of positions."""
        shared, own = report(self.model, self.problem, frame, positions)
        return Draws(shared, jax.tree.map(lambda values: values[..., : self.people], own), {})
