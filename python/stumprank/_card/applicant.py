"""One applicant: where the points come from, and the fewest changes that would bring more."""

import math
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._card.choosing import Lookup, cheapest
from stumprank._data.feature import Feature, refined
from stumprank._data.types import to_text, to_value
from stumprank._exports.python import live
from stumprank._spec.card import Content
from stumprank._spec.terms import Term

# A label, a number on its type's scale, or None if it is missing.
Value = str | float | None

# Float32 keeps these many digits.
_DIGITS = 6
_SECOND = 1e6
_STEPS = {
    **dict.fromkeys(("feature", "before", "after"), pl.String()),
    **{"value": pl.Object(), "gain": pl.Int64(), "total": pl.Int64()},
}


def explain(content: Content, record: Mapping[str, Any]) -> pl.DataFrame:
    values, rows = _read(content, record), list[tuple[Any, ...]]()
    for each in content.scored:
        term = each.term
        at = int(term.place([_slots(axis, [values[axis.name]]) for axis in term.axes])[0])
        text = next((e.text for e in term.entries() if e.at == at), None) or f"not: {term.sentence}"
        answers = ", ".join(_text(values[axis.name], axis) for axis in term.axes)
        rows.append(
            (term.name, answers, text, each.points[at], term.table.mean(), max(each.points))
        )
    if (name := content.about.offset) is not None:
        rows.append((name, str(record[name]), "(offset)", _offset(content, record), None, None))
    schema = dict.fromkeys(("feature", "value", "bin"), pl.String)
    figures = {"points": pl.Int64, "mean": pl.Float64, "most": pl.Int64}
    return pl.DataFrame(rows, {**schema, **figures}, orient="row")


def to_reach(content: Content, record: Mapping[str, Any], points: Any, fixed: Any) -> pl.DataFrame:
    wanted, values = math.ceil(content.cutoff(points)), _read(content, record)
    held = [fixed] if isinstance(fixed, str) else list(fixed)
    if strays := [name for name in held if name not in (*content.inputs, *(content.dropped or ()))]:
        known = checks.listed(list(values), strays[0])
        raise InputError(f"{strays[0]!r} cannot be fixed: the card's features are {known}")
    terms, options = [each.term for each in content.scored], {}
    for name, value in values.items():
        own = [term for term in terms if name in term.names]
        options[name] = _options(own, value, record[name])[: 1 if name in held else None]
    lookups = [_lookup(term, options) for term in terms]
    # Fewer changes come first, then fewer codes and empty answers, then shorter moves.
    unit = len(options) + 1
    costs = [
        [0.0, *(unit * (unit + 1) + min(each.distance, unit) for each in own[1:])]
        for own in options.values()
    ]
    start = content.intercept_points + _offset(content, record)
    chosen = cheapest(costs, lookups, wanted - start)

    def total(changed: Collection[int]) -> int:
        picks = [pick if at in changed else 0 for at, pick in enumerate(chosen)]
        return start + sum(each.points(picks) for each in lookups)

    changes, done, steps = [at for at, pick in enumerate(chosen) if pick], list[int](), []
    if (most := total(changes)) < wanted:
        aside = " with those features fixed" * bool(held)
        raise InputError(f"this applicant can reach at most {most} points{aside}, not {wanted}")
    while left := [at for at in changes if at not in done]:
        done.append(at := max(left, key=lambda each: total([*done, each])))
        name, offers = list(options.items())[at]
        new, gain = offers[chosen[at]], total(done) - total(done[:-1])
        steps.append((name, offers[0].text, new.text, new.answer, gain, total(done)))
    columns = enumerate(_STEPS.items())
    return pl.DataFrame(
        [pl.Series(name, [s[k] for s in steps], kind) for k, (name, kind) in columns]
    )


def _read(content: Content, record: Mapping[str, Any]) -> dict[str, Value]:
    """As `decide` reads it, with the same errors."""
    decider = live.of_model(content.spec())
    decider.decide(record)
    return {axis.name: axis.read(record) for axis in decider.axes}


def _offset(content: Content, record: Mapping[str, Any]) -> int:
    name = content.about.offset
    return 0 if name is None else int(content.spec().offsets([pl.Series([float(record[name])])])[0])


def _slots(axis: Feature, values: Sequence[Value]) -> NDArray[np.integer]:
    column = pl.Series(axis.name, values, pl.String if axis.type == "text" else pl.Float64)
    return _core.tables.locate([axis], [column], 1)[0]


def _text(value: Value, axis: Feature) -> str:
    if value is None:
        return "(missing)"
    return value if isinstance(value, str) else to_text(value, axis.type)


class _Option(NamedTuple):
    value: Value
    # The same, as a record would hold it.
    answer: Any
    text: str
    # Under 1 for an amount or a label, and infinite for a code or an empty answer.
    distance: float


def _options(terms: Sequence[Term], now: Value, given: Any) -> list[_Option]:
    """A feature's present value, then one in each other bin that its `terms` tell apart."""
    main, weights = terms[0].axes[0], np.array(terms[0].table.weights)
    finest = refined([term.axes[term.names.index(main.name)] for term in terms])[0]
    is_whole = isinstance(given, Integral) and main.type == "number"
    step = 1.0 if is_whole else _step(finest, now)
    codes = [member for level in finest.levels for member in level]
    here = int(_slots(finest, [now])[0])
    # The share of the training rows up to each interval. A rule's edges fall within those.
    passed = np.cumsum(weights) / (weights.sum() or 1)
    places = [
        passed[bisect_right(main.edges or (), edge)] for edge in (-math.inf, *(finest.edges or ()))
    ]

    options: list[_Option] = []
    for at, slot in enumerate(finest.slots()):
        value, distance = slot.members[0] if slot.members else None, math.inf
        if at == here:
            options.insert(0, _Option(now, given, slot.text, 0.0))
            continue
        if slot.kind == "unseen" and (main.categorical or main.type == "text"):
            continue
        if slot.kind in ("interval", "unseen"):
            lower, upper = (-math.inf, *(finest.edges or ()), math.inf)[at : at + 2]
            value = _nearest(lower, upper, now, step, codes)
        if slot.kind == "interval" and here < finest.intervals:
            distance = 0.9 * abs(places[at] - places[here]) + 0.1 * abs(at - here) / len(places)
        elif slot.kind not in ("special", "missing"):
            distance = 0.5
        answer = to_value(value, main.type) if isinstance(value, float) else value
        if is_whole and isinstance(value, float) and value.is_integer():
            answer = int(value)
        options.append(_Option(value, answer, slot.text, distance))
    return options


def _step(axis: Feature, now: Value) -> float:
    """The last digit that the edges and the present value use."""
    if axis.type != "number":
        return 1.0 if axis.type in ("date", "boolean") else _SECOND
    numbers = [
        each
        for each in (*(axis.edges or ()), now)
        if isinstance(each, float) and math.isfinite(each)
    ]
    powers = (int(Decimal(f"{each:.{_DIGITS}g}").as_tuple().exponent) for each in numbers)
    return float(10.0 ** min([0, *powers]))


def _nearest(lower: float, upper: float, now: Value, step: float, codes: Sequence[Value]) -> float:
    """A multiple of `step` in the interval, at the end nearer to `now`, if there is one."""
    is_above = isinstance(now, float) and now >= upper
    if math.isinf(lower) and math.isinf(upper):
        lower = 0.0
    is_downward = math.isinf(lower) or (is_above and math.isfinite(upper))
    edge = upper if is_downward else lower
    # A smaller step would vanish in float32.
    step = max(step, 10.0 ** (Decimal(edge).adjusted() - _DIGITS)) if edge else step
    size = Decimal(repr(step))
    first = math.ceil(Decimal(repr(edge)) / size)
    for k in range(len(codes) + 1):
        value = float((first - 1 - k if is_downward else first + k) * size)
        if lower <= value < upper and value not in codes:
            return value
    return lower if lower not in codes else math.nextafter(lower, upper)


def _lookup(term: Term, options: Mapping[str, Sequence[_Option]]) -> Lookup:
    slots = (_slots(axis, [each.value for each in options[axis.name]]) for axis in term.axes)
    distinct, places = zip(*(np.unique(own, return_inverse=True) for own in slots), strict=True)
    table = np.array(term.table.scores, np.int64)[term.place(np.meshgrid(*distinct, indexing="ij"))]
    return Lookup([list(options).index(name) for name in term.names], places, table)
