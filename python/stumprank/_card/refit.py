"""Fitting a card's points again, on its own features, bins, grids and rules."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from stumprank._base.errors import InputError
from stumprank._card import bins, editing, priors, replay, rows, settings
from stumprank._card.fitting import fitted_content
from stumprank._card.kept import Kept
from stumprank._card.population import with_population
from stumprank._card.rebinning import Rebinning
from stumprank._card.shapes import shapes_of
from stumprank._card.staying import dropped_terms, kept_terms, key, without_idle_rules
from stumprank._data import frames
from stumprank._data.intake.sampling import Roles
from stumprank._spec import listing, recipe
from stumprank._spec.card import Content, Scale
from stumprank._spec.terms import Term

_ROLES = (*recipe.ROW_ARGUMENTS, "offset")
_NO_BEARING = (
    *recipe.ROW_ARGUMENTS,
    "keep",
    "categorical",
    "interactions",
    "base_points",
    "base_odds",
    "pdo",
    "n_jobs",
    "verbose",
)
_LONGEST_CHANGE = 200


def refitted(
    content: Content,
    data: Any,
    label: Any,
    drop: Any,
    changes: dict[str, Any],
    by_hand: Rebinning | None = None,
) -> Content:
    if not isinstance(data, pl.LazyFrame):
        data = frames.as_frame(data, content.inputs, "the card")
    saved = {"bad": content.bad, **asdict(content.scale), **recipe.decode(content.settings or {})}
    if content.about.offset is not None:
        saved["offset"] = content.about.offset
    saved, asked = (settings.by_name(each, content.inputs) for each in (saved, changes))
    axes = [each.feature for each in content.characteristics if not each.crossed]
    changes = asked if by_hand is None else by_hand.added_to(asked, axes)
    wanted = settings.merged(saved, changes, axes)
    if lost := [name for name, value in wanted.items() if isinstance(value, recipe.Unsaved)]:
        raise InputError(f"the card's {lost[0]} was not saved; pass {lost[0]}= again, or None")
    changes, dropped = settings.with_budget(changes, wanted), settings.listed(drop)
    labelled = rows.Labelled(data, label, Roles(wanted.get("sample_weight"), wanted.get("counts")))
    is_unchanged = not (dropped or by_hand) and settings.are_alike(saved, wanted)
    if is_unchanged and labelled.are_training_rows(content) and _has_its_offsets(content, labelled):
        return content

    locks = changes.get("fixed_points") or {}
    if cells := [term.name for term in content.terms if len(term.axes) > 1 and term.name in locks]:
        raise InputError(
            f"fixed_points cannot lock a cell or rule of {cells[0]!r}; use with_points"
        )
    gone = dropped_terms(content, dropped)
    keys = {*map(key, gone)}
    names = [*dict.fromkeys([*(axis.name for axis in axes), *settings.mentioned(changes)])]
    names = [name for name in names if name not in dropped]
    if not names:
        raise InputError("a card needs a feature, and drop names them all")
    freed = settings.rebinned(content, changes)
    as_fitted = replay.states(content)[0]
    fitted = [term for term in as_fitted.terms if key(term) not in keys]
    joint = [term for term in fitted if len(term.axes) > 1]
    staying, others = kept_terms(joint, wanted, changes)
    # A feature that is there only for rules gets no table of its own, and goes with the last one.
    blank = ({*names} & listing.ruled_only(as_fitted.terms)) - freed
    shaping = {name: value for name, value in changes.items() if name != "monotone"}
    blank -= {*settings.mentioned(shaping | {"interactions": others})}
    idle = (
        blank - {name for term in staying for name in term.names} - {*settings.mentioned(changes)}
    )
    names = [name for name in names if name not in idle] or names
    arguments = settings.only(names, settings.pinned(axes, wanted, changes, freed))
    arguments["interactions"] = others
    kept = _kept(content, staying, names, {t.name: t for t in fitted if t.name in blank}, by_hand)
    freed -= {*arguments["edges"], *arguments["groups"]}
    kept = replace(kept, freed=frozenset(freed), shapes=_shapes(fitted, arguments, changes, freed))
    if _keeps_priors(saved, wanted, changes):
        loose = _released(saved, wanted, changes)
        kept = replace(kept, fitted=priors.supplied(as_fitted, labelled), released=loose)
    _require_locked_bins(arguments, by_hand)

    scale, bad = Scale.of(*map(arguments.pop, asdict(content.scale))), arguments.pop("bad")
    frame = _columns(content, data, [*names, label, *map(wanted.get, _ROLES)])
    new = fitted_content(frame, label, bad, scale, arguments | {"only": names}, kept)
    if by_hand:
        by_hand.require_rows(new)
    left_out = {k: v for k, v in (content.dropped or {}).items() if k not in names}
    left_out |= {axis.name: "it was dropped in a refit" for axis in axes if axis.name not in names}
    inputs = tuple(dict.fromkeys([*content.inputs, *new.inputs]))
    history = {"dropped": left_out | (new.dropped or {}) or None, "reading": content.about.reading}
    new = new.described(inputs=inputs, **history)
    notes, lines = [], listing.lines(new.terms)
    if lines > (wanted.get("max_lines") or lines):
        notes.append(f"That raised max_lines from {wanted['max_lines']} to {lines}.")
        wanted["max_lines"] = lines
    new = replace(new, settings=recipe.encode_arguments(wanted))

    released = {(term.name, entry.text) for term in gone for entry in term.entries()}
    released |= {
        (name, text) for name, own in locks.items() for text in own or () if own[text] is not None
    }
    new = without_idle_rules(replay.replayed(content, new, labelled, released))
    present = {*map(key, new.terms)}
    if lost := [bins.called(term) for term in joint if key(term) not in present]:
        notes.append(f"That took out {', '.join(lost)}.")
    return _noted(content, new, asked, dropped, notes, by_hand)


def _has_its_offsets(content: Content, given: rows.Labelled) -> bool:
    """They show in no bin's tallies, but in the applicants' totals."""
    if content.about.offset is None:
        return True
    return with_population(content, given.data, given.masses).population == content.population


def _keeps_priors(
    saved: Mapping[str, Any], wanted: Mapping[str, Any], changes: Mapping[str, Any]
) -> bool:
    """Not if a setting of the whole card has changed, or if the user chose the penalty."""
    wide = {name for name, value in changes.items() if not isinstance(value, Mapping)}
    is_tuned = wanted.get("radius", "auto") == "auto" and wanted.get("top") is None
    is_tuned &= wanted.get("fit_intercept", True)
    # Weights show in the tallies, but not what a row is worth as evidence.
    before, after = (
        {name: each.get(name) for name in ("validation", "validation_group")}
        | {"is_counted": each.get("counts") is not None}
        for each in (saved, wanted)
    )
    return is_tuned and wide <= {*_NO_BEARING} and settings.are_alike(before, after)


def _released(
    saved: Mapping[str, Any], wanted: Mapping[str, Any], changes: Mapping[str, Any]
) -> frozenset[str]:
    """The features whose old points may have been held by a constraint that has gone."""
    before, after = (each.get("fixed_points") or {} for each in (saved, wanted))
    unlocked = (name for name, own in before.items() if {*(own or ())} - {*(after.get(name) or ())})
    named = (name for own in ("monotone", "missing_points") for name in changes.get(own) or ())
    return frozenset([*unlocked, *named])


def _kept(
    content: Content,
    staying: list[Term],
    names: list[str],
    blank: Mapping[str, Term],
    by_hand: Rebinning | None,
) -> Kept:
    mains = [c for c in content.characteristics if not c.crossed and c.term.name in names]
    tied = {each.term.name: (each.feature, each.tied) for each in mains}
    if by_hand:
        tied[by_hand.feature.name] = by_hand.feature, tuple(map(tuple, by_hand.tied))
    ties = {
        name: [[list(feature.slots())[at] for at in own] for own in sets]
        for name, (feature, sets) in tied.items()
        if sets
    }
    rules = [term for term in staying if term.is_rule]
    return Kept([term for term in staying if not term.is_rule], rules, ties, blank)


def _shapes(
    fitted: list[Term], arguments: Mapping[str, Any], changes: Mapping[str, Any], freed: set[str]
) -> dict[str, str | None]:
    """A shape that the data chose gives way to a lock, and to a wish that they choose again."""
    asked = changes.get("monotone", {})
    if not isinstance(asked, Mapping):
        return {}
    loose = {*freed, *asked, *(arguments.get("fixed_points") or ())}
    return {name: shape for name, shape in shapes_of(fitted).items() if name not in loose}


def _require_locked_bins(arguments: Mapping[str, Any], by_hand: Rebinning | None) -> None:
    if by_hand is None:
        return
    name, texts = by_hand.feature.name, {slot.text for slot in by_hand.feature.slots()}
    for text in (arguments.get("fixed_points") or {}).get(name) or ():
        if text not in texts:
            raise InputError(
                f"the bin {text!r} of {name!r} is locked; lift that with "
                f"fixed_points={{{name!r}: {{{text!r}: None}}}}"
            )


def _columns(content: Content, data: Any, needed: Collection[Any]) -> Any:
    """The card's other inputs bear on no score, but may tell which rows belong together."""
    at_hand = {*data.collect_schema().names()}
    columns = [each for each in needed if isinstance(each, str)]
    columns += [name for name in content.inputs if name in at_hand]
    chosen = frames.select(data.lazy(), list(dict.fromkeys(columns)))
    return chosen if isinstance(data, pl.LazyFrame) else chosen.collect()


def _noted(
    old: Content,
    new: Content,
    changes: Mapping[str, Any],
    dropped: list[Any],
    notes: list[str],
    by_hand: Rebinning | None,
) -> Content:
    """The edits that were made again are particulars of the refit, so each is listed once."""
    given = recipe.decode(recipe.encode_arguments(changes))
    words = [
        name if len(text := f"{name}={value!r}") > _LONGEST_CHANGE else text
        for name, value in given.items()
    ]
    aside = f", with {', '.join(words)}" * bool(words)
    aside += f", dropping {', '.join(dropped)}" * bool(dropped)
    count = f" on {new.training.rows:,} rows" if new.training else ""
    parts = [
        f"{f'{by_hand.text}, and refitted' if by_hand else 'Refitted'}{count}{aside}.",
        *notes,
        replay.summary(new.edits),
    ]
    return editing.noted(
        replace(new, edits=old.edits),
        by_hand.kind if by_hand else "refit",
        " ".join(filter(None, parts)),
        **(by_hand.details if by_hand else {}),
        changes=list(changes),
        arguments=given,
        drop=dropped,
        replayed=[edit.public() for edit in new.edits],
    )
