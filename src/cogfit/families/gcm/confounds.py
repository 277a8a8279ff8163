"""Which free parameters a design cannot tell apart, however many trials it is given."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cogfit.engine.parameters import constrain, normal_form
from cogfit.engine.program import Program
from cogfit.model import Prepared, Values

MOST_CELLS = 512
FLAT = 1e-7
"""A direction counts as flat if it moves the predictions this much less than the steepest does."""


@Program
def _slopes(model: Any, constants: Values, cells: Values) -> Any:
    """By parameter, the slopes of the root of each answer's chance, at a point with no symmetry."""
    parameters = model.parameters(constants).items()
    priors = {name: parameter.prior for name, parameter in parameters if not model.is_fixed(name)}
    forms = {name: normal_form({name: prior}) for name, prior in priors.items()}

    def roots(free: Values) -> jax.Array:
        given = {**constants, "guessing": 0}
        for name, x in free.items():
            given |= constrain({name: priors[name]}, x)[0]
        logits = jax.vmap(lambda cell: model.observe(given, cell)["answers"].logits)(cells)
        return jnp.exp(jax.nn.log_softmax(logits) / 2).ravel()

    point = {n: m - 0.3 * sd * jnp.cos(jnp.arange(len(m))) for n, (m, sd) in forms.items()}
    return jax.jacfwd(roots)(point)


def confounded(model: Any, prepared: Prepared) -> list[str]:
    """The parameters along any direction in which no prediction changes."""
    first = np.flatnonzero(~prepared.keys().iloc[:, 2:].duplicated())
    rows = np.resize(first[:: 1 + len(first) // (MOST_CELLS + 1)], MOST_CELLS)
    cells = {name: x[prepared.owner[rows]] for name, x in prepared.covariates.items()}
    cells |= {name: x[rows] for name, x in prepared.trials.items()}
    if not (slopes := _slopes(model, dict(prepared.constants), cells)):
        return []
    names = np.repeat(list(slopes), [x.shape[1] for x in slopes.values()])
    _, sizes, directions = np.linalg.svd(np.hstack(list(slopes.values())), full_matrices=False)
    involved = np.square(directions[sizes <= FLAT * sizes[0]]).sum(axis=0) > 1e-4
    return list(dict.fromkeys(names[involved].tolist()))
