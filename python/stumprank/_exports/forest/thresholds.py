"""Terms and trees as trees that ask "x < threshold" and have a side for missing values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._data.vectors import Floats
from stumprank._exports.program import left_slots
from stumprank._spec.bodies.trees import Tree
from stumprank._spec.terms import Term

# A split on scattered categories or codes needs a copy of its subtrees for each stretch of them.
MAX_NODES = 2_000_000

Indices = NDArray[np.intp]
# For a split: the bins that it reads, and the child for each slot. Leaf k is the child ~k.
Router = Callable[[int], tuple[Feature, Indices]]


def marks(feature: Feature) -> list[float]:
    """The edges and numeric codes, in order."""
    codes = (code for level in feature.levels for code in level if not isinstance(code, str))
    return sorted({*codes, *(feature.edges or ())})


def unrounded_marks(feature: Feature) -> list[float]:
    """Those that the model itself does not compare in float32."""
    return marks(replace(feature, edges=None) if feature.rounded else feature)


def slots_of_labels(feature: Feature) -> dict[float | str, int]:
    levels = enumerate(feature.levels, feature.first_level)
    return {label: slot for slot, level in levels for label in level}


@dataclass(frozen=True)
class NumberLine:
    """A feature's number line, cut into pieces that each lie in one slot."""

    thresholds: Floats
    slots: Indices

    @classmethod
    def of(cls, feature: Feature, column: Feature, dtype: type[np.floating]) -> "NumberLine":
        """Text stands here as the position of its group in `column`; any other number is unseen."""
        # In float32 the edges and codes as fitted already take either width.
        feature = feature.literal if dtype is np.float64 else feature
        slot_of_code = slots_of_labels(feature)
        if feature.type == "text":
            groups = [slot_of_code.get(level[0], 0) for level in column.levels]
            return cls(np.arange(len(groups) + 1.0), np.array([0, *groups, 0]))
        _require_apart(feature, marks(feature), dtype)
        edges, codes = np.array(feature.edges or (), dtype), np.array(list(slot_of_code), dtype)
        cuts = np.concatenate([edges, codes, np.nextafter(codes, dtype(np.inf))])
        # Even a line of one slot needs a threshold, to part it from the missing values.
        cuts = np.unique(cuts) if len(cuts) else np.zeros(1, dtype)
        slots = np.concatenate([[0], np.searchsorted(edges, cuts, side="right")])
        slots[np.searchsorted(cuts, codes) + 1] = list(slot_of_code.values())
        return cls(cuts.astype(np.float64), slots)


def _require_apart(feature: Feature, numbers: list[float], dtype: type[np.floating]) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.array(numbers, dtype)
        together = np.flatnonzero(np.diff(rounded) == 0)
    if len(together):
        fault = f"keep {numbers[together[0]]!r} and {numbers[together[0] + 1]!r} apart"
    elif (np.abs(rounded) >= np.finfo(dtype).max).any():
        fault = f"hold {max(numbers, key=abs)!r}"
    else:
        return
    raise InputError(
        f"this format compares in {dtype.__name__}, which cannot {fault} among the edges and codes "
        f"of column {feature.name!r}; use another export, or shift or scale the column and refit"
    )


@dataclass
class Node:
    """A leaf if `leaf` is set. Children come later in their tree's list, side by side."""

    parent: int
    leaf: int | None = None
    feature: int = 0
    threshold: float = 0.0
    missing_left: bool = False
    left: int = -1
    # In place of the threshold: the positions of the text groups that go right.
    groups: Sequence[int] = ()

    @property
    def right(self) -> int:
        return -1 if self.leaf is not None else self.left + 1


class _Reach(NamedTuple):
    """The pieces of one feature's line that can still get to a node, and whether missing can."""

    start: int
    stop: int
    missing: bool


@dataclass
class Expander:
    features: Sequence[Feature]
    dtype: type[np.floating]
    # Whether a split may list text groups, which spares it from copying its subtrees.
    lists_groups: bool = False
    # Whether missing values take the place of the largest number, so that they always go right.
    # That suits an engine with no side for them, where NaN fails every comparison.
    missing_last: bool = False
    # The features that are compared in float64, whatever `dtype` is.
    wide: Collection[int] = ()
    nodes_made: int = 0
    # By the identity of the bins, which are slow to hash.
    _lines: dict[int, NumberLine] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._position = {feature.name: at for at, feature in enumerate(self.features)}

    def term(self, term: Term) -> list[Node]:
        """A search of one axis after another, whose leaves are the entries of the table."""
        if term.is_rule:
            return self._rule(term)
        cells = np.arange(len(term.table.scores)) if term.cells is None else term.cells
        places = np.transpose(np.unravel_index(np.array(cells, np.intp), term.shape)).tolist()
        # Each split's axis, and the children of the slots that lead to a listed cell.
        splits: list[tuple[Feature, dict[int, int]]] = [(term.axes[0], {})]
        for leaf, slots in enumerate(places):
            listed = splits[0][1]
            for slot, following in zip(slots, term.axes[1:], strict=False):
                if slot not in listed:
                    listed[slot] = len(splits)
                    splits.append((following, {}))
                listed = splits[listed[slot]][1]
            listed[slots[-1]] = ~leaf

        @lru_cache(len(term.axes) + 1)
        def route(split: int) -> tuple[Feature, Indices]:
            axis, listed = splits[split]
            children = np.full(axis.slot_count, ~len(cells))
            children[list(listed)] = list(listed.values())
            return axis, children

        return self._expand(0, route)

    def _rule(self, rule: Term) -> list[Node]:
        # Each stretch inside a condition copies the later ones, so scattered categories go last.
        masks = sorted(rule.masks, key=lambda own: own[0].categorical)
        onward = [*range(1, len(masks)), ~0]
        routes = [(a, np.where(m, child, ~1)) for (a, m), child in zip(masks, onward, strict=True)]
        return self._expand(0, routes.__getitem__)

    def tree(self, tree: Tree) -> list[Node]:
        def route(split: int) -> tuple[Feature, Indices]:
            feature = self.features[tree.feature[split]]
            children = np.full(feature.slot_count, tree.right[split])
            children[list(left_slots(tree, split, feature))] = tree.left[split]
            return feature, children

        routes = [route(split) for split in range(len(tree.feature))]
        return self._expand(0 if routes else ~0, routes.__getitem__)

    def _expand(self, root: int, route: Router) -> list[Node]:
        nodes = [Node(-1)]
        pending: list[tuple[int, int, Mapping[int, _Reach]]] = [(0, root, {})]
        while pending:
            place, source, reaches = pending.pop()
            node = nodes[place]
            if source < 0:
                node.leaf = ~source
                continue
            bins, children = route(source)
            at = self._position[bins.name]
            if self.lists_groups and bins.type == "text":
                sides = [(target, reaches) for target in _by_groups(node, children)]
            else:
                sides = self._by_threshold(node, source, bins, children, reaches)
            if len(sides) == 1:
                pending.append((place, *sides[0]))
                continue
            node.feature, node.left = at, len(nodes)
            pending += [(node.left, *sides[0]), (node.right, *sides[1])]
            nodes += [Node(place), Node(place)]
            self._count(2)
        return nodes

    def _by_threshold(
        self,
        node: Node,
        source: int,
        bins: Feature,
        children: Indices,
        reaches: Mapping[int, _Reach],
    ) -> list[tuple[int, Mapping[int, _Reach]]]:
        """The child that all values here go to, or `source` again for each side of a threshold."""
        at = self._position[bins.name]
        line = self._line(at, bins)
        reach = reaches.get(at, _Reach(0, len(line.slots), not self.missing_last))
        targets = children[line.slots[reach.start : reach.stop]]
        reached = np.append(targets, children[-1]) if reach.missing else targets
        if (reached == reached[0]).all():
            return [(int(reached[0]), reaches)]
        piece, node.missing_left = _parting(reach, targets, children[-1], len(line.slots))
        node.threshold = float(line.thresholds[piece - 1])
        left = _Reach(reach.start, piece, reach.missing and node.missing_left)
        right = _Reach(piece, reach.stop, reach.missing and not node.missing_left)
        return [(source, {**reaches, at: side}) for side in (left, right)]

    def _line(self, at: int, bins: Feature) -> NumberLine:
        if id(bins) not in self._lines:
            dtype = np.float64 if at in self.wide else self.dtype
            line = NumberLine.of(bins, self.features[at], dtype)
            if self.missing_last:
                thresholds = np.append(line.thresholds, np.finfo(dtype).max)
                line = NumberLine(thresholds, np.append(line.slots, bins.missing_slot))
            self._lines[id(bins)] = line
        return self._lines[id(bins)]

    def _count(self, nodes: int) -> None:
        self.nodes_made += nodes
        if self.nodes_made > MAX_NODES:
            raise InputError(
                f"in this format the trees need more than the limit of {MAX_NODES:,} nodes, "
                "because a split on special codes or numeric categories, and for a search engine "
                "also one on text or missing values, copies its subtrees; fit with fewer leaves, "
                "or use another export"
            )


def _by_groups(node: Node, children: Indices) -> list[int]:
    """XGBoost sends an unknown category left, so the left child is that of the unseen slot."""
    goes_right = children != children[0]
    if not goes_right.any():
        return [int(children[0])]
    # The list may not be empty, so a position beyond the last group stands in.
    node.groups = np.flatnonzero(goes_right[1:-1]).tolist() or [len(children)]
    node.missing_left = not goes_right[-1]
    return [int(children[0]), int(children[goes_right][0])]


def _parting(reach: _Reach, targets: Indices, of_missing: int, pieces: int) -> tuple[int, bool]:
    """The first piece to send right, and whether missing values go left."""
    changes = np.flatnonzero(np.diff(targets)) + 1
    if len(changes):
        middle = int(changes[len(changes) // 2])
        goes_left = of_missing in targets[:middle] and of_missing not in targets[middle:]
        return reach.start + middle, reach.missing and goes_left
    # Only the missing values differ. They get a side that no number can take from here.
    if reach.stop < pieces:
        return reach.stop, False
    return (reach.start, True) if reach.start else (1, False)
