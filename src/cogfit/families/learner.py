"""The ideal learner, whose beliefs give the gaze model its predictors."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from cogfit.data.gaze import MEASURES, SEQUENCE
from cogfit.errors import InputError


def information_measures(trials: pd.DataFrame, locations: int) -> pd.DataFrame:
    """Surprise, predictability and information gain in bits, for trials in the order watched.

    The learner starts each sequence with a count of one for each location. Rows without a
    location keep the measures that they came with.
    """
    measures = trials.reindex(columns=list(MEASURES))
    if "location" not in trials:
        return measures
    watched = trials[trials["location"] != ""]
    for cohort, seen in watched.groupby("cohort")["location"].unique().items():
        if len(seen) > locations:
            raise InputError(
                f"Cohort {cohort}, column location: the model has {locations} locations, but there "
                f"are {len(seen)} ({', '.join(sorted(seen)[:10])}). Correct the odd ones, or give "
                f"{', '.join(MEASURES)} in place of location."
            )

    # Only the target's count changes, so each measure follows from it and from the total.
    sequence = watched.groupby(SEQUENCE, sort=False).ngroup()
    total = locations + sequence.groupby(sequence).cumcount()
    count = 1 + sequence.groupby([sequence, watched["location"]]).cumcount()
    gained = xlogy(count + 1, count + 1) - xlogy(count, count)
    nats = {
        "surprise": np.log(total / count),
        "predictability": gained.groupby(sequence).cumsum() / (total + 1) - np.log(total + 1),
        "information_gain": (count + 1) / (total + 1) * np.log1p(1 / count) - np.log1p(1 / total),
    }
    measures.loc[watched.index] = pd.DataFrame(nats) / np.log(2)
    return measures
