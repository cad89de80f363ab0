"""What every export starts from: an intercept and a sum of lookups or trees."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

from stumprank._bodies.additive import Additive
from stumprank._bodies.base import Body
from stumprank._bodies.trees import Tree, Trees
from stumprank._feature import Feature
from stumprank._link import Link

T = TypeVar("T")

# SQLite and DuckDB refuse expressions deeper than 1,000, and Polars recurses on them.
TERMS_IN_A_ROW = 256


@dataclass(frozen=True)
class Lookup:
    """A value for each slot of one feature, and the training weight in that slot."""

    feature: int
    values: Sequence[float]
    covers: Sequence[float]


@dataclass(frozen=True)
class Program:
    """A sum to export. Either `lookups` or `trees` is empty."""

    features: Sequence[Feature]
    intercept: float
    lookups: Sequence[Lookup] = ()
    trees: Sequence[Tree] = ()
    link: Link | None = None
    # A card's points are whole, and its link takes their negative.
    is_card: bool = False

    @classmethod
    def of(
        cls, features: Sequence[Feature], body: Body, link: Link | None, method: str
    ) -> "Program":
        if isinstance(body, Trees):
            return cls(features, body.intercept, trees=body.trees, link=link)
        if not isinstance(body, Additive):
            raise body.refusal(method)
        lookups = [
            Lookup(at, table.scores, table.weights)
            for at, table in enumerate(body.tables)
            if any(table.scores)
        ]
        return cls(features, body.intercept, lookups, link=link)

    @property
    def output(self) -> str:
        return "points" if self.is_card else "score"

    @property
    def used(self) -> list[int]:
        """The features on which the sum depends."""
        in_trees = {feature for tree in self.trees for feature in tree.feature}
        return sorted({lookup.feature for lookup in self.lookups} | in_trees)


def left_slots(tree: Tree, split: int, feature: Feature) -> set[int]:
    return {*range(min(tree.cut[split], feature.intervals)), *tree.left_slots[split]}


def total(
    terms: Sequence[T], add: Callable[[T, T], T], group: Callable[[T], T], run: int = TERMS_IN_A_ROW
) -> T:
    """Add from left to right, as the model does, in groups if there are more than `run` terms."""
    if len(terms) <= run:
        return reduce(add, terms)
    groups = [group(reduce(add, terms[at : at + run])) for at in range(0, len(terms), run)]
    return total(groups, add, group, run)


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, with as many leading underscores as it takes to be new."""
    while name in taken:
        name = f"_{name}"
    return name
