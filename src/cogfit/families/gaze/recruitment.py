"""New infants, who see new sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd

from cogfit.data import IDS, Data
from cogfit.data.labels import firsts, runs
from cogfit.data.sequences import MEASURES, OUTCOMES, SEQUENCE
from cogfit.data.sources import Source
from cogfit.errors import InputError
from cogfit.model import Prepared, Values
from cogfit.model.recruitment import Losses, Recruiter, donors, renamed, repeated, stayed

LENGTH, SEQUENCES, LOCATIONS = 15, 16, 4
DOMINANCE = (0.6, 0.8, 1.0)
"""The share of a sequence's targets at its likeliest location, where a pilot does not tell."""
LOSSES = Losses(0.24, 0.1)
TIMES = {"looking_time": (1700, 840), "saccadic_latency": (870, 650)}
TYPICAL = {
    "looking_time_intercept_mean": -0.15,
    "looking_time_intercept_sd": 0.55,
    "curiosity_mean": 0.05,
    "curiosity_sd": 0.1,
    "looking_time_noise": 0.85,
    "looking_time_trial": -0.1,
    "looking_time_predictability": 0.25,
    "processing_speed_sd": 0.25,
    "latency_surprise": 0.05,
    "latency_noise": 0.65,
    "learning_performance_mean": 0.15,
    "learning_performance_sd": 0.15,
    "sustained_attention_mean": 2.0,
    "sustained_attention_sd": 0.5,
    "look_away_gain_mean": -0.1,
    "look_away_gain_sd": 0.1,
    "look_away_trial": -0.25,
    "look_away_surprise": 0.1,
}
"""Like ``LOSSES`` and ``TIMES``, these are rounded from the infants of Poli et al. (2024).

Other means and slopes are zero.
"""


@dataclass(frozen=True)
class InfantRecruiter(Recruiter):
    """Each takes the cohort and the covariates of an infant of the pilot."""

    round = "sequence"

    def pilot(self, design: Source | None) -> Data:
        if design is not None:
            raise InputError("Give gaze data from cogfit.read_gaze, or none.")
        rng = np.random.default_rng(0)
        heads = self.covariates(rng).assign(session="")
        made = self._trials(
            heads, SEQUENCES * LENGTH, np.arange(1, LENGTH + 1), DOMINANCE, LOSSES, rng
        )
        for name, (mean, sd) in TIMES.items():
            made[name] *= rng.gamma((mean / sd) ** 2, sd**2 / mean, len(made))
        away = pd.Series(1.0 * (rng.random(len(made)) < 0.1))
        watched = away.groupby(runs(made, SEQUENCE)).cumsum() == away
        return Data("gaze", {"trials": made.assign(look_away=away)[watched].reset_index(drop=True)})

    def typical(self, prepared: Prepared) -> Values:
        if self.model.variant:
            return super().typical(prepared)
        with jax.enable_x64(True):
            names = self.model.shared(prepared.constants)
        return {n: TYPICAL.get(n, TYPICAL.get(f"{n}_mean", 0.1 * n.endswith("_sd"))) for n in names}

    def nulls(self, prepared: Prepared) -> Mapping[str, float]:
        names = ("curiosity", "learning_performance", "curiosity_change")
        slopes = {name + end: 0.0 for name in names for end in ("", "_mean")}
        return super().nulls(prepared) or slopes

    def losses(self, pilot: Data) -> Losses:
        """The longest session is taken for the whole one."""
        trials = pilot.rows
        seen = np.bincount(runs(trials.iloc[firsts(runs(trials, SEQUENCE))], [*IDS, "session"]))
        left, chances = (seen < seen.max()).sum(), np.minimum(seen, seen.max() - 1).sum()
        times = trials[[name for name in OUTCOMES[:2] if name in self.model.modelled]]
        return Losses(
            float(np.mean(times.isna())) if times.size else 0.0, int(left) / max(int(chances), 1)
        )

    def recruit(
        self,
        pilot: Data,
        owner: np.ndarray,
        people: int,
        trials: int,
        losses: Losses,
        rng: np.random.Generator,
    ) -> Data:
        known = pilot.rows
        first = int(known["trial"].min() > 0)
        numbers = first + np.arange(self.model.sequence_length or known["trial"].max() + 1 - first)
        heads = known.iloc[repeated(owner, donors(owner, people, rng), 1)[0]]
        return Data(
            "gaze", {"trials": self._trials(heads, trials, numbers, _dominance(known), losses, rng)}
        )

    def _trials(
        self,
        heads: pd.DataFrame,
        trials: int,
        numbers: np.ndarray,
        dominance: Any,
        losses: Losses,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        """For each row of ``heads``, so many trials in sequences with these ``numbers``."""
        places, sequences = int(self.model.locations or LOCATIONS), -(-trials // len(numbers))
        person, turn = np.divmod(np.arange(len(heads) * trials), trials)
        sequence, place = np.divmod(turn, len(numbers))
        each, count = person * sequences + sequence, len(heads) * sequences
        strays = rng.random(len(turn)) >= rng.choice(dominance, count)[each]
        location = rng.integers(places, size=count)[each] + strays * rng.integers(
            1, places, len(turn)
        )
        lost = np.where(rng.random(len(turn)) < losses.missing, np.nan, 1.0)
        table = renamed(
            heads.drop(columns=[*MEASURES], errors="ignore").iloc[person], person
        ).assign(
            sequence=pd.array(np.arange(1, sequences + 1), dtype="str").take(sequence),
            trial=1.0 * numbers[place],
            location=pd.array(np.arange(1, places + 1), dtype="str").take(location % places),
            looking_time=lost,
            saccadic_latency=lost,
            look_away=0.0,
        )
        return table[stayed(person, sequence, losses, rng)].reset_index(drop=True)


def _dominance(trials: pd.DataFrame) -> np.ndarray:
    """For the longer half of a pilot's sequences, the share of the commonest location."""
    if "location" not in trials or (trials["location"] == "").any():
        return np.array(DOMINANCE)
    counts = pd.Series(0, [runs(trials, SEQUENCE), trials["location"]]).groupby(level=[0, 1]).size()
    sizes, most = (counts.groupby(level=0).agg(how) for how in ("sum", "max"))
    return (most / sizes)[sizes >= sizes.median()].to_numpy()
