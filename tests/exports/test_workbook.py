import datetime as dt

import openpyxl
import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from tests.support import awkward, subjects
from tests.support.cards import ruled_card, small_card, twisted


def written(card, folder):
    card.to_excel(folder / "card.xlsx")
    return openpyxl.load_workbook(folder / "card.xlsx")


def test_the_workbook_holds_the_card_and_its_scale(tmp_path):
    card = small_card()
    book = written(card, tmp_path)
    headings, intercept, *rows = book["Scorecard"].values
    assert intercept[headings.index("points")] == card.intercept_points
    for name in ("feature", "kind", "bin", "points", "count", "bad_rate", "woe"):
        found = [row[headings.index(name)] for row in rows]
        assert found == pytest.approx(card.table()[name].to_list())
    assert rows[1][3:5] == (25, 60)
    assert rows[3][-1] == "age has the special code -9"
    scale = {row[0]: row[1:] for row in book["Scale"].values}
    assert scale[620] == pytest.approx((100, 1 / 101))


def test_text_stays_text_and_dates_are_dates(tmp_path):
    card = sr.Scorecard.from_model(awkward.additive_model()).with_reasons({"flag": "=HYPERLINK(1)"})
    book = written(card, tmp_path)
    cells = [cell for sheet in book for row in sheet.rows for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    labels = {value for name, value, _ in book["Categories and codes"].values if name == "kind"}
    assert set(awkward.HOSTILE) <= labels
    assert {"=HYPERLINK(1)", dt.datetime(2022, 1, 8)} <= {cell.value for cell in cells}


def test_text_too_long_for_a_cell_is_refused_and_not_cut(tmp_path):
    with pytest.raises(sr.InputError, match="32,767"):
        small_card().with_reasons({"age": "x" * 40_000}).to_excel(tmp_path / "card.xlsx")
    assert not list(tmp_path.iterdir())


def test_grids_grades_and_history_have_their_sheets(tmp_path):
    card = subjects.handmade("card")
    book = written(card, tmp_path)
    assert [row[5] for row in book["Scorecard"].values][2:] == card.table()["points"].to_list()
    assert list(book["Grid 1"].values)[1:] == card.interaction_table("amount", "kind").rows()
    assert ("amount × kind", "kind", "only here") in {
        r[:3] for r in book["Categories in grids"].values
    }
    _, safest, *_, riskiest = book["Grades"].values
    cases = card.test_cases()
    assert safest == ("A's", 0.03, cases.filter(grade="A's")["points"].min(), None)
    assert riskiest == ("E", 1, None, cases.filter(grade="E")["points"].max())

    loans = sr.datasets.make_loans(600).with_columns(constant=1)
    edited = sr.fit_scorecard(loans, "label", bad=1, pdo=30).calibrate(bad_rate=0.02)
    history = set(written(edited, tmp_path)["History"].values)
    assert ("setting", "pdo", "30.0") in history
    assert ("edit", "calibrate", edited.edits[0]["text"]) in history
    assert {("left out", *pair) for pair in edited.dropped.items()} <= history


def test_an_edge_with_more_digits_than_excel_shows_is_text(tmp_path):
    card = sr.Scorecard.from_model(
        awkward.additive_model([Feature("x", "number", (0.1 + 0.2, 0.5))])
    )
    assert list(written(card, tmp_path)["Scorecard"].values)[3][3:5] == ("0.30000000000000004", 0.5)


def test_rules_have_their_rows_and_the_sheet_to_print_has_every_point(tmp_path):
    card = ruled_card(twisted(1_500))
    book, table = written(card, tmp_path), card.table()
    assert [(row[2], row[5]) for row in book["Scorecard"].values][2:] == table[
        "bin", "points"
    ].rows()
    printed = {(row[1], row[2]) for row in book["To print"].values}
    earning = table.filter(pl.col("points") != 0, pl.col("count") > 0)
    assert set(earning["bin", "points"].rows()) <= printed
    assert ("home", "rent", "yes") in {row[1:] for row in book["Categories in rules"].values}
    assert "Grid 1" not in book
