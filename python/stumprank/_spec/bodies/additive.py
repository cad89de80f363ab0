"""A sum of printed tables: one for each feature and each interaction, and any rules."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import compress, pairwise, starmap
from typing import ClassVar

import polars as pl

from stumprank import _core
from stumprank._base.deferred import np
from stumprank._base.fields import added
from stumprank._data.feature import CommonBins, Feature
from stumprank._data.vectors import Floats
from stumprank._spec.bodies.base import Body, Scorer
from stumprank._spec.terms import Table, Term, parts_of


@dataclass(frozen=True)
class Additive(Body):
    """A score is the intercept plus one value from each term, added in order."""

    kind: ClassVar[str] = "additive"

    intercept: float
    # The main effects, whose axes are the features.
    tables: tuple[Table, ...]
    interactions: tuple[Term, ...] = added((), version=2)
    rules: tuple[Term, ...] = added((), version=4)

    @classmethod
    def of(cls, intercept: float, terms: Sequence[Term]) -> tuple[tuple[Feature, ...], "Additive"]:
        """The features and the body."""
        main = [term for term in terms if len(term.axes) == 1]
        crossed = tuple(term for term in terms if len(term.axes) > 1 and not term.is_rule)
        rules = tuple(term for term in terms if term.is_rule)
        body = cls(float(intercept), tuple(term.table for term in main), crossed, rules)
        return tuple(term.axes[0] for term in main), body

    def terms(self, features: Sequence[Feature]) -> tuple[Term, ...]:
        pairs = zip(features, self.tables, strict=True)
        main = (Term((feature,), table) for feature, table in pairs)
        return *main, *self.interactions, *self.rules

    def scorer(self, features: Sequence[Feature]) -> Scorer:
        types = {feature.name: feature.type for feature in features}
        joint = (*self.interactions, *self.rules)
        for term in joint:
            if len(term.axes) < 2 or any(types.get(axis.name) != axis.type for axis in term.axes):
                raise ValueError(f"the axes of {term.name!r} are not among the features")
        if any(term.is_rule for term in self.interactions) or not all(
            term.is_rule and term.table.scores[1] == 0 for term in self.rules
        ):
            raise ValueError(
                "the rules, and they alone, have conditions, outside which they score 0"
            )
        tabled = (*self.tables, *(term.table for term in self.interactions))
        tables: list[Sequence[float]] = [table.scores for table in tabled]
        # Each column is searched once, in bins that refine those of all its terms.
        places, bins = {feature.name: at for at, feature in enumerate(features)}, list(features)
        shared = sorted({places[name] for term in joint for name in term.names})
        common = CommonBins([*(bins[at] for at in shared), *(a for t in joint for a in t.axes)])
        for at in shared:
            bins[at], tables[at] = (
                common.features[bins[at].name],
                common.spread(bins[at], tables[at]),
            )

        def band(axis: Feature) -> tuple[int, list[int], int]:
            return places[axis.name], common.spread(axis, range(axis.slot_count)), axis.slot_count

        @cache
        def condition(axis: Feature, inside: tuple[int, ...]) -> tuple[int, bytes]:
            mask = [slot in inside for slot in range(axis.slot_count)]
            return places[axis.name], bytes(common.spread(axis, mask))

        crosses = [(list(map(band, term.axes)), term.cells) for term in self.interactions]
        rules = [(list(starmap(condition, t.conditions)), t.table.scores[0]) for t in self.rules]
        slopes = [(at, t.slope.rate, t.slope.centre) for at, t in enumerate(self.tables) if t.slope]
        return _core.tables.AdditiveScorer(bins, crosses, tables, self.intercept, rules, slopes)

    def contributions(
        self, features: Sequence[Feature], columns: Sequence[pl.Series], threads: int | None
    ) -> tuple[list[Floats], float]:
        named = {column.name: column for column in columns}
        parts = parts_of(self.terms(features))
        sums = [reduce(np.add, (term.values(named, threads) for term in own)) for own in parts]
        return sums, self.intercept

    def importances(self, features: Sequence[Feature]) -> Sequence[float]:
        return [sum(t.table.importance() for t in own) for own in parts_of(self.terms(features))]


def main_effects(
    features: Sequence[Feature],
    scores: Sequence[Floats],
    census: Sequence[Floats],
    fixed: Sequence[bool],
    errors: Floats | None = None,
    ordered: Collection[str] = (),
) -> list[Term]:
    """The finished terms from a value, and a row of `census`, for each candidate slot.

    Equal neighbours merge, unless the bins are `fixed`. A slot that no training row reached gets
    the feature's mean, unless it is an interval or a label of an `ordered` feature. All features'
    slots are taken end to end, since a call to NumPy costs more than a small table. So are any
    standard `errors`.
    """
    if not features:
        return []
    values, tallies = np.concatenate(scores), np.concatenate(census)
    starts = np.cumsum([0, *map(len, scores)])
    owners = np.repeat(np.arange(len(features)), np.diff(starts))
    slots = np.arange(len(values)) - starts[owners]
    is_interval = slots < np.array([feature.intervals for feature in features])[owners]

    totals, moments = (np.bincount(owners, tallies[:, 1] * each)[owners] for each in (1, values))
    is_unreached = ~is_interval & (tallies[:, 0] == 0) & (totals != 0)
    for at in (at for at, feature in enumerate(features) if feature.name in ordered):
        is_unreached[starts[at] + 1 : starts[at + 1] - 1] = False
    values[is_unreached] = moments[is_unreached] / totals[is_unreached]
    may_merge = is_interval & (slots > 0) & ~np.array(fixed)[owners]
    is_new = ~may_merge | (values != np.roll(values, 1))
    places = np.cumsum(is_new) - 1
    counts, *sums = (np.bincount(places, each) for each in tallies.T)
    columns = [tuple(each.tolist()) for each in (values[is_new] + 0.0, counts.astype(int), *sums)]
    stderr = () if errors is None else tuple(errors[is_new].tolist())

    terms, steps, ends = [], is_new.tolist(), [*places[starts[:-1]].tolist(), len(counts)]
    for feature, start, (low, high) in zip(features, starts.tolist(), pairwise(ends), strict=False):
        axis = feature
        if feature.edges and high - low < feature.slot_count:
            edges = compress(feature.edges, steps[start + 1 : start + feature.intervals])
            axis = replace(feature, edges=tuple(edges))
        own = stderr[low:high]
        entries, rows, weights, *positives = (column[low:high] for column in columns)
        bads = next(iter(positives), None)
        table = Table(entries, rows, weights, bads, stderr=own if any(own) else None)
        terms.append(Term((axis,), table))
    return terms


def assemble(
    features: Sequence[Feature],
    intercept: float,
    scores: Sequence[Floats],
    census: Sequence[Floats],
    fixed: Collection[str] = (),
) -> tuple[tuple[Feature, ...], Additive]:
    """A model of one main effect for each feature."""
    are_fixed = [feature.name in fixed for feature in features]
    return Additive.of(intercept, main_effects(features, scores, census, are_fixed))
