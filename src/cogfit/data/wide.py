"""Turn a table with a column of counts for each response into one with a row for each."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.data.labels import match
from cogfit.data.sheet import Sheet
from cogfit.data.stimuli import categories
from cogfit.errors import InputError
from cogfit.words import listed

FIELDS = ("response", "condition", "stimulus", "participant", "session")


def fields_of(pattern: object) -> list[str]:
    """The columns that a pattern such as ``Cat-{response}-{condition}`` makes."""
    names = re.findall(r"\{(.*?)\}", pattern) if isinstance(pattern, str) else []
    if "response" not in names or len({*names} & {*FIELDS}) < len(names):
        raise InputError(
            f"wide is {pattern!r}. Write the name of a column of counts, with {{response}} where "
            f"the response stands, as in 'Cat-{{response}}'. It may also have any of "
            f"{', '.join(f'{{{name}}}' for name in FIELDS[1:])}, each once."
        )
    return names


def lengthen(sheet: Sheet, stimuli: pd.DataFrame, pattern: str | None) -> Sheet:
    """Without a pattern, every category must name a column."""
    names, known = pd.Series(sheet.cells.columns), categories(stimuli)
    if pattern is None:
        found = match(names, pd.Series(known)).dropna().to_frame("response")
        if sorted(found["response"]) != sorted(known):
            header = listed([*sheet.typed.values()], 30)
            sheet.fail(
                f"there is no column named response. The header has {header}. Rename yours, or map "
                "it with --column response=YOURS. If each response has a column of counts, give "
                "their pattern, as in --wide 'Cat-{response}-{condition}'."
            )
    else:
        parts = re.split(r"\{(.*?)\}", pattern)
        parts = [f"(?P<{x}>.+?)" if i % 2 else re.escape(x) for i, x in enumerate(parts)]
        matches = {i: re.fullmatch("".join(parts), name, re.I) for i, name in names.items()}
        found = pd.DataFrame({i: m.groupdict() for i, m in matches.items() if m}, dtype="str").T
        found = found[~names[found.index].isin(["cohort", *FIELDS])]
        if len(found) < 2 or (both := {*found} & {*sheet.cells}):
            why = f"{min(both)} is a column already" if len(found) > 1 else "under two fit it"
            sheet.fail(f"wide is {pattern!r}, but {why}. The header has {listed([*names], 30)}.")
    if "condition" in found and "condition" in stimuli:
        found["condition"] = _spelt_out(sheet, found["condition"], stimuli["condition"].unique())
    counts = np.array([sheet.numbers(name, complete=False) for name in names[found.index]])
    column, row = np.nonzero(~np.isnan(counts))
    long = replace(sheet, cells=sheet.cells.drop(columns=names[found.index])).take(row)
    made = {name: found[name].array[column] for name in found} | {"count": counts[column, row]}
    text = f"{sheet.name}: its {len(found)} columns of counts make {len(row):,} rows"
    text += f"; {empty:,} of their cells are empty." if (empty := counts.size - len(row)) else "."
    sheet.log.add("rows", "noted" if empty else "read", text, len(row) - len(sheet))
    return replace(long, cells=long.cells.assign(**made))


def _spelt_out(sheet: Sheet, given: pd.Series, known: np.ndarray) -> pd.Series:
    """A header may shorten a condition, so long as only one begins that way."""
    full = {}
    for short in given[match(given, pd.Series(known)).isna()].unique():
        if len(fits := [x for x in known if x.casefold().startswith(short.casefold())]) == 1:
            full[short] = fits[0]
    if full:
        pairs = ", ".join(f"{short} for {name}" for short, name in full.items())
        sheet.log.add("conditions", "noted", f"{sheet.name}: the header has {pairs}.")
    return given.replace(full)
