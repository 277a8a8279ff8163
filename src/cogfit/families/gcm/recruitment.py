"""New participants, who go through the stimuli again and again."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.data.choices import answered
from cogfit.data.sources import Source, open_sheet
from cogfit.data.stimuli import STIMULI, categories, design_columns, read_stimuli, stimulus_rows
from cogfit.errors import InputError
from cogfit.model import Prepared, Values
from cogfit.model.recruitment import Losses, Recruiter, donors, renamed, repeated, stayed

TYPICAL = {"sensitivity_sd": 0.5, "attention_sd": 0.8, "gamma": 1.0, "r": 1.5, "lapse": 0.05}
TYPICAL |= {"guessing_rate": 0.1} | {f"{name}_sd": 0.3 for name in ("bias", "gamma", "r", "lapse")}


@dataclass(frozen=True)
class ChoiceRecruiter(Recruiter):
    """Each takes the stimuli, the condition and the covariates of a participant of the pilot."""

    round = "pass through the stimuli"

    def pilot(self, design: Source | None) -> Data:
        if design is None:
            raise InputError("Planning for the GCM needs the stimuli (--stimuli FILE), or a fit.")
        stimuli = read_stimuli(open_sheet(design, STIMULI, "the stimuli"))
        if "participant" in stimuli:
            raise InputError("Stimuli for each participant need their responses too. Give a fit.")
        people = self.covariates(rng := np.random.default_rng(0))
        if keys := design_columns(stimuli):
            people["condition"] = rng.permutation(
                np.resize(stimuli["condition"].unique(), len(people))
            )
        asked = people.merge(stimuli[[*keys, "stimulus"]], "inner" if keys else "cross")
        return Data(
            "choices",
            {"responses": _any_answer(asked.assign(count=1.0), stimuli), "stimuli": stimuli},
        )

    def typical(self, prepared: Prepared) -> Values:
        """The middle of each prior."""
        parameters = self.model.parameters(prepared.constants)
        middles = {"sensitivity": float(np.exp(getattr(parameters["sensitivity"].prior, "loc", 0)))}
        middles |= {
            n: np.asarray(p.prior.mean) for n, p in parameters.items() if p.prior.event_shape
        }
        values = middles | TYPICAL
        values = {n: x for n, x in values.items() if n != "attention" or self.model.groups == 1}
        own = self.model.varying(prepared.constants)
        return {f"{n}_mean" if n in own else n: x for n, x in values.items()} | dict(
            super().typical(prepared)
        )

    def nulls(self, prepared: Prepared) -> Mapping[str, float]:
        equal = 1 / len(prepared.axes["attention"].labels)
        names = (
            ("attention", "attention_mean") if self.model.groups == 1 else ()
        )  # Groups are sorted.
        return super().nulls(prepared) or dict.fromkeys(names, equal)

    def losses(self, pilot: Data) -> Losses:
        return Losses(1 - answered(pilot)["count"].sum() / pilot.rows["count"].sum(), 0.0)

    def recruit(
        self,
        pilot: Data,
        owner: np.ndarray,
        people: int,
        trials: int,
        losses: Losses,
        rng: np.random.Generator,
    ) -> Data:
        stimuli, known = pilot.tables["stimuli"], pilot.rows
        pairs = owner * len(stimuli) + stimulus_rows(known, stimuli)
        cells = rng.permutation(np.unique(pairs, return_index=True)[1])
        chosen = donors(owner[cells], people, rng)
        rows, person, turn = repeated(owner[cells], chosen, trials)
        kept = stayed(person, turn // np.bincount(owner[cells])[chosen[person]], losses, rng)
        kept &= (rng.random(len(turn)) >= losses.missing) | (turn == 0)
        keys, counts = np.unique((person * len(known) + cells[rows])[kept], return_counts=True)
        person, rows = np.divmod(keys, len(known))
        asked = renamed(known.iloc[rows], person).assign(count=1.0 * counts)
        if "participant" in stimuli:
            ids = (
                asked[["participant"]]
                .assign(old=known["participant"].array[rows])
                .drop_duplicates()
            )
            stimuli = ids.merge(stimuli.rename(columns={"participant": "old"})).drop(columns="old")
        return Data("choices", {"responses": _any_answer(asked, stimuli), "stimuli": stimuli})


def _any_answer(asked: pd.DataFrame, stimuli: pd.DataFrame) -> pd.DataFrame:
    return asked.assign(response=categories(stimuli)[0])
