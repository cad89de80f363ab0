"""PMML's expressions and predicates."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from stumprank._data.feature import Level
from stumprank._exports.choices import Condition
from stumprank._exports.literals import is_whole


def element(tag: str, /, *children: Element, text: str | None = None, **attributes: Any) -> Element:
    made = Element(tag, {key: spelt(v) for key, v in attributes.items() if v is not None})
    made.extend(children)
    made.text = text
    return made


def spelt(value: float | str) -> str:
    if isinstance(value, str | bool):
        return value if isinstance(value, str) else str(value).lower()
    # JPMML misorders an interval's ends if one is a whole number beyond 32 bits.
    return str(int(value)) if is_whole(value) and abs(value) < 2**31 else repr(float(value))


def constant(value: float | str) -> Element:
    return element("Constant", text=spelt(value), dataType=_kind(value))


def reference(field: str) -> Element:
    return element("FieldRef", field=field)


def apply(function: str, *arguments: Element) -> Element:
    if function == "clip":
        return apply("min", apply("max", *arguments, constant(0)), constant(1))
    if function == "floor":
        # `max` alone would skip a missing score.
        return apply("if", apply("isNotMissing", arguments[0]), apply("max", *arguments))
    return element("Apply", *arguments, function=function)


def mapped(field: str, pairs: Mapping[Any, float], default: float) -> Element:
    """A missing value gets the default too: some evaluators confuse the two."""
    rows = (
        element("row", element("key", text=spelt(key)), element("value", text=spelt(value)))
        for key, value in (pairs or {"0": default}).items()
    )
    table = element("FieldColumnPair", field=field, column="key"), element("InlineTable", *rows)
    defaults: dict[str, Any] = {"defaultValue": default, "mapMissingTo": default}
    return element("MapValues", *table, outputColumn="value", dataType="double", **defaults)


def discretized(field: str, edges: Sequence[float], values: Sequence[float | str]) -> Element:
    """The value of the interval that the field is in."""
    if not edges:
        return constant(values[0])
    bins = []
    for lower, upper, value in zip((None, *edges), (*edges, None), values, strict=True):
        # The first and the last hold the infinities.
        closure = "closedClosed" if upper is None else "closedOpen"
        interval = element("Interval", closure=closure, leftMargin=lower, rightMargin=upper)
        bins += [element("DiscretizeBin", interval, binValue=value)] if lower != upper else []
    return element("Discretize", *bins, field=field, dataType=_kind(values[0]))


def _kind(value: float | str) -> str:
    return "string" if isinstance(value, str) else "double"


def predicate(condition: Condition, field: str) -> Element:
    """A comparison with a missing value is unknown, which counts as false."""
    either = [compared(field, "isMissing")] if condition.missing else []
    either += _among(field, condition.among, "equal", "isIn")
    if span := condition.span:
        bounds = (("greaterOrEqual", span.lower), ("lessThan", span.upper))
        both = [compared(field, relation, bound) for relation, bound in bounds if bound is not None]
        both += _among(field, span.without, "notEqual", "isNotIn")
        either.append(joined("and", both) if both else compared(field, "isNotMissing"))
    return joined("or", either)


def compared(field: str, relation: str, value: float | str | None = None) -> Element:
    return element("SimplePredicate", field=field, operator=relation, value=value)


def joined(operator: str, parts: Sequence[Element]) -> Element:
    if len(parts) == 1:
        return parts[0]
    return element("CompoundPredicate", *parts, booleanOperator=operator)


def _among(field: str, members: Level, of_one: str, of_many: str) -> list[Element]:
    """Evaluators disagree on an array's escapes, so a label that needs one is tested alone."""
    listed = [
        m for m in members if not isinstance(m, str) or (_is_plain(m) and not {*m} & {*'"\\'})
    ]
    if len(listed) < 2:
        return [compared(field, of_one, member) for member in members]
    is_text = isinstance(listed[0], str)
    items = " ".join(f'"{member}"' if is_text else spelt(member) for member in listed)
    array = element("Array", text=items, n=len(listed), type="string" if is_text else "real")
    together, taken = (
        element("SimpleSetPredicate", array, field=field, booleanOperator=of_many),
        {*listed},
    )
    return [together, *(compared(field, of_one, m) for m in members if m not in taken)]


def _is_plain(label: str) -> bool:
    """Whether it survives as an element's text, in which evaluators may tidy blanks."""
    return bool(label) and label == " ".join(label.split())
