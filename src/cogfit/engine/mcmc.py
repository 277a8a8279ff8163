"""Run chains until their draws can be trusted, moving to sturdier methods where they cannot."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.diagnostics import summarise
from cogfit.engine.locate import count_parameters
from cogfit.engine.modes import search
from cogfit.engine.samplers import Draws, HamiltonianSampler, Job, MixtureSampler, Sampler
from cogfit.engine.tiles import pack
from cogfit.errors import InputError
from cogfit.model import Model, Prepared
from cogfit.progress import Progress
from cogfit.verdict import MIN_ESS, Verdict, judge

FIRST_DRAWS = 4000
"""Over all chains, before the first look at the diagnostics."""
MAX_DRAWS = 64_000
"""Over all chains. Sampling is not prolonged beyond this."""
MAX_GRADIENTS = 10**6
"""Nor is it once a method has used this many."""
MAX_VALUES = 5 * 10**8
"""Draws times free parameters."""
POOR_MIXING = 0.05
"""An effective share of the draws."""

LADDER: tuple[Callable[[Job], Sampler], ...] = (
    partial(MixtureSampler, effort=1),
    partial(MixtureSampler, effort=4),
    partial(HamiltonianSampler, kernel="rotation", acceptance=0.94, warm_up=2),
    partial(HamiltonianSampler, kernel="rotation", acceptance=0.99, warm_up=3),
    partial(HamiltonianSampler, kernel="nuts", acceptance=0.9, warm_up=12),
    partial(HamiltonianSampler, kernel="nuts", acceptance=0.99, warm_up=12),
)


class Run(NamedTuple):
    """The draws, a row of diagnostics for each element (shared, then own), and how they came."""

    draws: Draws
    table: pd.DataFrame
    verdict: Verdict
    kernel: str
    modes: int

    @property
    def slow(self) -> bool:
        """Whether it has not converged, and mixes so poorly that another method may do better."""
        verdict = self.verdict
        return not verdict.converged and verdict.ess < POOR_MIXING * verdict.chains * verdict.draws

    @property
    def merit(self) -> tuple[bool, bool, float]:
        return self.verdict.trusted, not self.verdict.divergences, self.verdict.ess

    @property
    def costly(self) -> bool:
        return bool(np.sum(self.draws.stats.get("n_steps", 0)) > MAX_GRADIENTS)


def sample(
    model: Model,
    prepared: Prepared,
    *,
    seed: int,
    chains: int,
    draws: int | None,
    interval: float,
    progress: Progress,
) -> Run:
    """Draw from the posterior: ``draws`` per chain, or as many as a clean verdict takes."""
    progress("Locating the posterior", 0, 1)
    first = draws or math.ceil(FIRST_DRAWS / chains)
    problem, rng = pack(model, prepared, model.dtype), np.random.default_rng(seed)
    size = count_parameters(model, problem)
    if (room := MAX_VALUES // size // chains) < first:
        raise InputError(
            f"{chains} chains of {first:,} draws of {size:,} parameters would pass the limit of "
            f"{MAX_VALUES:,} values. Ask for at most {room:,} draws, or fit fewer participants."
        )
    cap = draws or min(MAX_DRAWS // chains, room)
    landscape = search(model, problem, rng)

    best: list[Run] = []
    job = Job(model, problem, landscape, chains, rng, progress)
    for method in LADDER:
        if (sampler := method(job)).warm_up():
            run = _run(sampler, first, cap, interval)
            best = [max([*best, run], key=lambda run: run.merit)]
            if run.costly or not (run.slow or run.verdict.divergences):
                break
    return best[0]


def _run(sampler: Sampler, wanted: int, cap: int, interval: float) -> Run:
    """Sample until the diagnostics pass, or there is no point in going on."""
    job = sampler.job
    while True:
        draws = sampler.draw(wanted)
        job.progress("Checking convergence", 0, 1)
        table = summarise([*draws.shared.values(), *draws.own.values()], interval)
        verdict = judge(table, int(draws.stats["diverging"].sum()), job.chains, wanted)
        run = Run(draws, table, verdict, sampler.name, len(job.landscape.modes))
        hopeless = verdict.divergences or run.costly or (run.slow and not sampler.patient)
        if verdict.converged or hopeless or wanted >= cap:
            return run
        growth = np.clip(1.25 * MIN_ESS / max(verdict.ess, 1), 2, 4)
        wanted = min(math.ceil(wanted * growth / sampler.batch) * sampler.batch, cap)
