"""Small models with known posteriors, written to the family contract."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd

import cogfit
from cogfit.data import IDS, Data
from cogfit.model import Model, Prepared
from cogfit.model.links import Chance, Groups, Linked, link_for


def toy_data(y, **columns):
    """``y`` has a row for each participant."""
    y = np.atleast_2d(np.asarray(y, dtype=float))
    ids = np.repeat(np.arange(len(y)), y.shape[1]).astype(str)
    extra = {name: np.broadcast_to(x, y.shape).ravel() for name, x in columns.items()}
    table = pd.DataFrame({"cohort": "toy", "participant": ids, "y": y.ravel(), **extra})
    return Data("toy", {"trials": table})


@dataclass(frozen=True)
class Toy(Model):
    def prepare(self, data, scaling=None):
        table = data.tables["trials"]
        people = table[IDS].drop_duplicates().reset_index(drop=True)
        owner = table.groupby(IDS, sort=False).ngroup()
        trials = {name: table[name].to_numpy() for name in table.select_dtypes("number")}
        covariates = {
            name: x.groupby(owner).first().to_numpy() for name, x in table.items() if name == "age"
        }
        return Prepared(people, owner.to_numpy(), trials, ["y"], covariates)


@dataclass(frozen=True)
class Funnel(Toy):
    """Neal's funnel, with observations whose noise says how much of it is left."""

    def shared(self, given):
        return {"v": dist.Normal(0, 3)}

    def population(self, given):
        return {"x": dist.Normal(0, jnp.exp(given["v"] / 2))}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["x"], trial["noise"])}


@dataclass(frozen=True)
class Regression(Toy):
    """All normal, so the posterior follows from linear algebra."""

    def shared(self, given):
        return {"b": dist.Normal(0, 2).expand([2]), "slope": dist.Normal(100, 50)}

    def population(self, given):
        return {"level": dist.Normal(given["b"][0] + given["b"][1] * given["age"], 0.7)}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["level"] + given["slope"] * trial["x"], 1)}


@dataclass(frozen=True)
class Rates(Toy):
    """Conjugate gamma and Poisson, with ``size`` rates each of which only the first has data."""

    size: int = 1

    def population(self, given):
        return {"rate": dist.Gamma(jnp.full(self.size, 0.8), 1.0)}

    def observe(self, given, trial):
        return {"y": dist.Poisson(given["rate"][0])}


@dataclass(frozen=True)
class SharedModes(Toy):
    """A prior with two far modes of unequal weight and width, which the data do not touch."""

    with_participants: bool = False

    def shared(self, given):
        parts = dist.Normal(jnp.array([-6.0, 9.0]), jnp.array([0.3, 1.0]))
        return {"a": dist.MixtureSameFamily(dist.Categorical(jnp.array([0.25, 0.75])), parts)}

    def population(self, given):
        return {"u": dist.Normal(given["a"], 1)} if self.with_participants else {}

    def observe(self, given, trial):
        return {"y": dist.Normal(given.get("u", given["a"]) - given["a"], 1)}


@dataclass(frozen=True)
class OwnModes(Toy):
    """Only the square of each participant's parameter is seen, so its sign is in doubt."""

    def shared(self, given):
        return {"mu": dist.Normal(0.3, 0.2)}

    def population(self, given):
        return {"u": dist.Normal(given["mu"], 1.5)}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["u"] ** 2, 0.3)}


@dataclass(frozen=True)
class Banana(Toy):
    """A bent ridge in too many dimensions for a mixture: ``y = x[1] - x[0]^2`` nearly."""

    noise: float = 0.15

    def shared(self, given):
        return {"x": dist.Normal(jnp.zeros(5), 1)}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["x"][1] - given["x"][0] ** 2, self.noise)}


@dataclass(frozen=True)
class Cliff(Toy):
    """The density drops to zero at an edge that no transform knows of, so paths diverge."""

    def shared(self, given):
        return {"x": dist.Normal(jnp.zeros(5), 1)}

    def observe(self, given, trial):
        return {"y": dist.Uniform(given["x"][0] - 1, given["x"][0] + 1)}


@dataclass(frozen=True)
class NoGradient(Cliff):
    def observe(self, given, trial):
        return {"y": dist.Normal(jnp.sqrt(jnp.maximum(given["x"][0] - 99, 0)), 1)}


@dataclass(frozen=True)
class DeltaRule(Toy):
    """A learner whose guess moves towards each outcome that it sees."""

    def population(self, given):
        return {"rate": dist.Beta(2, 2)}

    def start(self, given):
        return {"guess": jnp.zeros(())}

    def learn(self, given, trial):
        error = jnp.where(trial["y_observed"], trial["y"] - given["guess"], 0)
        return {"guess": given["guess"] + given["rate"] * error}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["guess"], 1)}


@dataclass(frozen=True)
class LatentGroups(Toy):
    """Two groups and guessers. If ``felt``, the likelihood has a shared parameter too."""

    felt: bool = False
    mixed = True

    def shared(self, given):
        shift = {"shift": dist.Normal(0, 0.5)} if self.felt else {}
        return {"gap": dist.Normal(1, 1.5), "rate": dist.Uniform(0, 1), **shift}

    def population(self, given):
        groups = Groups(jnp.array([0.4, 0.6]), jnp.array([0, given["gap"]]), 0.3)
        return {"u": Linked(groups, link_for(dist.Normal())), "guessing": Chance(given["rate"])}

    def observe(self, given, trial):
        guessing, mean = given["guessing"] > 0, given["u"] + given.get("shift", 0)
        return {"y": dist.Normal(jnp.where(guessing, 0, mean), jnp.where(guessing, 4, 0.5))}


def regression_study(people, trials, seed, far=None):
    """Data for ``Regression``, and the joint normal of its parameters and of ``y``.

    The parameters come first: b, the slope, and each level. The trial ``far`` has a remote x.
    """
    rng = np.random.default_rng(seed)
    age, x = rng.normal(size=(people, 1)), rng.normal(3, 1, (people, trials))
    if far:
        x[far] = 60
    levels = np.column_stack([np.ones(people), age, np.zeros(people), 0.7 * np.eye(people)])
    parameters = np.vstack([np.eye(3, 3 + people), levels]) * np.r_[2, 2, 50, np.ones(people)]
    design = np.column_stack([np.zeros((x.size, 2)), x.ravel(), np.eye(people).repeat(trials, 0)])
    both = np.vstack([np.eye(3 + people), design])
    covariance = both @ parameters @ parameters.T @ both.T
    covariance += np.diag(np.arange(len(both)) >= 3 + people)
    y = 1 + age + rng.normal(0, 0.7, (people, 1)) + 130 * x + rng.normal(size=x.shape)
    return y, {"x": x, "age": age}, both[:, 2] * 100, covariance


def conditional(mean, covariance, wanted, known, values):
    """The mean and the covariance of some of a normal's elements, given others."""
    slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[np.ix_(known, wanted)]).T
    spread = covariance[np.ix_(wanted, wanted)] - slopes @ covariance[np.ix_(known, wanted)]
    return mean[wanted] + slopes @ (values - mean[known]), spread


@dataclass(frozen=True, kw_only=True)
class Levels(cogfit.Family):
    """Each participant has a level, which their trials show with unit noise."""

    observed = ("y",)

    def parameters(self, given):
        return {"level": cogfit.Parameter(dist.Normal(0, 2))}

    def observe(self, given, trial):
        return {"y": dist.Normal(given["level"], 1)}


def levels_study(people, trials, sd, seed, shift=0):
    """Trials in two sessions, and each participant's true level."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, sd, people)
    person, trial = np.divmod(np.arange(people * trials), trials)
    y = truth[person] + shift + rng.normal(size=len(person))
    table = {"participant": person + 1, "session": 2 * trial // trials, "trial": trial, "y": y}
    return pd.DataFrame(table), truth
