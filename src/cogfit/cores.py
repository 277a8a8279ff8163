"""Use every core."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_thread = threading.local()


def available_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over threads. JAX and NumPy release the interpreter's lock while they work.

    A call from within another runs in its caller's thread, since the cores are busy already.
    """
    if hasattr(_thread, "working"):
        return list(map(function, items))
    with ThreadPoolExecutor(available_cores(), "", setattr, (_thread, "working", True)) as pool:
        return list(pool.map(function, items))
