"""The one definition of `decide`. `to_python` copies this file, so it imports no package."""

from __future__ import annotations

import datetime as dt
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import reduce
from itertools import accumulate, chain, islice
from math import exp, floor, inf, isclose, isfinite, nextafter
from numbers import Real
from operator import add, getitem, itemgetter, xor
from typing import Any

Record = Mapping[str, Any]

WANTED = {
    "number": "a number",
    "boolean": "true or false, or 1 or 0",
    "text": "text",
    "date": "a date such as '2024-01-31'",
    "datetime": "a moment without a time zone, such as '2024-01-31T09:30:00'",
    "instant": "a moment with a time zone, such as '2024-01-31T09:30:00Z'",
    "time": "a time of day such as '09:30:00'",
    "duration": "a duration such as 'P1DT2H30M'",
}
EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)
DURATION = r"(-?)P(?=.)(?:(-?\d+)D)?(?:T(?=.)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?"
# The exponential of anything larger is beyond a float.
LARGEST_EXPONENT = 709.782712893384


class RecordError(ValueError):
    """The record lacks a key, or has a value that its feature cannot take."""


def ticks(value: Any, kind: str) -> float:
    """Days since 1970 for a date, and microseconds for the other kinds of time."""
    if kind == "duration":
        if isinstance(value, str) and (found := re.fullmatch(DURATION, value)):
            days, hours, minutes, seconds = (Decimal(each or 0) for each in found.groups()[1:])
            size = (((days * 24 + hours) * 60 + minutes) * 60 + seconds).scaleb(6)
            return float((-size if found[1] else size).to_integral_value("ROUND_FLOOR"))
        return float((value - dt.timedelta()) // MICROSECOND)
    if isinstance(value, str):
        value = (dt.time if kind == "time" else dt.datetime).fromisoformat(value)
    if kind == "time":
        value = dt.datetime.combine(EPOCH, value)
    elif type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    elapsed = value - (EPOCH.replace(tzinfo=dt.UTC) if kind == "instant" else EPOCH)
    return float(elapsed.days if kind == "date" else elapsed // MICROSECOND)


def amount(text: str, spelling: Mapping[str, str]) -> float | None:
    """A number as people write it, such as "$1,200.50", "(35)" or "7%"."""
    text = text.strip(spelling["padding"])
    if not text or re.search(spelling["missing"], text):
        return None
    text = unicodedata.normalize("NFKC", text).replace("−", "-", 1)
    if currency := next((each for each in text if unicodedata.category(each) == "Sc"), None):
        before, _, after = text.partition(currency)
        text = before.rstrip() + after.lstrip()
    text = re.sub(r" ?%$", "e-2", re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text))
    if not re.fullmatch(spelling["grammar"], text, re.ASCII):
        raise ValueError(text)
    groups = "[, '’]" if spelling["decimal"] == "." else "[. '’]"
    return float(re.sub(groups, "", text).replace(",", "."))


class Slots:
    """A feature's slots: the intervals in order, then the levels, then missing.

    An interval holds its lower edge. Without `edges`, slot 0 is for whatever no level has.
    """

    def __init__(self, described: Mapping[str, Any], error: type[Exception]) -> None:
        self.name, self.type, self.error = described["name"], described["type"], error
        self.edges, levels = described.get("edges", ()), described.get("levels", ())
        first = len(self.edges) + 1
        self.levels = {each: at for at, level in enumerate(levels, first) for each in level}
        self.missing = first + len(levels)
        # With `padding`, a label matches in any case, unless training held several spellings.
        self.padding = described.get("padding")
        self.folded: dict[str, int] = {}
        if self.padding:
            self.folded = {self.fold(label): at for label, at in reversed(self.levels.items())}
            for key in described.get("ambiguous", ()):
                self.folded.pop(key, None)
        self.spelling, self.unseen = described.get("spelling"), described.get("unseen", ())
        self.low, self.high, self.usual = described.get("usual", (-inf, inf, ""))

    def fold(self, label: str) -> str:
        return label.strip(self.padding).lower()

    def read(self, record: Record) -> Any:
        """Its value as a label or a float, or None if that is missing."""
        if self.name not in record:
            raise self.error(f"the record has no key {self.name!r}; give None for a missing value")
        value = record[self.name]
        try:
            if hasattr(value, "dtype") and value.shape == ():
                # A NumPy scalar. Its finest times would come out as plain integers.
                kind = value.dtype.kind
                value = (value.astype(f"{kind}8[us]") if kind in "mM" else value).item()
            if value is None or value != value:
                return None
            if self.type == "text":
                if isinstance(value, str):
                    return value
            elif self.type not in ("number", "boolean"):
                return ticks(value, self.type)
            elif isinstance(value, Real | Decimal):
                return float(value)
            elif isinstance(value, str) and self.spelling:
                return amount(value, self.spelling)
        except (TypeError, ValueError, ArithmeticError, AttributeError):
            pass
        shown = f"this {type(value).__name__}" if isinstance(value, int) else repr(value)[:60]
        raise self.error(f"{self.name!r} needs {WANTED[self.type]}, or None, not {shown}")

    def slot(self, value: Any, notes: list[str]) -> int:
        """Where a value that has been read falls. Whatever is odd about it goes into `notes`."""
        if value is None:
            slot = self.missing
        elif value in self.levels:
            slot = self.levels[value]
        elif self.type == "text":
            slot = self.folded.get(self.fold(value), 0)
        else:
            slot = bisect_right(self.edges, value)
            if not self.low <= value <= self.high:
                side = "below" if value < self.low else "above"
                notes.append(f"{self.name} is {side} its usual range in training, {self.usual}")
                return slot
        if slot in self.unseen:
            fault = "is missing, which was" if value is None else "has a value that was rare or"
            notes.append(f"{self.name} {fault} never seen in training")
        return slot

    def shortcuts(self) -> tuple[list[float], list[int | None], dict[Any, int | None]]:
        """`slot` worked out ahead: between cuts for numbers, and by value for the rest.

        None stands where there is more to do, such as a note.
        """

        def quiet(value: Any) -> int | None:
            notes: list[str] = []
            slot = self.slot(value, notes)
            return None if notes else slot

        if self.type not in ("number", "boolean"):
            labels = self.levels if self.type == "text" else ()
            return [], [None], {value: quiet(value) for value in (None, *labels)}
        ends = (nextafter(last, inf) for last in (*self.levels, self.high))
        cuts = sorted({*self.edges, *self.levels, self.low, *ends, inf})
        # NaN sorts last, with infinity.
        between = [*map(quiet, (-inf, *cuts[:-1])), None]
        return cuts, between, {None: quiet(None), False: quiet(0.0), True: quiet(1.0)}


class Decider:
    """Any model's way from a record to a decision. A subclass gives the score."""

    error: type[Exception] = RecordError
    exp: Callable[[float], float] = exp

    def __init__(self, model: Mapping[str, Any]) -> None:
        self.model = model
        self.axes = [Slots(each, self.error) for each in model["axes"]]
        self.shortcuts = [(axis.name, *axis.shortcuts()) for axis in self.axes]
        self.offset = None
        if "offset" in model:
            self.offset = Slots({"name": model["offset"], "type": "number"}, self.error)

    def locate(self, record: Record, notes: list[str]) -> list[int]:
        """The record's slot on each axis."""
        if type(record) is not dict and not isinstance(record, Mapping):
            raise self.error(f"a record is a dict of values, not this {type(record).__name__}")
        slots: list[int] = []
        for name, cuts, between, by_value in self.shortcuts:
            try:
                value = record[name]
                if type(value) is float:
                    slot = between[bisect_right(cuts, value)]
                elif type(value) is int:
                    slot = between[bisect_right(cuts, value + 0.0)]
                else:
                    slot = by_value[value]
            except (KeyError, TypeError, OverflowError):
                slot = None
            slots.append(self.work_out(len(slots), record, notes) if slot is None else slot)
        return slots

    def work_out(self, at: int, record: Record, notes: list[str]) -> int:
        return self.axes[at].slot(self.axes[at].read(record), notes)

    def score(self, record: Record, notes: list[str]) -> float:
        raise NotImplementedError

    def decide(self, record: Record) -> dict[str, Any]:
        notes: list[str] = []
        score = self.score(record, notes)
        if self.offset:
            score += self.read_offset(record)
        if link := self.model.get("link"):
            return {"score": score, link["output"]: self.mean(score), "notes": notes}
        return {"score": score, "notes": notes}

    def read_offset(self, record: Record) -> float:
        assert self.offset
        offset = self.offset.read(record)
        if offset is None or not isfinite(offset):
            raise self.error(f"the offset {self.offset.name!r} must be finite, not {offset}")
        return float(offset)

    def mean(self, score: float) -> float:
        """The probability, or a regressor's prediction."""
        link = self.model["link"]
        mean: float = link["slope"] * score + link["shift"]
        if link["kind"] == "identity":
            return max(mean, float(link.get("floor", -inf)))
        if link["kind"] != "clip":
            power = mean if link["kind"] == "log" else -mean
            grown = float(type(self).exp(power)) if power <= LARGEST_EXPONENT else inf
            if link["kind"] == "log":
                return grown
            flip, base = link.get("flip_rate", 0.0), link.get("base_rate", 0.0)
            mean = (1 / (1 + grown) - flip) / (1 - 2 * flip) * (1 - base) + base
        return min(max(mean, 0.0), 1.0)


class TreeSum(Decider):
    """The intercept plus a leaf of each tree.

    A split is (axis, cut, slots, left, right): slots below the cut, and those listed, go left.
    A child c is another split if c >= 0, and otherwise leaf ~c.
    """

    def score(self, record: Record, notes: list[str]) -> float:
        slots = self.locate(record, notes)
        score: float = self.model["intercept"]
        for tree in self.model["trees"]:
            splits = tree["splits"]
            at = 0 if splits else -1
            while at >= 0:
                axis, cut, listed, left, right = splits[at]
                at = left if slots[axis] < cut or slots[axis] in listed else right
            score += tree["leaves"][~at]
        return score


class TableSum(Decider):
    """The intercept plus a row of each term. A row starts with its bin's text and its score.

    The first terms have one axis each, the axes in order, and a row for each slot. With a
    `slope` of (rate, centre), the first row adds rate * (value - centre). The next terms number
    their cells with the last axis running fastest; None stands for all that are not listed. The
    last are rules: row 0 is for `when` each axis's slot is in a range(start, stop), else row 1.
    """

    def __init__(self, model: Mapping[str, Any]) -> None:
        super().__init__(model)
        self.intercept, terms = model["intercept"], model["terms"]
        self.scores = [{at: row[1] for at, row in term["rows"].items()} for term in terms]
        self.slopes = [(at, *term["slope"]) for at, term in enumerate(terms) if "slope" in term]
        self.grids = [(t["axes"], t["rows"]) for t in terms if len(t.get("axes", ())) > 1]
        rules = [term["when"] for term in terms if "when" in term]
        self.mains, self.rules = len(terms) - len(self.grids) - len(rules), len(rules)
        # For an axis and each of its slots: a byte for each rule, which is 1 if the slot fails it.
        self.failures: dict[int, list[int]] = {}
        for at in {at for when in rules for at in when}:
            # A rule's byte flips at each end of its ranges.
            flips = [0] * (self.axes[at].missing + 2)
            for byte, when in enumerate(rules):
                for slot in (0, *chain(*when[at])) if at in when else ():
                    flips[slot] ^= 1 << 8 * byte
            self.failures[at] = list(accumulate(flips, xor))

    def rows(self, slots: list[int]) -> list[Any]:
        """A record's row in each term, from its slot on each axis."""
        if not (self.grids or self.rules):
            return slots
        rows: list[Any] = slots[: self.mains]
        for axes, listed in self.grids:
            cell = 0
            for at in axes:
                cell = cell * (self.axes[at].missing + 1) + slots[at]
            rows.append(cell if cell in listed else None)
        failed = 0
        for at, by_slot in self.failures.items():
            failed |= by_slot[slots[at]]
        rows += failed.to_bytes(self.rules, "little")
        return rows

    def score(self, record: Record, notes: list[str]) -> float:
        rows = self.rows(self.locate(record, notes))
        parts = list(map(getitem, self.scores, rows))
        for at, rate, centre in self.slopes:
            if rows[at] == 0:
                if not isfinite(value := self.axes[at].read(record)):
                    raise self.error(f"{self.axes[at].name!r} has a slope, so it must be finite")
                parts[at] += rate * (value - centre)
        # Not `sum`, which rounds in its own way from Python 3.12.
        return float(reduce(add, parts, self.intercept))


class Card(TableSum):
    """Tables of whole points, whose rows end in a reason's text.

    A reason's shortfall is the sum of baseline minus points over the record's rows that have its
    text. The largest ones, from half a point up, are given, and of equal ones the earlier on the
    card. A term with a gate falls short only where that is open: where its start, plus a cell of
    each of its tables, is positive.
    """

    def __init__(self, model: Mapping[str, Any]) -> None:
        super().__init__(model)
        self.count, terms = model["reasons"], model["terms"]
        users: dict[str, set[int]] = {}
        for at, term in enumerate(terms):
            for _, _, text in term["rows"].values():
                users.setdefault(text, set()).add(at)
        order = {text: at for at, text in enumerate(users)}
        self.shared = {text for text, found in users.items() if len(found) > 1}
        # For each row: what sorts the strongest reason first, or None if it can be no reason.
        self.claims = [
            {
                at: (points - term["baseline"], order[text], text, term.get("gate"))
                if points <= term["baseline"] - 0.5 or text in self.shared
                else None
                for at, (_, points, text) in term["rows"].items()
            }
            for term in terms
        ]
        self.gates = model.get("gates", ())
        self.meanings: dict[int, tuple[float, str | None]] = {}

    def decide(self, record: Record) -> dict[str, Any]:
        notes: list[str] = []
        slots = self.locate(record, notes)
        rows = self.rows(slots)
        points = sum(map(getitem, self.scores, rows), self.intercept)
        if self.offset:
            points += floor(self.model["offset_rate"] * self.read_offset(record) + 0.5)
        probability, grade = self.meanings.get(points) or self.meaning(points)
        claims: Any = filter(None, map(getitem, self.claims, rows))
        if self.gates:
            # Gates are worked out only until there are enough reasons.
            claims = (c for c in sorted(claims, key=itemgetter(0, 1)) if self.counts(c, slots))
            claims = claims if self.shared else islice(claims, self.count)
        strongest = sorted(self.pooled(claims) if self.shared else claims)[: self.count]
        return {
            "points": points,
            "probability": probability,
            "grade": grade,
            "reasons": [claim[2] for claim in strongest],
            "notes": notes,
        }

    def counts(self, claim: Any, slots: list[int]) -> bool:
        if claim[0] >= 0 or claim[3] is None:
            return True
        total, tables = self.gates[claim[3]]
        for axes, values in tables:
            cell = 0
            for at in axes:
                cell = cell * (self.axes[at].missing + 1) + slots[at]
            total += values[cell]
        return bool(total > 0)

    def meaning(self, points: int) -> tuple[float, str | None]:
        """The probability of bad, and the safest grade whose fewest points are reached."""
        grades = (name for name, fewest in self.model["grades"] if points >= fewest)
        meaning = self.meanings[points] = self.mean(-points), next(grades, None)
        return meaning

    @staticmethod
    def pooled(claims: Any) -> list[Any]:
        gaps: dict[tuple[int, str], float] = {}
        for gap, order, text, _ in claims:
            gaps[order, text] = gaps.get((order, text), 0.0) + gap
        return [(gap, *reason) for reason, gap in gaps.items() if gap <= -0.5]


def check(decide: Callable[[Record], Record], cases: Mapping[str, Any]) -> int:
    """The number of cases, or an AssertionError for the first whose result is another."""
    import json

    for number, line in enumerate(cases["rows"]):
        values, results = json.loads(line)
        found = decide(dict(zip(cases["features"], values, strict=True)))
        for name, expected in zip(cases["results"], results, strict=True):
            # Platforms differ in the last digits of an exponential.
            is_near = name in ("probability", "prediction") and isclose(
                found[name], expected, rel_tol=1e-12, abs_tol=1e-15
            )
            if found[name] != expected and not is_near:
                raise AssertionError(f"case {number}: {name} is {found[name]!r}, not {expected!r}")
    return len(cases["rows"])
