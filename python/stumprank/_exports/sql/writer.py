"""A sum of terms or trees as one SQL expression.

A small sum is plain CASEs, for people to read. A large one names each column's value once, and
keeps its tables in arrays where the engine has them.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stumprank._base.errors import InputError
from stumprank._data.feature import Feature, Level
from stumprank._exports import choices
from stumprank._exports.choices import (
    LONGEST_CHAIN,
    Choice,
    Condition,
    Outcome,
    Span,
    has_large_group,
)
from stumprank._exports.program import Program, by_label, strides, through, total
from stumprank._exports.sql import walk
from stumprank._exports.sql.dialect import Dialect
from stumprank._spec.bodies.trees import Tree
from stumprank._spec.model import free_name
from stumprank._spec.terms import Term, on_common_bins

# The most entries and leaves in a plain sum. Spark cannot compile many thousands of WHENs.
PLAIN_ENTRIES = 600
# With more rules, a large sum loops over them where the engine can.
_PLAIN_RULES = 50
# A term that would fold a column more often than this names the folded value.
_MOST_FOLDS = 2
_OPERAND = re.compile(
    r"N?'(?:[^']|'')*'|\[(?:[^\]]|\]\])*\]|\w+\.[A-Za-z]\w*|\b\d[\d.]*(?:e[-+]?\d+)?"
)

_CALLS = {"+": "({} + {})", "*": "({} * {})", "/": "({} / {})", "exp": "EXP({})"}


def result(program: Program, dialect: Dialect) -> str:
    """The score, the points or the prediction."""
    dialect.require_distinct(feature.name for feature in program.inputs)
    if len(program.inputs) > dialect.most_columns:
        raise InputError(
            f"{dialect.name} cannot compile an expression of over {dialect.most_columns} columns, "
            f"and this model reads {len(program.inputs):,}; fit on fewer"
        )
    start = str(int(program.intercept)) if program.card else dialect.real(program.intercept)
    text = summed(program, dialect, start, program.terms, program.trees)
    if program.offset and (rate := program.spec.about.offset_rate):
        whole = (
            f"FLOOR({dialect.real(rate)} * {dialect.value(program.offset)} + {dialect.real(0.5)})"
        )
        text = f"({text}\n  + CAST({whole} AS {dialect.integer}))"
    elif program.offset:
        text = f"({text}\n  + {dialect.value(program.offset)})"
    if program.mean_link:

        def call(name: str, *values: str) -> str:
            return dialect.at_least(*values) if name == "floor" else _CALLS[name].format(*values)

        text = through(program.mean_link, text, call, dialect.real)
        if program.offset and program.mean_link.floor is not None:
            # Most engines' GREATEST skips a NULL.
            text = f"({text} + 0 * {dialect.value(program.offset)})"
    if dialect.most_operands < len(text) and dialect.most_operands < len(_OPERAND.findall(text)):
        raise InputError(
            f"{dialect.name} takes at most {dialect.most_operands:,} names and constants in an "
            f"expression, and this model needs more; {shrinking(program)}"
        )
    return text


def summed(
    program: Program,
    dialect: Dialect,
    start: str,
    terms: Sequence[Term],
    trees: Sequence[Tree] = (),
) -> str:
    """`start` plus terms and trees over the program's features."""
    used = {at: program.features[at] for at in replace(program, terms=terms, trees=trees).used}
    size = sum(map(_size, terms)) + sum(len(tree.values) for tree in trees)
    # Each split would otherwise list the labels of a large group.
    pooled = {at: each for at, each in used.items() if trees and has_large_group(each)}
    is_large = size > PLAIN_ENTRIES or (sys.maxsize if trees else size) > dialect.most_plain
    is_bound = bool((is_large or pooled) and used and dialect.binding)
    values = {at: dialect.value(f, program.binnings[f.name]) for at, f in used.items()}
    features, fields = list(program.features), {}
    if is_bound:
        plain = Writer(dialect, used, values)
        for at, feature in used.items():
            fields[f"v{at}"] = _without_nan(dialect, feature, values[at])
            if at in pooled:
                fields[f"v{at}"], features[at] = plain.slot(at), _of_slots(feature)
        values = dict(zip(used, dialect.members("r", fields).values(), strict=True))
    writer = Writer(dialect, dict(enumerate(features)), values, is_bound=is_bound)
    if is_bound and trees and dialect.reduction:
        codes = [
            writer.write(writer.by_slot(at, each, walk.slot_codes(each))) if at in used else "0"
            for at, each in enumerate(features)
        ]
        return dialect.bound(fields, walk.walked(dialect, start, trees, features, codes), "r")
    rules = [term for term in terms if term.is_rule]
    is_looped = is_bound and dialect.reduction and len(rules) > _PLAIN_RULES and not program.card
    outcomes = [writer.term(t, program) for t in terms if not (is_looped and t.is_rule)]
    outcomes += [choices.of_tree(tree, features) for tree in trees]
    # A CASE inside a condition counts too.
    inner = any(each.ambiguous for each in used.values())
    if max(map(choices.depth, outcomes), default=0) + inner > dialect.deepest_case:
        raise InputError(
            f"{dialect.name} nests at most {dialect.deepest_case} CASEs, and this model needs "
            f"more; {shrinking(program)}"
        )
    if is_bound and dialect.sum_of_array:
        parts = [start, *map(writer.write, outcomes)]
        zero = f"CAST(0 AS {dialect.integer if program.card else dialect.double})"
        text = dialect.sum_of_array.format(dialect.listed(parts), zero=zero)
    else:
        text = writer.sum(start, outcomes, are_trees=bool(trees))
    if is_looped:
        rules = on_common_bins(rules)
        axes = {axis.name: axis for rule in rules for axis in rule.axes}
        slots = {
            name: writer.write(
                writer.by_slot(program.position[name], axis, range(1, axis.slot_count + 1))
            )
            for name, axis in axes.items()
        }
        text = walk.with_rules(dialect, text, rules, slots)
    return dialect.bound(fields, text, "r") if is_bound else text


def _size(term: Term) -> int:
    """In entries. A rule's condition takes about as many comparisons as three of them."""
    return 3 * len(term.axes) if term.is_rule else len(term.table.scores)


def _of_slots(feature: Feature) -> Feature:
    """A feature with the same slots, whose categories are their numbers."""
    levels = tuple((float(slot),) for slot in range(1, feature.missing_slot))
    return Feature(feature.name, "number", None, levels, categorical=True)


def shrinking(program: Program) -> str:
    """The settings that would make the model smaller."""
    if program.trees:
        return "fit with a lower n_rounds or max_leaves"
    largest = max(program.terms, key=_size)
    if len(largest.axes) > 1 or sum(_size(t) for t in program.terms if t.is_rule) > _size(largest):
        return "fit with fewer interactions"
    return f"fit with a lower {'max_levels' if largest.axes[0].categorical else 'max_bins'}"


def _without_nan(dialect: Dialect, feature: Feature, value: str) -> str:
    if dialect.is_nan and feature.type == "number":
        return f"CASE WHEN {dialect.is_nan.format(value)} THEN NULL ELSE {value} END"
    return value


@dataclass(frozen=True)
class Writer:
    dialect: Dialect
    # By position: a feature, and the SQL for its value.
    features: Mapping[int, Feature]
    values: Mapping[int, str]
    # Whether the values have short names, and are never NaN.
    is_bound: bool = False

    def term(self, term: Term, program: Program) -> Outcome:
        scores: Sequence[Any] = term.table.scores
        scores = list(map(int, scores)) if program.card else scores
        if term.is_rule:
            sides = (
                " OR ".join(map(self._holds, own))
                for own in choices.of_rule(term, program.position)
            )
            met = "\n    AND ".join(f"({side})" for side in sides)
            return "CASE WHEN {}\n    THEN {} ELSE {} END".format(met, *map(self.write, scores))
        if slope := term.slope:
            at, real = program.position[term.name], self.dialect.real
            distance = f"({self.values[at]} - {real(slope.centre)})"
            line = f"({real(scores[0])} + {real(slope.rate)} * {distance})"
            return choices.of_axis(at, term.axes[0], dict(enumerate([line, *scores[1:]])))
        if self.is_bound and self.dialect.array:
            if len(term.axes) == 1 and term.cells is None:
                return self.by_slot(program.position[term.name], term.axes[0], scores)
            parts = (
                self.by_slot(program.position[a.name], a, range(a.slot_count)) for a in term.axes
            )
            cell = " + ".join(
                f"CAST({self.write(part)} AS {self.dialect.integer}) * {stride}"
                for part, stride in zip(parts, strides(term), strict=True)
            )
            if term.cells is None:
                return self._item(scores, cell)
            if term.cells and (found := self.dialect.find(f"({cell})", term.cells)):
                return self._item([scores[-1], *scores[:-1]], found)
        return choices.of_term(term, scores, program.position, self.dialect.order)

    def slot(self, at: int) -> str:
        """The number of the value's slot, or NULL if it is missing."""
        axis = self.features[at]
        return self.part(self.by_slot(at, axis, [*range(axis.missing_slot), "NULL"]))

    def by_slot(self, at: int, axis: Feature, values: Sequence[Outcome]) -> Outcome:
        dialect, value, edges = self.dialect, self.values[at], axis.edges or ()
        branches = [(Condition(at, missing=True), values[-1])]
        labels = by_label(axis, values)
        if axis.type == "number" and len(edges) > LONGEST_CHAIN:
            if found := dialect.rank(value, dialect.listed(map(dialect.real, edges)), len(edges)):
                branches += [(Condition(at, among=(code,)), own) for code, own in labels.items()]
                return choices.chain(branches, self._item(values[: axis.intervals], found))
        elif axis.type in ("number", "text") and not edges and len(labels) > LONGEST_CHAIN:
            keys = sorted(labels)
            if found := dialect.find(value, keys):
                return choices.chain(
                    branches, self._item([values[0], *map(labels.get, keys)], found)
                )
        return choices.of_axis(at, axis, dict(enumerate(values)), order=dialect.order)

    def _item(self, values: Sequence[Any], place: str) -> str:
        """The value at a place counted from 0."""
        return self.dialect.item.format(
            self.dialect.listed(map(self.write, values)), f"{place} + 1"
        )

    def sum(self, start: str, outcomes: Sequence[Outcome], *, are_trees: bool) -> str:
        """Tables stay apart, for people to read. Trees all share the columns that they fold."""

        def added(writer: Writer) -> str:
            parts = [start, *map(writer.write if are_trees else writer.part, outcomes)]
            return "(" + total(parts, "{}\n  + {}".format, "({})".format) + ")"

        is_shared = are_trees and not self.dialect.captures_slowly
        return self._folding_once(outcomes if is_shared else (), added)

    def part(self, outcome: Outcome) -> str:
        return self._folding_once([outcome], lambda writer: writer.write(outcome))

    def _folding_once(self, outcomes: Sequence[Outcome], body: Callable[["Writer"], str]) -> str:
        """The `body`, with a name for each column that the `outcomes` would fold too often."""
        if self.is_bound or not self.dialect.binding:
            return body(self)
        tests = (test for outcome in outcomes for test in choices.conditions(outcome))
        folds = Counter(t.feature for t in tests if t.among or t.span)
        named = [at for at in folds if self.features[at].lenient and folds[at] > _MOST_FOLDS]
        if not named:
            return body(self)
        # The body reads other columns, which the new names must not hide.
        taken = {self.dialect.folded(feature.name) for feature in self.features.values()}
        alias = free_name("r", taken)
        fields = {free_name(f"v{at}", taken): self.values[at] for at in named}
        names = dict(zip(named, self.dialect.members(alias, fields).values(), strict=True))
        text = body(replace(self, values={**self.values, **names}))
        return self.dialect.bound(fields, text, alias)

    def write(self, outcome: Outcome, depth: int = 1) -> str:
        if not isinstance(outcome, Choice):
            return self.dialect.real(outcome) if isinstance(outcome, float) else str(outcome)
        head, branches, otherwise = "CASE", outcome.branches, outcome.otherwise
        first = branches[0][0]
        if self.dialect.binding or not self._is_lookup(branches[first.missing :]):
            tests = [(self._holds(condition), then) for condition, then in branches]
        elif first.missing:
            tests = [(self._holds(first), branches[0][1])]
            otherwise = Choice(branches[1:], otherwise)
        else:
            # With no way to name the folded value, this form still computes it once.
            head = f"CASE {self.values[first.feature]}"
            tests = [(self.dialect.label(str(m)), then) for c, then in branches for m in c.among]
        lines = [f"WHEN {test} THEN {self.write(then, depth + 1)}" for test, then in tests]
        lines.append(f"ELSE {self.write(otherwise, depth + 1)}")
        if self.is_bound:
            return f"{head} " + "\n".join(lines) + " END"
        margin = "\n" + "  " * depth
        return head + "".join(f"{margin}  {line}" for line in lines) + f"{margin}END"

    def _is_lookup(self, branches: Sequence[tuple[Condition, Outcome]]) -> bool:
        """Whether they only give values to a few labels each of one folded column."""
        return len(branches) > 1 and all(
            each == Condition(branches[0][0].feature, among=each.among)
            and self.features[each.feature].lenient
            and len(each.among) <= LONGEST_CHAIN
            and not isinstance(then, Choice)
            for each, then in branches
        )

    def _holds(self, condition: Condition) -> str:
        """A comparison with NULL is unknown, which WHEN takes as false."""
        at, value = condition.feature, self.values[condition.feature]
        if self.features[at].lenient and not self.is_bound:
            value = self.dialect.identifier(self.features[at].name)
        either = [f"{value} IS NULL", *self._is_nan(at)] if condition.missing else []
        either += self._among(condition.among, at, "=", "IN")
        if condition.span is not None:
            either.append(self._within(condition.span, at))
        return " OR ".join(either)

    def _within(self, span: Span, at: int) -> str:
        feature, value = self.features[at], self.values[at]
        both = [
            f"{value} {relation} {self.dialect.literal(bound, feature)}"
            for relation, bound in ((">=", span.lower), ("<", span.upper))
            if bound is not None
        ]
        both += self._among(span.without, at, "<>", "NOT IN")
        # The test for NaN cannot stand in for this: Spark's is false for NULL.
        both = both or [f"{value} IS NOT NULL"]
        if span.upper is None:
            # Most engines rank NaN above every number.
            both += [f"NOT ({test})" for test in self._is_nan(at)]
        return " AND ".join(both)

    def _is_nan(self, at: int) -> list[str]:
        test, kind = self.dialect.is_nan, self.features[at].type
        return (
            [test.format(self.values[at])]
            if test and kind == "number" and not self.is_bound
            else []
        )

    def _among(self, members: Level, at: int, of_one: str, of_many: str) -> list[str]:
        return self.dialect.among(self.values[at], members, self.features[at], of_one, of_many)
