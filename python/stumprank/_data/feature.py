"""A column's bins: the one definition that training, scoring and every export share."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Any, Literal, TypeVar

from stumprank import _core
from stumprank._base.deferred import NDArray, np
from stumprank._base.fields import added
from stumprank._data import matching
from stumprank._data.types import FeatureType, to_text

T = TypeVar("T")
SlotKind = Literal["interval", "category", "special", "missing", "unseen"]
Level = tuple[float | str, ...]

LABELS_SHOWN = 12


@dataclass(frozen=True)
class Slot:
    """One bin. An interval is `[lower, upper)`; the last one also holds +inf."""

    kind: SlotKind
    text: str
    lower: float | None = None
    upper: float | None = None
    members: Level = ()


@dataclass(frozen=True)
class Feature:
    """How a column's values fall into slots.

    The slots are the intervals in order, then the levels, then missing (null or NaN). A feature
    whose `edges` are None has no intervals; in their place is one slot, "unseen". A value is tested
    for missing first, then against the levels. Levels are groups of categories if `categorical`,
    and special codes otherwise. Numbers are on the scale that `_types` gives each type.
    """

    name: str
    type: FeatureType
    edges: tuple[float, ...] | None = None
    levels: tuple[Level, ...] = ()
    categorical: bool = False
    # Whether values and edges are compared after rounding to float32.
    rounded: bool = added(False, version=3)
    # Whether a level also takes its numbers' float32 copies, or other spellings of its labels.
    lenient: bool = added(False, version=3)
    # The folded labels that training held in several spellings. Those match only as spelt.
    ambiguous: tuple[str, ...] = added((), version=3)
    # The decimal mark, if training held these numbers as text. Scoring then takes such text too.
    decimal: Literal[".", ","] | None = added(None, version=3)

    def __post_init__(self) -> None:
        if self.levels:
            self._check_levels()
        if self.edges is not None and (self.categorical or self.type == "text"):
            raise ValueError(f"feature {self.name!r} has both categories and edges")
        if self.edges and not all(map(float.__lt__, self.edges, self.edges[1:])):
            raise ValueError(f"the edges of feature {self.name!r} do not increase")

    def _check_levels(self) -> None:
        members = [*chain.from_iterable(self.levels)]
        member_type = str if self.type == "text" else float
        if not all(self.levels) or not all(map(isinstance, members, repeat(member_type))):
            raise ValueError(f"feature {self.name!r} has an empty level or one of another type")
        if len(set(members)) < len(members):
            raise ValueError(f"feature {self.name!r} has a value in two levels")

    @cached_property
    def literal(self) -> Feature:
        """The same slots, with edges and numeric levels that need only float64 comparisons.

        Its edges are for engines, not for people. Labels still go through `key`.
        """
        if self.type == "text" or not (self.rounded or self.lenient):
            return self
        edges, levels = self.edges, self.levels
        if self.rounded and edges:
            edges = tuple(_core.tables.thresholds(edges))
        if self.lenient:
            levels = matching.with_copies(levels, are_names=self.categorical)
        return replace(self, edges=edges, levels=levels, rounded=False, lenient=False)

    def key(self, label: str) -> str:
        """A label belongs to the level of the member that has its key."""
        folded = matching.fold(label)
        return folded if self.lenient and folded not in self.ambiguous else label

    @property
    def intervals(self) -> int:
        return 0 if self.edges is None else len(self.edges) + 1

    @property
    def first_level(self) -> int:
        return len(self.edges or ()) + 1

    @property
    def missing_slot(self) -> int:
        return self.first_level + len(self.levels)

    @property
    def slot_count(self) -> int:
        return len(self.edges or ()) + len(self.levels) + 2

    @property
    def display_order(self) -> list[int]:
        """The slots as a printed table lists them, with "unseen" last."""
        slots = list(range(self.slot_count))
        return slots if self.intervals else [*slots[1:], 0]

    def merged(self, keys: NDArray[np.generic]) -> tuple[Feature, NDArray[np.intp]]:
        """Join neighbouring intervals, or categories, whose `keys` are equal.

        There is a key for each slot. Groups of categories come in the order of their keys. Also
        gives each old slot's new one.
        """
        if self.categorical:
            distinct, groups = np.unique(keys[1:-1], return_inverse=True)
            members: list[list[float | str]] = [[] for _ in distinct]
            for group, level in zip(groups.tolist(), self.levels, strict=True):
                members[group].extend(level)
            feature = replace(self, levels=tuple(tuple(sorted(each)) for each in members))
            return feature, np.concatenate([[0], groups + 1, [feature.missing_slot]])
        starts = np.ones(self.slot_count, dtype=bool)
        if not self.edges:
            return self, np.arange(self.slot_count)
        starts[1 : self.intervals] = steps = keys[1 : self.intervals] != keys[: self.intervals - 1]
        edges = tuple(np.array(self.edges)[steps].tolist())
        return replace(self, edges=edges), np.cumsum(starts) - 1

    def narrowed(self, inside: Sequence[int] | NDArray[np.intp]) -> tuple[Feature, tuple[int, ...]]:
        """The fewest bins that tell these slots from the others, and their slots among those.

        Every special code stays. Labels on the side of the unseen ones are not stored.
        """
        is_inside = np.zeros(self.slot_count, bool)
        is_inside[np.asarray(inside, np.intp)] = True
        if self.categorical:
            apart = (is_inside[1:-1] != is_inside[0]).nonzero()[0].tolist()
            members = tuple(sorted(member for at in apart for member in self.levels[at]))
            feature = replace(self, levels=(members,) if members else ())
            firsts = [0, *(at + 1 for at in apart[:1]), -1]
        else:
            ordered = is_inside[: self.intervals]
            turns = (ordered[1:] != ordered[:-1]).nonzero()[0].tolist()
            feature = replace(self, edges=self.edges and tuple(self.edges[at] for at in turns))
            firsts = [0, *(at + 1 for at in turns), *range(self.first_level, self.slot_count)]
        return feature, tuple(slot for slot, first in enumerate(firsts) if is_inside[first])

    def slots_in(self, coarse: Feature) -> NDArray[np.intp]:
        """Each slot's place among other bins of this column, which split none of its own."""
        levels = enumerate(coarse.levels, coarse.first_level)
        listed = {member: at for at, level in levels for member in level}
        lowers = (-math.inf, *(self.edges or ()))
        intervals = (bisect_right(coarse.edges or (), lower) for lower in lowers)
        others = (listed.get(level[0], 0) for level in self.levels)
        return np.array([*intervals, *others, coarse.missing_slot], dtype=np.intp)

    def slots(self) -> Iterator[Slot]:
        if self.edges is None:
            yield Slot("unseen", "(unseen)" if self.categorical else "(any other value)")
        else:
            for lower, upper in pairwise((-math.inf, *self.edges, math.inf)):
                yield Slot("interval", self._interval_text(lower, upper), lower, upper)
        kind: SlotKind = "category" if self.categorical else "special"
        for level in self.levels:
            yield Slot(kind, self.level_text(level), members=level)
        yield Slot("missing", "(missing)")

    def _interval_text(self, lower: float, upper: float) -> str:
        if self.type == "boolean" and self.edges == (1.0,):
            return "true" if lower == 1 else "false"
        start = "(-inf" if math.isinf(lower) else f"[{to_text(lower, self.type)}"
        return f"{start}, {'inf' if math.isinf(upper) else to_text(upper, self.type)})"

    def level_text(self, level: Level, most: int = LABELS_SHOWN) -> str:
        shown = level[:most]
        text = ", ".join(m if isinstance(m, str) else to_text(m, self.type) for m in shown)
        return text if level == shown else f"{text} and {len(level) - len(shown)} more"


class _Refinement:
    """The fewest bins of one column that split every slot of some `axes` from the others."""

    def __init__(self, axes: Iterable[Feature]) -> None:
        self.feature, *others = distinct = list(dict.fromkeys(axes))
        if others:
            edges = sorted({edge for axis in distinct for edge in axis.edges or ()})
            homes: dict[float | str, list[Any]] = defaultdict(list)
            for at, axis in enumerate(distinct):
                for slot, level in enumerate(axis.levels):
                    for member in level:
                        homes[member].append((at, slot))
            levels: dict[Any, list[float | str]] = defaultdict(list)
            for member, own in homes.items():
                # An axis that does not list a code takes it for an ordinary value.
                interval = bisect_right(edges, member) if len(own) < len(distinct) else None
                levels[interval, *own].append(member)
            self.feature = replace(
                self.feature,
                edges=tuple(edges) or None,
                levels=tuple(map(tuple, levels.values())),
                categorical=self.feature.categorical and not edges,
            )
        listed = enumerate(self.feature.levels, self.feature.first_level)
        self._slots = {member: slot for slot, level in listed for member in level}

    def spread(self, axis: Feature, values: Sequence[T]) -> list[T]:
        """For each refined slot, the value of the slot of `axis` that it lies in."""
        finest, edges = self.feature, axis.edges or ()
        ends = [*(bisect_right(finest.edges or (), edge) for edge in edges), finest.first_level]
        found: list[T] = []
        for value, end in zip(values, ends, strict=False):
            found += [value] * (end - len(found))
        if edges:
            found += [values[bisect_right(edges, level[0])] for level in finest.levels]
        else:
            found += [values[0]] * len(finest.levels)
        for slot, level in enumerate(axis.levels, axis.first_level):
            for member in level:
                found[self._slots[member]] = values[slot]
        return [*found, values[-1]]


def refined(axes: Sequence[Feature]) -> tuple[Feature, list[list[int]]]:
    """Bins that refine all of one column's `axes`, and for each axis its slot by refined slot."""
    common = _Refinement(axes)
    return common.feature, [common.spread(axis, range(axis.slot_count)) for axis in axes]


class CommonBins:
    """For scoring, bins that refine each column's `axes`, in plain comparisons."""

    def __init__(self, axes: Iterable[Feature]) -> None:
        # Rules repeat their axes, and only the first of equal ones need work out its `literal`.
        self._literal = {axis: axis.literal for axis in dict.fromkeys(axes)}
        by_name: dict[str, list[Feature]] = defaultdict(list)
        for axis in self._literal.values():
            by_name[axis.name].append(axis)
        self._columns = {name: _Refinement(own) for name, own in by_name.items()}
        self.features = {name: each.feature for name, each in self._columns.items()}

    def spread(self, axis: Feature, values: Sequence[T]) -> list[T]:
        return self._columns[axis.name].spread(self._literal[axis], values)
