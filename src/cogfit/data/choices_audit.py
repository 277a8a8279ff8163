"""Mistakes in responses that no single row shows, and that would give a clean but wrong fit."""

import numpy as np
import pandas as pd

from cogfit.data import IDS, SIMULATED
from cogfit.data.labels import NO_VALUE, firsts, match_key, ranks, runs
from cogfit.data.layout import plain
from cogfit.data.log import named
from cogfit.data.people import by_person, cases, check_people, drop_copies, sort_rows
from cogfit.data.sheet import Sheet
from cogfit.data.stimuli import categories
from cogfit.words import listed

ORDER = [*IDS, "stimulus", "response"]
NAMES_FOR_COUNTS = ("n", "counts", "freq", "frequency")
FEW_LEVELS = 12
PARTS = ("session", "condition", "block", "phase", "run", "day", "task", "stage", "part", "epoch")
"""Columns within which trials may be numbered afresh. A name need only contain one."""


def audit_responses(sheet: Sheet, stimuli: pd.DataFrame, name: str, counted: bool) -> pd.DataFrame:
    """The responses in order. ``name`` is the stimuli's. ``counted`` if they came with counts."""
    sheet, copies = sort_rows(sheet, ORDER)
    if SIMULATED not in sheet:
        if (sheet.cells["count"] != 1).any():
            _repeated_counts(sheet)
        elif "trial" in sheet:
            sheet = _repeated_trials(sheet, copies)
    table, log, known = sheet.cells, sheet.log, categories(stimuli)
    if not counted and len(table) > 8 and len(table) == runs(table, ORDER)[-1] + 1:
        # Stimuli that get several responses, but never the same one twice, have been counted.
        several = len(table) > 1.25 * (runs(table, ORDER[:3])[-1] + 1) + 2
        if several or table.columns.str.casefold().isin(NAMES_FOR_COUNTS).any():
            sheet.fail(
                "this looks like a table of counts, but no column is named count. Map it with "
                "--column count=YOURS; or, if each row is one trial, add a count column of 1s."
            )

    unanswered = (table["response"] == "").to_numpy()
    if not (answers := table["count"].mask(unanswered, 0)).any():
        sheet.fail("there are no responses to fit: every row is unanswered or has a count of 0.")
    if len(known) > 2 and (unchosen := sorted({*known} - {*table["response"].unique()})):
        sheet.fail(
            f"no response is {unchosen[0]!r}, which {name} has as a category. If it marks "
            "transfer items, leave their category empty. If not, add a row for it with count 0."
        )
    if len(places := np.flatnonzero(unanswered)):
        text = (
            f"{len(places):,} of {len(table):,} rows have no response and are left out (such as "
            f"{sheet.place(places[sheet.rows[places].argmin()])})."
        )
        log.add("missing values", "left out", text, len(places), by_person(table[unanswered]))
    people = table.iloc[firsts(person := runs(table, IDS))]
    if (silent := np.bincount(person, answers) == 0).any():
        found = cases(people[silent], [""] * silent.sum())
        log.add(
            "thin participants", "noted", f"Left out, having no answers: {named(found)}.", 0, found
        )
    if unused := sorted({*stimuli["stimulus"].unique()} - {*table["stimulus"].unique()}):
        log.add("stimuli", "read", f"{name}: nobody answered {listed(unused)}.")
    check_people(table, log, answers)
    return table


def _repeated_counts(sheet: Sheet) -> None:
    """Counts for one cell are added up, unless they look pasted."""
    table = sheet.cells
    cell = pd.Series(ranks(table, [], [name for name in table if name != "count"]))
    if not (repeated := cell.duplicated().to_numpy() & (table["count"] > 1)).any():
        return
    differs = table["count"].groupby(cell).transform("nunique") > 1
    pasted = ~(differs & repeated).groupby(runs(table, IDS)).transform("any")
    if (copies := repeated & pasted).sum() > 1:
        problem = (
            "comes twice for this stimulus and response, as if rows were pasted twice. Remove the "
            "copies; or, if they are other trials, tell them apart with a block or session column."
        )
        sheet.refuse(copies, "count", problem, "duplicate trials")
    else:
        text = f"{repeated.sum():,} rows repeat a stimulus and response, and their counts are added"
        place = sheet.place(int(repeated.argmax()))
        sheet.log.add("duplicate trials", "noted", f"{text} (such as {place}).", repeated.sum())


def _repeated_trials(sheet: Sheet, copies: np.ndarray) -> Sheet:
    """A number that comes twice is a copy or a clash, unless the numbering starts afresh."""
    table = sheet.cells
    person, free = runs(table, IDS), [x for x in table if x not in (*ORDER, "trial", "count")]
    parts = [name for name in free if any(part in plain(name) for part in PARTS)]
    numbered = ~match_key(table["trial"]).isin(NO_VALUE).to_numpy()

    def clashing(parts: list[str]) -> tuple[pd.Series, pd.Series]:
        key = pd.Series(ranks(table, [], [*IDS, "trial", *parts]))
        return key, key[~copies & numbered].duplicated(keep=False).reindex(
            key.index, fill_value=False
        )

    key, clashes = clashing(parts)
    if clashes.any():  # A column of any name may tell training from test.
        for name in (x for x in free if x not in parts and table[x].nunique() <= FEW_LEVELS):
            if (table[name].groupby(person).nunique() > 1).mean() > 0.5:
                parts.append(name)
        key, clashes = clashing(parts)
    if not (clashes.any() or copies.any()):
        return sheet
    # With two people under one id, or one pasted twice, only that one would repeat throughout.
    times = key.groupby(key).transform("size").mask(~numbered, 1)
    throughout = ((times > 1).groupby(person).mean() > 0.5).mean() > 0.5
    if throughout and (times.median() > 2 or clashes.groupby(person).any().mean() > 0.25):
        text = "Trial numbers repeat within participants, so they cannot show duplicates."
        sheet.log.add("duplicate trials", "noted", f"{text} Every row counts.", (times > 1).sum())
        return sheet
    problem = (
        "comes twice for this participant, with other values. Remove one, correct the id, or tell "
        "the two apart with a block or session column."
    )
    sheet.refuse(clashes, "trial", problem, "duplicate trials")
    return drop_copies(sheet, copies & numbered)
