"""Build a model from a TOML file of its settings. The file is only data: nothing in it is run."""

import os
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from cogfit.data.formats import read_bytes
from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.model.family import Family


def read_model[F: Family](
    family: type[F], path: str | os.PathLike[str] | None = None, **settings: Any
) -> F:
    """A model of a family, such as ``cogfit.GCM``, with a file's settings and then these.

    The file's keys are the family's settings, and ``preset``. Entries of ``priors`` and ``fix``
    are added to the file's; any other setting replaces it.
    """
    stored: dict[str, Any] = {}
    try:
        if path is not None:
            stored = tomllib.loads(read_bytes(Path(path)).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f'{path}: this is not TOML ({error}). Write lines like metric = "euclidean", with '
            "quotation marks around words and priors."
        ) from None
    known = [f.name for f in fields(family) if f.name != "variant"]
    known += ["preset"] * issubclass(family, Published)
    stored = {key.casefold().replace("-", "_"): value for key, value in stored.items()}
    if unknown := [key for key in (*stored, *settings) if key not in known]:
        raise InputError(
            f"{f'{path}: ' if unknown[0] in stored else ''}{family.__name__} has no setting "
            f"{unknown[0]}. It has {', '.join(known)}."
        )
    merged = stored | settings
    for key in ("priors", "fix"):
        if not isinstance(stored.get(key, {}), dict):
            raise InputError(f"{path}: {key} must be a table. Put [{key}] above its entries.")
        merged[key] = stored.get(key, {}) | dict(settings.get(key, {}))
    if issubclass(family, Published) and (preset := merged.pop("preset", None)):
        return family.preset(preset, **merged)
    return family(**merged)
