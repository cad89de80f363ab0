"""Each file format as a run of batches whose cells are not yet interpreted."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from stumprank._errors import InputError
from stumprank.io._delimited import Delimited
from stumprank.io._excel import read_sheet
from stumprank.io._layout import body_rows, require_width
from stumprank.io._options import Options
from stumprank.io._source import Source

_BATCH_CELLS = 2_000_000
_SIGNATURES = {
    "parquet": rb"PAR1\x15",
    "ipc": rb"ARROW1\0|\xff{4}",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "jsonl": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
}


@dataclass(frozen=True)
class Cells:
    """A table as it is stored.

    Attributes:
        batches: One frame or more, with the same columns.
        typed: Whether the format keeps types, so that text in it is meant as text.
        usual_decimal: The decimal mark that the format itself implies, if any.
    """

    batches: Iterator[pl.DataFrame]
    typed: bool = False
    usual_decimal: str | None = "."


def format_of(source: Source) -> str:
    """The format that the first bytes announce: a pipe has no extension, and files' often lie."""
    suffixes = source.path.suffixes[-2 if source.gzipped else -1 :]
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in suffixes}:
        return "jsonl"
    start = source.start(64)
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), "csv")


def read_cells(source: Source, options: Options) -> Cells:
    match options.format or format_of(source):
        case "csv":
            table = Delimited(source, options)
            usual = "." if table.separator == "," else None
            return Cells(body_rows(table.batches(), options), usual_decimal=usual)
        case "excel":
            return Cells(body_rows([read_sheet(source, options)], options))
        case "jsonl":
            name = "JSON Lines (an object a line, with no NaN, comment or trailing comma)"
            return Cells(_collect(lambda: _scan_json(source, options), name))
        case "parquet":
            path = source.plain()
            return Cells(_collect(lambda: pl.scan_parquet(path, glob=False), "Parquet"), typed=True)
        case _:
            return Cells(_collect(lambda: _scan_arrow(source), "Arrow IPC"), typed=True)


def _scan_json(source: Source, options: Options) -> pl.LazyFrame:
    text = source.recoded(source.encoding(options.encoding))
    if text.start(64).lstrip().startswith(b"["):
        return pl.read_json(text.path, infer_schema_length=None).lazy()
    return pl.scan_ndjson(text.path, infer_schema_length=None)


def _scan_arrow(source: Source) -> pl.LazyFrame:
    if source.start(6) == b"ARROW1":
        return pl.scan_ipc(source.plain(), glob=False)
    return pl.read_ipc_stream(source.plain()).lazy()


def _collect(scan: Callable[[], pl.LazyFrame], name: str) -> Iterator[pl.DataFrame]:
    try:
        # pandas saves its row numbers under this name.
        frame = scan().drop("__index_level_0__", strict=False)
        schema = frame.collect_schema()
        require_width(len(schema))
        empty = True
        for batch in frame.collect_batches(chunk_size=_BATCH_CELLS // max(len(schema), 10)):
            empty = False
            yield batch
        if empty:
            yield pl.DataFrame(schema=schema)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"it cannot be read as {name}: {cause}") from None
