"""Search for the posterior's modes, from scattered starts."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import ndtri

from cogfit.cores import OneBlasThread
from cogfit.engine.frame import Frame, evaluate
from cogfit.engine.locate import (
    Approximation,
    Normals,
    independent,
    participants_given,
    population_form,
    prior_form,
    refine,
)
from cogfit.engine.program import on_device
from cogfit.engine.tiles import Problem
from cogfit.errors import InputError
from cogfit.model import Model

SAME_MODE = 2.0
"""Centres within this many SDs of each other belong to one mode."""
NEGLIGIBLE = 12.0
"""A mode whose log mass is this far below the best is left out."""
VALLEY = 0.5
"""The dip in log density between two centres that makes them separate modes."""
LEVEL = 0.1
"""The gradient at which a climb ends."""
APPROACH_STEPS = 40
CLIMB_STEPS = 200

type Start = tuple[np.ndarray, np.ndarray]


class Mode(NamedTuple):
    """Normals around a mode, in the coordinates of the main frame without its skews."""

    shared: Normals
    own: Normals


class Landscape(NamedTuple):
    """The frame of the heaviest mode; all modes that matter, that one first; and the prior."""

    frame: Frame
    modes: list[Mode]
    prior: Mode


@OneBlasThread()
@np.errstate(all="ignore")  # Far starts overflow, which every step allows for.
def search(model: Model, problem: Problem, rng: np.random.Generator) -> Landscape:
    """Fit a frame from the middle of the prior, and wherever a climb from elsewhere ends anew."""
    g_mean, g_sd = prior_form(model, problem.constants)
    u_mean, u_sd, _ = population_form(model, problem, g_mean)
    count = 4 if len(g_mean) + u_mean.shape[1] > 10 else 8  # Fewer where each costs more.
    g_offsets, u_offsets = _scatter(rng, count, g_mean.shape), _scatter(rng, count, u_mean.shape)
    found: list[Approximation] = []
    climber = None
    for g, offsets in [(g_mean, 0), *zip(g_mean + g_sd * g_offsets, u_offsets, strict=True)]:
        mean, sd, _ = population_form(model, problem, g)
        with suppress(np.linalg.LinAlgError):
            start = g, mean + offsets * sd
            elsewhere = climber.new_top(*start) if climber else _approach(model, problem, *start)
            for new in _refined(model, problem, *elsewhere) if elsewhere else ():
                if not any(_same(known, new, np.asarray(problem.real)) for known in found):
                    found.append(new)
                if not climber or new.log_mass > climber.known.log_mass + NEGLIGIBLE:
                    climber = Climber(model, problem, new)
    if not found:
        raise InputError(
            "The data are impossible under this model at every starting point. Check that each "
            "outcome lies within the range of its distribution."
        )

    main, *others = sorted(found, key=lambda known: -known.log_mass)
    heaviest, *rest = (_in_frame(model, problem, main, a.shared, a.own) for a in (main, *others))
    kept = [mode for mode in rest if _matters(model, problem, main.frame.straightened(), mode)]
    prior = independent(g_mean[None], g_sd[None]), independent(u_mean, u_sd)
    return Landscape(main.frame, [heaviest, *kept], _in_frame(model, problem, main, *prior))


def _refined(model: Model, problem: Problem, g: np.ndarray, u: np.ndarray) -> list[Approximation]:
    """The approximation from a start, or none if it leads where the numbers overflow."""
    try:
        found = refine(model, problem, g, u)
    except np.linalg.LinAlgError:
        return []
    return [found] if np.isfinite(found.log_mass) else []


def _approach(model: Model, problem: Problem, g: np.ndarray, u: np.ndarray) -> Start:
    """A start that is nearer the data, since Newton's method is easily lost far from them.

    It climbs with participants in the population's SDs, so that no SD is drawn to zero.
    """
    if not len(g):
        return g, u
    frame = Frame.uninformed(g, sd := prior_form(model, problem.constants)[1], u.T)
    before = population_form(model, problem, g)
    x = np.append(0 * g, Normals(before.mean, before.root, u).standardise(u).T)
    x = _climb(model, problem, on_device(frame), x, APPROACH_STEPS).x
    g = g + sd * x[: len(g)]
    after = population_form(model, problem, g)
    return g, Normals(after.mean, after.root, u).point(x[len(g) :].reshape(u.T.shape).T)


def _climb(
    model: Model,
    problem: Problem,
    frame: Frame,
    x: np.ndarray,
    steps: int,
    arrived: Callable[[np.ndarray], bool] = lambda _: False,
) -> OptimizeResult:
    """By L-BFGS. It gives up when a step overflows, but can begin again from there."""

    def depth(x: np.ndarray) -> tuple[float, np.ndarray]:
        shared, own, gradient = evaluate(model, problem, frame, x)
        value = -(shared + own.sum())
        return (value, -gradient) if np.isfinite(value + gradient.sum()) else (1e30, 0 * x)

    def stop(x: np.ndarray) -> None:
        if arrived(x):
            raise StopIteration

    for _ in range(4):
        options = {"maxiter": steps, "ftol": 0, "gtol": LEVEL}
        result = minimize(depth, x, jac=True, method="L-BFGS-B", callback=stop, options=options)
        x, steps = result.x, steps - result.nit
        if arrived(x) or np.abs(result.jac).max() < LEVEL or steps <= 0 or not result.nit:
            break
    return result


class Climber:
    """Goes uphill in a known mode's frame, at a small part of the cost of fitting a new frame."""

    def __init__(self, model: Model, problem: Problem, known: Approximation) -> None:
        self.model, self.problem, self.known = model, problem, known
        self.frame = on_device(known.frame.straightened())
        self.tops: list[np.ndarray] = []
        self.tops.append(self._from(known.frame.centre, known.own.centre).x)

    def new_top(self, g: np.ndarray, u: np.ndarray) -> Start | None:
        """The top above a start, unless an earlier climb ended there."""
        result = self._from(g, u)
        level = result.fun < 1e30 and np.abs(result.jac).max() < 10 * LEVEL
        if not (level or self._arrived(result.x)):  # Too far out for this frame to be of help.
            g, u = _approach(self.model, self.problem, g, u)
            result = self._from(g, u)
        if self._arrived(x := result.x):
            return None
        self.tops.append(x)
        if result.fun >= 1e30:
            return g, u
        g = self.known.shared.point(x[None, : len(g)])[0]
        return g, self._own(g).point(x[len(g) :].reshape(u.T.shape).T)

    def _from(self, g: np.ndarray, u: np.ndarray) -> OptimizeResult:
        x = np.append(self.known.shared.standardise(g[None]), self._own(g).standardise(u).T)
        return _climb(self.model, self.problem, self.frame, x, CLIMB_STEPS, self._arrived)

    def _own(self, g: np.ndarray) -> Normals:
        return participants_given(self.model, self.problem, self.known.frame, g)

    def _arrived(self, x: np.ndarray) -> bool:
        return any(np.abs(x - top).max() < SAME_MODE for top in self.tops)


def _scatter(rng: np.random.Generator, count: int, shape: Sequence[int]) -> np.ndarray:
    """A Latin hypercube of standard normal quantiles, so every coordinate is tried high and low."""
    levels = ndtri((np.arange(count) + 0.5) / count)
    return levels[rng.random((count, *shape)).argsort(axis=0)]


def _same(known: Approximation, other: Approximation, real: np.ndarray) -> bool:
    distances = [*known.shared.distance(other.shared), *known.own.distance(other.own)[real]]
    return bool(max(distances) < SAME_MODE)


def _in_frame(
    model: Model, problem: Problem, main: Approximation, shared: Normals, own: Normals
) -> Mode:
    there = participants_given(model, problem, main.frame, shared.centre[0])
    return Mode(shared.relative_to(main.shared), own.relative_to(there))


def _matters(model: Model, problem: Problem, frame: Frame, mode: Mode) -> bool:
    """Whether a valley parts it from the main mode, for all or for someone, and it has mass."""
    there = np.append(mode.shared.centre, mode.own.centre.T)
    own_only = np.append(0 * mode.shared.centre, mode.own.centre.T)
    path = np.linspace(0, 1, 9)
    together = [evaluate(model, problem, frame, share * there) for share in path]
    heights = np.column_stack(
        [
            [shared + own.sum() for shared, own, _ in together],
            [evaluate(model, problem, frame, share * own_only)[1] for share in path],
        ]
    )
    volumes = np.append(mode.shared.log_volume + mode.own.log_volume.sum(), mode.own.log_volume)
    parted = ~(heights.min(axis=0) > np.minimum(heights[0], heights[-1]) - VALLEY)
    return bool((parted & (heights[-1] + volumes > heights[0] - NEGLIGIBLE)).any())
