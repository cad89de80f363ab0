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
from stumprank._card import bins, still
from stumprank._data.feature import Feature, Slot, refined
from stumprank._data.holdout import Holdout
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._fit.additive.plan import Plan, Settings, Treatment
from stumprank._model.model import Model
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.link import link_of_cost
from stumprank._spec.model import free_name
from stumprank._spec.terms import CROSS, Places, Table, Term

if TYPE_CHECKING:
    from stumprank._core.additive import Fit, Store

_WAYS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Kept:
    grids: Sequence[Term] = ()
    # With their fitted points, of which only the signs need stay.
    rules: Sequence[Term] = ()
    # By feature: sets of bins that are fitted as one.
    ties: Mapping[str, Sequence[Sequence[Slot]]] = field(default_factory=dict)
    # These are there only for rules, and have no points of their own.
    blank: frozenset[str] = frozenset()
    # These have their bins chosen afresh, and so their bands.
    freed: frozenset[str] = frozenset()
    # For features whose shape is left to the data.
    shapes: Mapping[str, str | None] = field(default_factory=dict)
    # The terms whose points may stay, all terms as fitted, and the points in a log-odds.
    still: Sequence[Term] = ()
    fitted: Sequence[Term] = ()
    factor: float = 1.0
    # The variance of the points that were dropped.
    dropped: float = 0.0

    def applied(self, plan: Plan, survey: Survey, threads: int | None) -> "KeptPlan":
        settings = plan.settings
        own = {feature.name: feature for feature in settings.features}
        hows = dict(zip(own, settings.rules, strict=True))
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
        features, held = {}, set()
        for name, feature in own.items():
            axes = [axis for axes in bands.values() for axis in axes if axis.name == name]
            is_ordered = feature.categorical and hows[name].monotone is not None
            features[name] = fine = _finest(feature, axes)
            classes = bins.classes(feature.slot_count, ties.get(name, ()))[fine.slots_in(feature)]
            classes *= name not in self.blank
            if any(bins.splits(fine.slots_in(axis), classes) for axis in axes):
                held.add(name)
            if len({*classes}) < len(classes):
                # To the solver unseen labels come first among ordered ones, and join no others.
                classes[0] = -1 if is_ordered and name not in self.blank else classes[0]
                hows[name] = replace(hows[name], ties=(classes + 1).tolist())

        listed = settings.interactions if isinstance(settings.interactions, list) else []
        tuples, given = [[[*own].index(name) for name in names] for names in bands], []
        for names, places in zip(bands, tuples, strict=True):
            kept = {a.name: _bands(features[a.name], a, hows[a.name]) for a in bands[names]}
            given.append([*zip(places, map(kept.get, names), strict=True)])
        offsets: dict[tuple[str, ...], Term] = {}
        for main in self._still_tables(own, ties, bands):
            name, offsets[main.names] = main.name, replace(main, axes=_read_as(own, main))
            hows[name] = replace(hows[name], monotone=None, ties=[1] * features[name].slot_count)
        for given_rule, rule in zip(self.rules, rules, strict=True):
            name = free_name(f"rule {len(features)}", features)
            features[name] = Feature(name, "number", (0.5,))
            hows[name] = Treatment(_sign_of(rule, own, hows), False, True, "stumps", keep=True)
            if given_rule in self.still:
                hows[name], offsets[name,] = replace(hows[name], ties=[1, 1, 1]), rule
        for grid in self.grids:
            if grid in self.still and len(axes := bands[grid.names]) == len(grid.axes):
                offsets[grid.names] = self._leaning(replace(grid, axes=tuple(axes)), own, hows)
        unit = -self.factor * _slope(plan)
        offsets = {k: t.with_scores(np.array(t.table.scores) / unit) for k, t in offsets.items()}
        settings = replace(
            settings,
            features=[*features.values()],
            rules=[*hows.values()],
            interactions=[*tuples, *listed] or settings.interactions,
            bands=given,
            still=[each for names, each in zip(bands, tuples, strict=True) if names in offsets],
        )
        usual: dict[str, Any] = {each.name: getattr(plan, each.name) for each in fields(plan)}
        usual["settings"] = settings
        found = KeptPlan(
            **usual, own=own, bands=bands, rules=rules, ties=ties, held=held, offsets=offsets
        )
        if plan.holdout.common is None or features == own:
            return found
        # Copies of a row are known by their bins.
        glance = replace(found.with_rules(survey.glance, threads), others={})
        survey = replace(survey, sample=glance, glimpsed=glance)
        holdout = Holdout.of(survey, settings.features, settings.seed, threads)
        return replace(found, holdout=holdout)

    def _still_tables(
        self,
        own: Mapping[str, Feature],
        ties: Mapping[str, Sequence[Sequence[int]]],
        bands: Mapping[tuple[str, ...], Sequence[Feature]],
    ) -> list[Term]:
        """None, if they must make up for what the edit takes from others."""
        found, lost = [], self.dropped
        for main in (term for term in self.fitted if len(term.axes) == 1 and term.name in own):
            axis, feature = main.axes[0], own[main.name]
            if axis.type != feature.type or not _is_alike(axis, feature):
                return []
            if main in self.still:
                found.append(main)
            elif any(len(term.axes) == 1 for term in self.still):
                lost += still.lost(main, feature, ties.get(main.name, ()))
        is_whole = all(len(names) == len(axes) for names, axes in bands.items())
        return found if is_whole and lost <= still.SLIGHT * self.factor**2 else []

    def _leaning(self, grid: Term, own: Mapping[str, Feature], hows: dict[str, Treatment]) -> Term:
        for at, name in enumerate(grid.names):
            if (shape := hows[name].monotone) and grid.axes[at].edges:
                cuts = () if name in self.blank else own[name].edges or ()
                grid = still.leaning(grid, at, -_WAYS.get(shape, 0), self.fitted, cuts)
        return grid

    def _keeps(self, axis: Feature, feature: Feature, how: Treatment) -> bool:
        """Whether a grid's bands still suit the feature's bins."""
        if axis.name in self.freed or not _is_alike(axis, feature):
            return False
        if not (feature.categorical and how.monotone):
            return True
        places = _finest(feature, [axis]).slots_in(axis)[1:-1]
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
    # The terms that are not fitted, in the solver's units, by its names for them.
    offsets: Mapping[tuple[str, ...], Term]

    def with_rules(self, batch: Training, threads: int | None) -> Training:
        named = dict(zip(batch.names, batch.columns, strict=True))
        columns = [
            pl.Series(feature.name, rule.locate(named, threads) == 0).cast(pl.UInt8)
            for feature, rule in zip(self._flags(self.settings), self.rules, strict=True)
        ]
        return replace(batch, columns=[*batch.columns, *columns])

    def append(self, store: "Store", batch: Training, threads: int | None) -> None:
        if self.offsets:
            named = dict(zip(batch.names, batch.columns, strict=True))
            given = batch.score_offsets() if "offset" in batch.others else np.zeros(batch.rows)
            total = sum((term.values(named, threads) for term in self.offsets.values()), given)
            batch = replace(batch, others={**batch.others, "offset": pl.Series("offset", total)})
        super().append(store, self.with_rules(batch, threads), threads)

    def model(self, fit: "Fit") -> Model:
        features = self.settings.features
        held = [was or f.name in self.held for was, f in zip(fit["held"], features, strict=True)]
        # A feature whose bins are all one has not been left out.
        groups = [
            np.arange(len(own), dtype=np.uintp) if how.ties and not own.any() else own
            for own, how in zip(fit["groups"], self.settings.rules, strict=False)
        ]
        tables = [*fit["tables"]]
        for at, feature in enumerate(features[: len(self.own)]):
            if main := self.offsets.get((feature.name,)):
                tables[at] = (
                    tables[at] + np.array(main.table.scores)[feature.slots_in(main.axes[0])]
                )
        for place, cross in enumerate(fit["crosses"], len(features)):
            if grid := self.offsets.get(tuple(features[at].name for at, _ in cross[0])):
                tables[place] = tables[place] + still.by_cell(grid, cross, features)
        spec = super().model({**fit, "held": held, "groups": groups, "tables": tables})._spec
        assert isinstance(spec.body, Additive)
        terms, intercept = spec.body.terms(spec.features), spec.body.intercept
        found = {term.names: term for term in terms if not term.is_rule}
        rules = [term for term in terms if term.is_rule]
        for feature, rule in zip(self._flags(self.settings), self.rules, strict=True):
            table = found.pop((feature.name,)).table
            outside, inside, _ = table.scores
            intercept += outside
            scores = np.array([inside - outside, 0])
            if given := self.offsets.get((feature.name,)):
                scores += given.table.scores
            rules.append(replace(rule, table=Table.of(scores, table.census[[1, 0]])))
        for names, axes in self.bands.items():
            if names not in found:
                raise InputError(
                    f"these rows and settings leave the grid {CROSS.join(names)!r} nothing to "
                    "hold; drop it"
                )
            by_name = {axis.name: axis for axis in (*found[names].axes, *axes)}
            found[names] = bins.rebinned(found[names], [*by_name.values()])
        for feature, how in zip(self.own.values(), self.settings.rules, strict=False):
            if (names := (feature.name,)) in found and how.fixed:
                found[names] = bins.rebinned(found[names], [feature], self.ties.get(names[0], ()))
        return Model(*Additive.of(intercept, [*found.values(), *rules]), spec.about)

    def _flags(self, settings: Settings) -> Sequence[Feature]:
        return settings.features[len(self.own) :]


def _slope(plan: Plan) -> float:
    """The log-odds in a unit of the solver's score."""
    link = link_of_cost(plan.targets.cost, 0.0)
    return link.slope if link else 1.0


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


def _finest(feature: Feature, axes: Sequence[Feature]) -> Feature:
    """Bins that refine them all, with the levels in the order of the feature's own."""
    fine, places = refined([feature, *axes])
    order = np.lexsort(np.array(places)[::-1, fine.first_level : -1])
    edges = None if feature.edges is None else fine.edges or ()
    return replace(fine, edges=edges, levels=tuple(fine.levels[at] for at in order))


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
        if how.monotone not in (*_WAYS, "auto"):
            continue
        steps = {*np.sign(np.diff(_shares_inside(features[axis.name], axis, inside)))} - {0}
        for step in steps:
            way = _WAYS.get(hows[axis.name].monotone or "") or step * sign or 1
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
