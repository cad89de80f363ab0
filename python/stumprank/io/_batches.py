"""The wanted columns of a table, typed: whole, or a batch at a time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._spec.model import spec_in
from stumprank._spec.reading import Reading
from stumprank.io._formats import read_cells
from stumprank.io._labels import KnownLabels
from stumprank.io._layout import folded, is_unnamed, match_names
from stumprank.io._options import Options
from stumprank.io._source import Readable, opened
from stumprank.io._typing import KINDS, TYPES, Typist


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
    first_year: int | Mapping[str, int] | None = None,
    null_values: Sequence[str] = (),
    sheet: str | None = None,
) -> pl.DataFrame:
    r"""Read CSV, Excel, JSON Lines, Parquet, Arrow IPC, SAS or Stata, plain, gzipped or zipped.

    Every row decides a column's type. What is ambiguous raises an `InputError` that names the
    option to pass; each option replaces a guess.

    Args:
        source: A path, or a binary stream.
        types: `{column: type}`, where a type is `"number"`, `"boolean"`, `"date"`, `"datetime"`,
            `"duration"`, `"time"` or `"text"`. A header that differs from a name here only in
            case, spaces or underscores takes that name. Other columns are guessed.
        model: A `Model`, `Scorecard` or fitted estimator, whose features are added to `types` as
            they were in training. If `stumprank fit` made it, it also knows its file's null values,
            date formats and decimal mark.
        format: `"csv"` (with any separator), `"excel"`, `"jsonl"`, `"parquet"`, `"ipc"`,
            `"sas"`, `"stata"` or `"letor"`.
        separator: The character between fields.
        encoding: The text's encoding. UTF-8, UTF-16 and Windows-1252 are recognised.
        header: Whether the first row names the columns. Without one they are `column_1` and so on.
            With True, a header that is one name short is R's, and the first fields name the rows.
        skip_rows: The number of lines above the header. By default, titles are skipped.
        skip_footer: The number of rows to drop from the end, such as totals.
        decimal: The decimal mark, `"."` or `","`. The other one sets off thousands.
        date_format: A `strftime` pattern, such as `"%d/%m/%Y"`, for the columns that follow it.
        first_year: The earliest year that two digits may stand for, or `{column: year}`. With
            1930, `39` is 1939 and `29` is 2029. Without it, years from `30` to `69` are refused.
        null_values: More spellings of a missing value, in any column.
        sheet: The name of a worksheet. It is needed if several hold a table.

    Notes:
        Excel is `.xlsx`, `.xlsb`, `.xls` or `.ods`. ARFF, SPSS and other known formats are refused
        by name. Input from a pipe or a zip, and text that is not UTF-8 or has a footer, passes
        through a temporary file.

        A title is a row that fills under half of the table's width. To keep a stored index, name it
        in `types`. A name that comes twice gets its position, as in `age_7`, and a warning. R's
        `write.table` is read, with a bare `NA` as missing; with `quote=FALSE` it may need
        `header=True`.

        Numbers may also be `1 234,5`, `12-`, `−12` or `1e+05`. Outside text, `NA`, `n/a`, `#N/A`,
        `NaN`, `null`, `None`, `missing`, `unknown`, `?`, `-`, `.` and a backslash with `N` are
        missing, as are a workbook's errors. A quoted empty text is a label, unless every name in
        the header is quoted too, since such programs write it for missing. Labels that differ only
        in case, or a few numbers among words, give a warning.

        Dates may also be `1/31/24`, `31 Jan 2024`, `2015-12` or `12/2015`; `Dec-15` needs
        `date_format="%b-%y"`. Booleans are `true` and `false` in any case, times are like `13:05`,
        and durations like `1 days 12:00:00` or `P1DT12H`. A stated boolean may be `yes`, `y`, `t`
        or `1`, and a stated date `20240131`.

        In SAS and Stata, `.`, `.a` and empty text are missing, and deleted rows are left out.
        Formats of dates and times give those types, or a duration beyond 24 hours; `%tC` and `%tb`
        stay numbers. Stata's value labels give text if every value has its own.

    Examples:
        >>> import io
        >>> import stumprank as sr
        >>> saved = io.BytesIO(b"town;income\nUlm;1.200,50\nBonn;n/a\n")
        >>> sr.io.read_table(saved).rows()
        [('Ulm', 1200.5), ('Bonn', None)]
    """
    null_values = [null_values] if isinstance(null_values, str) else list(map(str, null_values))
    given = locals()
    options = Options(**{each.name: given[each.name] for each in fields(Options)})
    request = Request(dict(types or {}))
    request = request if model is None else request.with_model(model)
    ((frame, _),) = read_batches(source, options, request, whole=True)
    return frame


@dataclass(frozen=True)
class Request:
    """Which columns to read."""

    # Columns that must be there, each with its type, or with None for a guess.
    types: Mapping[str, str | None]
    # Whether the remaining columns are read too, but for those in `drop`.
    others: bool = True
    drop: Sequence[str] = ()
    # Their type, or None for a guess. A stored type that cannot become it stays.
    rest: str | None = None
    # Columns that are read, with these types, only if the file has them.
    optional: Mapping[str, str | None] = field(default_factory=dict)
    # Columns to pass along as they are stored.
    keep: Sequence[str] = ()
    # The categories that text columns had in training, and how that file was written.
    known: Mapping[str, KnownLabels] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        for name, kind in self.types.items():
            if kind is not None and not (isinstance(kind, str) and kind in TYPES):
                raise InputError(f"the type of {name!r} must be one of {TYPES}, not {kind!r}")

    def with_model(self, holder: Any) -> "Request":
        """This request, plus a model's features as they were in training."""
        types, known, spec = dict(self.types), dict(self.known), spec_in(holder)
        for feature in spec.columns:
            # Whether a moment has a time zone is for its text to say.
            kind = "datetime" if feature.type == "instant" else feature.type
            types[feature.name] = types.get(feature.name) or kind
            if feature.type == "text" and feature.levels:
                known[feature.name] = KnownLabels(
                    feature, (spec.about.usual or {}).get(feature.name)
                )
        reading = spec.about.reading if self.reading == Reading() else self.reading
        return replace(self, types=types, known=known, reading=reading)

    def among(self, columns: Sequence[str]) -> "Request":
        """This request, with those of its optional columns that a file has."""
        present = set(map(folded, columns)).difference(map(folded, [*self.types, *self.drop]))
        found = {name: kind for name, kind in self.optional.items() if folded(name) in present}
        return replace(self, types={**self.types, **found}, optional={})

    def following(self, frame: pl.DataFrame, reading: Reading) -> "Request":
        """The request for rows that must line up with `frame`, which this one gave."""
        types = {name: self.types.get(name) or kind_of(t) for name, t in frame.schema.items()}
        return replace(self, types=types, others=False, drop=(), optional={}, reading=reading)


def kind_of(dtype: pl.DataType) -> str | None:
    """The entry of `TYPES` that a column of this type has, if any."""
    return "number" if dtype.is_numeric() else KINDS.get(type(dtype))


def read_batches(
    source: Readable,
    options: Options,
    request: Request,
    *,
    whole: bool = False,
    learn: Callable[[Reading], None] = lambda _: None,
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """One batch or more, each as its typed columns and its kept ones.

    A type is guessed from the first batch that has values. With `whole` there is only one batch.
    At the end, `learn` is given the habits of the file.
    """
    with opened(source) as file:
        named = {
            **dict.fromkeys(request.drop),
            **request.optional,
            **request.types,
            **dict.fromkeys(request.keep, "text"),
        }
        cells = read_cells(file, options, named, whole=whole)
        typist = Typist(cells, options, request.known, request.reading)
        first, rest = next(cells.batches), cells.batches
        types = request.among(first.columns).types
        absent = set(types).difference(first.columns) if cells.sparse else ()
        zeros = [pl.lit(0.0).alias(name) for name in absent if re.fullmatch(r"f\d+", name)]
        columns = places([*first.columns, *(zero.meta.output_name() for zero in zeros)], request)
        kept = match_names(request.keep, first.columns)
        if isinstance(options.first_year, Mapping):
            match_names(options.first_year, first.columns)
        # An empty first batch only announces the columns.
        first = next(rest, first) if first.is_empty() else first
        for batch in chain([pl.concat([first, *rest]) if whole else first], rest):
            typist.start(batch := batch.with_columns(zeros) if zeros else batch)
            typed = {
                name: typist.typed(batch[column], name, types.get(name, request.rest))
                for name, column in columns.items()
                # A trailing separator leaves a nameless, empty column.
                if name in types or not (whole and is_unnamed(name) and not batch[column].count())
            }
            types = {name: types.get(name) or kind_of(typed[name].dtype) for name in typed}
            passed = pl.DataFrame({name: batch[column] for name, column in kept.items()})
            yield pl.DataFrame(typed, height=batch.height), passed
        learn(typist.reading())


def places(columns: Sequence[str], request: Request) -> dict[str, str]:
    """Each wanted name's column, in the file's order."""
    request = request.among(columns)
    found = match_names(dict.fromkeys([*request.types, *request.drop]), columns)
    names = {column: name for name, column in found.items()}
    return {
        names.get(column, column): column
        for column in columns
        if names.get(column) in request.types or (request.others and column not in names)
    }
