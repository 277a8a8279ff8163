"""The default gaze model, written once for PyMC and for NumPyro. ``ops`` is the tool's."""

import math
from typing import Any

import numpy as np
import pandas as pd
from common import gaze_table

FIRST_AT_RISK = 4
CENTRED = ("looking_time_intercept", "processing_speed", "learning_performance")
NON_CENTRED = ("curiosity", "sustained_attention", "look_away_gain")
"""Where an infant's data are weak."""
INTERCEPTS = ("looking_time_intercept", "processing_speed", "sustained_attention")


def tables(files: list) -> tuple[int, float, list[dict[str, np.ndarray]]]:
    """The number of infants, the z-score of a looking time of zero, and each outcome's rows."""
    table = gaze_table(files)
    times = pd.concat(map(pd.read_csv, files), ignore_index=True)["looking_time"]
    times = times.where(times > 0)
    table["looking_time"] = (times - times.mean()) / times.std(ddof=0)
    watched = table.groupby(["infant", "sequence"]).cumcount() + 1
    table["look_away"] = table["look_away"].where(watched >= FIRST_AT_RISK)
    table["side"] = np.where(table.pop("cohort") == files[0].stem, 1.0, -1.0)
    rows = [
        {name: column.to_numpy() for name, column in table.dropna(subset=outcome).items()}
        for outcome in ("looking_time", "saccadic_latency", "look_away")
    ]
    return table["infant"].nunique(), -times.mean() / times.std(ddof=0), rows


def model(ops: Any, infants: int, zero: float, rows: list[dict[str, np.ndarray]]) -> None:
    m, (lt, sl, la), own = ops.math, rows, {}
    side = np.zeros(infants)
    side[la["infant"]] = la["side"]
    for name in (*CENTRED, *NON_CENTRED):
        mean = ops.normal(f"{name}_mean", *((3, 1.5) if name == "sustained_attention" else (0, 1)))
        sd = ops.half_normal(f"{name}_sd", 1)
        # An intercept is sampled with its cohort's offset in it, or the two would form a ridge.
        offset = ops.normal(f"_{name}_offset", 0, 0.5**0.5) * side if name in INTERCEPTS else 0
        if name in CENTRED:
            own[name] = ops.normal(f"_{name}", mean + offset, sd, (infants,))
        else:
            own[name] = mean + offset + sd * ops.normal(f"_{name}", 0, 1, (infants,))
        ops.keep(name, own[name] - offset)

    def shared(outcome: str, x: dict[str, np.ndarray], *predictors: str) -> Any:
        return sum(ops.normal(f"{outcome}_{name}", 0, 1) * x[name] for name in predictors)

    def student(residual: Any, noise: Any) -> Any:
        return -8 * m.log1p((residual / noise) ** 2 / 15) - m.log(noise)

    mean = own["looking_time_intercept"][lt["infant"]] + own["curiosity"][lt["infant"]] * lt["gain"]
    mean += shared("looking_time", lt, "trial", "surprise", "predictability")
    noise = ops.half_cauchy("looking_time_noise", 1)
    # The closed form of the CDF for odd degrees, far cheaper than the incomplete beta function.
    t = (mean - zero) / noise / math.sqrt(15)
    c, series = 1 / (1 + t * t), 1.0
    for k in range(6, 0, -1):
        series = 1 + c * series * 2 * k / (2 * k + 1)
    above_zero = 0.5 + (m.arctan(t) + t * c * series) / math.pi
    ops.factor("lt", student(lt["looking_time"] - mean, noise) - m.log(above_zero))

    mean = own["processing_speed"][sl["infant"]]
    mean += own["learning_performance"][sl["infant"]] * sl["predictability"]
    mean = shared("latency", sl, "trial", "surprise") - mean
    ops.factor("sl", student(sl["saccadic_latency"] - mean, ops.half_cauchy("latency_noise", 1)))

    shift = (
        own["look_away_gain"][la["infant"]] * la["gain"] - own["sustained_attention"][la["infant"]]
    )
    rate, away = m.exp(shift + shared("look_away", la, "trial", "surprise")), la["look_away"]
    ops.factor("la", m.log(-m.expm1(-rate[away == 1])).sum() - (rate * (1 - away)).sum())
