"""Choosing each column's candidate bins from training data and the user's arguments."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from stumprank import _core
from stumprank._base import checks, limits
from stumprank._base.errors import InputError, warn
from stumprank._data import matching
from stumprank._data.categories import Labels, count_labels
from stumprank._data.feature import Feature, Level
from stumprank._data.naming import by_column, column_list, items
from stumprank._data.order import groups_in_order, levels_in_order
from stumprank._data.training import Training
from stumprank._data.types import CLOCK_TYPES, FeatureType, to_number

# One byte holds a cell, and one of its values means missing.
MAX_BINS = 255
# Two spellings with this share of their letters in common may be one label.
_ALIKE = 0.8
_MOST_COMPARED = 100


@dataclass(frozen=True)
class Binning:
    """The arguments that decide the candidate bins. `max_bins=None` keeps every threshold."""

    max_bins: int | None = MAX_BINS
    special: Mapping[str, Any] = field(default_factory=dict)
    categorical: Sequence[str] = ()
    edges: Mapping[str, Any] = field(default_factory=dict)
    groups: Mapping[str, Any] = field(default_factory=dict)
    # The columns in which every label gets a slot, however many there are.
    every_label: Collection[str] = ()
    # The columns whose categories, if they have any, must come in order.
    ordered: Collection[str] = ()
    # Whether edges leave their quantiles a little for numbers that people would write.
    short_edges: bool = False

    @classmethod
    def of(cls, estimator: Any, training: Training) -> "Binning":
        """From whichever of those arguments the estimator has."""
        max_bins = getattr(estimator, "max_bins", MAX_BINS)
        if max_bins is not None:
            max_bins = checks.integer("max_bins", max_bins, 2, MAX_BINS)
        categorical = column_list("categorical", getattr(estimator, "categorical", None), training)
        edges = by_column("edges", getattr(estimator, "edges", None), training)
        groups = by_column("groups", getattr(estimator, "groups", None), training)
        special = getattr(estimator, "special", None)
        # An argument that takes such codes for ordered numbers has its way.
        ordered = {*edges}
        for argument in ("special", "monotone"):
            if isinstance(given := getattr(estimator, argument, None), Mapping):
                ways = by_column(argument, given, training)
                ordered |= {name for name, way in ways.items() if way is not None}
        categorical += [name for name in training.codes if name not in ordered]
        if special is not None and not isinstance(special, Mapping):
            kinds = zip(training.names, training.types, strict=True)
            numeric = {name for name, kind in kinds if kind == "number"} - {*categorical, *groups}
            special = dict.fromkeys(numeric, items("special", special))
        return cls(max_bins, by_column("special", special, training), categorical, edges, groups)

    @property
    def fixed(self) -> set[str]:
        """The columns whose bins the user chose."""
        return {*self.edges, *self.groups}

    def features(self, training: Training, threads: int | None) -> list[Feature]:
        pairs = zip(training.columns, training.types, strict=True)
        features = [self._without_search(column, kind, training) for column, kind in pairs]
        search = [j for j, f in enumerate(features) if not f.categorical and f.edges != ()]
        rules = [self._edge_rule(features[j]) for j in search]
        columns = [training.columns[j] for j in search]
        found = _core.tables.find_edges(columns, rules, self.short_edges, training.weights, threads)
        for j, searched in zip(search, found, strict=True):
            if searched is not None:
                edges = features[j].edges or tuple(searched[0])
                rounded = searched[1] and bool(edges) and matching.can_round(edges)
                features[j] = replace(features[j], edges=edges, rounded=rounded)
            elif (given := features[j].edges) and features[j].type == "number":
                # The rows tell nothing, but fractions among the edges do.
                rounded = any(edge % 1 for edge in given) and matching.can_round(given)
                features[j] = replace(features[j], rounded=rounded)
        return features

    def _edge_rule(self, feature: Feature) -> tuple[int | None, list[float], bool]:
        room = MAX_BINS - len(feature.levels)
        most = None if self.max_bins is None else min(self.max_bins, room)
        codes = [
            float(code) for level in (feature.levels and feature.literal.levels) for code in level
        ]
        return 1 if feature.edges else most, codes, feature.type in CLOCK_TYPES

    def _without_search(self, column: pl.Series, kind: FeatureType, training: Training) -> Feature:
        """The whole feature, but for edges that the data must give."""
        name = column.name
        if kind == "text" or name in self.categorical or name in self.groups:
            if name in self.edges or name in self.special:
                raise InputError(
                    f"column {name!r} holds categories: give groups, not edges or special"
                )
            levels = self._levels(column, kind, training)
            feature = Feature(name, kind, None, levels, categorical=True)
        else:
            edges = self._edges(name, kind) if name in self.edges else None
            codes = self._codes(column, kind) if name in self.special else ()
            feature = Feature(name, kind, edges, codes, decimal=training.decimals.get(name))
        is_free = name not in self.groups and name not in self.ordered
        is_unbounded = is_free and name in self.every_label
        if feature.missing_slot > MAX_BINS and not (is_unbounded and feature.categorical):
            raise InputError(
                f"column {name!r} is given {feature.missing_slot} bins; the limit is {MAX_BINS}"
            )
        return _lenient(feature)

    def _levels(
        self, column: pl.Series, kind: FeatureType, training: Training
    ) -> tuple[Level, ...]:
        groups = self._groups(column, kind, training) if column.name in self.groups else None
        if column.name in self.ordered and isinstance(column.dtype, pl.Enum):
            order = column.dtype.categories.to_list()
            if groups is None:
                return levels_in_order(column, order)
            return groups_in_order(column.name, groups, order)
        if groups is not None:
            return groups
        if column.name in self.ordered:
            raise InputError(
                f"column {column.name!r} holds categories, so it cannot be monotone until they "
                "have an order: make it an Enum or an ordered categorical, or list them in groups"
            )
        labels = training.storable.get(column.name)
        labels = count_labels(column) if labels is None else labels
        return _categories(column.name, labels, every_label=column.name in self.every_label)

    def _codes(self, column: pl.Series, kind: FeatureType) -> tuple[Level, ...]:
        """A nested list is one level."""
        argument = f"special[{column.name!r}]"
        given = items(argument, self.special.get(column.name))
        lists = (each if isinstance(each, list | tuple | set) else [each] for each in given)
        levels = {tuple(sorted({*_members(argument, each, kind)})) for each in lists}
        if not all(levels) or len(set().union(*levels)) < sum(map(len, levels)):
            raise InputError(f"{argument} has an empty list, or a code in two bins")
        return tuple(sorted(levels))

    def _edges(self, name: str, kind: FeatureType) -> tuple[float, ...]:
        given = items(f"edges[{name!r}]", self.edges[name])
        edges = [to_number(edge, kind, f"edges[{name!r}]") for edge in given]
        if edges != sorted(set(edges)):
            raise InputError(f"the edges of column {name!r} must be strictly increasing: {given}")
        return tuple(edges)

    def _groups(
        self, column: pl.Series, kind: FeatureType, training: Training
    ) -> tuple[Level, ...]:
        argument = f"groups[{column.name!r}]"
        given = items(argument, self.groups[column.name])
        groups = tuple(_members(f"each of {argument}", group, kind) for group in given)
        if not all(groups) or len(set().union(*groups)) < sum(map(len, groups)):
            raise InputError(f"{argument} has an empty group, or a label in two groups")
        if (storable := training.storable.get(column.name)) is not None:
            _require_spelt_right(argument, groups, storable.values)
        return groups


def _lenient(feature: Feature) -> Feature:
    """Only where that changes a score, so that the file has the oldest format that holds it."""
    if not feature.levels or feature.type not in ("text", "number"):
        return feature
    if feature.type == "text":
        labels = (str(label) for level in feature.levels for label in level)
        return replace(feature, lenient=True, ambiguous=matching.ambiguous(labels))
    lenient = replace(feature, lenient=True)
    return feature if lenient.literal == feature else lenient


def _members(argument: str, given: Any, kind: FeatureType) -> Level:
    values = items(argument, given)
    if kind == "text":
        if not all(isinstance(value, str) for value in values):
            raise InputError(f"{argument} must be text, as the column is, not {values!r}")
        return tuple(map(str, values))
    return tuple(to_number(value, kind, argument) for value in values)


def _require_spelt_right(argument: str, groups: Sequence[Level], labels: Sequence[Any]) -> None:
    """A listed label that no row has, beside a close one that no group lists, is a slip."""
    listed = {matching.fold(m): m for group in groups for m in group if isinstance(m, str)}
    present = {matching.fold(label): label for label in labels if isinstance(label, str)}
    unlisted = sorted(present.keys() - listed.keys())
    for key in sorted(listed.keys() - present.keys())[: _MOST_COMPARED if unlisted else 0]:
        # Labels that differ in a digit, as grades and codes do, are different labels.
        alike = (other for other in unlisted if _digits(other) == _digits(key))
        for near in difflib.get_close_matches(key, alike, 1, _ALIKE):
            raise InputError(
                f"{argument} has {listed[key]!r}, but the rows have {present[near]!r}, which is in "
                "no group; correct the spelling, or list both"
            )


def _digits(label: str) -> str:
    return "".join(filter(str.isdigit, label))


def _categories(name: str, labels: Labels, *, every_label: bool) -> tuple[Level, ...]:
    """A level for each of the most frequent labels. The rest share the slot of unseen ones."""
    values, most = labels.values, limits.LABELS if every_label else MAX_BINS - 1
    if len(values) > most:
        warn(
            f"column {name!r} has {len(values):,} labels, so all but the {most:,} most frequent "
            "share the bin of unseen ones"
        )
        ranked = sorted(zip(labels.rows.tolist(), values, strict=True), reverse=True)
        values = [label for _, label in ranked[:most]]
    return tuple(zip(sorted(values)))


def is_constrained(monotone: Any) -> bool:
    entries = monotone.values() if isinstance(monotone, Mapping) else [monotone]
    return any(entry is not None for entry in entries)


def directions(
    monotone: Any, features: Sequence[Feature], training: Training, ordered: Collection[str] = ()
) -> list[str | None]:
    """Each feature's entry in the `monotone` argument, or None where it is free.

    Categories can have one only if they are `ordered`.
    """
    if isinstance(monotone, str):
        every = checks.choice("monotone", monotone, ("auto", "where_supported"))
        return [None if feature.categorical else every for feature in features]
    given = by_column("monotone", monotone, training)
    for feature in features:
        if given.get(feature.name) is not None:
            choices = ("increasing", "decreasing", "peak", "valley", "auto", "where_supported")
            checks.choice(f"monotone[{feature.name!r}]", given[feature.name], choices)
            if feature.categorical and feature.name not in ordered:
                raise InputError(
                    f"column {feature.name!r} holds categories, so it cannot be monotone"
                )
    return [given.get(feature.name) for feature in features]
