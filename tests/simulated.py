"""Both models written out a second time, literally and without cogfit, as oracles and simulators.

Run this file to write the bundled examples again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

EXAMPLES = Path(__file__).parents[1] / "src" / "cogfit" / "examples"
MEASURES = ["surprise", "predictability", "information_gain"]
GAZE_SHARED = {
    "looking_time_trial": -0.1,
    "looking_time_surprise": 0.0,
    "looking_time_predictability": 0.2,
    "latency_trial": 0.0,
    "latency_surprise": 0.05,
    "look_away_trial": 0.1,
    "look_away_surprise": 0.3,
    "looking_time_noise": 0.7,
    "latency_noise": 0.6,
}


def gcm_probabilities(
    stimuli, sensitivity, attention, r=1, p=1, gamma=1, bias=1, lapse=0, prototype=False
):
    """A row for each stimulus, a column for each category."""
    coordinates = stimuli.drop(columns=["stimulus", "category", "frequency"], errors="ignore")
    x = coordinates.to_numpy()
    frequency = stimuli["frequency"].to_numpy() if "frequency" in stimuli else np.ones(len(x))
    evidence = {}
    for category in stimuli["category"][stimuli["category"] != ""].unique():
        mine = (stimuli["category"] == category).to_numpy()
        memory = zip(x[mine], frequency[mine], strict=True)
        if prototype:
            memory = [(np.average(x[mine], axis=0, weights=frequency[mine]), 1)]
        for exemplar, times in memory:
            distance = (np.abs(x - exemplar) ** r * attention).sum(axis=1) ** (1 / r)
            evidence[category] = evidence.get(category, 0) + times * np.exp(
                -sensitivity * distance**p
            )
    table = bias * pd.DataFrame(evidence, index=stimuli["stimulus"]) ** gamma
    return (1 - lapse) * table.div(table.sum(axis=1), axis=0) + lapse / table.shape[1]


def grid_stimuli():
    cells = [(size, angle) for size in (0.0, 1.0, 2.0) for angle in (0.0, 1.2, 2.4)]
    table = pd.DataFrame(cells, columns=["size", "angle"])
    table.insert(0, "stimulus", [f"s{n}" for n in range(1, 10)])
    table.insert(1, "category", ["A", "A", "A", "A", "", "B", "B", "B", "B"])
    return table


def simulate_choices(people, trials, seed, stimuli=None):
    """Counts, stimuli and the truth, for people who favour one dimension or another."""
    rng = np.random.default_rng(seed)
    stimuli = grid_stimuli() if stimuli is None else stimuli
    size = stimuli.shape[1] - 2
    rows, truth = [], []
    for person in range(1, people + 1):
        sensitivity = rng.uniform(0.8, 3)
        attention = rng.dirichlet(2 + 6 * np.eye(size)[person % size])
        truth.append({"sensitivity": sensitivity, "attention": attention})
        chances = gcm_probabilities(stimuli, sensitivity, attention)
        # Rounded, since at exactly a half the last bit would change the draws.
        counts = rng.multinomial(trials, chances.to_numpy().round(14))
        for (i, k), count in np.ndenumerate(counts):
            rows.append((person, chances.index[i], chances.columns[k], count))
    responses = pd.DataFrame(rows, columns=["participant", "stimulus", "response", "count"])
    return responses, stimuli, pd.DataFrame(truth)


def ideal_learner(locations, places=(1, 2, 3, 4)):
    counts, rows = np.ones(len(places)), []
    for location in locations:
        p = counts / counts.sum()
        counts[places.index(location)] += 1
        q = counts / counts.sum()
        rows.append((-np.log2(p[places.index(location)]), q @ np.log2(q), q @ np.log2(q / p)))
    return np.array(rows)


def z_score(table):
    return (table - table.mean()) / table.std(ddof=0)


def gaze_means(z, v):
    """The two regressions' means and the look-away rate, where ``v`` has a value for each row."""
    t, surprise, predictability, gain = (z[name].to_numpy() for name in ["trial", *MEASURES])
    looking = v["looking_time_intercept"] + v["curiosity"] * gain + v["looking_time_trial"] * t
    looking += v["looking_time_surprise"] * surprise
    looking += v["looking_time_predictability"] * predictability
    latency = v["latency_intercept"] + v["latency_predictability"] * predictability
    latency += v["latency_trial"] * t + v["latency_surprise"] * surprise
    shift = v["look_away_gain"] * gain + v["look_away_trial"] * t
    return (
        looking,
        latency,
        np.exp(-v["sustained_attention"]) * np.exp(shift + v["look_away_surprise"] * surprise),
    )


def gaze_log_likelihood(trials, own):
    """For trials in order, with measures, of participants 1, 2, ..., under ``GAZE_SHARED``."""
    z = z_score(trials[["trial", *MEASURES, "looking_time", "saccadic_latency"]])
    rows = {name: own[name].to_numpy()[trials["participant"] - 1] for name in own}
    looking, latency, rate = gaze_means(z, GAZE_SHARED | rows)
    terms = [
        stats.t.logpdf(z["looking_time"], 15, looking, GAZE_SHARED["looking_time_noise"]),
        stats.t.logpdf(z["saccadic_latency"], 15, latency, GAZE_SHARED["latency_noise"]),
        stats.poisson.logpmf(trials["look_away"], rate),
    ]
    return np.nansum(terms)


def simulate_gaze(infants, seed):
    """Trials with both locations and measures, in uneven numbers, and each infant's truth."""
    rng = np.random.default_rng(seed)
    patterns = rng.choice([1, 2, 3, 4], p=[0.7, 0.1, 0.1, 0.1], size=(16, 15))
    patterns = (patterns + np.arange(16)[:, None]) % 4 + 1
    design = pd.DataFrame(np.vstack([ideal_learner(p) for p in patterns]), columns=MEASURES)
    design.insert(0, "location", patterns.ravel())
    design.insert(0, "trial", np.tile(np.arange(1, 16), 16))
    design.insert(0, "sequence", np.repeat(np.arange(1, 17), 15))
    picks = [np.arange(15 * sequences) for sequences in rng.integers(3, 13, infants)]
    trials = design.iloc[np.concatenate(picks)].reset_index(drop=True)
    owner = np.repeat(np.arange(infants), [len(p) for p in picks])
    trials.insert(0, "participant", owner + 1)

    own = pd.DataFrame(
        {
            "looking_time_intercept": rng.normal(0, 0.45, infants),
            "curiosity": rng.normal(0.1, 0.25, infants),
            "latency_intercept": rng.normal(0, 0.55, infants),
            "latency_predictability": rng.normal(-0.15, 0.25, infants),
            "look_away_gain": rng.normal(-0.8, 0.3, infants),
            "sustained_attention": -np.log(rng.gamma(4, 0.02, infants)),
        }
    )
    rows = {name: own[name].to_numpy()[owner] for name in own}
    looking, latency, rate = gaze_means(z_score(trials[["trial", *MEASURES]]), GAZE_SHARED | rows)
    noise = rng.standard_t(15, (2, len(trials)))
    lost = np.where(rng.random(len(trials)) < 0.2, np.nan, 0)
    trials["looking_time"] = np.round(2200 + 450 * (looking + 0.7 * noise[0])) + lost
    trials["saccadic_latency"] = np.round(700 + 180 * (latency + 0.6 * noise[1])) + lost
    trials["look_away"] = (rng.poisson(rate) > 0).astype(int)
    earlier = (
        trials.groupby(["participant", "sequence"])["look_away"].cumsum() - trials["look_away"]
    )
    return trials[earlier == 0].reset_index(drop=True), own


def example_files():
    responses, stimuli, _ = simulate_choices(24, 12, seed=1)
    gaze = simulate_gaze(30, seed=1)[0].drop(columns=MEASURES)
    return {
        "simulated_responses.csv": responses.to_csv(index=False, lineterminator="\n"),
        "simulated_stimuli.csv": stimuli.to_csv(index=False, lineterminator="\n"),
        "simulated_gaze.csv": gaze.to_csv(index=False, lineterminator="\n", float_format="%.0f"),
    }


if __name__ == "__main__":
    for name, text in example_files().items():
        (EXAMPLES / name).write_text(text)
