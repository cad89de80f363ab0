"""Dividing rows into periods or segments."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._data import vectors
from stumprank._data.feature import Feature
from stumprank._data.training import vector
from stumprank._lending import spellings
from stumprank._lending.subject import Index, slots_of

MISSING = "(missing)"
_MOST_PERIODS = 36
# Dates are grouped by the first of these that gives few enough periods to read side by side.
_FEW_PERIODS = 16
_CALENDAR = {"1d": "%Y-%m-%d", "1w": "%G-W%V", "1mo": "%Y-%m", "1q": "%Y Q%q", "1y": "%Y"}


@dataclass(frozen=True)
class Periods:
    column: str
    # Each one's value, or its first day, in order. A null, if there is one, comes last.
    keys: pl.Series
    # The length of a period, if the keys are dates.
    unit: str | None = None
    # Whether they follow each other. If not, they are segments, which may be meant to differ.
    in_time: bool = False
    # The months, in a run of them that is written as numbers or text, that no row has.
    skipped: tuple[str, ...] = ()
    # Where such values are grouped as dates: each one, and its `start`.
    written: pl.DataFrame | None = None

    @classmethod
    def of(cls, values: pl.Series, most: int = _MOST_PERIODS, longest: str = "1y") -> "Periods":
        """From all the values, or from the distinct ones. `longest` limits the unit of dates."""
        distinct = _plain(values).unique()
        known = distinct.drop_nulls().sort()
        if known.dtype == pl.Date:
            found = cls._of_dates(known, longest)
        elif (dated := spellings.dated(known)) is None:
            if known.dtype in (pl.String, pl.Categorical) and len(known) <= most:
                order = sorted(range(len(known)), key=lambda k: spellings.natural_key(known[k]))
                known = known.gather(order)
            found = cls("", known, in_time=spellings.counts_time(known))
        elif len(known) > (_FEW_PERIODS if dated.unit == "1d" else most) or (
            dated.starts.n_unique() < len(known)
        ):
            written = pl.DataFrame({"value": known, "start": dated.starts})
            found = replace(cls._of_dates(dated.starts.unique(), longest), written=written)
        else:
            # An Enum's order is the user's own, as for the months of a financial year.
            known = known if known.dtype == pl.Enum else known.gather(dated.starts.arg_sort())
            is_monthly = dated.unit == "1mo" and known.cast(pl.String).str.contains(r"\d").all()
            months = _all_months(dated.starts.sort()) if is_monthly else dated.starts
            absent = months.filter(~months.is_in(dated.starts.implode())).dt.strftime("%Y-%m")
            found = cls("", known, in_time=True, skipped=tuple(absent))
        if len(found.keys) > most:
            raise InputError(
                f"{vectors.describe(values, 'the periods or groups')} have {len(found.keys):,} "
                f"values, and the limit is {most}; group them"
                f"{'' if found.unit else ', or cast the column to dates'}"
            )
        keys = found.keys.extend_constant(None, distinct.null_count()).alias(values.name)
        return replace(found, column=values.name, keys=keys)

    @classmethod
    def _of_dates(cls, days: pl.Series, longest: str) -> "Periods":
        unit = _unit(days, longest)
        return cls("", days.dt.truncate(unit).unique().sort(), unit, in_time=True)

    @classmethod
    def whole(cls) -> "Periods":
        return cls("", pl.Series(["all"]))

    @cached_property
    def names(self) -> list[str]:
        keys = self.keys.dt.strftime(_CALENDAR[self.unit]) if self.unit else self.keys
        return [MISSING if key is None else _text(key) for key in keys]

    @property
    def span(self) -> str:
        dated = self.names[: self.keys.count()] or self.names
        return " to ".join(dict.fromkeys([dated[0], dated[-1]]))

    def without_gaps(self) -> "Periods":
        """With the months that have no rows."""
        starts = self.keys.drop_nulls()
        if self.unit != "1mo" or starts.is_empty():
            return self
        return replace(self, keys=_all_months(starts).extend_constant(None, self.keys.null_count()))

    def locate(self, values: pl.Series) -> Index:
        """Each row's place in `keys`."""
        known, values = self.keys.drop_nulls(), _plain(values)
        if known.is_empty():
            return np.zeros(len(values), np.uint32)
        if self.written is not None:
            values = values.replace_strict(*self.written, default=None)
        if self.unit:
            edges = tuple(known[1:].to_physical().cast(pl.Float64))
            return slots_of(Feature("", "date", edges), values.to_physical())
        places = pl.int_range(len(known), dtype=pl.UInt32, eager=True)
        return values.replace_strict(known, places, default=len(known)).to_numpy()


def period_values(frame: pl.DataFrame, by: Any) -> pl.Series:
    return evaluated(frame, by, "by", "the periods or groups")


def evaluated(frame: pl.DataFrame, given: Any, argument: str, role: str) -> pl.Series:
    """From a column's name, a vector or an expression."""
    try:
        given = frame.select(given) if isinstance(given, pl.Expr) else vector(frame, given)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{argument} cannot be evaluated: {error}") from error
    values = vectors.as_series(given, role)
    vectors.require_length(values, frame.height, role)
    return values


def _plain(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime):
        return values.dt.date()
    return values.fill_nan(None) if values.dtype.is_float() else values


def _text(key: Any) -> str:
    text = str(key).removesuffix(".0") if isinstance(key, float) else str(key)
    return text if text.strip() else repr(text)


def _all_months(starts: pl.Series) -> pl.Series:
    """From the first to the last, unless most would be new, as in quarterly data."""
    months = pl.date_range(starts[0], starts[-1], "1mo", eager=True)
    return starts if len(months) >= 2 * len(starts) else months


def _unit(days: pl.Series, longest: str) -> str:
    counts = {unit: days.dt.truncate(unit).n_unique() for unit in _CALENDAR}
    if counts["1mo"] == len(days) > 1 and counts["1mo"] <= _FEW_PERIODS:
        # One date a month is a stamp for the month.
        return "1mo"
    return next(unit for unit, count in counts.items() if count <= _FEW_PERIODS or unit == longest)
