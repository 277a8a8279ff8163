"""What the peers' scripts share: their command line, the gaze predictors and the timing.

These scripts run in an environment without cogfit, so they read the data on their own.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

Draws = dict[str, np.ndarray]
CHAINS, DRAWS = 4, 1000


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    return parser.parse_args()


def time_fits(fit: Callable[[int], Draws], seeds: list[int], out: Path) -> None:
    """Fit once per seed; keep each fit's draws, shaped (chain, draw, ...), and its seconds."""
    seconds = []
    for index, seed in enumerate(seeds):
        start = time.perf_counter()
        draws = fit(seed)
        seconds.append(time.perf_counter() - start)
        np.savez(out / f"{index}.npz", **draws)
    (out / "seconds.json").write_text(json.dumps(seconds))


def gaze_table(files: list[Path]) -> pd.DataFrame:
    """The trials of all cohorts, with z-scored outcomes and predictors and an infant index."""
    table = pd.concat([pd.read_csv(f).assign(cohort=f.stem) for f in files], ignore_index=True)
    seen = pd.get_dummies(table["location"]).astype(float)
    after = 1 + seen.groupby([table["cohort"], table["participant"], table["sequence"]]).cumsum()
    p = (after - seen).div((after - seen).sum(axis=1), axis=0)
    q = after.div(after.sum(axis=1), axis=0)
    table["surprise"] = -np.log2((p * seen).sum(axis=1))
    table["predictability"] = (q * np.log2(q)).sum(axis=1)
    table["gain"] = (q * np.log2(q / p)).sum(axis=1)
    scaled = ["looking_time", "saccadic_latency", "surprise", "predictability", "gain", "trial"]
    table[scaled] = (table[scaled] - table[scaled].mean()) / table[scaled].std(ddof=0)
    table["infant"] = table.groupby(["cohort", "participant"]).ngroup()
    return table
