"""What a caller can say about a table, so that nothing has to be guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._base.messages import argument

FORMATS = ("csv", "parquet", "ipc", "jsonl", "excel", "sas", "stata", "letor")


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`; None leaves the matter to the reader."""

    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    first_year: int | Mapping[str, int] | None = None
    null_values: Sequence[str] = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"format={self.format!r} is not one of {', '.join(FORMATS)}")
        if self.decimal not in (None, ".", ","):
            raise InputError(argument("decimal", self.decimal) + " must be '.' or ','")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(
                argument("separator", mark) + " must be one ASCII character, such as ';'"
            )
        checks.integer("skip_rows", self.skip_rows or 0, 0)
        checks.integer("skip_footer", self.skip_footer or 0, 0)
        years = self.first_year
        for year in years.values() if isinstance(years, Mapping) else [years]:
            if year is not None:
                checks.integer("first_year", year, 1000, 9900)
