"""A fitted model: its draws, its tables and its verdict."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

import cogfit
from cogfit import files
from cogfit.data import Data
from cogfit.display import html
from cogfit.engine.diagnostics import COLUMNS, summarise
from cogfit.engine.verdict import ApproximationVerdict, Verdict, judge, judge_approximation
from cogfit.errors import InputError
from cogfit.model import Model, Prepared, Scale
from cogfit.results.checksum import seal
from cogfit.results.tree import element_names, engine_order, label_elements
from cogfit.words import harmless
from cogfit.workflow import reliability as reliabilities
from cogfit.workflow.reliability import Reliability

if TYPE_CHECKING:
    from cogfit.plots.style import Plot

RELIABILITY = "reliability"


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What ``cogfit.fit`` and ``cogfit.load`` return. Print it for the verdict and the findings."""

    model: Model
    data: Data
    tree: xr.DataTree
    """The draws and the data, under ArviZ's group names."""
    _known: pd.DataFrame | None = field(default=None)
    """The diagnostics, where the engine has computed them already."""

    @property
    def seed(self) -> int:
        """The seed that gives these draws."""
        return int(self.tree.attrs["seed"])

    @property
    def interval(self) -> float:
        """The probability between ``lower`` and ``upper`` in the tables."""
        return float(self.tree.attrs["interval"])

    @property
    def scaling(self) -> dict[str, Scale]:
        """The centre and the spread of each column that the model standardised."""
        return {name: Scale(**s) for name, s in json.loads(self.tree.attrs["scaling"]).items()}

    @cached_property
    def itemised(self) -> Prepared:
        """The data as the model saw them, with every participant kept apart."""
        return self.model.itemise(self.data, self.scaling)

    @property
    def method(self) -> str:
        """``"mcmc"`` or ``"advi"``."""
        return str(self.tree.attrs["method"])

    @cached_property
    def verdict(self) -> Verdict | ApproximationVerdict:
        """Whether the draws can be trusted: ``verdict.trusted``, or ``str(verdict)``."""
        sizes = self.tree["posterior"].sizes
        shape = sizes["chain"], sizes["draw"]
        if self.method == "advi":
            return judge_approximation(self.elements, self.tree["advi"].to_dataset(), *shape)
        return judge(self.elements, int(self.tree["sample_stats"]["diverging"].sum()), *shape)

    @property
    def notes(self) -> list[str]:
        """What was left out, set aside or worked out in reading and preparing the data."""
        return [
            *self.data.notes,
            *self.itemised.sentences,
        ]

    def levels(self) -> Iterator[tuple[str, np.ndarray, xr.Dataset]]:
        """Each level of ``by``, its participants' numbers and its draws. Without it, just one."""
        posterior, level = self.tree["posterior"].to_dataset(), self.itemised.level
        for name in self.itemised.by.labels if self.itemised.by else [""]:
            people = np.flatnonzero(level == name)
            mine = posterior.sel(by=name) if "by" in posterior.dims else posterior
            yield (
                name,
                people,
                mine.isel(participant=people, missing_dims="ignore") if name else mine,
            )

    def summary(self) -> pd.DataFrame:
        """A row for each parameter that participants share."""
        table = self.elements
        return table.loc[table["person"] < 0, ["parameter", *COLUMNS]].reset_index(drop=True)

    def participants(self) -> pd.DataFrame:
        """A row for each participant and parameter."""
        table = self.elements.sort_values("person", kind="stable")
        columns = ["cohort", "participant", "parameter", *COLUMNS]
        return table.loc[table["person"] >= 0, columns].reset_index(drop=True)

    @property
    def table_names(self) -> list[str]:
        return [*self._tables, *[RELIABILITY] * self._ranks]

    def table(self, name: str) -> pd.DataFrame:
        """One of the family's own tables, such as ``"rmsd"`` or ``"credible_counts"``."""
        if name == RELIABILITY and self._ranks:
            return self.reliability.summary()
        if name not in self._tables:
            raise InputError(
                f"There is no table {name!r}. This fit has {', '.join(self.table_names) or 'none'}."
            )
        return self._tables[name].copy()

    def findings(self) -> list[str]:
        """The main results, in sentences."""
        return [
            *self.model.findings(self),
            *(self._by_the_model.sentences(only_noisy=True) if self._ranks else ()),
        ]

    @cached_property
    def reliability(self) -> Reliability:
        """How well each of the participants' quantities ranks them."""
        return reliabilities.in_full(self)

    @cached_property
    def _by_the_model(self) -> Reliability:
        return reliabilities.from_the_model(self)

    @property
    def _ranks(self) -> bool:
        return not self._by_the_model.summary().empty

    def figures(self) -> Sequence[Plot]:
        """The functions in ``cogfit.plots`` that draw it. The last shows how the inference went."""
        from cogfit import plots

        return [*self.model.figures(), plots.advi_paths if self.method == "advi" else plots.traces]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one netCDF file, which ``cogfit.load`` reads."""
        path = Path(path).expanduser()
        with files.staged(path.parent, overwrite=overwrite) as stage:
            try:
                self.tree.to_netcdf(stage / path.name, engine="netcdf4")
            except RuntimeError as error:  # How netCDF reports a write that failed.
                raise OSError(f"{error}; the disk may be full") from None
            seal(stage / path.name)

    def write(self, folder: str | os.PathLike[str], *, report: bool = True) -> None:
        """Write ``fit.nc``, the tables, the verdict and the report to a new or empty folder.

        All of them appear, or none; but a report that fails does not cost the draws.
        """
        audit, failure = cogfit.audit(self), None
        tables = {"summary": self.summary(), "participants": self.participants(), **self._tables}
        tables |= {"audit": audit.summary(), "audit_cases": audit.table("cases")}
        if self._ranks:
            tables[RELIABILITY] = (self.reliability if report else self._by_the_model).summary()
        with files.results_folder(folder, self, tables) as stage:
            self.save(stage / "fit.nc")
            try:
                cogfit.report(self, stage) if report else None
            except files.WriteError:
                raise
            except Exception as error:
                failure = error
        if failure:
            failure.add_note(f"All but the report was written to {folder}.")
            raise failure

    @property
    def heading(self) -> str:
        """The model, the draws and the seed, in a line."""
        source = " from ADVI" if self.method == "advi" else ""
        draws = f"{self.verdict.chains} x {self.verdict.draws:,} draws{source}"
        return f"{self.model}: {draws}, seed {self.seed}."

    def __repr__(self) -> str:
        parts = [[self.heading, *self.notes], [str(self.verdict)], self.findings()]
        return harmless("\n\n".join("\n".join(lines) for lines in parts if lines))

    def _repr_html_(self) -> str:
        table = self.summary() if len(self.summary()) else self.participants()
        return html([self.heading, str(self.verdict), *self.findings(), table, *self.notes])

    @cached_property
    def _tables(self) -> Mapping[str, pd.DataFrame]:
        return self.model.tables(self)

    @cached_property
    def elements(self) -> pd.DataFrame:
        """The rows of both tables, indexed by a name in words. ``person`` is -1 if shared."""
        posterior, table = self.tree["posterior"].to_dataset(), self._known
        if table is None:
            arrays = [array.to_numpy() for array in engine_order(posterior)]
            table = summarise(arrays, self.interval, independent=self.method == "advi")
        labels = label_elements(posterior)
        return labels.join(table).set_axis(element_names(labels))


def check_fit(fit: object) -> None:
    """Refuse what is not a fit."""
    if not isinstance(fit, Fit):
        raise InputError(f"Give a fit, from cogfit.fit or cogfit.load, not a {type(fit).__name__}.")
