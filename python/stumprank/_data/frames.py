"""The door: every kind of table becomes a Polars frame here, and its columns are found by name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from stumprank._base import limits
from stumprank._base.deferred import NDArray, np
from stumprank._base.errors import InputError
from stumprank._base.forks import require_polars_threads
from stumprank._data import foreign, sparse
from stumprank._data.feature import Feature
from stumprank._data.sparse import SparseColumn, SparseTable
from stumprank._data.types import physical, plain
from stumprank._data.vectors import UNREADABLE, from_array

Table = pl.DataFrame | SparseTable


class CellTypeError(InputError, TypeError):
    """Also a TypeError, which is what scikit-learn raises for the same fault."""


def has_names(table: Any) -> bool:
    if isinstance(table, Table | pl.LazyFrame):
        return True
    if _library(table) == "pandas" and table.ndim == 2:
        return any(isinstance(name, str) for name in table.columns)
    return hasattr(table, "column_names")


def as_frame(
    table: Any,
    names: Sequence[str] | None = None,
    user: str = "the model",
    features: Iterable[Feature] = (),
) -> pl.DataFrame:
    """A table as a DataFrame. Columns without names get `names`, or x0, x1 and so on.

    A model's `features` say which columns of Python objects are text.
    """
    read = as_table(table, names, user, features)
    return read if isinstance(read, pl.DataFrame) else join(read.get_columns())


def as_table(
    table: Any,
    names: Sequence[str] | None = None,
    user: str = "the model",
    features: Iterable[Feature] = (),
) -> Table:
    """As `as_frame`, but sparse columns stay sparse."""
    if isinstance(table, Table):
        return table
    if isinstance(table, pl.LazyFrame):
        require_polars_threads("a LazyFrame")
        return table.collect()

    def names_for(width: int) -> list[str]:
        if names is not None and len(names) != width:
            raise InputError(
                f"X has {width} features, but {user} is expecting {len(names)} features as input"
            )
        return [f"x{j}" for j in range(width)] if names is None else list(names)

    if hasattr(table, "tocsc"):
        _require_matrix(table)
        return SparseTable(sparse.of_matrix(table, names_for(table.shape[1])))
    if (_library(table) == "pandas" and table.ndim == 2) or hasattr(table, "column_names"):
        text = {each.name for each in features if each.type == "text"}
        own = None if has_names(table) else names_for(table.shape[1])
        return table_of(list(foreign.columns_of(table, names or (), text, own)))
    array = _as_matrix(table)
    return join(map(_array_column, names_for(array.shape[1]), array.T))


def table_of(columns: list[pl.Series]) -> Table:
    is_sparse = any(isinstance(column, SparseColumn) for column in columns)
    return SparseTable(columns) if is_sparse else join(columns)


def join(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """The columns side by side. Given a list, Polars would rename one whose name is empty."""
    return pl.DataFrame({column.name: sparse.dense(column) for column in columns})


def take(columns: Sequence[pl.Series], rows: NDArray[Any]) -> list[pl.Series]:
    """The rows at these positions. Sparse columns stay sparse."""
    listed = [column for column in columns if isinstance(column, SparseColumn)]
    full = [column for column in columns if not isinstance(column, SparseColumn)]
    parts = (
        iter(join(full)[rows].get_columns() if full else ()),
        iter(sparse.taken(listed, rows) if listed else ()),
    )
    return [next(parts[isinstance(column, SparseColumn)]) for column in columns]


def require_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"the table has {columns:,} columns; the limit is {limits.COLUMNS:,}")


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _as_matrix(table: Any) -> NDArray[Any]:
    try:
        array = np.asanyarray(table, dtype=object if isinstance(table, list | tuple) else None)
    except UNREADABLE as error:
        raise InputError(f"X cannot be read as a table: {error}") from error
    if array.ndim == 0:
        given = type(table).__name__
        raise InputError(f"X must be a data frame or a two-dimensional array, not a {given}")
    _require_matrix(array)
    # A matrix's columns would keep two dimensions.
    return np.asarray(array) if isinstance(array, np.matrix) else array


def _require_matrix(array: Any) -> None:
    if array.ndim != 2:
        raise InputError(
            f"X must have two dimensions, not {array.ndim}. Reshape your data to one row a case"
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if array.shape[1] == 0:
        raise InputError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    require_width(array.shape[1])


def _array_column(name: str, values: np.ndarray[Any, Any]) -> pl.Series:
    if values.dtype != object:
        return from_array(values).alias(name)
    import pyarrow as pa

    try:
        return pl.Series(name, pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError) as error:
        raise CellTypeError(
            f"column {name!r} mixes types: throughout a column, the argument must be a string or "
            f"a number ({error})"
        ) from error


def positions(available: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column stands. Names are never patterns."""
    index = {name: at for at, name in enumerate(available)}
    if absent := [name for name in wanted if name not in index]:
        shown = ", ".join(map(repr, absent[:10]))
        more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
        alike = {name.strip().casefold(): name for name in available}
        near = alike.get(absent[0].strip().casefold())
        hint = f"rename {near!r} if that is the one" if near else f"it has {list(available[:10])}"
        raise InputError(f"the data has no column {shown}{more}; {hint}")
    return [index[name] for name in wanted]


def column(frame: Table, name: str) -> pl.Series:
    return plain(frame.to_series(positions(frame.columns, [name])[0]))


def select(frame: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    require_polars_threads("a LazyFrame")
    return frame.select(pl.nth(positions(frame.collect_schema().names(), names)))


def feature_columns(frame: Table, features: Sequence[Feature]) -> list[pl.Series]:
    """The features' columns, in their order and in the form that Rust reads."""
    places = positions(frame.columns, [feature.name for feature in features])
    columns = frame.get_columns()
    pairs = zip(places, features, strict=True)
    return [physical(columns[at], each.type, each.decimal) for at, each in pairs]
