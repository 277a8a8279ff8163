"""Reading and auditing a million simulated trials, against ``pandas.read_csv`` on the same file."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import heading, row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated import MEASURES, grid_stimuli, simulate_gaze

ROWS = 10**6
TIMED = """
import time, pandas, cogfit
cogfit.audit, cogfit.read_gaze, cogfit.read_choices
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def seconds(code: str, folder: str) -> float:
    """The median of five fresh processes, without their imports."""
    command = [sys.executable, "-c", TIMED.format(code)]
    return statistics.median(float(subprocess.check_output(command, cwd=folder)) for _ in range(5))


def main() -> None:
    rng = np.random.default_rng(1)
    gaze = simulate_gaze(16_500, seed=1)[0].head(ROWS).round(6)
    gaze[["looking_time", "saccadic_latency"]] += rng.random((ROWS, 2)).round(2)
    located, stimuli = gaze.drop(columns=MEASURES).round(2), grid_stimuli()
    responses = pd.DataFrame(
        {
            "participant": [f"P{n // 200}" for n in range(ROWS)],
            "trial": np.arange(ROWS) % 200 + 1,
            "stimulus": rng.choice(stimuli["stimulus"], ROWS),
            "response": rng.choice(["A", "B"], ROWS),
            "rt": rng.lognormal(6, 0.4, ROWS).round(1),
        }
    )
    gazing, choosing = "read_gaze('data.csv')", "read_choices('data.csv', 'stimuli.csv')"
    cases = {
        "Gaze": (located, {}, gazing),
        "Gaze, shuffled": (located.sample(frac=1, random_state=1), {}, gazing),
        "Gaze, decimal commas": (located, {"sep": ";", "decimal": ","}, gazing),
        "Gaze, ready-made measures": (gaze.drop(columns="location").round(6), {}, gazing),
        "Responses": (responses, {}, choosing),
    }
    heading("File", "`read_csv`", "cogfit", "Share of three times that, plus 1 s")
    with tempfile.TemporaryDirectory() as folder:
        stimuli.to_csv(Path(folder, "stimuli.csv"), index=False)
        for name, (table, style, call) in cases.items():
            table.to_csv(Path(folder, "data.csv"), index=False, **style)
            plain = seconds(f"pandas.read_csv('data.csv', **{style})", folder)
            ours = seconds(f"cogfit.audit(cogfit.{call})", folder)
            row(name, f"{plain:.2f} s", f"{ours:.2f} s", f"{ours / (3 * plain + 1):.2f}")


if __name__ == "__main__":
    main()
