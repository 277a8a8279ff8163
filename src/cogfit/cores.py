"""Use every core."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def available_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over threads. JAX and NumPy release the interpreter's lock while they work."""
    with ThreadPoolExecutor(available_cores()) as pool:
        return list(pool.map(function, items))
