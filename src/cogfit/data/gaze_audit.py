"""Mistakes in gaze trials that no single cell shows, and that would give a clean but wrong fit.

Each is put right where that is certain, and otherwise stops the fit. Rows come in order.
"""

import numpy as np
import pandas as pd

from cogfit.data import IDS, SIMULATED
from cogfit.data.labels import changes, firsts, runs
from cogfit.data.log import STOP, Log, named
from cogfit.data.numbers import missing_codes, some_of
from cogfit.data.people import by_person, cases, look_alikes
from cogfit.data.sequences import MEASURES, OUTCOMES, SEQUENCE, each_cohort
from cogfit.data.sheet import Sheet
from cogfit.limits import LIMITS
from cogfit.words import listed, number

SAME_UNITS = 8
"""The most that real cohorts' times are taken to differ by, as a ratio."""
THOUSAND = (500, 2000)
MILLISECONDS = (50, 100_000)
"""What a median looking time, or the spread of latencies, can be in them."""
FAR = 100
"""A time this many times the typical one was not measured."""
ORIGINS = (0.5, 10)
"""Gaps between cohorts' median latencies, in interquartile ranges: to note, and too wide."""
FEW = 5


def audit_trials(sheet: Sheet) -> Sheet:
    """The trials, put right where they could be. What stops the fit is in the log."""
    trials = sheet.cells
    sequence, person = runs(trials, SEQUENCE), runs(trials, IDS)
    opens = changes(sequence)
    sheet.refuse(
        ~opens & ~changes(trials["trial"].to_numpy()),
        "trial",
        "comes twice in this participant's sequence, with other values. Remove one, or tell the "
        "two apart with a session or cohort column.",
        "duplicate trials",
    )
    cohorts = each_cohort(trials)
    if SIMULATED in trials:  # What a prior simulates need not look real.
        cohorts = {c: rows for c, rows in cohorts.items() if (trials[SIMULATED][rows] == "").all()}
    _split_ids(trials, person, sheet.log)
    mended = {"trial": _trial_numbers(sheet, cohorts, person, opens)}
    for name in trials.columns.intersection(OUTCOMES[:2]):
        mended[name] = _times(sheet, name, cohorts, person)
    if "predictability" in trials:
        mended |= _measures(sheet, cohorts, np.arange(len(opens)) - firsts(sequence)[sequence])
    if "look_away" in trials:
        _look_aways(sheet, cohorts, ~np.roll(opens, -1))
    return sheet.holding(trials.assign(**mended))


def _split_ids(trials: pd.DataFrame, person: np.ndarray, log: Log) -> None:
    """Ids like 1 and 1.0 are two infants if they have a trial in common, and else may be one."""
    key = look_alikes(trials[IDS].iloc[firsts(person)])
    if key.is_unique:
        return
    suspects = trials[suspect := key.duplicated(keep=False).to_numpy()[person]]
    for _, rows in suspects.groupby(key.to_numpy()[person][suspect]):
        if not rows.duplicated(["session", "sequence", "trial"]).any():
            text = (
                f"Cohort {rows['cohort'].iloc[0]}, column participant: the ids "
                f"{listed([*map(repr, rows['participant'].unique())])} look alike and have no "
                "trial in common. Type them the same if they are one infant, or else rename one."
            )
            log.add("ids", STOP, text, len(rows))


def _trial_numbers(
    sheet: Sheet, cohorts: dict[str, slice], person: np.ndarray, opens: np.ndarray
) -> np.ndarray:
    trial, log = sheet.cells["trial"].to_numpy(copy=True), sheet.log
    gaps, from_zero = ~opens & (trial > np.roll(trial, 1) + 1), []
    for cohort, rows in cohorts.items():
        starts, later = (
            trial[rows][opens[rows]],
            opens[rows] & ~changes(person[rows]),
        )
        if later.sum() >= FEW and np.mean(trial[rows][later] > 2) > 0.8 and starts.min() < 2:
            text = (
                f"Cohort {cohort}, column trial: it runs on from one sequence to the next. The "
                "model needs the trial's number within its sequence: start each at 1."
            )
            log.add("trial numbers", STOP, text, len(trial[rows]))
            return trial
        if (starts == 0).any():
            least = pd.Series(trial[rows]).groupby(person[rows]).min()
            sequences = np.bincount(person[rows][opens[rows]])[least.index]
            odd = least.index[(sequences > 2) & (least > 0)]
            if (starts == 0).sum() > (starts == 1).sum() and len(odd) <= len(least) / 10:
                from_zero.append(cohort)
                if found := cases(sheet.cells.iloc[firsts(person)[odd]], [""] * len(odd)):
                    text = f"Cohort {cohort} counts trials from 0, but these have no trial 0"
                    log.add("trial numbers", "noted", f"{text}: {named(found)}.", 0, found)
                continue
            wrong = np.zeros(len(trial), bool)
            wrong[rows] = trial[rows] == 0
            advice = "Number them all from 1, and remove any trial that is only practice."
            problem = f"starts a sequence, though others in {cohort} count from 1. {advice}"
            sheet.refuse(wrong, "trial", problem, "trial numbers")
    if 0 < len(from_zero) < len(cohorts):
        for cohort in from_zero:
            trial[cohorts[cohort]] += 1
            text = f"Cohort {cohort} counts trials from 0 and others from 1, so 1 is added to its."
            log.add("trial numbers", "put right", text, len(trial[cohorts[cohort]]))

    most = min(10 + 3 * np.quantile(some_of(trial), 0.95), LIMITS["trials in a sequence"])
    problem = f"cannot be a trial's number in these sequences (0 to {most:,.0f}). Correct it."
    sheet.refuse((trial < 0) | (trial > most), "trial", problem, "impossible values")
    if gaps.any():
        text = (
            f"Trial numbers skip in {gaps.sum():,} places (such as {sheet.place(gaps.argmax())}). "
            "The learner counts only trials that have a row. If one was watched, give it a row "
            "with empty outcomes."
        )
        log.add("trial numbers", "noted", text, gaps.sum(), by_person(sheet.cells[gaps], "gaps"))
    return trial


def _times(sheet: Sheet, name: str, cohorts: dict[str, slice], person: np.ndarray) -> np.ndarray:
    """A cohort in seconds, beside one in milliseconds, is converted."""
    times, log = sheet.cells[name].to_numpy(copy=True), sheet.log
    middle, size, shape = {}, {}, {}
    coded, far = np.zeros((2, len(times)), bool)
    for cohort, rows in cohorts.items():
        mine = times[rows]
        coded[rows] = missing_codes(mine, signed=name == "saccadic_latency")
        if len(seen := mine[~np.isnan(mine) & ~coded[rows]]) < 2:
            continue
        low, middle[cohort], high = np.quantile(some_of(seen), [0.25, 0.5, 0.75])
        typical = max(abs(low), abs(high))
        far[rows] = ~coded[rows] & (np.abs(mine) > FAR * typical) & (typical > 0)
        # A latency's origin is arbitrary, so only its spread shows its units.
        if (unit := middle[cohort] if name == "looking_time" else high - low) > 0:
            size[cohort] = unit if name == "looking_time" or len(seen) >= FEW else np.nan
        standardised = abs(seen.mean()) < 0.05 and abs(seen.std() - 1) < 0.05
        shape[cohort] = np.nan if standardised or not unit else (high - low) / unit
        _odd_infants(sheet, name, person, rows, typical)
    way_out = "Leave such cells empty, or declare the code with --missing (missing= in Python)."
    sheet.refuse(coded, name, f"must be a code for missing. {way_out}", "missing values")
    problem = f"is over {FAR} times the usual. Correct it, or leave the cell empty."
    sheet.refuse(far, name, problem, "impossible values")

    sizes, medians = pd.Series(size, dtype=float).dropna(), pd.Series(middle, dtype=float)
    for cohort in sizes.index[(sizes.max() / sizes).between(*THOUSAND)]:
        alike = shape[cohort] <= 2.5 * shape[sizes.idxmax()] <= 2.5**2 * shape[cohort]
        if not (alike and MILLISECONDS[0] < sizes.max() < MILLISECONDS[1]):
            continue
        text = (
            f"Cohort {cohort}, column {name}: its median is {number(medians[cohort])}, and that of "
            f"{sizes.idxmax()} is {number(medians[sizes.idxmax()])}. It is taken to be in seconds, "
            "and is multiplied by 1,000."
        )
        log.add("units", "put right", text, len(times[cohorts[cohort]]))
        times[cohorts[cohort]] *= 1000
        sizes[cohort] *= 1000
        medians[cohort] *= 1000
    if sizes.max() > SAME_UNITS * sizes.min():
        text = (
            f"Column {name}: its values are {number(sizes.max() / sizes.min())} times as large in "
            f"cohort {sizes.idxmax()} as in {sizes.idxmin()}. Put all cohorts in the same units."
        )
        log.add("units", STOP, text)
    elif name == "saccadic_latency" and len(sizes) > 1:
        _origins(medians, sizes.mean(), log)
    return times


def _odd_infants(sheet: Sheet, name: str, person: np.ndarray, rows: slice, typical: float) -> None:
    """Infants whose times are in other units than their cohort's."""
    times = np.abs(sheet.cells[name].to_numpy()[rows])
    starts, seen = firsts(person[rows]), times > 0
    counts = np.add.reduceat(seen, starts, dtype=int)
    small = np.add.reduceat(seen & (times < typical / FAR), starts, dtype=int)
    if (odd := (counts >= FEW) & (small > 0.9 * counts)).any():
        found = cases(sheet.cells[rows].iloc[starts[odd]], [""] * odd.sum())
        text = (
            f"Column {name}: the values of {named(found)} are under a hundredth of the others' in "
            "their cohort. Put all in the same units."
        )
        sheet.log.add("units", STOP, text, counts[odd].sum(), found)


def _origins(medians: pd.Series, spread: float, log: Log) -> None:
    ends = " and ".join(
        f"{number(medians[c])} in {c}" for c in (medians.idxmin(), medians.idxmax())
    )
    text = f"The median saccadic_latency is {ends}, so the cohorts may time it from other origins."
    if (gap := np.ptp(medians.to_numpy()) / spread) > ORIGINS[1]:
        log.add("timing origin", STOP, f"{text} Measure each from the target's appearance.")
    elif gap > ORIGINS[0]:
        remedy = "Cohort offsets, which the default model has, keep that out of the scores."
        log.add("timing origin", "noted", f"{text} {remedy}")


def _measures(sheet: Sheet, cohorts: dict[str, slice], turn: np.ndarray) -> dict[str, np.ndarray]:
    """Ready-made measures as the learner has them: in bits, with predictability below zero."""
    trials, log = sheet.cells, sheet.log
    found = {name: trials[name].to_numpy(copy=True) for name in MEASURES if name in trials}
    shifted, ratios = [], {}
    for cohort, rows in cohorts.items():
        if "location" in trials and (trials["location"][rows] != "").any():
            continue
        h, first, where = found["predictability"][rows], turn[rows] == 0, f"Cohort {cohort}"
        # A learner is least sure at the start, so entropy falls from there, and its negative rises.
        rise = (h[~first].mean() - h[first].mean()) / h.std() if h.std() and not first.all() else 0
        if h.min() >= 0 and h.max() > 0 and rise < 0.3:
            h *= -1
            text = f"{where}, column predictability: it holds entropy, and is multiplied by -1."
            log.add("sign of H", "put right", text, len(h))
        elif h.max() > 0:
            shifted.append(cohort)
            if rise < -0.5 and first.sum() >= 2 * FEW:
                text = (
                    f"{where}, column predictability: it falls as the learner sees more, which "
                    "looks like entropy. Predictability is its negative: multiply it by -1."
                )
                log.add("sign of H", STOP, text, len(h))
        # The first target is one of so many equally likely ones: a whole number, in either unit.
        surprise = np.clip(np.median(found["surprise"][rows][first]), 0, 8)
        bits, nats = (abs(x - round(x)) < 0.006 * x for x in (2**surprise, np.exp(surprise)))
        if nats and not bits and h.min() >= -surprise * 1.01 and h.max() <= 0:
            for values in found.values():
                values[rows] /= np.log(2)
            log.add(
                "units", "put right", f"{where}: its measures are turned from nats to bits.", len(h)
            )
        if h.max() <= 0 < surprise:
            ratios[cohort] = np.median(h[first]) / -np.median(found["surprise"][rows][first])
    if ratios and max(ratios.values()) > 1.3 * min(ratios.values()):
        text = (
            f"Column predictability: beside surprise it is on another scale in "
            f"{min(ratios, key=ratios.__getitem__)} than in {max(ratios, key=ratios.__getitem__)}. "
            "Give both in bits, or give location."
        )
        log.add("units", STOP, text)
    if 0 < len(shifted) < len(cohorts):
        text = (
            f"Column predictability: in {listed(shifted)} it is neither entropy nor its negative, "
            "and so is on another scale than in the other cohorts. Give negative entropy in bits, "
            "not standardised, or give location."
        )
        log.add("sign of H", STOP, text)
    return found


def _look_aways(sheet: Sheet, cohorts: dict[str, slice], followed: np.ndarray) -> None:
    away = sheet.cells["look_away"].to_numpy()
    for cohort, rows in cohorts.items():
        early = followed[rows] & (away[rows] > 0)
        if (
            seen := (followed[rows] & ~np.isnan(away[rows])).sum()
        ) >= 10 and early.sum() > seen / 2:
            text = (
                f"Cohort {cohort}, column look_away: it is 1 on most trials that did not end their "
                "sequence. Write 1 only where the infant looked away, and 0 while they watched."
            )
            sheet.log.add("impossible values", STOP, text, early.sum())
        elif (away[rows] > 0).sum() >= 10 and not (away[rows] == 0).any():
            text = f"Cohort {cohort}, column look_away: it is never 0. Write 0 while they watched."
            sheet.log.add("missing values", STOP, text)
        elif early.any():
            text = (
                f"Cohort {cohort}: after {early.sum():,} look-aways the sequence goes on (such as "
                f"{sheet.place(rows.start + int(early.argmax()))}). Those trials count as watched."
            )
            found = by_person(sheet.cells[rows][early], "look-aways")
            sheet.log.add("impossible values", "noted", text, early.sum(), found)
