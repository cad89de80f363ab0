"""Reading a table whole."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from stumprank.io._batches import Request, read_batches
from stumprank.io._options import Options
from stumprank.io._source import Readable


def read_table(
    source: Readable,
    *,
    types: Mapping[str, str] | None = None,
    model: Any = None,
    format: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    null_values: Sequence[str] = (),
    sheet: str | None = None,
) -> pl.DataFrame:
    """Read CSV, TSV, Excel, JSON Lines, Parquet or Arrow IPC, gzipped or not, as people save it.

    Every row decides a column's type. What is ambiguous raises an `InputError` that names the
    option to pass; each option replaces a guess.

    Args:
        source: A path, or a binary stream.
        types: `{column: type}`, where a type is `"number"`, `"boolean"`, `"date"`, `"datetime"`,
            `"duration"`, `"time"` or `"text"`. A header that differs from a name here only in
            case, spaces or underscores takes that name. Other columns are guessed.
        model: A `Model`, `Scorecard` or fitted estimator, whose features are added to `types` as
            they were in training.
        format: `"csv"` (with any separator), `"excel"`, `"jsonl"`, `"parquet"`, `"ipc"` or
            `"letor"`.
        separator: The character between fields.
        encoding: The text's encoding. UTF-8, UTF-16 and Windows-1252 are recognised.
        header: Whether the first row names the columns. Without one they are `column_1` and so on.
        skip_rows: The number of lines above the header. By default, titles are skipped.
        skip_footer: The number of rows to drop from the end, such as totals.
        decimal: The decimal mark, `"."` or `","`. The other one sets off thousands.
        date_format: A `strftime` pattern, such as `"%d/%m/%Y"`, for the columns that follow it.
        null_values: More spellings of a missing value, in any column.
        sheet: The name of a worksheet. By default, the first that holds a table.
    """
    options = Options(
        format=format,
        separator=separator,
        encoding=encoding,
        header=header,
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        decimal=decimal,
        date_format=date_format,
        null_values=[null_values] if isinstance(null_values, str) else list(map(str, null_values)),
        sheet=sheet,
    )
    request = Request(dict(types or {}))
    if model is not None:
        request = request.with_model(model)
    ((frame, _),) = read_batches(source, options, request, whole=True)
    return frame
