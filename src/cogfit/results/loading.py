"""Open a saved fit. It holds only arrays and JSON, so opening one runs none of its maker's code."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.families.gaze import Gaze
from cogfit.families.gcm import GCM
from cogfit.model import Model
from cogfit.results.checksum import intact
from cogfit.results.fit import Fit
from cogfit.results.tree import FORMAT_VERSION, stored_data

FAMILIES: dict[str, type[Model]] = {"GCM": GCM, "Gaze": Gaze}


def load(path: str | os.PathLike[str], *, family: type[Model] | None = None) -> Fit:
    """Read a ``fit.nc``, or the one in a folder. A model that is not built in needs ``family``."""
    path = Path(path).expanduser()
    path = path / "fit.nc" if path.is_dir() else path
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    with refusing_damage(path, "fit"):
        if not intact(path):
            raise ValueError
        tree = xr.load_datatree(path, engine="netcdf4")
        check_format(path, found := tree.attrs["format_version"], FORMAT_VERSION)
        record = "advi" if tree.attrs["method"] == "advi" else "sample_stats"
        if not {"posterior", record} <= {*tree}:
            raise ValueError
        model = model_from(path, tree.attrs["family"], json.loads(tree.attrs["model"]), family)
        data = stored_data(tree)
        return Fit(model.settle(data) if found == 1 else model, data, tree)


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Whatever goes wrong in making sense of a stored file becomes one message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError):
        raise InputError(
            f"{path} is damaged, or is not a {kind} saved by cogfit. Restore it, or make it again."
        ) from None


def check_format(path: Path, found: int, newest: int) -> None:
    """Refuse a file from a later release."""
    if found > newest:
        raise InputError(
            f"{path} is in format {found}, and this cogfit reads up to {newest}. Upgrade cogfit."
        )


def model_from(
    path: Path, name: str, settings: dict[str, Any], family: type[Model] | None
) -> Model:
    """The model that a file names, with its stored settings."""
    family = family or FAMILIES.get(name)
    if family is None or family.__name__ != name:
        raise InputError(
            f"{path} is a fit of {name}. Pass that class as family= to load or load_norm."
        )
    if issubclass(family, Published) and (variant := settings.pop("variant")):
        return family.preset(variant, **settings)
    return family(**settings)
