"""One worksheet as a frame, with its cells' own types."""

import logging
import math
from functools import cache, partial
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank.io._layout import SAMPLE_ROWS, Row, find_layout, refuse_footer
from stumprank.io._options import Options
from stumprank.io._source import LocalFile

# 1900-01-01. A workbook stores a bare time of day as a moment before it.
_FIRST_DAY = -25_567
_FRACTION = r"^-?\d+\.\d"


def read_sheet(source: LocalFile, options: Options) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """The table, and by column the cells that were numbers, where a fraction became text."""
    import fastexcel

    # It logs each empty column, and a log that nobody handles goes to standard error.
    if not (log := logging.getLogger("fastexcel")).handlers:
        log.addHandler(logging.NullHandler())
    try:
        book = fastexcel.read_excel(source.start(-1))
        sheet, skipped = _choose_sheet(book, options.sheet), options.skip_rows or 0
        text = _load(book, sheet, skipped, "string")
        layout = find_layout(_rows(text.head(SAMPLE_ROWS)), options)
        cells = text = text.slice(layout.first_row)
        if options.skip_footer is None:
            refuse_footer(_rows(text.tail(SAMPLE_ROWS)), text.width)
        body = cache(partial(_load, book, sheet, skipped + layout.first_row))
        if text.height:
            cells = pl.DataFrame(list(map(_settle, body(None), text, body("float"))))
        fractions = {}
        for at, (name, column) in enumerate(zip(layout.names, cells, strict=True)):
            if name and column.dtype == pl.String and column.str.contains(_FRACTION).any():
                # The library makes a boolean of a number, but not of a text.
                is_number = body("boolean").to_series(at).is_not_null()
                fractions[name] = column.filter(is_number).unique().to_list()
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"it cannot be read as a workbook: {cause}") from None
    table = layout.named(cells)
    return table.head(max(table.height - (options.skip_footer or 0), 0)), fractions


def _load(book: Any, sheet: str, skipped: int, dtype: str | None) -> pl.DataFrame:
    cells = book.load_sheet(
        sheet, header_row=None, skip_rows=skipped, schema_sample_rows=None, dtypes=dtype
    )
    return pl.DataFrame(cells.to_arrow())


def _rows(text: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in text.rows()]


def _choose_sheet(book: Any, given: str | None) -> str:
    """The sheet so named, or else the one that holds a table."""
    names: list[str] = book.sheet_names
    if given not in (None, *names):
        raise InputError(argument("sheet", given) + f" is not one of its sheets, {names}")
    if given or len(names) < 2:
        return given or "".join(names)
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    shapes = {sheet.name: (sheet.height, sheet.width) for sheet in sheets}
    # A single row or column is a note, unless no sheet holds more.
    most = max(map(math.prod, shapes.values()))
    tables = [n for n, shape in shapes.items() if min(shape) > 1 or 0 < math.prod(shape) == most]
    if len(tables) > 1:
        listed = ", ".join(f"{name!r} ({shapes[name][0]:,} rows)" for name in tables)
        raise InputError(
            f"several sheets hold a table: {listed}; choose one with " + argument("sheet")
        )
    return (tables or names)[0]


def _settle(typed: pl.Series, text: pl.Series, numbers: pl.Series) -> pl.Series:
    """One column, from the three ways in which the library can read it."""
    if typed.dtype == pl.String or typed.null_count() > text.null_count():
        # Words among numbers: all goes on as text. That rounds to nine places, so restore digits.
        rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
        return numbers.cast(pl.String).zip_with(rounded, text).alias(typed.name)
    if typed.dtype == pl.Datetime and (typed.dt.date().cast(pl.Int32) < _FIRST_DAY).all():
        return typed.dt.time()
    return narrowed(typed)


def narrowed(column: pl.Series) -> pl.Series:
    """Whole numbers and dates, from a format that holds only floats and moments."""
    narrow = {pl.Float64: pl.Int64, pl.Datetime: pl.Date}.get(type(column.dtype), column.dtype)
    cells = column.cast(narrow, strict=False)
    return cells if cells.cast(column.dtype).equals(column) else column
