"""Every figure, as a function that returns a Matplotlib figure: ``forest(fit).savefig("x.pdf")``.

``result.figures()`` lists those that suit a fit, a check, a comparison or a recovery.
"""

from cogfit.plots.answers import answers_by_participant, answers_by_stimulus, rmsd
from cogfit.plots.checks import by_trial, histograms, missingness, quantile_quantile, residuals
from cogfit.plots.gaze import (
    curves,
    forest,
    information_measures,
    populations,
    predictor_correlations,
)
from cogfit.plots.gcm import (
    attention_by_group,
    category_structure,
    joint_posterior,
    memberships,
    sensitivity_against_attention,
)
from cogfit.plots.inference import advi_paths, traces
from cogfit.plots.steps import elpd_differences, pareto_k, true_against_recovered

__all__ = [
    "advi_paths",
    "answers_by_participant",
    "answers_by_stimulus",
    "attention_by_group",
    "by_trial",
    "category_structure",
    "curves",
    "elpd_differences",
    "forest",
    "histograms",
    "information_measures",
    "joint_posterior",
    "memberships",
    "missingness",
    "pareto_k",
    "populations",
    "predictor_correlations",
    "quantile_quantile",
    "residuals",
    "rmsd",
    "sensitivity_against_attention",
    "traces",
    "true_against_recovered",
]
