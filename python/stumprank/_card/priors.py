"""What held a card's points where its fit left them, so that a refit can go on from there.

A first fit shrinks by priors on finer bins, or on a larger model, and a card holds neither. Chosen
again on its own bins they would be others, and points would move though the rows had nothing new
to say. But at the fitted points, the priors' pull on each bin just balances its rows' residual. So
the card records that, and a refit meets the same pull.

As far as the rows are new, the pull and its centre give way to those of a fresh fit.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from stumprank._card.rows import Batch, Labelled
from stumprank._data.vectors import Floats
from stumprank._spec.card import Characteristic, Content, Prior
from stumprank._spec.terms import Table

# The last digits would differ between machines.
_DECIMALS = 3
_CACHED_ROWS = 1 << 14
_MOST_SHIFTS, _LEAST_SHIFT = 20, 0.1


class Residuals:
    """Those of a card's points, plus `shift`, summed over batches in all its terms."""

    def __init__(self, content: Content, shift: float = 0) -> None:
        self._content, self._start = content, content.intercept_points + shift
        self._tables = [np.array(each.points) for each in content.characteristics]
        # By entry and outcome.
        self._sums = [np.zeros(2 * len(table)) for table in self._tables]
        self._weights = np.zeros(2)

    def add(self, batch: Batch) -> Batch:
        """It hands the batch on, so that one read of the rows can serve others too."""
        for first in range(0, len(batch.weights), _CACHED_ROWS):
            rows = slice(first, first + _CACHED_ROWS)
            slots = [own[rows].astype(np.intp) for own in batch.slots]
            is_bad, weights = np.asarray(batch.is_bad)[rows].astype(np.intp), batch.weights[rows]
            points = sum(map(np.take, self._tables, slots), batch.offsets[rows]) + self._start
            residuals = weights * (is_bad - self._content.scale.probabilities(points))
            self._weights += np.bincount(is_bad, weights, 2)
            for sums, own in zip(self._sums, slots, strict=True):
                sums += np.bincount(2 * own + is_bad, residuals, len(sums))
        return batch

    @property
    def units(self) -> Floats:
        """What the fit made of a good's weight, and of a bad's."""
        return _cases(self._content) / self._weights

    def recorded(self, content: Content) -> Content:
        """With the priors under which those points are the best fit to the rows."""
        pulls = (sums.reshape(-1, 2) @ self.units for sums in self._sums)
        pairs = zip(content.characteristics, map(_prior, self._tables, pulls), strict=True)
        return replace(content, characteristics=tuple(replace(c, prior=own) for c, own in pairs))


def recorded(content: Content, batches: Iterable[Batch], shift: float = 0) -> Content:
    residuals = Residuals(content, shift)
    for batch in batches:
        residuals.add(batch)
    return residuals.recorded(content)


def supplied(content: Content, rows: Labelled) -> Content | None:
    """A card that recorded no priors is taken to fit these rows, but for its level."""
    if all(each.prior for each in content.characteristics):
        return content
    names = [content.about.offset, *(each.feature.name for each in content.characteristics)]
    if not (rows.has_columns(names) and all(term.table.positives for term in content.terms)):
        return None
    (goods, bads), shift = _cases(content), 0.0
    for _ in range(_MOST_SHIFTS):
        content = recorded(content, rows.batches(content), shift)
        step = sum(of(content.characteristics[0]).pulls) * (1 / goods + 1 / bads)
        shift -= step * content.scale.factor
        if abs(step) * content.scale.factor < _LEAST_SHIFT:
            break
    return content


def of(each: Characteristic) -> Prior:
    assert each.prior is not None
    return each.prior


def _cases(content: Content) -> Floats:
    """The goods and the bads as the fit weighed them, with the average case weighing 1."""
    table = content.characteristics[0].term.table
    return np.asarray(_shares(table).sum(axis=0) * sum(table.counts))


def novelty(old: Content, new: Content, pairs: Iterable[tuple[Table, Table]]) -> float:
    """From 0 for the same rows to 1 for another sample: about the share of the rows that are new.

    Between independent samples, a table's chi-square is about its degrees of freedom. The table
    that has moved most counts, since a change may touch only one feature.
    """
    sizes, most = np.array([_independent(old), _independent(new)]), 0.0
    for pair in pairs:
        before, after = shares = np.array([_shares(table).ravel() for table in pair])
        pooled = sizes @ shares / sizes.sum()
        statistic = ((before - after)[pooled > 0] ** 2 / pooled[pooled > 0]).sum() / sum(1 / sizes)
        most = max(most, statistic / (np.count_nonzero(pooled) - 1))
    return min(most, 1.0)


def carried(old: Characteristic, fresh: Characteristic, share: float, stretch: float) -> Prior:
    """With this `share` of the fresh fit's. `stretch` takes the old points to the new scale."""
    had_rows, has_rows = (np.greater(each.term.table.counts, 0) for each in (old, fresh))
    centres = np.where(had_rows, of(old).centres, old.points) * stretch
    shares = np.where(had_rows & ~has_rows, 1, share)
    return _prior(
        centres + shares * (of(fresh).centres - centres),
        of(old).pulls + shares * np.subtract(of(fresh).pulls, of(old).pulls),
    )


def _prior(centres: ArrayLike, pulls: Floats) -> Prior:
    lists = (np.round(np.asarray(own, np.float64), _DECIMALS) + 0.0 for own in (centres, pulls))
    return Prior(*(tuple(own.tolist()) for own in lists))


def _shares(table: Table) -> Floats:
    """Of all the weight, by entry and outcome."""
    bads = np.array(table.positives)
    goods = np.maximum(table.weights - bads, 0)
    return np.asarray(np.column_stack([goods, bads]) / sum(table.weights))


def _independent(content: Content) -> float:
    record = content.training
    return (record and record.cases) or sum(content.characteristics[0].term.table.counts)
