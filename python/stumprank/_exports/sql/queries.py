"""What `to_sql` gives: an expression, a card's whole query, or a query that checks an engine."""

import sys
from collections.abc import Sequence

import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._exports import cases, choices
from stumprank._exports.program import Program
from stumprank._exports.reasons import Reasons
from stumprank._exports.sql import writer
from stumprank._exports.sql.dialect import Dialect
from stumprank._exports.sql.engines import DIALECTS
from stumprank._spec.model import free_name
from stumprank._spec.terms import Term

# As a share of the largest possible sum. It allows for another order of addition, and another EXP.
_TOLERANCE = 1e-13


def to_expression(program: Program, dialect: str, max_length: int | None) -> str:
    query = _Query(program, dialect, max_length)
    return query.finished(writer.result(query.program, query.sql))


def to_query(
    program: Program,
    dialect: str,
    max_length: int | None,
    table: str,
    keep: Sequence[str],
    reasons: Reasons,
) -> str:
    """A SELECT of `keep`, the points, any grade, and the reasons."""
    query = _Query(program, dialect, max_length, [*keep, table])
    results = ["points", *(["grade"] if program.grades else []), *reasons.names]
    outputs = [*keep, *results]
    if len(set(map(query.sql.folded, outputs))) < len(outputs):
        raise InputError(f"the query would have two columns of one name in {outputs}; change keep")
    source = ".".join(map(query.sql.identifier, table.split(".")))
    kept = list(map(query.sql.identifier, keep))
    return query.finished(query.scored(source, kept, results, reasons))


def to_check(
    program: Program, dialect: str, max_length: int | None, reasons: Reasons | None = None
) -> str:
    """A SELECT of the test cases on which the engine gives another result."""
    query = _Query(program, dialect, max_length, [feature.name for feature in program.inputs])
    sql, rows = query.sql, _storable(cases.inputs(program), query.sql)
    results = cases.expected(program, rows)[-1 if program.mean_link else 0 :]
    if reasons and reasons.count:
        slots = reasons.ranking.locate(program.spec.read(rows), None)
        results += reasons.ranking.strongest(slots, reasons.count).get_columns()
    expected = [query.name(f"expected_{column.name}") for column in results]
    found = [query.name(f"found_{column.name}") for column in results]
    named = {column.name: column for column in rows}
    given = {feature: named[feature.name] for feature in program.inputs}
    kept = [*(sql.identifier(feature.name) for feature in program.inputs), *expected]
    source = query.add(sql.cases(kept, given, results), Dialect.step)
    compared = query.add(query.scored(source, kept, found, reasons), sql.fence)
    agreed = [
        f"({one} = {other} OR {one} IS NULL AND {other} IS NULL)"
        for one, other in zip(found, expected, strict=True)
    ]
    if not program.card:
        allowance = _allowance(program, rows, expected[0], sql)
        agreed = [f"ABS({found[0]} - {expected[0]}) <= {allowance}"]
    where = f"CASE WHEN {' AND '.join(agreed)} THEN 0 ELSE 1 END = 1"
    remedy = "load test_cases() as a table, and score that"
    return query.finished(f"SELECT * FROM {compared}\nWHERE {where}", remedy)


def _storable(rows: pl.DataFrame, sql: Dialect) -> pl.DataFrame:
    """The nearest values that the engine's tables can hold."""

    def held(column: pl.Series) -> pl.Series:
        if column.dtype == pl.Float64:
            column = column if sql.is_nan else column.fill_nan(None)
            return (
                column if sql.has_infinity else column.clip(-sys.float_info.max, sys.float_info.max)
            )
        return (
            column.replace("", None)
            if column.dtype == pl.String and not sql.has_empty_text
            else column
        )

    return pl.DataFrame({column.name: held(column.alias("")) for column in rows})


def _allowance(program: Program, rows: pl.DataFrame, expected: str, sql: Dialect) -> str:
    lines = (
        t.values({t.name: rows.to_series(program.position[t.name])}, 1)
        for t in program.terms
        if t.slope
    )
    error = _TOLERANCE * (program.magnitude + sum(float(abs(own).max()) for own in lines) or 1.0)
    if (link := program.mean_link) is None:
        return sql.real(error)
    error = link.slope * error + _TOLERANCE * abs(link.shift)
    if link.kind == "identity":
        return sql.real(error)
    return f"{sql.real(error + _TOLERANCE)} * {expected}"


class _Query:
    """The named steps that come before a final SELECT."""

    def __init__(
        self, program: Program, dialect: str, max_length: int | None, taken: Sequence[str] = ()
    ) -> None:
        self.sql = DIALECTS[checks.choice("dialect", dialect, DIALECTS)]
        self.program = program.lowered(self.sql.lowering)
        for feature in (*program.inputs, *(axis for term in program.terms for axis in term.axes)):
            self.sql.require_labels(feature)
        self._most = (
            self.sql.most_length
            if max_length is None
            else checks.integer("max_length", max_length, 1)
        )
        self._taken = {self.sql.folded(name) for name in taken}
        self._steps: list[str] = []

    def name(self, wanted: str) -> str:
        return self.sql.identifier(free_name(wanted, self._taken))

    def add(self, select: str, form: str | None = None) -> str:
        name = self.name(f"step_{len(self._steps)}")
        self._steps.append((form or self.sql.step).format(name, select))
        return name

    def finished(self, final: str, remedy: str | None = None) -> str:
        text = "WITH " + ",\n".join(self._steps) + f"\n{final}" if self._steps else final
        text = self.sql.laid_out(text)
        if (length := self.sql.length(text)) > self._most:
            raise InputError(
                f"this SQL has {length:,} {self.sql.length_unit}, and {self.sql.name} takes at "
                f"most {self._most:,}; {remedy or writer.shrinking(self.program)}, or pass your "
                "own engine's limit as max_length="
            )
        return text

    def scored(
        self, source: str, kept: Sequence[str], outputs: Sequence[str], reasons: Reasons | None
    ) -> str:
        """A SELECT of `kept` and the `outputs`: the result, any grade, and the reasons."""
        program, sql = self.program, self.sql
        result = f"{writer.result(program, sql)} AS {outputs[0]}"
        if len(outputs) == 1:
            return _select([*kept, result], source)
        keys: dict[str, str] = {}

        def summed(start: int, terms: Sequence[Term]) -> str:
            return writer.summed(program, sql, f"CAST({start} AS {sql.integer})", terms)

        for start, terms, gated in reasons.priorities(program) if reasons and reasons.count else ():
            parts = [summed(start, terms)] if start or terms else []
            parts += [
                f"CASE WHEN {summed(gate.start, gate.terms)} > 0 THEN 1 ELSE 0 END"
                f" * ({summed(0, [own])})"
                for gate, own in gated
            ]
            keys[self.name(f"priority_{len(keys) + 1}")] = "\n  + ".join(parts)
        step = self.add(_select([*kept, result, *(f"{v} AS {k}" for k, v in keys.items())], source))
        words = []
        if grades := program.grades:
            words.append(self._worded(outputs[0], grades.floors, grades.names))
        last = None
        for rank in range(reasons.count if reasons else 0):
            # The next reason is that of the greatest priority below the last.
            greatest, last = sql.greatest(list(keys), last), self.name(f"strongest_{rank + 1}")
            step = self.add(_select([f"{step}.*", f"{greatest} AS {last}"], step))
            assert reasons
            ranking = reasons.ranking
            code = sql.remainder.format(last, ranking.modulus) if ranking.pools else last
            words.append(self._worded(code, range(1, ranking.modulus), [None, *ranking.texts]))
        named = (f"{word} AS {name}" for word, name in zip(words, outputs[1:], strict=True))
        return _select([*kept, outputs[0], *named], step)

    def _worded(self, value: str, floors: Sequence[float], texts: Sequence[str | None]) -> str:
        """The first text, or that of the last floor that the value reaches."""
        choice = choices.search(0, floors, list(map(self.sql.constant, texts)))
        return writer.Writer(self.sql, {0: Feature("", "number")}, {0: value}).write(choice)


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
