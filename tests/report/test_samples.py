"""Samples side by side, the card's record, fairness, interactions and the monitor's page."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.metrics import brier_score_loss

import stumprank as sr
from tests.support import pages
from tests.support.pages import TEST, TRAIN, Page

BOTH = {"development": TRAIN, "out of time": TEST}


def test_each_sample_has_its_figures_and_the_change_is_tested(card, write):
    flipped = pl.col("label") ^ (pl.int_range(pl.len()) % 12 == 0).cast(pl.Int8)
    both = BOTH | {"out of time": TEST.with_columns(flipped)}
    page = write(card, both)
    old, new = (
        sr.metrics.auc_interval(each["label"], -card.points(each)) for each in both.values()
    )
    row = page["Measure"]["AUC"]
    assert (row["development"], row["out of time"]) == (f"{old.value:.4f}", f"{new.value:.4f}")
    change = next(r for table in page.tables for r in table if r[:2] == ["out of time", "AUC"])
    reach = norm.ppf(0.975) * np.hypot(old.stderr, new.stderr)
    difference = new.value - old.value
    assert change[2:4] == [
        f"{difference:+.4f}",
        f"{difference - reach:+.4f} to {difference + reach:+.4f}",
    ]
    brier = brier_score_loss(TRAIN["label"], card.predict_probability(TRAIN))
    assert page.all("Measure")[1]["Brier score"]["development"] == f"{brier:.4f}"
    assert page.status("Change in the Gini, out of time") == "Watch"
    # What needs attention comes first, and what passes is folded away.
    urgent = [row["Status"] for row in page["Check"].values()]
    assert (urgent, set(urgent)) == (sorted(urgent), {"Review", "Watch"})
    assert f"{len(urgent)} of 17 checks need attention" in page.source


def test_a_reversal_is_marked_in_its_bin_and_its_sample(card, write):
    table = card.table().filter(feature="debt_to_income", kind="interval")
    worst = pl.col("debt_to_income") >= table["lower"][-1]
    page = write(card, BOTH | {"out of time": TEST.with_columns(pl.col("label") * ~worst)})
    row = next(each for each in page.all("Bin") if table["bin"][-1] in each)[table["bin"][-1]]
    assert row["Bad rate, out of time"] == "0.00%"
    marked = re.findall(r'"Bad rate, ([a-z ]+)"><span class="sr-watch">([0-9.]+%)', page.source)
    assert ("out of time", "0.00%") in marked
    assert "development" not in dict(marked)
    assert row["Bad rate, development"] == f"{table['bad_rate'][-1]:.2%}"
    assert row["Share, out of time"] == f"{TEST.select(worst.mean()).item():.1%}"
    assert (
        "beyond chance in debt_to_income (out of time)"
        in page.finding("Order of the bins")["Result"]
    )
    assert write(card, BOTH).status("Order of the bins") == "Pass"


def test_an_empty_or_one_class_sample_gets_blanks_and_a_reason(card, write):
    samples = {"<i>goods": TEST.filter(label=0), "none": TEST.clear(), "😀" * 30: TEST}
    page = write(card, samples, challenger="debt_to_income", by="region")
    assert page["Measure"]["Gini"]["<i>goods"] == ""
    assert "only one class" in page.finding("Ranks better than chance, <i>goods")["Result"]
    assert "no rows" in page.finding("Sample, none")["Result"]


def test_the_cards_record_and_its_own_grades(card, write):
    edited = (
        card.refit(TRAIN, "label", drop="age")
        .calibrate(bad_rate=0.05)
        .with_grades({"A": 0.02, "none": 0.020001, "B": 0.1, "C": 1})
    )
    page = write(edited)
    assert page["Setting"]["special"]["Value"] == "[-7, -9]"
    assert {name: row["Reason"] for name, row in page["Column"].items()} == edited.dropped
    assert "calibrate" in page["Edit"]
    counts = dict(edited.grade(TEST).value_counts().rows())
    assert {name: row["Cases"] for name, row in page["Grade"].items()} == {
        k: f"{n:,}" for k, n in counts.items()
    }
    assert page["Rating"]["B"]["Highest PD"] == "10%"


def test_fairness_and_the_swap_set_at_the_cutoff(card, write):
    rich = (TEST["annual_income"] > 60_000).alias("rich")
    page = write(card, group=rich, cutoff=560, challenger="debt_to_income")
    expected = sr.fairness(card, TEST, "label", group=rich, cutoff=560).row(0, named=True)
    assert page["Group"]["False"]["Impact ratio"] == f"{expected['impact_ratio']:.3f}"
    assert page["Part"]["Total"]["False"] == f"{expected['points_gap']:+.1f}"
    assert page.status("Adverse impact") == "Review"
    share = (card.points(TEST) >= 560).mean()
    swaps = sr.metrics.swap_set(
        TEST["label"], -card.points(TEST), TEST["debt_to_income"], accept=share
    )
    assert (
        page["Accepted"][f"{share:.1%}"]["Bad rate, swapped in"]
        == f"{swaps['positive_rate'][1]:.2%}"
    )


def test_interactions_many_labels_and_an_offset(write):
    rows = pages.shops()
    model = pages.crossed_model(rows)
    y = np.random.default_rng(0).random(rows.height) < model.predict_probability(rows).to_numpy()
    page = write(model, rows, y)
    assert page.status("Calibration overall") == "Pass"
    grid, pairs = sorted(page.all("Cell"), key=len)
    inside = (rows["age"].is_between(25, 40, "left") & (rows["size"] < 1)).to_numpy()
    assert grid["[25, 40) × (-inf, 1)"]["Positive rate, sample"] == f"{y[inside].mean():.2%}"
    shops = next(
        each for each in page.all("Bin") if "(unseen)" in ", ".join(each) and len(each) > 9
    )
    assert (len(shops), len(pairs)) == (23, 22)
    others = next(name for name in shops if "other groups" in name)
    rest = ~rows["shop"].is_in(list(shops))
    assert shops[others]["Share, sample"] == f"{rest.mean():.1%}"
    assert shops[others]["Score"] == f"{model.contributions(rows)['shop'].filter(rest).mean():.3f}"


def test_the_monitors_page_opens_with_the_fault(card, tmp_path):
    late = pl.col("application_date").dt.year() == 2024
    rows = TEST.with_columns(pl.when(~late).then("debt_to_income")).filter(
        pl.col("application_date").dt.month() != 2
    )
    found = sr.monitor(card, rows, tmp_path / "page.html", by="application_date", label="label")
    page = Page(tmp_path / "page.html")
    assert next(iter(page["Check"])) == "debt_to_income"
    assert "2022-02, 2023-02, 2024-02" in page.finding("Empty periods")["Result"]
    assert page["Period"]["2023-02"]["PSI"] == ""
    assert (
        page["Period"][f"{found['period'][0]:%Y-%m}"]["Shift"] == f"{found['score_shift'][0]:+.1f}"
    )
    sr.monitor(card, rows.clear(), tmp_path / "page.html", label="label")
    assert Page(tmp_path / "page.html").status("Stability of the features") == "Not tested"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"frame": {}}, "from 1 to 5 samples"),
        (
            {"frame": BOTH, "label": {"development": "label"}},
            "no entry for the sample 'out of time'",
        ),
        ({"frame": BOTH, "label": TEST["label"]}, "for each sample"),
        ({"group": "region"}, "needs cutoff="),
        ({"docid": "region"}, "pass qid= too"),
    ],
)
def test_refusals(card, write, arguments, cause):
    with pytest.raises(sr.InputError, match=cause):
        write(card, **arguments)


def test_a_ratio_that_could_be_under_four_fifths_does_not_pass(card, write):
    halves = {"group": pl.int_range(pl.len()) % 2, "cutoff": card.points(TEST).median()}
    few = write(card, TEST.head(200), **halves)
    assert min(float(row["Impact ratio"]) for row in few["Group"].values()) > 0.8
    assert few.status("Adverse impact") == "Not tested"
    assert write(card, **halves).status("Adverse impact") == "Pass"


def test_the_profit_is_that_of_cutoffs_and_the_best_is_listed(card, write):
    page = write(card, gain=100, loss=900)
    best = sr.cutoffs(card, TEST, "label", gain=100, loss=900).sort("profit").row(-1, named=True)
    row = page["Accept from"][str(best["cutoff"])]
    assert row["Profit"] == f"{best['profit']:.2f}"
    assert row["95% interval"] == f"{best['low']:.2f} to {best['high']:.2f}"
    assert f"The profit is highest at {best['cutoff']}," in page.source


def test_two_cards_get_their_differences_and_the_moves_between_grades(card, write):
    graded = card.with_grades({"A": 0.03, "B": 0.1, "C": 1})
    rival = graded.with_points({("debt_to_income", "(missing)"): -7}).calibrate(bad_rate=0.12)
    page = write(graded, challenger=rival)
    rows = TEST.select("label", old=graded.grade(TEST), new=rival.grade(TEST))
    shares, rates = page.all("From")
    for (old, new), own in rows.group_by("old", "new"):
        assert shares[old][new] == f"{own.height / rows.height:.1%}"
        assert rates[old][new] == f"{own['label'].mean():.1%}"
    assert shares["C"]["A"] == ""
    changed = page["Differs in"]["debt_to_income"]
    assert (changed["Bin"], changed["Challenger"]) == ("(missing)", "-7")
    assert "100.0% keep their grade" in write(card, challenger=card).source
