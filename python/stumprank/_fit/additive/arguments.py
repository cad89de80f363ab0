"""Checks of the arguments that the additive estimators share."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.naming import by_column, column_names
from stumprank._data.training import Training

_ANY_NUMBER = 1 << 30
_MOST_AXES = 3


def optional(check: Callable[..., Any], name: str, value: Any, *limits: Any) -> Any:
    return None if value is None else check(name, value, *limits)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def number_or(name: str, value: Any, choices: str) -> float:
    try:
        return checks.number(name, value, 0, 1e12, "[]")
    except InputError:
        raise InputError(
            f"{name} must be a number from 0 to 1e12, or {choices}, not {value!r}"
        ) from None


def interactions(given: Any, training: Training) -> str | int | list[list[int]] | None:
    """None, "auto", the most tables to look for, or the places of their features."""
    if given is None or is_auto(given):
        return None if given is None else "auto"
    if isinstance(given, Integral) and not isinstance(given, bool):
        return min(checks.integer("interactions", given, 0), _ANY_NUMBER) or None
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if any(isinstance(each, str) or not isinstance(each, Iterable) for each in listed):
        raise InputError(
            "interactions must be None, 'auto', a whole number, or a list of tuples of names such "
            f"as [('age', 'income')], not {given!r}"
        )
    tuples = [column_names("interactions", list(each), training) for each in listed]
    for at, names in enumerate(tuples):
        if not 2 <= len(set(names)) == len(names) <= _MOST_AXES:
            raise InputError(f"each of interactions needs two or three different features: {names}")
        if set(names) in map(set, tuples[:at]):
            raise InputError(f"interactions has {tuple(names)} twice")
    return [[training.names.index(name) for name in names] for names in tuples] or None


def for_each_column(
    check: Callable[..., Any], name: str, given: Any, training: Training, *limits: Any
) -> dict[str, Any]:
    """One value for all columns, or a mapping by column. Those with None are left out."""
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(training.names, check(name, given, *limits))
    values = by_column(name, given, training).items()
    return {
        key: check(f"{name}[{key!r}]", each, *limits) for key, each in values if each is not None
    }
