"""Grades found from outcomes."""

from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from scipy.stats import fisher_exact

import stumprank as sr
from stumprank._card.grading import _best

LOANS = sr.datasets.make_loans(6_000, seed=1).drop("application_date")


@pytest.fixture(scope="module")
def card():
    return sr.fit_scorecard(sr.datasets.make_loans(3_000).drop("application_date"), "label", bad=1)


def floors(card):
    return card._content.grade_floors


@pytest.mark.parametrize("most", [2, 4, 26])
def test_the_rates_rise_beyond_chance(card, most, tmp_path):
    graded = card.with_grades(most, LOANS, "label")
    tally = LOANS.group_by(graded.grade(LOANS)).agg(pl.sum("label"), pl.len()).sort("grade")
    assert min(most, 4) <= tally.height == len(floors(graded)) + 1 <= most
    for pair in pairwise([bads, size - bads] for _, bads, size in tally.rows()):
        assert fisher_exact(pair, alternative="less").pvalue < 0.01
    graded.save(tmp_path / "card.json")
    assert sr.load(tmp_path / "card.json") == graded
    assert "found from the outcomes of 6,000 rows" in graded.edits[-1]["text"]


def test_the_search_equals_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(30):
        fits = np.where(np.triu(np.ones((8, 8)), 1), rng.normal(size=(8, 8)), -np.inf)
        may_follow = rng.random((8, 8, 8)) < 0.6
        every = [(0, *cuts, 7) for size in range(4) for cuts in combinations(range(1, 7), size)]
        allowed = [e for e in every if all(may_follow[e[k : k + 3]] for k in range(len(e) - 2))]
        best = max(allowed, key=lambda ends: sum(fits[run] for run in pairwise(ends)))
        assert _best(fits, may_follow, 4).tolist() == list(best[1:-1])


def test_outcomes_by_chance_get_one_grade(card):
    with pytest.warns(sr.DataWarning, match="one grade"):
        found = [card.with_grades(5, LOANS, LOANS["label"].shuffle(seed)) for seed in range(10)]
    assert sum(len(floors(each)) for each in found) <= 1


def test_weights_counts_and_groups(card):
    some = LOANS.head(2_000).with_row_index("loan")
    plain, copies = floors(card.with_grades(9, some, "label")), pl.concat([some] * 20)
    assert floors(card.with_grades(9, some, "label", sample_weight=[20.0] * 2_000)) == plain
    counted = floors(card.with_grades(9, some, "label", counts=[20] * 2_000))
    assert counted == floors(card.with_grades(9, copies, "label", validation_group=False))
    grouped = floors(card.with_grades(9, copies, "label", validation_group="loan"))
    assert 0 < len(grouped) <= len(plain) < len(counted)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((5,), "pass data and a label"),
        ((0, LOANS, "label"), "the number of grades"),
        ((5, LOANS.filter(label=0), "label"), "both goods and bads"),
        (({"A": 1}, LOANS, "label"), "only to find grades"),
    ],
)
def test_refusals(card, arguments, cause):
    with pytest.raises(sr.InputError, match=cause):
        card.with_grades(*arguments)


def test_no_other_cut_keeps_more_gini(card):
    points, graded = card.points(LOANS), card.with_grades(2, LOANS, "label")
    cuts = [*floors(graded), *(points.quantile(k / 10) for k in range(1, 10))]
    ours, *others = (sr.metrics.gini(LOANS["label"], (points < cut).cast(int)) for cut in cuts)
    assert ours >= max(others) - 0.005
