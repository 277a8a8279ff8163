"""How much cogfit takes on. Each limit is far above real use, and is checked before the work."""

from cogfit.errors import InputError

LIMITS = {
    "megabytes": 500,
    "megabytes of workbook": 100,
    "rows": 5_000_000,
    "columns": 2_000,
    "cells": 200_000_000,
    "participants": 100_000,
    "cohorts": 200,
    "dimensions": 100,
    "categories": 200,
    "locations": 1_000,
    "trials in a sequence": 1_000,
    "answers in a row": 100_000_000,
}


def within(what: str, count: float, where: str, way_out: str = "Split the study up.") -> None:
    """Refuse more of something than its limit."""
    if count > LIMITS[what]:
        raise InputError(
            f"{where}: there are {count:,.0f} {what}, and the limit is {LIMITS[what]:,}. {way_out}"
        )
