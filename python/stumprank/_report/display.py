"""How a model or a card shows itself in a terminal and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stumprank._bodies.additive import Additive, Table
from stumprank._bodies.trees import Trees
from stumprank._errors import InputError
from stumprank._feature import Feature
from stumprank._report.grid import Cell, Grid, number, render

if TYPE_CHECKING:
    from stumprank._model import Model
    from stumprank._scorecard.card import Scorecard

_FEATURES_SHOWN = 30
_BINS_SHOWN = 300


@dataclass(frozen=True)
class Display:
    title: str
    facts: Sequence[str]
    grid: Grid
    footnote: str = ""

    def text(self) -> str:
        return "\n".join([self.title, *self.facts, "", self.grid.text(), self.footnote]).rstrip()

    def html(self) -> str:
        return render("notebook.html", display=self)


def of_card(card: "Scorecard") -> Display:
    content, table = card._content, card.table()
    reach = max(abs(points) for points in table["points"]) or 1
    rows: list[Sequence[Cell | str]] = []
    last = None
    for row in table.head(_BINS_SHOWN).iter_rows(named=True):
        name, last = "" if row["feature"] == last else row["feature"], row["feature"]
        figures = f"{row['count']:,}", number(row["bad_rate"], ".1%"), number(row["woe"], ".2f")
        rows.append(
            [name, row["bin"], str(row["points"]), Cell(bar=row["points"] / reach), *figures]
        )
    low, high = content.span
    return Display(
        f"Scorecard: {counted(len(card.features), 'feature')}, {low} to {high} points",
        [
            f"Everyone starts with {card.intercept_points} points; higher is safer. "
            f"The bad label is {content.bad!r}.",
            content.scale.description,
        ],
        Grid(["feature", "bin", "points", "", "count", "bad rate", "woe"], rows, labels=2),
        _more(table.height - _BINS_SHOWN, "bin", "table()"),
    )


def of_model(model: "Model") -> Display:
    about, body = model._about, model._body
    facts = [] if about.cost is None else [f"Fitted with the {about.cost} cost."]
    if about.labels is not None:
        facts.append(
            f"Higher scores point to {about.labels[1]!r}, and lower to {about.labels[0]!r}."
        )
    if about.top is not None and about.top_cut is not None:
        facts.append(f"The top {about.top * 100:g}% score {about.top_cut:.4g} or more.")
    if isinstance(body, Trees):
        leaves = sum(len(tree.values) for tree in body.trees)
        facts.append(f"A sum of {counted(len(body.trees), 'tree')} with {leaves:,} leaves.")
    grid = _features(model)
    return Display(
        f"Model: {body.kind}, {counted(len(model.features), 'feature')}, by {about.estimator}",
        [" ".join(facts)] if facts else [],
        grid,
        _more(len(model.features) - len(grid.rows), "feature", "features"),
    )


def _features(model: "Model") -> Grid:
    body, features = model._body, model._features
    try:
        sizes = np.array(body.importances(features))
    except InputError:
        return Grid(["feature", "type"], [[f.name, f.type] for f in features[:_FEATURES_SHOWN]], 2)
    headings, rows = ["feature", "type"], []
    for at in np.argsort(-sizes, kind="stable")[:_FEATURES_SHOWN]:
        row: list[Cell | str] = [features[at].name, features[at].type]
        if isinstance(body, Additive):
            row.append(shape_in_words(features[at], body.tables[at]))
        rows.append([*row, number(sizes[at], ".4f"), Cell(bar=sizes[at] / (sizes.max() or 1))])
    headings += ["shape"] if isinstance(body, Additive) else []
    return Grid([*headings, "importance", ""], rows, len(headings))


def shape_in_words(feature: Feature, table: Table) -> str:
    if len(set(table.scores)) == 1:
        return "no effect"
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
