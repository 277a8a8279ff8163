"""The gaze model against a literal second formula and against known truth."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monte_carlo import assert_within_error
from scipy import special, stats
from simulated import (
    EXAMPLES,
    GAZE_SHARED,
    MEASURES,
    example_files,
    gaze_log_likelihood,
    ideal_learner,
    simulate_gaze,
)

import cogfit
from cogfit import Gaze, InputError
from cogfit.engine.density import log_likelihoods
from cogfit.engine.program import Program
from cogfit.engine.tiles import pack
from cogfit.families.gaze.learner import information_measures

MODEL = Gaze.preset("poli2024")


def measures_of(*sequences, first_trial=1):
    rows = [
        (1, number, first_trial + trial, location, 0)
        for number, locations in enumerate(sequences)
        for trial, location in enumerate(locations)
    ]
    table = pd.DataFrame(rows, columns=["participant", "sequence", "trial", "location", "event"])
    return information_measures(cogfit.read_gaze(table).tables["trials"], 4).to_numpy()


def test_a_first_trial_gives_the_published_measures():
    np.testing.assert_allclose(measures_of([3]), [[2, -1.92193, 0.07807]], atol=5e-6)


@given(
    st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=20), min_size=1, max_size=3),
    st.integers(0, 5),
)
def test_the_measures_are_the_definitions_over_trials_watched(sequences, first_trial):
    expected = np.vstack([ideal_learner(locations) for locations in sequences])
    np.testing.assert_allclose(measures_of(*sequences, first_trial=first_trial), expected)


@pytest.mark.parametrize("without", [["location"], MEASURES])
def test_the_likelihood_is_the_formula(without):
    trials, own = simulate_gaze(7, seed=2)
    trials.loc[::9, "looking_time"] = np.nan  # So that each outcome has gaps of its own.
    trials.loc[trials["participant"] == 3, "saccadic_latency"] = np.nan
    trials["look_away"] = trials["look_away"].mask(trials.index % 13 == 0)
    data = cogfit.read_gaze(trials.drop(columns=without))
    found = cogfit.log_likelihood(MODEL, data, GAZE_SHARED | own.to_dict("series"))
    assert found == pytest.approx(gaze_log_likelihood(trials, own), rel=1e-10)


def test_float32_leaves_the_log_likelihood_of_many_trials_accurate():
    trials, own = simulate_gaze(1024, seed=3)
    problem = pack(MODEL, MODEL.prepare(cogfit.read_gaze(trials)), MODEL.dtype)
    shared = {name: np.float64(value) for name, value in GAZE_SHARED.items()}

    def error(own):
        values = {name: column.to_numpy() for name, column in own.items()}
        return run(MODEL, problem, shared, values).sum() - gaze_log_likelihood(trials, own)

    # What a Metropolis step sees is the difference between two points.
    run = Program(log_likelihoods)
    assert abs(error(own) - error(own * 1.02)) < 0.01


def test_the_priors_are_the_published_ones():
    shared = dict.fromkeys(MODEL.shared({}), 0.7) | {"look_away_rate_inverse_scale": 9.0}
    special_priors = {
        "look_away_rate_shape": stats.expon(),
        "look_away_rate_inverse_scale": stats.expon(),
        "looking_time_noise": stats.halfcauchy(),
        "latency_noise": stats.halfcauchy(),
    }
    assert len(shared) == 16
    for name, prior in MODEL.shared({}).items():
        expected = special_priors.get(name, stats.norm()).logpdf(0.4)
        assert float(prior.log_prob(0.4)) == pytest.approx(expected, rel=1e-5)
    *normals, attention = MODEL.population(shared | dict(MODEL.fix)).values()
    for population in normals:
        assert float(population.log_prob(0.4)) == pytest.approx(stats.norm.logpdf(0.4, 0.7))
    rate = stats.gamma(0.7, scale=1 / 9)
    assert float(attention.log_prob(2.0)) == pytest.approx(rate.logpdf(np.exp(-2)) - 2, rel=1e-5)
    draws = attention.sample(jax.random.key(0), (5000,))
    assert stats.kstest(np.exp(-np.asarray(draws)), rate.cdf).pvalue > 0.001


def test_known_truth_is_recovered(gaze_fit):
    assert gaze_fit.verdict.trusted
    _, truth = simulate_gaze(30, seed=1)
    table = gaze_fit.participants().set_index("parameter")
    for name, unit, outcome in [
        ("curiosity", 450, "looking_time"),
        ("latency_predictability", 180, "saccadic_latency"),
    ]:
        expected = truth[name].to_numpy() * unit / gaze_fit.scaling[outcome].spread
        assert_within_error(table.loc[name, "mean"], expected, table.loc[name, "sd"].to_numpy())
        assert np.corrcoef(table.loc[name, "mean"], expected)[0, 1] > 0.7


def test_more_of_a_score_means_more(gaze_fit):
    p = gaze_fit.tree["posterior"]
    np.testing.assert_array_equal(p["learning_performance"], -p["latency_predictability"])
    np.testing.assert_array_equal(p["processing_speed"], -p["latency_intercept"])
    np.testing.assert_allclose(p["sustained_attention"], -np.log(p["look_away_rate"]), atol=1e-5)
    mean_log = special.digamma(p["look_away_rate_shape"]) - np.log(
        p["look_away_rate_inverse_scale"]
    )
    np.testing.assert_allclose(p["sustained_attention_mean"], -mean_log, rtol=1e-5)


def test_the_counts_are_those_of_the_participants_table(gaze_fit):
    table = gaze_fit.participants().set_index("parameter")
    counts = gaze_fit.table("credible_counts").set_index(["score", "sign"])
    for score in ("curiosity", "learning_performance"):
        above, below = (table.loc[score, "lower"] > 0).sum(), (table.loc[score, "upper"] < 0).sum()
        assert counts.loc[score, "count"].tolist() == [above, below, above + below]
    # Against zero, every infant's sustained attention would count.
    assert (table.loc["sustained_attention", "lower"] > 0).all()
    assert counts.loc[("sustained_attention", "above"), "count"] < 15


def test_scaling_is_over_all_cohorts_and_can_be_frozen():
    first, second = simulate_gaze(2, seed=1)[0], simulate_gaze(3, seed=2)[0]
    prepared = MODEL.prepare(cogfit.read_gaze(first, second.drop(columns="location")))
    assert len(prepared.participants) == 5
    for name, scale in prepared.scaling.items():
        both = pd.concat([first[name], second[name]])
        assert scale == pytest.approx((both.mean(), both.std(ddof=0)))
    again = MODEL.prepare(cogfit.read_gaze(first), prepared.scaling)
    np.testing.assert_array_equal(
        again.trials["surprise"], prepared.trials["surprise"][: len(first)]
    )


def test_outcomes_can_be_drawn_from_the_distributions_that_score_them():
    values = GAZE_SHARED | simulate_gaze(1, seed=1)[1].iloc[0].to_dict()
    away = MODEL.observe(values | MODEL.combine(values), dict.fromkeys(["trial", *MEASURES], 0.0))[
        "look_away"
    ]
    draws, rate = away.sample(jax.random.key(0), (20_000,)), np.exp(-values["sustained_attention"])
    assert_within_error(draws.mean(), rate, np.sqrt(rate / 20_000))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="saccadic_latency"), "no values of saccadic_latency"),
        (lambda t: t.assign(look_away=0), "look_away is 0 on every row"),
        (lambda t: t.assign(looking_time=5), "looking_time has the same value"),
        (lambda t: t.assign(location=t.index % 5), "has 4 locations, but there are 5"),
    ],
)
def test_data_that_the_preset_cannot_fit_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        MODEL.prepare(cogfit.read_gaze(change(simulate_gaze(3, seed=1)[0])))


def test_the_bundled_examples_are_the_simulated_ones():
    for name, text in example_files().items():
        assert (EXAMPLES / name).read_text() == text
