"""How a SQL dialect reads a column, and writes a name, a value or a lookup exactly."""

import datetime as dt
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from stumprank._base.errors import InputError
from stumprank._base.extras import needing
from stumprank._data.feature import Feature, Level
from stumprank._data.matching import PADDING
from stumprank._data.types import FeatureType, to_value
from stumprank._exports import labels
from stumprank._exports.literals import is_whole

with needing("export", "SQL"):
    from sqlglot import exp

Templates = Mapping[FeatureType, str]


def padding(escape: str, between: str = "") -> str:
    """What is trimmed from a label, with each character's number written as `escape` says."""
    return between.join(escape.format(ord(each)) for each in PADDING)


def named(values: Sequence[str], names: Sequence[str]) -> list[str]:
    return [f"{value} AS {name}" for value, name in zip(values, names, strict=True)]


class Dialect:
    """The defaults are those that most engines share."""

    name: str
    # The name that sqlglot knows it by, if that is another.
    grammar: str | None = None
    double = "DOUBLE"
    integer = "BIGINT"
    text = "TEXT"
    # The test for NaN, where the engine has NaN.
    is_nan: str | None = None
    has_infinity = True
    has_empty_text = True
    ignores_case = True
    # How to read a column of each type, where that is not as in `value`.
    readers: ClassVar[Templates] = {}
    # A text column with no padding and in lower case, and what the engine takes that to be.
    folding = "LOWER(TRIM(CAST({} AS STRING), '" + padding(r"\u{:04X}") + "'))"
    lowering = staticmethod(labels.as_unicode)
    # What makes REPLACE compare bytes, where it would not.
    collation = ""
    # The literal of each temporal type that the engine has.
    temporal: ClassVar[Templates] = {
        "date": "DATE '{}'",
        "datetime": "TIMESTAMP '{}'",
        "instant": "TIMESTAMPTZ '{}'",
        "time": "TIME '{}'",
        "duration": "INTERVAL '{} microseconds'",
    }
    greatest_of = "GREATEST"
    remainder = "({} % {})"
    # A named step of a query, in a form whose expressions are computed once.
    step = "{} AS (\n{}\n)"
    # A step of few rows, into which no later filter is copied. Copies would nest exponentially.
    fence = "{} AS (\n{}\nLIMIT 2147483647\n)"
    # An expression in which a `member` of the alias stands for each field, where that can be.
    binding: str | None = "(SELECT {body}\nFROM (SELECT {fields}) AS {alias})"
    # Whether a body that reads many other columns costs more than folding a label at each split.
    captures_slowly = False
    field = "{value} AS {name}"
    member = "{}.{}"
    # An array, and its item at a place counted from 1, if the engine can index one.
    array: str | None = None
    item = "{}[{}]"
    # An array's items added from left to right, where a long chain of pluses is slow to plan.
    sum_of_array: str | None = None
    # An array folded from a start by a lambda, if many trees go into arrays as walk.py has them.
    reduction: str | None = None
    # For walk.py: where `[]` counts from, and whether a constant array is best written in place.
    first_index = 0
    folds_constants = False
    # The engine's limits.
    longest_list = math.inf
    deepest_case = math.inf
    most_arguments: int | None = None
    most_columns = math.inf
    # Of the entries in a sum of plain CASEs. With such a limit, trees are never plain.
    most_plain = math.inf
    most_operands = math.inf
    # Of a query, in `length_unit`.
    most_length = math.inf
    length_unit = "characters"

    def identifier(self, name: str) -> str:
        fault = "is empty or has a NUL" if not name or "\0" in name else self.name_fault(name)
        if fault:
            raise InputError(f"{self.name} cannot name {name!r}, which {fault}; rename it")
        return exp.to_identifier(name, quoted=True).sql(self.grammar or self.name)

    def name_fault(self, name: str) -> str | None:
        return None

    def require_distinct(self, names: Iterable[str]) -> None:
        seen: dict[str, str] = {}
        for name in names:
            if (other := seen.setdefault(self.folded(name), name)) != name:
                raise InputError(
                    f"{self.name} takes the columns {other!r} and {name!r} for one; rename either"
                )

    def folded(self, name: str) -> str:
        return name.lower() if self.ignores_case else name

    def string(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"SQL text cannot hold the NUL character in {text!r}; remove it")
        return self.quoted(text)

    def quoted(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.grammar or self.name)

    def label(self, text: str) -> str:
        """A category, ready to compare with `value`."""
        return self.string(text)

    def order(self, label: str) -> Any:
        """A key that sorts labels as the engine does. That of UTF-8 bytes is Python's."""
        return label

    def real(self, number: float) -> str:
        # Without an exponent it would be a decimal, whose way to a double can round twice.
        return repr(number) if "e" in repr(number) else f"{number!r}e0"

    def value(self, feature: Feature, axes: Sequence[Feature] = ()) -> str:
        """The column, ready to compare with the `literal` of any of its `axes`."""
        readers = {
            "number": f"CAST({{}} AS {self.double})",
            "boolean": f"CAST(CAST({{}} AS INTEGER) AS {self.double})",
            "text": f"CAST({{}} AS {self.text})",
            "date": "CAST({} AS DATE)",
            "time": "CAST({} AS TIME)",
        } | dict(self.readers)
        column = self.identifier(feature.name)
        value = readers.get(feature.type, "{}").format(column)
        if not (feature.type == "text" and feature.lenient):
            return value
        if self.lowering is not labels.as_ascii and labels.has_dotted_i(axes):
            letters = ", ".join(map(self.string, (labels.DOTTED_I, labels.DOTTED_I.lower())))
            column = f"REPLACE(CAST({column} AS {self.text}){self.collation}, {letters})"
        folded = self.folding.format(column)
        if not feature.ambiguous:
            return folded
        is_ambiguous = " OR ".join(self.among(folded, feature.ambiguous, feature, "=", "IN"))
        return f"CASE WHEN {is_ambiguous} THEN {value} ELSE {folded} END"

    def among(
        self, value: str, members: Level, feature: Feature, of_one: str, of_many: str
    ) -> list[str]:
        """Tests of `value` that between them name all the `members`."""
        if len(members) <= 1:
            return [f"{value} {of_one} {self.literal(member, feature)}" for member in members]
        literals = [self.listed_literal(member, feature) for member in members]
        size = int(min(self.longest_list, len(literals)))
        runs = (literals[first : first + size] for first in range(0, len(literals), size))
        return [f"{value} {of_many} ({', '.join(run)})" for run in runs]

    def listed_literal(self, value: float | str, feature: Feature) -> str:
        return self.literal(value, feature)

    def require_labels(self, feature: Feature) -> None:
        """Fail if the engine cannot hold one of the labels that the fit saw."""

    def literal(self, value: float | str, feature: Feature) -> str:
        if isinstance(value, str):
            return self.label(value)
        if feature.type in ("number", "boolean"):
            return str(int(value)) if is_whole(value) else self.real(value)
        return self.moment(math.ceil(value), feature)

    def moment(self, ticks: int, feature: Feature) -> str:
        return self.stored(to_value(float(ticks), feature.type), feature)

    def stored(self, value: Any, feature: Feature) -> str:
        """A value of the feature's own type, as a table would hold it."""
        if value is None:
            return "NULL"
        if feature.type == "text":
            return self.string(value)
        if feature.type == "boolean":
            return str(int(value))
        if feature.type == "number":
            word = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
            return self.real(value) if math.isfinite(value) else self.non_finite(word)
        if feature.type not in self.temporal or isinstance(value, float):
            raise InputError(
                f"{self.name} cannot write the {feature.type} values of column {feature.name!r}; "
                "turn the column into numbers and fit again"
            )
        written = value // value.resolution if isinstance(value, dt.timedelta) else value
        return self.temporal[feature.type].format(written)

    def non_finite(self, word: str) -> str:
        return f"CAST('{word}' AS {self.double})"

    def members(self, alias: str, names: Iterable[str]) -> dict[str, str]:
        """How the body of `bound` reads each of these fields."""
        return {name: self.member.format(alias, name) for name in names}

    def bound(self, fields: Mapping[str, str], body: str, alias: str) -> str:
        listed = ",\n  ".join(self.field.format(name=n, value=v) for n, v in fields.items())
        return (self.binding or "").format(fields=listed, body=body, alias=alias)

    def listed(self, items: Iterable[str]) -> str:
        return (self.array or "").format(", ".join(items))

    def split(self, items: Iterable[object], kind: str) -> str:
        """An array of constants. One text costs the planner far less than a literal for each."""
        return f"CAST(SPLIT('{','.join(map(str, items))}', ',') AS ARRAY<{kind}>)"

    def halves(self, length: int) -> str:
        """The steps of a binary search."""
        return self.listed(str(2**bit) for bit in reversed(range(length.bit_length())))

    def rank(self, value: str, array: str, length: int) -> str | None:
        """How many of a sorted array's items are at most `value`, if the engine can search one."""
        return None

    def find(self, value: str, keys: Sequence[Any]) -> str | None:
        """The place of `value` among the sorted `keys`, counted from 1, or 0 if it is absent."""
        if not (rank := self.rank("s.v", "s.k", len(keys))):
            return None
        nearest = self.item.format("s.k", f"GREATEST({rank}, 1)")
        body = f"CASE WHEN {nearest} = s.v THEN {rank} ELSE 0 END"
        return self.bound({"v": value, "k": self.listed_keys(keys)}, body, "s")

    def listed_keys(self, keys: Sequence[Any]) -> str:
        write: Any = {str: self.label, float: self.real, int: str}[type(keys[0])]
        return self.listed(map(write, keys))

    def places_as_json(self, labels: Sequence[str]) -> str:
        """The text of an object that has each label's place, counted from 1."""
        for label in labels:
            # It refuses a NUL, which JSON would hide.
            self.string(label)
        places = {label: at for at, label in enumerate(labels, 1)}
        return self.string(json.dumps(places, ensure_ascii=False))

    def greatest(self, terms: Sequence[str], below: str | None) -> str:
        """The greatest of 0 and the `terms`, of those that are `below` a bound."""
        if below:
            terms = [f"CASE WHEN {term} < {below} THEN {term} ELSE 0 END" for term in terms]
        return self.maximum([*terms, "0"]) if terms else "0"

    def maximum(self, terms: Sequence[str]) -> str:
        if (most := self.most_arguments) and len(terms) > most:
            return self.maximum([self.maximum(terms[:most]), *terms[most:]])
        return f"{self.greatest_of}(\n    " + ",\n    ".join(terms) + ")"

    def at_least(self, value: str, floor: str) -> str:
        return self.maximum([value, floor])

    def laid_out(self, text: str) -> str:
        """Finished SQL, in the lines that the engine's tools take."""
        return text

    def length(self, text: str) -> int:
        return len(text.encode() if self.length_unit == "bytes" else text)

    def constant(self, value: float | str | None) -> str:
        """A result: a number, a text, or no text."""
        if value is None:
            return f"CAST(NULL AS {self.text})"
        if isinstance(value, str):
            return self.string(value)
        return self.real(value) if isinstance(value, float) else str(value)

    def cases(
        self,
        names: Sequence[str],
        inputs: Mapping[Feature, pl.Series],
        results: Sequence[pl.Series],
    ) -> str:
        """A query that gives these columns."""
        columns = [[self.stored(value, each) for value in own] for each, own in inputs.items()]
        columns += [list(map(self.constant, column)) for column in results]
        return self.table(names, list(zip(*columns, strict=True)))

    def table(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """A query that gives these rows of literals."""
        values = ",\n".join(f"({', '.join(row)})" for row in rows)
        return f"SELECT * FROM (VALUES\n{values}\n) AS given ({', '.join(names)})"
