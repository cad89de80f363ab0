"""An export that cannot be right says so."""

import sqlite3
import sys

import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._exports.forest import thresholds
from stumprank._exports.sql.engines import DIALECTS
from tests.support import engines
from tests.support.awkward import FINE, PLAIN, additive_model, codes, tree_model
from tests.support.subjects import categories


def numbers(*names):
    return [Feature(name, "number", (1.0,)) for name in names]


@pytest.mark.parametrize(
    ("feature", "cause"),
    [
        (Feature("day", "number", (20240103.0, 20240104.0)), "20240103.0 and 20240104.0 apart"),
        (Feature("day", "number", (1e8,), codes(99_999_999)), "99999999.0 and 100000000.0 apart"),
        (Feature("day", "number", (1e300,)), "hold 1e"),
    ],
)
def test_xgboost_refuses_what_float32_loses(feature, cause, tmp_path):
    path = tmp_path / "m.json"
    path.write_text("earlier", encoding="utf-8")
    with pytest.raises(sr.InputError, match=f"float32.*{cause}.*'day'"):
        additive_model([feature]).to_xgboost_json(path)
    assert path.read_text(encoding="utf-8") == "earlier"


def test_xgboost_warns_where_float32_skips_whole_numbers(tmp_path):
    with pytest.warns(UserWarning, match="'day' to float32, in steps of up to 2 "):
        additive_model([Feature("day", "number", (20240102.0,))]).to_xgboost_json(tmp_path / "m")


def test_xgboost_refuses_to_copy_subtrees_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "MAX_NODES", 100)
    with pytest.raises(sr.InputError, match="limit of 100 nodes"):
        tree_model(PLAIN).to_xgboost_json(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("features", "dialect", "cause"),
    [
        (PLAIN, "db2", "must be one of 'duckdb'"),
        (numbers("age", "Age"), "duckdb", "'age' and 'Age' for one"),
        (numbers("x" * 63 + "a", "x" * 63 + "b"), "postgres", "for one"),
        (numbers(""), "sqlite", "cannot name"),
        (numbers("${x}"), "spark", "variable"),
        (numbers("a.b"), "bigquery", "as a path"),
        (FINE, "bigquery", "duration values of column 'waited'"),
        ([Feature("t", "text", None, (("a\0b",),), categorical=True)], "duckdb", "NUL"),
        (numbers("x" * 65), "mysql", "longer than 64"),
        (numbers("a", "a "), "tsql", "for one"),
        (numbers('say "a"'), "oracle", "double quote"),
        (numbers("$(x)"), "tsql", "sqlcmd"),
        ([categories("t", ["x" * 4000])], "tsql", "column 't' at 4,000"),
        (numbers("P&L"), "oracle", "'P&L', which has an ampersand"),
        ([categories("t", ["é" * 2001])], "oracle", "longer than oracle's 4,000 bytes"),
        (PLAIN, "oracle", "empty text for NULL"),
        (FINE, "mysql", "duration values of column 'waited'"),
    ],
)
def test_sql_refuses_what_the_engine_would_misread(features, dialect, cause):
    with pytest.raises(sr.InputError, match=cause):
        additive_model(features).to_sql(dialect)


def test_sqlcmd_is_given_no_variable_and_no_end_of_a_batch():
    sql = additive_model([categories("t", ["$(x)", "a\nGO\nb"])]).to_sql("tsql")
    assert "N'$' + N'(x)|'" in sql
    assert "N'a' + NCHAR(10) + N'GO' + NCHAR(10) + N'b|'" in sql


def test_opensearch_refuses_a_model_too_large_for_a_request(tmp_path, monkeypatch):
    monkeypatch.setattr("stumprank._exports.forest.rescoring._REQUEST_BYTES", 1000)
    with pytest.raises(sr.InputError, match="takes 1,000 in a request"):
        tree_model(PLAIN[:2]).to_opensearch(tmp_path / "m.json")


def test_spark_is_given_no_variable_to_replace():
    assert "${" not in additive_model(PLAIN).to_sql("spark")


def test_sqlite_does_not_take_an_absent_column_for_text():
    sql = additive_model(numbers("age")).to_sql("sqlite")
    with pytest.raises(sqlite3.OperationalError, match="no such column: age"):
        engines.run_sql("sqlite", sql, pl.DataFrame({"years": [1]}))


def test_sqlite_takes_the_blanks_of_an_imported_csv_as_missing():
    model = additive_model(numbers("age"))
    found = engines.run_sql("sqlite", model.to_sql("sqlite"), pl.DataFrame({"age": ["", "0", "2"]}))
    assert found == model.predict_score(pl.DataFrame({"age": [None, 0, 2]})).to_list()


def test_other_kinds_of_model_name_the_method():
    frame = sr.datasets.make_twonorm(60)
    model = sr.SVMRanker(kernel="rbf").fit(frame, "label").model_
    with pytest.raises(sr.InputError, match=r"to_sql\(\) is not available"):
        model.to_sql()


@pytest.mark.parametrize(
    ("package", "module", "export"),
    [
        (
            "sqlglot",
            "sql.dialect sql.engines sql.writer sql.queries",
            lambda card, path: card.to_sql(),
        ),
        ("onnx", "onnx_graph", sr.Scorecard.to_onnx),
        ("xlsxwriter", "workbook", sr.Scorecard.to_excel),
    ],
)
def test_a_missing_package_names_its_extra(package, module, export, tmp_path, monkeypatch):
    card = sr.Scorecard.from_model(additive_model(PLAIN))
    monkeypatch.setitem(sys.modules, package, None)
    for name in module.split():
        monkeypatch.delitem(sys.modules, f"stumprank._exports.{name}", raising=False)
        monkeypatch.delattr(f"stumprank._exports.{name}", raising=False)
    with pytest.raises(ImportError, match=rf"needs {package}.*stumprank\[export\]"):
        export(card, tmp_path / "out")


def test_sql_beyond_an_engines_limit_names_the_setting_to_lower(monkeypatch):
    monkeypatch.setattr(DIALECTS["bigquery"], "most_length", 1000)
    assert len(tree_model(PLAIN).to_sql("bigquery", max_length=10**6)) > 1000
    with pytest.raises(
        sr.InputError, match=r"bigquery takes at most 1,000; .* n_rounds or max_leaves"
    ):
        tree_model(PLAIN).to_sql("bigquery")
    with pytest.raises(sr.InputError, match=r"at most 1,000; load test_cases\(\) as a table"):
        tree_model(PLAIN).to_sql("bigquery", check=True)
    monkeypatch.setattr(DIALECTS["tsql"], "most_operands", 200)
    assert additive_model(PLAIN[:1]).to_sql("tsql")
    with pytest.raises(sr.InputError, match="at most 200 names and constants"):
        tree_model(PLAIN).to_sql("tsql")
    monkeypatch.setattr(DIALECTS["tsql"], "deepest_case", 1)
    with pytest.raises(sr.InputError, match=r"nests at most 1 CASEs.*max_bins"):
        additive_model(PLAIN).to_sql("tsql")
