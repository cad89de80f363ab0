"""The rows that `stumprank fit` learns from: in memory, or as Parquet files to stream."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from stumprank._base.errors import InputError
from stumprank._cli.inputs import Reader, aligned
from stumprank._data import frames
from stumprank._data.lazy import from_batches
from stumprank.io._batches import Request, places
from stumprank.io._formats import parquet_batches
from stumprank.io._layout import is_unnamed, match_names
from stumprank.io._options import Options
from stumprank.io._source import opened, scratch_file

# Parquet files that are larger than this in all are streamed even with no memory limit.
_LARGE_BYTES = 2**28


def are_plain_parquet(paths: Sequence[str], reader: Reader) -> bool:
    """Whether Polars or a cluster can read these files as they are."""
    if reader.types or reader.options not in (Options(), Options(format="parquet")):
        return False
    return all(Path(path).is_file() and _start(path) == b"PAR1" for path in paths)


def _start(path: str) -> bytes:
    with Path(path).open("rb") as stream:
        return stream.read(4)


def read_rows(
    paths: Sequence[str], reader: Reader, request: Request, *, stream: bool, cleanup: ExitStack
) -> pl.DataFrame | pl.LazyFrame:
    """With `stream`, files in other formats pass through temporary Parquet files."""
    # A model may bring the null values of its training file.
    plain = are_plain_parquet(paths, reader) and not request.reading.null_values
    if plain and (stream or sum(Path(path).stat().st_size for path in paths) > _LARGE_BYTES):
        return _scanned(paths, request)
    if not stream:
        return _without_margins(reader.frame(paths, request))
    stem, parts, first = scratch_file(cleanup), [], None
    for index, (batch, _) in enumerate(reader.batches(paths, request)):
        first = batch.clear() if first is None else first
        aligned([first, batch])[1].write_parquet(path := f"{stem}{index}", compression="lz4")
        parts.append(pl.scan_parquet(path, glob=False))
    return _without_margins(pl.concat(parts, how="vertical_relaxed"))


def _without_margins(frame: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame | pl.LazyFrame:
    """A column with no name and no value is a spreadsheet's margin, and needs no word."""
    blank = [
        name for name, t in frame.collect_schema().items() if t == pl.Null and is_unnamed(name)
    ]
    return frame.drop(blank)


def _stored(path: str, named: Collection[str]) -> pl.DataFrame:
    """A Parquet file's columns, with no rows."""
    with opened(path) as file:
        return next(parquet_batches(file, named))


def stored_names(path: str, names: Sequence[str]) -> dict[str, str]:
    # Any word about an index has been said.
    with warnings.catch_warnings(action="ignore"):
        return match_names(names, _stored(path, names).columns)


def _scanned(paths: Sequence[str], request: Request) -> pl.LazyFrame:
    """Through Arrow, since Polars' own scan of a damaged file can abort the process."""
    empty = _stored(paths[0], [*request.types, *request.drop])
    stored = places(empty.columns, request)
    schema = pl.Schema({name: empty.schema[column] for name, column in stored.items()})

    def read(names: list[str]) -> Iterator[pl.DataFrame]:
        wanted = {name: stored[name] for name in names}
        for path in paths:
            with opened(path) as file:
                for batch in parquet_batches(file, wanted.values(), only=True):
                    frames.positions(batch.columns, list(wanted.values()))
                    rows = pl.DataFrame({name: batch[column] for name, column in wanted.items()})
                    if odd := [name for name, t in rows.schema.items() if t != schema[name]]:
                        raise InputError(f"column {odd[0]!r} has another type than in {paths[0]}")
                    yield rows

    return from_batches(read, schema)
