"""The published gaze model in PyMC, sampled by nutpie on every core."""

import argparse

import nutpie
import pandas as pd
import pymc as pm
from common import CHAINS, DRAWS, Draws, arguments, gaze_table, time_fits


def build(table: pd.DataFrame, centred: bool = False) -> pm.Model:
    infants = table["infant"].nunique()
    lt, sl, la = (
        {name: column.to_numpy() for name, column in table.dropna(subset=outcome).items()}
        for outcome in ("looking_time", "saccadic_latency", "look_away")
    )
    with pm.Model() as model:
        # Centred where an infant's data are strong, and not where they are weak.
        own = {
            name: pm.Normal(name, pm.Normal(f"mu_{name}", 0, 1), 1, shape=infants)
            for name in ("LT0", "LT1", "SL0", "SL1")
        }
        if centred:
            beta = pm.Normal("beta_LA", pm.Normal("mu_LA"), 1, shape=infants)
        else:
            beta = pm.Deterministic("beta_LA", pm.Normal("mu_LA") + pm.Normal("_z", shape=infants))
        rate = pm.Gamma("lambda0", pm.Gamma("kappa", 1, 1), pm.Gamma("theta", 1, 1), shape=infants)
        b = {n: pm.Normal(n, 0, 1) for n in ("LT2", "LT3", "LT4", "SL2", "SL3", "LA2", "LA3")}

        mean = own["LT0"][lt["infant"]] + own["LT1"][lt["infant"]] * lt["gain"]
        mean += b["LT2"] * lt["trial"] + b["LT3"] * lt["surprise"] + b["LT4"] * lt["predictability"]
        noise = pm.HalfCauchy("eps_LT", 1)
        pm.StudentT("lt", nu=15, mu=mean, sigma=noise, observed=lt["looking_time"])

        mean = own["SL0"][sl["infant"]] + own["SL1"][sl["infant"]] * sl["predictability"]
        mean += b["SL2"] * sl["trial"] + b["SL3"] * sl["surprise"]
        noise = pm.HalfCauchy("eps_SL", 1)
        pm.StudentT("sl", nu=15, mu=mean, sigma=noise, observed=sl["saccadic_latency"])

        shift = beta[la["infant"]] * la["gain"] + b["LA2"] * la["trial"] + b["LA3"] * la["surprise"]
        pm.Poisson("la", rate[la["infant"]] * pm.math.exp(shift), observed=la["look_away"])
    return model


def time_nutpie(model: pm.Model, args: argparse.Namespace) -> None:
    compiled = nutpie.compile_pymc_model(model)

    def fit(seed: int) -> Draws:
        # nutpie chooses its own length of warm-up, which is shorter than PyMC's.
        trace = nutpie.sample(
            compiled, draws=DRAWS, chains=CHAINS, seed=seed, progress_bar=False, save_warmup=False
        )
        return {n: v.to_numpy() for n, v in trace["posterior"].items() if not n.startswith("_")}

    time_fits(fit, args.seeds, args.out)


if __name__ == "__main__":
    args = arguments()
    time_nutpie(build(gaze_table(args.files)), args)
