"""CSV and its relatives, as batches of text cells."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, cast

import polars as pl

from stumprank._base import limits
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank.io._layout import SAMPLE_ROWS, Row, filled, find_layout, folded, refuse_footer
from stumprank.io._options import Options
from stumprank.io._source import LocalFile, too_long

_SAMPLE_BYTES = 2**18
# What a column's first cells must be, line by line, for Polars to parse it as it splits.
_BARE = {
    r"(-?\d*\n)*": pl.Int64,
    r"(?=.*\.(\d\d?|\d{4,})\n|(.*\n)?-?0\.)([-+.\de]*\n)*": pl.Float64,
    r"(?i:(true|false|)\n)*": pl.Boolean,
    r"((\d{4}-\d\d-\d\d)?\n)*": pl.Date,
}


class Delimited:
    """A text table, of which only the first and last rows have been read."""

    def __init__(self, source: LocalFile, options: Options) -> None:
        if (codec := source.codec(options.encoding)) != "utf-8-sig":
            source = source.holding(source.blocks(codec))
        skipped = options.skip_rows or 0
        lines = _first_lines(source, skipped)
        self.separator = mark = options.separator or _separator(lines)
        if mark == " " and _agreement(map(_squeezed, lines), mark) > _agreement(lines, mark):
            source = source.holding(map(_squeezed, source.blocks("utf-8")))
        if options.skip_footer:
            source = _without_footer(source, mark, options.skip_footer)
        lines = _first_lines(source, skipped)
        self._is_from_r = _has_row_names(lines, mark, options.header)
        if self._is_from_r:
            source = source.holding(map(_with_doubled_quotes, source.blocks("utf-8")))
            lines = _first_lines(source, skipped)
        rows, ends = _split(lines, mark)
        if self._is_from_r:
            rows[0].insert(0, "")
        self._source, self._layout = source, find_layout(rows, options)
        self._width, self._rows = len(self._layout.names), rows[self._layout.first_row :]
        self._lines_above = skipped + (above := [0, *ends][self._layout.first_row])
        self._has_rows = len(lines) >= SAMPLE_ROWS or any(map(str.strip, lines[above:]))
        # A short file is all here. Only Arrow tells "" from nothing, and keeps a cell's line ends.
        is_whole = len(lines) < SAMPLE_ROWS and sum(map(len, lines)) < _SAMPLE_BYTES // 4
        is_plain = all('""' not in line and line.count('"') % 2 == 0 for line in lines[above:])
        self._body = lines[above:] if is_whole and is_plain and not self._is_from_r else []
        self._padded_quotes = any(f'{mark} "' in line for line in lines)
        # Programs that quote every name also write "" for a missing value.
        quotes = lines[max(above - 1, 0)].count('"')
        self.blank_is_label = self._is_from_r or quotes < 2 * self._width - 2 * (self._width > 1)
        self._end = source.end(_SAMPLE_BYTES).decode(errors="replace")
        if options.skip_footer is None:
            last = list(io.StringIO(self._end, None))[-SAMPLE_ROWS:]
            # The end of a longer file may start inside a quoted cell.
            if len(lines) < SAMPLE_ROWS and len(self._end) < _SAMPLE_BYTES // 4:
                refuse_footer(self._rows, self._width)
            elif not any(line.count('"') % 2 for line in last[1:]):
                refuse_footer(_split(last[1:], mark)[0], self._width)

    def batches(self) -> Iterator[pl.DataFrame]:
        """One batch or more."""
        batch = pl.DataFrame(schema={str(place): pl.String for place in range(self._width)})
        yield self._layout.named(batch)
        for batch in self._cells(batch.columns) if self._has_rows else ():  # noqa: B020
            if self._padded_quotes:
                # Arrow sees a quote only at the very start of a field.
                batch = batch.select(pl.all().str.replace(r'^\s+"(.*)"\s*$', "${1}"))
            yield self._layout.named(batch, blank_is_label=self.blank_is_label)
        # A quote that never closes takes the rest of the file for the last cell.
        last = batch.height and batch.row(-1)[-1]
        if last and "\n" in last and not self._end.rstrip().endswith('"'):
            raise InputError(f"the quote before {last[:40]!r} is never closed; close or remove it")

    def _cells(self, names: list[str]) -> Iterator[pl.DataFrame]:
        rows = list(csv.reader(self._body, delimiter=self.separator))
        if rows and len(rows) == len(self._body) and all(len(row) == len(names) for row in rows):
            # Importing Arrow would take several times as long as the rest of a small read.
            cells = [[cell or None for cell in row] for row in rows]
            yield pl.DataFrame(cells, dict.fromkeys(names, pl.String), orient="row")
            return
        import pyarrow as pa
        from pyarrow import csv as arrow

        faults: list[Exception] = []

        def on_ragged_row(row: Any) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            message = (
                f"row {row.number} has {row.actual_columns} fields where the table has "
                f"{row.expected_columns}: {row.text[:60]!r}. Mend its quotes or separators. If "
                f"{self.separator!r} is not the separator, pass "
                + argument("separator")
                + "; if the row is not data, leave it out with "
                + argument("skip_rows")
                + " or "
                + argument("skip_footer")
            )
            if (row.number, row.actual_columns) == (self._lines_above + 1, self._width + 1):
                message += ". If the first fields are R's row names, pass " + argument(
                    "header", True
                )
            faults.append(InputError(message))
            return "error"

        size, skipped = limits.LINE_BYTES, self._lines_above
        reading = arrow.ReadOptions(
            use_threads=False, block_size=size, skip_rows=skipped, column_names=names
        )
        parsing = arrow.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
        )
        converting = arrow.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=["", "NA"] if self._is_from_r else [""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        try:
            with (
                pa.input_stream(
                    self._source.path, "gzip" if self._source.gzipped else None
                ) as stream,
                arrow.open_csv(stream, reading, parsing, converting) as reader,
            ):
                yield from map(pl.DataFrame, reader)
        except (pa.ArrowException, OSError) as error:
            known = {"UTF8": UnicodeError(), "straddl": too_long()}
            faults += [fault for word, fault in known.items() if word in str(error)]
            raise (faults or [InputError(f"it cannot be read as CSV: {error}")])[0] from None

    def at_once(self, text: Collection[str]) -> pl.DataFrame | None:
        """A long and clean file, with plain values parsed but for the `folded` names in `text`.

        Polars is several times quicker than `batches`, but it names no faulty row, pads short ones
        and drops leading zeros. So None leaves anything odd to `batches`.
        """
        path = self._source.path
        is_odd = self._source.gzipped or self._padded_quotes or self._is_from_r
        if is_odd or self.separator != "," or path.stat().st_size < limits.LINE_BYTES:
            return None
        # Polars ends a line only at a line feed, and Excel for the Mac may write none.
        if re.search(rb"\r[^\n]", self._source.start(_SAMPLE_BYTES)):
            return None
        import numpy as np

        has_codes, schema = _has_codes(path), {}
        columns = zip(*(row for row in self._rows if len(row) == self._width), strict=True)
        for place, (name, cells) in enumerate(zip(self._layout.names, columns, strict=False)):
            is_bare = any(cells) and not has_codes and folded(name or "") not in text
            kinds = (
                _BARE[shape]
                for shape in _BARE
                if re.fullmatch(shape, "\n".join(cells) + "\n", re.S)
            )
            schema[str(place)] = next(kinds, pl.String) if is_bare else pl.String
        with suppress(pl.exceptions.PolarsError), path.open("rb") as stream:
            table = pl.read_csv(
                path, has_header=False, skip_lines=self._lines_above, schema=schema, glob=False
            )
            # It would take 31-01-20 for a day in the year 31.
            if any(cast(date, day.min()).year < 1000 for day in table if day.dtype == pl.Date):
                return None
            if table[:, -1].has_nulls():
                deque(islice(stream, self._lines_above), 0)
                blocks = iter(lambda: stream.read(_SAMPLE_BYTES), b"")
                commas = sum(np.count_nonzero(np.frombuffer(b, "B") == ord(",")) for b in blocks)
                quoted = table.select(pl.col(pl.String).str.count_matches(",", literal=True).sum())
                if commas - sum(sum(quoted.rows(), ())) != table.height * (self._width - 1):
                    return None
            return self._layout.named(table, blank_is_label=self.blank_is_label)
        return None


def _has_codes(path: Path) -> bool:
    """Whether any field starts with a zero and another digit."""
    import numpy as np

    data = np.asarray(np.memmap(path, mode="r"))
    for start in range(0, len(data), _SAMPLE_BYTES):
        block = data[start : start + _SAMPLE_BYTES + 2]
        # Line ends and quotes sort before the comma. So does the space, as before a time of day.
        found = (block[:-2] <= ord(",")) & (block[1:-1] == ord("0")) & (block[2:] - ord("0") < 10)
        if found.any() and (block[:-2][found] != ord(" ")).any():
            return True
    return False


def _first_lines(source: LocalFile, skipped: int) -> list[str]:
    lines: list[str] = []
    with source.text("utf-8") as text:
        for line in islice(iter(lambda: text.readline(limits.LINE_BYTES), ""), skipped, None):
            if len(line) == limits.LINE_BYTES:
                raise too_long()
            if "\0" * 2 in line or line[1:6:2] == "\0" * 3:
                raise UnicodeError
            lines.append(line)
            if len(lines) >= SAMPLE_ROWS or sum(map(len, lines[4:])) > 4 * _SAMPLE_BYTES:
                break
    return lines


def _split(lines: Iterable[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and the number of lines up to the end of each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    # At a cell too long for this module, the rows above it are sample enough.
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _agreement(lines: Iterable[str], separator: str) -> tuple[int, int]:
    """How many rows this separator gives the commonest number of fields, and that number."""
    widths = Counter(len(row) for row in _split(lines, separator)[0] if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _separator(lines: list[str]) -> str:
    """The one under which most rows agree. The module's own sniffer stumbles on titles."""
    lines = [line for line in lines if line.strip()]
    if lines and (stated := re.fullmatch(r"sep=([,;|\t])\n", lines[0])):
        return stated[1]
    # R's write.table quotes each name, and each row's number.
    if re.match(r'"[^"]*"(( "[^"]*")+(\n|$)|\n"\d+" \S)', "".join(lines[:2])):
        return " "
    votes = {mark: _agreement(lines, mark) for mark in ",\t;|"}
    # Decimal commas can agree as well as the semicolons between them.
    best = max(votes, key=lambda mark: (votes[mark][0], mark == ";", votes[mark][1]))
    count = votes[best][0]
    if 2 * count > len(lines) or (count and best in lines[0]) or (count > 1 and best in lines[-1]):
        return best
    if 2 * _agreement(map(_squeezed, lines), " ")[0] > len(lines) and " " in lines[0]:
        raise InputError(
            "its fields seem to be set apart by spaces; pass "
            + argument("separator", " ")
            + " if they are, or "
            + argument("separator", ",")
            + " if it has one column"
        )
    return ","


def _has_row_names(lines: list[str], mark: str, header: bool | None) -> bool:
    """Whether it is from R's `write.table`, which starts each row with a field that has no name."""
    rows = _split(map(_with_doubled_quotes, lines), mark)[0]
    body = list(filter(filled, rows[1:]))
    if header is False or not body or any(len(row) != len(rows[0]) + 1 for row in body):
        return False
    names = {row[0] for row in body}
    if len(names) < len(body) or not any(row[-1].strip() for row in body):
        return False
    are_numbers = all(map(str.isdigit, names))
    if header or (lines[0].startswith('"') and lines[1].startswith('"')):
        return are_numbers or len(rows[0]) > 1
    # Without R's quotes, the extra field may as well be half of 1,250 or of New York.
    if are_numbers and mark == " ":
        warn("its rows have a field more than its header; the first is taken for R's row numbers")
    return are_numbers and mark != ","


def _with_doubled_quotes(text: str) -> str:
    """R puts a backslash before a quote in a cell. Arrow's option would drop all backslashes."""
    return text.replace('\\"', '""')


def _squeezed(text: str) -> str:
    """Columns that are lined up with spaces, with one between them."""
    return re.sub(r'(?m)("[^"\n]*")|^ +| +$| +(?= )', r"\1", text)


def _without_footer(source: LocalFile, separator: str, rows: int) -> LocalFile:
    with source.text("utf-8") as text:
        reader = csv.reader(text, delimiter=separator)
        try:
            ends = deque((reader.line_num for row in reader if filled(row)), rows + 1)
        except csv.Error as error:
            raise InputError(f"its rows cannot be counted: {error}") from None
        text.seek(0)
        return source.holding(islice(text, ends[0] if ends else 0))
