"""The predictive density of some of a participant's data, with their own parameters integrated out.

Leaving out all of a participant, or one of their few telling trials, moves their own parameters
too far for importance sampling, but hardly moves the shared ones. So for each draw of the shared
parameters, the own ones are drawn afresh from a wide proposal and weighed. The posterior's own draw
is kept among them, which makes the estimate's mean exact for any number of points (as in
conditional importance sampling; Andrieu, Doucet and Holenstein 2010).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from cogfit.engine.diagnostics import evenly
from cogfit.engine.generate import Parameters
from cogfit.engine.mixture import Mixture
from cogfit.engine.pointwise import Pointwise
from cogfit.model import Values

DRAWS = 1024
POINTS = 24
IMPOSSIBLE = -1e20
"""A log likelihood that can still be multiplied by zero."""
NEAR_SHARE = 0.4
"""Of the points, those drawn near the participant's posterior. The rest reach further."""


class Unit(NamedTuple):
    """What is left out: some outcomes of one trial or, with no ``row``, of a whole person."""

    person: int
    row: int | None
    outcomes: tuple[int, ...]


def mine(posterior: Parameters, person: int, draws: int) -> dict[str, np.ndarray]:
    """At most so many draws, evenly spaced, of all that a participant's likelihood can see."""
    found = posterior.shared | {name: x[..., person] for name, x in posterior.own.items()}
    count = len(next(iter(found.values())))
    picks = evenly(count, draws) if draws < count else slice(None)
    return {name: x[picks].transpose(*range(1, x.ndim), 0) for name, x in found.items()}


class Integrator:
    """For trials that each stand for ``repeats`` like ones."""

    def __init__(self, pointwise: Pointwise, repeats: np.ndarray, fitted: Parameters) -> None:
        self.pointwise, self.repeats, self.fitted = pointwise, repeats, fitted

    def densities(
        self, units: Sequence[Unit], rng: np.random.Generator, refitted: Parameters | None = None
    ) -> np.ndarray:
        """The log density of each of one participant's units given the rest, at each draw.

        The draws are the fit's, or else those of a refit without the one unit.
        """
        person, posterior = units[0].person, refitted or self.fitted
        if not posterior.own:
            return self._sums(units, mine(posterior, person, 16 * DRAWS))[1]
        draws = mine(posterior, person, DRAWS)
        g, u, mean, sd = (x.T for x in self.pointwise.free(person, draws))
        signs = (np.abs(u) == 1).all(axis=0)  # Of a yes or no, a fit keeps only the sign.
        u = np.where(signs, u * np.abs(rng.normal(size=u.shape)), u)
        proposal = self._proposal(person, g, mean, sd)
        points = np.concatenate([u[..., None], proposal.sample(rng, POINTS - 1)], axis=2)
        shared = {name: draws[name].repeat(POINTS, axis=-1) for name in posterior.shared}
        own, log_population = self.pointwise.own(person, shared, np.hstack([*points]))
        kept, left_out = self._sums(units, shared | own)
        with np.errstate(all="ignore"):
            weights = log_population - proposal.log_density(points).ravel()
            both = weights + np.vstack([kept[0] + left_out[0], kept])
        both = both.reshape(len(both), -1, POINTS)
        whole, *rest = logsumexp(np.where(np.isfinite(both), both, -np.inf), axis=-1)
        return whole - np.array(rest)

    def _sums(self, units: Sequence[Unit], draws: Values) -> np.ndarray:
        """For each unit and draw, the participant's log likelihood without it, and then its own.

        Neither is found by subtraction, since a wide draw can make one of them astronomical.
        """
        sums = np.zeros(())
        for rows, terms in self.pointwise.terms(units[0].person, draws):
            gone = np.zeros((len(units), len(rows), len(terms)))
            for weights, unit in zip(gone, units, strict=True):
                taken = self.repeats[rows] if unit.row is None else rows == unit.row
                weights[:, unit.outcomes] = taken[:, None]
            both = np.array([self.repeats[rows, None] - gone, gone], terms.dtype)
            cells = np.fmax(terms.swapaxes(0, 1), IMPOSSIBLE).reshape(gone[0].size, -1)
            sums = sums + both.reshape(2 * len(units), -1) @ cells
        return sums.reshape(2, len(units), -1)

    def _proposal(self, person: int, g: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> Mixture:
        """For each ``g``: the participant's posterior, by regression on it; and the same with the
        population's spread in the parameters of one outcome, or of all."""
        draws = mine(self.fitted, person, DRAWS)
        fitted_g, u, *_ = (x.T for x in self.pointwise.free(person, draws))
        used = slice(len(u) // 20)  # Few draws bear few predictors.
        middle = fitted_g.mean(axis=0)
        slopes = np.linalg.lstsq((fitted_g - middle)[:, used], u - u.mean(axis=0))[0]
        residuals = u - u.mean(axis=0) - (fitted_g - middle)[:, used] @ slopes
        covariance = residuals.T @ residuals / len(u) + np.diag(
            1e-12 + (np.abs(u) == 1).all(axis=0)
        )
        near = u.mean(axis=0) + (g - middle)[:, used] @ slopes

        centres, roots = [], []
        for wide in self._spans(person, draws, u[0]):
            narrow = np.linalg.cholesky(covariance * np.outer(~wide, ~wide) + np.diag(wide))
            centres.append(np.where(wide, mean, near))
            roots.append(narrow * np.where(wide, sd, 1)[..., None])
        weight = np.append(NEAR_SHARE, np.full(len(roots) - 1, (1 - NEAR_SHARE) / (len(roots) - 1)))
        return Mixture(np.tile(weight[:, None], len(g)), np.array(centres), np.array(roots))

    def _spans(self, person: int, draws: Values, u: np.ndarray) -> np.ndarray:
        """Sets of own parameters: none; those that each outcome depends on; and all."""
        size, outcomes = len(u), range(len(self.pointwise.prepared.outcomes))
        shared = {n: draws[n][..., :1].repeat(size + 1, axis=-1) for n in self.fitted.shared}
        own, _ = self.pointwise.own(person, shared, u[:, None] + np.eye(size, size + 1))
        _, nudged = self._sums([Unit(person, None, (k,)) for k in outcomes], shared | own)
        depends = ~np.isclose(nudged[:, :-1], nudged[:, -1:], rtol=1e-6, atol=0)
        return np.unique(np.vstack([np.zeros(size), depends, np.ones(size)]), axis=0).astype(bool)
