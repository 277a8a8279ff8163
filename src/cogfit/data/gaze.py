"""Read trials of the infant gaze task."""

import pandas as pd

from cogfit.data import SIMULATED, Data
from cogfit.data.sheet import MISSING, Layout, Sheet, Source, in_order, match_key, open_sheet
from cogfit.errors import InputError

MEASURES = ("surprise", "predictability", "information_gain")
OUTCOMES = ("looking_time", "saccadic_latency", "look_away")
SEQUENCE = ["cohort", "participant", "session", "sequence"]
"""The columns that tell one sequence from every other."""
MISSING_CODES = (-1, -9, -99, -999, -9999, 999, 9999, 99999)
MAX_RATIO_OF_UNITS = 30
LAYOUT = Layout(
    required=("participant", "sequence", "trial"),
    optional=("cohort", "session", "location", *MEASURES, *OUTCOMES),
    aliases={
        "subj": "participant",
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


def read_gaze(*sources: Source) -> Data:
    """Read gaze trials from files or data frames, a row for each trial watched.

    Each source is a cohort, named by the file's stem, unless it has a ``cohort`` column. An
    infant is a cohort and an id, so ids may repeat between cohorts.
    """
    if not sources:
        raise InputError("Give at least one file or data frame of gaze trials.")
    sheets = [open_sheet(s, LAYOUT, f"data frame {n}") for n, s in enumerate(sources, 1)]
    stems = [sheet.stem for sheet in sheets if "cohort" not in sheet]
    for sheet in sheets:
        if sheet.stem and stems.count(sheet.stem) > 1:
            sheet.fail(
                f"two files would both be the cohort {sheet.stem!r}, which could merge their "
                "infants. Give each file once, and rename one or add a cohort column."
            )
    tables = [_trials(sheet, f"cohort{n}") for n, sheet in enumerate(sheets, 1)]
    trials = pd.concat(tables, keys=range(len(tables)))
    repeated = trials.duplicated([*SEQUENCE, "trial"])
    for number, sheet in enumerate(sheets):
        sheet.refuse(
            repeated.loc[number],
            "trial",
            "comes twice in this participant's sequence. Remove the copy, or tell the two apart "
            "with a session or cohort column.",
        )
    trials = trials.fillna(dict.fromkeys(trials.select_dtypes("str").columns, ""))
    trials = in_order(trials, [*SEQUENCE, "trial"]).reset_index(drop=True)
    _check_coding(trials[trials[SIMULATED] == ""] if SIMULATED in trials else trials)
    return Data("gaze", {"trials": trials}, tuple(note for s in sheets for note in s.notes))


def _check_coding(trials: pd.DataFrame) -> None:
    """Refuse two mistakes that no single row shows, and that would give a clean, wrong fit."""
    cohort = trials["cohort"]
    for name in trials.columns.intersection(["looking_time", "saccadic_latency"]):
        sizes = trials[name].abs().groupby(cohort).median()
        if sizes.max() > MAX_RATIO_OF_UNITS * sizes.min() > 0:
            raise InputError(
                f"Column {name}: the typical value is {sizes.max():.4g} in cohort {sizes.idxmax()} "
                f"but {sizes.min():.4g} in {sizes.idxmin()}. Put all cohorts in the same units."
            )
    if "look_away" in trials:
        followed = trials.duplicated(SEQUENCE, keep="last")
        shares = trials["look_away"][followed].groupby(cohort).agg(["mean", "count"])
        for name in shares.index[(shares["mean"] > 0.5) & (shares["count"] >= 10)]:
            raise InputError(
                f"Cohort {name}, column look_away: it is 1 on most trials that did not end their "
                "sequence. Write 1 only where the infant looked away, and 0 while they watched."
            )


def _trials(sheet: Sheet, unnamed: str) -> pd.DataFrame:
    columns = {
        "cohort": sheet.cohorts(unnamed),
        "participant": sheet.ids("participant"),
        "session": sheet.ids("session", optional=True),
        "sequence": match_key(sheet.ids("sequence")),
        "trial": sheet.numbers("trial"),
    }
    sheet.refuse(columns["trial"] % 1 != 0, "trial", "is not a whole number. Count 1, 2, 3, ...")
    columns |= _information(sheet) | _outcomes(sheet)
    return pd.DataFrame(columns | sheet.others(columns))


def _information(sheet: Sheet) -> dict[str, pd.Series]:
    """The targets' locations, or else the measures ready-made."""
    if "location" in sheet:
        location = match_key(sheet.text("location"))
        advice = "Give the target's location on every trial watched."
        sheet.refuse(location.isin(MISSING), "location", f"names no location. {advice}")
        if given := [name for name in MEASURES if name in sheet]:
            sheet.notes.append(
                f"{sheet.name}: the model computes its measures from location, and does not use "
                f"{', '.join(given)}."
            )
        return {"location": location} | {n: sheet.numbers(n, complete=False) for n in given}
    if lacking := [name for name in MEASURES if name not in sheet]:
        sheet.fail(
            f"there is no column named location, nor {' or '.join(lacking)}. Give location, or "
            f"all of {', '.join(MEASURES)}."
        )
    measures = {name: sheet.numbers(name) for name in MEASURES}
    if (measures["predictability"] >= 0).all():
        sheet.refuse(
            measures["predictability"] > 0,
            "predictability",
            "looks like entropy, which would turn learning performance upside down. "
            "Predictability is negative entropy: multiply the column by -1.",
        )
    return measures


def _outcomes(sheet: Sheet) -> dict[str, pd.Series]:
    outcomes = {
        name: sheet.numbers(name, complete=False, yes_no=name == "look_away")
        for name in OUTCOMES
        if name in sheet
    }
    if not outcomes:
        sheet.fail(f"there is no outcome. Name a column {' or '.join(OUTCOMES)}.")
    if (away := outcomes.get("look_away")) is not None:
        # A Poisson simulates counts, and a refit must see them all to be fair.
        allowed = (away >= 0) & (away % 1 == 0) if SIMULATED in sheet else away.isin([0, 1])
        sheet.refuse(
            away.notna() & ~allowed,
            "look_away",
            "is neither 0 nor 1. Write 1 on the trial where the infant looked away, else 0.",
        )
    for name, values in ({} if SIMULATED in sheet else outcomes).items():
        codes = values.where(values.isin(MISSING_CODES))
        sheet.refuse(
            codes.map(codes.value_counts()) >= max(5, 0.02 * values.count()),
            name,
            "is so common that it must be a code for missing. Leave those cells empty.",
        )
    gaps = {name: int(values.isna().sum()) for name, values in outcomes.items()}
    if listed := ", ".join(f"{name} in {count:,}" for name, count in gaps.items() if count):
        sheet.notes.append(
            f"{sheet.name}: of {len(sheet.cells):,} rows, values are missing for {listed}. "
            "Those rows still count for their other outcomes."
        )
    return outcomes
