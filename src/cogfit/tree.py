"""The layout of ``Fit.tree`` and so of ``fit.nc``, which docs/results.md describes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.data import Data
from cogfit.model import Axis, Model, Prepared

if TYPE_CHECKING:
    from cogfit.engine.mcmc import Run

FORMAT_VERSION = 1
INPUT = "input_"


def build_tree(
    model: Model, data: Data, prepared: Prepared, run: Run, seed: int, interval: float
) -> xr.DataTree:
    """Label a run's draws, and put beside them all that is needed to repeat it."""
    sample = ("chain", "draw")
    own = {name: np.moveaxis(values, -1, 2) for name, values in run.draws.own.items()}
    posterior = _label(run.draws.shared, sample, prepared.axes)
    if own:
        people = prepared.participants
        ids = people["participant"]
        names = people["cohort"] + "/" + ids if people["cohort"].nunique() > 1 else ids
        coords = {"participant": names, "cohort": people["cohort"], "participant_id": ids}
        posterior = posterior.merge(_label(own, (*sample, "participant"), prepared.axes))
        posterior = posterior.assign_coords(
            {name: ("participant", _array(labels)) for name, labels in coords.items()}
        )
    stats = _label(run.draws.stats, sample, {})
    numbers = {dim: np.arange(stats.sizes[dim]) for dim in sample}
    trials = _label({**prepared.trials, "owner": prepared.owner}, ("row",), prepared.axes)
    attributes = {
        "format_version": FORMAT_VERSION,
        "cogfit_version": version("cogfit"),
        "family": type(model).__name__,
        "model": json.dumps(asdict(model)),
        "scaling": json.dumps({name: s._asdict() for name, s in prepared.scaling.items()}),
        "seed": seed,
        "interval": float(interval),
        "method": "mcmc",
        "kernel": run.kernel,
        "modes": run.modes,
        "data_kind": data.kind,
        "data_notes": json.dumps(data.notes),
    }
    groups = {
        "/": xr.Dataset(attrs=attributes),
        "posterior": posterior.assign_coords(numbers),
        "sample_stats": stats.assign_coords(numbers),
        "observed_data": trials[list(prepared.outcomes)],
        "constant_data": trials.drop_vars(prepared.outcomes),
        **{INPUT + name: _store_table(table) for name, table in data.tables.items()},
    }
    return xr.DataTree.from_dict(groups)


def stored_data(tree: xr.DataTree) -> Data:
    """The data that a tree was fitted to."""
    tables = {
        name.removeprefix(INPUT): pd.DataFrame(
            {column.attrs["name"]: column.to_numpy() for column in group.data_vars.values()}
        )
        for name, group in tree.children.items()
        if name.startswith(INPUT)
    }
    return Data(tree.attrs["data_kind"], tables, tuple(json.loads(tree.attrs["data_notes"])))


def _label(
    arrays: Mapping[str, np.ndarray], leading: tuple[str, ...], axes: Mapping[str, Axis]
) -> xr.Dataset:
    variables, coords = {}, {}
    for name, values in arrays.items():
        rest = [f"{name}_dim_{i}" for i in range(values.ndim - len(leading))]
        if name in axes:
            rest = [axes[name].name]
            coords[rest[0]] = np.array(axes[name].labels, dtype=object)
        variables[name] = ((*leading, *rest), values)
    return xr.Dataset(variables, coords)


def _store_table(table: pd.DataFrame) -> xr.Dataset:
    """Columns are numbered, with their names as attributes, since netCDF forbids many names."""
    return xr.Dataset(
        {
            f"column_{number}": ("row", _array(table[name]), {"name": name})
            for number, name in enumerate(table.columns)
        }
    )


def _array(column: pd.Series) -> Any:
    return column.to_numpy(dtype=object if column.dtype == "str" else None)
