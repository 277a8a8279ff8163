"""Run a process and measure it."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

NOT_TRUSTED = 3
"""How cogfit exits when it has done all the work, but doubts the result."""
UNIT = 1 if sys.platform == "darwin" else 1024
"""Bytes, in which the system counts peak memory."""


class Stopped(Exception):
    """A process ran out of time or memory."""


class Process(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[object], caches: Path, limit: float = 3600) -> Process:
    """The wall time and peak memory of a command whose compiled code is all kept in ``caches``."""
    environment = {
        **os.environ,
        "COGFIT_CACHE": str(caches / "cogfit"),
        "PYTENSOR_FLAGS": f"base_compiledir={caches / 'pytensor'}",
        "NUMBA_CACHE_DIR": str(caches / "numba"),
    }
    if "_numpyro.py" in str(command):  # MCMC.run compiles its loop anew at every call.
        environment["JAX_COMPILATION_CACHE_DIR"] = str(caches / "jax")
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    words = list(map(str, command))
    with subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, process_group=0) as p:
        (timer := threading.Timer(limit, os.killpg, (p.pid, signal.SIGKILL))).start()
        try:
            _, status, usage = os.wait4(p.pid, 0)
        except KeyboardInterrupt:
            os.killpg(p.pid, signal.SIGKILL)
            raise
        finally:
            timer.cancel()
    if time.perf_counter() - start > limit:
        raise Stopped(f"Over {limit:.0f}, and stopped")
    if os.waitstatus_to_exitcode(status) == -signal.SIGKILL:
        raise Stopped(f"Killed at {usage.ru_maxrss * UNIT / 1e9:.0f} GB")
    if os.waitstatus_to_exitcode(status) not in (0, NOT_TRUSTED):
        sys.exit(f"Failed: {' '.join(words)}")
    return Process(time.perf_counter() - start, usage.ru_maxrss * UNIT / 1e6)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
