"""Logistic regression on the indicators of a card's bins, without a matrix of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._card import rows
from stumprank._data.intake.sampling import Roles, Sampling
from stumprank._data.vectors import Floats
from stumprank._spec.card import Content

# Neighbouring terms are tallied together, in tables of up to this many cells.
_BLOCK_CELLS = 128
_CHUNK_CELLS = 1 << 22


@dataclass(frozen=True)
class _Block:
    # Each row's cell.
    codes: NDArray[np.integer]
    # For each cell, a 1 in each of its bins.
    indicators: Floats
    columns: slice


@dataclass(frozen=True)
class Design:
    """A column for each entry of each scored characteristic. A case's weight averages 1."""

    blocks: Sequence[_Block]
    # Each characteristic's columns.
    spans: Sequence[slice]
    # Of all the cases of each row.
    weights: Floats
    is_bad: NDArray[np.bool_]
    counts: Floats | None
    # Numbered from 0.
    groups: NDArray[np.integer] | None

    @classmethod
    def of(cls, content: Content, frame: pl.DataFrame, label: Any, sampling: Sampling) -> "Design":
        batch = next(rows.batches(content, frame, Roles(sampling.masses), label), None)
        if batch is None:
            raise InputError("data has no rows, or all of its weights are zero")
        is_bad = np.asarray(batch.is_bad)
        if is_bad.all() or not is_bad.any():
            raise InputError("the labels have only one class; two are needed")
        sizes = [len(each.points) for each in content.scored]
        starts, blocks = np.cumsum([0, *sizes]).tolist(), []
        for run in _runs(sizes):
            cells = np.ravel_multi_index(tuple(batch.slots[run]), sizes[run])
            codes = cells.astype(np.min_scalar_type(np.prod(sizes[run])))
            blocks.append(
                _Block(codes, indicators(sizes[run]), slice(starts[run.start], starts[run.stop]))
            )
        kept = sampling if sampling.masses is None else sampling.where(sampling.masses > 0)
        groups = None if kept.groups is None else np.unique(kept.groups, return_inverse=True)[1]
        if groups is not None and not groups.any():
            raise InputError("validation_group has one value, so there is one source of evidence")
        cases = len(is_bad) if kept.counts is None else kept.counts.sum()
        weights = batch.weights / (batch.weights.sum() / cases)
        return cls(
            blocks, list(map(slice, starts, starts[1:])), weights, is_bad, kept.counts, groups
        )

    @property
    def width(self) -> int:
        return int(self.spans[-1].stop)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the cases are independent and count alike."""
        each = self.weights if self.counts is None else self.weights / self.counts
        return self.groups is None and bool(np.ptp(each) <= 1e-12)

    def log_odds(self, values: Floats) -> Floats:
        """Each row's sum of its bins' `values`."""
        parts = ((b.indicators @ values[b.columns])[b.codes] for b in self.blocks)
        return sum(parts, np.zeros(len(self.weights)))

    def totals(self, masses: Floats) -> Floats:
        """The rows' `masses`, summed by bin."""
        parts = [
            np.bincount(b.codes, masses, len(b.indicators)) @ b.indicators for b in self.blocks
        ]
        return np.concatenate(parts)

    def gram(self, masses: Floats) -> Floats:
        """The rows' `masses`, summed by pair of bins."""
        found = np.zeros((self.width, self.width))
        for a in self.blocks:
            own = np.bincount(a.codes, masses, len(a.indicators))
            found[a.columns, a.columns] = a.indicators.T * own @ a.indicators
        for a, b in combinations(self.blocks, 2):
            table = _crossed(a.codes, len(a.indicators), b, slice(None), masses)
            found[a.columns, b.columns] = a.indicators.T @ table
            found[b.columns, a.columns] = found[a.columns, b.columns].T
        return found

    def spread(self, residuals: Floats) -> Floats:
        """The covariance of the gradient, with each group as one source of evidence."""
        if self.groups is None:
            return self.gram(residuals**2 / (1 if self.counts is None else self.counts))
        is_shared = np.bincount(self.groups) > 1
        # A group of one row needs no sum, and where a few rows repeat nearly all are such.
        groups = np.where(is_shared, np.cumsum(is_shared) - 1, -1)[self.groups]
        found = self.gram(np.where(groups < 0, residuals**2, 0))
        count, shared = len(is_shared), int(is_shared.sum())
        step = _CHUNK_CELLS // max(self.width, _BLOCK_CELLS)
        for first in range(0, shared, step):
            inside = np.flatnonzero((groups >= first) & (groups < first + step))
            places, size = groups[inside] - first, min(step, shared - first)
            sums = np.hstack([_crossed(places, size, b, inside, residuals) for b in self.blocks])
            found += sums.T @ sums
        return found * count / (count - 1)

    def fit(self, basis: Floats, start: Floats) -> tuple[Floats, float]:
        """`likeliest` over the combinations of the columns of `basis`."""
        return likeliest(
            lambda at: self.log_odds(basis @ at),
            lambda masses: self.totals(masses) @ basis,
            lambda masses: basis.T @ self.gram(masses) @ basis,
            self.weights,
            self.weights * self.is_bad,
            start,
        )


def likeliest(
    log_odds: Callable[[Floats], Floats],
    totals: Callable[[Floats], Floats],
    gram: Callable[[Floats], Floats],
    weights: Floats,
    bads: Floats,
    start: Floats,
) -> tuple[Floats, float]:
    """A logistic regression's coefficients and deviance. The functions are Xβ, Xᵀm and XᵀMX."""
    # SciPy is slow to import, and scoring does without it.
    from scipy.optimize import minimize

    def loss(at: Floats) -> tuple[float, Floats]:
        odds = log_odds(at)
        value = weights @ np.logaddexp(0, odds) - bads @ odds
        return float(value), totals(weights * chances(odds) - bads)

    def curvature(at: Floats) -> Floats:
        risk = chances(log_odds(at))
        return gram(weights * risk * (1 - risk))

    options = {"gtol": 1e-5, "initial_trust_radius": 100.0, "max_trust_radius": 1e6}
    found = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options=options)
    return found.x, 2 * float(found.fun)


def chances(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


def _runs(sizes: Sequence[int]) -> Iterator[slice]:
    first, cells = 0, 1
    for at, size in enumerate(sizes):
        if at > first and cells * size > _BLOCK_CELLS:
            yield slice(first, at)
            first, cells = at, 1
        cells *= size
    yield slice(first, len(sizes))


def indicators(sizes: Sequence[int]) -> Floats:
    """For each cell of a grid, a 1 for its place on each axis."""
    places = np.indices(sizes).reshape(len(sizes), -1)
    return np.hstack([np.eye(size)[own] for size, own in zip(sizes, places, strict=True)])


def _crossed(places: NDArray[Any], size: int, block: _Block, among: Any, masses: Floats) -> Floats:
    """The masses of the rows `among`, summed by their `places` and by the block's bins."""
    cells = len(block.indicators)
    pairs = places.astype(np.intp) * cells + block.codes[among]
    table = np.bincount(pairs, masses[among], size * cells).reshape(size, cells)
    return np.asarray(table @ block.indicators)
