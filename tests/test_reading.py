"""Files as users save them read as the clean ones do, or are refused with the cause."""

import contextlib

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import cogfit
from cogfit import InputError
from cogfit.limits import LIMITS

GAZE = """participant,sequence,trial,location,looking_time,saccadic_latency,look_away
007,1,1,left,543.31,2151.1,0
007,1,2,left,,-20.5,1
NA,1,1,up,1200,300,0
Zoë,2,1,up,800.25,410,0
"""
RESPONSES = "participant,stimulus,response,count\n2,1,A,5\n2,1,B,3\n10,2,B,8\n"
STIMULI = "stimulus,category,size,angle\n1,A,0.312,-1.5\n2,B,1.405,2\n3,,1,0\n"


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def write(text, name="data.csv"):
        path = tmp_path_factory.mktemp("input") / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture(scope="module")
def read(write):
    def read(gaze=None, responses=RESPONSES, stimuli=STIMULI):
        if gaze is not None:
            return cogfit.read_gaze(write(gaze))
        return cogfit.read_choices(write(responses), write(stimuli, "stimuli.csv"))

    return read


def assert_same(data, clean):
    for name, table in clean.tables.items():
        pd.testing.assert_frame_equal(data.tables[name], table)


def lines(text, change):
    return "".join(change(n, line) + "\n" for n, line in enumerate(text.splitlines()))


def reverse_rows(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *reversed(rows)])


SAVED_AS = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "Windows": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "old Mac": lambda t: t.replace("\n", "\r"),
    "title": lambda t: 'Study 2, "pilot",,\n\nexported 2026\n' + t,
    "empty rows": lambda t: t.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": lambda t: t.replace("\n", ",,\n"),
    "spaces": lambda t: t.replace(",", " , "),
    "quotes": lambda t: lines(t, lambda _, line: '"' + line.replace(",", '","') + '"'),
    "row names": lambda t: lines(t, lambda n, line: f"{n or ''},{line}"),
    "rows reversed": reverse_rows,
    "header case": lambda t: t.replace("participant", "Participant").replace("_time", " TIME"),
    "R's write.table": lambda t: lines(
        t.replace(",,", ",NA,"), lambda n, line: f'"{n}" ' * (n > 0) + line.replace(",", " ")
    ),
    "MATLAB's columns of spaces": lambda t: (
        t.replace(",,", ",NaN,").replace(",", "    ").replace("\n", " \n  ")
    ),
    "Excel's Unicode text": lambda t: t.replace(",", "\t").encode("utf-16"),
    "Excel's Western European": lambda t: t.encode("cp1252"),
    "SPSS": lambda t: t.replace(",,", ", ,").replace(",", ";").replace(".", ","),
    "a separator after each row": lambda t: lines(t, lambda n, line: line + "," * (n > 0)),
    "the header twice": lambda t: t + t.split("\n")[0],
    "a title that names a column": lambda t: "One participant per trial, and stimulus\n" + t,
    "names as words": lambda t: t.replace("looking_time", "LookingTime (ms)").replace(
        "participant", "Subject ID"
    ),
    "NA for empty": lambda t: t.replace(",,", ",NA,"),
}


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_ways_of_saving_change_nothing(read, change):
    assert_same(read(change(GAZE)), read(GAZE))
    assert_same(read(None, change(RESPONSES), change(STIMULI)), read())


def test_values_and_ids_are_as_typed(read):
    trials = read(GAZE).tables["trials"]
    assert trials["participant"].tolist() == ["007", "007", "NA", "Zoë"]
    assert set(trials["cohort"]) == {"data"}
    np.testing.assert_array_equal(trials["looking_time"], [543.31, np.nan, 1200, 800.25])
    assert "looking_time in 1" in read(GAZE).notes[2]
    assert read().tables["responses"]["participant"].tolist() == ["2", "2", "10"]
    assert repr(read()) == "<choices data; responses: 3 rows, stimuli: 3 rows>"


def test_other_spellings_of_names_and_labels(read):
    published = GAZE.replace("participant,sequence,trial", "subj,nseq,ntrialseq")
    published = published.replace("looking_time,saccadic_latency,look_away", "dwell,slat,event")
    assert_same(read(published.replace(",0\n", ",FALSE\n").replace(",1\n", ",yes\n")), read(GAZE))
    assert_same(read(GAZE.replace("2,left", "2,Left")), read(GAZE))
    assert_same(read(None, RESPONSES.replace("1,A", "1.0,a")), read())


def test_data_frames_read_as_their_files_do(read, write):
    frame = pd.read_csv(write(RESPONSES)).astype({"participant": float}).assign(cohort="data")
    stimuli = pd.read_csv(write(STIMULI), index_col="stimulus")
    assert_same(cogfit.read_choices(frame, stimuli), read())


def test_an_id_in_two_cohorts_is_two_infants(write):
    data = cogfit.read_gaze(write(GAZE, "a.csv"), write(GAZE, "b.csv"))
    assert len(cogfit.Gaze.preset("poli2024").prepare(data).participants) == 6
    with pytest.raises(InputError, match="both be the cohort 'a'"):
        cogfit.read_gaze(write(GAZE, "a.csv"), write(GAZE, "a.csv"))


def test_what_is_left_out_is_noted(read):
    responses = lines(RESPONSES + "3,1,NA,1\n", lambda n, line: f"{line},{n or 'age'}")
    data = read(None, responses, lines(STIMULI, lambda n, line: f"{line},{'ok' * n or 'Remark'}"))
    pd.testing.assert_frame_equal(data.tables["stimuli"], read().tables["stimuli"])
    notes = " ".join(data.notes)
    assert "not dimensions: Remark" in notes
    assert "1 of 4 rows have no response and are left out " in notes
    assert "data.csv, row 5" in notes
    assert "having no answers: data/3" in notes
    assert "for formulas and --by only: age" in notes


MEASURED = "subj,nseq,ntrialseq,I,H,D,dwell\n1,1,1,2,-1.92,0.078,500\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        (GAZE.split("\n", 1)[1], "the header is missing"),
        (GAZE.split("\n")[0], "no rows under the header"),
        (b"PK\x03\x04\0\0", "this is not text"),
        (GAZE[:-7], "row 5: it has fewer cells than the header, and ends before look_away"),
        (GAZE.replace("2,left,,", "2,left,"), "row 3: it has fewer cells"),
        (
            lines(GAZE, lambda n, x: f"{x},{n or 'age'}").replace(",", " "),
            "row 3: it has fewer cells",
        ),
        (GAZE + "Total,,,,2543,,\n", "row 6: this is a row of totals"),
        (GAZE.replace("NA,", '"NA,'), "row 4: a quotation mark is not closed"),
        ("ID,Block,No\n1,1,1\n", "The header has ID, Block, No.*--column participant=YOURS"),
        (GAZE.replace("sequence", "block"), "no column named sequence. The header has part"),
        (GAZE.replace("saccadic_latency", "Looking time"), "two columns are named looking_time"),
        (GAZE.replace("saccadic_latency", ""), "column 6 has values but no name"),
        (GAZE.replace("1200", "1,200"), "row 4: column 8 has values but no name"),
        (GAZE.replace("1200", '"1,200"'), "row 4, column looking_time: '1,200' could hold"),
        ("Title\n\n" + GAZE.replace("1200", "1200ms"), "row 6, column looking_time: '1200ms'"),
        (GAZE.replace("1200", "inf"), "row 4, column looking_time: 'inf' is not a usable"),
        (GAZE.replace("Zoë", ""), "row 5, column participant: an empty cell"),
        (GAZE.replace("007,1,2", "007,1,"), "row 3, column trial: an empty cell"),
        (GAZE.replace("007,1,2", "007,1,1.5"), "row 3, column trial: '1.5' is not a whole"),
        (GAZE.replace("007,1,2", "007,1,1"), "row 3, column trial: '1' comes twice"),
        (GAZE.replace("up", ""), r"row 4, column location.*2 rows are like this"),
        (GAZE.replace("300,0", "300,2"), "row 4, column look_away: '2' is neither"),
        (GAZE + "".join(f"5,1,{t},up,-999,1,0\n" for t in range(5)), "row 6.*code for missing"),
        (MEASURED.replace(",D,", ",KL,"), "no column named location, nor information_gain"),
        (MEASURED.replace("dwell", "ms"), "there is no outcome"),
    ],
)
def test_bad_gaze_files_are_explained(read, text, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read(text)


NUMBERED_STIMULI = lines(STIMULI + "4,A,2,2\n5,B,3,1\n", lambda n, line: f"{n or 'X'},{line}")
UNNAMED_COUNTS = "participant,stimulus,response,n\n" + "".join(
    f"{p},{s},{r},4\n" for p in "123" for s in "12" for r in "AB"
)


@pytest.mark.parametrize(
    ("responses", "stimuli", "message"),
    [
        (RESPONSES.replace("10,2", "10,9"), STIMULI, "row 4, column stimulus: '9' is not in"),
        (RESPONSES.replace("2,B", "2,C"), STIMULI, r"row 4, column response: 'C'.*\(A, B\)"),
        (RESPONSES.replace("8", "-1"), STIMULI, "row 4, column count: '-1' is not a count"),
        ("stimulus,response,count\n1,A,0\n", STIMULI, "no responses to fit"),
        (UNNAMED_COUNTS, STIMULI, "no column is named count"),
        (UNNAMED_COUNTS.replace("1,1,B,4\n", ""), STIMULI, "no column is named count"),
        (RESPONSES, STIMULI.replace("3,,", "3,new,"), "no response is 'new'"),
        (RESPONSES, NUMBERED_STIMULI, "column X: it is constant or numbers the rows"),
        (RESPONSES, STIMULI.replace("3,,", "2,,"), "row 4, column stimulus: '2' is listed twice"),
        (RESPONSES, STIMULI.replace("B", "a"), "at least two categories"),
        (RESPONSES, "stimulus,category\n1,A\n2,B\n", "no coordinates"),
        (RESPONSES, STIMULI.replace("1.405", "big"), "row 3, column size.*is not a dimension"),
        (RESPONSES, STIMULI.replace("angle", "frequency"), "row 2, column frequency"),
        (RESPONSES, STIMULI.replace("angle", "condition"), "fewer than two categories"),
    ],
)
def test_bad_choice_files_are_explained(read, responses, stimuli, message):
    with pytest.raises(InputError, match=message):
        read(None, responses, stimuli)


def test_wrong_arguments_are_explained(write, monkeypatch):
    for call, message in [
        (lambda: cogfit.read_gaze(), "at least one file"),
        (lambda: cogfit.read_gaze([1]), "not a list"),
        (lambda: cogfit.read_gaze("absent.csv"), "absent.csv: No such file"),
        (lambda: cogfit.read_choices(write(RESPONSES)), "stimuli are needed too"),
        (lambda: cogfit.read_gaze(write(GAZE), columns={"ID": "participant"}), "name first"),
        (lambda: cogfit.read_gaze(write(GAZE), columns={"session": "Day"}), "no column named Day"),
        (lambda: cogfit.read_gaze(write(GAZE), min_trials=3), "Ask for at most 2"),
        (lambda: cogfit.read_choices(write("text", "a.Rdata")), "not a readable R file"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    monkeypatch.setitem(LIMITS, "megabytes", 0)
    with pytest.raises(InputError, match="megabytes, and the limit is 0"):
        cogfit.read_gaze(write(GAZE))


def textbook(path, **changes):
    x, y = np.array([1.0, 0, 3]), np.array([2.0, 2, 0.5])
    objects = {
        "y": np.array([[4.0, 3], [2, 4], [0, 1]]),
        "n": np.array([4.0]),
        "a": np.array([1.0, 1, 2]),
        "d1": abs(x[:, None] - x),
        "d2": abs(y[:, None] - y),
    }
    rdata.write_rda(path / "Study.Rdata", objects | changes)
    return cogfit.read_choices(path / "Study.Rdata")


def test_the_textbooks_layout_is_read(tmp_path):
    responses, stimuli = textbook(tmp_path).tables.values()
    assert responses["count"].tolist() == [4, 0, 2, 2, 0, 4, 3, 1, 4, 0, 1, 3]
    assert set(responses["cohort"]) == {"Study"}
    assert stimuli["category"].tolist() == ["A", "A", "B"]
    assert stimuli[["dim1", "dim2"]].to_numpy().tolist() == [[1, 0], [0, 0], [3, 1.5]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": np.array([3.0])}, r"y\[1, 1\] is 4"),
        ({"a": np.array([1.0, 2, 3])}, "it must hold y"),
        ({"d2": 1 - np.eye(3)}, "d2 does not hold distances along one dimension"),
    ],
)
def test_other_r_files_are_explained(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        textbook(tmp_path, **changes)


CELLS = st.sampled_from(["", "NA", "0", "1", "2", "-1", "1,5", '"', "1e999", "x", ";", "\n", "٣"])


@given(st.sampled_from([GAZE, RESPONSES, STIMULI]), st.data())
def test_any_edit_gives_finite_data_or_a_clear_error(read, original, data):
    rows = [line.split(",") for line in original.splitlines()]
    for _ in range(data.draw(st.integers(1, 4))):
        row = data.draw(st.sampled_from(rows))
        row[data.draw(st.integers(0, len(row) - 1))] = data.draw(CELLS | st.text(max_size=3))
    text = "\n".join(",".join(row) for row in rows).encode(errors="replace")
    which = {GAZE: "gaze", RESPONSES: "responses", STIMULI: "stimuli"}[original]
    model = cogfit.Gaze.preset("poli2024") if which == "gaze" else cogfit.GCM.preset("aggregate")
    with contextlib.suppress(InputError):
        prepared = model.prepare(read(**{which: text}))
        for name, values in prepared.trials.items():
            assert not np.isinf(values).any()
            assert name in prepared.outcomes or not np.isnan(values).any()
