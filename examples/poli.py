"""Reproduce the credible counts of Poli et al. (2024), and find out why a reproduction's rose.

docs/poli.md reads the results.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

import cogfit
from cogfit.data import Data

MODEL = cogfit.Gaze.preset("poli2024")
SCORES = ["learning_performance", "curiosity"]
METHODS: dict[str, dict] = {"MCMC": {}, "mean-field": {"method": "advi", "mean_field": True}}
PUBLISHED = {
    ("MCMC", "real"): (57, 31),
    ("mean-field", "real"): (63, 40),
    ("mean-field", "negatives dropped"): (65, 51),
}


def read(folder: Path) -> Data:
    """The authors' two files, of which one has no header; or else every CSV in the folder."""
    if not (smiley := folder / "Roris_smiley.csv").exists():
        return cogfit.read_gaze(*sorted(folder.glob("*.csv")))
    nostd = pd.read_csv(folder / "Roris_nostd.csv", names=pd.read_csv(smiley, nrows=0).columns)
    return cogfit.read_gaze(nostd.assign(cohort="nostd"), smiley)


def counts(fit: cogfit.Fit) -> pd.Series:
    """The infants whose interval excludes zero."""
    return (
        fit.table("credible_counts").query("sign == 'either'").set_index("score")["count"][SCORES]
    )


def without_negatives(data: Data) -> Data:
    trials = data.tables["trials"]
    return cogfit.read_gaze(
        trials.assign(looking_time=trials["looking_time"].where(lambda t: t >= 0))
    )


def denoise(mean: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plausible true values behind noisy estimates, by a random-effects meta-analysis of them."""
    # Take out the preset's population, a normal with an SD of 1, to leave each infant's own data.
    precision = np.maximum(sd**-2.0 - 1, 0.01)
    estimate = mean.mean() + (mean - mean.mean()) / sd**2 / precision

    def fitted(spread: float) -> tuple[float, float]:
        weight = 1 / (spread**2 + 1 / precision)
        centre = np.average(estimate, weights=weight)
        return np.sum(weight * (estimate - centre) ** 2 - np.log(weight)), centre

    spread = minimize_scalar(lambda s: fitted(s)[0], bounds=(0.001, 2)).x
    total = precision + spread**-2
    return rng.normal((precision * estimate + fitted(spread)[1] / spread**2) / total, total**-0.5)


def denoised_truth(fit: cogfit.Fit, means: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The posterior means, with the noise taken out of the two slopes that are counted."""
    truth, own = means[means["parameter"] != "learning_performance"].copy(), fit.participants()
    rng = np.random.default_rng(seed)
    for name in ("curiosity", "latency_predictability"):
        mean, sd = own.loc[own["parameter"] == name, ["mean", "sd"]].to_numpy().T
        truth.loc[truth["parameter"] == name, "value"] = denoise(mean, sd, rng)
    return truth


def measure(data: Data, replicates: int) -> pd.DataFrame:
    """Counts by method, data and replicate. Within a replicate, simulations share their noise."""
    found = {}
    for method, options in METHODS.items():
        for seed in range(replicates):
            fit = cogfit.fit(MODEL, data, seed=seed, **options)
            simulated = cogfit.simulate(fit, truth="mean", seed=seed)
            truth = denoised_truth(fit, simulated.truth, seed)
            variants = {
                "simulated": simulated,
                "negatives dropped": without_negatives(simulated),
                "denoised truth": cogfit.simulate(fit, truth=truth, seed=seed),
            }
            found[method, "real", seed] = counts(fit)
            for name, variant in variants.items():
                found[method, name, seed] = counts(cogfit.fit(MODEL, variant, seed=seed, **options))
    return pd.DataFrame(found).T.rename_axis(["method", "data", "replicate"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with Roris_smiley.csv and its partner")
    parser.add_argument("--replicates", type=int, default=40)
    args = parser.parse_args()

    data = read(args.data)
    long_run = counts(cogfit.fit(MODEL, data, seed=1, draws=10_000))
    print("MCMC with 40,000 draws:", long_run.to_dict(), end="\n\n")
    found = measure(data, args.replicates)
    table = found.groupby(["method", "data"], sort=False).agg(["mean", "std", "min", "max"])
    for place, score in enumerate(SCORES):
        table[score, "published"] = pd.Series({key: x[place] for key, x in PUBLISHED.items()})
    print(table[SCORES].round(1).to_string(na_rep=""), end="\n\n")

    count = found["curiosity"].unstack(["method", "data"])
    approximate = count["mean-field"]
    steps = {
        "the approximation": approximate["real"] - count["MCMC", "real"],
        "simulated data, with a denoised truth": approximate["denoised truth"]
        - approximate["real"],
        "noisy estimates as the truth": approximate["simulated"] - approximate["denoised truth"],
        "dropping negative times": approximate["negatives dropped"] - approximate["simulated"],
    }
    print("What each step adds to the curiosity count, with its standard error:")
    print(pd.DataFrame(steps).agg(["mean", "sem"]).T.round(1).to_string())


if __name__ == "__main__":
    try:
        main()
    except cogfit.InputError as error:
        raise SystemExit(f"Error: {error}") from None
