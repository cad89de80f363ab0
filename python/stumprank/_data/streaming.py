"""Training data as batches, so that a LazyFrame is never held whole."""

import math
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._data import frames, vectors
from stumprank._data.lazy import batches_of, counting_from, reading, whole_runs
from stumprank._data.row_order import has_fixed_order, require_named
from stumprank._data.training import (
    OTHERS,
    Training,
    feature_names,
    given_others,
    read_batch,
    require_rows,
)
from stumprank._data.types import feature_type
from stumprank._data.vectors import Floats

T = TypeVar("T")

_BATCH_CELLS = 1 << 23
_SAMPLE_CELLS = 1 << 25
# Scattered queries are dealt into buckets of about this many cells.
_BUCKET_CELLS = 1 << 24
# Enough rows to find every pattern that one row in 2,500 has.
_GLANCED_ROWS, _GLANCED_CELLS, _FEWEST_GLANCED_ROWS = 1 << 15, 1 << 22, 1 << 12
GLANCED_RUN = 64
_ROLES = ("the labels", "the weights", "the query ids")


@dataclass(frozen=True)
class Glimpse:
    """What a survey keeps of a stretch of rows."""

    sample: Training
    glance: Training
    labels: pl.Series
    label_weights: Floats
    rows: int


@dataclass(frozen=True)
class Survey:
    """What must be known of all rows before any is binned."""

    # Rows from all over the data, for choosing edges and categories.
    sample: Training
    # Labels among which are the lowest, the highest and, if there is one, a third.
    labels: pl.Series
    # The weight that each of them stands for. With two classes, that is all the weight there is.
    label_weights: Floats | None
    rows: int
    has_queries: bool
    # The `glance`, unless it can be taken from the sample.
    glimpsed: Training | None = None

    @classmethod
    def of(cls, training: Training) -> "Survey":
        has_queries = training.offsets is not None
        return cls(training, training.labels, training.weights, training.rows, has_queries)

    @classmethod
    def joining(cls, glimpses: Sequence[Glimpse], *, has_queries: bool) -> "Survey":
        sample = Training.joining([glimpse.sample for glimpse in glimpses])
        labels = pl.concat(glimpse.labels for glimpse in glimpses)
        totals = np.concatenate([glimpse.label_weights for glimpse in glimpses])
        glance = Training.joining([glimpse.glance for glimpse in glimpses])
        rows = sum(glimpse.rows for glimpse in glimpses)
        return cls(sample, labels, totals, rows, has_queries, glance)

    @cached_property
    def glance(self) -> Training:
        """A few runs of rows: the same ones, whether the data is in memory or streamed."""
        if self.glimpsed is not None:
            return self.glimpsed
        rows = glanced_rows(self.sample.rows, len(self.sample.candidates) or 1)
        return self.sample if len(rows) == self.sample.rows else self.sample.take(rows)

    def grades(self) -> Floats:
        return replace(self.sample, labels=self.labels).grades()


def sampled_rows(rows: int, features: int) -> NDArray[np.int64]:
    """The rows that a fit in memory takes its edges from, or fewer if they are very wide."""
    size = min(_core.tables.EDGE_SAMPLE_ROWS, max(_SAMPLE_CELLS // features, 1 << 14))
    return _core.tables.sample_rows(rows, size).astype(np.int64)


def glanced_rows(rows: int, features: int, most: int = _GLANCED_ROWS) -> NDArray[np.int64]:
    """In runs, so that the rows of one case stay together where they are neighbours."""
    size = max(min(most, _GLANCED_CELLS // features), _FEWEST_GLANCED_ROWS)
    if rows <= size:
        return np.arange(rows)
    runs = _core.tables.sample_rows(rows // GLANCED_RUN, size // GLANCED_RUN).astype(np.int64)
    return (runs[:, None] * GLANCED_RUN + np.arange(GLANCED_RUN)).ravel()


def _within(wanted: NDArray[np.int64], start: int, rows: int) -> NDArray[np.int64]:
    """Those of the ascending `wanted` in a stretch of rows, counted from its start."""
    return wanted[slice(*np.searchsorted(wanted, [start, start + rows]))] - start


@contextmanager
def spilling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"rows cannot be kept in the temporary folder: {error}; free some space, set TMPDIR "
            "to a folder with room, or raise memory_limit"
        ) from error


class Stream:
    """A LazyFrame, with labels, weights and query ids given as column names or as vectors."""

    def __init__(
        self,
        frame: pl.LazyFrame,
        y: Any,
        sample_weight: Any,
        qid: Any,
        others: Mapping[str, Any] | None = None,
    ) -> None:
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        with reading("the data"):
            schema = frame.collect_schema()
        self._frame, self._columns = frame, schema.names()
        others = given_others(others, y)
        require_named(frame, y, sample_weight, qid, *others.values())
        self.features = feature_names(self._columns, y, sample_weight, qid, *others.values())
        for name in self.features:
            feature_type(name, schema[name])
        # A vector joins each batch as a column with a name of its own.
        self._vectors: dict[str, pl.Series] = {}
        given = zip((y, sample_weight, qid), _ROLES, strict=True)
        self._label, self._weight, self._qid = (self._as_column(*each) for each in given)
        self.others = {role: self._as_column(each, OTHERS[role]) for role, each in others.items()}
        self._factors = [n for n in (self._weight, self.others.get("counts")) if n is not None]
        self.has_weights, self.has_queries = bool(self._factors), qid is not None

    def survey(self) -> Survey:
        """The first read."""
        rows = self.count()
        glimpses = self.glimpses(0, rows) if rows else []
        if not glimpses:
            require_rows(weighted=self.has_weights)
        return Survey.joining(glimpses, has_queries=self.has_queries)

    def each_part(self, work: Callable[[Iterable[Training], int], T], start: int = 0) -> list[T]:
        """A further read, in which queries are not kept whole."""
        with closing(self._read()) as frames:
            return [work(map(self._without_queries, frames), start)]

    def count(self) -> int:
        """The rows of positive weight."""
        if len(self._factors) != 1:
            return sum(batch.height for batch in self._read()) if self._factors else self._height()
        rows = start = 0
        for weights in self._alone(self._factors[0]):
            with counting_from(start):
                rows += int(np.count_nonzero(vectors.real_values(weights, "the weights")))
            start += len(weights)
        return rows

    def glimpses(self, start: int, total: int) -> list[Glimpse]:
        """One for each batch. These rows come from `start` on, among `total` of positive weight."""
        found = []
        wanted = [choose(total, len(self.features)) for choose in (sampled_rows, glanced_rows)]
        for batch in self._read():
            sample, glance = (
                self._without_queries(detached(batch[_within(each, start, batch.height)]))
                for each in wanted
            )
            labels = vectors.as_series(batch.get_column(self._label), "the labels")
            factors = (batch.get_column(name).cast(pl.Float64).to_numpy() for name in self._factors)
            weights = math.prod(factors, start=np.ones(batch.height))
            found.append(Glimpse(sample, glance, *_extremes(labels, weights), batch.height))
            start += batch.height
        return found

    def _without_queries(self, rows: pl.DataFrame) -> Training:
        if self._qid not in (None, self._label, self._weight, *self.others.values()):
            rows = frames.join(column for column in rows if column.name != self._qid)
        return read_batch(rows, self._label, self._weight, None, self.others)

    def batches(self) -> Generator[Training, None, None]:
        """The second read, with every query whole in one batch."""
        frames: Iterator[pl.DataFrame] = self._read()
        if self._qid is not None:
            if has_fixed_order(self._frame) and _are_together(self._alone(self._qid)):
                frames = whole_runs(frames, self._qid)
            else:
                buckets = math.ceil(self._height() * len(self._columns) / _BUCKET_CELLS)
                frames = _regrouped(frames, self._qid, buckets)
        for frame in filter(len, frames):
            yield read_batch(frame, self._label, self._weight, self._qid, self.others)

    def _as_column(self, given: Any, role: str) -> Any:
        if given is None or isinstance(given, str):
            return given
        name = role
        while name in self._columns:
            name += "_"
        vector = vectors.as_series(given, role)
        vectors.require_length(vector, self._height(), role)
        self._vectors[name] = vector.rename(name)
        return name

    def _height(self) -> int:
        with reading("the data"):
            return int(self._frame.select(pl.len()).collect().item())

    def _alone(self, name: str) -> Iterable[pl.Series]:
        """One column in batches, which spares reading the others."""
        if name in self._vectors:
            return [self._vectors[name]]
        batches = batches_of(frames.select(self._frame, [name]), _BATCH_CELLS // 8)
        return (batch.to_series() for batch in batches)

    def _read(self) -> Generator[pl.DataFrame, None, None]:
        """Checked batches that have rows, all of positive weight."""
        start = 0
        for batch in batches_of(self._frame, _BATCH_CELLS // len(self._columns)):
            vectors = [vector.slice(start, batch.height) for vector in self._vectors.values()]
            with counting_from(start):
                checked = self._checked(batch.hstack(vectors))
            if checked.height:
                yield checked
            start += batch.height

    def _checked(self, batch: pl.DataFrame) -> pl.DataFrame:
        for factor in self._factors:
            weights = vectors.weight_values(batch.get_column(factor), batch.height)
            if weights is not None and not weights.all():
                batch = batch.filter(weights > 0)
        for name, role in ((self._label, "the labels"), (self._qid, "the query ids")):
            if name is not None:
                vectors.require_complete(vectors.as_series(batch.get_column(name), role), role)
        return batch


def _extremes(labels: pl.Series, weights: Floats) -> tuple[pl.Series, Floats]:
    """The lowest two labels and the highest, and the weight of each."""
    rows = labels.to_frame("label").with_columns(weight=weights)
    totals = rows.group_by("label").sum().sort("label")
    ends = detached(pl.concat([totals.head(2), totals.slice(2).tail(1)]))
    return ends["label"].alias(labels.name), ends["weight"].to_numpy()


def _runs(ids: pl.Series) -> pl.Series:
    # Only rows of zero weight may lack an id, and they are left out later.
    return ids.alias("id").drop_nulls().rle().struct.field("value")


def _are_together(batches: Iterable[pl.Series]) -> bool:
    """Whether each query's rows are next to each other."""
    runs = []
    for ids in batches:
        runs.append(detached(_runs(ids).to_frame()).to_series())
        if runs[-1].n_unique() < len(runs[-1]):
            return False
    return not (runs and _runs(pl.concat(runs)).is_duplicated().any())


def _regrouped(batches: Iterable[pl.DataFrame], qid: str, buckets: int) -> Iterator[pl.DataFrame]:
    """Deals whole queries into buckets, which wait in a file that has no name."""
    if buckets <= 1:
        if frames := list(batches):
            yield pl.concat(frames)
        return
    places: dict[int, list[tuple[int, int]]] = {}
    with ExitStack() as cleanup:
        with spilling():
            file = cleanup.enter_context(tempfile.TemporaryFile())
        # Closing tries again to write what did not fit, and would hide the first error.
        cleanup.callback(file.raw.close)
        for batch in batches:
            for bucket, rows in _dealt(batch, qid, buckets):
                content = rows.write_ipc_stream(None, compression="lz4").getvalue()
                places.setdefault(bucket, []).append((file.tell(), len(content)))
                with spilling():
                    file.write(content)
                    file.flush()
        for bucket in sorted(places):
            frames = []
            for start, size in places[bucket]:
                file.seek(start)
                frames.append(pl.read_ipc_stream(file.read(size)))
            yield pl.concat(frames)


def _dealt(batch: pl.DataFrame, qid: str, buckets: int) -> Iterator[tuple[int, pl.DataFrame]]:
    ids = batch.get_column(qid).alias("id")
    # A category's code, unlike its text, differs between processes.
    hashes = (ids if ids.dtype.is_numeric() else ids.cast(pl.String)).hash()
    members = (hashes % buckets).to_frame("bucket").with_row_index().group_by("bucket").agg("index")
    for bucket, rows in zip(members["bucket"], members["index"], strict=True):
        yield bucket, batch[rows]


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy of the text, which would otherwise keep its whole batch's buffers alive."""
    columns = frame.get_columns()
    return frames.join(column + "" if column.dtype == pl.String else column for column in columns)
