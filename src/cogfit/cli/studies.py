"""The commands that simulate and refit many times."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cogfit
from cogfit.cli.options import (
    FitInterval,
    Folder,
    MeanField,
    Seed,
    Steps,
    Truth,
    Value,
    assignments,
    load,
    truth_from,
)
from cogfit.cli.output import UNFINISHED, finish
from cogfit.errors import InputError
from cogfit.files import check_free

FAMILIES = {"gcm": "GCM", "gaze": "Gaze"}

app = typer.Typer()

Out = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="A new or empty folder. If the run is stopped, the same command goes on with it.",
    ),
]
Replicates = Annotated[int | None, typer.Option(help="How many data sets to simulate and fit.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Of Dask. By default, this machine's cores.")
]
Method = Annotated[str | None, typer.Option(help="mcmc or advi. By default the fit's.")]


def _running(
    replicates: int | None, seed: int | None, scheduler: str | None, out: Path | None
) -> Any:
    options = {"seed": seed, "scheduler": scheduler, "checkpoint": out and out / UNFINISHED}
    return options | ({} if replicates is None else {"replicates": replicates})


@app.command()
def recover(
    folder: Folder,
    out: Out = None,
    replicates: Replicates = 100,
    truth: Truth = None,
    value: Value = None,
    method: Method = None,
    mean_field: MeanField = False,
    steps: Steps = None,
    interval: FitInterval = None,
    seed: Seed = None,
    scheduler: Scheduler = None,
) -> None:
    """Simulate from known values and refit, many times, to see what comes back."""
    result = cogfit.recover(
        load(folder, out),
        truth=truth_from(truth, value),
        method=method,
        mean_field=mean_field or None,
        steps=steps,
        interval=interval,
        **_running(replicates, seed, scheduler, out),
    )
    finish(result, ["parameter", "bias", "rmse", "correlation", "coverage"], out, result.trusted)


@app.command()
def calibrate(
    folder: Folder,
    out: Out = None,
    replicates: Annotated[int | None, typer.Option(help="500; with --models, 100 of each.")] = None,
    models: Annotated[
        bool, typer.Option("--models", help="Instead, tell exemplar from prototype on this design.")
    ] = False,
    rival: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Or tell it from this fit. Repeat it.")
    ] = None,
    truth: Annotated[str | None, typer.Option(help="For rivals: draw, mean or prior.")] = None,
    method: Method = None,
    mean_field: MeanField = False,
    steps: Steps = None,
    seed: Seed = None,
    scheduler: Scheduler = None,
) -> None:
    """Test the computation by simulation-based calibration, on a fit's model and design."""
    fit, running = load(folder, out), _running(replicates, seed, scheduler, out)
    if models or rival:
        if method or mean_field or steps:
            raise InputError("Rivals are fitted by MCMC. Leave out the options of ADVI.")
        fits = {str(folder): fit} | {str(other): load(other, None) for other in rival or ()}
        confusion = cogfit.recover_models(fits if rival else fit, truth=truth, **running)
        finish(confusion, ["simulated_by", "picked", "share", "share_se"], out, confusion.trusted)
    if truth:
        raise InputError("Calibration takes its truth from the prior. Leave out --truth.")
    result = cogfit.calibrate(
        fit, method=method, mean_field=mean_field or None, steps=steps, **running
    )
    finish(result, ["parameter", "p_value", "fault"], out, result.passed and result.trusted)


@app.command()
def plan(
    pilot: Annotated[
        str,
        typer.Argument(metavar="DIR|gcm|gaze", help="A fit's folder; or a family, without one."),
    ],
    participants: Annotated[str, typer.Option(metavar="N,N", help="The sample sizes to try.")],
    trials: Annotated[str, typer.Option(metavar="N,N", help="Planned for each participant.")],
    out: Out = None,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A true shared value. Repeat it.")
    ] = None,
    truth: Annotated[str | None, typer.Option(help="draw, to allow for the fit's doubt.")] = None,
    effect: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=NULL]", help="Give the power for this. Repeat it."),
    ] = None,
    missing: Annotated[float | None, typer.Option(help="The share of trials not recorded.")] = None,
    dropout: Annotated[
        float | None, typer.Option(help="The chance of leaving after each sequence or pass.")
    ] = None,
    stimuli: Annotated[Path | None, typer.Option(metavar="FILE", help="With gcm.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="With a family.")] = None,
    formula: Annotated[list[str] | None, typer.Option(help="With a family. Repeat it.")] = None,
    replicates: Replicates = 100,
    interval: FitInterval = None,
    seed: Seed = None,
    scheduler: Scheduler = None,
) -> None:
    """Give power, interval width and reliability, over a grid of participants and trials."""
    if pilot in FAMILIES and not Path(pilot, "fit.nc").exists():
        check_free(out) if out else None
        settings = {"formulas": formula} if formula else {}
        subject = cogfit.read_model(getattr(cogfit, FAMILIES[pilot]), model, **settings)
    elif stimuli or model or formula:
        raise InputError(f"{pilot} has its own model and stimuli. To state them, plan gcm or gaze.")
    else:
        subject = load(Path(pilot), out)
    stated = [text for text in effect or () if "=" in text.rpartition("]")[2]]
    result = cogfit.plan(
        subject,
        stimuli,
        participants=_numbers("--participants", participants),
        trials=_numbers("--trials", trials),
        truth=truth_from(truth, value),
        effects=effect and dict.fromkeys({*effect} - {*stated}) | assignments("--effect", stated),
        missing=missing,
        dropout=dropout,
        interval=interval,
        **_running(replicates, seed, scheduler, out),
    )
    columns = ["participants", "trials", "parameter", "power", "power_se", "width", "reliability"]
    finish(result, columns, out, result.trusted)


def _numbers(option: str, text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} {text}: write whole numbers, such as 20,40,80.") from None
