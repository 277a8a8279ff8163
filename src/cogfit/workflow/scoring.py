"""Score new participants against a fit or its norm, which they do not change."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

import cogfit
from cogfit.data import IDS, Data, require_kind
from cogfit.data.layout import as_list
from cogfit.data.sources import Source
from cogfit.display import html
from cogfit.engine.diagnostics import COLUMNS
from cogfit.engine.given import PERCENTILE, STEPS, GivenSampler, places_in_u
from cogfit.engine.job import Draws, Job
from cogfit.engine.mcmc import MAX_DRAWS, run_until
from cogfit.engine.values import distributions
from cogfit.engine.verdict import FULL, Verdict, judge
from cogfit.errors import InputError
from cogfit.model import Model, Prepared, Values
from cogfit.model.formulas import frozen_levels
from cogfit.progress import Progress, progress_bar, unseen
from cogfit.results.fit import Fit
from cogfit.results.tree import element_names, label_draws, label_elements
from cogfit.settings import one_of, pick_seed, share
from cogfit.step import StepResult
from cogfit.words import base_name, listed, number, spoken
from cogfit.workflow.norms import Norm, load_norm, norm

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

CHAINS = 2
FIRST_DRAWS = 6 * STEPS
NEW = " (new)"
FAR = 5
"""In the SDs of a covariate."""
RANKS = ["percentile", "percentile_lower", "percentile_upper"]


@dataclass(frozen=True, eq=False, repr=False)
class Scores(StepResult):
    """The tables ``participants``, and ``summary`` with the offsets of any new cohorts."""

    norm: Norm
    prepared: Prepared
    posterior: xr.Dataset
    """The draws of the participants' quantities."""
    verdict: Verdict
    interval: float
    seed: int
    notes: Sequence[str]

    @property
    def trusted(self) -> bool:
        """Whether the sampling converged, and that of the fit behind the norm did."""
        return self.verdict.trusted and self.norm.trusted

    def participants(self) -> pd.DataFrame:
        """As ``Fit.participants``, with each one's percentile in the norm's population."""
        return self.table("participants")

    def findings(self) -> list[str]:
        offsets = [
            f"The {spoken(row.parameter)} is {number(row.mean)} ({self.interval * 100:g}% interval "
            f"{number(row.lower)} to {number(row.upper)}), and is kept out of the scores."
            for row in self._tables["summary"].itertuples()
        ]
        return [
            f"{self.norm.model}: {len(self.prepared.participants):,} scored against a norm of "
            f"{self.norm.participants:,}. Seed {self.seed}.",
            *self.notes,
            str(self.verdict).partition(" Next: ")[0],
            *["The fit behind the norm is not to be trusted, so neither are these scores."]
            * (not self.norm.trusted),
            *offsets,
        ]

    def _repr_html_(self) -> str:
        return html([*self.findings(), self.participants()])

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.percentiles]


def score(
    reference: Fit | Norm | str | os.PathLike[str],
    data: Data | Source,
    *,
    cohort: str | None = None,
    offset: bool | Sequence[str] | None = None,
    interval: float | None = None,
    seed: int | None = None,
    progress: bool | Progress = True,
) -> Scores:
    """Score new participants with a fit's scaling, population and uncertainty, without a refit.

    Args:
        reference: A fit with partial pooling, its norm, or the path of either.
        data: From a reader; or a file or a data frame, for which a norm's own stimuli serve.
        cohort: The norm's cohort that they were measured like, if they are not named for it.
        offset: The parameters in which each cohort gets an offset of its own. By default, a cohort
            that the norm does not know gets them in the default gaze model's intercepts. False
            takes such a cohort to be like the norm's on average.
        interval: By default the fit's.
    """
    seed, notes = pick_seed(seed), []
    if isinstance(reference, str | os.PathLike):
        reference = load_norm(reference)
    against = reference if isinstance(reference, Norm) else norm(reference)
    interval = against.interval if interval is None else share("interval", interval)
    if not isinstance(data, Data):
        stimuli = [against.stimuli] if against.kind == "choices" else []
        data = getattr(cogfit, f"read_{against.kind}")(data, *stimuli)
    require_kind(data, against.kind)
    known, names = frozen_levels(against.scaling, "cohort"), data.rows["cohort"].unique().tolist()
    if cohort is not None:
        one_of("cohort", cohort, known)
        if len(names) > 1:
            raise InputError(f"These data have {len(names)} cohorts, so give each its own name.")
        data = data.with_rows(data.rows.assign(cohort=cohort))
        names = [cohort]
    # Unnamed data frames are all cohort1, so that name says nothing of how they were measured.
    fresh = [x for x in names if x not in known or re.fullmatch(r"cohort\d+", x) or offset]
    fresh = [] if cohort is not None or not (offset or against.model.offsets) else fresh
    marked = data.rows["cohort"].replace({name: name + NEW for name in fresh if name in known})
    model, prepared = admitted(against, data.with_rows(data.rows.assign(cohort=marked)))
    cohorts = prepared.participants["cohort"].str.removesuffix(NEW)
    prepared = replace(prepared, participants=prepared.participants.assign(cohort=cohorts))
    if model.offsets and (same := [name for name in names if name not in fresh]):
        notes.append(f"Taken to be measured like the norm's cohort of that name: {listed(same)}.")
    for design in prepared.designs.values():
        for name, (_, z) in zip(design.formula.columns, design.frame.items(), strict=True):
            if z.dtype == float and z.abs().median() > FAR:
                raise InputError(
                    f"Column {name} lies {z.abs().median():.0f} SDs from the norm's mean, where "
                    "the norm says nothing. Check that it is in the norm's units."
                )
    if against.stimuli is not None and not against.stimuli.equals(data.tables["stimuli"]):
        notes.append("These stimuli are not the norm's. Scores compare only if the units are.")

    population = distributions(model, prepared).population
    moved = _moved(model, population, offset) if fresh else []
    new = fresh if moved else []
    if new:
        notes.append(
            f"{listed(new)} is new to the norm, and gets its own offset in {', '.join(moved)}. "
            "Those scores place a participant within their own cohort, and say little if it is "
            f"small. If it was measured just like {' or '.join(known[:5])}, use --cohort."
        )
    members = 1.0 * np.equal.outer(
        np.array(new, object), prepared.participants["cohort"].to_numpy()
    )
    with progress_bar(progress) as show:
        job = Job.begin(model, prepared, seed, CHAINS, show)
        places = places_in_u(population, moved if new else ())
        sampler = GivenSampler(job, against.draws, members, places, ranked=True)
        sampler.warm_up()
        cap = min(MAX_DRAWS // 8, job.room(FIRST_DRAWS))
        run = run_until(sampler, FIRST_DRAWS, cap, interval, FULL)

    posterior = label_draws(run.draws._replace(shared={}), prepared)
    offsets = [f"{name}_offset[{lab}]" for lab in new for name in moved]
    shared = pd.DataFrame({"parameter": offsets, "person": -1, "cohort": "", "participant": ""})
    labels = pd.concat([shared, label_elements(posterior)], ignore_index=True).astype(
        {"parameter": "str"}
    )
    table = labels.join(run.table)
    verdict = judge(table.set_axis(element_names(labels)), 0, CHAINS, run.verdict.draws)
    ranks = Draws({}, {n: run.draws.stats[PERCENTILE + n] for n in run.draws.own}, {}).elements()
    own = table[len(offsets) :].reset_index(drop=True)
    own[RANKS] = np.c_[
        ranks.mean(axis=0), np.quantile(ranks, [0.5 - interval / 2, 0.5 + interval / 2], axis=0).T
    ]
    own.loc[own["parameter"].map(base_name).isin(model.memberships), RANKS] = np.nan
    own = own.sort_values("person", kind="stable", ignore_index=True)
    tables = {
        "summary": table[: len(offsets)][["parameter", *COLUMNS]],
        "participants": own[[*IDS, "parameter", *COLUMNS, *RANKS]],
    }
    notes = [*data.notes, *prepared.sentences, *notes]
    return Scores(tables, against, prepared, posterior, verdict, interval, seed, notes)


def admitted(against: Norm, data: Data) -> tuple[Model, Prepared]:
    """New data as the norm's model sees them."""
    model, data = against.model.admit(data, against.scaling)
    prepared = model.itemise(data, against.scaling)
    for name, labels in against.labels.items():
        for axis, wanted in zip(prepared.axes_of(name), labels, strict=False):
            if [*axis.labels] != wanted:
                raise InputError(
                    f"For {name}, the norm has {', '.join(wanted)}, and these data have "
                    f"{', '.join(axis.labels)}. Give the same, in the same order."
                )
    return model, prepared


def quick_means(against: Norm, model: Model, prepared: Prepared, seed: int) -> np.ndarray:
    """Posterior means from a few hundred draws: (quantity, participant)."""
    job = Job.begin(model, prepared, seed, CHAINS, unseen)
    places = places_in_u(distributions(model, prepared).population, ())
    sampler = GivenSampler(job, against.draws, np.zeros((0, job.people)), places, ranked=False)
    sampler.warm_up()
    return sampler.draw(STEPS).elements().mean(axis=0, dtype=float).reshape(-1, job.people)


def _moved(model: Model, population: Values, offset: object) -> list[str]:
    single = [
        name for name, d in population.items() if not d.shape() and name not in model.memberships
    ]
    if not isinstance(offset, bool | None):
        return [one_of("offset", name, single) for name in dict.fromkeys(as_list("offset", offset))]
    usual = [name for name in model.offsets if name in single]
    if offset and not usual:
        raise InputError(f"Name the parameters that get an offset: any of {', '.join(single)}.")
    if offset is None and {*usual} < {*model.offsets}:
        raise InputError(
            f"An offset needs participants to differ in {min({*model.offsets} - {*usual})}. Name "
            "the norm's cohort that these are like (--cohort), or give --offset none."
        )
    return usual if offset is not False else []
