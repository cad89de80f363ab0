"""What every export starts from: an intercept, a sum of terms or of trees, and any offset."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple, TypeVar

from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._exports import labels
from stumprank._spec.bodies.trees import Tree, Trees
from stumprank._spec.card import Content
from stumprank._spec.link import Link
from stumprank._spec.model import Spec
from stumprank._spec.terms import Term

T = TypeVar("T")
Trait = Literal["an offset", "a slope"]

# SQLite and DuckDB refuse expressions deeper than 1,000, and Polars recurses on them.
TERMS_IN_A_ROW = 256


class Grades(NamedTuple):
    """The riskiest first. Each later one starts at its floor, and the floors do not fall."""

    names: list[str]
    floors: list[float]


@dataclass(frozen=True)
class Program:
    """A sum to export. Either `terms` or `trees` is empty.

    A term's axes have bins of their own, and `position` finds their columns. A tree's splits refer
    to `features` by position. The bins are as fitted, until `lowered`; those of `spec` stay so.
    """

    # The public method that asked for it, for messages.
    method: str
    spec: Spec
    features: Sequence[Feature]
    intercept: float
    # Those that add something, in the order of addition.
    terms: Sequence[Term] = ()
    trees: Sequence[Tree] = ()
    # A card's points are whole, and its link takes their negative.
    card: Content | None = None
    # By name, for each column that the engine folds.
    keys: Mapping[str, labels.Keys] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Spec, method: str, card: Content | None = None) -> "Program":
        body = spec.body
        if isinstance(body, Trees):
            return cls(method, spec, spec.features, body.intercept, trees=body.trees)
        terms = [term for term in spec.require_terms(method) if not term.is_zero]
        intercept = card.intercept_points if card else body.intercept  # type: ignore[attr-defined]
        return cls(method, spec, spec.features, intercept, terms, card=card)

    def lowered(self, lowering: labels.Lowering | None) -> "Program":
        """With bins that need only plain comparisons, in float64.

        Given the engine's `lowering`, the labels of a lenient column become its `keys`, and the
        column's `ambiguous` the folds whose texts are their own keys.
        """
        self.require_plain_numbers()
        keys = {}
        for column in self.features:
            if lowering and column.type == "text" and column.lenient:
                own = self.binnings[column.name]
                known = dict.fromkeys(str(m) for a in own for level in a.levels for m in level)
                keys[column.name] = labels.keys(column, known, lowering)
        keyed = replace(self, keys=keys)
        features = [keyed._axis(feature) for feature in self.features]
        return replace(keyed, features=features, terms=[keyed.like(term) for term in self.terms])

    def like(self, term: Term) -> Term:
        """A term as fitted, in the bins of this `lowered` program."""
        return replace(term, axes=tuple(map(self._axis, term.axes)))

    def _axis(self, axis: Feature) -> Feature:
        if axis.type != "text":
            return axis.literal
        # As in scoring, all of a column's axes match labels as its main effect does.
        if (keys := self.keys.get(axis.name)) is None:
            column = self.spec.features[self.position[axis.name]]
            return replace(axis, lenient=column.lenient, ambiguous=column.ambiguous)
        levels = (tuple(k for m in level for k in keys.of_label[str(m)]) for level in axis.levels)
        return replace(axis, levels=tuple(levels), lenient=True, ambiguous=keys.as_spelt)

    def require_plain_numbers(self) -> None:
        """For an export that reads columns. None parses amounts as Python does."""
        for feature in self.inputs:
            if feature.decimal:
                raise InputError(
                    f"{self.method}() cannot read column {feature.name!r}, whose amounts were text "
                    "in training; convert the column to numbers and fit again"
                )

    @property
    def offset(self) -> Feature | None:
        """The column that is added last of all. It is the last of `spec.columns`."""
        return None if self.spec.about.offset is None else self.spec.columns[-1]

    @property
    def link(self) -> Link | None:
        return self.card.scale.link if self.card else self.spec.about.link

    @property
    def mean_link(self) -> Link | None:
        """A regressor's link, from the sum to the label's scale."""
        return self.link if self.spec.about.regression else None

    @property
    def is_card(self) -> bool:
        return self.card is not None

    @property
    def output(self) -> str:
        return "points" if self.card else "prediction" if self.mean_link else "score"

    @property
    def grades(self) -> Grades | None:
        if not (self.card and self.card.grades):
            return None
        names = [grade.name for grade in self.card.grades]
        return Grades(names[::-1], [float(floor) for floor in self.card.grade_floors[::-1]])

    @property
    def magnitude(self) -> float:
        """A bound on the size of the sum, less the offset and slopes, at any step."""
        tables = [*(term.table.scores for term in self.terms), *(t.values for t in self.trees)]
        return abs(self.intercept) + sum(max(map(abs, values)) for values in tables)

    @cached_property
    def position(self) -> dict[str, int]:
        """Of each name among `spec.columns`."""
        return {column.name: at for at, column in enumerate(self.spec.columns)}

    @cached_property
    def binnings(self) -> dict[str, list[Feature]]:
        """By name, each feature and its axes in interactions, as fitted."""
        found = {feature.name: [feature] for feature in self.spec.features}
        for term in (term for term in self.spec.terms or () if len(term.axes) > 1):
            for axis in term.axes:
                found[axis.name].append(axis)
        return found

    @cached_property
    def used(self) -> list[int]:
        """The features on which the sum depends."""
        in_trees = {feature for tree in self.trees for feature in tree.feature}
        return sorted({self.position[name] for t in self.terms for name in t.names} | in_trees)

    @property
    def inputs(self) -> list[Feature]:
        """The `used` features, then any offset."""
        return [*(self.features[at] for at in self.used), *([self.offset] if self.offset else [])]

    def refuse(self, *traits: Trait) -> None:
        """Fail if the model has one of `traits`, which this export cannot write."""
        columns = {
            "an offset": [self.offset.name] if self.offset else [],
            "a slope": [term.name for term in self.terms if term.slope],
        }
        for trait in (trait for trait in traits if columns[trait]):
            raise InputError(
                f"{self.method}() writes trees, which cannot hold {trait}, as in column "
                f"{columns[trait][0]!r}; use to_painless() or to_sql(), or refit without it"
            )


def left_slots(tree: Tree, split: int, feature: Feature) -> set[int]:
    return {*range(min(tree.cut[split], feature.intervals)), *tree.left_slots[split]}


def through(link: Link, score: T, call: Callable[..., T], number: Callable[[float], T]) -> T:
    """`link.means(score)`, step by step.

    `call` takes "+", "*", "/", "exp", "clip" to [0, 1], or "floor", which keeps a missing score so.
    """
    is_logistic = link.kind == "logit" and not link.linear
    sign = -1 if is_logistic else 1
    if sign * link.slope != 1:
        score = call("*", number(sign * link.slope), score)
    if link.shift:
        score = call("+", score, number(sign * link.shift))
    if link.floor is not None:
        return call("floor", score, number(link.floor))
    if not is_logistic:
        return score if link.kind == "identity" else call("clip" if link.linear else "exp", score)
    chance = call("/", number(1.0), call("+", number(1.0), call("exp", score)))
    if link.base_rate:
        return call("+", number(link.base_rate), call("*", number(1 - link.base_rate), chance))
    if not link.flip_rate:
        return chance
    chance = call("+", chance, number(-link.flip_rate))
    return call("clip", call("/", chance, number(1 - 2 * link.flip_rate)))


def strides(term: Term) -> list[int]:
    """A cell's number is the sum of each axis' slot times its stride."""
    return [math.prod(term.shape[at + 1 :]) for at in range(len(term.axes))]


def by_label(axis: Feature, values: Sequence[T]) -> dict[Any, T]:
    """The value of each category or code, from that of each slot."""
    levels = enumerate(axis.levels, axis.first_level)
    return {member: values[slot] for slot, level in levels for member in level}


def total(
    terms: Sequence[T], add: Callable[[T, T], T], group: Callable[[T], T], run: int = TERMS_IN_A_ROW
) -> T:
    """Add from left to right, as the model does, in groups if there are more than `run` terms."""
    if len(terms) <= run:
        return reduce(add, terms)
    groups = [group(reduce(add, terms[at : at + run])) for at in range(0, len(terms), run)]
    return total(groups, add, group, run)
