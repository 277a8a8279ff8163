"""Compile a function once for each model and shape of data, and keep the result on disk.

JAX's own disk cache is a global setting, and saves only the last step: tracing and lowering
would still cost more than the sampling does. So whole executables are stored here.
"""

import hashlib
import os
import pickle
import platform
import tempfile
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs
from jax.experimental import serialize_executable

from cogfit.model import Model

MAX_STORED = 500


class Program:
    """A function ``f(model, *arrays, **settings)``, run compiled and in 64-bit mode.

    The model and the keyword settings are fixed at compile time. Data go in as arguments, so a
    refit to data of the same padded size compiles nothing.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._ready: dict[Hashable, jax.stages.Compiled] = {}
        self._lock = threading.Lock()

    def __call__(self, model: Model, *arrays: Any, **settings: Hashable) -> Any:
        """Run it, and return NumPy arrays."""
        compiled = self.compiled(model, *arrays, **settings)
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, compiled(*arrays))

    def compiled(self, model: Model, *arrays: Any, **settings: Hashable) -> jax.stages.Compiled:
        """The code for arrays with these shapes."""
        if (key := call_key(model, arrays, settings)) not in self._ready:
            with self._lock, jax.enable_x64(True):
                if key not in self._ready:
                    self._ready[key] = self._build(key, model, arrays, settings)
        return self._ready[key]

    def _build(
        self, key: Hashable, model: Model, arrays: tuple[Any, ...], settings: dict[str, Hashable]
    ) -> jax.stages.Compiled:
        path = _path(model, f"{self.function.__module__}.{self.function.__name__} {key!r}")
        if path and (stored := _load(path)):
            return stored
        # By default, a GPU rounds the factors of a float32 matrix product to three digits.
        with jax.default_matmul_precision("highest"):
            compiled = jax.jit(partial(self.function, model, **settings)).lower(*arrays).compile()
        if path:
            _store(path, compiled)
        return compiled


def call_key(model: Model, arrays: tuple[Any, ...], settings: dict[str, Hashable]) -> Hashable:
    """Calls with the same key share compiled code."""
    leaves, structure = jax.tree.flatten(arrays)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    return type(model), model.signature, repr(settings), structure, shapes


def on_device[T](arrays: T) -> T:
    """Copy arrays once, in full precision, for programs that will be given them many times."""
    with jax.enable_x64(True):
        return jax.device_put(arrays)


def _path(model: Model, description: str) -> Path | None:
    """Where a program is stored. A user's model is not: its code could change unseen."""
    folder = os.environ.get("COGFIT_CACHE", platformdirs.user_cache_dir("cogfit"))
    if not folder or not type(model).__module__.startswith("cogfit."):
        return None
    digest = hashlib.sha256(_installation() + description.encode()).hexdigest()
    return Path(folder) / f"{digest}.program"


@cache
def _installation() -> bytes:
    """All else that decides the machine code: the source, the libraries and the processor."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    facts = [
        [version(name) for name in ("jax", "jaxlib", "numpyro", "blackjax")],
        [platform.python_version(), platform.node(), platform.machine()],
        [np.show_config(mode="dicts").get("SIMD Extensions"), jax.devices()[0].device_kind],
        os.environ.get("XLA_FLAGS"),
    ]
    return hashlib.sha256(repr(facts).encode() + b"".join(s.read_bytes() for s in sources)).digest()


def _load(path: Path) -> jax.stages.Compiled | None:
    try:
        code, inputs, outputs = pickle.loads(path.read_bytes())
        return serialize_executable.deserialize_and_load(
            code, inputs, outputs, execution_devices=jax.devices()[:1]
        )
    except Exception:  # Absent or damaged in any way: compiling again is always right.
        return None


def _store(path: Path, compiled: jax.stages.Compiled) -> None:
    with suppress(OSError):  # A cache that cannot be written costs only time.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=path.suffix, delete=False) as file:
            pickle.dump(serialize_executable.serialize(compiled), file)
        Path(file.name).replace(path)
        stored = sorted(path.parent.glob(f"*{path.suffix}"), key=lambda p: p.stat().st_mtime)
        for old in stored[:-MAX_STORED]:
            old.unlink()
