"""The ``cogfit`` command. It only calls public functions and formats what they return.

Exit status: 0 done; 2 bad input; 3 results written, but the fit is not to be trusted.
"""

import atexit
import gc
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cogfit
from cogfit.files import check_free

if TYPE_CHECKING:
    from cogfit.data import Data
    from cogfit.model import Model
    from cogfit.workflow.result import StepResult

BAD_INPUT, NOT_TRUSTED = 2, 3
FIT_OPTIONS = ("method", "seed", "chains", "draws", "interval", "mean_field", "steps")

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
NoReport = Annotated[bool, typer.Option("--no-report", help="Skip the checks and report.html.")]
Method = Annotated[str, typer.Option(help="mcmc, which is exact, or advi.")]
MeanField = Annotated[
    bool, typer.Option("--mean-field", help="Classic ADVI, which ignores correlations.")
]
Steps = Annotated[int | None, typer.Option(help="Of ADVI. By default, until it has converged.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder, or its fit.nc.")]
MaybeOut = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new or empty folder for tables and figures.")
]
Truth = Annotated[
    str | None,
    typer.Option(help="draw (from the posterior; the default), mean, prior, or a CSV of values."),
]
Value = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="A true value, in place of --truth. Repeat for more."),
]


@fit_app.command()
def gcm(
    responses: Annotated[Path, typer.Argument(help="A CSV of responses, or KruschkeData.Rdata.")],
    out: Out,
    stimuli: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV of stimuli.")] = None,
    preset: Annotated[str, typer.Option(help="aggregate, individual or two-groups.")] = "",
    method: Method = "mcmc",
    seed: Seed = None,
    chains: Chains = 4,
    draws: Draws = None,
    interval: Interval = 0.89,
    mean_field: MeanField = False,
    steps: Steps = None,
    no_report: NoReport = False,
) -> None:
    """The Generalized Context Model of categorisation."""
    check_free(out)
    _fit(cogfit.read_choices(responses, stimuli), cogfit.GCM.preset(preset), locals())


@fit_app.command()
def gaze(
    files: Annotated[list[Path], typer.Argument(help="A CSV of trials for each cohort.")],
    out: Out,
    preset: Annotated[str, typer.Option(help="poli2024, or its rival poli2024-pooled.")] = "",
    method: Method = "mcmc",
    seed: Seed = None,
    chains: Chains = 4,
    draws: Draws = None,
    interval: Interval = 0.89,
    mean_field: MeanField = False,
    steps: Steps = None,
    no_report: NoReport = False,
) -> None:
    """The infant gaze model of Poli et al. (2024)."""
    check_free(out)
    _fit(cogfit.read_gaze(*files), cogfit.Gaze.preset(preset), locals())


def _fit(data: "Data", model: "Model", options: dict[str, Any]) -> None:
    fit = cogfit.fit(model, data, **{name: options[name] for name in FIT_OPTIONS})
    fit.write(options["out"], report=not options["no_report"])
    _conclude([(fit, options["out"])])


@app.command()
def report(
    folder: Folder,
    figures: Annotated[
        str | None, typer.Option(help="pdf, png or svg: also save each figure for print.")
    ] = None,
) -> None:
    """Write a fit's report.html, with its checks and figures."""
    fit = cogfit.load(folder)
    paths = cogfit.report(fit, folder.parent if folder.is_file() else folder, figures=figures)
    _say(f"{fit.verdict}\n\nWritten: {', '.join(map(str, paths))}")
    raise typer.Exit(0 if fit.verdict.trusted else NOT_TRUSTED)


@app.command()
def check(
    folder: Folder,
    prior: Annotated[bool, typer.Option("--prior", help="Simulate from the priors.")] = False,
    seed: Seed = None,
    out: MaybeOut = None,
) -> None:
    """Compare the real data with data that the fit simulates."""
    fit = _load(folder, out)
    result = cogfit.check(fit, prior=prior, seed=seed)
    _finish(result, [], out, (prior or _sound(fit)) and result.passed)


@app.command()
def simulate(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file, which fit reads.")],
    truth: Truth = None,
    value: Value = None,
    seed: Seed = None,
) -> None:
    """Simulate new data on a fit's own design."""
    fit = cogfit.load(folder)
    data = cogfit.simulate(fit, truth=_truth(truth, value), seed=seed)
    _say(f"{data.notes[0]}\nWritten: {', '.join(map(str, data.write(out)))}")
    raise typer.Exit(0 if truth == "prior" or _sound(fit) else NOT_TRUSTED)


@app.command()
def recover(
    folder: Folder,
    out: MaybeOut = None,
    replicates: Annotated[int, typer.Option(help="How many data sets to simulate and fit.")] = 100,
    truth: Truth = None,
    value: Value = None,
    method: Annotated[str | None, typer.Option(help="mcmc or advi. By default the fit's.")] = None,
    mean_field: MeanField = False,
    steps: Steps = None,
    interval: Annotated[float | None, typer.Option(help="By default the fit's.")] = None,
    seed: Seed = None,
) -> None:
    """Simulate from known values and refit, many times, to see what comes back."""
    fit = _load(folder, out)
    result = cogfit.recover(
        fit,
        replicates=replicates,
        truth=_truth(truth, value),
        method=method,
        mean_field=mean_field or None,
        steps=steps,
        interval=interval,
        seed=seed,
    )
    trusted = (truth == "prior" or _sound(fit)) and result.trusted
    _finish(result, ["parameter", "bias", "rmse", "correlation", "coverage"], out, trusted)


@app.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Fits of the same data.")],
    leave_out: Annotated[str, typer.Option(help="trial, or participant.")] = "trial",
    refits: Annotated[int, typer.Option(help="The most exact refits to spend on each fit.")] = 20,
    out: MaybeOut = None,
) -> None:
    """Rank fits by how well each predicts data that it has not seen."""
    if len(set(folders)) < len(folders):
        raise cogfit.InputError("A fit is named twice. Name each once.")
    fits = {str(folder): _load(folder, out) for folder in folders}
    result = cogfit.compare(fits, leave_out=leave_out, refits=refits)
    columns = ["outcome", "fit", "elpd", "se", "difference", "difference_se"]
    _finish(result, columns, out, result.trusted)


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
        _say(_listing(folder))
        trusted &= fit.verdict.trusted
    raise typer.Exit(0 if trusted else NOT_TRUSTED)


def _finish(result: "StepResult", columns: list[str], out: Path | None, trusted: bool) -> None:
    if out:
        result.write(out)
    _say(str(result))
    if columns:
        table = result.summary()[columns]
        _say("\n" + table.to_string(index=False, float_format="{:,.3f}".format, na_rep=""))
    if out:
        _say(f"\n{_listing(out)}")
    raise typer.Exit(0 if trusted else NOT_TRUSTED)


def _load(folder: Path, out: Path | None) -> "cogfit.Fit":
    """A fit to work on, once it is known that the work can be written."""
    if out:
        check_free(out)
    return cogfit.load(folder)


def _sound(fit: "cogfit.Fit") -> bool:
    """Whether a fit that a step draws on is trusted. Says so if it is not."""
    if not fit.verdict.trusted:
        _say(str(fit.verdict))
    return fit.verdict.trusted


def _truth(truth: str | None, values: list[str] | None) -> str | dict[str, float] | None:
    if not values:
        return truth
    if truth:
        raise cogfit.InputError("Give --truth or --value, not both.")
    return _assignments("--value", values)


def _assignments(option: str, texts: list[str]) -> dict[str, float]:
    found = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            found[name.strip()] = float(number if name else "")
        except ValueError:
            raise cogfit.InputError(f"{option} {text}: write a name, = and a number.") from None
    return found


def _listing(folder: Path) -> str:
    names = sorted(path.name for path in folder.expanduser().glob("[!.]*"))
    return f"Written to {folder}: {', '.join(names)}"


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
