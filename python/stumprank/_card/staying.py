"""Which grids and rules a refit keeps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from stumprank._card import editing, settings
from stumprank._spec import listing
from stumprank._spec.card import Content
from stumprank._spec.terms import Term


def key(term: Term) -> tuple[frozenset[str], str]:
    """The same before and after a refit."""
    return frozenset(term.names), term.sentence if term.is_rule else ""


def dropped_terms(content: Content, dropped: list[Any]) -> list[Term]:
    """A feature takes its grids and rules with it. One rule is named by its words."""
    gone = []
    for name in dropped:
        if rules := [term for term in content.terms if term.is_rule and term.sentence == name]:
            gone += rules
        else:
            editing.find_feature(content, name)
            gone += [term for term in content.terms if name in (term.name, *term.names)]
    return gone


def kept_terms(
    joint: list[Term], wanted: Mapping[str, Any], changes: Mapping[str, Any]
) -> tuple[list[Term], Any]:
    """The grids and rules that stay, and `interactions` for the others that are to be fitted."""
    asked = wanted.get("interactions")
    is_listed = isinstance(asked, list | tuple)
    if any(changes.get(name) is not None for name in settings.BUDGETS):
        if not is_listed:
            return [], asked
        return [], [*dict.fromkeys(term.names for term in joint)] or None
    if "interactions" in changes and not is_listed:
        return [], asked
    if "interactions" in changes:
        tuples = {frozenset(settings.listed(each)): each for each in changes["interactions"]}
        have = {frozenset(term.names) for term in joint}
        others = [each for key, each in tuples.items() if key not in have]
        return [term for term in joint if frozenset(term.names) in tuples], others or None

    # As in a fit, `missing_points` keeps a column out of rules, and of the grids that we chose.
    ways = wanted.get("missing_points")

    def scores_missing(term: Term) -> bool:
        own = (ways.get(name) if isinstance(ways, Mapping) else ways for name in term.names)
        return any(way not in (None, "fitted") for way in own)

    return [t for t in joint if (is_listed and not t.is_rule) or not scores_missing(t)], None


def without_idle_rules(content: Content) -> Content:
    """A rule without points goes, unless it was set so; and with it a feature that has no other."""
    every = [
        c for c in content.characteristics if c.locked or not (c.term.is_rule and c.term.is_zero)
    ]
    ruled = {name for each in every if each.term.is_rule for name in each.term.names}
    idle = listing.ruled_only(content.terms) - ruled - {c.feature.name for c in content.scored}
    return replace(content, characteristics=tuple(c for c in every if c.term.name not in idle))
