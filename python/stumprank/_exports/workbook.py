"""A card as an Excel workbook."""

import datetime as dt
import io
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.atomic import PathLike, replacing
from stumprank._base.errors import InputError
from stumprank._base.extras import needing
from stumprank._data.types import FeatureType, to_text, to_value
from stumprank._exports import labels
from stumprank._exports.program import by_label
from stumprank._spec import listing, printing, recipe
from stumprank._spec.card import Content
from stumprank._spec.terms import CROSS, Term

with needing("export", "An Excel workbook"):
    import xlsxwriter

_CELL_CHARACTERS = 32_767
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
# A longer card would be too small to read on one page.
_PAGE_LINES = 90
_A4 = 9
# In points.
_LINE_HEIGHT, _TALLEST_ROW = 14, 409

# Heading -> (width, number format).
Columns = Mapping[str, tuple[int, str]]
_CARD: Columns = {
    "feature": (30, "General"),
    "kind": (10, "General"),
    "bin": (36, "General"),
    "lower": (13, "General"),
    "upper": (13, "General"),
    "points": (9, "0"),
    "count": (11, "#,##0"),
    "bad_rate": (11, "0.00%"),
    "woe": (9, "0.000"),
    "reason": (60, "General"),
}
_PRINTED: Columns = {
    "feature": (28, "General"),
    "bin": (70, "General"),
    "points": (7, "0"),
    "count": (11, "#,##0"),
    "bad rate": (9, "0.0%"),
}
_LEVELS: Columns = {"feature": (30, "General"), "value": (36, "General"), "points": (9, "0")}
_GRID_LEVELS: Columns = dict.fromkeys(("grid", "feature", "value", "bin"), (36, "General"))
_RULE_LEVELS: Columns = {
    "rule": (70, "General"),
    **dict.fromkeys(("feature", "value", "meets its condition"), (24, "General")),
}
_GRADES: Columns = {
    "grade": (14, "General"),
    "highest_pd": (14, "0.000%"),
    "fewest points": (14, "0"),
    "most points": (14, "0"),
}
_HISTORY: Columns = {"kind": (10, "General"), "item": (30, "General"), "value": (110, "General")}
_SCALE: Columns = {"points": (9, "0"), "odds": (12, "#,##0.00"), "probability": (14, "0.000%")}
_ABOUT: Columns = {"item": (28, "General"), "value": (90, "General")}


def to_excel(content: Content, path: PathLike) -> None:
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:
        lines = printing.lines_of(content)
        pages = int(len(lines) <= _PAGE_LINES)
        _write(book, "Scorecard", _CARD, _card(content)).fit_to_pages(1, pages)
        _write_for_print(book, content, lines).fit_to_pages(1, pages)
        _write(book, "Categories and codes", _LEVELS, _levels(content))
        grids = [each.term for each in content.characteristics if each.crossed]
        rules, grids = ([term for term in grids if term.is_rule is kind] for kind in (True, False))
        for number, term in enumerate((term for term in grids if len(term.axes) == 2), 1):
            _write(book, f"Grid {number}", *_grid(term))
        if levels := list(_grid_levels(grids)):
            _write(book, "Categories in grids", _GRID_LEVELS, levels)
        if levels := list(_rule_levels(rules)):
            _write(book, "Categories in rules", _RULE_LEVELS, levels)
        _write(book, "Scale", _SCALE, _scale(content))
        if content.grades:
            _write(book, "Grades", _GRADES, _grades(content))
        _write(book, "About", _ABOUT, _about(content))
        if history := list(_history(content)):
            _write(book, "History", _HISTORY, history)
    with replacing(path) as stream:
        stream.write(data.getvalue())


def _card(content: Content) -> Iterator[Sequence[Any]]:
    start = {"feature": "(everyone)", "kind": "intercept", "points": content.intercept_points}
    yield [start.get(heading) for heading in _CARD]
    every, printed = content.characteristics, listing.printed(content.terms)
    entries = ((every[at], entry) for at, own in printed for entry in own)
    for row, (each, entry) in zip(content.table().iter_rows(named=True), entries, strict=True):
        row |= {side: _cell(row[side], each.feature.type) for side in ("lower", "upper")}
        row["reason"] = each.reasons[entry.at]
        yield [row[heading] for heading in _CARD]


def _write_for_print(book: Any, content: Content, lines: Sequence[printing.Line]) -> Any:
    rows: list[Sequence[Any]] = [("(everyone)", None, content.intercept_points)]
    for line in lines:
        rate = None if math.isnan(line.bad_rate) else line.bad_rate
        rows.append((line.heading, line.text[:_CELL_CHARACTERS], line.points, line.rows, rate))
    sheet = _write(book, "To print", _PRINTED, rows, wraps=True)
    notes = f"Higher is safer. {content.scale.description}", *printing.how_to_read(content)
    for at, note in enumerate([*printing.offset_in_words(content), *notes], len(rows) + 2):
        _write_text(sheet, at, 0, note, book.add_format({"italic": True}))
    # Not every spreadsheet makes room for wrapped text by itself.
    widths = [width for width, _ in _PRINTED.values()]
    rule = book.add_format({"top": 1})
    for at, line in enumerate(lines, 2):
        depth = max(len(textwrap.wrap(*each)) for each in zip(line[:2], widths, strict=False))
        sheet.set_row(at, min(_LINE_HEIGHT * max(depth, 1), _TALLEST_ROW))
    sheet.conditional_format(
        2, 0, len(rows), 4, {"type": "formula", "criteria": '=$A3<>""', "format": rule}
    )
    sheet.set_portrait()
    return sheet


def _levels(content: Content) -> Iterator[Sequence[Any]]:
    """Each label on a row of its own, because a bin's text lists only its first few."""
    for each in (each for each in content.characteristics if not each.crossed):
        for member, points in by_label(each.feature, each.points).items():
            yield each.feature.name, _cell(member, each.feature.type), points


def _grid(term: Term) -> tuple[Columns, Iterable[Sequence[Any]]]:
    down, across = term.names
    table = listing.cross_table([term], down, across, pl.Int64)
    columns = {f"{down} (down){CROSS}{across} (across)": (40, "General")}
    return columns | dict.fromkeys(table.columns[1:], (18, "0")), table.iter_rows()


def _grid_levels(grids: Sequence[Term]) -> Iterator[Sequence[Any]]:
    for term in grids:
        for axis in term.axes:
            for member, slot in by_label(axis, list(axis.slots())).items():
                yield term.name, axis.name, _cell(member, axis.type), slot.text


def _rule_levels(rules: Sequence[Term]) -> Iterator[Sequence[Any]]:
    """A rule's sentence lists only its first few labels too."""
    for rule in rules:
        for axis, inside in rule.conditions:
            for member, slot in by_label(axis, range(axis.slot_count)).items():
                meets = "yes" if slot in inside else "no"
                yield rule.sentence, axis.name, _cell(member, axis.type), meets


def _grades(content: Content) -> Iterator[Sequence[Any]]:
    floors = content.grade_floors
    ceilings = [None, *(floor - 1 for floor in floors)]
    for grade, floor, ceiling in zip(content.grades, [*floors, None], ceilings, strict=True):
        yield grade.name, grade.highest_pd, floor, ceiling


def _history(content: Content) -> Iterator[Sequence[Any]]:
    for name, value in recipe.decode(content.settings or {}).items():
        # The card's file has a long value in full.
        yield "setting", name, textwrap.shorten(repr(value), _CELL_CHARACTERS, placeholder=" ...")
    yield from (("left out", name, why) for name, why in (content.dropped or {}).items())
    yield from (("edit", edit.kind, edit.text) for edit in content.edits)


def _scale(content: Content) -> Iterator[Sequence[Any]]:
    low, high = content.span
    points = np.arange(low, high + 1, 1 + (high - low) // 2000)
    chances = content.scale.link.probabilities(-points.astype(np.float64))
    for total, chance in zip(points.tolist(), chances.tolist(), strict=True):
        yield total, (1 - chance) / chance if chance > 1e-300 else None, chance


def _about(content: Content) -> list[Sequence[Any]]:
    scale = content.scale
    return [
        ("Bad outcome", str(content.bad)),
        ("Good outcome", str(content.good)),
        ("Base points", scale.base_points),
        ("Base odds, good to bad", scale.base_odds),
        ("Points to double the odds", scale.pdo),
        ("Total", "The intercept plus the points of one bin of each table. Higher is safer."),
        *[("Rules", "Each adds its points if all its conditions hold. Only 'missing' takes a gap.")]
        * any(term.is_rule for term in content.terms),
        *(("Offset", text) for text in printing.offset_in_words(content)),
        ("Finding the bin", "Test for missing first, then categories and codes, then intervals."),
        ("Intervals", "Each includes its lower bound and excludes its upper bound."),
        *_matching(content),
        ("Probability of bad", f"1 / (1 + exp((points - {scale.offset!r}) / {scale.factor!r}))"),
    ]


def _matching(content: Content) -> Iterator[Sequence[Any]]:
    """A row for each feature whose values are not compared just as they are."""
    for feature in (each.feature for each in content.characteristics if not each.crossed):
        rules = []
        if feature.decimal:
            rules.append(f"Amounts are text, with {feature.decimal!r} as the decimal mark.")
        if feature.rounded:
            rules.append("Round the value and the bounds to float32, about seven digits.")
        if feature.lenient and feature.type != "text":
            rules.append("A listed value also takes its float32 copy.")
        elif feature.lenient:
            rules.append("Ignore case, and blanks at either end.")
            loose = set(labels.respelt(feature))
            if spelt := [m for level in feature.levels for m in level if m not in loose]:
                rules.append(f"But these match only as spelt: {', '.join(map(repr, spelt))}.")
        if rules:
            text = " ".join(rules)
            yield f"Matching {feature.name}", text[:_CELL_CHARACTERS]


def _cell(value: float | str | None, kind: FeatureType) -> Any:
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None
    typed = to_value(value, kind)
    fits = isinstance(typed, float) and float(f"{typed:.15g}") == typed
    if fits or (type(typed) is dt.date and typed.year > 1900):
        return typed
    # Excel shows 15 digits, its dates begin in 1900, and its times lack zones and microseconds.
    return to_text(value, kind)


def _write(
    book: Any, name: str, columns: Columns, rows: Iterable[Sequence[Any]], *, wraps: bool = False
) -> Any:
    sheet = book.add_worksheet(name)
    heading = {"bold": True, "font_color": "white", "bg_color": "#1f3a5f"}
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    plain = book.add_format({"text_wrap": wraps})
    if len(columns) > _SHEET_COLUMNS:
        raise InputError(
            f"the sheet {name!r} would pass Excel's limit of {_SHEET_COLUMNS:,} columns"
        )
    for at, (title, (width, shown)) in enumerate(columns.items()):
        side = {"align": "left"} if title == "value" else {}
        sheet.set_column(at, at, width, book.add_format({"num_format": shown, **side}))
        above = {"align": "left" if shown == "General" else "right"}
        _write_text(sheet, 0, at, title, book.add_format(heading | above))
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_paper(_A4)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    for line, row in enumerate(rows, 1):
        if line >= _SHEET_ROWS:
            raise InputError(f"the sheet {name!r} would pass Excel's limit of {_SHEET_ROWS:,} rows")
        for at, value in enumerate(row):
            if isinstance(value, str):
                _write_text(sheet, line, at, value, plain)
            elif isinstance(value, dt.date):
                sheet.write_datetime(line, at, value, day)
            elif value is not None:
                sheet.write_number(line, at, value)
    return sheet


def _write_text(sheet: Any, line: int, at: int, text: str, style: Any) -> None:
    """Never as a formula, a link or a number."""
    if len(text) > _CELL_CHARACTERS:
        raise InputError(
            f"the text {text[:40]!r}... is longer than Excel's limit of {_CELL_CHARACTERS:,} "
            "characters; shorten that name or category"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the file unescaped.
        sheet.write_rich_string(line, at, text[0], style, text[1:])
    else:
        sheet.write_string(line, at, text, style)
