import datetime as dt
import json
import pickle

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import stumprank as sr
from stumprank._spec import recipe
from tests.support.cards import APPLICANTS, FACTOR, points_from_table, small_card

LOANS = sr.datasets.make_loans(4000).drop("application_date")
LOANS = LOANS.with_columns(w=1.0 + pl.int_range(pl.len()) % 3 * (1 - pl.col("label")), same=1)
GRADES = {"C": 1, "A": 0.01, "B": 0.05}


@pytest.fixture(scope="module")
def card():
    return sr.fit_scorecard(LOANS, "label", bad=1, sample_weight="w", special=[-9], n_jobs=1)


def mean_pd(card, rows=LOANS):
    return np.average(card.predict_probability(rows), weights=rows["w"])


def riskiest(card, rank=0):
    name = card.importances()["feature"][rank]
    return name, card.table().filter(feature=name).sort("points")["bin"][0]


def version(card, path):
    card.save(path)
    return json.loads(path.read_text(encoding="utf-8"))["version"]


def test_a_card_remembers_its_fit_and_its_edits(card, tmp_path):
    assert sr.fit_scorecard(LOANS, "label", **card.settings) == card
    assert set(card.dropped) == set(LOANS.columns) - {"label", "w", *card.features} >= {"same"}
    edited = card.with_points({riskiest(card): 0}).calibrate(bad_rate=0.1).with_grades(GRADES)
    assert [each["kind"] for each in edited.edits] == ["with_points", "calibrate", "with_grades"]
    assert card.edits == []
    assert version(edited, tmp_path / "card.json") == version(card, tmp_path / "fitted.json")
    for copy in sr.Scorecard.load(tmp_path / "card.json"), pickle.loads(pickle.dumps(edited)):
        assert (copy, hash(copy), copy.edits) == (edited, hash(edited), edited.edits)
        assert (copy.settings, copy.dropped) == (card.settings, card.dropped)
        assert copy.calibrate(bad_rate=0.2) == edited.calibrate(bad_rate=0.2)


def test_a_card_of_the_first_release_has_no_history():
    card = sr.Scorecard.load("tests/compatibility/format-1/scorecard.json")
    assert (card.settings, card.dropped, card.edits) == ({}, {}, [])


def test_settings_come_back_as_they_were_given():
    given = {
        "edges": {0: [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5, tzinfo=dt.UTC)]},
        "special": {"$date": [dt.time(3), dt.timedelta(days=1, microseconds=1), -np.inf]},
        "interactions": [("a", "b")],
        "fixed_points": {"a": {"(missing)": 0}},
        "validation_group": "loan",
    }
    text = json.dumps(recipe.encode_arguments(given), allow_nan=False)
    assert recipe.decode(json.loads(text)) == given
    arrays = {"edges": {"a": np.array([1.5]), "b": np.array(["2020-01-01"], "M8[ns]")}}
    found = recipe.decode(recipe.encode_arguments(arrays | {"sample_weight": [1], "penalty": max}))
    assert found["edges"] == {"a": [1.5], "b": [dt.datetime(2020, 1, 1)]}
    assert "not saved" in repr(found["sample_weight"])
    assert "not saved" in repr(found["penalty"])


def test_an_override_changes_one_bin_and_its_default_texts():
    card = small_card().with_points({("age", "(-inf, 25)"): 30.0})
    assert (card.points(APPLICANTS) - small_card().points(APPLICANTS)).to_list() == [50, 0, 0, 0, 0]
    assert card.points(APPLICANTS).to_list() == points_from_table(card, APPLICANTS).tolist()
    assert card.reasons(APPLICANTS, 1, "max")[1:3, 0].to_list() == [
        "age is at least 60",
        "age is at least 25 and below 60",
    ]
    silenced = card.with_points({("home", "own"): 0, ("home", "boat, rent"): 0})
    assert (silenced.features, list(silenced.dropped)) == (["age"], ["noise", "home"])


def test_the_cutoff_baseline_follows_edits_or_is_refused(card):
    def by_cutoff(card, cutoff):
        return card.reasons(LOANS, baseline="cutoff", cutoff=cutoff)

    shifted = card.calibrate(bad_rate=0.3)
    assert by_cutoff(shifted, 560 + shifted.edits[0]["shift"]).equals(by_cutoff(card, 560))
    with pytest.raises(sr.InputError, match="an override has moved"):
        by_cutoff(card.with_points({riskiest(card): 0}), 560)
    edited = card.with_points({riskiest(card): 0}, reference=LOANS)
    totals = LOANS.group_by(edited.points(LOANS)).agg(pl.sum("w")).sort("points")
    population = edited._content.population
    assert list(zip(population.totals, population.weights, strict=True)) == totals.rows()
    graded = edited.with_grades(GRADES)
    least = graded.points(LOANS).filter(graded.grade(LOANS) == "B").min()
    assert by_cutoff(graded, "B").equals(by_cutoff(graded, least))
    with pytest.raises(sr.InputError, match="one of 'A', 'B', 'C', not 'D'"):
        by_cutoff(graded, "D")


@pytest.mark.parametrize("rate", [0.002, 0.05, 0.6])
@pytest.mark.filterwarnings("ignore:the overrides move")
def test_the_intercept_moves_to_a_long_run_rate(card, rate):
    moved = card.calibrate(bad_rate=rate)
    assert moved.table().equals(card.table())
    assert abs(np.log(mean_pd(moved) / rate)) <= 0.5 / FACTOR
    edited = card.with_points({riskiest(card): 10, riskiest(card, 1): -60})
    exact = edited.calibrate(LOANS.lazy(), bad_rate=rate)
    assert abs(np.log(mean_pd(exact) / rate)) <= 0.5 / FACTOR
    estimated = edited.calibrate(bad_rate=rate)
    assert abs(estimated.intercept_points - exact.intercept_points) <= 1
    assert "estimated" in estimated.edits[-1]["text"]


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_the_estimate_survives_the_override_of_a_dominant_bin(rate):
    is_gap = pl.int_range(pl.len()) % 10 < 1 + 6 * pl.col("label")
    rows = LOANS.with_columns(pl.when(~is_gap).then("age"))
    edited = sr.fit_scorecard(rows, "label", bad=1, sample_weight="w")
    edited = edited.with_points({("age", "(missing)"): 0})
    assert edited.edits[0]["was"] < -50
    exact = edited.calibrate(rows, bad_rate=rate)
    with pytest.warns(UserWarning, match="may be a few points out"):
        estimated = edited.calibrate(bad_rate=rate)
    assert abs(estimated.intercept_points - exact.intercept_points) <= 1


def test_the_slope_is_that_of_a_logistic_regression_around_the_overrides(card):
    name, text = riskiest(card)
    edited = card.with_points({(name, text): -77})
    rows = LOANS.with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("label").otherwise(1))
    fixed = np.where(edited.contributions(rows)[name] == -77, -77, 0)
    free = sm.add_constant((fixed - edited.points(rows).to_numpy()) / FACTOR)
    weighted = {"freq_weights": rows["w"].to_numpy(), "offset": -fixed / FACTOR}
    slope = (
        sm.GLM(rows["label"].to_numpy(), free, sm.families.Binomial(), **weighted).fit().params[1]
    )
    found = edited.calibrate(rows, "label")
    assert found.edits[-1]["slope"] == pytest.approx(slope)
    assert slope < 0.9
    old = edited.table()["points"].to_numpy()
    assert (
        found.table()["points"].to_list()
        == np.where(old == -77, old, np.rint(old * slope)).tolist()
    )
    assert mean_pd(found, rows) == pytest.approx(
        np.average(rows["label"], weights=rows["w"]), rel=0.02
    )
    assert edited.calibrate(rows.lazy(), "label") == found
    with pytest.warns(UserWarning, match="had weights in 'w'.*sample_weight="):
        edited.calibrate(rows.drop("w"), "label")


def test_a_grade_holds_its_highest_probability(card):
    chances = card.predict_probability(LOANS)
    edge = chances.sort()[1000]
    graded = card.with_grades({"safe": edge, "empty": edge + 1e-12, "rest": 1})
    assert graded.grade(LOANS).to_list() == ["safe" if p <= edge else "rest" for p in chances]
    assert (
        card.with_grades({"all": 1})
        .grade(APPLICANTS.clear().with_columns(LOANS.clear()))
        .is_empty()
    )
    assert graded != card


def test_importances_are_mean_absolute_deviations(card):
    parts = card.contributions(LOANS)
    for name, found in card.importances().rows():
        own, weights = parts[name].to_numpy(), LOANS["w"]
        spread = np.average(abs(own - np.average(own, weights=weights)), weights=weights)
        assert found == pytest.approx(spread)


def test_only_a_shared_reason_needs_the_newer_format(tmp_path):
    assert version(small_card().with_reasons({"age": "R1", "home": "R2"}), tmp_path / "a") == 1
    assert (
        version(small_card().with_reasons({"age": "R1", ("home", "own"): "R1"}), tmp_path / "a")
        == 2
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda c: c.with_points({("agee", "-9"): 0}), "its features are 'age', 'home'"),
        (lambda c: c.with_points({("noise", "-9"): 0}), "left out: its effect"),
        (lambda c: c.with_points({("home", "rent"): 0}), "are 'boat, rent', 'own', '.missing"),
        (lambda c: c.with_reasons({("age", -9): "x"}), "'-9', '.missing"),
        (lambda c: c.with_points({("age", "-9"): 0.5}), "whole number"),
        (lambda c: c.with_points({"age": 0}), "pairs"),
        (lambda c: c.with_grades({"A": 0.1}), "would have no grade"),
        (lambda c: c.with_grades({"A": 1, "B": 1}), "the same highest"),
        (lambda c: c.with_grades({"A": 5, "B": 100}), "grade 'A' must be a number"),
        (lambda c: c.with_grades({1: 1}), "as text"),
        (lambda c: c.grade(APPLICANTS), "has no grades"),
        (lambda c: c.calibrate(), "needs bad_rate"),
        (lambda c: c.calibrate(bad_rate=5), "bad_rate must be"),
        (lambda c: c.calibrate(bad_rate=0.1), "pass some as data"),
        (lambda c: c.calibrate(APPLICANTS, [0, 1, 0, 1, 0]), "outcomes are 'good' and 'bad'"),
        (lambda c: c.calibrate(APPLICANTS, ["bad"] * 5), "only one class"),
        (lambda c: c.calibrate(APPLICANTS, ["bad"] + ["good"] * 4), "perfectly"),
        (lambda c: c.calibrate(APPLICANTS, ["good", "bad"] + ["good"] * 3), "do not rank"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(sr.InputError, match=cause):
        call(small_card())


@pytest.mark.parametrize("place", [0, 1, 3, -2, -1])
@pytest.mark.parametrize("is_blurred", [False, True])
def test_a_slope_keeps_the_order_around_a_lock(place, is_blurred):
    name = "debt_to_income"
    # A small radius makes the slope steep, and shuffled outcomes make it shallow.
    rules = {"monotone": {name: "increasing"}, "radius": "auto" if is_blurred else 2}
    card = sr.fit_scorecard(LOANS, "label", bad=1, edges={name: [0.15, 0.2, 0.3, 0.4]}, **rules)
    text, points = card.table().filter(feature=name, kind="interval")["bin", "points"].row(place)
    rows = pl.concat([LOANS, *[LOANS.with_columns(pl.col("label").reverse())] * is_blurred])
    new = card.with_points({(name, text): points}).calibrate(rows, "label")
    table = new.table().filter(feature=name, kind="interval")
    assert abs(new.edits[-1]["slope"] - 1) > 0.2
    assert table.filter(bin=text)["points"].item() == points
    assert table["points"].is_sorted(descending=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_slope_keeps_a_total_monotone_across_grids(seed):
    name = "debt_to_income"
    pairs = [(name, "age"), (name, "credit_utilization"), (name, "annual_income")]
    rng = np.random.default_rng(seed)
    extra = (pl.col(name) > 0.3) & (pl.col("age") < 35) & pl.Series(rng.random(LOANS.height) < 0.4)
    rows = LOANS.with_columns(label=pl.when(extra).then(1).otherwise("label"))
    card = sr.fit_scorecard(rows, "label", bad=1, monotone={name: "increasing"}, interactions=pairs)
    card, some = card.calibrate(LOANS, "label"), LOANS.head(25)
    totals = [card.points(some.with_columns(pl.lit(k / 100).alias(name))) for k in range(70)]
    assert card.interactions
    assert (np.diff(totals, axis=0) <= 0).all()
