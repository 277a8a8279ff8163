"""One table under its header, and the checks that turn its columns into labels and numbers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from cogfit.cores import in_parallel
from cogfit.data import SIMULATED
from cogfit.data.labels import match_key
from cogfit.data.layout import plain
from cogfit.data.log import STOP, Log
from cogfit.data.numbers import parse
from cogfit.errors import InputError
from cogfit.words import listed

MAX_NUMBER = 1e15


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells, which remember where the user would look for them.

    Attributes:
        stem: What names the cohort, if no column does.
        rows: Each row's number in its file, or else words for it.
        files: Each row's file, where there are several.
        typed: The user's name for each column.
        labels: For some columns, the word that each code stands for.
        missing: As in ``Layout``.
    """

    name: str
    cells: pd.DataFrame
    rows: np.ndarray
    log: Log = field(default_factory=Log)
    stem: str | None = None
    files: pd.Categorical | None = None
    typed: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    missing: Sequence[tuple[str, str]] = ()
    decimal_commas: bool = False

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def __len__(self) -> int:
        return len(self.cells)

    @classmethod
    def join(cls, sheets: Sequence[Self], name: str = "") -> Self:
        """One below another. Text that a sheet lacks is empty."""
        cells = pd.concat([sheet.cells for sheet in sheets], ignore_index=True)
        lacking = [c for c in cells.select_dtypes("str") if not all(c in s for s in sheets)]
        files = [
            pd.Categorical([s.name]).repeat(len(s)) if s.files is None else s.files for s in sheets
        ]
        return replace(
            sheets[0],
            name=name or listed([sheet.name for sheet in sheets], 4),
            cells=cells.fillna(dict.fromkeys(lacking, "")),
            rows=np.concatenate([sheet.rows for sheet in sheets]),
            files=pd.api.types.union_categoricals(files),
            typed={
                k: x for k, x in sheets[0].typed.items() if all(s.typed.get(k) == x for s in sheets)
            },
            decimal_commas=all(sheet.decimal_commas for sheet in sheets),
        )

    def holding(self, columns: Mapping[str, Any] | pd.DataFrame) -> Self:
        """The same rows with other cells, which have been read already."""
        return replace(self, cells=pd.DataFrame(columns, copy=False), labels={}, missing=())

    def take(self, picks: np.ndarray) -> Self:
        """Some rows, by position or by a mask."""
        picks = np.flatnonzero(picks) if picks.dtype == bool else picks
        if np.array_equal(picks, np.arange(len(self))):
            return self
        columns = in_parallel(lambda name: self.cells[name].array.take(picks), self.cells)
        cells = pd.DataFrame(dict(zip(self.cells, columns, strict=True)), copy=False)
        files = None if self.files is None else self.files[picks]
        return replace(self, cells=cells, rows=self.rows[picks], files=files)

    def place(self, position: int | np.integer) -> str:
        """The file and the row."""
        name, row = self.name if self.files is None else self.files[position], self.rows[position]
        return f"{name}, {row if isinstance(row, str) else f'row {row}'}"

    def refuse(self, wrong: Any, column: str, problem: str, check: str = "") -> None:
        """Point at the first row where ``wrong`` holds, if there is one.

        Without a ``check`` that raises at once. With one it is logged, so that the audit goes on.
        """
        if not (places := np.flatnonzero(wrong)).size:
            return
        first = places[self.rows[places].argmin()] if self.rows.dtype != object else places[0]
        value, typed = self.take(np.array([first])).text(column)[0], self.typed.get(column, column)
        name = column if plain(typed) == plain(column) else f"{typed} ({column})"
        shown = repr(value[:60]) if value else "an empty cell"
        more = f" ({len(places):,} rows are like this.)" if len(places) > 1 else ""
        text = f"{self.place(first)}, column {name}: {shown} {problem}{more}"
        if not check:
            raise InputError(text)
        self.log.add(check, STOP, text, len(places))

    def fail(self, problem: str, place: str = "") -> NoReturn:
        raise InputError(f"{self.name}{place}: {problem}")

    def text(self, column: str) -> pd.Series:
        """A column as typed, less outer spaces. Where each code has its own label, those."""
        cells, labels = self.cells[column], self.labels.get(column, {})
        distinct = column != "participant" and 0 < len({*labels.values()}) == len(labels)
        return as_text(
            cells.map(labels) if distinct and cells.dropna().isin(labels).all() else cells
        )

    def known(self, column: str) -> pd.Series:
        """The same, but empty where it has one of the user's codes for a missing value."""
        text = self.text(column)
        return text.mask(self.declared_missing(column), "") if self.missing else text

    def ids(self, column: str, *, optional: bool = False) -> pd.Series:
        """A column of labels, none of them empty unless it is ``optional`` and all are."""
        text = self.text(column) if column in self else self.constant("")
        if optional and (text == "").all():
            return text
        self.refuse(text == "", column, f"names no {column}. Fill it in, or remove the row.")
        return text

    def constant(self, text: str) -> pd.Series:
        """A column with the same text on every row."""
        return pd.Series(pd.array([text], dtype="str").take(np.zeros(len(self), int)))

    def declared_missing(self, column: str) -> np.ndarray:
        """Where a column has one of the user's codes for a missing value."""
        if not (mine := [code for of, code in self.missing if plain(of) in ("", plain(column))]):
            return np.zeros(len(self), bool)
        codes = match_key(pd.Series(mine, dtype="str"))
        return match_key(as_text(self.cells[column])).isin(codes).to_numpy()

    def numbers(self, column: str, *, complete: bool = True, yes_no: bool = False) -> pd.Series:
        """A column of finite numbers; unless ``complete``, NaN where one is missing."""
        cells = self.cells[column]
        if cells.dtype.kind in "fiu":
            missing = np.isnan(values := cells.to_numpy(float, na_value=np.nan))
        else:
            options = {"decimal_commas": self.decimal_commas, "yes_no": yes_no}
            values, missing, doubtful = parse(as_text(cells), **options)
            advice = "Write numbers with one decimal mark and no thousands separator."
            self.refuse(doubtful, column, f"could hold a decimal or a thousands mark. {advice}")
        missing = missing | self.declared_missing(column)
        way_out = "." if complete else ", or leave the cell empty if it is missing."
        wrong = ~missing & ~(np.abs(values) < MAX_NUMBER)
        self.refuse(wrong, column, f"is not a usable number. Correct it{way_out}")
        if complete:
            self.refuse(missing, column, "stands where a number is needed. Fill it in.")
        return pd.Series(np.where(missing, np.nan, values), name=column)

    def others(self, used: Collection[str]) -> dict[str, pd.Series]:
        """The remaining columns, as text."""
        names = [name for name in self.cells.columns if name not in used]
        if SIMULATED in names:
            self.log.add("simulated data", "noted", f"{self.name}: these data were simulated.")
        if unused := listed([name for name in names if name != SIMULATED], 30):
            text = f"{self.name}: kept, for formulas and --by only: {unused}."
            self.log.add("other columns", "noted", text)
        return {name: self.known(name) for name in names}

    def cohorts(self, unnamed: str) -> pd.Series:
        """Each row's cohort: from its column, or else the file's stem, or else ``unnamed``."""
        return self.ids("cohort") if "cohort" in self else self.constant(self.stem or unnamed)


def as_text(cells: pd.Series) -> pd.Series:
    """Cells of any type as text, less outer spaces. Whole numbers have no '.0'."""
    if cells.dtype == "str":
        return cells.str.strip().fillna("") if cells.hasnans else cells.str.strip()
    if cells.dtype == object:  # Cell by cell, since to pandas True is 1, and a list is an error.
        words = pd.Series(list(map(_word, cells)), cells.index, dtype="str")
        return words.mask(cells.isna(), "")
    codes, distinct = pd.factorize(cells)
    words = pd.array([*map(_word, distinct.tolist()), ""], dtype="str")
    return pd.Series(words.take(codes), cells.index)


def _word(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else str(value)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return re.sub("[\0\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text.strip())
