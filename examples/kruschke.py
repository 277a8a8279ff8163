"""The three analyses of Kruschke's (1993) data. docs/kruschke.md reads the results."""

import argparse
from pathlib import Path

import cogfit

PRESETS = ("aggregate", "individual", "two-groups")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="KruschkeData.Rdata, or a folder with responses.csv and stimuli.csv"
    )
    parser.add_argument("--out", type=Path, help="a new folder, for each fit and its report")
    args = parser.parse_args()

    if args.data.is_dir():
        data = cogfit.read_choices(args.data / "responses.csv", args.data / "stimuli.csv")
    else:
        data = cogfit.read_choices(args.data)

    fits = {name: cogfit.fit(cogfit.GCM.preset(name), data, seed=1) for name in PRESETS}
    for name, fit in fits.items():
        print(fit, cogfit.check(fit), sep="\n", end="\n\n")
        if args.out:
            fit.write(args.out / name)

    predictions = fits["aggregate"].table("predictions")
    print(predictions[predictions["response"] == predictions["response"][0]].round(1), end="\n\n")
    for leave_out in ("trial", "participant"):
        table = cogfit.compare(fits, leave_out=leave_out).summary()
        columns = ["fit", "elpd", "difference", "difference_se", "unreliable"]
        print(f"Leaving out a {leave_out}:", table[columns].round(1), sep="\n", end="\n\n")
    print(cogfit.recover(fits["individual"], replicates=20, seed=1))


if __name__ == "__main__":
    try:
        main()
    except cogfit.InputError as error:
        raise SystemExit(f"Error: {error}") from None
