"""The cheapest options that earn enough points. Grids and rules make this an integer program."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from stumprank._base.errors import StumprankError
from stumprank._data.vectors import Floats

_INFEASIBLE = 2


@dataclass(frozen=True)
class Lookup:
    """Points that depend on the options chosen for some features."""

    features: Sequence[int]
    # For each of those, each option's place along that axis of `table`.
    places: Sequence[NDArray[np.intp]]
    table: NDArray[np.int64]

    def points(self, picks: Sequence[int]) -> int:
        pairs = zip(self.features, self.places, strict=True)
        return int(self.table[tuple(places[picks[at]] for at, places in pairs)])


def cheapest(costs: Sequence[Sequence[float]], lookups: Sequence[Lookup], wanted: int) -> list[int]:
    """An option for each feature. If none earn `wanted`, those that earn the most."""
    program = _Program(list(map(len, costs)), lookups)
    prices = np.zeros(len(program.points))
    prices[: program.options] = np.concatenate(costs)
    limits = [LinearConstraint(program.points, wanted - 0.5)]
    while (picks := program.solve(prices, limits)) is not None:
        if sum(each.points(picks) for each in lookups) >= wanted:
            return picks
        # On a very fine scale the solver's tolerance is worth a point. Rule that answer out.
        taken = np.isin(np.arange(len(prices)), program.starts[:-1] + picks)
        limits.append(LinearConstraint(taken.astype(np.float64), ub=len(picks) - 1))
    best = program.solve(-program.points, [])
    assert best is not None
    return best


class _Program:
    """A whole variable for each option, and a share for each cell of a table of several features.

    Along each axis the cells' shares add up to their options', so one cell gets all.
    """

    def __init__(self, sizes: Sequence[int], lookups: Sequence[Lookup]) -> None:
        self.starts = starts = np.cumsum([0, *sizes])
        self.options = width = int(starts[-1])
        own, height = np.zeros(width), len(sizes)
        cells = []
        entries = [(np.repeat(np.arange(height), sizes), np.arange(width), np.ones(width))]
        for each in lookups:
            spans = [np.arange(starts[at], starts[at + 1]) for at in each.features]
            if len(spans) == 1:
                own[spans[0]] += each.table[each.places[0]]
                continue
            numbers = width + np.arange(each.table.size)
            along = np.indices(each.table.shape).reshape(len(spans), -1)
            for span, places, lines in zip(spans, each.places, along, strict=True):
                entries.append((height + lines, numbers, np.ones(len(numbers))))
                entries.append((height + places, span, -np.ones(len(span))))
                height += int(lines.max()) + 1
            cells.append(each.table.ravel())
            width += each.table.size
        self.points: Floats = np.concatenate([own, *cells])
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        sums = (np.arange(height) < len(sizes)).astype(np.float64)
        self._rules = LinearConstraint(coo_array((values, (rows, columns))), sums, sums)

    def solve(self, prices: Floats, limits: Sequence[LinearConstraint]) -> list[int] | None:
        found = milp(
            prices,
            integrality=np.arange(len(prices)) < self.options,
            bounds=Bounds(0, 1),
            constraints=[self._rules, *limits],
            options={"mip_rel_gap": 1e-7},
        )
        if found.status == _INFEASIBLE:
            return None
        if not found.success:
            raise StumprankError(f"the search for changes failed: {found.message}")
        return [int(own.argmax()) for own in np.split(found.x, self.starts[1:])[:-1]]
