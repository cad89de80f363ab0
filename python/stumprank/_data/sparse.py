"""Columns that keep only the rows in which they differ from their usual value.

Polars has no such column. The core reads these as they are, and for any other use one is written
out as a Series, so that a table is never dense as a whole.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank import _core
from stumprank._base.deferred import NDArray, np
from stumprank._base.errors import InputError
from stumprank._data.vectors import from_array

if TYPE_CHECKING:
    from polars import Series as StandsForSeries

    from stumprank._core.sparse import Sparse
else:
    StandsForSeries = object


class SparseColumn(StandsForSeries):
    """Stands in for the Series that `written_out` gives, and passes on to it what it is asked."""

    __slots__ = ("_length", "dtype", "name", "stored", "written_out")
    name: str
    dtype: pl.DataType

    def __init__(
        self,
        name: str,
        dtype: pl.DataType,
        length: int,
        stored: Sparse,
        written_out: Callable[[], pl.Series],
    ) -> None:
        self.name, self.dtype, self._length = name, dtype, length
        self.stored, self.written_out = stored, written_out

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> Any:
        return dense, (self.written_out(),)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.written_out(), name)


def _passed_on(method: str) -> Callable[..., Any]:
    return lambda column, *others: getattr(column.written_out(), method)(*others)


# Python looks for these on the class, and would compare identities in their place.
for _name in ("getitem", "iter", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(SparseColumn, f"__{_name}__", _passed_on(f"__{_name}__"))


class SparseTable:
    """Columns of which some are sparse, with as much of a DataFrame as it takes to find them."""

    def __init__(self, columns: list[pl.Series]) -> None:
        self._columns, self.height = columns, len(columns[0])
        self.columns = [column.name for column in columns]

    def get_columns(self) -> list[pl.Series]:
        return self._columns

    def to_series(self, at: int) -> pl.Series:
        return dense(self._columns[at])


def dense(column: pl.Series) -> pl.Series:
    return column.written_out() if isinstance(column, SparseColumn) else column


def compressed(columns: Sequence[pl.Series], threads: int | None) -> list[pl.Series]:
    """With a sparse column for each one of numbers that is nearly all one value."""
    places = [at for at, column in enumerate(columns) if not isinstance(column, SparseColumn)]
    found = _core.sparse.of_columns([columns[at] for at in places], threads)
    every = list(columns)
    for at, stored in zip(places, found, strict=True):
        if stored is not None:
            own = columns[at]
            every[at] = SparseColumn(own.name, own.dtype, len(own), stored, own.clone)
    return every


def taken(columns: Sequence[SparseColumn], rows: NDArray[Any]) -> list[SparseColumn]:
    """The rows at these positions."""
    found = _core.sparse.take([column.stored for column in columns], rows.astype(np.uintp))
    return [
        SparseColumn(own.name, own.dtype, len(rows), stored, partial(own.__getitem__, rows))
        for own, stored in zip(columns, found, strict=True)
    ]


def of_matrix(matrix: Any, names: Sequence[str]) -> list[pl.Series]:
    """A SciPy matrix's columns. They share its memory if it is compressed by column."""
    matrix = matrix.tocsc()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return _columns(names, matrix.indices, matrix.data, matrix.indptr.tolist(), matrix.shape[0], 0)


def of_pandas(name: str, array: Any) -> pl.Series:
    """From a `SparseArray` of numbers or booleans. Its fill value may be missing."""
    import pandas as pd

    fill = np.nan if pd.isna(array.fill_value) else array.fill_value
    rows, values = array.sp_index.to_int_index().indices, array.sp_values
    if np.isnan(fill):
        values = values.astype(np.result_type(values, np.float32))
    return _columns([name], rows, values, [0, len(rows)], len(array), fill)[0]


def _columns(
    names: Sequence[str],
    rows: NDArray[Any],
    values: NDArray[Any],
    starts: Sequence[int],
    length: int,
    fill: float,
) -> list[pl.Series]:
    if length >= 2**32:
        raise InputError(f"sparse data has {length:,} rows; the limit is {2**32 - 1:,}")
    places = rows.view(np.uint32) if rows.dtype == np.int32 else rows.astype(np.uint32)
    # The core reads no float of 16 bits.
    listed = from_array(values.astype(np.float32) if values.dtype == np.float16 else values)
    found = _core.sparse.of_matrix(from_array(places), listed, starts, length, float(fill))

    def written_out(at: int) -> pl.Series:
        column, own = np.full(length, fill, values.dtype), slice(starts[at], starts[at + 1])
        column[rows[own]] = values[own]
        return from_array(column).cast(dtype).alias(names[at])

    dtype = listed.dtype
    return [
        SparseColumn(name, dtype, length, stored, partial(written_out, at))
        for at, (name, stored) in enumerate(zip(names, found, strict=True))
    ]
