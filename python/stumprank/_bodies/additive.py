"""One table of scores for each feature."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl

from stumprank import _core
from stumprank._bodies.base import Body, Scorer
from stumprank._feature import Feature
from stumprank._vectors import Floats

_TABLE_SCHEMA = {
    "feature": pl.String,
    "kind": pl.String,
    "bin": pl.String,
    "lower": pl.Float64,
    "upper": pl.Float64,
    "count": pl.Int64,
    "score": pl.Float64,
}


@dataclass(frozen=True)
class Table:
    """For each slot of a feature: its score, and the training rows that fell in it."""

    scores: tuple[float, ...]
    counts: tuple[int, ...]
    weights: tuple[float, ...]
    # The weight of the positive class. Rankers have none.
    positives: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        tallies = (self.counts, self.weights, *([] if self.positives is None else [self.positives]))
        if any(len(tally) != len(self.scores) or min(tally, default=0) < 0 for tally in tallies):
            raise ValueError("a table's counts do not match its scores")
        if max(self.counts, default=0) >= 2**63:
            raise ValueError("a table's counts are too large")

    def mean(self) -> float:
        total = sum(self.weights)
        return float(np.dot(self.scores, self.weights) / total) if total else 0.0

    def importance(self) -> float:
        """The mean absolute distance of a training row's score from the mean."""
        total = sum(self.weights)
        distances = np.abs(np.array(self.scores) - self.mean())
        return float(distances @ self.weights / total) if total else 0.0


@dataclass(frozen=True)
class Additive(Body):
    """A score is the intercept plus one value from each table, added in the features' order."""

    kind: ClassVar[str] = "additive"

    intercept: float
    tables: tuple[Table, ...]

    def scorer(self, features: Sequence[Feature]) -> Scorer:
        return _core.tables.AdditiveScorer(
            features, [t.scores for t in self.tables], self.intercept
        )

    def contributions(
        self, features: Sequence[Feature], columns: Sequence[pl.Series], threads: int | None
    ) -> tuple[list[Floats], float]:
        parts = [
            np.array(table.scores)[_core.tables.locate([feature], [column], threads)[0]]
            for feature, column, table in zip(features, columns, self.tables, strict=True)
        ]
        return parts, self.intercept

    def importances(self, features: Sequence[Feature]) -> Sequence[float]:
        return [table.importance() for table in self.tables]

    def rows(self, features: Sequence[Feature]) -> pl.DataFrame:
        """A row for each slot of each feature, in the order of `display_order`."""
        rows = []
        for feature, table in zip(features, self.tables, strict=True):
            slots = list(feature.slots())
            for at in display_order(feature):
                slot, numbers = slots[at], (table.counts[at], table.scores[at])
                rows.append((feature.name, slot.kind, slot.text, slot.lower, slot.upper, *numbers))
        return pl.DataFrame(rows, schema=_TABLE_SCHEMA, orient="row")


def display_order(feature: Feature) -> list[int]:
    """The slots as a printed table lists them, with "unseen" last."""
    slots = list(range(feature.slot_count))
    return slots if feature.intervals else [*slots[1:], 0]


def assemble(
    features: Sequence[Feature],
    intercept: float,
    scores: Sequence[Floats],
    census: Sequence[Floats],
    fixed: Collection[str] = (),
) -> tuple[tuple[Feature, ...], Additive]:
    """The finished model from a value for each candidate slot.

    `census` has a row for each slot: its count, its weight and, for a classifier, its positive
    weight. Equal neighbours merge, except in the features named in `fixed`. A slot outside the
    intervals that no training row reached gets the feature's mean.
    """
    finished, tables = [], []
    for feature, values, tally in zip(features, scores, census, strict=True):
        unreached = (tally[:, 0] == 0) & (np.arange(len(values)) >= feature.intervals)
        if tally[:, 1].any():
            values = np.where(unreached, np.average(values, weights=tally[:, 1]), values)
        if feature.edges and feature.name not in fixed:
            starts = np.ones(len(values), dtype=bool)
            steps = np.diff(values[: feature.intervals]) != 0
            starts[1 : feature.intervals] = steps
            feature = replace(feature, edges=tuple(np.array(feature.edges)[steps].tolist()))
            values, tally = values[starts], np.add.reduceat(tally, np.flatnonzero(starts))
        counts = tuple(tally[:, 0].astype(np.int64).tolist())
        weights = map(tuple, tally[:, 1:].T.tolist())
        finished.append(feature)
        tables.append(Table(tuple((values + 0.0).tolist()), counts, *weights))
    return tuple(finished), Additive(float(intercept), tuple(tables))
