"""Read any table of trials, for a model of the user's own."""

from collections.abc import Sequence

import pandas as pd

from cogfit.data import Data, require_kind
from cogfit.data.labels import in_order, ranks
from cogfit.data.layout import PARTICIPANT, Columns, Layout, Names
from cogfit.data.log import Log
from cogfit.data.people import check_people
from cogfit.data.sheet import Sheet
from cogfit.data.sources import Source, check_mapped, open_cohorts
from cogfit.words import listed

LAYOUT = Layout(("participant",), ("cohort", "session", "trial"), PARTICIPANT)
ROW = "row_in_file"


def read_trials(
    source: Source, *, columns: Columns = None, header: Names = None, missing: Names = None
) -> Data:
    """Read a table with a row for each trial, and a column named ``participant``.

    A participant's trials go in order of ``session`` and ``trial``, or else stay as in the file.
    The arguments are as for ``read_gaze``.
    """
    layout, log = LAYOUT.adapted(columns, header, missing), Log()
    (sheet,) = open_cohorts([source], layout, log)
    check_mapped([sheet], layout)
    keys = {"cohort": sheet.cells["cohort"], "participant": sheet.ids("participant")}
    keys |= {"session": sheet.ids("session")} if "session" in sheet else {}
    keys |= {"trial": sheet.numbers("trial")} if "trial" in sheet else {}
    rank = pd.Series(ranks(pd.DataFrame(keys), list(keys)))
    if "trial" in sheet:
        advice = "Remove the copy, or number their trials straight through."
        sheet.refuse(rank.duplicated(), "trial", f"comes twice for this participant. {advice}")
    others = {name: sheet.known(name) for name in sheet.cells.columns if name not in keys}
    sheet = sheet.holding(keys | others | {ROW: 1.0 * sheet.rows})
    table = sheet.take(rank.to_numpy().argsort(kind="stable")).cells
    if "session" in table and not table["session"].str.contains(r"\d").all():
        order = listed([*in_order(table[["session"]].drop_duplicates(), ["session"])["session"]])
        log.add(
            "sessions",
            "noted",
            f"Sessions are taken in this order: {order}. If wrong, number them.",
        )
    check_people(table, log)
    return Data("trials", {"trials": table}, log.notes(), log=tuple(log))


def numeric_columns(
    data: Data, outcomes: Sequence[str], inputs: Sequence[str]
) -> dict[str, pd.Series]:
    """Some columns as numbers. Only an outcome may be missing."""
    require_kind(data, "trials")
    sheet = Sheet("The trials", data.rows, data.rows[ROW].to_numpy(int))
    if lacking := [name for name in (*outcomes, *inputs) if name not in sheet]:
        sheet.fail(f"the model needs a column named {lacking[0]}. Add it, or rename it.")
    return {
        name: sheet.numbers(name, complete=name in inputs, yes_no=True)
        for name in (*outcomes, *inputs)
    }
