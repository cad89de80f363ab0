"""Rules and slopes score what their printed rows say, in every scorer."""

import json
import math
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.terms import Term
from tests.support import awkward, subjects
from tests.support.awkward import codes

AGE = Feature("age", "number", (18.0, 25.0, 40.0, 60.0), codes(-1, 999))
TERM = Feature("term_months", "number", (24.0, 48.0))
USE = subjects.categories("use", ["boat", "car", "home", "other"])
CENSUS = np.array([[100.0, 100, 30], [900, 900, 90]])


def rule(value, *conditions):
    return Term.rule(conditions, value, CENSUS)


def blank(feature):
    return subjects.term(feature).with_scores(np.zeros(feature.slot_count)).simplified(None)


@pytest.fixture(scope="module")
def small():
    rules = [
        rule(0.5, (AGE, [0, 1]), (TERM, [2])),
        rule(-0.25, (AGE, [3, 4, 6, 7]), (TERM, [0, 1])),
        rule(2.0, (AGE, [2]), (TERM, [1, 2]), (USE, [0, 1, 3, 4])),
    ]
    return subjects.model_of([subjects.term(AGE), blank(TERM), blank(USE), *rules])


@pytest.mark.parametrize(
    ("feature", "inside", "words"),
    [
        (AGE, [0, 1], "age < 25"),
        (AGE, [2], "25 <= age < 40"),
        (AGE, [3, 4, 6, 7], "(age >= 40 or code 999 or missing)"),
        (AGE, [0, 4, 5, 6], "(age < 18 or age >= 60 or code -1, 999)"),
        (AGE, [5], "age is code -1"),
        (AGE, [0, 1, 2, 3, 4], "age not in {-1, 999, (missing)}"),
        (AGE, [0, 1, 2, 3, 4, 5, 6], "age is not missing"),
        (AGE, [7], "age is missing"),
        (USE, [2], "use is car"),
        (USE, [1, 3, 5], "(use in {boat, home} or missing)"),
        (USE, [0, 1, 3, 4], "use not in {car, (missing)}"),
        (USE, [0, 1, 3, 4, 5], "use not in {car}"),
        (subjects.FLAG, [0], "flag is false"),
        (subjects.OPENED, [3], "opened >= 2022-01-09"),
    ],
)
def test_a_rule_is_a_sentence(feature, inside, words):
    assert rule(1.0, (feature, inside), (TERM, [2])).sentence == f"{words} and term_months >= 48"


def test_a_rule_keeps_only_the_bins_that_it_needs(small):
    age, term, use = small._body.rules[2].axes
    assert (age.edges, term.edges, use.levels) == ((25.0, 40.0), (24.0,), (("car",),))


def test_rules_score_as_they_read(small):
    rows = awkward.edge_rows([AGE, TERM, USE], 3000).fill_nan(None)
    age, term, use = pl.col("age"), pl.col("term_months"), pl.col("use")
    young = (age < 25) & (age != -1) & (term >= 48)
    old = ((age >= 40) | age.is_null()) & (term < 48)
    between = (age >= 25) & (age < 40) & (term >= 24) & (use != "car")
    pair, triple = rows.select(
        pair=0.5 * young.fill_null(False) - 0.25 * old.fill_null(False),
        triple=2.0 * between.fill_null(False),
    )
    parts = small.contributions(rows)
    assert parts["age × term_months"].equals(pair)
    assert pair.n_unique() == 3
    assert parts["age × term_months × use"].equals(triple)
    assert triple.n_unique() == 2
    assert_allclose(parts.sum_horizontal(), small.predict_score(rows), atol=1e-14)


def test_a_rule_is_one_line_and_its_features_need_none(small):
    table = small.table()
    assert table["kind"].to_list()[AGE.slot_count :] == ["rule"] * 3
    assert table.row(-1)[2:] == (small._body.rules[2].sentence, None, None, 100, 2.0)
    assert small.lines == table.height == AGE.slot_count + 3
    assert small.features == ["age", "term_months", "use"]


def test_the_rules_on_one_set_of_features_are_one_interaction(small):
    assert small.interactions == [("age", "term_months"), ("age", "term_months", "use")]
    sizes = dict(small.importances().rows())
    assert sizes["age × term_months"] == pytest.approx(2 * 0.1 * 0.9 * 0.75)
    grid = small.interaction_table("term_months", "age")
    assert grid["term_months"].to_list() == ["(-inf, 48)", "[48, inf)", "(missing)"]
    assert grid["(-inf, 25)"].to_list() == [0, 0.5, 0]
    assert grid["[40, inf)"].to_list() == [-0.25, 0, 0]


@pytest.mark.parametrize("features", [awkward.EVERY, awkward.LENIENT], ids=["plain", "lenient"])
def test_every_scorer_adds_hundreds_of_rules_in_their_order(features):
    model = subjects.with_rules(features, 300)
    rows = awkward.edge_rows(features, 1100)
    columns = {column.name: column for column in model._spec.read(rows)}
    expected = np.full(rows.height, -1.3)
    for term in model._spec.terms:
        expected += term.values(columns, 1)
    assert model.predict_score(rows).to_list() == expected.tolist()
    for at in range(0, rows.height, 40):
        assert model.predict_score(rows[at])[0] == expected[at]
        assert model.decide(rows.row(at, named=True))["score"] == expected[at]


def test_a_slope_goes_on_and_leaves_codes_and_gaps_their_own_scores():
    model = subjects.model_of([subjects.sloped("rate", 0.25, 4.0, -9), subjects.term(TERM)])
    table = model.table()
    assert table.row(0)[:3] == ("rate", "slope", "0.25 * (rate - 4)")
    assert table.select("slope", "centre").rows()[:2] == [(0.25, 4.0), (None, None)]
    start, code, gap, short = table["score"][:4]
    rows = pl.DataFrame({"rate": [4, -1e6, 9, -9, None, math.nan], "term_months": 0}, strict=False)
    parts = [start, start - 250_001, start + 1.25, code, gap, gap]
    expected = [-1.3 + part + short for part in parts]
    assert model.contributions(rows)["rate"].to_list() == parts
    assert model.predict_score(rows).to_list() == expected
    assert [model.predict_score(rows[at])[0] for at in range(6)] == expected
    assert [model.decide(row)["score"] for row in rows.to_dicts()] == expected
    for kind in (pl.Int32, pl.Float32):
        assert model.predict_score(rows.head(5).cast(kind)).to_list() == expected[:5]


@pytest.mark.parametrize("count", [1, 2])
def test_a_slope_refuses_an_infinite_value(count):
    model = subjects.model_of([subjects.sloped("rate", 0.25, 4.0)])
    rows = pl.DataFrame({"rate": [-math.inf] * count})
    for method in (model.predict_score, model.contributions):
        with pytest.raises(sr.InputError, match="'rate' has an infinite value"):
            method(rows)
    with pytest.raises(sr.InputError, match="'rate' has a slope, so it must be finite"):
        model.decide({"rate": math.inf})


@pytest.mark.parametrize("build", [subjects.with_rules, subjects.with_slopes])
def test_they_are_saved_in_the_fourth_format(build, tmp_path):
    model = build()
    model.save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text("utf-8"))["version"] == 4
    assert sr.load(tmp_path / "m.json") == pickle.loads(pickle.dumps(model)) == model


def test_no_rule_stores_a_rare_label_or_singles_out_a_few_rows(tmp_path):
    rng = np.random.default_rng(0)
    (x, z), shop = rng.random((2, 6000)), rng.integers(8, size=6000)
    is_inside, is_rare = (x > 0.6) & (z < 0.5) & (shop < 3), np.arange(6000) < 150
    shops = np.where(is_rare, [f"rare {row // 15}" for row in range(6000)], shop.astype(str))
    y = (rng.logistic(size=6000) < 4 * is_inside - 2) | (is_rare & (x > 0.6))
    frame = pl.DataFrame({"x": x, "z": z, "shop": shops})
    model = sr.AdditiveClassifier(interactions="auto", min_label_rows=20).fit(frame, y).model_
    rules = model.table().filter(kind="rule")
    assert rules["bin"].str.contains("shop").any()
    assert rules["count"].min() >= 20
    model.save(tmp_path / "m.json")
    assert "rare " not in (tmp_path / "m.json").read_text("utf-8")
