"""Map a function of one trial over the cells of tiles, which stay last in memory throughout.

``vmap`` moves the mapped axes to the front at the first broadcast. A model's own short axes, such
as two categories, are then innermost, and the processor's vectors run nearly empty. So here each
operation is mapped alone. That changes the layout, and not the result.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn, Literal, primitives

ELEMENTWISE = {"add", "sub", "mul", "div", "pow", "max", "min", "select_n", "gt", "ge", "lt", "le"}
"""Operations on several arrays, which need no mapping once the arrays have one shape."""


class Value(NamedTuple):
    """An array, and whether it ends in the row and the column."""

    array: Any
    mapped: bool = False


def over_cells(function: Callable[..., jax.Array], *args: Any) -> jax.Array:
    """The function's number for each cell. The arrays in ``args`` are (row, ..., column)."""
    leaves = [jnp.moveaxis(x, 0, -2) for x in jax.tree.leaves(args)]
    if all(x.ndim == 2 for x in leaves):  # The same code, in less time to trace.
        return jax.vmap(jax.vmap(function))(*args)
    one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:-1], x.dtype), args)
    (found,) = _run(jax.make_jaxpr(function)(*one), [Value(x, True) for x in leaves])
    return jnp.broadcast_to(found.array, leaves[0].shape[-2:])


def _run(traced: Jaxpr, values: Sequence[Value]) -> list[Value]:
    known = dict(zip(traced.all_invars, [*map(Value, traced.consts), *values], strict=True))

    def read(names: Sequence[Any]) -> list[Value]:
        return [Value(x.val) if isinstance(x, Literal) else known[x] for x in names]

    for step in traced.eqns:
        known.update(zip(step.outvars, _apply(step, read(step.invars)), strict=True))
    return read(traced.outvars)


def _apply(step: JaxprEqn, values: list[Value]) -> list[Value]:
    if (operation := step.primitive) is primitives.jit_p:
        return _run(step.params["jaxpr"], values)

    def call(*arrays: Any) -> Any:
        found = operation.bind(*arrays, **operation.get_bind_params(step.params))
        return found if operation.multiple_results else [found]

    arrays = [x for x, _ in values]
    if not any(mapped for _, mapped in values):
        return list(map(Value, call(*arrays)))
    if operation.name in ELEMENTWISE:
        arrays = [x if mapped else jnp.expand_dims(x, (-2, -1)) for x, mapped in values]
        return [Value(x, True) for x in call(*jnp.broadcast_arrays(*arrays))]
    each = partial(jax.vmap, in_axes=[-1 if mapped else None for _, mapped in values], out_axes=-1)
    return [Value(x, True) for x in each(each(call))(*arrays)]
