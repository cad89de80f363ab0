import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fair
from polars.testing import assert_frame_equal

import stumprank as sr
from benches.peers.lending import impact_coverage
from tests.support import pages
from tests.support.data import read_set

LOANS = sr.datasets.make_loans(6_000, seed=1)


@pytest.mark.parametrize(
    ("name", "label", "bad"), [("compas", "label", 1), ("adult", "income", "<=50K")]
)
def test_group_rates_are_fairlearns(name, label, bad):
    rows = read_set(name).head(7_000)
    card = sr.fit_scorecard(rows.drop("sex", "race"), label, bad=bad, radius=3.0)
    weights, cutoff = (
        np.random.default_rng(0).exponential(size=rows.height),
        card.points(rows).median(),
    )
    found = sr.fairness(card, rows, label, group="race", cutoff=cutoff, weight=weights)
    measures = {
        "approval_rate": fair.selection_rate,
        "goods_declined": fair.false_negative_rate,
        "bads_approved": fair.false_positive_rate,
    }
    theirs = fair.MetricFrame(
        metrics=measures,
        y_true=(rows[label] != bad).to_numpy(),
        y_pred=(card.points(rows) >= cutoff).to_numpy(),
        sensitive_features=rows["race"].to_numpy(),
        sample_params={key: {"sample_weight": weights} for key in measures},
    ).by_group
    assert found["group"].to_list() == list(theirs.index)
    assert found[list(measures)].to_numpy() == pytest.approx(theirs.to_numpy())
    reference = found.filter("reference")["approval_rate"].item()
    assert found["impact_ratio"].to_numpy() == pytest.approx(theirs["approval_rate"] / reference)


def test_the_interval_of_the_impact_ratio_covers(card):
    assert 0.91 <= impact_coverage(card, LOANS, 400, 500, weighted=True) <= 0.985


def test_the_features_gaps_add_up_with_an_offset_and_interactions():
    rows = pages.shops()
    model = pages.crossed_model(rows)
    found = sr.fairness(
        model, rows, group=pl.col("size").alias("large") > 1, cutoff=-1, reference_group=False
    )
    scores, large = model.predict_score(rows), rows["size"] > 1
    assert found["approval_rate"][1] == pytest.approx((scores.filter(large) < -1).mean())
    parts = (
        model.contributions(rows.filter(large)).mean()
        - model.contributions(rows.filter(~large)).mean()
    )
    for name in ("log_years", "age × size", "shop"):
        assert found[f"gap_{name}"].to_list() == pytest.approx([0, parts[name][0]])
    assert found.select("^gap_.*$").sum_horizontal().to_numpy() == pytest.approx(
        found["points_gap"]
    )


def test_small_and_odd_groups_get_nulls_and_reasons(card):
    rows = LOANS.with_columns(card.points(LOANS)).sort("points")
    names = ["declined"] * 40 + [None] * 500 + ["most"] * 5445 + ["lucky"] * 12 + ["tiny"] * 3
    labels = rows.select(pl.when(pl.col("points") >= rows["points"][100]).then("label"))
    found = sr.fairness(card, rows, labels, group=names, cutoff=rows["points"][2000])
    declined, lucky, most, tiny, unknown = found.rows(named=True)
    assert (most["reference"], unknown["group"], lucky["impact_ratio"] > 1) == (True, None, True)
    assert (tiny["rows"], tiny["approval_rate"], tiny["points_gap"]) == (3, None, None)
    assert "fewer than 10 rows" in tiny["note"]
    assert (declined["impact_ratio"], declined["low"], declined["observed"]) == (0, 0, None)
    assert 0 < declined["high"] < 0.15
    assert "no row has a label" in declined["note"]
    nobody = sr.fairness(card, rows, group=names, cutoff=1e6).row(2, named=True)
    assert (nobody["impact_ratio"], nobody["note"]) == (None, "the reference has no approvals")


def test_a_grade_is_a_cutoff_and_a_group_that_is_a_feature_is_called_out(card):
    graded, group = card.with_grades({"A": 0.05, "B": 1}), np.arange(LOANS.height) % 2
    least = graded.points(LOANS).filter(graded.grade(LOANS) == "A").min()
    assert_frame_equal(
        *(sr.fairness(graded, LOANS, group=group, cutoff=each) for each in ("A", least))
    )
    with pytest.warns(UserWarning, match="'purpose' is a feature"):
        sr.fairness(card, LOANS, group="purpose", cutoff=540)


def with_proxies(seed):
    """Two near copies of the group, which says little about the outcome."""
    rng = np.random.default_rng(seed)
    group, merit = rng.random(4_000) < 0.4, rng.normal(size=4_000)
    bad = rng.random(4_000) < 1 / (1 + np.exp(1 + 1.5 * merit - group))
    proxies = {name: group ^ (rng.random(4_000) < 0.02) for name in ("a", "b")}
    return pl.DataFrame({"merit": merit, **proxies, "group": group, "bad": bad})


def test_the_search_finds_proxies_and_judges_them_on_the_test_rows():
    train, test = with_proxies(0), with_proxies(1)
    # `fit_scorecard` would keep only one of the three.
    card = sr.Scorecard.from_model(
        sr.AdditiveClassifier(smoothing=0.01, radius=10.0).fit(train, "bad")
    )
    with pytest.warns(UserWarning, match="every alternative leaves it out"):
        found = sr.fairer_alternatives(card, train, test, "bad", group="group", approval_rate=0.6)
    assert found["card"][0] == card
    assert not any("group" in each.features for each in found["card"].to_list()[1:])
    first, last = found.row(0, named=True), found.row(-1, named=True)
    assert last["card"].features == ["merit"]
    assert first["high"] < 0.8 < 0.9 < last["low"]
    risk = -last["card"].points(test)
    assert last["gini"] == pytest.approx(sr.metrics.gini(test["bad"], risk))
    assert last["gini_change"] == pytest.approx(last["gini"] - first["gini"])
    assert last["gini_change_low"] < last["gini_change"] < last["gini_change_high"] < 0
    approved = sr.metrics.best_instances(-risk, 0.6)
    rates = sorted(approved.filter(side).mean() for side in (test["group"], ~test["group"]))
    assert last["impact_ratio"] == pytest.approx(rates[0] / rates[1])


def test_the_search_refits_a_card_whose_held_out_rows_were_not_saved():
    train, test = with_proxies(0), with_proxies(1)
    card = sr.fit_scorecard(train.drop("group"), "bad", bad=True, validation=test.drop("group"))
    found = sr.fairer_alternatives(card, train, test, "bad", group="group", approval_rate=0.6)
    assert found["card"][-1].settings.get("validation") is None
    assert found.height > 1


def test_on_adult_a_clearly_fairer_card_is_found():
    rows = read_set("adult").select(
        "age", "education-num", "marital-status", "relationship", "sex", "income"
    )
    train, test = rows[:5_000], rows[5_000:20_000]
    card = sr.fit_scorecard(train.drop("sex"), "income", bad="<=50K", radius=8.0)
    found = sr.fairer_alternatives(card, train, test, "income", group="sex", approval_rate=0.25)
    assert found["low"].max() > found["high"][0] + 0.2
    assert found["gini_change_high"][-1] < 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda c: sr.fairness(c, LOANS, group="annual_income", cutoff=1), "the limit is 36"),
        (lambda c: sr.fairness(c, LOANS, group="label", cutoff="A"), "cutoff must be"),
        (lambda c: sr.fairness(c, LOANS.clear(), group="label", cutoff=1), "no rows"),
        (lambda c: sr.fairness(c, LOANS, group="label", cutoff=1, reference_group=7), "not among"),
        (
            lambda c: sr.fairer_alternatives(
                c, LOANS, LOANS, "label", group="label", approval_rate=70
            ),
            "approval_rate",
        ),
        (
            lambda c: sr.fairer_alternatives(
                c, LOANS, LOANS[:40], "label", group="label", approval_rate=0.7
            ),
            "two groups",
        ),
    ],
)
def test_refusals(card, call, cause):
    with pytest.raises(sr.InputError, match=cause):
        call(card)


def test_the_search_passes_over_a_move_that_would_lose_an_edit():
    rows = sr.datasets.make_loans(3_000).with_columns(older=pl.col("age") >= 35)
    names = ["age", "debt_to_income", "credit_utilization"]
    card = sr.fit_scorecard(rows.select(*names, "label"), "label", bad=1, keep="age")
    texts = {("age", text): f"Age {text}" for text in card.table().filter(feature="age")["bin"]}
    policy = {"group": "older", "approval_rate": 0.7}
    free, worded = (
        sr.fairer_alternatives(each, rows, rows, "label", **policy)["change"].str.contains("in age")
        for each in (card, card.with_reasons(texts))
    )
    assert (free.any(), worded.any()) == (True, False)
