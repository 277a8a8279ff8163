"""Simulated data follow the model, keep the design, and read back as they were."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monte_carlo import FALSE_ALARMS, assert_within_error
from scipy import stats
from simulated import gaze_means, gcm_probabilities, grid_stimuli
from targets import DeltaRule, toy_data

import cogfit
from cogfit import InputError
from cogfit.families.distributions import LogRatePoisson, MinusLogGamma
from cogfit.families.gcm.dealing import deal_answers
from cogfit.families.gcm.design import prepare_choices

TIMES = ["looking_time", "saccadic_latency"]


def values_by_row(simulation, prepared):
    return {
        name: rows["value"].to_numpy()[prepared.owner * (len(rows) > 1)]
        for name, rows in simulation.truth.groupby("parameter")
    }


def test_gaze_outcomes_follow_the_literal_formula(gaze_fit):
    residuals, excess, variance = [], 0, 0
    for seed in range(10):
        simulation = cogfit.simulate(gaze_fit, seed=seed)
        prepared = gaze_fit.model.prepare(simulation)
        z, values = pd.DataFrame(prepared.trials), values_by_row(simulation, prepared)
        looking, latency, rate = gaze_means(z, values)
        residuals += [
            (z["looking_time"] - looking) / values["looking_time_noise"],
            (z["saccadic_latency"] - latency) / values["latency_noise"],
        ]
        excess, variance = excess + (z["look_away"] - rate).sum(), variance + rate.sum()
    assert stats.kstest(pd.concat(residuals).dropna(), stats.t(15).cdf).pvalue > FALSE_ALARMS
    assert_within_error(excess, 0, np.sqrt(variance))


def test_gcm_answers_follow_the_literal_formula(gcm_fit):
    values = {"sensitivity": 1.7, "attention[size]": 0.8, "attention[angle]": 0.2}
    tables = [cogfit.simulate(gcm_fit, truth=values, seed=s).tables["responses"] for s in range(20)]
    counts = pd.concat(tables).pivot_table("count", "stimulus", "response", "sum")
    chance, trials = gcm_probabilities(grid_stimuli(), 1.7, [0.8, 0.2])["A"], 20 * 24 * 12
    assert (counts.sum(axis=1) == trials).all()
    assert_within_error(counts["A"], trials * chance, np.sqrt(trials * chance * (1 - chance)))


def test_a_learner_learns_from_its_own_simulated_outcomes():
    y = np.zeros((6, 300))
    y[:, ::7] = np.nan
    simulation = cogfit.simulate(DeltaRule(), toy_data(y), truth={"rate": 0.4}, seed=1)
    errors, guess = [], np.zeros(6)
    for column in simulation.tables["trials"]["y"].to_numpy().reshape(y.shape).T:
        errors.append(column - guess)
        guess += 0.4 * np.nan_to_num(errors[-1])
    assert (np.isnan(errors) == np.isnan(y.T)).all()
    assert stats.kstest(np.ravel(errors), "norm", nan_policy="omit").pvalue > FALSE_ALARMS


def test_the_look_away_distributions_are_those_of_scipy():
    with jax.enable_x64(True):
        counts, rates = np.array([0, 1, 2, 3, 40, 5000.0]), np.array([[1e-6], [0.3], [4800]])
        found = LogRatePoisson(np.log(rates)).log_prob(counts)
        np.testing.assert_allclose(found, stats.poisson.logpmf(counts, rates), rtol=1e-9, atol=2e-6)
        draws = MinusLogGamma(0.7, 3.0).sample(jax.random.key(0), (5000,))
    assert stats.kstest(np.exp(-draws), stats.gamma(0.7, scale=1 / 3).cdf).pvalue > FALSE_ALARMS


@pytest.mark.parametrize("truth", ["draw", "mean", "prior"])
def test_the_gaze_file_keeps_the_design_the_gaps_and_the_scaling(gaze_fit, truth, tmp_path):
    simulation = cogfit.simulate(gaze_fit, truth=truth, seed=1)
    path, _ = simulation.write(tmp_path / "simulated.csv")
    again = cogfit.read_gaze(path)
    real, trials = gaze_fit.data.tables["trials"], again.tables["trials"]
    design = ["cohort", "participant", "sequence", "trial", "location"]
    pd.testing.assert_frame_equal(trials[design], real[design])
    pd.testing.assert_frame_equal(trials[TIMES].isna(), real[TIMES].isna())
    np.testing.assert_allclose(trials[TIMES], simulation.tables["trials"][TIMES], rtol=1e-12)
    assert gaze_fit.model.prepare(again).scaling == gaze_fit.scaling
    assert "simulated" in " ".join(again.notes)
    with pytest.raises(InputError, match="its first cell held the scaling"):
        gaze_fit.model.prepare(cogfit.read_gaze(trials.iloc[1:]))


def test_cohorts_of_different_forms_fit_in_one_file(gaze_fit, tmp_path):
    trials = gaze_fit.data.tables["trials"].drop(columns=["cohort", "session"])
    measures = {n: gaze_fit.itemised.unscaled(n) for n in list(gaze_fit.scaling)[3:]}
    other = trials.drop(columns="location").assign(**measures, session="b")
    simulation = cogfit.simulate(gaze_fit.model, cogfit.read_gaze(trials, other), seed=1)
    again = cogfit.read_gaze(simulation.write(tmp_path / "both.csv")[0])
    found = gaze_fit.model.prepare(again).unscaled("surprise")
    np.testing.assert_allclose(found, np.tile(measures["surprise"], 2))


def test_the_gcm_files_read_back_and_their_truth_repeats_them(gcm_fit, tmp_path):
    simulation = cogfit.simulate(gcm_fit, seed=3)
    responses, stimuli, truth = simulation.write(tmp_path / "study.csv")
    again = cogfit.read_choices(responses, stimuli)
    pd.testing.assert_frame_equal(again.tables["responses"], simulation.tables["responses"])
    repeated = cogfit.simulate(gcm_fit, truth=truth, seed=4).truth
    np.testing.assert_allclose(repeated["value"], simulation.truth["value"], rtol=1e-6)
    with pytest.raises(InputError, match="not overwritten"):
        simulation.write(responses)


def test_each_source_of_truth_gives_its_values(gaze_fit):
    def truth(source, seed=1):
        return cogfit.simulate(gaze_fit, truth=source, seed=seed).truth.groupby("parameter")[
            "value"
        ]

    draws = gaze_fit.tree["posterior"]["curiosity"].to_numpy().reshape(4000, -1)
    np.testing.assert_allclose(truth("mean").get_group("curiosity"), draws.mean(0), atol=1e-5)
    assert (draws == truth("draw").get_group("curiosity").to_numpy()).all(axis=1).any()
    stated = truth({"curiosity_mean": 50})
    assert_within_error(stated.mean()["curiosity"], 50, 30**-0.5)
    noise = gaze_fit.elements.loc["latency_noise", "mean"]
    assert stated.mean()["latency_noise"] == pytest.approx(noise)
    shapes = [truth("prior", seed).mean()["look_away_rate_shape"] for seed in range(40)]
    assert stats.kstest(shapes, "expon").pvalue > FALSE_ALARMS


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("median", "Choose from draw, mean, prior"),
        ({"sensitivity": 9}, "prior's range"),
        ({"speed": 1}, "no parameter speed"),
        (pd.DataFrame({"parameter": ["speed"], "value": [1]}), "speed is not a parameter"),
        (pd.DataFrame({"parameter": ["sensitivity"] * 2, "value": [1, 2]}), "given twice"),
        (
            pd.DataFrame({"participant": [1], "parameter": ["sensitivity"], "value": [1]}),
            "a row for each of the 24",
        ),
    ],
)
def test_a_bad_truth_is_explained(gcm_fit, truth, message):
    with pytest.raises(InputError, match=message):
        cogfit.simulate(gcm_fit, truth=truth)


def test_a_model_needs_data_and_has_no_posterior(gcm_fit):
    with pytest.raises(InputError, match="a model and its data"):
        cogfit.simulate(gcm_fit.model)
    with pytest.raises(InputError, match="needs a posterior"):
        cogfit.simulate(gcm_fit.model, gcm_fit.data, truth="mean")


@given(
    st.lists(
        st.tuples(
            st.integers(1, 2), st.sampled_from(["s1", "s9"]), st.sampled_from(["A", "B", ""])
        ),
        min_size=1,
        max_size=20,
    ),
    st.integers(0, 99),
)
def test_dealing_answers_keeps_every_trial_and_gives_the_counts(rows, seed):
    table = pd.DataFrame([(1, "s1", "A"), *rows], columns=["participant", "stimulus", "response"])
    data = cogfit.read_choices(table.assign(count=1, trial=range(len(table))), grid_stimuli())
    model, rng = cogfit.GCM.preset("individual"), np.random.default_rng(seed)
    prepared, cells = prepare_choices(model, data, {}, merged=False)
    counts = prepared.trials["answers"]
    wanted = rng.multinomial(counts.sum(axis=1).astype(int), [0.3, 0.7])
    dealt = deal_answers(data, cells, wanted, rng)
    again = cogfit.read_choices(dealt, grid_stimuli())
    np.testing.assert_array_equal(model.prepare(again).trials["answers"], wanted)
    assert dealt.groupby("trial")["count"].sum().tolist() == [1] * len(table)
