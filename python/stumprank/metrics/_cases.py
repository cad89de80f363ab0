"""Which rows are independent evidence. Every standard error is a sum over these cases."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._data import vectors
from stumprank._data.intake.sampling import count_values
from stumprank._data.vectors import Floats
from stumprank.metrics import _bins, _inputs
from stumprank.metrics._bins import Index, ratio
from stumprank.metrics._intervals import Measured, Spread

FEW_GROUPS = 10


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows with their sampling `weights`, `counts` and `groups`.

    A row with a count of c is c rows, each with its weight and in its group. Rows of different
    groups are independent; with no groups, all are.
    """

    rows: int
    weights: Floats | None = None
    counts: Floats | None = None
    # Numbers from zero, which need not all be in use.
    groups: NDArray[np.intp] | None = None

    @classmethod
    def of(
        cls,
        rows: int,
        weight: Any = None,
        counts: Any = None,
        validation_group: Any = None,
        weight_kind: str = "sampling",
    ) -> "Cases":
        """From the caller's vectors. None and False both mean that there is no such thing."""
        weights = vectors.weight_values(None if weight is False else weight, rows)
        repeats = count_values(_vector(counts, "counts"), rows)
        if _inputs.is_frequency(weight_kind) and weights is not None:
            if repeats is not None:
                raise InputError(
                    "counts and weight_kind='frequency' both say how many cases a row stands for; "
                    "give only counts"
                )
            repeats = _inputs.workable(weights, frequency=True)
            weights = None
        return cls(rows, weights, repeats, _group_numbers(validation_group, rows, repeats))

    @property
    def options(self) -> dict[str, Any]:
        """The same, as the arguments of a public function."""
        return {"weight": self.weights, "counts": self.counts, "validation_group": self.groups}

    @cached_property
    def amounts(self) -> Floats | None:
        """What each row stands for in the population, in the caller's units. None for ones."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        with np.errstate(over="ignore"):
            amounts = self.weights * self.counts
        if np.isinf(amounts).any():
            raise InputError("the weights times the counts overflow; divide the weights")
        return amounts

    @cached_property
    def each(self) -> Floats:
        """The weight of one of each row's cases, at a size whose powers do not overflow."""
        if self.weights is None:
            return np.ones(self.rows)
        return np.ldexp(self.weights, -math.frexp(self.weights.max(initial=0))[1])

    @cached_property
    def masses(self) -> Floats:
        """The `amounts`, at the size of `each`."""
        return self.each if self.counts is None else self.each * self.counts

    def weighty(self) -> "Cases":
        """These cases, if any of them counts."""
        if self.amounts is not None and not self.amounts.any():
            kind = "weight" if self.counts is None or self.counts.any() else "count"
            raise InputError(f"every {kind} is zero; at least some rows must count")
        return self

    def where(self, chosen: NDArray[Any]) -> "Cases":
        """The rows of a mask, or those at some places."""
        rows = int(chosen.sum()) if chosen.dtype == bool else len(chosen)
        own: Any = (self.weights, self.counts, self.groups)
        kept: Any = [None if values is None else values[chosen] for values in own]
        return Cases(rows, *kept)

    def reweighted(self, factors: NDArray[Any]) -> "Cases":
        return replace(self, weights=self.each * factors)

    def cells(self, index: Index | None = None, bins: int = 1) -> "Cells":
        """The cases within each bin, given each row's. With no `index`, all rows are one bin."""
        index = np.zeros(self.rows, np.intp) if index is None else index
        if self.groups is None:
            repeats = None if self.counts is None else np.where(self.counts > 0, self.counts, 1)
            return Cells(self, None, index, bins, repeats)
        keys = self.groups * bins + index.astype(np.intp, copy=False)
        if keys.max(initial=0) < 8 * self.rows:
            is_used = np.bincount(keys) > 0
            used, ids = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]
        else:
            used, ids = np.unique(keys, return_inverse=True)
        return Cells(self, ids, used % bins, bins, None)

    @cached_property
    def whole(self) -> "Cells":
        return self.cells()

    def effective(self, among: NDArray[np.bool_] | None = None) -> float:
        """How many cases of equal weight would be as informative, were a group's rows all alike."""
        if self.amounts is None and self.groups is None:
            return float(self.rows if among is None else np.count_nonzero(among))
        masses = self.whole.totals(self.masses if among is None else self.masses * among)
        return float(self.whole.kish(masses)[0])

    def variance(self, parts: Floats) -> float:
        """Of a statistic whose error is the sum of `parts`: each row's mass times its influence."""
        return float(self.whole.moment(self.whole.totals(parts), 2)[0])

    def measured(self, value: float, parts: Floats, *, is_unbiased: bool = False) -> Measured:
        """Groups may be few, so they get Student's distribution and the factor G / (G − 1).

        `is_unbiased` says that the parts already allow for their own centring.
        """
        variance = self.variance(parts)
        if self.groups is None:
            return Measured(value, math.sqrt(variance))
        number, effective = float(self.whole.number[0]), float(self.whole.effective[0])
        if effective < 1 + 1e-9:
            raise InputError("a standard error needs at least two validation groups that count")
        variance *= 1 if is_unbiased else number / (number - 1)
        is_few = round(effective) <= FEW_GROUPS
        doubt = f"it rests on only {effective:.0f} validation groups" if is_few else None
        return Measured(value, math.sqrt(variance), doubt, degrees=effective - 1)

    @property
    def noun(self) -> str:
        return "rows" if self.groups is None else "validation groups"


@dataclass(frozen=True, eq=False)
class Cells:
    """What is independent within a bin: a group's rows there, or else each row."""

    cases: Cases
    # Each row's cell, or None if each is its own.
    ids: NDArray[np.intp] | None
    # Each cell's bin.
    index: Index
    bins: int
    # How many equal and independent cases a cell is.
    repeats: Floats | None

    def totals(self, values: Floats) -> Floats:
        """From rows to cells."""
        return values if self.ids is None else _bins.sums(self.ids, values, len(self.index))

    def sum(self, totals: Floats) -> Floats:
        """From cells to bins."""
        if self.bins == 1:
            return np.array([totals.sum()])
        return _bins.sums(self.index, totals, self.bins)

    def moment(self, totals: Floats, power: int) -> Floats:
        """In each bin, the sum over cases of a power of their own totals."""
        each = totals if self.repeats is None else totals / self.repeats
        product = totals * each
        for _ in range(power - 2):
            product *= each
        return self.sum(product)

    def kish(self, masses: Floats) -> Floats:
        return np.nan_to_num(ratio(np.square(self.sum(masses)), self.moment(masses, 2)))

    @cached_property
    def masses(self) -> Floats:
        return self.totals(self.cases.masses)

    @cached_property
    def number(self) -> Floats:
        """The cases that have any weight, in each bin."""
        return self.sum(np.where(self.masses > 0, 1.0 if self.repeats is None else self.repeats, 0))

    @cached_property
    def effective(self) -> Floats:
        """As `Cases.effective`, for each bin."""
        return self.kish(self.masses)

    @cached_property
    def effective_rows(self) -> Floats:
        """The same, were a group's rows all independent."""
        squares = self.sum(self.totals(self.cases.masses * self.cases.each))
        return np.nan_to_num(ratio(np.square(self.sum(self.masses)), squares))

    def mean(self, values: NDArray[Any]) -> tuple[Floats, Spread]:
        """Each bin's weighted mean, and how it varies. With under two cases, that is NaN."""
        means, parts = self._parts(values)
        return means, self.spread(parts)

    def correlations(self, values: NDArray[Any], reference: int) -> Floats:
        """Of each bin's mean with the `reference` bin's, through the groups that they share."""
        if self.ids is None or self.cases.groups is None:
            return np.zeros(self.bins)
        parts, groups = self._parts(values)[1], np.zeros(len(self.index), np.intp)
        groups[self.ids] = self.cases.groups
        partners = _bins.sums(groups, parts * (self.index == reference), 0)[groups]
        lengths = np.sqrt(self.moment(parts, 2))
        return np.nan_to_num(ratio(self.sum(parts * partners), lengths * lengths[reference]))

    def _parts(self, values: NDArray[Any]) -> tuple[Floats, Floats]:
        """Each bin's mean, and each cell's part in its error."""
        totals, mass = self.totals(self.cases.masses * values), self.sum(self.masses)
        means = ratio(self.sum(totals), mass)
        centres, scales = np.nan_to_num(means), np.where(mass > 0, mass, 1)
        return means, (totals - self.masses * centres[self.index]) / scales[self.index]

    def spread(self, parts: Floats) -> Spread:
        """Of each bin's mean, from the cells' `parts` in its error."""
        size = float(np.abs(parts).max(initial=0)) or 1.0
        squares, cubes = (self.moment(parts / size, power) for power in (2, 3))
        variance = squares * ratio(self.number, (self.number - 1).clip(min=0))
        skew = np.nan_to_num(ratio(cubes, squares**1.5))
        return Spread(size * np.sqrt(variance), self.effective - 1, skew)


def _group_numbers(given: Any, rows: int, counts: Floats | None) -> NDArray[np.intp] | None:
    """None if no two cases share a group."""
    if _vector(given, "validation_group") is None:
        return None
    ids = vectors.as_series(given, "the validation groups")
    vectors.require_length(ids, rows, "the validation groups")
    vectors.require_complete(ids, "the validation groups")
    numbers = ids.rank("dense").to_numpy().astype(np.intp) - 1
    is_apart = numbers.max(initial=-1) + 1 == rows and (
        counts is None or counts.max(initial=0) <= 1
    )
    return None if is_apart else numbers


def _vector(given: Any, argument: str) -> Any:
    if given is True or isinstance(given, str):
        raise InputError(f"{argument}={given!r} is no vector; pass a value for each row")
    return None if given is False else given
