"""From the rules that boosting chose, and their weights, to a model's body."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stumprank import _core
from stumprank._data.feature import Feature
from stumprank._data.vectors import Floats
from stumprank._spec.bodies.additive import assemble
from stumprank._spec.bodies.base import Body
from stumprank._spec.bodies.regions import Coordinate, Region, Regions
from stumprank._spec.bodies.trees import Tree, Trees

# Each rule's weight, by its number.
Weights = Mapping[int, float]


@dataclass(frozen=True)
class Stump:
    """As a tree's split, but `outside`, if given, is the value of every slot past the intervals."""

    feature: int
    cut: int
    left_slots: tuple[int, ...]
    sides: tuple[float, float]
    outside: float | None

    def table(self, feature: Feature) -> Floats:
        values = np.full(feature.slot_count, self.sides[1])
        values[: self.cut] = values[list(self.left_slots)] = self.sides[0]
        if self.outside is not None:
            values[feature.intervals :] = self.outside
        return values


@dataclass(frozen=True)
class StumpRules:
    features: Sequence[Feature]
    stumps: Sequence[Stump]
    census: Sequence[Floats]
    # The features whose bins the user chose.
    fixed: set[str]

    def body(self, weights: Weights, intercept: float) -> tuple[Sequence[Feature], Body]:
        tables, constant = self._tables(weights)
        scores = [tables.get(at, np.zeros(f.slot_count)) for at, f in enumerate(self.features)]
        return assemble(self.features, intercept + constant, scores, self.census, self.fixed)

    def scores(self, weights: Weights, columns: Sequence[pl.Series], threads: int | None) -> Floats:
        tables, constant = self._tables(weights)
        total = np.full(len(columns[0]), constant)
        for at, table in tables.items():
            total += table[_core.tables.locate([self.features[at]], [columns[at]], threads)[0]]
        return total

    def _tables(self, weights: Weights) -> tuple[dict[int, Floats], float]:
        """The tables of the features in use, each with a mean of zero, and what that leaves."""
        tables: dict[int, Floats] = {}
        constant = 0.0
        for rule, weight in weights.items():
            stump = self.stumps[rule]
            if stump.sides[0] == stump.sides[1]:
                constant += weight * stump.sides[0]
            else:
                table = weight * stump.table(self.features[stump.feature])
                tables[stump.feature] = tables.get(stump.feature, 0.0) + table
        for at, table in tables.items():
            mean = float(np.average(table, weights=self.census[at][:, 1]))
            table -= mean
            first = self.features[at].intervals
            table[first:][self.census[at][first:, 0] == 0] = 0
            constant += mean
        return tables, constant


@dataclass(frozen=True)
class TreeRules:
    features: Sequence[Feature]
    trees: Sequence[Tree]
    # By tree and split.
    gains: Sequence[Sequence[float]]

    def body(self, weights: Weights, intercept: float) -> tuple[Sequence[Feature], Body]:
        trees, gains = [], np.zeros(len(self.features))
        for rule, weight in weights.items():
            tree = self.trees[rule]
            trees.append(replace(tree, values=tuple(weight * value for value in tree.values)))
            np.add.at(gains, list(tree.feature), weight * np.array(self.gains[rule]))
        shares = gains / gains.sum() if gains.any() else gains
        return self.features, Trees(intercept, tuple(trees), tuple(shares.tolist()))

    def scores(self, weights: Weights, columns: Sequence[pl.Series], threads: int | None) -> Floats:
        return _scores(self, weights, columns, threads)


@dataclass(frozen=True)
class RegionRules:
    features: Sequence[Feature]
    axes: tuple[Coordinate, ...]
    regions: Sequence[Region]

    def body(self, weights: Weights, intercept: float) -> tuple[Sequence[Feature], Body]:
        pairs = ((self.regions[rule], weight) for rule, weight in weights.items())
        regions = (Region(each.bounds, w * each.inside, w * each.outside) for each, w in pairs)
        return self.features, Regions(intercept, self.axes, tuple(regions))

    def scores(self, weights: Weights, columns: Sequence[pl.Series], threads: int | None) -> Floats:
        return _scores(self, weights, columns, threads)


def _scores(
    rules: TreeRules | RegionRules,
    weights: Weights,
    columns: Sequence[pl.Series],
    threads: int | None,
) -> Floats:
    features, body = rules.body(weights, 0.0)
    return body.scorer(features).score(columns, threads)


@dataclass(frozen=True)
class Course:
    """A whole fit: in each of `terms`, a round changed a rule's weight by some amount."""

    rules: StumpRules | TreeRules | RegionRules
    intercept: float
    terms: Sequence[tuple[int, int, float]]

    def body(self) -> tuple[Sequence[Feature], Body]:
        return self.rules.body(_net_weights(self.terms), self.intercept)

    def stages(self, columns: Sequence[pl.Series], threads: int | None) -> Iterator[Floats]:
        scores = np.full(len(columns[0]), self.intercept)
        for _, terms in groupby(self.terms, key=lambda term: term[0]):
            scores = scores + self.rules.scores(_net_weights(list(terms)), columns, threads)
            yield scores


def _net_weights(terms: Sequence[tuple[int, int, float]]) -> Weights:
    weights: dict[int, float] = defaultdict(float)
    for _, rule, weight in terms:
        weights[rule] += weight
    return {rule: weight for rule, weight in weights.items() if weight}


def read_rules(
    found: dict[str, Any], features: Sequence[Feature], fixed: set[str], tally: Floats
) -> StumpRules | TreeRules | RegionRules:
    """`tally` scales the columns of the stumps' census; a ranker's leaves out the third."""
    if "stumps" in found:
        census = [flat.reshape(-1, 3)[:, : len(tally)] * tally for flat in found["census"]]
        return StumpRules(features, msgspec.convert(found["stumps"], list[Stump]), census, fixed)
    if "trees" in found:
        features, trees = _drop_unused_edges(features, found["trees"], fixed)
        return TreeRules(features, msgspec.convert(trees, list[Tree]), found["gains"])
    axes = msgspec.convert(found["axes"], tuple[Coordinate, ...])
    return RegionRules(features, axes, msgspec.convert(found["regions"], list[Region]))


def _drop_unused_edges(
    features: Sequence[Feature], trees: list[dict[str, Any]], fixed: set[str]
) -> tuple[list[Feature], list[dict[str, Any]]]:
    """Fewer edges make a smaller file and a quicker search. Cut c stands at edge c − 1."""
    used: list[set[int]] = [set(range(f.intervals) if f.name in fixed else (0,)) for f in features]
    for tree in trees:
        for feature, cut in zip(tree["feature"], tree["cut"], strict=True):
            used[feature].add(cut)
    cuts = [sorted(each) for each in used]
    kept = [
        replace(f, edges=tuple(f.edges[cut - 1] for cut in own[1:])) if f.edges else f
        for f, own in zip(features, cuts, strict=True)
    ]
    dropped = [old.intervals - new.intervals for old, new in zip(features, kept, strict=True)]

    def renumber(tree: dict[str, Any]) -> dict[str, Any]:
        splits = list(zip(tree["feature"], tree["cut"], tree["left_slots"], strict=True))
        return tree | {
            "cut": [bisect_left(cuts[feature], cut) for feature, cut, _ in splits],
            "left_slots": [[slot - dropped[at] for slot in slots] for at, _, slots in splits],
        }

    return kept, [renumber(tree) for tree in trees]
