"""The default gaze model on up to 14,500 simulated infants, and what float32 costs it."""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from measure import heading, row

import cogfit
from cogfit.engine.frame import evaluate_each
from cogfit.engine.job import Job
from cogfit.engine.tiles import pack, per_participant
from cogfit.workflow.calibration import _log_likelihoods

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import MEASURES, simulate_gaze

DRAWS = 100


def rounding(fit: cogfit.Fit) -> float:
    """The SD over draws of the log likelihood in float32 less that in float64.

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


def gradient(fit: cogfit.Fit) -> float:
    """Seconds for one."""
    job = Job.begin(fit.model, fit.itemised, 1, 1)
    frame = job.landscape.frame
    xs, start = np.zeros((48, frame.centre.size + frame.pull.size)), time.perf_counter()
    evaluate_each(job.model, job.problem, frame, xs)
    return (time.perf_counter() - start) / len(xs)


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
        start = time.perf_counter()
        fit = cogfit.fit(cogfit.Gaze(), data, seed=1)
        seconds, peak = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        sizes = [
            f"{x:,.0f}" for x in (infants, len(data.rows), seconds, peak / 1e3, fit.verdict.ess)
        ]
        each = 1e9 * gradient(fit) / len(data.rows)
        row(*sizes, fit.verdict.trusted, f"{each:.1f}", f"{rounding(fit):.4f}")


if __name__ == "__main__":
    main()
