"""Simulate data on a study's own design."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit import files
from cogfit.data import SIMULATED, Data
from cogfit.engine.generate import Parameters
from cogfit.engine.tiles import Shapes, padded_width, shapes_for, tiles_needed
from cogfit.errors import InputError
from cogfit.model import Model, Prepared
from cogfit.results.fit import Fit
from cogfit.settings import pick_seed
from cogfit.workflow.study import Study
from cogfit.workflow.truth import Truth, TruthSource

PILOTS = 10
SPARE = 5
"""SDs of the pilots' sizes."""


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Data):
    """Data that ``cogfit.fit`` takes, with the values that made them."""

    truth: pd.DataFrame = None
    """The columns ``cohort``, ``participant``, ``parameter`` and ``value``."""

    def write(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the trials as CSV, and beside them the truth and any stimuli. Returns the paths."""
        path = Path(path).expanduser().absolute()
        if not path.suffix:
            raise InputError(f"{path.name} has no ending. Name a file, such as simulated.csv.")
        (_, trials), *others = self.tables.items()
        beside = {**dict(others), "truth": self.truth.assign(**{SIMULATED: "yes"})}
        tables = {path.name: trials} | {f"{path.stem}_{n}.csv": t for n, t in beside.items()}
        with files.staged(path.parent) as stage:
            for name, table in tables.items():
                files.write_csv(table, stage / name, digits=15)
        return [path.parent / name for name in tables]


def simulate(
    subject: Fit | Model,
    data: Data | None = None,
    *,
    truth: TruthSource = None,
    seed: int | None = None,
) -> Simulation:
    """Simulate new outcomes for the same participants and trials. Missing values stay missing.

    Args:
        subject: A fit; or a model, with ``data`` for its design.
        data: Only with a model.
        truth: ``"draw"``, one draw from the posterior and the default for a fit; ``"mean"``, the
            posterior means; ``"prior"``, the default for a model; or values, as a mapping like
            that of ``log_likelihood``, or as a table or file like ``Simulation.truth``.
        seed: The same seed gives the same data.
    """
    study, seed = Study.of(subject, data), pick_seed(seed)
    source = Truth(study, truth)
    values, made = replicate(study, source, np.random.default_rng([seed, 0]))
    table = study.table(values)[["cohort", "participant", "parameter", "value"]]
    note = f"Simulated by {study.model}, from {source}, with seed {seed}."
    note += "" if source.trusted else " The fit behind those values is not to be trusted."
    return Simulation(made.kind, made.tables, (note,), table)


def replicate(study: Study, truth: Truth, rng: np.random.Generator) -> tuple[Parameters, Data]:
    """True values, and data made from them."""
    values = truth(rng)
    return values, simulated(study.planned, values, rng)


def simulated(study: Study, values: Parameters, rng: np.random.Generator) -> Data:
    """Data on a design that no outcome has cut short."""
    outcomes, _ = study.generator.outcomes(values, rng.integers(2**63))
    tables = study.model.restore(study.data, study.prepared, outcomes, rng)
    marked = {n: t if SIMULATED in t else t.assign(**{SIMULATED: "yes"}) for n, t in tables.items()}
    return Data(study.data.kind, marked)


def prepared_replicate(
    study: Study, truth: Truth, rng: np.random.Generator
) -> tuple[Parameters, Prepared]:
    """The same, ready to be fitted with the study's own scaling."""
    values, data = replicate(study, truth, rng)
    return values, study.model.prepare(data, study.prepared.scaling)


def shapes_of_replicates(truth: Truth) -> Shapes:
    """Tiles that hold all but the rarest replicate, so that refits compile nothing new."""
    study, planned = truth.study, truth.study.planned
    most = shapes_for(study.model, study.model.prepare(planned.data, study.prepared.scaling))
    if planned is study or truth.kind == "prior":
        return most
    return usual_shapes(lambda rng: prepared_replicate(study, truth, rng)[1], most)


def usual_shapes(make: Callable[[np.random.Generator], Prepared], most: Shapes) -> Shapes:
    """From some studies that ``make`` simulates: the heights of ``most``, and less of its width."""
    needed: dict[str, list[float]] = {name: [] for name in most}
    for rng in np.random.default_rng(0).spawn(PILOTS):
        with suppress(InputError):
            prepared = make(rng)
            for name, (height, _) in most.items():
                needed[name].append(tiles_needed(prepared, name, height))
    room = {name: np.mean(x) + SPARE * (np.std(x) + 1) for name, x in needed.items() if x}
    return {
        name: (h, min(w, padded_width(int(room.get(name, w))))) for name, (h, w) in most.items()
    }
