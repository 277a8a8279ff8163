"""ADVI, the report and recovery on the Poli data, each as a ratio. See docs/benchmarks.md."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from measure import heading, measure, row
from run import GAZE, PLAIN, REPEATS, arguments, install_peers, run_fits


def seconds(script: str, task: str, files: list[Path], scratch: Path) -> float:
    """The median time of a fit, in a process that has compiled already."""
    return median(run_fits(script, task, files, range(REPEATS + 1), scratch)[1][1:])


def command(files: list[Path], scratch: Path, *options: str) -> np.ndarray:
    """The median seconds and megabytes of the whole process, with caches warm."""
    start = [PLAIN, "-m", "cogfit", "fit", "gaze", *files, "--preset", "poli2024"]
    runs = [
        measure([*start, "--seed", seed, "--out", tempfile.mkdtemp(dir=scratch), *options], scratch)
        for seed in range(REPEATS + 1)
    ]
    return np.median(runs[1:], axis=0)


def main() -> None:
    files = [arguments(__doc__).data / name for name in GAZE]
    install_peers()
    heading("Task", "Seconds", "Against", "Seconds", "Ratio", "Note")

    def compare(task: str, ours: float, rival: str, theirs: float, note: str = "") -> None:
        row(task, f"{ours:.2f}", rival, f"{theirs:.2f}", f"{ours / theirs:.3f}", note)

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        ours = seconds("ours.py", "poli2024:advi", files, scratch)
        theirs = seconds("gaze_pymc_advi.py", "poli2024", files, scratch)
        compare("ADVI, with its verdict", ours, "PyMC's 30,000 steps", theirs)

        bare, whole = command(files, scratch, "--no-report"), command(files, scratch)
        added, peak = whole[0] - bare[0], f"peak {whole[1]:,.0f} MB"
        compare("Checks, LOO and report", added, "The process with --no-report", bare[0], peak)

        _, (_, ours), (_, runs) = run_fits("ours.py", "poli2024:recover", files, range(2), scratch)
        theirs = seconds("gaze_pymc.py", "poli2024", files, scratch)
        note = f"{runs['converged'].sum():.0f} converged, median ESS {np.median(runs['ess']):.0f}"
        compare("100 recovery refits", ours, "Four nutpie fits", 4 * theirs, note)


if __name__ == "__main__":
    main()
