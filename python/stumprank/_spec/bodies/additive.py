"""A sum of printed tables: one for each feature and each interaction, and any rules."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import starmap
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
        tabled = self.terms(features)[: len(features) + len(self.interactions)]
        tables: list[Sequence[float]] = [term.table.scores for term in tabled]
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


def main_effect(feature: Feature, scores: Floats, census: Floats, *, fixed: bool) -> Term:
    """The finished term from a value, and a row of `census`, for each candidate slot.

    Equal neighbours merge, unless the bins are `fixed`. A slot outside the intervals that no
    training row reached gets the feature's mean.
    """
    first = feature.intervals
    if not census[first:, 0].all() and (total := census[:, 1].sum()):
        mean, scores = (scores * census[:, 1]).sum() / total, scores.copy()
        scores[first:][census[first:, 0] == 0] = mean
    if fixed or not feature.edges:
        return Term((feature,), Table.of(scores, census))
    feature, places = feature.merged(scores)
    return Term((feature,), Table.joining(scores, census, places))


def assemble(
    features: Sequence[Feature],
    intercept: float,
    scores: Sequence[Floats],
    census: Sequence[Floats],
    fixed: Collection[str] = (),
) -> tuple[tuple[Feature, ...], Additive]:
    """A model of one `main_effect` for each feature."""
    parts = zip(features, scores, census, strict=True)
    return Additive.of(
        intercept, [main_effect(*each, fixed=each[0].name in fixed) for each in parts]
    )
