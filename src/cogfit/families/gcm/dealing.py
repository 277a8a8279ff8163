"""Put simulated counts back into the rows of a table of responses."""

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.data.choices import answered
from cogfit.data.choices_audit import ORDER
from cogfit.data.labels import in_order
from cogfit.data.stimuli import categories


def deal_answers(
    data: Data, cells: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """The responses with other ``counts``, given the cell that each answered row is counted in.

    Where other columns, such as ``trial``, split a cell, its answers are dealt among those rows at
    random. Unanswered rows stay as they are.
    """
    responses, labels = data.tables["responses"], categories(data.tables["stimuli"])
    keys = [name for name in responses.columns if name not in ("response", "count")]
    rows = answered(data).assign(response=cells).groupby(keys, sort=False, as_index=False)
    rows = rows.agg({"count": "sum", "response": "first"})
    cell = rows.pop("response").to_numpy()
    turn = rows.groupby(cell).cumcount().to_numpy()
    left, wanted = counts.astype(int), rows["count"].to_numpy(dtype=int, copy=True)
    dealt = np.zeros((len(rows), len(labels)))
    for now in np.split(np.argsort(turn), np.bincount(turn).cumsum()[:-1]):
        for k in range(len(labels)):
            pile = left[cell[now], k:]
            dealt[now, k] = taken = rng.hypergeometric(pile[:, 0], pile[:, 1:].sum(1), wanted[now])
            left[cell[now], k] -= taken
            wanted[now] -= taken
    table = rows.merge(pd.Series(labels, name="response"), how="cross").assign(count=dealt.ravel())
    if (rows["count"] == 1).all() and counts.any(axis=0).all():
        table = table[table["count"] > 0]
    table = pd.concat([table, responses[responses["response"] == ""]])[responses.columns]
    return in_order(table, ORDER).reset_index(drop=True)
