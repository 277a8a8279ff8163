"""Find a table's header, and make a sheet of what is under it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED
from cogfit.data.formats import Table
from cogfit.data.layout import HEADER_WITHIN, Layout, Likeness
from cogfit.data.log import Log
from cogfit.data.sheet import Sheet, as_text
from cogfit.errors import InputError
from cogfit.files import MARKED
from cogfit.limits import within
from cogfit.words import listed

NO_NAME = r"|Unnamed: [\d.]+|\.\.\.\d+"


def find_header(table: Table, layout: Layout) -> tuple[Likeness, int]:
    """The most that any row is like the header, and that row's position."""
    if table.named:
        return layout.likeness(list(table.cells.columns)), -1
    best = Likeness(0, 0, 0), 0
    for position, row in enumerate(table.cells.head(HEADER_WITHIN).to_numpy(object)):
        best = max(best, (layout.likeness(row), position), key=lambda found: found[0])
        if "separator" in table.cells.attrs:  # Then it is the first, if any.
            break
    return best


def _under_header(
    name: str, table: Table, layout: Layout, log: Log
) -> tuple[list[str], pd.DataFrame]:
    """The names as typed, and the cells below them."""
    cells, ((count, _, _), position) = table.cells, find_header(table, layout)
    if table.named:
        return [str(column).strip() for column in cells.columns], cells
    if layout.header and count < len(layout.required):
        width = 1 + max((i for i in cells.columns if _filled(cells[i]).any()), default=-1)
        if not width <= len(layout.header) <= cells.shape[1]:
            raise InputError(
                f"{name}: the header that was given names {len(layout.header)} columns, and the "
                f"file has {width}. Name each, in order."
            )
        log.add("header", "read", f"{name}: it has no header, so the one given is used.")
        names = [x or f"column_{number}" for number, x in enumerate(layout.header, 1)]
        return names + [""] * (cells.shape[1] - len(names)), cells
    if not count:
        rows = cells.head(HEADER_WITHIN).apply(as_text)
        if (rows := rows[(rows != "").any(axis=1)]).empty:
            raise InputError(f"{name}: the file is empty. It needs {', '.join(layout.required)}.")
        first = [cell[:40] for cell in rows.iloc[0] if cell]
        if not any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in first):
            raise _lacks(name, layout.required, first, layout)
        raise InputError(
            f"{name}: the header is missing. Name its {cells.shape[1]} columns with --header "
            f"A,B,C (header= in Python), or in a first row; it needs {', '.join(layout.required)}."
        )
    if (above := cells.index[position] - 1) > 0:
        log.add("header", "read", f"{name}: the {above} rows above the header are passed over.")
    header, below = cells.iloc[position], cells.iloc[position + 1 :]
    names = as_text(header).tolist()
    if "separator" in cells.attrs and pd.isna(header.iloc[-1]) and header.iloc[:-1].notna().all():
        rows = below[_filled(below[0])]  # R's write.table leaves the rows' names without one.
        if rows.iloc[:, -1].notna().all() and _filled(rows.iloc[:, -1]).any() and rows[0].is_unique:
            names = ["", *names[:-1]]
    return names, below


def _filled(cells: pd.Series) -> np.ndarray:
    return (cells.notna() if cells.dtype.kind in "fiub" else as_text(cells) != "").to_numpy()


def _lacks(name: str, lacking: Sequence[str], typed: Sequence[str], layout: Layout) -> InputError:
    return InputError(
        f"{name}: there is no column named {' or '.join(lacking)}. The header has "
        f"{listed([x for x in typed if x], 30)}; it needs {', '.join(layout.required)}. Rename "
        f"yours, or map it with --column {lacking[0]}=YOURS (columns= in Python)."
    )


def to_sheet(name: str, table: Table, layout: Layout, log: Log) -> Sheet:
    """Refuses a table whose header or rows are not in order."""
    within("rows", len(table.cells), name)
    within("columns", table.cells.shape[1], name)
    typed, cells = _under_header(name, table, layout, log)
    about, header = table.cells.attrs, layout.rename(typed)
    cells = cells.set_axis(range(len(header)), axis=1)
    if lacking := [column for column in layout.required if column not in header]:
        raise _lacks(name, lacking, typed, layout)
    named = [i for i, column in enumerate(header) if not re.fullmatch(NO_NAME, column)]
    if (names := pd.Index(header)[named]).has_duplicates:
        twice = names[names.duplicated()][0]
        raise InputError(f"{name}: two columns are named {twice}. Rename or remove one.")

    # Few rows lack the first needed cell, or repeat its name. Only those are looked at whole.
    key = header.index(layout.required[0])
    kept = _filled(cells[key]) & (cells[key] != typed[key]).to_numpy(bool, na_value=True)
    if not kept.all():
        words = cells.loc[~kept, named].apply(as_text)
        again = (words == [typed[i] for i in named]).all(axis=1)
        kept[~kept] = (words != "").any(axis=1) & ~again
        if again.any():
            text = f"{name}: the header comes again in row {listed(again.index[again])}."
            log.add("header", "put right", f"{text} The rows around it are read as one table.")
    for place in sorted({*cells.columns} - {*named}):
        if not (filled := _filled(cells[place])).any():
            continue
        if place > min(named):
            raise InputError(
                f"{name}, row {cells.index[filled.argmax()]}: column {place + 1} has values but no "
                "name. Name it or remove it; or look for a stray separator in that row."
            )
        log.add("header", "read", f"{name}: the unnamed first column is taken for row names.")
    cells = (cells[named] if kept.all() else cells.loc[kept, named]).set_axis(names, axis=1)
    if cells.empty:
        raise InputError(f"{name}: there are no rows under the header.")
    if re.fullmatch(r"(grand )?(total|sum)s?:?", str(cells.iloc[-1, 0]).strip(), re.IGNORECASE):
        raise InputError(f"{name}, row {cells.index[-1]}: this is a row of totals. Remove it.")
    # Cells may be left off a row's end. But between spaces, an empty one vanishes from anywhere.
    last = [x for x in names if x in layout.known or about.get("separator") == " "][-1]
    if "separator" in about and (short := cells[last].isna()).any():
        raise InputError(
            f"{name}, row {short.idxmax()}: it has fewer cells than the header, and ends before "
            f"{last}. If the file was cut short, export it again. If not, remove the row, or write "
            "NA in each empty cell."
        )

    if about.get("encoding") in ("windows-1252", "latin-1"):
        text = f"{name}: read as Western European text. If letters are wrong, save it as UTF-8."
        log.add("encoding", "noted", text)
    if SIMULATED in cells:  # Take off the mark that kept labels from being formulas.
        cells = cells.replace(MARKED, "", regex=True)
    log.add("rows", "read", f"{name}: {len(cells):,} rows.", len(cells))
    labels = zip(header, typed, strict=True)
    return Sheet(
        name,
        cells.reset_index(drop=True),
        cells.index.to_numpy(),
        log,
        typed={header[i]: typed[i] for i in named},
        labels={ours: table.labels[theirs] for ours, theirs in labels if theirs in table.labels},
        missing=layout.missing,
        decimal_commas=about.get("separator") == ";",
    )
