"""The page is read back, and its figures are checked against plain computations."""

import datetime as dt
import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp, norm
from sklearn.metrics import roc_auc_score

import stumprank as sr
from stumprank._core import stats
from stumprank._lending.periods import Periods
from stumprank._report.sections.discrimination import ks_interval, traced
from stumprank.metrics._cases import Cases
from tests.support import awkward
from tests.support.pages import TEST, TRAIN

Y = TEST["label"].to_numpy()


def test_discrimination_and_the_paired_test(card, write):
    risk, rival = -card.points(TEST).to_numpy(), TEST["debt_to_income"]
    page = write(card, challenger="debt_to_income")
    measures, auc = page["Measure"], roc_auc_score(Y, risk)
    assert measures["AUC"]["Scorecard"] == f"{auc:.4f}"
    assert measures["Gini"]["Scorecard"] == f"{2 * auc - 1:.4f}"
    assert measures["KS"]["Scorecard"] == f"{ks_2samp(risk[Y == 1], risk[Y == 0]).statistic:.4f}"
    assert (
        measures["Local AUC, top 10%"]["Scorecard"] == f"{sr.metrics.local_auc(Y, risk, 0.1):.4f}"
    )
    assert measures["AUC"]["Difference"] == f"{auc - roc_auc_score(Y, rival):+.4f}"
    assert measures["AUC"]["p-value"] == "< 0.001"
    assert page.status("Against the challenger") == "Pass"


@pytest.mark.parametrize("weighted", [False, True])
def test_the_interval_of_ks_covers(weighted):
    rng, truth, covered = np.random.default_rng(0), 2 * norm.cdf(0.5) - 1, 0
    for _ in range(200):
        events = rng.random(3_000) < 0.2
        risk = rng.normal(size=3_000) + events
        weights = rng.exponential(size=3_000) if weighted else None
        widest = traced(stats.Ranking(events, risk, weights))[1]
        found = ks_interval(widest, events, risk, Cases(3_000, weights))
        covered += found.low <= truth <= found.high
    assert 0.9 <= covered / 200 <= 0.99


def test_each_cutoff_accepts_whom_it_says(card, write):
    points, table = card.points(TEST).to_numpy(), write(card)["Accept from"]
    assert len(table) > 15
    for cutoff, row in table.items():
        accepted = points >= int(cutoff)
        assert float(row["Accepted"][:-1]) == pytest.approx(100 * accepted.mean(), abs=0.051)
        assert row["Bad rate, accepted"] == f"{Y[accepted].mean():.2%}"
        assert row["Bads declined"] == f"{(~accepted)[Y == 1].mean():.1%}"


def test_each_grade_holds_whom_it_says(card, write):
    points, chances = card.points(TEST).to_numpy(), card.predict_probability(TEST).to_numpy()
    grades = write(card)["Grade"]
    assert len(grades) == 10
    for row in grades.values():
        band = row["Points"].replace("or more", "to 9999")
        low, high = re.sub(r"(\d+) or fewer", r"0 to \1", band).split(" to ")
        inside = (points >= int(low)) & (points <= int(high))
        assert (row["Cases"], row["Bads"]) == (f"{inside.sum():,}", f"{Y[inside].sum():,}")
        assert row["Predicted"] == f"{chances[inside].mean():.2%}"


def test_the_page_lists_the_card_and_the_samples_rates(card, write):
    table = card.table().filter(feature="debt_to_income", kind="interval")
    shown = next(each for each in write(card).all("Bin") if table["bin"][0] in each)
    for row in table.iter_rows(named=True):
        inside = TEST["debt_to_income"].is_between(row["lower"], row["upper"], "left").to_numpy()
        assert shown[row["bin"]]["Points"] == str(row["points"])
        assert shown[row["bin"]]["Bad rate, development"] == f"{row['bad_rate']:.2%}"
        assert shown[row["bin"]]["Bad rate, sample"] == f"{Y[inside].mean():.2%}"


def test_drift_is_found_in_its_feature_and_its_period(card, write):
    late = pl.col("application_date") >= dt.date(2024, 10, 1)
    moved = TEST.with_columns(pl.col("debt_to_income") + 0.4 * late)
    page = write(card, moved, by="application_date")
    last, edges = moved.filter(late), card.edges["debt_to_income"]
    feature = sr.metrics.psi(TRAIN["debt_to_income"], last["debt_to_income"], bins=edges)
    assert page["Feature"]["debt_to_income"]["2024 Q4"] == f"{feature:.2f}"
    score = sr.metrics.psi(-card.points(TRAIN), -card.points(last))
    assert page["Period"]["2024 Q4"]["PSI"] == f"{score:.3f}"
    gini = 2 * roc_auc_score(last["label"], -card.points(last)) - 1
    assert page["Period"]["2024 Q4"]["Gini"] == f"{gini:.3f}"
    assert page.status("Stability of the points") == "Review"
    assert write(card).status("Stability of the points") == "Pass"
    # What the card recorded of its training rows stands in for them exactly.
    given = write(card, moved, by="application_date", reference=TRAIN.drop("label").lazy())
    assert (given["Feature"], given["Period"]) == (page["Feature"], page["Period"])


def test_failures_are_flagged(card, write):
    worse = TEST.with_columns(pl.col("label") | (pl.int_range(pl.len()) % 10 == 0).cast(pl.Int8))
    page = write(card, worse, challenger=worse["label"] + worse["debt_to_income"] * 3)
    assert page.status("Calibration overall") == page.status("Calibration by grade") == "Review"
    assert page.status("Against the challenger") == "Watch"
    assert write(card, label=1 - Y).status("Ranks better than chance") == "Review"
    with pytest.warns(UserWarning, match="negate them if they are points"):
        turned = write(card, challenger=card.points(TEST))["Measure"]["Gini"]
    assert turned["Challenger"] == turned["Scorecard"]


def test_a_small_miss_in_a_huge_sample_needs_no_review(card, write):
    rows = TEST.with_columns(chance=card.predict_probability(TEST) * 1.04)
    sides = ((1, pl.col("chance")), (0, 1 - pl.col("chance")))
    counted = pl.concat(rows.with_columns(label=y, n=(1e4 * p).round()) for y, p in sides)
    page = write(card, counted, counts="n", validation_group=False)
    assert page.status("Calibration overall") == page.status("Calibration by grade") == "Watch"


def test_a_challenger_that_points_the_other_way_is_turned(card, write):
    other = sr.AdditiveClassifier(positive=0, radius=3.0).fit(TRAIN, "label")
    expected = roc_auc_score(Y, -other.predict_score(TEST))
    assert write(card, challenger=other)["Measure"]["AUC"]["Challenger"] == f"{expected:.4f}"


def test_whole_weights_give_the_rates_of_repeated_rows(card, write):
    weights = np.random.default_rng(0).integers(0, 4, TEST.height)
    weighted = write(card, weight=weights, by="region")
    repeated = write(card, TEST[np.repeat(np.arange(TEST.height), weights)], by="region")
    for first in ("Accept from", "Bin"):
        assert weighted.all(first) == repeated.all(first)
    for first, column in (("Measure", "Scorecard"), ("Grade", "Observed"), ("Segment", "PSI")):
        rows = zip(weighted[first].values(), repeated[first].values(), strict=True)
        assert all(ours[column] == theirs[column] for ours, theirs in rows)


def hostile_rows():
    rows = awkward.edge_rows(awkward.EVERY)
    return rows.with_columns(label=pl.int_range(pl.len()) % 2)


def test_text_stays_text_and_nothing_is_fetched(write):
    card = sr.Scorecard.from_model(awkward.additive_model(), pdo=2000)
    page = write(card, hostile_rows(), by="kind", title="<img src=x>")
    assert not page.tags & {"script", "img", "link", "r", "iframe"}
    assert not re.search(r"https?:|url\(|@import|\bnan\b", page.source)
    assert {"<script>alert(1)</script>", "=1+1"} <= page["Segment"].keys()
    assert any({"<script>alert(1)</script>", "=1+1"} <= each.keys() for each in page.all("Bin"))
    assert set(awkward.NAMES) <= page["Feature"].keys()


def test_the_checksum_is_that_of_the_saved_file(card, write, tmp_path):
    card.save(tmp_path / "card.json")
    assert json.loads((tmp_path / "card.json").read_bytes())["sha256"] in write(card).source


def test_models_that_are_no_cards(write):
    rows = hostile_rows()
    trees = write(awkward.tree_model(), rows, reference=rows)
    assert trees.status("Stability of the features") == "Pass"
    assert len(trees["Feature"]) == len(awkward.EVERY)
    ranker = write(awkward.additive_model(labels=None, link=None), rows)
    assert ranker.status("Calibration") == ranker.status("Stability of the score") == "Not tested"
    assert "details" in ranker.tags
    assert "the first group (False)" in write(awkward.tree_model(), rows, by="flag").source


def test_tiny_samples_and_constant_scores_get_a_page(card, write):
    few = pl.concat([TEST.filter(label=1).head(1), TEST.filter(label=0).head(3)])
    assert write(card, few, by="application_date").status("Ranks better than chance") == "Watch"
    same = TEST[[0] * 50].with_columns(label=pl.int_range(50) % 2)
    assert write(card, same, reference=same)["Measure"]["AUC"]["Scorecard"] == "0.5000"


@pytest.mark.parametrize(
    ("days", "step", "names"),
    [
        (2, 1, ["2024-01-01", "2024-01-02"]),
        (21, 1, ["2024-W01", "2024-W02", "2024-W03"]),
        (150, 1, ["2024-01", "2024-02", "2024-03", "2024-04", "2024-05"]),
        (2100, 30, ["2024", "2025", "2026", "2027", "2028", "2029"]),
    ],
)
def test_dates_are_grouped_to_a_readable_number_of_periods(days, step, names):
    dates = [dt.datetime(2024, 1, 1, 9) + dt.timedelta(days=k) for k in range(0, days, step)]
    days = pl.Series([*dates, None])
    periods = Periods.of(days)
    assert periods.names == [*names, "(missing)"]
    assert periods.locate(days)[[0, -2, -1]].tolist() == [0, len(names) - 1, len(names)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"label": "outcome"}, "no column 'outcome'"),
        ({"label": Y + 1}, r"are \(1, 2\), but the scorecard was fitted on \(0, 1\)"),
        ({"label": Y * 0}, "only one class"),
        ({"frame": TEST.clear()}, "frame has no rows"),
        ({"reference": TRAIN.drop("debt_to_income")}, "no column 'debt_to_income'"),
        ({"by": "annual_income"}, "the limit is 36"),
        ({"by": pl.col("absent")}, "by cannot be evaluated"),
        ({"challenger": [1.0]}, "1 values for 4000 rows"),
        ({"positive": 0}, "leave out positive="),
        ({"top": 10}, "top must be"),
    ],
)
def test_refusals_leave_no_file(card, write, tmp_path, arguments, cause):
    with pytest.raises(sr.InputError, match=cause):
        write(card, **arguments)
    assert not list(tmp_path.iterdir())
