"""Values that training never saw: a new label, a first null, a special code that no row held.

Such a value says nothing of its row. So in a rule it goes with most rows, and its feature's table
gives it what leaves the mean score as it is, had every training row that value.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from stumprank import _core
from stumprank._data.feature import CommonBins, Feature
from stumprank._data.training import Training
from stumprank._data.vectors import Floats, dot
from stumprank._spec.terms import Term

Mask = NDArray[np.bool_]

# A row's error is the share of the rows on the condition's other side. To meet it takes more
# words, which are worth it once they halve that error.
MOST_ROWS = 2 / 3
# Very many rules are read on fewer rows, but on enough to find a mean to a sixtieth of its spread.
_MOST_CELLS, _FEWEST_ROWS = 1 << 22, 1 << 12


def slots_of(feature: Feature, counts: Sequence[int] | Floats, is_ordered: bool) -> Mask:
    """An interval, or a label among ordered ones, has its neighbours to go by."""
    found: Mask = np.equal(counts, 0)
    found[: feature.intervals] = False
    found[1:-1] &= not is_ordered
    return found


@dataclass(frozen=True)
class Levelling:
    # Training rows, for what the terms' tallies cannot tell.
    sample: Training
    # The features whose labels have an order.
    ordered: Collection[str]
    threads: int | None

    def applied(
        self, terms: Sequence[Term], held: Mapping[str, Collection[int]], *, every: bool = False
    ) -> list[Term]:
        """In the tables of features in grids and rules, or in `every` one. `held` slots stay."""
        grids = [t for t in terms if len(t.axes) > 1 and t.cells is None and not t.is_rule]
        gains = defaultdict[str, list[tuple[Feature, Floats]]](list)
        for axis, own in (*_of_grids(grids), *self._of_rules([t for t in terms if t.is_rule])):
            gains[axis.name].append((axis, own))

        def levelled(table: Term) -> Term:
            (feature,), scores = table.axes, np.array(table.table.scores)
            is_open = slots_of(feature, table.table.counts, feature.name in self.ordered)
            is_open[[*held.get(feature.name, ())]] = False
            if not is_open.any():
                return table
            # Its intervals are not open, and need not be looked up.
            uncut, kept = (
                replace(feature, edges=feature.edges and ()),
                slice(feature.first_level - 1, None),
            )
            gain = sum(own[uncut.slots_in(axis)] for axis, own in gains[feature.name])
            scores[kept] = np.where(is_open[kept], table.table.mean() - gain, scores[kept])
            return table.with_scores(scores)

        return [
            levelled(t) if len(t.axes) == 1 and (every or t.name in gains) else t for t in terms
        ]

    def _of_rules(self, rules: Sequence[Term]) -> list[tuple[Feature, Floats]]:
        """For each axis and slot: how far the rules would move the mean if all rows took it."""
        if not rules:
            return []
        step = max(1, self.sample.rows // max(_MOST_CELLS // len(rules), _FEWEST_ROWS))
        sample = self.sample.take(np.arange(0, self.sample.rows, step)) if step > 1 else self.sample
        columns = dict(zip(sample.names, sample.columns, strict=True))
        weights = None if sample.weights is None else sample.weights / sample.weights.max()
        total = sample.rows if weights is None else weights.sum()

        # Each column is searched once, in bins that refine those of all its conditions.
        common = CommonBins(axis for rule in rules for axis in rule.axes)
        names, bins = [*common.features], [*common.features.values()]
        found = _core.tables.locate(bins, [columns[name] for name in names], self.threads)
        slots = {name: own.astype(np.intp) for name, own in zip(names, found, strict=True)}

        @cache
        def meeting(axis: Feature, inside: tuple[int, ...]) -> Mask:
            flags = common.spread(axis, [slot in inside for slot in range(axis.slot_count)])
            return np.frombuffer(bytes(flags), bool).take(slots[axis.name])

        def share(masks: Sequence[Mask]) -> float:
            met = reduce(np.logical_and, masks)
            return (np.count_nonzero(met) if weights is None else dot(weights, met * 1.0)) / total

        # By condition: its rules' mean if every row met it, and their mean as it is.
        means = defaultdict[tuple[Feature, tuple[int, ...]], list[float]](lambda: [0.0, 0.0])
        for rule in rules:
            conditions, value = rule.conditions, rule.table.scores[0]
            masks = [*starmap(meeting, conditions)]
            usual = value * share(masks)
            for at, own in enumerate(map(means.__getitem__, conditions)):
                own[0] += value * share([*masks[:at], *masks[at + 1 :]])
                own[1] += usual
        return [
            (axis, np.array([met * (at in inside) - usual for at in range(axis.slot_count)]))
            for (axis, inside), (met, usual) in means.items()
        ]


def _of_grids(grids: Sequence[Term]) -> list[tuple[Feature, Floats]]:
    """As `Levelling._of_rules`."""
    found = []
    for grid in grids:
        scores = np.reshape(grid.table.scores, grid.shape) - grid.table.mean()
        shares = np.reshape(grid.table.weights, grid.shape) / sum(grid.table.weights)
        for at, axis in enumerate(grid.axes):
            lines = np.moveaxis(scores * shares.sum(axis=at, keepdims=True), at, 0)
            found.append((axis, lines.reshape(len(lines), -1).sum(axis=1)))
    return found
