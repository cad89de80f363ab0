"""One table's shares in a baseline, and how a period's differ from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stumprank._data.vectors import Floats
from stumprank._fit.baseline import BINS
from stumprank._lending.subject import Index, ScoredRows
from stumprank._spec.terms import Entry, Table, Term
from stumprank.metrics import _bins
from stumprank.metrics._bins import ratio
from stumprank.metrics._credit.stability import (
    Noise,
    independent,
    loudest,
    share_noise,
    shift_p_value,
    stability_index,
)

# Noise alone raises the PSI of many small bins, so a longer table is joined into `BINS`.
_MOST_LEVELS = 30
# A column of rare labels keeps bringing new ones, so those are compared together with the unseen:
# a label with fewer baseline rows than this, and a large group with fewer for each label.
_RARE, _POOLED_ROWS = 10, 50
# Some figures flatter the training rows, and so differ in any others by a PSI of up to this: the
# scores of trees, and the shares of rare labels, of which those that were lucky there are known.
_FLATTERED_PSI = 0.1


@dataclass(frozen=True)
class Yardstick:
    """A term whose table holds the baseline's rows."""

    term: Term
    # That population in words, and how closely it measured the shares.
    against: str
    noise: Noise
    is_memorised: bool = False
    # The term of which `term` is only bands, and its mean part of the baseline's scores.
    unbinned: tuple[Term, float] | None = None
    # Whether its rows came in queries, which `noise` takes no account of.
    has_queries: bool = False

    @classmethod
    def of(cls, term: Term, against: str, places: Index, rows: ScoredRows) -> "Yardstick":
        entries, cases = len(term.table.scores), rows.cases
        counts = masses = squares = _bins.sums(places, cases.counts, entries)
        if cases.weights is not None:
            masses = _bins.sums(places, cases.masses, entries)
            squares = _bins.sums(places, cases.masses * cases.each, entries)
        table = Table.of(np.array(term.table.scores), np.column_stack([counts, masses]))
        stick = cls(replace(term, table=table), against, independent(1))
        noise = independent(stick.noisiest(masses, squares))
        if cases.groups is not None:
            noise = loudest([noise, *share_noise(cases, stick.groups[places])])
        return replace(stick, noise=noise)

    @property
    def name(self) -> str:
        return self.term.sentence if self.term.is_rule else self.term.name

    @cached_property
    def least(self) -> float:
        """A smaller PSI is no alarm, whatever the caller's own limit."""
        axis, counts = self.term.axes[0], np.array(self.term.table.counts)
        if self.term.is_rule:
            return 0.0
        if self.is_memorised or not any(each.categorical for each in self.term.axes):
            return _FLATTERED_PSI * self.is_memorised
        labels = [np.inf, *map(len, axis.levels), 0] if len(self.term.axes) == 1 else 1
        rare = counts[counts < _POOLED_ROWS * np.asarray(labels)]
        return _FLATTERED_PSI * bool(rare.sum() > counts.sum() / BINS)

    @cached_property
    def groups(self) -> Index:
        """The bin in which each entry is compared."""
        return np.unique(self._groups(), return_inverse=True)[1].astype(np.uint8)

    def _groups(self) -> Index:
        term, axis = self.term, self.term.axes[0]
        masses, entries = np.array(term.table.weights, float), np.arange(len(term.table.scores))
        single = len(term.axes) == 1
        if (len(axis.levels) if single else len(entries)) <= _MOST_LEVELS:
            ordered = entries[: axis.first_level if single else 0]
            groups = np.concatenate([_deciles(masses[ordered]), entries[len(ordered) :] + BINS])
            for at, level in enumerate(axis.levels if single and axis.categorical else (), 1):
                if len(level) > max(_MOST_LEVELS, term.table.counts[at] / _POOLED_ROWS):
                    groups[at] = groups[0]
            return groups
        common = np.array(term.table.counts) >= _RARE
        order = entries[common][np.argsort(np.array(term.table.scores)[common], kind="stable")]
        groups = np.full(len(entries), BINS)
        groups[order] = _deciles(masses[order])
        groups[-1] = BINS + 1
        return groups

    def noisiest(self, masses: Floats, squares: Floats) -> float:
        """The unweighted rows that would measure the share of the most thinly sampled bin as well.

        `squares` are the sums of the squared weights.
        """
        each, spread = (_bins.sums(self.groups, sums, 0) for sums in (masses, squares))
        return float(each.sum() / np.nanmax(ratio(spread, each)))

    def p_value(self, masses: Floats, noise: Noise, cases: float) -> float:
        """Of a period with so many cases."""
        own = self.noise
        if self.has_queries:
            # The period's own queries show how alike the rows of one are.
            own = loudest([own, noise * cases / sum(self.term.table.counts)])
        return shift_p_value(self._coarse(masses), [own, noise])

    def _coarse(self, masses: Floats) -> Floats:
        return np.array([_bins.sums(self.groups, each, 0) for each in (self._table[0], masses)])

    @cached_property
    def _table(self) -> Floats:
        return np.array([self.term.table.weights, self.term.table.scores])

    def compare(self, masses: Floats, cases: float) -> dict[str, Any]:
        """The figures of one period, from its weight in each entry."""
        table, axis = self.term.table, self.term.axes[0]
        shares = np.array([self._table[0], masses])
        shares /= shares.sum(axis=1, keepdims=True)
        figures = {
            "psi": stability_index(self._coarse(masses), max(sum(table.counts), cases)),
            "points_shift": float((shares[1] - shares[0]) @ self._table[1]),
        }
        if len(self.term.axes) > 1:
            return figures
        unseen = 0.0 if axis.intervals else shares[1, 0]
        return figures | {"missing_share": shares[1, -1], "unseen_share": unseen}

    def largest_rise(self, masses: Floats) -> str:
        before, now = (each / each.sum() for each in (np.array(self.term.table.weights), masses))
        at = int(np.argmax(now - before))
        if self.term.is_rule:
            return f"the share that meets it went from {before[0]:.1%} to {now[0]:.1%}"
        return f"{entry_texts(self.term, [at])[0]} rose from {before[at]:.1%} to {now[at]:.1%}"


def entry_texts(term: Term, places: Sequence[int] | NDArray[np.intp]) -> list[str]:
    """The texts of a few entries, at no cost for the others of a large sparse term."""
    if term.is_rule:
        return [(term.sentence, "(the rest)")[at] for at in places]
    slots = [list(axis.slots()) for axis in term.axes]

    def text(at: int) -> str:
        if term.cells is not None and at == len(term.cells):
            return Entry(at, ()).text
        cell = np.unravel_index(at if term.cells is None else term.cells[at], term.shape)
        return Entry(at, tuple(own[k] for own, k in zip(slots, cell, strict=True))).text

    return [text(int(at)) for at in places]


def _deciles(masses: Floats) -> Index:
    breaks = _bins.even_breaks(np.cumsum(masses), BINS)
    return np.searchsorted(breaks, np.arange(len(masses)))
