"""The report's table of checks: what it inherits, and what it makes of a card's tables."""

import re

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from benches.peers import monitoring as bench
from benches.peers.monitoring import BAD, LOT, loans
from stumprank._data.feature import Feature
from stumprank._lending import soundness
from stumprank._lending.subject import ScoredRows, Subject
from tests.support import pages
from tests.support.pages import TEST, TRAIN, Page


@pytest.fixture
def judge(tmp_path):
    def judged(subject, rows=TEST, **arguments):
        found = sr.report(subject, rows, "label", tmp_path / "report.html", **arguments)
        return {row["check"]: row for row in found.iter_rows(named=True)}

    return judged


def verdict(checks, name):
    return checks[name]["verdict"]


def test_the_frame_is_the_pages_summary(card, tmp_path):
    samples = {"old": TRAIN, "new": TEST.with_columns(BAD.reverse())}
    found = sr.report(card, samples, "label", tmp_path / "page.html", age="age")
    assert found.columns == ["check", "sample", "value", "verdict"]
    page = Page(tmp_path / "page.html")
    shown = {name: row["Status"] for table in page.all("Check") for name, row in table.items()}
    names = found.select(pl.concat_str("check", "sample", separator=", ", ignore_nulls=True))
    assert shown == dict(zip(names.to_series(), found["verdict"], strict=True))
    ranking = found.filter(check="Ranking against training")
    assert ranking["sample", "verdict"].rows() == [("new", "Review"), ("old", "Pass")]
    assert ranking["value"][1] == pytest.approx(
        sr.metrics.gini(TRAIN["label"], -card.points(TRAIN))
    )


def test_checks_that_did_not_run_are_counted_apart(write):
    page = write(sr.AdditiveRanker().fit(TRAIN, "label"))
    statuses = [row["Status"] for table in page.all("Check") for row in table.values()]
    assert page.status("Calibration") == "Not tested"
    assert f"of {len(statuses) - 1} checks need" in page.source
    assert "1 more was not tested" in page.source


def test_a_backtest_that_could_not_fail_does_not_pass(card, judge):
    checks = judge(card, validation_group=np.arange(TEST.height) * 0)
    assert verdict(checks, "Calibration overall") == "Not tested"


def test_the_fits_weights_are_used_or_the_page_says_that_they_are_not(write):
    rows = bench.sampled(loans(12_000, 0))
    card = bench.card(rows, sample_weight="weight")
    assert write(card, rows).tables == write(card, rows, weight="weight").tables
    refused, absent = write(card, rows, weight=False), write(card, rows.drop("weight"))
    assert refused.tables == absent.tables != write(card, rows).tables
    assert ("unweighted" in refused.source, "unweighted" in absent.source) == (False, True)


def ranges(page):
    ends = re.findall(r">([-−+\d.]+)%? to ([-−+\d.]+)%?<", page.source.replace("−", "-"))
    return np.array([float(high) - float(low) for low, high in ends])


@pytest.mark.parametrize("kind", ["card", "regressor"])
def test_no_interval_on_the_page_narrows_with_copies_of_each_loan(card, write, kind):
    subject = card if kind == "card" else sr.AdditiveRegressor().fit(TRAIN, "label")
    once = TEST.with_row_index("loan")
    settings = {"by": "region", "challenger": "debt_to_income", "validation_group": "loan"}
    single, copied = (write(subject, rows, **settings) for rows in (once, pl.concat([once] * 4)))
    assert len(ranges(single)) > 30
    assert ranges(copied) == pytest.approx(ranges(single), rel=0.1)
    assert "4,000 groups" in copied.source


def test_counts_give_the_page_of_repeated_rows(card, write):
    rows = TEST.with_columns(n=pl.int_range(pl.len()) % 4)
    repeated = rows[np.repeat(np.arange(rows.height), rows["n"])]
    counted, plain = write(card, rows, counts="n"), write(card, repeated, validation_group=False)
    for first in ("Measure", "Grade", "Accept from", "Bin"):
        assert counted.all(first) == plain.all(first)


def test_a_period_can_fail_a_report_whose_whole_sample_passes(card, judge):
    rows = loans(12_000, 1).with_columns(month=np.repeat(["12/2023", "01/2024"], [10_500, 1_500]))
    late = pl.col("month") == "01/2024"
    dead = rows.with_columns(pl.when(late).then(BAD.reverse()).otherwise(BAD))
    assert verdict(judge(card, dead, by="month"), "Ranking against training, by period") == "Review"
    moved = rows.with_columns(pl.when(~late).then("debt_to_income"))
    assert verdict(judge(card, moved, by="month"), "Stability of the features") == "Review"


def test_a_card_is_judged_against_its_long_run_rate(card, judge):
    def overall(rate, rows):
        return verdict(judge(card.calibrate(bad_rate=rate), rows), "Calibration overall")

    rows, usual = loans(20_000, 0), TRAIN["label"].mean()
    rows = rows.with_columns(
        label=np.random.default_rng(0).binomial(1, card.predict_probability(rows))
    )
    own = judge(card.calibrate(bad_rate=0.04), TRAIN)
    assert {row["verdict"] for name, row in own.items() if "Calibration" in name} == {"Pass"}
    halved, between = (rows.with_columns(BAD * (rate / usual > LOT)) for rate in (0.04, 0.06))
    assert (overall(0.04, halved), overall(0.04, between)) == ("Pass", "Watch")
    assert overall(0.04, rows.with_columns(BAD | (LOT < 0.09).cast(pl.Int8))) == "Review"
    assert overall(0.2, rows.with_columns(BAD | (LOT < 0.04).cast(pl.Int8))) == "Pass"
    riskier = judge(card.calibrate(bad_rate=0.04), rows.filter(pl.col("age") < 30))
    assert verdict(riskier, "Calibration to the long-run rate") == "Watch"


def test_a_sound_card_passes(card, judge):
    checks = judge(card)
    for name in ("Signs of the features", "Collinearity", "Empty and zero answers"):
        assert verdict(checks, name) == "Pass"


def test_points_that_run_against_their_features_trend(judge, write):
    rng = np.random.default_rng(0)
    first, noise = rng.normal(size=(2, 6_000))
    # On its own, more of the second is riskier. Given the first, it is safer.
    second = 0.7 * first + 0.7 * noise
    bad = rng.random(6_000) < 1 / (1 + np.exp(2 - 2 * first + 0.8 * second))
    rows = pl.DataFrame({"first": first, "second": second, "label": bad})
    page = write(sr.AdditiveClassifier().fit(rows, "label"), rows)
    assert page.status("Signs of the features") == "Review"
    assert page.finding("Signs of the features")["Result"].endswith("ways: second.")


def test_inflation_factors_are_those_of_a_regression_on_the_others(judge):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 3_000))
    rows = pl.DataFrame({"a": a, "b": b, "sum": a + b + 0.3 * c, "label": a + b + c > 0})
    model = sr.BoostingClassifier(n_rounds=20).fit(rows, "label")
    subject = Subject.of(model)
    found = {
        each.feature: each for each in soundness.overlaps(subject, [], ScoredRows.of(subject, rows))
    }
    ranks = rows.select(pl.col("a", "b", "sum").rank()).to_numpy()
    others = np.column_stack([np.ones(3_000), ranks[:, :2]])
    unexplained = np.linalg.lstsq(others, ranks[:, 2])[1][0] / ranks[:, 2].var() / 3_000
    assert found["sum"].inflation == pytest.approx(1 / unexplained)
    assert verdict(judge(model, rows), "Collinearity") in ("Watch", "Review")


def carded(terms, rows):
    return sr.Scorecard.from_model(pages.counted_model(terms, rows), bad=1)


@pytest.mark.parametrize(
    ("risks", "answer"),
    [
        ([-1, 0.5, 0, -0.5, 0], "a zero"),
        ([1, 0.5, 0, -0.5, -1], "an empty answer"),
        # Less is safer throughout, as with arrears.
        ([-1, 0, 0.5, 1, 0], None),
    ],
)
def test_an_empty_or_zero_answer_that_earns_the_most(write, risks, answer):
    rows = TEST.with_columns(pl.when(LOT < 0.05).then(0).otherwise("annual_income").alias("pay"))
    card = carded([((Feature("pay", "number", (1.0, 4e4, 6e4)),), risks)], rows)
    found = write(card, rows).finding("Empty and zero answers")
    assert found["Status"] == ("Watch" if answer else "Pass")
    assert answer is None or f"{answer} for pay" in found["Result"]


def test_the_rule_on_age(judge):
    rows, name = TEST.with_columns(pl.col("age").cast(pl.Float64)), "Age 62 and over"
    age, debt = Feature("age", "number", (30.0, 60.0)), Feature("debt_to_income", "number", (0.3,))
    fair = [((age,), [0.5, 0, 0, 0]), ((debt,), [0, 1, 0])]
    assert verdict(judge(carded(fair, rows), rows, age="age"), name) == "Pass"
    assert name not in judge(carded(fair, rows), rows)

    unfair = carded([((age,), [0.5, -0.5, 0, 0])], rows)
    points = unfair.table()["points"]
    found = judge(unfair, rows, age="age")[name]
    assert (found["verdict"], found["value"]) == ("Review", points[1] - points[2])
    # Only the elderly with debts do worse.
    crossed = ((age, debt), [[0, 0, 0], [0, 0, 0], [0, 0.3, 0], [0, 0, 0]])
    assert verdict(judge(carded([*fair, crossed], rows), rows, age="age"), name) == "Review"

    assert verdict(judge(carded(fair[1:], rows), rows, age="age"), name) == "Pass"
    assert verdict(judge(carded(fair, rows), rows, age="debt_to_income"), name) == "Not tested"
    with pytest.raises(sr.InputError, match="no column 'Age'"):
        judge(unfair, rows, age="Age")


def test_no_rate_of_a_handful_of_rows_is_shown(card, write):
    page = write(card, TEST.head(60))
    for table in page.all("Bin"):
        for row in table.values():
            if (share := row["Share, sample"]) != "":
                assert (row["Bad rate, sample"] == "") == (float(share[:-1]) * 0.6 < 4.5)
    assert next(iter(page["Accept from"].values()))["Bad rate, declined"] == ""
