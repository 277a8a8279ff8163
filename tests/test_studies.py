"""Claims that take many fits, or a compile each. Run them with ``pytest -m slow``."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import FALSE_ALARMS, assert_repeats_agree, assert_truth_within
from scipy import stats
from simulated import GAZE_SHARED, MEASURES, grid_stimuli, simulate_choices, simulate_gaze

import cogfit
from cogfit import GCM, Gaze
from cogfit.data import SIMULATED

pytestmark = pytest.mark.slow

OWN = {
    "looking_time_intercept": (0, 0.45),
    "curiosity": (0.1, 0.2),
    "processing_speed": (0, 0.4),
    "learning_performance": (0.15, 0.2),
    "sustained_attention": (2.3, 0.4),
    "look_away_gain": (0, 0.1),
}
TRUTH = GAZE_SHARED | {
    f"{name}_{part}": x
    for name, both in OWN.items()
    for part, x in zip(("mean", "sd"), both, strict=True)
}


@pytest.fixture(scope="module")
def design():
    trials = simulate_gaze(80, seed=8)[0].drop(columns=MEASURES)
    return cogfit.read_gaze(trials.assign(age=trials["participant"] % 5))


def recovered(model, design, truth):
    names = cogfit.priors(model, design)["parameter"]
    data = cogfit.simulate(model, design, truth={k: truth[k] for k in names if k in truth}, seed=1)
    fit = cogfit.fit(model, data, seed=1)
    assert fit.verdict.trusted, fit.verdict
    assert_truth_within(fit.summary(), data.truth.query("participant == ''")["value"])
    return fit


def test_every_option_of_gaze_is_recovered_and_the_residuals_do_not_leak(design, tmp_path):
    model = Gaze(
        correlated=True,
        curiosity_change=True,
        splines="looking_time_trial",
        formulas="curiosity ~ age",
        prior_count=0.5,
        forgetting=0.2,
    )
    truth = TRUTH | {
        "curiosity_change": -0.1,
        "looking_time_sequence": 0.1,
        "looking_time_trial_curve": [0.2, 0, -0.05],
        "curiosity_effect": [0.1],
        "residual_correlation": -0.5,
        "correlation": 0.6 * np.eye(15)[1],  # The two intercepts; the slopes have none.
    }
    fit = recovered(model, design, truth)
    assert fit.elements.loc["correlation[looking_time_intercept,processing_speed]", "lower"] > 0.2
    assert "Effects that bend" in cogfit.report(fit, tmp_path)[0].read_text()


@pytest.mark.parametrize("shape", ["student", "lognormal", "gamma"])
def test_each_looking_time_is_recovered_and_preferred_by_loo(shape, design):
    def model(shape):
        return Gaze(outcomes="looking_time", looking_time=shape)

    wide = design.tables["trials"].assign(looking_time=lambda t: np.exp(t["looking_time"] / 700))
    fit = recovered(model(shape), cogfit.read_gaze(wide), TRUTH)
    others = {"student", "lognormal", "gamma"} - {shape}
    fits = {shape: fit} | {name: cogfit.fit(model(name), fit.data, seed=1) for name in others}
    assert f"{shape} predicts better" in str(cogfit.compare(fits, refits=0))


def test_latency_alone_is_recovered_with_six_locations_by_level(design):
    trials = design.tables["trials"]
    trials = trials.assign(
        location=(trials["location"].astype(int) + trials["age"].astype(int)) % 6
    )
    model = Gaze(outcomes="saccadic_latency", by="half")
    data = cogfit.read_gaze(trials.assign(half=trials["participant"].astype(int) > 40))
    assert recovered(model, data, TRUTH).model.locations == 6


def test_discarding_short_sequences_misleads_the_preset_and_not_the_default(design):
    covered, runs = {"default": 0, "preset": 0}, 40
    truth = TRUTH | {"look_away_trial": 0, "look_away_surprise": 0}
    for seed in range(runs):
        trials = cogfit.simulate(Gaze(risk_start=1), design, truth=truth, seed=seed).tables[
            "trials"
        ]
        sizes = trials.groupby(["participant", "sequence"])["trial"].transform("size")
        data = cogfit.read_gaze(trials[sizes >= 4].drop(columns=SIMULATED))
        for name, model in {"default": Gaze(), "preset": Gaze.preset("poli2024")}.items():
            row = cogfit.fit(model, data, seed=seed, draws=200).elements.loc["look_away_gain_mean"]
            covered[name] += row["lower"] < 0 < row["upper"]
    print(covered)
    assert stats.binomtest(covered["default"], runs, 0.89).pvalue > FALSE_ALARMS
    assert stats.binomtest(covered["preset"], runs, 0.89).pvalue < FALSE_ALARMS


@pytest.mark.parametrize("model", [GCM(), GCM(groups=2, guessers=True)], ids=str)
def test_the_default_gcm_covers_a_truth_from_the_prior(model, choices):
    runs = cogfit.recover(model, choices, replicates=24, seed=1).table("replicates")
    print(runs["coverage"].agg(["mean", "sem"]), runs["converged"].mean())
    assert_repeats_agree(runs["coverage"], 0.89)


@pytest.mark.parametrize("seed", range(4))
def test_the_defaults_are_clean_on_thin_and_one_sided_data(seed):
    responses = simulate_choices(3, 1, seed)[0].query("count > 0").groupby("participant").head(5)
    many = simulate_choices(24, 12, seed)[0]
    many.loc[many["participant"] == 1, "response"] = "A"
    trials = simulate_gaze(3, seed)[0].drop(columns=MEASURES)
    infants = simulate_gaze(30, seed=1)[0].drop(columns=MEASURES)
    infants.loc[infants["participant"] == 1 + seed, ["looking_time", "look_away"]] = 2000, 0
    for model, data in [
        (GCM(), cogfit.read_choices(responses, grid_stimuli())),
        (GCM(), cogfit.read_choices(responses.assign(response="A"), grid_stimuli())),
        (GCM(), cogfit.read_choices(many, grid_stimuli())),
        (Gaze(), cogfit.read_gaze(trials.groupby("participant").head(5))),
        (Gaze(), cogfit.read_gaze(infants)),
    ]:
        verdict = cogfit.fit(model, data, seed=seed).verdict
        assert verdict.trusted, (model, data, verdict)


def test_attention_to_twelve_dimensions_is_recovered():
    rng = np.random.default_rng(0)
    stimuli = pd.DataFrame({"stimulus": range(30), "category": list("AB") * 15})
    stimuli[[f"d{n}" for n in range(12)]] = rng.normal(size=(30, 12))
    design = cogfit.read_choices(simulate_choices(12, 20, 0, stimuli)[0], stimuli)
    truth = {"sensitivity_mean": 3, "sensitivity_sd": 0.3, "attention_sd": 0.5}
    recovered(GCM(), design, truth | {"attention_mean": rng.dirichlet(np.full(12, 3))})


@pytest.mark.parametrize(
    "model", [GCM(prototype=True), GCM(metric="euclidean", similarity="gaussian")], ids=str
)
def test_each_form_of_similarity_is_recovered(model, choices):
    truth = {"sensitivity_mean": 1.5, "sensitivity_sd": 0.4, "attention_sd": 0.6}
    recovered(model, choices, truth | {"attention_mean": [0.65, 0.35]})


def known_levels(family, seed):
    """A default model's simulation, or for ``individual`` one from a narrower population."""
    if family == "gaze":
        trials = simulate_gaze(100, seed=seed)[0].drop(columns=MEASURES)
        made = cogfit.simulate(Gaze(), cogfit.read_gaze(trials), truth=TRUTH | NOISY, seed=seed)
        return Gaze(), made
    truth = {"sensitivity_mean": 1.5, "sensitivity_sd": 0.35, "attention_mean": [0.6, 0.4]}
    design = cogfit.read_choices(*simulate_choices(100, 8, seed=1)[:2])
    made = cogfit.simulate(GCM(), design, truth=truth | {"attention_sd": 0.6}, seed=seed)
    return GCM() if family == "gcm" else GCM.preset(family), made


NOISY = {"curiosity_sd": 0.1, "learning_performance_sd": 0.12}


@pytest.mark.parametrize("family", ["gaze", "gcm", "individual"])
def test_reliability_is_the_true_squared_correlation_and_slopes_are_covered(family):
    rows, covered, rng = [], [], np.random.default_rng(1)
    for seed in range(30):
        model, made = known_levels(family, seed)
        fit = cogfit.fit(model, made, seed=seed)
        both = fit.participants().merge(made.truth).groupby("parameter")
        table = fit.table("reliability").set_index("parameter")
        table = table.loc[list(model.scores) or ["sensitivity", "attention[size]"]]
        rows.append(
            table.assign(true=both[["mean", "value"]].corr().iloc[::2, 1].droplevel(1) ** 2)
        )
        covered.append([])
        for name in [*table.index] * 5:
            people = both.get_group(name)
            y = 3 * people["value"] + rng.normal(0, 5 * people["value"].std(), len(people))
            found = cogfit.relate(fit, people[["participant"]].assign(y=y), scores=name).summary()
            covered[-1].append(found["lower"].item() < 3 < found["upper"].item())
    found = pd.concat(rows)[["true", "reliability", "split_half"]]
    print(
        found.groupby(level=0).agg(["mean", "sem"]).round(3),
        np.mean(covered),
        stats.sem(np.mean(covered, axis=1)),
    )
    assert_repeats_agree([table["reliability"] - table["true"] for table in rows], 0)
    assert_repeats_agree(np.mean(covered, axis=1), 0.89)
