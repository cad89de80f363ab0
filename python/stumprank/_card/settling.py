"""A refit's points: the best for its rows under the priors that the card carries.

The solver has made a fresh fit first. That gives the bins, the tallies, and the priors of whatever
the old card cannot speak for.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stumprank._card import bins, editing, priors, rounding, scaling
from stumprank._card.constraints import Constraints, InfeasibleError, Program
from stumprank._card.design import MOST_BINS, Indicators
from stumprank._card.logistic import chances, loss_of
from stumprank._card.rows import Batch
from stumprank._data.vectors import Floats, dot
from stumprank._fit.additive.plan import Settings, Treatment
from stumprank._fit.additive.unreached import Levelling
from stumprank._spec.card import Characteristic, Content
from stumprank._spec.terms import Term

_MOST_STEPS = 50
# A step that moves no value by this many points is the last.
_LEAST_STEP = 0.05
# Against the rows' own curvature, a spring this stiff does not give.
_RIGID = 1e3


@dataclass(frozen=True)
class Fresh:
    """The solver's fit, and what it kept to."""

    content: Content
    settings: Settings
    treatments: Mapping[str, Treatment]
    levelling: Levelling


def settled(
    old: Content,
    fresh: Fresh,
    batches: Iterable[Batch],
    released: Collection[str],
    zeros: Mapping[str, Collection[int]],
) -> Content:
    """`old` is as it was fitted, and `batches` are the rows in the terms of the fresh card.

    The old priors of the `released` features pulled against something that has gone. The `zeros`
    of a table stay so.
    """
    if sum(len(each.points) for each in fresh.content.characteristics) > MOST_BINS:
        return priors.recorded(fresh.content, batches)
    rows = _Rows.of(fresh.content, batches)
    new, stretch = rows.content, fresh.content.scale.factor / old.scale.factor
    earlier = _counterparts(old, new, released)
    pairs = list(zip(earlier, new.characteristics, strict=True))
    share = priors.novelty(old, new, ((a.term.table, b.term.table) for a, b in pairs if a))
    if share == 1 or not any(earlier):
        return new
    every = [replace(b, prior=priors.carried(a, b, share, stretch)) if a else b for a, b in pairs]
    before = -np.concatenate([(a or b).points for a, b in pairs])
    # Shapes give way to a lock, and to rows that are mostly new.
    shaped = {b.term.name: before for a, b in pairs if a and a.locked == b.locked and share < 0.5}
    zeros = {c.term.name: [*zeros.get(c.term.name, ()), *_neutral(c, fresh)] for c in every}
    constraints = Constraints.of(every, fresh.treatments, zeros, shaped)
    new = replace(new, characteristics=tuple(every))
    try:
        *values, intercept = _best(new, rows, constraints) * -new.scale.factor
    except InfeasibleError:
        # A lock may be out of reach of the old mean of its table.
        return rows.content
    return _with_points(new, np.array(values), intercept + new.scale.offset, fresh.levelling)


def _counterparts(
    old: Content, new: Content, released: Collection[str]
) -> list[Characteristic | None]:
    """For each of the new terms, the old one whose prior it takes."""

    def key(each: Characteristic) -> object:
        slots = tuple(tuple(map(bins.identity, axis.slots())) for axis in each.term.axes)
        return each.term.names, slots, each.term.inside, each.tied

    before, after = ({key(each): each for each in own.characteristics} for own in (old, new))
    # A table shares its effect with its grids and rules.
    changed = (
        each
        for own in (before, after)
        for k, each in own.items()
        if k not in before or k not in after
    )
    loose = {*released, *(name for each in changed if each.crossed for name in each.term.names)}
    return [
        None if each.term.name in loose else before.get(key(each)) for each in new.characteristics
    ]


def _neutral(each: Characteristic, fresh: Fresh) -> list[int]:
    """The slots that `missing_points` or `min_bin_bads` leaves without points."""
    if each.crossed:
        return []
    feature, (counts, weights, bads) = each.feature, each.term.table.census.T
    found = bins.blanks(feature) if fresh.treatments[feature.name].missing == "neutral" else []
    others = {*range(feature.slot_count)} - {*bins.ordinary(feature)}
    least = fresh.settings.min_bin_bads or 0
    few = (at for at in others if counts[at] * bads[at] < least * weights[at])
    return [*found, *(at for at in few if not each.points[at])]


@dataclass(frozen=True)
class _Part:
    indicators: Indicators
    # In log-odds of bad.
    offsets: Floats
    weights: Floats
    is_bad: np.ndarray


@dataclass(frozen=True)
class _Rows:
    """The rows' loss, as a function of every entry's log-odds and then the intercept's."""

    # The fresh card, with its priors.
    content: Content
    parts: Sequence[_Part]

    @classmethod
    def of(cls, content: Content, batches: Iterable[Batch]) -> "_Rows":
        sizes = [*(len(each.points) for each in content.characteristics), 1]
        residuals, parts = priors.Residuals(content), []
        for batch in map(residuals.add, batches):
            indicators = Indicators.of_slots([*batch.slots, np.zeros_like(batch.slots[0])], sizes)
            offsets = batch.offsets / -content.scale.factor
            parts.append(_Part(indicators, offsets, batch.weights, np.asarray(batch.is_bad)))
        weighed = [replace(p, weights=p.weights * residuals.units.take(p.is_bad)) for p in parts]
        return cls(residuals.recorded(content), weighed)

    def loss(self, values: Floats) -> float:
        return sum(
            loss_of(
                part.indicators.sums(values) + part.offsets,
                part.weights,
                part.weights * part.is_bad,
            )
            for part in self.parts
        )

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        gradient, curvature = np.zeros(len(values)), np.zeros((len(values), len(values)))
        for part in self.parts:
            risk = chances(part.indicators.sums(values) + part.offsets)
            gradient += part.indicators.totals(part.weights * (risk - part.is_bad))
            curvature += part.indicators.gram(part.weights * risk * (1 - risk))
        return gradient, curvature


def _best(content: Content, rows: _Rows, constraints: Constraints) -> Floats:
    """By Newton's method."""
    from scipy.linalg import block_diag

    scale, every = content.scale, content.characteristics
    intercept = content.intercept_points - scale.offset
    known = [*map(priors.of, every)]
    centres = np.concatenate([*(own.centres for own in known), [intercept]]) / -scale.factor
    pulls = np.concatenate([*(own.pulls for own in known), [sum(known[0].pulls)]])
    is_free = np.split(~constraints.is_held, bins.starts_of(content.terms)[1:-1])
    springs = block_diag(
        *(_springs(c, own, scale.factor) for c, own in zip(every, is_free, strict=True)), 0
    )

    def objective(values: Floats) -> float:
        moves = values - centres
        return rows.loss(values) + dot(moves, pulls + springs @ moves / 2)

    held = -np.concatenate([each.points for each in every]) / scale.factor
    tied = np.where(constraints.is_held, held, centres[constraints.classes])
    values, program = np.append(tied, centres[-1]), Program(constraints, len(centres))
    # The fresh intercept goes with the fresh tables' means.
    values[-1] += dot(held - tied, np.concatenate([t.table.weights for t in content.terms])) / sum(
        every[0].term.table.weights
    )
    for _ in range(_MOST_STEPS):
        gradient, curvature = rows.derivatives(values)
        gradient, curvature = gradient + pulls + springs @ (values - centres), curvature + springs
        if any(constraints.broken(values)) and not _:
            values = program.least(curvature, 0 * gradient, values)
            continue
        step, before = program.least(curvature, gradient, values) - values, objective(values)
        while (is_large := np.abs(step).max() * scale.factor > _LEAST_STEP) and objective(
            values + step
        ) > before:
            step /= 2
        values = values + step
        if not is_large:
            break
    return values


def _springs(each: Characteristic, is_free: np.ndarray, factor: float) -> Floats:
    """The curvature of a term's prior, which is as wide as its values are spread.

    A table also keeps its mean, and a grid its margins, so that no points wander between terms.
    """
    term, size = each.term, len(each.points)
    # The fresh points show how far a term may grow, as it must when a related one is dropped.
    both, weights = np.array([priors.of(each).centres, each.points]), np.array(term.table.weights)
    spread = (abs(both[:, 0]) if term.is_rule else both[:, weights > 0].std(axis=1)).max()
    found: Floats = np.eye(size) * (factor / max(spread, 1)) ** 2
    if term.is_rule:
        return found
    if each.crossed:
        lines = [
            own == at for own in np.indices(term.shape).reshape(-1, size) for at in np.unique(own)
        ]
    else:
        lines = [np.isin(np.arange(size), bins.ordinary(each.feature)) & is_free]
    cases = np.array(lines) * weights * (sum(term.table.counts) / weights.sum())
    cases = cases[cases.any(axis=1)]
    return np.asarray(found + _RIGID * cases.T / cases.sum(axis=1) @ cases)


def _with_points(
    content: Content, points: Floats, intercept: float, levelling: Levelling
) -> Content:
    every = content.characteristics
    tables = np.split(points, bins.starts_of(content.terms)[1:-1])
    chosen = {c.term.name: [*c.locked, *(at for own in c.tied for at in own)] for c in every}
    exact = levelling.applied([*map(Term.with_scores, content.terms, tables)], chosen)
    whole = rounding.whole_points(exact, {each.term.name for each in every if each.locked})
    intercept += sum(map(rounding.taken, exact, whole))
    changed = [
        editing.with_points(c, [*map(int, own)]) for c, own in zip(every, whole, strict=True)
    ]
    new = editing.repointed(content, changed, scaling.TOO_SMALL)
    return replace(new, intercept_points=round(intercept))
