"""Read categorisation responses, and the stimuli that they answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED, Data
from cogfit.data.choices_audit import PARTS, audit_responses
from cogfit.data.formats import FORMATS
from cogfit.data.labels import NO_VALUE, match, match_key
from cogfit.data.layout import PARTICIPANT, Columns, Layout, Names, plain
from cogfit.data.log import Log
from cogfit.data.sheet import Sheet, as_text
from cogfit.data.sources import Source, check_mapped, open_cohorts, open_sheet
from cogfit.data.stimuli import (
    DESIGNS,
    STIMULI,
    categories,
    design_columns,
    read_stimuli,
    rows_in,
    stimulus_rows,
)
from cogfit.data.textbook import read_textbook
from cogfit.data.wide import fields_of, lengthen
from cogfit.errors import InputError
from cogfit.limits import LIMITS
from cogfit.words import listed

OPTIONAL = ("response", "cohort", "count", "session", "trial", "feedback", *DESIGNS)
RESPONSES = Layout(("stimulus",), OPTIONAL, PARTICIPANT, ("response",), ("category",))
"""A wide table has no column named response."""
NAMES_FOR_IDS = (
    r"^(s?id|sub|ss?|vpn?|ppn?t?|person|name)(id|n[or]|num(ber)?|code)?$|subj|partic|worker|pid$"
)


def read_choices(
    responses: Source | Sequence[Source],
    stimuli: Source | None = None,
    *,
    columns: Columns = None,
    header: Names = None,
    missing: Names = None,
    wide: str | None = None,
) -> Data:
    """Read and audit responses, with their table of stimuli.

    Args:
        responses: A file, a data frame, or a folder with a file for each participant; or a list of
            those, each a cohort.
        stimuli: A file or a data frame. A workbook, or an R or MATLAB file, may hold both tables.
        columns: Your name for each of cogfit's columns in either, as in ``{"participant": "ID"}``.
        header: The names of the columns, for responses that have no header.
        missing: Further codes for a missing value, such as ``["timeout", "response=0"]``.
        wide: The pattern of the columns of counts, such as ``"Cat-{response}-{condition}"``.
    """
    sources = list(responses) if isinstance(responses, list | tuple) else [responses]
    if not sources:
        raise InputError("Give at least one file or data frame of responses.")
    layout, log = RESPONSES.adapted(columns, header, missing, STIMULI.known), Log()
    if wide is not None and "stimulus" in fields_of(wide):
        layout = replace(layout, required=("participant",))
    first = Path(sources[0]) if isinstance(sources[0], str | Path) else Path()
    if first.suffix.lower() in (".rdata", ".rda", ".mat") and (both := read_textbook(first)):
        if stimuli is not None or len(sources) > 1:
            raise InputError(f"{first} holds its own stimuli. Give it alone.")
        sheets, stimuli = [open_sheet(both[0], layout, str(first), log)], both[1]
    else:
        if stimuli is None and len(sources) > 1 and _holds_stimuli(sources[-1]):
            stimuli = sources.pop()
        sheets = open_cohorts(sources, layout, log, stimuli)
    if stimuli is None and (first.suffix.lower() not in FORMATS or "#" not in sheets[0].name):
        sheets[0].fail(
            "the stimuli are needed too (--stimuli FILE, or stimuli= in Python): a table of "
            "stimulus, category and a column for each dimension."
        )
    theirs, mine = STIMULI.adapted(columns, None, missing, RESPONSES.known), Log()
    design = open_sheet(first if stimuli is None else stimuli, theirs, "the stimuli", mine)
    check_mapped([*sheets, design], layout, theirs)
    table = read_stimuli(design)
    log.extend(finding._replace(rows=0) for finding in mine)
    long = [s if "response" in s and wide is None else lengthen(s, table, wide) for s in sheets]
    sheet = Sheet.join([sheet.holding(_responses(sheet, table, design.name)) for sheet in long])
    log.settle()
    rows = audit_responses(sheet, table, design.name, all("count" in sheet for sheet in long))
    log.settle()
    return Data("choices", {"responses": rows, "stimuli": table}, log.notes(), log=tuple(log))


def answered(data: Data) -> pd.DataFrame:
    """The rows of the responses that count."""
    responses = data.tables["responses"]
    return responses[(responses["response"] != "") & (responses["count"] > 0)]


def _holds_stimuli(source: Source) -> bool:
    try:
        return "response" not in open_sheet(source, replace(STIMULI, optional=["response"]), "")
    except InputError:
        return False


def _responses(sheet: Sheet, stimuli: pd.DataFrame, stimuli_name: str) -> pd.DataFrame:
    known, typed = categories(stimuli), sheet.known("response")
    columns = {
        "cohort": sheet.cells["cohort"],
        "participant": sheet.ids("participant", optional=True),
        "stimulus": match(sheet.ids("stimulus"), stimuli["stimulus"]),
        "response": match(typed, pd.Series(known)),
        "count": sheet.numbers("count") if "count" in sheet else 1.0,
    }
    if (columns["participant"] == "").all():
        _require_no_ids(sheet)
    if "response" in sheet.labels and columns["response"].isna().all():  # Then SPSS's codes.
        columns["response"] = match(as_text(sheet.cells["response"]), pd.Series(known))
    for name in (designs := design_columns(stimuli)):
        if name not in sheet:
            sheet.fail(f"{stimuli_name} differ by {name}, so this needs that column too. Add it.")
        typed_as = sheet.ids(name)
        columns[name] = match(typed_as, stimuli[name])
        sheet.refuse(columns[name].isna(), name, f"is not in {stimuli_name}. Add its design.")
        if name == "participant":  # Two who resemble one design's id must not become one.
            spellings = typed_as.groupby(columns[name]).transform("nunique")
            wrong = (spellings > 1) & (typed_as != columns[name])
            sheet.refuse(wrong, name, f"is not in {stimuli_name} as typed. Type the ids alike.")
    table = pd.DataFrame(columns | sheet.others(columns))

    where = "".join(f" for this {name}" for name in designs)
    absent = stimulus_rows(table, stimuli) < 0
    problem = (
        f"is not in {stimuli_name}{where}. Add it, or correct it.{_all(sheet, 'stimulus', absent)}"
    )
    sheet.refuse(absent, "stimulus", problem, "unknown stimuli")
    unmatched = table["response"].isna()
    unknown = unmatched & ~match_key(typed).isin(NO_VALUE)
    sheet.refuse(
        unknown,
        "response",
        f"is not one of the categories in {stimuli_name} ({listed(known)}). Correct it; or, if it "
        f"means no answer, declare it with --missing.{_all(sheet, 'response', unknown)}",
        "unknown responses",
    )
    count = table["count"]
    if designs:
        offered = stimuli[[*designs, "category"]].drop_duplicates()
        wrong = ~unmatched & (count > 0) & (rows_in(offered, table[[*designs, "response"]]) < 0)
        problem = f"is not a category{where} in {stimuli_name}. Correct it."
        sheet.refuse(wrong, "response", problem, "unknown responses")
    wrong = (count < 0) | (count != count.round()) | (count > (most := LIMITS["answers in a row"]))
    problem = f"is not a count. Use 0, 1, 2, ... up to {most:,}."
    sheet.refuse(wrong, "count", problem, "impossible values")
    return table.fillna({"response": ""})


def _require_no_ids(sheet: Sheet) -> None:
    """Refuse to take all for one person, if a column's name or its trials say that it holds ids."""
    trial = sheet.text("trial") if "trial" in sheet else None
    for name in (x for x in sheet.cells if x not in RESPONSES.known and x != SIMULATED):
        if not 1 < (ids := sheet.text(name)).nunique() <= len(sheet) / 2:
            continue
        part = any(word in plain(name) for word in PARTS)
        restarts = trial is not None and not part and ids.nunique() > 2 and not trial.is_unique
        if re.search(NAMES_FOR_IDS, plain(name)) or (restarts and (ids + "\0" + trial).is_unique):
            sheet.fail(
                f"no column is named participant, so all would be taken for one person; but {name} "
                f"looks like their ids. Give --column participant={name}; or, if it holds none, "
                "name it block."
            )


def _all(sheet: Sheet, column: str, wrong: np.ndarray | pd.Series) -> str:
    values = sheet.take(np.asarray(wrong)).text(column).unique()
    return f" So are {listed([repr(x[:40]) for x in values[1:]])}." if len(values) > 1 else ""
