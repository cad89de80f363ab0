"""A card small enough to check by hand, and scoring from a card's printed table."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.bodies.additive import Additive, assemble
from stumprank._spec.terms import Term
from tests.support.awkward import about
from tests.support.engines import as_numbers

FACTOR = 20 / math.log(2)
APPLICANTS = pl.DataFrame(
    {"age": [20, 60, 25, None, -9], "home": ["rent", "own", "boat", "castle", "rent"]}
)


def small_model(toward="bad"):
    features = (
        Feature("age", "number", (25.0, 40.0, 60.0), ((-9.0,),)),
        Feature("noise", "number", (0.0,)),
        Feature("home", "text", None, (("boat",), ("own",), ("rent",)), categorical=True),
    )
    points = ([-20, 0.2, -0.2, 20, -10, 0], [0.1, -0.1, 0], [0, -10, 10, -10, 0])
    counts = ([20, 25, 25, 20, 10, 0], [50, 50, 0], [0, 10, 50, 40, 0])
    bads = ([10, 2, 3, 0, 5, 0], [10, 10, 0], [0, 3, 5, 12, 0])
    sign = -1 if toward == "bad" else 1
    census = [
        np.column_stack([n, n, b if toward == "bad" else np.subtract(n, b)]).astype(float)
        for n, b in zip(counts, bads, strict=True)
    ]
    scores = [sign * np.array(each) / FACTOR for each in points]
    labels = ("good", "bad")[::-sign]
    return sr.Model(
        *assemble(features, sign * math.log(50), scores, census), about(features, labels=labels)
    )


def small_card(**arguments):
    return sr.Scorecard.from_model(small_model(), bad="bad", **arguments)


def twisted(rows=4000, seed=0):
    """A book in which two pairs of facts, and a gap, matter beyond each fact alone."""
    rng = np.random.default_rng(seed)
    age, debt, term = (
        rng.integers(18, 70, rows),
        rng.random(rows).round(2),
        rng.integers(1, 7, rows),
    )
    home = rng.choice(["boat", "own", "parents", "rent"], rows, p=[0.1, 0.3, 0.2, 0.4])
    odds = -2 + debt - (age - 40) / 40 + 0.4 * (home == "boat")
    odds += 2.5 * ((home == "rent") & (debt >= 0.62)) - 1.2 * ((age >= 47) & (term < 4))
    frame = pl.DataFrame({"age": age, "debt": debt, "term": term, "home": home})
    return frame.with_columns(
        debt=pl.when(pl.Series(rng.random(rows) > 0.05)).then("debt"),
        age=pl.when(pl.Series(rng.random(rows) > 0.05)).then("age").otherwise(-9),
        label=(rng.logistic(size=rows) < odds).astype(int),
    )


def ruled_card(rows):
    """A card on `twisted` rows with three rules. Only a rule reads `term`."""
    edges = {"age": [30, 50], "debt": [0.3, 0.7], "term": []}
    fitted = sr.AdditiveClassifier(edges=edges, special={"age": [-9]}).fit(rows, "label")
    terms = [
        t.with_scores(np.zeros(2)) if t.name == "term" else t for t in fitted.model_._spec.terms
    ]
    age, debt, term, home = (each.axes[0] for each in terms)
    rent = home.levels.index(("rent",)) + 1
    rules = [
        ([(replace(age, edges=(47.0,)), [1]), (replace(term, edges=(4.0,)), [0])], -1.0),
        ([(replace(debt, edges=(0.62,)), [1]), (home, [rent])], 2.0),
        ([(replace(debt, edges=(0.9,)), [1]), (home, [rent])], 0.3),
    ]
    for conditions, value in rules:
        rule = Term.rule(conditions, value, np.zeros((2, 3)))
        places = rule.locate({column.name: column for column in rows}, None)
        census = [np.bincount(places, each) for each in (None, None, rows["label"])]
        terms.append(Term.rule(conditions, value, np.transpose(census).astype(float)))
    model = sr.Model(*Additive.of(fitted.model_._body.intercept, terms), fitted.model_._about)
    return sr.Scorecard.from_model(model, reference=rows)


def points_from_table(card, frame):
    """What a reader of `table()` and `groups` would add up, sharing no code with scoring."""
    table, total = card.table(), np.full(frame.height, card.intercept_points)
    for column in (each for each in frame if each.name in card.features):
        rows = table.filter(pl.col("feature") == pl.lit(column.name)).rows(named=True)
        is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        values = column.cast(pl.String).to_numpy() if is_text else as_numbers(column)
        (feature,) = (each for each in card._spec.features if each.name == column.name)
        width = np.float32 if feature.rounded else np.float64
        groups, earned = iter(card.groups.get(column.name, ())), np.zeros(frame.height, int)
        for row in sorted(rows, key=lambda row: row["kind"] != "unseen"):
            if row["kind"] == "interval":
                with np.errstate(over="ignore"):
                    # Zero is compared as it is.
                    inside = (values.astype(width) if row["lower"] else values) >= width(
                        row["lower"]
                    )
            elif row["kind"] == "category":
                spelling = _folded if is_text and feature.lenient else list
                inside = np.isin(spelling(values), spelling(next(groups)))
            elif row["kind"] == "special":
                inside = values == _code(row["bin"], column.dtype)
            elif row["kind"] == "missing":
                inside = column.is_null().to_numpy() if is_text else np.isnan(values)
            else:
                inside = np.ones(frame.height, bool)
            earned[inside] = row["points"]
        total += earned
    return total


def _folded(labels):
    return np.array([label and label.strip().lower() for label in labels], dtype=object)


def _code(text, dtype):
    if dtype.is_temporal():
        return as_numbers(pl.Series([text]).str.strptime(dtype))[0]
    return float(text)
