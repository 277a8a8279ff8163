"""Numbers as spreadsheets and people write them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cogfit.data.labels import NO_VALUE

YES = ("true", "t", "yes", "y", "ja", "oui", "si", "sí", "wahr", "waar", "vrai", "verdadero")
NO = ("false", "f", "no", "n", "nein", "nee", "non", "falsch", "onwaar", "faux", "falso")
YES_NO = dict.fromkeys(YES, "1") | dict.fromkeys(NO, "0")
LARGE_CODES = (-99, -999, -9999, -99999, 999, 9999, 99999)
COMMON = 5
PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?"
SPACERS = "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
GROUPED = "[+-]?[1-9][0-9]{0,2}(%s[0-9]{3})+"


class Parsed(NamedTuple):
    """Arrays with an entry for each cell. A value is NaN if it is missing or is no number."""

    values: np.ndarray
    missing: np.ndarray
    doubtful: np.ndarray
    """Cells like 1,200, where nothing else in the column tells what the mark is."""


def parse(text: pd.Series, *, decimal_commas: bool = False, yes_no: bool = False) -> Parsed:
    """Read a column. ``decimal_commas`` says that the file comes from a place that writes them."""
    missing = text.isin(["", "NA", "NaN", "nan"]).to_numpy()
    swap = decimal_commas and not _has(text, ".").any()
    try:
        values = _floats((text.str.replace(",", ".") if swap else text).mask(missing))
        missing, doubtful = np.isnan(values), np.zeros(len(text), bool)
    except pa.ArrowInvalid:
        codes, distinct = pd.factorize(text)
        found = _parse_words(pd.Series(distinct), decimal_commas, yes_no)
        values, missing, doubtful = (x[codes] for x in found)
    # 950 beside 1.200 and 2.350, with nothing like 543.31 or 1200: the marks may part thousands.
    largest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    if 100 <= largest < 1000 and ((np.abs(values) >= 100) & (values == np.rint(values))).any():
        marked = text[~missing & (_has(text, ".") | _has(text, ","))]
        if marked.str.fullmatch(GROUPED % "[.,]").all():
            doubtful = doubtful | text.index.isin(marked.index)
    return Parsed(values, missing, doubtful)


def _has(text: pd.Series, mark: str) -> pd.Series:
    return text.str.contains(mark, regex=False)


def _floats(text: pd.Series) -> np.ndarray:
    return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _parse_words(words: pd.Series, decimal_commas: bool, yes_no: bool) -> Parsed:
    words = words.str.lower().str.replace("\N{MINUS SIGN}", "-")
    missing = words.isin(NO_VALUE)
    if yes_no:
        words = words.replace(YES_NO)
    spaced = words.str.fullmatch(GROUPED % SPACERS + "([.,][0-9]*)?")
    words = words.mask(spaced, words[spaced].str.replace(SPACERS, "", regex=True)).mask(missing, "")

    # Each word as it would be with a decimal point, and as it would be with a decimal comma.
    readings, fits = [], []
    for decimal, thousands in (".,", ",."):
        grouped = words.str.fullmatch(GROUPED % f"[{thousands}]" + f"([{decimal}][0-9]*)?")
        reading = words.str.replace(thousands, "").str.replace(decimal, ".")
        readings.append(reading)
        fits.append(reading.str.fullmatch(PLAIN) & (grouped | ~_has(words, thousands)))
    point, comma = fits
    either = point & comma & (readings[0] != readings[1])
    points, commas = (point & ~comma).any(), (comma & ~point).any()
    # 1,200 beside 543.31 could be a slip for 1.200, unless the column groups other thousands.
    if points and not commas:
        sure = ~_has(words, ",") | (point & ~comma & _has(words, ",")).any()
    elif commas and not points:
        sure = ~_has(words, ".") | (comma & ~point & _has(words, ".")).any()
    else:
        commas = decimal_commas and not _has(words, ".").any()
        sure = not points and (commas or not _has(words, ",").any())
    with_comma = comma & (~point | (commas and not points))
    values = _floats(readings[0].mask(with_comma, readings[1]).where(point | comma))
    return Parsed(values, missing.to_numpy(), (either & np.logical_not(sure)).to_numpy())


def some_of(values: np.ndarray) -> np.ndarray:
    """Enough for their quantiles."""
    return values[:: 1 + len(values) // 50_000]


def missing_codes(
    values: np.ndarray, usual: Sequence[int] = (-1, -9, *LARGE_CODES), signed: bool = False
) -> np.ndarray:
    """Where a value is too common, or too far out, to be anything but a code for missing.

    The suspects are the ``usual`` codes and, if values are ``signed``, any that is not positive.
    """
    if not len(seen := values[~np.isnan(values)]):
        return np.zeros(len(values), bool)
    distinct, counts = np.unique(some_of(seen), return_counts=True)
    next_most = np.sort(np.append(counts, 0))[-2]
    spike = distinct[counts >= max(COMMON, 0.02 * counts.sum(), 3 * next_most)]
    codes = [x for x in spike if x in usual or (signed and x <= 0)]
    coded = np.isin(seen, usual)
    if coded.any() and len(real := seen[~coded]):
        low, high = np.quantile(some_of(real), [0.25, 0.75])
        for code, count in zip(*np.unique(seen[coded], return_counts=True), strict=True):
            alone = len(real) > 2 * COMMON and max(low - code, code - high) > 20 * (high - low)
            if count >= max(1 if alone else 3, (np.abs(real - code) < (high - low) / 3).sum()):
                codes.append(code)
    return np.isin(values, codes)
