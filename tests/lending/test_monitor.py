import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

import stumprank as sr
from benches.peers.lending import false_alarms
from stumprank._lending import source
from tests.support import awkward, pages

TRAIN = sr.datasets.make_loans(6_000)
NOW = sr.datasets.make_loans(12_000, seed=1).with_columns(year=pl.col("application_date").dt.year())
LATE = pl.col("year") == 2024


def test_each_figure_is_that_of_a_plain_computation(card):
    found = sr.monitor(card, NOW, by="year", label="label")
    late = NOW.filter(LATE)
    row = found.filter(period=2024, feature="debt_to_income").row(0, named=True)
    edges, old, new = card.edges["debt_to_income"], TRAIN["debt_to_income"], late["debt_to_income"]
    assert row["psi"] == pytest.approx(sr.metrics.psi(old, new, bins=edges))
    counts = [np.bincount(np.searchsorted(edges, each, "right")) for each in (old, new)]
    assert row["p_value"] == pytest.approx(chi2_contingency(counts, False, "log-likelihood").pvalue)
    assert row["score_psi"] == pytest.approx(
        sr.metrics.psi(-card.points(TRAIN), -card.points(late))
    )
    assert row["gini"] == pytest.approx(2 * roc_auc_score(late["label"], -card.points(late)) - 1)
    assert row["predicted"] == pytest.approx(card.predict_probability(late).mean())
    assert (row["rows"], row["observed"]) == (late.height, pytest.approx(late["label"].mean()))

    shifts = card.contributions(late).mean() - card.contributions(TRAIN).mean()
    for row in found.filter(period=2024).iter_rows(named=True):
        assert row["points_shift"] == pytest.approx(shifts[row["feature"]][0])
        assert row["missing_share"] == pytest.approx(late[row["feature"]].is_null().mean())
        assert row["score_shift"] == pytest.approx(
            card.points(late).mean() - card.points(TRAIN).mean()
        )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (pl.col("debt_to_income") * 100, "inf) rose from"),
        (pl.lit(None).alias("credit_utilization"), "(missing) rose from"),
        (
            pl.col("home_ownership").cast(pl.String).replace("rent", "tenant"),
            "(unseen) rose from 0.0%",
        ),
    ],
)
def test_a_planted_fault_comes_first(card, fault, cause):
    faulty = pl.concat(
        [NOW.filter(~LATE), NOW.filter(LATE).head(200).with_columns(fault)], how="vertical_relaxed"
    )
    found = sr.monitor(card, faulty, by="year")
    assert found["period", "feature", "alarm"].row(0) == (2024, fault.meta.output_name(), True)
    assert cause in found["note"][0]


def test_without_drift_alarms_are_rare_and_p_values_keep_their_level(card):
    alarms, small = false_alarms(card, 200, 150, min_psi=0)
    assert alarms < 0.005
    assert 0.02 < small < 0.08


def test_a_small_move_alarms_only_in_a_large_period(card):
    moved = NOW.with_columns(pl.col("debt_to_income") + 0.03)
    large, small = (
        sr.monitor(card, each).filter(feature="debt_to_income") for each in (moved, moved.head(150))
    )
    assert (large["alarm"][0], small["alarm"][0]) == (True, False)
    assert not sr.monitor(card, moved, min_psi=1)["alarm"].any()


def test_the_column_that_defines_the_periods_raises_no_alarm(card):
    found = sr.monitor(card, NOW, by="purpose").filter(feature="purpose")
    assert set(found["alarm", "note"].rows()) == {(False, "it defines the periods")}


def test_class_weights_are_no_part_of_the_baseline():
    rows = TRAIN.select("debt_to_income", "label")
    card = sr.fit_scorecard(rows, "label", bad=1, class_weight="balanced", radius=3.0)
    assert sr.monitor(card, rows)["psi", "score_psi", "score_shift"].row(0) == pytest.approx(
        [0] * 3
    )


def test_batches_of_a_lazy_frame_give_the_same(card, monkeypatch):
    rows = NOW.with_columns(weight=(pl.int_range(pl.len()) // 700 % 5) * 1e200)
    settings = {"by": pl.col("application_date").dt.quarter(), "label": "label", "weight": "weight"}
    whole = sr.monitor(card, rows, **settings)
    monkeypatch.setattr(source, "_BATCH_ROWS", 700)
    assert_frame_equal(sr.monitor(card, rows.lazy(), **settings), whole)
    repeated = rows[np.repeat(np.arange(rows.height), np.arange(rows.height) // 700 % 5)]
    plain = sr.monitor(card, repeated, **settings | {"weight": None})
    columns = "period", "feature", "points_shift", "mean_score", "gini", "observed"
    assert_frame_equal(*(each[columns].sort("period", "feature") for each in (plain, whole)))


def test_what_cannot_be_known_is_null_with_a_reason(card):
    month = pl.col("application_date").dt.month()
    label = pl.when(month == 3).then(0).when(month < 12).then("label")
    rows = NOW.filter(LATE & (month != 5)).with_columns(label=label)
    found = sr.monitor(card, rows, by="application_date", label="label").filter(feature="purpose")
    empty, alike, young = (
        found.filter(period=dt.date(2024, m, 1)).row(0, named=True) for m in (5, 3, 12)
    )
    assert (empty["rows"], empty["psi"], empty["alarm"], empty["mean_score"]) == (
        0,
        None,
        None,
        None,
    )
    assert empty["note"] == "the period has no rows"
    assert (alike["gini"], alike["observed"]) == (None, 0)
    assert "only one class" in alike["note"]
    assert (young["gini"], young["observed"], young["labelled"]) == (None, None, 0)
    assert "no row has a label" in young["note"]
    for nothing in (NOW.clear(), NOW.clear().lazy()):
        found = sr.monitor(card, nothing, by="year", label="label")
        assert set(found["psi", "note"].rows()) == {(None, "the period has no rows")}


def test_interactions_many_labels_and_an_offset():
    train, now = pages.shops(20_000), pages.shops(seed=1)
    model = pages.crossed_model(train)
    found = sr.monitor(model, now)
    # New rare labels are no drift.
    assert found.filter(feature="shop")["unseen_share"][0] > 0.01
    assert not found["alarm"].any()
    assert {"size", "age × size", "shop × kind"} < set(found["feature"])
    old, new = ((model.predict_score(each) - each["log_years"]).mean() for each in (train, now))
    assert found["points_shift"].sum() == pytest.approx(new - old)
    renamed = now.with_columns(pl.col("shop").str.replace("shop", "store"))
    assert sr.monitor(model, renamed)["feature", "alarm"].row(0) == ("shop", True)


def test_a_cards_pool_of_rare_labels_raises_no_alarm():
    train, now = pages.shops(seed=0), pages.shops(seed=1)
    bad = (train["shop"] == "shop 0").to_numpy() ^ (np.arange(train.height) % 4 == 0)
    groups = {
        "shop": [["shop 0"], train.filter(pl.col("shop") != "shop 0")["shop"].unique().to_list()]
    }
    card = sr.fit_scorecard(train.select("shop"), bad, bad=True, groups=groups)
    found = sr.monitor(card, now)
    assert (found["unseen_share"][0] > 0.05, found["alarm"][0]) == (True, False)


def test_trees_are_compared_with_a_reference_or_the_first_period():
    model, rows = awkward.tree_model(), awkward.edge_rows(awkward.EVERY)
    moved = rows.with_columns(amount=pl.lit(1.0))
    assert sr.monitor(model, moved, reference=rows)["feature", "alarm", "points_shift"].row(0) == (
        "amount",
        True,
        None,
    )
    found = sr.monitor(model, pl.concat([rows, moved]), by=np.arange(800) // 400)
    assert found["period", "feature"].row(0) == (1, "amount")
    with pytest.raises(sr.InputError, match="pass some as reference"):
        sr.monitor(model, rows)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"by": "annual_income"}, "the limit is 400"),
        ({"by": "absent"}, "no column 'absent'"),
        ({"by": pl.col("absent")}, "by cannot be evaluated"),
        ({"label": "year"}, "fitted on"),
        ({"weight": [1.0]}, "1 values for 12000 rows"),
        ({"min_psi": -1}, "min_psi must be"),
    ],
)
def test_refusals(card, arguments, cause):
    for rows in (NOW, NOW.lazy()):
        with pytest.raises(sr.InputError, match=cause):
            sr.monitor(card, rows, **arguments)


@pytest.mark.parametrize("name", ["x", "*", "^a.*$"])
def test_a_slope_is_watched_after_a_weighted_fit(name):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 3000))
    given = {"z": z, "w": rng.uniform(1, 3, 3000), "label": rng.logistic(size=3000) < x + z}
    rows, moved = (pl.DataFrame({name: x + shift, **given}) for shift in (0, 1))
    model = sr.AdditiveClassifier(linear=[name]).fit(rows, "label", sample_weight="w")
    same, other = (sr.monitor(model, each).filter(feature=name) for each in (rows, moved))
    assert same["psi"].item() < 1e-6
    assert other["psi"].item() > 0.5


def test_the_groups_may_be_named_like_a_pattern():
    loans = sr.datasets.make_loans(1500).select("age", "debt_to_income", "label")
    found = []
    for name in ("loan", "^a.*$"):
        rows = loans.hstack([pl.Series(name, np.arange(1500) // 3)])
        card = sr.fit_scorecard(rows, "label", bad=1, validation_group=name)
        found.append(sr.monitor(card, rows[:900]))
    assert_frame_equal(*found)
