"""The times that the rows of a summed click log were shown."""

import polars as pl

from stumprank._base.errors import InputError
from stumprank._data import vectors
from stumprank._data.vectors import Floats


def impression_values(given: pl.Series, clicks: Floats) -> Floats:
    counts = vectors.real_values(given, "the impressions")
    if (unfit := ~((counts >= clicks) & (counts <= 2.0**53))).any():
        row = unfit.argmax()
        raise InputError(
            f"{vectors.describe(given, 'the impressions')} must count the times that a row was "
            f"shown, but one has {counts[row]:g} for {clicks[row]:g} clicks"
        )
    if (is_rate := (clicks > 0) & (clicks < 1)).any():
        raise InputError(
            f"with impressions a label is a number of clicks, but one is {clicks[is_rate][0]:g}; "
            "for rates of clicks, pass the impressions as sample_weight"
        )
    return counts
