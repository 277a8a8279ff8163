"""The ``cogfit`` command. It only calls public functions and formats what they return.

Exit status: 0 done; 2 bad input; 3 results written, but the fit is not to be trusted.
"""

import atexit
import gc
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import cogfit
from cogfit.files import check_free

BAD_INPUT, NOT_TRUSTED = 2, 3

app = typer.Typer(
    help="Bayesian cognitive models of individuals, fitted exactly in seconds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
fit_app = typer.Typer(help="Fit a model, and write the results to a folder.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

Out = Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the results.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same draws.")]
Chains = Annotated[int, typer.Option(help="The number of chains.")]
Draws = Annotated[
    int | None, typer.Option(help="Per chain. By default, as many as a clean verdict takes.")
]
Interval = Annotated[float, typer.Option(help="The probability within each interval.")]
NoReport = Annotated[
    bool, typer.Option("--no-report", help="Write no HTML report. This version never writes one.")
]


@fit_app.command()
def gcm(
    responses: Annotated[Path, typer.Argument(help="A CSV of responses, or KruschkeData.Rdata.")],
    out: Out,
    stimuli: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV of stimuli.")] = None,
    preset: Annotated[str, typer.Option(help="aggregate, individual or two-groups.")] = "",
    seed: Seed = None,
    chains: Chains = 4,
    draws: Draws = None,
    interval: Interval = 0.89,
    no_report: NoReport = False,
) -> None:
    """The Generalized Context Model of categorisation."""
    check_free(out)
    data = cogfit.read_choices(responses, stimuli)
    model = cogfit.GCM.preset(preset)
    fit = cogfit.fit(model, data, seed=seed, chains=chains, draws=draws, interval=interval)
    fit.write(out)
    _conclude([(fit, out)])


@fit_app.command()
def gaze(
    files: Annotated[list[Path], typer.Argument(help="A CSV of trials for each cohort.")],
    out: Out,
    preset: Annotated[str, typer.Option(help="poli2024.")] = "",
    seed: Seed = None,
    chains: Chains = 4,
    draws: Draws = None,
    interval: Interval = 0.89,
    no_report: NoReport = False,
) -> None:
    """The infant gaze model of Poli et al. (2024)."""
    check_free(out)
    data = cogfit.read_gaze(*files)
    model = cogfit.Gaze.preset(preset)
    fit = cogfit.fit(model, data, seed=seed, chains=chains, draws=draws, interval=interval)
    fit.write(out)
    _conclude([(fit, out)])


@app.command()
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder named cogfit-demo.")
    ] = None,
) -> None:
    """Fit both families to simulated examples."""
    _say("Fitting both families to simulated data. The first run compiles, so it takes longer.")
    _conclude(cogfit.demo(out))


def _conclude(results: Iterable[tuple["cogfit.Fit", Path]]) -> None:
    trusted = True
    for fit, folder in results:
        _say(f"\n{fit}\n")
        if len(summary := fit.summary()):
            shown = summary.set_index("parameter")[["mean", "sd", "lower", "upper"]]
            _say(shown.rename_axis(None).to_string(float_format="%.3f") + "\n")
        _say(f"Written to {folder}: {', '.join(sorted(p.name for p in folder.glob('[!.]*')))}")
        trusted &= fit.verdict.trusted
    raise typer.Exit(0 if trusted else NOT_TRUSTED)


def _say(text: str, *, err: bool = False) -> None:
    """Print, with any control characters from users' labels made harmless."""
    typer.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text), err=err)


def main() -> None:
    """Run the command."""
    # Collecting garbage among the libraries' objects, on import and at exit, takes half a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="cogfit")
    except cogfit.InputError as error:
        _say(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
