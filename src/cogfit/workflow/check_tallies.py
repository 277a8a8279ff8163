"""Predictive checks of outcomes that count each answer to an item."""

import numpy as np
import pandas as pd

from cogfit.workflow.check_values import Rows
from cogfit.workflow.replicas import Replicas, group_sums


def check_tallies(replicas: Replicas, outcome: str, *, fitted: bool) -> Rows:
    """Proportions by item and by participant, and RMSD beside what noise alone gives.

    Noise is each simulation's distance from what its own parameters expect. The real answers are
    tested at those same parameters, since their distance from the mean prediction has been shrunk
    by the fitting. Before any fitting, all are measured from the mean prediction.
    """
    prepared, keys = replicas.prepared, replicas.prepared.keys()
    expected = replicas.expected[outcome]
    centres = np.concatenate([expected.mean(axis=0, keepdims=True), expected])
    centres = centres if fitted else np.broadcast_to(centres[0], centres.shape)
    names = list(keys.columns[2:])
    items = keys.groupby(names, sort=False).ngroup().to_numpy()
    answers = pd.Series(prepared.axes[outcome].labels, name="response")

    def proportions(labels: pd.DataFrame, counts: np.ndarray, mean: np.ndarray) -> dict:
        trials = counts[0].sum(axis=-1, keepdims=True)
        band = replicas.band(counts / trials) | {"predicted": mean / trials}
        table = labels.merge(answers, how="cross").assign(trials=trials.repeat(len(answers)))
        return {**table, **{name: values.ravel() for name, values in band.items()}}

    for cohort, rows in replicas.cohorts(prepared.observed(outcome)):
        stack, centre = replicas.stacks[outcome][:, rows], centres[:, rows]
        people, sizes, errors = group_sums(_errors(stack, centre).T, prepared.owner[rows])
        each = np.sqrt(errors / sizes).reshape(2, len(stack), -1)
        (*_, totals), (*_, total_centre) = (group_sums(x, items[rows]) for x in (stack, centre))
        summed = np.sqrt(_errors(totals, total_centre).mean(axis=0)).reshape(2, -1)

        rmsd, real = np.stack([each.mean(axis=2), summed], axis=-1)
        statistics = ["RMSD of the average participant", "RMSD of the summed answers"]
        where = {"outcome": outcome, "cohort": cohort, "statistic": statistics}
        yield "summary", where | replicas.test(rmsd, real[1:])
        first = rows[np.unique(items[rows], return_index=True)[1]]
        labels = keys.iloc[first].assign(cohort=cohort)[["cohort", *names]]
        yield "by_item", proportions(labels, totals, total_centre[0])
        if len(people) == len(prepared.participants):
            yield "by_participant", proportions(keys.iloc[rows], stack, centre[0])
            found = replicas.test(each[0], each[1, 1:])
            columns = ("rmsd", "noise_rmsd", "noise_lower", "noise_upper", "p")
            yield (
                "rmsd",
                {**prepared.participants, **dict(zip(columns, found.values(), strict=False))},
            )


def _errors(stack: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """For each row, mean squared errors in proportions: of the stack, then of the real counts."""
    trials = stack[0].sum(axis=-1, keepdims=True)
    return np.hstack([np.square((x - centre) / trials).mean(axis=-1).T for x in (stack, stack[0])])
