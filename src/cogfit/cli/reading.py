"""The options that say how to read files, and ``cogfit audit``."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cogfit
from cogfit.cli.options import MaybeOut
from cogfit.cli.output import BAD_INPUT, listing, say
from cogfit.errors import InputError
from cogfit.files import check_free

if TYPE_CHECKING:
    from cogfit.data import Data

RULES = ("min_trials", "min_sequence_trials")
READING = ("files", "stimuli", "column", "header", "missing", "wide", *RULES)

app = typer.Typer(help="Read and check data, without fitting them.", no_args_is_help=True)


def _reading(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading")


Files = Annotated[
    list[Path],
    typer.Argument(help="Trials: for each cohort, a file or a folder of participants' files."),
]
Stimuli = Annotated[Path | None, _reading("The table of stimuli.", "FILE")]
Column = Annotated[list[str] | None, _reading("Such as participant=ID. Repeat it.", "OURS=YOURS")]
Header = Annotated[str | None, _reading("The columns of any file with no header.", "A,B,C")]
Missing = Annotated[list[str] | None, _reading("A code for missing, such as -999.", "CODE")]
Wide = Annotated[str | None, _reading("Columns of counts, such as 'Cat-{response}'.", "PATTERN")]
MinTrials = Annotated[int | None, _reading("Leave out infants with fewer (the paper: 20).", "N")]
MinSequence = Annotated[int | None, _reading("Leave out shorter sequences (the paper: 4).", "N")]


def mapping(pairs: list[str] | None) -> dict[str, list[str]]:
    """From the uses of --column."""
    columns: dict[str, list[str]] = {}
    for pair in pairs or ():
        ours, _, theirs = pair.partition("=")
        if not theirs.strip():
            raise InputError(f"--column {pair}: write cogfit's name, = and yours: participant=ID.")
        columns.setdefault(ours, []).append(theirs)
    return columns


def read(kind: str, options: Mapping[str, Any]) -> "Data":
    """Call the reader for a kind of data with those of a command's options that are its."""
    given = {name: options[name] for name in READING if options.get(name) is not None}
    files, given["columns"] = given.pop("files"), mapping(given.pop("column", None))
    given |= {"missing": ",".join(given["missing"])} if "missing" in given else {}
    others = {"gaze": ("stimuli", "wide"), "choices": RULES}[kind]
    if foreign := [name for name in others if name in given]:
        raise InputError(f"--{foreign[0].replace('_', '-')} is not for this model. Leave it out.")
    return (
        cogfit.read_gaze(*files, **given) if kind == "gaze" else cogfit.read_choices(files, **given)
    )


@app.command()
def gcm(
    files: Files,
    stimuli: Stimuli = None,
    column: Column = None,
    header: Header = None,
    missing: Missing = None,
    wide: Wide = None,
    out: MaybeOut = None,
) -> None:
    """Responses and their stimuli."""
    _audit("choices", locals())


@app.command()
def gaze(
    files: Files,
    column: Column = None,
    header: Header = None,
    missing: Missing = None,
    min_trials: MinTrials = None,
    min_sequence_trials: MinSequence = None,
    out: MaybeOut = None,
) -> None:
    """Trials of the infant gaze task."""
    _audit("gaze", locals())


def _audit(kind: str, options: Mapping[str, Any]) -> None:
    from cogfit.data.audit import Audit
    from cogfit.data.log import StoppedError

    if out := options["out"]:
        check_free(out)
    try:
        audit = cogfit.audit(read(kind, options))
    except StoppedError as error:
        audit = Audit.of(error.log)
    say(str(audit))
    if out:
        audit.write(out)
        say(f"\n{listing(out)}")
    raise typer.Exit(0 if audit.passed else BAD_INPUT)
