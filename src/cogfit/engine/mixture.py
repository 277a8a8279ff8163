"""Independence sampling (Tierney 1994) from a mixture that is fitted to each block.

For blocks of a few parameters this beats following gradients, and is not slowed by the plateaus
and bent ridges of a single participant's posterior. The mixture of Student's t distributions is
fitted by importance sampling (Cappe et al. 2008), then frozen, so the draws are exact.
Points are shaped (block, size, count).
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cogfit.engine.locate import Normals

DEGREES = 4
COMPONENTS = 5
POINTS = 400
"""Components and points per round of fitting, at the least effort."""
ROUNDS = (6, 30)
GOOD_EFFICIENCY = 0.5
FLATTEN = 0.5
"""The mixture is fitted to the density raised to this power, so that it overshoots every tail."""
WIDE_SHARE = 0.08
"""The share of offers from a component as wide as the prior, which reaches whatever was missed."""
EVEN = 0.3
"""Keeps a light component making offers: its weight gets this much of the average added."""
INERTIA = 3.0
"""How many points a component's old shape counts for."""

type Densities = Callable[[np.ndarray], np.ndarray]


class Mixture(NamedTuple):
    """A mixture for each block. The last component is the wide one."""

    weight: np.ndarray  # (component, block)
    centre: np.ndarray  # (component, block, size)
    root: np.ndarray  # (component, block, size, size)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        _, blocks, size = self.centre.shape
        picks = (rng.random((blocks, count)) > self.weight.cumsum(axis=0)[:-1, :, None]).sum(axis=0)
        mine = picks * blocks + np.arange(blocks)[:, None]
        noise = rng.standard_normal((size, blocks, count))
        noise /= np.sqrt(rng.chisquare(DEGREES, (blocks, count)) / DEGREES)
        points = self.centre.reshape(-1, size).T.take(mine, axis=1)
        for column, along in zip(self.root.reshape(-1, size, size).T, noise, strict=True):
            points += column.take(mine, axis=1) * along
        return points.swapaxes(0, 1)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        return np.log(sum((part for part, _ in self.parts(points)), np.zeros(1)))

    def parts(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each component's weighted density up to a constant, and its ``1 / (1 + r^2 / df)``."""
        heights = self.weight / np.abs(np.linalg.det(self.root))
        power, half = divmod(DEGREES + points.shape[1], 2)
        for height, centre, inverse in zip(
            heights, self.centre, np.linalg.inv(self.root), strict=True
        ):
            apart = inverse @ (points - centre[..., None])
            nearness = DEGREES / (DEGREES + np.einsum("bin,bin->bn", apart, apart))
            first = height[:, None] * (np.sqrt(nearness) if half else 1)
            yield math.prod([nearness] * power, start=first), nearness


def first_mixture(
    modes: list[Normals], wide: Normals, effort: int, rng: np.random.Generator
) -> Mixture:
    """Components on each mode, and ever looser ones around them."""
    count = max(effort * COMPONENTS, len(modes))
    centres, roots = [], []
    for k in range(count):
        centre, root, _ = modes[k % len(modes)]
        looseness = k // len(modes) * len(modes) / count
        centres.append(centre + 3 * looseness * np.matvec(root, rng.normal(size=centre.shape)))
        roots.append(root * (1 + looseness))
    weight = np.append(np.full(count, (1 - WIDE_SHARE) / count), WIDE_SHARE)
    weights = np.tile(weight[:, None], len(wide.centre))
    return Mixture(weights, np.stack([*centres, wide.centre]), np.stack([*roots, wide.root]))


def fit_mixture(
    mixture: Mixture, densities: Densities, effort: int, rng: np.random.Generator
) -> tuple[Mixture, float]:
    """A better mixture, and the effective share of its offers for the block that it fits worst."""
    efficiencies: list[np.ndarray] = []
    for done in range(ROUNDS[1]):
        points = mixture.sample(rng, effort * POINTS)
        parts, nearness = map(np.array, zip(*mixture.parts(points), strict=True))
        total = parts.sum(axis=0)
        values = densities(points)
        efficiencies.append(_weigh(values - np.log(total)).mean(axis=1))
        counts = _weigh(FLATTEN * values - np.log(total))
        mixture = _update(mixture, points, (counts * parts / total)[:-1], nearness[:-1])
        efficiency = float(np.mean(efficiencies[-2:], axis=0).min())
        if done + 1 >= effort * ROUNDS[0] and efficiency > GOOD_EFFICIENCY * (
            1 - done / ROUNDS[1] / 2
        ):
            break
    return mixture, efficiency


def efficiency_of(mixture: Mixture, points: np.ndarray, values: np.ndarray) -> float:
    """That share, from some of its offers and their log densities."""
    return float(_weigh(values - mixture.log_density(points)).mean(axis=1).min())


def _weigh(log_weights: np.ndarray) -> np.ndarray:
    """Importance weights, scaled to sum to their effective number."""
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return (
        weights * weights.sum(axis=1, keepdims=True) / np.square(weights).sum(axis=1, keepdims=True)
    )


def _update(
    mixture: Mixture, points: np.ndarray, counts: np.ndarray, nearness: np.ndarray
) -> Mixture:
    """One step of EM, given how much of each point belongs to each component but the wide one."""
    weight, centre, root = (array.copy() for array in mixture)
    totals = counts.sum(axis=2)
    for k, pull in enumerate(counts * nearness * (1 + points.shape[1] / DEGREES)):
        shift = (
            np.matvec(points - centre[k, ..., None], pull) / (pull.sum(axis=1) + INERTIA)[:, None]
        )
        centre[k] += shift
        apart = points - centre[k, ..., None]
        scatter = (apart * pull[:, None]) @ apart.mT + INERTIA * root[k] @ root[k].mT
        root[k] = np.linalg.cholesky(scatter / (totals[k] + INERTIA)[:, None, None])
    totals += EVEN * totals.mean(axis=0)
    weight[:-1] = (1 - WIDE_SHARE) * totals / totals.sum(axis=0)
    return Mixture(weight, centre, root)


def walk(
    mixture: Mixture,
    densities: Densities,
    start: tuple[np.ndarray, np.ndarray],
    offers: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make offers in turn. Returns the point after each, its log density, and whether it moved."""
    fresh = mixture.sample(rng, offers)
    points, values = np.dstack([start[0], fresh]), np.hstack([start[1], densities(fresh)])
    log_weights = np.ascontiguousarray((values - mixture.log_density(points)).T)
    bars = log_weights[1:] + rng.exponential(size=log_weights[1:].shape)
    moved, held = np.empty(bars.shape, dtype=bool), log_weights[0].copy()
    for bar, offered, accepted in zip(bars, log_weights[1:], moved, strict=True):
        np.copyto(held, offered, where=np.greater(bar, held, out=accepted))
    at = np.maximum.accumulate(moved.T * np.arange(1, offers + 1), axis=1)
    return np.take_along_axis(points, at[:, None], 2), np.take_along_axis(values, at, 1), moved.T
