"""Keeping the cells last changes no value and no gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogfit.engine.cells import over_cells

TABLE = np.array([[0.5, -1.0], [2.0, 0.25], [1.5, 3.0]], np.float32)

FUNCTIONS = {
    "broadcasts": lambda a, v, k: (jnp.abs(v[:, None] - TABLE) ** a[None, None]).sum(),
    "choice": lambda a, v, k: dist.Categorical(logits=a * v).log_prob(k),
    "product": lambda a, v, k: jax.nn.logsumexp(v @ TABLE / a),
    "own slope": lambda a, v, k: (jax.nn.relu(v - a) + jax.nn.softplus(v)).sum(),
    "select": lambda a, v, k: jnp.where(v > 1, jnp.maximum(v, a), TABLE[:, 0])[k],
    "loop": lambda a, v, k: jax.lax.scan(lambda total, x: (a * total + x, None), a, v)[0],
    "branch": lambda a, v, k: jax.lax.cond(k > 0, lambda: jnp.sort(v)[0], lambda: a),
    "constant": lambda a, v, k: jnp.asarray(TABLE).sum(),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@settings(max_examples=3)
@given(st.sampled_from([1, 3]), st.sampled_from([2, 3]), st.integers(0, 2**32))
def test_it_equals_vmap(name, rows, columns, seed):
    rng, function = np.random.default_rng(seed), FUNCTIONS[name]
    number = rng.uniform(0.5, 2, (rows, columns)).astype(np.float32)
    vector = rng.uniform(0.5, 2, (rows, 3, columns)).astype(np.float32)
    index = rng.integers(3, size=(rows, columns), dtype=np.int32)
    weights = rng.normal(size=(rows, columns))

    @jax.jit
    def both(*arrays):
        results = []
        for mapped in (
            lambda *x: over_cells(function, *x, index),
            lambda *x: jax.vmap(jax.vmap(function, in_axes=-1))(*x, index),
        ):
            value, backward = jax.vjp(mapped, *arrays)
            results.append((value, *backward(weights.astype(value.dtype))))
        return results

    for found, expected in zip(*both(number, vector), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
