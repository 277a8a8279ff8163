"""What the readers find, and what they do about it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from cogfit.errors import InputError
from cogfit.words import NAMED, harmless, listed

type Action = Literal["read", "noted", "put right", "left out", "stops the fit"]

STOP: Action = "stops the fit"


class Finding(NamedTuple):
    """One line of the audit.

    Attributes:
        check: What was looked for, such as ``"duplicate trials"``.
        rows: How many rows it concerns. They are no longer in use if the action is "left out".
        cases: The cohort, the participant and any detail, for each case.
    """

    check: str
    action: Action
    text: str
    rows: int = 0
    cases: Sequence[Sequence[str]] = ()


class StoppedError(InputError):
    """The data could be read, but a fit of them would be wrong. ``log`` has every finding."""

    log: Sequence[Finding] = ()


class Log(list[Finding]):
    """Findings as they come. Those that stop the fit are gathered, to be shown together."""

    def add(
        self,
        check: str,
        action: Action,
        text: str,
        rows: int | np.integer = 0,
        cases: Iterable[Sequence[str]] = (),
    ) -> None:
        self.append(Finding(check, action, harmless(text), int(rows), tuple(map(tuple, cases))))

    def settle(self) -> None:
        """Raise if anything so far stops the fit."""
        if stops := [finding.text for finding in self if finding.action == STOP]:
            error = StoppedError("\n".join(stops))
            error.log = tuple(self)
            raise error

    def notes(self) -> tuple[str, ...]:
        """All that is more than a record of reading."""
        return tuple(finding.text for finding in self if finding.action != "read")


def named(cases: Sequence[Sequence[str]], most: int = NAMED) -> str:
    """The first few cases, each as cohort/participant with its detail."""
    return listed([f"{c}/{p} ({detail})" if detail else f"{c}/{p}" for c, p, detail in cases], most)
