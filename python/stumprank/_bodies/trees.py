"""A sum of trees over the features' slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from stumprank._bodies.base import Body, Scorer
from stumprank._feature import Feature


@dataclass(frozen=True)
class Tree:
    """Splits in parallel tuples, the root first. A tree with no splits is one leaf."""

    feature: tuple[int, ...]
    # Interval slots below this go left: 0 sends none, and the number of intervals sends all.
    cut: tuple[int, ...]
    # The slots outside the intervals that go left: unseen, levels and missing.
    left_slots: tuple[tuple[int, ...], ...]
    # A child c is a later split if c >= 0, and leaf ~c otherwise.
    left: tuple[int, ...]
    right: tuple[int, ...]
    # By leaf: its score, and the training weight that reached it.
    values: tuple[float, ...]
    covers: tuple[float, ...]


@dataclass(frozen=True)
class Trees(Body):
    """A score is the intercept plus each tree's leaf value, added in order."""

    kind: ClassVar[str] = "trees"

    intercept: float
    trees: tuple[Tree, ...]
    # By feature: how far its splits lowered the training risk.
    gains: tuple[float, ...] = ()

    def scorer(self, features: Sequence[Feature]) -> Scorer:
        raise self.refusal("predict_score")
