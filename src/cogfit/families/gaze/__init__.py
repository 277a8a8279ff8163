"""The infant gaze model: that of Poli et al. (2024), with its known faults mended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from cogfit.data import Data, require_kind
from cogfit.data.sequences import MEASURES, OUTCOMES, SEQUENCE, count_locations, find_risk_start
from cogfit.errors import InputError
from cogfit.families import Published
from cogfit.families.distributions import DEGREES, CutStudent, Hazard, Student
from cogfit.families.gaze import admission, results
from cogfit.families.gaze.arrays import SHORT, prepare_default
from cogfit.families.gaze.design import BENDS, run_on
from cogfit.families.gaze.frozen import Frozen, frozen_in
from cogfit.families.gaze.recruitment import InfantRecruiter
from cogfit.model import Description, Distributions, Prepared, Scale, Values
from cogfit.model.family import Parameter
from cogfit.model.links import Correlations, root_of
from cogfit.settings import between, flag, one_of, whole

if TYPE_CHECKING:
    from cogfit.plots.style import Plot
    from cogfit.results.fit import Fit


class Slope(NamedTuple):
    """A term of a regression. Its ``sign`` makes more of a score mean more of what it names."""

    outcome: str
    predictor: str
    sign: int = 1
    varies: bool = False


SLOPES = {
    "curiosity": Slope("looking_time", "information_gain", varies=True),
    "looking_time_trial": Slope("looking_time", "trial"),
    "looking_time_surprise": Slope("looking_time", "surprise"),
    "looking_time_predictability": Slope("looking_time", "predictability"),
    "learning_performance": Slope("saccadic_latency", "predictability", -1, varies=True),
    "latency_trial": Slope("saccadic_latency", "trial"),
    "latency_surprise": Slope("saccadic_latency", "surprise"),
    "look_away_gain": Slope("look_away", "information_gain", varies=True),
    "look_away_trial": Slope("look_away", "trial"),
    "look_away_surprise": Slope("look_away", "surprise"),
}
INTERCEPTS = {
    "looking_time": ("looking_time_intercept", 1),
    "saccadic_latency": ("processing_speed", -1),
    "look_away": ("sustained_attention", -1),
}
SCORES = {
    "curiosity": ("looking_time", None),
    "learning_performance": ("saccadic_latency", None),
    "processing_speed": ("saccadic_latency", "processing_speed_mean"),
    "sustained_attention": ("look_away", "sustained_attention_mean"),
}
"""Each score's outcome, and what it is compared with: zero (None), or else the population."""
LOOKING_TIMES = ("student", "lognormal", "gamma")
OF_THE_DATA = ("locations", "prior_count", "forgetting", "risk_start", "sequence_length")
"""Settings that act only in preparing the trials."""
_FIXED_SDS = ("looking_time_intercept", "curiosity", "latency_intercept", "latency_predictability")


@dataclass(frozen=True, kw_only=True)
class Gaze(Published):
    """Looking time, saccadic latency and look-aways, regressed on an ideal learner's measures.

    ``Gaze()`` is the model for new data, and ``Gaze.preset("poli2024")`` the published one. It also
    has the settings of ``Family``.

    Attributes:
        outcomes: Which to model. By default, all that the data have.
        looking_time: ``"student"`` (cut at zero), ``"lognormal"`` or ``"gamma"``.
        locations: How many a target can appear at. By default, as many as the data show.
        prior_count: What the learner has counted at each location before a sequence.
        forgetting: The share of its other counts that it loses on each trial.
        risk_start: The first watched trial on which a look-away could be recorded; one number, or
            one for each cohort. By default it is found from where look-aways begin.
        sequence_length: The planned one, for simulation. By default, each cohort's longest.
        cohort_offsets: Give each outcome an offset for each cohort, apart from the scores.
        correlated: Estimate the correlations between infants' parameters, and that between the
            residuals of looking time and latency.
        curiosity_change: Let curiosity, and looking time, change from sequence to sequence.
        splines: Slopes to bend into natural cubic splines, such as ``["looking_time_trial"]``.
    """

    outcomes: Sequence[str] | None = None
    looking_time: str = "student"
    locations: int | None = None
    prior_count: float = 1.0
    forgetting: float = 0.0
    risk_start: int | Mapping[str, int] | None = field(default=None, hash=False)
    sequence_length: int | None = None
    cohort_offsets: bool = True
    correlated: bool = False
    curiosity_change: bool = False
    splines: Sequence[str] = ()

    family = "Gaze"
    presets: ClassVar = {
        "poli2024": {
            "pooling": "partial",
            "fix": {f"{name}_sd": 1.0 for name in (*_FIXED_SDS, "look_away_gain")},
        },
        "poli2024-pooled": {"pooling": "complete"},
    }

    @classmethod
    def kind_of(cls, preset: str) -> Any:
        from cogfit.families.gaze.poli2024 import Poli2024

        return Poli2024

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("looking_time", self.looking_time, LOOKING_TIMES)
        for name in ("cohort_offsets", "correlated", "curiosity_change"):
            flag(name, getattr(self, name))
        if self.outcomes is not None:
            named = [one_of("outcomes", x, OUTCOMES) for x in self.names("outcomes", self.outcomes)]
            self.tidy(outcomes=tuple(name for name in OUTCOMES if name in named) or None)
        starts: Any = self.risk_start
        if isinstance(starts, Mapping):
            self.tidy(risk_start={c: whole("risk_start", x, 1, 10**4) for c, x in starts.items()})
        for name, least in [("locations", 2), ("sequence_length", 1), ("risk_start", 1)]:
            if not isinstance(value := getattr(self, name), Mapping | None):
                self.tidy(**{name: whole(name, value, least, 10**3)})
        self.tidy(
            prior_count=between("prior_count", self.prior_count, 1e-6, 1e6),
            forgetting=between("forgetting", self.forgetting, 0, 1),
            splines=tuple(
                one_of("splines", x, self.slopes) for x in self.names("splines", self.splines)
            ),
        )
        if self.correlated and self.pooling not in (None, "partial"):
            raise InputError("Correlations between infants need partial pooling.")
        if self.curiosity_change and "looking_time" not in self.modelled:
            raise InputError("curiosity_change needs the outcome looking_time.")

    def settle(self, data: Data) -> Self:
        require_kind(data, "gaze")
        trials = data.tables["trials"]
        present = [name for name in OUTCOMES if name in trials and trials[name].notna().any()]
        if lacking := {*(self.outcomes or ())} - {*present} or (not present and {"any outcome"}):
            raise InputError(f"The data have no values of {min(lacking)}. Check the column's name.")
        found: dict[str, Any] = {"outcomes": self.outcomes or present}
        found["locations"] = self.locations or count_locations(trials)
        if "look_away" in found["outcomes"] and self.risk_start is None:
            frozen = frozen_in(trials, False).risk_start or {}
            starts = find_risk_start(trials, data.log)
            found["risk_start"] = {name: frozen.get(name, x) for name, x in starts.items()}
        return replace(super().settle(data), **found)

    def from_the_data(self) -> set[str]:
        every = {"outcomes"} if self.outcomes == OUTCOMES else set()
        return super().from_the_data() | {"locations", "risk_start"} | every

    @cached_property
    def signature(self) -> str:
        return repr(
            [(f.name, getattr(self, f.name)) for f in fields(self) if f.name not in OF_THE_DATA]
        )

    @property
    def modelled(self) -> Sequence[str]:
        """The outcomes."""
        return self.outcomes or OUTCOMES

    @property
    def slopes(self) -> dict[str, Slope]:
        """The terms of the regressions, by name."""
        found = {name: slope for name, slope in SLOPES.items() if slope.outcome in self.modelled}
        if self.curiosity_change:
            found["looking_time_sequence"] = Slope("looking_time", "sequences_seen")
        return found

    @property
    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {"looking_time": (0, np.inf), "look_away": (0, 1)}

    @property
    def scores(self) -> Mapping[str, str | None]:
        own = self.own_names()
        return {
            name: reference if self.pooling == "partial" else None
            for name, (_, reference) in SCORES.items()
            if name in own and (self.pooling == "partial" or not reference)
            if not (reference and self.is_fixed(reference))
        }

    def own_names(self) -> list[str]:
        """The parameters in which infants differ."""
        return [name for name, varies in self._terms().items() if self.is_own(name, varies)]

    def _terms(self) -> dict[str, bool]:
        """Every intercept and slope, and whether infants differ in it by default."""
        terms = {}
        for outcome in self.modelled:
            terms[INTERCEPTS[outcome][0]] = True
            terms |= {name: s.varies for name, s in self.slopes.items() if s.outcome == outcome}
        return terms | ({"curiosity_change": False} if self.curiosity_change else {})

    @property
    def dtype(self) -> type:
        return np.float32

    def prepare(self, data: Data, scaling: Mapping[str, Scale] | None = None) -> Prepared:
        trials = data.tables["trials"]
        return prepare_default(self, trials, scaling or frozen_in(trials, False).scaling)

    def freeze(self, data: Data, prepared: Prepared) -> dict[str, Scale]:
        return super().freeze(data, prepared) | admission.remember(data.rows, prepared)

    def admit(self, data: Data, scaling: Mapping[str, Scale]) -> tuple[Self, Data]:
        data = admission.like_the_norm(data, scaling, self.modelled)
        if self.risk_start is None or isinstance(self.risk_start, int):
            return self, data
        return replace(self, risk_start=admission.risk_starts(data, self.risk_start)), data

    def recruiter(self) -> InfantRecruiter:
        return InfantRecruiter(self)

    @property
    def offsets(self) -> Sequence[str]:
        wanted = self.cohort_offsets and not self.variant
        return [INTERCEPTS[outcome][0] for outcome in self.modelled if wanted]

    @property
    def blocks(self) -> Sequence[str]:
        return SEQUENCE[2:]

    def plan(self, data: Data, rng: np.random.Generator) -> Data:
        if "look_away" not in self.modelled:
            return data
        return Data(data.kind, {"trials": run_on(data.tables["trials"], self.sequence_length, rng)})

    def restore(
        self, data: Data, prepared: Prepared, outcomes: Values, rng: np.random.Generator
    ) -> Mapping[str, pd.DataFrame]:
        trials = super().restore(data, prepared, outcomes, rng)["trials"]
        trials = trials.drop(columns=[x for x in OUTCOMES if x not in outcomes], errors="ignore")
        # Cohorts that came in different forms must fit in one file.
        if "location" in trials and (trials["location"] == "").any():
            measures = {name: prepared.unscaled(name)[prepared.as_given] for name in MEASURES}
            trials = trials.drop(columns="location").assign(**measures)
        if trials["session"].nunique() > 1:
            trials["session"] = trials["session"].replace("", "1")
        if not self.variant and "look_away" in outcomes:
            away = trials["look_away"].fillna(data.tables["trials"]["look_away"])
            before = away.fillna(0).groupby([trials[key] for key in SEQUENCE]).cumsum() - (away > 0)
            trials = trials.assign(look_away=away)[before == 0].reset_index(drop=True)
        starts: Any = self.risk_start
        if isinstance(starts, int):
            starts = dict.fromkeys(trials["cohort"].unique(), starts)
        return {"trials": Frozen(bool(self.variant), prepared.scaling, starts).mark(trials)}

    def parameters(self, given: Values) -> Mapping[str, Parameter]:
        unit, found = dist.Normal(0, 1), {}
        for name, varies in self._terms().items():
            prior = dist.Normal(3, 1.5) if name == "sustained_attention" else unit
            found[name] = Parameter(prior, varies)
        shared = {f"{name}_curve": dist.Normal(0, 0.5).expand([BENDS]) for name in self.splines}
        for outcome in self.modelled:
            if "cohorts" in given:
                shared[f"{SHORT[outcome]}_offset"] = dist.ZeroSumNormal(1, given["cohorts"].shape)
            if outcome != "look_away":
                shared[f"{SHORT[outcome]}_noise"] = dist.HalfCauchy(1)
        if self.correlated and {*OUTCOMES[:2]} <= {*self.modelled}:
            shared["residual_correlation"] = dist.Uniform(-1, 1)
        return found | {name: Parameter(prior, varies=False) for name, prior in shared.items()}

    def defaults(self, given: Values) -> dict[str, dist.Distribution]:
        found = super().defaults(given)
        if self.correlated:
            if (size := len(self.varying(given))) < 2:
                raise InputError(
                    "Correlations need at least two parameters that infants differ in."
                )
            found["correlation"] = Correlations(size, 2.0)
        return found

    def correlation(self, given: Values) -> Any:
        return root_of(given["correlation"]) if self.correlated else None

    def combine(self, given: Values) -> Values:
        levels = {}
        for outcome in self.modelled:
            name, sign = INTERCEPTS[outcome]
            offset = given["cohort"] @ given[f"{SHORT[outcome]}_offset"] if "cohort" in given else 0
            levels[f"{outcome}_level"] = sign * given[name] + offset
        return levels

    def linear(self, outcome: str, given: Values, trial: Values) -> jax.Array:
        """An outcome's regression, on its standardised scale."""
        total = given[f"{outcome}_level"]
        for name, (mine, predictor, sign, _) in self.slopes.items():
            if mine == outcome:
                total += sign * given[name] * trial[predictor]
            if mine == outcome and name in self.splines:
                pairs = zip(given[f"{name}_curve"], trial[f"{predictor}_bends"], strict=True)
                total += sign * sum(size * bend for size, bend in pairs)
        if outcome == "looking_time" and self.curiosity_change:
            total += given["curiosity_change"] * trial["information_gain"] * trial["sequences_seen"]
        return total

    def observe(self, given: Values, trial: Values) -> Distributions:
        found: dict[str, Any] = {}
        if "looking_time" in self.modelled:
            centre, spread = given["looking_time_link"]
            mean = centre + spread * self.linear("looking_time", given, trial)
            noise = spread * given["looking_time_noise"]
            found["looking_time"], residual = self._looking(mean, noise, trial["looking_time"])
        if "saccadic_latency" in self.modelled:
            mean, noise = self.linear("saccadic_latency", given, trial), given["latency_noise"]
            if "residual_correlation" in given:
                rho = given["residual_correlation"] * trial["looking_time_observed"]
                mean, noise = mean + rho * noise * residual, noise * jnp.sqrt(1 - rho * rho)
            found["saccadic_latency"] = student(Student, mean, noise)
        if "look_away" in self.modelled:
            found["look_away"] = Hazard(self.linear("look_away", given, trial))
        return found

    def _looking(self, mean: Any, noise: Any, time: Any) -> tuple[dist.Distribution, jax.Array]:
        """The distribution of looking time, and a time's standardised residual."""
        if self.looking_time == "student":
            return student(CutStudent, mean, noise), (time - mean) / noise
        if self.looking_time == "lognormal":
            return dist.LogNormal(mean, noise, validate_args=False), (jnp.log(time) - mean) / noise
        shape, inverse = noise**-2, jnp.exp(-mean)
        return dist.Gamma(shape, shape * inverse, validate_args=False), (time * inverse - 1) / noise

    def describe(self) -> Description:
        return results.describe(self)

    def figures(self) -> Sequence[Plot]:
        from cogfit import plots

        return [
            *([plots.forest] if self.scores else []),
            *([plots.populations] if self.scores and self.pooling == "partial" else []),
            *([plots.curves] if self.splines else []),
            plots.information_measures,
            plots.predictor_correlations,
        ]

    def tables(self, fit: Fit) -> Mapping[str, pd.DataFrame]:
        return {**results.tables(self, fit), **super().tables(fit)}

    def findings(self, fit: Fit) -> Sequence[str]:
        return [*results.findings(self, fit), *super().findings(fit)]


def student(kind: type[Student], mean: jax.Array, noise: jax.Array) -> dist.Distribution:
    return kind(jnp.asarray(DEGREES, jnp.result_type(noise)), mean, noise, validate_args=False)
