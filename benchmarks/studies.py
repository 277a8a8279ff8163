"""Scoring, and the refits of a study, on the Poli data. See docs/benchmarks.md."""

import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import jax
import numpy as np
from measure import heading, row
from run import GAZE, arguments, install_peers, run_fits, smallest_ess

import cogfit
from cogfit.workflow import refits

REPLICATES = 1000
DRAWS_PER_EFFECTIVE = 2.5


def seconds(call: Callable[[], object]) -> float:
    """The median of five calls, after one that compiles."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def main() -> None:
    files = [arguments(__doc__).data / name for name in GAZE]
    install_peers()
    data, model = cogfit.read_gaze(*files), cogfit.Gaze()
    heading("Task", "Seconds", "Against", "Seconds", "Ratio", "Note")

    infant = data.rows.groupby(["cohort", "participant"]).ngroup()
    new = infant.isin(np.random.default_rng(1).choice(145, 20, replace=False))
    norm = cogfit.fit(model, cogfit.read_gaze(data.rows[~new]), seed=1)
    twenty = cogfit.read_gaze(data.rows[new])
    ours = seconds(lambda: cogfit.score(norm, twenty, seed=1))
    full = seconds(lambda: cogfit.fit(model, data, seed=1))
    row(
        "Scoring 20 infants", f"{ours:.2f}", "The full fit", f"{full:.2f}", f"{ours / full:.2f}", ""
    )

    # nutpie's loop is timed on the real data, with nothing spent on simulating or swapping them.
    fit = cogfit.fit(model, data, seed=1)
    with tempfile.TemporaryDirectory() as scratch:
        _, times, draws = run_fits("own_pymc.py", "default-gaze", files, range(2), Path(scratch))
    theirs, ess = median(times), median(map(smallest_ess, draws))
    brief = refits.STANDARD
    refits.STANDARD = brief._replace(first_draws=int(DRAWS_PER_EFFECTIVE * ess))
    cogfit.recover(fit, replicates=2, seed=0)
    start = time.perf_counter()
    runs = cogfit.recover(fit, replicates=40, seed=1).table("replicates")
    ours, refits.STANDARD = (time.perf_counter() - start) / len(runs), brief
    note = f"median ESS {runs['ess'].median():.0f} against {ess:.0f}"
    row(
        "A replicate", f"{ours:.2f}", "One by nutpie", f"{theirs:.1f}", f"{ours / theirs:.3f}", note
    )


def memory() -> None:
    """On the bundled example, so that a thousand take minutes."""
    folder = Path(cogfit.__file__).parent / "examples"
    data = cogfit.read_gaze(folder / "simulated_gaze.csv")
    fit, compiled = cogfit.fit(cogfit.Gaze(), data, seed=1), []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiled.append(event.endswith("backend_compile_duration"))
    )
    heading("Replicates", "Resident MB", "Programs compiled so far")

    def show(_: str, done: int, total: int) -> None:
        if done in (10, 100, 500, total):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            row(done, f"{pages * resource.getpagesize() / 1e6:,.0f}", sum(compiled))

    cogfit.recover(fit, replicates=REPLICATES, seed=1, progress=show)


if __name__ == "__main__":
    main()
    memory()
