"""Measures on a click log, where each click stands for one over the chance that it was seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._data.gains import LabelGain, gains_of
from stumprank._data.vectors import Floats, dot

CLICK_MEASURES = ("ndcg@10", "precision@3", "recall@3")
# Each is a sum over rows, which is what weighting a row can correct.
KINDS = ("ndcg", "precision", "recall")

# A larger label is a number of clicks. As a grade it would outweigh a billion single ones.
_HIGHEST_GRADE = 30
SUMMED = "if the log is summed, pass the times that each row was shown as " + argument(
    "impressions"
)


@dataclass(frozen=True)
class Clicks:
    """Rows in order of their visits.

    A visit has too few clicks to be its own yardstick, so NDCG and recall divide by the best that
    the average visit could reach.
    """

    grades: Floats
    propensities: Floats
    offsets: NDArray[np.int64]
    # By visit.
    weights: Floats
    relevance_level: float | None
    label_gain: LabelGain | None

    def values(self, kind: str, depth: int | None, scores: Floats) -> Floats:
        """Each visit's part: their weighted mean is the measure."""
        found = self._credit(self._gains(kind), scores, self._discounts(kind, depth))
        return found / self._average(self._best(kind, depth))

    def shares(self, kind: str, depth: int | None) -> Floats:
        """Each visit's part in the denominator, which is uncertain too."""
        best = self._best(kind, depth)
        return best / self._average(best)

    def _average(self, best: Floats) -> float:
        total = dot(best, self.weights)
        if not total > 0:
            raise InputError(
                "no visit of non-zero weight has a click; check the labels and relevance_level"
            )
        return total / float(self.weights.sum())

    def _best(self, kind: str, depth: int | None) -> Floats:
        if kind == "precision":
            return np.full(len(self.weights), float(depth or 1))
        gains = self._gains(kind)
        if kind == "recall":
            return np.add.reduceat(gains, self.offsets[:-1])
        return self._credit(gains, gains, self._discounts(kind, depth))

    def _gains(self, kind: str) -> Floats:
        if kind != "ndcg":
            is_click = (self.grades > 0) & (self.grades >= (self.relevance_level or 0))
            return is_click / self.propensities
        if self.label_gain is not None:
            return gains_of(self.grades, self.label_gain) / self.propensities
        if self.grades.max() > _HIGHEST_GRADE:
            raise InputError(
                f"with propensities the labels are clicks or small grades, but they go up to "
                f"{self.grades.max():g}; " + SUMMED
            )
        gains: Floats = np.exp2(self.grades) - 1
        return gains / self.propensities

    def _discounts(self, kind: str, depth: int | None) -> Floats:
        """What each place is worth, for the places of one visit after another."""
        places = np.arange(len(self.grades)) - self.offsets[self._visit]
        worth = 1 / np.log2(places + 2) if kind == "ndcg" else np.ones(len(places))
        return worth if depth is None else worth * (places < depth)

    def _credit(self, gains: Floats, scores: Floats, discounts: Floats) -> Floats:
        """Each visit's sum of gain times discount. Tied rows share their places' discounts."""
        order = np.lexsort((-scores, self._visit))
        ranked = scores[order]
        begins = np.concatenate([[True], ranked[1:] != ranked[:-1]])
        begins[self.offsets[:-1]] = True
        starts = np.flatnonzero(begins)
        shared = np.add.reduceat(discounts, starts) / np.diff(starts, append=len(ranked))
        credit = np.bincount(self._visit[starts], np.add.reduceat(gains[order], starts) * shared)
        return np.asarray(credit, np.float64)

    @cached_property
    def _visit(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.weights)), np.diff(self.offsets))


@dataclass(frozen=True)
class SummedClicks(Clicks):
    """A row for each query and document. Its grade is its rate of clicks, were it always seen."""

    # For each, the row of the log whose score it takes: the one that was shown most.
    rows: NDArray[np.intp]

    @classmethod
    def of(
        cls,
        seen_clicks: Floats,
        impressions: Floats,
        documents: NDArray[np.intp],
        offsets: NDArray[np.int64],
        weights: Floats,
    ) -> "SummedClicks":
        """The rows are in order of their queries. Each counts by its number of visits."""
        query = np.repeat(np.arange(len(weights)), np.diff(offsets))
        order = np.lexsort((-impressions, documents, query))
        is_new = np.diff(query[order], prepend=-1) | np.diff(documents[order], prepend=-1)
        starts = np.flatnonzero(is_new)
        clicks, shown = (np.add.reduceat(v[order], starts) for v in (seen_clicks, impressions))
        own = np.searchsorted(starts, offsets)
        visits = np.maximum.reduceat(shown, own[:-1])
        rates = clicks / np.where(shown > 0, shown, 1)
        return cls(rates, np.ones(len(rates)), own, weights * visits, None, None, order[starts])

    def values(self, kind: str, depth: int | None, scores: Floats) -> Floats:
        return super().values(kind, depth, scores[self.rows])

    def _gains(self, kind: str) -> Floats:
        return self.grades
