"""The default texts of a card's reasons."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from stumprank._data.feature import Feature, Slot
from stumprank._data.types import to_text
from stumprank._spec.terms import Term


def texts_of(term: Term) -> tuple[str, ...]:
    """A cell's text names each of its features."""
    if term.is_rule:
        return term.sentence, f"does not meet the rule {term.sentence}"
    if len(term.axes) == 1:
        return default_texts(term.axes[0], term.table.scores)
    parts = ([f"{a.name} {_predicate(a, slot)}" for slot in a.slots()] for a in term.axes)
    return tuple(map(", while ".join, product(*parts)))


def default_texts(feature: Feature, points: Sequence[float]) -> tuple[str, ...]:
    """An interval names only the bounds beyond which there are more points to earn."""
    slots, earned = list(feature.slots()), points[: feature.intervals]
    for at, own in enumerate(earned):
        more_below, more_above = (
            max(side, default=own) > own for side in (earned[:at], earned[at:])
        )
        if more_below != more_above:
            slot = slots[at]
            slots[at] = (
                replace(slot, upper=math.inf) if more_below else replace(slot, lower=-math.inf)
            )
    return tuple(f"{feature.name} {_predicate(feature, slot)}" for slot in slots)


def _predicate(feature: Feature, slot: Slot) -> str:
    if slot.kind == "missing":
        return "is missing"
    if slot.kind == "special":
        return f"has the special code {slot.text}"
    if slot.kind == "unseen":
        return "has a value not seen in development"
    if slot.lower is None or slot.upper is None or slot.text in ("true", "false"):
        return f"is {'one of ' if len(slot.members) > 1 else ''}{slot.text}"
    on_calendar = feature.type in ("date", "datetime", "instant", "time")
    least, under = ("no earlier than", "before") if on_calendar else ("at least", "below")
    bounds = [
        f"{relation} {to_text(bound, feature.type)}"
        for relation, bound in ((least, slot.lower), (under, slot.upper))
        if math.isfinite(bound)
    ]
    return f"is {' and '.join(bounds) or 'present'}"
