"""Every public function and command, on fresh simulated studies of four sizes."""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import replace
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from measure import heading, measure, row

import cogfit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import MEASURES, simulate_choices, simulate_gaze

USUAL = {"gaze": 40, "gcm": 30, "individual": 30}
TIMES = (0.3, 1, 10, 100)
REPLICATES = 2
LONG = 15
"""Seconds. A function is timed on its second run, when nothing compiles, unless it took longer."""
MOST_CALIBRATED = 500
"""Participants. Calibration takes at least ten replicates."""


def write_study(case: str, people: int, seed: int, folder: Path) -> None:
    """Participants have uneven numbers of trials, and a row for each."""
    rng = np.random.default_rng(seed)
    if case == "gaze":
        trials = simulate_gaze(people, seed)[0].drop(columns=MEASURES)
    else:
        counts, stimuli, _ = simulate_choices(people, 20, seed)
        trials = counts.loc[counts.index.repeat(counts.pop("count"))].reset_index(drop=True)
        trials = trials[
            rng.random(len(trials)) < rng.uniform(0.3, 1, people)[trials.participant - 1]
        ]
        stimuli.to_csv(folder / "stimuli.csv", index=False)
        stimuli.drop(columns="category").to_csv(folder / "transfer.csv", index=False)
    trials.to_csv(folder / "trials.csv", index=False)
    outside = {"participant": 1 + np.arange(people), "vocabulary": rng.normal(size=people)}
    pd.DataFrame(outside).to_csv(folder / "outside.csv", index=False)


def time_functions(case: str, people: int, only: list[str] | None) -> dict[str, float]:
    """In the study's folder. The last figure is the process's peak in megabytes."""
    seconds, names = {}, (Path(f"python{number}") for number in count())

    def timed[T](name: str, call: Callable[[], T], needed: bool = False) -> T | None:
        if only and name not in only and not needed:
            return None
        for _ in range(2):
            start, result = time.perf_counter(), call()
            seconds[name] = time.perf_counter() - start
            if seconds[name] > LONG:
                break
        print(f"{case}, {people}: {name} took {seconds[name]:.2f} s", file=sys.stderr)
        return result

    if case == "gaze":
        model, read = cogfit.Gaze(), lambda: cogfit.read_gaze("trials.csv")
    else:
        model = cogfit.GCM() if case == "gcm" else cogfit.GCM.preset(case)
        read = lambda: cogfit.read_choices("trials.csv", "stimuli.csv")  # noqa: E731
    data = timed("read", read, True)
    if case != "gaze":
        timed("read_trials", lambda: cogfit.read_trials("trials.csv"))
    timed("audit", lambda: cogfit.audit(data))
    fitted = timed("fit", lambda: cogfit.fit(model, data, seed=1), True)
    print(fitted.tree.attrs["kernel"], fitted.verdict.draws, fitted.verdict, file=sys.stderr)
    timed("fit by ADVI", lambda: cogfit.fit(model, data, seed=1, method="advi"))

    def fit() -> cogfit.Fit:
        """One that has worked out nothing yet."""
        return replace(fitted)

    timed("write", lambda: fit().write(next(names), report=False))
    fitted.save("fit.nc")
    os.link("fit.nc", "copy.nc")
    timed("load", lambda: cogfit.load("fit.nc").verdict)
    tables = fitted.summary(), fitted.participants()
    means = {name: x.squeeze() for t in tables for name, x in t.groupby("parameter")["mean"]}
    timed("log_likelihood", lambda: cogfit.log_likelihood(model, data, means))
    timed("check", lambda: cogfit.check(fit()))
    timed("loo", lambda: cogfit.loo(fit(), refits=0))
    timed("compare", lambda: cogfit.compare({"a": fit(), "b": fit()}, refits=0))
    timed("priors", lambda: (cogfit.priors(fitted), cogfit.prior_sensitivity(fit())))
    timed("reliability", lambda: cogfit.reliability(fit()))
    timed("report", lambda: cogfit.report(fit(), next(names)))
    timed("simulate", lambda: cogfit.simulate(fit(), seed=1))
    timed("relate", lambda: cogfit.relate(fit(), "outside.csv"))
    if case != "gaze":
        timed("predict", lambda: cogfit.predict(fit(), "transfer.csv"))
    if case != "individual":
        timed("norm", lambda: cogfit.norm(fit()))
        timed("score", lambda: cogfit.score(cogfit.norm(fitted), data, seed=1))
    some = {"replicates": REPLICATES, "seed": 1}
    timed("recover", lambda: cogfit.recover(fitted, **some))
    if case != "gaze":
        timed("recover_models", lambda: cogfit.recover_models(fitted, replicates=1, seed=1))
    if people <= MOST_CALIBRATED:
        timed("calibrate", lambda: cogfit.calibrate(fitted, replicates=10, seed=1))
    timed("plan", lambda: cogfit.plan(fitted, participants=[people], trials=[90], **some))
    return seconds | {"Peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3}


def time_commands(case: str, people: int, wanted: dict[str, float]) -> dict[str, float]:
    """Those whose functions were timed, and so compiled."""
    files = "trials.csv" if case == "gaze" else "trials.csv --stimuli stimuli.csv"
    kind = "gaze" if case == "gaze" else "gcm"
    fit = f"fit {kind} {files} --seed 1 --no-report{f' --preset {case}' * (case != kind)}"
    some = f"fit.nc --replicates {REPLICATES} --seed 1"
    commands = {
        "audit": f"audit {kind} {files}",
        "fit": f"{fit} --out fit",
        "fit by ADVI": f"{fit} --method advi --out advi",
        "compare": "compare fit.nc copy.nc --refits 0",
        "simulate": "simulate fit.nc --seed 1 --out simulated.csv",
        "relate": "relate fit.nc outside.csv",
        "predict": "predict fit.nc transfer.csv",
        "norm": "norm fit.nc --out norm.json",
        "score": f"score fit.nc {files} --seed 1",
        "plan": f"plan {some} --participants {people} --trials 90",
        **{name: f"{name} fit.nc" for name in ("check", "priors", "reliability", "report")},
        "recover": f"recover {some}",
        "recover_models": "calibrate fit.nc --models --replicates 1 --seed 1",
        "calibrate": "calibrate fit.nc --replicates 10 --seed 1",
    }
    return {
        name: measure([sys.executable, "-m", "cogfit", *words.split()], Path.cwd()).seconds
        for name, words in commands.items()
        if name in wanted
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=USUAL, default=["gaze", "gcm"])
    parser.add_argument("--times", nargs="+", type=float, default=TIMES, help="the usual size")
    parser.add_argument("--only", nargs="+", help="the tasks to time, beside reading and fitting")
    parser.add_argument("--no-commands", action="store_true")
    parser.add_argument("--seed", type=int, default=np.random.default_rng().integers(10**6))
    args = parser.parse_args()
    print(f"Seed {args.seed}. Seconds for the function, and in brackets for the whole command.")
    for case in args.models:
        columns = {}
        for people in (round(USUAL[case] * times) for times in args.times):
            with tempfile.TemporaryDirectory() as name, chdir(name):
                write_study(case, people, args.seed, Path(name))
                os.environ["COGFIT_CACHE"] = f"{name}/cogfit"
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    functions = process.submit(time_functions, case, people, args.only).result()
                commands = {} if args.no_commands else time_commands(case, people, functions)
            columns[f"{people:,}"] = {
                task: f"{x:,.{2 * (x < 10)}f}"
                + (f" ({commands[task]:.1f})" if task in commands else "")
                for task, x in functions.items()
            }
        heading(case, *columns)
        for task, cells in pd.DataFrame(columns).iterrows():
            row(task, *cells)
    if not args.no_commands and "demo" in (args.only or ["demo"]):
        with tempfile.TemporaryDirectory() as name, chdir(name):
            demo = [measure([sys.executable, "-m", "cogfit", "demo"], Path(name)) for _ in range(2)]
        print(f"\nThe demo takes {demo[0].seconds:.0f} s at first, then {demo[1].seconds:.0f} s.")


if __name__ == "__main__":
    main()
