"""pandas and Arrow tables as Polars columns.

They cross one at a time, so that a refusal names its column. Polars' own conversion of a whole
table also needs its threads, which a forked child lacks.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._data import sparse
from stumprank._data.periods import period_starts, with_period_starts
from stumprank._data.types import as_codes
from stumprank._data.vectors import UNREADABLE

# The names under which pandas and Dask store an index that has none.
_NAMELESS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def is_nameless_index(name: str) -> bool:
    return bool(_NAMELESS_INDEX.fullmatch(name))


def index_columns(names: Iterable[str], note: str | bytes | None) -> list[str]:
    """Those of a stored table's columns that were its index. `note` is its "pandas" metadata."""
    try:
        listed = list(json.loads(note or "")["index_columns"])
    except (ValueError, KeyError, TypeError, RecursionError):
        listed = []
    return [name for name in names if name in listed or is_nameless_index(name)]


def pandas_note(schema: Any) -> bytes | None:
    return (getattr(schema, "metadata", None) or {}).get(b"pandas")


def columns_of(
    table: Any, wanted: Collection[str], text: Collection[str], names: Sequence[str] | None = None
) -> Iterator[pl.Series]:
    """But for an index that is not `wanted`. Python objects in a column of `text` are text.

    `names` take the place of a pandas table's own.
    """
    import pyarrow as pa

    if is_arrow := hasattr(table, "column_names"):
        table = with_period_starts(table if isinstance(table, pa.Table) else pa.table(table))
        index = index_columns(table.column_names, pandas_note(table.schema))
        pairs = zip(table.column_names, table.columns, strict=True)
        named = [pair for pair in pairs if pair[0] in wanted or pair[0] not in index]
    else:
        named = [(str(name), column) for name, column in table.items()]
    if names is not None:
        named = [(name, pair[1]) for name, pair in zip(names, named, strict=True)]
    seen = set()
    for name, column in named:
        try:
            if name in seen:
                raise ValueError("another column has the same name")
            seen.add(name)
            if not is_arrow and _is_sparse(column):
                yield sparse.of_pandas(name, column.array)
                continue
            yield _series(column if is_arrow else _to_arrow(column, name in text)).alias(name)
        except (*UNREADABLE, pa.ArrowException, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"X cannot be read as a table: column {name!r}: {cause}") from error


def _is_sparse(column: Any) -> bool:
    import pandas as pd

    return isinstance(column.dtype, pd.SparseDtype) and column.dtype.kind in "biuf"


def _to_arrow(column: Any, is_text: bool) -> Any:
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, labels = column.cat.codes.to_numpy(), pd.Series(column.cat.categories)
        places = pa.array(codes, mask=codes < 0)
        return pa.DictionaryArray.from_arrays(
            places, _to_arrow(labels, is_text), ordered=column.cat.ordered
        )
    if isinstance(column.dtype, pd.IntervalDtype):
        return _as_text(column)
    if isinstance(column.dtype, pd.PeriodDtype):
        return period_starts(column)
    if column.dtype != object:
        return pa.array(column, from_pandas=True)
    # Arrow would take the first cell's type for all, and a number after a date for a day.
    cells = column.dropna()
    kinds = set(map(type, cells))
    if kinds == {pd.Period}:
        return period_starts(column)
    if all(issubclass(kind, Real | Decimal) for kind in kinds) and not is_text:
        if len(kinds) > 1 and pd.api.types.infer_dtype(cells) != "integer":
            column = column.map(float, na_action="ignore")
    elif all(issubclass(kind, str | Real | pd.Interval) for kind in kinds):
        if kinds != {str}:
            return _as_text(column)
    elif len(kinds) > 1 and pd.api.types.infer_dtype(cells).startswith("mixed"):
        raise TypeError(f"it mixes {' and '.join(sorted(kind.__name__ for kind in kinds))}")
    return pa.array(column, from_pandas=True)


def _as_text(column: Any) -> Any:
    import pyarrow as pa

    def text(cell: Any) -> str:
        # pandas turns 1 into 1.0 as it pleases.
        return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

    return pa.array(list(map(text, column)), pa.string(), mask=column.isna().to_numpy())


def _series(array: Any) -> pl.Series:
    import pyarrow as pa

    kind = array.type
    if pa.types.is_dictionary(kind):
        values = _series(array.cast(kind.value_type))
        if values.dtype.is_integer() or values.dtype.is_float():
            return as_codes(values)
        if values.dtype != pl.String:
            return values
        if not kind.ordered:
            return values.cast(pl.Categorical)
        chunks = getattr(array, "chunks", [array])
        order = dict.fromkeys(label for chunk in chunks for label in chunk.dictionary.to_pylist())
        return values.cast(pl.Enum([label for label in order if label is not None]))
    if pa.types.is_timestamp(kind) and kind.tz and kind.tz[0] in "+-":
        # Polars knows only named zones. The instants stay the same.
        array = array.cast(pa.timestamp(kind.unit, "UTC"))
    elif pa.types.is_decimal256(kind):
        array = array.cast(pa.float64())
    elif pa.types.is_date64(kind):
        array = array.cast(pa.date32(), safe=False)
    return pl.Series(array)
