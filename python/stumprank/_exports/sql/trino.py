"""Trino, and Athena, which speaks its SQL.

It compiles an expression to one Java method, of at most 64 KB. Each lambda gets a method of its
own, and an array that is split from one text is a constant.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from stumprank._data.feature import Feature
from stumprank._exports.sql.dialect import Dialect, Templates, padding

_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?")
# Java compiles no method of over 8,000 bytes to machine code, and a test takes about 100.
_TESTS_IN_A_METHOD = 60
_FIELDS_IN_A_ROW = 30
_TYPES = {
    "number": "DOUBLE",
    "boolean": "BOOLEAN",
    "text": "VARCHAR",
    "date": "DATE",
    "datetime": "TIMESTAMP(6)",
    "instant": "TIMESTAMP(6) WITH TIME ZONE",
    "time": "TIME(6)",
}
_RESULT_TYPES = {pl.Float64: "DOUBLE", pl.Int64: "BIGINT", pl.String: "VARCHAR"}


class Trino(Dialect):
    name = "trino"
    text = "VARCHAR"
    is_nan = "IS_NAN({})"
    readers: ClassVar[Templates] = {"boolean": "CAST({} AS DOUBLE)", "time": "{}"}
    folding = "LOWER(TRIM(CAST({} AS VARCHAR), U&'" + padding(r"\{:04X}") + "'))"
    temporal: ClassVar[Templates] = {
        "date": "DATE '{}'",
        "datetime": "TIMESTAMP '{}'",
        "instant": "TIMESTAMP '{}'",
        "time": "TIME '{}'",
    }
    binding = "TRANSFORM(ARRAY[ROW({fields})], {alias} -> {body})[1]"
    field = "{value}"
    array = "ARRAY[{}]"
    sum_of_array = "REDUCE({}, {zero}, (total, part) -> total + part, total -> total)"
    reduction = "REDUCE({}, {}, {}, result -> result)"
    first_index = 1
    folds_constants = True
    most_arguments = 100
    most_plain = 300
    most_columns = 800
    most_length = 1_000_000

    def members(self, alias: str, names: Iterable[str]) -> dict[str, str]:
        """A row's fields have names only where it is cast to their types."""
        places = {name: divmod(at, _FIELDS_IN_A_ROW) for at, name in enumerate(names)}
        if len(places) <= _FIELDS_IN_A_ROW:
            return {name: f"{alias}[{at + 1}]" for name, (_, at) in places.items()}
        return {name: f"{alias}[{row + 1}][{at + 1}]" for name, (row, at) in places.items()}

    def bound(self, fields: Mapping[str, str], body: str, alias: str) -> str:
        if len(fields) <= _FIELDS_IN_A_ROW:
            return super().bound(fields, body, alias)
        values, rows = list(fields.values()), {}
        for first in range(0, len(values), _FIELDS_IN_A_ROW):
            row, apart = ",\n  ".join(values[first : first + _FIELDS_IN_A_ROW]), "apart"
            # It must not hide a column.
            while apart in row.lower():
                apart += "_"
            rows[str(first)] = f"TRANSFORM(ARRAY[0], {apart} -> ROW({row}))[1]"
        return super().bound(rows, body, alias)

    def listed(self, items: Iterable[str]) -> str:
        items = list(items)
        if all(map(_NUMBER.fullmatch, items)):
            is_real = any("e" in item for item in items)
            return self.split(items, self.double if is_real else self.integer)
        runs: list[list[str]] = [[]]
        tests = 0
        for item in items:
            own = 1 + len(re.findall(r"\b(?:WHEN|AND|OR)\b", item))
            if runs[-1] and tests + own > _TESTS_IN_A_METHOD:
                runs, tests = [*runs, []], 0
            runs[-1].append(item)
            tests += own
        arrays = list(map(super().listed, runs))
        while len(arrays) > 1:
            apart = [f"TRANSFORM(ARRAY[0], apart -> {array})" for array in arrays]
            firsts = range(0, len(apart), _TESTS_IN_A_METHOD)
            joined = (" ||\n".join(apart[at : at + _TESTS_IN_A_METHOD]) for at in firsts)
            arrays = [f"FLATTEN({each})" for each in joined]
        return arrays[0]

    def split(self, items: Iterable[object], kind: str) -> str:
        return f"CAST(SPLIT('{','.join(map(str, items))}', ',') AS ARRAY({kind}))"

    def rank(self, value: str, array: str, length: int) -> str:
        return f"WIDTH_BUCKET({value}, {array})"

    def find(self, value: str, keys: Sequence[Any]) -> str:
        if isinstance(keys[0], str):
            table = f"CAST(JSON {self.places_as_json(keys)} AS MAP(VARCHAR, BIGINT))"
        else:
            places = self.split(range(1, len(keys) + 1), self.integer)
            table = f"MAP({self.listed_keys(keys)}, {places})"
        return f"COALESCE(ELEMENT_AT({table}, {value}), 0)"

    def cases(
        self,
        names: Sequence[str],
        inputs: Mapping[Feature, pl.Series],
        results: Sequence[pl.Series],
    ) -> str:
        """As one text. Each row of VALUES would get a copy of the next step, to plan on its own."""
        for feature, column in inputs.items():
            for value in column:
                # It refuses what no table can hold.
                self.stored(value, feature)
        kinds = [_TYPES[feature.type] for feature in inputs]
        kinds += [_RESULT_TYPES[type(column.dtype)] for column in results]
        rows = (list(map(_as_text, row)) for row in zip(*inputs.values(), *results, strict=True))
        lines = ",\n".join(
            json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows
        )
        cells = enumerate(zip(kinds, names, strict=True), 1)
        columns = ", ".join(f"CAST(cells[{at}] AS {kind}) AS {name}" for at, (kind, name) in cells)
        table = f"CAST(JSON {self.string(f'[{lines}]')} AS ARRAY(ARRAY(VARCHAR)))"
        return f"SELECT {columns}\nFROM UNNEST({table}) AS given (cells)"


def _as_text(value: Any) -> str | None:
    return json.dumps(value) if isinstance(value, float) else None if value is None else str(value)


class Athena(Trino):
    name = "athena"
    grammar = "trino"
    most_length, length_unit = 262_144, "bytes"
