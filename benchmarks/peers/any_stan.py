"""The models in ``stan/``, by conda-forge's CmdStan, with a process for each chain."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import default_gaze
import numpy as np
import pandas as pd
import rocks
from common import CHAINS, DRAWS, Draws, arguments, gaze_table, time_fits
from gcm_jags import jags_data
from scipy.linalg import helmert

HERE = Path(__file__).parent
STAN = HERE.parents[1] / ".stan"
WARM_UP = 500
OUTCOMES = ("looking_time", "saccadic_latency", "look_away")


def build(name: str) -> Path:
    """Compiled once, and kept beside CmdStan."""
    source = STAN / "models" / f"{name.replace('-', '_')}.stan"
    source.parent.mkdir(exist_ok=True)
    shutil.copy2(HERE / "stan" / f"{name}.stan", source)
    make = [
        "make",
        "-s",
        "-C",
        STAN / "bin/cmdstan",
        "STANCFLAGS=--O1",
        "STAN_NO_RANGE_CHECKS=true",
    ]
    subprocess.run(["micromamba", "run", "-p", STAN, *make, source.with_suffix("")], check=True)
    return source.with_suffix("")


def gaze_data(model: str, files: list[Path]) -> dict:
    if model == "poli2024":
        table = gaze_table(files)
        rows, data = [table.dropna(subset=name) for name in OUTCOMES], {}
    else:
        _, zero, columns = default_gaze.tables(files)
        rows = list(map(pd.DataFrame, columns))
        data = {"zero": zero, "side": rows[2].groupby("infant")["side"].first()}
    for key, outcome, x in zip("abc", OUTCOMES, rows, strict=True):
        shared = ["trial", "surprise", "predictability"][: 3 if key == "a" else 2]
        data |= {key.upper(): len(x), f"{key}_infant": x["infant"] + 1, f"{key}_x": x[shared]}
        data |= {f"{key}_{name}": x[name] for name in ("gain", "predictability")}
        data[f"{key}_y"] = x[outcome].astype(int if key == "c" else float)
    return data | {"infants": rows[2]["infant"].max() + 1}


def rocks_data(files: list[Path]) -> dict:
    people, typical, conditions = rocks.tables(files)
    members, squares, counts = zip(*conditions, strict=True)
    assert (np.concatenate(members) == np.arange(people)).all()
    (dims, pairs), (_, items, categories) = squares[0].shape, counts[0].shape
    rows = np.concatenate(counts).reshape(people, -1).T
    sizes = {"people": people, "dims": dims, "items": items, "categories": categories}
    return sizes | {
        "conditions": len(members),
        "depth": pairs // items // categories,
        "typical": typical,
        "starts": np.cumsum([0, *map(len, members)]),
        "basis": helmert(dims).T,
        "squares": np.array(squares).mT,
        "counts": rows,
    }


def run_chain(program: Path, folder: Path, seed: int, chain: int) -> pd.DataFrame:
    out = folder / f"{chain}.csv"
    words = f"sample num_warmup={WARM_UP} num_samples={DRAWS} id={chain} random seed={seed + 1}"
    files = ["data", f"file={folder / 'data.json'}", "output", f"file={out}"]
    subprocess.run([program, *words.split(), *files], check=True, capture_output=True)
    return pd.read_csv(out, comment="#")


def main() -> None:
    args = arguments()
    if args.model in ("individual", "two-groups", "aggregate"):
        program, data = build("individual"), jags_data(*args.files, args.model == "aggregate")
        data["items"] = data.pop("size")
    elif args.model == "rocks":
        program, data = build("rocks"), rocks_data(args.files)
    else:
        program, data = build(args.model), gaze_data(args.model, args.files)
    text = json.dumps({name: np.asarray(x).tolist() for name, x in data.items()})

    def fit(seed: int) -> Draws:
        with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
            Path(name, "data.json").write_text(text)
            chains = list(
                pool.map(partial(run_chain, program, Path(name), seed), range(1, CHAINS + 1))
            )
        names, values = chains[0].columns.str.partition(".").get_level_values(0), np.stack(chains)
        draws = {
            n: values[..., names == n].squeeze() for n in names.unique() if not n.endswith("_")
        }
        return draws | ({"high": 1.0 * (draws["w"] > 0.5)} if args.model == "two-groups" else {})

    time_fits(fit, args.seeds, args.out)


if __name__ == "__main__":
    main()
