"""The types of feature, and how each one's values become numbers and come back."""

import datetime as dt
import math
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import polars as pl

from stumprank._base.checks import is_finite
from stumprank._base.deferred import np
from stumprank._base.errors import InputError
from stumprank._data.amounts import read_amounts

# Dates count days since 1970. The other temporal types count microseconds: "datetime" on a wall
# clock since 1970, "instant" (a datetime with a time zone) in UTC, and "time" since midnight.
FeatureType = Literal[
    "number", "boolean", "date", "datetime", "instant", "duration", "time", "text"
]
CLOCK_TYPES = ("datetime", "instant", "duration", "time")

_CODES = "stumprank.codes"
DAY = 86_400_000_000
_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_ORIGINS = {
    "datetime": _EPOCH,
    "instant": _EPOCH.replace(tzinfo=dt.UTC),
    "duration": dt.timedelta(),
}

_READ_IN_PLACE = {
    *(pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64),
    *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
}
_READ_AS = dict.fromkeys(("number", "boolean"), frozenset({*_READ_IN_PLACE, pl.Boolean}))
_TYPES: dict[Any, FeatureType] = {
    **dict.fromkeys((pl.String, pl.Categorical, pl.Enum), "text"),
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Duration: "duration",
    pl.Time: "time",
    pl.Null: "number",
}
_INTERCHANGEABLE = ({"number", "boolean"}, {"date", "datetime"})
_DESCRIPTIONS = {
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "datetime": "datetimes without a time zone",
    "instant": "datetimes with a time zone",
    "duration": "durations",
    "time": "times of day",
    "text": "text",
}


def as_codes(numbers: pl.Series) -> pl.Series:
    """Numbers that are categories. Polars has no such type, so a Categorical's name says so."""
    kind = pl.Categories("whole" if numbers.dtype.is_integer() else "real", _CODES)
    exact = numbers if numbers.dtype.is_integer() else numbers.cast(pl.Float64)
    return exact.cast(pl.String).cast(pl.Categorical(kind))


def are_codes(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _CODES


def plain(series: pl.Series) -> pl.Series:
    """The series, with `as_codes` undone."""
    dtype = series.dtype
    if not (isinstance(dtype, pl.Categorical) and are_codes(dtype)):
        return series
    text = series.cast(pl.String)
    if dtype.categories.name() == "real":
        return text.cast(pl.Float64)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == text.null_count() else text.cast(pl.UInt64)


def feature_type(name: str, dtype: pl.DataType) -> FeatureType:
    if "\0" in name:
        raise InputError(f"the name of column {name!r} holds a NUL character; rename it")
    if type(dtype) in _READ_IN_PLACE or dtype.is_numeric() or are_codes(dtype):
        return "number"
    if isinstance(dtype, pl.Datetime):
        return "instant" if dtype.time_zone else "datetime"
    if type(dtype) not in _TYPES:
        raise InputError(
            f"column {name!r} is of type {dtype}, which cannot be a feature; drop it, or turn it "
            "into numbers, text, booleans or dates"
        )
    return _TYPES[type(dtype)]


def physical(series: pl.Series, wanted: FeatureType, decimal: str | None = None) -> pl.Series:
    """The column as Rust reads it for a `wanted` feature; common types are not copied.

    With a `decimal` mark, text is read as amounts.
    """
    if type(series.dtype) in _READ_AS.get(wanted, ()):
        return series
    series = plain(series)
    dtype = series.dtype
    found = feature_type(series.name, dtype)
    if decimal and found == "text":
        return read_amounts(series, decimal)
    # Many Series methods would take a name such as "^a$" for a pattern.
    values = series.alias("")
    if found != wanted and {found, wanted} not in _INTERCHANGEABLE:
        # A column with no values has whatever type its reader guessed.
        if np.isnan(values.to_numpy()).all() if dtype.is_float() else values.count() == 0:
            blank = pl.String if wanted == "text" else pl.Float64
            return pl.Series(series.name, [None], blank).new_from_index(0, len(series))
        raise InputError(
            f"column {series.name!r} held {_DESCRIPTIONS[wanted]} in training but now holds "
            f"{_DESCRIPTIONS[found]} ({dtype}); convert it back"
        )
    if dtype.is_temporal():
        return _ticks(values, wanted).alias(series.name)
    return (
        series.cast(pl.Float64)
        if found == "number" and type(dtype) not in _READ_IN_PLACE
        else series
    )


def _ticks(series: pl.Series, wanted: FeatureType) -> pl.Series:
    ticks = series.to_physical()
    if series.dtype == pl.Date:
        return ticks if wanted == "date" else ticks.cast(pl.Float64) * DAY
    unit = getattr(series.dtype, "time_unit", "ns")
    if wanted == "date":
        return ticks // {"ms": DAY // 1000, "us": DAY, "ns": DAY * 1000}[unit]
    if unit == "ms":
        return ticks.cast(pl.Float64) * 1000
    return ticks // 1000 if unit == "ns" else ticks


def to_number(value: Any, kind: FeatureType, argument: str) -> float:
    """An edge or code that a user wrote in `argument`, on the feature's numeric scale."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if kind in ("number", "boolean"):
        if isinstance(value, Real | Decimal) and is_finite(value):
            return float(value) + 0.0
    elif kind == "time":
        if isinstance(value, dt.time) and value.tzinfo is None:
            return (dt.datetime.combine(_EPOCH, value) - _EPOCH) / _MICROSECOND
    else:
        if type(value) is dt.date:
            value = dt.datetime.combine(value, dt.time())
        try:
            ticks = float((value - _ORIGINS.get(kind, _EPOCH)) / _MICROSECOND)
        except TypeError:
            pass
        else:
            return float(math.ceil(ticks / DAY)) if kind == "date" else ticks
    raise InputError(
        f"{argument} is for a column that holds {_DESCRIPTIONS[kind]}, so it cannot have "
        f"{value!r}; give a finite value of the column's own type"
    )


def to_value(number: float, kind: FeatureType) -> Any:
    """The inverse of `to_number`. A time beyond Python's calendar stays a number."""
    if kind == "boolean" and number in (0, 1):
        return bool(number)
    if kind in ("number", "boolean"):
        return number
    try:
        if kind == "date":
            return _EPOCH.date() + dt.timedelta(days=number)
        elapsed = int(number) * _MICROSECOND
        return (_EPOCH + elapsed).time() if kind == "time" else _ORIGINS[kind] + elapsed  # type: ignore[operator]
    except OverflowError:
        return number


def to_text(number: float, kind: FeatureType) -> str:
    value = to_value(number, kind)
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
