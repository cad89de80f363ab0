"""Grids, many labels, offsets, links and grades come out the same in every export."""

import sqlite3
from contextlib import closing
from itertools import product

import numpy as np
import polars as pl
import pytest
import sqlglot

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._exports.sql import writer
from tests.support import awkward, engines, subjects
from tests.support.subjects import assert_outputs, assert_same, handmade, results

every = pytest.mark.parametrize("name", subjects.BUILDERS)


def main_result(model, rows):
    return next(iter(results(model, rows).values()))


@every
def test_the_expression_onnx_and_a_reloaded_file_agree(name, tmp_path):
    model = handmade(name)
    rows = model.test_cases().select(model.features)
    expected = main_result(model, rows)
    found = rows.lazy().select(model.to_expr()).collect(engine="streaming")
    assert_same(
        found[expected.name], expected, exact=name in ("grids", "offset", "labels", "rules")
    )
    model.to_onnx(tmp_path / "m.onnx")
    assert_outputs(engines.run_onnx(tmp_path / "m.onnx", rows), model, rows, without="reason")
    model.save(tmp_path / "m.json")
    reloaded = (sr.Scorecard.load if subjects.is_card(model) else sr.load)(tmp_path / "m.json")
    assert reloaded.test_cases().equals(model.test_cases())


@pytest.mark.parametrize("dialect", engines.RUNNABLE)
@pytest.mark.parametrize(
    ("name", "plain"),
    [
        *product(("rules", "lenient rules", "slopes"), (True, False)),
        *((name, True) for name in ("offset", "trees", "poisson", "fraction", "floor")),
        *(
            (name, False)
            for name in ("offset", "trees", "pooled trees", "labels", "lenient labels")
        ),
    ],
)
def test_sql_agrees_in_its_plain_and_compact_forms(name, plain, dialect, monkeypatch):
    monkeypatch.setattr(writer, "PLAIN_ENTRIES", 10**9 if plain else 0)
    model = handmade(name)
    # The compact form's own names must not hide a table's.
    rows = model.test_cases().select(model.features).with_columns(r=1, v0=2)
    expected = main_result(model, rows)
    found = engines.run_sql(dialect, model.to_sql(dialect), rows)
    assert_same(found, expected, exact=expected.name == "score")


@pytest.mark.parametrize("dialect", engines.RUNNABLE)
@pytest.mark.parametrize(
    ("name", "baseline"), [("card", "mean"), ("card with rules", "max"), ("shared reasons", "max")]
)
def test_a_cards_query_has_its_grade_and_reasons(name, baseline, dialect):
    card = handmade(name)
    rows = card.test_cases().select(card.features)
    query = card.to_sql(dialect, table="applicants", keep=engines.ROW, reasons=3, baseline=baseline)
    columns = zip(*engines.run_query(dialect, query, rows), strict=True)
    found = dict(zip(["points", "grade", "reason_1", "reason_2", "reason_3"], columns, strict=True))
    assert_outputs(found, card, rows, without="probability", n=3, baseline=baseline)
    firsts = filter(None, found["reason_1"])
    assert any(sum(name in text for name in card.features) > 1 for text in firsts)


def test_the_printed_grid_gives_the_scores_on_and_beside_its_edges():
    a, b = subjects.AMOUNT, subjects.MANY
    grid = subjects.term(
        subjects.Feature(a.name, "number", (0.1, 7.0)), subjects.Feature(b.name, "number", (0.3,))
    )
    flat = [subjects.term(axis).with_scores(np.zeros(axis.slot_count)) for axis in (a, b)]
    model = subjects.model_of([*flat, grid])
    cases, printed = model.test_cases().fill_nan(None), model.interaction_table(a.name, b.name)
    for x, y, score in cases.iter_rows():
        row = 3 if x is None else (x >= 0.1) + (x >= 7)
        assert score == -1.3 + printed[row, 3 if y is None else 1 + (y >= 0.3)]


def test_many_labels_are_a_lookup(tmp_path):
    import onnx

    few, many = subjects.with_many_labels(700), subjects.with_many_labels(2100)
    nodes = []
    for model in (few, many):
        model.to_onnx(tmp_path / "m.onnx")
        nodes.append(len(onnx.load(tmp_path / "m.onnx").graph.node))
    assert nodes[0] == nodes[1]
    for dialect in ("postgres", "spark", "bigquery", "trino"):
        assert few.to_sql(dialect).count("WHEN") == many.to_sql(dialect).count("WHEN") < 60


@pytest.mark.parametrize("dialect", ["spark", "trino"])
def test_many_rules_are_a_loop(dialect):
    few, many = (subjects.with_rules(count=count).to_sql(dialect) for count in (200, 600))
    assert few.count("WHEN") == many.count("WHEN")
    assert sqlglot.parse_one(many, dialect).find(sqlglot.exp.Reduce)


def test_trees_list_a_large_group_once():
    assert handmade("pooled trees").to_sql().count("'rare 7'") == 1


@pytest.mark.parametrize("name", ["offset", "floor"])
def test_a_missing_offset_gives_no_score(name):
    model = handmade(name)
    rows = model.test_cases().head(2).with_columns(pl.Series("base line", [None, float("nan")]))
    assert rows.select(model.to_expr()).to_series().to_list() == [None, None]
    assert np.isnan(np.array(engines.run_sql("duckdb", model.to_sql(), rows), float)).all()


@pytest.mark.parametrize("dialect", ["mysql", "tsql", "oracle", "snowflake", "trino"])
def test_other_dialects_parse_as_whole_queries(dialect):
    features = [*subjects.PLAIN[:-1], subjects.categories("kind", ["it's", "a\\\nb", "&c", "日本"])]
    card = subjects.graded_card(features).with_reasons({"amount": "Size", "opened": "Size"})
    query = sqlglot.parse_one(card.to_sql(dialect, table="a.b", keep="id", reasons=2), dialect)
    assert query.named_selects == ["id", "points", "grade", "reason_1", "reason_2"]
    assert {column.name for column in query.find_all(sqlglot.exp.Column)} >= set(card.features)


def test_sqlite_does_not_list_every_decimal_before_the_first_row():
    """It searches that list for each new one, so the time to prepare would grow with its square."""
    edges = tuple(at + 0.5 for at in range(250))
    model = awkward.additive_model([Feature(name, "number", edges) for name in "xyz"])
    query = f"EXPLAIN SELECT {model.to_sql('sqlite')} FROM (SELECT 1 AS x, 2 AS y, 3 AS z)"
    with closing(sqlite3.connect(":memory:")) as connection:
        steps = connection.execute(query).fetchall()
    # The first step jumps to the list, which ends the program.
    assert len(steps) - steps[0][3] < 50


def test_oracle_has_no_line_that_sql_plus_would_drop_or_act_on():
    labels = [*(f"employer, '{k}' || x" for k in range(1200)), "é" * 1900, "&" * 900, "a\n\n/\nb"]
    feature = Feature("employer", "text", None, (tuple(labels[::2]), tuple(labels[1::2])), True)
    model = awkward.additive_model([feature])
    sql = model.to_sql("oracle")
    for text in (sql, model.to_sql("oracle", check=True)):
        assert all(1 < len(line.encode()) < 2499 or line == ")" for line in text.split("\n"))
        assert "&" not in text
    rows = pl.DataFrame({"employer": [*labels, "other", None]})
    in_postgres = sql.replace("TO_BINARY_DOUBLE", "FLOAT8").replace("VARCHAR2", "VARCHAR")
    found = engines.run_sql("postgres", in_postgres, rows)
    assert_same(found, model.predict_score(rows), exact=True)


def test_snowflakes_lists_have_members_of_one_type():
    lists = sqlglot.parse_one(handmade("grids").to_sql("snowflake"), "snowflake").find_all(
        sqlglot.exp.In
    )
    kinds = [{type(member) for member in each.expressions} for each in lists]
    assert {sqlglot.exp.Cast} in kinds
    assert all(len(own) == 1 for own in kinds)


def test_athena_is_trino_with_a_shorter_limit():
    model = subjects.with_many_labels(2100)
    with pytest.raises(sr.InputError, match="bytes, and athena takes at most 262,144"):
        model.to_sql("athena")
    assert model.to_sql("athena", max_length=10**6) == model.to_sql("trino")
