"""Fit a model to data."""

from cogfit.data import Data
from cogfit.engine.job import Job
from cogfit.engine.mcmc import Run, sample
from cogfit.engine.variational import ApproximateRun, fit_by_advi
from cogfit.model import Model, check_model
from cogfit.progress import Progress, progress_bar
from cogfit.results.fit import Fit
from cogfit.results.tree import build_tree
from cogfit.settings import INTERVAL, Method, pick_seed, share, whole


def fit(
    model: Model,
    data: Data,
    *,
    method: str = "mcmc",
    seed: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    interval: float = INTERVAL,
    mean_field: bool = False,
    steps: int | None = None,
    progress: bool | Progress = True,
) -> Fit:
    """Draw from a model's posterior. Read ``Fit.verdict`` before the results.

    Args:
        model: Such as ``GCM()`` or ``Gaze.preset("poli2024")``.
        data: From ``read_choices``, ``read_gaze`` or ``simulate``.
        method: ``"mcmc"`` is exact. ``"advi"`` is an approximation, whose verdict measures it.
        seed: The same seed gives the same draws. By default one is picked, and kept in the fit.
        chains: They run in parallel, as far as there are cores.
        draws: Per chain. By default, MCMC goes on until the diagnostics pass or reach a cap.
        interval: The probability within each highest-density interval.
        mean_field: Make ADVI the classic one, which takes all parameters for independent.
        steps: Make ADVI take exactly so many steps. By default it stops when it has converged.
        progress: Show a bar if there is a terminal or a notebook; or a function to call with the
            stage, the work done and its total.
    """
    check_model(model)
    how, seed = Method(method, bool(mean_field), steps), pick_seed(seed)
    chains, interval = whole("chains", chains, 1, 64), share("interval", interval)
    draws = None if draws is None else whole("draws", draws, 4, 10**6)
    model = model.settle(data)
    prepared = model.prepare(data)
    with progress_bar(progress) as show:
        job = Job.begin(model, prepared, seed, chains, show)
        run: Run | ApproximateRun = (
            fit_by_advi(job, draws, interval, how.mean_field, how.steps)
            if how.name == "advi"
            else sample(job, draws, interval)
        )
    return Fit(model, data, build_tree(model, data, prepared, run, seed, interval), run.table)
