"""The built-in families of models."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from cogfit.errors import InputError
from cogfit.model.family import Family
from cogfit.words import base_name


@dataclass(frozen=True, kw_only=True)
class Published(Family):
    """A family whose published analyses are its presets."""

    variant: str | None = None
    """The preset that this model started from."""

    family: ClassVar[str]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The model of a published analysis, one of ``presets``, with any settings changed."""
        if not isinstance(name, str) or name not in cls.presets:
            raise InputError(
                f"{cls.family} has no preset {name!r}. Choose from {', '.join(cls.presets)}; or "
                "give none, for the default model."
            )
        settings = {**cls.presets[name], **changes}
        fixed = {base_name(key) for key in changes.get("fix", ())}
        # A preset's fixed SD gives way to a prior for it, or to fixing its parameter.
        fixed |= {f"{key}_sd" for key in fixed} | {*changes.get("priors", ())}
        for key in ("fix", "priors"):
            kept = {k: x for k, x in cls.presets[name].get(key, {}).items() if k not in fixed}
            settings[key] = kept | dict(changes.get(key, {}))
        return cls.kind_of(name)(variant=name, **settings)

    @classmethod
    def kind_of(cls, preset: str) -> type[Self]:
        """The class behind a preset."""
        return cls

    def changes(self) -> dict[str, Any]:
        """The settings that differ from those of its preset, or from the defaults."""
        start = self.preset(self.variant) if self.variant else type(self)()
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        return {name: x for name, x in values.items() if x != getattr(start, name)}

    def chosen(self) -> bool:
        return bool({"priors", "fix", "vary", "formulas"} & self.changes().keys())

    def __str__(self) -> str:
        """The family, and the settings that tell it from others."""
        parts = [self.family, f"preset {self.variant}" if self.variant else ""]
        for name, value in self.changes().items():
            words = value.replace("_", " ") if isinstance(value, str) and name != "by" else value
            listed = ", ".join(map(str, value)) if isinstance(value, tuple | dict) else words
            if name not in self.from_the_data():
                parts.append(name.replace("_", " ") + ("" if value is True else f" {listed}"))
        return "; ".join(filter(None, parts)).replace("; ", ", ", 1)

    def from_the_data(self) -> set[str]:
        """Settings that a name need not repeat."""
        return {"pooling"} if self.pooling == "partial" and not self.variant else set()
