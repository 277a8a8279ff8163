"""Compare, order and group labels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogfit.cores import in_parallel

DIGITS = re.compile(r"\d+")
MISSING = ("", *"na nan n/a #n/a <na> null . #null! #nv <missing> <undefined>".split())  # noqa: SIM905
"""Spellings of missing, in lower case."""
NO_VALUE = (*MISSING, "none", "missing", "n.a.", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?")
"""And with those that could be a label, but not a number."""


def match_key(labels: pd.Series) -> pd.Series:
    """Labels as they are compared: 'a' is 'A', and '1.0' is '1'."""
    codes, distinct = pd.factorize(labels)
    plain = distinct.str.isascii().all()
    keys = distinct.str.lower() if plain else distinct.str.normalize("NFC").str.casefold()
    keys = keys.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    return labels if keys.equals(distinct) else pd.Series(keys.take(codes), labels.index)


def one_spelling(labels: pd.Series) -> pd.Series:
    """The labels, with the same spelling for all that have one ``match_key``."""
    codes, distinct = pd.factorize(labels, sort=True)
    if len(distinct) < 2:
        return labels
    first = pd.Series(distinct).groupby(match_key(pd.Series(distinct))).transform("first")
    return first.take(codes).set_axis(labels.index)


def match(labels: pd.Series, known: pd.Series) -> pd.Series:
    """The known label that each means: itself, or else the only one that it resembles."""
    known = known.drop_duplicates()
    keys, (codes, distinct) = match_key(known), pd.factorize(labels)
    alike = dict(zip(keys, np.where(keys.duplicated(keep=False), None, known), strict=True))
    given = pd.Series(distinct)
    found = given.where(given.isin(known), match_key(given).map(alike)).astype("str")
    return found.take(codes).set_axis(labels.index)


def ranks(table: pd.DataFrame, columns: Sequence[str], ties: Sequence[str] = ()) -> np.ndarray:
    """Numbers that order rows by some columns, with id 2 before id 10, and then by ``ties``.

    Rows that agree in all of them get the same number.
    """
    key = np.zeros(len(table), np.int64)
    found = in_parallel(lambda name: _rank(table[name], natural=True), columns)
    for name in (*columns, *ties):
        if not found and changes(np.sort(key)).all():
            break
        rank, count = found.pop(0) if found else _rank(table[name], natural=False)
        if key.max(initial=0) > 2**62 // max(count, 1):
            key = np.unique(key, return_inverse=True)[1]
        key *= count
        key += rank
    return key


def _rank(column: pd.Series, natural: bool) -> tuple[np.ndarray, int]:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    if natural and distinct.dtype == "str":
        padded = (DIGITS.sub(lambda m: m[0].zfill(20), x) + f"\0{x}" for x in distinct.tolist())
        distinct = pd.Index(padded, dtype=object)
    return np.argsort(distinct.argsort())[codes], len(distinct)


def in_order(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Sort rows by their ``ranks``."""
    return table.iloc[ranks(table, columns).argsort(kind="stable")]


def changes(values: Any) -> np.ndarray:
    """Where an array differs from the entry before, and at its start."""
    found = np.ones(len(values), bool)
    found[1:] = values[1:] != values[:-1]
    return found


def runs(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the runs of neighbouring rows that agree in some columns, from 0."""
    starts = np.flatnonzero(np.any([changes(table[name].array) for name in columns], axis=0))
    return np.arange(len(starts), dtype=np.int32).repeat(np.diff(starts, append=len(table)))


def firsts(run: np.ndarray) -> np.ndarray:
    """The first row of each of those runs."""
    return np.flatnonzero(changes(run))
