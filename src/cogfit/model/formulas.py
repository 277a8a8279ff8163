"""Formulas such as ``curiosity ~ age + sex``, and the design matrices that they stand for."""

import re
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cogfit.data.labels import MISSING, in_order, match, match_key, one_spelling
from cogfit.data.sheet import Sheet, as_text
from cogfit.errors import InputError
from cogfit.model import Scale

NAME = r"`[^`]+`|[^\W\d][\w.]*"
VARIABLE = re.compile(rf"C\(\s*(?P<factor>{NAME})\s*\)|(?P<plain>{NAME})")
MOST_TERMS = 40
LEVEL = "level of "


@dataclass(frozen=True)
class Formula:
    """A parameter, and the columns that it depends on.

    formulaic runs terms as Python, so it sees only ``terms``: operators, and a name of ours for
    each column.
    """

    parameter: str
    terms: str
    columns: tuple[str, ...]
    factors: frozenset[str]
    """The columns that are categories even if they hold numbers."""

    @classmethod
    def parse(cls, text: str) -> Self:
        parameter, _, right = str(text).partition("~")
        found = [(m["factor"] or m["plain"]).strip("`") for m in VARIABLE.finditer(right)]
        columns, order = tuple(dict.fromkeys(found)), iter(found)
        terms = VARIABLE.sub(lambda _: f"x{columns.index(next(order))}", right).strip()
        if len(found) > 12 or not re.fullmatch(r"x\d+(\s*[+:*]\s*x\d+)*", terms):
            raise InputError(
                f"The formula {text!r} cannot be read. Write a parameter, ~, and up to 12 columns "
                "joined by +, : or *, as in 'curiosity ~ age + sex'. C(name) makes categories of "
                "numbers, and `backticks` go around a name with spaces."
            )
        factors = {m["factor"].strip("`") for m in VARIABLE.finditer(right) if m["factor"]}
        return cls(parameter.strip(), terms, columns, frozenset(factors))


def find_column(table: pd.DataFrame, name: str, purpose: str) -> str:
    """The column that a name means, whatever its letter case."""
    alike = [c for c in table.columns if c == name] or [
        c for c in table.columns if c.casefold() == name.casefold()
    ]
    if len(alike) != 1:
        raise InputError(
            f"There is no column named {name} for {purpose}. There are {', '.join(table.columns)}."
        )
    return alike[0]


def labels_of(table: pd.DataFrame, column: str) -> pd.Series:
    """A column as labels, none missing, and with those that differ only in case made one."""
    text = as_text(table[column])
    if (gaps := match_key(text).isin(MISSING)).any():
        row = table[gaps].iloc[0]
        raise InputError(
            f"Column {column} has no value on {gaps.sum():,} rows, first for participant "
            f"{row['participant'] or '(unnamed)'} of {row['cohort']}. Fill it in on every row."
        )
    return one_spelling(text)


def levels_of(labels: pd.Series) -> list[str]:
    """The distinct labels, in order."""
    return list(in_order(labels.drop_duplicates().to_frame("x"), ["x"])["x"])


def freeze_levels(column: str, levels: Iterable[str]) -> dict[str, Scale]:
    """Entries for a scaling, which make other data take these levels even if they lack some."""
    return {f"{LEVEL}{column}\t{level}": Scale(0.0, 1.0) for level in levels}


def frozen_levels(scaling: Mapping[str, Scale], column: str) -> list[str]:
    """Those levels again, or none."""
    start = f"{LEVEL}{column}\t"
    return [name.removeprefix(start) for name in scaling if name.startswith(start)]


def with_levels(
    labels: pd.Series, column: str, scaling: Mapping[str, Scale]
) -> tuple[pd.Series, list[str]]:
    """The labels and their levels: any that are frozen, and else their own."""
    if not (levels := frozen_levels(scaling, column)):
        return labels, levels_of(labels)
    if (found := match(labels, pd.Series(levels))).hasnans:
        raise InputError(
            f"Column {column} has {labels[found.isna()].iloc[0]!r}, and the fit knows only "
            f"{', '.join(levels)}. Correct it, or leave those participants out."
        )
    return found, levels


class Design:
    """A formula's centred matrix, a row for each participant. Numbers are in SDs.

    ``values`` is indexed by words for each participant. Any scale that ``scaling`` lacks is
    added to it.
    """

    def __init__(
        self, formula: Formula, values: pd.DataFrame, scaling: MutableMapping[str, Scale]
    ) -> None:
        import formulaic  # Slow to import, and often not needed.

        self.formula, self.scaling = formula, scaling
        self.levels: dict[str, list[str]] = {}
        self._who, values = values.index.to_numpy(object), values.reset_index(drop=True)
        self.frame = pd.DataFrame(
            {f"x{n}": self._variable(name, values[name]) for n, name in enumerate(formula.columns)}
        )
        raw = formulaic.model_matrix(formula.terms, self.frame, context={})
        self._spec, raw = raw.model_spec, raw.iloc[:, 1:].astype(float)
        self.terms = [self._term(column) for column in raw.columns]
        fitted = all(f"term {term}" in scaling for term in self.terms)
        tangled = not fitted and np.linalg.matrix_rank(raw - raw.mean()) < raw.shape[1]
        if len(self.terms) > MOST_TERMS or tangled:
            raise InputError(
                f"The formula for {formula.parameter} has {len(self.terms)} terms, which these "
                f"{len(raw)} participants cannot tell apart (and the limit is {MOST_TERMS}). Leave "
                "out a column that repeats another, or that has a level for each participant."
            )
        self._centres = [
            scaling.setdefault(f"term {term}", Scale(float(mean), 1.0)).centre
            for term, mean in zip(self.terms, raw.mean(), strict=True)
        ]
        self.matrix = raw.to_numpy() - self._centres

    def contrasts(self) -> Iterator[tuple[str, list[np.ndarray], float]]:
        """Each contrast in words, the matrices with everybody at its two ends, and a multiplier."""
        for (key, column), name in zip(self.frame.items(), self.formula.columns, strict=True):
            if column.dtype == float:
                step = 1 / self.scaling[f"covariate {name}"].spread
                # The slope over a hundredth of an SD, since one unit may be far beyond the data.
                ends = [self._at({key: column + d}) for d in (0.005, -0.005)]
                yield f"per unit of {name}", ends, 100 * step
                continue
            first, *others = column.cat.categories
            for level in others:
                ends = [self._at({key: column.where(column == x, x)}) for x in (level, first)]
                yield f"{name}: {self.levels[name][level]} less {self.levels[name][0]}", ends, 1

    def _at(self, changes: Mapping[str, pd.Series]) -> np.ndarray:
        matrix = self._spec.get_model_matrix(self.frame.assign(**changes))
        return matrix.to_numpy(float)[:, 1:] - self._centres

    def _variable(self, name: str, labels: pd.Series) -> pd.Series:
        number, factor = f"covariate {name}" in self.scaling, frozen_levels(self.scaling, name)
        if labels.nunique() < 2 and not (number or factor):
            raise InputError(f"Column {name} is the same for everybody. Leave it out of formulas.")
        numeric = labels.str.match("[-+\N{MINUS SIGN}]?[.,]?[0-9]")
        words = labels.str.contains("[^-+0-9 .,eE\N{MINUS SIGN}]")
        if name in self.formula.factors or (
            not number and (factor or (numeric & ~words).mean() < 0.5)
        ):
            labels, self.levels[name] = with_levels(labels, name, self.scaling)
            places = pd.CategoricalDtype(range(len(self.levels[name])))
            return labels.map(self.levels[name].index).astype(places)
        cells = labels.to_frame(name).reset_index(drop=True)
        x = Sheet("The data", cells, self._who).numbers(name)
        scale = Scale(float(x.mean()), float(x.std(ddof=0)))
        centre, spread = self.scaling.setdefault(f"covariate {name}", scale)
        return (x - centre) / spread

    def _term(self, column: str) -> str:
        def named(found: re.Match[str]) -> str:
            name = self.formula.columns[int(found[1])]
            return f"{name}={self.levels[name][int(found[2])]}" if found[2] else name

        return re.sub(r"x(\d+)(?:\[(?:T\.)?(\d+)\])?", named, column)
