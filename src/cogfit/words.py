"""Numbers and names as they read in a sentence, a table or a figure."""

import itertools
import math
import re
from collections.abc import Sequence

NAMED = 12


def number(value: float) -> str:
    """Three significant digits, and all of a large number's whole part. Nothing for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def harmless(text: str) -> str:
    """With a question mark for each character that could take control of a terminal."""
    return re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "?", text)


def listed(items: Sequence[object], most: int = NAMED) -> str:
    """The first few, and how many more there are."""
    rest = f", and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def base_name(name: str) -> str:
    """A parameter's name without the labels in brackets."""
    return name.partition("[")[0]


def element_labels(name: str, axes: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """The name of each element of an array, in order. A level of ``by`` is written last."""
    turn = int(bool(axes) and axes[0][0] == "by")
    return [
        f"{name}[{','.join(labels[turn:] + labels[:turn])}]" if labels else name
        for labels in itertools.product(*(labels for _, labels in axes))
    ]


def spoken(name: object) -> str:
    """A parameter's name with spaces. A label in brackets is the user's, and stays as typed."""
    head, *rest = str(name).partition("[")
    return head.replace("_", " ") + "".join(rest)
