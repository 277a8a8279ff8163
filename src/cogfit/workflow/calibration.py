"""Simulation-based calibration (Talts et al. 2018): is the truth's rank among the draws uniform?

The log likelihood is ranked too, since a sampler that ignores the data passes on every parameter
(Modrak et al. 2023). Uniformity is tested along the ranks' whole ECDF (Sailynoja, Burkner and
Vehtari 2022).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from cogfit.data import Data
from cogfit.engine.density import log_likelihoods
from cogfit.engine.diagnostics import evenly
from cogfit.engine.program import Program
from cogfit.engine.tiles import Problem, Shapes, pack, per_participant
from cogfit.model import Model, Prepared, Values
from cogfit.progress import Progress
from cogfit.results.fit import Fit
from cogfit.results.tree import without_levels
from cogfit.settings import Method, whole
from cogfit.words import listed
from cogfit.workflow import refits
from cogfit.workflow.refits import MAX_REPLICATES, Replicated, method_of, replicates_table, stacked
from cogfit.workflow.runner import Checkpoint, Key, Record, Runner
from cogfit.workflow.simulation import prepared_replicate, shapes_of_replicates
from cogfit.workflow.study import Study, as_draws
from cogfit.workflow.truth import Truth

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

RANKS = 50
"""Among one fewer draws. A refit has twice as many effective ones, so these are as independent."""
FALSE_ALARMS = 0.01
"""The chance that a sound sampler fails, over all quantities together."""
NULL_RUNS = 200_000
LOG_LIKELIHOOD = "log likelihood"
SMALL_STUDY = 200


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Replicated):
    """The tables ``summary``, ``ranks`` and ``replicates``."""

    @property
    def passed(self) -> bool:
        """Whether the ranks of every quantity look uniform."""
        return bool(self._tables["summary"]["passed"].all())

    def findings(self) -> list[str]:
        summary = self._tables["summary"]
        if self.passed:
            verdict = (
                f"Calibration passes: the truth's ranks look uniform for all {len(summary)} "
                "quantities, the log likelihood among them."
            )
            if (count := len(self._tables["replicates"])) < SMALL_STUDY:
                verdict += f" With only {count} replicates, a small fault would not show."
        else:
            failed = summary[~summary["passed"]].sort_values("p_value", kind="stable")
            faults = listed([*failed["parameter"] + " (" + failed["fault"] + ")"], 6)
            verdict = (
                f"Calibration FAILS for {len(failed)} of {len(summary)} quantities: {faults}. "
                "Either the sampler misses the posterior, or the model does not simulate what its "
                f"density says. By chance alone this happens in {FALSE_ALARMS:.0%} of runs."
            )
        return [*self.opening(), verdict]

    def band(self) -> np.ndarray:
        """The least and the most replicates, up to each rank, with which a quantity passes."""
        count, quantities = (
            self._tables["ranks"]["replicate"].nunique(),
            len(self._tables["summary"]),
        )
        allowed = _p_values(_tails(count), count) * quantities > FALSE_ALARMS
        return np.array([allowed.argmax(axis=1), count - allowed[:, ::-1].argmax(axis=1)])

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.rank_histograms, plots.rank_ecdfs]


@dataclass(frozen=True)
class _Rank:
    truth: Truth
    shapes: Shapes
    how: Method

    def identity(self) -> object:
        return "calibrate", self.truth.identity(), self.how

    def __call__(self, key: Key, rng: np.random.Generator) -> Record:
        model = self.truth.study.model
        truth, prepared = prepared_replicate(self.truth.study, self.truth, rng)
        draws, facts = refits.refit(model, prepared, self.shapes, self.how, rng)

        def first_and_thinned(truth: np.ndarray, draws: np.ndarray) -> np.ndarray:
            flat = draws.reshape(-1, *draws.shape[2:])
            kept = flat[evenly(len(flat), RANKS - 1)]
            return np.concatenate([truth[0].astype(flat.dtype), kept])

        shared, own = (
            {name: first_and_thinned(x, found[name]) for name, x in true.items()}
            for true, found in zip(as_draws(truth)[:2], draws[:2], strict=True)
        )
        # Participants' ranks in one replicate depend on each other, so each gives only one's.
        person = key[0] % len(prepared.participants)
        mine = {name: x[..., person] for name, x in own.items()}
        columns = [x.reshape(RANKS, -1) for x in (*shared.values(), *mine.values())]
        values = np.hstack([*columns, _totals(model, prepared, self.shapes, shared, own)[:, None]])
        ties = (values[1:] == values[0]).sum(axis=0)
        return {**facts, "ranks": (values[1:] < values[0]).sum(axis=0) + rng.integers(ties + 1)}


def _totals(
    model: Model, prepared: Prepared, shapes: Shapes, shared: Values, own: Values
) -> np.ndarray:
    padded = {name: per_participant(np.moveaxis(x, -1, 0)) for name, x in own.items()}
    return _log_likelihoods(model, pack(model, prepared, model.dtype, shapes), shared, padded)


@Program
def _log_likelihoods(model: Model, problem: Problem, shared: Values, own: Values) -> jax.Array:
    def total(draw: tuple[Values, Values]) -> jax.Array:
        shared, own = jax.tree.map(lambda x: x.astype(float), draw)
        terms = log_likelihoods(model, problem, shared, {**problem.covariates, **own})
        return terms.sum(where=problem.real)

    return jax.lax.map(total, (shared, own))


def calibrate(
    subject: Fit | Model,
    data: Data | None = None,
    *,
    replicates: int = 500,
    method: str | None = None,
    mean_field: bool | None = None,
    steps: int | None = None,
    seed: int | None = None,
    scheduler: Any = None,
    checkpoint: Checkpoint = None,
    progress: bool | Progress = True,
) -> Calibration:
    """Test the whole computation on a design: draw a truth from the prior, simulate, and refit.

    The arguments are as for ``recover``. Read ``Calibration.passed``.
    """
    study, runner = Study.of(subject, data), Runner(seed, scheduler, checkpoint, progress)
    how, truth = method_of(study.fit, method, mean_field, steps), Truth(study, "prior")
    keys = [(index,) for index in range(whole("replicates", replicates, 10, MAX_REPLICATES))]
    records, seed = runner.run(_Rank(truth, shapes_of_replicates(truth), how), keys)

    labels = study.table(truth(np.random.default_rng(0))).query("person <= 0")
    names = [*without_levels(labels, study.prepared.by)["parameter"], LOG_LIKELIHOOD]
    runs = replicates_table(records)
    ranks = pd.DataFrame(stacked(records, "ranks"), runs["replicate"], names).dropna().astype(int)
    tables = {
        "summary": judge_ranks(ranks),
        "ranks": ranks.rename_axis(columns="parameter").stack().reset_index(name="rank"),
        "replicates": runs,
    }
    heading = f"{study.model}: {replicates} refits by {how}, with the truth from the prior."
    return Calibration(tables, f"{heading} Seed {seed}.", True)


def judge_ranks(ranks: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of ranks. ``p_value`` is that of the column alone."""
    count, below = len(ranks), cumulative_counts(ranks.to_numpy().T)
    p_values = _p_values(_tails(count)[np.arange(RANKS - 1), below].min(axis=1), count)
    centred = (ranks.to_numpy() + 0.5) / RANKS - 0.5
    # Each in its own standard errors.
    shift, spread = (
        centred.mean(axis=0) * 12**0.5,
        (np.square(centred).mean(axis=0) - 1 / 12) * 180**0.5,
    )
    faults = np.where(
        np.abs(shift) > np.abs(spread),
        np.where(shift > 0, "draws too low", "draws too high"),
        np.where(spread > 0, "draws too narrow", "draws too wide"),
    )
    passed = p_values * len(p_values) > FALSE_ALARMS
    table = {"parameter": ranks.columns, "mean_rank": centred.mean(axis=0) + 0.5}
    return pd.DataFrame(table).assign(
        p_value=p_values, passed=passed, fault=np.where(passed, "", faults)
    )


def cumulative_counts(ranks: np.ndarray) -> np.ndarray:
    """For each row of ranks, how many are at most 0, 1 and so on, but for the last."""
    return np.array([np.bincount(row, minlength=RANKS).cumsum()[:-1] for row in ranks])


def _tails(count: int) -> np.ndarray:
    """The chance of a cumulative count at least so far out, by rank and by that count."""
    shares, counts = np.arange(1, RANKS)[:, None] / RANKS, np.arange(count + 1)
    return np.minimum(bdtr(counts, count, shares), bdtrc(counts - 1, count, shares))


@cache
def _null(count: int) -> np.ndarray:
    """The least tail along the ECDF, for many sets of uniform ranks, in order."""
    rng, tails = np.random.default_rng(0), _tails(count)
    sets = (rng.multinomial(count, [1 / RANKS] * RANKS, NULL_RUNS // 10) for _ in range(10))
    least = [tails[np.arange(RANKS - 1), x.cumsum(axis=1)[:, :-1]].min(axis=1) for x in sets]
    return np.sort(np.concatenate(least))


def _p_values(least: np.ndarray, count: int) -> np.ndarray:
    """Beyond what simulation can resolve, Bonferroni's bound is the sharper."""
    simulated = (1 + _null(count).searchsorted(least, "right")) / (1 + NULL_RUNS)
    return np.minimum(simulated, 2 * (RANKS - 1) * least)
