"""The solver's tables as a model's terms."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, reduce
from itertools import combinations, starmap
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stumprank._data.feature import Feature
from stumprank._data.vectors import Floats
from stumprank._fit.additive import unreached
from stumprank._spec.terms import Table, Term

if TYPE_CHECKING:
    from stumprank._core.additive import Cross, FoundRule


def crossed_term(
    features: Sequence[Feature], cross: "Cross", scores: Floats, census: Floats
) -> Term:
    """A sparse table as it is, and a grid with a row or column for each special code."""
    axes, listed = cross
    if listed is not None:
        sparse = tuple(features[at] for at, _ in axes)
        return Term(sparse, Table.of(scores, census), tuple(listed.tolist()))
    merged, bands = [], []
    for at, band_of_slot in axes:
        axis, places = features[at].merged(band_of_slot)
        merged.append(axis)
        bands.append(np.empty(axis.slot_count, dtype=np.intp))
        bands[-1][places] = band_of_slot
    shape = [int(band_of_slot.max()) + 1 for _, band_of_slot in axes]
    cells = np.ravel_multi_index(np.ix_(*bands), shape).ravel()
    is_counted = reduce(np.logical_and.outer, map(_is_last_of_its_band, bands)).ravel()
    return Term(tuple(merged), Table.of(scores[cells], census[cells] * is_counted[:, None]))


def rule_terms(
    features: Sequence[Feature],
    found: Sequence["FoundRule"],
    unit: float,
    census: Sequence[Floats],
    ordered: Collection[str],
) -> list[Term]:
    """Those on one set of features come together: pairs first, and the most important first.

    `census` starts with those of the features, and ends with those of the rules.
    """

    @cache
    def never_seen(at: int) -> NDArray[np.bool_]:
        return unreached.slots_of(features[at], census[at][:, 0], features[at].name in ordered)

    @cache
    def condition(at: int, flags: bytes) -> tuple[Feature, tuple[int, ...]]:
        is_inside, weights = np.frombuffer(flags, bool).copy(), census[at][:, 1]
        is_inside[never_seen(at)] = weights[is_inside].sum() > unreached.MOST_ROWS * weights.sum()
        return features[at].narrowed(is_inside.nonzero()[0])

    sizes, rules = defaultdict[tuple[str, ...], float](float), []
    for (when, value, _), rows in zip(found, census[len(census) - len(found) :], strict=True):
        in_order = sorted(when, key=lambda each: each[0])
        axes, inside = zip(*starmap(condition, in_order), strict=True)
        rule = Term(axes, Table.of(np.array([unit * value, 0.0]), rows), inside=inside)
        inner, outer = rule.table.weights
        size = abs(value) * inner / (inner + outer) * outer / (inner + outer)
        sizes[rule.names] += size
        rules += [(size, rule)] if value else []
    rules.sort(key=lambda r: (len(r[1].axes), -sizes[r[1].names], r[1].names, -r[0]))
    return [rule for _, rule in rules]


def blank(feature: Feature, census: Floats, rules: Sequence[Term]) -> Term:
    """The main effect of a feature that only rules use. It counts rows between their edges."""
    term = Term((feature,), Table.of(np.zeros(feature.slot_count), census))
    if not feature.edges:
        return term
    edges = [
        e for rule in rules for a in rule.axes if a.name == feature.name for e in a.edges or ()
    ]
    steps = np.isin(feature.edges, edges)
    return term.merged(0, np.cumsum([False, *steps]))


def _is_last_of_its_band(bands: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Unseen labels share the band of the first ordered ones, whose rows must count once."""
    places = np.arange(len(bands))
    lasts = np.zeros(bands.max() + 1, dtype=np.intp)
    np.maximum.at(lasts, bands, places)
    return np.asarray(lasts[bands] == places)


def without_margins(term: Term, held: Sequence[bool]) -> tuple[Term, float, list[Floats]]:
    """The part of a grid that main effects cannot hold, its mean, and its margin on each axis.

    Every row and column of the pure grid has a mean of zero over the training rows: Lengerich and
    others (2020), "Purifying interaction effects with the functional ANOVA". It keeps the
    margins of the `held` axes, whose main effects must not move.
    """
    scores = np.reshape(term.table.scores, term.shape)
    weights = np.reshape(term.table.weights, term.shape) / sum(term.table.weights)
    axes = range(scores.ndim)

    def summed(values: Floats, *kept: int) -> Floats:
        sums: Floats = values.sum(axis=tuple(axis for axis in axes if axis not in kept))
        return sums

    def spread(margin: Floats, axis: int) -> Floats:
        return margin.reshape([-1 if each == axis else 1 for each in axes])

    shares = [summed(weights, axis) for axis in axes]
    blocks = {(axis, axis): np.diag(shares[axis]) for axis in axes}
    for a, b in combinations(axes, 2):
        blocks[a, b] = summed(weights, a, b)
        blocks[b, a] = blocks[a, b].T
    mean = float((weights * scores).sum())
    normal = np.block([[blocks[a, b] for b in axes] for a in axes])
    sums = np.concatenate([summed(weights * (scores - mean), axis) for axis in axes])
    # In these units a rare row weighs as much as a common one, so none is taken for rounding.
    units = np.sqrt(np.where(normal.diagonal() > 0, normal.diagonal(), 1))
    solved = np.linalg.lstsq(normal / np.outer(units, units), sums / units, rcond=1e-10)[0] / units
    margins = np.split(solved, np.cumsum(term.shape)[:-1])
    scores = scores - mean - sum(map(spread, margins, axes))
    for axis in axes:
        # A row that no training row reached is centred as if it were like the others.
        usual = np.expand_dims(weights.sum(axis=axis), axis)
        unreached = np.where(shares[axis] == 0, summed(usual * scores, axis), 0)
        scores, margins[axis] = scores - spread(unreached, axis), margins[axis] + unreached
    for axis in np.flatnonzero(held).tolist():
        scores, margins[axis] = scores + spread(margins[axis], axis), 0 * margins[axis]
    return term.with_scores(scores.ravel()), mean, margins


def by_slot(feature: Feature, band_of_slot: NDArray[np.uint32], margin: Floats) -> Floats:
    """A margin of `crossed_term`'s grid, for each of the feature's own slots."""
    return margin[feature.merged(band_of_slot)[1]]
