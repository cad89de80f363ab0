"""`evaluate`, `report`, `export` and `demo`."""

import json
import re
from pathlib import Path

import duckdb
import polars as pl
import pytest

import stumprank as sr


@pytest.fixture(scope="module")
def card(model):
    return sr.Scorecard.from_model(model, bad="defaulted")


def figures(result):
    assert result.status == 0, result.err
    return {row["metric"]: row for row in json.loads(result.out)}


def test_evaluate_gives_the_librarys_intervals(stumprank, loans, model):
    found = figures(stumprank("evaluate model.json loans.csv --label label --top 0.1 --json"))
    for metric, top in {"auc": 1.0, "local_auc": 0.1}.items():
        scores = model.predict_score(loans)
        expected = sr.metrics.auc_interval(loans["label"], scores, top=top, positive="defaulted")
        assert {name: found[metric][name] for name in expected._fields} == expected._asdict()
    text = stumprank("evaluate model.json loans.csv --label label --by region").out.decode()
    assert text.split()[:4] == ["region", "score", "metric", "value"]
    assert len(text.splitlines()) == 1 + 4 * 3


def test_evaluate_takes_columns_of_scores(stumprank, loans):
    line = "evaluate loans.csv --score debt_to_income --label label --positive repaid --json"
    expected = sr.metrics.auc(loans["label"], loans["debt_to_income"], positive="repaid")
    assert figures(stumprank(line))["auc"]["value"] == expected


def test_a_cards_points_run_the_other_way(stumprank, loans, card):
    card.save("card.json")
    expected = sr.metrics.auc(loans["label"], card.points(loans), positive="repaid")
    found = figures(stumprank("evaluate card.json loans.csv --label label --json"))
    assert found["auc"]["value"] == pytest.approx(expected)
    assert expected > 0.7


def test_report_shows_the_models_own_auc(stumprank, folder, loans, model, card):
    card.save("card.json")
    result = stumprank(
        "report model.json loans.csv --label label --reference loans.csv --challenger card.json "
        "--by region --out report.html"
    )
    assert result.status == 0, result.err
    page = (folder / "report.html").read_text(encoding="utf-8")
    auc = sr.metrics.auc(loans["label"], model.predict_score(loans), positive="defaulted")
    assert f"{auc:.3f}" in page or f"{auc:.4f}" in page
    assert "challenger" in page.lower()


def test_exported_sql_scores_as_the_model(stumprank, loans, model):
    sql = stumprank("export model.json --to sql").out.decode()
    found = duckdb.from_arrow(loans.to_arrow()).select(sql).fetchall()
    assert [row[0] for row in found] == pytest.approx(model.predict_score(loans).to_list())


def test_a_cards_query_has_its_reasons(stumprank, loans, card):
    card.save("card.json")
    sql = stumprank("export card.json --to sql --table book --keep id --reasons 1").out.decode()
    found = duckdb.connect().register("book", loans.to_arrow()).sql(sql).pl().sort("id")
    assert found.rows() == list(
        zip(loans["id"], card.points(loans), *card.reasons(loans, 1), strict=True)
    )


def test_export_passes_on_the_options_of_each_format(stumprank, card):
    card.save("card.json")
    check = stumprank("export card.json --to sql --dialect mysql --check --reasons 2").out.decode()
    assert check == card.to_sql("mysql", check=True, reasons=2) + "\n"
    stumprank("export card.json --out card.sas --baseline max")
    assert Path("card.sas").read_text(encoding="utf-8") == card.to_sas(baseline="max") + "\n"
    assert "no effect" in stumprank("export card.json --to sas --cutoff 550").err
    assert b"reason_2" not in stumprank("export card.json --to pmml --reasons 1").out
    cases = card.test_cases()
    written = stumprank("export card.json --to cases").out
    assert pl.read_csv(written, schema=cases.schema).equals(cases)


def test_exported_files_are_the_librarys(stumprank, folder, model, card):
    model.to_onnx("expected.onnx")
    stumprank("export model.json --out model.onnx")
    assert (folder / "model.onnx").read_bytes() == (folder / "expected.onnx").read_bytes()
    model.to_xgboost_json("dump.json", format="dump")
    assert (
        stumprank("export model.json --to xgboost-dump").out == (folder / "dump.json").read_bytes()
    )
    table = stumprank("export model.json --to table").table
    assert table["score"].cast(pl.Float64).equals(model.table()["score"])
    card.save("card.json")
    assert stumprank("export card.json --to excel").out.startswith(b"PK")


def test_demo_prints_its_figures_and_writes_a_report(stumprank, folder):
    result = stumprank("demo --rows 8000")
    lines = result.out.decode().splitlines()
    assert 0.7 < next(float(line.split()[1]) for line in lines if line.startswith("  AUC")) < 0.85
    assert any("local AUC" in line for line in lines)
    assert any("credit_utilization" in line for line in lines)
    rule = re.search(r"term_months >= 4\d and home_ownership is rent +(-\d+)", "\n".join(lines))
    # Treble odds are 32 points.
    assert -48 < int(rule[1]) < -16
    assert "<svg" in (folder / "stumprank-demo.html").read_text(encoding="utf-8")
    assert result.err == ""
