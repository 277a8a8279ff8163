"""A norm: what a fit knows about its population, with nothing of any one participant."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit import files
from cogfit.data.formats import read_bytes
from cogfit.display import html
from cogfit.engine.diagnostics import evenly
from cogfit.engine.values import distributions
from cogfit.errors import InputError
from cogfit.model import Model, Scale
from cogfit.model.formulas import LEVEL
from cogfit.results.fit import Fit, check_fit
from cogfit.results.loading import check_format, load, model_from, refusing_damage
from cogfit.results.tree import family_of
from cogfit.workflow.study import Study

FORMAT_VERSION = 1
DRAWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Norm:
    """What ``cogfit.score`` needs of a fit.

    Attributes:
        kind: That of the data.
        draws: Of each shared parameter, along the first axis.
        scaling: The fit's, with its cohorts and the levels of its covariates.
        labels: Those of each parameter's elements, such as the dimensions.
        stimuli: The table, unless each participant had their own.
        participants: How many it rests on.
    """

    model: Model
    kind: str
    draws: Mapping[str, np.ndarray]
    scaling: Mapping[str, Scale]
    labels: Mapping[str, list[list[str]]]
    stimuli: pd.DataFrame | None
    participants: int
    trusted: bool
    interval: float

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, which anybody can read to see what it holds."""
        stored = {
            "cogfit_norm": FORMAT_VERSION,
            "family": family_of(self.model),
            **vars(self),
            "model": asdict(self.model),
            "stimuli": None if self.stimuli is None else self.stimuli.to_dict("list"),
        }
        stored["draws"] = {name: x.tolist() for name, x in stored.pop("draws").items()}
        path = Path(path).expanduser()
        with files.staged(path.parent) as stage:
            (stage / path.name).write_text(json.dumps(stored), encoding="utf-8")

    def __repr__(self) -> str:
        return f"<norm of {self.participants:,} participants; {self.model}>"

    def _repr_html_(self) -> str:
        rows = [
            (name, x.mean(axis=0).round(3), x.std(axis=0).round(3))
            for name, x in self.draws.items()
        ]
        return html([repr(self)[1:-1], pd.DataFrame(rows, columns=["parameter", "mean", "sd"])])


def norm(fit: Fit) -> Norm:
    """A fit's population, to ``save`` and share. It has no participant's data, scores or id."""
    check_fit(fit)
    found = frozen(Study.of(fit))
    if not found.draws or "participant" not in fit.tree["posterior"].dims:
        raise InputError(
            "This fit has no population to score against: its participants share either all or "
            "nothing. Fit with partial pooling, which is the default."
        )
    if any(name.startswith(f"{LEVEL}participant\t") for name in map(str.casefold, found.scaling)):
        raise InputError("This model has a term for each participant, which a norm cannot hold.")
    return found


def frozen(study: Study) -> Norm:
    """The same of any fit."""
    assert study.fit is not None
    model, prepared, stimuli = study.model, study.prepared, study.data.tables.get("stimuli")
    priors, population, _ = distributions(model, prepared)
    picks = evenly(study.draws, DRAWS)
    return Norm(
        model,
        study.data.kind,
        {name: study.posterior.shared[name][picks].astype(float) for name in priors},
        model.freeze(study.data, prepared),
        {name: [[*axis.labels] for axis in prepared.axes_of(name)] for name in priors | population},
        None if stimuli is None or "participant" in stimuli else stimuli,
        len(prepared.participants),
        study.fit.verdict.trusted,
        study.interval,
    )


def load_norm(path: str | os.PathLike[str], *, family: type[Model] | None = None) -> Norm:
    """Read a saved norm; or a saved fit, or its folder, as one. ``family`` is as for ``load``."""
    path = Path(path).expanduser()
    if not path.is_file() or not _begins_as_json(path):
        return norm(load(path, family=family))
    with refusing_damage(path, "norm"):
        stored = json.loads(read_bytes(path))
        check_format(path, stored.pop("cogfit_norm"), FORMAT_VERSION)
        stored["model"] = model_from(path, stored.pop("family"), stored["model"], family)
        stored["scaling"] = {name: Scale(*map(float, s)) for name, s in stored["scaling"].items()}
        stored["draws"] = {name: np.array(x, float) for name, x in stored["draws"].items()}
        stored["stimuli"] = stored["stimuli"] and pd.DataFrame(stored["stimuli"])
        if {len(x) for x in stored["draws"].values() if np.isfinite(x).all()} != {DRAWS}:
            raise ValueError
        return Norm(**stored)


def _begins_as_json(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(1) == b"{"
    except OSError:
        return False
