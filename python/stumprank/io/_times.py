"""Dates, times and durations written as text. Each parser gives null for what it cannot read."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._spec.reading import Reading
from stumprank.io._layout import folded
from stumprank.io._options import Options

_MONTH = r"[A-Za-z]{3,9}\.?"
_NAME = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:\w*(?:y|ber)|ch|il|e|ust)?)"
_YEAR = r"(?:19|20)\d\d"
# SAS's dates, and months, which stand for their first days, in spellings that `_DAY` knows.
_RESPELLINGS = {
    rf"^(\d\d?)({_NAME})(\d{{4}}|\d\d)(?:$|[: ])": "${1}-${2}-${3} ",
    rf"^({_NAME})[-/., ]*({_YEAR})$|^({_YEAR})[-/ ]({_NAME})$": "1-${1}${4}-${2}${3}",
    rf"^({_YEAR})[-/Mm](0?[1-9]|1[0-2])$|^(0?[1-9]|1[0-2])[-/]({_YEAR})$": "${1}${4}-${2}${3}-1",
    " $": "",
}
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|{_MONTH})[-/. ](?:\d{{4}}|\d\d)"
    rf"|{_MONTH} \d\d?,? \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
_MOMENT = (
    rf"^(?<day>{_DAY}|\d{{8}})(?:(?:T|,? +)(?<clock>{_CLOCK})"
    r" ?(?<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
)
_SPAN = (
    r"^(?:(?<d>-?\d+) days?,? \+?)?(?<h>\d+):(?<m>[0-5]\d):(?<s>[0-5]\d(?:\.\d+)?)$"
    r"|^(?<minus>-)?P(?:(?<D>\d+)D)?(?:T(?:(?<H>\d+)H)?(?:(?<M>\d+)M)?(?:(?<S>\d+(?:\.\d+)?)S)?)?$"
)

# What most cells of a column must look like for it to be taken as of that kind.
DATE_SHAPE = rf"^(?:{_DAY})(?:[T, ]+{_CLOCK}.{{0,7}})?$"
DOUBTFUL_SHAPE = rf"^{_NAME}[-/. ']*\d\d?$|^\d\d?[-/. ]?{_NAME}$"
TIME_SHAPE = r"^(?:[01]?\d|2[0-3]):[0-5]\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?$"
DURATION_SHAPE = r"^-?\d+ days?,? \+?\d+:\d\d:\d\d|^-?P(?:\d+D)?T[\d.HMS]+$"

# Shapes, once every separator is a dash, and the orders that each may be in.
_ORDERS = {
    r"^\d{8}$": ["%Y%m%d"],
    r"^\d{4}-": ["%Y-%m-%d"],
    r"^\d\d?-\d+-\d{4}$": ["%d-%m-%Y", "%m-%d-%Y"],
    r"^\d\d?-\d+-\d\d$": ["%d-%m-%y", "%m-%d-%y", "%y-%m-%d"],
    r"^\d+-[A-Za-z]+-\d{4}$": ["%d-%B-%Y"],
    r"^\d+-[A-Za-z]+-\d\d$": ["%d-%B-%y"],
    r"^[A-Za-z]": ["%B-%d-%Y"],
}


class DateOrders:
    """Each column's order of day, month and year in one file, and its century. They hold."""

    def __init__(self, options: Options, earlier: Reading) -> None:
        self.given = options.date_format or earlier.date_format
        self._first_year, self.first_years = options.first_year, dict(earlier.first_years)
        # By column, the order that settles a doubt.
        self.orders = dict(earlier.date_orders)
        self._settled: dict[tuple[str, str], list[str]] = {}

    def _stated(self, cells: pl.Series) -> pl.Series:
        if self.given is None:
            return pl.Series(dtype=pl.Datetime("us")).clear(len(cells))
        try:
            read = cells.str.to_datetime(self.given, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                argument("date_format", self.given) + f" cannot be used: {error}"
            ) from None
        if not re.search("%[YF]", self.given):
            return read
        # Polars would take 31/01/24 for a day in the year 24, and 240131 for one in 2401.
        short = self.given.replace("%F", "%Y-%m-%d").replace("%Y", "%y")
        is_short = cells.str.to_datetime(short, time_unit="us", strict=False).is_not_null()
        year = pl.lit(read.dt.to_string("%Y"))
        is_spelt = pl.select(pl.lit(cells).str.contains(year, literal=True)).to_series()
        return read.zip_with(is_spelt & ~is_short, read.clear(len(read)))

    def look_like(self, cells: pl.Series) -> pl.Series:
        return self._stated(cells).is_not_null() | _respelled(cells).str.contains(DATE_SHAPE)

    def parse(self, cells: pl.Series, name: str) -> pl.Series:
        """Dates if no cell has a time of day. Moments with an offset become UTC."""
        parts = _respelled(cells).str.extract_groups(_MOMENT).struct.unnest()
        # A pattern for days also says how to read them before a time.
        days, stated = self._stated(parts["day"]).dt.date(), self._stated(cells)
        if re.search(r"%[-_0]?[yDx]", self.given or ""):
            days, stated = (self._in_century(each, cells, name) for each in (days, stated))
        if stated.count():
            return stated if (stated.dt.truncate("1d") != stated).any() else stated.dt.date()
        if not days.count():
            days = self._days(parts["day"].alias(cells.name), name)
        if not parts["clock"].count():
            return days
        clock = parse_times(parts["clock"].fill_null("0:00"))
        moments = days.cast(pl.Datetime("us")) + clock.cast(pl.Duration("us"))
        if parts["zone"].count():
            moments = (moments - _offsets(parts["zone"])).dt.replace_time_zone("UTC")
        return moments

    def _days(self, written: pl.Series, name: str) -> pl.Series:
        dashed = written.str.replace_all(r"[-/., ]+", "-")
        days = pl.Series(dtype=pl.Date).clear(len(written))
        for shape, orders in _ORDERS.items():
            if (fits := dashed.str.contains(shape).fill_null(False)).any():
                order, *alike = self._settled.get((name, shape)) or _choose(
                    dashed.filter(fits), written.filter(fits), orders, self.orders.get(name, "")
                )
                # Days such as 01/01/2024 read alike in each order, and show nothing of later ones.
                if not alike:
                    self._settled[name, shape] = [order]
                    self.orders |= {name: order} if len(orders) > 1 else {}
                read = dashed.set(~fits, None).str.to_date(order, strict=False)
                read = self._in_century(read, written, name) if "%y" in order else read
                days = read.zip_with(fits, days)
        return days

    def _in_century(self, dates: pl.Series, written: pl.Series, name: str) -> pl.Series:
        """Dates that were read from two-digit years, in the century that the caller gave."""
        first, years = self._first_year, dates.dt.year()
        if isinstance(first, Mapping):
            first = next((first[each] for each in first if folded(each) == folded(name)), None)
        if years.count() and (first := first or self.first_years.get(name)):
            self.first_years[name] = int(first)
            shifts = first + (years - first) % 100 - years
            return dates.dt.offset_by(shifts.cast(pl.String) + "y")
        # Spreadsheets put a year from 30 to 69 in the last century, and others in this one.
        if len(doubtful := written.filter(years >= 2030)):
            raise InputError(
                f"column {written.name} holds {doubtful[0]!r}, and nothing shows its century; pass "
                + argument("first_year", {name: 1930})
                + " for years from 1930 to 2029, or "
                + argument("first_year", {name: 2000})
                + " for those from 2000"
            )
        return dates


def moments_among(texts: Iterable[str], options: Options) -> pl.Series:
    """Those that are dates, each read by itself. One with an offset is in UTC."""
    found = pl.Series(dtype=pl.Datetime("us"))
    for text in texts:
        with suppress(InputError):
            read = DateOrders(options, Reading()).parse(pl.Series([text]), "")
            found.append(read.cast(found.dtype).drop_nulls())
    return found


def _respelled(cells: pl.Series) -> pl.Series:
    for spelling, usual in _RESPELLINGS.items():
        cells = cells.str.replace(spelling, usual)
    return cells


def _choose(dashed: pl.Series, written: pl.Series, orders: list[str], usual: str) -> list[str]:
    """The orders that these days may be in. All of them give the same dates."""
    if not written[0].count("-"):
        orders = orders[:2]  # A two-digit year comes first only between dashes.
    readings = {order: dashed.str.to_date(order, strict=False) for order in orders}
    most = max(reading.count() for reading in readings.values())
    best, *rivals = fitting = [order for order in orders if readings[order].count() == most]
    for rival in rivals:
        if len(differing := written.filter(readings[rival].ne_missing(readings[best]))):
            if as_usual := [order for order in fitting if order[:2] == usual[:2]]:
                return as_usual[:1]
            mark = differing[0].lstrip("0123456789")[0]
            first, second = (order.replace("-", mark) for order in (best, rival))
            raise InputError(
                f"column {written.name} holds {differing[0]!r}, and nothing shows which part "
                "is the day; pass "
                + argument("date_format", first)
                + " or "
                + argument("date_format", second)
            )
    return fitting


def _offsets(zones: pl.Series) -> pl.Series:
    digits = zones.str.replace(r"Z|UTC", "+00").str.replace(":", "").str.pad_end(5, "0")
    hhmm = digits.cast(pl.Int64, strict=False)
    minutes = hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100)
    return (minutes * 60_000_000).cast(pl.Duration("us"))


def parse_times(cells: pl.Series) -> pl.Series:
    full = cells.str.replace(r"^(\d+:\d\d)( ?[AaPp][Mm])?$", "${1}:00${2}").str.replace(" ", "")
    times = full.str.to_time("%H:%M:%S%.f", strict=False)
    if times.null_count() == cells.null_count():
        return times
    return times.fill_null(full.str.to_time("%I:%M:%S%.f%p", strict=False))


def parse_durations(cells: pl.Series) -> pl.Series:
    """`36:00:00`, `1 days 12:00:00` or `P1DT12H`."""
    parts = cells.str.extract_groups(_SPAN).struct.unnest()
    amounts = [
        pl.coalesce(unit, unit.upper()).cast(pl.Float64, strict=False) * (seconds * 1e6)
        for unit, seconds in {"d": 86_400, "h": 3_600, "m": 60, "s": 1}.items()
    ]
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    total = pl.when(pl.coalesce(amounts).is_not_null()).then(sign * pl.sum_horizontal(amounts))
    micros = total.round().cast(pl.Int64, strict=False)
    return parts.select(micros.cast(pl.Duration("us"))).to_series()
