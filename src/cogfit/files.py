"""Write results without ever spoiling what is there."""

from __future__ import annotations

import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cogfit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMULA = r"^(?![+-]\d+(\.\d+)?$)(?=[=+\-@\t\r])"
"""Where text begins that a spreadsheet would evaluate."""


def check_free(folder: Path) -> None:
    """Refuse a folder that holds anything but hidden files, or that cannot be written."""
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest} is not a folder that can be written to. Name another.")
        if nearest == folder and any(not p.name.startswith(".") for p in folder.iterdir()):
            raise InputError(
                f"{folder} is not empty, and nothing is overwritten. Name a new folder."
            )


def numbered(path: Path) -> Iterator[Path]:
    """A path, and then the same with -2, -3 and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


def first_free(path: Path) -> Path:
    """The first of ``numbered`` that does not exist."""
    return next(name for name in numbered(path) if not name.exists())


@contextmanager
def staged(folder: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """A scratch folder whose files move into ``folder`` only once all have been written."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".cogfit-", dir=folder) as scratch:
            yield Path(scratch)
            moves = {path: folder / path.name for path in Path(scratch).iterdir()}
            for target in moves.values():
                if target.exists() and not overwrite:
                    raise InputError(f"{target} exists, and is not overwritten. Name a new file.")
            for path, target in moves.items():
                path.replace(target)


def write_csv(table: pd.DataFrame, path: Path, digits: int = 7) -> None:
    """Write a table in which users' labels stay text when a spreadsheet opens it."""
    text = table.select_dtypes(exclude="number")
    safe = {name: text[name].astype("str").str.replace(FORMULA, "'", regex=True) for name in text}
    header = list(table.columns.str.replace(FORMULA, "'", regex=True))
    table.assign(**safe).to_csv(path, index=False, header=header, float_format=f"%.{digits}g")


@contextmanager
def results_folder(
    folder: str | os.PathLike[str], verdict: object, tables: Mapping[str, pd.DataFrame]
) -> Iterator[Path]:
    """Write tables and ``verdict.txt`` to a new or empty folder, with whatever else is staged."""
    folder = Path(folder).expanduser()
    check_free(folder)
    with staged(folder) as stage:
        (stage / "verdict.txt").write_text(f"{verdict}\n", encoding="utf-8")
        for name, table in tables.items():
            write_csv(table, stage / f"{name}.csv")
        yield stage


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Cannot write to {folder}: {reason}. Name another folder.") from None
