"""Use every core."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_thread = threading.local()


def available_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_to_this_thread() -> None:
    """From now on ``in_parallel`` runs in this thread, since others keep the cores busy."""
    _thread.working = True


def pool() -> ThreadPoolExecutor:
    """A thread for each core. JAX and NumPy release the interpreter's lock while they work."""
    return ThreadPoolExecutor(available_cores(), initializer=keep_to_this_thread)


def in_parallel[A, B](function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """Map over a ``pool``, unless this is one of its threads."""
    if hasattr(_thread, "working"):
        return list(map(function, items))
    with pool() as threads:
        return list(threads.map(function, items))
