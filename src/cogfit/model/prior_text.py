"""Distributions as users write and read them, such as ``Normal(0, 1)``. Nothing is evaluated."""

import ast
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist

from cogfit.errors import InputError
from cogfit.model.links import Correlations, Linked

ARGUMENTS = {
    "Beta": ("concentration1", "concentration0"),
    "Cauchy": ("loc", "scale"),
    "Dirichlet": ("concentration",),
    "Exponential": ("rate",),
    "Gamma": ("concentration", "rate"),
    "HalfCauchy": ("scale",),
    "HalfNormal": ("scale",),
    "LKJ": ("concentration",),
    "LogNormal": ("loc", "scale"),
    "Normal": ("loc", "scale"),
    "StudentT": ("df", "loc", "scale"),
    "TruncatedNormal": ("loc", "scale", "low", "high"),
    "Uniform": ("low", "high"),
    "ZeroSumNormal": ("scale",),
}
ANY_SIGN = ("loc", "low", "high")


def parse(name: str, text: str) -> tuple[str, dict[str, np.ndarray]]:
    """A distribution's name and its checked arguments."""
    try:
        call: Any = ast.parse(text.strip(), mode="eval").body
        kind = {known.casefold(): known for known in ARGUMENTS}[call.func.id.casefold()]
    except (SyntaxError, ValueError, AttributeError, KeyError, RecursionError):
        raise InputError(
            f"The prior of {name} is {text!r}. Write one like Normal(0, 1), with one of "
            f"{', '.join(ARGUMENTS)}."
        ) from None
    keys = ARGUMENTS[kind]
    try:
        nodes = dict(zip(keys[: len(call.args)], call.args, strict=True))
        nodes |= {keyword.arg: keyword.value for keyword in call.keywords}
        values = {key: np.array(ast.literal_eval(node), float) for key, node in nodes.items()}
        needed = {*keys} - ({"low", "high"} if kind == "TruncatedNormal" else set())
        signed = (np.isfinite(x) & ((x > 0) | (key in ANY_SIGN)) for key, x in values.items())
        ordered = np.all(values.get("low", -np.inf) < values.get("high", np.inf))
        if not (needed <= values.keys() <= {*keys} and all(map(np.all, signed)) and ordered):
            raise ValueError
    except (ValueError, TypeError):
        raise InputError(
            f"The prior of {name} is {text!r}. Write {kind}({', '.join(keys)}) with numbers: all "
            "but a location or a bound above zero, and low below high."
        ) from None
    return kind, values


def build(name: str, text: str, default: dist.Distribution) -> dist.Distribution:
    """The distribution that a text names, in the shape of the one that it replaces."""
    kind, values = parse(name, text)
    special = {
        "LKJ": Correlations,
        "ZeroSumNormal": dist.ZeroSumNormal,
        "Dirichlet": dist.Dirichlet,
    }
    base = default.base_dist if isinstance(default, dist.ExpandedDistribution) else default
    needed = next((k for k, cls in special.items() if isinstance(base, cls)), None)
    try:
        if needed != (kind if kind in special else None):
            raise ValueError
        if isinstance(default, Correlations):
            return Correlations(default.size, values["concentration"].item())
        if kind == "ZeroSumNormal":
            made = dist.ZeroSumNormal(values["scale"].item(), default.event_shape)
            return made.expand(default.batch_shape)
        shaped = {key: np.broadcast_to(x, default.shape()) for key, x in values.items()}
        return getattr(dist, kind)(**shaped)
    except ValueError:
        raise InputError(
            f"The prior of {name} is {text!r}, which does not have its shape, {default.shape()}. "
            f"Write one like its default, {write(default)}."
        ) from None


def check_range(name: str, text: str, default: dist.Distribution) -> None:
    """Refuse a prior that allows values which the parameter cannot take."""
    made = build(name, text, default)
    if made.event_shape:
        return
    for end in (-15.0, 15.0):
        value = dist.biject_to(made.support)(np.full(made.shape(), end))
        if not np.all(default.support(value)):
            raise InputError(
                f"The prior of {name} is {text!r}, which allows values that it cannot take. "
                f"Write one that stays within the range of its default, {write(default)}."
            )


def write(distribution: Any, say: Callable[[str, Any], str] | None = None) -> str:
    """The inverse of ``build``. ``say`` may put an argument in other words."""
    if isinstance(distribution, dist.ExpandedDistribution | dist.Independent):
        return write(distribution.base_dist, say)
    kind = "LKJ" if isinstance(distribution, Correlations) else type(distribution).__name__
    if kind != "LKJ" and isinstance(distribution, Linked):
        return f"{write(distribution.free, say)}{_scale(distribution)}"
    cut = "Truncated" in kind and isinstance(distribution.base_dist, dist.Normal)
    if not (kind in ARGUMENTS or cut or distribution.arg_constraints):
        return getattr(distribution, "words", kind)
    values = vars(distribution)
    if cut:
        kind, values = "TruncatedNormal", vars(distribution.base_dist) | values
    if kind == "ZeroSumNormal":
        values = {"scale": distribution.scale}
    parts = []
    for key in ARGUMENTS.get(kind, getattr(distribution, "arg_constraints", ())):
        if kind != "TruncatedNormal" or key in values:
            value = values[key] if key in values else getattr(distribution, key)
            named = f"{key}=" * (kind == "TruncatedNormal" and key in ("low", "high"))
            parts.append(named + ((say and say(key, value)) or numbers(value)))
    return f"{kind.removesuffix('Probs')}({', '.join(parts)})"


def numbers(value: Any) -> str:
    """A number, or a list of them where they differ."""
    flat = np.asarray(jax.device_get(value), float).ravel()
    texts = [f"{x:.6g}" for x in flat]
    return texts[0] if len({*texts}) == 1 else f"[{', '.join(texts)}]"


def _scale(distribution: Linked) -> str:
    support = distribution.support
    if support is dist.constraints.simplex:
        return " on the log-ratio scale"
    if hasattr(support, "upper_bound"):
        return " on the logit scale"
    return " on the log scale" if hasattr(support, "lower_bound") else ""
