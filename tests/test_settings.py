"""Priors, fixed values, formulas, model files, and a user's own model."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monte_carlo import assert_moments, assert_truth_within, grid_moments
from scipy import stats
from simulated import grid_stimuli

import cogfit
from cogfit import GCM, Gaze, InputError
from cogfit.model.formulas import Formula

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


class Mean(cogfit.Family):
    observed = ("y",)

    def parameters(self, given):
        return {"mu": cogfit.Parameter(dist.Normal(0, 5))}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["mu"], 1)}


def people(y, **columns):
    return cogfit.read_trials(pd.DataFrame({"participant": range(len(y)), "y": y, **columns}))


def test_the_how_to_fits_a_learner_and_gets_every_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = {"__name__": "how_to"}
    exec("\n".join(blocks("own-model.md", "python")), found)
    fit, truth = found["fit"], found["data"].truth
    assert fit.verdict.trusted
    assert_truth_within(fit.elements, truth["value"])
    assert found["recovery"].trusted
    assert str(found["again"]) == str(fit)
    assert "The data look like" in (tmp_path / "delta-rule" / "report.html").read_text()


def test_a_replaced_prior_is_used_and_its_conflict_is_found():
    y = np.array([2.1, 3.4, 2.9, 1.8, 3.3])
    weak = cogfit.fit(Mean(pooling="complete"), people(y), seed=1)
    assert "None of the 1 estimates" in str(cogfit.prior_sensitivity(weak))
    strong = cogfit.fit(
        Mean(pooling="complete", priors={"mu": dist.Normal(0, 0.5)}), people(y), seed=1
    )
    assert_moments(strong.tree["posterior"]["mu"], y.sum() / 9, 1 / 3)
    assert "may conflict with the data for mu" in str(cogfit.prior_sensitivity(strong))


def test_an_sd_that_may_be_zero_agrees_with_quadrature():
    y = np.array([0.3, -0.9, 1.1, 0.2, -0.4, 0.8, -1.3, 0.1])
    fit = cogfit.fit(Mean(fix={"mu_mean": 0}), people(y), seed=1)
    sd = (np.arange(4000) + 0.5) / 800
    density = stats.norm.logpdf(y, 0, np.hypot(1, sd)[:, None]).sum(axis=1) + stats.norm.logpdf(sd)
    assert_moments(fit.tree["posterior"]["mu_sd"], *np.ravel(grid_moments(density, sd)[:2]))
    assert cogfit.prior_sensitivity(fit).summary()["prior"].item() > 0.05


def test_every_prior_can_be_read_and_given_back(choices, gaze):
    trials = gaze.tables["trials"]
    two = cogfit.read_gaze(
        trials.assign(cohort=trials["participant"].str.len(), age=trials["participant"])
    )
    for family, data, options in [
        (GCM, choices, {"free": "bias,gamma,r,lapse", "groups": 2, "guessers": True}),
        (
            Gaze,
            two,
            {"correlated": True, "splines": "latency_trial", "formulas": "curiosity ~ age"},
        ),
    ]:
        table = cogfit.priors(family(**options), data)
        shared = table.query("level == 'shared'").set_index("parameter")["prior"].to_dict()
        pd.testing.assert_frame_equal(cogfit.priors(family(**options, priors=shared), data), table)
    found = table.set_index("parameter")["prior"]
    assert found["curiosity"] == "Normal(curiosity_mean and the effects, curiosity_sd)"
    assert (found["correlation"], found["latency_offset"]) == ("LKJ(2)", "ZeroSumNormal(1)")


def test_settings_give_way_as_a_user_would_expect(choices, gaze):
    freed = Gaze.preset(
        "poli2024", fix={"curiosity": 0}, priors={"look_away_gain_sd": "Gamma(2, 2)"}
    )
    found = cogfit.priors(freed, gaze).set_index("parameter")["prior"]
    assert (found["curiosity"], found["look_away_gain_sd"]) == ("0", "Gamma(2, 2)")
    assert set(cogfit.priors(GCM(vary=[]), choices)["level"]) == {"shared"}
    table = choices.tables["responses"]
    male = table["participant"].astype(int) <= 4
    counts = table.assign(cohort=male).drop(columns="participant")
    assert GCM().settle(cogfit.read_choices(counts, grid_stimuli())).pooling == "complete"
    model = GCM(pooling="complete", formulas="sensitivity ~ male")
    scaling = model.prepare(cogfit.read_choices(table.assign(male=male), grid_stimuli())).scaling
    assert scaling["term male=True"].centre == pytest.approx(4 / 24)


def test_a_model_file_is_the_same_as_its_settings(tmp_path):
    (path := tmp_path / "model.toml").write_text(blocks("settings.md", "toml")[0])
    assert cogfit.read_model(
        Gaze, path, looking_time="lognormal", fix={"look_away_trial": 1}
    ) == Gaze(
        looking_time="lognormal",
        formulas=["curiosity ~ age"],
        risk_start={"lab1": 4, "lab2": 1},
        priors={"curiosity_sd": "HalfNormal(0.3)"},
        fix={"latency_trial": 0, "look_away_trial": 1},
    )
    for text, message in [
        ("metric = euclidean", "this is not TOML"),
        ("splines = []", "GCM has no setting splines"),
        ("priors = 1", "must be a table"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=f"model.toml: .*{message}"):
            cogfit.read_model(GCM, path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"sensitivity_sd": "print(1)"}}, "Write one like Normal"),
        ({"priors": {"sensitivity_sd": "HalfNormal(len('a'))"}}, r"Write HalfNormal\(scale\)"),
        ({"priors": {"sensitivity_sd": "Uniform(2, 1)"}}, "low below high"),
        ({"priors": {"sensitivity_sd": "Normal(0, 1)"}}, "values that it cannot take"),
        ({"priors": {"attention_mean": "Beta(1, 1)"}}, r"like its default, Dirichlet\(1\)"),
        ({"priors": {"sensitivity": "Gamma(1, 1)"}}, "There are sensitivity_mean"),
        ({"priors": "flat"}, "must map names"),
        ({"fix": {"speed": 1}}, "no speed for fix"),
        ({"fix": {"sensitivity": -1}}, "cannot be fixed at -1"),
        ({"fix": {"attention[size]": 1.5}}, "cannot be fixed at"),
        ({"fix": {"attention": [1, 2, 3]}}, "a number for each part"),
        ({"fix": {"attention": "equal", "sensitivity": 1}}, "nothing to fit"),
        ({"fix": {"gamma": 2}, "free": "gamma"}, "both free and fixed"),
        ({"formulas": "sensitivity ~ open('x')"}, "cannot be read"),
        ({"formulas": "sensitivity ~ height"}, "no column named height"),
        ({"formulas": "sensitivity ~ cohort"}, "same for everybody"),
        ({"formulas": "sensitivity ~ age + twice"}, "cannot tell apart"),
        ({"formulas": "sensitivity ~ gaps"}, "no value on 18 rows, first for participant 2"),
        ({"formulas": "sensitivity ~ slip"}, "'4y' is not a usable number"),
        ({"formulas": "speed ~ age"}, "no speed for a formula"),
        ({"formulas": "gamma ~ age; gamma ~ twice"}, "Two formulas"),
        ({"formulas": "gamma ~ age", "pooling": "none"}, "Pool them"),
        ({"formulas": "gamma ~ age", "by": "Age"}, "Leave it out of the formula"),
        (
            {
                "formulas": "gamma ~ age + row",
                "pooling": "complete",
                "fix": {"gamma_effect[age]": 0},
            },
            "a value for each",
        ),
        ({"fix": {"r": "2"}}, "without quotes"),
        ({"priors": {"sensitivity_sd": dist.TruncatedCauchy(low=0.0)}}, "Write one like"),
        ({"by": "row"}, "by allows 24"),
        ({"by": ["a"]}, "Name one column"),
        ({"vary": 3}, "Give a list"),
        ({"groups": 2, "pooling": "complete"}, "need participants"),
        ({"groups": 2, "fix": {"attention": "equal"}}, "must be free"),
        ({"guessers": "yes"}, "true or false"),
    ],
)
def test_bad_settings_are_explained(choices, options, message):
    table = choices.tables["responses"]
    age = table["participant"].astype(int)
    columns = {"age": age, "twice": 2 * age, "gaps": age.mask(age == 2), "row": table.index}
    table = table.assign(**columns, slip=table["participant"].replace("4", "4y"))
    with pytest.raises(InputError, match=message):
        cogfit.fit(GCM(**options), cogfit.read_choices(table, grid_stimuli()))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaze.preset("poli2024", correlated=True), "has no setting correlated"),
        (lambda: Gaze.preset("poli2024", formulas="sustained_attention ~ a"), "default model"),
        (lambda: GCM.preset("contaminants", groups=3), "textbook's groups"),
        (lambda: Gaze(correlated=True, pooling="none"), "need partial pooling"),
        (lambda: Gaze(curiosity_change=True, outcomes="look_away"), "needs the outcome"),
        (lambda: Gaze(forgetting=2), "from 0 to 1"),
        (lambda: cogfit.fit(Mean(), people([1, "x"])), "row 2, column y"),
        (
            lambda: cogfit.fit(Mean(), cogfit.read_trials(pd.DataFrame({"participant": [1]}))),
            "named y",
        ),
        (lambda: cogfit.read_trials(pd.DataFrame({"participant": [1, 1], "trial": 1})), "twice"),
    ],
)
def test_settings_that_do_not_go_together_are_explained(make, message):
    with pytest.raises(InputError, match=message):
        make()


@given(st.text("ab_.`C() +:*~-1{}[]'", max_size=14))
def test_only_operators_and_our_own_names_reach_formulaic(text):
    try:
        formula = Formula.parse(f"y ~ {text}")
    except InputError:
        return
    assert not re.sub(r"x\d+|[+:*\s]", "", formula.terms)


def test_a_stuck_chain_does_not_stop_power_scaling():
    fit = cogfit.fit(Mean(pooling="complete"), people(np.array([2.1, 3.4])), seed=1)
    tree = fit.tree.copy(deep=True)
    mu = tree["posterior"]["mu"].to_numpy()
    mu[0], mu[1] = mu.max(), 0
    assert np.isfinite(cogfit.prior_sensitivity(replace(fit, tree=tree)).summary()["prior"]).all()
