"""The GCM presets in JAGS, with a process for each chain so that every core works."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import CHAINS, Draws, arguments, time_fits

# Slice sampling settles quickly here, and a long run spreads the cost of starting up.
WARMUP, DRAWS = 200, 2500

# Summing the two groups out leaves w uniform; sampling the membership itself would mix far worse.
FLAT = """
  for (k in 1:people) {
    c[k] ~ dunif(0, 5)
    w[k] ~ dunif(0, 1)
    high[k] <- step(w[k] - 0.5)
  }
"""
CONTAMINANTS = """
  guessing_rate ~ dunif(0, 1)
  high_rate ~ dunif(0, 1)
  attention_low ~ dunif(0, 1)
  attention_gap ~ dunif(0, 1)
  sensitivity_mean ~ dunif(0, 5)
  sensitivity_sd ~ dunif(0.01, 3)
  attention_sd ~ dunif(0.01, 1)
  for (k in 1:people) {
    guessing[k] ~ dbern(guessing_rate)
    high[k] ~ dbern(high_rate)
    c[k] ~ dnorm(sensitivity_mean, sensitivity_sd^-2) T(0,)
    w[k] ~ dnorm(min(1, attention_low + high[k] * attention_gap), attention_sd^-2) T(0, 1)
  }
"""
MODEL = """
model {
  POPULATION
  for (k in 1:people) {
    for (i in 1:size) {
      for (j in 1:size) {
        s[j, i, k] <- exp(-c[k] * (w[k] * d1[i, j] + (1 - w[k]) * d2[i, j]))
      }
      y[i, k] ~ dbin(CHANCE, n[i, k])
    }
  }
}
"""
CHANCE = "inprod(s[, i, k], first) / sum(s[, i, k])"
SHARED = ["guessing_rate", "sensitivity_sd", "attention_sd", "attention_low", "attention_gap"]
SCRIPT = """
model in model.bug
data in data.R
compile, nchains(1)
parameters in seed{chain}.R
initialize
adapt {warmup}
{monitors}
update {draws}
coda *, stem(chain{chain})
exit
"""


def r_dump(values: dict[str, np.ndarray]) -> str:
    lines = []
    for name, value in values.items():
        numbers = f"c({', '.join(map(str, np.ravel(value, order='F')))})"
        shaped = f"structure({numbers}, .Dim = c{np.shape(value)})"
        lines.append(f"{name} <- {shaped if np.ndim(value) > 1 else numbers}\n")
    return "".join(lines)


def jags_data(responses: Path, stimuli: Path, pooled: bool) -> dict[str, np.ndarray]:
    answers, design = pd.read_csv(responses), pd.read_csv(stimuli).sort_values("stimulus")
    if pooled:
        answers["participant"] = 1
    counts = answers.pivot_table("count", "stimulus", ["response", "participant"], "sum")
    first, second = counts["A"].to_numpy(), counts["B"].to_numpy()
    x, y = design["dim1"].to_numpy(), design["dim2"].to_numpy()
    return {
        "y": first,
        "n": first + second,
        "d1": abs(x[:, None] - x),
        "d2": abs(y[:, None] - y),
        "first": (design["category"] == "A").to_numpy(dtype=int),
        "size": first.shape[0],
        "people": first.shape[1],
    }


def run_chain(folder: Path, monitors: list[str], thin: int, seed: int, chain: int) -> np.ndarray:
    rng = f'.RNG.name <- "base::Mersenne-Twister"\n.RNG.seed <- {seed * CHAINS + chain}\n'
    (folder / f"seed{chain}.R").write_text(rng)
    lines = "\n".join(f"monitor {name}, thin({thin})" for name in monitors)
    script = SCRIPT.format(chain=chain, warmup=WARMUP * thin, draws=DRAWS * thin, monitors=lines)
    (folder / f"run{chain}.cmd").write_text(script)
    subprocess.run(["jags", f"run{chain}.cmd"], cwd=folder, check=True, capture_output=True)
    coda = pd.read_csv(folder / f"chain{chain}chain1.txt", sep=r"\s+", header=None)
    return coda[1].to_numpy().reshape(-1, DRAWS).T


def main() -> None:
    args = arguments()
    values = jags_data(*args.files, pooled=args.model == "aggregate")
    data, people = r_dump(values), values["people"]
    monitors = ["c", "w", "high"] if args.model == "two-groups" else ["c", "w"]

    text, thin = MODEL.replace("POPULATION", FLAT).replace("CHANCE", CHANCE), 1
    if args.model == "contaminants":  # It mixes slowly, so it needs a longer run.
        chance = f"ifelse(guessing[k], 0.5, {CHANCE})"
        text, thin = MODEL.replace("POPULATION", CONTAMINANTS).replace("CHANCE", chance), 8
        monitors += SHARED

    def fit(seed: int) -> Draws:
        with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
            folder = Path(name)
            (folder / "model.bug").write_text(text)
            (folder / "data.R").write_text(data)
            chains = list(pool.map(partial(run_chain, folder, monitors, thin, seed), range(CHAINS)))
        ends = np.cumsum([1 if name in SHARED else people for name in monitors])[:-1]
        parts = np.split(np.stack(chains), ends, axis=2)
        return {name: x.squeeze() for name, x in zip(monitors, parts, strict=True)}

    time_fits(fit, args.seeds, args.out)


if __name__ == "__main__":
    main()
