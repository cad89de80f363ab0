"""Which mark sets off the decimals in each column of a file."""

import re
from collections.abc import Callable
from functools import cached_property

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.numbers import AMBIGUOUS, evident_decimal
from stumprank._spec.reading import Reading
from stumprank.io._formats import StoredTable


class DecimalMarks:
    """Each column's decimal mark in one file. Once settled, it holds for later batches."""

    def __init__(
        self,
        given: str | None,
        table: StoredTable,
        earlier: Reading,
        others: Callable[[], list[pl.Series]],
    ) -> None:
        self._given, self._english, self._others = given, table.english, others
        self._hides_numbers = table.hides_numbers
        self._earlier = "," if earlier.decimal_comma else "." if earlier.decimal_point else None
        self._settled: dict[str, str] = {}

    def habit(self) -> str | None:
        """The file's one mark, unless its format implies it."""
        marks = {self._given} if self._given else set(self._settled.values())
        return (
            marks.pop()
            if len(marks) == 1 and (marks != {"."} or not self._english)
            else self._earlier
        )

    def read_plain(self, cells: pl.Series) -> pl.Series | None:
        """The usual case in a few steps: every cell a bare number. None for any other column."""
        mark = self._given or self._settled.get(cells.name)
        if (head := cells.head(20)).cast(pl.Float64, strict=False).count() < head.count():
            return None
        first = [cell for cell in head.to_list() if cell and "." in cell]
        if not first:
            whole = cells.cast(pl.Int64, strict=False)
            if whole.null_count() == cells.null_count():
                return whole
        if mark == "," or (mark is None and all(re.match(AMBIGUOUS, cell) for cell in first)):
            return None
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            return None
        if first:
            self._settled[cells.name] = "."
        return numbers

    def of(self, cells: pl.Series) -> str:
        mark = self._given or self._settled.get(cells.name) or evident_decimal(cells)
        if mark is None:
            doubtful = cells.filter(cells.str.contains(AMBIGUOUS))
            if doubtful.is_empty():
                return "."
            mark = self._of_file or self._earlier or self._by_custom(doubtful)
            pointed = doubtful.filter(doubtful.str.contains(".", literal=True))
            if mark == "," and self._hides_numbers and len(pointed):
                raise _in_doubt(pointed)
        self._settled[cells.name] = mark
        return mark

    @cached_property
    def _of_file(self) -> str | None:
        marks = {evident_decimal(column) for column in self._others()} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _by_custom(self, doubtful: pl.Series) -> str:
        if doubtful.str.extract("([.,])").is_in(list(self._english)).all():
            return "."
        raise _in_doubt(doubtful)


def _in_doubt(cells: pl.Series) -> InputError:
    return InputError(
        f"column {cells.name} holds {cells[0]!r}, and nothing shows whether its mark "
        "sets off decimals or thousands; pass "
        + argument("decimal", ".")
        + " or "
        + argument("decimal", ",")
    )
