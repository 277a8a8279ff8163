"""Open a file, a folder or a data frame, and find the table in it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cogfit.data.formats import FORMATS, TEXT, Table, read_bytes, read_tables
from cogfit.data.header import find_header, to_sheet
from cogfit.data.layout import Layout, plain
from cogfit.data.log import Log
from cogfit.data.sequences import MEASURES, OUTCOMES
from cogfit.data.sheet import Sheet
from cogfit.errors import InputError
from cogfit.limits import within
from cogfit.words import listed

type Source = str | os.PathLike[str] | pd.DataFrame

NUMERIC = ("trial", "count", *MEASURES, *OUTCOMES)


def open_sheet(source: Source, layout: Layout, frame_name: str, log: Log | None = None) -> Sheet:
    """Read a file or take a data frame, and check its header. ``FILE#NAME`` picks a sheet."""
    log = Log() if log is None else log
    if isinstance(source, pd.DataFrame):
        return to_sheet(frame_name, Table.of(source), layout, log)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a file's path or a data frame, not a {type(source).__name__}.")
    path, wanted = Path(source), ""
    if "#" in path.name and not _is(Path.exists, path):
        name, _, wanted = path.name.rpartition("#")
        path = path.with_name(name or path.name)
    tables = read_tables(path, layout)
    part = _pick(path, tables, layout, wanted, log)
    name = f"{path}#{part}" if part and len(tables) > 1 else str(path)
    return replace(
        to_sheet(name, tables[part], layout, log),
        stem=f"{path.stem}#{wanted}" if wanted else path.stem,
    )


def open_cohorts(
    sources: Sequence[Source], layout: Layout, log: Log, beside: object = None
) -> list[Sheet]:
    """A sheet for each source, with a cohort column. A folder's files, but ``beside``, are one."""
    sheets, own_column = [], []
    within("cohorts", len(sources), "The files", "If each is a participant, give their folder.")
    for number, source in enumerate(sources, 1):
        if isinstance(source, str | os.PathLike) and _is(Path.is_dir, Path(source)):
            sheet = _open_folder(Path(source), layout, log, beside)
        else:
            sheet = open_sheet(source, layout, f"data frame {number}", log)
        own_column.append("cohort" in sheet)
        cohorts = sheet.cohorts(f"cohort{number}")
        sheets.append(replace(sheet, cells=sheet.cells.assign(cohort=cohorts)))
        within("rows", sum(map(len, sheets)), sheet.name)

    names = [name for sheet in sheets for name in sheet.cells["cohort"].unique()]
    within("cohorts", len({*names}), sheets[0].name, "Check the column cohort.")
    for sheet, has_column in zip(sheets, own_column, strict=True):
        if not has_column and names.count(name := sheet.cells["cohort"][0]) > 1:
            sheet.fail(
                f"two files would both be the cohort {name!r}, which could merge their "
                "participants. Give each file once, and rename one or add a cohort column."
            )
    if len(sheets) > 2 and not any(own_column):
        alone = ("participant" not in s or s.text("participant").nunique() == 1 for s in sheets)
        if all(alone):
            sheets[0].fail(
                "each file has one participant, and would be a cohort of its own. Give the folder "
                "that holds them, to read them as one cohort; or add a cohort column."
            )
    return sheets


def check_mapped(sheets: Sequence[Sheet], *layouts: Layout) -> None:
    """Refuse a name of the user's that no table has, since it would be passed over."""
    typed = {plain(name) for sheet in sheets for name in sheet.typed.values()}
    for theirs, ours in (pair for layout in layouts for pair in layout.mapped.items()):
        if plain(theirs) not in typed:
            header = listed([*sheets[0].typed.values()], 30)
            sheets[0].fail(
                f"there is no column named {theirs} to take for {ours}. It has {header}."
            )


def _is(test: Callable[[Path], bool], path: Path) -> bool:
    try:
        return test(path.expanduser())
    except (OSError, RuntimeError):  # Reading it will say why.
        return False


def _open_folder(folder: Path, layout: Layout, log: Log, beside: object) -> Sheet:
    """A file with no column for the participant gives them its own stem."""
    try:
        found = sorted(p for p in folder.expanduser().iterdir() if not re.match(r"\.|~\$", p.name))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path to the folder.") from None
    if isinstance(beside, str | os.PathLike):
        found = [path for path in found if path.resolve() != Path(beside).expanduser().resolve()]
    paths = [
        p for p in found if p.suffix.lower() in (*TEXT, *FORMATS) and plain(p.stem) != "readme"
    ]
    if not paths:
        raise InputError(f"{folder}: this folder has no file of data. Give the one that has them.")
    within("participants", len(paths), str(folder))
    if others := [path.name for path in sorted({*found} - {*paths})]:
        log.add("files", "noted", f"{folder}: not read, being no tables: {listed(others)}.")

    each = replace(
        layout,
        required=[name for name in layout.required if name != "participant"],
        optional=[*dict.fromkeys(["participant", *layout.optional])],
    )
    sheets, mine, rows = [], Log(), 0
    for path in paths:
        sheet = open_sheet(path, each, "", mine)
        stem = re.sub(
            r"(?i)^copy of |[ _-]*(copy|kopie|copie)( \d+| ?\(\d+\))?$| ?\(\d+\)$", "", path.stem
        )
        original = path.with_stem(stem or path.stem)
        if original != path and original.is_file() and read_bytes(original) == read_bytes(path):
            sheet.fail(f"it is a copy of {original.name}. Move it out of the folder.")
        words = {name: sheet.text(name) for name in sheet.labels if name not in NUMERIC}
        words["participant"] = sheet.ids("participant") if "participant" in sheet else path.stem
        sheets.append(replace(sheet, cells=sheet.cells.assign(**words), labels={}))
        within("rows", rows := rows + len(sheet), str(folder))
        if odd := ({*sheets[0].cells} ^ {*sheets[-1].cells}) & {*layout.known}:
            sheet.fail(f"only one of this and {paths[0].name} has a column {min(odd)}. Add it.")
    ids = pd.Series([x for sheet in sheets for x in sheet.cells["participant"].unique()])
    if len(paths) > 1 and ids.nunique() == 1 and not {"session", "cohort"} & {*sheets[0].cells}:
        raise InputError(
            f"{folder}: every file names the participant {ids[0]!r}. Correct the ids, or remove "
            "that column, so that each is named by their file; or add a session column."
        )
    if len(several := ids[ids.duplicated()].unique()):
        text = f"{folder}: taken for one participant, though in several files: {listed(several)}."
        log.add("ids", "noted", text)
    log.extend(finding for finding in mine if finding.action != "read")
    log.add("rows", "read", f"{folder}: {rows:,} rows in {len(paths):,} files.", rows)
    joined = Sheet.join(sheets, str(folder))
    return replace(joined, log=log, stem=folder.expanduser().resolve().name)


def _pick(path: Path, tables: dict[str, Table], layout: Layout, wanted: str, log: Log) -> str:
    """The one table of a file that has the columns."""
    if not tables:
        raise InputError(
            f"{path}: no table can be read from it. Save a data frame, a struct or a matrix. Only "
            "MATLAB opens its own type table: export one with writetable(T, 'trials.csv')."
        )
    if wanted and wanted not in tables:
        raise InputError(f"{path}: it has no table named {wanted}. It has {listed([*tables])}.")
    if wanted or len(tables) == 1:
        return wanted or next(iter(tables))
    found = {name: find_header(table, layout)[0] for name, table in tables.items()}
    scores = {name: (likeness.required, likeness.telling) for name, likeness in found.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if layout.header and max(scores.values())[0] < len(layout.required):
        best = [n for n, t in tables.items() if t.cells.shape[1] == len(layout.header)] or best
    if len(best) > 1:
        raise InputError(
            f"{path}: it is not clear which table has {', '.join(layout.required)}. There are "
            f"{listed(best)}. Name the one to read, as in '{path}#{best[0]}'. Several are cohorts."
        )
    others = listed([name for name in tables if name != best[0]])
    near = [name for name, x in found.items() if x.required and x.telling >= 0 and x.known > 1]
    text = f"{path}: {best[0]} has the columns, and is read. These are not: {others}."
    log.add("tables", "noted" if {*near} - {*best} else "read", text)
    return best[0]
