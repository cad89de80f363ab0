"""A card's reasons as sums that an export can compute."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._data.feature import Feature
from stumprank._data.results import as_column
from stumprank._exports.program import Program
from stumprank._spec.terms import Term

_BLOCK_ROWS = 65_536

# Less than this rounds to no points, and is no reason.
LEAST_SHORTFALL = 0.5


class Found(NamedTuple):
    """Some rows, for each term of a ranking."""

    slots: Sequence[NDArray[np.integer]]
    # Where its gate is shut, if it has one.
    is_shut: Sequence[NDArray[np.bool_] | None]


@dataclass(frozen=True, eq=False)
class Gate:
    """It is open where `start` plus these terms, whose scores are whole, is positive."""

    start: int
    terms: Sequence[Term]


class Priority(NamedTuple):
    """A whole number plus terms. Those that have a gate count only where it is open."""

    start: int
    terms: list[Term]
    gated: list[tuple[Gate, Term]]


@dataclass(frozen=True)
class Pool:
    """A text that several terms share. Its priority is `start` plus a lookup in each part."""

    start: int
    # A term's place among the ranking's, and a value for each of its entries.
    parts: Sequence[tuple[int, Sequence[int]]]


@dataclass(frozen=True)
class ReasonOrder:
    """An applicant has a priority from each term and each pool. Only positive ones are reasons."""

    terms: Sequence[Term]
    # Binary fractions, so that shortfalls add up exactly in floats.
    baselines: Sequence[float]
    # For each term and entry; 0 where the entry's text has a pool.
    priorities: Sequence[Sequence[int]]
    pools: Sequence[Pool]
    # The text of priority p is at p % modulus - 1. Without pools, p is below the modulus.
    texts: Sequence[str]
    # For each term. Where its gate is shut it can count against a reason, but not towards one.
    gates: Sequence[Gate | None]

    @property
    def modulus(self) -> int:
        return len(self.texts) + 1

    @property
    def offers(self) -> list[Pool]:
        """Each way to a priority."""
        alone = [Pool(0, [part]) for part in enumerate(self.priorities) if any(part[1])]
        return [*alone, *self.pools]

    def strongest(self, found: Found, count: int) -> pl.DataFrame:
        """A column of texts for each rank."""
        texts, best = pl.Series([None, *self.texts], dtype=pl.String), self.best(found, count)
        ranks = enumerate(map(as_column, best), 1)
        return pl.DataFrame({f"reason_{rank}": texts.gather(codes) for rank, codes in ranks})

    def locate(self, columns: list[pl.Series], threads: int | None) -> Found:
        named = {column.name: column for column in columns}

        @cache
        def slots(axis: Feature) -> NDArray[np.integer]:
            return _core.tables.locate([axis], [named[axis.name]], threads)[0]

        def places(term: Term) -> NDArray[np.integer]:
            return term.place([*map(slots, term.axes)])

        @cache
        def is_shut(gate: Gate) -> NDArray[np.bool_]:
            parts = (np.array(term.table.scores)[places(term)] for term in gate.terms)
            return np.asarray(sum(parts, gate.start) <= 0)

        shut = [None if gate is None else is_shut(gate) for gate in self.gates]
        return Found([*map(places, self.terms)], shut)

    def best(self, found: Found, count: int) -> NDArray[np.integer]:
        """For each rank and row: 0, or the place of its text counted from 1."""
        kind = np.int64 if self.pools else np.int32
        offers = [
            (pool.start, [(at, np.array(table, kind)) for at, table in pool.parts])
            for pool in self.offers
        ]

        def part(at: int, table: NDArray[Any], rows: slice) -> Any:
            own, is_shut = table[found.slots[at][rows]], found.is_shut[at]
            return own if is_shut is None else own * ~(is_shut[rows] & (own > 0))

        best = np.zeros((count, len(found.slots[0])), dtype=kind)
        for first in range(0, best.shape[1], _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            for start, parts in offers:
                # An insertion sort, for a block of rows at a time.
                offered = sum((part(*each, rows) for each in parts), kind(start))
                for held in best[: len(offers), rows]:
                    offered, held[:] = np.minimum(held, offered), np.maximum(held, offered)
        return best % self.modulus if self.pools else best


@dataclass(frozen=True)
class Reasons:
    """An applicant's reasons are the texts of the `count` highest positive priorities."""

    ranking: ReasonOrder
    count: int
    # How the baselines were chosen.
    baseline: str

    @property
    def names(self) -> list[str]:
        return [f"reason_{rank + 1}" for rank in range(self.count)]

    def gates(self, program: Program) -> list[Gate | None]:
        """For each term, in the bins of a lowered program."""
        distinct = dict.fromkeys(filter(None, self.ranking.gates))
        like = {gate: Gate(gate.start, [*map(program.like, gate.terms)]) for gate in distinct}
        return [gate and like[gate] for gate in self.ranking.gates]

    def priorities(self, program: Program) -> list[Priority]:
        """No two of an applicant's positive ones are equal."""
        terms, gates = [*map(program.like, self.ranking.terms)], self.gates(program)
        found = []
        for pool in self.ranking.offers:
            found.append(own := Priority(pool.start, [], []))
            for at, table in pool.parts:
                towards = np.maximum(table, 0) * (gates[at] is not None)
                if (gate := gates[at]) and towards.any():
                    own.gated.append((gate, terms[at].with_scores(towards)))
                if (rest := np.array(table) - towards).any():
                    own.terms.append(terms[at].with_scores(rest))
        return found
