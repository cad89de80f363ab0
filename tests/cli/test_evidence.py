import json

import docx
import numpy as np
import polars as pl
import pytest

import stumprank as sr
from benches.peers import monitoring as bench
from tests.support import pages
from tests.support.pages import Page


@pytest.fixture(scope="module")
def fitted(loans):
    return sr.fit_scorecard(
        loans.drop("id", "branch", "application_date"), "label", bad="defaulted", radius=3.0
    )


@pytest.fixture(autouse=True)
def _saved(folder, fitted):
    fitted.save("card.json")


def test_monitor_exits_on_an_alarm_only_if_asked(stumprank, folder, loans, fitted):
    assert stumprank("monitor card.json loans.csv --fail-on-alarm").status == 0
    faulty = loans.with_columns(
        pl.col("debt_to_income") * 100, label=pl.when(pl.col("age") > 30).then("label")
    )
    faulty.write_csv("faulty.csv")
    line = "monitor card.json faulty.csv --by application_date --label label"
    failed = stumprank(f"{line} --out page.html --fail-on-alarm")
    assert (failed.status, b"debt_to_income" in failed.out.splitlines()[1]) == (3, True)
    assert Page(folder / "page.html").status("debt_to_income") == "Review"
    expected = sr.monitor(fitted, faulty, by="application_date", label="label")
    assert stumprank(f"{line} --out all.parquet").status == 0
    assert pl.read_parquet("all.parquet").equals(expected)
    assert (
        stumprank("monitor card.json - --fail-on-alarm", loans.clear().write_csv().encode()).status
        == 3
    )


def test_monitor_knows_the_fits_null_values_in_parquet_too(stumprank, loans):
    rows = loans.select("label", pl.when(pl.col("age") > 35).then("debt_to_income").otherwise(-999))
    rows.write_csv("coded.csv")
    rows.write_parquet("coded.parquet")
    fit = "fit coded.csv --label label --positive defaulted --radius 3 --null-value -999"
    assert stumprank(f"{fit} --out coded.json").status == 0
    found = json.loads(stumprank("monitor coded.json coded.parquet --json").out)
    (row,) = (each for each in found if each["feature"] == "debt_to_income")
    assert row["missing_share"] == pytest.approx((rows["debt_to_income"] == -999).mean())


def test_the_exit_status_follows_the_table_of_checks(stumprank, loans):
    loans.with_columns(pl.col("label").reverse()).write_csv("dead.csv")
    failed = stumprank("monitor card.json dead.csv --label label --fail-on-alarm --checks --json")
    assert failed.status == 3
    assert "Ranking against training" in str(failed.err)
    verdicts = {row["check"]: row["verdict"] for row in json.loads(failed.out)}
    assert (verdicts["Ranking against training"], verdicts["Stability of the points"]) == (
        "Review",
        "Pass",
    )
    line = "report card.json dead.csv --label label --out page.html --json"
    assert stumprank(line).status == 0
    failed = stumprank(f"{line} --fail-on review")
    assert (failed.status, json.loads(failed.out)[0]["verdict"]) == (3, "Review")


def test_the_commands_read_the_columns_that_the_fit_used(stumprank, folder):
    rows = bench.panel(bench.sampled(bench.loans(6_000, 0)))
    card = bench.card(rows, sample_weight="weight", validation_group="loan")
    card.save("panel.json")
    rows.write_csv("panel.csv")
    for flags, arguments in (
        ("", {}),
        ("--no-weight --no-validation-group", {"weight": False, "validation_group": False}),
    ):
        found = json.loads(
            stumprank(f"monitor panel.json panel.csv --label label --json {flags}").out
        )
        expected = sr.monitor(card, rows, label="label", **arguments)
        assert found[0]["observed_low"] == pytest.approx(expected["observed_low"][0])
    rows.drop("weight").write_csv("plain.csv")
    assert stumprank("report panel.json plain.csv --label label --out page.html").status == 0
    assert "unweighted" in (source := Page(folder / "page.html").source)
    assert "groups with" in source


def test_a_panel_is_found_in_a_file_though_the_fit_had_none(stumprank, folder, loans):
    once = loans.drop("id").with_row_index("account")
    rows = pl.concat(once.with_columns(pl.col("debt_to_income") + k / 100) for k in range(4))
    rows.with_columns(seen=pl.lit("01/02/2024")).write_csv("panel.csv")
    assert stumprank("report card.json panel.csv --label label --out page.html").status == 0
    assert f"{once.height:,} groups with" in Page(folder / "page.html").source


def test_fairness_and_its_alternatives(stumprank, loans, fitted):
    line = "fairness card.json loans.csv --group branch --cutoff 550 --label label"
    expected = sr.fairness(fitted, loans, "label", group="branch", cutoff=550)
    found = json.loads(stumprank(f"{line} --json").out)
    assert [row["impact_ratio"] for row in found] == expected["impact_ratio"].to_list()
    assert b"debt_to_income" in stumprank(f"{line} --reference-group 00123").out
    line = "alternatives card.json loans.csv loans.csv --label label --group branch"
    steps = json.loads(stumprank(f"{line} --approval-rate 0.7 --out . --json").out)
    saved = sr.Scorecard.load(f"alternative-{steps[-1]['step']}.json")
    gini = sr.metrics.gini(loans["label"], -saved.points(loans), positive="defaulted")
    assert gini == pytest.approx(steps[-1]["gini"])


def test_report_takes_samples_groups_queries_and_regressors(stumprank, folder):
    def page(line):
        result = stumprank(f"report {line} --out page.html")
        assert result.status == 0, result.err
        return Page(folder / "page.html")

    both = page(
        "card.json --sample old=loans.csv --sample new=loans.csv --label label --group branch "
        "--cutoff 550"
    )
    assert both["Measure"]["AUC"]["old"] == both["Measure"]["AUC"]["new"]
    assert "00123" in both["Group"]
    assert stumprank("report card.json --label label --out page.html").status == 2

    search = sr.datasets.make_search(600)
    ranker = sr.AdditiveRanker(radius=2.0).fit(search.drop("docid"), "label", qid="qid")
    ranker.save("ranker.json")
    search.write_csv("search.csv")
    row = page("ranker.json search.csv --label label --qid qid --docid docid --baseline bm25")[
        "Measure"
    ]["NDCG@10"]
    assert row["Challenger"] == f"{sr.metrics.ndcg(*search['label', 'bm25', 'qid']):.4f}"

    rows = pages.shops(500, 10).with_columns(y=np.arange(500) % 3)
    (model := pages.regressor(rows, "squared")).save("regressor.json")
    rows.write_csv("shops.csv")
    error = ((model.predict(rows) - rows["y"]) ** 2).mean()
    assert (
        page("regressor.json shops.csv --label y")["Measure"]["Mean deviance"]["Model"]
        == f"{error:.3f}"
    )


def test_cutoffs_and_the_document(stumprank, loans, fitted):
    stakes = "card.json loans.csv --label label --gain 900 --loss loan_amount"
    found = json.loads(stumprank(f"cutoffs {stakes} --at 540 --at 560 --json").out)
    expected = sr.cutoffs(fitted, loans, "label", gain=900, loss="loan_amount", at=[540, 560])
    assert found == expected.to_dicts()
    assert (
        "--gain and --loss" in stumprank("cutoffs card.json loans.csv --label label --gain 1").err
    )
    assert stumprank(f"report {stakes} --out card.docx").status == 0
    assert any("profit is highest" in each.text for each in docx.Document("card.docx").paragraphs)


def test_grades_are_found_and_an_applicant_is_shown_the_way(stumprank, loans, fitted):
    assert (
        stumprank("card grade card.json loans.csv --most 3 --label label --out 2.json").status == 0
    )
    graded, row = sr.load("2.json"), fitted.points(loans).arg_min()
    assert graded == fitted.with_grades(3, loans, "label")
    line, record = f"card explain 2.json loans.csv --row {row} --json", loans.row(row, named=True)
    assert json.loads(stumprank(line).out) == graded.explain(record).to_dicts()
    steps = json.loads(stumprank(f"{line} --reach A --fixed age").out)
    assert [s["total"] for s in steps] == graded.to_reach(record, "A", fixed="age")[
        "total"
    ].to_list()
    assert "no row 9999" in stumprank("card explain 2.json loans.csv --row 9999").err
