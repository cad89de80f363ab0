"""Fitting a card's points again, on its own features and bins."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError, warn
from stumprank._card import calibration, editing, rows, scaling
from stumprank._card.fitting import fitted_content
from stumprank._card.wording import texts_of
from stumprank._data import frames
from stumprank._data.feature import Feature
from stumprank._data.intake.sampling import Roles
from stumprank._data.types import to_value
from stumprank._spec import listing, recipe
from stumprank._spec.card import Content, Scale
from stumprank._spec.terms import CROSS

_BINS = ("edges", "groups")
# A change in one of these would do nothing to bins that stay.
_REBINNING = ("max_bins", "max_levels", "min_bin_share", "min_bin_bads", "categorical")
_COLUMN_LISTS = ("categorical", "keep")
_NOT_BY_COLUMN = ("class_weight", *recipe.ROW_ARGUMENTS)


def refitted(
    content: Content, data: Any, label: Any, drop: Any, changes: dict[str, Any]
) -> Content:
    if not isinstance(data, pl.LazyFrame):
        data = frames.as_frame(data, content.inputs, "the card")
    saved = {"bad": content.bad, **asdict(content.scale), **recipe.decode(content.settings or {})}
    saved, changes = (_by_name(each, content.inputs) for each in (saved, changes))
    dropped = _listed(drop)
    for name in dropped:
        editing.find_feature(content, name)
    axes = [c.feature for c in content.characteristics if not c.crossed]
    added = [name for name in _mentioned(changes) if name not in dropped]
    names = list(dict.fromkeys([*(a.name for a in axes if a.name not in dropped), *added]))
    settings = _merged(saved, changes, axes)
    if lost := [name for name, value in settings.items() if isinstance(value, recipe.Unsaved)]:
        raise InputError(f"the card's {lost[0]} was not saved; pass {lost[0]}= again, or None")

    masses = Roles(settings.get("sample_weight"), settings.get("counts"))
    is_whole = {*data.collect_schema().names()} >= {each.feature.name for each in content.scored}

    def is_on_own_rows() -> bool:
        return is_whole and _was_fitted_on(content, data, label, masses)

    if not dropped and _are_alike(saved, settings) and is_on_own_rows():
        return content

    # The card's other inputs bear on no score, but may tell which rows belong together.
    roles = [label, *(settings.get(name) for name in recipe.ROW_ARGUMENTS)]
    at_hand = {*data.collect_schema().names()} & {*content.inputs}
    columns = [*names, *(each for each in roles if isinstance(each, str))]
    columns += [name for name in content.inputs if name in at_hand]
    chosen = frames.select(data.lazy(), list(dict.fromkeys(columns)))
    arguments = _only(names, _pinned(content, axes, settings, changes, dropped))
    frame = chosen if isinstance(data, pl.LazyFrame) else chosen.collect()
    scale = Scale.of(*(arguments.pop(name) for name in asdict(content.scale)))
    new = fitted_content(frame, label, arguments.pop("bad"), scale, arguments | {"only": names})

    left_out = {k: v for k, v in (content.dropped or {}).items() if k not in names}
    left_out |= dict.fromkeys(dropped, "it was dropped in a refit") | (new.dropped or {})
    inputs = tuple(dict.fromkeys([*content.inputs, *new.inputs]))
    new = replace(
        new.described(inputs=inputs, dropped=left_out or None, reading=content.about.reading),
        settings=recipe.encode_arguments(settings),
        # The other edits are made again below.
        edits=tuple(edit for edit in content.edits if edit.kind == "refit"),
    )
    words = ", ".join([*changes, *(f"dropping {name}" for name in dropped)])
    text = (
        f"Refitted on the features and bins of an earlier card{f', but for {words}' * bool(words)}."
    )
    new = editing.noted(new, "refit", text, changes=list(changes), drop=dropped)
    new = _with_edits_of(content, new, frame, settings)
    calibrations = [edit.details for edit in content.edits if edit.kind == "calibrate"]
    has_slope = any(each["slope"] is not None for each in calibrations)
    if has_slope and is_on_own_rows():
        new = calibration.carried_over(content, new, data, masses)
    elif calibrations:
        if has_slope:
            warn(
                "these are not the rows that the card was fitted on, so their outcomes take the "
                "place of those that it was calibrated on; calibrate it again if they should not"
            )
        if (rate := calibrations[-1]["bad_rate"]) is not None:
            new = calibration.calibrated(new, None, None, rate, None)
    grades = {grade.name: grade.highest_pd for grade in content.grades}
    return editing.graded(new, grades) if grades else new


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def _is_by_column(argument: str, value: Any) -> bool:
    return isinstance(value, Mapping) and argument not in _NOT_BY_COLUMN


def _by_name(settings: Mapping[str, Any], inputs: tuple[str, ...]) -> dict[str, Any]:
    """Positions would shift once columns are left out."""
    names: dict[Any, str] = dict(enumerate(inputs))
    found = dict(settings)
    for argument, value in settings.items():
        if _is_by_column(argument, value):
            found[argument] = {names.get(key, key): each for key, each in value.items()}
        elif argument in _COLUMN_LISTS and value is not None:
            found[argument] = [names.get(key, key) for key in _listed(value)]
    return found


def _mentioned(changes: Mapping[str, Any]) -> list[str]:
    names = []
    for argument, value in changes.items():
        if _is_by_column(argument, value) or argument in _COLUMN_LISTS:
            names += _listed(value)
        elif argument == "interactions" and isinstance(value, list | tuple):
            names += [name for pair in value for name in _listed(pair)]
    return names


def _merged(
    saved: dict[str, Any], changes: Mapping[str, Any], axes: list[Feature]
) -> dict[str, Any]:
    """A change by column leaves the other columns as they were."""
    settings = saved | dict(changes)
    for argument, value in changes.items():
        if not _is_by_column(argument, value):
            continue
        before = saved.get(argument)
        if argument == "special" and not isinstance(before, Mapping):
            before = _codes(axes)
        elif argument in saved and argument not in _BINS and not isinstance(before, Mapping):
            is_shape = argument == "monotone"
            before = {a.name: before for a in axes if not (is_shape and a.categorical)}
        merged = {**(before or {}), **value}
        if argument == "fixed_points":
            merged = {
                name: own and {**((before or {}).get(name) or {}), **own}
                for name, own in merged.items()
            }
        keeps_none = argument not in (*_BINS, "special", "fixed_points")
        settings[argument] = {k: v for k, v in merged.items() if keeps_none or v is not None}
    return settings


def _codes(axes: list[Feature]) -> dict[str, list[Any]]:
    def written(axis: Feature, level: Any) -> Any:
        codes = [to_value(code, axis.type) for code in level]
        return codes if len(codes) > 1 else codes[0]

    coded = (axis for axis in axes if axis.levels and not axis.categorical)
    return {axis.name: [written(axis, level) for level in axis.levels] for axis in coded}


def _pinned(
    content: Content,
    axes: list[Feature],
    settings: Mapping[str, Any],
    changes: Mapping[str, Any],
    dropped: list[str],
) -> dict[str, Any]:
    """The settings, with the card's own bins wherever no change asks for others."""
    freed = set()
    for argument in {*_BINS, *_REBINNING} & {*changes}:
        value = changes[argument]
        if isinstance(value, Mapping) or argument == "categorical":
            freed |= {*_listed(value)}
        else:
            # A lock names a bin, which must therefore stay.
            freed |= {c.term.name for c in content.characteristics if not c.locked}
    if isinstance(shapes := changes.get("monotone"), Mapping):
        # Groups that were made without an order may not respect it.
        before = recipe.decode(content.settings or {}).get("monotone")
        newly = {
            k
            for k, way in shapes.items()
            if way and not (isinstance(before, Mapping) and before.get(k))
        }
        freed |= {axis.name for axis in axes if axis.categorical} & newly
    held = [axis for axis in axes if axis.name not in freed]
    arguments = {"special": _codes(axes), **settings}
    arguments["edges"] = {**(settings.get("edges") or {}), **listing.edges_of(held)}
    arguments["groups"] = {**(settings.get("groups") or {}), **listing.groups_of(held)}
    if "categorical" not in changes:
        coded = (a.name for a in axes if a.categorical and a.name not in arguments["edges"])
        arguments["categorical"] = list(
            dict.fromkeys([*coded, *_listed(settings.get("categorical"))])
        )
    if "max_features" not in changes:
        arguments.pop("max_features", None)
        # Fixed bins keep the others on the card.
        pinned = {*arguments["edges"], *arguments["groups"], *dropped}
        loose = (
            name for name in [*(a.name for a in axes), *_mentioned(changes)] if name not in pinned
        )
        arguments["keep"] = list(dict.fromkeys([*_listed(settings.get("keep")), *loose]))
    pairs = [c.term.names for c in content.characteristics if c.crossed]
    if "interactions" not in changes and (pairs or "interactions" in arguments):
        barred = {*dropped}
        if not isinstance(settings.get("interactions"), list | tuple):
            # As in a fit, a rule for missing values keeps a column out of the grids that we chose.
            ways = settings.get("missing_points")
            ways = ways if isinstance(ways, Mapping) else dict.fromkeys(content.inputs, ways)
            barred |= {name for name, way in ways.items() if way not in (None, "fitted")}
        gone = (names for names in pairs if barred & {*names, CROSS.join(names)})
        arguments["interactions"] = sorted({*pairs} - {*gone}, key=pairs.index) or None
    return arguments


def _only(names: list[str], arguments: Mapping[str, Any]) -> dict[str, Any]:
    found = dict(arguments)
    for argument, value in arguments.items():
        if _is_by_column(argument, value):
            found[argument] = {key: each for key, each in value.items() if key in names}
        elif argument in _COLUMN_LISTS and value is not None:
            found[argument] = [key for key in value if key in names]
    return found


def _are_alike(saved: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Weights are judged by the bins' tallies. Whatever else was not saved may have changed."""
    old, new = ({**each, "sample_weight": None, "counts": None} for each in (saved, settings))
    is_whole = not any(isinstance(value, recipe.Unsaved) for value in old.values())
    return is_whole and recipe.encode_arguments(old) == recipe.encode_arguments(new)


def _was_fitted_on(content: Content, data: Any, label: Any, masses: Roles) -> bool:
    """Whether each bin holds the rows, the weight and the bads that the card records."""
    found = [np.zeros((len(each.points), 3)) for each in content.scored]
    for batch in rows.batches(content, data, masses, label):
        terms = None, batch.weights, batch.weights * np.asarray(batch.is_bad)
        for tally, slots in zip(found, batch.slots, strict=True):
            tally += np.column_stack([np.bincount(slots, each, len(tally)) for each in terms])
    if any(each.term.table.positives is None for each in content.scored):
        return False
    now, then = np.vstack(found), np.vstack([each.term.table.census for each in content.scored])
    if content.training and content.training.is_counted:
        # The card counted cases, and not rows.
        now[:, 0] = then[:, 0]
    for tally in now, then:
        tally[:, 1] -= tally[:, 2]
        if (content.settings or {}).get("class_weight") is not None and tally.any(axis=0).all():
            tally[:, 1:] /= tally[:, 1:].sum(axis=0)
    return bool((np.abs(now - then) <= 1e-12 * then.sum(axis=0)).all())


def _with_edits_of(old: Content, new: Content, data: Any, settings: Mapping[str, Any]) -> Content:
    """Its wording and its overrides."""
    bins = {(c.term.name, entry.text) for c in new.characteristics for entry in c.term.entries()}
    locks = settings.get("fixed_points") or {}
    made = [(edit.kind, edit.details) for edit in old.edits]
    points = {(d["feature"], d["bin"]): d["points"] for kind, d in made if kind == "with_points"}
    points = {key: value for key, value in points.items() if key[1] not in locks.get(key[0], ())}
    if points and new.scale != old.scale:
        raise InputError("the card's overrides are points on its own scale, which cannot change")
    texts: dict[Any, str] = {}
    for each in old.characteristics:
        defaults, name = texts_of(each.term), each.term.name
        own = [e for e in each.term.entries() if each.reasons[e.at] != defaults[e.at]]
        if len(own) == len(defaults):
            texts[name] = Counter(each.reasons).most_common(1)[0][0]
        texts |= {(name, e.text): t for e in own if (t := each.reasons[e.at]) != texts.get(name)}
    names = {name for name, _ in bins}
    for key in dict.fromkeys([*points, *texts]):
        if isinstance(key, tuple) and key not in bins and key[0] in names:
            warn(f"the refitted card has no bin {key!r}, so its override or wording is dropped")

    if points := {key: value for key, value in points.items() if key in bins}:
        new = editing.overridden(new, points)
        new = scaling.with_population(
            new, data, Roles(settings.get("sample_weight"), settings.get("counts"))
        )
    return editing.reworded(new, {key: text for key, text in texts.items() if key in bins | names})
