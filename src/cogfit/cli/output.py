"""What the commands print, and how they exit."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import cogfit
from cogfit.words import harmless

if TYPE_CHECKING:
    from cogfit.step import StepResult

BAD_INPUT, NOT_TRUSTED = 2, 3
UNFINISHED = ".replicates"
"""The checkpoint, within the folder of results."""
MOST_ROWS = 120


def conclude(results: Iterable[tuple["cogfit.Fit", Path]]) -> None:
    trusted = True
    for fit, folder in results:
        say(f"\n{fit}\n")
        if len(summary := fit.summary()):
            shown = summary.set_index("parameter")[["mean", "sd", "lower", "upper"]]
            say(shown.rename_axis(None).to_string(float_format="%.3f") + "\n")
        say(listing(folder))
        trusted &= fit.verdict.trusted
    raise typer.Exit(0 if trusted else NOT_TRUSTED)


def finish(
    result: "StepResult", columns: list[str], out: Path | None, trusted: bool, name: str = "summary"
) -> None:
    """Write a step's result, and print it with some columns of one of its tables."""
    if out:
        result.write(out)
        shutil.rmtree(out.expanduser() / UNFINISHED, ignore_errors=True)
    say(str(result))
    if columns:
        table = result.table(name).filter(columns).dropna(axis=1, how="all")
        say(
            "\n"
            + table.to_string(
                index=False, max_rows=MOST_ROWS, float_format="{:,.3f}".format, na_rep=""
            )
        )
    if out:
        say(f"\n{listing(out)}")
    raise typer.Exit(0 if trusted else NOT_TRUSTED)


def sound(fit: "cogfit.Fit") -> bool:
    """Whether a fit that a step draws on is trusted. Says so if it is not."""
    if not fit.verdict.trusted:
        say(str(fit.verdict))
    return fit.verdict.trusted


def listing(folder: Path) -> str:
    names = sorted(path.name for path in folder.expanduser().glob("[!.]*"))
    return f"Written to {folder}: {', '.join(names)}"


def say(text: str, *, err: bool = False) -> None:
    """Print, with any control characters from users' labels made harmless."""
    typer.echo(harmless(text), err=err)
