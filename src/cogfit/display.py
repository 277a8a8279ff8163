"""How things show in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from cogfit.words import harmless, number

MOST_ROWS = 40


def html(parts: Iterable[str | pd.DataFrame]) -> str:
    """Sentences and tables, with all of the user's text escaped."""
    return "\n".join(map(_part, parts))


def _part(part: str | pd.DataFrame) -> str:
    if isinstance(part, str):
        return f"<p>{escape(harmless(part))}</p>"
    shown = {"max_rows": MOST_ROWS, "float_format": number, "na_rep": "", "border": 0}
    return part.to_html(index=False, escape=True, **shown) if len(part) else ""
