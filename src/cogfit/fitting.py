"""Fit a model to data."""

import secrets
from numbers import Integral, Real

from cogfit.data import Data
from cogfit.engine.mcmc import sample
from cogfit.errors import InputError
from cogfit.model import Model
from cogfit.progress import Progress, progress_bar
from cogfit.result import Fit
from cogfit.tree import build_tree


def fit(
    model: Model,
    data: Data,
    *,
    seed: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    interval: float = 0.89,
    progress: bool | Progress = True,
) -> Fit:
    """Draw from a model's posterior by MCMC. Read ``Fit.verdict`` before the results.

    Args:
        model: Such as ``GCM.preset("individual")``.
        data: From ``read_choices`` or ``read_gaze``.
        seed: The same seed gives the same draws. By default one is picked, and kept in the fit.
        chains: They run in parallel, as far as there are cores.
        draws: Per chain. By default, sampling goes on until the diagnostics pass or reach a cap.
        interval: The probability within each highest-density interval.
        progress: Show a bar if there is a terminal or a notebook; or a function to call with the
            stage, the work done and its total.
    """
    check_model(model)
    seed = secrets.randbelow(2**31) if seed is None else _whole("seed", seed, 0, 2**63 - 1)
    chains = _whole("chains", chains, 1, 64)
    draws = None if draws is None else _whole("draws", draws, 4, 10**6)
    if not (isinstance(interval, Real) and 0 < interval < 1):
        raise InputError(f"interval is {interval!r}. Give a share between 0 and 1, such as 0.89.")
    prepared = model.prepare(data)
    with progress_bar(progress) as show:
        run = sample(
            model, prepared, seed=seed, chains=chains, draws=draws, interval=interval, progress=show
        )
    return Fit(model, data, build_tree(model, data, prepared, run, seed, interval), run.table)


def check_model(model: object) -> None:
    """Refuse what is not a model."""
    if not isinstance(model, Model):
        raise InputError("The first argument must be a model, such as GCM.preset('individual').")


def _whole(name: str, value: int, least: int, most: int) -> int:
    if not (isinstance(value, Integral) and least <= value <= most):
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} to {most:,}.")
    return int(value)
