"""The default gaze model on up to 14,500 simulated infants, and what float32 costs it."""

import resource
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from measure import heading, row

import cogfit
from cogfit.cores import available_cores
from cogfit.data import Data
from cogfit.engine.tiles import pack, per_participant
from cogfit.workflow.calibration import _log_likelihoods

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import MEASURES, simulate_gaze

DRAWS = 100


def rounding(fit: cogfit.Fit) -> float:
    """The SD over draws of the log likelihood as the fit has it, less that all in float64.

    No posterior mean can be off by more than about this many of its SDs.
    """
    draws = fit.tree["posterior"].to_dataset().isel(chain=0, draw=slice(0, 10 * DRAWS, 10))
    shared = {n: x.to_numpy() for n, x in draws.items() if "participant" not in x.dims}
    own = {n: per_participant(x.to_numpy().T) for n, x in draws.items() if n not in shared}
    single, double = (
        _log_likelihoods(fit.model, pack(fit.model, fit.itemised, dtype), shared, own)
        for dtype in (np.float32, np.float64)
    )
    return float(np.std(single - double))


def timed_fit(data: Data) -> tuple[cogfit.Fit, float, float]:
    """The fit, its seconds, and a core's seconds of sampling for each gradient."""
    marks = [("", time.perf_counter())]
    fit = cogfit.fit(
        cogfit.Gaze(), data, seed=1, progress=lambda x, *_: marks.append((x, time.perf_counter()))
    )
    sampling = sum(end - start for (x, start), (_, end) in pairwise(marks) if x == "Sampling")
    steps = int(fit.tree["sample_stats"]["n_steps"].sum())
    return fit, time.perf_counter() - marks[0][1], sampling * min(available_cores(), 4) / steps


def main() -> None:
    heading(
        "Infants",
        "Trials",
        "Seconds",
        "Peak MB",
        "ESS",
        "Trusted",
        "ns a trial and gradient",
        "Float32",
    )
    for infants in map(int, sys.argv[1:] or (145, 1450, 14_500)):
        data = cogfit.read_gaze(simulate_gaze(infants, seed=infants)[0].drop(columns=MEASURES))
        fit, seconds, gradient = timed_fit(data)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        sizes = [
            f"{x:,.0f}" for x in (infants, len(data.rows), seconds, peak / 1e3, fit.verdict.ess)
        ]
        each = 1e9 * gradient / len(data.rows)
        row(*sizes, fit.verdict.trusted, f"{each:.1f}", f"{rounding(fit):.2g}")


if __name__ == "__main__":
    main()
