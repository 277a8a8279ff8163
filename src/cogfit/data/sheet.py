"""One table as the user saved it, and the checks that turn its columns into labels and numbers."""

import csv
import io
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED
from cogfit.errors import InputError

type Source = str | os.PathLike[str] | pd.DataFrame

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
MAX_FILE_BYTES = 500 * 10**6
MAX_NUMBER = 1e15
MISSING = ("", "na", "nan", "n/a", "#n/a", "<na>", "null", ".")
YES_NO = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}


@dataclass(frozen=True)
class Layout:
    """The columns that a kind of table must have and may have, and other names for them."""

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def rename(self, header: Sequence[object]) -> list[str]:
        """Known columns get their own names, whatever the case or spacing. Others stay as typed."""
        typed = [str(cell).strip() for cell in header]
        plain = [re.sub(r"[\s.\-]+", "_", name).casefold() for name in typed]
        known = {name: name for name in (*self.required, *self.optional)}
        known |= {alias: name for alias, name in self.aliases.items() if name not in plain}
        return [known.get(key, name) for key, name in zip(plain, typed, strict=True)]


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells under a recognised header. The index is the row number that the user sees."""

    name: str
    stem: str | None
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def refuse(self, wrong: pd.Series, column: str, problem: str) -> None:
        """Raise an error that points at the first row where ``wrong`` holds, if there is one."""
        if wrong.any():
            rows = wrong.index[wrong]
            value = str(self.text(column)[rows[0]])
            shown = repr(value[:60]) if value else "an empty cell"
            more = f" ({len(rows):,} rows are like this.)" if len(rows) > 1 else ""
            self.fail(f"{shown} {problem}{more}", f", row {rows[0]}, column {column}")

    def fail(self, problem: str, place: str = "") -> NoReturn:
        raise InputError(f"{self.name}{place}: {problem}")

    def text(self, column: str) -> pd.Series:
        """A column as typed, less outer spaces. Whole numbers in a data frame lose their '.0'."""
        codes, distinct = pd.factorize(self.cells[column])
        words = [
            f"{v:.0f}" if isinstance(v, float) and v.is_integer() else str(v).strip()
            for v in distinct.tolist()
        ]
        return pd.Series(pd.array([*words, ""], dtype="str").take(codes), self.cells.index)

    def ids(self, column: str, *, optional: bool = False) -> pd.Series:
        """A column of labels, none of them empty unless it is ``optional`` and all are."""
        text = self.text(column) if column in self else pd.Series("", self.cells.index)
        if optional and (text == "").all():
            return text
        self.refuse(text == "", column, f"names no {column}. Fill it in, or remove the row.")
        return text

    def numbers(self, column: str, *, complete: bool = True, yes_no: bool = False) -> pd.Series:
        """A column of finite numbers; unless ``complete``, NaN where one is missing."""
        codes, distinct = pd.factorize(self.text(column))
        words = pd.Series(distinct).str.casefold().str.replace("\N{MINUS SIGN}", "-")

        def rows(values: pd.Series) -> pd.Series:
            return pd.Series(values.to_numpy()[codes], self.cells.index)

        missing = words.isin(MISSING)
        if yes_no:
            words = words.replace(YES_NO)
        commas = words.str.fullmatch(r"[+-]?\d*,\d+(e[+-]?\d+)?")
        grouped = words[commas].str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}")
        if grouped.all() or words[~missing].str.contains(".", regex=False).any():
            advice = "Write numbers with one decimal mark and no thousands separator."
            self.refuse(
                rows(commas), column, f"could hold a decimal or a thousands comma. {advice}"
            )
        words = words.mask(commas, words.str.replace(",", ".")).mask(missing)
        wrong = ~missing & ~(pd.to_numeric(words, errors="coerce").abs() < MAX_NUMBER)
        way_out = "Correct it" + (
            "." if complete else ", or leave the cell empty if it is missing."
        )
        self.refuse(rows(wrong), column, f"is not a usable number. {way_out}")
        if complete:
            self.refuse(rows(missing), column, "stands where a number is needed. Fill it in.")
        return rows(words.astype(float))

    def others(self, used: Collection[str]) -> dict[str, pd.Series]:
        """The remaining columns, as text."""
        names = [name for name in self.cells.columns if name not in used]
        if SIMULATED in names:
            self.notes.append(f"{self.name}: these data were simulated.")
        if unused := [name for name in names if name != SIMULATED]:
            self.notes.append(
                f"{self.name}: kept, for formulas and --by only: {', '.join(unused)}."
            )
        return {name: self.text(name) for name in names}

    def cohorts(self, unnamed: str) -> pd.Series:
        """Each row's cohort: from its column, or else the file's stem, or else ``unnamed``."""
        if "cohort" in self:
            return self.ids("cohort")
        return pd.Series(self.stem or unnamed, self.cells.index, dtype="str")


def open_sheet(source: Source, layout: Layout, frame_name: str) -> Sheet:
    """Read a delimited text file or take a data frame, and check its header."""
    if isinstance(source, pd.DataFrame):
        named_index = any(name and name not in source.columns for name in source.index.names)
        cells = source.reset_index(drop=not named_index)
        sheet = Sheet(frame_name, None, cells.set_axis(cells.index + 1))
    elif isinstance(source, str | os.PathLike):
        sheet = Sheet(str(source), Path(source).stem, _read_cells(Path(source), layout))
    else:
        raise InputError(f"Give a file's path or a data frame, not a {type(source).__name__}.")

    header = layout.rename(list(sheet.cells.columns))
    cells = sheet.cells.set_axis(range(len(header)), axis=1)
    filled = cells.notna() & ~cells.isin(["", " "])
    named = [bool(name) and not re.fullmatch(r"Unnamed: \d+", name) for name in header]
    for place, has_name in enumerate(named):
        if not has_name and filled[place].any():
            if place:
                sheet.fail(f"column {place + 1} has values but no name. Name it, or remove it.")
            sheet.notes.append(f"{sheet.name}: the unnamed first column is taken for row names.")
    cells = cells.set_axis(header, axis=1).loc[filled.loc[:, named].any(axis=1), named]

    if lacking := [name for name in layout.required if name not in cells.columns]:
        sheet.fail(
            f"there is no column named {' or '.join(lacking)}. The header has "
            f"{', '.join(cells.columns)}; it needs {', '.join(layout.required)}."
        )
    if cells.columns.has_duplicates:
        twice = cells.columns[cells.columns.duplicated()][0]
        sheet.fail(f"two columns are named {twice}. Rename or remove one.")
    if cells.empty:
        sheet.fail("there are no rows under the header.")
    if SIMULATED in cells:  # Take off the mark that kept labels from being formulas.
        cells = cells.replace(r"^'(?=[=+\-@])", "", regex=True)
    return Sheet(sheet.name, sheet.stem, cells, sheet.notes)


def read_bytes(path: Path) -> bytes:
    """A file's contents, or the reason why not."""
    try:
        path = path.expanduser()
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: files of over {MAX_FILE_BYTES // 10**6} MB are not read.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path to the file.") from None


def _read_cells(path: Path, layout: Layout) -> pd.DataFrame:
    try:
        text = io.StringIO(read_bytes(path).decode("utf-8-sig"), newline=None)
        skipped, separator = _find_header(path, text, layout)
        text.seek(0)
        cells = pd.read_csv(
            text,
            sep=separator,
            header=None,
            skiprows=skipped,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(
            f"{path}: the rows do not fit the header ({str(error).split('error: ')[-1].strip()}). "
            "Look for a stray separator or quotation mark."
        ) from None
    cells.index += skipped + 1
    return cells.iloc[1:].set_axis(list(cells.iloc[0]), axis=1)


def _find_header(path: Path, text: io.StringIO, layout: Layout) -> tuple[int, str]:
    """The line, and the separator, that give the most of the columns that are needed."""
    found = {
        (line, separator): len(set(layout.required) & set(layout.rename(cells)))
        for line, words in zip(range(HEADER_WITHIN), text, strict=False)
        for separator in SEPARATORS
        for cells in csv.reader([words], delimiter=separator, skipinitialspace=True)
    }
    if not any(found.values()):
        raise InputError(
            f"{path}: {'the header is missing' if found else 'the file is empty'}. It needs a line "
            f"that names the columns, among them {', '.join(layout.required)}, with commas, "
            "semicolons or tabs between them."
        )
    return max(found, key=found.__getitem__)


def match_key(labels: pd.Series) -> pd.Series:
    """Labels as they are compared: 'a' is 'A', and '1.0' is '1'."""
    codes, distinct = pd.factorize(labels)
    keys = distinct.str.casefold().str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    return pd.Series(keys.take(codes), labels.index)


def in_order(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Sort rows so that their order in the file changes nothing, with id 2 before id 10."""

    def rank(column: pd.Series) -> pd.Series:
        if column.dtype == float:
            return column
        codes, distinct = pd.factorize(column)
        keys = [
            re.sub(r"\d+", lambda m: m[0].zfill(20), label) + "\0" + label for label in distinct
        ]
        return pd.Series(np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[codes])

    return table.sort_values(list(columns), key=rank, kind="stable")
