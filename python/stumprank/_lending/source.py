"""The rows that a monitor reads, in memory or in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._data import frames, vectors
from stumprank._data.intake.judged import groups_in
from stumprank._data.intake.sampling import Roles, Sampling
from stumprank._data.training import vector
from stumprank._lending.periods import Periods, period_values
from stumprank._lending.subject import Index, ScoredRows, Subject
from stumprank._spec.model import free_name

_MOST_PERIODS = 400
_BATCH_ROWS = 2**18


@dataclass(frozen=True)
class MonitoredRows:
    """The rows, with any vector or expression among the arguments under a name of its own."""

    frame: pl.DataFrame | pl.LazyFrame
    by: str | None
    label: str | None
    # Its groups are a column of whole numbers.
    roles: Roles
    grouping: str

    @classmethod
    def of(cls, subject: Subject, data: Any, given: dict[str, Any]) -> "MonitoredRows":
        """`given` has the caller's `by`, `label`, `weight`, `counts` and `validation_group`."""
        streams = isinstance(data, pl.LazyFrame) and all(
            isinstance(each, str | bool | pl.Expr | None) for each in given.values()
        )
        frame = whole = data if streams else subject.frame(data, *given.values())
        names: dict[str, Any] = dict(given)
        for role, each in given.items():
            if isinstance(each, str | bool | None):
                continue
            names[role] = name = free_name(role, frame.collect_schema().names())
            if role == "by" and not streams:
                each = period_values(frame, each)
            elif not isinstance(each, pl.Expr):
                noun = f"the {role.replace('_', ' ').removesuffix('s')}s"
                each = vectors.as_series(each, noun)
                vectors.require_length(each, frame.height, noun)
            frame = frame.with_columns(each.alias(name))
        by, label = names.pop("by"), names.pop("label")
        try:
            columns = frame.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"by cannot be evaluated: {error}") from error
        # A period that is one query has only its rows to go by.
        others = [each for each in columns if each != by]
        names["validation_group"] = subject.grouping(names["validation_group"], others)
        roles, name = Roles.of(subject.record, columns, **names), free_name("group", columns)
        if grouped := _with_groups(subject, whole, frame, label, roles, name):
            return cls(grouped[0], by, label, replace(roles, validation_group=name), grouped[1])
        if roles.validation_group is None:
            roles = roles.ungrouped(subject.record, columns)
        return cls(frame, by, label, replace(roles, validation_group=False), "")

    @property
    def columns(self) -> list[str]:
        return self.frame.collect_schema().names()

    def reading(self, inputs: Iterable[str]) -> "MonitoredRows":
        """With no columns but these and the arguments'."""
        roles = self.roles.weight, self.roles.counts, self.roles.validation_group
        used = [n for n in dict.fromkeys([*inputs, self.by, self.label, *roles]) if type(n) is str]
        lazy = frames.select(self.frame.lazy(), used)
        return replace(self, frame=lazy if isinstance(self.frame, pl.LazyFrame) else lazy.collect())

    def rows(self, subject: Subject, batch: pl.DataFrame) -> ScoredRows:
        sampling = Sampling.read(batch, None, replace(self.roles, validation_group=False))
        if self.roles.validation_group:
            ids = frames.column(batch, self.roles.validation_group)
            if (ids if sampling.masses is None else ids.filter(sampling.masses > 0)).has_nulls():
                raise InputError("the validation groups have null values; drop or fill those rows")
            sampling = replace(sampling, groups=ids.fill_null(0).to_numpy())
        return ScoredRows.of(subject, batch, sampling)

    def periods(self) -> Periods:
        if self.by is None:
            return Periods.whole()
        column = frames.select(self.frame.lazy(), [self.by]).select(key=pl.nth(0))
        if isinstance(column.collect_schema()["key"], pl.Datetime):
            column = column.select(pl.col("key").dt.date())
        distinct = column.unique().collect(engine="streaming").to_series()
        if distinct.is_empty():
            return Periods.whole()
        values = vectors.as_series(distinct.alias(self.by), "the periods")
        return Periods.of(values, _MOST_PERIODS, "1mo").without_gaps()

    def batches(self, periods: Periods) -> Iterator[tuple[pl.DataFrame, Index]]:
        frame = self.frame
        batches: Iterable[pl.DataFrame]
        if isinstance(frame, pl.LazyFrame):
            batches = frame.collect_batches(chunk_size=_BATCH_ROWS)
        else:
            batches = frame.iter_slices(_BATCH_ROWS)
        for batch in batches:
            if self.by is None or batch.is_empty():
                yield batch, np.zeros(batch.height, np.uint32)
            else:
                yield batch, periods.locate(period_values(batch, self.by))


def _with_groups(
    subject: Subject, whole: Any, frame: Any, label: str | None, roles: Roles, name: str
) -> tuple[Any, str] | None:
    """The frame with the groups' numbers under `name`, and what their rows share. None for none.

    `whole` is the caller's own table, and `frame` also has the arguments' columns.
    """
    if (given := roles.validation_group) is False:
        return None
    if isinstance(frame, pl.DataFrame):
        if given is not None:
            sampling = Sampling.read(frame, None, roles)
        elif frame.height and (found := groups_in(whole, vector(frame, label), subject.record)):
            sampling = Sampling.read(frame, None, replace(roles, validation_group=False))
            sampling = sampling.grouped(found.ids, found.text)
        else:
            return None
        if sampling.groups is None:
            return None
        return frame.with_columns(pl.Series(name, sampling.groups)), sampling.grouping
    columns = frame.collect_schema().names()
    if given is not None:
        own = pl.nth(frames.positions(columns, [given]))
        ids = pl.when(own.is_not_null()).then(own.hash())
        return frame.with_columns(ids.alias(name)), f"share their {given!r}"
    head = frame.head(_BATCH_ROWS).collect()
    width = len(whole.collect_schema())
    if head.is_empty() or not (
        found := groups_in(head.select(pl.nth(range(width))), vector(head, label), subject.record)
    ):
        return None
    key = pl.nth(frames.positions(columns, found.columns) or range(width))
    return _grouped_alike(frame, head, key, found.ids, name), found.text


def _grouped_alike(
    frame: pl.LazyFrame, head: pl.DataFrame, key: pl.Expr, ids: pl.Series, name: str
) -> pl.LazyFrame:
    """Rows are in one group if they agree in `key`, but for the exceptions that `ids` show.

    Those are the groups of the first rows, `head`. They part the rows of a common case, which agree
    only by chance, and join near copies.
    """
    hashed = pl.struct(key).hash()
    seen = head.select(key=hashed).with_columns(id=ids).unique(maintain_order=True)
    common = seen.filter(pl.col("key").is_duplicated())["key"]
    near = seen.with_columns(first=pl.first("key").over("id"))
    near = near.filter(pl.col("key") != pl.col("first")).unique("key", keep="first")
    is_alone = hashed.is_in(common.implode()) | pl.all_horizontal(key.is_null())
    shared = pl.when(~is_alone).then(hashed.replace(near["key"], near["first"]))
    row = free_name("row", [*head.columns, name])
    numbered = frame.with_columns(shared.alias(name)).with_row_index(row)
    return numbered.with_columns(pl.col(name).fill_null(pl.col(row))).drop(row)
