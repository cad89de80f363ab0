"""A categorical column's labels, as a model stores them."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError


class Labels(NamedTuple):
    """Texts or floats, and the rows of each."""

    values: Sequence[Any]
    rows: NDArray[np.integer]

    def where(self, chosen: NDArray[np.bool_]) -> "Labels":
        return Labels(list(compress(self.values, chosen.tolist())), self.rows[chosen])


def labels_at(column: pl.Series, rows: NDArray[np.uintp]) -> list[Any]:
    """None for a null, and for a number that is not finite."""
    values: list[Any] = _core.intake.values_at([column], rows)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return values
    if column.dtype.is_integer() and any(abs(each or 0) >= 2**53 for each in values):
        _require_exact(column)
    values = [each + 0.0 if math.isfinite(each) else None for each in values]
    if column.dtype != pl.Float32:
        return values
    # The decimal that it stands for, which takes either width.
    return [float(str(np.float32(each))) if each and each % 1 else each for each in values]


def _require_exact(column: pl.Series) -> None:
    codes = column.alias("")
    if codes.cast(pl.Float64).n_unique() < codes.n_unique():
        raise InputError(
            f"column {column.name!r} has codes above 2**53 that a float cannot tell apart; "
            "cast it to text"
        )


def count_labels(column: pl.Series) -> Labels:
    ((firsts, counts, *_),) = _core.intake.tally_labels([column], None, [], 1, True, 1)
    values = labels_at(column, firsts)
    return Labels(values, counts).where(np.array([each is not None for each in values], bool))
