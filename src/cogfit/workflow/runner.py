"""Run the replicates of a study: on this machine's cores or on Dask, saved as they finish.

A replicate depends only on the seed and its own key, so where and when it runs changes nothing.
"""

import hashlib
import os
import pickle
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from cogfit import cores, files
from cogfit.engine.batching import threads
from cogfit.errors import InputError
from cogfit.progress import Progress, progress_bar
from cogfit.settings import pick_seed

type Key = tuple[int, ...]
type Record = Mapping[str, Any]
"""Numbers, texts and arrays of them. One that could not be fitted has only ``error``."""
type Checkpoint = str | os.PathLike[str] | None

CONNECT_SECONDS = 10
PART = 5 * 10**6
"""Bytes. Dask warns of a larger task."""


class Task(Protocol):
    """One replicate's work. It is pickled for a cluster."""

    def __call__(self, key: Key, rng: np.random.Generator) -> Record: ...

    def identity(self) -> object:
        """All that decides its results, as something with a stable ``repr``."""


class Results(NamedTuple):
    """A record for each key, in order."""

    records: list[Record]
    seed: int


@dataclass(frozen=True)
class Runner:
    """Where replicates run and are kept. The attributes are the public functions' arguments."""

    seed: int | None
    scheduler: Any
    checkpoint: Checkpoint
    progress: bool | Progress

    def __post_init__(self) -> None:
        pick_seed(self.seed)
        if not (isinstance(self.scheduler, str | None) or hasattr(self.scheduler, "submit")):
            raise InputError("scheduler must be an address such as tcp://host:8786, or a client.")

    def run(self, task: Task, keys: Sequence[Key]) -> Results:
        """Whatever is in the checkpoint already is not run again."""
        store = _Store(self.checkpoint, task, self.seed)
        done = {key: record for key in keys if (record := store.load(key)) is not None}
        wanted = [key for key in keys if key not in done]
        with progress_bar(self.progress) as show:
            show("Refitting", len(done), len(keys))
            where = _locally if self.scheduler is None or not wanted else self._on_dask
            with closing(where(task, store.seed, wanted)) as finished:  # type: ignore[type-var]
                for key, record in finished:
                    done[key] = store.save(key, record)
                    show("Refitting", len(done), len(keys))
        records = [done[key] for key in keys]
        if all("error" in record for record in records):
            raise InputError(f"No replicate could be fitted. The first said: {records[0]['error']}")
        return Results(records, store.seed)

    def _on_dask(self, task: Task, seed: int, keys: Sequence[Key]) -> Iterator[tuple[Key, Record]]:
        try:
            import cloudpickle
            import distributed
        except ImportError:
            raise InputError("A scheduler needs Dask: pip install 'cogfit[dask]'.") from None

        with ExitStack() as stack:
            client = self.scheduler
            if isinstance(address := client, str):
                try:
                    client = distributed.Client(
                        address, timeout=CONNECT_SECONDS, set_as_default=False
                    )
                except (OSError, ValueError):
                    raise InputError(
                        f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', "
                        "and give the address that it prints."
                    ) from None
                stack.callback(client.close)
            # In tasks and not scattered, so that the scheduler still has it if every worker dies.
            whole = cloudpickle.dumps(task)
            parts = [client.submit(bytes, whole[i : i + PART]) for i in range(0, len(whole), PART)]
            package = client.submit(b"".join, parts)
            common = {"package": package, "seed": seed, "wanted": version("cogfit")}
            futures = client.map(_on_worker, keys, pure=False, **common)
            stack.callback(client.cancel, futures)
            try:
                for future in distributed.as_completed(futures, loop=client.loop):
                    yield future.result()
            except (distributed.KilledWorker, CancelledError, OSError) as error:
                raise InputError(
                    f"The cluster stopped ({type(error).__name__}). If workers ran out of memory, "
                    "give them more. Then run the same again, to go on from any saved replicates."
                ) from None


def _replicate(task: Task, seed: int, key: Key) -> tuple[Key, Record]:
    try:
        return key, task(key, np.random.default_rng([seed, *key]))
    except InputError as error:  # Such as simulated data that leave nothing to fit.
        return key, {"error": str(error)}


def _locally(task: Task, seed: int, keys: Sequence[Key]) -> Iterator[tuple[Key, Record]]:
    pool = cores.pool(threads())
    try:
        for future in as_completed([pool.submit(_replicate, task, seed, key) for key in keys]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_worker(key: Key, package: bytes, seed: int, wanted: str) -> tuple[Key, Record]:
    if (found := version("cogfit")) != wanted:
        raise InputError(f"A worker has cogfit {found}, and this is {wanted}. Install the same.")
    cores.keep_to_this_thread()
    return _replicate(_unpacked(package), seed, key)


_unpacked = lru_cache(maxsize=1)(pickle.loads)


class _Store:
    """A file of arrays for each replicate, in a folder that is named for the study and its seed."""

    def __init__(self, checkpoint: Checkpoint, task: Task, seed: int | None) -> None:
        self.seed, self.folder = pick_seed(seed), None
        if checkpoint is None:
            return
        study = hashlib.sha256(repr((version("cogfit"), task.identity())).encode()).hexdigest()[:16]
        root = Path(checkpoint).expanduser()
        if seed is None and (begun := sorted(root.glob(f"{study}-[0-9]*"))):
            self.seed = int(begun[0].name.partition("-")[2])
        self.folder = root / f"{study}-{self.seed}"
        with files.explained(root):
            self.folder.mkdir(parents=True, exist_ok=True)

    def load(self, key: Key) -> Record | None:
        if self.folder is None:
            return None
        try:
            with (self.folder / _name(key)).open("rb") as file:
                return {name: x[()] for name, x in np.load(file).items()}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):  # Absent or damaged: run it.
            return None

    def save(self, key: Key, record: Record) -> Record:
        """Returns the record as ``load`` would."""
        if self.folder is not None:
            with files.explained(self.folder):
                with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                    np.savez(file, allow_pickle=False, **record)
                Path(file.name).replace(self.folder / _name(key))
        return {name: np.asarray(x)[()] for name, x in record.items()}


def _name(key: Key) -> str:
    return f"{'-'.join(map(str, key))}.npz"
