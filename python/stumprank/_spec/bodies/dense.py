"""Functions of the columns' values themselves: linear ones, and sums of Gaussian kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._data.vectors import Floats
from stumprank._spec.bodies.base import Body, Scorer


@dataclass(frozen=True)
class Coding:
    """How a feature becomes coordinates: a number, an indicator for each slot, both or neither."""

    # The number is (value - centre) * factor, and 0 for a missing value. A factor of 0 means none.
    centre: float
    factor: float
    # The values that stand for -inf and +inf.
    ends: tuple[float, float]
    indicators: bool = False


@dataclass(frozen=True)
class LinearTerm:
    """One feature's part of a linear score: (value - centre) * slope, plus its slot's score."""

    centre: float
    slope: float
    ends: tuple[float, float]
    # Empty if every slot scores 0.
    scores: tuple[float, ...]
    importance: float

    @property
    def coding(self) -> Coding:
        return Coding(self.centre, self.slope, self.ends, bool(self.scores))


@dataclass(frozen=True)
class Linear(Body):
    """A score is the sum of the terms."""

    kind: ClassVar[str] = "linear"

    terms: tuple[LinearTerm, ...]
    # Whether a value beyond its term's ends is refused.
    bounded: bool = False

    def scorer(self, features: Sequence[Feature]) -> Scorer:
        weights = [1.0 for term in self.terms if term.slope]
        for feature, term in zip(features, self.terms, strict=True):
            if len(term.scores) not in (0, feature.slot_count):
                raise ValueError(f"feature {feature.name!r} needs one score for each of its slots")
            weights += term.scores
        codings = [term.coding for term in self.terms]
        scorer = _core.dense.DenseScorer(features, codings, None, weights)
        return _BoundedScorer(scorer, codings) if self.bounded else scorer

    def contributions(
        self, features: Sequence[Feature], columns: Sequence[pl.Series], threads: int | None
    ) -> tuple[list[Floats], float]:
        parts = [
            replace(self, terms=(term,)).scorer([feature]).score([column], threads)
            for feature, column, term in zip(features, columns, self.terms, strict=True)
        ]
        return parts, 0.0

    def importances(self, features: Sequence[Feature]) -> Sequence[float]:
        return [term.importance for term in self.terms]


@dataclass(frozen=True)
class _BoundedScorer:
    scorer: Scorer
    codings: Sequence[Coding]

    def score(self, columns: Sequence[pl.Series], threads: int | None) -> Floats:
        require_within(columns, self.codings)
        return self.scorer.score(columns, threads)


def require_within(columns: Sequence[pl.Series], codings: Sequence[Coding]) -> None:
    """Refuse a value beyond its coding's ends. Nulls and NaN pass."""
    for column, coding in zip(columns, codings, strict=True):
        low, high = coding.ends
        extremes: list[Any] = [column.min(), column.max()]
        for value in extremes:
            if value is not None and (value < low or value > high):
                raise InputError(
                    f"column {column.name!r} holds {value}, but the predictions to blend must lie "
                    f"in [{low:g}, {high:g}]; rescale or clip it"
                )


@dataclass(frozen=True)
class Landmark:
    """A training row's coordinates, and the weight of the kernel that is centred on it."""

    numbers: tuple[float, ...]
    # Its slot in each feature that has indicators.
    slots: tuple[int, ...]
    weight: float

    def __post_init__(self) -> None:
        if not all(0 <= slot < 256 for slot in self.slots):
            raise ValueError("a landmark's slot is out of range")


@dataclass(frozen=True)
class Gaussian(Body):
    """A score is the sum of weight * exp(-gamma * squared distance) over the landmarks."""

    kind: ClassVar[str] = "rbf"

    codings: tuple[Coding, ...]
    gamma: float
    landmarks: tuple[Landmark, ...]

    def scorer(self, features: Sequence[Feature]) -> Scorer:
        points = [(landmark.numbers, landmark.slots) for landmark in self.landmarks]
        weights = [landmark.weight for landmark in self.landmarks]
        return _core.dense.DenseScorer(features, self.codings, (self.gamma, points), weights)
