"""The default gaze model and each of its options, against a literal formula and known truth."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monte_carlo import FALSE_ALARMS, assert_truth_within, assert_within_error
from scipy import stats
from simulated import GAZE_SHARED, MEASURES, gaze_means, simulate_gaze, z_score

import cogfit
from cogfit import Gaze, InputError
from cogfit.data.sequences import SEQUENCE, find_risk_start, watched_count
from cogfit.families.distributions import CutStudent, Hazard
from cogfit.families.gaze.design import bends, run_on
from cogfit.families.gaze.learner import information_measures
from cogfit.model.links import Correlations


def two_cohorts(infants=16):
    first, second = (simulate_gaze(infants, seed)[0].drop(columns=MEASURES) for seed in (4, 5))
    return first, second.assign(saccadic_latency=second["saccadic_latency"] + 600)


def discard_short(trials):
    return trials[trials.groupby(["participant", "sequence"])["trial"].transform("size") >= 4]


@pytest.mark.parametrize("shape", ["student", "lognormal", "gamma"])
def test_the_likelihood_is_the_formula(shape):
    trials, own = simulate_gaze(6, seed=2)
    trials.loc[3, "looking_time"] = -20
    trials["cohort"] = np.where(trials["participant"] > 3, "b", "a")
    own = own.assign(
        processing_speed=-own["latency_intercept"],
        learning_performance=-own["latency_predictability"],
    )
    offsets = {"looking_time_offset": 0.2, "latency_offset": -0.4, "look_away_offset": 0.3}
    values = GAZE_SHARED | own.drop(columns=own.filter(like="latency")).to_dict("series")
    values |= {name: [x, -x] for name, x in offsets.items()} | {"residual_correlation": -0.5}
    model = Gaze(looking_time=shape, risk_start=3, correlated=True)
    found = cogfit.log_likelihood(model, cogfit.read_gaze(trials), values)

    z, side = (
        z_score(trials[["trial", *MEASURES, "saccadic_latency"]]),
        1 - 2 * (trials["cohort"] == "b"),
    )
    rows = {name: own[name].to_numpy()[trials["participant"] - 1] for name in own}
    looking, latency, rate = gaze_means(z, GAZE_SHARED | rows)
    time = trials["looking_time"].where(trials["looking_time"] > 0)
    link = time if shape == "student" else np.log(time)
    mean, noise = link.mean() + link.std(ddof=0) * (looking + 0.2 * side), 0.7 * link.std(ddof=0)
    law = {
        "student": stats.t(15, mean, noise),
        "lognormal": stats.lognorm(noise, scale=np.exp(mean % 50)),
        "gamma": stats.gamma(noise**-2, scale=np.exp(mean % 50) * noise**2),
    }[shape]
    residual = (time / law.mean() - 1 if shape == "gamma" else link - mean) / noise
    rho = -0.5 * time.notna()
    latency += -0.4 * side + rho * 0.6 * residual.fillna(0)
    chance = 1 - np.exp(-rate * np.exp(0.3 * side))
    terms = [
        law.logpdf(time) - law.logsf(0) + np.log(time.std(ddof=0)),
        stats.t.logpdf(z["saccadic_latency"], 15, latency, 0.6 * np.sqrt(1 - rho**2)),
        np.where(trials["trial"] >= 3, stats.bernoulli.logpmf(trials["look_away"], chance), 0),
    ]
    assert found == pytest.approx(np.nansum(terms), rel=1e-7)


@pytest.mark.parametrize("mean", [-40.0, -3.0, 0.0, 0.7, 9.0])
def test_the_cut_student_is_that_of_scipy_far_into_its_tail(mean):
    def exact(x, mean):
        return stats.t.logpdf(x, 15, mean, 2) - stats.t.logsf(0, 15, mean, 2)

    def density(mean):
        return CutStudent(15.0, mean, 2.0, validate_args=False).log_prob(0.5)

    with jax.enable_x64(True):
        value, slope = jax.value_and_grad(density)(mean)
        draws = CutStudent(15.0, jax.numpy.array(mean), 2.0).sample(jax.random.key(0), (4000,))
        value, slope, draws = map(np.asarray, (value, slope, draws))
    assert value == pytest.approx(exact(0.5, mean), abs=1e-6)
    assert slope == pytest.approx(
        (exact(0.5, mean + 1e-4) - exact(0.5, mean - 1e-4)) / 2e-4, abs=1e-5
    )
    tails = stats.t.sf(np.asarray(draws), 15, mean, 2) / stats.t.sf(0, 15, mean, 2)
    assert draws.min() > 0
    assert stats.kstest(tails, "uniform").pvalue > FALSE_ALARMS


def test_the_hazard_keeps_its_precision_and_the_correlations_are_lkj():
    log_rate = np.linspace(-30, 4, 200, dtype=np.float32)
    exact = np.log(-np.expm1(-np.exp(log_rate.astype(float))))
    np.testing.assert_allclose(Hazard(log_rate).log_prob(1.0), exact, rtol=1e-6, atol=2e-6)
    with jax.enable_x64(True):
        prior = Correlations(4, 2.0)
        draws = np.asarray(prior.sample(jax.random.key(0), (3000,)))
        free = np.asarray(prior.link.inverse(draws))
        density = np.asarray(prior.free.log_prob(free[0]))
    for column in draws.T:
        assert stats.kstest(column, stats.beta(3, 3, -1, 2).cdf).pvalue > FALSE_ALARMS / 6
    shapes, partial = prior.free.concentration, np.tanh(free[0])
    exact = stats.beta.logpdf(partial, shapes, shapes, -1, 2) + np.log(1 - partial**2)
    np.testing.assert_allclose(density, exact)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12), st.floats(0.1, 5), st.floats(0, 1))
def test_the_learner_has_any_locations_a_prior_count_and_forgetting(places, prior, forgetting):
    seen, expected = np.zeros(6), []
    for place in places:
        p = (seen + prior) / (seen + prior).sum()
        seen = (1 - forgetting) * seen + np.eye(6)[place]
        q = (seen + prior) / (seen + prior).sum()
        expected.append([-np.log2(p[place]), q @ np.log2(q), q @ np.log2(q / p)])
    table = pd.DataFrame({**dict.fromkeys(SEQUENCE, "1"), "location": list(map(str, places))})
    found = information_measures(table, 6, prior, forgetting)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_start_of_risk_is_found_by_cohort_despite_strays_and_late_starts():
    whole, other = (simulate_gaze(60, seed)[0] for seed in (1, 2))
    whole.loc[whole.index[whole["trial"] == 1][::12], "look_away"] = 1
    short = other.drop(discard_short(other).index)
    strays = short[short["participant"] <= 5]
    other = pd.concat([discard_short(other), strays]).assign(
        trial=lambda t: t["trial"] + t["sequence"] % 3
    )
    assert strays["look_away"].sum() >= 2
    assert find_risk_start(cogfit.read_gaze(whole, other).tables["trials"]) == {
        "cohort1": 1,
        "cohort2": 4,
    }


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_a_splines_bends_follow_a_smooth_curve_and_leave_the_line_alone(bow, wave):
    x = np.linspace(0, 1, 201)
    basis = np.column_stack([np.ones_like(x), (x - 0.5) / x.std(), bends(x)])
    np.testing.assert_allclose(basis.T @ basis / len(x), np.eye(5), atol=1e-9)
    curve = bow * np.sin(np.pi * x) + wave * np.sin(2 * np.pi * x)
    assert (
        np.abs(basis @ (basis.T @ curve) / len(x) - curve).max()
        <= 0.03 * (abs(bow) + abs(wave)) + 1e-9
    )


@pytest.fixture(scope="module")
def default_fit():
    return cogfit.fit(Gaze(), cogfit.read_gaze(*map(discard_short, two_cohorts())), seed=1)


def test_cohort_is_kept_out_of_the_scores_and_effects_are_in_the_datas_units(default_fit):
    assert default_fit.verdict.trusted
    assert "at risk from watched trial 4 in cohort1, 4 in cohort2" in str(default_fit)
    speed = default_fit.participants().query("parameter == 'processing_speed'")
    assert abs(np.corrcoef(speed["mean"], speed["cohort"] == "cohort1")[0, 1]) < 0.2
    effects = default_fit.table("effects").set_index("parameter")
    spread = simulate_gaze(16, 4)[0][["trial", "surprise"]].std()
    truth = [450 * -0.1 / spread["trial"], 180 * 0.05 / spread["surprise"]]
    assert_truth_within(effects.loc[["looking_time_trial", "latency_surprise"]], truth)
    assert effects.loc["curiosity_mean", "unit"] == "looking time per bit of information gain"


def test_a_simulated_sequence_runs_to_its_end_or_its_first_look_away(default_fit, tmp_path):
    simulation = cogfit.simulate(default_fit, seed=1)
    again = cogfit.read_gaze(simulation.write(tmp_path / "new.csv")[0])
    trials, real = again.tables["trials"], default_fit.data.tables["trials"]
    ends = trials.groupby(SEQUENCE).agg(
        trial=("trial", "max"), last=("look_away", "last"), n=("look_away", "sum")
    )
    assert len(ends) == real.groupby(SEQUENCE).ngroups
    assert ((ends["trial"] == 15) | (ends["last"] == 1)).all()
    assert (ends["n"] == ends["last"]).all()
    assert not trials["look_away"][watched_count(trials) < 4].any()
    assert (ends["trial"] > real.groupby(SEQUENCE)["trial"].max()).any()
    assert trials["looking_time"].min() > 0
    assert_within_error(len(trials), len(real), np.sqrt(2 * len(ends)) * ends["trial"].std())
    model = Gaze().settle(again)
    assert (model, model.prepare(again).scaling) == (default_fit.model, default_fit.scaling)


def test_offsets_do_not_compete_with_levels_of_by_and_a_formula_is_warned_of(default_fit):
    data = default_fit.data
    assert not Gaze(by="cohort").settle(data).prepare(data).covariates["cohort"].any()
    notes = Gaze(formulas="processing_speed ~ cohort").settle(data).prepare(data).notes
    assert "differs only between cohorts" in notes[-1]


def test_sequences_without_locations_borrow_their_measures():
    trials = cogfit.read_gaze(simulate_gaze(4, seed=1)[0].drop(columns="location")).tables["trials"]
    longer = run_on(trials, 16, np.random.default_rng(0))
    assert (longer.groupby(SEQUENCE)["trial"].agg(list).map(tuple) == tuple(range(1, 17))).all()
    known = longer.query("trial < 16").merge(trials[["trial", *MEASURES]].drop_duplicates())
    assert len(known) == len(longer.query("trial < 16"))


@pytest.mark.slow
def test_the_default_is_reported_and_checked(default_fit, tmp_path):
    page = cogfit.report(default_fit, tmp_path)[0].read_text()
    assert "Effects in the data&#39;s units" in page
    check = cogfit.check(default_fit)
    impossible = check.summary().query("statistic == 'share of impossible values'")
    assert (impossible["upper"] == 0).all()
    assert "look_away" not in set(check.table("missingness")["outcome"])
    assert check.events_by_trial()["value"].min() == 4


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        (
            {"outcomes": "look_away"},
            lambda t: t.drop(columns="look_away"),
            "no values of look_away",
        ),
        ({}, lambda t: t.assign(location=t["location"].mask(t.index == 5, 9)), "looks like a slip"),
        ({}, lambda t: t.assign(looking_time=z_score(t["looking_time"])), "not standardised"),
        ({"forgetting": 0.1}, lambda t: t.drop(columns="location"), "needs the column location"),
        ({"risk_start": {"lab": 2}}, lambda t: t, "name each cohort: cohort1"),
        ({"correlated": True, "vary": "curiosity"}, lambda t: t, "at least two parameters"),
    ],
)
def test_data_that_do_not_suit_the_settings_are_refused(options, change, message):
    with pytest.raises(InputError, match=message):
        cogfit.fit(Gaze(**options), cogfit.read_gaze(change(simulate_gaze(30, seed=1)[0])))
