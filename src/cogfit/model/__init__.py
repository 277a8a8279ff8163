"""The family contract: all that an engine or a workflow step may know about a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from cogfit.display import html
from cogfit.errors import InputError

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

    from cogfit.data import Data
    from cogfit.data.log import Finding
    from cogfit.model.formulas import Design
    from cogfit.model.recruitment import Recruiter
    from cogfit.plots.style import Plot
    from cogfit.results.fit import Fit

type Values = Mapping[str, Any]
type Distributions = Mapping[str, Distribution]


class Scale(NamedTuple):
    """How a column was standardised: ``(value - centre) / spread``."""

    centre: float
    spread: float


class Axis(NamedTuple):
    """The name and the labels of a vector parameter's one axis."""

    name: str
    labels: Sequence[str]


@dataclass(frozen=True)
class Prepared:
    """Data as a model needs them.

    Attributes:
        participants: The columns ``cohort`` and ``participant``, a row for each participant.
        owner: For each trial, its row in ``participants``. Ascending.
        trials: Arrays whose first axis is the trial: predictors and outcomes.
        outcomes: Which of ``trials`` are observed. NaN drops a trial from that outcome only.
        covariates: Arrays whose first axis is the participant, such as age or their own design.
        constants: Arrays that hold for everybody.
        axes: The axis, or the axes, of each parameter or derived quantity that has any.
        scaling: The standardisation behind ``trials``, which a fit keeps.
        labels: What names each of a participant's trials, in the user's terms.
        tallies: The outcomes that count several like trials, with a column for each answer.
        left_out: By outcome, trials that a learner still sees but the likelihood does not count.
        eligible: By outcome, the trials on which it could have had a value, if not all.
        by: The levels that have shared parameters of their own, along the first axis of each.
        rows: Each trial's row in the data's table, if they are not in its order.
        designs: Each formula's matrix.
        notes: What was set aside or worked out on the way: sentences, or findings for the audit.
    """

    participants: pd.DataFrame
    owner: np.ndarray
    trials: Mapping[str, np.ndarray]
    outcomes: Sequence[str]
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)
    constants: Mapping[str, np.ndarray] = field(default_factory=dict)
    axes: Mapping[str, Any] = field(default_factory=dict)
    scaling: Mapping[str, Scale] = field(default_factory=dict)
    labels: pd.DataFrame | None = None
    tallies: Sequence[str] = ()
    left_out: Mapping[str, np.ndarray] = field(default_factory=dict)
    eligible: Mapping[str, np.ndarray] = field(default_factory=dict)
    by: Axis | None = None
    rows: np.ndarray | None = None
    designs: Mapping[str, Design] = field(default_factory=dict)
    notes: Sequence[str | Finding] = ()

    def axes_of(self, name: str, *, shared: bool = False) -> list[Axis]:
        """A quantity's named axes, in order."""
        found = self.axes.get(name, ())
        own = [found] if isinstance(found, Axis) else list(found)
        return [self.by, *own] if shared and self.by else own

    @property
    def as_given(self) -> Any:
        """The index that puts trials back in the order of the data's table."""
        return slice(None) if self.rows is None else self.rows.argsort()

    @property
    def level(self) -> np.ndarray:
        """Each participant's level of ``by``, or else empty text."""
        if self.by is None:
            return np.full(len(self.participants), "", object)
        return np.array(self.by.labels, object)[self.covariates["by_level"].argmax(axis=1)]

    def for_each(self, shared: np.ndarray) -> np.ndarray:
        """A shared number's values, with a last axis that gives each participant theirs."""
        return shared @ self.covariates["by_level"].T if self.by else shared[..., None]

    def observed(self, outcome: str) -> np.ndarray:
        """Which trials have a value of an outcome."""
        return ~np.isnan(self.trials[outcome]).reshape(len(self.owner), -1).any(axis=1)

    @property
    def sentences(self) -> list[str]:
        """The notes as text."""
        return [note if isinstance(note, str) else note.text for note in self.notes]

    def unscaled(self, name: str, values: np.ndarray | None = None) -> np.ndarray:
        """A column of ``trials``, or other values on its scale, in the data's own units."""
        centre, spread = self.scaling.get(name, (0, 1))
        return centre + spread * np.asarray(self.trials[name] if values is None else values, float)

    def keys(self) -> pd.DataFrame:
        """Each trial's cohort, participant and labels. Without labels, trials are numbered."""
        people = self.participants.iloc[self.owner].reset_index(drop=True)
        if self.labels is None:
            return people.assign(row=people.groupby(self.owner).cumcount() + 1)
        return people.join(self.labels.reset_index(drop=True))


class Description(NamedTuple):
    """A model in words, for the report."""

    title: str
    methods: str = ""
    """Sentences for a paper's methods section."""
    references: Sequence[str] = ()
    caveats: Sequence[str] = ()


@dataclass(frozen=True)
class Model(ABC):
    """A family of models. Subclasses are frozen dataclasses whose fields are JSON values.

    A family states three things: ``shared``, ``population`` and ``observe``. Each is written
    with JAX for one participant and one trial, and takes ``given``: a mapping of everything known
    at that point. That is the constants; then the shared parameters and the participant's
    covariates; then the participant's own parameters; then a learner's state.
    """

    @property
    def dtype(self) -> type:
        """The precision of ``observe`` and of stored draws.

        float32 is faster, and suits standardised data with few observations in each trial.
        """
        return np.float64

    @property
    def signature(self) -> str:
        """The settings that compiled code depends on. Models with one signature share that code."""
        return repr(self)

    def settle(self, data: Data) -> Self:
        """The same model, with every setting that was left to the data filled in."""
        return self

    @abstractmethod
    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        """Turn data into arrays, reusing ``scaling`` where it is given."""

    def itemise(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        """As ``prepare``, for a model that merges participants there: with each kept apart."""
        return self.prepare(data, scaling)

    def freeze(self, data: Data, prepared: Prepared) -> dict[str, Scale]:
        """The scaling, and all else that makes new participants comparable with these."""
        return dict(prepared.scaling)

    def admit(self, data: Data, scaling: Mapping[str, Scale]) -> tuple[Self, Data]:
        """The model and the data with which to score new participants. Refuses unlike data."""
        return self, data

    def recruiter(self) -> Recruiter:
        """What makes the designs of new studies, for planning."""
        raise InputError("Planning needs a model that is a cogfit.Family.")

    def plan(self, data: Data, rng: np.random.Generator) -> Data:
        """The design to simulate on, where an outcome can cut trials short."""
        return data

    def restore(
        self, data: Data, prepared: Prepared, outcomes: Values, rng: np.random.Generator
    ) -> Mapping[str, pd.DataFrame]:
        """The data's tables with simulated outcomes, which come in the shape of ``itemise``'s.

        By default, the table ``trials`` is taken to have a row for each prepared trial.
        """
        back = prepared.as_given
        columns = {name: prepared.unscaled(name, x)[back] for name, x in outcomes.items()}
        return {**data.tables, "trials": data.tables["trials"].assign(**columns)}

    def shared(self, given: Values) -> Distributions:
        """The parameters that participants share, with their priors."""
        return {}

    def population(self, given: Values) -> Distributions:
        """A participant's own parameters. Latent groups are a mixture, so they are summed out."""
        return {}

    def correlation(self, given: Values) -> Any:
        """The Cholesky factor of any correlations, in a population of ``Linked`` normals."""
        return None

    def localise(self, given: Values) -> Values:
        """Shared parameters as they hold for one participant, given their covariates."""
        return {}

    def combine(self, given: Values) -> Values:
        """Values for ``observe`` that are worked out once for each participant, not each trial."""
        return {}

    @abstractmethod
    def observe(self, given: Values, trial: Values) -> Distributions:
        """The distribution of each outcome on one trial. It may depend on earlier outcomes."""

    def start(self, given: Values) -> Values:
        """A learner's state before the first trial."""
        return {}

    def learn(self, given: Values, trial: Values) -> Values:
        """A learner's state after a trial. Without it, trials are independent.

        A missing outcome holds some valid value, and ``trial["NAME_observed"]`` is false.
        """
        return {}

    def derive_shared(self, given: Values) -> Values:
        """Functions of the shared parameters, to report beside them."""
        return {}

    def report_shared(self, given: Values) -> Values:
        """``derive_shared``, for all levels at once. It may relabel a parameter, under its name."""
        return OrderedDict(self.derive_shared(given))

    def derive_own(self, given: Values) -> Values:
        """Functions of a participant's parameters, to report beside them."""
        return {}

    @property
    def limits(self) -> Mapping[str, tuple[float, float]]:
        """The least and the most that an outcome can really be, in the data's units."""
        return {}

    @property
    def scores(self) -> Mapping[str, str | None]:
        """Own quantities to count participants by, against a shared one or (None) zero."""
        return {}

    @property
    def offsets(self) -> Sequence[str]:
        """The own parameters that absorb how a new cohort was measured."""
        return ()

    @property
    def blocks(self) -> Sequence[str]:
        """The labels of the runs of trials that stay together when trials are split in half."""
        return ()

    @property
    def memberships(self) -> Sequence[str]:
        """The own quantities that say which latent group a participant is in."""
        return ()

    def rivals(self) -> Mapping[str, Model]:
        """Itself and the models that it is usually set against, by name."""
        return {}

    def describe(self) -> Description:
        """The model in words."""
        return Description(type(self).__name__)

    def figures(self) -> Sequence[Plot]:
        """The family's own figures, each a function of a fit."""
        return []

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        """The family's own tables of results, by name."""
        return {}

    def findings(self, fit: Fit) -> Sequence[str]:
        """The main results, in sentences."""
        return []

    @property
    def fixed_names(self) -> Sequence[str]:
        """The constants that stand in for parameters."""
        return ()

    @property
    def unpooled(self) -> bool:
        """Whether ``population`` is only a prior, and says nothing of how participants differ."""
        return False

    @property
    def mixed(self) -> bool:
        """Whether participants belong to latent groups, which gradients cannot cross."""
        return False

    @property
    def learns(self) -> bool:
        """Whether a participant's trials depend on each other."""
        return type(self).learn is not Model.learn

    def _repr_html_(self) -> str:
        rows = [(name, "" if x in (None, (), {}) else str(x)) for name, x in asdict(self).items()]
        return html([str(self), pd.DataFrame(rows, columns=["setting", "value"])])


def check_model(model: object) -> None:
    """Refuse what is not a model."""
    if not isinstance(model, Model):
        raise InputError("The first argument must be a model, such as GCM().")
