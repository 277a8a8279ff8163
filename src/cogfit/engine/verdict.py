"""Whether a fit can be trusted, in plain words."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
import xarray as xr


class Standard(NamedTuple):
    """The largest R-hat and the least ESS allowed, and the draws to take before a first look."""

    r_hat: float
    ess: int
    first_draws: int


FULL = Standard(1.01, 400, 4000)
BRIEF = Standard(1.05, 100, 800)
"""For runs that serve another step, and whose own numbers nobody reports."""

TOLERANCE = 0.2
"""For an approximation's error in a mean, in SDs, and in an SD, as a share of it."""
SHARE_OFF = 0.05
"""Of all quantities, so many may pass the tolerance, if they are participants' own."""
GROSS = 0.5
"""None may pass this."""
MIN_DRAWS = 1000
"""With fewer, their own noise would excuse any error."""
NOISE = 2.0
"""An error counts only beyond this many Monte Carlo standard errors."""


@dataclass(frozen=True)
class Verdict:
    """The worst of a fit's diagnostics. ``str(verdict)`` explains them."""

    r_hat: float
    r_hat_of: str
    ess: float
    ess_of: str
    divergences: int
    chains: int
    draws: int
    """Per chain."""
    standard: Standard = FULL

    @property
    def converged(self) -> bool:
        """Whether every R-hat and every effective sample size meets its bound."""
        return self.r_hat <= self.standard.r_hat and self.ess >= self.standard.ess

    @property
    def trusted(self) -> bool:
        """Whether the fit converged, with no divergence."""
        return self.converged and not self.divergences

    def __str__(self) -> str:
        # Rounded away from the bounds, so that a miss never reads as a pass.
        r_hat = f"{math.ceil(self.r_hat * 1000) / 1000:.3f}" if self.r_hat < 10 else "over 10"
        chains = "The chains" if self.chains > 1 else "The chain's halves"
        ess = f"{math.floor(self.ess):,}"
        if self.trusted:
            return (
                f"The sampling can be trusted. {chains} agree (largest R-hat {r_hat}), every "
                f"estimate rests on at least {ess} effective draws, and no step diverged."
            )
        faults = {
            f"{chains} disagree about {self.r_hat_of} (R-hat {r_hat}; it should be at most "
            f"{self.standard.r_hat}).": self.r_hat > self.standard.r_hat,
            f"The estimate of {self.ess_of} rests on only {ess} effective draws (it needs "
            f"{self.standard.ess}).": self.ess < self.standard.ess,
            f"{self.divergences:,} of {self.chains * self.draws:,} steps diverged, so part of the "
            "posterior may have been missed.": self.divergences,
        }
        found = " ".join(text for text, applies in faults.items() if applies)
        return f"Do not trust this fit. {found} {self._advice()}"

    def _advice(self) -> str:
        causes = (
            "look for extreme or miscoded values and for participants with very few trials, or "
            "fit a simpler model."
        )
        if self.divergences:
            return f"More draws will not mend that. Next: {causes}"
        enough = max(2 * self.draws, 4000 // self.chains)
        return f"Next: fit again with more draws (--draws {enough}). If that is no better, {causes}"


def judge(
    table: pd.DataFrame, divergences: int, chains: int, draws: int, standard: Standard = FULL
) -> Verdict:
    """The verdict on a table of diagnostics that is indexed by each quantity's name.

    A quantity that never varies is exempt, unless none varies: then the chains are stuck.
    """
    varying = table[table["sd"] != 0]
    if varying.empty:
        varying = table
    r_hat = varying["r_hat"].fillna(math.inf)
    ess = varying[["ess_bulk", "ess_tail"]].fillna(0).min(axis=1)
    worst = (float(r_hat.max()), str(r_hat.idxmax()), float(ess.min()), str(ess.idxmin()))
    return Verdict(*worst, divergences, chains, draws, standard)


@dataclass(frozen=True)
class ApproximationVerdict:
    """How far ADVI is from a brief exact run. ``str(verdict)`` explains it."""

    converged: bool
    steps: int
    measured: bool
    """Whether the exact run was sound."""
    accurate: bool
    share_off: float
    """Of all quantities, those beyond ``TOLERANCE`` by more than the runs' noise."""
    mean_error: float
    """The worst, in exact SDs. Like the next, it includes the runs' noise."""
    mean_error_of: str
    sd_error: float
    """The worst, as a share of the exact SD. Negative where ADVI is too sure."""
    sd_error_of: str
    chains: int
    draws: int

    @property
    def trusted(self) -> bool:
        """Whether it converged, and was measured to be close."""
        return self.converged and self.measured and self.accurate and self._enough

    @property
    def _enough(self) -> bool:
        return self.chains * self.draws >= MIN_DRAWS

    def __str__(self) -> str:
        bounds = f"{TOLERANCE} SD in the mean or {TOLERANCE:.0%} in the SD, beyond its noise"
        if self.trusted:
            some = f"only {self.share_off:.1%} of quantities" if self.share_off else "no quantity"
            return (
                f"The approximation can be trusted. ADVI converged in {self.steps:,} steps, and a "
                f"brief exact run shows {some} to be out by more than {bounds}."
            )
        faults = {
            f"ADVI had not converged after {self.steps:,} steps.": not self.converged,
            f"Measuring it takes at least {MIN_DRAWS:,} draws.": not self._enough,
            "The exact run that should measure it did not converge.": not self.measured,
            f"A brief exact run shows {self.share_off:.1%} of quantities to be out by more than "
            f"{bounds}. The mean of {self.mean_error_of} is {abs(self.mean_error):.2f} SD too "
            f"{'high' if self.mean_error > 0 else 'low'}, and the SD of {self.sd_error_of} is "
            f"{abs(self.sd_error):.0%} too {'large' if self.sd_error > 0 else 'small'}.": (
                self.measured and not self.accurate
            ),
        }
        found = " ".join(text for text, applies in faults.items() if applies)
        return f"Do not trust this fit. {found} Next: fit again with --method mcmc, which is exact."


def approximation_errors(table: pd.DataFrame, record: xr.Dataset) -> pd.DataFrame:
    """Each quantity's error in the mean and in the SD, and what is left of it beyond noise."""
    scale = record["exact_sd"].where(record["exact_sd"] > 0).to_numpy()
    errors = {
        "mean": (table["mean"] - record["exact_mean"].to_numpy()) / scale,
        "sd": table["sd"] / scale - 1,
    }
    beyond = {
        f"{name}_beyond_noise": error.abs() - NOISE * record[f"{name}_noise"].to_numpy()
        for name, error in errors.items()
    }
    return pd.DataFrame(errors | beyond).fillna(0)


def judge_approximation(
    table: pd.DataFrame, record: xr.Dataset, chains: int, draws: int
) -> ApproximationVerdict:
    """The verdict on ADVI's summaries, which are indexed by each quantity's name."""
    errors = approximation_errors(table, record)
    beyond = errors[["mean_beyond_noise", "sd_beyond_noise"]]
    worst, shared = beyond.max(axis=1), table["person"] < 0
    off = worst > TOLERANCE
    mean, sd = beyond.to_numpy().argmax(axis=0)
    return ApproximationVerdict(
        converged=bool(record["converged"]),
        steps=int(record["step"][-1]),
        measured=bool(record["exact_converged"]),
        accurate=bool(not off[shared].any() and off.mean() <= SHARE_OFF and worst.max() < GROSS),
        share_off=float(off.mean()),
        mean_error=float(errors["mean"].iloc[mean]),
        mean_error_of=str(errors.index[mean]),
        sd_error=float(errors["sd"].iloc[sd]),
        sd_error_of=str(errors.index[sd]),
        chains=chains,
        draws=draws,
    )
