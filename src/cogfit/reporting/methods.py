"""The priors and the methods paragraph, both worked out from the fit so that they cannot drift."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cogfit.reporting.tables import Table, table
from cogfit.result import Fit
from cogfit.values import distributions
from cogfit.verdict import ApproximationVerdict
from cogfit.words import number
from cogfit.workflow.checks import Check

REFERENCES = {
    "Cabezas et al., 2024": "Cabezas, A., Corenflos, A., Lao, J., & Louf, R. (2024). BlackJAX: "
    "Composable Bayesian inference in JAX. arXiv:2402.10797.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: "
    "Adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15.",
    "Kucukelbir et al., 2017": "Kucukelbir, A., Tran, D., Ranganath, R., Gelman, A., & Blei, D. M. "
    "(2017). Automatic differentiation variational inference. Journal of Machine Learning "
    "Research, 18(14), 1-45.",
    "Phan et al., 2019": "Phan, D., Pradhan, N., & Jankowiak, M. (2019). Composable effects for "
    "flexible and accelerated probabilistic programming in NumPyro. arXiv:1912.11554.",
    "Tierney, 1994": "Tierney, L. (1994). Markov chains for exploring posterior distributions. The "
    "Annals of Statistics, 22(4), 1701-1728.",
    "Vehtari et al., 2017": "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing, 27(5).",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16(2).",
}
KERNELS = {
    "mixture": "independence sampling from a fitted mixture (Tierney, 1994)",
    "rotation": "Hamiltonian Monte Carlo in BlackJAX (Cabezas et al., 2024)",
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014) in BlackJAX (Cabezas et al., 2024)",
}
ARGUMENTS = {"loc": "location", "concentration": "shape", "df": "degrees of freedom"}


class Methods(NamedTuple):
    """A paragraph, and the works that it cites."""

    text: str
    references: list[str]


def methods(fit: Fit, check: Check, left_out: bool) -> Methods:
    """What was done, in words for a paper."""
    description, verdict = fit.model.describe(), fit.verdict
    sentences = [
        description.methods,
        f"The model was fitted with cogfit {fit.tree.attrs['cogfit_version']}, which builds on "
        f"NumPyro (Phan et al., 2019), with seed {fit.seed}.",
    ]
    if isinstance(verdict, ApproximationVerdict):
        kind = "mean-field " if fit.tree["advi"]["mean_field"] else ""
        space = "" if kind else ", after a change of variables that decorrelates the parameters"
        sentences.append(
            f"The posterior was approximated by {verdict.steps:,} steps of {kind}automatic "
            f"differentiation variational inference (Kucukelbir et al., 2017){space}, and compared "
            "with a brief run of Markov chain Monte Carlo. The largest differences were "
            f"{abs(verdict.mean_error):.2f} SD in a mean and {abs(verdict.sd_error):.0%} in an SD."
        )
    else:
        kernel = fit.tree.attrs["kernel"]
        diverged = f", with {verdict.divergences or 'no'} divergent transitions"
        sentences.append(
            f"The posterior was sampled by {KERNELS[kernel]}, with "
            f"{verdict.chains} x {verdict.draws:,} draws after warm-up. The largest R-hat was "
            f"{verdict.r_hat:.3f} and the smallest effective sample size {verdict.ess:,.0f} "
            f"(Vehtari et al., 2021){diverged * (kernel != 'mixture')}."
        )
    loo = ", and by leave-one-out cross-validation (Vehtari et al., 2017)" if left_out else ""
    sentences += [
        "" if verdict.trusted else "This fit did not pass its diagnostics.",
        f"Estimates are posterior means with {fit.interval * 100:g}% highest-density intervals.",
        f"The model was checked against {check.simulations} data sets simulated from the "
        f"posterior{loo}.",
    ]
    text = " ".join(filter(None, sentences))
    cited = [entry for citation, entry in REFERENCES.items() if citation in text]
    return Methods(text, sorted([*description.references, *cited]))


def priors(fit: Fit) -> Table:
    """Each parameter's distribution. A population's arguments are named where they are shared."""
    (prior, population, shared), (_, other, _) = (
        distributions(fit.model, fit.itemised, shift) for shift in (0.3, 0.7)
    )
    rows = [(name, "shared", _written(d, d, {})) for name, d in prior.items()]
    rows += [(n, "each participant", _written(d, other[n], shared)) for n, d in population.items()]
    return table(pd.DataFrame(rows, columns=["parameter", "level", "distribution"]), 3)


def _written(distribution: Any, other: Any, shared: Mapping[str, Any]) -> str:
    """``other`` is the same distribution under other shared values than ``shared``."""
    if not distribution.arg_constraints and hasattr(distribution, "base_dist"):
        return _written(distribution.base_dist, other.base_dist, shared)
    arguments = []
    for key in distribution.arg_constraints:
        value = np.asarray(getattr(distribution, key), float)
        text = ", ".join(map(number, np.unique(value) if np.ptp(value) == 0 else value.ravel()))
        if not np.array_equal(value, getattr(other, key)):
            same = (name for name, x in shared.items() if np.array_equal(x, value))
            text = next(same, "a function of the shared parameters")
        arguments.append(f"{ARGUMENTS.get(key, key)} = {text}")
    return f"{type(distribution).__name__}({', '.join(arguments)})"
