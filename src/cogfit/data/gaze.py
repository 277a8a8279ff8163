"""Read trials of the infant gaze task."""

import numpy as np
import pandas as pd

from cogfit.cores import in_parallel
from cogfit.data import IDS, SIMULATED, Data
from cogfit.data.gaze_audit import audit_trials
from cogfit.data.labels import MISSING, firsts, match_key, one_spelling, runs
from cogfit.data.layout import PARTICIPANT, Columns, Layout, Names
from cogfit.data.log import Log, named
from cogfit.data.people import by_person, cases, check_people, drop_copies, sort_rows
from cogfit.data.sequences import MEASURES, OUTCOMES, SEQUENCE, SHORT_SEQUENCES
from cogfit.data.sheet import Sheet
from cogfit.data.sources import Source, check_mapped, open_cohorts
from cogfit.errors import InputError
from cogfit.settings import whole

MOST_BITS = 64
LAYOUT = Layout(
    required=("participant", "sequence", "trial"),
    optional=("cohort", "session", "location", *MEASURES, *OUTCOMES),
    aliases={
        **PARTICIPANT,
        "nseq": "sequence",
        "ntrialseq": "trial",
        "i": "surprise",
        "h": "predictability",
        "d": "information_gain",
        "dwell": "looking_time",
        "slat": "saccadic_latency",
        "event": "look_away",
    },
)


def read_gaze(
    *sources: Source,
    columns: Columns = None,
    header: Names = None,
    missing: Names = None,
    min_trials: int | None = None,
    min_sequence_trials: int | None = None,
) -> Data:
    """Read and audit gaze trials, a row for each trial watched.

    Args:
        sources: Files, data frames, or folders with a file for each infant. Each is a cohort,
            named by its stem, unless it has a ``cohort`` column. Ids may repeat between cohorts.
        columns: Your name for each of cogfit's columns, as in ``{"participant": "ID"}``.
        header: The names of the columns, for any file that has no header.
        missing: Further codes for a missing value, such as ``[-999, "looking_time=0"]``.
        min_trials: Leave out infants with fewer trials. Poli et al. (2024) asked for 20.
        min_sequence_trials: And before that, sequences with fewer. They asked for 4.
    """
    if not sources:
        raise InputError("Give at least one file or data frame of gaze trials.")
    layout, log = LAYOUT.adapted(columns, header, missing), Log()
    sheets = open_cohorts(sources, layout, log)
    check_mapped(sheets, layout)
    sheet = Sheet.join([sheet.holding(_trials(sheet)) for sheet in sheets])
    sheet = audit_trials(drop_copies(*sort_rows(sheet, [*SEQUENCE, "trial"])))
    log.settle()
    if min_sequence_trials is not None:
        least = whole("min_sequence_trials", min_sequence_trials, 1, 10**6)
        sheet = _at_least(sheet, least, SEQUENCE, SHORT_SEQUENCES)
    if min_trials is not None:
        sheet = _at_least(sheet, whole("min_trials", min_trials, 1, 10**6), IDS, "few trials")
    check_people(sheet.cells, log)
    _note_missing(sheet.cells, log)
    return Data("gaze", {"trials": sheet.cells}, log.notes(), log=tuple(log))


def _trials(sheet: Sheet) -> dict[str, pd.Series]:
    columns = {
        "cohort": sheet.cells["cohort"],
        "participant": sheet.ids("participant"),
        "session": one_spelling(sheet.ids("session", optional=True)),
        "sequence": match_key(sheet.ids("sequence")),
        "trial": (trial := sheet.numbers("trial")),
    }
    sheet.refuse(trial != trial.round(), "trial", "is not a whole number. Count 1, 2, 3, ...")
    columns |= _information(sheet) | _outcomes(sheet)
    return columns | sheet.others(columns)


def _information(sheet: Sheet) -> dict[str, pd.Series]:
    """The targets' locations, or else the measures ready-made."""
    if "location" in sheet:
        location = match_key(sheet.known("location"))
        advice = "Give the target's location on every trial watched."
        sheet.refuse(location.isin(MISSING), "location", f"names no location. {advice}")
        if given := [name for name in MEASURES if name in sheet]:
            text = f"the model computes its measures from location, and not {', '.join(given)}"
            sheet.log.add("other columns", "noted", f"{sheet.name}: {text}.")
        return {"location": location} | {n: sheet.numbers(n, complete=False) for n in given}
    if lacking := [name for name in MEASURES if name not in sheet]:
        sheet.fail(
            f"there is no column named location, nor {' or '.join(lacking)}. Give location, or "
            f"all of {', '.join(MEASURES)}. To map yours: --column location=YOURS."
        )
    measures = {name: sheet.numbers(name) for name in MEASURES}
    for name, values in measures.items():
        problem = "is too large to be in bits. Give each measure on every trial watched."
        sheet.refuse(values.abs() > MOST_BITS, name, problem, "impossible values")
    if measures["surprise"].max() < 0:
        problem = "is below zero, as is the whole column. Surprise is minus the log probability."
        sheet.refuse(measures["surprise"] < 0, "surprise", problem, "impossible values")
    return measures


def _outcomes(sheet: Sheet) -> dict[str, pd.Series]:
    names = [name for name in OUTCOMES if name in sheet]
    found = in_parallel(lambda x: sheet.numbers(x, complete=False, yes_no=x == "look_away"), names)
    outcomes = dict(zip(names, found, strict=True))
    if not outcomes:
        sheet.fail(
            f"there is no outcome. Name a column {' or '.join(OUTCOMES)}, or map yours with "
            "--column looking_time=YOURS."
        )
    if (away := outcomes.get("look_away")) is not None:
        # A Poisson simulates counts, and a refit must see them all to be fair.
        allowed = (away >= 0) & (away == away.round()) & ((away <= 1) | (SIMULATED in sheet))
        advice = "Write 1 on the trial where the infant looked away, else 0."
        wrong = away.notna() & ~allowed
        sheet.refuse(wrong, "look_away", f"is neither 0 nor 1. {advice}", "impossible values")
    return outcomes


def _at_least(sheet: Sheet, least: int, keys: list[str], check: str) -> Sheet:
    """Apply an inclusion rule, and log all whom it excludes."""
    trials, noun = sheet.cells, "infants" if keys == IDS else "sequences"
    sizes = np.bincount(run := runs(trials, keys))
    short, heads = sizes < least, trials.iloc[firsts(run)]
    if short.all():
        raise InputError(f"No {noun} have {least} trials. Ask for at most {sizes.max()}.")
    details = [f"{size} trials" for size in sizes[short]]
    if keys != IDS:
        labels = heads[short]["session"] + " " + heads[short]["sequence"]
        details = [f"sequence {x.strip()}, {size}" for x, size in zip(labels, details, strict=True)]
    found = cases(heads[short], details)
    text = f"The rule of {least} trials leaves out {short.sum():,} of {len(short):,} {noun}"
    text += f": {named(found)}." if found else "."
    sheet.log.add(check, "left out", text, sizes[short].sum(), found)
    person = runs(trials, IDS)
    if keys != IDS and len(
        gone := by_person(trials[np.bincount(person, ~short[run])[person] == 0])
    ):
        sheet.log.add(check, "noted", f"That leaves nothing of {named(gone)}.", 0, gone)
    return sheet.take(~short[run])


def _note_missing(trials: pd.DataFrame, log: Log) -> None:
    gaps = trials[trials.columns.intersection(OUTCOMES)].isna()
    if listed := ", ".join(f"{name} in {count:,}" for name, count in gaps.sum().items() if count):
        text = (
            f"Of {len(trials):,} rows, values are missing for {listed}. Those rows still count "
            "for their other outcomes, and the learner sees them."
        )
        log.add("missing values", "noted", text, gaps.any(axis=1).sum())
    people = trials.iloc[firsts(person := runs(trials, IDS))]
    for name, gap in gaps.items():
        none = np.bincount(person, ~gap) == 0
        if none.any() and not none.all():
            found = cases(people[none], [""] * none.sum())
            text = f"With no {name} at all, so that their scores for it are the population's"
            log.add("thin participants", "noted", f"{text}: {named(found)}.", 0, found)
