"""The chains of one method: how they start, warm up and advance by a batch.

Each chain has its own generator, so the number of threads changes no draw.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from cogfit.cores import in_parallel
from cogfit.engine.batching import threads
from cogfit.engine.frame import Frame, by_block, evaluate, log_densities, report
from cogfit.engine.job import Draws, Job
from cogfit.engine.jumps import jumps_between
from cogfit.engine.kernels import BATCH, PATH, Chain, Kernel, advance
from cogfit.engine.locate import population_form, prior_form
from cogfit.engine.mixture import first_mixture, fit_mixture, walk
from cogfit.engine.program import on_device
from cogfit.errors import InputError

MAX_MIXTURE_SIZE = 4
MIN_EFFICIENCY = 0.1
OFFERS = 1.4
"""Effective offers from the mixture between one draw and the next."""
BURN_IN = 16
MAX_ROTATION_STEPS = 48
ACROSS_BLOCKS: dict[str, Callable[..., np.ndarray]] = {
    "lp": np.sum,
    "energy": np.sum,
    "acceptance_rate": np.mean,
    "step_size": np.min,
    "n_steps": np.max,
    "diverging": np.any,
    "reached_max_treedepth": np.any,
}


class Sampler(ABC):
    """Chains that are extended a batch at a time."""

    name: str
    batch: int
    patient: bool
    """Whether to sample on when mixing is slow, there being no cheap way to do better."""

    def __init__(self, job: Job, frame: Frame) -> None:
        self.job, self.frame = job, on_device(frame)
        self.rngs = job.rng.spawn(job.chains)
        self.kept: list[list[Draws]] = [[] for _ in range(job.chains)]

    @property
    def modes(self) -> int:
        """How many modes were found before sampling."""
        return len(self.job.landscape.modes)

    @abstractmethod
    def warm_up(self) -> bool:
        """Tune the method. False if it does not suit this posterior."""

    @abstractmethod
    def _next_draws(self, index: int) -> Draws:
        """A chain's next batch."""

    def draw(self, count: int) -> Draws:
        """Extend every chain to ``count`` draws, and return them all."""
        missing = math.ceil(count / self.batch) - len(self.kept[0])
        for batch in self._rounds("Sampling", missing, self._next_draws):
            for kept, part in zip(self.kept, batch, strict=True):
                kept.append(part)
        return Draws.join((batch for kept in self.kept for batch in kept), len(self.kept), count)

    def _rounds[T](self, stage: str, count: int, batch: Callable[[int], T]) -> Iterator[list[T]]:
        for done in range(count):
            self.job.progress(stage, done, count)
            yield in_parallel(batch, range(self.job.chains), threads())


class FrameSampler(Sampler):
    """Chains of positions in the frame."""

    @abstractmethod
    def _advance(self, index: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """A chain's next positions, (draw, size, block), and its statistics, (draw, block)."""

    def _next_draws(self, index: int) -> Draws:
        positions, stats = self._advance(index)
        draws = self.job.name(self.frame, positions.reshape(self.batch, -1))
        real = slice(self.job.people)
        return draws._replace(
            stats={name: ACROSS_BLOCKS[name](x[:, real], axis=1) for name, x in stats.items()}
        )


class MixtureSampler(FrameSampler):
    """Independence sampling, for a few shared parameters alone or a few of each participant's."""

    name = "mixture"
    batch = 250

    def __init__(self, job: Job, effort: int) -> None:
        super().__init__(job, job.landscape.frame.straightened())
        self.effort, self.patient = effort, effort > 1

    @staticmethod
    def suits(frame: Frame) -> bool:
        shared, own = frame.centre.size, len(frame.pull)
        return not (shared and own) and shared + own <= MAX_MIXTURE_SIZE

    def warm_up(self) -> bool:
        if not self.suits(self.frame):
            return False
        self.job.progress("Warming up", 0, 1)
        *modes, wide = (
            mode.shared if self.frame.centre.size else mode.own
            for mode in (*self.job.landscape.modes, self.job.landscape.prior)
        )
        first = first_mixture(modes, wide, self.effort, self.job.rng)
        self.mixture, efficiency = fit_mixture(first, self._densities, self.effort, self.job.rng)
        self.offers = math.ceil(self.effort * OFFERS / max(efficiency, MIN_EFFICIENCY))
        points = np.dstack([modes[i % len(modes)].centre for i in range(self.job.chains)])
        values = self._densities(points)
        self.held = [(points[..., [i]], values[:, [i]]) for i in range(self.job.chains)]
        in_parallel(lambda index: self._walk(index, BURN_IN), range(self.job.chains))
        return True

    def _densities(self, points: np.ndarray) -> np.ndarray:
        count = points.shape[-1]
        positions = np.resize(points.T, (-(-count // BATCH), BATCH, *points.shape[1::-1]))
        of_batch = partial(log_densities, self.job.model, self.job.problem, self.frame)
        values = np.concatenate(in_parallel(of_batch, positions))
        return np.nan_to_num(values[:count].T, nan=-1e300, neginf=-1e300)

    def _walk(self, index: int, draws: int) -> tuple[np.ndarray, ...]:
        start, rng = self.held[index], self.rngs[index]
        points, values, moved = walk(self.mixture, self._densities, start, draws * self.offers, rng)
        self.held[index] = points[..., -1:], values[:, -1:]
        return points, values, moved

    def _advance(self, index: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        points, values, moved = self._walk(index, self.batch)
        kept = slice(self.offers - 1, None, self.offers)
        rates = moved.reshape(len(moved), self.batch, -1).mean(axis=2).T
        never = np.zeros(rates.shape, dtype=bool)
        return points[..., kept].T, {
            "lp": values.T[kept],
            "acceptance_rate": rates,
            "diverging": never,
        }


def _with_hops(frame: Frame, wanted: bool) -> bool:
    """Unasked, only for a few own parameters: with more, too few are taken to repay their cost."""
    return len(frame.pull) > 0 and (wanted or len(frame.pull) <= MAX_MIXTURE_SIZE)


class HamiltonianSampler(FrameSampler):
    """The rotation kernel or NUTS, tuned to an acceptance rate over some batches."""

    batch = BATCH

    def __init__(
        self, job: Job, kernel: Kernel, acceptance: float, warm_up: int, hops: bool = False
    ) -> None:
        frame, modes, _ = job.landscape
        self.jumps = jumps_between(modes) if len(modes) > 1 else None
        super().__init__(job, frame.straightened() if self.jumps else frame)
        self.name, self.acceptance, self.warm_up_batches = kernel, acceptance, warm_up
        self.patient, self.hops = kernel == "nuts", _with_hops(frame, hops)

    def warm_up(self) -> bool:
        if self.jumps and self.name == "rotation":
            return False
        self.chains = [self._start(index) for index in range(self.job.chains)]
        _naming(self.job, self.frame, self.batch)()  # Not to be idle while the kernel compiles.
        window: list[np.ndarray] = []
        batches = self.warm_up_batches
        rounds = self._rounds("Warming up", batches, lambda i: self._advance(i, self.acceptance)[0])
        for batch, positions in enumerate(rounds, 1):
            # All chains share what they have learnt, which steadies a short warm-up.
            step_size = np.exp(np.mean([np.log(chain.step_size) for chain in self.chains], axis=0))
            mass = self.chains[0].inverse_mass
            if self.name == "nuts" and batch > 1:
                window += positions
                if batch in (3, batches // 2, batches - 2):
                    mass, window = np.concatenate(window).var(axis=0) + 1e-6, []
            self.chains = [c._replace(step_size=step_size, inverse_mass=mass) for c in self.chains]
        return self.name == "nuts" or bool(step_size.min() > PATH[0] / MAX_ROTATION_STEPS)

    def _start(self, index: int) -> Chain:
        """Start wider than the posterior, and each chain in a different mode if there are some."""
        rng, modes = self.rngs[index], self.job.landscape.modes
        shared, own = modes[index % len(modes)]
        y, z = 2 * rng.normal(size=shared.centre.shape), rng.normal(size=own.centre.shape)
        for spread in (1, 0.3, 0.1, 0):
            x = np.append(shared.point(spread * y), own.point(spread * z).T)
            *terms, gradient = evaluate(self.job.model, self.job.problem, self.frame, x)
            value = by_block(self.frame, *terms)
            if np.isfinite(value.sum() + gradient.sum()):
                blocks = x.reshape(-1, len(value))
                return Chain(blocks, value, np.ones_like(blocks), np.full(len(value), 0.3))
        raise InputError("The model's density has no finite gradient near the posterior.")

    def _advance(self, index: int, acceptance: float = 0) -> tuple[np.ndarray, Any]:
        self.chains[index], positions, stats = advance(
            self.job.model,
            self.job.problem,
            self.frame,
            self.jumps,
            self.chains[index],
            self.rngs[index].integers(2**63),
            np.float64(acceptance),
            kernel=self.name,
            hops=self.hops,
        )
        return positions, stats._asdict()


def likely_programs(job: Job) -> list[Callable[[], object]]:
    """Calls that compile what the first method to suit will run, if there is just one mode."""
    g, sd = prior_form(job.model, job.problem.constants)
    frame = Frame.uninformed(g, sd, population_form(job.model, job.problem, g).mean.T)
    fixed, x = (job.model, job.problem, frame), np.zeros(g.size + frame.pull.size)
    ones = by_block(frame, 1.0, np.ones(len(job.problem.real)))
    blocks, batch = x.reshape(-1, len(ones)), HamiltonianSampler.batch
    arguments = None, Chain(blocks, ones, blocks, ones), np.int64(0), np.float64(0)
    sampling = partial(
        advance.compiled, *fixed, *arguments, kernel="rotation", hops=_with_hops(frame, False)
    )
    if MixtureSampler.suits(frame):
        sampling = partial(log_densities.compiled, *fixed, np.stack([blocks] * BATCH))
        batch = MixtureSampler.batch
    return [sampling, _naming(job, frame, batch)]


def _naming(job: Job, frame: Frame, batch: int) -> Callable[[], object]:
    positions = np.broadcast_to(0.0, (batch, frame.centre.size + frame.pull.size))
    return partial(report.compiled, job.model, job.problem, frame, positions)
