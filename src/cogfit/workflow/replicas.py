"""Many simulated data sets beside the real one, and the means to compare any statistic of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cogfit.cores import in_parallel
from cogfit.model import Prepared
from cogfit.workflow.study import Study
from cogfit.workflow.truth import Truth

EVERYBODY = "(all)"
"""The cohort of a row that is about all cohorts."""
REPLICAS = (40, 200)
"""The least and the most. Large data get fewer, to keep each outcome within ``MAX_VALUES``."""
MAX_VALUES = 2 * 10**7


@dataclass(frozen=True, eq=False)
class Replicas:
    """For each outcome a stack in the data's units: the real values, then each simulation's."""

    prepared: Prepared
    stacks: dict[str, np.ndarray]
    expected: dict[str, np.ndarray]
    """For each tally, what each simulation's parameters expect."""
    interval: float

    @classmethod
    def simulate(cls, study: Study, truth: Truth, seed: int) -> Self:
        prepared = study.prepared
        largest = max(prepared.trials[name].size for name in prepared.outcomes)

        def one(index: int) -> tuple:
            rng = np.random.default_rng([seed, index])
            return study.generator.outcomes(truth(rng), rng.integers(2**63))

        drawn, means = zip(
            *in_parallel(one, range(np.clip(MAX_VALUES // largest, *REPLICAS))), strict=True
        )
        stacks = {
            name: prepared.unscaled(name, np.array([x[name] for x in (prepared.trials, *drawn)]))
            for name in prepared.outcomes
        }
        expected = {name: np.array([x[name] for x in means]) for name in prepared.tallies}
        return cls(prepared, stacks, expected, study.interval)

    def __len__(self) -> int:
        return len(next(iter(self.stacks.values()))) - 1

    def cohorts(self, among: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Everybody, then each cohort if there are several, with their row numbers."""
        rows = np.flatnonzero(among)
        names = self.prepared.participants["cohort"]
        groups = pd.Series(rows).groupby(names.to_numpy()[self.prepared.owner[rows]], sort=False)
        if len(rows):
            yield EVERYBODY, rows
        if names.nunique() > 1:
            yield from ((str(name), group.to_numpy()) for name, group in groups)

    def band(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """From a statistic of a stack: the real value, and the simulations' median and interval."""
        tail = (1 - self.interval) / 2
        middle, lower, upper = np.quantile(values[1:], (0.5, tail, 1 - tail), axis=0)
        return {"observed": values[0], "predicted": middle, "lower": lower, "upper": upper}

    @np.errstate(all="ignore")
    def test(self, values: np.ndarray, real: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """``band``, with how odd the real value is. ``real`` gives it anew for each simulation."""
        excess = (values[0] if real is None else real) - values[1:]
        return self.band(values) | {
            "p": ((excess < 0) + (excess == 0) / 2).mean(axis=0),
            "z": np.nan_to_num(excess.mean(axis=0) / excess.std(axis=0), posinf=99, neginf=-99),
        }


def group_sums(stack: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups that occur, their sizes, and their sums along a stack's second axis."""
    order = np.argsort(groups, kind="stable")
    found, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return found, sizes, np.add.reduceat(stack.take(order, axis=1), starts, axis=1)
