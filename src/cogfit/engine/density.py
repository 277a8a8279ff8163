"""A model's density in its own coordinates: ``g`` is shared, and ``u`` has a column per person.

``shared`` values hold for everybody. ``personal`` values have the participant as their last axis.
"""

from collections import OrderedDict
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular

from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.sums import each, sum_trials
from cogfit.engine.tiles import Problem
from cogfit.model import Model, Values


class Form(NamedTuple):
    """A normal like the population on the unconstrained scale."""

    mean: jax.Array
    sd: jax.Array
    unmix: Any
    """The inverse Cholesky factor of its correlations, or None."""

    def standardise(self, u: jax.Array) -> jax.Array:
        """Independent standard normals, for arrays that end in the participant."""
        z = (u - self.mean) / self.sd
        return z if self.unmix is None else (self.unmix * z).sum(axis=1)


def shared_values(model: Model, problem: Problem, g: jax.Array) -> tuple[Values, jax.Array]:
    """The shared parameters by name, and their log prior."""
    return constrain(model.shared(problem.constants), g)


def localised(model: Model, given: Values) -> Values:
    """What one participant sees of the shared parameters, with all else that is given."""
    return {**given, **model.localise(given)}


def worked_out(model: Model, given: Values) -> Values:
    """What ``observe`` needs for one participant, in addition to what is given or in its place."""
    local = model.localise(given)
    return {**local, **model.combine({**given, **local})}


def one_person(model: Model, given: Values, u: jax.Array) -> tuple[Values, jax.Array]:
    """A participant's parameters by name, and their log density in the population."""
    values, total = constrain(model.population(localised(model, given)), u)
    form = one_form(model, given)
    if form.unmix is not None:
        z = (u - form.mean) / form.sd
        total += (z @ z - jnp.square(form.unmix @ z).sum()) / 2 + jnp.log(
            form.unmix.diagonal()
        ).sum()
    return values, total


def one_form(model: Model, given: Values) -> Form:
    """One participant's population, as a normal."""
    given = localised(model, given)
    root = model.correlation(given)
    unmix = None if root is None else solve_triangular(root, jnp.eye(len(root)), lower=True)
    return Form(*normal_form(model.population(given)), unmix)


def own_values(
    model: Model, problem: Problem, shared: Values, personal: Values, u: jax.Array
) -> tuple[Values, jax.Array]:
    """Every participant's parameters by name, and their log density in the population."""
    common = {**problem.constants, **shared}
    return each(lambda mine, u: one_person(model, {**common, **mine}, u))(personal, u)


def with_derived(
    model: Model, problem: Problem, shared: Values, own: Values
) -> tuple[Values, Values]:
    """Shared and own parameters, each followed by what the model derives from them."""
    shared = OrderedDict(shared) | OrderedDict(model.report_shared({**problem.constants, **shared}))

    def derive(mine: Values, _: Any) -> Values:
        return OrderedDict(
            model.derive_own(localised(model, {**problem.constants, **shared, **mine}))
        )

    return shared, OrderedDict(**own, **each(derive)({**problem.covariates, **own}, problem.real))


def population_form(model: Model, problem: Problem, shared: Values, personal: Values) -> Form:
    """The population as a normal on the unconstrained scale, for every participant."""
    common = {**problem.constants, **shared}
    return each(lambda mine, _: one_form(model, {**common, **mine}))(personal, problem.real)


def participant_terms(
    model: Model, problem: Problem, shared: Values, personal: Values, u: jax.Array
) -> jax.Array:
    """Each participant's log population density plus their log likelihood."""
    own, log_population = own_values(model, problem, shared, personal, u)
    return log_population + log_likelihoods(model, problem, shared, {**personal, **own})


def log_likelihoods(
    model: Model, problem: Problem, shared: Values, personal: Values, *, sampled: bool = True
) -> jax.Array:
    """Each participant's log likelihood."""
    common = {**problem.constants, **shared}
    work = each(lambda mine, _: worked_out(model, {**common, **mine}))
    return sum_trials(model, problem, shared, {**personal, **work(personal, problem.real)}, sampled)
