"""Plan a study: simulate and fit it whole, many times, at each of several sizes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.data.sources import Source
from cogfit.engine.diagnostics import correlation
from cogfit.engine.generate import Parameters
from cogfit.engine.tiles import Shapes, shapes_for
from cogfit.engine.values import distributions
from cogfit.errors import InputError
from cogfit.limits import within
from cogfit.model import Model, Prepared, Values, check_model
from cogfit.model.recruitment import Losses
from cogfit.progress import Progress
from cogfit.results.fit import Fit
from cogfit.results.tree import without_levels
from cogfit.settings import Method, between, one_of, share, whole
from cogfit.words import base_name, number, spoken
from cogfit.workflow.individuals import beyond, covariates_of
from cogfit.workflow.refits import (
    MAX_REPLICATES,
    Replicated,
    refit,
    replicates_table,
    share_error,
    short_run_interval,
    stacked,
)
from cogfit.workflow.reliability import ENOUGH, trials_of
from cogfit.workflow.runner import Checkpoint, Key, Record, Runner
from cogfit.workflow.simulation import simulated, usual_shapes
from cogfit.workflow.study import Study, as_draws
from cogfit.workflow.truth import Truth, shared_truth

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

POWER = 0.8
MOST_SIZES = 100
SIZE = ["participants", "trials"]
MEASURES = ["power", "width", "reliability"]


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Replicated):
    """The tables ``summary``, ``assumed`` (the true values) and ``replicates``."""

    interval: float
    scores: Sequence[str]

    def findings(self) -> list[str]:
        table, sentences = self._tables["summary"], self.opening()
        table = table.iloc[np.argsort(table[SIZE].prod(axis=1), kind="stable")]
        for name, rows in table.dropna(subset="power").groupby("parameter", sort=False):
            truth, null, words = rows["truth"].mean(), rows["null"].iloc[0], spoken(name)
            if np.allclose(rows["truth"], null):
                sentences.append(
                    f"With no true effect in {words}, {rows['power'].mean():.1%} of studies find "
                    f"one. The {self.interval * 100:g}% interval allows {1 - self.interval:.0%}."
                )
            else:
                what = f"Power to tell {words} ({number(truth)}) from {number(null)}"
                sentences.append(_smallest(what, rows, "power", POWER, ".0%"))
        for name, rows in table.dropna(subset="reliability").groupby("parameter", sort=False):
            if name in self.scores or not self.scores:
                what = f"Reliability of {spoken(name)}"
                sentences.append(_smallest(what, rows, "reliability", ENOUGH, ".2f"))
        return sentences

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        drawn = {"power": plots.power_curves, "width": plots.width_curves}
        drawn["reliability"] = plots.reliability_curves
        return [plot for name, plot in drawn.items() if self._tables["summary"][name].notna().any()]


def _smallest(what: str, rows: pd.DataFrame, measure: str, enough: float, form: str) -> str:
    reached = rows[rows[measure] >= enough]
    row = reached.iloc[0] if len(reached) else rows.loc[rows[measure].idxmax()]
    found = (
        f"{row['participants']:,} participants and {row['trials']:,} trials give "
        f"{row[measure]:{form}} (standard error {row[f'{measure}_se']:{form}})"
    )
    verdict = f"first reaches {enough:{form}}" if len(reached) else f"stays under {enough:{form}}"
    return f"{what} {verdict}: {'' if len(reached) else 'at best, '}{found}."


@dataclass(frozen=True)
class _Simulate:
    """A key is the participants, the trials and the replicate, so no size depends on the others."""

    truth: Truth
    losses: Losses
    interval: float
    scaling: Values
    owner: np.ndarray
    names: Sequence[str]
    """Of the participants' quantities."""
    shapes: Mapping[Key, Shapes]

    def identity(self) -> object:
        return "plan", self.truth.identity(), self.losses, self.interval

    def design(self, people: int, trials: int, losses: Losses, rng: np.random.Generator) -> Study:
        pilot = self.truth.study
        data = pilot.model.recruiter().recruit(pilot.data, self.owner, people, trials, losses, rng)
        room = people * min(trials, len(data.tables.get("stimuli", range(trials))))
        return Study(pilot.model, data, pilot.model.itemise(data, self.scaling), None, room)

    def study(self, size: Key, rng: np.random.Generator) -> tuple[Study, Parameters, Prepared]:
        new = self.design(size[0], size[1], self.losses, rng)
        values = new.generator.complete(Parameters(self.truth(rng).shared, {}), rng.integers(2**63))
        return new, values, new.model.prepare(simulated(new, values, rng), self.scaling)

    def shapes_at(self, size: Key) -> Shapes:
        whole = self.design(size[0], size[1], Losses(0, 0), np.random.default_rng(0))
        most = shapes_for(whole.model, whole.model.prepare(whole.data, self.scaling))
        return usual_shapes(lambda rng: self.study(size, rng)[2], most)

    def __call__(self, key: Key, rng: np.random.Generator) -> Record:
        new, truth, prepared = self.study(key[:2], rng)
        draws, facts = refit(
            new.model, prepared, self.shapes[key[:2]], Method("mcmc", False, None), rng
        )
        values, true = draws.elements(), as_draws(truth).elements()[0]
        ends, shared = (
            short_run_interval(values, self.interval),
            sum(map(np.size, truth.shared.values())),
        )
        true_own, means, widths = (
            x[shared:].reshape(-1, key[0]) for x in (true, values.mean(axis=0), ends[1] - ends[0])
        )
        levels = pd.get_dummies(new.prepared.level).to_numpy(float)
        terms = (np.c_[levels, covariates_of(new.model, new.prepared, name)] for name in self.names)
        pairs = (beyond(np.array(pair), x) for *pair, x in zip(true_own, means, terms, strict=True))
        return {
            **facts,
            "truth": true[:shared],
            "lower": ends[0, :shared],
            "upper": ends[1, :shared],
            "width": widths.mean(axis=1),
            "correlation": np.array([correlation(*pair) for pair in pairs]),
            "used": trials_of(prepared).sum() / key[0],
        }


def plan(
    subject: Fit | Model,
    data: Data | Source | None = None,
    *,
    participants: int | Sequence[int],
    trials: int | Sequence[int],
    truth: str | Values | None = None,
    effects: Sequence[str] | Mapping[str, float | None] | None = None,
    missing: float | None = None,
    dropout: float | None = None,
    replicates: int = 100,
    interval: float | None = None,
    seed: int | None = None,
    scheduler: Any = None,
    checkpoint: Checkpoint = None,
    progress: bool | Progress = True,
) -> Plan:
    """Power, interval width and reliability, for each number of participants and of trials.

    Args:
        subject: A fit, whose data are the pilot; or a model.
        data: With a model: a pilot's data; for the GCM, just the stimuli; for gaze, nothing.
        trials: Planned for each participant. Look-aways, dropout and missing data then cost some.
        truth: Shared values by name. The rest are a fit's posterior means, or else typical ones.
            ``"draw"`` takes a posterior draw for each study, and so allows for the fit's own doubt.
        effects: The shared parameters to give the power for; or those with their values under no
            effect, if not zero. By default the formulas' effects, or else the family's main ones.
        missing: The share of trials that are not recorded. By default the pilot's.
        dropout: The chance of leaving after each sequence, or each pass through the stimuli. By
            default the pilot's for gaze, and otherwise none.

    The rest are as for ``recover``.
    """
    runner = Runner(seed, scheduler, checkpoint, progress)
    sizes = list(
        itertools.product(_counts("participants", participants, 3), _counts("trials", trials, 2))
    )
    replicates = whole("replicates", replicates, 2, MAX_REPLICATES // len(sizes))
    whole("The number of sizes", len(sizes), 1, MOST_SIZES)
    within("participants", sizes[-1][0], "The plan", "Plan a smaller study.")
    within("rows", sizes[-1][0] * sizes[-1][1], "The plan", "Plan a smaller study.")
    if not isinstance(subject, Fit | Model):
        check_model(subject)
    if isinstance(subject, Model) and not isinstance(data, Data):
        data = subject.recruiter().pilot(data)
    pilot = Study.of(subject, data)  # type: ignore[arg-type]
    model, recruiter = pilot.model, pilot.model.recruiter()
    if not distributions(model, pilot.prepared).priors:
        raise InputError("New participants need a population to come from. Use partial pooling.")
    interval = pilot.interval if interval is None else share("interval", interval)
    given = zip(Losses._fields, (missing, dropout), recruiter.losses(pilot.data), strict=True)
    losses = Losses(
        *(float(usual) if x is None else between(n, x, 0, 0.99) for n, x, usual in given)
    )
    source, origin = shared_truth(pilot, truth)
    labels = pilot.table(source(np.random.default_rng(0))).query("person <= 0")
    labels = without_levels(labels, pilot.prepared.by)
    nulls = _nulls(
        labels.query("person < 0")["parameter"], effects, recruiter.nulls(pilot.prepared)
    )

    scaling = model.freeze(pilot.data, pilot.prepared)
    owner = recruiter.owners(pilot.data, scaling)
    task = _Simulate(
        source, losses, interval, scaling, owner, [*labels.query("person == 0")["parameter"]], {}
    )
    task = replace(task, shapes={size: task.shapes_at(size) for size in sizes})
    keys = [(*size, index) for size in sizes for index in range(replicates)]
    records, seed = runner.run(task, keys)

    runs = pd.DataFrame([key[:2] for key in keys], columns=SIZE)
    runs = runs.join(replicates_table(records, [key[2] + 1 for key in keys]))
    blocks = [
        _at_one_size([records[i] for i in rows.index], labels, nulls).assign(
            participants=people, trials=count, not_converged=(~rows["converged"]).sum()
        )
        for (people, count), rows in runs.groupby(SIZE)
        if any("error" not in records[i] for i in rows.index)
    ]
    summary = pd.concat(blocks, ignore_index=True)
    summary = summary[[*SIZE, *summary.columns.drop(SIZE)]]
    assumed = pd.DataFrame({"parameter": labels.query("person < 0")["parameter"]})
    assumed["value"] = np.nanmean(stacked(records, "truth"), axis=0)
    heading = (
        f"{model}: {replicates} simulated studies of each size, with the truth from {origin}. "
        f"{losses.missing:.0%} of trials are missing, and {losses.dropout:.0%} of participants "
        f"leave after each {recruiter.round}. Seed {seed}."
    )
    heading += " Each participant is in one level of by." * bool(pilot.prepared.by)
    tables = {"summary": summary, "assumed": assumed, "replicates": runs}
    return Plan(tables, heading, source.trusted, interval, list(model.scores))


def _counts(name: str, values: Any, least: int) -> list[int]:
    found = sorted(
        {whole(name, x, least, 10**7) for x in (values if np.ndim(values) else [values])}
    )
    return found or [whole(name, values, least, 10**7)]


def _nulls(names: pd.Series, effects: Any, usual: Mapping[str, float]) -> pd.Series:
    """For each shared element, its value under no effect; NaN if its power is not asked for."""
    if effects is None:
        effects = usual
    else:
        effects = [effects] if isinstance(effects, str) else effects
        effects = dict(effects) if isinstance(effects, Mapping) else dict.fromkeys(effects)
        for name, null in effects.items():
            one_of("effects", name, dict.fromkeys([*names.map(base_name), *names]))
            null = usual.get(base_name(name), 0) if null is None else null
            effects[name] = between(name, null, -np.inf, np.inf)
    return names.map(effects).fillna(names.map(base_name).map(effects)).astype(float)


def _at_one_size(records: Sequence[Record], labels: pd.DataFrame, nulls: pd.Series) -> pd.DataFrame:
    records = [record for record in records if "error" not in record]
    truth, lower, upper = (stacked(records, name) for name in ("truth", "lower", "upper"))
    null, none = nulls.to_numpy(), np.isclose(truth, nulls)
    found = (lower > null) & (none | (truth > null)) | (upper < null) & (none | (truth < null))
    shared = pd.DataFrame({"truth": truth.mean(axis=0), "null": null, "power": found.mean(axis=0)})
    shared["power_se"] = share_error(shared["power"], len(records))

    def with_error(name: str, values: np.ndarray) -> dict[str, Any]:
        return {name: values.mean(axis=0), f"{name}_se": pd.DataFrame(values).sem().to_numpy()}

    shared = shared.assign(**with_error("width", upper - lower))
    own = pd.DataFrame(
        with_error("width", stacked(records, "width"))
        | with_error("reliability", stacked(records, "correlation"))
    )
    # Squared after the mean is taken, since a small study's own squared correlation is too high.
    r = own["reliability"].clip(lower=0)
    own = own.assign(
        reliability=r**2, reliability_se=own["reliability_se"] * (2 * r + own["reliability_se"])
    )
    table = pd.concat([shared, own], ignore_index=True)
    table.insert(0, "parameter", labels["parameter"].to_numpy())
    table.insert(0, "trials_used", stacked(records, "used").mean())
    return table[table["null"].notna() | (table.index >= len(shared))]
