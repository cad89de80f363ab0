"""What a refit's points minimise: the rows' loss and the card's priors.

The values are in log-odds of bad: every entry of every term, end to end, and then the intercept.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stumprank._card import bins, priors
from stumprank._card.constraints import Constraints, Program
from stumprank._card.design import Indicators
from stumprank._card.logistic import chances, loss_of
from stumprank._card.rows import Batch
from stumprank._data.vectors import Floats, dot
from stumprank._spec.card import Characteristic, Content

_MOST_STEPS = 50
# A step that moves no value by this many points is the last.
_LEAST_STEP = 0.05
# Against the rows' own curvature, a spring this stiff does not give.
_RIGID = 1e3


@dataclass(frozen=True)
class Part:
    """Some rows, in a few bytes each."""

    indicators: Indicators
    offsets: Floats
    weights: Floats
    is_bad: NDArray[np.bool_]

    @classmethod
    def of(cls, content: Content, batch: Batch) -> "Part":
        sizes = [*(len(each.points) for each in content.characteristics), 1]
        indicators = Indicators.of_slots([*batch.slots, np.zeros_like(batch.slots[0])], sizes)
        offsets = batch.offsets / -content.scale.factor
        return cls(indicators, offsets, batch.weights, np.asarray(batch.is_bad))

    def log_odds(self, values: Floats) -> Floats:
        return self.indicators.sums(values) + self.offsets


@dataclass(frozen=True)
class _Objective:
    parts: Sequence[Part]
    centres: Floats
    pulls: Floats
    springs: Floats

    def __call__(self, values: Floats) -> float:
        moves = values - self.centres
        losses = (loss_of(p.log_odds(values), p.weights, p.weights * p.is_bad) for p in self.parts)
        return sum(losses) + dot(moves, self.pulls + self.springs @ moves / 2)

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        gradient = self.pulls + self.springs @ (values - self.centres)
        curvature = self.springs.copy()
        for part in self.parts:
            risk = chances(part.log_odds(values))
            gradient += part.indicators.totals(part.weights * (risk - part.is_bad))
            curvature += part.indicators.gram(part.weights * risk * (1 - risk))
        return gradient, curvature


def best_points(content: Content, parts: Sequence[Part], constraints: Constraints) -> Floats:
    """By Newton's method. `content` has the fresh fit's points, and the priors to solve under."""
    from scipy.linalg import block_diag

    (factor, offset), every = (content.scale.factor, content.scale.offset), content.characteristics
    fresh = np.concatenate([each.points for each in every]) / -factor
    centres = np.concatenate([priors.of(each).centres for each in every]) / -factor
    start = np.where(constraints.is_held, fresh, centres[constraints.classes])
    # The average applicant starts with the fresh fit's total.
    shares = np.concatenate(
        [np.divide(t.table.weights, sum(t.table.weights)) for t in content.terms]
    )
    values = np.append(
        start, (offset - content.intercept_points) / factor + dot(fresh - start, shares)
    )

    pulls = [priors.of(each).pulls for each in every]
    held = np.split(constraints.is_held, bins.starts_of(content.terms)[1:-1])
    springs = (_springs(each, own, factor) for each, own in zip(every, held, strict=True))
    objective = _Objective(
        parts,
        np.append(centres, 0),
        np.concatenate([*pulls, [sum(pulls[0])]]),
        block_diag(*springs, 0),
    )
    program, least = Program(constraints, len(values)), _LEAST_STEP / factor
    if any(constraints.broken(values)):
        values = program.least(np.zeros(len(values)), objective.derivatives(values)[1], values)
    for _ in range(_MOST_STEPS):
        step = program.least(*objective.derivatives(values), values) - values
        before = objective(values)
        while np.abs(step).max() > least and objective(values + step) > before:
            step /= 2
        values = values + step
        if np.abs(step).max() <= least:
            break
    points: Floats = values * -factor
    points[-1] += offset
    return points


def _springs(each: Characteristic, is_held: NDArray[np.bool_], factor: float) -> Floats:
    """The curvature of a term's prior, which is as wide as its points are spread.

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
        bands = np.indices(term.shape).reshape(-1, size)
        lines = [own == band for own in bands for band in np.unique(own)]
    else:
        lines = [np.isin(np.arange(size), bins.ordinary(each.feature)) & ~is_held]
    cases = np.array(lines) * weights * (sum(term.table.counts) / weights.sum())
    cases = cases[cases.any(axis=1)]
    return np.asarray(found + _RIGID * cases.T / cases.sum(axis=1) @ cases)
