"""Arguments that name feature columns."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.training import Training


def by_column(argument: str, given: Any, training: Training) -> dict[str, Any]:
    """A mapping keyed by feature names. An integer key is a column's position."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{argument} must map column names to values, not be {given!r}")
    return dict(zip(column_names(argument, given, training), given.values(), strict=True))


def column_list(argument: str, given: Any, training: Training) -> list[str]:
    """The features that one name, or a list of names and positions, stands for."""
    keys = [given] if isinstance(given, str) else items(argument, given)
    return column_names(argument, keys, training)


def column_names(argument: str, keys: Collection[Any], training: Training) -> list[str]:
    if not keys:
        return []
    known = {key: name for at, name in enumerate(training.candidates) for key in (at, name)}
    for key in keys:
        # A mask's True and False are not the positions 1 and 0.
        if isinstance(key, bool) or not isinstance(key, str | Integral) or key not in known:
            raise InputError(
                f"{argument} names {key!r}, which is not a feature column; those are "
                f"{checks.listed(training.candidates, key)}"
            )
    return [known[key] for key in keys]


def items(argument: str, given: Any) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{argument} must be a list, not {given!r}")
    return list(given)
