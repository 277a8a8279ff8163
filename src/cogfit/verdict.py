"""Whether a fit can be trusted, in plain words."""

import math
from dataclasses import dataclass

import pandas as pd

MAX_R_HAT = 1.01
MIN_ESS = 400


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

    @property
    def converged(self) -> bool:
        """Whether every R-hat and every effective sample size meets its bound."""
        return self.r_hat <= MAX_R_HAT and self.ess >= MIN_ESS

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
            f"{MAX_R_HAT}).": self.r_hat > MAX_R_HAT,
            f"The estimate of {self.ess_of} rests on only {ess} effective draws (it needs "
            f"{MIN_ESS}).": self.ess < MIN_ESS,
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


def judge(table: pd.DataFrame, divergences: int, chains: int, draws: int) -> Verdict:
    """The verdict on a table of diagnostics that is indexed by each quantity's name.

    A quantity that never varies is exempt, unless none varies: then the chains are stuck.
    """
    varying = table[table["sd"] != 0]
    if varying.empty:
        varying = table
    r_hat = varying["r_hat"].fillna(math.inf)
    ess = varying[["ess_bulk", "ess_tail"]].fillna(0).min(axis=1)
    worst = (float(r_hat.max()), str(r_hat.idxmax()), float(ess.min()), str(ess.idxmin()))
    return Verdict(*worst, divergences, chains, draws)
