"""A card as it is printed: in a terminal, a notebook, a report and a workbook."""

from typing import NamedTuple

from stumprank._data.feature import Slot
from stumprank._spec.card import Content

HOW_TO_READ = "Intervals include their lower bound. Whatever is not listed earns 0 points."
_LISTED_LABELS = 255


class Line(NamedTuple):
    # Only on the first line of each table.
    heading: str
    text: str
    points: int
    count: int
    bad_rate: float
    woe: float


def lines_of(content: Content) -> list[Line]:
    """A bin that nobody fell in and that earns nothing takes no room, unless it is an interval."""
    lines = []
    for each in content.characteristics:
        term, heading = each.term, each.term.name
        rates, woes = term.table.evidence(content.training)
        for entry in term.entries():
            points, count = each.points[entry.at], term.table.counts[entry.at]
            last = lines[-1][1:4] if lines and not heading else None
            if entry.kind == "unseen" and not count and last == ("(missing)", points, 0):
                lines[-1] = lines[-1]._replace(text=f"(missing), {entry.text}")
            elif points or count or entry.kind == "interval":
                text = in_full(entry.slots[0]) if len(entry.slots) == 1 else entry.text
                lines.append(Line(heading, text, points, count, rates[entry.at], woes[entry.at]))
                heading = ""
    return lines


def in_full(slot: Slot) -> str:
    """A reader needs every label, where a bin's name stops at a dozen."""
    labels = [member for member in slot.members if isinstance(member, str)]
    return ", ".join(labels) if 0 < len(labels) <= _LISTED_LABELS else slot.text
