"""Reading a table whole, or batch by batch."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._errors import InputError
from stumprank.io._formats import read_cells
from stumprank.io._layout import is_unnamed
from stumprank.io._names import match_names
from stumprank.io._options import Options
from stumprank.io._source import Readable, opened
from stumprank.io._typing import TYPES, Typist

if TYPE_CHECKING:
    from stumprank._model import Model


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
        format: `"csv"` (with any separator), `"excel"`, `"jsonl"`, `"parquet"` or `"ipc"`.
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
    trained = {} if model is None else types_of(model)
    return read_whole(source, options, {**trained, **(types or {})})


def model_in(holder: Any) -> "Model":
    """The `Model` that this is, or that a card or fitted estimator holds."""
    from stumprank._model import Model

    for found in (holder, *(getattr(holder, name, None) for name in ("model_", "_model"))):
        if isinstance(found, Model):
            return found
    raise InputError(f"model= takes a Model, a Scorecard or a fitted estimator, not {holder!r}")


def types_of(holder: Any) -> dict[str, str]:
    # Whether a moment has a time zone is for its text to say.
    features = model_in(holder)._features
    return {each.name: "datetime" if each.type == "instant" else each.type for each in features}


def read_whole(
    source: Readable,
    options: Options,
    types: Mapping[str, str | None],
    *,
    drop: Collection[str] = (),
    others: bool = True,
) -> pl.DataFrame:
    """The columns of `types` (None asks for a guess), and the `others` that are not dropped."""
    _check_types(types)
    with opened(source) as file:
        cells = read_cells(file, options)
        first = next(cells.batches)
        found = match_names([*types, *drop], first.columns)
        wanted = {column: name for name, column in found.items()}
        table = pl.concat([first, *cells.batches])
        typist = Typist(cells, options)
        typist.start(table)
        columns = {}
        for column in table:
            name = wanted.get(column.name, column.name)
            if name in types or (others and name not in drop and not _is_margin(column)):
                columns[name] = typist.typed(column, types.get(name))
        return pl.DataFrame(columns, height=table.height)


def read_batches(
    source: Readable, options: Options, types: Mapping[str, str], keep: Sequence[str] = ()
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """One batch or more: the columns of `types`, and those of `keep` as they are stored."""
    _check_types(types)
    with opened(source) as file:
        cells = read_cells(file, options)
        typist = Typist(cells, options)
        for batch in cells.batches:
            typist.start(batch)
            features = {
                name: typist.typed(batch[column], types[name])
                for name, column in match_names(types, batch.columns).items()
            }
            kept = {
                name: batch[column] for name, column in match_names(keep, batch.columns).items()
            }
            yield pl.DataFrame(features, height=batch.height), pl.DataFrame(kept)


def _check_types(types: Mapping[str, str | None]) -> None:
    for name, kind in types.items():
        if kind is not None and not (isinstance(kind, str) and kind in TYPES):
            raise InputError(f"the type of {name!r} must be one of {TYPES}, not {kind!r}")


def _is_margin(column: pl.Series) -> bool:
    """Whether this is the nameless, empty column that a trailing separator leaves."""
    return column.dtype == pl.String and not column.count() and is_unnamed(column.name)
