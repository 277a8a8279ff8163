"""Use every core."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, contextmanager

from threadpoolctl import ThreadpoolController

_thread = threading.local()


def available_cores() -> int:
    """The cores that this process may use, which on a cluster is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_to_this_thread() -> None:
    """From now on ``in_parallel`` runs in this thread, since others keep the cores busy."""
    _thread.working = True


def pool(size: int | None = None) -> ThreadPoolExecutor:
    """By default a thread for each core. JAX and NumPy release the lock while they work."""
    return ThreadPoolExecutor(size or available_cores(), initializer=keep_to_this_thread)


def in_parallel[A, B](
    function: Callable[[A], B], items: Iterable[A], size: int | None = None
) -> list[B]:
    """Map over a ``pool``, unless this is one of its threads."""
    if hasattr(_thread, "working"):
        return list(map(function, items))
    with pool(size) as threads:
        return list(threads.map(function, items))


@contextmanager
def meanwhile(calls: Iterable[Callable[[], object]]) -> Iterator[None]:
    """Do work ahead of time, on another core. Any failure is left for the real call to meet."""
    with pool(1) as threads:
        for call in () if hasattr(_thread, "working") else calls:
            threads.submit(call)
        yield


class OneBlasThread(ContextDecorator):
    """While any thread is within it, BLAS starts none of its own.

    On small matrices they only spin, and slow SciPy's L-BFGS severalfold if cores are busy.
    """

    def __init__(self) -> None:
        self._libraries, self._lock, self._users = ThreadpoolController(), threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit = self._libraries.limit(limits=1, user_api="blas")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()
