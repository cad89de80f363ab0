"""A card's reasons as sums that an export can compute."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._data.results import as_column
from stumprank._exports.program import Program
from stumprank._spec.terms import Term

_BLOCK_ROWS = 65_536

Slots = Sequence[NDArray[np.integer]]


@dataclass(frozen=True)
class Pool:
    """A text that several terms share. Its priority is `start` plus a lookup in each part."""

    start: int
    # A term's place among the ranking's, and a value for each of its entries.
    parts: Sequence[tuple[int, Sequence[int]]]


@dataclass(frozen=True)
class Ranking:
    """An applicant has a priority from each term and each pool. Only positive ones are reasons."""

    terms: Sequence[Term]
    # Binary fractions, so that shortfalls add up exactly in floats.
    baselines: Sequence[float]
    # For each term and entry; 0 where the entry's text has a pool.
    priorities: Sequence[Sequence[int]]
    pools: Sequence[Pool]
    # The text of priority p is at p % modulus - 1. Without pools, p is below the modulus.
    texts: Sequence[str]

    @property
    def modulus(self) -> int:
        return len(self.texts) + 1

    def strongest(self, slots: Slots, count: int) -> pl.DataFrame:
        """A column of texts for each rank."""
        texts, best = pl.Series([None, *self.texts], dtype=pl.String), self.best(slots, count)
        ranks = enumerate(map(as_column, best), 1)
        return pl.DataFrame({f"reason_{rank}": texts.gather(codes) for rank, codes in ranks})

    def locate(self, columns: list[pl.Series], threads: int | None) -> Slots:
        named = {column.name: column for column in columns}
        return [term.locate(named, threads) for term in self.terms]

    def best(self, slots: Slots, count: int) -> NDArray[np.integer]:
        """For each rank and row: 0, or the place of its text counted from 1."""
        kind = np.int64 if self.pools else np.int32
        alone = [Pool(0, [part]) for part in enumerate(self.priorities)]
        offers = [
            (pool.start, [(slots[at], np.array(table, kind)) for at, table in pool.parts])
            for pool in (*alone, *self.pools)
        ]
        best = np.zeros((count, len(slots[0])), dtype=kind)
        for first in range(0, len(slots[0]), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            for start, parts in offers:
                # An insertion sort, for a block of rows at a time.
                offered = sum((table[found[rows]] for found, table in parts), kind(start))
                for held in best[: len(offers), rows]:
                    offered, held[:] = np.minimum(held, offered), np.maximum(held, offered)
        return best % self.modulus if self.pools else best


@dataclass(frozen=True)
class Reasons:
    """An applicant's reasons are the texts of the `count` highest positive priorities."""

    ranking: Ranking
    count: int
    # How the baselines were chosen.
    baseline: str

    @property
    def names(self) -> list[str]:
        return [f"reason_{rank + 1}" for rank in range(self.count)]

    def priorities(self, program: Program) -> list[tuple[int, list[Term]]]:
        """Each is a whole number plus terms. No two of an applicant's positive ones are equal."""
        ranking = self.ranking
        alone = [Pool(0, [part]) for part in enumerate(ranking.priorities) if any(part[1])]
        terms = list(map(program.like, ranking.terms))
        return [
            (pool.start, [terms[at].with_scores(np.array(own)) for at, own in pool.parts])
            for pool in (*alone, *ranking.pools)
        ]
