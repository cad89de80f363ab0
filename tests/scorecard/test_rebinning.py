import datetime as dt

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import stumprank as sr
from tests.support.cards import twisted

BOOK, LATER = twisted(), twisted(seed=1)
BINS = {
    "edges": {"age": [30, 40, 50], "debt": [0.3, 0.6]},
    "groups": {"home": [["boat"], ["own", "parents"], ["rent"]]},
    "special": {"age": [-9, -7]},
}


@pytest.fixture(scope="module")
def card():
    return sr.fit_scorecard(BOOK, "label", bad=1, **BINS)


def points(card, feature):
    return dict(card.table().filter(feature=feature)["bin", "points"].rows())


def changed_bins(before, after):
    moved = before.diff(after)
    return [moved.filter(moved[side].is_null())["bin"].to_list() for side in ("after", "before")]


def test_joining_and_splitting_change_no_other_bin_and_undo_each_other(card):
    joined = card.merge_bins(BOOK, "label", "age", ["[40, 50)", "[30, 40)"])
    assert changed_bins(card, joined) == [["[30, 40)", "[40, 50)"], ["[30, 50)"]]
    assert joined == card.refit(BOOK, "label", edges={"age": [30, 50]})
    grouped = joined.merge_bins(BOOK, "label", "home", ["boat", "parents"])
    assert changed_bins(joined, grouped) == [["boat", "own, parents"], ["boat, own, parents"]]
    back = grouped.split_bin(BOOK, "label", "home", "boat").split_bin(BOOK, "label", "age", 40)
    assert changed_bins(card, back) == [[], []]
    assert (back.points(BOOK) - card.points(BOOK)).abs().max() <= 6
    assert [edit["kind"] for edit in back.edits] == ["merge_bins"] * 2 + ["split_bin"] * 2
    assert back.edits[0]["text"].startswith("Joined the bins [30, 40); [40, 50) of age")


def test_the_missing_bin_is_fitted_as_one_with_the_bin_that_it_joins():
    rows = BOOK.select("debt", "home", "label")
    exact = {"radius": 100.0, "monotone": None, "pdo": 2000, "edges": {"debt": [0.3, 0.6]}}
    card = sr.fit_scorecard(rows, "label", bad=1, **exact, groups=BINS["groups"])
    tied = card.merge_bins(rows, "label", "debt", ["(missing)", "[0.6, inf)"])
    debt = rows["debt"].fill_null(1).to_numpy()
    columns = [debt >= 0, debt >= 0.3, debt >= 0.6, rows["home"] == "rent", rows["home"] == "boat"]
    oracle = sm.Logit(rows["label"].to_numpy(), np.column_stack(columns) * 1.0).fit(disp=False)
    np.testing.assert_allclose(tied.predict_probability(rows), oracle.predict(), rtol=5e-3)
    assert tied.feature_tests(rows, "label")["df"].to_list() == [2, 2]
    errors = tied.table(stderr=True).filter(feature="debt")["stderr"]
    assert errors[-1] == errors[-2] > 0


@pytest.mark.parametrize(
    ("feature", "bins"),
    [
        ("debt", ["(-inf, 0.3)", "(missing)"]),
        ("age", ["[50, inf)", "-9"]),
        ("home", ["rent", "(unseen)"]),
    ],
)
def test_a_tie_survives_a_file_other_rows_limits_and_a_lock(card, feature, bins, tmp_path):
    card.merge_bins(BOOK, "label", feature, bins).save(tmp_path / "card.json")
    new = sr.load(tmp_path / "card.json").refit(LATER, "label", min_bin_bads=60)
    assert len({points(new, feature)[each] for each in bins}) == 1
    locked = new.refit(LATER, "label", fixed_points={feature: {bins[0]: 7}})
    assert [points(locked, feature)[each] for each in bins] == [7, 7]
    parted = new.split_bin(LATER, "label", feature, [bins[1]], min_bin_bads=None)
    assert len({points(parted, feature)[each] for each in bins}) == 2


def test_a_tie_holds_in_a_kept_feature_that_has_no_evidence():
    noise = np.random.default_rng(1).normal(size=BOOK.height)
    rows = BOOK.select("home", "label", x=pl.Series(np.where(noise > 1, np.nan, noise)))
    card = sr.fit_scorecard(rows, "label", bad=1, keep=["x"], edges={"x": [0]}, pdo=2000)
    tied = card.merge_bins(rows, "label", "x", ["(-inf, 0)", None])
    assert points(tied, "x")["(-inf, 0)"] == points(tied, "x")["(missing)"]
    assert tied.predict_probability(rows).mean() == pytest.approx(rows["label"].mean(), rel=1e-3)


def test_codes_join_into_one_bin_and_part_again(card):
    joined = card.merge_bins(BOOK, "label", "age", [-9, -7])
    assert changed_bins(card, joined) == [["-9", "-7"], ["-9, -7"]]
    assert changed_bins(card, joined.split_bin(BOOK, "label", "age", -7)) == [[], []]


def test_a_date_splits_at_a_date():
    rows = BOOK.select("label", day=pl.date(2020, 1, 1) + pl.duration(days="age"))
    card = sr.fit_scorecard(rows, "label", bad=1, edges={"day": []})
    day = dt.date(2020, 2, 10)
    assert card.split_bin(rows, "label", "day", day).edges == {"day": [day]}


def test_what_cannot_be_done_is_named(card):
    tied = card.merge_bins(BOOK, "label", "debt", ["[0.6, inf)", None])
    locked = card.refit(BOOK, "label", fixed_points={"age": {"[30, 40)": 5}})
    rows = BOOK, "label"
    for fault, edit in {
        r"'\[30, 40\)' lies between": lambda: card.merge_bins(
            *rows, "age", ["(-inf, 30)", "[40, 50)"]
        ),
        "two or more separate": lambda: card.merge_bins(*rows, "home", ["own", "parents"]),
        "the bins of 'age' are": lambda: card.merge_bins(*rows, "age", ["young", "old"]),
        "already has an edge at 40": lambda: card.split_bin(*rows, "age", 40),
        r"'\[99, inf\)' of 'age' no rows": lambda: card.split_bin(*rows, "age", 99),
        "labels of one bin": lambda: card.split_bin(*rows, "home", ["own", "rent"]),
        "whole bin": lambda: card.split_bin(*rows, "home", "rent"),
        "is joined to": lambda: tied.split_bin(*rows, "debt", 0.8),
        "are joined, and the refit": lambda: tied.refit(*rows, edges={"debt": [0.5]}),
        "missing_points='worst' contradicts": lambda: tied.refit(*rows, missing_points="worst"),
        "is locked": lambda: locked.split_bin(*rows, "age", 35),
        "compares two cards": lambda: card.diff(card.table()),
    }.items():
        with pytest.raises(sr.InputError, match=fault):
            edit()
    unlocked = locked.split_bin(*rows, "age", 35, fixed_points={"age": {"[30, 40)": None}})
    assert 35 in unlocked.edges["age"]


def test_the_differences_of_two_cards(card):
    assert card.diff(card).is_empty()
    edited = card.with_points({("home", "rent"): -77}).calibrate(BOOK, bad_rate=0.02)
    assert card.diff(edited).rows() == [
        ("(intercept)", "(everyone)", card.intercept_points, edited.intercept_points),
        ("home", "rent", points(card, "home")["rent"], -77),
    ]
