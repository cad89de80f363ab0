"""The monitor's checks: against training, whatever the model and however its rows were sampled."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import somersd
from sklearn.metrics import roc_auc_score

import stumprank as sr
from benches.peers import monitoring as bench
from benches.peers.monitoring import BAD, LOT, alarmed, loans
from stumprank._lending import source
from tests.support.pages import Page

TRAIN, NOW = loans(8_000, 0), loans(6_000, 1)
DEAD, DOUBLED = NOW.with_columns(BAD.reverse()), NOW.with_columns(BAD | (LOT < 0.09).cast(pl.Int8))
RANKING, LEVEL = "Ranking against training", "Calibration overall"


def verdicts(subject, rows, **arguments):
    found = sr.monitor(subject, rows, checks=True, **{"label": "label"} | arguments)
    return dict(found["check", "verdict"].rows())


@pytest.fixture(scope="module")
def card():
    return bench.card(TRAIN)


@pytest.mark.parametrize("fault", bench.FAULTS)
def test_each_planted_fault_is_caught(card, fault):
    assert alarmed(card, bench.FAULTS[fault](loans(12_000, 2)))


@pytest.mark.parametrize("name", bench.SUBJECTS)
def test_every_kind_of_model_passes_stable_rows_and_fails_changed_outcomes(name):
    fit, prepared = bench.SUBJECTS[name]
    subject = fit(prepared(TRAIN))
    assert not alarmed(subject, prepared(NOW))
    assert verdicts(subject, prepared(DEAD))[RANKING] == "Review"
    expected = "Not tested" if name == "a ranker" else "Review"
    assert verdicts(subject, prepared(DOUBLED))[LEVEL] == expected


def test_stable_periods_seldom_raise_an_alarm():
    assert bench.false_alarms("a card", 4_000, 500, 50, 2) <= 0.02


@pytest.mark.parametrize(
    "estimator",
    [sr.BoostingClassifier(n_rounds=20), sr.MirrorAveragingClassifier(), sr.SVMRanker()],
    ids=lambda each: type(each).__name__,
)
def test_a_saved_model_keeps_its_baseline(estimator, tmp_path):
    estimator.fit(TRAIN, "label").save(tmp_path / "model.json")
    model = sr.load(tmp_path / "model.json")
    own = sr.monitor(model, TRAIN)
    assert own["psi"].max() == pytest.approx(0, abs=1e-6)
    assert own["score_psi"][0] == pytest.approx(0, abs=1e-6)
    gini = 2 * roc_auc_score(TRAIN["label"], model.predict_score(TRAIN)) - 1
    assert model._about.baseline.ranking.observed == pytest.approx(gini, rel=1e-5)
    moved = sr.monitor(model, NOW.with_columns(pl.col("debt_to_income") * 100))
    assert moved["feature", "alarm"].row(0) == ("debt_to_income", True)
    assert verdicts(model, DEAD)[RANKING] == "Review"


def test_a_baseline_holds_no_label_that_the_model_does_not(tmp_path):
    rows = TRAIN.head(2_000).with_columns(
        pl.when(pl.int_range(pl.len()) < 3)
        .then(pl.lit("Ada Byron"))
        .otherwise("purpose")
        .alias("purpose")
    )
    sr.BoostingClassifier(n_rounds=5).fit(rows, "label").save(tmp_path / "model.json")
    saved = (tmp_path / "model.json").read_text("utf-8")
    assert ('"baseline"' in saved, "Byron" in saved) == (True, False)


def test_a_card_saved_without_a_baseline_is_held_to_what_its_points_promise(card):
    old = sr.Scorecard(card._content.described(baseline=None, training=None))
    assert set(verdicts(old, NOW).values()) == {"Pass"}
    assert verdicts(old, DEAD)[RANKING] == verdicts(old, DOUBLED)[LEVEL] == "Review"


@pytest.mark.filterwarnings("ignore:column 'shop' has")
def test_labels_that_were_lucky_in_training_raise_no_alarm():
    def rows(seed):
        rng = np.random.default_rng(seed)
        shop = (1_200 * rng.random(6_000) ** 1.5).astype(int)
        return pl.DataFrame({"shop": shop.astype(str), "label": rng.random(6_000) < shop % 3 / 4})

    model = sr.BoostingClassifier(n_rounds=10).fit(rows(0), "label")
    found = sr.monitor(model, rows(1))
    assert (found["psi"][0] > 0.02, found["alarm"][0]) == (True, False)
    assert sr.monitor(model, rows(1).with_columns(pl.col("shop") + "x"))["alarm"][0]


def test_a_regressors_baseline_has_somers_d():
    rows = TRAIN.head(80).select("annual_income", "term_months", "loan_amount")
    model = sr.AdditiveRegressor().fit(rows, "loan_amount").model_
    expected = somersd(rows["loan_amount"], model.predict_score(rows)).statistic
    assert model._about.baseline.ranking.observed == pytest.approx(expected, rel=1e-5)


def test_an_edited_card_finds_its_own_training_rows_unchanged(card):
    bins = card.table().filter(feature="debt_to_income")["bin"]
    without = card.with_points({("debt_to_income", each): 0 for each in bins})
    raised = card.with_points({("debt_to_income", bins[0]): -40})
    for edited in (
        without,
        raised,
        card.calibrate(bad_rate=0.2),
        raised.calibrate(TRAIN, bad_rate=0.03),
        raised.calibrate(TRAIN, "label", bad_rate=0.03).with_points(
            {("annual_income", "(missing)"): 0}
        ),
    ):
        assert set(verdicts(edited, TRAIN).values()) == {"Pass"}
        assert sr.monitor(edited, TRAIN)["score_psi"][0] == pytest.approx(0)
        assert verdicts(edited, DEAD)[RANKING] == "Review"
    # The card no longer needs that column, but its baseline does.
    lacking = verdicts(without, TRAIN.drop("debt_to_income"))
    assert lacking[RANKING] == lacking["Stability of the points"] == "Not tested"


def test_a_card_that_takes_the_other_label_for_bad_has_its_models_baseline():
    model = sr.AdditiveClassifier(positive=0, class_weight="balanced").fit(TRAIN, "label")
    card = sr.Scorecard.from_model(model, bad=1, reference=TRAIN)
    assert set(verdicts(card, NOW).values()) == {"Pass"}
    assert verdicts(card, DOUBLED)[LEVEL] == "Review"


def test_what_could_not_have_failed_is_not_tested(card):
    assert verdicts(card, NOW, label=None)[RANKING] == "Not tested"
    few = verdicts(card, NOW.head(60))
    assert few[RANKING] == few[LEVEL] == "Not tested"
    assert sr.monitor(card, NOW.head(4), label="label")["observed"][0] is None


def test_the_frame_the_table_and_the_page_agree(card, tmp_path):
    parts = {202311: NOW, 202312: DEAD, 202402: DOUBLED}
    rows = pl.concat(each.with_columns(month=month) for month, each in parts.items())
    settings = {"by": "month", "label": "label"}
    found = sr.monitor(card, rows, tmp_path / "page.html", **settings)
    assert set(found.filter("ranking_alarm")["period"]) >= {202312}
    urgent = sr.monitor(card, rows, checks=True, **settings).filter(pl.col("verdict") != "Pass")
    assert set(urgent.filter(check=RANKING)["sample"].cast(int)) == set(
        found.filter("ranking_alarm")["period"]
    )
    assert urgent.filter(check=LEVEL)["sample", "verdict"].rows() == [("202402", "Review")]
    assert urgent.filter(check="Empty periods")["sample"].to_list() == ["2024-01"]
    page = Page(tmp_path / "page.html")
    assert page.status(RANKING) == page.status(LEVEL) == "Review"
    assert page.finding(LEVEL)["Result"].startswith("In 202402")


@pytest.mark.filterwarnings("error")
def test_copies_of_a_loan_count_once_in_memory_and_in_batches(monkeypatch):
    card = bench.card(bench.panel(TRAIN.head(3_000)), validation_group="loan")
    once = NOW.head(1_500).with_row_index("loan")
    often = pl.concat([once] * 6)
    expected, found = (sr.monitor(card, each, label="label") for each in (once, often))
    figures = "p_value", "calibration_p", "gini_low", "observed_high"
    assert_frame_equal(found[figures], expected[figures], abs_tol=0.01)
    apart = sr.monitor(card, often, label="label", validation_group=False)
    assert apart["gini_low"][0] > found["gini_low"][0] + 0.03
    monkeypatch.setattr(source, "_BATCH_ROWS", 1_000)
    assert_frame_equal(sr.monitor(card, often.lazy(), label="label"), found)


def test_counts_stand_for_repeated_rows(card):
    rows = NOW.head(1_500).with_columns(n=pl.int_range(pl.len()) % 4)
    repeated = rows[np.repeat(np.arange(rows.height), rows["n"])]
    found = sr.monitor(card, rows, label="label", counts="n")
    expected = sr.monitor(card, repeated, label="label", validation_group=False)
    assert_frame_equal(*(each.drop("rows", "labelled") for each in (found, expected)), rel_tol=1e-3)


def test_a_few_large_groups_still_show_a_fault():
    old, new = (each.with_columns(branch=pl.int_range(pl.len()) % 30) for each in (TRAIN, NOW))
    card = bench.card(old, validation_group="branch")
    found = sr.monitor(card, new.with_columns(pl.col("debt_to_income") * 1.3))
    assert found["feature", "alarm"].row(0) == ("debt_to_income", True)


def test_a_thinly_sampled_category_raises_no_false_alarms(card):
    rows = loans(60_000, 3).with_columns(at=pl.int_range(pl.len()) % 40)
    thin = pl.col("purpose") == "small_business"
    rows = rows.filter(~thin | (LOT < 0.04)).with_columns(w=pl.when(thin).then(25.0).otherwise(1))
    found = sr.monitor(card, rows, by="at", weight="w").filter(feature="purpose")
    assert (found["p_value"] < 0.05).mean() <= 0.075


def test_the_fits_weights_are_used_unless_refused_or_absent(tmp_path):
    rows = bench.sampled(TRAIN)
    card = bench.card(rows, sample_weight="weight")
    rate = np.average(rows["label"], weights=rows["weight"])
    assert sr.monitor(card, rows.lazy(), label="label")["observed"][0] == pytest.approx(rate)
    plain = sr.monitor(card, rows, label="label", weight=False)
    assert plain["observed"][0] == pytest.approx(rows["label"].mean())
    with pytest.warns(sr.DataWarning, match="'weight', which these rows lack, so .* unweighted"):
        assert_frame_equal(sr.monitor(card, rows.drop("weight"), label="label"), plain)
    sr.monitor(card, rows.drop("weight"), tmp_path / "page.html")
    assert "unweighted" in Page(tmp_path / "page.html").source
