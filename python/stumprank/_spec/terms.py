"""A term: axes and a table. Everything that shows, scores or exports printed tables walks terms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress, count, product, starmap
from operator import attrgetter
from typing import Literal, TypeAlias

import polars as pl

from stumprank import _core
from stumprank._base.deferred import NDArray, np
from stumprank._base.fields import added
from stumprank._data.feature import CommonBins, Feature, Slot, SlotKind
from stumprank._data.intake.record import Record
from stumprank._data.vectors import Floats
from stumprank._spec import sentences

CROSS = " × "
Places: TypeAlias = "NDArray[np.intp]"


@dataclass(frozen=True)
class Slope:
    """An ordinary value adds `rate * (value - centre)` to its entry's score."""

    rate: float
    # The weighted mean of the ordinary training values, and their mean distance from it.
    centre: float
    spread: float

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.rate, self.centre, self.spread))) or self.spread < 0:
            raise ValueError("a slope needs finite numbers, and a spread that is not negative")


@dataclass(frozen=True)
class Table:
    """For each entry of a term: its score, and the training rows that fell in it."""

    scores: tuple[float, ...]
    counts: tuple[int, ...]
    weights: tuple[float, ...]
    # The weight of the positive class. Only classifiers have it.
    positives: tuple[float, ...] | None = None
    # Of the first entry, in a main effect with one interval.
    slope: Slope | None = added(None, version=4)
    # Each score's standard error, or zero where it has none.
    stderr: tuple[float, ...] | None = added(None, version=1, compare=False)

    def __post_init__(self) -> None:
        for tally in (self.counts, self.weights, self.positives):
            if tally is not None and (len(tally) != len(self.scores) or (tally and min(tally) < 0)):
                raise ValueError("a table's counts do not match its scores")
        if self.stderr is not None and len(self.stderr) != len(self.scores):
            raise ValueError("a table's standard errors do not match its scores")
        if self.counts and max(self.counts) >= 2**63:
            raise ValueError("a table's counts are too large")

    @classmethod
    def of(cls, scores: Floats, census: Floats) -> Table:
        """`census` has a row for each score: its count, its weight and any positive weight."""
        counts, weights, *positives = map(tuple, census.T.tolist())
        bads = positives[0] if positives else None
        return cls(tuple((scores + 0.0).tolist()), tuple(map(int, counts)), weights, bads)

    @classmethod
    def joining(cls, scores: Floats, census: Floats, places: Places) -> Table:
        """As `of`, with each entry moved to its place. Entries that meet must score alike."""
        sums = np.array([np.bincount(places, each) for each in census.T], dtype=np.float64)
        joined = np.empty(sums.shape[1])
        joined[places] = scores
        return cls.of(joined, sums.T)

    @property
    def census(self) -> Floats:
        """As `of` takes it."""
        positives = [] if self.positives is None else [self.positives]
        return np.array([self.counts, self.weights, *positives], dtype=np.float64).T

    def mean(self) -> float:
        total = sum(self.weights)
        return float(np.dot(self.scores, self.weights) / total) if total else 0.0

    def importance(self) -> float:
        """The mean absolute distance of a training row's score from the mean."""
        total = sum(self.weights)
        distances = np.abs(np.array(self.scores) - self.mean())
        if self.slope:
            # Exact where the other entries do not move the mean, and near it otherwise.
            distances[0] = math.hypot(distances[0], self.slope.rate * self.slope.spread)
        return float(distances @ self.weights / total) if total else 0.0

    def evidence(self, training: Record | None = None) -> tuple[Floats, Floats]:
        """Each entry's bad rate and weight of evidence.

        NaN where the training rows give none, or are so few that it would tell of single cases.
        """
        weights = np.array(self.weights)
        bads = np.array(self.positives or [np.nan] * len(weights))
        goods = weights - bads
        # Weighted sums that differ by rounding alone mean that there are no goods.
        goods[goods < 1e-12 * weights] = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            rate, woe = bads / weights, np.log(goods / goods.sum() * (bads.sum() / bads))
        is_shown = np.array(self.counts) >= (training or Record()).fewest_shown_rows
        return np.where(is_shown, rate, np.nan), np.where(is_shown & np.isfinite(woe), woe, np.nan)


@dataclass(frozen=True)
class Entry:
    """One printed row of a term."""

    # Its place in the table.
    at: int
    # One for each axis, or none for the cells that a sparse term does not list.
    slots: tuple[Slot, ...]
    # The kind and the text of a row that is no bin or cell. A rule's has no slots.
    worded: tuple[Literal["rule", "slope"], str] | None = None

    @property
    def kind(self) -> SlotKind | Literal["cell", "rule", "slope"]:
        if self.worded:
            return self.worded[0]
        return self.slots[0].kind if len(self.slots) == 1 else "cell"

    @property
    def text(self) -> str:
        if self.worded:
            return self.worded[1]
        return CROSS.join(slot.text for slot in self.slots) or "(any other pair)"

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return (self.slots[0].lower, self.slots[0].upper) if len(self.slots) == 1 else (None, None)


@dataclass(frozen=True)
class Term:
    """A main effect has one axis, and an interaction more. Each axis has bins of its own.

    Cells are numbered with the last axis running fastest. The table has an entry for every cell,
    unless the term is sparse: then it has one for each of `cells`, and a last for all the others.
    A rule has two entries: the rows that are `inside` on every axis, and the rest, which score 0.
    """

    axes: tuple[Feature, ...]
    table: Table
    cells: tuple[int, ...] | None = None
    # For each axis of a rule, the slots that meet its condition.
    inside: tuple[tuple[int, ...], ...] | None = added(None, version=4)

    def __post_init__(self) -> None:
        if not self.axes or len(set(self.names)) < len(self.axes):
            raise ValueError("a term needs axes with distinct names")
        size = math.prod(shape := self.shape)
        if size >= 2**62:
            raise ValueError(f"{self.name!r} has too many cells")
        if self.cells is not None:
            if not _rise_within(self.cells, size):
                raise ValueError(f"the cells of {self.name!r} do not increase within its axes")
            size = len(self.cells) + 1
        if self.inside is not None:
            fits = len(self.inside) == len(self.axes) > 1 and self.cells is None
            if not (fits and all(self.inside) and all(map(_rise_within, self.inside, shape))):
                raise ValueError(f"the conditions of a rule on {self.name!r} do not match its axes")
            size = 2
        if len(self.table.scores) != size:
            raise ValueError(f"the table of {self.name!r} does not match its bins")
        first, *others = self.axes
        if self.slope and (others or self.cells or (first.type, first.edges) != ("number", ())):
            raise ValueError(f"the slope of {self.name!r} needs a column of numbers, without edges")

    @classmethod
    def rule(
        cls, conditions: Iterable[tuple[Feature, Sequence[int]]], value: float, census: Floats
    ) -> Term:
        """From each feature's slots inside. `census` has a row for the inside, one for the rest."""
        axes, inside = zip(*(axis.narrowed(slots) for axis, slots in conditions), strict=True)
        return cls(axes, Table.of(np.array([value, 0.0]), census), inside=inside)

    @classmethod
    def sloped(cls, feature: Feature, slope: Slope, scores: Floats, census: Floats) -> Term:
        """`scores` and `census` are for the feature's slots: one interval, any codes, missing."""
        return cls((feature,), replace(Table.of(scores, census), slope=slope))

    @property
    def is_rule(self) -> bool:
        return self.inside is not None

    @property
    def slope(self) -> Slope | None:
        return self.table.slope

    @property
    def conditions(self) -> list[tuple[Feature, tuple[int, ...]]]:
        """A rule's axes, each with its slots inside. Other terms have none."""
        return list(zip(self.axes, self.inside or (), strict=False))

    @property
    def masks(self) -> list[tuple[Feature, list[bool]]]:
        """As `conditions`, with whether each slot is inside."""
        sets = ((axis, set(inside)) for axis, inside in self.conditions)
        return [(axis, [slot in own for slot in range(axis.slot_count)]) for axis, own in sets]

    @property
    def sentence(self) -> str:
        """A rule's conditions in words."""
        return sentences.sentence(self.axes, self.inside or ())

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(attrgetter("name"), self.axes))

    @property
    def name(self) -> str:
        return CROSS.join(self.names)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(attrgetter("slot_count"), self.axes))

    @property
    def has_effect(self) -> bool:
        return len(set(self.table.scores)) > 1 or bool(self.slope and self.slope.rate)

    @property
    def is_zero(self) -> bool:
        return not (self.has_effect or self.table.scores[0])

    @property
    def is_blank(self) -> bool:
        """Whether it is a feature's table that gives no training row anything."""
        reached = compress(self.table.scores, self.table.counts)
        return len(self.axes) == 1 and not (any(reached) or self.slope)

    @property
    def order(self) -> list[int]:
        """The places of the `entries`, then that of what is outside a rule."""
        return [0, 1] if self.is_rule else [entry.at for entry in self.entries()]

    def entries(self) -> list[Entry]:
        """In the order of a printed table. That has no row for what is outside a rule."""
        if self.is_rule:
            return [Entry(0, (), ("rule", self.sentence))]
        slots = [list(axis.slots()) for axis in self.axes]
        if slope := self.slope:
            shift = f"{'+' if slope.centre < 0 else '-'} {abs(slope.centre):.6g}"
            text = f"{slope.rate:.6g} * ({self.name} {shift})"
            others = (Entry(at, (slot,)) for at, slot in enumerate(slots[0][1:], 1))
            return [Entry(0, (slots[0][0],), ("slope", text)), *others]
        if self.cells is not None:
            places = np.transpose(np.unravel_index(np.array(self.cells, np.intp), self.shape))
            listed = (tuple(map(list.__getitem__, slots, cell)) for cell in places.tolist())
            return [Entry(at, each) for at, each in enumerate([*listed, ()])]
        orders = [axis.display_order for axis in self.axes]
        numbers = np.ravel_multi_index(np.ix_(*orders), self.shape).ravel().tolist()
        shown = ([own[at] for at in order] for own, order in zip(slots, orders, strict=True))
        return list(map(Entry, numbers, product(*shown)))

    def locate(self, columns: Mapping[str, pl.Series], threads: int | None) -> NDArray[np.integer]:
        """Each row's place in the table. `columns` are in the form that Rust reads."""
        slots = _core.tables.locate(self.axes, [columns[name] for name in self.names], threads)
        return self.place(slots)

    def place(self, slots: Sequence[NDArray[np.integer]]) -> NDArray[np.integer]:
        """Each row's place in the table, from its slot on each axis."""
        if len(slots) == 1:
            return slots[0]
        if self.is_rule:
            sides = zip(self.masks, slots, strict=True)
            fails = (np.logical_not(mask)[found] for (_, mask), found in sides)
            return np.asarray(reduce(np.logical_or, fails), np.uint32)
        found = np.ravel_multi_index(slots, self.shape)
        if self.cells is None:
            return found
        listed = np.array([*self.cells, -1])
        places = np.searchsorted(listed[:-1], found)
        return np.where(listed[places] == found, places, len(self.cells))

    def values(self, columns: Mapping[str, pl.Series], threads: int | None) -> Floats:
        """Each row's part of the score."""
        places = self.locate(columns, threads)
        parts: Floats = np.array(self.table.scores)[places]
        if slope := self.slope:
            ordinary = columns[self.name].cast(pl.Float64).to_numpy()[places == 0]
            parts[places == 0] += slope.rate * (ordinary - slope.centre)
        return parts

    def merged(self, axis: int, keys: Sequence[float] | NDArray[np.generic]) -> Term:
        """Join the slots of one axis as `Feature.merged` does. Their scores must be equal."""
        feature, places = self.axes[axis].merged(np.asarray(keys))
        axes = (*self.axes[:axis], feature, *self.axes[axis + 1 :])
        numbers = np.arange(math.prod(each.slot_count for each in axes))
        moved = numbers.reshape([each.slot_count for each in axes]).take(places, axis).ravel()
        return Term(axes, Table.joining(np.array(self.table.scores), self.table.census, moved))

    def simplified(self, fixed: Sequence[bool] | None) -> Term:
        """Join categories and neighbouring intervals that score alike, except on `fixed` axes."""
        term = self
        for at, axis in enumerate(self.axes if self.cells is None and not self.is_rule else ()):
            if not (fixed and fixed[at]) and (axis.edges or axis.categorical):
                lines = np.moveaxis(np.reshape(term.table.scores, term.shape), at, 0)
                keys = (
                    lines if lines.ndim == 1 else np.unique(lines, return_inverse=True, axis=0)[1]
                )
                term = term.merged(at, keys)
        return term

    def with_scores(self, scores: Floats) -> Term:
        table = replace(self.table, scores=tuple((scores + 0.0).tolist()), stderr=None)
        return replace(self, table=table)

    def with_stderr(self, errors: Floats) -> Term:
        return replace(self, table=replace(self.table, stderr=tuple(errors.tolist())))


def _rise_within(numbers: Sequence[int], size: int) -> bool:
    return all(map(int.__lt__, (-1, *numbers), (*numbers, size)))


def on_common_bins(rules: Sequence[Term]) -> list[Term]:
    """The same rules, in which all the conditions on a column share one axis."""
    common = CommonBins(axis for rule in rules for axis in rule.axes)

    def moved(axis: Feature, mask: Sequence[bool]) -> tuple[int, ...]:
        return tuple(compress(count(), common.spread(axis, mask)))

    return [
        replace(
            rule,
            axes=tuple(common.features[name] for name in rule.names),
            inside=tuple(starmap(moved, rule.masks)),
        )
        for rule in rules
    ]


def parts_of(terms: Iterable[Term]) -> list[list[Term]]:
    """The terms of each set of features: a main effect, or any table and rules that they share."""
    parts: dict[frozenset[str], list[Term]] = {}
    for term in terms:
        parts.setdefault(frozenset(term.names), []).append(term)
    return list(parts.values())
