"""The audit's checks of participants, for any kind of trials. Rows come sorted by participant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.data import IDS
from cogfit.data.labels import MISSING, changes, firsts, match_key, ranks, runs
from cogfit.data.log import Log, named
from cogfit.data.sheet import Sheet
from cogfit.limits import within
from cogfit.words import listed

THIN = 20
"""Trials. The paper on infants' gaze leaves out those who have fewer."""


def sort_rows(sheet: Sheet, columns: Sequence[str]) -> tuple[Sheet, np.ndarray]:
    """The rows in an order that owes nothing to the file's, and which repeat the one before."""
    rank = ranks(sheet.cells, columns, sorted({*sheet.cells} - {*columns}))
    order = rank.argsort(kind="stable")
    return sheet.take(order), ~changes(rank[order])


def cases(table: pd.DataFrame, details: Sequence[str] | pd.Series) -> list[tuple[str, str, str]]:
    """Some rows as the cases of a finding."""
    return list(zip(*(table[name].tolist() for name in IDS), details, strict=True))


def by_person(table: pd.DataFrame, noun: str = "rows") -> list[tuple[str, str, str]]:
    """A case for each participant who has some of these rows, with how many."""
    counts = table.groupby(IDS, sort=False).size()
    return [(cohort, person, f"{count:,} {noun}") for (cohort, person), count in counts.items()]


def drop_copies(sheet: Sheet, copies: np.ndarray) -> Sheet:
    """Leave out rows that are certainly a trial for the second time."""
    if copies.any():
        sheet.log.add(
            "duplicate trials",
            "left out",
            f"{copies.sum():,} rows repeat another in every column, and are left out (such as "
            f"{sheet.place(int(copies.argmax()))}).",
            copies.sum(),
            by_person(sheet.cells[copies]),
        )
    return sheet.take(~copies)


def look_alikes(people: pd.DataFrame) -> pd.Series:
    """For each participant, a key that those of their cohort share whose id could be a slip."""
    key = match_key(people["participant"]).str.replace(r"\s+|^0+(\d)", r"\1", regex=True)
    return people.groupby([people["cohort"], key], sort=False).ngroup()


def check_people(table: pd.DataFrame, log: Log, trials: pd.Series | None = None) -> None:
    """Note odd ids and thin participants. ``trials`` is what each row counts for, if not one."""
    person = runs(table, IDS)
    people = table[IDS].iloc[firsts(person)]
    within("participants", len(people), "Column participant", "Check that it holds their ids.")
    if (people["participant"] == "").all():
        return
    if len(alike := people[look_alikes(people).duplicated(keep=False)]):
        found = cases(alike, [""] * len(alike))
        text = f"These ids look alike, and are kept apart as typed: {named(found)}."
        log.add(
            "ids", "noted", f"{text} If some are one participant, type them the same.", 0, found
        )
    cohorts = people["cohort"].drop_duplicates()
    if len(alike := cohorts[match_key(cohorts).duplicated(keep=False)]):
        log.add(
            "ids", "noted", f"These cohorts look alike, and are kept apart: {listed([*alike])}."
        )
    if len(odd := people[match_key(people["participant"]).isin(MISSING)]):
        found = cases(odd, [""] * len(odd))
        log.add(
            "ids", "noted", f"Taken for ids, and not for missing ones: {named(found)}.", 0, found
        )
    counts = np.bincount(person, trials)
    if (thin := (counts > 0) & (counts < THIN)).any():
        found = cases(people[thin], [f"{count:g}" for count in counts[thin]])
        text = (
            f"{thin.sum():,} of {len(people):,} participants have under {THIN} trials, so their "
            f"own estimates say little. They are kept: {named(found)}."
        )
        log.add("thin participants", "noted", text, thin[person].sum(), found)
