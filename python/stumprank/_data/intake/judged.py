"""The groups of a frame on which a fitted model is judged."""

from dataclasses import dataclass

import polars as pl

from stumprank._base.errors import InputError
from stumprank._data import frames
from stumprank._data.intake import columns
from stumprank._data.intake.groups import find_cases
from stumprank._data.intake.look import Look
from stumprank._data.intake.record import Record
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._data.types import FeatureType, feature_type, physical


@dataclass(frozen=True)
class JudgedGroups:
    # One for each row, with no nulls.
    ids: pl.Series
    # Ends the sentence "Rows count as one case if they ...".
    text: str
    # Those on which a group's rows agree, if any define it.
    columns: tuple[str, ...] = ()


def groups_in(
    frame: pl.DataFrame, labels: pl.Series | None, record: Record | None
) -> JudgedGroups | None:
    """By the columns that the fit used, or else as a fit would find them. A label may be null."""
    record = record or Record()
    if record.grouping in ("given", "id") and {*record.group_columns} & {*frame.columns}:
        (name,) = record.group_columns
        ids = frames.column(frame, name).alias("").rank("dense").cast(pl.Int64)
        # A row with no id stands alone.
        ids = ids.fill_null(-pl.int_range(len(ids), eager=True))
        return JudgedGroups(ids.alias(name), f"share their {name!r}", (name,))
    rows = _as_training(frame, labels, record)
    if record.has_queries or record.is_counted or not rows.columns:
        return None
    look = Look.of(Survey.of(rows).glance, rows.rows, None)
    reasons = columns.suspects(look, rows, has_queries=False)
    if (found := find_cases(look, rows, reasons, unused=reasons)) is None:
        return None
    defining = () if found.kind == "jitter" else found.columns
    return JudgedGroups(pl.Series(found.ids(rows.columns)), found.text, defining)


def _as_training(frame: pl.DataFrame, labels: pl.Series | None, record: Record) -> Training:
    """Of the columns that could be features."""
    roles = {record.label, record.sample_weight, None if labels is None else labels.name}
    own: list[pl.Series] = []
    types: list[FeatureType] = []
    for column in frame.get_columns():
        try:
            kind = feature_type(column.name, column.dtype)
        except InputError:
            continue
        if column.name not in roles:
            own.append(physical(column, kind))
            types.append(kind)
    known = (
        pl.Series(dtype=pl.Int8).extend_constant(None, frame.height) if labels is None else labels
    )
    known = known.fill_nan(None) if known.dtype.is_float() else known
    names = [column.name for column in own]
    return Training(own, types, known, None, None, named=True, candidates=names)
