"""Knowing a bin again on another card, and moving a table to wider bins."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from stumprank._data.feature import Feature, Slot, refined
from stumprank._spec.terms import Places, Table, Term


def identity(slot: Slot) -> Hashable:
    """Its text would not do, since that shows only the first of many labels."""
    return slot.kind, slot.lower, slot.upper, frozenset(slot.members)


def called(term: Term) -> str:
    return f"the rule {term.sentence!r}" if term.is_rule else f"the grid {term.name!r}"


def blanks(feature: Feature) -> list[int]:
    """The slots that `missing_points` covers: the missing values', and any unseen labels'."""
    return [*([] if feature.intervals else [0]), feature.missing_slot]


def ordinary(feature: Feature) -> range:
    """Its intervals, or else its levels."""
    return range(feature.intervals) or range(1, feature.missing_slot)


def starts_of(terms: Sequence[Term]) -> Places:
    """With all their entries end to end: where each term starts, and where the last one ends."""
    return np.cumsum([0, *(len(term.table.scores) for term in terms)])


def finest(feature: Feature, axes: Sequence[Feature]) -> Feature:
    """Bins that refine them all, with the levels in the order of the feature's own."""
    fine, places = refined([feature, *axes])
    order = np.lexsort(np.array(places)[::-1, fine.first_level : -1])
    edges = None if feature.edges is None else fine.edges or ()
    return replace(fine, edges=edges, levels=tuple(fine.levels[at] for at in order))


def classes(size: int, sets: Iterable[Collection[int]]) -> Places:
    """For each of `size` places, the first that a chain of `sets` links it to."""
    found = np.arange(size)
    for own in sets:
        linked = found[list(own)]
        found[np.isin(found, linked)] = linked.min(initial=size)
    return found


def members(places: Places) -> list[tuple[int, ...]]:
    """The positions that share each of the distinct `places`."""
    return [tuple(np.flatnonzero(places == each).tolist()) for each in np.unique(places)]


def splits(bands: Places, groups: Places) -> bool:
    """Whether some group has slots in two bands."""
    return len({*zip(bands, groups, strict=True)}) > len({*groups})


def rebinned(term: Term, axes: Sequence[Feature], tied: Iterable[Collection[int]] = ()) -> Term:
    """In bins that split none of its own. Entries that meet or are tied score as the heaviest."""
    shape = [axis.slot_count for axis in axes]
    slots = (old.slots_in(new) for old, new in zip(term.axes, axes, strict=True))
    places, size = np.ravel_multi_index(np.ix_(*slots), shape).ravel(), math.prod(shape)
    census = np.zeros((size, term.table.census.shape[1]))
    np.add.at(census, places, term.table.census)
    first, scores = classes(size, tied), np.zeros(size)
    order = np.argsort(term.table.weights, kind="stable")
    scores[first[places[order]]] = np.array(term.table.scores)[order]
    return Term(tuple(axes), Table.of(scores[first], census))
