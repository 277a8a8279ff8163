"""Draws of participants' quantities as members of their own population, a quantity at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from cogfit.engine.generate import Generator, Parameters
from cogfit.tree import flat_draws, label_elements, without_levels

if TYPE_CHECKING:
    import xarray as xr

    from cogfit.model import Model, Prepared

PRIOR_VALUES = 2000
POPULATIONS = 40
"""Where a fit has none, so many are drawn, each for a share of the draws."""
MEANS, SDS = (x.ravel() for x in np.meshgrid(np.linspace(-3, 3, 61), np.geomspace(0.05, 3, 25)))
BINS = np.linspace(-3.5, 3.5, 141)


class Quantity(NamedTuple):
    """One element of the participants' parameters, in one level of ``by``."""

    name: str
    level: str
    row: int
    """Its place among the elements."""
    people: np.ndarray
    means: np.ndarray
    """As the fit reports them."""
    draws: np.ndarray  # (draw, participant)


def quantities(
    model: Model, prepared: Prepared, posterior: xr.Dataset, most: int, least: int
) -> Iterator[Quantity]:
    """With at ``most`` so many draws, for levels with at ``least`` so many participants."""
    if "participant" not in posterior.dims:
        return
    first = label_elements(posterior.isel(participant=[0])).query("person == 0")
    names = iter(enumerate(without_levels(first, prepared.by)["parameter"]))
    shared, own = flat_draws(posterior)
    unpooled = not shared and getattr(model, "pooling", "none") == "none"
    priors = _prior_draws(model, prepared) if unpooled else {}
    levels, rng = prepared.level, np.random.default_rng(0)
    for key, array in own.items():
        for place in np.ndindex(array.shape[1:-1]):
            (row, name), every = next(names), array[:, *place]
            for level in dict.fromkeys(levels):
                people = np.flatnonzero(levels == level)
                draws = every[:: -(-len(every) // most)][:, people].astype(float)
                means = every.mean(axis=0, dtype=float)[people]
                if len(people) >= least and np.ptp(means) > 0:
                    draws = _pooled(draws, priors[key][place], rng) if unpooled else draws
                    yield Quantity(name, level, row, people, means, draws)


def _prior_draws(model: Model, prepared: Prepared) -> dict[str, np.ndarray]:
    generator, count = Generator(model, prepared), -(-PRIOR_VALUES // len(prepared.participants))
    drawn = [generator.complete(Parameters({}, {}), seed).own for seed in np.arange(count)]
    return {name: np.concatenate([x[name] for x in drawn], axis=-1) for name in drawn[0]}


def _pooled(draws: np.ndarray, prior: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws under a fixed prior, resampled as if the population had been estimated.

    A flat prior is no population, and would overstate how far participants differ. On the scale
    where it is a standard normal, the population is taken for some other normal.
    """
    prior = np.sort(prior)
    ranks = (prior.searchsorted(draws, "left") + prior.searchsorted(draws, "right") + 1) / 2
    bins = np.abs(BINS - ndtri(np.arange(1, 2 * len(prior) + 2) / 2 / (len(prior) + 1))[:, None])
    binned = bins.argmin(axis=1)[(2 * ranks - 1).astype(int)]
    shares = np.bincount(
        bins.argmin(axis=1)[
            (prior.searchsorted(prior, "left") + prior.searchsorted(prior, "right"))
        ],
        minlength=len(BINS),
    ) / len(prior)
    weights = np.exp((BINS**2 - np.square((BINS - MEANS[:, None]) / SDS[:, None])) / 2) + 1e-12
    weights /= (weights @ shares)[:, None]
    counts = np.array([np.bincount(column, minlength=len(BINS)) for column in binned.T])
    fit = np.log(counts @ weights.T).sum(axis=0) + np.log(SDS) - SDS**2 / 2 - MEANS**2 / 8
    found, people = [], np.arange(draws.shape[1])
    for pick in rng.choice(len(fit), POPULATIONS, p=softmax(fit)):
        sums = weights[pick][binned].cumsum(axis=0)
        ladder = (sums / sums[-1] + people).T.ravel()
        wanted = rng.random((-(-len(draws) // POPULATIONS), len(people))) + people
        found.append(draws.T.ravel()[ladder.searchsorted(wanted).clip(max=draws.size - 1)])
    return np.concatenate(found)


def standardised(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each draw across participants, and its SD. What all have in common ranks nobody."""
    sd = draws.std(axis=-1, keepdims=True)
    return (draws - draws.mean(axis=-1, keepdims=True)) / np.where(sd > 0, sd, 1), sd[..., 0]
