"""Draws of participants' quantities as members of their own population, a quantity at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import orth

from cogfit.engine.diagnostics import evenly
from cogfit.engine.generate import Parameters
from cogfit.engine.pointwise import DRAWS, Pointwise
from cogfit.engine.values import distributions
from cogfit.results.tree import flat_draws, label_elements, without_levels
from cogfit.words import base_name
from cogfit.workflow.integration import mine

if TYPE_CHECKING:
    import xarray as xr

    from cogfit.model import Model, Prepared

CANDIDATES = 16
BURN_IN = 100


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
    names, flat = without_levels(first, prepared.by)["parameter"], flat_draws(posterior)
    columns = [x[:, *at] for x in flat.own.values() for at in np.ndindex(x.shape[1:-1])]
    count, levels = len(columns[0]), prepared.level
    for level in dict.fromkeys(levels):
        if len(people := np.flatnonzero(levels == level)) < least:
            continue
        picks = np.arange(0, count, -(-count // most))[:, None]
        if model.unpooled:
            picks = _as_if_pooled(Pointwise(model, prepared), flat, people, most)
        for row, (name, every) in enumerate(zip(names, columns, strict=True)):
            if np.ptp(means := every.mean(axis=0, dtype=float)[people]) > 0:
                yield Quantity(name, level, row, people, means, every[picks, people].astype(float))


def _as_if_pooled(
    pointwise: Pointwise, flat: Parameters, people: np.ndarray, count: int
) -> np.ndarray:
    """Which of each participant's draws to take, as if their population had been estimated.

    A fixed prior is no population, and would overstate how far participants differ. So this is a
    Gibbs sampler for a normal one, which picks among the draws by its density over the prior's.
    """
    us, priors = [], []
    for person in people:
        draws = mine(flat, person, DRAWS)
        _, u, _, widest = pointwise.free(person, draws)
        us.append(u)
        priors.append(pointwise.own(person, {name: draws[name] for name in flat.shared}, u)[1])
    u, prior, rng = np.stack(us, axis=1), np.array(priors), np.random.default_rng(0)
    rows, size, found = np.arange(len(people)), prior.shape[1], []
    held = np.zeros(len(people), int)
    for _ in range(BURN_IN + count):
        now = u[:, rows, held]
        sd = np.sqrt(len(rows) * now.var(axis=1) / rng.chisquare(len(rows) - 2, len(u)))
        sd = np.clip(sd, 1e-3 * widest[:, 0], 2 * widest[:, 0])
        mean = rng.normal(now.mean(axis=1), sd / np.sqrt(len(rows)))
        offers = np.vstack([held, rng.integers(size, size=(CANDIDATES, len(rows)))])
        z = (u[:, rows, offers] - mean[:, None, None]) / sd[:, None, None]
        weights = -np.square(z).sum(axis=0) / 2 - prior[rows, offers]
        found.append(held := offers[(weights + rng.gumbel(size=offers.shape)).argmax(axis=0), rows])
    total = len(next(iter(flat.own.values())))
    return evenly(total, size)[found[BURN_IN:]]


def covariates_of(model: Model, prepared: Prepared, name: str) -> np.ndarray:
    """The terms of the formula that a quantity follows; for a derived one, of all formulas."""
    designs = prepared.designs
    if designs and base_name(name) in distributions(model, prepared).population:
        designs = {key: x for key, x in designs.items() if key == base_name(name)}
    return np.hstack(
        [np.empty((len(prepared.participants), 0)), *(x.matrix for x in designs.values())]
    )


def beyond(values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """What a constant and some terms leave unexplained of each row, whose columns are people."""
    basis = orth(np.c_[np.ones(len(terms)), terms])
    return values - values @ basis @ basis.T
