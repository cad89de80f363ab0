"""From cells to typed columns: by a stated type, or by what the whole column holds."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import polars as pl

from stumprank._base.errors import InputError, warn
from stumprank._base.messages import Message, argument
from stumprank._data import numbers
from stumprank._spec.reading import Reading
from stumprank.io import _numbers, _times
from stumprank.io._formats import StoredTable
from stumprank.io._labels import KnownLabels
from stumprank.io._options import Options

KINDS: dict[type, str] = {
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "datetime",
    pl.Duration: "duration",
    pl.Time: "time",
    pl.String: "text",
}
TYPES = ("number", *KINDS.values())

_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0"], False
)
_SHAPES = {
    "boolean": r"^(?i:true|false)$",
    "time": _times.TIME_SHAPE,
    "duration": _times.DURATION_SHAPE,
    "number": numbers.SHAPE,
}
_CATEGORIES = (pl.Categorical, pl.Enum)
_SAMPLE = 200
_WORDS_FOR_MISSING = r"^(?i:missing|unknown)$"


class Typist:
    """Types the batches of one file, in their order. Each distinct cell is read once."""

    def __init__(
        self,
        cells: StoredTable,
        options: Options,
        known: Mapping[str, KnownLabels],
        earlier: Reading,
    ) -> None:
        """`known` has a model's categories, and `earlier` the habits of its training file."""
        self._cells, self._options, self._known = cells, options, known
        self._numbers = {repr(name): texts for name, texts in cells.numbers.items()}
        self._null_values = tuple(dict.fromkeys([*earlier.null_values, *options.null_values]))
        self._decimals = _numbers.DecimalMarks(options.decimal, cells, earlier, self._texts)
        self._dates = _times.DateOrders(options, earlier)
        self._batch, self._rows_above, self._warned = pl.DataFrame(), 0, set[tuple[str, str]]()
        # By column, a number that shows whether its numbers are percentages.
        self._scales: dict[str, pl.Series] = {}

    def reading(self) -> Reading:
        """The habits of this file so far, over the earlier ones."""
        mark = self._decimals.habit()
        return Reading(
            null_values=self._null_values,
            date_format=self._dates.given,
            date_orders=tuple(self._dates.orders.items()),
            first_years=tuple(self._dates.first_years.items()),
            decimal_comma=mark == ",",
            decimal_point=mark == ".",
        )

    def start(self, batch: pl.DataFrame) -> None:
        """Announce the batch whose columns come next."""
        self._batch, self._rows_above = batch, self._rows_above + self._batch.height

    def _texts(self) -> list[pl.Series]:
        columns = (c.alias(repr(c.name)) for c in self._batch.head(2000) if c.dtype == pl.String)
        return [self._tidy(cells.filter(~self._are_numbers(cells))) for cells in columns]

    def _are_numbers(self, cells: pl.Series) -> pl.Series:
        """Where the file itself holds a number, whose point owes nothing to the writer's custom."""
        return cells.is_in(self._numbers.get(cells.name, [])).fill_null(False)

    def _tidy(self, cells: pl.Series) -> pl.Series:
        # macOS writes an accent as a second character.
        cells = cells.str.strip_chars(numbers.PADDING).str.normalize("NFC")
        return cells.set(cells.is_in(["", *self._null_values]).fill_null(False), None)

    def typed(self, column: pl.Series, name: str, kind: str | None) -> pl.Series:
        """A column of the current batch as the type `kind`, or with None, as its values suggest."""
        # Polars takes a name like ^a$ for a pattern. In quotes it is safe, and ready for messages.
        column = self._without_null_values(column.alias(repr(column.name)))
        if column.dtype.is_numeric() and kind in ("text", "boolean", "date", "datetime"):
            # A spreadsheet stores the code 123, the flag 1 and the day 20240131 as numbers.
            column = column.cast(pl.String).str.replace(r"\.0$", "").replace("NaN", None)
        elif column.dtype in ([pl.Boolean] if kind == "text" else _CATEGORIES if kind else []):
            column = column.cast(pl.String)
        if column.dtype == pl.String and not (self._cells.typed and kind in (None, "text")):
            column = self._without_null_values(self._from_text(column, name, kind))
        if kind == "text" and name in self._known and not column.dtype.is_temporal():
            self._warn_of_strays(column, self._known[name])
        if column.dtype == pl.Date and kind == "datetime":
            return column.cast(pl.Datetime("us"))
        if (
            column.dtype == pl.Datetime
            and kind == "date"
            and (column.dt.truncate("1d") == column).all()
        ):
            return column.dt.date()
        return column

    def _without_null_values(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_float() and not self._cells.typed and column.is_nan().any():
            column = column.fill_nan(None)
        if not self._null_values:
            return column
        if column.dtype.is_numeric() or column.dtype == pl.String:
            listed = pl.Series(self._null_values).cast(column.dtype, strict=False)
            return column.replace(listed.unique(), None)
        if column.dtype in _CATEGORIES:
            is_listed = column.cast(pl.String).is_in(self._null_values)
        elif column.dtype in (pl.Date, pl.Datetime) and len(self._null_moments):
            is_listed = column.cast(pl.Datetime("us")).is_in(self._null_moments.implode())
        else:
            return column
        return column.zip_with(~is_listed, column.clear(len(column)))

    @cached_property
    def _null_moments(self) -> pl.Series:
        return _times.moments_among(self._null_values, self._options)

    def _from_text(self, column: pl.Series, name: str, kind: str | None) -> pl.Series:
        if kind in (None, "number") and column.count():
            plain = self._decimals.read_plain(column)
            if plain is not None and (kind or not column.str.contains(numbers.CODE).any()):
                self._require_one_scale(column.filter(plain != 0).head(1))
                return plain
        written = column.drop_nulls().unique(maintain_order=True)
        values = numbers.without_markers(labels := self._tidy(written))
        # By themselves, these words may be the first of a column's labels.
        if kind is None and not (values.count() or labels.str.contains(_WORDS_FOR_MISSING).any()):
            return pl.Series(column.name, dtype=pl.Null).extend_constant(None, len(column))
        guess = kind or self._likely_kind(column, values)
        parsed = labels if guess == "text" else self._parse(values, name, guess)
        if guess != "text" and len(odd := written.filter(parsed.is_null() & values.is_not_null())):
            row = self._rows_above + (column.index_of(odd[0]) or 0) + 1
            fault = f"column {column.name} holds {odd[0][:40]!r} in data row {row}"
            fault += f", which is not a {guess}"
            if (
                kind
                or values.n_unique() > numbers.FEW
                or values.str.contains(_times.DATE_SHAPE).any()
            ):
                raise InputError(f"{fault}; " + _ways_out(values, name, guess, guessed=not kind))
            if parsed.count():
                warn(f"{fault}, so the column is text")
            guess = "text"
        if guess == "number":
            self._require_one_scale(values)
        if guess == "text":
            if kind is None:
                _warn_of_doubts(labels.drop_nulls().unique(maintain_order=True), len(column))
            known = self._known[name].known if name in self._known else []
            parsed = self._as_labels(written, labels, known)
            if parsed.equals(written):
                return column
        if written.is_empty():
            return parsed.clear(len(column))
        return parsed.gather(column.cast(pl.Enum(written)).to_physical())

    def _require_one_scale(self, cells: pl.Series) -> None:
        earlier = self._scales.get(cells.name, cells.clear())
        self._scales[cells.name] = numbers.require_one_scale(pl.concat([earlier, cells]))

    def _likely_kind(self, column: pl.Series, values: pl.Series) -> str:
        sample = numbers.without_markers(
            self._tidy(column.gather_every(len(column) // _SAMPLE + 1))
        )
        sample = (sample if sample.count() else values.drop_nulls().head(_SAMPLE)).drop_nulls()
        if 2 * self._dates.look_like(sample).sum() > len(sample):
            return "date"
        for kind, shape in _SHAPES.items():
            if 2 * sample.str.contains(shape).sum() > len(sample):
                return "text" if kind == "number" and numbers.are_codes(values, sample) else kind
        return "text"

    def _parse(self, values: pl.Series, name: str, kind: str) -> pl.Series:
        match kind:
            case "number":
                are_numbers = self._are_numbers(values)
                mark = self._decimals.of(values.filter(~are_numbers))
                respelt = values.str.replace(".", mark, literal=True).zip_with(are_numbers, values)
                return numbers.parse_numbers(respelt, mark)
            case "boolean":
                return values.str.to_lowercase().replace_strict(
                    _TRUTH, default=None, return_dtype=pl.Boolean
                )
            case "time":
                return _times.parse_times(values)
            case "duration":
                return _times.parse_durations(values)
            case _:
                return self._dates.parse(values, name)

    def _as_labels(self, written: pl.Series, tidy: pl.Series, known: Sequence[str]) -> pl.Series:
        """A label is as it is written, but for its padding and for zeros that a spreadsheet cut."""
        labels = written.zip_with(written.is_in([*known, *[""] * self._cells.blank_is_label]), tidy)
        width = len(known[0]) if known else 0
        are_codes = width and all(len(code) == width and code.isdigit() for code in known)
        if are_codes and labels.str.contains(r"^(0|[1-9]\d*)$").all():
            padded = labels.str.zfill(width)
            if (cut := (padded.is_in(known) & (padded != labels)).fill_null(False)).any():
                first, code = labels.filter(cut)[0], padded.filter(cut)[0]
                self._warn_once(written.name, "zeros", f": {first!r} is taken to be {code!r}")
                return padded.zip_with(cut, labels)
        return labels

    def _warn_of_strays(self, column: pl.Series, labels: KnownLabels) -> None:
        if (column.name, "unseen") not in self._warned and (said := labels.strays(column)):
            if labels.are_a_flood(column):
                self._warned.add((column.name, "unseen"))
            self._warn_once(column.name, "unseen", said)

    def _warn_once(self, column: str, topic: str, message: str) -> None:
        if (column, topic) not in self._warned:
            self._warned.add((column, topic))
            warn(f"column {column}" + message)


def _ways_out(values: pl.Series, name: str, kind: str, *, guessed: bool) -> str:
    ways = ["mend the cell", "list it in " + argument("null_values") + " if it means missing"]
    if kind in ("date", "datetime"):
        serials = values.str.contains(r"^\d{5}(\.\d+)?$").all()
        ways[0] = "format the spreadsheet's day numbers as dates" if serials else ways[0]
        ways.append("pass " + argument("date_format"))
    if guessed:
        ways.append("keep the column as text with " + argument("types", {name: "text"}))
    return Message(", or ").join(ways)


def _warn_of_doubts(labels: pl.Series, rows: int) -> None:
    if 2 * labels.str.contains(_times.DOUBTFUL_SHAPE).sum() > len(labels):
        warn(
            f"column {labels.name} is read as text; if {labels[0]!r} is a date, pass "
            + argument("date_format")
        )
    # Case-sensitive ids are bound to collide, and are not categories.
    elif 2 * len(labels) <= rows:
        keys = labels.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\.0*$|^0+\B", "")
        if len(repeated := keys.filter(keys.is_duplicated())):
            first, second = labels.filter(keys == repeated[0]).head(2)
            warn(f"column {labels.name} has both {first!r} and {second!r}: two categories")
