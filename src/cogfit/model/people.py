"""Who a table's rows belong to, and what formulas and ``by`` know about each of them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.data import IDS
from cogfit.errors import InputError
from cogfit.model import Axis, Scale
from cogfit.model.formulas import Design, Formula, find_column, labels_of, with_levels

MOST_LEVELS = 24


class People(NamedTuple):
    """The parts of ``Prepared`` that do not depend on the family. ``owner`` is not yet sorted."""

    table: pd.DataFrame
    owner: np.ndarray
    covariates: dict[str, np.ndarray]
    constants: dict[str, np.ndarray]
    scaling: dict[str, Scale]
    by: Axis | None
    designs: dict[str, Design]


def find_people(
    table: pd.DataFrame,
    by: str | None,
    formulas: Collection[Formula],
    scaling: Mapping[str, Scale],
    pooled: bool,
    merged: bool,
) -> People:
    """Someone with rows in two levels of ``by`` counts as two.

    So, if all are ``pooled``, does someone with two values of a covariate. If they are ``merged``
    too, all who are alike in those columns count as one.
    """
    ids = table[IDS].assign(cohort="", participant="") if merged else table[IDS]
    names = dict.fromkeys(name for formula in formulas for name in formula.columns)
    values = {name: labels_of(table, find_column(table, name, "the formula")) for name in names}
    level = [labels_of(table, find_column(table, by, "by"))] if by else []
    keys = [*(ids[name] for name in IDS), *level, *(values.values() if pooled else [])]
    owner = ids.groupby(keys, sort=False).ngroup().to_numpy()
    first = np.unique(owner, return_index=True)[1]
    for name, column in values.items():
        if (differs := column.to_numpy() != column.to_numpy()[first][owner]).any():
            who = ids.iloc[differs.argmax()]
            raise InputError(
                f"Column {name} changes within participant {who['participant']} of "
                f"{who['cohort']}, and a formula needs one value for each. Correct it; or, if they "
                f"took part at several levels, fit each level with --by {name}."
            )

    scaling = dict(scaling)
    rows = pd.DataFrame({name: x.to_numpy()[first] for name, x in values.items()}, dtype="str")
    people = ids.iloc[first].reset_index(drop=True)
    who = "participant " + people["participant"] + " of " + people["cohort"]
    designs = {f.parameter: Design(f, rows.set_axis(who), scaling) for f in formulas}
    covariates = {f"{name}_design": design.matrix for name, design in designs.items()}
    constants = {f"{name}_terms": np.zeros(len(d.terms)) for name, d in designs.items()}
    axis = None
    if by:
        labels, levels = with_levels(level[0].iloc[first], by, scaling)
        axis = Axis("by", levels)
        if len(axis.labels) > MOST_LEVELS:
            raise InputError(
                f"Column {by} has {len(axis.labels):,} levels, and by allows {MOST_LEVELS}. For a "
                "number, use a formula; for participants, pooling."
            )
        covariates["by_level"] = 1.0 * np.equal.outer(labels.to_numpy(), axis.labels)
        constants["by_levels"] = np.zeros(len(axis.labels))
    return People(people, owner, covariates, constants, scaling, axis, designs)
