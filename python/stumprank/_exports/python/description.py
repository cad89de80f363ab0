"""A model as the plain data that `runtime` decides by."""

import math
from collections.abc import Sequence
from itertools import count, islice
from typing import Any

from stumprank._base.deferred import np
from stumprank._data import matching, numbers
from stumprank._data.feature import Feature
from stumprank._data.types import to_text
from stumprank._exports.reasons import Reasons
from stumprank._spec import sentences
from stumprank._spec.bodies.trees import Tree, Trees
from stumprank._spec.card import Content
from stumprank._spec.link import Link
from stumprank._spec.model import Spec
from stumprank._spec.terms import Term, on_common_bins

Described = dict[str, Any]


def of_model(spec: Spec) -> Described:
    """Of a model that has neither tables nor trees, all but how it scores."""
    about, body = spec.about, spec.body
    model: Described = {}
    if about.link:
        model["link"] = _link(about.link, "prediction" if about.regression else "probability")
    if about.offset is not None:
        model["offset"] = about.offset
    model["axes"] = [_axis(each) | _oddities(spec, at) for at, each in enumerate(spec.features)]
    if spec.terms:
        tabled = [term for term in spec.terms if not term.is_rule]
        crossed = tabled[len(spec.features) :]
        model["axes"] += [_axis(axis) for term in crossed for axis in term.axes]
        places = count()
        terms = [_term(term, tuple(islice(places, len(term.axes)))) for term in tabled]
        axes, rules = _rules(spec.terms[len(tabled) :], len(model["axes"]))
        model["axes"] += axes
        model |= {"intercept": body.intercept, "terms": terms + rules}  # type: ignore[attr-defined]
    elif isinstance(body, Trees):
        trees = [_tree(tree, spec.features) for tree in body.trees]
        model |= {"intercept": body.intercept, "trees": trees}
    return model


def of_card(spec: Spec, card: Content, reasons: Reasons) -> Described:
    model = of_model(spec)
    parts = zip(model["terms"], card.scored, reasons.ranking.baselines, strict=True)
    for term, scored, baseline in parts:
        rows = term.pop("rows").items()
        term["baseline"] = baseline
        term["rows"] = {at: (row[0], scored.points[at], scored.reasons[at]) for at, row in rows}
    head = _gates(model, spec, reasons)
    if card.about.offset is not None:
        head |= {"offset": card.about.offset, "offset_rate": card.about.offset_rate}
    names = (grade.name for grade in card.grades)
    head |= {
        "intercept": card.intercept_points,
        "link": _link(card.scale.link, "probability"),
        "grades": list(zip(names, [*card.grade_floors, -math.inf], strict=False)),
        "reasons": reasons.count,
    }
    return head | {"terms": model["terms"], "axes": model["axes"]}


def _gates(model: Described, spec: Spec, reasons: Reasons) -> Described:
    """It numbers each term's gate, and adds to the axes those that only gates read."""
    known = [axis for term in spec.terms or () if not term.is_rule for axis in term.axes]
    places = {axis: at for at, axis in enumerate(known)}

    def table(term: Term) -> tuple[tuple[int, ...], tuple[int, ...]]:
        for axis in (axis for axis in term.axes if axis not in places):
            places[axis] = len(model["axes"])
            model["axes"].append(_axis(axis))
        values = np.array(term.table.scores, np.int64)[term.place([*np.indices(term.shape)])]
        return tuple(places[axis] for axis in term.axes), tuple(values.ravel().tolist())

    gates = list(dict.fromkeys(filter(None, reasons.ranking.gates))) if reasons.count else []
    for term, gate in zip(model["terms"], reasons.ranking.gates, strict=True):
        term |= {"gate": gates.index(gate)} if gate in gates else {}
    return {"gates": [(gate.start, [*map(table, gate.terms)]) for gate in gates]} if gates else {}


def _link(link: Link, output: str) -> Described:
    kind = "clip" if link.linear and link.kind == "logit" else link.kind
    described = {"output": output, "kind": kind, "slope": link.slope, "shift": link.shift}
    rates = {"flip_rate": link.flip_rate, "base_rate": link.base_rate}
    floor = {} if link.floor is None else {"floor": link.floor}
    return described | {name: rate for name, rate in rates.items() if rate} | floor


def _axis(feature: Feature) -> Described:
    literal = feature.literal
    axis = {"name": feature.name, "type": feature.type}
    rules: Described = {"edges": literal.edges, "levels": literal.levels}
    if literal.lenient:
        rules |= {"padding": matching.PADDING, "ambiguous": literal.ambiguous}
    if feature.decimal:
        rules["spelling"] = {
            "decimal": feature.decimal,
            "grammar": numbers.GRAMMARS[feature.decimal],
            "missing": numbers.MARKER,
            "padding": numbers.PADDING,
        }
    return axis | {name: rule for name, rule in rules.items() if rule}


def _oddities(spec: Spec, at: int) -> Described:
    """What earns a note: the slots that training did not know, and the usual range."""
    feature = spec.features[at]
    found: Described = {}
    unseen = {0} if feature.categorical and feature.levels else set()
    if spec.terms:
        counts = spec.terms[at].table.counts
        unseen |= {slot for slot in range(feature.intervals, len(counts)) if not counts[slot]}
    if unseen:
        found["unseen"] = tuple(sorted(unseen))
    usual = (spec.about.usual or {}).get(feature.name)
    ends = (0.0, 1.0) if feature.type == "boolean" else usual and (usual.low, usual.high)
    if ends and not feature.categorical and feature.type != "text":
        found["usual"] = (*ends, " to ".join(to_text(end, feature.type) for end in ends))
    return found


def _term(term: Term, axes: tuple[int, ...]) -> Described:
    cells = range(len(term.table.scores)) if term.cells is None else (*term.cells, None)
    rows = {cells[e.at]: (e.text, term.table.scores[e.at]) for e in term.entries()}
    slope = {"slope": (term.slope.rate, term.slope.centre)} if term.slope else {}
    return {"name": term.name, "axes": axes, "rows": rows, **slope}


def _rules(rules: Sequence[Term], first: int) -> tuple[list[Described], list[Described]]:
    """One axis for each column that they read, numbered from `first`; and the rules on those."""
    moved = on_common_bins(rules)
    axes = {axis.name: axis for rule in moved for axis in rule.axes}
    places = {name: at for at, name in enumerate(axes, first)}
    described = [
        {
            "name": rule.name,
            "when": {
                places[axis.name]: [(run.start, run.stop) for run in sentences.runs(inside)]
                for axis, inside in own.conditions
            },
            "rows": {0: (rule.sentence, rule.table.scores[0]), 1: ("otherwise", 0.0)},
        }
        for rule, own in zip(rules, moved, strict=True)
    ]
    return list(map(_axis, axes.values())), described


def _tree(tree: Tree, features: Sequence[Feature]) -> Described:
    cuts = (min(c, features[at].intervals) for at, c in zip(tree.feature, tree.cut, strict=True))
    splits = zip(tree.feature, cuts, tree.left_slots, tree.left, tree.right, strict=True)
    return {"splits": list(splits), "leaves": tree.values}
