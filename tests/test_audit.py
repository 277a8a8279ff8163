"""The audit puts right what is certain, stops at what is not, and accounts for every row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_reading import assert_same

import cogfit
from cogfit import Gaze, InputError
from cogfit.families.gaze.learner import information_measures

MEASURES = ["surprise", "predictability", "information_gain"]


@pytest.fixture(scope="module")
def trials(gaze):
    """With the measures ready-made, and no cohort."""
    rows = gaze.rows
    return rows.join(information_measures(rows, 4)).drop(columns=["cohort", "location"])


@pytest.fixture(scope="module")
def answers(choices):
    """A row for each trial."""
    rows = choices.rows.loc[choices.rows.index.repeat(choices.rows["count"])].drop(columns="count")
    rows = rows.sample(frac=1, random_state=0).reset_index(drop=True)
    return rows.assign(trial=rows.groupby("participant").cumcount() + 1)


def found(data, check):
    return cogfit.audit(data).summary().query("check == @check")


CERTAIN = {
    "seconds": (
        "units",
        lambda t: t.assign(
            looking_time=t["looking_time"] / 1000, saccadic_latency=t["saccadic_latency"] / 1000
        ),
    ),
    "nats": ("units", lambda t: t.assign(**t[MEASURES] * np.log(2))),
    "entropy": ("sign of H", lambda t: t.assign(predictability=-t["predictability"])),
    "from zero": ("trial numbers", lambda t: t.assign(trial=t["trial"] - 1)),
    "pasted twice": ("duplicate trials", lambda t: pd.concat([t, t[:40]])),
}


@pytest.mark.parametrize(("check", "spoil"), CERTAIN.values(), ids=CERTAIN)
def test_what_is_certain_is_put_right_and_logged(trials, check, spoil):
    data, sound = cogfit.read_gaze(trials, spoil(trials)), cogfit.read_gaze(trials, trials)
    assert_same(data, sound)
    assert found(sound, check).empty
    assert {*found(data, check)["action"]} <= {"put right", "left out"}
    assert found(data, check)["text"].iloc[0] in data.notes


def at(table, rows, column, value):
    table = table.astype({column: object})
    table.loc[rows, column] = value
    return table


def standardised(column):
    return (column - column.mean()) / column.std()


UNCERTAIN = {
    "same units": lambda t: t.assign(looking_time=t["looking_time"] / 40),
    "cohort2/3 are under a hundredth": lambda t: t.assign(
        looking_time=t["looking_time"].mask(t["participant"] == "3", t["looking_time"] / 1000)
    ),
    "other origins. Measure": lambda t: t.assign(saccadic_latency=t["saccadic_latency"] + 50_000),
    "on another scale": lambda t: t.assign(predictability=t["predictability"] + 2),
    "looks like entropy": lambda t: t.assign(predictability=-standardised(t["predictability"])),
    "it is 1 on most trials": lambda t: t.assign(look_away=1 - t["look_away"]),
    "runs on from one sequence": lambda t: t.assign(trial=t.groupby("participant").cumcount() + 1),
    "others in cohort2 count from 1": lambda t: t.assign(
        trial=t["trial"] - (t["participant"] == "3")
    ),
    "row 1, column trial: '-3' cannot be": lambda t: at(t, 0, "trial", -3),
    "row 8, column looking_time: '99999' must be a code": lambda t: at(t, 7, "looking_time", 99999),
    "'-999' must be a code": lambda t: at(t, [3, 9, 40], "saccadic_latency", -999),
    "over 100 times the usual": lambda t: at(t, 7, "looking_time", 1.7e9),
    "comes twice.*with other values": lambda t: pd.concat([t, t[:1].assign(looking_time=5.0)]),
    "looking_time: its values.*same units": lambda t: t.assign(
        looking_time=np.log10(t["looking_time"])
    ),
    "latency: its values.*same units": lambda t: t.assign(
        saccadic_latency=standardised(t["saccadic_latency"])
    ),
    "times as large in cohort cohort2": lambda t: t.assign(looking_time=t["looking_time"] * 1000),
    "beside surprise it is on another scale": lambda t: t.assign(
        predictability=t["predictability"] / -2
    ),
    "'-999' is too large to be in bits": lambda t: at(t, 5, "surprise", -999),
    "'0' must be a code": lambda t: t.fillna({"saccadic_latency": 0}),
    "it is never 0": lambda t: t.replace({"look_away": {0: np.nan}}),
    "'1', '1.0' look alike": lambda t: at(t, 2, "participant", "1.0"),
}


@pytest.mark.parametrize("message", UNCERTAIN)
def test_what_is_uncertain_stops_the_fit(trials, message):
    with pytest.raises(InputError, match=message):
        cogfit.read_gaze(trials, UNCERTAIN[message](trials))


def test_declared_codes_are_missing(trials, answers, choices):
    coded = cogfit.read_gaze(trials.fillna(-999), missing=[-999])
    assert_same(coded, cogfit.read_gaze(trials))
    zeros = cogfit.read_gaze(trials.fillna(0), missing="dwell=0, saccadic_latency=0")
    assert_same(zeros, coded)
    with pytest.raises(InputError, match="looking_time=0"):
        cogfit.read_gaze(trials, missing=[0])
    with pytest.raises(InputError, match="column count: '11' stands where a number is needed"):
        cogfit.read_choices(*choices.tables.values(), missing=11)
    late = at(answers, [0, 1], "response", "Timeout")
    audit = cogfit.audit(cogfit.read_choices(late, choices.tables["stimuli"], missing="timeout"))
    assert (audit.read, audit.used, audit.left_out) == (len(late), len(late) - 2, 2)


def test_an_origin_is_noted_and_is_not_taken_for_units(trials):
    latency = trials["saccadic_latency"]
    data = cogfit.read_gaze(trials, trials.assign(saccadic_latency=latency - latency.median() + 1))
    assert found(data, "timing origin")["action"].tolist() == ["noted"]
    assert found(data, "units").empty


def test_ids_that_share_a_trial_stay_apart(trials):
    data = cogfit.read_gaze(trials.replace({"participant": {"2": "01"}}))
    assert data.rows["participant"].nunique() == trials["participant"].nunique()
    assert "cohort1/01, cohort1/1" in found(data, "ids")["text"].item()


def test_inclusion_rules_are_off_by_default_and_log_whom_they_exclude(trials):
    keys = ["participant", "sequence"]
    long = trials[trials.groupby(keys)["trial"].transform("size") >= 6]
    kept = long[long.groupby("participant")["trial"].transform("size") >= 50]
    assert 0 < len(kept) < len(long) < len(trials) == len(cogfit.read_gaze(trials).rows)
    data = cogfit.read_gaze(trials, min_trials=50, min_sequence_trials=6)
    assert_same(data, cogfit.read_gaze(kept))
    audit = cogfit.audit(data)
    assert (audit.read, audit.used) == (len(trials), len(kept))
    cases = audit.table("cases").query("action == 'left out'").groupby("check")["participant"]
    assert {*cases.get_group("few trials")} == {*long["participant"]} - {*kept["participant"]}
    assert (
        cases.size()["short sequences"] == trials.groupby(keys).ngroups - long.groupby(keys).ngroups
    )
    # Too few infants for the start of risk to be found, but the rule tells it.
    few = cogfit.read_gaze(
        kept[kept["participant"] == kept["participant"].iloc[0]], min_sequence_trials=6
    )
    assert Gaze().settle(few).risk_start["cohort1"] >= 6


def test_the_audit_says_what_the_default_model_will_refuse(trials):
    audit = cogfit.audit(
        cogfit.read_gaze(trials.assign(looking_time=standardised(trials["looking_time"])))
    )
    assert not audit.passed
    assert "not standardised" in audit.sections()["What stops the fit"][0]


def test_duplicate_responses(answers, choices):
    stimuli = choices.tables["stimuli"]
    sound = cogfit.read_choices(answers, stimuli)
    assert_same(pasted := cogfit.read_choices(pd.concat([answers, answers[:9]]), stimuli), sound)
    assert found(pasted, "duplicate trials")["rows"].item() == 9
    with pytest.raises(InputError, match=r"column trial.*comes twice for this participant"):
        cogfit.read_choices(answers.replace({"participant": {"2": "1"}}), stimuli)
    afresh = cogfit.read_choices(answers.assign(trial=answers["trial"] % 8), stimuli)
    assert cogfit.audit(afresh).used == len(answers)

    blocks = pd.concat([answers.query("trial <= 8")] * 10)
    phases = pd.concat(
        [answers.assign(kind="train"), answers.query("trial < 9").assign(kind="test", response="A")]
    )
    for table in (blocks, phases, at(answers, answers.index[answers["trial"] < 3], "trial", "NA")):
        assert cogfit.audit(cogfit.read_choices(table, stimuli)).used == len(table)

    counts = choices.rows
    with pytest.raises(InputError, match="looks like a table of counts"):
        cogfit.read_choices(counts.query("count > 0").rename(columns={"count": "total"}), stimuli)
    with pytest.raises(InputError, match="as if rows were pasted twice"):
        cogfit.read_choices(pd.concat([counts, counts]), stimuli)
    more = cogfit.read_choices(
        pd.concat([counts, counts.assign(count=counts["count"] + 2)]), stimuli
    )
    assert "their counts are added" in more.notes[0]


def test_all_that_stops_a_fit_is_listed_at_once(answers, choices):
    wrong = at(at(answers, [4, 5], "response", ["C", "space"]), 9, "stimulus", "s99")
    with pytest.raises(InputError, match=r"(?s)row 10.*'s99'.*row 5.*'C'.*So are 'space'"):
        cogfit.read_choices(wrong, choices.tables["stimuli"])


@pytest.mark.parametrize("name", ["ID", "workerId", "PROLIFIC_PID", "SubNum", "VP", "Kind"])
def test_participants_under_another_name_are_not_taken_for_one(answers, choices, name):
    table = answers.rename(columns={"participant": name})
    with pytest.raises(InputError, match=f"--column participant={name}"):
        cogfit.read_choices(table, choices.tables["stimuli"])


def test_a_name_with_more_in_brackets_is_another_column(trials, choices):
    stimuli = (
        choices.tables["stimuli"]
        .drop(columns="frequency")
        .rename(columns={"size": "frequency (Hz)"})
    )
    assert "frequency (Hz)" in cogfit.read_choices(choices.rows, stimuli).tables["stimuli"]
    more = {"Trial #": 1, "looking_time (log)": 2, "looking_time (s)": 3}
    assert_same(
        cogfit.read_gaze(trials.assign(**more)),
        cogfit.read_gaze(trials.assign(**{k: str(x) for k, x in more.items()})),
    )


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_the_order_of_rows_changes_nothing(trials, answers, choices, seed):
    def mixed(table):
        return table.sample(frac=1, random_state=seed)

    assert_same(cogfit.read_gaze(mixed(trials)), cogfit.read_gaze(trials))
    both = answers, choices.tables["stimuli"]
    assert_same(cogfit.read_choices(*map(mixed, both)), cogfit.read_choices(*both))
