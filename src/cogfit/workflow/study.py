"""What a step works on: a fit, or a model and data that have not been fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.engine.generate import Generator, Parameters
from cogfit.engine.job import Draws
from cogfit.errors import InputError
from cogfit.model import Model, Prepared, Values
from cogfit.results.fit import Fit
from cogfit.results.tree import flat_draws, label_draws, label_elements
from cogfit.settings import INTERVAL


@dataclass(frozen=True, eq=False)
class Study:
    """A model on a design, with every participant kept apart and any fit's scaling frozen."""

    model: Model
    data: Data
    prepared: Prepared
    fit: Fit | None
    room: int = 0
    """As for ``Generator``."""

    @classmethod
    def of(cls, subject: Fit | Model, data: Data | None = None) -> Self:
        """From the first two arguments of a public function."""
        if isinstance(subject, Fit) and data is None:
            return cls(subject.model, subject.data, subject.itemised, subject)
        if isinstance(subject, Model) and data is not None:
            model = subject.settle(data)
            return cls(model, data, model.itemise(data), None)
        raise InputError(
            "Give a fit, from cogfit.fit or cogfit.load; or else a model and its data."
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without what is on the device, which would lose its precision on the way."""
        return Study, (self.model, self.data, self.prepared, self.fit, self.room)

    def identity(self) -> object:
        """What tells it from other studies."""
        tables = [int(pd.util.hash_pandas_object(t).sum()) for t in self.data.tables.values()]
        return (
            type(self.model).__qualname__,
            repr(self.model),
            tables,
            sorted(self.prepared.scaling.items()),
        )

    @cached_property
    def planned(self) -> "Study":
        """The study as it would have run if no outcome had cut it short."""
        data = self.model.plan(self.data, np.random.default_rng(0))
        if data is self.data:
            return self
        return Study(self.model, data, self.model.itemise(data, self.prepared.scaling), None)

    @cached_property
    def generator(self) -> Generator:
        return Generator(self.model, self.prepared, self.room)

    @cached_property
    def posterior(self) -> Parameters:
        """Every quantity, with the draws of all chains along its first axis."""
        if self.fit is None:
            raise InputError("This needs a posterior. Fit the model first, and give the fit.")
        return flat_draws(self.fit.tree["posterior"].to_dataset())

    @property
    def draws(self) -> int:
        """The posterior's size."""
        return len(next(iter((self.posterior.shared | self.posterior.own).values())))

    def draw(self, rng: np.random.Generator) -> Parameters:
        """One draw from the posterior."""
        pick = rng.integers(self.draws)
        return Parameters(*({name: x[pick] for name, x in part.items()} for part in self.posterior))

    @property
    def interval(self) -> float:
        return self.fit.interval if self.fit else INTERVAL

    def table(self, values: Parameters) -> pd.DataFrame:
        """A row for each element of one set of values, in the engine's order."""
        draws = as_draws(values)
        labels = label_elements(label_draws(draws, self.prepared))
        return labels.assign(value=draws.elements()[0])


def as_draws(values: Parameters) -> Draws:
    """One set of values as a chain of one draw."""
    shared, own = ({name: np.asarray(x)[None, None] for name, x in v.items()} for v in values)
    return Draws(shared, own, {})


def as_columns(draws: Values) -> np.ndarray:
    """Every element of every quantity as a column."""
    return np.hstack([x.reshape(len(x), -1) for x in draws.values()]).astype(float)
