"""What a GCM fit predicts for stimuli that were not in the study."""

import numpy as np
import pandas as pd

from cogfit.data import Data
from cogfit.data.choices import answered
from cogfit.data.layout import Layout
from cogfit.data.sources import Source, open_sheet
from cogfit.data.stimuli import categories, design_columns, dimensions
from cogfit.engine.diagnostics import estimates
from cogfit.errors import InputError
from cogfit.families.gcm import GCM
from cogfit.families.gcm.results import cell_keys, expected_counts
from cogfit.results.fit import Fit

MOST_ROWS = 50_000


def predict(fit: Fit, stimuli: Source, *, each: bool = False) -> pd.DataFrame:
    """The chance of each response to new stimuli, averaged over the participants.

    Args:
        fit: Of the GCM.
        stimuli: A file or a data frame with ``stimulus``, and a column for each dimension.
        each: Give every participant's own chances.
    """
    if not isinstance(fit, Fit) or not isinstance(model := fit.model, GCM):
        raise InputError("Predictions for new stimuli need a fit of the GCM.")
    known, responses = fit.data.tables["stimuli"], answered(fit.data)
    names, designs, labels = dimensions(known), design_columns(known), categories(known)
    sheet = open_sheet(stimuli, Layout(("stimulus",), names), "the new stimuli")
    if lacking := [name for name in names if name not in sheet]:
        sheet.fail(f"there is no column named {lacking[0]}. It needs {', '.join(names)}.")
    ids = sheet.ids("stimulus")
    sheet.refuse(ids.duplicated(), "stimulus", "is listed twice. Give each stimulus one row.")

    # Everybody answers each new stimulus once, as a transfer item of their own design.
    new = pd.DataFrame({"stimulus": " " + ids} | {name: sheet.numbers(name) for name in names})
    items = known[designs].drop_duplicates() if designs else pd.DataFrame(index=[0])
    items = items.merge(new, how="cross").assign(category="", frequency=1.0)
    owner = model.people(responses, fit.scaling).owner
    askers = responses[~responses[designs].assign(_=owner).duplicated()]
    asked = askers.drop(columns="stimulus").merge(new["stimulus"], how="cross").assign(count=1.0)
    tables = {"responses": asked, "stimuli": pd.concat([known, items], ignore_index=True)}
    prepared = model.itemise(Data("choices", tables), fit.scaling)

    keys = cell_keys(prepared, model.by).iloc[:, 0 if each else 2 :]
    groups = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
    if (rows := (groups.max() + 1) * len(labels)) > MOST_ROWS:
        sheet.fail(f"these would make {rows:,} rows, and the limit is {MOST_ROWS:,}. Give fewer.")
    chances = expected_counts(fit, prepared, groups)[1] / np.bincount(groups)[:, None]
    table = keys.drop_duplicates().merge(pd.Series(labels, name="response"), how="cross")
    table = table.assign(stimulus=table["stimulus"].str[1:])
    return table.join(estimates(chances.reshape(len(chances), -1), fit.interval))
