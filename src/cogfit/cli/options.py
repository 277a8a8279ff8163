"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cogfit
from cogfit.errors import InputError
from cogfit.files import check_free

Out = Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the results.")]
MaybeOut = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new or empty folder for tables and figures.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder, or its fit.nc.")]
Truth = Annotated[
    str | None,
    typer.Option(help="draw (from the posterior; the default), mean, prior, or a CSV of values."),
]
Value = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="A true value, in place of --truth. Repeat for more."),
]
FitInterval = Annotated[float | None, typer.Option(help="By default the fit's.")]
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


def load(folder: Path, out: Path | None) -> "cogfit.Fit":
    """A fit to work on, once it is known that the work can be written."""
    if out:
        check_free(out)
    return cogfit.load(folder)


def truth_from(truth: str | None, values: list[str] | None) -> str | dict[str, float] | None:
    """From --truth and --value."""
    if not values:
        return truth
    if truth:
        raise InputError("Give --truth or --value, not both.")
    return assignments("--value", values)
