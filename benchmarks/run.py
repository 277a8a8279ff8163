"""cogfit against its peers, on the published data. docs/benchmarks.md gives the method."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from measure import Process, Stopped, heading, measure, row

HERE = Path(__file__).parent
PEERS = HERE.parent / ".peers"
PLAIN = PEERS / "cogfit" / "bin" / "python"
"""cogfit as a user installs it. Beside Dask, xarray takes half a second more to save."""
REPEATS = 3
PATIENCE = 240
"""Seconds for each of a peer's fits."""
GAZE = ["poli2024/nostd.csv", "poli2024/smiley.csv"]
GCM = ["kruschke1993/responses.csv", "kruschke1993/stimuli.csv"]
JAGS = {"JAGS": "gcm_jags.py"}
STAN = {"Stan": "any_stan.py"}
OWN = {"PyMC with nutpie": "own_pymc.py", "NumPyro": "own_numpyro.py"}
CASES = {
    "poli2024": (GAZE, {"PyMC with nutpie": "gaze_pymc.py", "NumPyro": "gaze_numpyro.py"} | STAN),
    "default-gaze": (GAZE, OWN | STAN),
    "rocks": (["rocks/responses.csv", "rocks/stimuli.csv"], OWN | STAN),
    "contaminants": (GCM, JAGS),
    "individual": (GCM, JAGS | STAN),
    "two-groups": (GCM, JAGS | STAN),
    "aggregate": (GCM, JAGS | STAN),
}
COMMANDS = {"poli2024": ("gaze", []), "aggregate": ("gcm", ["--stimuli"])}
"""Each family, and what comes between its two files."""


def install_peers() -> None:
    if not shutil.which("jags"):
        sys.exit("JAGS is needed. On Debian: apt-get install jags")
    if not (stan := HERE.parent / ".stan").exists():
        install = ["micromamba", "create", "-y", "-p", stan, "-c", "conda-forge", "cmdstan"]
        subprocess.run(install, check=True)
    for environment in (PEERS, PLAIN.parents[1]):
        if not environment.exists():
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    install = [PLAIN, "-m", "pip", "install", "-q", "-c", HERE.parent / "constraints.txt"]
    subprocess.run([*install, HERE.parent], check=True)
    requirements = HERE / "peers" / "requirements.txt"
    subprocess.run([PEERS / "bin" / "pip", "install", "-q", "-r", requirements], check=True)


def run_fits(
    script: str, model: str, files: list[Path], seeds: range, scratch: Path
) -> tuple[Process, list[float], list[dict[str, np.ndarray]]]:
    python = PLAIN if script == "ours.py" else PEERS / "bin" / "python"
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        out = Path(name)
        command = [python, HERE / "peers" / script, model, *files, "--out", out, "--seeds", *seeds]
        process = measure(command, scratch, PATIENCE * len(seeds))
        draws = [dict(np.load(out / f"{index}.npz")) for index in range(len(seeds))]
        return process, json.loads((out / "seconds.json").read_text()), draws


def smallest_ess(draws: dict[str, np.ndarray]) -> float:
    """By ArviZ, for every tool alike."""
    return min(
        np.nanmin(array_stats.ess(values, 0, 1, method=method, prob=tail))
        for values in draws.values()
        for method, tail in [("bulk", None), ("tail", 0.05)]
    )


def largest_gap(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> float:
    """Between posterior means, in posterior SDs: a check that the model is the same."""
    return max(
        np.max(abs(ours[name].mean((0, 1)) - theirs[name].mean((0, 1))) / ours[name].std((0, 1)))
        for name in ours.keys() & theirs.keys()
        if ours[name].shape[2:] == theirs[name].shape[2:]
    )


def rates(models: list[str], data: Path, scratch: Path, repeats: int) -> None:
    heading("Model", "Tool", "Seconds", "ESS", "Rate", "Range", "cogfit's lead", "Largest gap")
    for model in models:
        names, peers = CASES[model]
        for tool, script in {"cogfit": "ours.py", **peers}.items():
            files = [data / name for name in names]
            # A first fit warms up, unless a peer is to fit only once.
            count = REPEATS if tool == "cogfit" else repeats
            seeds = range(count == 1, count + 1)
            try:
                _, seconds, draws = run_fits(script, model, files, seeds, scratch)
            except Stopped as reason:
                row(model, tool, reason, *[""] * 5)
                continue
            seconds, sizes = seconds[-count:], [smallest_ess(fit) for fit in draws[-count:]]
            each = np.divide(sizes, seconds)
            if tool == "cogfit":
                our_rate, ours, versus = median(each), draws[-1], ["", ""]
            else:
                versus = [
                    f"{our_rate / median(each):.1f}x",
                    f"{largest_gap(ours, draws[-1]):.2f} SD",
                ]
            figures = [f"{median(seconds):.2f}", f"{median(sizes):,.0f}", f"{median(each):,.0f}"]
            row(model, tool, *figures, f"{each.min():,.0f} to {each.max():,.0f}", *versus)


def whole_processes(model: str, data: Path, scratch: Path) -> None:
    (names, peers), (family, between) = CASES[model], COMMANDS[model]
    files = [data / name for name in names]

    def peer(tool: str, caches: Path) -> tuple[float, float, float]:
        process, _, (draws,) = run_fits(peers[tool], model, files, range(1, 2), caches)
        return *process, smallest_ess(draws)

    def ours(caches: Path, seed: int) -> tuple[float, float, float]:
        out = empty()
        options = ["--preset", model, "--seed", seed, "--out", out, "--no-report"]
        words = ["fit", family, files[0], *between, files[1], *options]
        process = measure([PLAIN, "-m", "cogfit", *words], caches)
        tables = pd.concat(pd.read_csv(out / f"{name}.csv") for name in ("summary", "participants"))
        return *process, tables[["ess_bulk", "ess_tail"]].min(axis=None)

    def empty() -> Path:
        return Path(tempfile.mkdtemp(dir=scratch))

    seeds = range(1, REPEATS + 1)
    runs = {tool: [peer(tool, scratch)] for tool in peers}
    fastest = min(runs, key=runs.__getitem__)
    runs["cogfit"], runs["cogfit, cold"] = [], []
    for seed in seeds:  # In turn, since the machine's speed drifts.
        runs["cogfit"].append(ours(scratch, seed))
        runs["cogfit, cold"].append(ours(empty(), seed))
        runs[fastest] += [peer(fastest, scratch)] if len(runs[fastest]) < REPEATS else []
    runs[f"{fastest}, cold"] = [peer(fastest, empty())]
    heading(f"Whole process, {model}", "Seconds", "Share of the fastest peer's", "ESS", "Peak MB")
    for tool, results in runs.items():
        seconds, megabytes, ess = np.median(results, axis=0)
        share = seconds / np.median(runs[fastest], axis=0)[0]
        row(tool, f"{seconds:.1f}", f"{share:.2f}", f"{ess:,.0f}", f"{megabytes:,.0f}")


def arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=REPEATS, help="timed fits for each peer")
    parser.add_argument("--data", type=Path, default=HERE.parents[1] / "shared" / "data")
    args = parser.parse_args()
    if not args.data.is_dir():
        sys.exit(f"The published data are not in {args.data}. Name their folder with --data.")
    return args


def main() -> None:
    args = arguments(__doc__)
    install_peers()
    with tempfile.TemporaryDirectory() as scratch:
        rates(args.models, args.data, Path(scratch), args.repeats)
        for model in (name for name in args.models if name in COMMANDS):
            whole_processes(model, args.data, Path(scratch))


if __name__ == "__main__":
    main()
