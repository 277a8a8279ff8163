"""The default GCM and each of its options, against a literal formula and known truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from monte_carlo import FALSE_ALARMS, assert_truth_within, assert_within_error
from scipy import stats
from simulated import gcm_probabilities, grid_stimuli, simulate_choices

import cogfit
from cogfit import GCM, InputError, plots
from cogfit.families.gcm.confounds import confounded

EVERYTHING = ("bias", "gamma", "r", "lapse")


def literal(responses, stimuli, keys=(), **values):
    total = 0
    for key, mine in responses.groupby(list(keys) or np.zeros(len(responses))):
        design = stimuli[(stimuli[list(keys)] == list(key)).all(axis=1)] if keys else stimuli
        chances = gcm_probabilities(design.drop(columns=list(keys)), **values).stack()
        picked = chances.loc[list(zip(mine["stimulus"], mine["response"], strict=True))]
        total += mine["count"].to_numpy() @ np.log(picked.to_numpy())
    return total


def study(seed, dimensions=3):
    rng = np.random.default_rng(seed)
    stimuli = pd.DataFrame({"stimulus": list("abcdefghij"), "category": [*"XXXXXYYZ", "", ""]})
    stimuli[[f"d{n}" for n in range(dimensions)]] = rng.normal(size=(10, dimensions))
    responses = simulate_choices(2, 5, seed, stimuli)[0]
    return responses, stimuli.assign(frequency=rng.integers(1, 5, 10)), rng


@pytest.mark.parametrize(
    ("options", "fixed"),
    [
        ({"metric": "euclidean"}, {"r": 2}),
        ({"metric": "euclidean", "similarity": "gaussian"}, {"r": 2, "p": 2}),
        ({"similarity": "gaussian", "fix": {"gamma": 2.5}}, {"p": 2, "gamma": 2.5}),
        ({"prototype": True, "fix": {"r": 3}}, {"prototype": True, "r": 3}),
        ({"free": EVERYTHING}, {}),
    ],
)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_the_likelihood_is_the_formula(options, fixed, seed):
    responses, stimuli, rng = study(seed)
    values = {"sensitivity": rng.uniform(0.1, 3), "attention": rng.dirichlet(np.ones(3))}
    if "free" in options:
        values |= {"bias": rng.dirichlet(np.ones(3)), "gamma": 1.7, "r": 1.3, "lapse": 0.1}
    found = cogfit.log_likelihood(GCM(**options), cogfit.read_choices(responses, stimuli), values)
    assert found == pytest.approx(literal(responses, stimuli, **values, **fixed))


@pytest.mark.parametrize(
    ("key", "second"), [("condition", [1, 2]), ("condition", [3, 4]), ("participant", [3, 4])]
)
def test_designs_may_differ_within_or_between_participants(key, second):
    (first_answers, first, _), (answers, other, _) = study(1), study(2)
    other, answers = other.replace({"Z": "Y"}), answers.replace({"Z": "Y"})
    answers["participant"] = answers["participant"].map(dict(zip([1, 2], second, strict=True)))
    responses = pd.concat([first_answers.assign(condition="p"), answers.assign(condition="q")])
    stimuli = pd.concat([first.assign(condition="p"), other.assign(condition="q")])
    if key == "participant":
        people = responses[["condition", key]].drop_duplicates()
        stimuli = stimuli.merge(people).drop(columns="condition")
    values = {"sensitivity": 1.2, "attention": [0.2, 0.3, 0.5], "lapse": 0.2}
    found = cogfit.log_likelihood(
        GCM(free="lapse"), cogfit.read_choices(responses, stimuli), values
    )
    assert found == pytest.approx(literal(responses, stimuli, [key], **values))

    for change, message in [
        (responses.replace({"Y": "Z"}), f"is not a category for this {key}"),
        (responses.drop(columns=key), f"differ by {key}"),
        (responses.assign(**{key: "new"}), "Add its design"),
    ]:
        with pytest.raises(InputError, match=message):
            cogfit.read_choices(change, stimuli)


@pytest.fixture(scope="module")
def default_fit(choices):
    return cogfit.fit(GCM(), choices, seed=1)


def test_the_default_pools_partially_and_finds_each_person(default_fit):
    assert (default_fit.model.pooling, default_fit.verdict.trusted) == ("partial", True)
    truth, table = simulate_choices(24, 12, seed=1)[2], default_fit.participants()
    assert_truth_within(table.query("parameter == 'sensitivity'"), truth["sensitivity"])
    assert_truth_within(table.query("parameter == 'attention[size]'"), truth["attention"].str[0])


def test_units_of_the_coordinates_change_no_prediction(default_fit, choices):
    stimuli = grid_stimuli()
    stimuli[["size", "angle"]] = 1000 * stimuli[["size", "angle"]] + 10**7
    fit = cogfit.fit(GCM(), cogfit.read_choices(choices.tables["responses"], stimuli), seed=2)
    ours, theirs = (f.elements.filter(like="sensitivity for", axis=0) for f in (fit, default_fit))
    error = np.hypot(1000 * ours["mcse"], theirs["mcse"])
    assert_within_error(1000 * ours["mean"], theirs["mean"], error.to_numpy())
    ours, theirs = (f.table("predictions") for f in (fit, default_fit))
    error = (ours["upper"] - ours["lower"]) / 3.2 * np.sqrt(2 / fit.verdict.ess)
    assert_within_error(ours["predicted"], theirs["predicted"], error.to_numpy())


def test_new_stimuli_get_the_literal_prediction(default_fit):
    new = pd.DataFrame({"Stimulus": ["s1", "far"], "SIZE": [0.4, 5], "angle": [1.9, -1]})
    each, overall = (cogfit.predict(default_fit, new, each=each) for each in (True, False))
    both = pd.concat([grid_stimuli(), new.set_axis(["stimulus", "size", "angle"], axis=1)])
    draws = default_fit.tree["posterior"].isel(participant=4, draw=slice(0, None, 40))
    chances = [
        gcm_probabilities(both.fillna(""), c, w).to_numpy()[-2:].ravel()
        for c, w in zip(
            *(np.concatenate(draws[n].values) for n in ("sensitivity", "attention")), strict=True
        )
    ]
    mine = each[each["participant"] == "5"]
    assert_within_error(mine["mean"], np.mean(chances, axis=0), mine["sd"].to_numpy() / 10)
    averaged = each.groupby(["stimulus", "response"], sort=False)["mean"].mean()
    np.testing.assert_allclose(overall["mean"], averaged, rtol=1e-5)
    with pytest.raises(InputError, match="no column named angle"):
        cogfit.predict(default_fit, new.drop(columns="angle"))


@pytest.mark.slow
def test_every_free_parameter_and_a_formula_are_recovered():
    responses, stimuli, _ = study(3, dimensions=2)
    people = pd.DataFrame({"participant": range(32), "Age": np.arange(32) % 7 + 20.5})
    people["sex"] = np.where(people.index % 2, "F", "m")
    design = people.merge(responses.query("participant == 1").iloc[:, 1:], how="cross").assign(
        count=30
    )
    model = GCM(free=EVERYTHING, formulas=["sensitivity ~ age + sex", "attention ~ sex"])
    truth = {
        "sensitivity_mean": 2.0,
        "sensitivity_sd": 0.3,
        "sensitivity_effect": [0.3, -0.5],
        "attention_mean": [0.6, 0.4],
        "attention_sd": 0.5,
        "attention_effect": [[0.4, -0.4]],
        "bias": [0.2, 0.3, 0.5],
        "gamma": 1.5,
        "r": 1.6,
        "lapse": 0.1,
    }
    data = cogfit.simulate(model, cogfit.read_choices(design, stimuli), truth=truth, seed=1)
    fit = cogfit.fit(model, data, seed=1)
    assert fit.verdict.trusted
    assert_truth_within(fit.summary(), data.truth.query("participant == ''")["value"])
    assert "sensitivity_effect[sex=m]" in fit.elements.index

    z = (people["Age"] - people["Age"].mean()) / people["Age"].std(ddof=0)
    typical = 2 * np.exp(0.3 * z - 0.5 * ((people["sex"] == "m") - 0.5))
    at = {sex: 2 * np.exp(0.3 * z - 0.5 * x).mean() for sex, x in {"m": 0.5, "F": -0.5}.items()}
    contrasts = fit.table("contrasts").query("parameter == 'sensitivity'")
    assert contrasts["contrast"].tolist() == ["per unit of age", "sex: m less F"]
    slope = 0.3 * typical.mean() / people["Age"].std(ddof=0)
    assert_truth_within(contrasts, [slope, at["m"] - at["F"]])
    assert "The contrast in sensitivity, sex: m less F" in str(fit)


@pytest.mark.slow
def test_by_gives_the_fits_of_each_level_alone(choices, tmp_path):
    responses = choices.tables["responses"]
    responses = responses.assign(task=np.where(responses["participant"].astype(int) % 2, "a", "b"))
    responses["participant"] = (responses["participant"].astype(int) + 1) // 2  # All do both.
    model = GCM.preset("aggregate")
    data = cogfit.read_choices(responses, grid_stimuli())
    fit = cogfit.fit(GCM.preset("aggregate", by="task"), data, seed=1)
    for level, mine in responses.groupby("task"):
        alone = cogfit.fit(model, cogfit.read_choices(mine, grid_stimuli()), seed=1).summary()
        names = [f"sensitivity[{level}]", *(f"attention[{d},{level}]" for d in ("size", "angle"))]
        ours = fit.elements.loc[names].reset_index(drop=True)
        assert_within_error(
            ours["mean"], alone["mean"], np.hypot(ours["mcse"], alone["mcse"]).values
        )
    assert len(plots.joint_posterior(fit).axes[0].lines) == 2
    assert set(fit.table("predictions")["task"]) == {"a", "b"}

    together = cogfit.fit(model, data, seed=1)
    for leave_out in ("trial", "participant"):
        best, other = (
            cogfit.compare(fit, together, leave_out=leave_out, refits=0).summary().itertuples()
        )
        assert other.difference == pytest.approx(other.elpd - best.elpd)

    each = GCM(by="task")
    simulation = cogfit.simulate(each, data, seed=1)
    assert "attention[size,b]" in set(simulation.truth.query("participant == '3'")["parameter"])
    again = cogfit.simulate(each, data, truth=simulation.write(tmp_path / "s.csv")[2], seed=2)
    np.testing.assert_allclose(again.truth["value"], simulation.truth["value"], rtol=1e-9)
    with pytest.raises(InputError, match=r"changes within participant 1.*--by task"):
        cogfit.fit(GCM(formulas="sensitivity ~ task"), data)


@pytest.mark.slow
def test_groups_and_guessers_are_found_and_named_in_order(choices, tmp_path):
    model = GCM(groups=2, guessers=True, order_by="angle", formulas="attention ~ age")
    aged = choices.tables["responses"].assign(age=lambda t: t["participant"].astype(int) % 5)
    choices = cogfit.read_choices(aged, grid_stimuli())
    truth = {
        "sensitivity_mean": 3.0,
        "sensitivity_sd": 0.3,
        "attention_mean": [[0.15, 0.85], [0.85, 0.15]],
        "attention_sd": 0.4,
        "group_rate": [0.6, 0.4],
        "guessing_rate": 0.2,
        "attention_effect": [[0.1, -0.1]],
    }
    data = cogfit.simulate(model, choices, truth=truth, seed=1)
    fit = cogfit.fit(model, data, seed=1, draws=300)
    real = data.truth.set_index("parameter")["value"]
    assert real["attention_mean[low,angle]"] == 0.15
    assert_truth_within(fit.summary(), data.truth.query("participant == ''")["value"])
    found = fit.participants().set_index("parameter")["mean"]
    names = ("group[low]", "group[high]", "group[guessing]")
    chances, member = (np.array([x[name] for name in names]) for x in (found, real))
    # As many are placed rightly as the posterior expects, which is far more than by the rates.
    sure, right = chances.max(axis=0), member[chances.argmax(axis=0), range(24)]
    assert_within_error(right.sum(), sure.sum(), np.sqrt((sure * (1 - sure)).sum()))
    assert stats.binom.sf(round(right.sum()) - 1, 24, 0.8 * 0.6) < FALSE_ALARMS
    assert "guessing for" in cogfit.report(fit, tmp_path)[0].read_text()
    with pytest.raises(InputError, match="ADVI cannot"):
        cogfit.fit(model, data, method="advi")


@pytest.mark.parametrize(
    ("options", "change", "expected"),
    [
        ({"free": "gamma"}, {}, set()),
        ({"free": "gamma,lapse", "prototype": True}, {}, {"sensitivity", "gamma"}),
        ({}, {"angle": 1.0}, {"sensitivity", "attention"}),
    ],
)
def test_parameters_that_a_design_cannot_tell_apart_are_named(choices, options, change, expected):
    data = cogfit.read_choices(choices.tables["responses"], grid_stimuli().assign(**change))
    model = GCM(**options).settle(data)
    assert set(confounded(model, model.itemise(data))) == expected


def test_one_dimension_without_participants_is_pooled_and_a_confound_is_said(choices, tmp_path):
    responses = choices.tables["responses"].drop(columns="participant")
    data = cogfit.read_choices(responses, grid_stimuli().drop(columns="angle"))
    fit = cogfit.fit(GCM(prototype=True, free="gamma"), data, seed=1)
    assert fit.summary()["parameter"].tolist() == ["sensitivity", "gamma"]
    assert "cannot tell gamma from sensitivity" in cogfit.report(fit, tmp_path)[0].read_text()
