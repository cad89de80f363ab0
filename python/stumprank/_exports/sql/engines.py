"""The dialects by name, and those that have no file of their own."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from stumprank._data.feature import Feature
from stumprank._exports import labels
from stumprank._exports.literals import EXACT_INTEGERS, as_ratio
from stumprank._exports.sql.dialect import Dialect, Templates, named, padding
from stumprank._exports.sql.oracle import Oracle
from stumprank._exports.sql.trino import Athena, Trino
from stumprank._exports.sql.tsql import TSQL
from stumprank._spec.model import free_name


class _DuckDB(Dialect):
    name = "duckdb"
    is_nan = "ISNAN({})"
    readers: ClassVar[Templates] = {"text": 'CAST({} AS TEXT) COLLATE "C"'}
    # TRIM takes twice as long.
    _BLANKS = "[" + padding(r"\x{:02X}") + "]+"
    folding = f"LOWER(REGEXP_REPLACE({readers['text']}, '^{_BLANKS}|{_BLANKS}$', '', 'g'))"
    binding = "LIST_TRANSFORM([STRUCT_PACK({fields})], LAMBDA {alias}: {body})[1]"
    captures_slowly = True
    field = "{name} := {value}"
    # After a dot, a table or column with the alias' name would win.
    member = "{}['{}']"
    array = "[{}]"
    sum_of_array = "LIST_REDUCE({}, LAMBDA total, part: total + part)"

    def find(self, value: str, keys: Sequence[Any]) -> str | None:
        """The place turns negative once it is found. As a field, the keys would be copied."""
        key = f"[{self.listed_keys(keys)}[n + d]]"
        step = "CASE WHEN n < 0 THEN n WHEN k = v THEN -n - d WHEN k < v THEN n + d ELSE n END"
        halving = f"LAMBDA n, d: LIST_TRANSFORM({key}, LAMBDA k: {step})[1]"
        search = f"LIST_REDUCE({self.halves(len(keys))}, {halving}, 0)"
        return f"GREATEST(-LIST_TRANSFORM([{value}], LAMBDA v: {search})[1], 0)"


class _Postgres(Dialect):
    name = "postgres"
    double = "DOUBLE PRECISION"
    is_nan = "{} = 'NaN'"
    # A cast would drop the padding of a CHAR(n), which a driver hands to Python.
    readers: ClassVar[Templates] = {
        "text": 'CASE WHEN {0} IS NOT NULL THEN CONCAT({0}) END COLLATE "C"'
    }
    folding = """LOWER(BTRIM(CAST({} AS TEXT), U&'""" + padding(r"\{:04X}") + """') COLLATE "C")"""
    lowering = staticmethod(labels.as_ascii)
    step = "{} AS MATERIALIZED (\n{}\n)"
    # The offset stops each field from being copied into every place that uses it.
    binding = "(SELECT {body}\nFROM (SELECT {fields} OFFSET 0) AS {alias})"
    array = "(ARRAY[{}])"

    def folded(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def real(self, number: float) -> str:
        return f"'{number!r}'::FLOAT8"

    def rank(self, value: str, array: str, length: int) -> str:
        return f"WIDTH_BUCKET({value}, {array})"

    def find(self, value: str, keys: Sequence[Any]) -> str | None:
        if not isinstance(keys[0], str):
            return super().find(value, keys)
        # An array of text is walked from its start, but a JSONB object is searched.
        return f"COALESCE(CAST({self.places_as_json(keys)}::JSONB ->> {value} AS INTEGER), 0)"


class _Spark(Dialect):
    """Spark replaces ${name} anywhere in a query's text."""

    name = "spark"
    text = "STRING"
    is_nan = "ISNAN({})"
    folding = Dialect.folding.replace("TRIM", "BTRIM")
    temporal: ClassVar[Templates] = {
        "date": "DATE '{}'",
        "datetime": "TIMESTAMP_NTZ '{}'",
        "instant": "TIMESTAMP_LTZ '{}'",
        "duration": "INTERVAL {} MICROSECONDS",
    }
    binding = "TRANSFORM(ARRAY(STRUCT({fields})), {alias} -> {body})[0]"
    captures_slowly = True
    array = "ARRAY({})"
    reduction = "AGGREGATE({}, {}, {})"
    item = "ELEMENT_AT({}, CAST({} AS INT))"
    # With the driver's default memory, its parser takes 4.1 million and fails on 6.8 million.
    most_length = 4_200_000

    def name_fault(self, name: str) -> str | None:
        return "it would read as a variable" if "${" in name else None

    def quoted(self, text: str) -> str:
        return super().quoted(text).replace("${", r"$\u007B")

    def literal(self, value: float | str, feature: Feature) -> str:
        # Each whole number would cost the planner a cast.
        is_number = feature.type in ("number", "boolean") and isinstance(value, float)
        return self.real(float(value)) if is_number else super().literal(value, feature)

    def rank(self, value: str, array: str, length: int) -> str:
        halving = f"(n, d) -> IF(GET({array}, n + d - 1) <= {value}, n + d, n)"
        return f"AGGREGATE({self.halves(length)}, 0, {halving})"


class _BigQuery(Dialect):
    name = "bigquery"
    double = "FLOAT64"
    integer = "INT64"
    text = "STRING"
    is_nan = "IS_NAN({})"
    readers: ClassVar[Templates] = {"boolean": "CAST(CAST({} AS INT64) AS FLOAT64)"}
    temporal: ClassVar[Templates] = {
        "date": "DATE '{}'",
        "datetime": "DATETIME '{}'",
        "instant": "TIMESTAMP '{}'",
        "time": "TIME '{}'",
    }
    remainder = "MOD({}, {})"
    array = "[{}]"
    item = "{}[ORDINAL({})]"
    most_length = 1_024_000

    def name_fault(self, name: str) -> str | None:
        return "it would read as a path" if "." in name else None

    def rank(self, value: str, array: str, length: int) -> str:
        return f"RANGE_BUCKET({value}, {array})"

    def table(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        def array(others: Sequence[Sequence[str]]) -> str:
            every = (named(rows[0], names), *others)
            values = ",\n".join(f"STRUCT({', '.join(row)})" for row in every)
            return f"UNNEST([\n{values}\n])"

        # The reference implementation builds no array of over a megabyte. Each array starts with
        # the first row, which gives its nulls their types.
        size = max(8192 // len(names), 1)
        place = free_name("place", [name.strip("`").lower() for name in names])
        later = (
            f"SELECT * EXCEPT (`{place}`) FROM {array(rows[at : at + size])}\n"
            f"WITH OFFSET AS `{place}` WHERE `{place}` > 0"
            for at in range(size, len(rows), size)
        )
        return "\nUNION ALL\n".join([f"SELECT * FROM {array(rows[1:size])}", *later])


class _Snowflake(Dialect):
    name = "snowflake"
    text = "VARCHAR"
    is_nan = "{} = CAST('NaN' AS DOUBLE)"
    ignores_case = False
    temporal: ClassVar[Templates] = {
        "date": "CAST('{}' AS DATE)",
        "datetime": "CAST('{}' AS TIMESTAMP_NTZ)",
        "instant": "CAST('{}' AS TIMESTAMP_TZ)",
        "time": "CAST('{}' AS TIME)",
    }
    lowering = staticmethod(labels.as_either)
    binding = None
    longest_list = 16_384

    def listed_literal(self, value: float | str, feature: Feature) -> str:
        # IN casts its members to one type, which a whole number among them could decide.
        is_number = feature.type in ("number", "boolean")
        return self.real(float(value)) if is_number else self.literal(value, feature)

    def real(self, number: float) -> str:
        return f"CAST('{number!r}' AS DOUBLE)"

    def non_finite(self, word: str) -> str:
        return super().non_finite(word.replace("Infinity", "inf"))


class _SQLite(Dialect):
    """SQLite has no temporal types: it keeps ISO 8601 text, and a duration as microseconds."""

    name = "sqlite"
    double = "REAL"
    folding = "LOWER(TRIM(CAST({} AS TEXT), CHAR(" + padding("{}", ", ") + "))) COLLATE BINARY"
    # Beyond ASCII only with the ICU extension.
    lowering = staticmethod(labels.as_either)
    readers: ClassVar[Templates] = {"text": "CAST({} AS TEXT) COLLATE BINARY"}
    step = _Postgres.step
    greatest_of = "MAX"
    most_arguments = 100

    def identifier(self, name: str) -> str:
        # In double quotes, the name of an absent column would silently become a string.
        super().identifier(name)
        return "`" + name.replace("`", "``") + "`"

    def real(self, number: float) -> str:
        """SQLite's parser can miss a decimal by one bit, but its division rounds correctly.

        It compares each bare operand with all before it, which takes minutes for a large model.
        Those inside a call are spared that.
        """
        if ratio := as_ratio(number):
            return "IFNULL({} / {}.0, 0)".format(*ratio)
        digits, power_of_two = number.as_integer_ratio()
        if abs(digits) < EXACT_INTEGERS and power_of_two < 2**63:
            return f"IFNULL({digits}.0 / {power_of_two}, 0)"
        fraction, power = math.frexp(number)
        shift = abs(power - 53)
        steps = [62] * (shift // 62) + [shift % 62]
        scaling = "".join(f" {'*' if power > 53 else '/'} {2**step}" for step in steps)
        return f"IFNULL(CAST({int(fraction * EXACT_INTEGERS)} AS REAL){scaling}, 0)"

    def non_finite(self, word: str) -> str:
        return word.replace("Infinity", "9e999")

    def value(self, feature: Feature, axes: Sequence[Feature] = ()) -> str:
        column = self.identifier(feature.name)
        if feature.type == "text":
            return super().value(feature, axes)
        if feature.type == "date":
            return f"DATE(SUBSTR({column}, 1, 10))"
        if feature.type in ("number", "boolean", "duration"):
            # An imported CSV has empty strings for its blanks, and they would cast to zero.
            return f"CAST(NULLIF({column}, '') AS REAL)"
        text = f"'1970-01-01 ' || NULLIF({column}, '')" if feature.type == "time" else column
        # STRFTIME rounds to milliseconds, so the fraction is read apart from the rest.
        zone = f"LTRIM(SUBSTR({text}, 20), '.0123456789')"
        seconds = f"STRFTIME('%s', SUBSTR({text}, 1, 19) || {zone})"
        fraction = f"ROUND(CAST('0' || SUBSTR({text}, 20, 7) AS REAL) * 1000000)"
        return f"CAST({seconds} * 1000000 + CAST({fraction} AS INTEGER) AS REAL)"

    def moment(self, ticks: int, feature: Feature) -> str:
        return super().moment(ticks, feature) if feature.type == "date" else str(ticks)

    def stored(self, value: Any, feature: Feature) -> str:
        if isinstance(value, dt.timedelta):
            return str(value // value.resolution)
        is_text = isinstance(value, dt.date | dt.time)
        return f"'{value}'" if is_text else super().stored(value, feature)

    def table(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        columns = named([f"column{at + 1}" for at in range(len(names))], names)
        values = ",\n".join(f"({', '.join(row)})" for row in rows)
        return f"SELECT {', '.join(columns)} FROM (VALUES\n{values}\n)"


class _MySQL(Dialect):
    name = "mysql"
    integer = "SIGNED"
    text = "CHAR"
    has_infinity = False
    readers: ClassVar[Templates] = {
        "boolean": "CAST({} AS DOUBLE)",
        # The default collation ignores case and accents, and utf8mb4_bin trailing blanks.
        "text": "CONVERT({} USING utf8mb4) COLLATE utf8mb4_0900_bin",
        "time": "CAST({} AS TIME(6))",
    }
    # Its TRIM takes no set of characters. In hexadecimal, they need no backslash.
    _ENDS = f"^[{padding('{:c}')}]+|[{padding('{:c}')}]+$".encode().hex()
    folding = f"LOWER(REGEXP_REPLACE({readers['text']}, _utf8mb4 X'{_ENDS}', ''))"
    temporal: ClassVar[Templates] = {
        "date": "DATE '{}'",
        "datetime": "TIMESTAMP '{}'",
        "instant": "TIMESTAMP '{}'",
        "time": "TIME '{}'",
    }
    # A limit stops MySQL from merging a step into the next.
    step = "{} AS (\n{}\nLIMIT 9223372036854775807\n)"
    most_length, length_unit = 64 * 2**20, "bytes"

    def name_fault(self, name: str) -> str | None:
        if len(name) > 64:
            return "is longer than 64 characters"
        return (
            "ends in a blank or has an emoji" if name[-1] == " " or max(name) > "\uffff" else None
        )

    def quoted(self, text: str) -> str:
        # Whether a backslash escapes depends on the session's mode.
        if "\\" in text:
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return "'" + text.replace("'", "''") + "'"

    def table(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        values = ",\n".join(f"ROW({', '.join(row)})" for row in rows)
        return f"SELECT * FROM (VALUES\n{values}\n) AS given ({', '.join(names)})"


_ENGINES = (_DuckDB, _SQLite, _Postgres, _MySQL, TSQL, Oracle, _Spark, _BigQuery, _Snowflake)
DIALECTS = {engine.name: engine() for engine in (*_ENGINES, Trino, Athena)} | {
    "postgresql": _Postgres()
}
