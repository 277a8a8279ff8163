"""Simulate data on a study's own design."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit import files
from cogfit.data import SIMULATED, Data
from cogfit.engine.generate import Parameters
from cogfit.errors import InputError
from cogfit.model import Model
from cogfit.result import Fit
from cogfit.settings import pick_seed
from cogfit.workflow.study import Study
from cogfit.workflow.truth import Truth, TruthSource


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
    values, simulated = replicate(study, source, np.random.default_rng([seed, 0]))
    table = study.table(values)[["cohort", "participant", "parameter", "value"]]
    note = f"Simulated by {study.model}, from {source}, with seed {seed}."
    note += "" if source.trusted else " The fit behind those values is not to be trusted."
    return Simulation(simulated.kind, simulated.tables, (note,), table)


def replicate(study: Study, truth: Truth, rng: np.random.Generator) -> tuple[Parameters, Data]:
    """True values, and data made from them."""
    values, study = truth(rng), study.planned
    outcomes, _ = study.generator.outcomes(values, rng.integers(2**63))
    tables = study.model.restore(study.data, study.prepared, outcomes, rng)
    marked = {n: t if SIMULATED in t else t.assign(**{SIMULATED: "yes"}) for n, t in tables.items()}
    return values, Data(study.data.kind, marked)
