"""Search for the posterior's modes, from scattered starts."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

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


class Mode(NamedTuple):
    """Normals around a mode, in the coordinates of the main frame without its skews."""

    shared: Normals
    own: Normals


class Landscape(NamedTuple):
    """The frame of the heaviest mode; all modes that matter, that one first; and the prior."""

    frame: Frame
    modes: list[Mode]
    prior: Mode


@np.errstate(all="ignore")  # Far starts overflow, which every step allows for.
def search(model: Model, problem: Problem, rng: np.random.Generator) -> Landscape:
    """Fit a frame from the middle of the prior, and wherever a climb from elsewhere ends anew."""
    g_mean, g_sd = prior_form(model, problem.constants)
    u_mean, u_sd, _ = population_form(model, problem, g_mean)
    found = _refined(model, problem, g_mean, u_mean)
    climb = Climber(model, problem, found[0]).new_top if found else lambda *start: start

    count = 4 if len(g_mean) + u_mean.shape[1] > 10 else 8  # Fewer where each costs more.
    g_offsets, u_offsets = _scatter(rng, count, g_mean.shape), _scatter(rng, count, u_mean.shape)
    for g, offsets in zip(g_mean + g_sd * g_offsets, u_offsets, strict=True):
        mean, sd, _ = population_form(model, problem, g)
        with suppress(np.linalg.LinAlgError):
            elsewhere = climb(g, mean + offsets * sd)
            for new in _refined(model, problem, *elsewhere) if elsewhere else ():
                if not any(_same(known, new, np.asarray(problem.real)) for known in found):
                    found.append(new)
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


class Climber:
    """Goes uphill in a known mode's frame, at a small part of the cost of fitting a new frame."""

    def __init__(self, model: Model, problem: Problem, known: Approximation) -> None:
        self.model, self.problem, self.known = model, problem, known
        self.frame = on_device(known.frame.straightened())
        self.tops: list[np.ndarray] = []
        self.new_top(known.frame.centre, known.own.centre)

    def new_top(self, g: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The top above a start, unless an earlier climb ended there."""
        x = np.append(self.known.shared.standardise(g[None]), self._own(g).standardise(u).T)
        options = {"maxiter": 200, "ftol": 0, "gtol": 0.1}
        for _ in range(4):  # L-BFGS gives up when a step overflows, but can begin again from there.
            result = minimize(
                self._depth, x, jac=True, method="L-BFGS-B", callback=self._stop, options=options
            )
            x = result.x
            if self._arrived(x):
                return None
            if np.abs(result.jac).max() < options["gtol"]:
                break
        self.tops.append(x)
        g = self.known.shared.point(x[None, : len(g)])[0]
        return g, self._own(g).point(x[len(g) :].reshape(u.T.shape).T)

    def _own(self, g: np.ndarray) -> Normals:
        return participants_given(self.model, self.problem, self.known.frame, g)

    def _depth(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        shared, own, gradient = evaluate(self.model, self.problem, self.frame, x)
        value = -(shared + own.sum())
        return (value, -gradient) if np.isfinite(value + gradient.sum()) else (1e30, 0 * x)

    def _arrived(self, x: np.ndarray) -> bool:
        return any(np.abs(x - top).max() < SAME_MODE for top in self.tops)

    def _stop(self, x: np.ndarray) -> None:
        if self._arrived(x):
            raise StopIteration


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
