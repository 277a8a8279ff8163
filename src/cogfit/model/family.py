"""The public base of a model: state its parameters and one trial, and pooling follows."""

from __future__ import annotations

from abc import abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from cogfit.data import Data
from cogfit.data.trials import numeric_columns
from cogfit.errors import InputError
from cogfit.model import Axis, Distributions, Model, Prepared, Scale, Values, prior_text
from cogfit.model.elements import fixed_values
from cogfit.model.formulas import Formula, freeze_levels
from cogfit.model.links import Linked, link_for
from cogfit.model.people import People, find_people
from cogfit.model.recruitment import Recruiter
from cogfit.results.contrasts import contrast_table, describe_contrasts
from cogfit.settings import one_of
from cogfit.words import base_name

if TYPE_CHECKING:
    from cogfit.results.fit import Fit

POOLINGS = ("partial", "complete", "none")


class Parameter(NamedTuple):
    """One of a family's parameters.

    Attributes:
        prior: Of its value; or, where participants differ, of the typical one. Its range sets the
            scale on which they are normal: as it is, log, logit or log-ratio.
        varies: Whether participants differ in it by default.
        spread: On that scale, the size of the priors of its SD and of a formula's effects.
    """

    prior: dist.Distribution
    varies: bool = True
    spread: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Family(Model):
    """Subclass it with ``parameters`` and ``observe``, and for a learner ``start`` and ``learn``.

    Attributes:
        pooling: ``"partial"``, the default where there are participants; ``"complete"``, one value
            for all; or ``"none"``, each alone under the prior.
        vary: The parameters in which participants differ, in place of the family's choice.
        formulas: Such as ``["curiosity ~ age + sex"]``.
        by: A column, each of whose levels gets parameters of its own.
        priors: Replacements by name, such as ``{"curiosity_sd": "HalfNormal(0.5)"}``.
        fix: Values by name, for parameters that are not to be estimated.
    """

    pooling: str | None = None
    vary: Sequence[str] | None = None
    formulas: Sequence[str] = ()
    by: str | None = None
    priors: Mapping[str, Any] = field(default_factory=dict, hash=False)
    fix: Mapping[str, Any] = field(default_factory=dict, hash=False)

    observed: ClassVar[Sequence[str]] = ()
    """The columns that ``observe`` gives distributions for."""
    inputs: ClassVar[Sequence[str]] = ()
    """The other columns that a trial needs."""

    @abstractmethod
    def parameters(self, given: Values) -> Mapping[str, Parameter]:
        """Every parameter of ``observe``, by name. ``given`` holds the constants."""

    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        """By default, take the columns ``observed`` and ``inputs`` from ``read_trials``."""
        columns = numeric_columns(data, self.observed, self.inputs)
        people = self.people(data.tables["trials"], scaling or {})
        return self.assemble(people, columns, self.observed)

    def __post_init__(self) -> None:
        if self.pooling is not None:
            one_of("pooling", self.pooling, POOLINGS)
        for name in ("priors", "fix"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must map names to values, as in {{'gamma': ...}}.")
        if not isinstance(self.by, str | None):
            raise InputError(f"by is {self.by!r}. Name one column.")
        written = (
            prior_text.write(p) if hasattr(p, "log_prob") else str(p) for p in self.priors.values()
        )
        self.tidy(
            vary=None if self.vary is None else self.names("vary", self.vary),
            formulas=self.names("formulas", self.formulas, separator=";"),
            priors=dict(zip(self.priors, written, strict=True)),
            fix={name: np.asarray(value).tolist() for name, value in self.fix.items()},
        )
        for name, text in self.priors.items():
            prior_text.parse(name, text)
        if len(self.regressions) < len(self.formulas):
            raise InputError("Two formulas are for the same parameter. Join their terms with +.")
        used = {column.casefold() for f in self.regressions.values() for column in f.columns}
        if self.by and self.by.casefold() in used:
            raise InputError(f"by fits each level of {self.by} apart. Leave it out of the formula.")
        if quoted := [n for n, x in self.fix.items() if isinstance(x, str) and x != "equal"]:
            raise InputError(f"fix gives text for {quoted[0]}. Give a number, without quotes.")
        if self.formulas and self.pooling == "none":
            raise InputError("A formula needs participants to share its effects. Pool them.")

    def tidy(self, **settings: Any) -> None:
        """Put settings in their one stored form. Only for ``__post_init__``."""
        for name, value in settings.items():
            object.__setattr__(self, name, value)

    @staticmethod
    def names(setting: str, value: Any, separator: str = ",") -> tuple[str, ...]:
        """A setting that lists words, given as a list or as one text."""
        parts = value.split(separator) if isinstance(value, str) else value
        if not isinstance(parts, Iterable) or not all(isinstance(x, str) for x in parts):
            raise InputError(f"{setting} is {value!r}. Give a list of texts.")
        return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))

    @property
    def regressions(self) -> dict[str, Formula]:
        """The formulas, by parameter."""
        return {f.parameter: f for f in map(Formula.parse, self.formulas)}

    def settle(self, data: Data) -> Self:
        table = data.rows if isinstance(data, Data) else pd.DataFrame()
        people = len(table.filter(["cohort", "participant"]).drop_duplicates())
        unnamed = people and (table["participant"] == "").all()
        usual = "partial" if people > 1 and not unnamed else "complete"
        model = replace(self, pooling=self.pooling or usual)
        if model.pooling != "complete" and unnamed:
            raise InputError(
                f"{self} fits each person, but the data have no column named participant. Add one, "
                "or pool completely (--pooling complete, or the GCM's preset aggregate)."
            )
        return model

    def freeze(self, data: Data, prepared: Prepared) -> dict[str, Scale]:
        levels = {"cohort": prepared.participants["cohort"].unique().tolist()}
        for design in prepared.designs.values():
            levels |= design.levels
        levels |= {self.by: prepared.by.labels} if self.by and prepared.by else {}
        return dict(ChainMap(*map(freeze_levels, levels, levels.values()), dict(prepared.scaling)))

    def recruiter(self) -> Recruiter:
        return Recruiter(self)

    def people(
        self, table: pd.DataFrame, scaling: Mapping[str, Scale], *, merged: bool = False
    ) -> People:
        """Who owns each row, with their level of ``by`` and their rows of each formula."""
        pooled = self.pooling == "complete"
        return find_people(table, self.by, self.regressions.values(), scaling, pooled, merged)

    def assemble(
        self, people: People, trials: Mapping[str, Any], outcomes: Sequence[str], **more: Any
    ) -> Prepared:
        """Join ``people`` to arrays in the order of their rows. ``more`` is for ``Prepared``."""
        order = np.argsort(people.owner, kind="stable")
        axes = more.pop("axes", {})
        for name, design in people.designs.items():
            terms = Axis(f"{name}_term", design.terms)
            axes[f"{name}_effect"] = (terms, axes[name]) if name in axes else terms
        axes = {f"{name}_mean": axis for name, axis in axes.items()} | axes
        if (labels := more.pop("labels", None)) is not None:
            more["labels"] = labels.iloc[order]
        constants = more.pop("constants", {}) | people.constants
        prepared = Prepared(
            people.table,
            people.owner[order],
            {name: np.asarray(values)[order] for name, values in trials.items()},
            outcomes,
            covariates=more.pop("covariates", {}) | people.covariates,
            constants=constants | fixed_values(self.fix, axes),
            axes=axes,
            scaling=people.scaling,
            by=people.by,
            rows=order,
            designs=people.designs,
            eligible={name: x[order] for name, x in more.pop("eligible", {}).items()},
            **more,
        )
        if self.chosen():
            with jax.enable_x64(True):
                self._check_names(prepared.constants)
        return prepared

    def chosen(self) -> bool:
        """Whether the user has named any parameter in a setting."""
        return bool(self.priors or self.fix or self.vary or self.formulas)

    def _check_names(self, constants: Values) -> None:
        parameters, own = self.parameters(constants), self.varying(constants)
        defaults = self.defaults(constants)
        if self.pooling == "none":
            defaults |= {name: parameter.prior for name, parameter in own.items()}
        fixable = {name: parameter.prior for name, parameter in parameters.items()} | defaults
        fixed = self.fixed_names
        for setting, names, known in [
            ("fix", fixed, [*fixable]),
            ("priors", self.priors, [name for name in defaults if name not in fixed]),
            ("vary", self.vary or (), [name for name in parameters if name not in fixed]),
            ("a formula", self.regressions, [name for name in parameters if name not in fixed]),
        ]:
            if unknown := sorted({*names} - {*known}):
                raise InputError(
                    f"There is no {unknown[0]} for {setting} in this model. There are "
                    f"{', '.join(known)}."
                )
        for name, text in self.priors.items():
            prior_text.check_range(name, text, defaults[name])
        for name in fixed:
            value, prior = constants[name], fixable[name]
            if value.shape != prior.shape() or not np.all(prior.support(value)):
                raise InputError(
                    f"{name} cannot be fixed at {prior_text.numbers(value)}. It needs the shape "
                    f"{prior.shape()}, and values that its prior allows: {prior_text.write(prior)}."
                )
        if not self.shared(constants) and not own:
            raise InputError("Every parameter is fixed, so there is nothing to fit. Free one.")

    def varying(self, given: Values) -> dict[str, Parameter]:
        """The parameters that are each participant's own."""
        return {n: p for n, p in self.parameters(given).items() if self.is_own(n, p.varies)}

    def is_own(self, name: str, by_default: bool) -> bool:
        """Whether participants differ in a parameter."""
        chosen = name in self.regressions or (
            name in self.vary if self.vary is not None else by_default
        )
        return chosen and self.pooling != "complete" and not self.is_fixed(name)

    def is_fixed(self, name: str) -> bool:
        return name in self.fixed_names

    @property
    def fixed_names(self) -> Sequence[str]:
        return [*dict.fromkeys(map(base_name, self.fix))]

    @property
    def unpooled(self) -> bool:
        return self.pooling == "none"

    def defaults(self, given: Values) -> dict[str, dist.Distribution]:
        """The shared parameters' priors, before ``priors``, ``fix`` and ``by`` have their say."""
        found, own = {}, self.varying(given)
        for name, (prior, _, spread) in self.parameters(given).items():
            if self.is_fixed(name) or (name in own and self.pooling == "none"):
                continue
            found[f"{name}_mean" if name in own else name] = prior
            if name in own:
                found[f"{name}_sd"] = dist.HalfNormal(spread)
            if name in self.regressions:
                parts = prior.event_shape
                effect = dist.ZeroSumNormal(spread, parts) if parts else dist.Normal(0, spread)
                terms = len(given[f"{name}_terms"])
                found[f"{name}_effect"] = effect.expand((terms, *prior.batch_shape))
        return found

    def stated(self, name: str, default: dist.Distribution) -> dist.Distribution:
        """The user's prior for a parameter, or else the default."""
        return (
            prior_text.build(name, self.priors[name], default) if name in self.priors else default
        )

    def shared(self, given: Values) -> Distributions:
        defaults = self.defaults(given).items()
        found = {name: self.stated(name, d) for name, d in defaults if not self.is_fixed(name)}
        if not self.by:
            return found
        return {n: d.expand((len(given["by_levels"]), *d.batch_shape)) for n, d in found.items()}

    def localise(self, given: Values) -> Values:
        mine = {}
        if self.by:
            names = [name for name in self.shared(given) if name in given]
            mine = {name: jnp.tensordot(given["by_level"], given[name], 1) for name in names}
        if self.pooling == "complete":
            given = {**given, **mine}
            for name in self.regressions:
                link = link_for(self.parameters(given)[name].prior)
                mine[name] = link.forward(self.centre(name, given[name], given))
        return mine

    def centre(self, name: str, typical: Any, given: Values) -> jax.Array:
        """What a participant's covariates predict of a parameter, on its unconstrained scale."""
        prior = self.parameters(given)[name].prior
        link = link_for(prior)
        if name not in self.regressions:
            return link.inverse(typical)
        shift = jnp.tensordot(given[f"{name}_design"], given[f"{name}_effect"], 1)
        return link.inverse(typical) + (
            link.inverse(jnp.exp(shift)) if prior.event_shape else shift
        )

    def population(self, given: Values) -> Distributions:
        return {n: self.population_of(n, p, given) for n, p in self.varying(given).items()}

    def population_of(self, name: str, parameter: Parameter, given: Values) -> dist.Distribution:
        """The distribution of one parameter across participants."""
        if self.pooling == "none":
            return self.stated(name, parameter.prior)
        centre = self.centre(name, given[f"{name}_mean"], given)
        normal = dist.Normal(centre, given[f"{name}_sd"], validate_args=False)
        return Linked(normal, link_for(parameter.prior))

    def report_shared(self, given: Values) -> Values:
        if not self.by:
            return super().report_shared(given)
        each = {name: given[name] for name in self.shared(given)}
        return jax.vmap(lambda level: Model.report_shared(self, {**given, **level}))(each)

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        return {"contrasts": contrast_table(fit)} if self.formulas else {}

    def findings(self, fit: Fit) -> Sequence[str]:
        return describe_contrasts(fit) if self.formulas else []

    def structure(self) -> str:
        """How participants were pooled, in sentences for a methods section."""
        sentences = [
            {
                "complete": "All participants had the same parameters (complete pooling).",
                "none": "Each participant's own parameters were estimated alone (no pooling).",
            }.get(
                str(self.pooling),
                "Each participant's own parameters were drawn from a population distribution "
                "(partial pooling).",
            )
        ]
        if self.formulas:
            sentences.append(f"Covariates entered as {'; '.join(self.formulas)}.")
        if self.by:
            sentences.append(f"Each level of {self.by} had separate parameters.")
        return " ".join(sentences)

    def __str__(self) -> str:
        return type(self).__name__
