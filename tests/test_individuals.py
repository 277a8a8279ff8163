"""Reliability, scoring and outside measures, against formulas that normal models allow."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import (
    assert_moments,
    assert_probability,
    assert_repeats_agree,
    assert_within_error,
)
from scipy import stats
from simulated import EXAMPLES
from targets import LatentGroups, Levels, levels_study, toy_data

import cogfit
from cogfit import Gaze, InputError
from cogfit.engine.diagnostics import estimates
from cogfit.workflow.norms import Norm
from cogfit.workflow.relation import regress


def test_each_kind_of_reliability_is_what_theory_says(levels_fit):
    row = cogfit.reliability(levels_fit).summary().iloc[0]
    means = levels_fit.participants()["mean"]
    true = np.corrcoef(means, levels_study(200, 8, 0.4, seed=1)[1])[0, 1] ** 2
    assert_within_error(row["reliability"], true, (row["upper"] - row["lower"]) / 3.2)

    # Shrinking every mean alike changes no correlation.
    trials = levels_fit.data.rows.astype({"y": float})
    by = {"split_half": trials["trial"] % 2, "test_retest": trials["session"]}
    r = {
        k: trials["y"].groupby([trials["participant"], x]).mean().unstack().corr().iloc[0, 1]
        for k, x in by.items()
    }
    error = np.sqrt(2 * (1 - 0.4) / 0.4 / 200 / 200)  # From means of about 200 effective draws.
    assert_within_error(row["test_retest"], r["test_retest"], error)
    assert_within_error(row["split_half"], 2 * r["split_half"] / (1 + r["split_half"]), error)

    signal = row["reliability"] / (1 - row["reliability"]) / 8
    assert row["trials_needed"] * signal == pytest.approx(0.7 / 0.3, rel=0.05)
    assert "too noisy to rank individuals. About" in str(levels_fit)


@pytest.mark.slow
def test_a_flat_prior_is_not_taken_for_the_population():
    table, truth = levels_study(200, 8, 0.25, seed=2)
    fit = cogfit.fit(
        Levels(pooling="none"), cogfit.read_trials(table.drop(columns="session")), seed=1
    )
    row, people = fit.table("reliability").iloc[0], fit.participants()
    true, error = np.corrcoef(people["mean"], truth)[0, 1] ** 2, (row["upper"] - row["lower"]) / 3.2
    assert_within_error(row["reliability"], true, error)
    naive = people["mean"].var() / (people["mean"].var() + (people["sd"] ** 2).mean())
    assert naive - true > 3 * error
    with pytest.raises(InputError, match="no population"):
        cogfit.norm(fit)


@pytest.mark.parametrize("offset", [None, ["level"]])
def test_scores_are_those_of_linear_algebra(levels_fit, offset):
    table, _ = levels_study(6, 4, 0.4, seed=3, shift=2 * bool(offset))
    scores = cogfit.score(levels_fit, table, offset=offset, seed=1)
    mu, sd = (scores.norm.draws[name][:, None] for name in ("level_mean", "level_sd"))
    apart = table.groupby("participant")["y"].mean().to_numpy() - mu
    shrink, each = sd**2 / (sd**2 + 1 / 4), 1 / (sd**2 + 1 / 4)
    doubt = bool(offset) / (1 + 6 * each)
    shift = doubt * each * apart.sum(axis=1, keepdims=True)
    mean, variance = mu + shrink * (apart - shift), shrink / 4 + shrink**2 * doubt
    assert scores.trusted
    assert_moments(scores.posterior["level"], mean.mean(0), np.sqrt(variance.mean(0) + mean.var(0)))
    found = scores.participants()
    percentile = 100 * stats.norm.cdf((mean - mu) / np.sqrt(sd**2 + variance)).mean(axis=0)
    assert_within_error(found["percentile"], percentile, 29 / np.sqrt(found["ess_bulk"]))
    for row in scores.summary().itertuples():
        assert_within_error(row.mean, shift.mean(), row.mcse)
    assert len(scores.summary()) == bool(offset)


@pytest.fixture(scope="module")
def infants():
    table = pd.read_csv(EXAMPLES / "simulated_gaze.csv")
    number = table["participant"]
    return table.assign(
        participant="secret" + number.astype(str),
        cohort=np.where(number % 2, "north", "south"),
        sex=np.where(number % 3, "girl", "boy"),
        saccadic_latency=table["saccadic_latency"] + 400 * (number % 2),
    )


@pytest.fixture(scope="module")
def infant_fit(infants):
    model = Gaze(outcomes="saccadic_latency", formulas="learning_performance ~ sex")
    return cogfit.fit(model, cogfit.read_gaze(infants), seed=1)


@pytest.mark.parametrize("family", ["gcm", "gaze"])
def test_every_released_norm_opens_whole(family, tmp_path):
    path = Path(__file__).parent / "saved" / f"norm1_{family}.json"
    cogfit.load_norm(path).save(tmp_path / "again.json")
    stored, again = (json.loads(x.read_text()) for x in (path, tmp_path / "again.json"))
    assert stored.pop("model").items() <= again.pop("model").items()
    assert stored == again


def test_a_norm_holds_nobody_and_scores_as_its_fit_does(infant_fit, infants, run):
    infant_fit.save("fit.nc")
    assert run("norm", "fit.nc", "--out", "norm.json")[0] == 0
    stored = json.loads(text := Path("norm.json").read_text())
    assert "secret" not in text
    assert {*stored["draws"]} == {*infant_fit.summary()["parameter"].str.partition("[")[0]}

    # One infant alone, with one level of the covariate and of the cohorts.
    one = infants.query("participant == 'secret3'").drop(columns="cohort")
    one.to_csv("new.csv", index=False)
    status, said, _ = run(
        "score", "norm.json", "new.csv", "--cohort", "north", "--seed", 1, "--out", "o"
    )
    scores = cogfit.score(infant_fit, "new.csv", cohort="north", seed=1).participants()
    assert (status, "percentile" in said) == (0, True)
    pd.testing.assert_frame_equal(pd.read_csv("o/participants.csv"), scores, check_dtype=False)
    fitted = infant_fit.participants().query("participant == 'secret3'")
    # The fit has used this infant's trials for the shared parameters too, which a 30th of it is.
    assert_within_error(scores["mean"], fitted["mean"], fitted["sd"].to_numpy() / np.sqrt(30))

    for spoilt, message in [
        (one.assign(saccadic_latency=one["saccadic_latency"] / 1000), "in the norm's units"),
        (one.assign(sex="unknown"), "the fit knows only boy, girl"),
        (one.drop(columns="saccadic_latency"), "no values of saccadic_latency"),
    ]:
        with pytest.raises(InputError, match=message):
            cogfit.score(infant_fit, spoilt, cohort="north")
    from_zero = cogfit.score(infant_fit, one.assign(trial=one["trial"] - 1), cohort="north", seed=1)
    pd.testing.assert_frame_equal(from_zero.participants(), scores)
    Path("norm.json").write_text(text[:-99])
    assert "is damaged" in run("score", "norm.json", "new.csv")[2]


def test_an_outside_measure_is_matched_by_id_and_nobody_is_lost_in_silence(infant_fit, run):
    people = infant_fit.participants().query("parameter == 'processing_speed'")
    outside = people[["participant"]].assign(
        IQ=100 + 20 * people["mean"] + 5 * np.sin(people.index)
    )
    outside.replace("secret1", "stranger").sample(frac=1, random_state=0).to_csv(
        "iq.csv", index=False
    )
    infant_fit.save("fit.nc")
    status, said, _ = run("relate", "fit.nc", "iq.csv", "--out", "o")
    assert status == 0
    assert "having no IQ: secret1.\nLeft out of iq.csv, having no scores: stranger." in said
    row = pd.read_csv("o/summary.csv").set_index("parameter").loc["processing_speed"]
    assert_within_error(row["slope"], 20, row["sd"])
    assert "split_half" in run("reliability", "fit.nc", "--out", "r")[1]


def exact_draws(y, rng, count=800):
    """Of levels seen with unit noise, under a population whose SD is half-normal."""
    grid = np.linspace(0.005, 4, 400)
    weights = stats.norm.logpdf(y, 0, np.hypot(grid, 1)[:, None]).sum(axis=1) - grid**2 / 2
    sd = rng.choice(grid, (count, 1), p=np.exp(weights - np.logaddexp.reduce(weights)))
    shrink = sd**2 / (1 + sd**2)
    return rng.normal(shrink * y, np.sqrt(shrink))


def test_the_slope_is_covered_at_its_rate_and_regressing_on_draws_is_not():
    rng, covered, naive = np.random.default_rng(1), [], []
    for _ in range(300):
        truth = rng.normal(size=100)
        measure = 50 + 6 * truth + rng.normal(0, 8, 100)
        draws = exact_draws(truth + rng.normal(size=100), rng)
        found = estimates(regress(draws, measure, rng)[0][:, None], 0.89).iloc[0]
        covered.append(found["lower"] < 6 < found["upper"])
        naive.append(stats.linregress(draws[0], measure).slope)
    assert_probability([covered], 0.89)
    with pytest.raises(AssertionError, match="standard errors out"):
        assert_repeats_agree(naive, 6)


@pytest.mark.slow
def test_a_covariate_makes_neither_reliability_nor_a_relation_out_of_noise():
    table, _ = levels_study(200, 8, 0, seed=4)
    rng = np.random.default_rng(4)
    age = rng.normal(size=200)
    table = table.assign(age=age.repeat(8), y=table["y"] + 0.5 * age.repeat(8))
    fit = cogfit.fit(Levels(formulas="level ~ age"), cogfit.read_trials(table), seed=1)
    row = fit.table("reliability").iloc[0]
    assert row["reliability"] < 0.3
    assert_within_error(
        row[["split_half", "test_retest"]].to_numpy(float), 0, np.array([2, 1]) / np.sqrt(200)
    )
    outside = pd.DataFrame({"participant": range(1, 201), "y": 10 * age + rng.normal(0, 3, 200)})
    relation = cogfit.relate(fit, outside)
    assert "adjusted for age" in str(relation)
    assert_within_error(relation.summary()["correlation_of_means"], 0, 1 / np.sqrt(200))
    assert 0.001 < relation.summary()["p_positive"].item() < 0.999
    with pytest.raises(InputError, match="must be a code for missing"):
        cogfit.relate(fit, outside.assign(y=outside["y"].mask(outside.index == 3, -999)))
    with pytest.raises(InputError, match="SDs from the norm's mean"):
        cogfit.score(fit, table.assign(age=100 + table["age"]))


def test_scores_with_groups_and_guessers_are_those_of_bayes_rule():
    y, gap, rate = np.array([-0.3, 0.9, 2.4, -5, 3.4]), 2.0, 0.3
    draws = {"gap": np.full(10, gap), "rate": np.full(10, rate)}
    norm = Norm(LatentGroups(), "toy", draws, {}, {}, None, 100, True, 0.89)
    scores = cogfit.score(norm, toy_data(y[:, None]), seed=1)
    low, high = (stats.norm.pdf(y, centre, np.hypot(0.3, 0.5)) for centre in (0, gap))
    guess = rate * stats.norm.pdf(y, 0, 4)
    assert scores.trusted
    assert_probability(
        scores.posterior["guessing"], guess / (guess + (1 - rate) * (0.4 * low + 0.6 * high))
    )
