"""Split delimited text into cells."""

import csv
import io
import re
import statistics
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cogfit.data.layout import HEADER_WITHIN, Layout, Likeness
from cogfit.errors import InputError
from cogfit.limits import LIMITS, within

SEPARATORS = ",;\t| "
HEAD = 2**20
END_OF_FILE = "\x1a"


def split(name: str, contents: bytes, layout: Layout) -> pd.DataFrame:
    """The cells from the header down, indexed by row number. Those that a row lacks are null.

    ``attrs`` has the ``separator`` and the ``encoding``.
    """
    from bs4 import UnicodeDammit  # Slow to import.

    decoded = UnicodeDammit(contents, user_encodings=("utf-8", "windows-1252", "latin-1"))
    text = (decoded.unicode_markup or "").rstrip(END_OF_FILE)
    if "\0" in text:
        raise InputError(
            f"{name}: this is not text. Save it as CSV, or give it the ending of its format: "
            ".xlsx, .parquet, .RData, .rds, .mat or .sav."
        )
    within("rows", (contents.count(b"\n") or contents.count(b"\r")) - HEADER_WITHIN, name)
    try:
        skipped, separator = _find_header(text, layout)
        cells = _cells(name, text, skipped, separator)
    except (csv.Error, pa.ArrowInvalid):
        raise InputError(
            f"{name}: a row is too long to be one. Look for a quotation mark that is not closed."
        ) from None
    cells.attrs = {"separator": separator, "encoding": decoded.original_encoding}
    return cells


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text[:HEAD], newline="")


def _split_line(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(text: str, layout: Layout) -> tuple[int, str]:
    """The line, and the separator, that give the most of the columns that are needed.

    Spaces part cells only if nothing else does, since a title could name a column too.
    """
    lines = list(islice(_lines(text), HEADER_WITHIN + 1))
    last = next((line for line in reversed(lines) if line.strip(f"{SEPARATORS}`\r\n")), "")
    best = Likeness(0, 0, 0), 0, ","
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in SEPARATORS[: -1 if re.search("[;\t|]|^\\S*,", last) else None]:
            cells = _split_line(line, separator)[: LIMITS["columns"]] if separator in line else []
            likeness = layout.likeness(cells)
            if likeness.required and (likeness.required, likeness.known) > best[0][::2]:
                best = likeness, number, separator
        if best[0].required == len(layout.required) < best[0].known:
            break
    if best[0].required >= (len(layout.required) if layout.header else 1):
        return best[1:]
    widths = {separator: len(_split_line(last, separator)) for separator in "\t;|, "}
    fitting = [separator for separator, width in widths.items() if width == len(layout.header)]
    return 0, next(iter(fitting + [s for s, width in widths.items() if width > 1]), ",")


def _cells(name: str, text: str, skipped: int, separator: str) -> pd.DataFrame:
    text = text[sum(map(len, islice(_lines(text), skipped))) :]
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?=[ \r\n]|\Z)", "", text)
    elif '"' in text and f"{separator} " in _lines(text).readline():
        text = re.sub(f'{re.escape(separator)} +"', f'{separator}"', text)
    head = islice(csv.reader(_lines(text), delimiter=separator), HEADER_WITHIN)
    width = statistics.mode([len(row) for row in head if any(row)] or [1])
    within("columns", width, name)

    # Arrow takes only rows of the usual width. It hands back others, numbered if in one thread.
    odd: dict[int, list[str]] = {}
    texts: dict[int, str] = {}
    names = list(map(str, range(width)))
    contents = text.encode() if text.endswith("\n") else f"{text}\n".encode()

    def read(on_odd_row: Callable[[Any], str] | None) -> pd.DataFrame:
        threads = on_odd_row is None
        return pyarrow.csv.read_csv(
            pa.BufferReader(contents),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=threads, block_size=2 * HEAD),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values='"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).to_pandas()

    try:
        cells = read(None)
    except pa.ArrowInvalid:
        cells = read(lambda row: texts.update({row.number: row.text}) or "skip")
    numbers = np.delete(np.arange(len(cells) + len(texts)), np.array([*texts], int) - 1)
    cells = cells.set_axis(numbers + 1).set_axis(range(width), axis=1)
    for number, line in texts.items():
        row = [cell.strip() for cell in _split_line(line[:HEAD].replace("\r", ""), separator)]
        while len(row) > width + 1 and not row[-1]:
            row.pop()
        if any(row):
            odd[number] = row
    if odd:
        within("columns", widest := max(map(len, odd.values())), name)
        within("cells", widest * len(cells), name, "Look for a row with too many separators.")
        rows = [[*row, *[None] * (widest - len(row))] for row in odd.values()]
        cells = pd.concat([cells, pd.DataFrame(rows, list(odd), dtype="str")]).sort_index()
    cells.index += skipped
    for _, column in cells.items() if '"' in text else ():
        long = column[
            column.str.contains("\n", regex=False) | column.str.contains("\r", regex=False)
        ]
        if len(swallowed := long[long.str.count(re.escape(separator)) >= max(width - 1, 1)]):
            raise InputError(
                f"{name}, row {swallowed.index[0]}: a quotation mark is not closed, and takes in "
                "the rows below. Remove it, or close it."
            )
    return cells
