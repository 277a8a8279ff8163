"""Read categorisation responses, and the stimuli that they answer."""

from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.data import SIMULATED, Data
from cogfit.data.sheet import MISSING, Layout, Sheet, Source, in_order, match_key, open_sheet
from cogfit.data.textbook import read_textbook
from cogfit.errors import InputError

DESIGNS = ("condition", "participant")
ALIASES = {"subject": "participant"}
RESPONSES = Layout(("stimulus", "response"), ("cohort", "count", *DESIGNS), ALIASES)
STIMULI = Layout(("stimulus", "category"), ("frequency", *DESIGNS), ALIASES)
ORDER = ["cohort", "participant", "stimulus", "response"]
NAMES_FOR_COUNTS = ("n", "counts", "freq", "frequency")
NOT_DIMENSIONS = ("stimulus", "category", "frequency", *DESIGNS, SIMULATED)


def read_choices(responses: Source, stimuli: Source | None = None) -> Data:
    """Read responses and their table of stimuli, from files or data frames.

    An ``.Rdata`` file laid out like Lee and Wagenmakers' ``KruschkeData.Rdata`` holds both.
    """
    name = "the responses"
    if isinstance(responses, str | Path) and Path(responses).suffix.lower() in (".rdata", ".rda"):
        name = str(responses)
        if stimuli is not None:
            raise InputError(f"{name} holds its own stimuli. Leave the stimuli file out.")
        responses, stimuli = read_textbook(Path(responses))
    answers = open_sheet(responses, RESPONSES, name)
    if stimuli is None:
        answers.fail(
            "the stimuli are needed too (--stimuli FILE, or stimuli= in Python): a table of "
            "stimulus, category and a column for each dimension."
        )
    design = open_sheet(stimuli, STIMULI, "the stimuli")
    table = _stimuli(design)
    tables = {"responses": _responses(answers, table, design.name), "stimuli": table}
    return Data("choices", tables, (*answers.notes, *design.notes))


def dimensions(stimuli: pd.DataFrame) -> list[str]:
    """The names of the columns that hold coordinates."""
    return [name for name in stimuli.columns if name not in NOT_DIMENSIONS]


def categories(stimuli: pd.DataFrame) -> list[str]:
    """The categories, in order."""
    named = stimuli.loc[stimuli["category"] != "", ["category"]].drop_duplicates()
    return list(in_order(named, ["category"])["category"])


def design_columns(stimuli: pd.DataFrame) -> list[str]:
    """The columns by which designs differ."""
    return [name for name in DESIGNS if name in stimuli]


def answered(data: Data) -> pd.DataFrame:
    """The rows of the responses that count."""
    responses = data.tables["responses"]
    return responses[(responses["response"] != "") & (responses["count"] > 0)]


def stimulus_rows(responses: pd.DataFrame, stimuli: pd.DataFrame) -> np.ndarray:
    """Each response's row in the stimuli, or -1."""
    keys = [*design_columns(stimuli), "stimulus"]
    known, asked = (pd.MultiIndex.from_frame(table[keys]) for table in (stimuli, responses))
    return known.get_indexer(asked)


def deal_answers(
    data: Data, cells: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """The responses with other ``counts``, given the cell that each answered row is counted in.

    Where other columns, such as ``trial``, split a cell, its answers are dealt among those rows at
    random. Unanswered rows stay as they are.
    """
    responses, labels = data.tables["responses"], categories(data.tables["stimuli"])
    keys = [name for name in responses.columns if name not in ("response", "count")]
    rows = answered(data).assign(response=cells).groupby(keys, sort=False, as_index=False)
    rows = rows.agg({"count": "sum", "response": "first"})
    cell = rows.pop("response").to_numpy()
    turn = rows.groupby(cell).cumcount().to_numpy()
    left, wanted = counts.astype(int), rows["count"].to_numpy(dtype=int, copy=True)
    dealt = np.zeros((len(rows), len(labels)))
    for now in np.split(np.argsort(turn), np.bincount(turn).cumsum()[:-1]):
        for k in range(len(labels)):
            pile = left[cell[now], k:]
            dealt[now, k] = taken = rng.hypergeometric(pile[:, 0], pile[:, 1:].sum(1), wanted[now])
            left[cell[now], k] -= taken
            wanted[now] -= taken
    table = rows.merge(pd.Series(labels, name="response"), how="cross").assign(count=dealt.ravel())
    if (rows["count"] == 1).all() and counts.any(axis=0).all():
        table = table[table["count"] > 0]
    table = pd.concat([table, responses[responses["response"] == ""]])[responses.columns]
    return in_order(table, ORDER).reset_index(drop=True)


def _stimuli(sheet: Sheet) -> pd.DataFrame:
    stimulus = sheet.ids("stimulus")
    designs = {name: _tidy(sheet.ids(name), name) for name in DESIGNS if name in sheet}
    twice = pd.DataFrame({**designs, "stimulus": stimulus}).duplicated()
    sheet.refuse(twice, "stimulus", "is listed twice. Give each stimulus one row in each design.")
    key = match_key(sheet.text("category"))
    category = sheet.text("category").groupby(key).transform("min").mask(key.isin(MISSING), "")
    frequency = sheet.numbers("frequency", complete=False) if "frequency" in sheet else 1.0
    table = pd.DataFrame(
        {**designs, "stimulus": stimulus, "category": category, "frequency": frequency}
    )
    if "frequency" in sheet:
        sheet.refuse(
            (category != "") & ~(table["frequency"] > 0),
            "frequency",
            "is not above zero. For a stimulus that was never trained, leave category empty.",
        )
    if len(categories(table)) < 2:
        sheet.fail("the category column must name at least two categories.")
    names = dimensions(sheet.cells)
    if remarks := [n for n in names if not sheet.text(n).str.match(r"\W?[\d.,]").any()]:
        sheet.notes.append(f"{sheet.name}: no numbers, so not dimensions: {', '.join(remarks)}.")
    if not (names := [name for name in names if name not in remarks]):
        sheet.fail("there are no coordinates. Add a numeric column for each dimension.")
    for name in names:
        try:
            table[name] = sheet.numbers(name)
        except InputError as error:
            hint = "If the column is not a dimension, remove it."
            raise InputError(f"{error} {hint}") from None
        steps = table[name].diff().dropna()
        if len(names) > 2 and len(steps) > 3 and steps.iloc[0] in (0, 1) and steps.nunique() == 1:
            sheet.fail(
                "it is constant or numbers the rows, yet would be a dimension. Remove it.",
                f", column {name}",
            )
    named = table["category"].where(table["category"] != "")
    if designs and (few := named.groupby(list(designs.values())).transform("nunique") < 2).any():
        sheet.refuse(few, next(iter(designs)), "has fewer than two categories. Add its exemplars.")
    return in_order(table, [*designs, "stimulus"]).reset_index(drop=True)


def _tidy(labels: pd.Series, column: str) -> pd.Series:
    """Conditions that differ only in letter case are one. Ids stay as typed."""
    return labels.groupby(match_key(labels)).transform("min") if column == "condition" else labels


def _responses(sheet: Sheet, stimuli: pd.DataFrame, stimuli_name: str) -> pd.DataFrame:
    known = categories(stimuli)
    columns = {
        "cohort": sheet.cohorts("cohort1"),
        "participant": sheet.ids("participant", optional=True),
        "stimulus": _match(sheet.ids("stimulus"), stimuli["stimulus"].drop_duplicates()),
        "response": _match(sheet.text("response"), pd.Series(known)),
        "count": sheet.numbers("count") if "count" in sheet else 1.0,
    }
    for name in (designs := design_columns(stimuli)):
        if name not in sheet:
            sheet.fail(f"{stimuli_name} differ by {name}, so this needs that column too. Add it.")
        columns[name] = _match(sheet.ids(name), stimuli[name].drop_duplicates())
        sheet.refuse(columns[name].isna(), name, f"is not in {stimuli_name}. Add its design.")
    table = pd.DataFrame(columns | sheet.others(columns))
    rows, where = stimulus_rows(table, stimuli), "".join(f" for this {name}" for name in designs)
    absent = pd.Series(rows < 0, table.index)
    sheet.refuse(absent, "stimulus", f"is not in {stimuli_name}{where}. Add it, or correct it.")
    unanswered = match_key(sheet.text("response")).isin(MISSING)
    sheet.refuse(
        table["response"].isna() & ~unanswered,
        "response",
        f"is not one of the categories in {stimuli_name} ({', '.join(known)}). Correct it, or "
        "leave the cell empty if there was no answer.",
    )
    count = table["count"]
    if designs:
        offered = pd.MultiIndex.from_frame(stimuli[[*designs, "category"]])
        given = pd.MultiIndex.from_frame(table[[*designs, "response"]])
        sheet.refuse(
            ~unanswered & (count > 0) & ~given.isin(offered),
            "response",
            f"is not a category{where} in {stimuli_name}. Correct it.",
        )
    sheet.refuse((count < 0) | (count % 1 != 0), "count", "is not a count. Use 0, 1, 2, ...")
    if unanswered.any():
        sheet.notes.append(
            f"{sheet.name}: {unanswered.sum():,} of {len(table):,} rows have no response and are "
            f"left out (the first is row {unanswered.idxmax()})."
        )
    if not count[~unanswered].any():
        sheet.fail("there are no responses to fit: every row is unanswered or has a count of 0.")

    totals = count.mask(unanswered, 0).groupby([table["cohort"], table["participant"]]).sum()
    if silent := [participant for _, participant in totals.index[totals == 0]]:
        sheet.notes.append(f"{sheet.name}: left out, having no answers: {', '.join(silent)}.")
    if "count" not in sheet and len(table) > 8 and not table.duplicated(ORDER).any():
        full_grid = len(table) == len(table[ORDER[:3]].drop_duplicates()) * len(known)
        if full_grid or table.columns.str.casefold().isin(NAMES_FOR_COUNTS).any():
            sheet.fail(
                "this looks like a table of counts, but no column is named count. Give the counts "
                "that name; or, if each row is one trial, add a count column of 1s."
            )
    if len(known) > 2 and (unchosen := sorted({*known} - {*table["response"].dropna()})):
        sheet.fail(
            f"no response is {unchosen[0]!r}, which {stimuli_name} has as a category. If it marks "
            "transfer items, leave their category empty. If not, add a row for it with count 0."
        )
    return in_order(table.fillna({"response": ""}), ORDER).reset_index(drop=True)


def _match(labels: pd.Series, known: pd.Series) -> pd.Series:
    """The known label that each means: itself, or else the only one that it resembles."""
    keys = match_key(known)
    alike = dict(zip(keys, np.where(keys.duplicated(keep=False), None, known), strict=True))
    return labels.where(labels.isin(known), match_key(labels).map(alike)).astype("str")
