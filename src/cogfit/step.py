"""What the steps' results have in common."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from cogfit import files
from cogfit.display import html
from cogfit.errors import InputError
from cogfit.words import harmless

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

UNTRUSTED = "The fit itself is not to be trusted, so neither are these figures."


@dataclass(frozen=True, eq=False, repr=False)
class StepResult(ABC):
    """Tables, sentences and figures. Print it for the sentences."""

    _tables: Mapping[str, pd.DataFrame]

    @abstractmethod
    def findings(self) -> list[str]:
        """The main results, in sentences."""

    @abstractmethod
    def figures(self) -> Sequence[Plot]:
        """The functions in ``cogfit.plots`` that draw it."""

    @property
    def table_names(self) -> list[str]:
        return list(self._tables)

    def summary(self) -> pd.DataFrame:
        """The main table."""
        return self.table("summary")

    def table(self, name: str) -> pd.DataFrame:
        """One of ``table_names``."""
        if name not in self._tables:
            raise InputError(f"There is no table {name!r}. There are {', '.join(self._tables)}.")
        return self._tables[name].copy()

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the sentences, the tables and the figures to a new or empty folder."""
        with files.results_folder(folder, self, self._tables) as stage:
            for plot in self.figures():
                plot(self).savefig(stage / f"{plot.__name__}.png")

    def __repr__(self) -> str:
        return harmless("\n".join(self.findings()))

    def _repr_html_(self) -> str:
        return html([*self.findings(), self.summary()])
