"""Labels, weights and query ids: from whatever the caller holds to checked arrays."""

from __future__ import annotations

from typing import Any

import polars as pl

from stumprank._base import checks
from stumprank._base.deferred import Floats as Floats
from stumprank._base.deferred import NDArray, np
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data import types
from stumprank._data.periods import period_starts

Label = bool | int | float | str
# What Polars, pandas and PyArrow raise for values that they cannot convert.
UNREADABLE = (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError)

# By default, no click counts for more than a hundred.
MIN_PROPENSITY = 0.01


def as_series(values: Any, role: str) -> pl.Series:
    """One vector as a Series. `role` names it in messages, such as "the labels"."""
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    if not isinstance(values, pl.Series):
        values = _convert(values, role)
    series = types.plain(values)
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise InputError(f"{describe(series, role)} must hold one plain value a row")
    # Many Series methods would take such a name for a pattern.
    is_pattern = series.name.startswith("^") and series.name.endswith("$")
    return series.alias(f"{series.name} ") if is_pattern else series


def _convert(values: Any, role: str) -> pl.Series:
    library = type(values).__module__.partition(".")[0]
    try:
        if library == "pandas" and getattr(values, "ndim", 0) == 1:
            return _from_pandas(values)
        if library == "pyarrow":
            return pl.Series(values)
        if isinstance(values, list | tuple) and not any(map(np.ndim, values[:1])):
            return _from_items(values)
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim == 1 and array.dtype.kind != "c":
            return _from_items(array) if array.dtype == object else from_array(array)
    except UNREADABLE as error:
        raise InputError(f"{role} cannot be read as one vector: {error}") from error
    raise InputError(f"{role} must be a vector of real values, not of shape {array.shape}")


def _from_pandas(values: Any) -> pl.Series:
    """A Series, an Index, or the extension array behind either."""
    import pandas as pd

    column = pd.Series(values)
    # Categories may be periods too.
    if isinstance(getattr(column.dtype, "categories", column).dtype, pd.PeriodDtype):
        return pl.Series(str(column.name or ""), period_starts(column))
    return pl.Series(column)


def from_array(values: NDArray[Any]) -> pl.Series:
    """A vector of any byte order and precision. Masked values are nulls."""
    kind, dtype = values.dtype.kind, values.dtype
    if not dtype.isnative:
        dtype = dtype.newbyteorder()
    if kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    elif kind in "mM" and np.datetime_data(dtype)[0] not in ("ms", "us", "ns"):
        whole_days = kind == "M" and np.datetime_data(dtype)[0] in "YMWD"
        dtype = np.dtype(f"{kind}8[{'D' if whole_days else 'us'}]")
    series = pl.Series(np.ascontiguousarray(values, dtype))
    if isinstance(values, np.ma.MaskedArray):
        return series.set(pl.Series(np.ma.getmaskarray(values)), None)
    return series


def _from_items(items: Any) -> pl.Series:
    plain = [item.item() if isinstance(item, np.generic) else item for item in items]
    # Integers among floats widen, but nothing else may be coerced.
    only_numbers = all(item is None or isinstance(item, int | float) for item in plain)
    return pl.Series(plain, strict=not only_numbers)


def are_numbers(series: pl.Series) -> bool:
    return series.dtype.is_numeric() or series.dtype == pl.Boolean


def describe(series: pl.Series, role: str) -> str:
    return f"{role} (column {series.name!r})" if series.name else role


def require_complete(series: pl.Series, role: str, rows: NDArray[Any] | None = None) -> None:
    """Refuse nulls and NaN. If some rows were dropped, `rows` says where the rest stood."""
    # A sum is NaN if any term is, and costs far less than a mask.
    if series.has_nulls() or (series.dtype.is_float() and np.isnan(float(series.sum()))):
        absent = series.is_null()
        if series.dtype.is_float():
            absent = series.is_nan().fill_null(True)
        if absent.any():
            first = absent.arg_true()[0]
            raise InputError(
                f"{describe(series, role)} have {absent.sum()} null or NaN values, the first in "
                f"row {first if rows is None else rows[first]}; drop or fill those rows"
            )


def require_length(series: pl.Series, rows: int, role: str) -> None:
    if len(series) != rows:
        raise InputError(f"{describe(series, role)} have {len(series)} values for {rows} rows")


def real_values(values: Any, role: str) -> Floats:
    """A complete numeric vector as contiguous float64; infinities pass."""
    series = as_series(values, role)
    require_complete(series, role)
    if len(series) and not are_numbers(series):
        raise InputError(f"{describe(series, role)} must be numbers, not {series.dtype}")
    return np.ascontiguousarray(series.cast(pl.Float64).to_numpy())


def ordered_values(values: Any, role: str) -> Floats:
    """As `real_values`, but numbers that differ stay apart, though they round to one float.

    Each such number moves up by as few floats as it takes, so only their order is exact.
    """
    series = as_series(values, role)
    floats = real_values(series, role)
    if not are_merged(series, floats):
        return floats
    _, first, places = np.unique(series.rank("dense").to_numpy(), True, True)
    steps = np.abs(floats[first]).view(np.int64) * np.where(floats[first] < 0, -1, 1)
    ranks = np.arange(len(steps))
    steps = np.maximum.accumulate(steps - ranks) + ranks
    apart: Floats = np.copysign(np.abs(steps).view(np.float64), steps)[places]
    return apart


def are_merged(series: pl.Series, floats: Floats) -> bool:
    """Whether some of these large integers or long decimals differ, but their floats do not."""
    is_large = series.dtype.is_integer() and np.abs(floats).max(initial=0) >= 2**53
    return (is_large or series.dtype.is_decimal()) and len(np.unique(floats)) < series.n_unique()


def weight_values(values: Any, rows: int) -> Floats | None:
    """Finite weights of zero or more, or None for none."""
    if values is None:
        return None
    series = as_series(values, "the weights")
    require_length(series, rows, "the weights")
    weights = real_values(series, "the weights")
    if rows and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmax((weights < 0) | np.isinf(weights)))
        raise InputError(
            f"{describe(series, 'the weights')} must be finite and not negative, "
            f"but row {row} has {weights[row]}"
        )
    return weights


def propensity_values(values: Any, rows: int, least: float) -> Floats:
    """Each row's chance of being seen, raised to `least` so that no click outweighs the log."""
    least = checks.number("min_propensity", least, 1e-9, 1, "[]")
    series = as_series(values, "the propensities")
    require_length(series, rows, "the propensities")
    chances = real_values(series, "the propensities")
    if (unfit := (chances <= 0) | (chances > 1)).any():
        row = int(unfit.argmax())
        raise InputError(
            f"{describe(series, 'the propensities')} are chances of being seen, above 0 and at "
            f"most 1, but row {row} has {chances[row]}"
        )
    return np.maximum(chances, least)


def offset_values(column: pl.Series) -> Floats:
    """A score has no meaning without its offset, so every row needs a finite one."""
    offsets = real_values(column, "the offsets")
    if not np.isfinite(offsets).all():
        row = int(np.argmin(np.isfinite(offsets)))
        raise InputError(
            f"{describe(column, 'the offsets')} must be finite, but row {row} has {offsets[row]}"
        )
    return offsets


def two_classes(labels: pl.Series) -> tuple[Label, Label]:
    """The two distinct labels, in sorted order."""
    require_complete(labels, "the labels")
    named = describe(labels, "the labels")
    if labels.is_empty():
        raise InputError(f"{named} have no rows")
    if labels.dtype.is_temporal():
        raise InputError(f"{named} must be numbers, booleans or text, not {labels.dtype}")
    if labels.dtype.is_decimal():
        labels = labels.cast(pl.Float64)
    if labels.dtype.is_integer() or labels.dtype == pl.Boolean:
        low: Any = labels.min()
        high: Any = labels.max()
        if high - low == 1:
            return low, high
    distinct = labels.unique()
    if not distinct.dtype.is_numeric() and distinct.dtype != pl.Boolean:
        distinct = distinct.cast(pl.String)
    classes = distinct.sort().head(6).to_list()
    if len(classes) == 1:
        raise InputError(f"{named} have only one class, {classes[0]!r}; two are needed")
    if len(classes) > 2:
        fractional = any(isinstance(value, float) and value % 1 for value in classes)
        raise InputError(
            f"Only binary classification is supported. {named[0].upper()}{named[1:]} have "
            f"{len(distinct)} {'continuous values' if fractional else 'classes'}, such as "
            f"{classes}; reduce them to two, rank by them with AdditiveRanker, or predict "
            "them with AdditiveRegressor"
        )
    return classes[0], classes[1]


def plain_labels(labels: pl.Series) -> list[Label]:
    """The distinct labels, of the types that `two_classes` gives."""
    distinct = labels.cast(pl.Float64).unique() if labels.dtype.is_decimal() else labels.unique()
    return distinct.to_list()


def has_evident_positive(classes: tuple[Label, Label]) -> bool:
    """Whether the labels are 0/1, -1/+1 or booleans."""
    return classes in ((0, 1), (-1, 1))


def resolve_positive(classes: tuple[Label, Label], positive: Any, *, required: bool) -> Label:
    """The class that scores point to: the second, unless `positive` names the first."""
    if positive is None:
        if required and not has_evident_positive(classes):
            raise InputError(
                f"the labels are {classes[0]!r} and {classes[1]!r}; say which one higher scores "
                "point to with " + argument("positive")
            )
        return classes[1]
    if np.ndim(positive) or positive not in classes:
        raise InputError(
            argument("positive", positive)
            + f" is not one of the labels, {classes[0]!r} and {classes[1]!r}"
        )
    return classes[classes.index(positive)]


def is_positive(labels: pl.Series, positive: Label) -> NDArray[np.bool_]:
    if isinstance(positive, str):
        labels = labels.cast(pl.String)
    elif labels.dtype.is_decimal():
        labels = labels.cast(pl.Float64)
    return np.ascontiguousarray((labels == positive).to_numpy())


def group_queries(qid: Any, rows: int) -> tuple[NDArray[np.int64] | None, NDArray[np.int64]]:
    """The stable order that brings each query's rows together, and the queries' offsets in it.

    Queries come in order of first appearance. The order is None if the rows are already grouped.
    """
    series = as_series(qid, "the query ids")
    require_length(series, rows, "the query ids")
    require_complete(series, "the query ids")
    runs = series.rle().struct.unnest()
    order = None
    lengths = runs["len"]
    if runs["value"].n_unique() < runs.height:
        queries = (
            series.to_frame("qid").with_row_index("row").group_by("qid", maintain_order=True)
        ).agg("row")["row"]
        order = queries.explode().cast(pl.Int64).to_numpy()
        lengths = queries.list.len()
    return order, np.concatenate([[0], np.cumsum(lengths.to_numpy(), dtype=np.int64)])


def dot(a: Any, b: Any) -> float:
    """For vectors as long as the rows. After `@`, BLAS's threads spin on the cores that we need."""
    return float(np.einsum("i,i", a, b))
