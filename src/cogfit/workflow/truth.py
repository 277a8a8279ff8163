"""The parameter values that a simulation takes for true."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpyro.distributions.constraints import simplex

from cogfit.data.layout import Layout
from cogfit.data.sources import Source, open_sheet
from cogfit.engine.generate import Parameters
from cogfit.engine.values import distributions, given_values
from cogfit.errors import InputError
from cogfit.model import Values
from cogfit.results.tree import without_levels
from cogfit.settings import one_of
from cogfit.words import base_name
from cogfit.workflow.study import Study, as_draws

type TruthSource = Source | Values | None

SOURCES = {"draw": "a posterior draw", "mean": "the posterior means", "prior": "the prior"}
LAYOUT = Layout(("parameter", "value"), ("cohort", "participant"))


class Truth:
    """Makes one set of values for each simulation. ``str(truth)`` says from what."""

    def __init__(self, study: Study, source: TruthSource) -> None:
        source = ("draw" if study.fit else "prior") if source is None else source
        self.study, self.given = study, Parameters({}, {})
        self.kind = source if isinstance(source, str) and source in SOURCES else "given"
        self.words = SOURCES.get(self.kind, "given values")
        if self.kind == "mean":
            self.given = Parameters(*map(_means, study.posterior))
        elif self.kind == "given":
            self._take(source)

    def __call__(self, rng: np.random.Generator) -> Parameters:
        given = self.study.draw(rng) if self.kind == "draw" else self.given
        return self.study.generator.complete(given, rng.integers(2**63))

    def identity(self) -> object:
        """What tells it from other truths, and its study from others."""
        example = as_draws(self(np.random.default_rng(0))).elements().astype(np.float32)
        return self.study.identity(), self.words, hashlib.sha256(example.tobytes()).hexdigest()

    @property
    def trusted(self) -> bool:
        """False if the values come from a fit that is not."""
        return self.kind == "prior" or not self.study.fit or self.study.fit.verdict.trusted

    def __str__(self) -> str:
        return self.words

    def _take(self, source: Source | Values) -> None:
        study = self.study
        priors, population, _ = distributions(study.model, study.prepared)
        values = source if isinstance(source, Mapping) else _read(study, source)
        # A table that a simulation wrote has derived quantities too, which must agree.
        sampled = priors | population
        stated = {n: x for n, x in values.items() if base_name(n) not in sampled}
        if isinstance(source, Mapping):
            stated = {}
        kept = {name: x for name, x in values.items() if name not in stated}
        shared, own = given_values(study.model, study.prepared, kept)
        rest = "posterior means" if study.fit else "draws from the prior"
        gaps = {
            f"{rest} for the other shared parameters": priors.keys() - shared.keys(),
            "draws from the population for participants' other parameters": population.keys()
            - own.keys(),
        }
        self.words = ", and ".join([self.words, *(text for text, names in gaps.items() if names)])
        means = _means(study.posterior.shared) if study.fit else {}
        self.given = Parameters(means | shared, {n: np.moveaxis(x, 0, -1) for n, x in own.items()})
        found = without_levels(study.table(self(np.random.default_rng(0))), study.prepared.by)
        found = found.groupby("parameter")["value"]
        for name, value in stated.items():
            if name not in found.groups or not np.allclose(
                found.get_group(name), value, 1e-4, 1e-6
            ):
                raise InputError(
                    f"{name} is not a parameter, or does not follow from the others. Remove its "
                    f"rows. The parameters are {', '.join(sampled)}."
                )


def _means(draws: Values) -> dict[str, np.ndarray]:
    return {name: x.mean(axis=0, dtype=float) for name, x in draws.items()}


def _read(study: Study, source: Source) -> Values:
    """A table of values by name. A row that names no participant holds for all of them."""
    if isinstance(source, str | os.PathLike) and not Path(source).expanduser().exists():
        raise InputError(
            f"truth is {str(source)!r}. Choose from {', '.join(SOURCES)}, or name a file with the "
            "columns parameter and value."
        )
    sheet = open_sheet(source, LAYOUT, "the true values")
    people = study.prepared.participants.assign(level=study.prepared.level)
    keys = [name for name in ("cohort", "participant") if name in sheet]
    table = pd.DataFrame({name: sheet.text(name) for name in keys}, sheet.cells.index)
    table = table.assign(parameter=sheet.ids("parameter"))
    sheet.refuse(table.duplicated(), "parameter", "is given twice. Remove one of its rows.")
    values, table = (
        {},
        without_levels(table.assign(value=sheet.numbers("value")), study.prepared.by),
    )
    for name, rows in table.groupby("parameter", sort=False):
        if len(rows) == 1 and (rows[keys] == "").all(axis=None):
            values[str(name)] = rows["value"].iloc[0]
            continue
        values[str(name)] = each = people.merge(rows, "left", on=[*keys, "level"])[
            "value"
        ].to_numpy()
        if len(rows) != len(people) or np.isnan(each).any():
            sheet.fail(
                f"{name} needs one row with no cohort or participant, or else a row for each of "
                f"the {len(people)} participants, with their cohort and id as in the data."
            )
    return values


def shared_truth(pilot: Study, truth: str | Values | None) -> tuple[Truth, str]:
    """For studies of new participants, from a pilot; and where it comes from, in words."""
    if isinstance(truth, str):
        source = Truth(pilot, one_of("truth", truth, SOURCES))
        return source, str(source)
    if not isinstance(truth, Mapping | None):
        raise InputError("truth must map names to values, as in {'curiosity_mean': 0.1}.")
    priors, stated = distributions(pilot.model, pilot.prepared).priors, dict(truth or {})
    named = {base_name(key) for key in stated}
    if unknown := sorted(named - {*priors}):
        raise InputError(
            f"There is no shared parameter {unknown[0]}. There are {', '.join(priors)}."
        )
    typical = pilot.model.recruiter().typical(pilot.prepared).items() if not pilot.fit else ()
    base = {n: np.broadcast_to(x, priors[n].shape()) for n, x in typical if n in priors}
    if lacking := [] if pilot.fit else sorted({*priors} - {*base} - named):
        raise InputError(f"Give a true value for {', '.join(lacking)} (--value, or truth=).")
    # Elements that are not stated keep their values.
    rest = pilot.table(Truth(pilot, base)(np.random.default_rng(0))).query("person < 0")
    whole_names = {name for name in stated if "[" not in name}
    rest = rest[rest["parameter"].map(base_name).isin(named - whole_names)]
    for name in named - whole_names:  # Or else, if they are parts of a whole, their proportions.
        if priors[name].support is simplex and not priors[name].batch_shape:
            mine, told = rest["parameter"].map(base_name) == name, rest["parameter"].map(stated)
            left = (1 - told[mine].sum()) / max(rest["value"][mine & told.isna()].sum(), 1e-300)
            rest.loc[mine, "value"] *= left
    values = {n: x for n, x in base.items() if n not in named} | dict(
        rest[["parameter", "value"]].to_numpy()
    )
    spread = {
        n: np.broadcast_to(x, priors[n].shape())
        for n, x in stated.items()
        if n in priors and np.ndim(x) == 0
    }
    origin = "the posterior means" if pilot.fit else "typical values"
    given = f"the given {', '.join(sorted(named))}, and otherwise " if stated else ""
    return Truth(pilot, values | stated | spread), given + origin
