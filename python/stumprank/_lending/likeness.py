"""Which feature is most like which, in a sample of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.feature import Feature

_COPY = 0.98
# Slots with fewer sampled rows than this would match anything.
_FEW_ROWS = 5

Slots = NDArray[np.uint32]


class Likeness(NamedTuple):
    name: str | None
    correlation: float | None
    is_copy: bool


def nearest(
    features: Sequence[Feature],
    columns: Sequence[pl.Series],
    slots: Sequence[Slots],
    is_sound: Sequence[bool],
) -> list[Likeness]:
    """Spearman's correlation for two ordered features, and Cramér's V of the bins otherwise.

    A copy is a feature that an earlier, sound one all but determines.
    """
    ranks = np.array(list(map(centred_ranks, features, columns, slots)), dtype=np.float32)
    correlations = (ranks @ ranks.T).clip(-1, 1)
    # How far the column's feature determines the row's.
    determined = np.abs(correlations)
    for a in (at for at, feature in enumerate(features) if feature.categorical):
        for b in (at for at, feature in enumerate(features) if at > a or not feature.categorical):
            determined[a, b], determined[b, a] = both = _association(slots[a], slots[b])
            correlations[a, b] = correlations[b, a] = max(both)
    np.fill_diagonal(correlations, 0)
    found = []
    for at, own in enumerate(correlations):
        other = int(np.abs(own).round(5).argmax())
        is_copy = any((determined[at, :at] >= _COPY) & np.array(is_sound[:at], dtype=bool))
        like = Likeness(features[other].name, round(float(own[other]), 4), is_copy)
        found.append(like if own[other] else Likeness(None, None, False))
    return found


def centred_ranks(
    feature: Feature, column: pl.Series, slots: NDArray[np.integer]
) -> NDArray[np.float64]:
    """Of mean zero and length one. Missing values and special codes stand at the mean."""
    ranks, inside = np.zeros(len(slots)), slots < feature.intervals
    if inside.any():
        ranks[inside] = column.alias("").filter(inside).rank().to_numpy() - (inside.sum() + 1) / 2
    return ranks / (np.linalg.norm(ranks) or 1)


def _association(a: Slots, b: Slots) -> tuple[float, float]:
    """Cramér's V with the first's number of bins, then with the second's."""
    height, width = int(a.max()) + 1, int(b.max()) + 1
    table = np.bincount(a * width + b, minlength=height * width).reshape(height, width)
    table = table[np.ix_(table.sum(axis=1) >= _FEW_ROWS, table.sum(axis=0) >= _FEW_ROWS)]
    table = table[np.ix_(table.any(axis=1), table.any(axis=0))]
    if min(table.shape) < 2:
        return 0.0, 0.0
    square = max((table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1, 0)
    return (square / (table.shape[0] - 1)) ** 0.5, (square / (table.shape[1] - 1)) ** 0.5
