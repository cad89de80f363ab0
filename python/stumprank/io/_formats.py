"""Each file format as a run of batches whose cells are not yet interpreted."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl

from stumprank._base.errors import InputError, warn
from stumprank._data import foreign
from stumprank._data.frames import require_width
from stumprank._data.periods import with_period_starts
from stumprank.io._delimited import Delimited
from stumprank.io._excel import read_sheet
from stumprank.io._layout import folded
from stumprank.io._letor import parse_letor, with_queries
from stumprank.io._options import FORMATS, Options
from stumprank.io._source import LocalFile
from stumprank.io._statistical import read_statistical

_BATCH_CELLS = 2_000_000
# The first bytes of the formats that are read, and then of those that are only named.
_SIGNATURES = {
    "parquet": rb"PAR1\x15",
    "ipc": rb"ARROW1\0|\xff{4}",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "sas": rb"\0{12}\xc2\xea\x81\x60",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "jsonl": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "letor": rb"(\xef\xbb\xbf)?(\s|#[^\r\n]*+)*+[-+\d.]+[ \t]+(qid:|\d+:\S+[ \t]+\d+:\S+\s)",
    "Weka's ARFF": rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s",
    "SAS transport": rb"HEADER RECORD\*|\*\*COMPRESSED\*\*",
    "SPSS": rb"\$FL[23]",
    "R": rb"RD[XA][23]\n|X\n\0\0\0",
    "HDF5, MATLAB or NumPy": rb"\x89HDF|MATLAB \d|\x93NUMPY",
    "pickle": rb"\x80[\x02-\x05]",
    "SQLite, DuckDB or Access": rb"SQLite format|(?s:.{8})DUCK\0?@|\0\x01\0\0Standard",
    "ORC or Avro": rb"ORC(?s:.{0,8})[\0-\x08]|Obj\x01",
    "PDF": rb"%PDF-",
    "HTML or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b",
    "bzip2, xz or zstd": rb"BZh\d1AY|\xfd7zXZ|\(\xb5/\xfd",
    "7z, RAR or tar": rb"7z\xbc|Rar!\x1a|(?s:.{257})ustar[\0 ][0 ]",
}


class StoredTable(NamedTuple):
    """A table as it is stored."""

    # One frame or more, with the same columns.
    batches: Iterator[pl.DataFrame]
    # Whether the format keeps types, so that text in it is meant as text.
    typed: bool = False
    # Whether a feature `fN` that the file never mentions is zero.
    sparse: bool = False
    # The marks in 1.234 and 1,234 that the format implies to be as in English.
    english: str = "."
    # Whether "" is a label, and not a missing value.
    blank_is_label: bool = False
    # For a column of text, those of its cells that the file holds as numbers.
    numbers: Mapping[str, list[str]] = {}
    # Whether it may hold such cells, with no telling which.
    hides_numbers: bool = False


def format_of(source: LocalFile) -> str:
    """The format that the first bytes announce: a pipe has no extension, and files' often lie."""
    suffixes = source.path.suffixes[-2 if source.gzipped else -1 :]
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in suffixes}:
        return "jsonl"
    start = source.start(2**16)
    found = next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), "csv")
    if found not in FORMATS:
        raise InputError(
            f"its format, {found}, is not read; unpack it, or save it as CSV or Parquet"
        )
    return found


def read_cells(
    source: LocalFile, options: Options, named: dict[str, str | None], *, whole: bool
) -> StoredTable:
    """`named` has the columns that the caller names, with their types if it states them."""
    match kind := options.format or format_of(source):
        case "csv":
            table = Delimited(source, options)
            text = {folded(name) for name in named if named[name] not in (None, "number")}
            is_usual = options.decimal != "," and not (options.date_format or options.null_values)
            quick = table.at_once(text) if whole and is_usual else None
            batches = table.batches() if quick is None else iter([quick])
            return StoredTable(
                batches, False, False, ".," * (table.separator == ","), table.blank_is_label
            )
        case "excel":
            frame, numbers = read_sheet(source, options)
            return StoredTable(iter([frame]), numbers=numbers)
        case "jsonl":
            return StoredTable(
                _json_batches(source, options), blank_is_label=True, hides_numbers=True
            )
        case "letor":
            frame = with_queries(parse_letor(source, options.encoding, None), source.path, None)
            return StoredTable(iter([frame]), typed=True, sparse=True)
        case "sas" | "stata":
            with _read_as("SAS" if kind == "sas" else "Stata"):
                frame = read_statistical(source, kind, options.encoding, named)
            return StoredTable(iter([frame]), typed=True)
        case "parquet":
            return StoredTable(parquet_batches(source, named), typed=True)
        case _:
            return StoredTable(_ipc_batches(source, named), typed=True)


@contextmanager
def _read_as(name: str) -> Iterator[None]:
    """On a damaged file, the libraries raise errors of every kind."""
    try:
        yield
    except (InputError, ImportError, Warning):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"it cannot be read as {name}: {cause}") from None


def _batch_rows(columns: int) -> int:
    require_width(columns)
    return max(_BATCH_CELLS // max(columns, 10), 1000)


def _json_batches(source: LocalFile, options: Options) -> Iterator[pl.DataFrame]:
    with source.text(options.encoding) as stream:
        text = source.holding(iter(lambda: stream.read(2**20), ""))
    if not (start := text.start(4096).lstrip()):
        raise InputError("it is empty")
    with _read_as("JSON Lines (an object a line, with no NaN, comment or trailing comma)"):
        if start.startswith(b"["):
            yield pl.read_json(text.path, infer_schema_length=None)
        else:
            yield from _from_polars(pl.scan_ndjson(text.path, infer_schema_length=None))


def _from_polars(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    schema = frame.collect_schema()
    yield pl.DataFrame(schema=schema)
    yield from frame.collect_batches(chunk_size=_batch_rows(len(schema)))


# Arrow reads these two because it checks what it reads; a damaged file can make Polars abort.
def parquet_batches(
    source: LocalFile, named: Collection[str], *, only: bool = False
) -> Iterator[pl.DataFrame]:
    """With `only`, no column is read but those `named`."""
    from pyarrow import ArrowNotImplementedError, parquet

    path = source.plain()
    with _read_as("Parquet"):
        try:
            file = parquet.ParquetFile(path, page_checksum_verification=True, pre_buffer=False)
        except ArrowNotImplementedError:
            # Such as Int128, a type that only Polars writes.
            yield from _from_polars(pl.scan_parquet(path, glob=False))
            return
        with file:
            schema, names = file.schema_arrow, list(named) if only else None
            batches = file.iter_batches(_batch_rows(len(schema)), columns=names)
            yield from _from_arrow(schema.remove_metadata() if only else schema, batches, named)


def _ipc_batches(source: LocalFile, named: Collection[str]) -> Iterator[pl.DataFrame]:
    import pyarrow as pa

    with pa.OSFile(str(source.plain())) as file, _read_as("Arrow IPC"):
        if source.start(6) == b"ARROW1":
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = pa.ipc.open_stream(file)
        require_width(len(reader.schema))
        yield from _from_arrow(reader.schema, batches, named)


def _from_arrow(
    schema: Any, batches: Iterable[Any], named: Collection[str]
) -> Iterator[pl.DataFrame]:
    asked = set(map(folded, named))
    index = foreign.index_columns(schema.names, foreign.pandas_note(schema))
    index = [name for name in index if folded(name) not in asked]
    if shown := [name for name in index if not foreign.is_nameless_index(name)]:
        warn(
            f"column {shown[0]!r} is left out, as it is the file's index; state its type to keep it"
        )
    yield pl.DataFrame(with_period_starts(schema.empty_table().drop_columns(index)))
    for batch in batches:
        batch.validate(full=True)
        kept = batch.select([at for at, name in enumerate(batch.schema.names) if name not in index])
        yield pl.DataFrame(with_period_starts(kept))
