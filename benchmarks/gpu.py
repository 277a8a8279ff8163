"""A GPU against the same machine's processor, on fresh simulated studies. Needs JAX for CUDA."""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import heading, row
from sweep import write_study

import cogfit

CASES = ["gaze:40", "gaze:1450", "gaze:14500", "gcm:30", "gcm:3000", "gaze:40:64"]
SEED = 20
LONG = 100
"""Seconds. What took longer at first is not run again."""


class Result(NamedTuple):
    seconds: list[float]
    trusted: bool
    table: pd.DataFrame | None


def run(folder: Path, family: str, replicates: int = 0) -> Result:
    """A fit or its recovery study: at first, and then with nothing to compile."""
    if family == "gaze":
        model, data = cogfit.Gaze(), cogfit.read_gaze(folder / "trials.csv")
    else:
        model = cogfit.GCM()
        data = cogfit.read_choices(folder / "trials.csv", folder / "stimuli.csv")
    quiet, seconds = {"seed": 1, "progress": False}, []
    fit = cogfit.fit(model, data, **quiet) if replicates else None
    while len(seconds) < 2 and sum(seconds) < LONG:
        start = time.perf_counter()
        if replicates:
            trusted = cogfit.recover(fit, replicates=replicates, **quiet).trusted
        else:
            trusted = (fit := cogfit.fit(model, data, **quiet)).verdict.trusted
        seconds.append(time.perf_counter() - start)
        print(folder.name, os.environ["JAX_PLATFORMS"], f"{seconds[-1]:.1f} s", file=sys.stderr)
    return Result(
        seconds, trusted, None if replicates else pd.concat([fit.summary(), fit.participants()])
    )


def disagreement(a: pd.DataFrame, b: pd.DataFrame) -> float:
    """The root mean square gap between posterior means, in Monte Carlo errors."""
    error = np.hypot(*((x["sd"] / np.sqrt(x["ess_bulk"])).to_numpy() for x in (a, b)))
    return float(np.sqrt(np.nanmean(((a["mean"].to_numpy() - b["mean"].to_numpy()) / error) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="family:people[:replicates]")
    parser.add_argument("--devices", nargs="+", default=["cuda", "cpu"])
    args = parser.parse_args()
    os.environ["COGFIT_CACHE"] = ""
    heading("Case", "Device", "Seconds at first", "Compiled", "ESS", "Trusted", "Disagreement")
    for case in args.cases:
        family, people, *replicates = case.split(":")
        with tempfile.TemporaryDirectory(prefix=f"{family}-{people}-") as name:
            write_study(family, int(people), SEED, Path(name))
            previous = None
            for device in args.devices:
                os.environ["JAX_PLATFORMS"] = device
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    work = process.submit(run, Path(name), family, *map(int, replicates))
                    seconds, trusted, table = work.result()
                times = [*(f"{x:.1f}" for x in seconds), ""][:2]
                ess = "" if table is None else f"{table.filter(like='ess_').min(axis=None):,.0f}"
                gap = "" if previous is None else f"{disagreement(previous, table):.2f}"
                row(case, device, *times, ess, trusted, gap)
                previous = table


if __name__ == "__main__":
    main()
