"""A `script_score` script for OpenSearch and Elasticsearch."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

import numpy as np

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._data.matching import PADDING
from stumprank._exports import labels
from stumprank._exports.forest.ensemble import (
    WHOLE_IN_FLOAT32,
    Branching,
    axes_of,
    ensemble,
    searchable,
)
from stumprank._exports.forest.thresholds import Expander, marks, unrounded_marks
from stumprank._exports.program import Program
from stumprank._spec.terms import Slope

# The column that is read from the engine's own score, and not from a field.
ENGINE_SCORE = "_score"
NUMBER = (
    "double number(def v) { if (v.size() == 0) return Double.NaN; def n = v.value; "
    "return n instanceof Boolean ? (n ? 1 : 0) : n.doubleValue(); }"
)
FOLD = (
    f"boolean pad(int c) {{ return {' || '.join(f'c == {ord(c)}' for c in PADDING)}; }} "
    "String fold(String s) { int a = 0, b = s.length(); "
    "while (a < b && pad(s.charAt(a))) a++; while (a < b && pad(s.charAt(b - 1))) b--; "
    "return s.substring(a, b).toLowerCase(Locale.ROOT); }"
)

# The default of script.max_size_in_bytes.
_DEFAULT_BYTES = 65_535
# Java interprets a method of over 8,000 bytes, and refuses one of 64 KiB.
_TESTS_IN_A_FUNCTION = 100
# A Java class has 65,535 places for constants. A double or a string takes two.
_MOST_CONSTANTS = 60_000
_LABELS_IN_A_ROW = 8
# How far beyond training a slope's value may lie, in multiples of the farthest there.
_RANGES = 10
_READ = re.compile(r"x\[\d+\]")

# An expression, and the number of tests in it.
_Code = tuple[str, int]


def to_painless(program: Program, min_score: float | None, max_length: int | None) -> str:
    most = _DEFAULT_BYTES if max_length is None else checks.integer("max_length", max_length, 1)
    features, axes = searchable(program), axes_of(program)
    wide = {at for at in axes if any(map(_needs_double, axes[at]))} | {*program.spec.sloped} & {
        *axes
    }
    intercept, *trees = ensemble(program, Expander(features, np.float32, wide=wide), min_score)
    # Engines limit a script's size. Whole numbers are short, and seven digits are float32's.
    largest = max((abs(value) for tree in trees for value in tree.values), default=0)
    unit = float(f"1e{math.floor(math.log10(largest or 1)) - 6}")
    script = _Script({at: place for place, at in enumerate(program.used)}, wide, unit)
    lines = [f"double[] x = new double[{len(axes)}];"]
    lines += [f"x[{script.places[at]}] = {script.reading(at, features[at])};" for at in axes]
    calls = [script.function(script.tree(tree), "x") for tree in trees]
    while len(calls) > _TESTS_IN_A_FUNCTION:
        starts = range(0, len(calls), _TESTS_IN_A_FUNCTION)
        sums = ("+".join(calls[at : at + _TESTS_IN_A_FUNCTION]) for at in starts)
        calls = [script.function(each, "x") for each in sums]
    parts = [repr(float(intercept.values[0])), f"{unit!r}*({'+'.join(calls) or 0})"]
    for term, slope in ((term, term.slope) for term in program.terms if term.slope):
        x, (axis,) = f"x[{script.places[program.position[term.name]]}]", term.axes
        apart = [f"Double.isNaN({x})", *(f"{x}=={code!r}" for code in marks(axis.literal))]
        parts.append(f"({'||'.join(apart)} ? 0 : {slope.rate!r}*({x} - ({slope.centre!r})))")
        if min_score is not None:
            parts.append(repr(abs(slope.rate) * _reach(slope, term.name, program)))
    if program.offset:
        name = program.offset.name
        lines += [
            f"double offset = {_value(name)};",
            "if (Double.isNaN(offset)) throw new IllegalArgumentException("
            f"{_string(f'a document has no value for the offset {name}')});",
        ]
        parts.append("offset")
    lines.append(f"return {' + '.join(parts)};")
    folds = any(features[at].type == "text" and features[at].lenient for at in axes)
    return _checked("\n".join([NUMBER, *[FOLD] * folds, *script.functions, *lines]), script, most)


def _reach(slope: Slope, name: str, program: Program) -> float:
    """A slope has no least score. `min_score` holds to this far from its centre."""
    usual = (program.spec.about.usual or {}).get(name)
    distances = [abs(end - slope.centre) for end in (usual.low, usual.high)] if usual else []
    return _RANGES * max([slope.spread, *distances])


def _needs_double(axis: Feature) -> bool:
    is_large = any(abs(mark) >= WHOLE_IN_FLOAT32 for mark in unrounded_marks(axis))
    return is_large or not np.diff(np.array(marks(axis), np.float32)).all()


def _checked(source: str, script: "_Script", most: int) -> str:
    if sum(script.constants.values()) + 4 * len(script.functions) > _MOST_CONSTANTS:
        raise InputError(
            "to_painless() would need more constants than Java allows in one script; use "
            "to_opensearch(), or fit a smaller model with max_levels= or fewer rounds"
        )
    if (size := len(source.encode())) > most:
        raise InputError(
            f"the script has {size:,} bytes, and the engine takes {most:,}; raise the cluster "
            "setting script.max_size_in_bytes and pass it as max_length=, or fit a smaller model"
        )
    return source


def _string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _value(name: str) -> str:
    return "_score" if name == ENGINE_SCORE else f"number(doc[{_string(name)}])"


@dataclass
class _Script:
    # Each used feature's place in the array `x`.
    places: dict[int, int]
    wide: Collection[int]
    # What a leaf of 1 is worth.
    unit: float
    functions: list[str] = field(default_factory=list)
    # The places that each literal takes in the class.
    constants: dict[str, int] = field(default_factory=dict)

    def function(self, expression: str, argument: str) -> str:
        """A call that gives `expression`, of the array `x` or the label `s`."""
        name, kind = f"f{len(self.functions)}", "double[]" if argument == "x" else "String"
        reads = Counter(_READ.findall(expression) if argument == "x" else ())
        often = (read for read, times in reads.most_common() if times > 2)
        short = dict(zip(often, ascii_uppercase, strict=False))
        body = f"return {_READ.sub(lambda read: short.get(read[0], read[0]), expression)};"
        if short:
            body = f"double {','.join(f'{v}={read}' for read, v in short.items())};{body}"
        self.functions.append(f"double {name}({kind} {argument}){{{body}}}")
        return f"{name}({argument})"

    def reading(self, at: int, feature: Feature) -> str:
        if feature.type != "text":
            # Rounding both sides puts a value on its edge, whether the field is float or double.
            return _value(feature.name) if at in self.wide else f"(float){_value(feature.name)}"
        codes = [(str(label), k) for k, level in enumerate(feature.levels) for label in level]
        if feature.lenient:
            keys = labels.keys(feature, (label for label, _ in codes), labels.as_unicode)
            codes = [(key, k) for label, k in codes for key in keys.of_label[label]]
        search = self._lookup(codes)
        if feature.lenient:
            key = "fold(s)"
            if keys.as_spelt:
                key = f"{self._lookup([(each, 0) for each in keys.as_spelt])}({key})<0?{key}:s"
            search = self.function(f"{search}({key})", "s").removesuffix("(s)")
        values = f"doc[{_string(feature.name)}]"
        return f"{values}.size() == 0 ? Double.NaN : {search}({values}.value)"

    def _lookup(self, codes: Sequence[tuple[str, int]]) -> str:
        """The name of a function that gives a text's code, or -1."""
        ordered = sorted(codes, key=lambda pair: pair[0].encode("utf-16-be"))
        return self.function(self._search(ordered)[0], "s").removesuffix("(s)")

    def tree(self, tree: Branching) -> str:
        written: dict[int, _Code] = {}
        for place, node in reversed(list(enumerate(tree.nodes))):
            if node.leaf is not None:
                written[place] = self._count(str(round(tree.values[node.leaf] / self.unit)), 2), 0
                continue
            x = f"x[{self.places[node.feature]}]"
            threshold = self._threshold(node.threshold, wide=node.feature in self.wide)
            left, right = written.pop(node.left), written.pop(node.right)
            # NaN fails every comparison.
            if node.missing_left:
                written[place] = self._either(f"{x}>={threshold}", right, left, "x")
            else:
                written[place] = self._either(f"{x}<{threshold}", left, right, "x")
        return written[0][0]

    def _search(self, codes: Sequence[tuple[str, int]]) -> _Code:
        if len(codes) <= _LABELS_IN_A_ROW:
            tests = (f"s=={self._label(label)}?{self._count(str(k), 1)}:" for label, k in codes)
            return "".join(tests) + "-1", len(codes)
        half = len(codes) // 2
        test = f"s.compareTo({self._label(codes[half][0])})<0"
        return self._either(test, self._search(codes[:half]), self._search(codes[half:]), "s")

    def _either(self, test: str, yes: _Code, no: _Code, argument: str) -> _Code:
        expression, tests = f"{test}?{yes[0]}:{no[0]}", yes[1] + no[1] + 1
        if tests > _TESTS_IN_A_FUNCTION:
            return self.function(expression, argument), 0
        return expression, tests

    def _threshold(self, value: float, *, wide: bool) -> str:
        return self._count(repr(value) if wide else f"{np.float32(value)!s}f", 2)

    def _label(self, label: str) -> str:
        return self._count(_string(label), 2)

    def _count(self, literal: str, places: int) -> str:
        self.constants[literal] = places
        return literal
