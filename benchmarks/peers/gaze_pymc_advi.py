"""The published gaze model in PyMC, by 30,000 steps of its mean-field ADVI."""

import pymc as pm
from common import CHAINS, DRAWS, Draws, arguments, gaze_table, time_fits
from gaze_pymc import build

STEPS = 30_000


def main() -> None:
    args = arguments()
    model = build(gaze_table(args.files), centred=True)

    def fit(seed: int) -> Draws:
        approximation = pm.fit(STEPS, model=model, random_seed=seed, progressbar=False)
        with model:
            trace = approximation.sample(CHAINS * DRAWS, random_seed=seed)
        return {name: values.to_numpy() for name, values in trace["posterior"].items()}

    time_fits(fit, args.seeds, args.out)


if __name__ == "__main__":
    main()
