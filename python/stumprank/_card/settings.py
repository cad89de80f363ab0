"""The arguments of a refit: a card's settings, the changes to them, and its own bins."""

from collections.abc import Collection, Mapping
from typing import Any

from stumprank._data.feature import Feature
from stumprank._data.types import to_value
from stumprank._spec import listing, recipe
from stumprank._spec.card import Content

_BINS = ("edges", "groups")
# A change in one of these would do nothing to bins that stay.
_REBINNING = ("max_bins", "max_levels", "min_bin_share", "min_bin_bads", "categorical", "max_lines")
# These chose among features and lines, and do so again only if they are changed.
BUDGETS = ("max_features", "max_lines")
_COLUMN_LISTS = ("categorical", "keep")
_NOT_BY_COLUMN = ("class_weight", *recipe.ROW_ARGUMENTS)


def listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _is_by_column(argument: str, value: Any) -> bool:
    return isinstance(value, Mapping) and argument not in _NOT_BY_COLUMN


def by_name(settings: Mapping[str, Any], inputs: tuple[str, ...]) -> dict[str, Any]:
    """Positions would shift once columns are left out."""
    names: dict[Any, str] = dict(enumerate(inputs))
    found = dict(settings)
    for argument, value in settings.items():
        if _is_by_column(argument, value):
            found[argument] = {names.get(key, key): each for key, each in value.items()}
        elif argument in _COLUMN_LISTS and value is not None:
            found[argument] = [names.get(key, key) for key in listed(value)]
    return found


def mentioned(changes: Mapping[str, Any]) -> list[str]:
    names = []
    for argument, value in changes.items():
        if _is_by_column(argument, value) or argument in _COLUMN_LISTS:
            names += listed(value)
        elif argument == "interactions" and isinstance(value, list | tuple):
            names += [name for pair in value for name in listed(pair)]
    return names


def merged(
    saved: dict[str, Any], changes: Mapping[str, Any], axes: list[Feature]
) -> dict[str, Any]:
    """A change by column leaves the other columns as they were."""
    settings = saved | dict(changes)
    for argument, value in changes.items():
        if not _is_by_column(argument, value):
            continue
        before = saved.get(argument)
        if argument == "special" and not isinstance(before, Mapping):
            before = codes_of(axes)
        elif argument in saved and argument not in _BINS and not isinstance(before, Mapping):
            is_shape = argument == "monotone"
            before = {a.name: before for a in axes if not (is_shape and a.categorical)}
        both = {**(before or {}), **value}
        if argument == "fixed_points":
            both = {name: _locks((before or {}).get(name), own) for name, own in both.items()}
        keeps_none = argument not in (*_BINS, "special", "fixed_points")
        settings[argument] = {k: v for k, v in both.items() if keeps_none or v is not None}
    return settings


def _locks(before: Any, changes: Any) -> Any:
    """None lifts the lock of a bin, or those of the whole feature."""
    if not (changes and isinstance(changes, Mapping)):
        return changes
    both = {**(before or {}), **changes}
    return {text: points for text, points in both.items() if points is not None} or None


def codes_of(axes: list[Feature]) -> dict[str, list[Any]]:
    def written(axis: Feature, level: Any) -> Any:
        codes = [to_value(code, axis.type) for code in level]
        return codes if len(codes) > 1 else codes[0]

    coded = (axis for axis in axes if axis.levels and not axis.categorical)
    return {axis.name: [written(axis, level) for level in axis.levels] for axis in coded}


def only(names: list[str], arguments: Mapping[str, Any]) -> dict[str, Any]:
    found = dict(arguments)
    for argument, value in arguments.items():
        if _is_by_column(argument, value):
            found[argument] = {key: each for key, each in value.items() if key in names}
        elif argument in _COLUMN_LISTS and value is not None:
            found[argument] = [key for key in value if key in names]
    return found


def are_alike(saved: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Weights are judged by the bins' tallies. Whatever else was not saved may have changed."""
    old, new = ({**each, "sample_weight": None, "counts": None} for each in (saved, settings))
    is_whole = not any(isinstance(value, recipe.Unsaved) for value in old.values())
    return is_whole and recipe.encode_arguments(old) == recipe.encode_arguments(new)


def with_budget(changes: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A change that has the whole card chosen again must keep to its `max_lines`."""
    wide = {
        name
        for name, value in changes.items()
        if not isinstance(value, Mapping | list | tuple | None)
    }
    if settings.get("max_lines") and wide & {*_REBINNING, *BUDGETS, "interactions"}:
        return changes | {name: settings[name] for name in BUDGETS if name in settings}
    return changes


def rebinned(content: Content, changes: Mapping[str, Any]) -> set[str]:
    """The features whose bins do not come from the card."""
    mains = [each for each in content.characteristics if not each.crossed]
    freed = set()
    for argument in {*_BINS, *_REBINNING} & {*changes}:
        value = changes[argument]
        if isinstance(value, Mapping) or argument == "categorical":
            freed |= {*listed(value)}
        elif argument != "max_lines" or value is not None:
            # A lock or a tie names a bin, which must therefore stay.
            freed |= {each.term.name for each in mains if not (each.locked or each.tied)}
    if isinstance(shapes := changes.get("monotone"), Mapping):
        # Groups that were made without an order may not respect it.
        before = recipe.decode(content.settings or {}).get("monotone")
        before = before if isinstance(before, Mapping) else {}
        newly = {name for name, way in shapes.items() if way and not before.get(name)}
        freed |= {each.term.name for each in mains if each.feature.categorical} & newly
    return freed


def pinned(
    axes: list[Feature],
    settings: Mapping[str, Any],
    changes: Mapping[str, Any],
    freed: Collection[str],
) -> dict[str, Any]:
    """The settings, with the card's own bins but for the `freed` features."""
    held = [axis for axis in axes if axis.name not in freed]
    arguments = {"special": codes_of(axes), **settings}
    arguments["edges"] = {**(settings.get("edges") or {}), **listing.edges_of(held)}
    arguments["groups"] = {**(settings.get("groups") or {}), **listing.groups_of(held)}
    if "categorical" not in changes:
        coded = (a.name for a in axes if a.categorical and a.name not in arguments["edges"])
        arguments["categorical"] = [*dict.fromkeys([*coded, *listed(settings.get("categorical"))])]
    for name in {*BUDGETS} - {*changes}:
        arguments.pop(name, None)
    if all(arguments.get(name) is None for name in BUDGETS):
        # Fixed bins keep the others on the card.
        fixed = {*arguments["edges"], *arguments["groups"]}
        loose = (n for n in [*(axis.name for axis in axes), *mentioned(changes)] if n not in fixed)
        arguments["keep"] = [*dict.fromkeys([*listed(settings.get("keep")), *loose])]
    return arguments
