"""Files and data frames in, checked tables out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from cogfit.data.log import Finding
from cogfit.display import html
from cogfit.errors import InputError

SIMULATED = "simulated_by_cogfit"
"""The column that marks a simulated table."""
IDS = ["cohort", "participant"]
"""The columns that tell one participant from every other."""


@dataclass(frozen=True, eq=False)
class Data:
    """Checked tables, in the user's own ids and units.

    Attributes:
        kind: ``"gaze"``, ``"choices"`` or ``"trials"``.
        tables: ``trials``; or for choices, ``responses`` and ``stimuli``. Their columns hold
            floats or text.
        notes: What was left out, put right or found in reading them.
        log: The same and more, as ``cogfit.audit`` shows it.
    """

    kind: str
    tables: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...] = ()
    log: tuple[Finding, ...] = field(default=(), kw_only=True)

    @property
    def rows(self) -> pd.DataFrame:
        """The table of trials or responses."""
        return next(iter(self.tables.values()))

    def with_rows(self, rows: pd.DataFrame) -> "Data":
        """The same with another table of trials or responses."""
        return replace(self, tables={**self.tables, next(iter(self.tables)): rows})

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(table):,} rows" for name, table in self.tables.items())
        return f"<{self.kind} data; {sizes}>"

    def _repr_html_(self) -> str:
        heads = (
            x for name, t in self.tables.items() for x in (f"{name}: {len(t):,} rows", t.head(8))
        )
        return html([*heads, *self.notes])


def require_kind(data: object, kind: str) -> None:
    """Refuse what the reader for ``kind`` did not make."""
    if not isinstance(data, Data) or data.kind != kind:
        got = f"{data.kind} data" if isinstance(data, Data) else f"a {type(data).__name__}"
        raise InputError(
            f"This model needs data from cogfit.read_{kind}(...), and was given {got}."
        )
