"""Grids and rules on a card."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import stumprank as sr
from tests.support import engines, subjects
from tests.support.cards import ruled_card, twisted
from tests.support.data import FOURTEEN_SETS, read_set
from tests.support.sas import run_sas

BOOK, LATER = twisted(), twisted(seed=1)
PAIRS = [("home", "debt"), ("age", "term")]
HEAVY = "debt >= 0.62 and home is rent"


@pytest.fixture(scope="module")
def gridded():
    rules = {"special": {"age": [-9]}, "monotone": {"debt": "increasing"}}
    return sr.fit_scorecard(BOOK, "label", bad=1, interactions=PAIRS, **rules)


@pytest.fixture(scope="module")
def ruled():
    return ruled_card(BOOK)


def lines(card, *kinds):
    table = card.table().filter(pl.col("count") > 0)
    return table.filter(pl.col("kind").is_in(kinds))["feature", "bin"].rows()


def rises_with_debt(card):
    totals = [card.points(LATER[:200].with_columns(debt=k / 25)) for k in range(26)]
    return (np.diff(totals, axis=0) > 0).any()


def test_every_edit_keeps_the_bands_and_the_overrides_of_grids(gridded):
    cell = gridded.table().filter(kind="cell").sort("count")["feature", "bin"].row(-1)
    intervals = gridded.table().filter(feature="debt", kind="interval")["bin"].to_list()
    card = gridded.refit(LATER, "label").merge_bins(BOOK, "label", "debt", intervals[1:])
    card = card.refit(BOOK, "label", groups={"home": [["boat", "rent"], ["own"], ["parents"]]})
    assert not rises_with_debt(card)
    card = card.with_points({cell: -77}).split_bin(BOOK.lazy(), "label", "debt", 0.555)
    assert lines(card, "cell") == lines(gridded, "cell")
    assert card.table().filter(feature=cell[0], bin=cell[1])["points"].item() == -77
    assert {*card.table().group_by("feature").agg(pl.sum("count"))["count"]} == {BOOK.height}
    with pytest.raises(sr.InputError, match="cannot keep the override"):
        card.refit(BOOK, "label", interactions=None)


def test_a_refit_with_one_row_fewer_hardly_moves_a_score(gridded):
    moved = gridded.refit(BOOK[1:], "label").points(LATER) - gridded.points(LATER)
    assert moved.abs().mean() < 3


@pytest.mark.parametrize("change", [0, -15])
def test_a_lock_holds_beside_a_grid_and_beside_rules(gridded, ruled, change):
    for card in (
        gridded.refit(BOOK, "label", random_state=1),
        ruled.refit(BOOK, "label", monotone={"debt": "increasing"}),
    ):
        text, points = card.table().filter(feature="debt", kind="interval")["bin", "points"].row(-1)
        locked = card.refit(BOOK, "label", fixed_points={"debt": {text: points + change}})
        assert locked.interactions == card.interactions
        assert locked.table().filter(feature="debt", bin=text)["points"].item() == points + change
        assert locked.predict_probability(BOOK).mean() == pytest.approx(BOOK["label"].mean(), 0.02)
        assert not rises_with_debt(locked)
        if not change:
            assert (locked.points(LATER) - card.points(LATER)).abs().mean() < 2


def test_a_cell_does_not_cancel_its_features_table(gridded):
    parts = gridded.contributions(BOOK)
    for name in "home", "debt":
        both = parts[name, "home × debt"].to_numpy()
        assert np.minimum(both.max(axis=1), -both.min(axis=1)).max() <= 12
    steps = np.diff(gridded.table().filter(feature="debt", kind="interval")["points"])
    assert (steps <= 0).all()
    assert not rises_with_debt(gridded)


def test_moving_points_between_tables_changes_no_total():
    fitted = sr.AdditiveClassifier(interactions=PAIRS, max_levels=5).fit(BOOK, "label")
    card = sr.Scorecard.from_model(fitted, pdo=20_000)
    expected = fitted.model_.predict_probability(LATER)
    np.testing.assert_allclose(card.predict_probability(LATER), expected, rtol=2e-4)


@pytest.mark.parametrize("name", ["gridded", "ruled"])
def test_a_reason_is_never_a_fact_that_helps(name, request):
    card = request.getfixturevalue(name)
    # With these points, heavy debts help those who own, and cost the others less.
    keys = lines(card, "cell", "rule")
    card = card.with_points(
        {k: 45 for k in keys if ("own" in k[1] and "inf)" in k[1]) or "0.9" in k[1]}
    )
    rows = BOOK[:600]
    parts, given = card.contributions(BOOK), card.reasons(rows, 20, detail=True)
    assert given["shortfall"].min() >= 0.5
    for (cited,), own in given.group_by(pl.col("features").list.first()):
        names = cited.split(" × ")
        together = parts.select(c for c in parts.columns if {*c.split(" × ")} <= {*names})
        totals = together.sum_horizontal()
        assert (totals.gather(own["row"]) < totals.mean()).all()
    # Nor would other people's debts, on average, have cost these applicants more.
    cited = rows[given.filter(pl.col("features").list.first() == "debt")["row"]]
    debts = BOOK["debt"].sort().gather_every(40)
    others = [card.points(cited.with_columns(debt=pl.lit(debt, float))) for debt in debts]
    assert cited.height
    assert (card.points(cited).to_numpy() < np.mean(others, axis=0) + 1).all()


@pytest.mark.parametrize("texts", [{}, {"debt": "Debts", "home × debt": "Debts", "age": "Debts"}])
def test_every_export_shuts_the_same_gates(gridded, ruled, texts):
    renamed = {name.replace("home × debt", "debt × home"): text for name, text in texts.items()}
    for card in gridded.with_reasons(texts), ruled.with_reasons(renamed):
        rows = LATER[:150].select(card.features)
        expected = card.reasons(rows, 4)
        given = [[text for text in row if text] for row in expected.rows()]
        assert [card.decide(record)["reasons"] for record in rows.to_dicts()] == given
        subjects.assert_outputs(run_sas(card.to_sas(), rows), card, rows)
        for dialect in "duckdb", "sqlite":
            query = card.to_sql(dialect, table="applicants", keep=engines.ROW, reasons=4)
            assert [row[1:] for row in engines.run_query(dialect, query, rows)] == expected.rows()


def test_the_bands_of_an_enum_are_in_its_order():
    order = ["rent", "boat", "parents", "own"]
    rows = BOOK.with_columns(pl.col("home").cast(pl.Enum(order[::-1])))
    card = sr.fit_scorecard(rows, "label", bad=1, interactions=PAIRS[:1])
    bands = card.interaction_table("home", "debt")["home"][:-2]
    firsts = [min(map(order[::-1].index, band.split(", "))) for band in bands]
    assert firsts == sorted(firsts)
    assert len(firsts) > 1


def test_a_rule_is_one_line_of_whole_points(ruled, tmp_path):
    table = ruled.table()
    assert table.filter(kind="rule")["points"].to_list() == [29, -58, -9]
    assert "term" in ruled.features
    assert "term" not in {*table["feature"], *ruled.dropped}
    assert ruled.lines == (table["count"] > 0).sum()
    ruled.save(tmp_path / "card.json")
    assert json.loads((tmp_path / "card.json").read_text())["version"] == 4
    assert sr.load(tmp_path / "card.json") == ruled


def test_rules_survive_overrides_calibration_and_refits(ruled):
    key = "debt × home", HEAVY
    edited = ruled.with_points({key: -70}).with_reasons({key: "R9"})
    inside = (BOOK["debt"].fill_null(0) >= 0.62) & (BOOK["home"] == "rent")
    assert (edited.points(BOOK) - ruled.points(BOOK) == -12 * inside.cast(int)).all()
    assert ruled.diff(edited).rows() == [(*key, -58, -70)]
    new = edited.calibrate(LATER, "label").refit(LATER, "label", monotone={"debt": "increasing"})
    kinds = "rule", "interval", "missing"
    assert lines(new, *kinds) == lines(ruled, *kinds)
    rules = new.table().filter(kind="rule")
    assert rules["points"][0] > 15
    assert rules["points"][1] == -70
    assert rules["count"][1] == ((LATER["debt"] >= 0.62) & (LATER["home"] == "rent")).sum()
    assert "R9" in new.reasons(LATER)["reason_1"]
    assert not rises_with_debt(new)
    assert len(lines(ruled.refit(BOOK, "label", drop=HEAVY), "rule")) == 2
    assert lines(ruled.refit(BOOK, "label", drop="home"), "rule") == lines(ruled, "rule")[:1]
    with pytest.raises(sr.InputError, match=f"contradicts the rule '{HEAVY}'"):
        ruled.refit(BOOK, "label", monotone={"debt": "decreasing"})


def test_a_feature_that_only_rules_read_goes_with_them_or_is_chosen_afresh(ruled):
    without = ruled.refit(BOOK, "label", drop=lines(ruled, "rule")[0][1])
    assert without.lines == ruled.lines - 1
    assert "in a refit" in without.dropped["term"]
    page = sr.fit_scorecard(BOOK, "label", bad=1, max_lines=8, interactions="auto")
    assert lines(page, "rule")
    assert page.refit(LATER, "label").lines <= 8
    assert page.refit(BOOK, "label", max_levels=4).lines <= 8
    fresh = sr.fit_scorecard(
        BOOK[[*page.features, "label"]], "label", **page.settings | {"max_lines": 12}
    )
    assert page.refit(BOOK, "label", max_lines=12).diff(fresh).is_empty()


def test_the_fit_the_errors_and_the_tests_of_rules_are_those_of_statsmodels(ruled):
    last = lines(ruled, "rule")[-1][1]
    card = ruled.refit(BOOK, "label", drop=last, radius=100.0, monotone=None, pdo=20_000)
    age, debt = BOOK["age"].to_numpy(), BOOK["debt"].fill_null(-1).to_numpy()
    columns = [age >= edge for edge in (-9, 0, 30, 50)] + [debt >= edge for edge in (0, 0.3, 0.7)]
    columns += [BOOK["home"].is_in(group) for group in card.groups["home"][1:]]
    columns += [(age >= 47) & (BOOK["term"] < 4).to_numpy()]
    columns += [(debt >= 0.62) & (BOOK["home"] == "rent").to_numpy()]
    design, factor = np.column_stack(columns) * 1.0, 20_000 / np.log(2)
    full, reduced = (
        sm.Logit(BOOK["label"].to_numpy(), own).fit(disp=False) for own in (design, design[:, :-1])
    )
    rules = card.table(stderr=True).filter(kind="rule")
    np.testing.assert_allclose(rules["points"], -factor * full.params[-2:], rtol=5e-3)
    np.testing.assert_allclose(rules["stderr"], factor * full.bse[-2:], rtol=5e-3)
    tests = card.feature_tests(BOOK, "label")
    assert tests["feature"].sort().equals(card.importances()["feature"].sort())
    assert tests.row(-1)[1:3] == (1, pytest.approx(2 * (full.llf - reduced.llf)))


def test_grids_found_on_many_labels_do_not_spoil_their_groups():
    (label, bad), rows = FOURTEEN_SETS["amazon_access"], read_set("amazon_access")

    def fitted_auc(**arguments):
        card = sr.fit_scorecard(rows, label, bad=bad, **arguments)
        return sr.metrics.auc(rows[label] == bad, card.predict_probability(rows))

    assert fitted_auc(interactions=3) > fitted_auc() - 0.003
