"""Terms and trees as nested chains of conditions, which every target evaluates in order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from stumprank._data.feature import Feature, Level
from stumprank._exports.program import left_slots
from stumprank._spec import sentences
from stumprank._spec.bodies.trees import Tree
from stumprank._spec.terms import Term

# A chain with more outcomes than this becomes a search.
LONGEST_CHAIN = 12
# Wider than a binary search, as SQL Server nests only ten CASEs.
_FAN_OUT = 8

# Text is code that is ready for the target.
Outcome: TypeAlias = "Choice | float | str"
# A sort key that puts labels in the order in which the target compares them.
Order = Callable[[Any], Any] | None


@dataclass(frozen=True)
class Span:
    """The values in `[lower, upper)` but not in `without`. A missing value is in no span."""

    lower: float | None = None
    upper: float | str | None = None
    without: Level = ()


@dataclass(frozen=True)
class Condition:
    """True for a value that is missing (if `missing`), or in `among`, or in `span`."""

    feature: int
    missing: bool = False
    among: Level = ()
    span: Span | None = None


@dataclass(frozen=True)
class Choice:
    """The outcome of the first condition that holds."""

    branches: tuple[tuple[Condition, Outcome], ...]
    otherwise: Outcome


def chain(branches: Sequence[tuple[Condition, Outcome]], otherwise: Outcome) -> Outcome:
    if not branches:
        return otherwise
    if isinstance(otherwise, Choice):
        return Choice((*branches, *otherwise.branches), otherwise.otherwise)
    return Choice(tuple(branches), otherwise)


def search(at: int, bounds: Sequence[float | str], outcomes: Sequence[Outcome]) -> Outcome:
    """The outcome of the first bound that the value is below, or else the last."""
    if len(outcomes) > LONGEST_CHAIN:
        size = -(-len(outcomes) // _FAN_OUT)
        outcomes = [
            search(at, bounds[first : first + size - 1], outcomes[first : first + size])
            for first in range(0, len(outcomes), size)
        ]
        bounds = bounds[size - 1 :: size]
    below = [Condition(at, span=Span(upper=bound)) for bound in bounds]
    return chain(list(zip(below, outcomes[:-1], strict=True)), outcomes[-1])


def of_axis(
    at: int, axis: Feature, listed: Mapping[int, Outcome], default: Outcome = 0, order: Order = None
) -> Outcome:
    """Missing, then the levels, then the intervals: the order in which the model tests them.

    The slots that are not `listed` have the `default`.
    """
    plain = [listed.get(slot, default) for slot in range(axis.first_level)]
    steps = [slot for slot in range(1, len(plain)) if plain[slot] != plain[slot - 1]]
    edges = [(axis.edges or ())[slot - 1] for slot in steps]
    rest = search(at, edges, [plain[slot] for slot in (0, *steps)])
    # Where all other values share an outcome, a slot with that outcome needs no test.
    is_sparse = not steps and rest == default
    groups: dict[Outcome, list[float | str]] = defaultdict(list)
    for slot in listed if is_sparse else range(axis.first_level, axis.missing_slot):
        outcome = listed.get(slot, default)
        if axis.first_level <= slot < axis.missing_slot and (steps or outcome != rest):
            groups[outcome] += axis.levels[slot - axis.first_level]
    if steps or len(groups) <= LONGEST_CHAIN:
        present = chain([(Condition(at, among=tuple(g)), o) for o, g in groups.items()], rest)
    else:
        present = _of_labels(at, {m: o for o, group in groups.items() for m in group}, rest, order)
    missing = listed.get(axis.missing_slot, default)
    is_tested = steps or missing != rest
    return chain([(Condition(at, missing=True), missing)] if is_tested else [], present)


def _of_labels(
    at: int, outcomes: Mapping[float | str, Outcome], unseen: Outcome, order: Order
) -> Outcome:
    labels = sorted(outcomes, key=order if isinstance(next(iter(outcomes)), str) else None)
    runs = [labels[first : first + _FAN_OUT] for first in range(0, len(labels), _FAN_OUT)]
    ends = [chain([(Condition(at, among=(m,)), outcomes[m]) for m in run], unseen) for run in runs]
    return search(at, [run[0] for run in runs[1:]], ends)


def of_term(
    term: Term, values: Sequence[Outcome], position: Mapping[str, int], order: Order = None
) -> Outcome:
    """A choice on the first axis, whose outcomes are choices on the next."""
    cells = np.arange(len(values)) if term.cells is None else np.array(term.cells, np.intp)
    places = np.transpose(np.unravel_index(cells, term.shape)).tolist()
    outcomes = dict(zip(map(tuple, places), values, strict=False))
    for axis in reversed(term.axes):
        lines: dict[tuple[int, ...], dict[int, Outcome]] = defaultdict(dict)
        for place, outcome in outcomes.items():
            lines[place[:-1]][place[-1]] = outcome
        at = position[axis.name]
        outcomes = {key: of_axis(at, axis, line, values[-1], order) for key, line in lines.items()}
    return outcomes.get((), values[-1])


def of_rule(rule: Term, position: Mapping[str, int]) -> list[list[Condition]]:
    """For each axis, the conditions of which one must hold: one for each stretch of intervals."""

    def either(axis: Feature, inside: Sequence[int]) -> list[Condition]:
        outside = set(range(axis.slot_count)).difference(inside)
        *runs, last = sentences.runs([s for s in inside if s < axis.first_level]) or [range(0)]
        sides = [*map(set, runs), {*last, *(slot for slot in inside if slot >= axis.first_level)}]
        return [_side(position[axis.name], axis, side, outside) for side in sides]

    return [either(axis, inside) for axis, inside in rule.conditions]


def of_tree(tree: Tree, features: Sequence[Feature]) -> Outcome:
    """Each split's larger side continues the chain, so nesting is logarithmic in the leaves.

    SQLite's parser overflows at about twenty nested CASEs.
    """
    leaves = {~leaf: 1 for leaf in range(len(tree.values))}
    for split in reversed(range(len(tree.feature))):
        leaves[split] = leaves[tree.left[split]] + leaves[tree.right[split]]

    def below(node: int, reaches: dict[int, set[int]]) -> Outcome:
        """`reaches` has the slots that can get here, of the features tested so far."""
        branches = []
        while node >= 0:
            at = tree.feature[node]
            reach = reaches.get(at) or set(range(features[at].slot_count))
            left = left_slots(tree, node, features[at]) & reach
            sides = [(tree.left[node], left), (tree.right[node], reach - left)]
            (turn, taken), (node, others) = sorted(sides, key=lambda s: (bool(s[1]), leaves[s[0]]))
            if taken:
                condition = _side(at, features[at], taken, others)
                branches.append((condition, below(turn, reaches | {at: taken})))
            reaches = reaches | {at: others}
        return chain(branches, tree.values[~node])

    return below(0 if tree.feature else ~0, {})


def _side(at: int, feature: Feature, taken: set[int], others: set[int]) -> Condition:
    """True in the slots `taken`, and false in the `others`."""
    levels = list(enumerate(feature.levels, feature.first_level))
    among, without = (
        tuple(member for slot, level in levels if slot in side for member in level)
        for side in (taken, others)
    )
    span = None
    if run := sorted(slot for slot in taken if slot < feature.first_level):
        edges, rivals = feature.edges or (), [slot for slot in others if slot < feature.first_level]
        lower = edges[run[0] - 1] if rivals and min(rivals) < run[0] else None
        upper = edges[run[-1]] if rivals and max(rivals) > run[-1] else None

        def is_inside(member: Any) -> bool:
            return (lower is None or member >= lower) and (upper is None or member < upper)

        span = Span(lower, upper, tuple(filter(is_inside, without)))
        among = tuple(member for member in among if not is_inside(member))
    return Condition(at, feature.missing_slot in taken, among, span)


def has_large_group(feature: Feature) -> bool:
    """Such as the rare categories, which trees pool."""
    return feature.categorical and any(len(level) > LONGEST_CHAIN for level in feature.levels)


def conditions(outcome: Outcome) -> Iterator[Condition]:
    if isinstance(outcome, Choice):
        for condition, then in outcome.branches:
            yield condition
            yield from conditions(then)
        yield from conditions(outcome.otherwise)


def depth(outcome: Outcome) -> int:
    if not isinstance(outcome, Choice):
        return 0
    return 1 + max(depth(then) for _, then in outcome.branches)
