"""What a GCM fit predicts, beside what people did."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from cogfit.data.choices import categories, count_answers
from cogfit.diagnostics import hdi
from cogfit.engine.program import Program
from cogfit.model import Model, Values

if TYPE_CHECKING:
    from cogfit.result import Fit

MAX_DRAWS = 4000
"""Longer runs are thinned to this, which leaves predictions good to 2% of their SD."""


@Program
def _expect(model: Model, constants: Values, draws: Values, cells: Values, totals: Any) -> Any:
    """Expected counts: each cell's mean over draws, and each draw's sum for each stimulus."""

    def one_cell(values: Values, trial: Values) -> jax.Array:
        return model.observe({**constants, **values}, trial)["answers"].mean

    def add_draw(sums: jax.Array, draw: Values) -> tuple[jax.Array, jax.Array]:
        expected = jax.vmap(one_cell)(jax.tree.map(lambda x: x[cells["owner"]], draw), cells)
        return sums + expected, totals.at[cells["stimulus"]].add(expected)

    sums, by_stimulus = jax.lax.scan(add_draw, 0 * cells["answers"], draws)
    return sums / len(by_stimulus), by_stimulus


def prediction_tables(fit: Fit) -> dict[str, pd.DataFrame]:
    """Observed and predicted counts, overall and by participant, and each participant's RMSD."""
    stimuli = fit.data.tables["stimuli"]
    people, cells, counts = count_answers(fit.data, pooled=False)
    prepared, posterior = fit.model.prepare(fit.data), fit.tree["posterior"]
    draws = {}
    for name in ("sensitivity", "attention"):
        values = posterior[name].to_numpy()
        values = values.reshape(-1, *values.shape[2:])
        values = values[:: math.ceil(len(values) / MAX_DRAWS)]
        draws[name] = values if "participant" in posterior.dims else values[:, None]

    stimulus, owner = cells["stimulus"].to_numpy(), cells["owner"].to_numpy()
    arrays = {
        "owner": owner if "participant" in posterior.dims else 0 * owner,
        "stimulus": stimulus,
        "coordinates": stimuli[list(posterior["dimension"].to_numpy())].to_numpy()[stimulus],
        "answers": counts,
    }
    observed = np.zeros((len(stimuli), counts.shape[1]))
    expected, totals = _expect(fit.model, dict(prepared.constants), draws, arrays, observed)
    np.add.at(observed, stimulus, counts)

    labels = categories(stimuli)
    overall = _long(stimuli[["stimulus", "category"]], labels, observed, totals.mean(axis=0))
    ordered = np.sort(totals.reshape(len(totals), -1).T, axis=1)
    overall["lower"], overall["upper"] = hdi(ordered, fit.interval)
    keys = people.iloc[owner].assign(stimulus=stimuli["stimulus"].to_numpy()[stimulus])
    each = _long(keys, labels, counts, expected)
    rmsd = _squared_errors(each).groupby([each["cohort"], each["participant"]], sort=False).mean()
    return {
        "predictions": overall[overall["trials"] > 0].reset_index(drop=True),
        "participant_predictions": each,
        "rmsd": np.sqrt(rmsd).rename("rmsd").reset_index(),
    }


def _long(
    keys: pd.DataFrame, labels: list[str], observed: np.ndarray, predicted: np.ndarray
) -> pd.DataFrame:
    """A row for each key and response."""
    return keys.merge(pd.Series(labels, name="response"), how="cross").assign(
        trials=observed.sum(axis=1).repeat(len(labels)).astype(int),
        observed=observed.ravel().astype(int),
        predicted=predicted.ravel(),
    )


def _squared_errors(table: pd.DataFrame) -> pd.Series:
    return ((table["predicted"] - table["observed"]) / table["trials"]) ** 2


def describe_fit(fit: Fit, max_sensitivity: float) -> list[str]:
    """The main results in sentences."""
    posterior, rmsd = fit.tree["posterior"], fit.table("rmsd")["rmsd"]
    attention = posterior["attention"]
    weights = attention.mean([dim for dim in attention.dims if dim != "dimension"]).to_series()
    listed = ", ".join(f"{weight:.2f} to {name}" for name, weight in weights.items())
    scope = "On average" if "participant" in posterior.dims else "For everybody"
    sentences = [
        f"{scope}, sensitivity is {float(posterior['sensitivity'].mean()):.3g} and attention is "
        f"{listed}.",
        f"Predicted proportions miss the observed ones by an RMSD of {rmsd.mean():.3f} for the "
        f"average person, and {np.sqrt(_squared_errors(fit.table('predictions')).mean()):.3f} for "
        "everybody's answers summed.",
    ]
    if "group" in posterior:
        high = int((posterior["group"].sel(level="high").mean(["chain", "draw"]) > 0.5).sum())
        sentences.append(
            f"The likelier group is high attention to {weights.index[0]} for {high} of "
            f"{len(rmsd)}, and low for {len(rmsd) - high}."
        )
    trained = fit.table("predictions").query("category != ''")
    right = trained.query("response == category")["observed"].sum()
    if right < trained["observed"].sum() / len(categories(fit.data.tables["stimuli"])):
        sentences.append(
            "Answers to the trained stimuli are right less often than guesses would be, which the "
            "model cannot describe. Check that the responses' labels are not swapped."
        )
    if float(posterior["sensitivity"].median()) > 0.75 * max_sensitivity:
        sentences.append(
            f"Sensitivity presses against this preset's upper bound of {max_sensitivity:g}, so it "
            "is understated. Multiply all coordinates by 10 and fit again."
        )
    return sentences
