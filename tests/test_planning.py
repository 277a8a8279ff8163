"""Planned studies have the losses that were asked for, and the power that theory gives."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_probability, assert_repeats_agree, assert_within_error
from scipy import stats
from simulated import EXAMPLES, grid_stimuli
from targets import Levels, levels_study

import cogfit
from cogfit import GCM, Gaze, InputError
from cogfit.model.recruitment import Losses

PILOT = cogfit.read_trials(levels_study(8, 4, 1, seed=0)[0])


@pytest.mark.parametrize("effect", [pytest.param(0, marks=pytest.mark.slow), 0.2])
def test_power_width_and_reliability_are_those_of_theory(effect):
    truth = {"level_mean": effect, "level_sd": 0.5}
    options = {"participants": 40, "trials": 4, "replicates": 120, "seed": 1}
    result = cogfit.plan(Levels(), PILOT, truth=truth, effects="level_mean", **options)
    mean, level = result.summary().to_dict("records")
    error, t = np.sqrt((0.5**2 + 1 / 4) / 40), stats.t.isf(0.055, 39)
    power = stats.nct.sf(t, 39, effect / error) if effect else 0.11
    assert_within_error(mean["power"], power, np.sqrt(power * (1 - power) / 120))
    assert_within_error(mean["width"], 2 * t * error, mean["width_se"])
    assert_within_error(level["reliability"], 0.5, level["reliability_se"])
    assert ("With no true effect in level mean" in str(result)) == (not effect)


def recruits(model, pilot, people, trials, losses):
    recruiter = model.settle(pilot).recruiter()
    owner, rng = recruiter.owners(pilot, {}), np.random.default_rng(1)
    return recruiter.recruit(pilot, owner, people, trials, losses, rng)


def test_new_infants_see_new_sequences_and_lose_what_was_asked(gaze):
    new = recruits(Gaze(), gaze, 500, 90, Losses(0.3, 0.2))
    trials = new.rows
    sequences = trials.groupby(["participant", "sequence"])["location"].agg("".join)
    assert sequences.str.len().eq(15).all()
    assert sequences.nunique() > len(sequences) / 2
    assert_probability([trials["looking_time"].isna()], 0.3)
    assert_repeats_agree(sequences.groupby("participant").size(), (1 - 0.8**6) / 0.2)
    assert Gaze().recruiter().losses(new) == pytest.approx((0.3, 0.2), abs=0.03)


def test_new_participants_keep_their_donors_stimuli():
    stimuli = pd.concat(
        [grid_stimuli().assign(condition="x"), grid_stimuli()[2:].assign(condition="y")]
    )
    model = GCM(formulas="sensitivity ~ age + C(sex)")
    new = recruits(model, model.recruiter().pilot(stimuli), 200, 63, Losses(0.1, 0)).rows
    assert new.groupby("condition")["stimulus"].nunique().to_dict() == {"x": 9, "y": 7}
    assert_repeats_agree(new.groupby("participant")["count"].sum(), 1 + 62 * 0.9)


@pytest.mark.slow
def test_the_command_plans_from_stated_values(run, tmp_path):
    (tmp_path / "m.toml").write_text('pooling = "complete"')
    start = ["plan", "gcm", "--stimuli", EXAMPLES / "simulated_stimuli.csv", "--model", "m.toml"]
    start += ["--participants", "4,30", "--trials", "18", "--replicates", 10, "--seed", 1]
    status, said, _ = run(*start, "--value", "attention[size]=0.8", "--out", "o")
    assert (status, "(0.2) from 0.5 first reaches 80%" in said) == (0, True)
    widths = pd.read_csv("o/summary.csv").groupby("participants")["width"].mean()
    assert widths[30] < widths[4] / 2
    assert {"power_curves.png", "summary.csv", "assumed.csv"} <= {
        p.name for p in (tmp_path / "o").iterdir()
    }
    assert not (tmp_path / "o" / ".replicates").exists()
    assert (
        "no shared parameter attention_mean" in run(*start, "--value", "attention_mean=0.5,0.5")[2]
    )


def test_what_cannot_be_planned_is_refused(gcm_fit):
    for subject, options, message in [
        (gcm_fit, {}, "need a population"),
        (GCM(), {}, "needs the stimuli"),
        (Gaze(), {"participants": 10**6}, "participants, and the limit is"),
        (Gaze(), {"trials": []}, "Give a whole number"),
    ]:
        with pytest.raises(InputError, match=message):
            cogfit.plan(subject, **{"participants": 10, "trials": 10} | options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [Gaze(formulas="curiosity ~ age"), GCM(formulas="sensitivity ~ age")], ids=str
)
def test_no_effect_is_found_no_more_often_than_the_interval_allows(model):
    design = None if isinstance(model, Gaze) else grid_stimuli()
    result = cogfit.plan(model, design, participants=40, trials=90, replicates=600, seed=1)
    print(result)
    found = round(600 * result.summary()["power"].dropna().item())
    assert stats.binomtest(found, 600, 0.11, alternative="greater").pvalue > 0.001
