"""Making a card's edits again on its refit, in their order."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from stumprank._base.errors import InputError
from stumprank._card import calibration, editing
from stumprank._card.population import with_population
from stumprank._card.rows import Labelled
from stumprank._card.wording import texts_of
from stumprank._spec import recipe
from stumprank._spec.card import Content, Edit

Key = tuple[str, str]


def states(content: Content) -> list[Content]:
    """The card as fitted, and after each edit in force. A slope is undone to within a point."""
    found = [content]
    for edit in reversed(content.standing):
        made, later = edit.details, found[-1]
        if edit.kind == "with_points":
            key = made["feature"], made["bin"]
            is_locked = made.get("lifted") or editing.is_fixed(later, key)
            later = editing.set_points(later, key, made["was"], is_locked=is_locked)
        elif edit.kind == "calibrate":
            later = calibration.undone(later, edit)
        found.append(later)
    return found[::-1]


def replayed(old: Content, new: Content, rows: Labelled, released: Collection[Key]) -> Content:
    """`new` has no edits, and gets those of `old`, but for the ones on `released` bins."""
    printed = {(t.name, entry.text) for t in new.terms for entry in t.entries()}
    overridden = editing.overrides(old).keys() - released
    if overridden and new.scale != old.scale:
        raise InputError("the card's overrides are points on its own scale, which cannot change")
    _require_kept(overridden - printed, "override", "with_points")
    edits = old.standing
    stages = states(old)[1:] if any(edit.kind == "calibrate" for edit in edits) else None
    for at, edit in enumerate(edits):
        made = recipe.decode(edit.details)
        if edit.kind == "with_points" and (key := (made["feature"], made["bin"])) in overridden:
            new = editing.overridden(new, {key: None if made.get("lifted") else made["points"]})
        elif edit.kind == "calibrate" and stages:
            new = calibration.carried_over(edit, stages[at], new, rows)
        elif edit.kind == "with_grades":
            new = replace(editing.graded(new, made["grades"]), edits=(*new.edits, edit))
    if new.population is None:
        new = with_population(new, rows.data, rows.masses)
    return editing.reworded(new, _wording(old, printed, released))


def summary(edits: Collection[Edit]) -> str:
    """Of the edits that `replayed` made."""
    kinds = {edit.kind: edit for edit in edits}
    names = {"with_points": "overrides", "with_reasons": "wording", "with_grades": "grades"}
    kept = [name for kind, name in names.items() if kind in kinds]
    words = [f"Carried over: {', '.join(kept)}."] if kept else []
    return " ".join([*words, *(edit.text for edit in edits if edit.kind == "calibrate")])


def _wording(old: Content, printed: set[Key], released: Collection[Key]) -> dict[Any, str]:
    """From the texts themselves, since the first release recorded no edits."""
    texts: dict[Any, str] = {}
    names = {name for name, _ in printed}
    for each in (each for each in old.characteristics if each.term.name in names):
        defaults, name = texts_of(each.term), each.term.name
        own = [e for e in each.term.entries() if each.reasons[e.at] != defaults[e.at]]
        if len(own) == len(defaults):
            texts[name] = Counter(each.reasons).most_common(1)[0][0]
        usual = None if each.term.is_rule else texts.get(name)
        texts |= {(name, e.text): t for e in own if (t := each.reasons[e.at]) != usual}
    lost = {key for key in texts if isinstance(key, tuple)} - printed
    _require_kept(lost - {*released}, "wording", "with_reasons")
    return {key: text for key, text in texts.items() if key not in lost}


def _require_kept(lost: Collection[Key], what: str, method: str) -> None:
    if lost:
        key = min(lost)
        raise InputError(
            f"the refit has no bin {key!r}, so it cannot keep the {what} of that bin; lift that "
            f"first, with {method}({{{key!r}: None}})"
        )
