"""The methods paragraph, worked out from the fit so that it cannot drift."""

from typing import NamedTuple

from cogfit.engine.verdict import TOLERANCE, ApproximationVerdict
from cogfit.results.fit import Fit
from cogfit.workflow.checks import Check

REFERENCES = {
    "Cabezas et al., 2024": "Cabezas, A., Corenflos, A., Lao, J., & Louf, R. (2024). BlackJAX: "
    "Composable Bayesian inference in JAX. arXiv:2402.10797.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: "
    "Adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15.",
    "Kallioinen et al., 2024": "Kallioinen, N., Paananen, T., Bürkner, P.-C., & Vehtari, A. "
    "(2024). Detecting and diagnosing prior and likelihood sensitivity with power-scaling. "
    "Statistics and Computing, 34.",
    "Neal, 2003": "Neal, R. M. (2003). Slice sampling. The Annals of Statistics, 31(3).",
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
    "ensemble": "slice sampling (Neal, 2003) over pools of values for each participant",
    "mixture": "independence sampling from a fitted mixture (Tierney, 1994)",
    "rotation": "Hamiltonian Monte Carlo in BlackJAX (Cabezas et al., 2024)",
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014) in BlackJAX (Cabezas et al., 2024)",
}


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
            "with a brief run of Markov chain Monte Carlo. Beyond Monte Carlo error, "
            f"{verdict.share_off:.1%} of quantities differed by over {TOLERANCE} SD in the mean or "
            f"{TOLERANCE:.0%} in the SD."
        )
    else:
        kernel = fit.tree.attrs["kernel"]
        diverged = f", with {verdict.divergences or 'no'} divergent transitions"
        sentences.append(
            f"The posterior was sampled by {KERNELS[kernel]}, with "
            f"{verdict.chains} x {verdict.draws:,} draws after warm-up. The largest R-hat was "
            f"{verdict.r_hat:.3f} and the smallest effective sample size {verdict.ess:,.0f} "
            f"(Vehtari et al., 2021){diverged * (kernel in ('rotation', 'nuts'))}."
        )
    loo = ", and by leave-one-out cross-validation (Vehtari et al., 2017)" if left_out else ""
    sentences += [
        "" if verdict.trusted else "This fit did not pass its diagnostics.",
        f"Estimates are posterior means with {fit.interval * 100:g}% highest-density intervals.",
        f"The model was checked against {check.simulations} data sets simulated from the "
        f"posterior{loo}.",
        "Sensitivity to the priors was assessed by power scaling (Kallioinen et al., 2024)."
        * left_out,
    ]
    text = " ".join(filter(None, sentences))
    cited = [entry for citation, entry in REFERENCES.items() if citation in text]
    return Methods(text, sorted([*description.references, *cited]))
