"""One applicant: where the points come from, and the fewest changes that would bring more."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._card.choosing import Lookup, cheapest
from stumprank._data.feature import Feature
from stumprank._data.types import to_text, to_value
from stumprank._exports.python import live
from stumprank._spec.card import Content
from stumprank._spec.terms import Term

# A label, a number on its type's scale, or None if it is missing.
Value = str | float | None

# Float32 keeps these many digits.
_DIGITS = 6
_SECOND = 1e6


def explain(content: Content, record: Mapping[str, Any]) -> pl.DataFrame:
    values, rows = _read(content, record), []
    for each in content.scored:
        term = each.term
        at = int(term.place([_slots(axis, [values[axis.name]]) for axis in term.axes])[0])
        text = next((e.text for e in term.entries() if e.at == at), None) or f"not: {term.sentence}"
        answers = ", ".join(_text(values[axis.name], axis) for axis in term.axes)
        rows.append(
            (term.name, answers, text, each.points[at], term.table.mean(), max(each.points))
        )
    schema = dict.fromkeys(("feature", "value", "bin"), pl.String)
    figures = {"points": pl.Int64, "mean": pl.Float64, "most": pl.Int64}
    return pl.DataFrame(rows, {**schema, **figures}, orient="row")


def to_reach(content: Content, record: Mapping[str, Any], points: Any, fixed: Any) -> pl.DataFrame:
    wanted, values = math.ceil(content.cutoff(points)), _read(content, record)
    held = [fixed] if isinstance(fixed, str) else list(fixed)
    known = [*content.inputs, *(content.dropped or ())]
    for name in (name for name in held if name not in known):
        raise InputError(
            f"fixed names {name!r}, but the features are {checks.listed(values, name)}"
        )
    options = {
        name: _Options.of(content, name, value, record[name], is_fixed=name in held)
        for name, value in values.items()
    }
    lookups = [_lookup(each.term, options) for each in content.scored]
    costs = [own.costs(len(options)) for own in options.values()]
    chosen = cheapest(costs, lookups, wanted - content.intercept_points)

    def total(picks: Sequence[int]) -> int:
        return content.intercept_points + sum(each.points(picks) for each in lookups)

    if (most := total(chosen)) < wanted:
        aside = " with those features fixed" * bool(held)
        raise InputError(f"this applicant can reach at most {most} points{aside}, not {wanted}")
    picks, steps = [0] * len(chosen), []
    while left := [at for at, pick in enumerate(chosen) if picks[at] != pick]:
        at = max(left, key=lambda k: total([*picks[:k], chosen[k], *picks[k + 1 :]]))
        before, picks[at] = total(picks), chosen[at]
        own = list(options.values())[at]
        steps.append((own, chosen[at], total(picks) - before, total(picks)))
    columns = [
        pl.Series("feature", [own.axis.name for own, *_ in steps], pl.String),
        pl.Series("before", [own.texts[0] for own, *_ in steps], pl.String),
        pl.Series("after", [own.texts[pick] for own, pick, *_ in steps], pl.String),
        pl.Series("value", [own.answer(pick) for own, pick, *_ in steps], pl.Object),
        pl.Series("gain", [step[2] for step in steps], pl.Int64),
        pl.Series("total", [step[3] for step in steps], pl.Int64),
    ]
    return pl.DataFrame(columns)


def _read(content: Content, record: Mapping[str, Any]) -> dict[str, Value]:
    """As `decide` reads it, with the same errors."""
    decider = live.of_model(content.spec())
    decider.locate(record, [])
    return {axis.name: axis.read(record) for axis in decider.axes}


def _slots(axis: Feature, values: Sequence[Value]) -> NDArray[np.integer]:
    column = pl.Series(axis.name, values, pl.String if axis.type == "text" else pl.Float64)
    return _core.tables.locate([axis], [column], 1)[0]


def _text(value: Value, axis: Feature) -> str:
    if value is None:
        return "(missing)"
    return value if isinstance(value, str) else to_text(value, axis.type)


@dataclass(frozen=True)
class _Options:
    """A feature's present value, then one in each bin that any of its tables tells apart."""

    # That of its own table.
    axis: Feature
    values: list[Value]
    texts: list[str]
    # How far each is: the share of the training rows that it passes, or 1 if it is no amount.
    distances: list[float]
    is_whole: bool

    @classmethod
    def of(
        cls, content: Content, name: str, now: Value, given: Any, *, is_fixed: bool
    ) -> "_Options":
        terms = [each.term for each in content.scored if name in each.term.names]
        axes = [term.axes[term.names.index(name)] for term in terms]
        main, is_whole = axes[0], isinstance(given, Integral)
        offers: dict[Value, str] = {}
        edges = sorted({edge for axis in axes for edge in axis.edges or ()})
        codes = [member for axis in axes for level in axis.levels for member in level]
        if not main.categorical:
            spans = pairwise((-math.inf, *edges, math.inf))
            step = 1.0 if is_whole and main.type == "number" else _step(main, edges, now)
            for span, slot in zip(
                spans, Feature(name, main.type, tuple(edges)).slots(), strict=True
            ):
                offers[_nearest(*span, now, step, codes)] = slot.text
        offers |= {member: _text(member, main) for member in (*codes, None)}
        tried = [now, *offers]
        keys = [tuple(row) for row in np.transpose([_slots(axis, tried) for axis in axes]).tolist()]
        firsts = {key: at for at, key in reversed(list(enumerate(keys)))}
        kept = [0] if is_fixed else sorted(firsts.values())
        # The present value's bin has the name of the offer that shares it.
        twin = next((at for at in range(1, len(keys)) if keys[at] == keys[0]), 0)
        is_amount = [keys[at][0] < main.intervals for at in kept]
        texts = [offers[tried[at]] for at in kept[1:]]
        first = offers[tried[twin]] if twin and is_amount[0] else _text(now, main)

        weights = np.array(terms[0].table.weights)
        passed = np.cumsum(weights) / (weights.sum() or 1)
        distances = [
            abs(passed[keys[at][0]] - passed[keys[0][0]]) / 2 + abs(at - twin) / len(keys) / 20
            if amount and is_amount[0]
            else 0.5 if amount or (main.categorical and tried[at] is not None) else math.inf
            for at, amount in zip(kept, is_amount, strict=True)
        ]  # fmt: skip
        return cls(main, [tried[at] for at in kept], [first, *texts], distances, is_whole)

    def costs(self, features: int) -> list[float]:
        """Fewer changes come first, then fewer codes and empty answers, then shorter moves."""
        unit = features + 1
        return [0.0, *(unit * (unit + 1) + min(each, unit) for each in self.distances[1:])]

    def answer(self, pick: int) -> Any:
        value = self.values[pick]
        if not isinstance(value, float):
            return value
        is_count = self.is_whole and self.axis.type == "number" and value.is_integer()
        return int(value) if is_count else to_value(value, self.axis.type)


def _step(axis: Feature, edges: Sequence[float], now: Value) -> float:
    """The last digit that the edges and the present value use."""
    if axis.type != "number":
        return 1.0 if axis.type in ("date", "boolean") else _SECOND
    numbers = [each for each in (*edges, now) if isinstance(each, float) and math.isfinite(each)]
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


def _lookup(term: Term, options: Mapping[str, _Options]) -> Lookup:
    found = [np.unique(_slots(a, options[a.name].values), return_inverse=True) for a in term.axes]
    grid = np.meshgrid(*(slots for slots, _ in found), indexing="ij")
    places = term.place([each.ravel() for each in grid])
    table = np.array(term.table.scores, np.int64)[places].reshape(grid[0].shape)
    return Lookup([list(options).index(n) for n in term.names], [at for _, at in found], table)
