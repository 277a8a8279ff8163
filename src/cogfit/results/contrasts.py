"""What a formula's columns do to a parameter, on the parameter's own scale."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from cogfit.engine.diagnostics import estimates
from cogfit.engine.program import Program
from cogfit.model import Values
from cogfit.model.links import link_for
from cogfit.words import element_labels, number, spoken

if TYPE_CHECKING:
    from cogfit.results.fit import Fit

MOST_SENTENCES = 8


@Program
def _typical(model: Any, constants: Values, draws: Values, rows: Any, *, name: str) -> Any:
    """For each draw, the typical value that these rows of a design predict, averaged over them."""

    def one(draw: Values, row: jax.Array) -> jax.Array:
        given = {**constants, **draw, f"{name}_design": row}
        typical = given[name if model.pooling == "complete" else f"{name}_mean"]
        link = link_for(model.parameters(given)[name].prior)
        return link.forward(model.centre(name, typical, given))

    return jax.lax.map(lambda d: jax.vmap(lambda row: one(d, row))(rows).mean(axis=0), draws)


def contrast_table(fit: Fit) -> pd.DataFrame:
    """Each contrast with all else as observed, averaged over the participants."""
    prepared, tables = fit.itemised, []
    for level, people, posterior in fit.levels():
        draws = {
            str(name): x.to_numpy().reshape(-1, *x.shape[2:]).astype(float)
            for name, x in posterior.items()
            if "participant" not in x.dims
        }
        for name, design in prepared.designs.items():
            labels = element_labels(name, prepared.axes_of(f"{name}_mean"))
            for words, ends, multiplier in design.contrasts():
                high, low = (
                    _typical(fit.model, dict(prepared.constants), draws, end[people], name=name)
                    for end in ends
                )
                gaps = multiplier * (high - low).reshape(len(high), -1)
                keys = {"level": level} if level else {}
                table = pd.DataFrame({**keys, "parameter": labels, "contrast": words})
                table = table.join(estimates(gaps, fit.interval))
                tables.append(table.assign(above_zero=np.mean(gaps > 0, axis=0)))
    return pd.concat(tables, ignore_index=True)


def describe_contrasts(fit: Fit) -> list[str]:
    """A sentence for each contrast; of many, for the clearest."""
    table = fit.table("contrasts")
    shown = table.loc[(table["mean"] / table["sd"]).abs().nlargest(MOST_SENTENCES).index]
    sentences = [
        f"The contrast in {spoken(row['parameter'])}, {row['contrast']}"
        f"{f', in {row["level"]}' if 'level' in row else ''}, is {number(row['mean'])} "
        f"({fit.interval * 100:g}% interval {number(row['lower'])} to {number(row['upper'])})."
        for _, row in shown.sort_index().iterrows()
    ]
    more = len(table) - len(shown)
    return sentences + [f"The table of contrasts has {more} less clear ones."] * bool(more)
