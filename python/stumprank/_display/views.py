"""How a model or a card shows itself in a terminal and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stumprank._base.errors import InputError
from stumprank._display.sheet import Cell, Sheet, number, render
from stumprank._spec.bodies.trees import Trees
from stumprank._spec.card import Content
from stumprank._spec.model import Spec
from stumprank._spec.printing import by_importance, how_to_read, lines_of, offset_in_words
from stumprank._spec.terms import Term

_FEATURES_SHOWN = 30
_BINS_SHOWN = 300


@dataclass(frozen=True)
class Display:
    title: str
    facts: Sequence[str]
    grid: Sheet
    footnote: str = ""
    rules: Sheet | None = None

    def text(self) -> str:
        grids = "\n\n".join(each.text() for each in (self.grid, self.rules) if each)
        return "\n".join([self.title, *self.facts, "", grids, self.footnote]).rstrip()

    def html(self) -> str:
        return render("notebook.html", display=self)


def of_card(content: Content, most: int | None = _BINS_SHOWN) -> Display:
    every, (low, high) = lines_of(content), content.span
    reach = max((abs(line.points) for line in every), default=0) or 1
    rows: list[Sequence[Cell | str]] = [
        [
            *(line.heading, line.text, str(line.points), Cell(bar=line.points / reach)),
            *(f"{line.rows:,}", number(line.bad_rate, ".1%"), number(line.woe, ".2f")),
        ]
        for line in every[:most]
    ]
    return Display(
        f"Scorecard: {counted(len(content.spec().features), 'feature')}, {low} to {high} points",
        [
            f"Everyone starts with {content.intercept_points} points; higher is safer. "
            f"The bad label is {content.bad!r}.",
            *offset_in_words(content),
            content.scale.description,
        ],
        Sheet(["feature", "bin", "points", "", "count", "bad rate", "woe"], rows, labels=2),
        _more(len(every) - len(rows), "bin", "table()") or " ".join(how_to_read(content)),
    )


def of_model(spec: Spec) -> Display:
    about, body = spec.about, spec.body
    noun = "loss" if about.regression else "cost"
    facts = [] if about.cost is None else [f"Fitted with the {about.cost} {noun}."]
    if about.labels is not None:
        facts.append(
            f"Higher scores point to {about.labels[1]!r}, and lower to {about.labels[0]!r}."
        )
    if about.offset is not None:
        facts.append(f"The column {about.offset!r} is added to the score.")
    if about.top is not None and about.top_cut is not None:
        facts.append(f"The top {about.top * 100:g}% score {about.top_cut:.4g} or more.")
    if isinstance(body, Trees):
        leaves = sum(len(tree.values) for tree in body.trees)
        facts.append(f"A sum of {counted(len(body.trees), 'tree')} with {leaves:,} leaves.")
    grid, rules = _features(spec), by_importance(t for t in spec.terms or () if t.is_rule)
    tables = sum(not term.is_rule for term in spec.terms or ()) or len(spec.features)
    notes = (
        _more(tables - len(grid.rows), "feature", "features"),
        _more(len(rules) - _FEATURES_SHOWN, "rule", "table()"),
    )
    return Display(
        f"Model: {body.kind}, {counted(len(spec.features), 'feature')}, by {about.estimator}",
        [" ".join(facts)] if facts else [],
        grid,
        " ".join(filter(None, notes)),
        _rules(rules[:_FEATURES_SHOWN]) if rules else None,
    )


def _rules(rules: Sequence[Term]) -> Sheet:
    tables = ((rule.sentence, rule.table) for rule in rules)
    rows = [[text, number(t.scores[0], "+.4f"), f"{t.counts[0]:,}"] for text, t in tables]
    return Sheet(["rule", "score", "count"], rows)


def _features(spec: Spec) -> Sheet:
    body, features = spec.body, spec.features
    tables = [term for term in spec.terms or () if not term.is_rule]
    ruled = {name for term in spec.terms or () if term.is_rule for name in term.names}
    try:
        sizes = np.array([t.table.importance() for t in tables] or body.importances(features))
    except InputError:
        return Sheet(["feature", "type"], [[f.name, f.type] for f in features[:_FEATURES_SHOWN]], 2)
    headings, rows = ["feature", "type"], []
    for at in np.argsort(-sizes, kind="stable")[:_FEATURES_SHOWN]:
        kind = features[at].type if at < len(features) else "pair"
        row: list[Cell | str] = [(tables[at] if tables else features[at]).name, kind]
        if tables:
            is_ruled = tables[at].is_blank and tables[at].name in ruled
            row.append("in rules only" if is_ruled else shape_in_words(tables[at]))
        rows.append([*row, number(sizes[at], ".4f"), Cell(bar=sizes[at] / (sizes.max() or 1))])
    headings += ["shape"] if spec.terms is not None else []
    return Sheet([*headings, "importance", ""], rows, len(headings))


def shape_in_words(term: Term) -> str:
    feature, table = term.axes[0], term.table
    if not term.has_effect:
        return "no effect"
    if table.slope:
        return f"a slope of {table.slope.rate:.4g}"
    if len(term.axes) > 1:
        return counted(len(table.scores), "cell")
    if feature.categorical:
        return counted(len(feature.levels), "group")
    steps = np.diff(table.scores[: feature.intervals])
    if not steps.any():
        return "missing or special only"
    trend = "rises" if steps.sum() > 0 else "falls"
    if steps.min() < 0 < steps.max():
        trend = (
            f"mostly {trend}" if abs(steps.sum()) > 0.7 * abs(steps).sum() else "rises and falls"
        )
    return f"{trend}, {feature.intervals} intervals"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _more(hidden: int, noun: str, where: str) -> str:
    return f"... and {counted(hidden, f'more {noun}')}; see .{where}" if hidden > 0 else ""
