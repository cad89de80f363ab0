"""A Polars expression, built of native operations only, so that it streams and serialises."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import polars as pl
import polars.selectors as cs

from stumprank._data.feature import Feature, Level
from stumprank._data.matching import PADDING
from stumprank._data.types import DAY, FeatureType
from stumprank._exports import choices, labels
from stumprank._exports.choices import LONGEST_CHAIN, Choice, Condition, Outcome
from stumprank._exports.program import TERMS_IN_A_ROW, Program, by_label, strides, through, total
from stumprank._spec.terms import Term

_CALLS: dict[str, Callable[..., pl.Expr]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "exp": pl.Expr.exp,
    "clip": lambda value: value.clip(0, 1),
    "floor": pl.Expr.clip,
}
_NUMBERS = cs.numeric() | cs.boolean()
_DAYS = cs.date() | cs.datetime(time_zone=None)
_ACCEPTED: dict[FeatureType, cs.Selector] = {
    "number": _NUMBERS,
    "boolean": _NUMBERS,
    "date": _DAYS,
    "datetime": _DAYS,
    "instant": cs.datetime(time_zone="*"),
    "duration": cs.duration(),
    "time": cs.time(),
    "text": cs.string() | cs.categorical() | cs.enum(),
}


def to_expr(program: Program) -> pl.Expr:
    program = program.lowered(labels.as_python)
    writer = _Writer(program)
    terms = [writer.term(term) for term in program.terms]
    terms += [writer.outcome(choices.of_tree(tree, program.features)) for tree in program.trees]
    start = writer.outcome(program.intercept)
    if not program.inputs:
        start = pl.repeat(start, pl.len())
    guards = [_type_guard(feature) for feature in program.inputs]
    # Polars' time to plan a sum grows with its size times its depth. So only an additive model's
    # scores, where that keeps every bit, are added in one long run.
    run = TERMS_IN_A_ROW if program.terms and not program.is_card else 2
    result = _sum([_sum([start, *guards], 2), *terms], run)
    if writer.folded:
        # Each column is folded once, however many terms or splits read it.
        result = pl.struct(writer.folded).struct.with_fields(sum=result).struct.field("sum")
    if program.offset and (rate := program.spec.about.offset_rate):
        result += (rate * _value(program.offset) + 0.5).floor().cast(pl.Int64)
    elif program.offset:
        result += _value(program.offset)
    if program.mean_link:
        result = through(program.mean_link, result, lambda name, *a: _CALLS[name](*a), pl.lit)
    return result.alias(program.output)


def _sum(terms: Sequence[pl.Expr], run: int) -> pl.Expr:
    return total(terms, operator.add, lambda group: group, run)


def _column(feature: Feature) -> pl.Expr:
    # `pl.col` would read "*" and "^…$" as patterns.
    return cs.by_name(feature.name).as_expr()


def _type_guard(feature: Feature) -> pl.Expr:
    """Zero, or a failed cast if the column holds another kind of value than in training."""
    column = _column(feature)
    fits = pl.dtype_of(column).matches(_ACCEPTED[feature.type])
    blank = column.is_null() | (pl.dtype_of(column).matches(cs.float()) & _is_nan(column))
    complaint = pl.when(~fits & ~blank).then(pl.lit(f"expected {feature.type} values"))
    return complaint.cast(pl.Int8).fill_null(0)


def _is_nan(column: pl.Expr) -> pl.Expr:
    return column.to_physical().cast(pl.Float64, strict=False).is_nan()


def _value(feature: Feature) -> pl.Expr:
    """The mirror of `types.physical`, as text or Float64, with NaN made null."""
    column = _column(feature)
    if feature.type == "text":
        # Any other type that passes the guard is a column of blanks.
        return pl.when(pl.dtype_of(column).matches(_ACCEPTED["text"])).then(column.cast(pl.String))
    if feature.type in ("number", "boolean"):
        return column.cast(pl.Float64).fill_nan(None)
    ticks = column.to_physical().cast(pl.Int64, strict=False)
    return _on_scale(ticks, pl.dtype_of(column), feature.type)


def _key(feature: Feature) -> pl.Expr:
    text = _value(feature)
    folded = text.str.strip_chars(PADDING).str.to_lowercase()
    if not feature.ambiguous:
        return folded
    return pl.when(_among(folded, feature.ambiguous)).then(text).otherwise(folded)


def _on_scale(ticks: pl.Expr, dtype: pl.DataTypeExpr, kind: FeatureType) -> pl.Expr:
    in_nanoseconds = dtype.matches(cs.datetime("ns") | cs.duration("ns") | cs.time())
    in_milliseconds = dtype.matches(cs.datetime("ms") | cs.duration("ms"))
    divisor = pl.when(in_nanoseconds).then(pl.lit(1000, pl.Int64)).otherwise(1)
    of_dates = pl.when(dtype.matches(cs.date())).then(pl.lit(DAY, pl.Int64))
    times = of_dates.when(in_milliseconds).then(1000).otherwise(1)
    if kind == "date":
        return (ticks // (pl.lit(DAY, pl.Int64) * divisor // times)).cast(pl.Float64)
    return (ticks // divisor).cast(pl.Float64) * times


class _Writer:
    def __init__(self, program: Program) -> None:
        self.position = program.position
        self.dtype: pl.DataType = pl.Int64() if program.is_card else pl.Float64()
        self.values = [_value(feature) for feature in program.features]
        self.folded: list[pl.Expr] = []
        for at in program.used:
            if program.features[at].lenient:
                self.folded.append(_key(program.features[at]).alias(f"v{at}"))
                self.values[at] = pl.field(f"v{at}")

    def term(self, term: Term) -> pl.Expr:
        scores: Sequence[float] = term.table.scores
        scores = list(map(int, scores)) if self.dtype == pl.Int64 else scores
        if term.is_rule:
            sides = choices.of_rule(term, self.position)
            met = pl.all_horizontal(pl.any_horizontal(map(self._holds, own)) for own in sides)
            return pl.when(met).then(self.outcome(scores[0])).otherwise(self.outcome(scores[1]))
        if slope := term.slope:
            (axis,), value = term.axes, self.values[self.position[term.name]]
            line = scores[0] + slope.rate * (value - slope.centre)
            found = (
                _mapped(value, by_label(axis, scores), line, self.dtype) if axis.levels else line
            )
            return pl.when(value.is_null()).then(scores[-1]).otherwise(found)
        if len(term.axes) == 1 and term.cells is None:
            return self._by_slot(term.axes[0], scores, self.dtype)
        parts = (
            self._by_slot(axis, range(0, axis.slot_count * stride, stride), pl.Int64())
            for axis, stride in zip(term.axes, strides(term), strict=True)
        )
        cells = range(len(scores)) if term.cells is None else term.cells
        listed = dict(zip(cells, scores, strict=False))
        return _mapped(reduce(operator.add, parts), listed, scores[-1], self.dtype)

    def _by_slot(self, axis: Feature, values: Sequence[float], dtype: pl.DataType) -> pl.Expr:
        at = self.position[axis.name]
        value, edges = self.values[at], axis.edges or ()
        if len(edges) > LONGEST_CHAIN:
            by_interval = dict(enumerate(values[: axis.intervals]))
            found = _mapped(value.bin_intervals(edges, labels=False), by_interval, None, dtype)
        else:
            found = self.outcome(choices.search(at, edges, values[: axis.first_level]), dtype)
        if axis.levels:
            found = _mapped(value, by_label(axis, values), found, dtype)
        return pl.when(value.is_null()).then(pl.lit(values[-1], dtype)).otherwise(found)

    def outcome(self, outcome: Outcome, dtype: pl.DataType | None = None) -> pl.Expr:
        if not isinstance(outcome, Choice):
            return pl.lit(outcome, dtype or self.dtype)
        chain: Any = pl
        for condition, then in outcome.branches:
            chain = chain.when(self._holds(condition)).then(self.outcome(then, dtype))
        return chain.otherwise(self.outcome(outcome.otherwise, dtype))  # type: ignore[no-any-return]

    def _holds(self, condition: Condition) -> pl.Expr:
        """A comparison with null is null, which `when` takes as false."""
        value, span = self.values[condition.feature], condition.span
        either = [value.is_null()] if condition.missing else []
        if condition.among:
            either.append(_among(value, condition.among))
        if span is not None:
            both = [] if span.lower is None else [value >= span.lower]
            both += [] if span.upper is None else [value < pl.lit(span.upper)]
            both += [~_among(value, span.without)] if span.without else []
            either.append(reduce(operator.and_, both) if both else value.is_not_null())
        return reduce(operator.or_, either) if either else pl.lit(False)


def _mapped(key: pl.Expr, pairs: Mapping[Any, float], default: Any, dtype: pl.DataType) -> pl.Expr:
    """A hash lookup."""
    values = pl.Series(list(pairs.values()), dtype=dtype)
    return key.replace_strict(pl.Series(list(pairs)), values, default=default, return_dtype=dtype)


def _among(value: pl.Expr, members: Level) -> pl.Expr:
    return value == pl.lit(members[0]) if len(members) == 1 else value.is_in(list(members))
