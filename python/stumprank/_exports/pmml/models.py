"""The model element for each kind of program."""

import math
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from stumprank._base.atomic import PathLike
from stumprank._exports import choices
from stumprank._exports.choices import Choice, Condition, Outcome, Span
from stumprank._exports.pmml import elements
from stumprank._exports.pmml.document import Document
from stumprank._exports.pmml.elements import apply, constant, element, reference
from stumprank._exports.program import Program, through
from stumprank._exports.reasons import LEAST_SHORTFALL, Gate, Reasons
from stumprank._spec.card import MAX_POINTS, Content
from stumprank._spec.model import free_name
from stumprank._spec.terms import Entry, Term

# Shortfalls that differ at all differ by this much.
_LEAST_GAP = 2.0**-30
_NO_REASON = "(no reason)"


def model_to_pmml(program: Program, path: PathLike, *, as_numbers: bool) -> None:
    document = Document(program, as_numbers=as_numbers)
    score = document.output("score", "double", feature="predictedValue")
    if program.link:
        mean = through(program.link, reference(score), apply, constant)
        document.output("prediction" if program.mean_link else "probability", "double", mean)
    document.write(_ensemble(document) if program.trees else _tables(document), path)


def _tables(document: Document) -> Element:
    program, fields = document.program, list[str]()
    for term in program.terms:
        name = f"rule_{len(fields) + 1}" if term.is_rule else f"score({term.name})"
        fields.append(document.derive(name, _score(document, term)))
    fields += [program.offset.name] if program.offset else []
    return document.model("RegressionModel", _regression_table(fields, program.intercept))


def _score(document: Document, term: Term) -> Element:
    scores = term.table.scores
    if term.is_rule:
        met = (document.lookup(axis, list(map(float, mask))) for axis, mask in term.masks)
        step = apply("product", constant(scores[0] - scores[1]), *met)
        return apply("+", step, constant(scores[1])) if scores[1] else step
    if slope := term.slope:
        distance = apply("-", reference(term.name), constant(slope.centre))
        line = apply("+", constant(scores[0]), apply("*", constant(slope.rate), distance))
        is_ordinary = apply("equal", reference(document.slot(term.axes[0])), constant(0))
        return apply("if", is_ordinary, line, document.lookup(term.axes[0], scores))
    if len(term.axes) == 1 and term.cells is None:
        return document.lookup(term.axes[0], scores)
    cells = range(len(scores)) if term.cells is None else term.cells
    return elements.mapped(document.cell(term), dict(zip(cells, scores, strict=False)), scores[-1])


def _regression_table(fields: Sequence[str], intercept: float) -> Element:
    parts = (element("NumericPredictor", name=field, coefficient=1) for field in fields)
    return element("RegressionTable", *parts, intercept=intercept)


def _ensemble(document: Document) -> Element:
    """The first segment holds the intercept, and any offset."""
    program = document.program
    offsets = [program.offset.name] if program.offset else []
    table = _regression_table(offsets, program.intercept)
    models = [document.part("RegressionModel", offsets, table)]
    for tree in program.trees:
        used = {at: document.field(program.features[at].name) for at in sorted(set(tree.feature))}
        root = _node(choices.of_tree(tree, program.features), element("True"), used)
        models.append(document.part("TreeModel", list(used.values()), root))
    segments = (element("Segment", element("True"), each, id=k) for k, each in enumerate(models, 1))
    return document.model(
        "MiningModel", element("Segmentation", *segments, multipleModelMethod="sum")
    )


def _node(outcome: Outcome, test: Element, fields: Mapping[int, str]) -> Element:
    if not isinstance(outcome, Choice):
        return element("Node", test, score=outcome)
    children = [
        _node(then, elements.predicate(each, fields[each.feature]), fields)
        for each, then in outcome.branches
    ]
    return element("Node", test, *children, _node(outcome.otherwise, element("True"), fields))


def card_to_pmml(
    program: Program, card: Content, reasons: Reasons, path: PathLike, *, as_numbers: bool
) -> None:
    document = Document(program, as_numbers=as_numbers)
    total = document.output("total", "double", feature="predictedValue", isFinalResult=False)
    document.output("points", "integer", reference(total))
    risk = apply("*", constant(-1), reference(total))
    document.output("probability", "double", through(card.scale.link, risk, apply, constant))
    if grades := program.grades:
        document.output("grade", "string", elements.discretized(total, grades.floors, grades.names))
    codes: list[str] = []
    for rank, name in enumerate(reasons.names, 1):
        ranked = {"feature": "reasonCode", "rank": rank, "isFinalResult": False}
        codes.append(document.output(f"reason_code_{rank}", "string", **ranked))
        text = reference(codes[-1])
        if rank > 1:
            # Some evaluators fill the ranks that have no reason with the last one.
            is_new = apply("notEqual", *map(reference, codes[-2:]))
            text = apply("if", apply("isNotMissing", text), apply("if", is_new, text))
        document.output(name, "string", text)
    characteristics = element("Characteristics", *_characteristics(document, card, reasons))
    model = document.model(
        "Scorecard",
        characteristics,
        initialScore=card.intercept_points,
        useReasonCodes=bool(reasons.count),
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="other" if reasons.baseline == "cutoff" else reasons.baseline,
    )
    document.write(model, path)


def _characteristics(document: Document, card: Content, reasons: Reasons) -> Iterator[Element]:
    """Evaluators order tied reasons differently, and some list those with no shortfall.

    So each shortfall is lowered by a hair, and more so the later its text is on the card. That
    goes into the baseline or, where texts are shared, into a characteristic with no points. Half
    a point more goes there if a shortfall can be less than that. Behind a shut gate a bin has a
    text that never counts.
    """
    shared = card.shared_reasons if reasons.count else set()
    order: dict[int | str, None] = {}
    for at, each in enumerate(card.scored):
        texts = [each.reasons[place] for place in each.term.order]
        order |= dict.fromkeys(texts if shared.intersection(texts) else [at])
    hair = _LEAST_GAP / 2 ** len(order).bit_length()
    levels = list(zip(card.scored, reasons.ranking.baselines, strict=True))
    is_slight = any(0 < b - p < LEAST_SHORTFALL for each, b in levels for p in each.points)
    slack = (LEAST_SHORTFALL - _LEAST_GAP) * bool(reasons.count and (shared or is_slight))
    hairs = {key: slack + place * hair for place, key in enumerate(order, 1)}
    nothing = free_name(_NO_REASON, {text for each in card.scored for text in each.reasons})
    gates: dict[Gate, str] = {}
    for at, gate in enumerate(reasons.gates(document.program)):
        (each, baseline), attributes = levels[at], []
        if gate and reasons.count and gate not in gates:
            parts = (_score(document, term) for term in gate.terms)
            gates[gate] = document.derive(
                f"gate_{at + 1}", apply("sum", constant(gate.start), *parts)
            )
        for k, test in _tests(document, document.program.like(each.term)):
            ways = [(test, each.reasons[k])]
            if gate in gates and each.points[k] < baseline:
                is_shut = elements.compared(gates[gate], "lessOrEqual", 0)
                ways.insert(0, (elements.joined("and", [test, is_shut]), nothing))
            attributes += [
                element("Attribute", when, partialScore=each.points[k], reasonCode=text)
                for when, text in ways
            ]
        name = each.term.sentence if each.term.is_rule else each.term.name
        level = baseline - hairs.get(at, 0)
        yield element("Characteristic", *attributes, name=name, baselineScore=level)
    if offset := document.program.offset:
        product = apply("*", constant(card.about.offset_rate or 0), reference(offset.name))
        whole = element("Apply", apply("+", product, constant(0.5)), function="floor")
        score = element("ComplexPartialScore", whole)
        always = element("Attribute", element("True"), score, reasonCode=nothing)
        yield element("Characteristic", always, name=offset.name, baselineScore=0)
    for text, lowered in (hairs | ({nothing: 4 * MAX_POINTS} if gates or offset else {})).items():
        if isinstance(text, str):
            always = element("Attribute", element("True"), partialScore=0, reasonCode=text)
            yield element("Characteristic", always, name=f"order({text})", baselineScore=-lowered)


def _tests(document: Document, term: Term) -> list[tuple[int, Element]]:
    """Each entry's place and predicate. The first that holds counts."""
    if term.is_rule:
        sides = zip(choices.of_rule(term, document.program.position), term.names, strict=True)
        met = [
            elements.joined("or", [elements.predicate(each, document.field(name)) for each in own])
            for own, name in sides
        ]
        return [(0, elements.joined("and", met)), (1, element("True"))]
    if len(term.axes) > 1:
        cell = document.cell(term)
        return [(at, elements.compared(cell, "equal", at)) for at in term.order]
    entries = sorted(term.entries(), key=lambda entry: entry.kind in ("interval", "unseen"))
    return [(entry.at, _test(entry, document.field(term.name))) for entry in entries]


def _test(entry: Entry, field: str) -> Element:
    (slot,) = entry.slots
    span = None
    if slot.kind in ("interval", "unseen"):
        lower, upper = (None if end is None or math.isinf(end) else end for end in entry.bounds)
        span = Span(lower, upper)
    return elements.predicate(Condition(0, slot.kind == "missing", slot.members, span), field)
