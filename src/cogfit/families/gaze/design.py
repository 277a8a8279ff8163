"""What the gaze model works out from the trials: splines, and unseen trials."""

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from cogfit.data.sequences import MEASURES, OUTCOMES, SEQUENCE

KNOTS = 5
BENDS = KNOTS - 2


def bends(x: np.ndarray) -> np.ndarray:
    """What a natural cubic spline adds to a line, for ``x`` from 0 to 1, with even knots.

    Over that range the columns have unit variance, and no correlation with each other or a line.
    """
    from scipy.interpolate import CubicSpline  # Slow to import, and seldom needed.

    spline = CubicSpline(np.linspace(0, 1, KNOTS), np.eye(KNOTS), bc_type="natural")
    grid = np.linspace(0, 1, 201)
    curved = null_space(np.vander(grid, 2).T @ spline(grid))
    # Eigenvectors of roughness, so that the basis does not depend on how the null space came out.
    root = np.linalg.cholesky(np.cov((spline(grid) @ curved).T, ddof=0))
    unit = curved @ np.linalg.inv(root).T
    basis = unit @ np.linalg.eigh(np.cov((spline(grid, 2) @ unit).T, ddof=0))[1]
    return spline(np.clip(x, 0, 1)) @ (basis * np.sign(basis[0]))


def run_on(trials: pd.DataFrame, length: int | None, rng: np.random.Generator) -> pd.DataFrame:
    """The trials, with each sequence carried on to its planned length and no look-away in it.

    A new trial repeats the location of an earlier one of its sequence, picked at random. Where
    there are no locations, it takes the measures of any trial of its cohort with its number. It has
    the gaps of one of that infant's trials.
    """
    sequence = trials.groupby(SEQUENCE, sort=False).ngroup().to_numpy()
    first, sizes = np.unique(sequence, return_index=True, return_counts=True)[1:]
    last = trials.iloc[first + sizes - 1]
    ends = length or trials.groupby("cohort")["trial"].transform("max").iloc[first].to_numpy()
    owner = np.repeat(np.arange(len(last)), np.maximum(ends - last["trial"], 0).astype(int))
    new = last.iloc[owner].reset_index(drop=True)
    new["trial"] += 1 + new.groupby(owner).cumcount()

    def donors(keys: list[str]) -> pd.DataFrame:
        """For each new row, a random real one that agrees with it in these columns, if any does."""
        both = pd.concat([trials[keys], new[keys]]).groupby(keys).ngroup().to_numpy()
        real, wanted = np.split(both, [len(trials)])
        order = np.argsort(real, kind="stable")
        low, high = (real[order].searchsorted(wanted, side) for side in ("left", "right"))
        picks = order.take(rng.integers(low, np.maximum(high, low + 1)), mode="clip")
        return trials.iloc[np.where(high > low, picks, (first + sizes - 1)[owner])]

    for keys, names in [
        (SEQUENCE, ["location"]),
        (["cohort", "trial"], MEASURES),
        (["cohort", "participant"], OUTCOMES),
    ]:
        found = donors(keys)
        new = new.assign(**{name: found[name].array for name in names if name in new})
    whole = pd.concat([trials, new]).iloc[np.argsort(np.append(sequence, owner), kind="stable")]
    return whole.assign(look_away=0 * whole["look_away"]).reset_index(drop=True)
