"""The pieces that a page is made of."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stumprank._display.sheet import Cell, Sheet, Tone, number
from stumprank._lending.subject import Subject
from stumprank._report.drawing import Chart

# In the order in which a summary lists them.
VERDICTS: dict[Tone, str] = {
    "poor": "Review",
    "watch": "Watch",
    "good": "Pass",
    "quiet": "Not tested",
}
# The style of a quantity whose size is not known beforehand.
AMOUNT = "amount"


@dataclass(frozen=True)
class Tile:
    name: str
    value: str
    detail: str


@dataclass(frozen=True)
class Finding:
    check: str
    result: str
    tone: Tone
    # The figure that it rests on, and the sample or period that it is about.
    value: float | None = None
    sample: str = ""

    @property
    def is_urgent(self) -> bool:
        return self.tone in ("poor", "watch")

    @property
    def row(self) -> list[Cell | str]:
        name = f"{self.check}, {self.sample}" if self.sample else self.check
        return [name, Cell(VERDICTS[self.tone], self.tone), self.result]


@dataclass(frozen=True)
class Figure:
    title: str
    chart: Chart


@dataclass(frozen=True)
class Block:
    """Charts side by side, then a table. One with a `fold` opens on a click on that text."""

    heading: str = ""
    aside: str = ""
    figures: Sequence[Figure] = ()
    grid: Sheet | None = None
    note: str = ""
    fold: str = ""
    # What only the author knows. A document leaves a marked blank for each.
    blanks: Sequence[str] = ()


@dataclass
class Section:
    """Its tiles and findings go to the summary at the top of the page, and `method` to the end."""

    title: str
    lead: str
    method: str = ""
    blocks: list[Block] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Whether it is printed on a sheet of its own, with its rows close together.
    stands_alone: bool = False


@dataclass(frozen=True)
class Page:
    """All that a report says, whether it is written as HTML or for Word."""

    title: str
    facts: Sequence[tuple[str, str]]
    # The summary: a headline, the findings with the most urgent first, and a closing note.
    verdict: str
    findings: Sequence[Finding]
    remark: str
    sections: Sequence[Section]
    version: str
    checksum: str


def summary_of(findings: Sequence[Finding]) -> Sheet:
    return Sheet(["Check", "Status", "Result"], [finding.row for finding in findings], labels=3)


def sheet(columns: Mapping[str, Sequence[Cell | str]], labels: int = 1) -> Sheet:
    return Sheet(list(columns), list(zip(*columns.values(), strict=True)), labels)


def shown(value: float | None, style: str) -> str:
    """As `number`. An `AMOUNT` has four digits or so, and an exponent only if it must."""
    if not style.endswith(AMOUNT) or value is None or not math.isfinite(value):
        return number(value, style)
    return number(value, style.replace(AMOUNT, amount_style(value)))


def amount_style(value: float) -> str:
    power = math.floor(math.log10(abs(value))) if value else 3
    return f",.{max(0, 3 - power)}f" if -5 < power < 12 else ".3e"


def each_shown(values: Any, style: str) -> list[str]:
    return [shown(value, style) for value in values]


def outcome_style(subject: Subject) -> str:
    return ".2%" if subject.labels else AMOUNT


def interval(low: float | None, high: float | None, style: str = ".3f") -> str:
    ends = shown(low, style), shown(high, style)
    return " to ".join(ends) if all(ends) else ""


def intervals(lows: Any, highs: Any, style: str = ".3f") -> list[str]:
    return [interval(low, high, style) for low, high in zip(lows, highs, strict=True)]


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else number(value, ".3f")


def significance(p: float) -> str:
    text = p_value(p)
    return f"{'' if p < 0.05 else 'not '}significant (p {text if '<' in text else '= ' + text})"


def p_tone(p: float | None, tests: int, fine: Tone = "") -> Tone:
    """Bonferroni's correction: among ten sound grades, one p-value under 0.05 is no surprise."""
    if p is None:
        return "quiet" if fine else ""
    return "poor" if p * tests < 0.01 else "watch" if p * tests < 0.05 else fine


def notes_by(names: Sequence[str], notes: Sequence[str | None]) -> str:
    """Each distinct reason once, after the rows that it concerns."""
    owners: dict[str, list[str]] = {}
    for name, note in zip(names, notes, strict=True):
        if note:
            owners.setdefault(note, []).append(name)
    return " ".join(
        f"{', '.join(filter(None, some)) or 'Caution'}: {note}." for note, some in owners.items()
    )
