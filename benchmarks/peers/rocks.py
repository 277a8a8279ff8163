"""The rocks, Euclidean, with partial pooling and gamma free, for PyMC and for NumPyro."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import helmert


def tables(files: list) -> tuple[int, float, list[tuple[np.ndarray, ...]]]:
    """The number of people, the typical distance, and each condition's people, gaps and counts."""
    responses, stimuli = map(pd.read_csv, files)
    responses["person"] = responses.groupby("participant").ngroup()
    conditions, typical = [], []
    for condition, design in stimuli.groupby("condition"):
        x = design.filter(like="dim").to_numpy()
        typical.append(np.sqrt(((x[:, None] - x) ** 2).mean(2)).sum() / (len(x) * (len(x) - 1)))
        trained = design.dropna(subset="category").sort_values("category")
        squares = (x[:, None] - trained.filter(like="dim").to_numpy()) ** 2
        mine = responses[responses["condition"] == condition]
        people = np.unique(mine["person"])
        counts = np.zeros((len(people), len(x), trained["category"].nunique()))
        place = pd.Index(design["stimulus"]).get_indexer(mine["stimulus"])
        np.add.at(counts, (people.searchsorted(mine["person"]), place, mine["response"] - 1), 1)
        conditions.append((people, squares.reshape(-1, x.shape[1]).T, counts))
    return responses["person"].nunique(), float(np.mean(typical)), conditions


def model(ops: Any, people: int, typical: float, conditions: list[tuple[np.ndarray, ...]]) -> None:
    m, size = ops.math, len(conditions[0][1])
    # Sensitivity trades off with gamma, so each participant's product of the two is sampled.
    log_gamma, sd = ops.normal("_gamma", 0, 1), ops.half_normal("sensitivity_sd", 1)
    mean = ops.normal("_mean", np.log(3 / typical) + log_gamma, 1.25)
    c = ops.keep("c", m.exp(ops.normal("_product", mean, sd, (people,)) - log_gamma))
    gamma = ops.keep("gamma", m.exp(log_gamma))
    spread = ops.half_normal("attention_sd", 1) * ops.normal("_w", 0, 1, (people, size - 1))
    w = ops.dirichlet("attention_mean", size) * m.exp(spread @ helmert(size))
    w = ops.keep("attention", w / w.sum(axis=1, keepdims=True))
    for number, (mine, squares, counts) in enumerate(conditions):
        similarity = m.exp(-c[mine, None] * m.sqrt(w[mine] @ squares + 1e-12))
        logits = gamma * m.log(similarity.reshape((*counts.shape, -1)).sum(axis=-1))
        totals = counts.sum(axis=2) * m.log(m.exp(logits).sum(axis=2))
        ops.factor(f"answers{number}", (counts * logits).sum() - totals.sum())
