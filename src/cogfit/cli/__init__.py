"""The ``cogfit`` command. It only calls public functions and formats what they return.

Exit status: 0 done; 2 bad input; 3 results written, but the fit is not to be trusted.
"""

import atexit
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

import cogfit
from cogfit.cli import individuals, studies
from cogfit.cli.fit import app as fit_app
from cogfit.cli.options import Folder, MaybeOut, Seed, Truth, Value, load, truth_from
from cogfit.cli.output import BAD_INPUT, NOT_TRUSTED, conclude, finish, say, sound
from cogfit.cli.reading import app as audit_app
from cogfit.files import staged, write_csv

app = typer.Typer(
    help="Bayesian cognitive models of individuals, fitted exactly in seconds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(audit_app, name="audit")
app.add_typer(fit_app, name="fit")
app.add_typer(individuals.app)
app.add_typer(studies.app)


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
    say(f"{fit.verdict}\n\nWritten: {', '.join(map(str, paths))}")
    raise typer.Exit(0 if fit.verdict.trusted else NOT_TRUSTED)


@app.command()
def check(
    folder: Folder,
    prior: Annotated[bool, typer.Option("--prior", help="Simulate from the priors.")] = False,
    seed: Seed = None,
    out: MaybeOut = None,
) -> None:
    """Compare the real data with data that the fit simulates."""
    fit = load(folder, out)
    result = cogfit.check(fit, prior=prior, seed=seed)
    finish(result, [], out, result.fit_trusted and result.passed)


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
    data = cogfit.simulate(fit, truth=truth_from(truth, value), seed=seed)
    say(f"{data.notes[0]}\nWritten: {', '.join(map(str, data.write(out)))}")
    raise typer.Exit(0 if truth == "prior" or sound(fit) else NOT_TRUSTED)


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
    fits = {str(folder): load(folder, out) for folder in folders}
    result = cogfit.compare(fits, leave_out=leave_out, refits=refits)
    columns = ["outcome", "fit", "elpd", "se", "difference", "difference_se"]
    finish(result, columns, out, result.trusted)


@app.command()
def priors(folder: Folder) -> None:
    """List a fit's priors, and say how far its results lean on them."""
    fit = cogfit.load(folder)
    say(f"{cogfit.priors(fit).to_string(index=False)}\n")
    finish(cogfit.prior_sensitivity(fit), [], None, sound(fit))


@app.command()
def predict(
    folder: Folder,
    stimuli: Annotated[Path, typer.Argument(help="A CSV of stimulus and each dimension.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new CSV file.")] = None,
    each: Annotated[bool, typer.Option("--each", help="For each participant.")] = False,
) -> None:
    """Give a GCM fit's chance of each response to new stimuli."""
    fit = cogfit.load(folder)
    table = cogfit.predict(fit, stimuli, each=each)
    if out:
        with staged(out.expanduser().parent) as stage:
            write_csv(table, stage / out.name)
    say(f"Written: {out}" if out else table.to_string(index=False, float_format="%.3f"))
    raise typer.Exit(0 if sound(fit) else NOT_TRUSTED)


@app.command()
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder named cogfit-demo.")
    ] = None,
) -> None:
    """Fit both families to simulated examples."""
    say("Fitting both families to simulated data. The first run compiles, so it takes longer.")
    conclude(cogfit.demo(out))


def main() -> None:
    """Run the command."""
    # Collecting garbage among the libraries' objects, on import and at exit, takes half a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So as to tidy up.
    try:
        app(prog_name="cogfit")
    except cogfit.InputError as error:
        say("\n".join([f"Error: {error}", *getattr(error, "__notes__", [])]), err=True)
        sys.exit(BAD_INPUT)
    except MemoryError:
        say("Error: the memory ran out. Ask for fewer draws, or fit fewer participants.", err=True)
        sys.exit(BAD_INPUT)
