"""Every figure, as a function that returns a Matplotlib figure: ``forest(fit).savefig("x.pdf")``.

``result.figures()`` lists those that suit a fit, or the result of any step.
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
from cogfit.plots.individuals import outside_measure, percentiles, reliabilities
from cogfit.plots.inference import advi_paths, traces
from cogfit.plots.steps import elpd_differences, pareto_k, true_against_recovered
from cogfit.plots.studies import (
    confusion_matrix,
    power_curves,
    rank_ecdfs,
    rank_histograms,
    reliability_curves,
    width_curves,
)

__all__ = [
    "advi_paths",
    "answers_by_participant",
    "answers_by_stimulus",
    "attention_by_group",
    "by_trial",
    "category_structure",
    "confusion_matrix",
    "curves",
    "elpd_differences",
    "forest",
    "histograms",
    "information_measures",
    "joint_posterior",
    "memberships",
    "missingness",
    "outside_measure",
    "pareto_k",
    "percentiles",
    "populations",
    "power_curves",
    "predictor_correlations",
    "quantile_quantile",
    "rank_ecdfs",
    "rank_histograms",
    "reliabilities",
    "reliability_curves",
    "residuals",
    "rmsd",
    "sensitivity_against_attention",
    "traces",
    "true_against_recovered",
    "width_curves",
]
