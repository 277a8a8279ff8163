"""How well a score ranks individuals: the squared correlation of its estimates with the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogfit.data import IDS
from cogfit.data.labels import one_spelling
from cogfit.engine.diagnostics import correlation, hdi
from cogfit.model import Model, Prepared
from cogfit.model.formulas import levels_of
from cogfit.step import UNTRUSTED, StepResult
from cogfit.words import spoken
from cogfit.workflow.individuals import Quantity, beyond, covariates_of, quantities

if TYPE_CHECKING:
    from cogfit.plots.style import Plot
    from cogfit.results.fit import Fit

ENOUGH = 0.7
"""Below this, a score is called too noisy to rank individuals."""
NOTHING = 0.05
"""Below this, participants may not differ at all, and no number of trials can be promised."""
LEAST_PEOPLE = 5
DRAWS = 1000
MODEL = ["reliability", "lower", "upper", "trials", "trials_needed"]
MOST_SENTENCES = 12


@dataclass(frozen=True, eq=False, repr=False)
class Reliability(StepResult):
    """``summary()`` has a row for each of the participants' quantities."""

    scores: Sequence[str]
    """Those that the sentences are about."""
    interval: float
    sessions: Sequence[str]
    """The two that test-retest compares, if there are two."""
    adjusted: bool
    """Whether there are formulas."""
    fit_trusted: bool

    def sentences(self, *, only_noisy: bool = False) -> list[str]:
        """One for each score."""
        table = self._tables["summary"]
        rows = table[table["parameter"].isin(self.scores)] if self.scores else table
        rows = rows[rows["reliability"].round(2) < ENOUGH] if only_noisy else rows
        sentences = [_sentence(row) for _, row in rows.head(MOST_SENTENCES).iterrows()]
        among = "Under a formula, reliability is among participants with the same covariates."
        return sentences + [among] * bool(sentences and self.adjusted)

    def findings(self) -> list[str]:
        if not (sentences := self.sentences()):
            return [
                f"Reliability needs at least {LEAST_PEOPLE} participants with their own values."
            ]
        if self.sessions:
            sentences.append(
                f"Test-retest compares the sessions {' and '.join(self.sessions)}. It is that of "
                "one session's trials, and falls if participants really change."
            )
        return sentences + [UNTRUSTED] * (not self.fit_trusted)

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.reliabilities] if len(self._tables["summary"]) else []


def _sentence(row: pd.Series) -> str:
    name = spoken(row["parameter"]) + (f" in {row['level']}" if row["level"] else "")
    others = {"split-half": row.get("split_half"), "test-retest": row.get("test_retest")}
    also = ", ".join(f"{kind} {x:z.2f}" for kind, x in others.items() if pd.notna(x))
    text = f"Reliability of {name}: {row['reliability']:.2f}" + (f" ({also})" if also else "")
    doubt = ""
    if row.get("split_half_upper", 1) < min(row["lower"], ENOUGH):
        doubt = " Split-half is clearly lower, so the model may overstate it."
    if round(row["reliability"], 2) >= ENOUGH:
        return f"{text}, which is enough to rank individuals.{doubt}"
    remedy = (
        f"About {row['trials_needed']:,.0f} trials each, in place of {row['trials']:,.0f}, would "
        f"bring it to {ENOUGH}."
        if pd.notna(row["trials_needed"])
        else "They may hardly differ in it, and then no number of trials would do."
    )
    return f"{text}, which is too noisy to rank individuals. {remedy}{doubt}"


def reliability(fit: Fit) -> Reliability:
    """For every quantity of the participants: from the model, split-half, and test-retest."""
    from cogfit.results.fit import check_fit

    check_fit(fit)
    return fit.reliability


def from_the_model(fit: Fit) -> Reliability:
    """Without split-half and test-retest, which take more sampling."""
    return _result(fit, _quantities(fit), {}, ())


def in_full(fit: Fit) -> Reliability:
    """Each half or session is scored alone, with the fit's shared parameters."""
    from cogfit.workflow.norms import frozen
    from cogfit.workflow.scoring import admitted, quick_means
    from cogfit.workflow.study import Study

    if not (found := _quantities(fit)):
        return _result(fit, found, {}, ())
    against, prepared, rng = frozen(Study.of(fit)), fit.itemised, np.random.default_rng(fit.seed)
    halves = _halves(fit.model, prepared, rng)
    seeds = count(fit.seed)  # With one seed, Monte Carlo errors would agree, and look reliable.
    means = np.array([quick_means(against, fit.model, half, next(seeds)) for half in halves])
    both = np.all([trials_of(half) > 0 for half in halves], axis=0)
    pairs = {
        "split_half": [
            _pair(fit.model, prepared, q, means[:, q.row], q.people[both[q.people]]) for q in found
        ]
    }

    rows = fit.data.rows
    labels = one_spelling(rows["session"]) if "session" in rows else pd.Series([""])
    sessions = [name for name in levels_of(labels) if name]
    if len(sessions) < 2:
        return _result(fit, found, pairs, ())
    tables, parts = [], []
    across = prepared.by is not None and prepared.by.labels[0] in sessions
    for session in sessions[:2]:
        data = fit.data.with_rows(rows[labels == session].reset_index(drop=True))
        model, part = admitted(against, data)
        keys = part.participants[IDS].assign(level="" if across else part.level)
        values = np.c_[quick_means(against, model, part, next(seeds)).T, np.arange(len(keys))]
        parts.append(part)
        tables.append(pd.DataFrame(values, pd.MultiIndex.from_frame(keys)))
    first, second = tables[0].align(tables[1], join="inner", axis=0)
    levels = first.index.get_level_values("level")
    rows, both = first.iloc[:, -1].to_numpy(int), np.zeros((2, *tables[0].T.shape))
    both[..., rows] = first.T, second.T
    pairs["test_retest"] = [
        _pair(fit.model, parts[0], q, both[:, q.row], rows[(levels == q.level) | across])
        for q in found
    ]
    return _result(fit, found, pairs, sessions[:2] if len(first) >= LEAST_PEOPLE else ())


def _pair(
    model: Model, prepared: Prepared, quantity: Quantity, estimates: np.ndarray, people: np.ndarray
) -> np.ndarray:
    """Two estimates for some people, less what covariates predict, on which both would agree."""
    pair, terms = estimates[:, people], covariates_of(model, prepared, quantity.name)[people]
    return beyond(pair, terms) if len(people) else pair


def _quantities(fit: Fit) -> list[Quantity]:
    posterior = fit.tree["posterior"].to_dataset()
    return list(quantities(fit.model, fit.itemised, posterior, DRAWS, LEAST_PEOPLE))


def trials_of(prepared: Prepared) -> np.ndarray:
    """How many of each participant's trials count."""
    if prepared.tallies:
        counts = np.nansum(prepared.trials[prepared.tallies[0]], axis=1)
    else:
        masks = [
            prepared.observed(n) & ~prepared.left_out.get(n, np.False_) for n in prepared.outcomes
        ]
        counts = np.any(masks, axis=0)
    return np.bincount(prepared.owner, counts, len(prepared.participants))


def _halves(model: Model, prepared: Prepared, rng: np.random.Generator) -> list[Prepared]:
    """Alternate ``blocks`` of each participant's trials; or for tallies, a random half of each."""
    if prepared.tallies:
        (name,) = prepared.tallies
        counts = np.nan_to_num(prepared.trials[name]).astype(int)
        left, half = counts.sum(axis=1), np.zeros_like(counts)
        wanted = (left + rng.integers(2, size=len(left))) // 2
        for k, column in enumerate(counts.T):
            half[:, k] = rng.hypergeometric(column, left := left - column, wanted)
            wanted -= half[:, k]
        return [
            replace(prepared, trials={**prepared.trials, name: 1.0 * x})
            for x in (half, counts - half)
        ]
    block = np.arange(len(prepared.owner))
    if model.blocks:
        block = (
            prepared.keys().groupby([prepared.owner, *model.blocks], sort=False).ngroup().to_numpy()
        )
    return [
        replace(prepared, left_out=dict.fromkeys(prepared.outcomes, block % 2 == side))
        for side in (0, 1)
    ]


def _result(
    fit: Fit, found: list[Quantity], pairs: dict[str, list[np.ndarray]], sessions: Sequence[str]
) -> Reliability:
    trials, rows = trials_of(fit.itemised), []
    for q in found:
        terms = covariates_of(fit.model, fit.itemised, q.name)[q.people]
        draws, means = beyond(q.draws, terms), beyond(q.means, terms)
        each = np.square(correlation(draws, means))
        value = np.mean(draws * means) ** 2 / max(np.mean(draws**2) * np.mean(means**2), 1e-300)
        (lower,), (upper,) = hdi(np.sort(each)[None], fit.interval)
        # Spearman and Brown's formula, to two digits.
        needed = trials[q.people].mean() * ENOUGH / (1 - ENOUGH) * (1 - value) / max(value, NOTHING)
        needed = float(f"{needed:.2g}") if NOTHING < round(value, 2) < ENOUGH else np.nan
        rows.append((q.name, q.level, value, lower, upper, trials[q.people].mean(), needed))
    table = pd.DataFrame(rows, columns=["parameter", "level", *MODEL])
    for name, estimates in pairs.items():
        ends = np.array([_correlation(x, fit.interval) for x in estimates])
        # Each half has half the trials.
        ends = (
            np.fmax(2 * ends / (1 + ends), -1, where=~np.isnan(ends), out=ends)
            if name == "split_half"
            else ends
        )
        table[[name, f"{name}_lower", f"{name}_upper"]] = ends
    scores = [name for name in fit.model.scores if name in table["parameter"].to_numpy()]
    return Reliability(
        {"summary": table},
        scores,
        fit.interval,
        sessions,
        bool(fit.itemised.designs),
        fit.verdict.trusted,
    )


def _correlation(pair: np.ndarray, interval: float) -> np.ndarray:
    """Pearson's, with Fisher's interval."""
    if (people := pair.shape[1]) < LEAST_PEOPLE:
        return np.full(3, np.nan)
    middle = np.arctanh(np.clip(correlation(*pair), -0.999999, 0.999999))
    return np.tanh(middle + np.array([0, -1, 1]) * ndtri(0.5 + interval / 2) / np.sqrt(people - 3))
