"""What the user said about a fit's columns and rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stumprank._base import checks
from stumprank._data.naming import by_column, column_list, column_names
from stumprank._data.training import Training

MIN_LABEL_ROWS = 5
_BY_COLUMN = ("edges", "groups", "monotone", "special", "fixed_points")


@dataclass(frozen=True)
class Wishes:
    # Features, whatever they look like.
    kept: Collection[str] = ()
    # Columns of labels, whatever their type.
    categorical: Collection[str] = ()
    min_label_rows: int = MIN_LABEL_ROWS
    seeks_groups: bool = True
    # The name of each role's column. A role that came as a nameless vector has None.
    roles: Mapping[str, str | None] = field(default_factory=dict)
    # If given, other columns can only tell which rows belong together.
    only: Collection[str] | None = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any], roles: Mapping[str, Any], rows: Training) -> "Wishes":
        """`arguments` are the estimator's, and `roles` those of its `fit`, the `label` included."""
        named = {name: _named(name, arguments.get(name), rows) for name in _BY_COLUMN}
        for name in ("keep", "categorical", "linear"):
            named[name] = column_list(name, arguments.get(name), rows)
        kept = {name for names in named.values() for name in names}
        kept |= {*_crossed(arguments.get("interactions"), rows)}
        least = arguments.get("min_label_rows", MIN_LABEL_ROWS)
        given = {k: each for k, each in roles.items() if each is not None and each is not False}
        return cls(
            kept,
            {*named["categorical"], *named["groups"]},
            checks.integer("min_label_rows", least, 1),
            roles.get("validation_group") is not False,
            {role: _name_of(each) for role, each in given.items()},
            arguments.get("only"),
        )


def _named(argument: str, given: Any, rows: Training) -> list[str]:
    """One value for all columns names none. A wrong name or value is refused where it is used."""
    if not isinstance(given, Mapping):
        return []
    known = {*rows.candidates, *range(len(rows.candidates))}
    own = {key: each for key, each in given.items() if key in known and not isinstance(key, bool)}
    return [name for name, each in by_column(argument, own, rows).items() if each is not None]


def _crossed(given: Any, rows: Training) -> list[str]:
    def is_list(each: Any) -> bool:
        return isinstance(each, Iterable) and not isinstance(each, str)

    tuples = filter(is_list, given) if isinstance(given, Collection) and is_list(given) else ()
    return column_names("interactions", [key for each in tuples for key in each], rows)


def _name_of(given: Any) -> str | None:
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return name if isinstance(name, str) and (name or name is given) else None
