"""Printing a card's grids so that they read true. Nothing here changes an applicant's total."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stumprank._card import bins
from stumprank._data.feature import Feature, refined
from stumprank._data.vectors import Floats
from stumprank._spec.terms import Places, Term

# Among shifts that cancel equally little, this weight picks the smallest.
_RELUCTANCE = 1e-3


def in_order(grid: Term, orders: Mapping[str, Sequence[float | str]]) -> Term:
    """With the bands of each feature in `orders` sorted by their first labels."""

    def ordered(axis: Feature) -> Feature:
        if not (axis.categorical and axis.name in orders):
            return axis
        ranks = {label: at for at, label in enumerate(orders[axis.name])}
        firsts = [min(ranks.get(label, len(ranks)) for label in level) for level in axis.levels]
        order = np.argsort(firsts, kind="stable")
        return replace(axis, levels=tuple(axis.levels[at] for at in order))

    return bins.rebinned(grid, [*map(ordered, grid.axes)])


@dataclass(frozen=True)
class Transfer:
    """Whole points that a feature's table prints, and that the solver holds in one of its grids."""

    # With the points that each gains.
    table: Term
    grid: Term

    @classmethod
    def between(
        cls, printed: Term, solved: Floats, grids: Sequence[Term], tied: Sequence[Sequence[int]]
    ) -> "list[Transfer]":
        """Those that take the `solved` points of a table's bins nearest to the `printed` ones."""
        places = [(grid, grid.names.index(printed.name)) for grid in grids]
        sides = [_Side.of(printed, grid.axes[at], tied, is_still=False) for grid, at in places]
        if not sides:
            return []
        reached = np.array(printed.table.counts) > 0
        moves = np.hstack([side.of_bin for side in sides])[reached]
        whole = np.rint(np.linalg.lstsq(moves, (sides[0].points - solved)[reached])[0])
        shifts = np.split(whole, np.cumsum([side.of_bin.shape[1] for side in sides])[:-1])
        return [
            cls(
                printed.with_scores(side.of_bin @ shift),
                grid.with_scores(-(side.of_band @ shift)[np.indices(grid.shape)[at].ravel()]),
            )
            for (grid, at), side, shift in zip(places, sides, shifts, strict=True)
        ]

    def applied(self, term: Term) -> Term:
        for own in (self.table, self.grid):
            if own.names == term.names and not term.is_rule:
                slots = (a.slots_in(b) for a, b in zip(term.axes, own.axes, strict=True))
                gains = np.reshape(own.table.scores, own.shape)[np.ix_(*slots)]
                return term.with_scores(term.table.scores + gains.ravel())
        return term


def uncancelled(
    terms: Sequence[Term],
    slack: float,
    still: Collection[str],
    tied: Mapping[str, Sequence[Sequence[int]]],
) -> list[Term]:
    """Move points from a feature's table into its grid, where a cell would take them back.

    A grid has no margins, so a table shows its feature's average effect. Where only some applicants
    feel that effect, the others' cells undo it, and neither number is true of them. Up to `slack`
    may cancel. No step of a table changes its sign, and the `still` features' tables do not move.
    """
    found = list(terms)
    mains = {term.name: at for at, term in enumerate(terms) if len(term.axes) == 1}
    for at, grid in enumerate(terms):
        if len(grid.axes) == 1 or grid.is_rule:
            continue
        sides = [
            _Side.of(found[mains[axis.name]], axis, tied.get(axis.name, ()), axis.name in still)
            for axis in grid.axes
        ]
        cells = np.reshape(grid.table.scores, grid.shape)
        reached = np.reshape(grid.table.counts, grid.shape) > 0
        if (shifts := _shifts(cells, reached, sides, slack)) is not None:
            found[at] = grid.with_scores(_shifted(cells, sides, shifts).ravel())
            for name, side, shift in zip(grid.names, sides, shifts, strict=True):
                found[mains[name]] = found[mains[name]].with_scores(side.table(shift))
    return found


@dataclass(frozen=True)
class _Side:
    """A feature's table beside one axis of a grid."""

    points: Floats
    # Each pair of a bin and a band that overlap.
    bins: Places
    bands: Places
    # For each bin and each band, a 1 under the shift that moves it. Overlapping ones move together.
    of_bin: Floats
    of_band: Floats
    # The rows of this, times the table, must not be negative.
    order: Floats

    @classmethod
    def of(
        cls, main: Term, axis: Feature, tied: Sequence[Sequence[int]], is_still: bool
    ) -> "_Side":
        feature, points = main.axes[0], np.array(main.table.scores)
        own, bands = map(np.array, refined([feature, axis])[1])
        links = [(at, len(points) + band) for at, band in zip(own, bands, strict=True)]
        blocks = bins.classes(len(points) + axis.slot_count, [*links, *tied])
        moving = np.unique(blocks[: len(points)][np.array(main.table.counts) > 0])
        moves = (blocks[:, None] == moving[: 0 if is_still else None]).astype(np.float64)
        ordinary = np.eye(len(points))[1:-1] if feature.categorical else np.eye(len(points))
        steps = np.diff(ordinary[: feature.intervals or None], axis=0)
        signs = np.sign((steps @ points).round(9))
        if len(ways := {*signs} - {0}) == 1:
            signs[:] = ways.pop()
        elif feature.categorical:
            signs[:] = 0
        of_bin, of_band = np.split(moves, [len(points)])
        return cls(points, own, bands, of_bin, of_band, steps * signs[:, None])

    def table(self, shift: Floats) -> Floats:
        return self.points - self.of_bin @ shift


def _shifted(cells: Floats, sides: Sequence[_Side], shifts: Sequence[Floats]) -> Floats:
    margins = [side.of_band @ shift for side, shift in zip(sides, shifts, strict=True)]
    return np.asarray(cells + sum(np.ix_(*margins)))


def _shifts(
    cells: Floats, reached: np.ndarray, sides: Sequence[_Side], slack: float
) -> list[Floats] | None:
    """For each side, in points. None if nothing cancels, or nothing can move."""
    sizes = [side.of_bin.shape[1] for side in sides]
    starts = np.cumsum(sizes)[:-1]

    def excess(steps: Floats) -> tuple[float, Floats]:
        shifts = np.split(steps * slack, starts)
        moved, by_cell = _shifted(cells, sides, shifts), np.zeros(cells.shape)
        total, slopes = _RELUCTANCE * steps @ steps / 2, []
        for axis, (side, shift) in enumerate(zip(sides, shifts, strict=True)):
            lines = np.moveaxis(moved, axis, -1)[..., side.bands]
            own = side.table(shift)[side.bins]
            cancels = np.moveaxis(reached, axis, -1)[..., side.bands] & (lines * own < 0)
            over = cancels * np.maximum(np.minimum(abs(lines), abs(own)) / slack - 1, 0)
            total += (over**2).sum() / 2
            of_cell = over * (abs(lines) < abs(own))
            by_band = (of_cell * np.sign(lines)) @ np.eye(cells.shape[axis])[side.bands]
            by_cell += np.moveaxis(by_band, -1, axis)
            of_table = ((over - of_cell) * np.sign(own)).reshape(-1, len(own)).sum(axis=0)
            slopes.append(-of_table @ side.of_bin[side.bins])
        for axis, side in enumerate(sides):
            margin = np.moveaxis(by_cell, axis, 0).reshape(cells.shape[axis], -1).sum(axis=1)
            slopes[axis] += margin @ side.of_band
        return float(total), np.concatenate(slopes) + _RELUCTANCE * steps

    none = np.zeros(sum(sizes))
    if not (len(none) and excess(none)[0]):
        return None
    from scipy.linalg import block_diag
    from scipy.optimize import LinearConstraint, minimize

    limits = block_diag(*(side.order @ side.of_bin for side in sides))
    room = np.concatenate([side.order @ side.points for side in sides]).clip(0) / slack
    binding = limits.any(axis=1)
    order = [LinearConstraint(limits[binding], ub=room[binding])] if binding.any() else []
    steps = minimize(excess, none, jac=True, method="SLSQP", constraints=order).x
    is_allowed = (limits @ steps <= room + 1e-9).all() and excess(steps)[0] < excess(none)[0]
    return np.split(steps * slack, starts) if is_allowed else None
