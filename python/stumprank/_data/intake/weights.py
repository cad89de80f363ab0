"""Weights that are counts, weights that would wreck a fit, and rows that stand for several."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.intake.look import Look
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._data.vectors import Floats, dot

_COUNT_NAME = re.compile(r"(?i)(^|[\W_])(counts?|cnt|freq|frequency)$|^(n|len)$")
# Rows that were cases would have this many pairs of equals, and lack them one time in a thousand.
_TELLING_PAIRS = 7
# Counts are written out as rows, up to this many or to so many times the table's own.
_MOST_ROWS, _MOST_CELLS, _MOST_GROWTH = 1 << 21, 1 << 26, 4
# A weight wrecks a fit if it takes the effective rows down by this factor, to under so many.
_COLLAPSE, _ENOUGH_ROWS = 10, 1000


def are_counts(look: Look, name: str | None) -> bool:
    """Whether the rows are a grouped table: whole weights, and no repeat where cases would have."""
    weights = look.rows.weights
    if weights is None or (weights != np.floor(weights)).any() or weights.max() > 2**53:
        return False
    outcomes = look.all_outcomes
    # Sampling by class gives each class one weight.
    if np.ptp(weights[outcomes <= 0]) == 0 and len(np.unique(weights[outcomes > 0])) <= 1:
        return False
    if name is not None and _COUNT_NAME.search(name):
        return True
    codes = _core.intake.Codes([pl.Series(outcomes)], 1)
    rows = look.all_codes.joint(range(len(look.columns))).astype(np.uint64) << np.uint64(32)
    if len(np.unique(rows | codes.column(0))) < look.rows.rows:
        return False
    variety, size = [*look.all_codes.variety(), *codes.variety()], look.rows.rows
    pairs = size**2 / 2 * math.prod(collision for _, collision in variety)
    return pairs >= _TELLING_PAIRS or 2 * size >= math.prod(count for count, _ in variety)


def cases_a_row(survey: Survey, counts: Floats) -> float:
    """What a written-out row stands for: one case, unless there are too many."""
    most = min(_MOST_ROWS, _MOST_CELLS // len(survey.sample.columns))
    return max(1.0, counts.mean() * survey.rows / max(most, _MOST_GROWTH * survey.rows))


def pieces_of(counts: Floats, unit: float) -> NDArray[np.intp]:
    return np.ceil(counts / unit).clip(max=_MOST_ROWS).astype(np.intp)


def written_out(rows: Training, counts: Floats, unit: float) -> Training:
    """With a row for each `unit` cases, so that folds and evidence treat them as cases."""
    pieces = pieces_of(counts, unit)
    sources = np.repeat(np.arange(rows.rows), pieces)
    weights = None if rows.weights is None else (rows.weights / pieces)[sources]
    ends = np.concatenate([[0], np.cumsum(pieces)])
    others = {role: each for role, each in rows.others.items() if role != "counts"}
    return replace(
        replace(rows, others=others).take(sources),
        weights=None if weights is None or (weights == 1).all() else weights,
        offsets=None if rows.offsets is None else ends[rows.offsets],
    )


@dataclass(frozen=True)
class Heft:
    """The weights of one class, or of all rows, but for the heaviest thousandth."""

    # None stands for any.
    label: pl.Series | None
    # The others are in this unit: the greatest of those weights.
    unit: float
    total: float
    squares: float

    @classmethod
    def of(cls, survey: Survey) -> list["Heft"]:
        """Weights may differ between classes as much as they like."""
        rows = survey.glance
        if rows.weights is None:
            return []
        labels = rows.labels.alias("").unique()
        found, scale = [], survey.rows / rows.rows
        for label in [labels[:1], labels[1:]] if len(labels) == 2 else [None]:
            own = np.sort(_of_class(rows, rows.weights, label))
            own = own[: len(own) - math.ceil(len(own) / 1000)]
            if len(own) > _COLLAPSE:
                usual = own / own[-1]
                found.append(cls(label, own[-1], usual.sum() * scale, dot(usual, usual) * scale))
        return found

    def require_light(self, rows: Training, name: str | None) -> None:
        if rows.weights is None:
            return
        own = _of_class(rows, rows.weights, self.label)
        if not len(heavy := own[own > self.unit]):
            return
        # In units of the heaviest, no square overflows.
        shares, usual = heavy / heavy.max(), self.unit / heavy.max()
        left = (self.total * usual + shares.sum()) ** 2 / (
            self.squares * usual**2 + dot(shares, shares)
        )
        if left < min(_ENOUGH_ROWS, self.total**2 / self.squares / _COLLAPSE):
            raise InputError(
                f"the weights{f' (column {name!r})' if name else ''} reach {heavy.max():g}, where "
                f"nearly all are {self.unit:g} or less, so a few rows would decide the fit; "
                "correct or cap them, or pass "
                + argument("counts")
                + " if a row stands for that many"
            )


def _of_class(rows: Training, weights: Floats, label: pl.Series | None) -> Floats:
    return weights if label is None else weights[(rows.labels.alias("") == label).to_numpy()]
