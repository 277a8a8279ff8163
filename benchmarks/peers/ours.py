"""cogfit, timed as its peers are. Its time includes its diagnostics; theirs do not."""

from common import Draws, arguments, time_fits

import cogfit

PEERS_NAMES = {
    "looking_time_intercept": "LT0",
    "curiosity": "LT1",
    "latency_intercept": "SL0",
    "latency_predictability": "SL1",
    "look_away_gain": "beta_LA",
    "look_away_rate": "lambda0",
    "look_away_rate_shape": "kappa",
    "look_away_gain_mean": "mu_LA",
}


def main() -> None:
    args = arguments()
    args.model, _, task = args.model.partition(":")
    if args.model in ("poli2024", "default-gaze"):
        model = cogfit.Gaze.preset(args.model) if args.model == "poli2024" else cogfit.Gaze()
        data = cogfit.read_gaze(*args.files)
    else:
        rocks = cogfit.GCM(metric="euclidean", free=["gamma"])
        model = rocks if args.model == "rocks" else cogfit.GCM.preset(args.model)
        data = cogfit.read_choices(*args.files)
    names = {"sensitivity": "c"} | (PEERS_NAMES if args.model == "poli2024" else {})
    fitted = cogfit.fit(model, data, seed=1) if task == "recover" else None

    def fit(seed: int) -> Draws:
        if task == "recover":  # The first seed only compiles.
            recovery = cogfit.recover(fitted, replicates=100 if seed else 2, seed=seed)
            return {name: x.to_numpy(float) for name, x in recovery.table("replicates").items()}
        posterior = cogfit.fit(model, data, seed=seed, method=task or "mcmc").tree["posterior"]
        return {names.get(n, n): v.to_numpy() for n, v in posterior.data_vars.items()}

    time_fits(fit, args.seeds, args.out)


if __name__ == "__main__":
    main()
