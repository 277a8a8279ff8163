"""What the gaze trials' sequences show, for the audit and the model alike. Rows come in order."""

import numpy as np
import pandas as pd

from cogfit.data.labels import changes, firsts, runs
from cogfit.data.log import Finding, named
from cogfit.data.people import cases
from cogfit.errors import InputError
from cogfit.limits import within

MEASURES = ("surprise", "predictability", "information_gain")
OUTCOMES = ("looking_time", "saccadic_latency", "look_away")
SEQUENCE = ["cohort", "participant", "session", "sequence"]
"""The columns that tell one sequence from every other."""
SHORT_SEQUENCES = "short sequences"
"""The check that marks data from which they were left out."""

QUIET = 0.2
"""Early trials are not at risk if their hazard is under this share of the later ones'."""
EVIDENCE = 3.0
"""And if that is so much likelier, as a log ratio, than one hazard for all."""
LATEST_START = 10
RARE = 0.02
"""A location with under this share of the average one's trials is taken for a slip."""


def watched_count(trials: pd.DataFrame) -> pd.Series:
    """1 on the first trial that was watched of a sequence, whatever its number."""
    sequence = runs(trials, SEQUENCE)
    return pd.Series(1 + np.arange(len(trials)) - firsts(sequence)[sequence], trials.index)


def each_cohort(trials: pd.DataFrame) -> dict[str, slice]:
    """Each cohort's rows, by position."""
    starts = np.flatnonzero(changes(trials["cohort"].array))
    ends = [*starts[1:], len(trials)]
    return dict(zip(trials["cohort"].iloc[starts], map(slice, starts, ends), strict=True))


def find_risk_start(trials: pd.DataFrame, log: tuple[Finding, ...] = ()) -> dict[str, int]:
    """For each cohort, the first watched trial on which a look-away could have been recorded.

    It is the likeliest point at which the hazard steps up from nearly nothing; and no sooner than
    the shortest sequence, if the ``log`` says that shorter ones were left out.
    """

    def fit(events: np.ndarray, rows: np.ndarray) -> np.ndarray:
        both = np.array([events, rows - events])
        return np.sum(both * np.log(np.fmax(both / rows, 1e-300)), axis=0)

    starts, watched = {}, watched_count(trials).to_numpy()
    ruled = any(finding.check == SHORT_SEQUENCES for finding in log)
    least = int(watched[np.roll(watched, -1) == 1].min()) if ruled else 1
    for cohort, rows in each_cohort(trials).items():
        away = trials["look_away"].to_numpy()[rows]
        turn = watched[rows][seen := ~np.isnan(away)]
        counts = np.array([np.bincount(turn, away[seen]), np.bincount(turn)], float)
        starts[cohort], turns = least, np.flatnonzero(counts[1])
        if len(turns) > 1:
            total = counts.sum(axis=1, keepdims=True)
            early = counts[:, turns].cumsum(axis=1)[:, :-1][:, : LATEST_START - 1]
            late = total - early
            gain = fit(*early) + fit(*late) - fit(*total)
            gain[early[0] * late[1] > QUIET * late[0] * early[1]] = 0
            if gain.max() > EVIDENCE:
                starts[cohort] = max(int(turns[1 + gain.argmax()]), least)
    return starts


def at_risk(trials: pd.DataFrame, starts: dict[str, int]) -> tuple[np.ndarray, Finding]:
    """The rows on which a look-away counts."""
    risk = watched_count(trials).to_numpy(copy=True)
    for cohort, rows in each_cohort(trials).items():
        risk[rows] = risk[rows] >= starts[cohort]
    strays = int((trials["look_away"][risk == 0] > 0).sum())
    text = (
        "Look-aways are at risk from watched trial "
        + ", ".join(f"{start} in {cohort}" for cohort, start in starts.items())
        + f": {risk.sum():,} of {len(trials):,} rows."
        + (f" {strays:,} look-aways before that are left out." if strays else "")
    )
    return risk > 0, Finding("start of risk", "noted", text, int((risk == 0).sum()))


def impossible_times(trials: pd.DataFrame) -> list[Finding]:
    """The looking times that the default model takes for missing. Too many are an error."""
    gone = trials[trials["looking_time"] <= 0]
    if len(gone) > 0.2 * trials["looking_time"].count():
        raise InputError(
            f"Column looking_time: {len(gone):,} values are zero or negative. Give the times as "
            "measured, not standardised, and leave the cells of missing ones empty."
        )
    if gone.empty:
        return []
    found = cases(gone, gone["sequence"] + "." + gone["trial"].astype(int).astype("str"))
    text = (
        f"{len(gone):,} looking times are zero or negative, and are taken as missing. By infant "
        f"and sequence.trial: {named(found, 20)}."
    )
    return [Finding("impossible values", "put right", text, len(gone), found)]


def count_locations(trials: pd.DataFrame) -> int | None:
    """The most that any cohort has."""
    counts = []
    for cohort, rows in each_cohort(trials).items() if "location" in trials else ():
        if (seen := trials["location"].iloc[rows].value_counts().drop("", errors="ignore")).empty:
            continue
        within("locations", len(seen), f"Cohort {cohort}", "Check the column location.")
        if seen.min() < RARE * seen.mean():
            raise InputError(
                f"Cohort {cohort}, column location: {seen.idxmin()!r} is on only {seen.min()} of "
                f"{seen.sum():,} rows, which looks like a slip. Correct it; or, if it is real, "
                f"give the setting locations ({len(seen)})."
            )
        counts.append(max(len(seen), 2))
    return max(counts, default=None)
