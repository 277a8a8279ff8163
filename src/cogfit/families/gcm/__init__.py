"""The Generalized Context Model (Nosofsky 1986), and the prototype model that is its rival."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from cogfit.data import Data, require_kind
from cogfit.data.stimuli import dimensions
from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.families.distributions import Answers
from cogfit.families.gcm import results
from cogfit.families.gcm.dealing import deal_answers
from cogfit.families.gcm.design import NEVER, prepare_choices
from cogfit.families.gcm.recruitment import ChoiceRecruiter
from cogfit.model import Axis, Description, Distributions, Prepared, Scale, Values
from cogfit.model.family import Parameter
from cogfit.model.links import TINY, Chance, Groups, Linked, link_for
from cogfit.settings import flag, one_of, whole

if TYPE_CHECKING:
    from cogfit.plots.style import Plot
    from cogfit.results.fit import Fit

METRICS = {"city-block": 1, "euclidean": 2}
SIMILARITIES = {"exponential": 1, "gaussian": 2}
OPTIONAL = ("bias", "gamma", "r", "lapse")
TYPICAL_EXPONENT = (3.0, 1.25)
"""The median and the log SD of sensitivity times the typical distance, raised to its power."""
MOST_UNROLLED = 4
_FLAT = {"sensitivity": "Uniform(0, 5)"}


@dataclass(frozen=True, kw_only=True)
class GCM(Published):
    """Categorisation by summed similarity to exemplars. It also has the settings of ``Family``.

    Attributes:
        metric: ``"city-block"`` for separable dimensions, or ``"euclidean"`` for integral ones.
        similarity: ``"exponential"`` or ``"gaussian"``.
        free: Which to estimate of ``bias``, ``gamma``, ``r`` (in place of the metric) and
            ``lapse``. Participants share them unless they are in ``vary``.
        prototype: Put each category's mean in place of its exemplars.
        groups: The number of latent groups that differ in their typical attention.
        guessers: Add a latent group who answer at random.
        order_by: The dimension by whose attention the groups are named. By default the first.
    """

    metric: str = "city-block"
    similarity: str = "exponential"
    free: Sequence[str] = ()
    prototype: bool = False
    groups: int = 1
    guessers: bool = False
    order_by: str | None = None

    family = "GCM"
    presets: ClassVar = {
        "aggregate": {"pooling": "complete", "priors": _FLAT},
        "individual": {"pooling": "none", "priors": _FLAT},
        "two-groups": {"pooling": "none", "priors": _FLAT},
        "contaminants": {"pooling": "partial", "groups": 2, "guessers": True},
    }

    @classmethod
    def kind_of(cls, preset: str) -> Any:
        from cogfit.families.gcm.textbook import Contaminants, TwoGroups

        return {"two-groups": TwoGroups, "contaminants": Contaminants}.get(preset, GCM)

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("metric", self.metric, METRICS)
        one_of("similarity", self.similarity, SIMILARITIES)
        for name in ("prototype", "guessers"):
            flag(name, getattr(self, name))
        free = [one_of("free", name, OPTIONAL) for name in self.names("free", self.free)]
        if both := [name for name in free if self.is_fixed(name)]:
            raise InputError(f"{both[0]} is both free and fixed. Choose one.")
        free += [*(self.vary or ()), *self.regressions]
        self.tidy(
            free=tuple(name for name in OPTIONAL if name in free),
            groups=whole("groups", self.groups, 1, 6),
        )
        if self.mixed and self.pooling not in (None, "partial"):
            raise InputError("Latent groups and guessers need participants, and partial pooling.")
        if self.groups > 1 and not self.is_own("attention", True):
            raise InputError("Groups differ in attention, so it must be free and vary.")

    def settle(self, data: Data) -> Self:
        require_kind(data, "choices")
        names, model = dimensions(data.tables["stimuli"]), super().settle(data)
        if self.variant and (len(names) < 2 or (len(names) > 2 and type(self) is not GCM)):
            raise InputError(
                f"The preset {self.variant} needs stimuli with 2{' or more' * (type(self) is GCM)} "
                f"dimensions, and these have {len(names)}: {', '.join(names)}. Every numeric "
                "column but stimulus, category and frequency is taken for a dimension."
            )
        if self.order_by is not None:
            one_of("order_by", self.order_by, names)
        return replace(model, fix={**model.fix, "attention": 1.0}) if len(names) == 1 else model

    @property
    def mixed(self) -> bool:
        return self.groups > 1 or self.guessers

    @property
    def dtype(self) -> type:
        return np.float64 if self.pooling == "complete" else np.float32  # Sums can be huge.

    @property
    def power_of_gaps(self) -> float:
        """Minkowski's r, or where it is free, a typical value."""
        r = 1.5 if "r" in self.free else self.fix.get("r", METRICS[self.metric])
        return r if isinstance(r, int | float) and r > 0 else 1

    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        merged = self.pooling == "complete"
        if merged and self.formulas and not scaling:  # Centred over people, not over kinds of them.
            scaling = self.itemise(data).scaling
        return self._prepare(data, scaling, merged)

    def itemise(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        return self._prepare(data, scaling, False)

    def _prepare(self, data: Data, scaling: Mapping[str, Scale] | None, merged: bool) -> Prepared:
        require_kind(data, "choices")
        prepared, _ = prepare_choices(self, data, scaling or {}, merged=merged)
        names = prepared.axes["attention"].labels
        order = np.eye(len(names))[names.index(self.order_by or names[0])]
        return replace(prepared, constants={**prepared.constants, "order_by": order})

    def restore(
        self, data: Data, prepared: Prepared, outcomes: Values, rng: np.random.Generator
    ) -> Mapping[str, pd.DataFrame]:
        _, cells = prepare_choices(self, data, prepared.scaling, merged=False)
        return {**data.tables, "responses": deal_answers(data, cells, outcomes["answers"], rng)}

    def recruiter(self) -> ChoiceRecruiter:
        return ChoiceRecruiter(self)

    @property
    def memberships(self) -> Sequence[str]:
        return "group", "guessing"

    def group_names(self) -> list[str]:
        """In order of their attention to one dimension."""
        middle = [f"middle{n if self.groups > 3 else ''}" for n in range(1, self.groups - 1)]
        return ["low", *middle, "high"] if self.groups > 1 else ["attentive"]

    def group_axes(self, dimension: Axis) -> dict[str, Any]:
        """The axes of the quantities that latent groups add or change."""
        groups = Axis("latent_group", self.group_names())
        members = {"group": Axis("level", self.group_names() + ["guessing"] * self.guessers)}
        means = {"attention_mean": (groups, dimension), "group_rate": groups}
        return members | (means if self.groups > 1 else {})

    def parameters(self, given: Values) -> Mapping[str, Parameter]:
        power = SIMILARITIES[self.similarity]
        typical = math.log(TYPICAL_EXPONENT[0]) - power * jnp.log(given["typical_distance"])
        optional = {
            "bias": lambda: dist.Dirichlet(np.ones(len(given["categories"]))),
            "gamma": lambda: dist.LogNormal(0.0, 1.0),
            "r": lambda: dist.LogNormal(0.35, 0.4),
            "lapse": lambda: dist.Beta(1.0, 9.0),
        }
        return {
            "sensitivity": Parameter(dist.LogNormal(typical, TYPICAL_EXPONENT[1])),
            "attention": Parameter(dist.Dirichlet(np.ones(len(given["dimensions"])))),
            **{
                name: Parameter(prior(), varies=False, spread=0.3 if name == "r" else 1)
                for name, prior in optional.items()
                if name in self.free or self.is_fixed(name)
            },
        }

    def defaults(self, given: Values) -> dict[str, dist.Distribution]:
        found = super().defaults(given)
        if self.groups > 1:
            found["attention_mean"] = found["attention_mean"].expand([self.groups])
            found["group_rate"] = dist.Dirichlet(np.ones(self.groups))
        return found | ({"guessing_rate": dist.Beta(1.0, 1.0)} if self.guessers else {})

    def population_of(self, name: str, parameter: Parameter, given: Values) -> dist.Distribution:
        if name != "attention" or self.groups == 1:
            return super().population_of(name, parameter, given)
        centres = self.centre(name, given["attention_mean"], given)
        free = Groups(given["group_rate"], centres, given["attention_sd"])
        return Linked(free, link_for(parameter.prior))

    def population(self, given: Values) -> Distributions:
        guessing = {"guessing": Chance(given["guessing_rate"])} if self.guessers else {}
        return {**super().population(given), **guessing}

    def observe(self, given: Values, trial: Values) -> Distributions:
        given = {**given, **trial}
        r = given["r"] if "r" in self.free else self.power_of_gaps
        gaps = _power(jnp.abs(given["coordinates"][:, None, None] - given["exemplars"]), r)
        total = sum(weight * gap for weight, gap in zip(given["attention"], gaps, strict=True))
        exponent = given["sensitivity"] * _power(total, SIMILARITIES[self.similarity] / r)
        logits = _log_sum(given["log_frequency"] - exponent)
        if "gamma" in given:
            logits *= given["gamma"]
        if "bias" in given:
            logits += jnp.log(given["bias"])
        offered = given["log_frequency"][0] > NEVER / 2
        if "lapse" in given:
            chances = (1 - given["lapse"]) * jax.nn.softmax(logits)
            logits = jnp.log(chances + given["lapse"] * offered / offered.sum() + TINY)
        if self.guessers:
            logits = jnp.where((given["guessing"] > 0) & offered, 0, logits)
        return {"answers": Answers(logits, given["answers"].sum(), validate_args=False)}

    def derive_shared(self, given: Values) -> Values:
        """Labels may switch in sampling, so each draw's groups are put in order."""
        if self.groups == 1 or self.is_fixed("attention_mean"):
            return {}
        means, rates = given["attention_mean"], given["group_rate"]
        order = jnp.argsort(means @ given["order_by"])
        if self.is_fixed("group_rate"):  # Unequal rates tell the groups apart by themselves.
            return {"attention_mean": jnp.where(jnp.ptp(rates) < 1e-9, means[order], means)}
        return {"attention_mean": means[order], "group_rate": rates[order]}

    def derive_own(self, given: Values) -> Values:
        if not self.mixed:
            return {}
        shares = jnp.ones(1) if self.groups == 1 else jax.nn.softmax(self.group_terms(given))
        if not self.guessers:
            return {"group": shares}
        return {"group": jnp.append((1 - given["guessing"]) * shares, given["guessing"])}

    def group_terms(self, given: Values) -> jax.Array:
        """The log of each group's rate times its density of a participant's attention."""
        attention: Any = self.population(given)["attention"]
        return attention.free.parts(attention.link.inverse(given["attention"]))

    def rivals(self) -> Mapping[str, Self]:
        return {
            "exemplar": replace(self, prototype=False),
            "prototype": replace(self, prototype=True),
        }

    def describe(self) -> Description:
        return results.describe(self)

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        both = ("attention", "sensitivity")
        grouped = self.groups > 1 or self.variant == "two-groups"
        wanted = {
            plots.category_structure: True,
            plots.joint_posterior: not any(map(self.is_fixed, both)),
            plots.sensitivity_against_attention: all(self.is_own(name, True) for name in both),
            plots.attention_by_group: grouped,
            plots.memberships: grouped or self.guessers,
        }
        return [plot for plot, applies in wanted.items() if applies]

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        return {**results.prediction_tables(fit), **super().tables(fit)}

    def findings(self, fit: Fit) -> Sequence[str]:
        return [*results.findings(self, fit), *super().findings(fit)]


def _power(x: Any, exponent: Any) -> jax.Array:
    """For ``x`` of zero too, where the gradient of a root would be infinite."""
    if isinstance(exponent, int | float) and exponent in (0.5, 1, 2):
        return jnp.sqrt(x + TINY) if exponent == 0.5 else x ** int(exponent)
    return jnp.where(x > 0, jnp.exp(exponent * jnp.log(jnp.where(x > 0, x, 1))), 0)


def _log_sum(terms: jax.Array) -> jax.Array:
    """Over the exemplars of each category. Written out, a short sum fuses with the work before."""
    if len(terms) > MOST_UNROLLED:
        return jax.nn.logsumexp(terms, axis=0)
    top = jax.lax.stop_gradient(functools.reduce(jnp.maximum, terms))
    return terms[0] if len(terms) == 1 else top + jnp.log(sum(jnp.exp(x - top) for x in terms))
