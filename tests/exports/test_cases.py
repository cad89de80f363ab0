"""The test cases reach everything, and the check query notices every change to the SQL."""

import datetime as dt
import math
import re

import duckdb
import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._exports.sql import writer
from stumprank._spec.terms import Term
from tests.support import awkward, engines, subjects
from tests.support.subjects import categories, handmade, term

TOKEN = re.compile(
    r"""(?P<name>"[^"]*"|'?\bv\d+'?|\[1\]|'\^[^']*', '', 'g')"""
    r"|DATE '(?P<day>[^']*)'|'(?P<text>[^']*)'"
    r"|(?P<relation><>|>=|<|(?<!:)=|IS NULL|IS NOT NULL|NOT IN|\bIN\b|ISNAN)"
    r"|(?P<number>-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)"
)
OTHER_RELATIONS = {
    "<": ["<=", ">"],
    ">=": [">", "<"],
    "=": ["<>"],
    "<>": ["="],
    "IN": ["NOT IN"],
    "NOT IN": ["IN"],
    "IS NULL": ["IS NOT NULL"],
    "IS NOT NULL": ["IS NULL"],
    "ISNAN": ["ISINF"],
}


def mutants(sql):
    """The SQL with one edge, label, comparison or value changed, by as little as can matter."""
    for found in TOKEN.finditer(sql):
        kind, token = found.lastgroup, found[found.lastgroup]
        if kind == "number":
            is_edge = re.search(r"[<=] $", sql[: found.start()]) and float(token)
            old, ends = float(token), (-1e3, 1e3)
            moved = [math.nextafter(old, end) if is_edge else old + end / 1e12 for end in ends]
            changed = [f"{number:.17e}" for number in moved]
        elif kind == "day":
            changed = [str(dt.date.fromisoformat(token) + dt.timedelta(days)) for days in (-1, 1)]
        else:
            changed = {"name": [], "text": [f"{token}x"]}.get(kind, OTHER_RELATIONS.get(token))
        yield from (sql[: found.start(kind)] + new + sql[found.end(kind) :] for new in changed)


def small_grid():
    x, day = Feature("x", "number", (0.0, 0.35), awkward.codes(-9)), Feature("day", "date", (5.0,))
    home = Feature("home", "text", None, (("own", "rent"), ("boat",)), categorical=True)
    grid = term(Feature("x", "number", (2.5,)), categories("home", ["own"]))
    return subjects.model_of([term(x), term(day), term(home), grid], offset="base")


def small_rules():
    x, day = Feature("x", "number", (0.5, 2.0), awkward.codes(1)), Feature("day", "date", (5.0,))
    home, census = categories("home", ["own", "rent", "boat"]), np.ones((2, 2))
    rules = [
        Term.rule([(x, [1]), (home, [1, 2, 4])], 0.3, census),
        Term.rule([(x, [0, 2, 3, 4]), (day, [1]), (home, [0, 1, 3])], -0.7, census),
    ]
    flat = [term(axis).with_scores(np.zeros(axis.slot_count)) for axis in (x, day, home)]
    return subjects.model_of([*flat, subjects.sloped("rate", 0.1, 3.3, -9), *rules])


def small_trees():
    loans = sr.datasets.make_loans(600)
    settings = {"base": "tree", "max_leaves": 4, "n_rounds": 2, "early_stopping": False}
    return sr.BoostingClassifier(special=[-7, -9], **settings).fit(loans, "label").model_


@pytest.mark.parametrize("build", [small_grid, small_rules, small_trees])
def test_any_one_change_to_the_sql_makes_the_check_return_a_row(build):
    model = build()
    sql, check = model.to_sql(), model.to_sql(check=True)
    assert check.count(sql) == 1
    with duckdb.connect(
        config={"threads": 1, "disabled_optimizers": "common_subexpressions"}
    ) as db:
        assert not db.execute(check).fetchall()
        changed = list(mutants(sql))
        unnoticed = [
            each for each in changed if not db.execute(check.replace(sql, each)).fetchall()
        ]
    assert len(changed) > 50
    assert not [[line for line in each.split("\n") if line not in sql] for each in unnoticed]


@pytest.mark.parametrize("name", ["grids", "labels", "card", "rules", "slopes"])
def test_the_cases_reach_every_bin_and_cell(name):
    model = handmade(name)
    cases = model.test_cases()
    columns = {column.name: column for column in model._spec.read(cases)}
    for each in model._spec.terms:
        reached = set(each.locate(columns, 1).tolist())
        assert reached == set(range(len(each.table.scores))), each.name


def test_the_cases_reach_every_leaf():
    model = small_trees()
    cases = model.test_cases()
    for tree in model._body.trees:
        alone = sr.Model(model._features, type(model._body)(0.0, (tree,)), model._about)
        assert set(alone.predict_score(cases)) == set(tree.values)


def test_the_cases_have_the_types_of_training_and_step_aside_from_its_names():
    model = awkward.additive_model()
    cases = model.test_cases()
    assert cases.schema == {**awkward.edge_rows(awkward.EVERY).schema, "_score": pl.Float64}
    assert np.array_equal(cases.get_columns()[-1], model.predict_score(cases))
    assert handmade("poisson").test_cases().columns[-3:] == ["base line", "score", "prediction"]
    graded = handmade("card").test_cases()
    assert graded["grade"].to_list() == handmade("card").grade(graded).to_list()
    floors = handmade("card")._content.grade_floors
    assert {*floors, *(floor - 1 for floor in floors)} <= set(graded["points"])


@pytest.mark.parametrize("dialect", engines.RUNNABLE)
@pytest.mark.parametrize("plain", [True, False])
def test_the_check_passes_in_each_engine_and_fails_on_another_model(dialect, plain, monkeypatch):
    monkeypatch.setattr(writer, "PLAIN_ENTRIES", 10**9 if plain else 0)
    model, other = awkward.additive_model(), awkward.additive_model(seed=1)
    check, nothing = model.to_sql(dialect, check=True), pl.DataFrame({"x": [1]})
    assert engines.run_query(dialect, check, nothing) == []
    wrong = check.replace(model.to_sql(dialect), other.to_sql(dialect))
    counted = f"SELECT 0, COUNT(*) FROM ({wrong}) AS wrong"
    assert engines.run_query(dialect, counted, nothing) == [(model.test_cases().height,)]


@pytest.mark.parametrize("dialect", engines.RUNNABLE)
def test_the_check_passes_with_slopes_and_with_rules_of_every_type(dialect):
    for model in (handmade("sloped poisson"), subjects.with_rules(awkward.EVERY, 40)):
        check = model.to_sql(dialect, check=True)
        assert engines.run_query(dialect, check, pl.DataFrame({"x": [1]})) == []


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_a_cards_check_compares_its_grades_and_reasons(dialect):
    check = handmade("shared reasons").to_sql(dialect, check=True, reasons=5)
    nothing = pl.DataFrame({"x": [1]})
    assert engines.run_query(dialect, check, nothing) == []
    for text in ("ELSE 'Size'", "THEN 'D'"):
        wrong = f"SELECT 0, COUNT(*) > 0 FROM ({check.replace(text, text[:5] + 'NULL')})"
        assert engines.run_query(dialect, wrong, nothing) == [(1,)]


def test_a_graded_card_with_an_offset_is_tried_on_each_side_of_a_limit():
    loans = sr.datasets.make_loans(3000).drop("application_date")
    loans = loans.with_columns(prior=pl.col("debt_to_income").fill_null(0) / 2)
    card = sr.fit_scorecard(loans, "label", bad=1, offset="prior").with_grades({"A": 0.1, "B": 1})
    points = card.test_cases().group_by("grade").agg(low=pl.min("points"), high=pl.max("points"))
    better, worse = points.sort("grade").iter_rows(named=True)
    assert better["low"] == worse["high"] + 1
