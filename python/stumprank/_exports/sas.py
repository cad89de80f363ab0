"""A card as statements for a SAS DATA step."""

import datetime as dt
import math
import re
import struct
from collections.abc import Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase

from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._data.types import DAY
from stumprank._exports import choices, labels
from stumprank._exports.choices import Choice, Condition, Outcome
from stumprank._exports.literals import as_ratio, is_whole
from stumprank._exports.program import Program, by_label
from stumprank._exports.reasons import Gate, Reasons
from stumprank._spec.model import free_name
from stumprank._spec.terms import Term

_NAME_BYTES = 32
_TEXT_BYTES = 32_767
# SAS counts days or seconds from 1960.
_DAYS_TO_1970 = 3653
_MICROSECONDS = 10**6
# Its calendar has no leap day in these years. Each is the next day, counted from 1970.
_AFTER_LOST_DAYS = [(dt.date(year, 3, 1) - dt.date(1970, 1, 1)).days for year in (4000, 8000)]
_LAST_DAY = 2_936_547
_DATE_FORMATS = ("DATE", "DDMMYY", "MMDDYY", "YYMMDD", "E8601DA")
# `matching.PADDING` at either end. The option `o` has SAS compile it once.
_BLANK = r"([ \t\r\n]|' || 'C2A0'x || ')+"
_TRIMMING = f"'s/^{_BLANK}|{_BLANK}$//o'"


def to_sas(program: Program, reasons: Reasons) -> str:
    return "\n".join(_Step(program.lowered(labels.as_ascii), reasons).lines())


class _Step:
    def __init__(self, program: Program, reasons: Reasons) -> None:
        self.program, self.reasons = program, reasons
        self.taken: dict[str, str] = {}
        for name in (feature.name for feature in program.inputs):
            if (key := name.lower().rstrip(" ")) in self.taken:
                raise InputError(
                    f"SAS would take {self.taken[key]!r} and {name!r} for one variable; rename the "
                    "column and fit again"
                )
            self.taken[key] = name
        self.features = {at: program.features[at] for at in program.used}
        self.names = {at: _name(feature.name) for at, feature in self.features.items()}
        self.scratch: list[str] = []
        # The variable that holds each folded column's key.
        self.keys = {
            at: self._variable(f"_label_{at + 1}") for at, f in self.features.items() if f.lenient
        }

    def lines(self) -> Iterator[str]:
        program, reasons = self.program, self.reasons
        assert program.card
        points = free_name("points", self.taken)
        yield f"{points} = {int(program.intercept)};"
        yield from self._guards()
        yield from self._folded()
        yield from self._added(points, program.terms)
        if program.offset and (rate := program.spec.about.offset_rate):
            yield f"if missing({_name(program.offset.name)}) then do;"
            yield f"  putlog {_text(f'ERROR: {program.offset.name} must not be missing.')};"
            yield from ("  abort;", "end;")
            # FLOOR would take a product that is a hair below a whole number for that number.
            product = f"{_number(rate)} * {_name(program.offset.name)}"
            yield f"{points} = {points} + floorz({product} + {_number(0.5)});"
        scale = program.card.scale
        exponent = f"({points} - {_number(scale.offset)}) / {_number(scale.factor)}"
        yield f"{free_name('probability', self.taken)} = logistic(-({exponent}));"
        if grades := program.grades:
            yield _length([grade := free_name("grade", self.taken)], grades.names)
            yield from self._worded(grade, points, grades.floors, grades.names)
        if reasons.count:
            yield from self._reasons()
        if self.scratch:
            yield "drop " + "\n  ".join(self.scratch) + ";"

    def _guards(self) -> Iterator[str]:
        """SAS would make an absent variable and convert a wrong one, and only note it."""
        yield "options varinitchk=error;"
        for at, feature in self.features.items():
            name, is_text = self.names[at], feature.type == "text"
            faults = {
                f"vtype({name}) ne '{'C' if is_text else 'N'}'": "text" if is_text else "a number"
            }
            if feature.type == "date":
                faults[f"{name} > {_LAST_DAY}"] = "a date, not a datetime"
            elif feature.type in ("datetime", "instant"):
                formats = ", ".join(map(_text, _DATE_FORMATS))
                faults[f"vformatn({name}) in ({formats})"] = "a datetime, not a date"
            for test, wanted in faults.items():
                yield f"if {test} then do;"
                yield f"  putlog {_text(f'ERROR: {feature.name} must be {wanted}.')};"
                yield "  abort;"
                yield "end;"

    def _folded(self) -> Iterator[str]:
        for at, key in self.keys.items():
            name = self.names[at]
            # The first assignment gives it the variable's length.
            yield f"{key} = {name};"
            yield f"{key} = prxchange({_TRIMMING}, -1, {key});"
            yield f"{key} = translate({key}, '{ascii_lowercase}', '{ascii_uppercase}');"
            if ambiguous := self.features[at].ambiguous:
                yield f"if {self._holds(Condition(at, among=ambiguous))} then {key} = {name};"

    def _reasons(self) -> Iterator[str]:
        ranking = self.reasons.ranking
        offers: list[str] = []
        names = [free_name(name, self.taken) for name in self.reasons.names]
        yield _length(names, ranking.texts)
        gates: dict[Gate, str] = {}
        for start, terms, gated in self.reasons.priorities(self.program):
            offers.append(self._variable(f"_priority_{len(offers) + 1}"))
            yield f"{offers[-1]} = {start};"
            yield from self._added(offers[-1], terms)
            for gate, own in gated:
                if gate not in gates:
                    gates[gate] = self._variable(f"_gate_{len(gates) + 1}")
                    yield f"{gates[gate]} = {gate.start};"
                    yield from self._added(gates[gate], gate.terms)
                yield f"if {gates[gate]} > 0 then do;"
                yield from (f"  {line}" for line in self._added(offers[-1], [own]))
                yield "end;"
        code = self._variable("_reason")
        for rank, name in enumerate(names, 1):
            if rank > len(offers):
                yield f"{name} = ' ';"
                continue
            listed = ",\n  ".join(offers)
            yield f"{code} = mod(max(0, largest({rank}, {listed})), {ranking.modulus});"
            yield from self._worded(name, code, range(1, ranking.modulus), [" ", *ranking.texts])

    def _variable(self, wanted: str) -> str:
        self.scratch.append(free_name(wanted, self.taken))
        return self.scratch[-1]

    def _added(self, target: str, terms: Sequence[Term]) -> Iterator[str]:
        for term in terms:
            _require_apart(term, self.program)
            steps = [f"{target} = {target} + {int(value)};" for value in term.table.scores]
            if not term.is_rule:
                yield from self._run(choices.of_term(term, steps, self.program.position, _padded))
                continue
            sides = choices.of_rule(term, self.program.position)
            met = "\n    and ".join(f"({' or '.join(map(self._meets, own))})" for own in sides)
            yield from ("select;", f"  when ({met}) {steps[0]}", f"  otherwise {steps[1]}", "end;")

    def _meets(self, condition: Condition) -> str:
        """As `_holds`, for any condition, with no test before it."""
        at, span = condition.feature, condition.span
        is_missing = self._holds(Condition(at, missing=True))
        either = [is_missing] if condition.missing else []
        either += [self._holds(Condition(at, among=condition.among))] if condition.among else []
        if span is not None:
            both = [f"not {is_missing}"]
            for relation, bound in (("ge", span.lower), ("<", span.upper)):
                if bound is not None:
                    both.append(f"{self.names[at]} {relation} {_literal(bound, self.features[at])}")
            both += (
                [f"not ({self._holds(Condition(at, among=span.without))})"] if span.without else []
            )
            either.append(" and ".join(both))
        return " or ".join(either)

    def _worded(
        self, target: str, source: str, floors: Sequence[float], texts: Sequence[str]
    ) -> Iterator[str]:
        self.features[-1], self.names[-1] = Feature(source, "number"), source
        return self._run(choices.search(-1, floors, [f"{target} = {_text(t)};" for t in texts]))

    def _run(self, outcome: Outcome) -> Iterator[str]:
        if not isinstance(outcome, Choice):
            yield str(outcome)
            return
        heads = [f"when ({self._holds(condition)})" for condition, _ in outcome.branches]
        yield "select;"
        for head, then in zip(
            (*heads, "otherwise"),
            (*(t for _, t in outcome.branches), outcome.otherwise),
            strict=True,
        ):
            if isinstance(then, Choice):
                yield f"  {head} do;"
                yield from (f"    {line}" for line in self._run(then))
                yield "  end;"
            else:
                yield f"  {head} {then}"
        yield "end;"

    def _holds(self, condition: Condition) -> str:
        """A missing value is below every number, but its own test always comes before `<`."""
        feature, name = self.features[condition.feature], self.names[condition.feature]
        if condition.missing:
            return f"missing({name})"
        name = self.keys.get(condition.feature, name)
        if condition.span and condition.span.upper is not None:
            return f"{name} < {_literal(condition.span.upper, feature)}"
        members = [_literal(member, feature) for member in condition.among]
        if feature.type == "text" and len(members) > 1:
            return f"{name} in (" + ",\n      ".join(members) + ")"
        # A list may hold only constants, and a number may be written as a quotient.
        return "\n      or ".join(f"{name} = {member}" for member in members)


def _require_apart(term: Term, program: Program) -> None:
    """SAS ignores trailing blanks, and takes blank text for missing."""
    for at, axis in ((at, axis) for at, axis in enumerate(term.axes) if axis.type == "text"):
        slots: Sequence[float] = range(axis.slot_count) if len(term.axes) > 1 else term.table.scores
        unlisted = {}
        if term.is_rule:
            # It lists only the labels on one side.
            slots, column = term.masks[at][1], program.features[program.position[axis.name]]
            unlisted = by_label(column, [slots[0]] * column.slot_count)
        seen: dict[str, tuple[str | None, float]] = {"": (None, slots[-1])}
        for label, own in (unlisted | by_label(axis, slots)).items():
            other, theirs = seen.setdefault(label.rstrip(" "), (label, own))
            if theirs != own:
                raise InputError(
                    f"SAS cannot tell {label!r} from {'missing' if other is None else repr(other)} "
                    f"in column {axis.name!r}; strip blanks, make empty text null, and fit again"
                )


def _padded(label: str) -> bytes:
    return label.encode().ljust(256)


def _name(name: str) -> str:
    if len(name.encode()) > _NAME_BYTES or not name.isprintable() or name[:1] in ("", " "):
        raise InputError(
            f"a SAS name has 1 to {_NAME_BYTES} printable bytes and no leading blank, unlike "
            f"{name!r}; rename that column and fit again"
        )
    return name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else f"{_text(name)}n"


def _text(text: str) -> str:
    """In single quotes, where & and % start no macro."""
    if len(text.encode()) > _TEXT_BYTES:
        raise InputError(f"the text {text[:40]!r}... is longer than SAS's {_TEXT_BYTES:,} bytes")
    if not text.isprintable():
        return f"'{text.encode().hex().upper()}'x"
    return "'" + (text or " ").replace("'", "''") + "'"


def _length(names: Sequence[str], texts: Sequence[str]) -> str:
    return f"length {' '.join(names)} $ {max([1, *(len(text.encode()) for text in texts)])};"


def _literal(value: float | str, feature: Feature) -> str:
    if isinstance(value, str):
        return _text(value)
    if feature.type in ("number", "boolean"):
        return _number(value)
    ticks, day = math.ceil(value), 1 if feature.type == "date" else DAY
    if feature.type in ("date", "datetime", "instant"):
        ticks += (_DAYS_TO_1970 - sum(ticks >= after * day for after in _AFTER_LOST_DAYS)) * day
    return _number(ticks if feature.type == "date" else ticks / _MICROSECONDS)


def _number(number: float) -> str:
    """SAS does not promise to read a decimal as the nearest double."""
    if is_whole(number):
        return str(int(number))
    if ratio := as_ratio(number):
        return "({} / {})".format(*ratio)
    return f"input('{struct.pack('>d', number).hex().upper()}', hex16.)"
