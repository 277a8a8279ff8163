"""Exact Bayesian inference, in seconds, for cognitive models of individuals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cogfit.errors import InputError

if TYPE_CHECKING:
    from cogfit.data.choices import read_choices
    from cogfit.data.gaze import read_gaze
    from cogfit.examples import demo
    from cogfit.families.gaze import Gaze
    from cogfit.families.gcm import GCM
    from cogfit.fitting import fit
    from cogfit.likelihood import log_likelihood
    from cogfit.loading import load
    from cogfit.reporting import report
    from cogfit.result import Fit
    from cogfit.workflow.checks import check
    from cogfit.workflow.comparison import compare
    from cogfit.workflow.leave_out import loo
    from cogfit.workflow.recovery import recover
    from cogfit.workflow.simulation import simulate

__all__ = [
    "GCM",
    "Fit",
    "Gaze",
    "InputError",
    "check",
    "compare",
    "demo",
    "fit",
    "load",
    "log_likelihood",
    "loo",
    "read_choices",
    "read_gaze",
    "recover",
    "report",
    "simulate",
]

# Each name is imported on first use, so that help and errors do not wait for JAX.
_MODULES = {
    "GCM": "families.gcm",
    "Fit": "result",
    "Gaze": "families.gaze",
    "check": "workflow.checks",
    "compare": "workflow.comparison",
    "demo": "examples",
    "fit": "fitting",
    "load": "loading",
    "log_likelihood": "likelihood",
    "loo": "workflow.leave_out",
    "read_choices": "data.choices",
    "read_gaze": "data.gaze",
    "recover": "workflow.recovery",
    "report": "reporting",
    "simulate": "workflow.simulation",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("cogfit.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'cogfit' has no attribute {name!r}")
    return getattr(import_module(f"cogfit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
