"""Every format, folder and shape of table reads as the plain CSV does."""

import contextlib

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from simulated import EXAMPLES
from test_reading import assert_same

import cogfit
from cogfit import InputError
from cogfit.data.numbers import parse
from cogfit.limits import LIMITS

IDS = {1: "007", 2: "NA", 3: "Zoë", 4: "=1+1"}


@pytest.fixture(scope="module")
def trials():
    table = pd.read_csv(EXAMPLES / "simulated_gaze.csv").query("participant <= 4")
    return table.assign(
        participant=table["participant"].map(IDS), looking_time=table["looking_time"] / 7
    )


def clean(trials):
    return cogfit.read_gaze(trials.assign(cohort="lab"))


def with_title(table, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Collected in 2026"]]).to_excel(book, sheet_name="About", header=False)
        table.to_excel(book, sheet_name="Trials", startrow=3, startcol=1, index=False)
        book.sheets["Trials"]["A1"] = "Study 2"
        for (cell,) in book.sheets["Trials"]["B5:B999"]:
            cell.data_type = "s" if cell.value else cell.data_type


def for_r(table):
    return table.astype({"participant": "category", "sequence": "int32"}).set_axis(
        range(1, len(table) + 1)
    )


def columns_of(table):
    return {name: column.to_numpy() for name, column in table.items()}


WRITERS = {
    "workbook.xlsx": with_title,
    "table.parquet": lambda t, path: t.astype({"participant": "category"}).to_parquet(path),
    "frame.rds": lambda t, path: rdata.write_rds(path, for_r(t)),
    "workspace.RData": lambda t, path: rdata.write_rda(path, {"d": for_r(t), "n": np.ones(1)}),
    "struct.mat": lambda t, path: savemat(path, {"data": columns_of(t)}),
    "vectors.mat": lambda t, path: savemat(path, columns_of(t) | {"screen": [1920, 1080]}),
    "records.mat": lambda t, path: savemat(path, {"data": t.to_records(index=False)}),
    "cells.mat": lambda t, path: savemat(path, {"c": np.vstack([t.columns, t.to_numpy()])}),
    "spss.SAV": lambda t, path: pyreadstat.write_sav(
        t, path, variable_value_labels={"look_away": {0: "watching", 1: "away"}}
    ),
    "tabs.tsv": lambda t, path: t.to_csv(path, sep="\t", decimal=","),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_reads_as_the_data_frame_does(trials, tmp_path, name):
    path = (tmp_path / name).with_stem("lab")
    WRITERS[name](trials, path)
    data = cogfit.read_gaze(path)
    assert_same(data, clean(trials))
    assert {*data.rows["participant"]} == {*IDS.values()}
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="lab"):
        cogfit.read_gaze(path)


def test_a_workbook_cites_its_own_rows_and_asks_which_sheet(trials, tmp_path):
    path = tmp_path / "book.xlsx"
    with_title(trials.astype(object).replace({"look_away": {1: "maybe"}}), path)
    row = 5 + trials["look_away"].to_numpy().argmax()
    with pytest.raises(InputError, match=f"book.xlsx#Trials, row {row}, column look_away"):
        cogfit.read_gaze(path)
    with pd.ExcelWriter(path) as book:
        for name in ("north", "south"):
            trials.replace("=1+1", "4").to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match=r"There are north, south.*book.xlsx#north"):
        cogfit.read_gaze(path)
    both = cogfit.read_gaze(f"{path}#north", f"{path}#south")
    assert both.rows["cohort"].value_counts().to_dict() == dict.fromkeys(
        ["book#north", "book#south"], len(trials)
    )


def test_one_workbook_holds_responses_and_stimuli(choices, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "simulated_responses.xlsx") as book:
        for name in ("stimuli", "responses"):
            pd.read_csv(EXAMPLES / f"simulated_{name}.csv").to_excel(book, sheet_name=name)
    assert_same(cogfit.read_choices(path), choices)


def test_spss_labels_are_categories_and_its_missing_codes_are_missing(trials, tmp_path):
    coded = trials.fillna({"looking_time": -5}).assign(sex=trials["sequence"] % 2 + 1)
    labels = {"sex": {1: "girl", 2: "boy"}}
    pyreadstat.write_sav(
        coded,
        path := tmp_path / "lab.sav",
        variable_value_labels=labels,
        missing_ranges={"looking_time": [-5]},
    )
    assert_same(cogfit.read_gaze(path), clean(trials.assign(sex=coded["sex"].map(labels["sex"]))))


def test_columns_are_mapped_and_a_missing_header_is_named(trials, tmp_path):
    theirs = trials.rename(columns={"participant": "Baby", "trial": "t"}).assign(trial="x")
    mapped = cogfit.read_gaze(theirs, columns={"participant": "baby", "trial": ["t"]})
    assert_same(mapped, cogfit.read_gaze(trials.assign(trial_in_file="x")))

    numbered = trials.assign(participant=pd.factorize(trials["participant"])[0])
    numbered.to_csv(tmp_path / "lab.csv", header=False, index=False)
    savemat(tmp_path / "lab.mat", {"matrix": numbered.to_numpy(float)})
    for path in (tmp_path / "lab.csv", tmp_path / "lab.mat"):
        assert_same(cogfit.read_gaze(path, header=trials.columns), clean(numbered))
        with pytest.raises(InputError, match=r"the header is missing. Name its 7 columns"):
            cogfit.read_gaze(path)
        with pytest.raises(InputError, match="names 6 columns, and the file has 7"):
            cogfit.read_gaze(path, header=trials.columns[:-1])


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_folder_of_participants_is_one_cohort(trials, tmp_path, with_ids):
    (folder := tmp_path / "lab").mkdir()
    for number, (name, rows) in enumerate(trials.groupby("participant")):
        rows = rows if with_ids else rows.drop(columns="participant")
        rows.to_csv(
            folder / f"{number if with_ids else name}.csv", index=False, sep=",;"[number % 2]
        )
    files = sorted(folder.iterdir())
    for other in ("README.txt", "photo.png", ".DS_Store", "~$lock.xlsx"):
        (folder / other).write_text("not data")
    assert_same(data := cogfit.read_gaze(folder), clean(trials))
    assert "not read, being no tables: README.txt, photo.png" in data.notes[0]
    assert cogfit.audit(data).read == len(trials)
    if with_ids:
        with pytest.raises(InputError, match="Give the folder"):
            cogfit.read_gaze(*files)
    (copy := folder / f"{files[0].stem} - Copy.csv").write_bytes(files[0].read_bytes())
    with pytest.raises(InputError, match="it is a copy of"):
        cogfit.read_gaze(folder)
    copy.unlink()
    files[2].write_text(files[2].read_text().replace(",0\n", ",7\n", 1))
    with pytest.raises(InputError, match=f"{files[2].name}, row 2, column look_away"):
        cogfit.read_gaze(folder)


def test_wide_counts_read_as_long_ones(choices):
    responses, stimuli = choices.tables.values()
    keys = ["cohort", "participant", "stimulus"]
    wide = responses.pivot(index=keys, columns="response", values="count")
    assert_same(cogfit.read_choices(wide, stimuli), choices)
    assert_same(cogfit.read_choices(wide.add_prefix("N "), stimuli, wide="n {response}"), choices)
    wider = wide.unstack().pipe(lambda t: t.set_axis([f"{s}_{r}" for r, s in t], axis=1))
    assert_same(cogfit.read_choices(wider, stimuli, wide="{stimulus}_{response}"), choices)
    for pattern, message in [
        (None, "--wide"),
        ("N", "Write the name"),
        ("X{response}", "under two"),
    ]:
        with pytest.raises(InputError, match=message):
            cogfit.read_choices(wide.add_prefix("N "), stimuli, wide=pattern)


@pytest.mark.shared
def test_the_published_files_read_as_their_conversions_do(shared):
    poli, nosofsky = shared / "data/poli2024", shared / "data/nosofsky1989"
    with pytest.raises(InputError, match=r"Roris_nostd.csv: the header is missing"):
        cogfit.read_gaze(poli / "Roris_nostd.csv")
    header = pd.read_csv(poli / "Roris_smiley.csv").columns
    raw = cogfit.read_gaze(poli / "Roris_nostd.csv", poli / "Roris_smiley.csv", header=header)
    converted = cogfit.read_gaze(poli / "nostd.csv", poli / "smiley.csv")
    same = converted.rows.columns.drop(["cohort", "location"])
    pd.testing.assert_frame_equal(raw.rows[same], converted.rows[same])
    assert cogfit.audit(raw).used == 9298
    ruled = cogfit.read_gaze(poli / "nostd.csv", poli / "smiley.csv", min_trials=20)
    assert (cogfit.audit(ruled).table("cases")["check"] == "few trials").sum() == 5

    stimuli, pattern = nosofsky / "stimuli.csv", "Cat-{response}-{condition}"
    wide = cogfit.read_choices(nosofsky / "nosofsky_1989_responses.csv", stimuli, wide=pattern)
    long = cogfit.read_choices(nosofsky / "responses.csv", stimuli)
    pd.testing.assert_frame_equal(wide.rows.iloc[:, 1:], long.rows.iloc[:, 1:])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("2,151.1 1,200 950", [2151.1, 1200, 950]),
        ("2.151,1 1.200 950", [2151.1, 1200, 950]),
        ("2\N{NO-BREAK SPACE}151,1 1'200", [2151.1, 1200]),
        ("0,312 1,405 \N{MINUS SIGN}2 ,5 1,5E+2", [0.312, 1.405, -2, 0.5, 150]),
        ("1.405 2.062 3", [1.405, 2.062, 3]),
        ("1.5 0,25 #NULL! None -", [1.5, 0.25, np.nan, np.nan, np.nan]),
        ("1,200 2,350", None),
        ("1.200 950 2.350", None),
        ("1,200 543.31", None),
        ("1.405 0,312", None),
    ],
)
def test_marks_in_numbers_are_read_only_where_the_column_tells(words, expected):
    values, _, doubtful = parse(pd.Series(words.split(" "), dtype="str"))
    assert doubtful.any() == (expected is None)
    if expected:
        np.testing.assert_array_equal(values, expected)


@given(
    st.lists(st.floats(-1e7, 1e7), min_size=1),
    st.sampled_from(["", ",", " "]),
    st.booleans(),
    st.integers(0, 4),
)
def test_a_number_in_any_locale_is_right_or_doubted(numbers, thousands, european, decimals):
    numbers = [*numbers, 123]
    words = [f"{x:_.{decimals}f}".replace("_", thousands) for x in numbers]
    words = [x.translate(str.maketrans(",.", ".,")) if european else x for x in words]
    values, _, doubtful = parse(pd.Series(words, dtype="str"), decimal_commas=european)
    assert doubtful.any() or values.tolist() == [round(x, decimals) for x in numbers]


NAMES = ["participant", "sequence", "trial", "location", "dwell", "slat", "event", "I", "H", "D"]
NAMES += ["stimulus", "response", "count", "category", "x", "A", "B", "cohort", "condition", ""]
ODD = st.sampled_from(
    [None, np.nan, np.inf, True, pd.NaT, pd.Timestamp(0), b"\xff", [1], "\0", 1e30]
)
CELLS = st.integers(-1, 3) | st.sampled_from(["A", "B", "", " ", "NA", "1,5", 0.5])
CORES = [
    NAMES[:7],
    [*NAMES[:3], *NAMES[4:10]],
    NAMES[10:12],
    ["participant", *NAMES[10:13], "trial"],
    [*NAMES[13:15], "stimulus"],
    [],
]


@st.composite
def tables(draw):
    names = [*draw(st.sampled_from(CORES)), *draw(st.lists(st.sampled_from(NAMES), max_size=2))]
    rows = draw(st.integers(0, 12))
    kinds = [
        st.integers(0, 1),
        st.integers(1, 3),
        st.sampled_from("AB"),
        CELLS,
        CELLS | ODD | st.text(),
    ]
    tame = {"response": 2, "category": 2, "event": 0}
    columns = [
        draw(
            st.lists(
                draw(st.sampled_from([kinds[tame.get(name, 1)]] * 25 + kinds)),
                min_size=rows,
                max_size=rows,
            )
        )
        for name in names
    ]
    table = pd.DataFrame(dict(enumerate(map(pd.Series, columns)))).set_axis(names, axis=1)
    return table.assign(trial=range(1, rows + 1)) if draw(st.booleans()) else table


@settings(max_examples=150)
@given(tables(), st.sampled_from([None, ",", ";", " "]))
def test_any_table_gives_an_audit_that_adds_up_or_a_clear_error(tmp_path_factory, table, separator):
    source, stimuli = (
        table,
        pd.DataFrame({"stimulus": [1, 2, 3], "category": [*"ABB"], "x": [0, 1, 3]}),
    )
    if separator:
        source = tmp_path_factory.getbasetemp() / "any.csv"
        table.to_csv(source, sep=separator, index=False, errors="replace", escapechar="\\")
    for read in (
        cogfit.read_gaze,
        cogfit.read_trials,
        lambda x: cogfit.read_choices(x, stimuli),
        lambda x: cogfit.read_choices(stimuli.assign(response="A").drop(columns="category"), x),
    ):
        with contextlib.suppress(InputError):
            audit = cogfit.audit(data := read(source))
            assert audit.used == len(data.rows) - (
                data.rows.get("response", pd.Series()) == ""
            ).sum() * (data.kind == "choices")


@given(st.binary(max_size=200), st.sampled_from(sorted({name.split(".")[1] for name in WRITERS})))
def test_any_bytes_give_a_clear_error(tmp_path_factory, contents, ending):
    (path := tmp_path_factory.getbasetemp() / f"any.{ending}").write_bytes(contents)
    with pytest.raises(InputError, match="any"):
        cogfit.read_gaze(path)


@pytest.mark.parametrize(
    "limit", ["rows", "columns", "participants", "cohorts", "dimensions", "categories"]
)
def test_each_limit_is_stated_in_its_refusal(choices, monkeypatch, limit):
    monkeypatch.setitem(LIMITS, limit, 0)
    with pytest.raises(InputError, match=f"{limit}, and the limit is 0"):
        cogfit.read_choices(*choices.tables.values())


def test_a_matlab_file_from_a_big_endian_machine_reads_the_same(trials, tmp_path):
    """Written by hand, in version 4 of the format."""
    trials = trials.assign(participant=pd.factorize(trials["participant"])[0])
    (path := tmp_path / "lab.mat").write_bytes(
        b"".join(
            np.array([1000, len(column), 1, 0, len(name) + 1], ">i4").tobytes()
            + f"{name}\0".encode()
            + column.to_numpy(">f8").tobytes()
            for name, column in trials.items()
        )
    )
    assert_same(cogfit.read_gaze(path), clean(trials))
