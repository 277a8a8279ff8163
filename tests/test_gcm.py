"""The GCM against a literal second formula and against quadrature."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monte_carlo import assert_moments, assert_probability, assert_within_error, grid_moments
from simulated import gcm_probabilities, grid_stimuli, simulate_choices

import cogfit
from cogfit import GCM, InputError


def literal_log_likelihood(responses, stimuli, sensitivity, attention):
    chances = gcm_probabilities(stimuli, sensitivity, attention).stack()
    picked = chances.loc[list(zip(responses["stimulus"], responses["response"], strict=True))]
    return float(responses["count"].to_numpy() @ np.log(picked.to_numpy()))


def quadrature(responses):
    """The grid, the log likelihood on it, and the chance of A for each stimulus at each point."""
    c, w = (np.arange(300) + 0.5) / 60, (np.arange(200) + 0.5) / 200
    stimuli = grid_stimuli()
    gaps = [np.abs(np.subtract.outer(*[stimuli[d].to_numpy()] * 2)) for d in ("size", "angle")]
    distance = np.multiply.outer(w, gaps[0]) + np.multiply.outer(1 - w, gaps[1])
    similarity = np.exp(-np.multiply.outer(c, distance))
    a, b = (similarity @ (stimuli["category"] == k).to_numpy(dtype=float) for k in "AB")
    counts = responses.pivot_table("count", "stimulus", "response", "sum")
    log_likelihood = np.log(a / (a + b)) @ counts["A"].to_numpy()
    return (c, w), log_likelihood + np.log(b / (a + b)) @ counts["B"].to_numpy(), a / (a + b)


@given(st.integers(0, 10**6), st.floats(0.01, 5))
def test_the_likelihood_is_the_formula(seed, sensitivity):
    """With three dimensions, uneven categories, a transfer item and frequencies."""
    rng = np.random.default_rng(seed)
    stimuli = pd.DataFrame({"stimulus": list("abcdefg"), "category": [*"XXXYYZ", ""]})
    stimuli[["d1", "d2", "d3"]] = rng.normal(size=(7, 3))
    responses, _, _ = simulate_choices(2, 5, seed, stimuli)
    stimuli["frequency"] = rng.integers(1, 5, 7)
    attention = rng.dirichlet(np.ones(3))
    data = cogfit.read_choices(responses, stimuli)
    expected = literal_log_likelihood(responses, stimuli, sensitivity, attention)
    for preset in ("aggregate", "individual"):
        values = {"sensitivity": sensitivity, "attention": attention}
        assert cogfit.log_likelihood(GCM.preset(preset), data, values) == pytest.approx(expected)


def test_values_may_be_given_per_person_and_by_label():
    responses, stimuli, truth = simulate_choices(3, 6, seed=0)
    attention = np.stack(truth["attention"])
    labelled = pd.DataFrame({"angle": attention[:, 1], "size": attention[:, 0]})
    values = {"sensitivity": truth["sensitivity"], "attention": labelled}
    expected = sum(
        literal_log_likelihood(mine, stimuli, *truth.iloc[person - 1])
        for person, mine in responses.groupby("participant")
    )
    data = cogfit.read_choices(responses, stimuli)
    assert cogfit.log_likelihood(GCM.preset("individual"), data, values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sensitivity": 1}, "needs a value for attention"),
        ({"c": 1}, "no parameter c. There are sensitivity, attention"),
        ({"sensitivity": [1, 2], "attention": [0.5, 0.5]}, r"shape \(2,\).*\(24,\)"),
        ({"sensitivity": 1, "attention[size]": 0.5}, r"each of attention\[size\], attention"),
        ({"sensitivity": np.nan, "attention": [0.5, 0.5]}, "sensitivity must be numbers"),
        ({"sensitivity": "1", "attention": [0.5, 0.5]}, "sensitivity must be numbers"),
        ({"sensitivity": 1, "attention": [5, 5]}, "attention must be.*Dirichlet"),
    ],
)
def test_unusable_values_are_explained(choices, values, message):
    with pytest.raises(InputError, match=message):
        cogfit.log_likelihood(GCM.preset("individual"), choices, values)


def test_a_far_stimulus_does_not_give_zero_over_zero():
    stimuli = pd.DataFrame(
        {"stimulus": [1, 2, 3], "category": ["A", "B", ""], "x": [0, 1, 1e4], "y": [0, 0, 0]}
    )
    data = cogfit.read_choices(pd.DataFrame({"stimulus": [3], "response": ["B"]}), stimuli)
    found = cogfit.log_likelihood(
        GCM.preset("aggregate"), data, {"sensitivity": 2, "attention": [0.5, 0.5]}
    )
    assert found == pytest.approx(-np.log1p(np.exp(-1)))


def test_each_person_agrees_with_quadrature(gcm_fit, choices):
    assert gcm_fit.verdict.trusted
    means, sds, high, predicted, spread = [], [], [], [], []
    for _, mine in choices.tables["responses"].groupby("participant", sort=False):
        axes, log_likelihood, chances = quadrature(mine)
        mean, sd, weights = grid_moments(log_likelihood, *axes)
        means.append(mean), sds.append(sd), high.append(weights[:, axes[1] > 0.5].sum())
        predicted.append(np.tensordot(weights, chances, 2))
        spread.append(np.sqrt(np.tensordot(weights, (chances - predicted[-1]) ** 2, 2)))
    posterior = gcm_fit.tree["posterior"]
    draws = np.stack([posterior["sensitivity"], posterior["attention"].sel(dimension="size")], -1)
    assert_moments(draws, means, sds)
    assert_probability(posterior["group"].sel(level="high"), high)
    assert (posterior["group"].sum("level") == 1).all()

    table = gcm_fit.table("participant_predictions").query("response == 'A'")
    error = np.ravel(spread) / np.sqrt(gcm_fit.verdict.ess) + 1e-6
    assert_within_error(table["predicted"] / table["trials"], np.ravel(predicted), error)
    misses = ((table["predicted"] - table["observed"]) / 12).to_numpy().reshape(24, 9)
    np.testing.assert_allclose(gcm_fit.table("rmsd")["rmsd"], np.sqrt((misses**2).mean(1)), 1e-5)
    overall = gcm_fit.table("predictions").query("response == 'A'")
    np.testing.assert_allclose(overall["predicted"], table.groupby("stimulus")["predicted"].sum())


def test_the_aggregate_agrees_with_quadrature(choices):
    fit = cogfit.fit(GCM.preset("aggregate"), choices, seed=1)
    axes, log_likelihood, _ = quadrature(choices.tables["responses"])
    posterior = fit.tree["posterior"]
    draws = np.dstack([posterior["sensitivity"], posterior["attention"].sel(dimension="size")])
    assert_moments(draws, *grid_moments(log_likelihood, *axes)[:2])
    names = ["sensitivity", "attention[size]", "attention[angle]"]
    assert fit.summary()["parameter"].tolist() == names
    assert fit.participants().empty
    assert len(fit.table("rmsd")) == 24
    assert not any("upper bound" in sentence for sentence in fit.findings())


def test_a_sensitivity_held_down_by_the_presets_bound_is_pointed_out(choices):
    stimuli = grid_stimuli()
    stimuli[["size", "angle"]] /= 10
    data = cogfit.read_choices(choices.tables["responses"], stimuli)
    assert "upper bound of 5" in cogfit.fit(GCM.preset("aggregate"), data, seed=1).findings()[-1]


def test_swapped_responses_are_pointed_out(choices, gcm_fit):
    swapped = choices.tables["responses"].replace({"response": {"A": "B", "B": "A"}})
    fit = cogfit.fit(GCM.preset("aggregate"), cogfit.read_choices(swapped, grid_stimuli()), seed=1)
    assert "swapped" in str(fit)
    assert "swapped" not in str(gcm_fit)


def test_designs_that_a_preset_cannot_fit_are_refused(choices, gaze, monkeypatch):
    responses, stimuli = choices.tables["responses"], grid_stimuli()
    with pytest.raises(InputError, match="needs stimuli with 2 dimensions, and these have 3"):
        GCM.preset("two-groups").settle(
            cogfit.read_choices(responses, stimuli.assign(hue=stimuli.index % 2))
        )
    with pytest.raises(InputError, match="no column named participant"):
        GCM.preset("individual").settle(
            cogfit.read_choices(responses.drop(columns="participant"), stimuli)
        )
    with pytest.raises(InputError, match=r"read_choices.*given gaze data"):
        GCM.preset("individual").prepare(gaze)
    with pytest.raises(InputError, match=r"has no preset 'indivdual'\. Choose from aggregate"):
        GCM.preset("indivdual")
    monkeypatch.setattr("cogfit.families.gcm.design.MAX_COMPARISONS", 100)
    with pytest.raises(InputError, match="limit is 100"):
        GCM.preset("individual").prepare(choices)
