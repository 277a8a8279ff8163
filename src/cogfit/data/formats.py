"""The tables in a file, whatever its format. No reader here runs code from the file."""

import io
import statistics
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogfit.data.delimited import split
from cogfit.data.layout import Layout
from cogfit.errors import InputError
from cogfit.limits import within

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


class Table(NamedTuple):
    """Cells as a file has them. The index is the row number that the user sees."""

    cells: pd.DataFrame
    named: bool
    """Whether the columns have their names. If not, any header is among the cells."""
    labels: Mapping[str, Mapping[Any, str]] = {}
    """For some columns, the word that each code stands for."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        """From a data frame. An index that has a name is a column."""
        keep = any(name and name not in frame.columns for name in frame.index.names)
        cells = frame.reset_index(drop=not keep, allow_duplicates=True)
        named = not cells.columns.equals(pd.RangeIndex(cells.shape[1]))
        return cls(cells.set_axis(cells.index + 1), named)


def read_bytes(path: Path) -> bytes:
    """A file's contents, or the reason why not."""
    try:
        path = path.expanduser()
        kind = "megabytes of workbook" if path.suffix.lower() in WORKBOOKS else "megabytes"
        within(kind, path.stat().st_size / 10**6, str(path), "Leave out columns, or split it up.")
        return path.read_bytes()
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{path}: {reason}. Check the path to the file.") from None


def read_tables(path: Path, layout: Layout) -> dict[str, Table]:
    """By the name of their sheet or variable. In a format that holds just one, that is empty."""
    if path.suffix.lower() not in FORMATS:
        return {"": Table(split(str(path), read_bytes(path), layout), named=False)}
    tables = {str(name): _as_table(x) for name, x in read_objects(path).items()}
    return {name: table for name, table in tables.items() if table is not None}


def read_objects(path: Path) -> Mapping[str, Any]:
    """All that a file in one of the ``FORMATS`` holds."""
    contents, (read, kind, way_out) = io.BytesIO(read_bytes(path)), FORMATS[path.suffix.lower()]
    try:
        with warnings.catch_warnings(action="ignore"):
            return read(contents)
    except InputError as error:
        raise InputError(f"{path}{error}") from None
    except Exception:  # None of these libraries has one type for a damaged file.
        raise InputError(f"{path}: this is not a readable {kind}. {way_out}") from None


def _workbook(file: io.BytesIO) -> Mapping[str, Any]:
    options = {"header": None, "dtype": object, "na_filter": False}
    return pd.read_excel(file, sheet_name=None, engine="calamine", **options)


def _parquet(file: io.BytesIO) -> Mapping[str, Any]:
    from pyarrow.parquet import read_metadata

    size = read_metadata(file)
    within("rows", size.num_rows, "")
    within("cells", size.num_rows * size.num_columns, "")
    return {"": pd.read_parquet(file, dtype_backend="numpy_nullable")}


def _spss(file: io.BytesIO) -> Mapping[str, Any]:
    import pyreadstat

    frame, about = pyreadstat.read_sav(file)
    return {"": Table.of(frame)._replace(labels=about.variable_value_labels)}


def _r_objects(file: io.BytesIO) -> Mapping[str, Any]:
    import rdata

    return rdata.read_rda(file, default_encoding="utf-8")


def _r_object(file: io.BytesIO) -> Mapping[str, Any]:
    import rdata

    found = rdata.read_rds(file, default_encoding="utf-8")
    return found if isinstance(found, dict) and _as_table(found) is None else {"": found}


def _matlab(file: io.BytesIO) -> Mapping[str, Any]:
    from scipy.io import loadmat

    found = {name: x for name, x in loadmat(file, simplify_cells=True).items() if name[:2] != "__"}
    return found | {"(the variables)": found}


def _as_table(thing: Any) -> Table | None:
    """A data frame, a matrix, columns of one length by name, or a list of records."""
    if isinstance(thing, Table):
        return thing
    if isinstance(thing, pd.DataFrame):
        return Table.of(thing)
    if hasattr(thing, "to_pandas") and thing.ndim == 2:  # An R matrix with names is an xarray.
        return Table.of(thing.to_pandas().rename_axis(None))
    if isinstance(thing, np.ndarray) and thing.ndim == 2 and not thing.dtype.names:
        return Table.of(pd.DataFrame(_cells(thing)))
    if isinstance(thing, dict):
        arrays = {
            n: x
            for n, x in thing.items()
            if getattr(x, "ndim", 0) == 1 and not getattr(x.dtype, "names", None)
        }
        length = max(statistics.multimode(map(len, arrays.values())), default=0)
        if len(columns := {n: _cells(x) for n, x in arrays.items() if len(x) == length}) > 1:
            return Table.of(
                pd.DataFrame(columns | {n: x for n, x in thing.items() if np.isscalar(x)})
            )
    if isinstance(thing, list) and thing and all(isinstance(x, dict) for x in thing):
        return Table.of(pd.DataFrame(thing, dtype=object).map(_cell))
    return None


def _cells(array: Any) -> Any:
    """As pandas takes them."""
    if not isinstance(array, np.ndarray):
        return array
    if array.dtype == object:
        return np.frompyfunc(_cell, 1, 1)(array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _cell(value: Any) -> Any:
    """MATLAB has an empty array for an empty cell."""
    return (str(value) if value.size else None) if isinstance(value, np.ndarray) else value


FORMATS: dict[str, tuple[Callable[[io.BytesIO], Mapping[str, Any]], str, str]] = {
    **dict.fromkeys(WORKBOOKS, (_workbook, "workbook", "Save it as .xlsx with no password.")),
    ".parquet": (_parquet, "Parquet file", "Write it again."),
    **dict.fromkeys((".sav", ".zsav"), (_spss, "SPSS file", "Save it again, or export CSV.")),
    **dict.fromkeys((".rdata", ".rda"), (_r_objects, "R file", "Save it with save().")),
    ".rds": (_r_object, "R file", "Save it with saveRDS()."),
    ".mat": (_matlab, "MATLAB file", "Save it with save(..., '-v7'), or export CSV."),
}
