"""Rules and slopes in reports, monitors, fairness tables and views."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.terms import Slope, Table, Term
from tests.support import subjects
from tests.support.cards import ruled_card, twisted
from tests.support.pages import TEST, TRAIN, Page

AGE = Feature("age", "number", (25.0, 35.0, 50.0, 62.0))
INCOME = Feature("annual_income", "number", (30_000.0, 60_000.0))
TERM = Feature("term_months", "number", (24.0, 48.0))
DEBT = Feature("debt_to_income", "number", ())
BLANK = np.zeros((2, 3))
YOUNG_AND_LONG = Term.rule([(AGE, [0, 1]), (TERM, [2])], 0.9, BLANK)
IS_YOUNG_AND_LONG = (pl.col("age") < 35) & (pl.col("term_months") >= 48)


def counted(term):
    places, size = term.locate(TRAIN.to_dict(), None), len(term.table.scores)
    census = [np.bincount(places, weights, size) for weights in (None, None, TRAIN["label"])]
    table = Table.of(np.array(term.table.scores), np.transpose(census))
    return replace(term, table=replace(table, slope=term.slope))


def plain(axis, *scores):
    scores = np.resize(scores or [0.0], axis.slot_count)
    return Term((axis,), Table.of(scores, np.zeros((axis.slot_count, 3))))


def model(*rules, rate=3.0):
    debt = TRAIN["debt_to_income"]
    slope = Slope(rate, debt.mean(), (debt - debt.mean()).abs().mean())
    mains = [plain(AGE, 0.3, 0.1, 0, -0.1, -0.1, 0), plain(INCOME), plain(TERM)]
    return subjects.model_of(
        [*map(counted, [*mains, Term.sloped(DEBT, slope, np.zeros(2), BLANK), *rules])]
    )


@pytest.fixture(scope="module")
def many():
    others = subjects.rules([AGE, INCOME, TERM], 60)
    return model(YOUNG_AND_LONG, *(rule.with_scores(np.array([0.01, 0])) for rule in others))


def test_the_rules_are_one_table_with_the_most_important_first(many, write):
    page = write(many, by="application_date")
    tables = [rows for headings, *rows in page.tables if headings[0] == "Rule"]
    assert list(map(len, tables)) == [25, 36]
    text, row = next(iter(page["Rule"].items()))
    inside = TEST.filter(IS_YOUNG_AND_LONG)
    assert (text, row["Score"]) == ("age < 35 and term_months >= 48", "0.900")
    assert row["Share, sample"] == f"{inside.height / TEST.height:.1%}"
    assert row["Positive rate, sample"] == f"{inside['label'].mean():.2%}"
    assert "4 features and 50 rules" in page.finding("Stability of the features")["Result"]
    assert len(page["Feature"]) == 4 + 20
    assert f"{text}  " in str(many)
    assert "31 more rules" in many._repr_html_()


def test_a_slope_is_shown_in_bands_and_its_sign_is_checked(write):
    page = write(model())
    band, row = next(iter(page["Bin"].items()))
    lowest = TEST.filter(pl.col("debt_to_income") < float(band[7:-1]))
    assert (
        row["Score"]
        == f"{3 * (lowest['debt_to_income'].mean() - TRAIN['debt_to_income'].mean()):.3f}"
    )
    assert page.status("Signs of the features") == "Pass"
    assert "debt_to_income" in write(model(rate=-3.0)).finding("Signs of the features")["Result"]
    assert "a slope of 3" in str(model())


def test_soundness_sees_through_rules(write):
    arguments = {"age": "age", "cutoff": 0}
    sound = write(model(YOUNG_AND_LONG), **arguments)
    assert sound.status("Empty and zero answers") == sound.status("Age 62 and over") == "Pass"
    silent = Term.rule([(INCOME, [3]), (TERM, [1, 2])], -1.0, BLANK)
    elderly = Term.rule([(AGE, [4]), (TERM, [2])], 0.5, BLANK)
    page = write(model(silent, elderly), **arguments)
    assert "an empty answer for annual_income" in page.finding("Empty and zero answers")["Result"]
    assert page.status("Age 62 and over") == "Review"


@pytest.mark.parametrize("reference", [None, TRAIN], ids=["recorded", "given"])
def test_the_shifts_add_up_and_name_the_rule(many, reference, tmp_path):
    moved = TEST.with_columns(pl.col("debt_to_income") + 0.1, pl.col("term_months") + 24)
    found = sr.monitor(many, moved, tmp_path / "page.html", reference=reference)
    shift = many.predict_score(moved).mean() - many.predict_score(TRAIN).mean()
    assert found["points_shift"].sum() == pytest.approx(shift)
    assert found["feature"].n_unique() == found.height == 4 + 50 + 1
    assert found.filter(feature=YOUNG_AND_LONG.sentence)["alarm"].item()
    assert YOUNG_AND_LONG.sentence in Page(tmp_path / "page.html")["Feature"]


def test_a_fit_records_how_a_slopes_values_were_spread():
    fitted = sr.AdditiveClassifier(linear=["debt_to_income"], radius=3.0)
    recorded = fitted.fit(TRAIN.select("age", "debt_to_income", "label"), "label")
    squeezed = TEST.with_columns(pl.col("debt_to_income") / 2 + 0.13)
    alarms = [sr.monitor(recorded, rows).filter("alarm")["feature"] for rows in (TEST, squeezed)]
    assert [each.to_list() for each in alarms] == [[], ["debt_to_income"]]


def test_the_parts_of_a_gap_add_up(many):
    found = sr.fairness(many, TEST, group="home_ownership", cutoff=-1)
    parts = found.select(pl.sum_horizontal("^gap_.*$")).to_series()
    assert parts.to_list() == pytest.approx(found["points_gap"].to_list())


def test_they_can_be_drawn(many):
    chart = sr.plot.shapes(many, ["debt_to_income", ("age", "term_months")]).to_dict()
    assert len(chart["concat"]) == 2


def test_a_card_with_rules_is_printed_judged_and_made_fairer(write):
    rows = twisted(3_000).with_columns(side=pl.col("home") == "rent")
    card = ruled_card(rows.drop("side"))
    rules = card.table().filter(kind="rule")
    page = write(card, rows, challenger=card.refit(rows, "label", drop=rules["bin"][0]))
    assert {text: int(row["Points"]) for text, row in page["Rule"].items()} == dict(
        rules["bin", "points"].rows()
    )
    assert all(text in str(card) for text in rules["bin"])
    found = sr.fairer_alternatives(card, rows, rows, "label", group="side", approval_rate=0.6)
    assert found["impact_ratio"][-1] > found["impact_ratio"][0]


def test_a_feature_that_only_rules_read_is_watched():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4_000))
    bad = rng.random(4_000) < np.where((a > 0.5) & (b > 0.5), 0.6, 0.05)
    rows = pl.DataFrame({"a": a, "b": b, "label": bad.astype(int)})
    card = sr.fit_scorecard(rows, "label", bad=1, max_lines=2, interactions="auto")
    assert card.table().filter(pl.col("count") > 0)["kind"].unique().to_list() == ["rule"]
    squeezed = rows.with_columns(pl.col("a") / 2 + 0.25)
    assert sr.monitor(card, squeezed).filter("alarm")["feature"].to_list() == ["a"]
