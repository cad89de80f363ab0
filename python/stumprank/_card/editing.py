"""Changes that a modeller makes by hand: wording, points and grades."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._card.wording import texts_of
from stumprank._spec import recipe
from stumprank._spec.card import (
    MAX_POINTS,
    Characteristic,
    Content,
    Earlier,
    Edit,
    Grade,
    Population,
)
from stumprank._spec.terms import Term


def noted(content: Content, kind: str, text: str, **details: Any) -> Content:
    return replace(content, edits=(*content.edits, Edit(kind, text, recipe.encode(details))))


def find_feature(content: Content, name: Any) -> list[int]:
    """Its places among the characteristics. A set of features may have a grid and several rules."""
    names = [each.term.name for each in content.characteristics]
    if name in names:
        return [at for at, each in enumerate(names) if each == name]
    why = (content.dropped or {}).get(name) if isinstance(name, str) else None
    aside = f" (left out: {why})" if why else ""
    raise InputError(
        f"the card has no feature or bin {name!r}{aside}; its features are "
        f"{checks.listed([*dict.fromkeys(names)], name)}"
    )


def find_bins(term: Term, text: Any) -> list[int]:
    """The entries printed as `text`. A category named "(missing)" makes two."""
    entries = term.entries()
    if found := [entry.at for entry in entries if entry.text == text]:
        return found
    raise _no_bin(term.name, text, [entry.text for entry in entries])


def find_holder(content: Content, name: Any, text: Any) -> int:
    """The place of the characteristic that prints this bin, cell or rule."""
    places = find_feature(content, name)
    texts = {
        entry.text: at for at in places for entry in content.characteristics[at].term.entries()
    }
    if isinstance(text, str) and text in texts:
        return texts[text]
    raise _no_bin(name, text, [*texts])


def _no_bin(name: str, text: Any, texts: list[str]) -> InputError:
    return InputError(
        f"the card has no feature or bin {(name, text)!r}; the bins of {name!r} are "
        f"{checks.listed(texts, text)}"
    )


def checked_points(term: Term, text: Any, value: Any) -> tuple[int, int]:
    """The one entry printed as `text`, and `value` as whole points for it."""
    at, *twins = find_bins(term, text)
    if twins:
        raise InputError(f"two bins of {term.name!r} are printed as {text!r}; rename that category")
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    argument = f"the points of {(term.name, text)!r}"
    return at, checks.integer(argument, whole, -MAX_POINTS, MAX_POINTS)


def _is_pair(key: Any) -> bool:
    return isinstance(key, tuple) and len(key) == 2


def reworded(content: Content, texts: Any) -> Content:
    """A text for one bin overrides a text for its whole feature, whatever their order."""
    if not isinstance(texts, Mapping) or not all(isinstance(t, str | None) for t in texts.values()):
        raise InputError("texts must map features, or (feature, bin) pairs, to strings")
    wording = [list(each.reasons) for each in content.characteristics]
    for key in sorted(texts, key=_is_pair):
        for at in [find_holder(content, *key)] if _is_pair(key) else find_feature(content, key):
            term, own = content.characteristics[at].term, wording[at]
            # A rule has one text, which is given to whichever side it counts against.
            slots = find_bins(term, key[1]) if _is_pair(key) and not term.is_rule else None
            lifted = texts_of(term) if texts[key] is None else ()
            if lifted and slots and not any(map(str.__eq__, own, lifted)):
                lifted = (Counter(own).most_common(1)[0][0],) * len(own)
            for slot in slots or range(len(own)):
                own[slot] = lifted[slot] if lifted else texts[key]
    pairs = zip(content.characteristics, wording, strict=True)
    changed = replace(
        content, characteristics=tuple(replace(c, reasons=tuple(w)) for c, w in pairs)
    )
    names = dict.fromkeys(key[0] if _is_pair(key) else key for key in texts)
    text = f"Worded the reasons of {', '.join(names)}."
    return noted(changed, "with_reasons", text, texts=texts) if texts else content


def overridden(content: Content, points: Any) -> Content:
    if not isinstance(points, Mapping) or not all(map(_is_pair, points)):
        raise InputError("points must map (feature, bin) pairs to whole numbers")
    for key, value in points.items():
        name, text = key
        term = content.characteristics[find_holder(content, name, text)].term
        fitted = overrides(content).get(key) if value is None else None
        if value is None and fitted is None:
            raise InputError(f"{key!r} has no override to lift")
        slot, new = checked_points(term, text, value if fitted is None else round(fitted))
        old, lifted = int(term.table.scores[slot]), {"lifted": True} if value is None else {}
        changed = set_points(content, key, new, is_locked=not lifted or is_fixed(content, key))
        words = f"Set {name}, {text}{' back' * bool(lifted)} to {new} points, from {old}."
        details = {"feature": name, "bin": text, "was": old, "points": new, **lifted}
        content = noted(changed, "with_points", words, **details)
    return content


def overrides(content: Content) -> dict[tuple[str, str], float]:
    """The bins that are overridden, and the points that they would otherwise have."""
    found: dict[tuple[str, str], float] = {}
    for edit in content.standing:
        made = edit.details
        if edit.kind == "with_points" and made.get("lifted"):
            found.pop((made["feature"], made["bin"]), None)
        elif edit.kind == "with_points":
            found.setdefault((made["feature"], made["bin"]), made["was"])
        elif edit.kind == "calibrate" and made["slope"] is not None:
            found = {
                k: v * (1 if is_fixed(content, k) else made["slope"]) for k, v in found.items()
            }
    return found


def is_fixed(content: Content, key: tuple[str, str]) -> bool:
    """Whether the fit itself held this bin's points."""
    locks = recipe.decode((content.settings or {}).get("fixed_points")) or {}
    return key[1] in (locks.get(key[0]) or ())


def set_points(content: Content, key: tuple[str, str], points: int, *, is_locked: bool) -> Content:
    every, at = list(content.characteristics), find_holder(content, *key)
    slot, own = find_bins(every[at].term, key[1])[0], list(every[at].points)
    own[slot] = points
    locked = {*every[at].locked, slot} if is_locked else {*every[at].locked} - {slot}
    every[at] = with_points(replace(every[at], locked=tuple(sorted(locked))), own)
    return repointed(content, every)


def with_points(characteristic: Characteristic, points: Sequence[int]) -> Characteristic:
    """A default text says on which side more points are earned, so it follows the points."""
    if tuple(points) == characteristic.points:
        return characteristic
    changed = replace(characteristic, term=characteristic.term.with_scores(np.array(points)))
    texts = zip(changed.reasons, texts_of(characteristic.term), texts_of(changed.term), strict=True)
    return replace(changed, reasons=tuple(new if own == old else own for own, old, new in texts))


def repointed(
    content: Content,
    characteristics: Sequence[Characteristic],
    why: str = "a later change left it no points",
) -> Content:
    """With other points, under which the population's totals are no longer known.

    `why` is for a feature that has none left.
    """
    points = tuple(each.points for each in content.characteristics)
    population, earlier = content.population, content.earlier
    if population and points != tuple(each.points for each in characteristics):
        totals = tuple(total - content.intercept_points for total in population.totals)
        sums = dict(zip(map(id, content.scored), population.point_sums, strict=True))
        every = tuple(sums.get(id(c), (0.0,) * len(totals)) for c in content.characteristics)
        earlier, population = Earlier(Population(totals, population.weights, every), points), None
    changed = replace(
        content, characteristics=tuple(characteristics), population=population, earlier=earlier
    )
    before, after = ([c.feature.name for c in each.scored] for each in (content, changed))
    dropped = dict(content.dropped or {}) | dict.fromkeys(before, why)
    return changed.described(dropped={k: v for k, v in dropped.items() if k not in after} or None)


def graded(content: Content, grades: Any) -> Content:
    if not (isinstance(grades, Mapping) and grades and all(isinstance(n, str) for n in grades)):
        raise InputError("grades must map each grade's name, as text, to its highest probability")
    limits = {
        str(name): checks.number(f"the highest probability of grade {name!r}", pd, 0, 1, "(]")
        for name, pd in grades.items()
    }
    scale = [Grade(*each) for each in sorted(limits.items(), key=lambda each: each[1])]
    if len(set(limits.values())) < len(limits):
        raise InputError(f"two grades have the same highest probability in {limits}")
    if scale[-1].highest_pd < 1:
        raise InputError(
            f"an applicant above {scale[-1].highest_pd:g} would have no grade; let the riskiest, "
            f"{scale[-1].name!r}, reach 1, or add one that does"
        )
    words = ", ".join(f"{grade.name} up to {grade.highest_pd * 100:g}%" for grade in scale)
    changed = replace(content, grades=tuple(scale))
    return noted(changed, "with_grades", f"Set the grades: {words}.", grades=limits)
