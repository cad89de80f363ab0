"""Joining and splitting one feature's bins by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stumprank._base.errors import InputError
from stumprank._card import bins, editing
from stumprank._card.settings import codes_of
from stumprank._data.feature import Feature, Slot
from stumprank._data.types import to_number, to_text
from stumprank._spec import listing, recipe
from stumprank._spec.card import Characteristic, Content


@dataclass(frozen=True)
class Rebinning:
    """A feature's new bins, and the edit that tells of them."""

    feature: Feature
    tied: Sequence[Sequence[int]]
    kind: str
    text: str
    details: dict[str, Any]
    # These bins must have rows.
    parts: Sequence[Slot] = ()

    def added_to(self, changes: dict[str, Any], axes: Sequence[Feature]) -> dict[str, Any]:
        """As arguments of a refit of a card with these features."""
        new, name = self.feature, self.feature.name
        own: dict[str, Any] = {"groups": listing.groups_of([new]), "edges": listing.edges_of([new])}
        if all(axis.levels != new.levels for axis in axes if axis.name == name):
            own["special"] = codes_of([new])
        own = {argument: value for argument, value in own.items() if value}
        if clashes := sorted({*own} & {*changes}):
            raise InputError(f"{self.kind} sets {clashes[0]} itself; change that in a refit")
        return changes | own

    def require_rows(self, refitted: Content) -> None:
        term = _main(refitted, self.feature.name).term
        counts = {bins.identity(e.slots[0]): term.table.counts[e.at] for e in term.entries()}
        if empty := [slot.text for slot in self.parts if not counts[bins.identity(slot)]]:
            raise InputError(f"that would leave the bin {empty[0]!r} of {term.name!r} no rows")


def merging(content: Content, name: Any, named: Any) -> Rebinning:
    own = _main(content, name)
    old, slots = own.feature, list(own.feature.slots())
    asked = list(dict.fromkeys(_bin_of(own, each) for each in _listed(named)))
    tied = bins.classes(old.slot_count, own.tied)
    if len({*tied[asked]}) < 2:
        raise InputError(f"merge_bins needs two or more separate bins of {name!r}, not {named!r}")
    chosen = np.flatnonzero(np.isin(tied, tied[asked])).tolist()
    intervals = [at for at in chosen if at < old.intervals]
    levels = [at for at in chosen if old.first_level <= at < old.missing_slot]
    run = levels if _is_ordered(content, old) else intervals
    if between := [at for at in range(min(run, default=0), max(run, default=0)) if at not in run]:
        raise InputError(
            f"only neighbours can be joined, and {slots[between[0]].text!r} lies between these "
            f"bins of {name!r}; join it too"
        )
    edges = old.edges and tuple(e for at, e in enumerate(old.edges) if at not in intervals[:-1])
    joined = tuple(sorted(member for at in levels for member in slots[at].members))
    kept = [(at, level) for at, level in enumerate(old.levels, old.first_level)]
    others = tuple(joined if at in levels else own for at, own in kept if at not in levels[1:])
    new = replace(old, edges=edges, levels=others)
    places, texts = old.slots_in(new), [slots[at].text for at in sorted(asked)]
    tied_now = _several(bins.classes(new.slot_count, (places[[*s]] for s in (*own.tied, chosen))))
    text = f"Joined the bins {'; '.join(texts)} of {name}"
    return Rebinning(new, tied_now, "merge_bins", text, {"feature": name, "bins": texts})


def splitting(content: Content, name: Any, at: Any) -> Rebinning:
    own = _main(content, name)
    old, named = own.feature, _listed(at)
    details = {"feature": name, "at": at}
    is_label = isinstance(at, str | None | list | tuple | set | frozenset)
    if old.categorical or is_label or _member(old, at) is not None:
        return _parted(own, named, details)
    edge = to_number(at, old.type, "at")
    shown = to_text(edge, old.type)
    if edge in (old.edges or ()):
        raise InputError(f"{name!r} already has an edge at {shown}")
    new = replace(old, edges=tuple(sorted([*(old.edges or ()), edge])))
    first = (new.edges or ()).index(edge)
    text = list(old.slots())[first].text
    if any(first in each for each in own.tied):
        raise InputError(
            f"the bin {text!r} of {name!r} is joined to a special code or to the missing values; "
            "part those from it first, by naming them as at="
        )
    tied = [[slot + (slot > first) for slot in each] for each in own.tied]
    halves = list(new.slots())[first : first + 2]
    words = f"Split the bin {text} of {name} at {shown}"
    return Rebinning(new, tied, "split_bin", words, details, halves)


def _parted(own: Characteristic, named: list[Any], details: dict[str, Any]) -> Rebinning:
    """The labels, codes or whole bins that are `named` leave the rest of their bin together."""
    old, slots, name = own.feature, list(own.feature.slots()), own.feature.name
    places = [_bin_of(own, each) for each in named]
    if len({*bins.classes(old.slot_count, own.tied)[places]}) != 1:
        raise InputError(f"at= must name labels of one bin of {name!r}, not {named!r}")
    leaving: set[float | str] = set()
    for each, place in zip(named, places, strict=True):
        leaving |= {*slots[place].members} if (member := _member(old, each)) is None else {member}
    sides = (
        tuple(member for member in level if (member in leaving) == leaves)
        for level in old.levels
        for leaves in (level[0] in leaving, level[0] not in leaving)
    )
    new = replace(old, levels=tuple(filter(None, sides)))
    origins = new.slots_in(old)
    gone = [
        slot.members[0] in leaving if slot.members else origin in places
        for slot, origin in zip(new.slots(), origins, strict=True)
    ]
    before = bins.classes(old.slot_count, own.tied)[origins]
    after = 2 * before + gone
    if len({*after}) == len({*before}):
        raise InputError(f"{named!r} is a whole bin of {name!r}, so there is nothing to split off")
    words = ", ".join(slot.text for slot, goes in zip(new.slots(), gone, strict=True) if goes)
    text = f"Gave {words} of {name} a bin of its own"
    return Rebinning(new, _several(after), "split_bin", text, details)


def _main(content: Content, name: Any) -> Characteristic:
    own = content.characteristics[editing.find_feature(content, name)[0]]
    if own.crossed:
        raise InputError(f"{name!r} is an interaction; join and split the bins of one feature")
    return own


def _listed(named: Any) -> list[Any]:
    return list(named) if isinstance(named, list | tuple | set | frozenset) else [named]


def _several(classes: Any) -> list[tuple[int, ...]]:
    return [own for own in bins.members(classes) if len(own) > 1]


def _member(feature: Feature, named: Any) -> float | str | None:
    """The label or code that is `named`, as itself or by its text."""
    listed = [member for level in feature.levels for member in level]
    if isinstance(named, str):
        return next((each for each in listed if feature.level_text((each,)) == named), None)
    if named is None or feature.type == "text":
        return None
    number = to_number(named, feature.type, "a bin's code")
    return number if number in listed else None


def _bin_of(own: Characteristic, named: Any) -> int:
    """A bin is named by its text, by a label or code that it holds, or as None for missing."""
    feature = own.feature
    if named is None:
        return feature.missing_slot
    if (member := _member(feature, named)) is not None:
        return next(at for at, slot in enumerate(feature.slots()) if member in slot.members)
    return editing.find_bins(own.term, named)[0]


def _is_ordered(content: Content, feature: Feature) -> bool:
    shapes = recipe.decode(content.settings or {}).get("monotone")
    return feature.categorical and isinstance(shapes, dict) and bool(shapes.get(feature.name))
