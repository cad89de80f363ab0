"""Training data as batches, so that a LazyFrame is never held whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stumprank import _core, _frames, _vectors
from stumprank._errors import InputError
from stumprank._estimators._training import Training, feature_names, read_batch, require_rows
from stumprank._vectors import Floats

_BATCH_CELLS = 1 << 23
_SAMPLE_CELLS = 1 << 25
# Scattered queries are gathered in several reads, each keeping about this many cells.
_REGROUP_CELLS = 1 << 25
_ROLES = ("the labels", "the weights", "the query ids")


@dataclass(frozen=True)
class Survey:
    """What must be known of all rows before any is binned."""

    # Rows from all over the data, for choosing edges and categories.
    sample: Training
    # Labels among which are the lowest, the highest and, if there is one, a third.
    labels: pl.Series
    rows: int
    has_queries: bool

    @classmethod
    def of(cls, training: Training) -> "Survey":
        return cls(training, training.labels, training.rows, training.offsets is not None)

    def grades(self) -> Floats:
        return replace(self.sample, labels=self.labels).grades()


class Stream:
    """A LazyFrame, with labels, weights and query ids given as column names or as vectors."""

    def __init__(self, frame: pl.LazyFrame, y: Any, sample_weight: Any, qid: Any) -> None:
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        self._frame, self._columns = frame, frame.collect_schema().names()
        feature_names(self._columns, y, sample_weight, qid)
        # A vector joins each batch as a column with a name of its own.
        self._vectors: dict[str, pl.Series] = {}
        names = [
            self._as_column(*given) for given in zip((y, sample_weight, qid), _ROLES, strict=True)
        ]
        self._label, self._weight, self._qid = names
        self._rows = 0
        self._queries_are_scattered = False

    def survey(self) -> Survey:
        """The first read. The sample has the rows that a fit in memory would take its edges from."""
        self._rows = self._count_rows()
        size = min(_core.tables.EDGE_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(self._columns), 1 << 14))
        wanted = _core.tables.sample_rows(self._rows, size).astype(np.int64)
        samples, labels, runs, start = [], [], [], 0
        for batch in self._read():
            inside = wanted[slice(*np.searchsorted(wanted, [start, start + batch.height]))]
            samples.append(_detached(batch[inside - start]))
            labels.append(_extremes(batch.get_column(self._label)))
            if self._qid is not None and not self._queries_are_scattered:
                runs.append(_detached(_runs(batch.get_column(self._qid)).to_frame()))
                self._queries_are_scattered = runs[-1].n_unique() < runs[-1].height
            start += batch.height
        if start == 0:
            require_rows(weighted=self._weight is not None)
        if runs and not self._queries_are_scattered:
            self._queries_are_scattered = bool(
                _runs(pl.concat(runs).to_series()).is_duplicated().any()
            )
        sample = pl.concat(samples)
        if self._qid is not None and self._qid not in (self._label, self._weight):
            sample.drop_in_place(self._qid)
        training = read_batch(sample, self._label, self._weight)
        return Survey(training, pl.concat(labels), start, self._qid is not None)

    def batches(self) -> Iterator[Training]:
        """The second read, with every query whole in one batch."""
        frames = self._read()
        if self._qid is not None:
            frames = (
                self._regrouped(self._qid)
                if self._queries_are_scattered
                else self._joined(self._qid)
            )
        for frame in frames:
            if frame.height:
                yield read_batch(frame, self._label, self._weight, self._qid)

    def _as_column(self, given: Any, role: str) -> Any:
        if given is None or isinstance(given, str):
            return given
        name = role
        while name in self._columns:
            name += "_"
        self._vectors[name] = _vectors.as_series(given, role).rename(name)
        return name

    def _count_rows(self) -> int:
        if self._weight in self._vectors:
            weights = self._vectors[self._weight]
            return int(np.count_nonzero(_vectors.real_values(weights, "the weights")))
        if self._weight is None or not self._frame.collect_schema()[self._weight].is_numeric():
            return int(self._frame.select(pl.len()).collect().item())
        weights_alone = _frames.select(self._frame, [self._weight])
        return int(weights_alone.filter(pl.first() != 0).select(pl.len()).collect().item())

    def _read(self) -> Iterator[pl.DataFrame]:
        """Checked batches, without the rows of zero weight."""
        start = 0
        for batch in self._frame.collect_batches(
            chunk_size=max(_BATCH_CELLS // len(self._columns), 1)
        ):
            vectors = [vector.slice(start, batch.height) for vector in self._vectors.values()]
            if any(len(vector) < batch.height for vector in vectors):
                start = self._frame.select(pl.len()).collect().item()
                break
            try:
                checked = self._checked(batch.hstack(vectors))
            except InputError as error:
                raise InputError(
                    f"counting from row {start}: {error}" if start else str(error)
                ) from None
            yield checked
            start += batch.height
        for name, vector in self._vectors.items():
            _vectors.require_length(vector.rename(""), start, name.rstrip("_"))

    def _checked(self, batch: pl.DataFrame) -> pl.DataFrame:
        if self._weight is not None:
            weights = _vectors.weight_values(batch.get_column(self._weight), batch.height)
            if weights is not None and not weights.all():
                batch = batch.filter(weights > 0)
        _vectors.require_complete(batch.get_column(self._label), "the labels")
        if self._qid is not None:
            _vectors.require_complete(batch.get_column(self._qid), "the query ids")
        return batch

    def _joined(self, qid: str) -> Iterator[pl.DataFrame]:
        """Holds each batch's last query back, since it may continue in the next."""
        held: pl.DataFrame | None = None
        for batch in filter(len, self._read()):
            batch = batch if held is None else pl.concat([held, batch])
            last = batch.get_column(qid).rle().struct.field("len")[-1]
            held = batch.tail(last)
            yield batch.head(batch.height - last)
        if held is not None:
            yield held

    def _regrouped(self, qid: str) -> Iterator[pl.DataFrame]:
        parts = math.ceil(self._rows * len(self._columns) / _REGROUP_CELLS)
        for part in range(parts):
            own = (
                b.filter(b.get_column(qid).cast(pl.String).hash() % parts == part)
                for b in self._read()
            )
            yield pl.concat([_detached(batch) for batch in own])


def _extremes(labels: pl.Series) -> pl.Series:
    distinct = labels.unique().sort()
    return pl.concat([distinct.head(2), distinct.tail(1)])


def _runs(ids: pl.Series) -> pl.Series:
    return ids.rle().struct.field("value")


def _detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy of the text, which would otherwise keep its whole batch's buffers alive."""
    columns = frame.get_columns()
    return pl.DataFrame(
        [column + "" if column.dtype == pl.String else column for column in columns]
    )
