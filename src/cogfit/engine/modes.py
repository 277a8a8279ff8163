"""Search for modes from scattered starts, and jump between those that are found.

Chains that start apart reveal a second mode, but only moves between the modes weigh them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from cogfit.engine.frame import Frame, evaluate
from cogfit.engine.locate import (
    Approximation,
    Normals,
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


class Modes(NamedTuple):
    """Normals around each mode, in the coordinates of the main frame. The first axis is the mode."""

    shared_centre: Any  # (mode, G)
    shared_root: Any  # (mode, G, G)
    shared_inverse: Any
    shared_log_volume: Any  # (mode,)
    own_centre: Any  # (mode, P, participant)
    own_root: Any  # (mode, P, P, participant)
    own_inverse: Any
    own_log_volume: Any  # (mode, participant)


@np.errstate(all="ignore")  # Far starts overflow, which every step allows for.
def search(model: Model, problem: Problem, rng: np.random.Generator) -> tuple[Frame, Modes | None]:
    """The frame of the heaviest mode, and all modes that matter if there are several."""
    g_mean, g_sd = prior_form(model, problem.constants)
    u_mean, _ = population_form(model, problem, g_mean)
    found = [refine(model, problem, g_mean, u_mean)]
    climber = Climber(model, problem, found[0])

    count = 4 if len(g_mean) + u_mean.shape[1] > 10 else 8  # Fewer where each costs more.
    g_offsets, u_offsets = _scatter(rng, count, g_mean.shape), _scatter(rng, count, u_mean.shape)
    for g, offsets in zip(g_mean + g_sd * g_offsets, u_offsets, strict=True):
        mean, sd = population_form(model, problem, g)
        if elsewhere := climber.new_top(g, mean + offsets * sd):
            new = refine(model, problem, *elsewhere)
            if not any(_same(known, new, np.asarray(problem.real)) for known in found):
                found.append(new)
    if not (found := [known for known in found if np.isfinite(known.log_mass)]):
        raise InputError(
            "The data are impossible under this model at every starting point. Check that each "
            "outcome lies within the range of its distribution."
        )

    main, *others = sorted(found, key=lambda known: -known.log_mass)
    described = [_describe(model, problem, main, mode) for mode in (main, *others)]
    frame = on_device(main.frame.straightened())
    kept = [mode for mode in described[1:] if _matters(model, problem, frame, mode)]
    if not kept:
        return on_device(main.frame), None
    return frame, Modes(*map(np.stack, zip(described[0], *kept, strict=True)))


class Climber:
    """Goes uphill in a known mode's frame, at a small part of the cost of fitting a new frame."""

    def __init__(self, model: Model, problem: Problem, known: Approximation) -> None:
        self.model, self.problem, self.known = model, problem, known
        self.frame = on_device(known.frame.straightened())
        self.tops: list[np.ndarray] = []
        self.new_top(known.frame.centre, known.own.centre)

    def new_top(self, g: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The top above a start, unless an earlier climb ended there."""
        if not np.isfinite(self.known.log_mass):
            return g, u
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
        g = self.known.frame.centre + self.known.frame.root @ x[: len(g)]
        own = self._own(g)
        return g, own.centre + np.matvec(own.root, x[len(g) :].reshape(u.T.shape).T)

    def _own(self, g: np.ndarray) -> Normals:
        form = population_form(self.model, self.problem, g)
        return participants_given(self.known.frame, g, *form)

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


def _describe(model: Model, problem: Problem, main: Approximation, mode: Approximation) -> Modes:
    """One mode in the main frame's coordinates."""
    g = mode.shared.centre[0]
    own = participants_given(main.frame, g, *population_form(model, problem, g))
    shared_root = np.linalg.solve(main.shared.root[0], mode.shared.root[0])
    own_root = np.linalg.solve(own.root, mode.own.root)
    return Modes(
        main.shared.standardise(mode.shared.centre)[0],
        shared_root,
        np.linalg.inv(shared_root),
        (mode.shared.log_volume - main.shared.log_volume)[0],
        own.standardise(mode.own.centre).T,
        np.moveaxis(own_root, 0, -1),
        np.moveaxis(np.linalg.inv(own_root), 0, -1),
        mode.own.log_volume - own.log_volume,
    )


def _matters(model: Model, problem: Problem, frame: Frame, mode: Modes) -> bool:
    """Whether a valley parts it from the main mode, for all or for someone, and it has mass."""
    there = np.concatenate([mode.shared_centre, mode.own_centre.ravel()])
    own_only = np.concatenate([0 * mode.shared_centre, mode.own_centre.ravel()])
    path = np.linspace(0, 1, 9)
    together = [evaluate(model, problem, frame, share * there) for share in path]
    heights = np.column_stack(
        [
            [shared + own.sum() for shared, own, _ in together],
            [evaluate(model, problem, frame, share * own_only)[1] for share in path],
        ]
    )
    volumes = np.append(mode.shared_log_volume + mode.own_log_volume.sum(), mode.own_log_volume)
    parted = ~(heights.min(axis=0) > np.minimum(heights[0], heights[-1]) - VALLEY)
    return bool((parted & (heights[-1] + volumes > heights[0] - NEGLIGIBLE)).any())


def jump(
    key: jax.Array,
    x: jax.Array,
    frame: Frame,
    modes: Modes,
    log_terms: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
) -> jax.Array:
    """Try to carry the whole position from one mode to another, then each participant alone.

    The affine map from mode ``i`` to mode ``j`` undoes that from ``j`` to ``i``, and both are
    picked equally often, so the Metropolis ratio needs only the Jacobian (Green 1995).
    """
    pair_key, whole_key, alone_key = jax.random.split(key, 3)
    source, target = (
        jax.tree.map(lambda leaf, index=index: leaf[index], modes)
        for index in jax.random.choice(pair_key, len(modes.shared_centre), (2,), replace=False)
    )
    log_volumes = target.own_log_volume - source.own_log_volume

    def carried(z: jax.Array) -> jax.Array:
        maps = (target.own_root, source.own_inverse)
        return target.own_centre + jnp.einsum("abn,bcn,cn->an", *maps, z - source.own_centre)

    def gains(proposal: jax.Array, start: jax.Array) -> tuple[jax.Array, jax.Array]:
        shared, own = jax.vmap(log_terms)(jnp.stack([start, proposal]))
        return shared[1] - shared[0], own[1] - own[0] + log_volumes

    y, z = frame.split(x)
    if y.size:
        moved = target.shared_root @ source.shared_inverse @ (y - source.shared_centre)
        proposal = jnp.concatenate([target.shared_centre + moved, carried(z).ravel()])
        shared, own = gains(proposal, x)
        gain = shared + own.sum() + target.shared_log_volume - source.shared_log_volume
        x = jnp.where(-jax.random.exponential(whole_key) < gain, proposal, x)
        y, z = frame.split(x)
    _, own = gains(jnp.concatenate([y, carried(z).ravel()]), x)
    accepted = -jax.random.exponential(alone_key, own.shape) < own
    return jnp.concatenate([y, jnp.where(accepted, carried(z), z).ravel()])
