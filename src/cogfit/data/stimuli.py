"""The table of stimuli: how it is read, and what it says about the responses."""

import re

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED
from cogfit.data.labels import MISSING, in_order, match_key, one_spelling
from cogfit.data.layout import PARTICIPANT, Layout, plain
from cogfit.data.sheet import Sheet, as_text
from cogfit.errors import InputError
from cogfit.limits import within

DESIGNS = ("condition", "participant")
STIMULI = Layout(
    ("stimulus", "category"), ("frequency", *DESIGNS), PARTICIPANT, foreign=("response",)
)
NAMES_FOR_ROWS = r"x|n[or]?|#|.*(id|index|row|number|order)"
NOT_DIMENSIONS = ("stimulus", "category", "frequency", *DESIGNS, SIMULATED)


def dimensions(stimuli: pd.DataFrame) -> list[str]:
    """The names of the columns that hold coordinates."""
    return [name for name in stimuli.columns if name not in NOT_DIMENSIONS]


def categories(stimuli: pd.DataFrame) -> list[str]:
    """The categories, in order."""
    named = stimuli.loc[stimuli["category"] != "", ["category"]].drop_duplicates()
    return list(in_order(named, ["category"])["category"])


def design_columns(stimuli: pd.DataFrame) -> list[str]:
    """The columns by which designs differ."""
    return [name for name in DESIGNS if name in stimuli]


def rows_in(known: pd.DataFrame, asked: pd.DataFrame) -> np.ndarray:
    """For each row of ``asked``, the row of ``known`` that agrees with it, or -1."""
    keys = [pd.MultiIndex.from_frame(table) for table in (known, asked)]
    return keys[0].get_indexer(keys[1])


def stimulus_rows(responses: pd.DataFrame, stimuli: pd.DataFrame) -> np.ndarray:
    """Each response's row in the stimuli, or -1."""
    keys = [*design_columns(stimuli), "stimulus"]
    return rows_in(stimuli[keys], responses[keys])


def read_stimuli(sheet: Sheet) -> pd.DataFrame:
    """A row for each stimulus of each design, in order."""
    designs = {name: sheet.ids(name) for name in DESIGNS if name in sheet}
    if "condition" in designs:  # Ids stay as typed.
        designs["condition"] = one_spelling(designs["condition"])
    table = pd.DataFrame({**designs, "stimulus": sheet.ids("stimulus")})
    advice = "Give each stimulus one row in each design."
    sheet.refuse(table.duplicated(), "stimulus", f"is listed twice. {advice}")
    category = one_spelling(sheet.known("category"))
    table["category"] = category.mask(match_key(category).isin(MISSING), "")
    table["frequency"] = sheet.numbers("frequency", complete=False) if "frequency" in sheet else 1.0
    sheet.refuse(
        (table["category"] != "") & ~(table["frequency"] > 0),
        "frequency",
        "is not above zero. For a stimulus that was never trained, leave category empty.",
    )
    named = table["category"].where(table["category"] != "")
    within("categories", named.nunique(), sheet.name, "Check the column category.")
    if named.nunique() < 2:
        sheet.fail("the category column must name at least two categories.")
    table = table.assign(**_coordinates(sheet))
    if designs and (few := named.groupby(list(designs.values())).transform("nunique") < 2).any():
        sheet.refuse(few, next(iter(designs)), "has fewer than two categories. Add its exemplars.")
    return in_order(table, [*designs, "stimulus"]).reset_index(drop=True)


def _numeric(words: pd.Series) -> bool:
    return words.str.match(r"\W?[\d.,]").any() or {*words.str.lower()} == {"true", "false"}


def _coordinates(sheet: Sheet) -> dict[str, pd.Series]:
    names = dimensions(sheet.cells)
    if remarks := [n for n in names if not _numeric(as_text(sheet.cells[n]))]:
        text = f"{sheet.name}: no numbers, so not dimensions: {', '.join(remarks)}."
        sheet.log.add("other columns", "noted", text)
    if not (names := [name for name in names if name not in remarks]):
        sheet.fail("there are no coordinates. Add a numeric column for each dimension.")
    within("dimensions", len(names), sheet.name, "Keep only those that the model should have.")
    try:
        found = {name: sheet.numbers(name, yes_no=True) for name in names}
    except InputError as error:
        raise InputError(f"{error} If the column is not a dimension, remove it.") from None
    for name, values in found.items() if len(names) > 2 and len(sheet) > 4 else ():
        by_name = re.fullmatch(NAMES_FOR_ROWS, plain(name))
        if np.unique(np.diff(np.sort(values) if by_name else values)).tolist() in ([0], [1]):
            problem = "it is constant or numbers the rows, yet would be a dimension. Remove it."
            sheet.fail(problem, f", column {name}")
    sheet.log.add("dimensions", "read", f"{sheet.name}: the dimensions are {', '.join(names)}.")
    return found
