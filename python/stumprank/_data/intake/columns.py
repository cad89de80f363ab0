"""Columns that are no features: ids, dates, and copies of the label, the weights or the groups."""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from stumprank import _core
from stumprank._data.amounts import cells_of
from stumprank._data.intake.look import Column, Look
from stumprank._data.sparse import dense
from stumprank._data.training import Training

ID = "it is an id or a row number"
DATE = "it is a calendar date, and later rows lie beyond it; an age or a duration would serve"
LABEL = "it is the label under another name"
WEIGHTS = "it is a copy of the weights"
GROUPS = "it names the rows that belong together"
QUERIES = "it names the queries"
EMPTY = "it is empty"

# With no more values than this, a column is no id.
FEW = 20
_CALENDAR = ("date", "datetime", "instant")
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_TEXT = re.compile(
    rf"^\s*(?:(?:19|20)\d\d[-/][01]?\d(?:[-/][0-3]?\d)?|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d"
    rf"|(?:\d\d?[-/ ]?)?{_MONTH}[-/ ]?(?:\d\d?, )?(?:19|20)?\d\d|(?:19|20)\d\d-?Q[1-4]"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?)(?:[T :]\d\d?:\d\d.*)?\s*$"
)
_TIME_NAME = re.compile(r"(?i)date|time|epoch|(^|[\W_])(ts|dt|at|on)$")
_DOCUMENT_NAME = re.compile(r"(?i)doc(ument)?[ _]?(id|no)")
# Seconds since 1970, from 1990 to 2100.
_EPOCH = (6.3e8, 4.1e9)


def suspects(look: Look, sample: Training, *, has_queries: bool) -> dict[str, str]:
    """Each such column, and why. `sample` has more rows, on which a copy is confirmed."""
    found = {}
    for column in look.columns:
        if column.distinct == 1 and (own := sample.columns[column.at]).null_count() == len(own):
            found[column.name] = EMPTY
        elif look.rows.types[column.at] in _CALENDAR or _is_disguised_date(look, column):
            found[column.name] = DATE
        elif _is_id(look, column) or (has_queries and _DOCUMENT_NAME.fullmatch(column.name)):
            found[column.name] = ID
    for reason, column in _copies(look, sample):
        found[column.name] = reason
    return found


def row_numbers(look: Look) -> list[str]:
    """The ids that would make copies of a row look distinct."""
    unique = (each for each in look.columns if each.distinct == look.size)
    return [each.name for each in unique if _is_id(look, each)]


def _is_disguised_date(look: Look, column: Column) -> bool:
    """As text, as 20240131 or 202401, or as seconds or finer since 1970."""
    if column.distinct < 3:
        return False
    if column.is_text:
        some = look.some_texts(column)
        if 2 * sum(bool(_DATE_TEXT.match(each)) for each in some) <= len(some):
            return False
        texts = cells_of(look.values(column).unique()).drop_nulls()
        return bool(texts.str.contains(_DATE_TEXT.pattern).sum() >= 0.9 * len(texts))
    if column.whole is None or not column.is_number:
        return False
    low, high = column.whole
    for unit in (1, 100):
        if low >= 190001 * unit and high < 210100 * unit:
            values = np.unique(look.numbers(column))
            values = values[~np.isnan(values)]
            months, days = values // unit % 100, values % unit if unit > 1 else 1
            return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())
    is_epoch = any(_EPOCH[0] < low / 1e3**k and high / 1e3**k < _EPOCH[1] for k in range(4))
    return is_epoch and bool(_TIME_NAME.search(column.name))


def _is_id(look: Look, column: Column) -> bool:
    if column.distinct <= FEW:
        return False
    is_unique = column.distinct == look.size
    if column.is_text:
        # Whether its labels recur is settled once all rows are counted.
        return column.distinct >= 0.995 * look.size
    if column.whole is None or not column.is_number:
        return False
    if column.is_named_as_id and column.name not in look.rows.codes:
        return column.distinct >= look.size / 10
    if not is_unique or column.name in look.rows.codes:
        return False
    values, (low, high) = look.numbers(column), column.whole
    # Amounts this dense would have met, so these were handed out one by one.
    if look.size**2 / 2 / (high - low + 1) > -math.log(1e-4):
        return True
    # Amounts that all differ do not spread evenly.
    is_even = abs(2 * np.nanmedian(values) - low - high) <= (high - low) / 4
    steps = np.diff(values)
    return bool(is_even and ((steps > 0).all() or (steps < 0).all() or low >= 1e7))


def _copies(look: Look, sample: Training) -> Iterator[tuple[str, Column]]:
    """Of the label, the weights and the rest, as far as `sample` holds them."""
    columns = dict(zip(sample.names, sample.columns, strict=True))
    variety = look.all_codes.variety()

    def rivals(values: pl.Series) -> Iterator[tuple[Column, pl.Series]]:
        """The columns that group the looked-at rows just as `values` does."""
        own = _core.intake.Codes([_comparable(values)], 1)
        (wanted,) = own.variety()
        for each in look.columns:
            is_alike = variety[each.at] == wanted
            if is_alike and np.array_equal(look.all_codes.column(each.at), own.column(0)):
                yield each, columns[each.name]

    for column, values in rivals(look.rows.labels):
        if _recodes(values, sample.labels):
            yield LABEL, column
    given = [(look.rows.weights, sample.weights)]
    if "counts" in sample.others:
        given.append((look.rows.others["counts"].to_numpy(), sample.others["counts"].to_numpy()))
    for some, every in given:
        for column, values in rivals(pl.Series(some)) if every is not None else ():
            if every is not None and column.is_number and np.ptp(every) > 0:
                ratios = values.cast(pl.Float64).to_numpy() / every
                if ratios[0] > 0 and np.allclose(ratios, ratios[0], rtol=1e-6, atol=0):
                    yield WEIGHTS, column
    if (groups := look.rows.others.get("validation_group")) is not None:
        for column, _ in rivals(groups):
            own = look.rows.columns[column.at]
            is_equal = own.dtype == groups.dtype and own.equals(groups)
            if column.distinct > 1 and (is_equal or names_groups(look, column)):
                yield GROUPS, column
    if (queries := sample.query_numbers()) is not None:
        for column in look.columns:
            if column.name == "qid" or (column.is_named_as_id and column.distinct > 1):
                codes = _core.intake.Codes([columns[column.name]], 1).column(0)
                if np.array_equal(codes, queries):
                    yield QUERIES, column


def names_groups(look: Look, column: Column) -> bool:
    """Whether a column with a value for each group is their id, and not an amount that stays."""
    if column.distinct <= FEW or column.is_text or column.is_named_as_id:
        return column.distinct > FEW
    if column.whole is None or not column.is_number:
        return False
    low, high = column.whole
    return high - low < 2 * column.distinct / look.share or (low >= 1e7 and high < 10 * low)


def _comparable(values: pl.Series) -> pl.Series:
    values = values.alias("")
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return values.cast(pl.Float64)
    return values.rank("dense").cast(pl.Float64)


def _recodes(values: pl.Series, labels: pl.Series) -> bool:
    """Whether the two name the same things one to one, which chance would not bring about.

    A feature that only separates the classes has more values than they do.
    """
    pairs = pl.DataFrame({"value": dense(values), "label": labels}).group_by("value", "label").len()
    if not 1 < pairs.height == pairs["value"].n_unique() == pairs["label"].n_unique():
        return False
    arrangements = math.lgamma(len(labels) + 1) - sum(math.lgamma(n + 1) for n in pairs["len"])
    if arrangements < math.log(1e6):
        return False
    if pairs.height <= FEW:
        return True
    # Any two columns of distinct numbers pair off, so real labels must also keep their order.
    ordered = pairs.sort("label")["value"]
    return ordered.dtype.is_numeric() and (
        ordered.is_sorted() or ordered.is_sorted(descending=True)
    )
