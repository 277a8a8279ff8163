"""Both published analyses, on the real data, against independent results."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_moments, assert_probability, assert_within_error
from scipy import optimize

import cogfit
from cogfit.families.gaze.learner import information_measures

pytestmark = pytest.mark.shared

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SYMBOLS = {
    "LT0": "looking_time_intercept",
    "LT1": "curiosity",
    "SL0": "latency_intercept",
    "SL1": "latency_predictability",
    "beta_LA": "look_away_gain",
    "lambda0": "look_away_rate",
    "LT2": "looking_time_trial",
    "LT3": "looking_time_surprise",
    "LT4": "looking_time_predictability",
    "SL2": "latency_trial",
    "SL3": "latency_surprise",
    "LA2": "look_away_trial",
    "LA3": "look_away_surprise",
    "mu_LT0": "looking_time_intercept_mean",
    "mu_LT1": "curiosity_mean",
    "mu_SL0": "latency_intercept_mean",
    "mu_SL1": "latency_predictability_mean",
    "mu_LA": "look_away_gain_mean",
    "kappa": "look_away_rate_shape",
    "theta": "look_away_rate_inverse_scale",
    "eps_LT": "looking_time_noise",
    "eps_SL": "latency_noise",
}
ROUNDING = 0.5e-5
"""The reference tables have five decimals."""


@pytest.fixture(scope="module")
def kruschke(shared):
    folder = shared / "data" / "kruschke1993"
    return cogfit.read_choices(folder / "responses.csv", stimuli=folder / "stimuli.csv")


@pytest.fixture(scope="module")
def exact(shared):
    return pd.read_csv(shared / "reference" / "kruschke_exact.csv", index_col="participant")


@pytest.fixture(scope="module")
def poli(shared):
    folder = shared / "data" / "poli2024"
    return cogfit.read_gaze(folder / "nostd.csv", folder / "smiley.csv")


@pytest.fixture(scope="module")
def poli_fit(poli):
    return cogfit.fit(cogfit.Gaze.preset("poli2024"), poli, seed=1)


@pytest.fixture(scope="module")
def published_files(shared):
    folder = shared / "data" / "poli2024"
    smiley = pd.read_csv(folder / "Roris_smiley.csv")
    nostd = pd.read_csv(folder / "Roris_nostd.csv", names=smiley.columns)
    return cogfit.read_gaze(nostd.assign(cohort="nostd"), folder / "Roris_smiley.csv")


def assert_gcm(fit, exact):
    assert fit.verdict.trusted
    posterior = fit.tree["posterior"]
    draws = np.stack([posterior["sensitivity"], posterior["attention"].sel(dimension="dim1")], -1)
    means, sds = (exact[[f"c_{kind}", f"w_{kind}"]].to_numpy() for kind in ("mean", "sd"))
    assert_moments(draws, means, sds)


def test_kruschke_aggregate(kruschke, exact):
    fit = cogfit.fit(cogfit.GCM.preset("aggregate"), kruschke, seed=1)
    assert_gcm(fit, exact.loc["pooled"])
    first = fit.table("predictions").query("response == 'A'")
    assert first["observed"].tolist() == [245, 218, 255, 126, 182, 71, 102, 65]
    sd = (first["upper"] - first["lower"]) / 3.2
    assert_within_error(
        first["predicted"],
        [249.9, 224.8, 235.5, 114.1, 208.3, 87.6, 97.5, 72.8],
        np.hypot(sd / np.sqrt(fit.verdict.ess), 0.05),
    )


@pytest.mark.parametrize("preset", ["individual", "two-groups"])
def test_kruschke_by_person(preset, kruschke, exact):
    fit = cogfit.fit(cogfit.GCM.preset(preset), kruschke, seed=1)
    exact = exact.loc[fit.tree["posterior"]["participant"].to_numpy()]
    assert len(exact) == 40
    assert_gcm(fit, exact)

    # A predicted proportion has an SD under 0.15, and an RMSD moves no more than they do.
    rmsd = fit.table("rmsd")["rmsd"]
    assert_within_error(rmsd, exact["rmsd"], 0.15 / np.sqrt(fit.verdict.ess))
    assert round(rmsd.mean(), 3) == 0.159
    if preset == "two-groups":
        high = fit.tree["posterior"]["group"].sel(level="high")
        assert_probability(high, exact["p_w_above_half"].clip(ROUNDING, 1 - ROUNDING))
        assert int((high.mean(["chain", "draw"]) > 0.5).sum()) == 28


def test_the_textbooks_file_reads_as_the_csv_pair(kruschke, shared):
    textbook = cogfit.read_choices(shared / "data" / "kruschke1993" / "KruschkeData.Rdata")
    for name, table in kruschke.tables.items():
        pd.testing.assert_frame_equal(
            textbook.tables[name].drop(columns="cohort", errors="ignore"),
            table.drop(columns="cohort", errors="ignore"),
        )


@pytest.fixture(scope="module")
def long_run(shared):
    return pd.read_csv(shared / "reference" / "poli2024_long_run.csv")


def in_the_order_of(long_run, fit):
    posterior = fit.tree["posterior"].to_dataset()
    return np.dstack(
        [
            posterior[SYMBOLS[row.parameter]]
            if pd.isna(row.cohort)
            else posterior[SYMBOLS[row.parameter]].sel(
                participant=f"{row.cohort}/{row.participant:.0f}"
            )
            for row in long_run.itertuples()
        ]
    )


@pytest.mark.slow
def test_poli_by_advi_is_close_to_the_long_run(poli, long_run):
    fit = cogfit.fit(cogfit.Gaze.preset("poli2024"), poli, method="advi", seed=1)
    draws = in_the_order_of(long_run, fit)
    close = (np.abs(draws.mean(axis=(0, 1)) - long_run["mean"]) < 0.2 * long_run["sd"]) & (
        np.abs(draws.std(axis=(0, 1)) / long_run["sd"] - 1) < 0.2
    )
    assert fit.verdict.trusted
    assert close.mean() >= 0.95
    assert close[long_run["cohort"].isna()].all()


def test_the_check_finds_the_published_models_known_faults(poli_fit):
    rows = cogfit.check(poli_fit).summary().query("cohort == '(all)'")
    rows = rows.set_index(["outcome", "statistic"])
    pair = rows.loc["looking_time", "correlation with saccadic_latency within participants"]
    assert (round(pair["observed"], 2), pair["failed"]) == (-0.5, True)
    assert rows.loc[("look_away", "misfit along trial"), "failed"]
    assert 0.02 < rows.loc[("looking_time", "share of impossible values"), "predicted"] < 0.035


@pytest.mark.parametrize(
    ("script", "arguments", "words"),
    [
        ("kruschke", ["kruschke1993"], "low for 12, high for 28"),
        ("poli", ["poli2024", "--replicates", "1"], "noisy estimates as the truth"),
    ],
)
@pytest.mark.slow
def test_the_examples_run(script, arguments, words, shared, capsys, monkeypatch):
    monkeypatch.chdir(shared / "data")
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    assert words in capsys.readouterr().out


def test_poli_agrees_with_the_long_run_in_all_886_parameters(poli_fit, long_run):
    assert poli_fit.verdict.trusted
    assert len(long_run) == 886
    assert_moments(
        in_the_order_of(long_run, poli_fit),
        long_run["mean"],
        long_run["sd"],
        mean_error=long_run["mcse"].to_numpy() + ROUNDING,
        sd_error=0.01 * long_run["sd"].to_numpy(),
    )


def test_poli_counts_have_ranges_that_hold_the_long_runs(poli_fit):
    counts = poli_fit.table("credible_counts").set_index(["score", "sign"])
    long_run = {
        ("learning_performance", "either"): 58,
        ("learning_performance", "above"): 57,
        ("curiosity", "either"): 35,
        ("curiosity", "above"): 23,
        ("curiosity", "below"): 12,
    }
    for key, count in long_run.items():
        assert counts.loc[key, "count_lower"] <= count <= counts.loc[key, "count_upper"]
        assert counts.loc[key, "count_upper"] - counts.loc[key, "count_lower"] <= 11


def test_measures_from_location_match_the_published_ones(poli, published_files):
    computed = information_measures(poli.tables["trials"], 4)
    published = published_files.tables["trials"].sort_values(
        "cohort", key=lambda names: names != "nostd", kind="stable"
    )
    assert len(computed) == 9298
    np.testing.assert_allclose(computed, published[computed.columns], rtol=0, atol=0.001)


def test_ready_made_measures_give_the_same_scaling(poli_fit, published_files):
    scaling = cogfit.Gaze.preset("poli2024").prepare(published_files).scaling
    for name, scale in poli_fit.scaling.items():
        assert scaling[name] == pytest.approx(scale, rel=1e-4)


def choices_in(shared, name):
    folder = shared / "data" / name
    return cogfit.read_choices(folder / "responses.csv", folder / "stimuli.csv")


@pytest.mark.slow
def test_nosofsky_gives_the_published_estimates(shared):
    data = choices_in(shared, "nosofsky1989")
    options = {"metric": "euclidean", "similarity": "gaussian", "free": "bias", "by": "condition"}
    assert cogfit.fit(cogfit.GCM(), data, seed=1).verdict.trusted
    flat = cogfit.GCM(**options, priors={"sensitivity": "Uniform(0, 20)"})
    names = [
        f"{name}{level}]"
        for level in ("size", "angle")
        for name in ("attention[angle,", "sensitivity[", "bias[1,")
    ]
    found = cogfit.fit(flat, data, seed=1).elements.loc[names]
    published = [0.108, 1.616, 0.500, 0.977, 3.213, 0.428]
    assert_within_error(found["mean"], published, np.hypot(found["mcse"], 0.0005).to_numpy())

    def depth(x):
        values = dict(zip(names, x, strict=True))
        values |= {
            n.replace("[angle,", "[size,").replace("[1,", "[2,"): 1 - values[n]
            for n in names
            if "," in n
        }
        return -cogfit.log_likelihood(flat, data, values)

    limits = [(1e-4, 1 - 1e-4), (0.1, 9), (0.1, 0.9)] * 2
    best = optimize.minimize(depth, published, bounds=limits, tol=1e-13).x
    np.testing.assert_allclose(best, [0.103, 1.602, 0.500, 0.982, 3.201, 0.428], atol=0.00051)


@pytest.mark.slow
def test_the_rocks_give_the_published_likelihoods_and_a_clean_default(shared):
    data = choices_in(shared, "rocks")
    model = cogfit.GCM(
        metric="euclidean", pooling="complete", free="gamma", fix={"attention": "equal"}
    )
    for c, gamma, published in [
        (1.31869589, 1, -13842.4795),
        (0.35608524, 4.14895185, -13558.0133),
    ]:
        found = cogfit.log_likelihood(model, data, {"sensitivity": c * 8**0.5, "gamma": gamma})
        assert found == pytest.approx(published, abs=5e-5)
    assert cogfit.fit(cogfit.GCM(), data, seed=1).verdict.trusted


@pytest.mark.slow
def test_kruschke_contaminants_and_the_default(kruschke, shared):
    assert cogfit.fit(cogfit.GCM(), kruschke, seed=1).verdict.trusted
    fit = cogfit.fit(cogfit.GCM.preset("contaminants"), kruschke, seed=1)
    reference = pd.read_csv(shared / "reference" / "kruschke_contaminants.csv")
    posterior = fit.tree["posterior"]
    expected = reference[["p_low_attention", "p_high_attention", "p_guessing"]]
    assert fit.verdict.trusted
    np.testing.assert_allclose(posterior["group"].mean(["chain", "draw"]), expected, atol=0.04)
    assert float((posterior["attention_sd"] > 0.2).mean()) == pytest.approx(0.2, abs=0.06)
    assert "low for 8, high for 27, guessing for 5" in str(fit)


@pytest.mark.slow
def test_the_default_gaze_model_mends_the_five_faults(poli):
    fit = cogfit.fit(cogfit.Gaze(), poli, seed=1)
    assert fit.verdict.trusted
    assert "6,109 of 9,298 rows" in str(fit)
    assert "20 looking times are zero or negative" in str(fit)
    speed = fit.participants().query("parameter == 'processing_speed'")
    assert len(speed) == 145
    assert np.corrcoef(speed["mean"], speed["cohort"] == "nostd")[0, 1] ** 2 < 0.05
    gain = fit.elements.loc["look_away_gain_mean"]
    assert gain["lower"] < 0 < gain["upper"]
    assert cogfit.simulate(fit, seed=1).tables["trials"]["looking_time"].min() > 0


@pytest.mark.slow
def test_infants_left_out_are_scored_as_the_full_fit_has_them(shared):
    data = cogfit.read_gaze(*(shared / "data/poli2024" / x for x in ("nostd.csv", "smiley.csv")))
    left_out = (
        data.rows.groupby(["cohort", "participant"])
        .ngroup()
        .isin(np.random.default_rng(1).choice(145, 20, replace=False))
    )
    norm = cogfit.fit(cogfit.Gaze(), cogfit.read_gaze(data.rows[~left_out]), seed=1)
    scores = cogfit.score(norm, data.rows[left_out], seed=1).participants()
    full = cogfit.fit(cogfit.Gaze(), data, seed=1).participants()
    both = scores.merge(full, on=["cohort", "participant", "parameter"]).groupby("parameter")
    assert both.apply(lambda x: x["mean_x"].corr(x["mean_y"])).min() > 0.98
