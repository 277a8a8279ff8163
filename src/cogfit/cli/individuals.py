"""The commands that measure individuals."""

from pathlib import Path
from typing import Annotated

import typer

import cogfit
from cogfit.cli import reading
from cogfit.cli.options import FitInterval, Folder, MaybeOut, Seed, load
from cogfit.cli.output import NOT_TRUSTED, finish, say, sound
from cogfit.files import check_free

app = typer.Typer()


@app.command()
def reliability(folder: Folder, out: MaybeOut = None) -> None:
    """Say how well each score ranks individuals: from the model, split-half and test-retest."""
    result = cogfit.reliability(load(folder, out))
    columns = ["parameter", "reliability", "split_half", "test_retest", "trials", "trials_needed"]
    finish(result, columns * bool(len(result.summary())), out, result.fit_trusted)


@app.command()
def norm(
    folder: Folder, out: Annotated[Path, typer.Option(metavar="FILE", help="A new JSON file.")]
) -> None:
    """Export a fit's population for score, with no participant's data or id."""
    fit = cogfit.load(folder)
    cogfit.norm(fit).save(out)
    say(f"Written: {out}")
    raise typer.Exit(0 if sound(fit) else NOT_TRUSTED)


@app.command()
def score(
    reference: Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder, or a norm.")],
    files: reading.Files,
    out: MaybeOut = None,
    cohort: Annotated[
        str | None, typer.Option(help="The norm's cohort that these were measured like.")
    ] = None,
    offset: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Where a new cohort gets an offset; or none."),
    ] = None,
    stimuli: reading.Stimuli = None,
    column: reading.Column = None,
    header: reading.Header = None,
    missing: reading.Missing = None,
    wide: reading.Wide = None,
    min_trials: reading.MinTrials = None,
    min_sequence_trials: reading.MinSequence = None,
    interval: FitInterval = None,
    seed: Seed = None,
) -> None:
    """Score new participants against a saved fit or norm, with percentiles."""
    options = dict(locals())
    check_free(out) if out else None
    against = cogfit.load_norm(reference)
    data = reading.read(against.kind, options | {"stimuli": stimuli or against.stimuli})
    moved = False if offset == "none" else offset
    result = cogfit.score(against, data, cohort=cohort, offset=moved, interval=interval, seed=seed)
    columns = ["participant", "parameter", "mean", "lower", "upper"]
    columns += ["percentile", "percentile_lower", "percentile_upper"]
    finish(result, columns, out, result.trusted, "participants")


@app.command()
def relate(
    folder: Folder,
    outside: Annotated[Path, typer.Argument(help="A table of participants and the measure.")],
    measure: Annotated[str | None, typer.Option(help="Its column, if there are several.")] = None,
    score: Annotated[list[str] | None, typer.Option(help="By default, all. Repeat it.")] = None,
    column: reading.Column = None,
    missing: reading.Missing = None,
    interval: FitInterval = None,
    out: MaybeOut = None,
) -> None:
    """Regress an outside measure on the scores, allowing for each score's uncertainty."""
    result = cogfit.relate(
        load(folder, out),
        outside,
        measure,
        scores=score,
        columns=reading.mapping(column),
        missing=",".join(missing) if missing else None,
        interval=interval,
    )
    finish(result, [], out, result.trusted)
