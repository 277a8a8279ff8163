"""On an accelerator, run the calls that chains and replicates make from their threads as one.

A batch always has the same width, so a result does not depend on which calls it ran beside.
A processor gains nothing by that, so there each call runs alone, on a core of its own.
"""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp

from cogfit.engine.program import Program, call_key
from cogfit.model import Model

MOST_LANES = 16
ROOM = 4 * 10**6
"""Numbers, in the arguments of a batch. Larger data keep a device busy by themselves."""
GATHER_SECONDS = 0.002

type Call = tuple[tuple[Any, ...], Future[Any]]


def accelerated() -> bool:
    """Whether JAX computes on something other than the processor."""
    return jax.default_backend() != "cpu"


def threads() -> int | None:
    """How many chains or replicates to run at once, if not one on each core."""
    return MOST_LANES if accelerated() else None


def _lanes(arrays: Any) -> int:
    if not accelerated():
        return 1
    return min(ROOM // sum(leaf.size for leaf in jax.tree.leaves(arrays)), MOST_LANES)


class Batched:
    """A ``Program`` that gathers calls of one shape while the device is busy."""

    def __init__(self, function: Callable[..., Any]) -> None:
        @wraps(function)
        def together(model: Model, calls: list[Any], **settings: Hashable) -> Any:
            stacked = jax.tree.map(lambda *arrays: jnp.stack(arrays), *calls)
            return jax.vmap(partial(function, model, **settings))(*stacked)

        self.alone, self.together = Program(function), Program(together)
        self._open: dict[Hashable, list[Call]] = {}
        self._lock, self._device = threading.Lock(), threading.Lock()

    def __call__(self, model: Model, *arrays: Any, **settings: Hashable) -> Any:
        if (lanes := _lanes(arrays)) < 2:
            return self.alone(model, *arrays, **settings)
        key, mine = call_key(model, arrays, settings), Future[Any]()
        with self._lock:
            if not 0 < len(batch := self._open.get(key, [])) < lanes:
                batch = self._open[key] = []
            batch.append((arrays, mine))
        if batch[0][1] is mine:
            try:
                self._run(partial(self.together, model, **settings), key, batch, lanes)
            except BaseException as error:  # The others must not wait for ever.
                for _, waiting in batch:
                    waiting.set_exception(error)
        return mine.result()

    def compiled(self, model: Model, *arrays: Any, **settings: Hashable) -> jax.stages.Compiled:
        """As a ``Program``'s."""
        if (lanes := _lanes(arrays)) < 2:
            return self.alone.compiled(model, *arrays, **settings)
        return self.together.compiled(model, [arrays] * lanes, **settings)

    def _run(
        self, program: Callable[..., Any], key: Hashable, batch: list[Call], lanes: int
    ) -> None:
        with self._device:
            time.sleep(GATHER_SECONDS)
            with self._lock:
                if self._open.get(key) is batch:
                    del self._open[key]
            leaves, tree = jax.tree.flatten(
                program([batch[lane % len(batch)][0] for lane in range(lanes)])
            )
        for lane, (_, waiting) in enumerate(batch):
            waiting.set_result(jax.tree.unflatten(tree, [leaf[lane] for leaf in leaves]))
