"""Model recovery: on this design, does leave-one-out pick the model that made the data?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import cogfit
from cogfit.data import Data
from cogfit.errors import InputError
from cogfit.model import Model
from cogfit.progress import Progress
from cogfit.results.fit import Fit
from cogfit.results.tree import build_tree
from cogfit.settings import INTERVAL, one_of, whole
from cogfit.workflow.comparison import CLEAR, compare
from cogfit.workflow.refits import (
    MAX_REPLICATES,
    Replicated,
    brief_run,
    replicates_table,
    share_error,
)
from cogfit.workflow.runner import Checkpoint, Key, Record, Runner
from cogfit.workflow.simulation import replicate, shapes_of_replicates
from cogfit.workflow.study import Study
from cogfit.workflow.truth import SOURCES, Truth

if TYPE_CHECKING:
    from cogfit.engine.tiles import Shapes
    from cogfit.plots.style import Plot

ENOUGH = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(Replicated):
    """The tables ``summary``, ``confusion`` (the same shares as a matrix) and ``replicates``."""

    def findings(self) -> list[str]:
        right = self._tables["summary"].query("simulated_by == picked")
        sentences = [
            f"Data from {row.picked} are put down to it {row.share:.0%} of the time (standard "
            f"error {row.share_se:.0%}), and by a clear margin {row.clearly:.0%} of the time."
            for row in right.itertuples()
        ]
        verdict = (
            "This design tells the models apart."
            if right["share"].min() >= ENOUGH
            and (right["share"] - 2 * right["share_se"]).min() > 0.5
            else f"That is not surely {ENOUGH:.0%}: do not choose a model on this design alone."
        )
        return [*self.opening(), *sentences, verdict]

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [plots.confusion_matrix]


@dataclass(frozen=True)
class _Contest:
    truths: Sequence[Truth]
    shapes: Sequence[Shapes]

    def identity(self) -> object:
        return "models", [truth.identity() for truth in self.truths]

    def __call__(self, key: Key, rng: np.random.Generator) -> Record:
        maker = self.truths[key[0]]
        _, data = replicate(maker.study, maker, rng)
        fits, converged = {}, True
        for number, (truth, shapes) in enumerate(zip(self.truths, self.shapes, strict=True)):
            model, seed = truth.study.model, int(rng.integers(2**63))
            prepared = model.prepare(data, truth.study.prepared.scaling)
            run = brief_run(model, prepared, shapes, seed)
            tree = build_tree(model, data, prepared, run, seed, INTERVAL)
            fits[str(number)] = Fit(model, data, tree, run.table)
            converged &= run.verdict.trusted
        table = compare(fits, refits=0, progress=False).summary().tail(len(fits))
        gap, error = -table["difference"].iloc[1], table["difference_se"].iloc[1]
        return {
            "converged": converged,
            "picked": int(table["fit"].iloc[0]),
            "gap": gap,
            "se": error,
        }


def recover_models(
    subject: Fit | Model | Mapping[str, Fit | Model],
    data: Data | None = None,
    *,
    replicates: int = 100,
    truth: str | None = None,
    seed: int | None = None,
    scheduler: Any = None,
    checkpoint: Checkpoint = None,
    progress: bool | Progress = True,
) -> Confusion:
    """Simulate from each model in turn, fit them all, and count which predicts best.

    Args:
        subject: A GCM or its fit, for exemplar against prototype; or any rivals, by name.
        data: The design, with models in place of fits.
        replicates: For each model.
        truth: ``"draw"``, ``"mean"`` or ``"prior"``. By default a draw from each fit; a fit's rival
            is first fitted to the same data. For models it is the prior.

    The rest are as for ``recover``.
    """
    runner = Runner(seed, scheduler, checkpoint, progress)
    replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
    truth = truth and one_of("truth", truth, SOURCES)
    if isinstance(subject, Mapping):
        studies = {str(name): Study.of(rival, data) for name, rival in subject.items()}
    else:
        studies = _with_rivals(Study.of(subject, data), progress)
    if len(studies) < 2:
        raise InputError(
            "Only the GCM has a rival of its own. Give two or more fits to tell apart."
        )
    first, *others = (study.data.rows.drop(columns="cohort") for study in studies.values())
    if not all(first.equals(other) for other in others):
        raise InputError("These are fits of different data. Fit each rival to the same.")
    names, truths = np.array([*studies]), [Truth(study, truth) for study in studies.values()]
    keys = [(maker, index) for maker in range(len(names)) for index in range(replicates)]
    task = _Contest(truths, [shapes_of_replicates(truth) for truth in truths])
    records, seed = runner.run(task, keys)

    runs = replicates_table(records, [index + 1 for _, index in keys])
    runs.insert(0, "simulated_by", names.repeat(replicates))
    runs["picked"] = [names[r["picked"]] if "picked" in r else None for r in records]
    runs[["difference", "difference_se"]] = [
        [r.get(x, np.nan) for x in ("gap", "se")] for r in records
    ]
    clear = runs["difference"] > np.maximum(CLEAR[0] * runs["difference_se"], CLEAR[1])
    rows = []
    for maker, mine in runs.dropna(subset="picked").groupby("simulated_by", sort=False):
        for name in names:
            picked = mine["picked"] == name
            shares = picked.mean(), share_error(picked.mean(), len(mine))
            rows.append((maker, name, picked.sum(), *shares, (picked & clear[mine.index]).mean()))
    columns = ["simulated_by", "picked", "count", "share", "share_se", "clearly"]
    summary = pd.DataFrame(rows, columns=columns)
    matrix = summary.pivot_table("share", "simulated_by", "picked", sort=False)
    tables = {"summary": summary, "confusion": matrix.rename_axis(columns=None).reset_index()}
    heading = (
        f"{replicates} data sets from each of {', '.join(names)}, with the truth from {truths[0]}, "
        f"compared by leaving out trials. Seed {seed}."
    )
    return Confusion(tables | {"replicates": runs}, heading, all(t.trusted for t in truths))


def _with_rivals(study: Study, progress: bool | Progress) -> dict[str, Study]:
    def on_the_same_data(model: Model) -> Study:
        if study.fit is None:
            return Study.of(model, study.data)
        return Study.of(cogfit.fit(model, study.data, seed=study.fit.seed, progress=progress))

    rivals = study.model.rivals().items()
    return {name: study if x == study.model else on_the_same_data(x) for name, x in rivals}
