"""A fitted model: its draws, its tables and its verdict."""

import itertools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from cogfit import files
from cogfit.data import Data
from cogfit.diagnostics import COLUMNS, summarise
from cogfit.errors import InputError
from cogfit.model import Model, Scale
from cogfit.verdict import Verdict, judge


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
    def verdict(self) -> Verdict:
        """Whether the sampling can be trusted: ``verdict.trusted``, or ``str(verdict)``."""
        table, diverging = self._diagnostics, self.tree["sample_stats"]["diverging"]
        who = " for participant " + table["participant"] + " of " + table["cohort"]
        named = table.set_axis(table["parameter"] + who.where(table["person"] >= 0, ""))
        return judge(named, int(diverging.sum()), *diverging.shape)

    def summary(self) -> pd.DataFrame:
        """A row for each parameter that participants share."""
        table = self._diagnostics
        return table.loc[table["person"] < 0, ["parameter", *COLUMNS]].reset_index(drop=True)

    def participants(self) -> pd.DataFrame:
        """A row for each participant and parameter."""
        table = self._diagnostics.sort_values("person", kind="stable")
        columns = ["cohort", "participant", "parameter", *COLUMNS]
        return table.loc[table["person"] >= 0, columns].reset_index(drop=True)

    def table(self, name: str) -> pd.DataFrame:
        """One of the family's own tables, such as ``"rmsd"`` or ``"credible_counts"``."""
        if name not in self._tables:
            raise InputError(f"There is no table {name!r}. This fit has {', '.join(self._tables)}.")
        return self._tables[name].copy()

    def findings(self) -> list[str]:
        """The main results, in sentences."""
        return list(self.model.findings(self))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one netCDF file, which ``cogfit.load`` reads."""
        path = Path(path).expanduser()
        with files.staged(path.parent, overwrite=overwrite) as stage:
            try:
                self.tree.to_netcdf(stage / path.name, engine="netcdf4")
            except RuntimeError as error:  # How netCDF reports a write that failed.
                raise OSError(f"{error}; the disk may be full") from None

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``fit.nc``, every table and ``verdict.txt`` to a new or empty folder."""
        folder = Path(folder).expanduser()
        files.check_free(folder)
        tables = {"summary": self.summary(), "participants": self.participants(), **self._tables}
        with files.staged(folder) as stage:
            self.save(stage / "fit.nc")
            (stage / "verdict.txt").write_text(f"{self}\n", encoding="utf-8")
            for name, table in tables.items():
                files.write_csv(table, stage / f"{name}.csv")

    def __repr__(self) -> str:
        verdict = self.verdict
        heading = f"{self.model}: {verdict.chains} x {verdict.draws:,} draws, seed {self.seed}."
        parts = [[heading, *self.data.notes], [str(verdict)], self.findings()]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    @cached_property
    def _tables(self) -> Mapping[str, pd.DataFrame]:
        return self.model.tables(self)

    @cached_property
    def _diagnostics(self) -> pd.DataFrame:
        """A row for every element of the posterior. ``person`` is -1 for those that are shared."""
        posterior = self.tree["posterior"]
        # The engine's order: the participant varies fastest.
        arrays = [
            array.transpose(..., "participant", missing_dims="ignore")
            for array in posterior.data_vars.values()
        ]
        table = self._known
        if table is None:
            table = summarise([array.to_numpy() for array in arrays], self.interval)
        labels = pd.concat([_elements(array) for array in arrays], ignore_index=True)
        return labels.join(table)


def _elements(array: xr.DataArray) -> pd.DataFrame:
    axes = [array[dim].to_numpy().astype(str) for dim in array.dims[2:] if dim != "participant"]
    names = [
        f"{array.name}[{','.join(labels)}]" if labels else str(array.name)
        for labels in itertools.product(*axes)
    ]
    people: dict[str, object] = {"person": [-1], "cohort": "", "participant": ""}
    if "participant" in array.dims:
        people = {
            "person": np.arange(array.sizes["participant"]),
            "cohort": array["cohort"].to_numpy(),
            "participant": array["participant_id"].to_numpy(),
        }
    return pd.DataFrame({"parameter": names}).merge(pd.DataFrame(people), how="cross")
