"""The built-in families of models."""

from dataclasses import dataclass
from typing import ClassVar, Self

from cogfit.errors import InputError
from cogfit.model import Model


@dataclass(frozen=True)
class Published(Model):
    """A family whose published analyses are its presets."""

    variant: str | None = None
    presets: ClassVar[tuple[str, ...]]

    @classmethod
    def preset(cls, name: str) -> Self:
        """The model of a published analysis: one of ``presets``."""
        return cls(name)

    def __post_init__(self) -> None:
        family = type(self).__name__
        if self.variant not in self.presets:
            problem = f"has no preset {self.variant!r}" if self.variant else "needs a preset"
            raise InputError(
                f"{family} {problem}. Choose from {', '.join(self.presets)}: with --preset NAME, "
                f"or in Python with cogfit.{family}.preset(NAME)."
            )

    def __str__(self) -> str:
        return f"{type(self).__name__}, preset {self.variant}"
