"""Models of every shape, built by hand, and the comparison of an export's results with theirs."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from numpy.testing import assert_allclose

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.bodies.additive import Additive
from stumprank._spec.link import Link
from stumprank._spec.terms import Slope, Table, Term
from tests.support import awkward
from tests.support.awkward import PLAIN, codes

AMOUNT, MANY, _, _, FLAG, BRANCH, OPENED, KIND = PLAIN
REGRESSOR = {"labels": None, "cost": "squared", "regression": True}
GRADES = {"A's": 0.03, "B & C": 0.1, "empty": 0.1000001, "D": 0.4, "E": 1.0}


def categories(name, labels):
    kind = "text" if isinstance(labels[0], str) else "number"
    return Feature(name, kind, None, tuple((label,) for label in labels), categorical=True)


def term(*axes, listed=None, seed=0):
    """Random scores for each cell, or for `listed` random cells and the first and the last."""
    rng = np.random.default_rng([seed, *(axis.slot_count for axis in axes)])
    size, cells = int(np.prod([axis.slot_count for axis in axes])), None
    if listed:
        cells = tuple(np.unique([0, size - 1, *rng.integers(size, size=listed)]).tolist())
        size = len(cells) + 1
    counts = rng.integers(20, 200, size)
    census = np.column_stack([counts, counts, rng.integers(1, counts)]).astype(float)
    return Term(axes, Table.of(rng.normal(0, 0.4, size), census), cells)


def rules(features, count, seed=0):
    """Of two or three conditions: cuts, bands and their outsides, with any other slots."""
    rng = np.random.default_rng(seed)

    def condition(feature):
        ends = np.sort(rng.integers(feature.intervals + 1, size=2))
        is_inside = rng.random(feature.slot_count) < 0.6
        is_inside[: feature.intervals] = rng.integers(2)
        is_inside[ends[0] * rng.integers(2) : ends[1]] ^= True
        is_mixed = is_inside.any() and not is_inside.all()
        return (feature, np.flatnonzero(is_inside).tolist()) if is_mixed else condition(feature)

    census = np.array([[100.0, 100, 30], [900, 900, 90]])
    sets = (np.sort(rng.choice(len(features), 2 + k % 2, replace=False)) for k in range(count))
    return [
        Term.rule([condition(features[at]) for at in own], rng.normal(0, 0.4), census)
        for own in sets
    ]


def sloped(name, rate, centre, *special):
    plain = term(Feature(name, "number", (), codes(*special)))
    slope = Slope(rate, centre, 1.5)
    return Term.sloped(plain.axes[0], slope, np.array(plain.table.scores), plain.table.census)


def with_rules(features=PLAIN, count=14, **about):
    grid = term(*features[:2]) if features is not PLAIN else term(BRANCH, OPENED)
    return model_of([*map(term, features), grid, *rules(features, count)], **about)


def with_slopes(**about):
    lines = [sloped("rate", 0.1, -1 / 3, -9, 0), term(AMOUNT), sloped("growth", -2.7, 1e-3)]
    banded = Feature("rate", "number", (-1.0, 2.0), codes(-9, 0))
    return model_of([*lines, term(KIND), *rules([banded, AMOUNT, KIND], 3)], **about)


def model_of(terms, **about):
    features, body = Additive.of(-1.3, terms)
    return sr.Model(features, body, awkward.about(features, **about))


def with_grids(features=PLAIN, **about):
    coarse = Feature("amount", "number", (0.05, 0.35), codes(-9))
    banded = Feature("kind", "text", None, (("A", "it's"), ("a", "only here", "--")), True)
    grids = [term(coarse, banded), term(BRANCH, OPENED), term(FLAG, coarse, BRANCH)]
    return model_of([*map(term, features), *grids], **about)


def with_many_labels(count):
    labels = [*awkward.HOSTILE, "é", "e", "\U0001f600", "\uff5e"]
    shop = categories("shop", [*labels, *(f"{'sS'[k % 2]}hop {k // 2}" for k in range(count))])
    item = categories("item", [k / 2 for k in range(-3, count // 2)])
    pairs = [term(shop, item, listed=count), term(AMOUNT, shop, listed=count // 4)]
    return model_of([term(shop), term(item), term(AMOUNT), term(MANY), *pairs])


def regressor(kind, **about):
    return with_grids(link=Link(1.5, 0.25, kind=kind), **REGRESSOR | about)


def trees_with_an_offset():
    return sr.Model(
        PLAIN, awkward.tree_model(PLAIN)._body, awkward.about(PLAIN, offset="base line")
    )


def trees_with_a_pool():
    rare = tuple(f"rare {k}" for k in range(40))
    return awkward.tree_model([AMOUNT, replace(KIND, levels=(*KIND.levels, rare))], sizes=[6] * 8)


def graded_card(features=PLAIN):
    return sr.Scorecard.from_model(with_grids(features)).with_grades(GRADES)


def card_with_shared_reasons():
    texts = {
        "amount": "Size",
        "opened": "Size",
        "flag": "it's <new>",
        ("branch", "2"): "it's <new>",
    }
    return graded_card().with_reasons(texts)


def lenient(features=awkward.LENIENT, **about):
    """As a fit makes them: in either float width, and in any case or padding."""
    ratio, rate, home, city = features
    coarse = replace(ratio, edges=(0.35, 2.1))
    some = replace(home, levels=(("RENT", "b"), ("B",)))
    grids = [term(some, coarse), term(rate, city)]
    return model_of([*map(term, features), *grids], **about)


def with_many_lenient_labels(count=700):
    shop = awkward.lenient("shop", *([f"{('Shop', 'Čafé')[k % 2]} {k}"] for k in range(count)))
    return model_of([term(shop), term(AMOUNT), term(AMOUNT, shop, listed=count // 4)])


BUILDERS = {
    "grids": with_grids,
    "offset": lambda: with_grids(offset="base line"),
    "labels": lambda: with_many_labels(700),
    "trees": trees_with_an_offset,
    "pooled trees": trees_with_a_pool,
    "poisson": lambda: regressor("log", offset="base line"),
    "squared": lambda: regressor("identity"),
    "fraction": lambda: regressor("logit"),
    "floor": lambda: with_grids(
        link=Link(1.5, 2.0, kind="identity", floor=0.0), offset="base line", **REGRESSOR
    ),
    "rules": with_rules,
    "slopes": with_slopes,
    "sloped poisson": lambda: with_slopes(link=Link(1.5, 0.25, kind="log"), **REGRESSOR),
    "lenient rules": lambda: with_rules(awkward.LENIENT),
    "lenient": lenient,
    "lenient labels": with_many_lenient_labels,
    "lenient trees": lambda: awkward.tree_model(awkward.LENIENT),
    "lenient card": lambda: sr.Scorecard.from_model(lenient()).with_grades(GRADES),
    "card": graded_card,
    "card with rules": lambda: sr.Scorecard.from_model(with_rules()).with_grades(GRADES),
    "card with an offset": lambda: sr.Scorecard.from_model(with_rules(offset="base line")),
    "shared reasons": card_with_shared_reasons,
}


@cache
def handmade(name):
    return BUILDERS[name]()


def is_card(model):
    return isinstance(model, sr.Scorecard)


def results(model, rows, **reasons):
    """What Python gives, under the names of the exports' outputs. The main result is first."""
    if is_card(model):
        graded = [model.grade(rows).cast(pl.String)] if model._content.grades else []
        found = [model.points(rows), *graded, *model.reasons(rows, **reasons)]
    else:
        found = [model.predict(rows)] if model._about.regression else []
        found.append(model.predict_score(rows))
    if is_card(model) or (model._about.link and not model._about.regression):
        found.append(model.predict_probability(rows))
    return {column.name: column for column in found}


def assert_same(found, expected, *, exact=False):
    if expected.dtype == pl.Float64 and not exact:
        assert_allclose(np.array(found, float), expected, rtol=1e-12, atol=1e-12)
    else:
        wrong = [(a, b) for a, b in zip(found, expected, strict=True) if a != b]
        assert not wrong, f"{len(wrong)} rows differ in {expected.name}: {wrong[:3]}"


def assert_outputs(found, model, rows, *, without=(), **reasons):
    """`found` has every result, under its name or, beside a feature's, with an underscore."""
    for name, expected in results(model, rows, **reasons).items():
        if not name.startswith(without):
            assert_same(found[f"_{name}" if name in model.features else name], expected)
