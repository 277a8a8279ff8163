"""The built-in families of models."""

from collections.abc import Collection

from cogfit.errors import InputError


def check_preset(family: str, name: object, presets: Collection[str]) -> None:
    """Refuse a preset that the family does not have."""
    if name not in presets:
        start = f"{family} has no preset {name!r}" if name else f"{family} needs a preset"
        raise InputError(
            f"{start}. Choose from {', '.join(presets)}: with --preset NAME, or in Python with "
            f"cogfit.{family}.preset(NAME)."
        )
