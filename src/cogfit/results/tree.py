"""The layout of ``Fit.tree`` and so of ``fit.nc``, which docs/results.md describes."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.data import Data
from cogfit.data.log import Finding
from cogfit.engine.generate import Parameters
from cogfit.engine.job import Draws
from cogfit.engine.mcmc import Run
from cogfit.engine.variational import ApproximateRun
from cogfit.model import Axis, Model, Prepared
from cogfit.words import element_labels

FORMAT_VERSION = 2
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
        how: dict[str, Any] = {"method": "advi"}
        history = {"advi": xr.Dataset(run.record, {"element": _array(names)})}
    else:
        how = {"method": "mcmc", "kernel": run.kernel, "modes": run.modes}
        history = {
            "sample_stats": _label(run.draws.stats, SAMPLE, lambda _: []).assign_coords(numbers)
        }
    trials = _label({**prepared.trials, "owner": prepared.owner}, ("row",), prepared.axes_of)
    attributes = {
        "format_version": FORMAT_VERSION,
        **how,
        "cogfit_version": version("cogfit"),
        "family": family_of(model),
        "model": json.dumps(asdict(model)),
        "scaling": json.dumps({name: s._asdict() for name, s in prepared.scaling.items()}),
        "seed": seed,
        "interval": float(interval),
        "data_kind": data.kind,
        "data_notes": json.dumps(data.notes),
        "data_log": json.dumps(data.log),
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


def family_of(model: Model) -> str:
    """The name under which a model is stored."""
    return getattr(model, "family", type(model).__name__)


def stored_data(tree: xr.DataTree) -> Data:
    """The data that a tree was fitted to."""
    tables = {
        name.removeprefix(INPUT): pd.DataFrame(
            {column.attrs["name"]: column.to_numpy() for column in group.data_vars.values()}
        )
        for name, group in tree.children.items()
        if name.startswith(INPUT)
    }
    notes = tuple(json.loads(tree.attrs["data_notes"]))
    log = tuple(Finding(*found) for found in json.loads(tree.attrs.get("data_log", "[]")))
    return Data(tree.attrs["data_kind"], tables, notes, log=log)


def label_draws(draws: Draws, prepared: Prepared) -> xr.Dataset:
    """Draws with their dimensions named, as in the group ``posterior``."""
    own = {name: np.moveaxis(values, -1, 2) for name, values in draws.own.items()}
    posterior = _label(draws.shared, SAMPLE, partial(prepared.axes_of, shared=True))
    if own:
        people = prepared.participants
        ids = people["participant"]
        names = people["cohort"] + "/" + ids if people["cohort"].nunique() > 1 else ids
        coords = {"participant": names, "cohort": people["cohort"], "participant_id": ids}
        if prepared.by:
            coords["participant_by"] = level = pd.Series(prepared.level, dtype="str")
            coords["participant"] = names + "/" + level if names.duplicated().any() else names
        posterior = posterior.merge(_label(own, (*SAMPLE, "participant"), prepared.axes_of))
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


def flat_draws(posterior: xr.Dataset) -> Parameters:
    """Every quantity as the engine has it, with the draws of all chains along its first axis."""
    found = Parameters({}, {})
    for array in engine_order(posterior):
        part = found.own if "participant" in array.dims else found.shared
        part[str(array.name)] = array.to_numpy().reshape(-1, *array.shape[2:])
    return found


def label_elements(posterior: xr.Dataset) -> pd.DataFrame:
    """The parameter, person, cohort and id of every element, in the engine's order."""
    return pd.concat(map(_elements, engine_order(posterior)), ignore_index=True)


def element_names(labels: pd.DataFrame) -> pd.Series:
    """Each of those elements in words."""
    who = " for participant " + labels["participant"] + " of " + labels["cohort"]
    return labels["parameter"] + who.where(labels["person"] >= 0, "")


def without_levels(table: pd.DataFrame, by: Axis | None) -> pd.DataFrame:
    """Move the level of ``by`` from the names of participants' parameters to a column."""
    table = table.assign(level="")
    for level in by.labels if by and "participant" in table else ():
        names, own = table["parameter"], (table["participant"] != "") & (table["level"] == "")
        plain = names.str.removesuffix(f"[{level}]")
        plain = plain.mask(names.str.endswith(f",{level}]"), names.str[: -len(level) - 2] + "]")
        table.loc[own & (plain != names), "level"] = level
        table["parameter"] = plain.where(own, names)
    return table


def _elements(array: xr.DataArray) -> pd.DataFrame:
    dims = [str(dim) for dim in array.dims[2:] if dim != "participant"]
    axes = [(dim, array[dim].to_numpy().astype(str).tolist()) for dim in dims]
    names = element_labels(str(array.name), axes)
    people: dict[str, object] = {"person": [-1], "cohort": "", "participant": ""}
    if "participant" in array.dims:
        people = {
            "person": np.arange(array.sizes["participant"]),
            "cohort": array["cohort"].to_numpy(),
            "participant": array["participant_id"].to_numpy(),
        }
    table = pd.DataFrame({"parameter": names}).merge(pd.DataFrame(people), how="cross")
    if "participant_by" in array.coords:
        opened = table["parameter"].str[:-1] + "," if axes else table["parameter"] + "["
        table["parameter"] = opened + np.tile(array["participant_by"], len(names)) + "]"
    return table


def _label(
    arrays: Mapping[str, np.ndarray], leading: tuple[str, ...], axes: Callable[[str], list[Axis]]
) -> xr.Dataset:
    variables, coords = {}, {}
    for name, values in arrays.items():
        rest = [f"{name}_dim_{i}" for i in range(values.ndim - len(leading))]
        for place, axis in enumerate(axes(name)):
            rest[place], coords[axis.name] = axis.name, np.array(axis.labels, dtype=object)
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
