"""The columns that a kind of table has, and how the user's names map to them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from cogfit.errors import InputError

type Columns = Mapping[str, str | Sequence[str]] | None
type Names = str | Sequence[str] | None

HEADER_WITHIN = 50
TIME_UNIT = r"^(lookingtime|saccadiclatency|dwell|slat)[(\[]?(m?s|m?sec|(milli)?seconds)[)\]]?$"
PARTICIPANT = dict.fromkeys(
    ("subj", "subject", "participant_id", "subject_id", "subj_id", "subject_nr"), "participant"
)


def plain(name: object) -> str:
    """A column's name without its case and its spacing, or any unit of a time."""
    return re.sub(TIME_UNIT, r"\1", re.sub(r"[\s._\-]", "", str(name)).casefold())


def as_list(setting: str, names: object) -> list[str]:
    """Several texts, or one with commas."""
    parts = names.split(",") if isinstance(names, str) else names
    if not isinstance(parts, Sequence | range | None):
        parts = list(parts) if hasattr(parts, "__iter__") else [parts]
    if isinstance(names, bool) or (setting == "header" and isinstance(names, int)):
        raise InputError(f"{setting} is {names!r}. Give a list of texts.")
    return [str(part).strip() for part in parts or ()]


class Likeness(NamedTuple):
    """How many columns of each kind a header has. More is more alike."""

    required: int
    telling: int
    known: int


@dataclass(frozen=True)
class Layout:
    """The columns that a table must have and may have, and other names for them.

    Attributes:
        aliases: Usual names, each with the column that it stands for. The first found counts.
        telling: Columns that speak for this kind of table, among several in a file.
        foreign: And those that speak against it.
        mapped: The user's own names, which count before any other.
        header: The names of the columns in a file that has no header.
        missing: The user's codes for a missing value, each after its column or else empty text.
    """

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    telling: Sequence[str] = ()
    foreign: Sequence[str] = ()
    mapped: Mapping[str, str] = field(default_factory=dict)
    header: Sequence[str] = ()
    missing: Sequence[tuple[str, str]] = ()

    @property
    def known(self) -> list[str]:
        return [*self.required, *self.optional]

    def adapted(
        self,
        columns: Columns,
        header: Names = None,
        missing: Names = None,
        also: Sequence[str] = (),
    ) -> Self:
        """With a reader's options. ``columns`` may also name those of another table."""
        if not isinstance(columns, Mapping | None):
            raise InputError("columns must map cogfit's names to yours: {'participant': 'ID'}.")
        mapped: dict[str, str] = {}
        for ours, theirs in (columns or {}).items():
            if (name := self.rename([ours])[0]) not in (*self.known, *also):
                raise InputError(
                    f"There is no column {ours!r} to map. Put cogfit's name first and yours "
                    f"second, as in participant=ID. There are {', '.join(self.known)}."
                )
            for typed in [theirs] if isinstance(theirs, str) else as_list("columns", theirs):
                if mapped.setdefault(typed.strip(), name) != name:
                    raise InputError(f"The column {typed} is mapped twice. Give it one name.")
        mapped = {typed: name for typed, name in mapped.items() if name in self.known}
        codes = []
        for text in as_list("missing", missing):
            column, _, code = text.rpartition("=")
            if not column and re.fullmatch(r"[01](\.0*)?", code):
                raise InputError(
                    f"{code} is a real value in some columns. Name each in which it means missing, "
                    f"as in --missing looking_time={code}."
                )
            codes.append((replace(self, mapped=mapped).rename([column])[0], code.strip()))
        return replace(self, mapped=mapped, header=as_list("header", header), missing=codes)

    def rename(self, header: Sequence[object]) -> list[str]:
        """Known columns get their own names, whatever the case or spacing. Others stay as typed."""
        typed = [str(cell).strip() for cell in header]
        keys = [plain(name) for name in typed]
        found: dict[int, str] = {}
        spellings = [*self.mapped.items(), *zip(self.known, self.known, strict=True)]
        for spelling, name in [*spellings, *self.aliases.items()]:
            if name not in found.values() and (key := plain(spelling)):
                exact = [i for i, x in enumerate(typed) if x == spelling]
                alike = [i for i, x in enumerate(keys) if x == key and typed[i] not in self.known]
                # Two that could both be meant get one name, which is refused.
                bare = [i for i in alike if len(re.sub(r"[\s._\-]", "", typed[i])) == len(key)]
                places = exact if exact and spelling in self.mapped else exact + bare or alike
                found |= {i: name for i in places if i not in found}
        return [
            found.get(i, f"{name}_in_file" if name in self.known else name)
            for i, name in enumerate(typed)
        ]

    def likeness(self, header: Sequence[object]) -> Likeness:
        """How far some names are those of this table."""
        names = {*self.rename(header)}
        keys = {*map(plain, names)}
        telling = len(keys & {*self.telling}) - len(keys & {*self.foreign})
        return Likeness(len(names & {*self.required}), telling, len(names & {*self.known}))
