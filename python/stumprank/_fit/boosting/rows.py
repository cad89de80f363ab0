"""The rows as boosting's core reads them, and the directions that they suggest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._data.binning import directions
from stumprank._data.feature import Feature
from stumprank._data.training import Training
from stumprank._data.vectors import Floats
from stumprank._fit.boosting.folds import Folds, centred
from stumprank._fit.boosting.settings import BoostingSettings


@dataclass(frozen=True)
class BoostedRows:
    values: Floats
    # With a mean of one.
    weights: Floats | None
    offsets: list[int] | None
    # Each row's score before the first round.
    starts: Floats | None
    # Each row's fold, and how many of the folds are held out in turn.
    folds: tuple[NDArray[np.uint8], int] | None
    # Where the user's own validation rows start.
    first_given: int | None


def read_rows(
    parts: Sequence[Training], values: Sequence[Floats], folds: Folds | None
) -> tuple[list[pl.Series], BoostedRows]:
    """The columns and the rest. `parts` are the training rows, and then any held-out rows."""
    rows = Training.joining([replace(part, weights=_relative_weights(part)) for part in parts])
    if folds is not None and len(parts) > 1:
        folds = folds.before(parts[1])
    return rows.columns, BoostedRows(
        np.concatenate(values),
        rows.weights,
        None if rows.offsets is None else rows.offsets.tolist(),
        rows.score_offsets() if "offset" in rows.others else None,
        (folds.of_row, folds.count) if folds is not None and folds.count else None,
        parts[0].rows if len(parts) > 1 else None,
    )


def _relative_weights(rows: Training) -> Floats | None:
    if rows.weights is None:
        return None
    weights = rows.weights / rows.weights.max()
    return None if weights.min() == 1 else weights / weights.mean()


def monotone_signs(
    monotone: Any,
    features: Sequence[Feature],
    training: Training,
    values: Floats,
    settings: BoostingSettings,
) -> list[float]:
    """+1 for each increasing feature, −1 for each decreasing one, and 0 for the rest."""
    wanted = directions(monotone, features, training)
    if any(wanted) and settings.base not in ("stump", "tree"):
        raise InputError(f"monotone applies to stumps and trees, not to base={settings.base!r}")
    if {"where_supported", "peak", "valley"} & {*wanted}:
        raise InputError("boosting takes monotone 'increasing', 'decreasing' or 'auto'")
    signs = [{"increasing": 1.0, "decreasing": -1.0}.get(each or "", 0.0) for each in wanted]
    if "auto" in wanted:
        grades = centred(values, training.offsets, np.ones(training.rows))
        for at in (at for at, each in enumerate(wanted) if each == "auto"):
            slots = _core.tables.locate([features[at]], [training.columns[at]], 1)[0]
            signs[at] = _trend(slots, features[at].intervals, grades, _relative_weights(training))
    return signs


def _trend(
    slots: NDArray[np.uint32], intervals: int, grades: Floats, weights: Floats | None
) -> float:
    """The sign of the covariance of the grades with the ranks of the ordinary values."""
    weights = np.ones(len(grades)) if weights is None else weights
    mass, sums = (np.bincount(slots, w, intervals)[:intervals] for w in (weights, weights * grades))
    centred_ranks = np.cumsum(mass) - (mass + mass.sum()) / 2
    return 1.0 if centred_ranks @ sums >= 0 else -1.0
