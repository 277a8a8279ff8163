"""Write results without ever spoiling what is there."""

from __future__ import annotations

import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cogfit.errors import InputError
from cogfit.words import harmless

if TYPE_CHECKING:
    import pandas as pd

START = r"(?:^|(?<=[;\t\r\n]))"
"""Where a cell may begin, since a spreadsheet may part them otherwise than by commas."""
FORMULA = rf"{START}(?![+-]\d+(\.\d+)?$)(?=[=+\-@\t\r])"
"""Where text begins that a spreadsheet would evaluate."""
MARKED = rf"{START}'(?=[=+\-@\t\r])"
"""The mark that keeps it text."""


class WriteError(InputError):
    """The disk would not take a file."""

    def __init__(self, folder: Path, reason: object) -> None:
        super().__init__(f"Cannot write to {folder}: {reason}. Name another folder.")
        self.reason = reason


def check_free(folder: Path) -> None:
    """Refuse a folder that holds anything but hidden files, or that cannot be written."""
    folder = folder.expanduser()
    with explained(folder):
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
def staged(folder: Path, *, overwrite: bool = False, alone: bool = False) -> Iterator[Path]:
    """A scratch folder whose files move into ``folder`` only once all have been written.

    A folder that is to hold them ``alone`` appears in one step, if it does not exist yet.
    """
    with explained(folder):
        home = folder.absolute().parent if alone and not folder.exists() else folder
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".cogfit-", dir=home) as scratch:
            (stage := Path(scratch, "stage")).mkdir()
            yield stage
            for path in filter(Path.is_file, stage.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file)  # A network's disk may say only now that it is full.
            if alone:
                check_free(folder)
            if home == folder or folder.exists():
                _move_in(stage, folder, overwrite)
            else:
                stage.rename(folder)


def _move_in(stage: Path, folder: Path, overwrite: bool) -> None:
    """All or none. Each name is claimed first, so of two runs at once only one succeeds."""
    with ExitStack() as undo:
        for path in sorted(stage.iterdir()):
            target = folder / path.name
            if not overwrite:
                try:
                    target.mkdir() if path.is_dir() else target.touch(exist_ok=False)
                except FileExistsError:
                    message = f"{target} exists, and is not overwritten. Name a new file."
                    raise InputError(message) from None
                undo.callback(target.replace, path)
            path.replace(target)
        undo.pop_all()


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
    with staged(folder, alone=True) as stage:
        (stage / "verdict.txt").write_text(harmless(f"{verdict}\n"), encoding="utf-8")
        for name, table in tables.items():
            write_csv(table, stage / f"{name}.csv")
        yield stage


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names the folder."""
    try:
        yield
    except WriteError as error:  # From a folder within this one, whose name is only scratch.
        raise WriteError(folder, error.reason) from None
    except OSError as error:
        raise WriteError(folder, os.strerror(error.errno) if error.errno else error) from None
