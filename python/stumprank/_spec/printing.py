"""A card as it is printed: in a terminal, a notebook, a report and a workbook."""

from collections.abc import Iterable
from typing import NamedTuple

from stumprank._data.feature import Slot
from stumprank._spec import listing
from stumprank._spec.card import Content
from stumprank._spec.sentences import sentence
from stumprank._spec.terms import Term

HOW_TO_READ = "Intervals include their lower bound. Whatever is not listed earns 0 points."
_LISTED_LABELS = 255


class Line(NamedTuple):
    # Only on the first line of each table.
    heading: str
    text: str
    points: int
    rows: int
    bad_rate: float
    woe: float


def lines_of(content: Content) -> list[Line]:
    """A bin that nobody fell in and that earns nothing takes no room, unless it is an interval."""
    lines: list[Line] = []
    for term in (term for term in listing.printed(content.terms) if not term.is_rule):
        heading = term.name
        rates, woes = term.table.evidence(content.training)
        for entry in term.entries():
            points, count = int(term.table.scores[entry.at]), term.table.counts[entry.at]
            last = lines[-1][1:4] if lines and not heading else None
            if entry.kind == "unseen" and not count and last == ("(missing)", points, 0):
                lines[-1] = lines[-1]._replace(text=f"(missing), {entry.text}")
            elif points or count or entry.kind == "interval":
                text = in_full(entry.slots[0]) if len(entry.slots) == 1 else entry.text
                lines.append(Line(heading, text, points, count, rates[entry.at], woes[entry.at]))
                heading = ""
    for at, rule in enumerate(by_importance(term for term in content.terms if term.is_rule)):
        table, (rates, woes) = rule.table, rule.table.evidence(content.training)
        figures = int(table.scores[0]), table.counts[0], rates[0], woes[0]
        text = sentence(rule.axes, rule.inside or (), _LISTED_LABELS)
        lines.append(Line("" if at else "(each rule met)", text, *figures))
    return lines


def offset_in_words(content: Content) -> list[str]:
    """A sentence, if the card has an offset."""
    name, rate = content.about.offset, content.about.offset_rate
    return [] if name is None else [f"Add {rate!r} times {name}, rounded to a whole number."]


def by_importance(terms: Iterable[Term]) -> list[Term]:
    """Those that have any effect."""
    return sorted((t for t in terms if t.has_effect), key=lambda term: -term.table.importance())


def in_full(slot: Slot) -> str:
    """A reader needs every label, where a bin's name stops at a dozen."""
    labels = [member for member in slot.members if isinstance(member, str)]
    return ", ".join(labels) if 0 < len(labels) <= _LISTED_LABELS else slot.text
