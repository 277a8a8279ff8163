"""Check the arguments that several public functions share."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

from cogfit.errors import InputError

INTERVAL = 0.89


@dataclass(frozen=True)
class Method:
    """How to fit: the arguments ``method``, ``mean_field`` and ``steps``."""

    name: str
    mean_field: bool
    steps: int | None

    def __post_init__(self) -> None:
        one_of("method", self.name, ("mcmc", "advi"))
        if self.steps is not None:
            whole("steps", self.steps, 10, 10**7)
        if self.name != "advi" and (self.mean_field or self.steps):
            raise InputError(
                "Mean-field and steps are settings of ADVI. Add --method advi, or in Python "
                "method='advi'."
            )

    def __str__(self) -> str:
        return ("classic mean-field " if self.mean_field else "") + self.name.upper()


def pick_seed(seed: int | None) -> int:
    """The seed that was given, or a fresh one."""
    return secrets.randbelow(2**31) if seed is None else whole("seed", seed, 0, 2**63 - 1)


def whole(name: str, value: int, least: int, most: int) -> int:
    """A whole number within a range."""
    if not (isinstance(value, Integral) and least <= value <= most):
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} to {most:,}.")
    return int(value)


def share(name: str, value: float) -> float:
    """A probability that is neither 0 nor 1."""
    if not (isinstance(value, Real) and 0 < value < 1):
        raise InputError(f"{name} is {value!r}. Give a share between 0 and 1, such as 0.89.")
    return float(value)


def between(name: str, value: float, least: float, most: float) -> float:
    """A number within a range."""
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise InputError(f"{name} is {value!r}. Give a number from {least:g} to {most:g}.")
    return float(value)


def flag(name: str, value: bool) -> None:
    """Refuse what is neither true nor false."""
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}. Give true or false.")


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """One of some words."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}. Choose from {', '.join(choices)}.")
    return value
