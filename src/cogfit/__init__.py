"""Exact Bayesian inference, in seconds, for cognitive models of individuals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cogfit.errors import InputError

if TYPE_CHECKING:
    from cogfit.data.audit import audit
    from cogfit.data.choices import read_choices
    from cogfit.data.gaze import read_gaze
    from cogfit.data.trials import read_trials
    from cogfit.examples import demo
    from cogfit.families.gaze import Gaze
    from cogfit.families.gcm import GCM
    from cogfit.families.gcm.transfer import predict
    from cogfit.families.model_file import read_model
    from cogfit.model.family import Family, Parameter
    from cogfit.reporting import report
    from cogfit.results.fit import Fit
    from cogfit.results.fitting import fit
    from cogfit.results.loading import load
    from cogfit.workflow.calibration import calibrate
    from cogfit.workflow.checks import check
    from cogfit.workflow.comparison import compare
    from cogfit.workflow.confusion import recover_models
    from cogfit.workflow.leave_out import loo
    from cogfit.workflow.likelihood import log_likelihood
    from cogfit.workflow.norms import load_norm, norm
    from cogfit.workflow.planning import plan
    from cogfit.workflow.power_scaling import prior_sensitivity
    from cogfit.workflow.prior_table import priors
    from cogfit.workflow.recovery import recover
    from cogfit.workflow.relation import relate
    from cogfit.workflow.reliability import reliability
    from cogfit.workflow.scoring import score
    from cogfit.workflow.simulation import simulate

__all__ = [
    "GCM",
    "Family",
    "Fit",
    "Gaze",
    "InputError",
    "Parameter",
    "audit",
    "calibrate",
    "check",
    "compare",
    "demo",
    "fit",
    "load",
    "load_norm",
    "log_likelihood",
    "loo",
    "norm",
    "plan",
    "predict",
    "prior_sensitivity",
    "priors",
    "read_choices",
    "read_gaze",
    "read_model",
    "read_trials",
    "recover",
    "recover_models",
    "relate",
    "reliability",
    "report",
    "score",
    "simulate",
]

# Each name is imported on first use, so that help and errors do not wait for JAX.
_MODULES = {
    "calibrate": "workflow.calibration",
    "recover_models": "workflow.confusion",
    "plan": "workflow.planning",
    "score": "workflow.scoring",
    "norm": "workflow.norms",
    "load_norm": "workflow.norms",
    "reliability": "workflow.reliability",
    "relate": "workflow.relation",
    "GCM": "families.gcm",
    "Fit": "results.fit",
    "Gaze": "families.gaze",
    "audit": "data.audit",
    "check": "workflow.checks",
    "compare": "workflow.comparison",
    "demo": "examples",
    "fit": "results.fitting",
    "load": "results.loading",
    "log_likelihood": "workflow.likelihood",
    "loo": "workflow.leave_out",
    "read_choices": "data.choices",
    "read_gaze": "data.gaze",
    "recover": "workflow.recovery",
    "report": "reporting",
    "simulate": "workflow.simulation",
    "Family": "model.family",
    "Parameter": "model.family",
    "read_trials": "data.trials",
    "read_model": "families.model_file",
    "priors": "workflow.prior_table",
    "prior_sensitivity": "workflow.power_scaling",
    "predict": "families.gcm.transfer",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("cogfit.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'cogfit' has no attribute {name!r}")
    return getattr(import_module(f"cogfit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
