"""Make the designs of studies that have not been run, from a pilot."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED, Data
from cogfit.errors import InputError

if TYPE_CHECKING:
    from cogfit.data.sources import Source
    from cogfit.model import Prepared, Scale, Values

IMAGINED = 200
"""Participants, in a pilot that is made up for want of a real one."""


class Losses(NamedTuple):
    """The share of trials that are not recorded, and the chance of leaving after each round."""

    missing: float
    dropout: float


@dataclass(frozen=True)
class Recruiter:
    """By default a new participant repeats one of the pilot's trials, in rounds of ten."""

    model: Any
    round = "ten trials"

    def pilot(self, design: Source | None) -> Data:
        """Made-up data, which give a model its scaling where there are no real ones."""
        raise InputError("This model needs data, whose trials new participants can repeat.")

    def typical(self, prepared: Prepared) -> Values:
        """Shared values, for those that neither the user nor a fit gives. Effects are zero."""
        return {f"{name}_effect": 0.0 for name in prepared.designs}

    def nulls(self, prepared: Prepared) -> Mapping[str, float]:
        """The shared parameters to give the power for, each with its value under no effect."""
        return {f"{name}_effect": 0.0 for name in prepared.designs}

    def owners(self, pilot: Data, scaling: Mapping[str, Scale]) -> np.ndarray:
        """Whom each of the pilot's rows belongs to."""
        return self.model.people(pilot.rows, scaling).owner

    def losses(self, pilot: Data) -> Losses:
        """Those of the pilot. By default its gaps are repeated with its trials."""
        return Losses(0.0, 0.0)

    def recruit(
        self,
        pilot: Data,
        owner: np.ndarray,
        people: int,
        trials: int,
        losses: Losses,
        rng: np.random.Generator,
    ) -> Data:
        """A design, whose outcomes are any valid values. ``owner`` is of the pilot's rows."""
        rows, person, turn = repeated(owner, donors(owner, people, rng), trials)
        table = renamed(pilot.rows.iloc[rows], person).assign(trial=turn + 1.0)
        lost = rng.random(len(table)) < losses.missing
        table = table.assign(**{name: table[name].mask(lost) for name in self.model.observed})
        return Data(
            pilot.kind,
            {"trials": table[stayed(person, turn // 10, losses, rng)].reset_index(drop=True)},
        )

    def covariates(self, rng: np.random.Generator) -> pd.DataFrame:
        """Made-up participants: standard normal numbers, and for ``C()`` and ``by`` two groups."""
        formulas = self.model.regressions.values()
        factors = {self.model.by, *(name for f in formulas for name in f.factors)} - {None}
        numbers = {name for f in formulas for name in f.columns} - factors
        groups = np.array(["a", "b"]).repeat(IMAGINED // 2)
        table = {"cohort": "planned", "participant": np.arange(IMAGINED)}
        table |= {name: rng.normal(size=IMAGINED).round(3) for name in sorted(numbers)}
        table |= {
            name: groups[np.arange(IMAGINED) * 2**n % IMAGINED]
            for n, name in enumerate(sorted(factors), "cohort" in factors | numbers)
        }
        table |= {"cohort": groups} if "cohort" in factors | numbers else {}
        return pd.DataFrame(table).astype("str")


def donors(owner: np.ndarray, people: int, rng: np.random.Generator) -> np.ndarray:
    """For each new participant, the one of the pilot whom they take after. Evenly spaced."""
    pilot = np.unique(owner)
    return pilot[((np.arange(people) + rng.random()) * len(pilot) / people).astype(int)]


def repeated(owner: np.ndarray, chosen: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """``count`` rows for each donor, going round theirs; with each row's new owner and its turn."""
    order, sizes = np.argsort(owner, kind="stable"), np.bincount(owner)
    person, turn = np.divmod(np.arange(len(chosen) * count), count)
    return (
        order[(sizes.cumsum() - sizes)[chosen[person]] + turn % sizes[chosen[person]]],
        person,
        turn,
    )


def renamed(rows: pd.DataFrame, person: np.ndarray) -> pd.DataFrame:
    """Rows of the pilot, as those of new participants."""
    ids = pd.array(np.arange(1, person.max() + 2), dtype="str").take(person)
    return (
        rows.drop(columns=SIMULATED, errors="ignore").assign(participant=ids).reset_index(drop=True)
    )


def stayed(
    person: np.ndarray, round: np.ndarray, losses: Losses, rng: np.random.Generator
) -> np.ndarray:
    """Which trials come before their participant leaves. Everybody does the first round, 0."""
    return round < rng.geometric(max(losses.dropout, 1e-12), person.max() + 1)[person]
