"""A GCM fit in tables and in words."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.data.choices import answered
from cogfit.data.stimuli import categories, stimulus_rows
from cogfit.engine.diagnostics import estimates
from cogfit.engine.generate import Generator, Parameters
from cogfit.families.gcm.confounds import confounded
from cogfit.families.gcm.design import prepare_choices
from cogfit.model import Description, Prepared
from cogfit.results.tree import flat_draws
from cogfit.words import number

if TYPE_CHECKING:
    from cogfit.families.gcm import GCM
    from cogfit.results.fit import Fit

DRAWS = (500, 4000)
"""The least and the most to predict from. They are good to 4% and 2% of a prediction's SD."""
WORK = 4 * 10**8
TANGLED = 0.9
REFERENCES = {
    "Lee and Wagenmakers": "Lee, M. D., & Wagenmakers, E.-J. (2014). Bayesian cognitive modeling: "
    "A practical course. Cambridge University Press.",
    "Nosofsky": "Nosofsky, R. M. (1986). Attention, similarity, and the identification-"
    "categorization relationship. Journal of Experimental Psychology: General, 115(1), 39-57.",
}
OPTIONAL = {
    "bias": "response bias",
    "gamma": "response scaling (gamma)",
    "r": "the Minkowski exponent",
    "lapse": "a lapse rate",
}


def describe(model: GCM) -> Description:
    """The model, for a methods section."""
    title = "Prototype model" if model.prototype else "Generalized Context Model"
    metric = "Minkowski" if "r" in model.free or model.is_fixed("r") else model.metric
    groups = 2 if model.variant == "two-groups" else model.groups
    sentences = [
        "Responses were modelled by the Generalized Context Model (Nosofsky, 1986), with "
        f"{metric.replace('eu', 'Eu')} distance and {model.similarity.replace('ga', 'Ga')} "
        "similarity.",
        "Each category was represented by its mean alone." * model.prototype,
        "The priors were those of Lee and Wagenmakers (2014)." * bool(model.variant),
        f"Also estimated: {', '.join(OPTIONAL[name] for name in model.free)}." * bool(model.free),
        model.structure(),
        f"Each participant belonged to one of {groups} groups that differ in attention."
        * (groups > 1),
        "Any participant could be a guesser, who answers at random." * model.guessers,
    ]
    text = " ".join(filter(None, sentences))
    return Description(title, text, [entry for key, entry in REFERENCES.items() if key in text])


def expected_counts(
    fit: Fit, prepared: Prepared, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's expected counts, averaged over draws; and each draw's sums by group."""
    arrays = {**prepared.constants, **prepared.covariates, **prepared.trials}
    work = len(prepared.owner) * np.prod(arrays["exemplars"].shape[-3:])
    whole = flat_draws(fit.tree["posterior"].to_dataset())
    step = -(-fit.verdict.chains * fit.verdict.draws // np.clip(WORK // work, *DRAWS))
    draws = Parameters(*({name: x[::step] for name, x in part.items()} for part in whole))
    return Generator(fit.model, prepared).expected(draws, groups)


def cell_keys(prepared: Prepared, by: str | None) -> pd.DataFrame:
    """Each cell's participant, level and stimulus."""
    keys = prepared.keys()
    if by and by.casefold() not in keys.columns[2:]:
        keys.insert(2, "level" if by.casefold() in keys else by, prepared.level[prepared.owner])
    return keys


def prediction_tables(fit: Fit) -> dict[str, pd.DataFrame]:
    """Observed and predicted counts, overall and by participant, and each participant's RMSD."""
    model: GCM = fit.model  # type: ignore[assignment]
    stimuli, counts = fit.data.tables["stimuli"], fit.itemised.trials["answers"]
    _, cell = prepare_choices(model, fit.data, fit.scaling, merged=False)
    stimulus = stimulus_rows(answered(fit.data), stimuli)[np.unique(cell, return_index=True)[1]]
    keys = cell_keys(fit.itemised, model.by)
    items = keys.iloc[:, 2:].assign(category=stimuli["category"].to_numpy()[stimulus])
    items = items.iloc[np.argsort(stimulus, kind="stable")]
    groups = items.groupby(list(items.columns), sort=False).ngroup().sort_index().to_numpy()
    expected, totals = expected_counts(fit, fit.itemised, groups)
    observed = pd.DataFrame(counts).groupby(groups).sum().to_numpy()

    labels = categories(stimuli)
    overall = _long(items.drop_duplicates(), labels, observed, totals.mean(axis=0))
    overall = overall.join(estimates(totals.reshape(len(totals), -1), fit.interval).iloc[:, 2:])
    each = _long(keys, labels, counts, expected)
    rmsd = _squared_errors(each).groupby([each["cohort"], each["participant"]], sort=False).mean()
    return {
        "predictions": overall,
        "participant_predictions": each,
        "rmsd": np.sqrt(rmsd).rename("rmsd").reset_index(),
    }


def _long(
    keys: pd.DataFrame, labels: list[str], observed: np.ndarray, predicted: np.ndarray
) -> pd.DataFrame:
    """A row for each key and response."""
    return keys.merge(pd.Series(labels, name="response"), how="cross").assign(
        trials=observed.sum(axis=1).repeat(len(labels)).astype(int),
        observed=observed.ravel().astype(int),
        predicted=predicted.ravel(),
    )


def _squared_errors(table: pd.DataFrame) -> pd.Series:
    return ((table["predicted"] - table["observed"]) / table["trials"]) ** 2


def average(posterior: xr.Dataset, name: str) -> xr.DataArray:
    """A parameter's draws, averaged over participants and levels if they differ in it."""
    return posterior[name].astype(float).mean({"participant", "by"} & {*posterior[name].dims})


def findings(model: GCM, fit: Fit) -> list[str]:
    """The main results in sentences, and then what should worry the reader."""
    sentences = [_estimates(model, level, posterior) for level, _, posterior in fit.levels()]
    sentences.append(
        "Predicted proportions miss the observed ones by an RMSD of "
        f"{fit.table('rmsd')['rmsd'].mean():.3f} for the average person, and "
        f"{np.sqrt(_squared_errors(fit.table('predictions')).mean()):.3f} for everybody's answers "
        "summed."
    )
    posterior = fit.tree["posterior"].to_dataset()
    if "group" in posterior:
        sentences += _groups(model, posterior)
    if names := confounded(model, fit.itemised):
        what = " from ".join(names) if names[1:] else f"the value of {names[0]}"
        sentences.append(
            f"This design cannot tell {what}, so the estimates rest on the priors. Hold one "
            "still with --fix."
        )
    else:
        sentences += _tangled(model, posterior)
    trained = fit.table("predictions").query("category != ''")
    right = trained.query("response == category")["observed"].sum()
    if right < trained["observed"].sum() / len(categories(fit.data.tables["stimuli"])):
        sentences.append(
            "Answers to the trained stimuli are right less often than guesses would be, which the "
            "model cannot describe. Check that the responses' labels are not swapped."
        )
    if (
        model.variant
        and "sensitivity" in posterior
        and 3.75 < posterior["sensitivity"].median() < 5
    ):
        sentences.append(
            "Sensitivity presses against this preset's upper bound of 5, so it is understated. "
            "Leave the preset out: the default model has no bound."
        )
    return sentences


def _estimates(model: GCM, level: str, posterior: xr.Dataset) -> str:
    parts = []
    for name in ("sensitivity", "attention", *model.free):
        if name in posterior:
            mean = average(posterior, name).mean(["chain", "draw"])
            shares = mean.to_series().items() if mean.ndim else ()
            listed = ", ".join(f"{share:.2f} to {label}" for label, share in shares)
            parts.append(f"{name} is {listed or number(float(mean))}")
    scope = "On average" if "participant" in posterior.dims or model.formulas else "For everybody"
    return f"{scope}{f' in {level}' if level else ''}, {' and '.join(parts) or 'all is fixed'}."


def _groups(model: GCM, posterior: xr.Dataset) -> list[str]:
    likeliest = posterior["group"].mean(["chain", "draw"]).idxmax("level").to_series()
    counts = likeliest.value_counts().reindex(posterior["level"].to_numpy(), fill_value=0)
    listed = ", ".join(f"{name} for {count}" for name, count in counts.items())
    sentences = [f"Of {len(likeliest)} participants, the likeliest group is {listed}."]
    if "high" in counts:
        dimension = model.order_by or str(posterior["dimension"][0].item())
        sentences[0] += f" Low and high are in attention to {dimension}."
        means = posterior.get("attention_mean")
        if means is not None and "dimension" in means.dims:
            gaps = abs(means.diff("latent_group")).mean({*means.dims} - {"dimension"}).to_series()
            if gaps[dimension] < gaps.max() / 2:
                sentences.append(
                    f"The groups differ more in attention to {gaps.idxmax()}, so their labels may "
                    f"be mixed up. Fit again with --order-by {gaps.idxmax()}."
                )
    return sentences


def _tangled(model: GCM, posterior: xr.Dataset) -> list[str]:
    names = [name for name in ("sensitivity", *model.free) if name in posterior and name != "bias"]
    logs = {name: np.log(average(posterior, name).to_numpy().ravel()) for name in names}
    return [
        f"These data can hardly tell {first} from {second}: their draws correlate at {r:.2f}."
        for first, second in itertools.combinations(names, 2)
        if abs(r := np.corrcoef(logs[first], logs[second])[0, 1]) > TANGLED
    ]
