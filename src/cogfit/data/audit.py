"""What was read, what is used, and all that was found on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from cogfit.data import IDS, Data
from cogfit.data.labels import runs
from cogfit.data.log import STOP, Finding
from cogfit.data.sequences import at_risk, count_locations, find_risk_start, impossible_times
from cogfit.display import html
from cogfit.errors import InputError
from cogfit.step import StepResult

if TYPE_CHECKING:
    from cogfit.plots.style import Plot
    from cogfit.results.fit import Fit

HEADINGS = {
    STOP: "What stops the fit",
    "put right": "Put right",
    "left out": "Left out",
    "noted": "Noted",
    "read": "Read",
}


@dataclass(frozen=True, eq=False, repr=False)
class Audit(StepResult):
    """The tables ``summary``, a row for each finding, and ``cases``, one for each whom it names.

    Attributes:
        read: Rows of trials or responses. Titles and empty rows are not among them.
        headline: The counts, in a sentence.
    """

    read: int
    left_out: int
    headline: str

    @classmethod
    def of(cls, log: Sequence[Finding], rows: pd.DataFrame | None = None) -> Audit:
        """From the findings, and the table if reading got so far."""
        summary = pd.DataFrame([f[:4] for f in log], columns=["check", "action", "text", "rows"])
        columns = ["check", "action", *IDS, "detail"]
        cases = pd.DataFrame([(*f[:2], *case) for f in log for case in f.cases], columns=columns)
        read = sum(f.rows for f in log if f.check == "rows") or (0 if rows is None else len(rows))
        gone = sum(f.rows for f in log if f.action == "left out")
        headline = f"{read:,} rows were read. They cannot be fitted as they are."
        if rows is not None:
            cohorts, people = runs(rows, IDS[:1])[-1] + 1, runs(rows, IDS)[-1] + 1
            who = f"{people:,} participant{'s' * int(people > 1)}"
            who = "no named participants" if (rows["participant"] == "").all() else who
            headline = (
                f"{read:,} rows were read: {read - gone:,} are used and {gone:,} left out. They "
                f"are of {who}{f' in {cohorts} cohorts' if cohorts > 1 else ''}."
            )
        tables = {"summary": summary[["check", "action", "rows", "text"]], "cases": cases}
        return cls(tables, read, gone, headline)

    @property
    def used(self) -> int:
        return self.read - self.left_out

    @property
    def passed(self) -> bool:
        """Whether the default model can go ahead."""
        return STOP not in self._tables["summary"]["action"].to_numpy()

    def sections(self) -> dict[str, list[str]]:
        """The findings under a heading for each action, the gravest first."""
        rows = self._tables["summary"]
        found = {title: [*rows["text"][rows["action"] == x]] for x, title in HEADINGS.items()}
        return {title: texts for title, texts in found.items() if texts}

    def findings(self) -> list[str]:
        lines = [self.headline]
        for title, texts in self.sections().items():
            lines += [f"\n{title}:", *(f"- {text}" for text in texts)]
        return lines

    def _repr_html_(self) -> str:
        return html([self.headline, self.summary()])

    def figures(self) -> Sequence[Plot]:
        return []


def audit(subject: Data | Fit) -> Audit:
    """Give an account of data as the default model would take them, or as a fit did.

    The readers run the same checks, and raise ``InputError`` for those that would stop a fit.
    """
    if isinstance(subject, Data):
        data, more = subject, _for_the_default(subject) if subject.kind == "gaze" else []
    elif isinstance(getattr(subject, "data", None), Data):
        notes = subject.itemised.notes
        data, more = (
            subject.data,
            [Finding("model", "noted", x) if isinstance(x, str) else x for x in notes],
        )
    else:
        raise InputError("Give data, from a reader such as cogfit.read_gaze; or a fit.")
    log = data.log or [Finding("data", "noted", note) for note in data.notes]
    return Audit.of([*log, *more], data.rows)


def _for_the_default(data: Data) -> list[Finding]:
    trials, found = data.rows, []
    try:
        count_locations(trials)
        found += impossible_times(trials) if "looking_time" in trials else []
    except InputError as error:
        found.append(Finding("impossible values", STOP, str(error)))
    if "look_away" in trials:
        found.append(at_risk(trials, find_risk_start(trials, data.log))[1])
    return found
