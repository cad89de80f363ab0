"""A card as it is printed: in a terminal, a notebook, a report and a workbook."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stumprank._data.feature import Slot
from stumprank._spec import listing
from stumprank._spec.card import Content
from stumprank._spec.sentences import sentence
from stumprank._spec.terms import CROSS, Entry, Term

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
    """The tables in the card's order, then the rules with the most important first."""
    tables = ((content.characteristics[at].term, own) for at, own in listing.printed(content.terms))
    lines = [
        line for term, own in tables if not term.is_rule for line in _table(term, own, content)
    ]
    for at, rule in enumerate(by_importance(term for term in content.terms if term.is_rule)):
        table, (rates, woes) = rule.table, rule.table.evidence(content.training)
        figures = int(table.scores[0]), table.counts[0], rates[0], woes[0]
        text = sentence(rule.axes, rule.inside or (), _LISTED_LABELS)
        lines.append(Line("" if at else "(each rule met)", text, *figures))
    return lines


def _table(term: Term, printed: list[Entry], content: Content) -> Iterator[Line]:
    """Bins that nobody fell in, but for intervals, share a line if they earn the same.

    One that earns nothing is left out, unless a reader would then take it for another bin.
    """
    table, (rates, woes) = term.table, term.table.evidence(content.training)
    shared: dict[int | tuple[float], list[Entry]] = {}
    for entry in printed:
        is_alone = table.counts[entry.at] or entry.kind in ("interval", "cell")
        shared.setdefault(entry.at if is_alone else (table.scores[entry.at],), []).append(entry)
    heading = term.name
    for entries in shared.values():
        at = entries[0].at
        points, count = int(table.scores[at]), table.counts[at]
        if points or count or {each.kind for each in entries} - {"missing", "unseen", "cell"}:
            texts = (CROSS.join(map(in_full, each.slots)) for each in entries)
            yield Line(heading, ", ".join(texts), points, count, rates[at], woes[at])
            heading = ""


def how_to_read(content: Content) -> list[str]:
    """Sentences. No table may show the special codes of a feature that rules read."""
    axes = {a.name: a for t in content.terms if t.is_rule for a in t.axes if not a.categorical}
    columns: dict[str, list[str]] = {}
    for name, axis in axes.items():
        if codes := tuple(code for level in axis.levels for code in level):
            columns.setdefault(axis.level_text(codes, _LISTED_LABELS), []).append(name)
    found = ["Intervals include their lower bound. Whatever is not listed earns 0 points."]
    if axes:
        found.append("A range holds no missing value or special code unless a rule adds it.")
    if len(columns) == 1 and all(axis.levels for axis in axes.values()):
        return [*found, f"Special codes: {next(iter(columns))}."]
    return found + [f"Special codes of {', '.join(own)}: {text}." for text, own in columns.items()]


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
