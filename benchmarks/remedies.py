"""What each of the default gaze model's remedies does to the Poli data, for docs/gaze.md."""

import numpy as np
from measure import heading, row
from run import GAZE, arguments

import cogfit


def measures(fit: cogfit.Fit) -> dict[str, str]:
    own, shared = fit.participants().set_index("parameter"), fit.elements
    speed, curiosity = own.loc["processing_speed"], own.loc["curiosity"]
    cohort = np.corrcoef(speed["mean"], speed["cohort"] == speed["cohort"].iloc[0])[0, 1] ** 2
    impossible = cogfit.check(fit).summary().query("statistic == 'share of impossible values'")
    gain = shared.loc["look_away_gain_mean"]
    return {
        "credible curiosity": f"{(curiosity['lower'] > 0).sum()} above, "
        f"{(curiosity['upper'] < 0).sum()} below",
        "speed explained by cohort": f"{cohort:.1%}",
        "gain on look-aways": f"{gain['mean']:.2f} ± {gain['sd']:.2f}",
        "negative looking times": f"{impossible['predicted'].iloc[0]:.1%}",
    }


def main() -> None:
    folder = arguments(__doc__).data
    data = cogfit.read_gaze(*(folder / name for name in GAZE))
    sds = cogfit.priors(cogfit.Gaze(), data)["parameter"].loc[lambda x: x.str.endswith("_sd")]
    models = {
        "preset": cogfit.Gaze.preset("poli2024"),
        "default": cogfit.Gaze(),
        "default, SDs fixed at 1": cogfit.Gaze(fix=dict.fromkeys(sds, 1)),
        "default, no offsets": cogfit.Gaze(cohort_offsets=False),
        "default, all rows at risk": cogfit.Gaze(risk_start=1),
    }
    for number, (name, model) in enumerate(models.items()):
        found = measures(cogfit.fit(model, data, seed=1))
        if not number:
            heading("Model", *found)
        row(name, *found.values())


if __name__ == "__main__":
    main()
