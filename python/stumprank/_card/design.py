"""The indicators of a card's bins in some rows, without a dense matrix of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._card import bins, rows
from stumprank._card.logistic import Regression, chances
from stumprank._data.intake.sampling import Roles, Sampling
from stumprank._data.vectors import Floats, dot
from stumprank._spec import listing
from stumprank._spec.card import Content
from stumprank._spec.terms import Places

# Neighbouring terms are tallied together, in tables of up to this many cells.
_BLOCK_CELLS = 128
_CHUNK_CELLS = 1 << 22
# Their Gram matrix is dense.
MOST_BINS = 4_000


@dataclass(frozen=True)
class _Block:
    # Each row's cell.
    codes: NDArray[np.integer]
    # For each cell, a 1 in each of its bins.
    indicators: Floats
    columns: slice


@dataclass(frozen=True)
class Indicators:
    """A column for each entry of some terms, with a 1 for the rows that fall in it."""

    blocks: Sequence[_Block]

    @staticmethod
    def of_slots(slots: Sequence[NDArray[np.integer]], sizes: Sequence[int]) -> "Indicators":
        starts, blocks = np.cumsum([0, *sizes]).tolist(), []
        for run in _runs(sizes):
            cells = np.ravel_multi_index(tuple(slots[run]), sizes[run])
            codes = cells.astype(np.min_scalar_type(np.prod(sizes[run])))
            columns = slice(starts[run.start], starts[run.stop])
            blocks.append(_Block(codes, indicators(sizes[run]), columns))
        return Indicators(blocks)

    @property
    def width(self) -> int:
        return int(self.blocks[-1].columns.stop)

    def sums(self, values: Floats) -> Floats:
        """For each row, of its bins' `values`."""
        return np.asarray(
            sum((b.indicators @ values[b.columns]).take(b.codes) for b in self.blocks)
        )

    def totals(self, masses: Floats) -> Floats:
        """The rows' `masses`, summed by bin."""
        tables = (
            np.bincount(b.codes, masses, len(b.indicators)) @ b.indicators for b in self.blocks
        )
        return np.concatenate([*tables])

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


@dataclass(frozen=True)
class Design(Indicators):
    """Those of a card's scored characteristics. A case's weight averages 1."""

    # Each characteristic's columns.
    spans: Sequence[slice]
    # For each of its entries, the one whose column has its rows.
    firsts: Sequence[Places]
    offsets: Floats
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
        hidden = listing.ruled_only(content.terms)
        zeros = (
            [np.flatnonzero(np.equal(c.points, 0))] * (c.term.name in hidden)
            for c in content.scored
        )
        firsts = [
            bins.classes(len(each.points), [*each.tied, *own])
            for each, own in zip(content.scored, zeros, strict=True)
        ]
        starts = np.cumsum([0, *sizes]).tolist()
        blocks = Indicators.of_slots([*map(np.take, firsts, batch.slots)], sizes).blocks
        kept = sampling if sampling.masses is None else sampling.where(sampling.masses > 0)
        groups = None if kept.groups is None else np.unique(kept.groups, return_inverse=True)[1]
        if groups is not None and not groups.any():
            raise InputError("validation_group has one value, so there is one source of evidence")
        cases = len(is_bad) if kept.counts is None else kept.counts.sum()
        weights = batch.weights / (batch.weights.sum() / cases)
        spans, offsets = list(map(slice, starts, starts[1:])), batch.offsets / -content.scale.factor
        return cls(blocks, spans, firsts, offsets, weights, is_bad, kept.counts, groups)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the cases are independent and count alike."""
        each = self.weights if self.counts is None else self.weights / self.counts
        return self.groups is None and bool(np.ptp(each) <= 1e-12)

    @cached_property
    def regression(self) -> Regression:
        # SciPy is slow to import, and scoring does without it.
        from scipy import sparse
        from scipy.sparse.linalg import aslinearoperator

        starts = np.cumsum([0, *(len(block.indicators) for block in self.blocks)], dtype=np.int32)
        places = np.column_stack([block.codes for block in self.blocks]) + starts[:-1]
        ends = np.arange(0, places.size + 1, len(self.blocks))
        shape = len(places), starts[-1]
        cells = sparse.csr_array((np.ones(places.size), places.ravel(), ends), shape)
        columns = sparse.block_diag([sparse.csr_array(b.indicators) for b in self.blocks], "csr")
        matrix = aslinearoperator(cells) @ aslinearoperator(columns)
        return Regression(matrix, self.weights, self.weights * self.is_bad, self.offsets)

    def values_of(self, content: Content) -> Floats:
        """Its log-odds by column, moved to the rows' own bad rate, which a calibration loses."""
        from scipy.optimize import brentq

        values = np.concatenate([each.points for each in content.scored]) / -content.scale.factor
        odds, bads = self.regression.log_odds(values), dot(self.weights, self.is_bad)
        # A fine histogram spares a pass over the rows at each step.
        masses, edges = np.histogram(odds, 4096, weights=self.weights)
        middles, reach = (edges[1:] + edges[:-1]) / 2, np.abs(edges).max() + 40
        shift = brentq(lambda s: masses @ chances(middles + s) - bads, -reach, reach, xtol=1e-9)
        values[self.spans[0]] += shift
        return np.asarray(values)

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

    def spread_along(self, contrasts: Floats, residuals: Floats) -> Floats:
        """As `spread`, in a few directions. `contrasts` has each row's part in each."""
        scores = contrasts * residuals[:, None]
        if self.groups is None:
            return scores.T @ (scores if self.counts is None else scores / self.counts[:, None])
        sums = np.array([np.bincount(self.groups, column) for column in scores.T])
        return np.asarray(sums @ sums.T * sums.shape[1] / (sums.shape[1] - 1))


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
