"""What a refit keeps that `edges` and `groups` cannot say: grids' bands, rules and tied bins.

The solver sees each feature in bins that refine its own and those of its grids, and is told which
of them share a value. It sees a rule as one more feature, of two bins, whose sign is a constraint.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from stumprank._base.errors import InputError
from stumprank._card import bins
from stumprank._card.shapes import WAYS
from stumprank._data.feature import Feature, Slot
from stumprank._data.holdout import Holdout
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._fit.additive.plan import Plan, Settings, Treatment
from stumprank._fit.additive.unreached import Levelling
from stumprank._model.model import Model
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.card import Content
from stumprank._spec.model import free_name
from stumprank._spec.terms import CROSS, Places, Table, Term

if TYPE_CHECKING:
    from stumprank._core.additive import Fit, Store


@dataclass(frozen=True)
class Kept:
    grids: Sequence[Term] = ()
    # With their fitted points, of which only the signs need stay.
    rules: Sequence[Term] = ()
    # By feature: sets of bins that are fitted as one.
    ties: Mapping[str, Sequence[Sequence[Slot]]] = field(default_factory=dict)
    # The tables of the features that are there only for rules. What earned nothing still does.
    blank: Mapping[str, Term] = field(default_factory=dict)
    # These have their bins chosen afresh, and so their bands.
    freed: frozenset[str] = frozenset()
    # For features whose shape is left to the data.
    shapes: Mapping[str, str | None] = field(default_factory=dict)
    # The card as it was fitted, if its priors carry over; but not those of the `released` features.
    fitted: Content | None = None
    released: frozenset[str] = frozenset()

    def zeros(self, feature: Feature) -> list[int]:
        """The slots that its `blank` table leaves without points."""
        if (term := self.blank.get(feature.name)) is None:
            return []
        is_zero = np.greater(term.table.counts, 0) & np.equal(term.table.scores, 0)
        is_zero[bins.ordinary(term.axes[0])] = True
        return [*map(int, np.flatnonzero(is_zero[feature.slots_in(term.axes[0])]))]

    def applied(self, plan: Plan, survey: Survey, threads: int | None) -> "KeptPlan":
        settings = plan.settings
        own = {feature.name: feature for feature in settings.features}
        hows = plan.treatments
        for name in (name for name in self.shapes if name in hows):
            if hows[name].monotone == "where_supported":
                hows[name] = replace(hows[name], monotone=self.shapes[name])
        rules = [replace(each, axes=_read_as(own, each)) for each in self.rules]
        bands = {
            grid.names: [
                a for a in _read_as(own, grid) if self._keeps(a, own[a.name], hows[a.name])
            ]
            for grid in self.grids
        }
        ties = {name: _tied_slots(own[name], sets) for name, sets in self.ties.items()}
        features, held, zeros = {}, set(), {name: self.zeros(own[name]) for name in own}
        for name, feature in own.items():
            axes = [axis for axes in bands.values() for axis in axes if axis.name == name]
            is_ordered = feature.categorical and hows[name].monotone is not None
            features[name] = fine = bins.finest(feature, axes)
            sets = [*ties.get(name, ()), zeros[name]]
            classes = bins.classes(feature.slot_count, sets)[fine.slots_in(feature)]
            if any(bins.splits(fine.slots_in(axis), classes) for axis in axes):
                held.add(name)
            if len({*classes}) < len(classes):
                # To the solver unseen labels come first among ordered ones, and join no others.
                classes[0] = -1 if is_ordered else classes[0]
                hows[name] = replace(hows[name], ties=(classes + 1).tolist())

        listed = settings.interactions if isinstance(settings.interactions, list) else []
        tuples, given = [[[*own].index(name) for name in names] for names in bands], []
        for names, places in zip(bands, tuples, strict=True):
            kept = {a.name: _bands(features[a.name], a, hows[a.name]) for a in bands[names]}
            given.append([*zip(places, map(kept.get, names), strict=True)])
        for rule in rules:
            name = free_name(f"rule {len(features)}", features)
            features[name] = Feature(name, "number", (0.5,))
            hows[name] = Treatment(_sign_of(rule, own, hows), False, True, "stumps", keep=True)
        settings = replace(
            settings,
            features=[*features.values()],
            treatments=[*hows.values()],
            interactions=[*tuples, *listed] or settings.interactions,
            bands=given,
        )
        usual: dict[str, Any] = {each.name: getattr(plan, each.name) for each in fields(plan)}
        usual["settings"] = settings
        found = KeptPlan(
            **usual, own=own, bands=bands, rules=rules, ties=ties, held=held, zeros=zeros
        )
        if plan.holdout.common is None or features == own:
            return found
        # Copies of a row are known by their bins.
        glance = replace(found.with_rules(survey.glance, threads), others={})
        survey = replace(survey, sample=glance, glimpsed=glance)
        holdout = Holdout.of(survey, settings.features, settings.seed, threads)
        return replace(found, holdout=holdout)

    def _keeps(self, axis: Feature, feature: Feature, how: Treatment) -> bool:
        """Whether a grid's bands still suit the feature's bins."""
        if axis.name in self.freed or not _is_alike(axis, feature):
            return False
        if not (feature.categorical and how.monotone):
            return True
        places = bins.finest(feature, [axis]).slots_in(axis)[1:-1]
        return bool(np.count_nonzero(np.diff(places)) < len({*places}))


@dataclass(frozen=True)
class KeptPlan(Plan):
    # The features as the card prints them.
    own: Mapping[str, Feature]
    # By grid: the axes that it keeps.
    bands: Mapping[tuple[str, ...], Sequence[Feature]]
    rules: Sequence[Term]
    ties: Mapping[str, tuple[tuple[int, ...], ...]]
    # The features whose bins are cut by a band, and so cannot take a grid's margins.
    held: set[str]
    # By feature: the slots that earn nothing.
    zeros: Mapping[str, Sequence[int]]

    def with_rules(self, batch: Training, threads: int | None) -> Training:
        named = dict(zip(batch.names, batch.columns, strict=True))
        columns = [
            pl.Series(feature.name, rule.locate(named, threads) == 0).cast(pl.UInt8)
            for feature, rule in zip(self._flags(self.settings), self.rules, strict=True)
        ]
        return replace(batch, columns=[*batch.columns, *columns])

    def append(self, store: "Store", batch: Training, threads: int | None) -> None:
        super().append(store, self.with_rules(batch, threads), threads)

    def model(self, fit: "Fit", levelling: Levelling) -> Model:
        features = self.settings.features
        held = [was or f.name in self.held for was, f in zip(fit["held"], features, strict=True)]
        # A feature whose bins are all one has not been left out.
        groups = [
            np.arange(len(own), dtype=np.uintp) if how.ties and not own.any() else own
            for own, how in zip(fit["groups"], self.settings.treatments, strict=False)
        ]
        spec = super().model({**fit, "held": held, "groups": groups}, levelling)._spec
        assert isinstance(spec.body, Additive)
        terms, intercept = spec.body.terms(spec.features), spec.body.intercept
        found = {term.names: term for term in terms if not term.is_rule}
        rules = [term for term in terms if term.is_rule]
        for feature, rule in zip(self._flags(self.settings), self.rules, strict=True):
            table = found.pop((feature.name,)).table
            outside, inside, _ = table.scores
            intercept += outside
            scores = np.array([inside - outside, 0])
            rules.append(replace(rule, table=Table.of(scores, table.census[[1, 0]])))
        for names, axes in self.bands.items():
            if names not in found:
                raise InputError(
                    f"these rows and settings leave the grid {CROSS.join(names)!r} nothing to "
                    "hold; drop it"
                )
            by_name = {axis.name: axis for axis in (*found[names].axes, *axes)}
            found[names] = bins.rebinned(found[names], [*by_name.values()])
        for feature, how in zip(self.own.values(), self.settings.treatments, strict=False):
            if (names := (feature.name,)) in found and how.fixed:
                found[names] = bins.rebinned(found[names], [feature], self.ties.get(names[0], ()))
        for name, slots in self.zeros.items():
            if slots and (term := found.get((name,))):
                intercept += (level := term.table.scores[slots[0]])
                found[name,] = term.with_scores(np.subtract(term.table.scores, level))
        chosen = {name: [at for own in sets for at in own] for name, sets in self.ties.items()}
        for name, locked in self.locked.items():
            chosen[name] = [*chosen.get(name, ()), *locked]
        every = levelling.applied([*found.values(), *rules], chosen)
        return Model(*Additive.of(intercept, every), spec.about)

    def _flags(self, settings: Settings) -> Sequence[Feature]:
        return settings.features[len(self.own) :]


def _read_as(features: Mapping[str, Feature], term: Term) -> tuple[Feature, ...]:
    """A term's axes, matching values as the features of the new fit do."""
    for axis in term.axes:
        feature = features[axis.name]
        if axis.type != feature.type or (term.is_rule and not _is_alike(axis, feature)):
            raise InputError(
                f"the refit cannot keep {bins.called(term)}, since {axis.name!r} has another type "
                "or other special codes; drop it"
            )
    return tuple(
        replace(features[a.name], edges=a.edges, levels=a.levels, categorical=a.categorical)
        for a in term.axes
    )


def _is_alike(axis: Feature, feature: Feature) -> bool:
    if axis.categorical or feature.categorical:
        return axis.categorical == feature.categorical
    return set().union(*axis.levels) == set().union(*feature.levels)


def _bands(fine: Feature, axis: Feature, how: Treatment) -> list[int]:
    """Each slot's band, numbered as the solver has them: intervals or categories first."""
    places: Places = fine.slots_in(axis)
    if fine.categorical and how.monotone:
        places[0] = places[1]
        return [0, *np.cumsum(np.diff(places) != 0).tolist()]
    return [*map(int, np.where(fine.categorical & (places == 0), axis.slot_count, places))]


def _tied_slots(feature: Feature, sets: Sequence[Sequence[Slot]]) -> tuple[tuple[int, ...], ...]:
    places = {bins.identity(slot): at for at, slot in enumerate(feature.slots())}
    for own in sets:
        if lost := [slot.text for slot in own if bins.identity(slot) not in places]:
            raise InputError(
                f"the bins {[slot.text for slot in own]} of {feature.name!r} are joined, and the "
                f"refit has no bin {lost[0]!r}; part them first with split_bin"
            )
    return tuple(tuple(sorted(places[bins.identity(slot)] for slot in own)) for own in sets)


def _sign_of(rule: Term, features: Mapping[str, Feature], hows: dict[str, Treatment]) -> str | None:
    """Which way it may move the risk. It sets the direction of a feature that must have one."""
    sign = -np.sign(rule.table.scores[0])
    for axis, inside in rule.conditions:
        how = hows[axis.name]
        if how.monotone not in (*WAYS, "auto"):
            continue
        steps = {*np.sign(np.diff(_shares_inside(features[axis.name], axis, inside)))} - {0}
        for step in steps:
            way = WAYS.get(hows[axis.name].monotone or "") or step * sign or 1
            sign = sign or step * way
            if sign != step * way:
                raise InputError(
                    f"monotone[{axis.name!r}]={how.monotone!r} contradicts {bins.called(rule)}; "
                    "drop the rule, or leave the column free"
                )
            hows[axis.name] = replace(how, monotone="increasing" if way > 0 else "decreasing")
    return {1: "increasing", -1: "decreasing"}.get(int(sign))


def _shares_inside(feature: Feature, axis: Feature, inside: Sequence[int]) -> list[float]:
    """Along the feature's order: how much of each stretch meets a rule's condition."""
    if not feature.categorical:
        return [float(at in inside) for at in range(axis.intervals)]
    listed = {member: at for at, level in enumerate(axis.levels, 1) for member in level}
    return [float(np.mean([listed.get(m, 0) in inside for m in own])) for own in feature.levels]
