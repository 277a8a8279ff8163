"""The Generalized Context Model (Nosofsky 1986): city-block distance, exponential similarity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from cogfit.data import Data, require_kind
from cogfit.data.choices import categories, count_answers, deal_answers, dimensions
from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.families.distributions import Answers
from cogfit.families.gcm_results import describe_fit, prediction_tables
from cogfit.model import Axis, Description, Distributions, Prepared, Scale, Values

if TYPE_CHECKING:
    from cogfit.plots.style import Plot
    from cogfit.result import Fit

MAX_SENSITIVITY = 5.0
MAX_DIMENSIONS = 16
MAX_COMPARISONS = 10**8
"""Of a stimulus with an exemplar on a dimension, over all participants: about 3 GB a gradient."""
STRUCTURES = {
    "aggregate": "All participants had the same sensitivity and attention.",
    "individual": "Each participant had their own sensitivity and attention.",
    "two-groups": "Each participant had their own sensitivity and attention, and belonged with "
    "equal prior probability to a group that attends more to the first dimension or to the second.",
}
REFERENCES = (
    "Lee, M. D., & Wagenmakers, E.-J. (2014). Bayesian cognitive modeling: A practical course. "
    "Cambridge University Press.",
    "Nosofsky, R. M. (1986). Attention, similarity, and the identification-categorization "
    "relationship. Journal of Experimental Psychology: General, 115(1), 39-57.",
)


@dataclass(frozen=True)
class GCM(Published):
    """Categorisation by summed similarity to exemplars. Make one with ``GCM.preset(name)``."""

    presets = ("aggregate", "individual", "two-groups")

    @property
    def pooled(self) -> bool:
        """Whether everybody has the same parameters."""
        return self.variant == "aggregate"

    @property
    def dtype(self) -> type:
        return np.float64 if self.pooled else np.float32  # Pooled counts can be huge.

    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        return self._prepare(data, merged=self.pooled)

    def itemise(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        return self._prepare(data, merged=False)

    def restore(
        self, data: Data, prepared: Prepared, outcomes: Values, rng: np.random.Generator
    ) -> Mapping[str, pd.DataFrame]:
        return {**data.tables, "responses": deal_answers(data, outcomes["answers"], rng)}

    def _prepare(self, data: Data, *, merged: bool) -> Prepared:
        require_kind(data, "choices")
        stimuli = data.tables["stimuli"]
        names, labels = dimensions(stimuli), categories(stimuli)
        people, cells, counts = count_answers(data, pooled=merged)
        self._check(people, len(cells), stimuli)

        # Exemplars by category, the smaller categories padded with some that are never seen.
        trained = stimuli[stimuli["category"] != ""]
        place = pd.Index(labels).get_indexer(trained["category"])
        rank = trained.groupby("category").cumcount().to_numpy()
        exemplars = np.zeros((len(names), rank.max() + 1, len(labels)))
        exemplars[:, rank, place] = trained[names].to_numpy().T
        log_frequency = np.full(exemplars.shape[1:], -np.inf)
        log_frequency[rank, place] = np.log(trained["frequency"])

        dimension = Axis("dimension", names)
        return Prepared(
            people,
            cells["owner"].to_numpy(),
            trials={"coordinates": stimuli[names].to_numpy()[cells["stimulus"]], "answers": counts},
            outcomes=["answers"],
            constants={"exemplars": exemplars, "log_frequency": log_frequency},
            axes={
                "attention": dimension,
                "coordinates": dimension,
                "answers": Axis("category", labels),
                "group": Axis("level", ["low", "high"]),
            },
            labels=stimuli[["stimulus"]].iloc[cells["stimulus"]],
            tallies=["answers"],
        )

    def _check(self, people: pd.DataFrame, cells: int, stimuli: pd.DataFrame) -> None:
        names = dimensions(stimuli)
        most = 2 if self.variant == "two-groups" else MAX_DIMENSIONS
        if not 2 <= len(names) <= most:
            allowed = "2" if most == 2 else f"2 to {most}"
            raise InputError(
                f"The preset {self.variant} needs stimuli with {allowed} dimensions, and these "
                f"have {len(names)}: {', '.join(names)}. Every numeric column but stimulus, "
                "category and frequency is taken for a dimension."
            )
        if not self.pooled and (people["participant"] == "").all():
            raise InputError(
                f"The preset {self.variant} fits each person, but the responses have no column "
                "named participant. Add one, or use the preset aggregate."
            )
        comparisons = cells * len(names) * int((stimuli["category"] != "").sum())
        if comparisons > MAX_COMPARISONS:
            raise InputError(
                f"This design needs {comparisons:,} comparisons of a stimulus with an exemplar, "
                f"and the limit is {MAX_COMPARISONS:,}. Fit fewer participants or stimuli at once."
            )

    def priors(self, given: Values) -> Distributions:
        return _flat(given) if self.pooled else {}

    def population(self, given: Values) -> Distributions:
        # Summed over two equally likely groups, U(0, 1/2) and U(1/2, 1) are the same flat prior.
        return {} if self.pooled else _flat(given)

    def observe(self, given: Values, trial: Values) -> Distributions:
        gaps = jnp.abs(trial["coordinates"][:, None, None] - given["exemplars"])
        distance = sum(weight * gap for weight, gap in zip(given["attention"], gaps, strict=True))
        log_similarity = given["log_frequency"] - given["sensitivity"] * distance
        evidence = jax.nn.logsumexp(log_similarity, axis=0)
        return {"answers": Answers(evidence, trial["answers"].sum(), validate_args=False)}

    def derive_own(self, given: Values) -> Values:
        if self.variant != "two-groups":
            return {}
        high = given["attention"][0] > 0.5
        return {"group": jnp.stack([~high, high])}

    def describe(self) -> Description:
        return Description(
            "Generalized Context Model",
            "Responses were modelled by the Generalized Context Model (Nosofsky, 1986), with "
            "city-block distance, exponential similarity and no response bias, under the uniform "
            f"priors of Lee and Wagenmakers (2014). {STRUCTURES[str(self.variant)]}",
            REFERENCES,
        )

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        everybody = [plots.category_structure, plots.joint_posterior]
        each = [] if self.pooled else [plots.sensitivity_against_attention]
        groups = [plots.attention_by_group, plots.memberships]
        return everybody + each + (groups if self.variant == "two-groups" else [])

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        return prediction_tables(fit)

    def findings(self, fit: Fit) -> Sequence[str]:
        return describe_fit(fit, MAX_SENSITIVITY)


def _flat(given: Values) -> Distributions:
    return {
        "sensitivity": dist.Uniform(0, MAX_SENSITIVITY),
        "attention": dist.Dirichlet(jnp.ones(len(given["exemplars"]))),
    }
