"""Open a file, a folder or a data frame, and find the table in it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED
from cogfit.data.formats import FORMATS, TEXT, Table, read_bytes, read_tables
from cogfit.data.layout import HEADER_WITHIN, Layout, Likeness, plain
from cogfit.data.log import Log, listed
from cogfit.data.sequences import MEASURES, OUTCOMES
from cogfit.data.sheet import Sheet, as_text
from cogfit.errors import InputError
from cogfit.files import MARKED
from cogfit.limits import within

type Source = str | os.PathLike[str] | pd.DataFrame

NUMERIC = ("trial", "count", *MEASURES, *OUTCOMES)
NO_NAME = r"|Unnamed: [\d.]+|\.\.\.\d+"


def open_sheet(source: Source, layout: Layout, frame_name: str, log: Log | None = None) -> Sheet:
    """Read a file or take a data frame, and check its header. ``FILE#NAME`` picks a sheet."""
    log = Log() if log is None else log
    if isinstance(source, pd.DataFrame):
        return _sheet(frame_name, Table.of(source), layout, log)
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
        _sheet(name, tables[part], layout, log),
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
    found = {name: _find_header(table, layout)[0] for name, table in tables.items()}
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


def _find_header(table: Table, layout: Layout) -> tuple[Likeness, int]:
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
    cells, ((count, _, _), position) = table.cells, _find_header(table, layout)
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


def _sheet(name: str, table: Table, layout: Layout, log: Log) -> Sheet:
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
