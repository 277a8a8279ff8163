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
    from cogfit.result import Fit

__all__ = [
    "GCM",
    "Fit",
    "Gaze",
    "InputError",
    "demo",
    "fit",
    "load",
    "log_likelihood",
    "read_choices",
    "read_gaze",
]

# Each name is imported on first use, so that help and errors do not wait for JAX.
_MODULES = {
    "GCM": "families.gcm",
    "Fit": "result",
    "Gaze": "families.gaze",
    "demo": "examples",
    "fit": "fitting",
    "load": "loading",
    "log_likelihood": "likelihood",
    "read_choices": "data.choices",
    "read_gaze": "data.gaze",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'cogfit' has no attribute {name!r}")
    return getattr(import_module(f"cogfit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
