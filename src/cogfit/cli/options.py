"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cogfit.errors import InputError

Out = Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the results.")]
MaybeOut = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new or empty folder for tables and figures.")
]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same draws.")]
Chains = Annotated[int, typer.Option(help="The number of chains.")]
Draws = Annotated[
    int | None, typer.Option(help="Per chain. By default, as many as a clean verdict takes.")
]
Interval = Annotated[float, typer.Option(help="The probability within each interval.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Skip the checks and report.html.")]
Method = Annotated[str, typer.Option(help="mcmc, which is exact, or advi.")]
MeanField = Annotated[
    bool, typer.Option("--mean-field", help="Classic ADVI, which ignores correlations.")
]
Steps = Annotated[int | None, typer.Option(help="Of ADVI. By default, until it has converged.")]


def assignments(option: str, texts: list[str] | None, *, words: bool = False) -> dict[str, Any]:
    """From texts like NAME=VALUE. Unless ``words``, a value is numbers with commas, or equal."""
    found: dict[str, Any] = {}
    for text in texts or ():
        name, _, value = text.partition("=") if words else text.rpartition("=")
        if name.strip() in found:
            raise InputError(f"{option} gives {name.strip()} twice. Give it once.")
        try:
            if not name or not value:
                raise ValueError
            keep = words or value == "equal"
            parts = [value] if keep else [float(part) for part in value.split(",")]
            found[name.strip()] = parts if parts[1:] else parts[0]
        except ValueError:
            what = "a prior" if words else "a number"
            raise InputError(f"{option} {text}: write a name, = and {what}.") from None
    return found
