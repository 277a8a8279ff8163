"""How far the results lean on the priors, by ArviZ's power scaling (Kallioinen et al. 2024)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax

from cogfit.cores import in_parallel
from cogfit.engine import density
from cogfit.engine.program import Program
from cogfit.engine.tiles import Problem, pack
from cogfit.errors import InputError
from cogfit.model import Distributions, Model, Values
from cogfit.results.fit import Fit, check_fit
from cogfit.step import StepResult
from cogfit.words import base_name
from cogfit.workflow import psis
from cogfit.workflow.study import Study, as_columns

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

POWERS = (0.99, 1.01)
SENSITIVE = 0.05
MOST_DRAWS = 2000
BLOCK = 250
MOST_PEOPLE = 60
NAMED = 6
CONFLICT, WEAK = "prior and data conflict", "the data say little"


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(StepResult):
    """``summary()`` has how much each estimate moves with the ``prior`` and the ``likelihood``."""

    def findings(self) -> list[str]:
        table = self._tables["summary"]
        if not (flagged := table[table["diagnosis"] != ""]).size:
            return [f"None of the {len(table)} estimates examined is sensitive to the priors."]
        sentences = [f"{len(flagged)} of {len(table)} estimates are sensitive to the priors."]
        for diagnosis, advice in [
            (CONFLICT, "The prior may conflict with the data for {}. Refit with a wider one."),
            (WEAK, "The data say little about {}, so the prior matters."),
        ]:
            names = flagged.loc[flagged["diagnosis"] == diagnosis, "parameter"]
            if len(names := names.map(base_name).unique()):
                more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
                sentences.append(advice.format(", ".join(names[:NAMED]) + more))
        return sentences

    def figures(self) -> Sequence[Plot]:
        return []


@Program
def _terms(model: Model, problem: Problem, draws: tuple[Values, Values]) -> Any:
    """Each draw's log prior and likelihood: in all, or if nothing is shared, by participant."""

    def total(distributions: Distributions, values: Values) -> Any:
        return sum((d.log_prob(values[name]).sum() for name, d in distributions.items()), 0.0)

    def one(draw: tuple[Values, Values]) -> Any:
        shared, own = jax.tree.map(lambda x: x.astype(float), draw)
        personal = {**problem.covariates, **own}
        each = density.log_likelihoods(model, problem, shared, personal) * problem.real
        if priors := model.shared(problem.constants):
            return jnp.array([total(priors, shared)]), each.sum(keepdims=True)
        alone = density.each(lambda x: total(model.population({**problem.constants, **x}), x))
        return alone(personal), each

    return jax.lax.map(one, draws)


def prior_sensitivity(fit: Fit) -> Sensitivity:
    """Raise the priors, and then the likelihood, to powers near 1, and see which estimates move.

    It examines the shared parameters; or, where there are none, the first 60 participants' own.
    """
    from arviz_stats.base import array_stats  # Slow to import.

    check_fit(fit)
    study = Study.of(fit)
    if study.draws < psis.MIN_DRAWS:
        raise InputError(f"Power scaling needs at least {psis.MIN_DRAWS} draws. Fit with more.")
    picks = np.linspace(0, study.draws - 1, min(study.draws, MOST_DRAWS)).astype(int)
    problem = pack(fit.model, fit.model.prepare(fit.data, fit.scaling), fit.model.dtype)
    people = np.arange(len(problem.real)) % len(fit.itemised.participants)

    def block(at: np.ndarray) -> Any:
        shared, own = ({name: x[at] for name, x in part.items()} for part in study.posterior)
        return _terms(fit.model, problem, (shared, {n: x[..., people] for n, x in own.items()}))

    blocks = in_parallel(block, np.resize(picks, (-(-len(picks) // BLOCK), BLOCK)))
    terms = np.concatenate(blocks, axis=1)[:, : len(picks)]

    labels = fit.elements.reset_index(drop=True)
    wanted = labels["person"] < (0 if study.posterior.shared else MOST_PEOPLE)
    labels = labels[wanted & (labels["sd"] > 0)]
    values = as_columns(study.posterior.shared or study.posterior.own)[picks]
    found = np.zeros((len(labels), len(terms)))
    for person, rows in labels.reset_index().groupby("person"):
        for k, term in enumerate(terms[:, :, max(int(person), 0)]):
            term = np.nan_to_num(term, neginf=np.median(term), posinf=np.median(term))
            if np.ptp(term) > 1e-4:  # A flat prior is the same under any power.
                lower, upper = (_weights(term, x) for x in POWERS)
                found[rows.index, k] = [
                    array_stats.power_scale_sense(
                        values[None, :, i], lower[None], upper[None], *POWERS
                    )
                    for i in rows["index"]
                ]
    table = labels[["cohort", "participant", "parameter"]].reset_index(drop=True)
    prior, likelihood = found.T
    diagnosis = np.where(prior > SENSITIVE, np.where(likelihood > SENSITIVE, CONFLICT, WEAK), "")
    return Sensitivity(
        {"summary": table.assign(prior=prior, likelihood=likelihood, diagnosis=diagnosis)}
    )


def _weights(term: np.ndarray, power: float) -> np.ndarray:
    from arviz_stats.base import array_stats  # Slow to import.

    try:
        return np.exp(array_stats.power_scale_lw(term, power))
    except ValueError:  # A stuck chain leaves no tail to smooth.
        return softmax((power - 1) * term)
