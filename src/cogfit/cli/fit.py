"""``cogfit fit``. An option that is not given leaves the model's own default, or its file's."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cogfit
from cogfit.cli.options import (
    Chains,
    Draws,
    Interval,
    MeanField,
    Method,
    NoReport,
    Out,
    Seed,
    Steps,
    assignments,
)
from cogfit.cli.output import conclude
from cogfit.cli.reading import (
    READING,
    Column,
    Files,
    Header,
    MinSequence,
    MinTrials,
    Missing,
    Stimuli,
    Wide,
    read,
)
from cogfit.files import check_free
from cogfit.settings import INTERVAL

FIT_OPTIONS = ("method", "seed", "chains", "draws", "interval", "mean_field", "steps")
NOT_SETTINGS = (*FIT_OPTIONS, *READING, "out", "no_report", "model")

app = typer.Typer(help="Fit a model, and write the results to a folder.", no_args_is_help=True)


def _model(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="The model")


ModelFile = Annotated[Path | None, _model("A TOML file of any settings.", metavar="FILE")]
Pooling = Annotated[str | None, _model("partial (if there are participants), complete or none.")]
Vary = Annotated[str | None, _model("The parameters that participants differ in.", metavar="A,B")]
Formulas = Annotated[list[str] | None, _model("Such as 'curiosity ~ age + sex'. Repeat for more.")]
By = Annotated[str | None, _model("Separate parameters for each level.", metavar="COLUMN")]
Priors = Annotated[list[str] | None, _model("Such as 'gamma=Gamma(2, 1)'.", metavar="NAME=PRIOR")]
Fix = Annotated[list[str] | None, _model("Such as attention=equal.", metavar="NAME=VALUE")]


@app.command()
def gcm(
    files: Files,
    out: Out,
    stimuli: Stimuli = None,
    column: Column = None,
    header: Header = None,
    missing: Missing = None,
    wide: Wide = None,
    preset: Annotated[
        str | None, _model("aggregate, individual, two-groups, contaminants.")
    ] = None,
    model: ModelFile = None,
    pooling: Pooling = None,
    vary: Vary = None,
    formula: Formulas = None,
    by: By = None,
    prior: Priors = None,
    fix: Fix = None,
    metric: Annotated[str | None, _model("city-block (the default) or euclidean.")] = None,
    similarity: Annotated[str | None, _model("exponential (the default) or gaussian.")] = None,
    free: Annotated[str | None, _model("Any of bias,gamma,r,lapse.", metavar="A,B")] = None,
    prototype: Annotated[
        bool | None, _model("Category means, not exemplars.", "--prototype")
    ] = None,
    groups: Annotated[int | None, _model("Latent groups that differ in attention.")] = None,
    guessers: Annotated[bool | None, _model("Some may answer at random.", "--guessers")] = None,
    order_by: Annotated[str | None, _model("The dimension that names the groups.")] = None,
    method: Method = "mcmc",
    seed: Seed = None,
    chains: Chains = 4,
    draws: Draws = None,
    interval: Interval = INTERVAL,
    mean_field: MeanField = False,
    steps: Steps = None,
    no_report: NoReport = False,
) -> None:
    """The Generalized Context Model of categorisation."""
    _fit("GCM", "choices", dict(locals()))


@app.command()
def gaze(
    files: Files,
    out: Out,
    column: Column = None,
    header: Header = None,
    missing: Missing = None,
    min_trials: MinTrials = None,
    min_sequence_trials: MinSequence = None,
    preset: Annotated[str | None, _model("poli2024, or its rival poli2024-pooled.")] = None,
    model: ModelFile = None,
    pooling: Pooling = None,
    vary: Vary = None,
    formula: Formulas = None,
    by: By = None,
    prior: Priors = None,
    fix: Fix = None,
    outcomes: Annotated[str | None, _model("By default, all in the data.", metavar="A,B")] = None,
    looking_time: Annotated[str | None, _model("student (the default), lognormal, gamma.")] = None,
    locations: Annotated[int | None, _model("By default, as many as the data show.")] = None,
    prior_count: Annotated[float | None, _model("The learner's, for each location.")] = None,
    forgetting: Annotated[float | None, _model("The share that it forgets on each trial.")] = None,
    risk_start: Annotated[int | None, _model("The first trial with possible look-aways.")] = None,
    correlated: Annotated[bool | None, _model("Let scores correlate.", "--correlated")] = None,
    curiosity_change: Annotated[
        bool | None, _model("Let it change over the session.", "--curiosity-change")
    ] = None,
    splines: Annotated[str | None, _model("Slopes to bend into splines.", metavar="A,B")] = None,
    method: Method = "mcmc",
    seed: Seed = None,
    chains: Chains = 4,
    draws: Draws = None,
    interval: Interval = INTERVAL,
    mean_field: MeanField = False,
    steps: Steps = None,
    no_report: NoReport = False,
) -> None:
    """The infant gaze model, after Poli et al. (2024)."""
    _fit("Gaze", "gaze", dict(locals()))


def _fit(family: str, kind: str, options: dict[str, Any]) -> None:
    check_free(out := options["out"])
    options["fix"] = assignments("--fix", options["fix"])
    options["priors"] = assignments("--prior", options.pop("prior"), words=True)
    options["formulas"] = options.pop("formula") or None
    settings = {k: x for k, x in options.items() if x is not None and k not in NOT_SETTINGS}
    data = read(kind, options)
    model = cogfit.read_model(getattr(cogfit, family), options["model"], **settings)
    fit = cogfit.fit(model, data, **{name: options[name] for name in FIT_OPTIONS})
    fit.write(out, report=not options["no_report"])
    conclude([(fit, out)])
