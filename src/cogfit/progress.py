"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

type Progress = Callable[[str, int, int], None]
"""Called with the stage, the work done in it, and its total."""


def unseen(stage: str, done: int, total: int) -> None:
    """Progress that is shown nowhere."""


@contextmanager
def progress_bar(wanted: bool | Progress) -> Iterator[Progress]:
    """A bar on standard error that leaves no trace, and is not drawn into a pipe or a file."""
    if callable(wanted):
        yield wanted
        return
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn())
    shown = wanted and (console.is_terminal or console.is_jupyter)
    with Bar(
        *columns, TimeElapsedColumn(), console=console, transient=True, disable=not shown
    ) as bar:
        task = bar.add_task("Starting")
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )
