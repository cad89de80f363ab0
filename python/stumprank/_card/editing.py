"""Changes that a modeller makes by hand: wording, points and grades."""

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


def find_feature(content: Content, name: Any) -> int:
    """Its place among the characteristics."""
    names = [each.term.name for each in content.characteristics]
    if name in names:
        return names.index(name)
    why = (content.dropped or {}).get(name) if isinstance(name, str) else None
    aside = f" (left out: {why})" if why else ""
    raise InputError(
        f"the card has no feature or bin {name!r}{aside}; its features are "
        f"{checks.listed(names, name)}"
    )


def find_bins(term: Term, text: Any) -> list[int]:
    """The entries printed as `text`. A category named "(missing)" makes two."""
    entries = term.entries()
    if found := [entry.at for entry in entries if entry.text == text]:
        return found
    raise InputError(
        f"the card has no feature or bin {(term.name, text)!r}; the bins of {term.name!r} are "
        f"{checks.listed([entry.text for entry in entries], text)}"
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
    if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
        raise InputError("texts must map features, or (feature, bin) pairs, to strings")
    wording = [list(each.reasons) for each in content.characteristics]
    for key in sorted(texts, key=_is_pair):
        at = find_feature(content, key[0] if _is_pair(key) else key)
        term = content.characteristics[at].term
        for slot in find_bins(term, key[1]) if _is_pair(key) else range(len(wording[at])):
            wording[at][slot] = texts[key]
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
    for (name, text), value in points.items():
        at = find_feature(content, name)
        slot, new = checked_points(content.characteristics[at].term, text, value)
        every = list(content.characteristics)
        own, old = list(every[at].points), every[at].points[slot]
        own[slot] = new
        every[at] = replace(every[at], locked=tuple(sorted({*every[at].locked, slot})))
        changed = repointed(content, [*every[:at], with_points(every[at], own), *every[at + 1 :]])
        words = f"Set {name}, {text} to {new} points, from {old}."
        content = noted(changed, "with_points", words, feature=name, bin=text, was=old, points=new)
    return content


def with_points(characteristic: Characteristic, points: Sequence[int]) -> Characteristic:
    """A default text says on which side more points are earned, so it follows the points."""
    changed = replace(characteristic, term=characteristic.term.with_scores(np.array(points)))
    texts = zip(changed.reasons, texts_of(characteristic.term), texts_of(changed.term), strict=True)
    return replace(changed, reasons=tuple(new if own == old else own for own, old, new in texts))


def repointed(content: Content, characteristics: Sequence[Characteristic]) -> Content:
    """With other points, under which the population's totals are no longer known."""
    points = tuple(each.points for each in content.characteristics)
    population, earlier = content.population, content.earlier
    if population and points != tuple(each.points for each in characteristics):
        totals = tuple(total - content.intercept_points for total in population.totals)
        sums = dict(zip((c.term.names for c in content.scored), population.point_sums, strict=True))
        every = tuple(sums.get(c.term.names, (0.0,) * len(totals)) for c in content.characteristics)
        earlier, population = Earlier(Population(totals, population.weights, every), points), None
    changed = replace(
        content, characteristics=tuple(characteristics), population=population, earlier=earlier
    )
    before, after = ([c.feature.name for c in each.scored] for each in (content, changed))
    dropped = dict(content.dropped or {}) | dict.fromkeys(
        before, "a later change left it no points"
    )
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
