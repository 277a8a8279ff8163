"""Run chains until their draws can be trusted, moving to sturdier methods where they cannot."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.cores import meanwhile
from cogfit.engine.diagnostics import summarise
from cogfit.engine.ensemble import EnsembleSampler
from cogfit.engine.job import Draws, Job
from cogfit.engine.samplers import HamiltonianSampler, MixtureSampler, Sampler, likely_programs
from cogfit.engine.verdict import FULL, Standard, Verdict, judge

MAX_DRAWS = 64_000
"""Over all chains. Sampling is not prolonged beyond this."""
MAX_GRADIENTS = 10**6
"""Nor is it once a method has used this many."""
POOR_MIXING = 0.05
"""An effective share of the draws."""

LADDER: tuple[Callable[[Job], Sampler], ...] = (
    partial(MixtureSampler, effort=1),
    partial(MixtureSampler, effort=4),
    partial(HamiltonianSampler, kernel="rotation", acceptance=0.94, warm_up=2),
    partial(HamiltonianSampler, kernel="rotation", acceptance=0.99, warm_up=3, hops=True),
    partial(HamiltonianSampler, kernel="nuts", acceptance=0.9, warm_up=12, hops=True),
    partial(HamiltonianSampler, kernel="nuts", acceptance=0.99, warm_up=12, hops=True),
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


def sample(job: Job, draws: int | None, interval: float, standard: Standard = FULL) -> Run:
    """Draw from the posterior: ``draws`` per chain, or as many as meeting the standard takes."""
    first = draws or math.ceil(standard.first_draws / job.chains)
    room = job.room(first)
    cap = draws or min(MAX_DRAWS // job.chains, room)
    best: list[Run] = []
    with meanwhile([] if job.model.mixed else likely_programs(job)):
        for method in [EnsembleSampler] if job.model.mixed else LADDER:
            if (sampler := method(job)).warm_up():
                run = run_until(sampler, first, cap, interval, standard)
                best = [max([*best, run], key=lambda run: run.merit)]
                if run.costly or not (run.slow or run.verdict.divergences):
                    break
    return best[0]


def run_until(sampler: Sampler, wanted: int, cap: int, interval: float, standard: Standard) -> Run:
    """Sample until the diagnostics pass, or there is no point in going on."""
    job = sampler.job
    while True:
        draws = sampler.draw(wanted)
        job.progress("Checking convergence", 0, 1)
        table = summarise(draws.arrays, interval)
        verdict = judge(table, int(draws.stats["diverging"].sum()), job.chains, wanted, standard)
        run = Run(draws, table, verdict, sampler.name, sampler.modes)
        hopeless = verdict.divergences or run.costly or (run.slow and not sampler.patient)
        if verdict.converged or hopeless or wanted >= cap:
            return run
        growth = np.clip(1.25 * standard.ess / max(verdict.ess, 1), 2, 4)
        wanted = min(math.ceil(wanted * growth / sampler.batch) * sampler.batch, cap)
