"""Amounts that a frame holds as text."""

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import numbers


def cells_of(texts: pl.Series) -> pl.Series:
    """Without padding, and null where a cell says that it is missing."""
    cells = texts.alias("").cast(pl.String).str.strip_chars(numbers.PADDING)
    return numbers.without_markers(cells.replace("", None))


def read_amounts(texts: pl.Series, decimal: str) -> pl.Series:
    """As Float64. Each distinct cell is read once."""
    column = texts.alias("").cast(pl.String)
    written = column.drop_nulls().unique(maintain_order=True)
    cells = cells_of(written)
    values = numbers.parse_numbers(cells, decimal).cast(pl.Float64)
    if len(odd := written.filter(values.is_null() & cells.is_not_null())):
        # The cell itself may be private.
        raise InputError(
            f"column {texts.name!r} holds amounts as text, but the cell in row "
            f"{column.index_of(odd[0])} is no number; mend it or make it null, or name the column "
            "in " + argument("categorical") + " if it holds codes"
        )
    if written.is_empty():
        return values.clear(len(column)).alias(texts.name)
    return values.gather(column.cast(pl.Enum(written)).to_physical()).alias(texts.name)
