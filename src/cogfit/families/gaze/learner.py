"""The ideal learner, whose beliefs give the gaze model its predictors."""

import numpy as np
import pandas as pd

from cogfit.data.sequences import MEASURES, SEQUENCE
from cogfit.errors import InputError


def information_measures(
    trials: pd.DataFrame, locations: int, prior_count: float = 1, forgetting: float = 0
) -> pd.DataFrame:
    """Surprise, predictability and information gain in bits, for trials in the order watched.

    The learner starts each sequence with ``prior_count`` for each location. On each trial it
    forgets a share of what it has seen, and then counts the target. Rows without a location keep
    the measures that they came with.
    """
    measures = trials.reindex(columns=list(MEASURES))
    if "location" not in trials or (watched := trials[trials["location"] != ""]).empty:
        return measures
    for cohort, seen in watched.groupby("cohort")["location"].unique().items():
        if len(seen) > locations:
            raise InputError(
                f"Cohort {cohort}, column location: the model has {locations} locations, but there "
                f"are {len(seen)} ({', '.join(sorted(seen)[:10])}). Correct the odd ones, or give "
                f"{', '.join(MEASURES)} in place of location."
            )

    sequences = watched.groupby(SEQUENCE, sort=False)
    sequence, turn = sequences.ngroup().to_numpy(), sequences.cumcount().to_numpy()
    place = watched.groupby("cohort")["location"].transform(lambda x: pd.factorize(x)[0])
    place = place.to_numpy(int)
    counts, bits = np.zeros((len(sequences), locations)), np.empty((len(watched), len(MEASURES)))
    for rows in np.split(np.argsort(turn, kind="stable"), np.bincount(turn).cumsum()[:-1]):
        target = place[rows, None] == np.arange(locations)
        before = counts[sequence[rows]]
        counts[sequence[rows]] = after = (1 - forgetting) * before + target
        p, q = ((x + prior_count) / (x + prior_count).sum(axis=1)[:, None] for x in (before, after))
        bits[rows] = np.c_[
            -np.log2(p[target]), np.vecdot(q, np.log2(q)), np.vecdot(q, np.log2(q / p))
        ]
    measures.loc[watched.index] = bits
    return measures
