"""Run chains until their draws can be trusted, moving to sturdier kernels where they cannot."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from cogfit.cores import available_cores
from cogfit.diagnostics import summarise
from cogfit.engine.frame import Frame, by_block, evaluate, report
from cogfit.engine.kernels import BATCH, MAX_STEPS, PATH, Chain, Kernel, Stats, advance
from cogfit.engine.modes import Modes, search
from cogfit.engine.tiles import Problem, pack
from cogfit.errors import InputError
from cogfit.model import Model, Prepared
from cogfit.progress import Progress
from cogfit.verdict import MIN_ESS, judge

FIRST_DRAWS = 4000
"""Over all chains, before the first look at the diagnostics."""
MAX_DRAWS = 64_000
"""Over all chains."""
MAX_BYTES = 4 * 2**30
"""Sampling is not prolonged once the draws would outgrow this."""
POOR_MIXING = 0.05
"""The effective share of draws below which a kernel gives way to the next."""


class Method(NamedTuple):
    """A kernel, its target acceptance rate, and the number of batches that warm it up."""

    kernel: Kernel
    acceptance: float
    warm_up: int


LADDER = (
    Method("rotation", 0.89, 2),
    Method("rotation", 0.98, 3),
    Method("nuts", 0.9, 12),
    Method("nuts", 0.99, 12),
)


class Draws(NamedTuple):
    """Arrays shaped (chain, draw, ...). Those in ``own`` end in the participant."""

    shared: dict[str, np.ndarray]
    own: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]


class Run(NamedTuple):
    """The draws, a row of diagnostics for each element (shared, then own), and how they came."""

    draws: Draws
    table: pd.DataFrame
    method: Method
    modes: int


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
    problem = pack(model, prepared, model.dtype)
    rng = np.random.default_rng(seed)
    frame, modes = search(model, problem, rng)
    methods = [method for method in LADDER if modes is None or method.kernel == "nuts"]

    with ThreadPoolExecutor(min(chains, available_cores())) as pool:
        for method in methods:
            last = method == methods[-1]
            sampler = Sampler(
                model, problem, frame, modes, method, rng.spawn(chains), pool, progress
            )
            if not sampler.warm_up():
                continue
            wanted = draws or math.ceil(FIRST_DRAWS / chains)
            while True:
                result = sampler.draw(wanted)
                progress("Checking convergence", 0, 1)
                quantities = [*result.shared.values(), *result.own.values()]
                table = summarise(quantities, interval)
                verdict = judge(table, int(result.stats["diverging"].sum()), chains, wanted)
                run = Run(result, table, method, len(modes.shared_centre) if modes else 1)
                slow = method.kernel == "rotation" and verdict.ess < POOR_MIXING * chains * wanted
                if (verdict.divergences or slow) and not last:
                    break
                per_draw = sum(array[0, 0].nbytes for array in quantities)
                cap = min(MAX_DRAWS, MAX_BYTES // per_draw) // chains
                if draws or verdict.converged or verdict.divergences or wanted >= cap:
                    return run
                growth = np.clip(1.25 * MIN_ESS / max(verdict.ess, 1), 2, 4)
                wanted = min(math.ceil(wanted * growth / BATCH) * BATCH, cap)
    return run


class Sampler:
    """The chains of one method. Each has its own generator, so threads change no draw."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        frame: Frame,
        modes: Modes | None,
        method: Method,
        rngs: list[np.random.Generator],
        pool: Executor,
        progress: Progress,
    ) -> None:
        self.model, self.problem, self.frame, self.modes = model, problem, frame, modes
        self.method, self.rngs, self.pool, self.progress = method, rngs, pool, progress
        self.people = int(np.asarray(problem.real).sum())
        self.chains = [self._start(index) for index in range(len(rngs))]
        self.kept: list[list[Draws]] = [[] for _ in rngs]

    def warm_up(self) -> bool:
        """Adapt the step, and for NUTS the mass. False if paths would need too many steps."""
        window: list[np.ndarray] = []
        batches = self.method.warm_up
        for batch, positions in enumerate(self._rounds("Warming up", batches, self._adapt), 1):
            window = [*window, *positions] if batch > 1 else []
            # All chains share what they have learnt, which steadies a short warm-up.
            step_size = np.exp(np.mean([np.log(chain.step_size) for chain in self.chains], axis=0))
            mass = self.chains[0].inverse_mass
            if self.method.kernel == "nuts" and batch in (3, batches // 2, batches - 2):
                mass, window = np.mean([w.var(axis=0) for w in window], axis=0) + 1e-6, []
            self.chains = [c._replace(step_size=step_size, inverse_mass=mass) for c in self.chains]
        return self.method.kernel == "nuts" or bool(step_size.min() > PATH[0] / MAX_STEPS)

    def draw(self, count: int) -> Draws:
        """Extend every chain to ``count`` draws, and return them all."""
        missing = math.ceil(count / BATCH) - len(self.kept[0])
        for batch in self._rounds("Sampling", missing, self._keep):
            for kept, part in zip(self.kept, batch, strict=True):
                kept.append(part)

        def join(*batches: np.ndarray) -> np.ndarray:
            whole = np.concatenate(batches)
            return whole.reshape(len(self.kept), -1, *whole.shape[1:])[:, :count]

        return jax.tree.map(join, *(batch for kept in self.kept for batch in kept))

    def _rounds[T](self, stage: str, count: int, batch: Callable[[int], T]) -> Iterator[list[T]]:
        for done in range(count):
            self.progress(stage, done, count)
            yield list(self.pool.map(batch, range(len(self.chains))))

    def _start(self, index: int) -> Chain:
        """Start wider than the posterior, and each chain in a different mode if there are some."""
        rng, frame = self.rngs[index], self.frame
        y, z = 2 * rng.normal(size=frame.centre.shape), rng.normal(size=frame.pull.shape)
        centre = np.zeros(y.size + z.size)
        if self.modes:
            mode = Modes(*(leaf[index % len(leaf)] for leaf in self.modes))
            y, z = mode.shared_root @ y, np.einsum("abn,bn->an", mode.own_root, z)
            centre = np.append(mode.shared_centre, mode.own_centre)
        for spread in (1, 0.3, 0.1, 0):
            x = centre + spread * np.append(y, z)
            shared, own, gradient = evaluate(self.model, self.problem, frame, x)
            if np.isfinite(shared + own.sum() + gradient.sum()):
                break
        else:
            raise InputError("The model's density has no finite gradient near the posterior.")
        value = by_block(frame, shared, own)
        x = x.reshape(-1, len(value))
        return Chain(x, value, np.ones_like(x), np.full(len(value), 0.3))

    def _advance(self, index: int, acceptance: float) -> tuple[np.ndarray, Stats]:
        self.chains[index], positions, stats = advance(
            self.model,
            self.problem,
            self.frame,
            self.modes,
            self.chains[index],
            self.rngs[index].integers(2**63),
            np.float64(acceptance),
            kernel=self.method.kernel,
        )
        return positions, stats

    def _adapt(self, index: int) -> np.ndarray:
        return self._advance(index, self.method.acceptance)[0]

    def _keep(self, index: int) -> Draws:
        positions, stats = self._advance(index, 0)
        shared, own = report(self.model, self.problem, self.frame, positions.reshape(BATCH, -1))
        real = Stats(*(values[:, : self.people] for values in stats))
        across = Stats(np.sum, np.sum, np.mean, np.min, np.max, np.any, np.any)
        return Draws(
            shared,
            type(own)((name, values[..., : self.people]) for name, values in own.items()),
            {name: f(v, axis=1) for name, f, v in zip(Stats._fields, across, real, strict=True)},
        )
