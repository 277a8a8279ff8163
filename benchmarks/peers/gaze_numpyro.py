"""The published gaze model in NumPyro, with its chains in parallel and its default float32."""

import argparse
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from common import CHAINS, DRAWS, Draws, arguments, gaze_table, time_fits
from numpyro import sample
from numpyro.infer import MCMC, NUTS

Columns = dict[str, np.ndarray]
WARMUP = 500


def model(infants: int, lt: Columns, sl: Columns, la: Columns) -> None:
    b = {n: sample(n, dist.Normal()) for n in ("LT2", "LT3", "LT4", "SL2", "SL3", "LA2", "LA3")}
    mu = {n: sample(f"mu_{n}", dist.Normal()) for n in ("LT0", "LT1", "SL0", "SL1", "LA")}
    kappa, theta = sample("kappa", dist.Gamma(1, 1)), sample("theta", dist.Gamma(1, 1))
    with numpyro.plate("infant", infants):
        # Centred where an infant's data are strong, and not where they are weak.
        own = {n: sample(n, dist.Normal(mu[n], 1)) for n in ("LT0", "LT1", "SL0", "SL1")}
        beta = numpyro.deterministic("beta_LA", mu["LA"] + sample("_z", dist.Normal()))
        rate = sample("lambda0", dist.Gamma(kappa, theta))

    mean = own["LT0"][lt["infant"]] + own["LT1"][lt["infant"]] * lt["gain"]
    mean += b["LT2"] * lt["trial"] + b["LT3"] * lt["surprise"] + b["LT4"] * lt["predictability"]
    noise = sample("eps_LT", dist.HalfCauchy(1))
    sample("lt", dist.StudentT(15, mean, noise), obs=lt["looking_time"])

    mean = own["SL0"][sl["infant"]] + own["SL1"][sl["infant"]] * sl["predictability"]
    mean += b["SL2"] * sl["trial"] + b["SL3"] * sl["surprise"]
    noise = sample("eps_SL", dist.HalfCauchy(1))
    sample("sl", dist.StudentT(15, mean, noise), obs=sl["saccadic_latency"])

    shift = beta[la["infant"]] * la["gain"] + b["LA2"] * la["trial"] + b["LA3"] * la["surprise"]
    sample("la", dist.Poisson(rate[la["infant"]] * jnp.exp(shift)), obs=la["look_away"])


def main() -> None:
    args = arguments()
    numpyro.set_host_device_count(CHAINS)
    table = gaze_table(args.files).drop(columns="cohort")
    outcomes = [
        {name: column.to_numpy() for name, column in table.dropna(subset=outcome).items()}
        for outcome in ("looking_time", "saccadic_latency", "look_away")
    ]
    time_nuts(partial(model, table["infant"].nunique(), *outcomes), args)


def time_nuts(model: Callable[[], None], args: argparse.Namespace) -> None:
    mcmc = MCMC(
        NUTS(model), num_warmup=WARMUP, num_samples=DRAWS, num_chains=CHAINS, progress_bar=False
    )

    def fit(seed: int) -> Draws:
        mcmc.run(jax.random.key(seed))
        draws = mcmc.get_samples(group_by_chain=True)
        return {n: np.asarray(v) for n, v in draws.items() if not n.startswith("_")}

    time_fits(fit, args.seeds, args.out)


if __name__ == "__main__":
    main()
