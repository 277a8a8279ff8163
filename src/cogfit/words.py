"""Numbers and names as they read in a sentence, a table or a figure."""

import math


def number(value: float) -> str:
    """Three significant digits, and all of a large number's whole part. Nothing for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def spoken(name: object) -> str:
    """A parameter's name with spaces. A label in brackets is the user's, and stays as typed."""
    head, *rest = str(name).partition("[")
    return head.replace("_", " ") + "".join(rest)
