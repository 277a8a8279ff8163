"""The layout of ``Fit.tree`` and so of ``fit.nc``, which docs/results.md describes."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.data import Data
from cogfit.engine.job import Draws
from cogfit.engine.mcmc import Run
from cogfit.engine.variational import ApproximateRun
from cogfit.model import Axis, Model, Prepared

FORMAT_VERSION = 2
"""The newest. A file states the oldest that can hold it, so that older releases may open it."""
INPUT = "input_"
SAMPLE = ("chain", "draw")


def build_tree(
    model: Model,
    data: Data,
    prepared: Prepared,
    run: Run | ApproximateRun,
    seed: int,
    interval: float,
) -> xr.DataTree:
    """Label a run's draws, and put beside them all that is needed to repeat it."""
    posterior = label_draws(run.draws, prepared)
    numbers = {dim: np.arange(posterior.sizes[dim]) for dim in SAMPLE}
    if isinstance(run, ApproximateRun):
        names = element_names(label_elements(posterior))
        how = {"format_version": 2, "method": "advi"}
        history = {"advi": xr.Dataset(run.record, {"element": _array(names)})}
    else:
        how = {"format_version": 1, "method": "mcmc", "kernel": run.kernel, "modes": run.modes}
        history = {"sample_stats": _label(run.draws.stats, SAMPLE, {}).assign_coords(numbers)}
    trials = _label({**prepared.trials, "owner": prepared.owner}, ("row",), prepared.axes)
    attributes = {
        **how,
        "cogfit_version": version("cogfit"),
        "family": type(model).__name__,
        "model": json.dumps(asdict(model)),
        "scaling": json.dumps({name: s._asdict() for name, s in prepared.scaling.items()}),
        "seed": seed,
        "interval": float(interval),
        "data_kind": data.kind,
        "data_notes": json.dumps(data.notes),
    }
    groups = {
        "/": xr.Dataset(attrs=attributes),
        "posterior": posterior.assign_coords(numbers),
        **history,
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


def label_draws(draws: Draws, prepared: Prepared) -> xr.Dataset:
    """Draws with their dimensions named, as in the group ``posterior``."""
    own = {name: np.moveaxis(values, -1, 2) for name, values in draws.own.items()}
    posterior = _label(draws.shared, SAMPLE, prepared.axes)
    if own:
        people = prepared.participants
        ids = people["participant"]
        names = people["cohort"] + "/" + ids if people["cohort"].nunique() > 1 else ids
        coords = {"participant": names, "cohort": people["cohort"], "participant_id": ids}
        posterior = posterior.merge(_label(own, (*SAMPLE, "participant"), prepared.axes))
        posterior = posterior.assign_coords(
            {name: ("participant", _array(labels)) for name, labels in coords.items()}
        )
    return posterior


def engine_order(posterior: xr.Dataset) -> list[xr.DataArray]:
    """The quantities as the engine has them: the participant varies fastest."""
    return [
        array.transpose(..., "participant", missing_dims="ignore")
        for array in posterior.data_vars.values()
    ]


def label_elements(posterior: xr.Dataset) -> pd.DataFrame:
    """The parameter, person, cohort and id of every element, in the engine's order."""
    return pd.concat(map(_elements, engine_order(posterior)), ignore_index=True)


def element_names(labels: pd.DataFrame) -> pd.Series:
    """Each of those elements in words."""
    who = " for participant " + labels["participant"] + " of " + labels["cohort"]
    return labels["parameter"] + who.where(labels["person"] >= 0, "")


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
