"""Read any table of trials, for a model of the user's own."""

from collections.abc import Sequence

import pandas as pd

from cogfit.data import Data, require_kind
from cogfit.data.sheet import Layout, Sheet, Source, in_order, open_sheet

LAYOUT = Layout(("participant",), ("cohort", "session", "trial"), {"subject": "participant"})
ROW = "row_in_file"


def read_trials(source: Source) -> Data:
    """Read a file or a data frame with a row for each trial, and a column named ``participant``.

    A participant's trials go in order of ``session`` and ``trial``, or else stay as in the file.
    """
    sheet = open_sheet(source, LAYOUT, "the trials")
    columns = {"cohort": sheet.cohorts("cohort1"), "participant": sheet.ids("participant")}
    columns |= {"session": sheet.ids("session")} if "session" in sheet else {}
    columns |= {"trial": sheet.numbers("trial")} if "trial" in sheet else {}
    table = pd.DataFrame(columns)
    if "trial" in sheet:
        advice = "Remove the copy, or number their trials straight through."
        sheet.refuse(table.duplicated(), "trial", f"comes twice for this participant. {advice}")
    others = {name: sheet.text(name) for name in sheet.cells.columns if name not in columns}
    table = in_order(table.assign(**others | {ROW: 1.0 * table.index}), list(columns))
    return Data("trials", {"trials": table.reset_index(drop=True)}, tuple(sheet.notes))


def numeric_columns(
    data: Data, outcomes: Sequence[str], inputs: Sequence[str]
) -> dict[str, pd.Series]:
    """Some columns as numbers. Only an outcome may be missing."""
    require_kind(data, "trials")
    table = data.tables["trials"]
    sheet = Sheet("The trials", None, table.set_axis(table[ROW].astype(int)))
    if lacking := [name for name in (*outcomes, *inputs) if name not in sheet]:
        sheet.fail(f"the model needs a column named {lacking[0]}. Add it, or rename it.")
    return {
        name: sheet.numbers(name, complete=name in inputs, yes_no=True)
        for name in (*outcomes, *inputs)
    }
