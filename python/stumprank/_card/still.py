"""Terms that a refit on the card's own rows leaves as they are.

Their points were shrunk by priors that came from finer bins, or from a larger model, and a card
holds neither. Fitted again, they would move though the rows had nothing new to say. So the solver
gets them as an offset, and fits the other terms around them.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from stumprank._card import bins
from stumprank._card.shapes import ways_of
from stumprank._data.feature import Feature, refined
from stumprank._data.vectors import Floats
from stumprank._spec.terms import Term

if TYPE_CHECKING:
    from stumprank._core.additive import Cross

# If an edit takes less than this variance from the log-odds, other terms have nothing to make up.
SLIGHT = 0.03


def leaning(
    grid: Term, at: int, way: int | None, terms: Sequence[Term], cuts: Collection[float]
) -> Term:
    """With as much of a feature's slope as lets the grid alone keep that feature's shape.

    Any table of that shape then gives a total of that shape. Points go one `way`, or else as they
    do in `terms`. Only at its own `cuts` can the table take a slope over from the grid.
    """
    axis, scores = grid.axes[at], np.reshape(grid.table.scores, grid.shape)
    lines, ways = np.moveaxis(scores, at, 0), ways_of(axis.name, terms)
    for place, edge in enumerate(axis.edges or (), 1):
        sign = way or ways[edge]
        least = (sign * (lines[place] - lines[place - 1])).min()
        lines[place : axis.intervals] -= sign * (least if edge in cuts else min(least, 0))
    return grid.with_scores(scores.ravel())


def by_cell(grid: Term, cross: "Cross", features: Sequence[Feature]) -> Floats:
    """Its scores in the order of the solver's table."""
    slots = []
    for (at, bands), axis in zip(cross[0], grid.axes, strict=True):
        slots.append(np.zeros(bands.max() + 1, dtype=np.intp))
        slots[-1][bands] = features[at].slots_in(axis)
    cells: Floats = np.reshape(grid.table.scores, grid.shape)[np.ix_(*slots)].ravel()
    return cells


def lost(main: Term, new: Feature, tied: Sequence[Collection[int]]) -> float:
    """The variance of its points that new bins cannot hold. All, unless they only join or split."""
    old, places = np.array(refined([main.axes[0], new])[1])
    groups = bins.classes(new.slot_count, tied)[places]
    if not bins.splits(old, groups):
        return 0.0
    joined = np.zeros(len(main.table.scores), dtype=np.intp)
    joined[old] = 0 if bins.splits(groups, old) else groups
    scores, weights = np.array(main.table.scores), np.array(main.table.weights)
    means = np.bincount(joined, weights * scores) / (np.bincount(joined, weights) + 1e-300)
    return float(np.average((scores - means[joined]) ** 2, weights=weights))


def variance(term: Term) -> float:
    scores = np.array(term.table.scores) - term.table.mean()
    return float(np.average(scores**2, weights=term.table.weights))
