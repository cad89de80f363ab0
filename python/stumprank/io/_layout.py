"""Where a table starts and ends in a grid of cells, and what its columns are called."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data.frames import require_width
from stumprank.io._options import Options

SAMPLE_ROWS = 100
Row = list[str]

_NUMBER_OR_DATE = re.compile(r"[-+−($€£]*[.,]?\d[\d.,:/'\s-]*([eE][-+]?\d+)?[)%]?")
_NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "?")
_TOTALS = r"(?i)(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal)\b:?"
_NOTE = re.compile(rf"{_TOTALS} |.*[a-z]:( |$)|[#*] |\(?\d+ (rows|records)")


class TableStart(NamedTuple):
    """The row where the data starts, and each column's name: None for the row numbers."""

    first_row: int
    names: list[str | None]

    def named(self, cells: pl.DataFrame, *, blank_is_label: bool = False) -> pl.DataFrame:
        """The grid's columns under their names, without its blank rows."""
        pairs = zip(self.names, cells, strict=True)
        table = pl.DataFrame({name: column for name, column in pairs if name is not None})
        rows = pl.int_range(table.height, eager=True)
        # Few rows are still in question after the first column, if it has no gaps.
        for column in sorted(table, key=lambda column: column.dtype == pl.String):
            blank = (column := column.alias("").gather(rows)).is_null()
            if column.dtype == pl.String:
                blank |= column.str.contains(r"^\s+$" if blank_is_label else r"^\s*$")
            if (rows := rows.filter(blank)).is_empty():
                return table
        return table.filter(pl.repeat(True, table.height, eager=True).scatter(rows, False))


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"column_\d+", name))


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_layout(sample: list[Row], options: Options) -> TableStart:
    """The layout of a table whose first rows, after any that `skip_rows` drops, are `sample`."""
    if not any(counts := list(map(filled, sample))):
        raise InputError("it is empty" + (" below the skipped rows" if options.skip_rows else ""))
    # A title, or a row of group names, fills under half of the table's width. Without a header,
    # such a row may be data.
    least = max(counts) / 2 if options.skip_rows is None and options.header is not False else 1
    top = next(index for index, count in enumerate(counts) if count >= least)
    require_width(len(sample[top]))
    head = [unicodedata.normalize("NFC", cell).strip() for cell in sample[top]]
    if options.header is False:
        return TableStart(top, [f"column_{place}" for place in range(1, len(head) + 1)])
    body = [[cell.strip() for cell in row] for row in sample[top + 1 :] if filled(row)]
    # Either the header or the data may end in separators that the other lacks.
    width = len(body[0]) if body else len(head)
    if not any(any(row[min(width, len(head)) :]) for row in [head, *body]):
        head = (head + [""] * width)[:width]
    body = [row for row in body if len(row) == len(head)]
    if options.header is None:
        _check_header(head, body, top + 1 + (options.skip_rows or 0))
    names = _distinct([name or f"column_{place}" for place, name in enumerate(head, 1)])
    if head[0] in ("", "Unnamed: 0") and all(row[0].isdigit() or not row[0] for row in body):
        names[0] = None
    return TableStart(top + 1, names)


def _distinct(head: Row) -> list[str | None]:
    names, given = dict[str | None, str](), set(head)
    for place, name in enumerate(head, 1):
        new = f"{name}_{place}" if name in names else name
        while new != name and (new in given or new in names):
            new += "_"
        names[new] = name
    if renamed := [(name, new) for new, name in names.items() if new != name]:
        warn("two columns are named {!r}; the later one is read as {!r}".format(*renamed[0]))
    return list(names)


def _check_header(head: Row, body: list[Row], number: int) -> None:
    """Refuse a header that looks like data, and a first row of data that looks like a header."""
    values = [[bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in row] for row in [head, *body]]
    below = values[2:] or values[1:] or values
    numeric = [j for j, flags in enumerate(zip(*below, strict=True)) if 2 * sum(flags) > len(flags)]
    if 2 * sum(values[0][j] for j in numeric) > len(numeric):
        raise InputError(
            f"there seems to be no header: row {number} holds values ({_shown(head)}). Pass "
            + argument("header", False)
            + " to number the columns, or "
            + argument("header", True)
            + " if these are their names"
        )
    if body and len(numeric) > 1 and not any(values[1][j] for j in numeric):
        words = [body[0][j] for j in numeric if body[0][j].lower() not in _NO_VALUE]
        if 2 * len(words) > len(numeric):
            raise InputError(
                f"there seem to be two header rows: ({_shown(head)}) and ({_shown(body[0])}). Pass "
                + argument("skip_rows", number)
                + " if the second holds the names, and delete it if it holds units"
            )


def _shown(row: Row, most: int = 4) -> str:
    return ", ".join(repr(cell[:40]) for cell in row[:most]) + (", ..." if len(row) > most else "")


def refuse_footer(last_rows: list[Row], width: int) -> None:
    """A total or a note below the data would be fitted, or scored as an applicant."""
    rows = [[cell.strip() for cell in row] for row in last_rows if filled(row)]

    def is_footer(row: Row) -> bool:
        if any(
            re.fullmatch(_TOTALS, c) and sum(c in r for r in rows) == 1 < len(rows) for c in row
        ):
            return True
        at, text = next((at, cell) for at, cell in enumerate(row) if cell)
        if (count := filled(row)) > max(2, width // 2) or text.lower() in _NO_VALUE:
            return False
        if not (above := [each[at] for each in rows if len(each) > at and filled(each) > count]):
            return False
        is_alone = len(row) == 1 or count == 1 < width - 1
        signs = [_NOTE, re.compile(r".*[^\W\d]{3}.* ")][: 1 + is_alone]
        return any(sign.match(text) and not any(map(sign.match, above)) for sign in signs)

    if footer := list(takewhile(is_footer, reversed(rows))):
        raise InputError(
            f"it seems to end in totals or notes ({_shown([c for c in footer[-1] if c])}). Pass "
            + argument("skip_footer", len(footer))
            + " to leave them out, or "
            + argument("skip_footer", 0)
            + " if they are data"
        )


def folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_names(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Each wanted name's column: its namesake, or one that differs in case, spaces or `_` only."""
    wanted, exact = list(wanted), set(present)
    # A column that is wanted under its own name cannot stand in for another.
    spare: dict[str, list[str]] = {}
    for name in sorted(exact.difference(wanted)):
        spare.setdefault(folded(name), []).append(name)
    found = {name: [name] if name in exact else spare.pop(folded(name), []) for name in wanted}
    for name, columns in found.items():
        if len(columns) > 1:
            raise InputError(f"column {name!r} could be any of {columns}; rename all but one")
    if absent := [name for name, columns in found.items() if not columns]:
        more = f" (nor {len(absent) - 1} more, such as {absent[1]!r})" if len(absent) > 1 else ""
        close = difflib.get_close_matches(absent[0], present, n=1, cutoff=0.75)
        hint = f"the nearest is {close[0]!r}" if close else f"it has {_shown(list(present), 8)}"
        raise InputError(f"it has no column {absent[0]!r}{more}; {hint}")
    return {name: columns[0] for name, columns in found.items()}
