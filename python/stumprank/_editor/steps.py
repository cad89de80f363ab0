"""What a click asks for, as a call of one of the card's own methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stumprank._base.errors import InputError
from stumprank._card.scorecard import Scorecard
from stumprank._data.feature import Feature
from stumprank._data.types import to_value
from stumprank._exports.python.runtime import WANTED, ticks
from stumprank._spec import listing
from stumprank._spec.terms import Entry, Term


@dataclass(frozen=True)
class Step:
    """A method of a card, and its arguments after the rows and their label."""

    method: str
    arguments: tuple[Any, ...] = ()
    changes: Mapping[str, Any] = field(default_factory=dict)

    def written(self, label: str, always: Mapping[str, str]) -> str:
        """As a line of Python. `label` and the values of `always` are code already."""
        named = {**{name: repr(value) for name, value in self.changes.items()}, **always}
        given = [*map(repr, self.arguments), *(f"{name}={code}" for name, code in named.items())]
        return f"card = card.{self.method}({', '.join(['data', label, *given])})"


def tabled(card: Scorecard) -> list[Term]:
    """The terms that training rows earn points from, and so can be edited."""
    hidden = listing.ruled_only(card._content.terms)
    return [term for term in card._content.terms if not (term.name in hidden and term.is_blank)]


def lines_of(card: Scorecard, name: str) -> list[tuple[Term, Entry]]:
    """The rows of the card's table under this name. The browser knows each by its place here."""
    return [(term, entry) for term in tabled(card) if term.name == name for entry in term.entries()]


def step_of(action: Mapping[str, Any], card: Scorecard, name: str) -> Step:
    """`action` is about the feature `name`, and any of its `lines`."""
    every = lines_of(card, name)
    lines = [every[at] for at in action.get("lines", ())]
    match action["kind"]:
        case "join":
            return Step("merge_bins", (name, [_called(*line) for line in lines]))
        case "split":
            return Step("split_bin", (name, _place(action, *lines[0])))
        case "lock" | "unlock" as kind:
            points = _whole(action["text"]) if kind == "lock" else None
            return _refit(fixed_points={name: {entry.text: points for _, entry in lines}})
        case "direction":
            return _refit(monotone={name: action["text"] or None})
        case "drop":
            return _refit(drop=[entry.text for _, entry in lines] or name)
        case "add" if name in card.features:
            # Only rules use it, and it needs bins of its own.
            return _refit(**{"edges" if name in card.edges else "groups": {name: None}})
        case "add":
            # One that was kept, and then dropped, must not come back with it.
            kept = card.settings.get("keep") or []
            kept = [kept] if isinstance(kept, str) else kept
            return _refit(
                keep=[*(each for each in kept if each in (card.edges | card.groups)), name]
            )
    raise InputError(f"the editor knows no action {action['kind']!r}")


def _refit(**changes: Any) -> Step:
    return Step("refit", changes=changes)


def _called(term: Term, entry: Entry) -> Any:
    """A group is known by a member, since its text may be cut short, or spelt as another's."""
    (slot,) = entry.slots
    if slot.members:
        return _values(term.axes[0], slot.members[:1])[0]
    return None if slot.kind == "missing" else slot.text


def _values(feature: Feature, members: Sequence[float | str]) -> list[Any]:
    return [each if isinstance(each, str) else to_value(each, feature.type) for each in members]


def _place(action: Mapping[str, Any], term: Term, entry: Entry) -> Any:
    """Where a bin is split: at a value, by some of its labels, or off the bin that it joined."""
    (feature,), (slot,) = term.axes, entry.slots
    if "labels" in action:
        return _values(feature, [slot.members[at] for at in action["labels"]])
    if slot.kind != "interval":
        return _values(feature, slot.members) or [_called(term, entry)]
    text, kind = action["text"].strip(), "number" if feature.type == "boolean" else feature.type
    try:
        return float(text) if kind == "number" else to_value(ticks(text, kind), kind)
    except (ValueError, TypeError):
        raise InputError(f"{feature.name!r} is split at {WANTED[kind]}, not at {text!r}") from None


def _whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"a bin is locked at a whole number of points, not at {text!r}") from None
