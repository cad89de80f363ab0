"""An ONNX graph in float64: each input becomes its slot, and the slots become the sum."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from stumprank import _core
from stumprank._base.atomic import PathLike, replacing
from stumprank._base.errors import InputError
from stumprank._base.extras import needing
from stumprank._data.feature import Feature
from stumprank._data.matching import fold
from stumprank._exports import labels
from stumprank._exports.cases import NULL_TEXTS
from stumprank._exports.program import Program, by_label, strides, through
from stumprank._spec.model import free_name
from stumprank._spec.terms import Term, on_common_bins

with needing("export", "ONNX"):
    from onnx import NodeProto, TensorProto, helper, numpy_helper

_ML = "ai.onnx.ml"
# TreeEnsemble came with version 5. The operator before it rounds its output to float32.
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10
_BRANCH_LT = 1
# RE2 refuses a pattern that needs over 8 MB.
_LETTERS_IN_A_PATTERN = 20_000
_DOUBLE, _INT64 = TensorProto.DOUBLE, TensorProto.INT64
_OPERATORS = {"+": "Add", "*": "Mul", "/": "Div", "exp": "Exp", "clip": "Clip"}


class _Split(NamedTuple):
    """A child is a split of the same tree, or leaf k as ~k."""

    column: int
    threshold: float
    left: int
    right: int


_Tree = tuple[Sequence[_Split], Sequence[float]]


def to_onnx(program: Program, path: PathLike) -> None:
    program = program.lowered(None)
    columns = program.spec.columns
    names = [column.name for column in columns]
    if "" in names:
        raise InputError("ONNX cannot have an input whose name is empty; rename that column")
    graph = _Graph(program)
    summed = graph.sum()
    results = {"points": (summed, _INT64)} if program.is_card else {"score": (summed, _DOUBLE)}
    if program.link is not None:
        score = graph.add("Neg", summed) if program.is_card else summed
        mean = (through(program.link, score, graph.call, graph.constant), _DOUBLE)
        # The first output is the one that a caller most likely wants.
        results = {"prediction": mean, **results} if program.mean_link else results
        results |= {} if program.mean_link else {"probability": mean}
    if grades := program.grades:
        named = graph.constant(grades.names, object)
        found = graph.add("Gather", named, graph.interval(summed, grades.floors))
        results["grade"] = (found, TensorProto.STRING)

    outputs = []
    for name, (source, kind) in results.items():
        name = free_name(name, names)
        graph.nodes.append(helper.make_node("Cast", [source], [name], to=kind))
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows"]))
    inputs = [
        helper.make_tensor_value_info(
            each.name, TensorProto.STRING if each.type == "text" else _DOUBLE, ["rows"]
        )
        for each in columns
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "stumprank", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="stumprank",
        producer_version=_core.__version__,
    )
    helper.set_model_props(model, {"missing_text": graph.missing_text})
    with replacing(path) as stream:
        stream.write(model.SerializeToString())


def _escaped(letter: str) -> str:
    return letter if re.match(r"\w", letter) else f"\\x{{{ord(letter):x}}}"


class _Graph:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs = {column.name for column in program.spec.columns}
        self.slots = cache(self._slots)
        # ONNX strings cannot be null, so a text that is no category stands for it.
        self.known = {
            name: {label for axis in axes for level in axis.levels for label in level}
            for name, axes in program.binnings.items()
        }
        folds = {fold(str(label)) for own in self.known.values() for label in own}
        self.missing_text = "(missing)"
        while self.missing_text in folds:
            self.missing_text = f"({self.missing_text})"

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = free_name(f"{operator}_{len(self.nodes)}", self.inputs)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: type = np.float64) -> str:
        name = free_name(f"constant_{len(self.constants)}", self.inputs)
        self.constants.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def call(self, name: str, *inputs: str) -> str:
        if name == "floor":
            return self.add("Where", self.add("Less", *inputs), *inputs[::-1])
        bounds = [self.constant(0.0), self.constant(1.0)] if name == "clip" else []
        return self.add(_OPERATORS[name], *inputs, *bounds)

    def sum(self) -> str:
        program = self.program
        terms = [self._term(term) for term in program.terms if not term.is_rule]
        terms += map(self._rule, on_common_bins([t for t in program.terms if t.is_rule]))
        # Before 1.24, onnxruntime mis-scores a tree that is one leaf.
        terms += [self.constant(tree.values[0]) for tree in program.trees if not tree.feature]
        if any(tree.feature for tree in program.trees):
            terms.append(self._trees())
        if program.offset and (rate := program.spec.about.offset_rate):
            points = self.add("Mul", self.constant(rate), program.offset.name)
            terms.append(self.add("Floor", self.add("Add", points, self.constant(0.5))))
        elif program.offset:
            terms.append(program.offset.name)
        if not program.inputs:
            # Even a constant needs an input, to have a row for each of its rows.
            terms.append(self._gather([0.0] * program.features[0].slot_count, program.features[0]))
        return reduce(partial(self.add, "Add"), terms, self.constant(program.intercept))

    def interval(self, value: str, edges: Sequence[float]) -> str:
        """The number of `edges` at or below the value, by a binary search."""
        splits: list[_Split] = []

        def between(first: int, last: int) -> int:
            if first == last:
                return ~first
            middle, place = (first + last) // 2, len(splits)
            splits.append(_Split(0, edges[middle], 0, 0))
            sides = between(first, middle), between(middle + 1, last)
            splits[place] = _Split(0, edges[middle], *sides)
            return place

        if not edges:
            return self._mapped(value, {0.0: 0}, 0)
        between(0, len(edges))
        return self.add(
            "Cast", self._ensemble([value], [(splits, range(len(edges) + 1))]), to=_INT64
        )

    def _term(self, term: Term) -> str:
        parts = [
            self.add("Mul", self.slots(axis), self.constant(stride, np.int64))
            for axis, stride in zip(term.axes[:-1], strides(term), strict=False)
        ]
        place = reduce(partial(self.add, "Add"), parts, self.slots(term.axes[-1]))
        if term.cells is not None:
            entries = {cell: at for at, cell in enumerate(term.cells)}
            place = self._mapped(place, entries or {-1: 0}, len(entries))
        found = self.add("Gather", self.constant(term.table.scores), place)
        if not (slope := term.slope):
            return found
        distance = self.add("Sub", term.name, self.constant(slope.centre))
        line = self.add("Add", found, self.add("Mul", self.constant(slope.rate), distance))
        return self.add("Where", self.add("Equal", place, self.constant(0, np.int64)), line, found)

    def _rule(self, rule: Term) -> str:
        met = (self.add("Gather", self.constant(m, bool), self.slots(a)) for a, m in rule.masks)
        scores = map(self.constant, rule.table.scores)
        return self.add("Where", reduce(partial(self.add, "And"), met), *scores)

    def _gather(self, values: Sequence[float], axis: Feature) -> str:
        return self.add("Gather", self.constant(values), self.slots(axis))

    def _slots(self, axis: Feature) -> str:
        slots = by_label(axis, range(axis.slot_count))
        if axis.type == "text":
            nulls = {self.missing_text, *NULL_TEXTS} - self.known[axis.name]
            missing_slots = dict.fromkeys(sorted(nulls), axis.missing_slot)
            found = self._mapped(axis.name, slots | missing_slots, 0)
            others = {label: slots[label] for label in labels.respelt(axis)}
            return self._respelt(axis.name, found, others) if others else found
        found = self.interval(axis.name, axis.edges or ())
        if slots:
            # A level's slot lies above every interval's.
            found = self.add("Max", found, self._mapped(axis.name, slots, 0))
        missing = self.constant(axis.missing_slot, np.int64)
        return self.add("Where", self.add("IsNaN", axis.name), missing, found)

    def _respelt(self, text: str, found: str, slots: Mapping[str, int]) -> str:
        """`found`, with the slots of the unseen texts that are labels in another spelling.

        ONNX cannot trim, and its lower case needs a locale. So patterns give each binary digit.
        """
        is_unseen = self.add("Equal", found, self.constant(0, np.int64))
        rows = self.add("Squeeze", self.add("NonZero", is_unseen), self.constant([0], np.int64))
        unseen, digits = self.add("Gather", text, rows), []
        size = max(_LETTERS_IN_A_PATTERN // (1 + max(map(len, slots))), 1)
        for digit in (1 << place for place in range(max(slots.values()).bit_length())):
            having = [label for label, slot in slots.items() if slot & digit]
            for first in range(0, len(having), size):
                pattern = labels.pattern(having[first : first + size], _escaped)
                matches = self.add("RegexFullMatch", unseen, pattern=pattern)
                values = self.constant(digit, np.int64), self.constant(0, np.int64)
                digits.append(self.add("Where", matches, *values))
        return self.add("ScatterElements", found, rows, reduce(partial(self.add, "Add"), digits))

    def _mapped(self, key: str, pairs: Mapping[Any, int], default: int) -> str:
        """A hash lookup."""
        is_text = isinstance(next(iter(pairs)), str)
        return self.add(
            "LabelEncoder",
            key,
            domain=_ML,
            keys_tensor=numpy_helper.from_array(np.array(list(pairs), object if is_text else None)),
            values_tensor=numpy_helper.from_array(np.array(list(pairs.values()), np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )

    def _trees(self) -> str:
        """A split compares a recoded slot: those that always go left lie below every interval."""
        places: dict[tuple[int, tuple[int, ...]], int] = {}
        trees: list[_Tree] = []
        for tree in (tree for tree in self.program.trees if tree.feature):
            rules = zip(tree.feature, tree.left_slots, tree.cut, tree.left, tree.right, strict=True)
            splits = [
                _Split(places.setdefault((at, slots), len(places)), cut, left, right)
                for at, slots, cut, left, right in rules
            ]
            trees.append((splits, tree.values))
        columns = []
        for at, slots in places:
            feature = self.program.features[at]
            recoded = np.arange(float(feature.slot_count))
            recoded[feature.intervals :] = feature.slot_count
            recoded[list(slots)] = -1
            columns.append(self._gather(recoded.tolist(), feature))
        return self._ensemble(columns, trees)

    def _ensemble(self, columns: Sequence[str], trees: Sequence[_Tree]) -> str:
        splits: list[_Split] = []
        leaves: list[float] = []
        roots, children = [], []
        for own_splits, values in trees:
            roots.append(len(splits))
            first = len(leaves)
            splits += own_splits
            leaves += values
            for split in own_splits:
                sides = (split.left, split.right)
                places = [first + ~c if c < 0 else roots[-1] + c for c in sides]
                if places[0] == places[1]:
                    # Older onnxruntimes take a leaf and a split with one number for one node.
                    leaves.append(leaves[places[0]])
                    places[split.right < 0] = len(leaves) - 1
                children.append(places)
        second_axis = self.constant([1], np.int64)
        upright = [self.add("Unsqueeze", column, second_axis) for column in columns]
        scores = self.add(
            "TreeEnsemble",
            self.add("Concat", *upright, axis=1),
            domain=_ML,
            n_targets=1,
            tree_roots=roots,
            nodes_featureids=[split.column for split in splits],
            nodes_modes=numpy_helper.from_array(np.full(len(splits), _BRANCH_LT, np.uint8)),
            nodes_splits=numpy_helper.from_array(np.array([s.threshold for s in splits], float)),
            nodes_truenodeids=[left for left, _ in children],
            nodes_trueleafs=[int(split.left < 0) for split in splits],
            nodes_falsenodeids=[right for _, right in children],
            nodes_falseleafs=[int(split.right < 0) for split in splits],
            leaf_targetids=[0] * len(leaves),
            leaf_weights=numpy_helper.from_array(np.array(leaves, float)),
        )
        return self.add("Squeeze", scores, second_axis)
