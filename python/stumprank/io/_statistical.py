"""SAS and Stata files. ReadStat gives their live rows, and each column's format gives its type."""

import codecs
import re
from collections.abc import Mapping
from itertools import count
from typing import Any

import polars as pl

from stumprank._base.extras import needing
from stumprank._data import frames
from stumprank._data.types import DAY
from stumprank.io._excel import narrowed
from stumprank.io._layout import folded
from stumprank.io._source import LocalFile

# The library holds each cell of a chunk as a Python object.
_CHUNK_CELLS = 10_000_000
# Both programs count from 1960.
_DAYS_TO_1970 = 3653
# SAS has no leap day in 4000 or 8000. These are its numbers for the first of March in those years.
_AFTER_SKIPPED_DAYS = (745_154, 2_206_123)
# By the start of a format's name. The library's own lists lack MONYY, YYQ and others, and take
# DTDATE's seconds for days.
_SAS_FORMATS = {
    "datetime": r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|EURDFDT|(B|E|IS)8601(D[NTXZ]|LX)"
    r"|DT(DATE|MONYY|WKDATX|YEAR|YYQC)",
    "date": r"(DATE|DAY|DOWNAME|JUL(DAY|IAN)|MON(NAME|TH|YY)|NENGO|QTRR?|YEAR|YYMON|WORDDAT[EX])$"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?$|(YY)?WEEK([UVW]|DAY|DAT[EX])$"
    r"|NLDATE|EURDF|(B|E|IS)8601DA",
    "time": r"(TIME|TIMEAMPM|HHMM|HOUR|MMSS|TOD)$|NLTIM|(B|E|IS)8601(T[MXZ]|LZ)",
}
# The months in each of Stata's periods.
_STATA_MONTHS = {"m": 1, "q": 3, "h": 6}
_STORED = {"string": pl.String, "float": pl.Float32, "double": pl.Float64}


def read_statistical(
    source: LocalFile, kind: str, encoding: str | None, named: Mapping[str, str | None]
) -> pl.DataFrame:
    """`kind` is "sas" or "stata". `named` has the types that the caller states."""
    with needing("stats", "reading a SAS or Stata file"):
        import pyreadstat

    reader = pyreadstat.read_sas7bdat if kind == "sas" else pyreadstat.read_dta
    path, codec = source.plain(), encoding and codecs.lookup(encoding).name

    def read(**more: Any) -> Any:
        return reader(
            path, encoding=codec, output_format="dict", disable_datetime_conversion=True, **more
        )

    about = read(metadataonly=True)[1]
    frames.require_width(about.number_columns)
    schema = {name: _STORED.get(t, pl.Int64) for name, t in about.readstat_variable_types.items()}
    chunks, size = list[pl.DataFrame](), max(_CHUNK_CELLS // max(len(schema), 1), 1)
    for start in count(0, size):
        chunks.append(pl.DataFrame(read(row_offset=start, row_limit=size)[0], schema))
        if chunks[-1].height < size:
            break
    stated = {folded(name): named[name] for name in named}

    def typed(column: pl.Series) -> pl.Series:
        name, cells = column.name, column.alias("")
        form, wanted = about.original_variable_types[name] or "", stated.get(folded(name))
        if cells.dtype == pl.String:
            # Neither format has another way to say that text is missing.
            return cells.replace("", None).alias(name)
        labels = about.variable_value_labels.get(name)
        cells = narrowed(cells)
        if wanted == "number":
            return cells.alias(name)
        if labels and wanted in (None, "text"):
            return _labelled(cells, labels, as_text=wanted == "text").alias(name)
        cells = _from_sas(cells, form) if kind == "sas" else _from_stata(cells, form)
        if cells.dtype == pl.Duration and wanted != "duration" and _within_a_day(cells):
            cells = cells.dt.total_nanoseconds().cast(pl.Time)
        return cells.alias(name)

    return frames.join(map(typed, pl.concat(chunks)))


def _labelled(codes: pl.Series, labels: Mapping[Any, str], *, as_text: bool) -> pl.Series:
    """Labels replace codes where each code has its own, or where text is asked for."""
    present = codes.drop_nulls().unique().sort().to_list()
    names = [labels.get(code, str(code)) for code in present]
    if not as_text and (set(present) - set(labels) or len(set(names)) < len(names)):
        return codes
    dtype = pl.Enum(list(dict.fromkeys(names)))
    return codes.replace_strict(present, names, default=None, return_dtype=pl.String).cast(dtype)


def _from_sas(cells: pl.Series, form: str) -> pl.Series:
    name = re.sub(r"[\d.]*$", "", form.upper())
    kind = next((kind for kind, names in _SAS_FORMATS.items() if re.match(names, name)), None)
    if kind is None:
        return cells
    # TOD also shows the time of day of a datetime.
    if kind == "time" and not (name == "TOD" and (cells > 86_400).any()):
        return _span(cells, 1_000_000)
    days = cells if kind == "date" else cells / 86_400
    skipped = sum((days >= first).cast(pl.Int64) for first in _AFTER_SKIPPED_DAYS)
    if kind == "date":
        return _day(cells + skipped)
    return _moment(_span(cells + skipped * 86_400, 1_000_000))


def _from_stata(cells: pl.Series, form: str) -> pl.Series:
    """%tC counts leap seconds and %tb a firm's own calendar, so they stay numbers."""
    if not (found := re.match(r"%-?(?:t([cdwmqhy])|d)(.*)", form)):
        return cells
    unit, details = found[1] or "d", found[2]
    if unit == "d":
        return _day(cells)
    if unit == "c":
        span = _span(cells, 1000)
        is_clock = re.fullmatch(r"[Hh]{2}\W?MM(\W?SS)?(\.s+)?", details) and _within_a_day(span)
        return span if is_clock else _moment(span)
    whole = pl.lit(cells).cast(pl.Float64).floor().cast(pl.Int64)
    if unit == "w":
        # A year has 52 weeks, of which the last is longer.
        first = pl.date(1960 + whole // 52, 1, 1) + pl.duration(weeks=whole % 52)
    else:
        months = whole * 12 if unit == "y" else 1960 * 12 + whole * _STATA_MONTHS[unit]
        first = pl.date(months // 12, months % 12 + 1, 1)
    return pl.select(first).to_series()


def _day(days: pl.Series) -> pl.Series:
    return (days.cast(pl.Float64).floor() - _DAYS_TO_1970).cast(pl.Int32).cast(pl.Date)


def _span(units: pl.Series, microseconds: int) -> pl.Series:
    return (units.cast(pl.Float64) * microseconds).round().cast(pl.Int64).cast(pl.Duration("us"))


def _moment(since_1960: pl.Series) -> pl.Series:
    return (since_1960.to_physical() - _DAYS_TO_1970 * DAY).cast(pl.Datetime("us"))


def _within_a_day(spans: pl.Series) -> bool:
    return bool(spans.to_physical().is_between(0, DAY, closed="left").all())
