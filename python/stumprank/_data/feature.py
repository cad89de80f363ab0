"""A column's bins: the one definition that training, scoring and every export share."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Literal

from stumprank import _core
from stumprank._base.deferred import NDArray, np
from stumprank._base.fields import added
from stumprank._data import matching
from stumprank._data.types import FeatureType, to_text

SlotKind = Literal["interval", "category", "special", "missing", "unseen"]
Level = tuple[float | str, ...]

_LABELS_SHOWN = 12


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
        members = [*chain.from_iterable(self.levels)]
        member_type = str if self.type == "text" else float
        if not all(self.levels) or not all(map(isinstance, members, repeat(member_type))):
            raise ValueError(f"feature {self.name!r} has an empty level or one of another type")
        if len(set(members)) < len(members):
            raise ValueError(f"feature {self.name!r} has a value in two levels")
        if self.edges is not None and (self.categorical or self.type == "text"):
            raise ValueError(f"feature {self.name!r} has both categories and edges")
        if self.edges and not all(map(float.__lt__, self.edges, self.edges[1:])):
            raise ValueError(f"the edges of feature {self.name!r} do not increase")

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
        return max(self.intervals, 1)

    @property
    def missing_slot(self) -> int:
        return self.first_level + len(self.levels)

    @property
    def slot_count(self) -> int:
        return self.missing_slot + 1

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

    def narrowed(self, inside: Collection[int]) -> tuple[Feature, tuple[int, ...]]:
        """The fewest bins that tell these slots from the others, and their slots among those.

        Every special code stays. Labels on the side of the unseen ones are not stored.
        """
        is_inside = np.isin(np.arange(self.slot_count), list(inside))
        if self.categorical:
            apart = np.flatnonzero(is_inside[1:-1] != is_inside[0]).tolist()
            members = tuple(sorted(member for at in apart for member in self.levels[at]))
            feature = replace(self, levels=(members,) if members else ())
            sides = [is_inside[0], *[not is_inside[0]] * bool(members), is_inside[-1]]
            return feature, tuple(np.flatnonzero(sides).tolist())
        feature, places = self.merged(is_inside)
        return feature, tuple(np.unique(places[is_inside]).tolist())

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

    def level_text(self, level: Level) -> str:
        shown = level[:_LABELS_SHOWN]
        text = ", ".join(m if isinstance(m, str) else to_text(m, self.type) for m in shown)
        return text if level == shown else f"{text} and {len(level) - len(shown)} more"


def common_bins(axes: Sequence[Feature]) -> tuple[Feature, list[list[int]]]:
    """Bins that refine all of one column's `axes`, and for each axis its slot by refined slot."""
    return refined([axis.literal for axis in axes])


def refined(axes: Sequence[Feature]) -> tuple[Feature, list[list[int]]]:
    """As `common_bins`, with the edges and codes as people read them."""
    if all(axis == axes[0] for axis in axes):
        return axes[0], [list(range(axes[0].slot_count))] * len(axes)
    listed = [
        {member: at for at, level in enumerate(axis.levels, axis.first_level) for member in level}
        for axis in axes
    ]

    def slots_of(
        value: float | str, levels: Sequence[Mapping[float | str, int]]
    ) -> tuple[int, ...]:
        pairs = zip(axes, levels, strict=True)
        return tuple(own.get(value, bisect_right(axis.edges or (), value)) for axis, own in pairs)

    levels: dict[tuple[int, ...], list[float | str]] = {}
    for member in dict.fromkeys(member for own in listed for member in own):
        levels.setdefault(slots_of(member, listed), []).append(member)
    edges = sorted({edge for axis in axes for edge in axis.edges or ()})
    intervals = [slots_of(lower, [{}] * len(axes)) for lower in (-math.inf, *edges)]
    slots = [*intervals, *levels, tuple(axis.missing_slot for axis in axes)]
    members = tuple(map(tuple, levels.values()))
    is_labelled = axes[0].categorical and not edges
    finest = replace(axes[0], edges=tuple(edges) or None, levels=members, categorical=is_labelled)
    return finest, [list(each) for each in zip(*slots, strict=True)]
