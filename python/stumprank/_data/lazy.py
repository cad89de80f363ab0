"""From a LazyFrame to batches, and back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from stumprank._base.errors import InputError
from stumprank._base.forks import require_polars_threads
from stumprank._base.messages import within
from stumprank._data import frames


@contextmanager
def reading(what: str) -> Iterator[None]:
    require_polars_threads("a LazyFrame")
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{what} cannot be read: {error}") from error


def counting_from(row: int) -> AbstractContextManager[None]:
    """Errors in the block number rows within a batch, so they say where that starts."""
    return within(f"the batch that starts at row {row}") if row else nullcontext()


def batches_of(frame: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    with reading("the data"):
        yield from frame.collect_batches(chunk_size=max(rows, 1))


def whole_runs(batches: Iterable[pl.DataFrame], key: str) -> Iterator[pl.DataFrame]:
    """Holds each batch's last run of equal keys back, since it may go on in the next."""
    held: pl.DataFrame | None = None
    for batch in filter(len, batches):
        batch = batch if held is None else pl.concat([held, batch])
        last = frames.column(batch, key).alias("key").rle().struct.field("len")[-1]
        held = batch.tail(last)
        if last < batch.height:
            yield batch.head(batch.height - last)
    if held is not None:
        yield held


def from_batches(
    read: Callable[[list[str]], Iterable[pl.DataFrame]], schema: pl.Schema
) -> pl.LazyFrame:
    """`read` gives the columns that a query needs, afresh for each query."""

    def batches(
        names: list[str] | None, test: pl.Expr | None, most: int | None, _: Any
    ) -> Iterator[pl.DataFrame]:
        # Rows are counted by a column, even if none is needed.
        for batch in read(schema.names() if names is None else names or schema.names()[:1]):
            if most is not None:
                batch, most = batch.head(most), max(most - batch.height, 0)
            yield batch if test is None else batch.filter(test)
            if most == 0:
                return

    return register_io_source(batches, schema=schema)
