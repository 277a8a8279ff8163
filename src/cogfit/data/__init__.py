"""Files and data frames in, checked tables out."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from cogfit.errors import InputError

SIMULATED = "simulated_by_cogfit"
"""The column that marks a simulated table."""


@dataclass(frozen=True, eq=False)
class Data:
    """Checked tables, in the user's own ids and units.

    Attributes:
        kind: ``"gaze"`` or ``"choices"``.
        tables: ``trials`` for gaze; ``responses`` and ``stimuli`` for choices. Their columns hold
            floats or text.
        notes: What was left out or set aside in reading them.
    """

    kind: str
    tables: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(table):,} rows" for name, table in self.tables.items())
        return f"<{self.kind} data; {sizes}>"


def require_kind(data: object, kind: str) -> None:
    """Refuse what the reader for ``kind`` did not make."""
    if not isinstance(data, Data) or data.kind != kind:
        got = f"{data.kind} data" if isinstance(data, Data) else f"a {type(data).__name__}"
        raise InputError(
            f"This model needs data from cogfit.read_{kind}(...), and was given {got}."
        )


def index_participants(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """A row for each cohort and id, in order of appearance, and each table row's place in them."""
    keys = ["cohort", "participant"]
    people = table[keys].drop_duplicates().reset_index(drop=True)
    return people, table.groupby(keys, sort=False).ngroup()
