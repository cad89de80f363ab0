import json

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._base import limits

FIT = "fit panel.csv --label status --period age --censored open --linear unemployment --out h.json"


@pytest.fixture
def panel(folder):
    rows = sr.datasets.make_loan_panel(500)
    rows.write_csv("panel.csv")
    return rows


def test_from_a_panel_to_curves_losses_and_a_report(stumprank, panel, monkeypatch):
    fitted = stumprank(f"{FIT} --drop balance")
    assert "Left out 'month'" in fitted.out.decode(), fitted.err
    model = sr.load("h.json")
    assert model.models_["default"].table().filter(kind="slope")["slope"].item() > 0

    (book := panel.filter(status="open")[::20]).drop("unemployment").write_csv("book.csv")
    path = pl.DataFrame({"unemployment": np.linspace(5, 12, 14), "lgd": np.linspace(0.3, 0.5, 14)})
    path.write_csv("path.csv")
    path.drop("lgd").write_csv("economy.csv")
    curve = model.predict_curve(book, 14, scenario=path.drop("lgd"))
    loss = sr.expected_loss(
        curve, cause="default", exposure=book["balance"], lgd=path["lgd"], rate=0.05
    )
    monkeypatch.setattr(limits, "LINE_BYTES", 2**13)  # Several batches.
    line = "curve h.json book.csv --horizon 14 --keep loan"
    found = stumprank(f"{line} --scenario economy.csv").table
    np.testing.assert_allclose(found.drop("loan").cast(pl.Float64), curve)
    amounts = "--cause default --exposure balance --lgd lgd --rate 0.05"
    found = stumprank(f"{line} --scenario path.csv {amounts}").table
    np.testing.assert_allclose(found.drop("loan").cast(pl.Float64), loss)
    assert found["loan"].cast(pl.Int64).equals(book["loan"])
    assert "too short" in stumprank("curve h.json book.csv --horizon 15 --scenario economy.csv").err

    report = stumprank("report h.json panel.csv --label status --out page.html --json")
    assert "Incidence of default by vintage" in [each["check"] for each in json.loads(report.out)]
    scores = stumprank("score h.json panel.csv --cause payoff").scores
    assert scores == model.models_["payoff"].predict_score(panel).to_list()
    assert "kind" in stumprank("export h.json --to table --cause default").table.columns
    for command in ("score h.json panel.csv", "export h.json --to sql"):
        assert "holds a hazard model" in stumprank(command).err
    assert "no hazard model" in stumprank("curve model.json book.csv --horizon 2").err


def test_a_row_for_each_loan(stumprank, panel):
    loans = panel.group_by("loan", maintain_order=True).agg(
        pl.col("credit_score", "age").last(),
        entry=pl.col("age").first() - 1,
        end=pl.col("status").last().replace("open", None),
    )
    loans.write_csv("ends.csv")
    line = "fit ends.csv --label end --duration age --entry entry --out h.json"
    assert "--censored" in stumprank(line).err
    fitted = stumprank(f"{line} --censored null --memory-limit 1MB --json")
    assert json.loads(fitted.out)["training"]["rows"] == panel.height
    found = stumprank("curve h.json ends.csv --horizon 3")
    assert "'age' is an outcome" in found.err
    expected = sr.load("h.json").predict_curve(loans, 3, age="entry")
    np.testing.assert_allclose(found.table.cast(pl.Float64), expected)
    assert stumprank(f"{line} --model boosting").status == 2
