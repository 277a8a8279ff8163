"""Read ``KruschkeData.Rdata``, as it comes with Lee and Wagenmakers (2014), chapter 17."""

from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.data.formats import read_objects
from cogfit.errors import InputError

EXPECTED = (
    "y (counts of A answers, stimulus by person), n (trials of each stimulus), a (each stimulus's "
    "category, 1 or 2), and d1 and d2 (distances between stimuli on each dimension)"
)


def read_textbook(path: Path) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The responses and the stimuli in the usual columns; or None, for another kind of file."""
    objects = read_objects(path)
    if not {"y", "d1", "d2"} <= {*objects}:
        return None
    try:
        y, n, a, d1, d2 = (np.asarray(objects[k], dtype=float) for k in ("y", "n", "a", "d1", "d2"))
        size, people = y.shape
        trials = np.broadcast_to(n.reshape(-1, 1), y.shape)
        if not (d1.shape == d2.shape == (size, size) and a.shape == (size,) and {*a} == {1, 2}):
            raise ValueError
    except (KeyError, IndexError, TypeError, ValueError):
        raise InputError(f"{path}: it must hold {EXPECTED}. Or give two CSV files.") from None

    if (wrong := np.argwhere(~((y >= 0) & (y <= trials) & (y % 1 == 0)))).size:
        row, column = wrong[0]
        raise InputError(
            f"{path}: y[{row + 1}, {column + 1}] is {y[row, column]:g}, which is not a count from "
            f"0 to n ({trials[row, column]:g}). Correct it."
        )
    ids = np.arange(1, size + 1)
    grid = {"participant": range(1, people + 1), "stimulus": ids, "response": ["A", "B"]}
    responses = pd.MultiIndex.from_product(grid.values(), names=grid).to_frame(index=False)
    responses = responses.assign(cohort=path.stem, count=np.dstack([y.T, (trials - y).T]).ravel())
    stimuli = pd.DataFrame({"stimulus": ids, "category": np.where(a == 1, "A", "B")})
    return responses, stimuli.assign(dim1=_line(path, "d1", d1), dim2=_line(path, "d2", d2))


def _line(path: Path, name: str, distances: np.ndarray) -> np.ndarray:
    """Coordinates with these distances: each stimulus's distance from one at an end."""
    coordinates = distances[distances.max(axis=1).argmax()]
    rebuilt = np.abs(coordinates[:, None] - coordinates)
    if not np.allclose(rebuilt, distances, rtol=0, atol=1e-4 * np.nan_to_num(distances).max()):
        raise InputError(
            f"{path}: {name} does not hold distances along one dimension. Give the stimuli's "
            "coordinates in a CSV file instead."
        )
    return coordinates
