import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import stumprank as sr
from stumprank import metrics
from tests.support.samples import counted_sample, tied_sample


def stability(expected, actual):
    expected, actual = np.array(expected), np.array(actual)
    return pytest.approx(np.sum((actual - expected) * np.log(actual / expected)))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cutoffs", [None, [0, -0.3, 1]])
def test_each_cutoff_row_describes_the_rows_that_reach_it(seed, cutoffs):
    y, s, _, w = tied_sample(seed, rows=200)
    table = metrics.cutoff_table(y, s, cutoffs=cutoffs, weight=w)
    y, s, w = np.array(y), np.array(s), np.array(w or [1] * 200)
    assert (table["cutoff"].diff() < 0).all()
    for cutoff, *found in table.rows():
        taken = w * (s >= cutoff)
        rate, rest = taken @ y / taken.sum(), w - taken
        counts = taken.sum(), taken.sum() / w.sum(), taken @ y, rate, rate * w.sum() / (w @ y)
        rates = taken @ y / (w @ y), taken @ (1 - y) / (w @ (1 - y))
        rest_rate = rest @ y / rest.sum() if rest.any() else None
        assert found == pytest.approx([*counts, *rates, rest_rate])


def test_cutoffs_fall_on_deciles_and_may_select_nothing():
    y, s = np.arange(100) % 2, np.arange(100)
    assert metrics.cutoff_table(y, s)["count"].to_list() == list(range(10, 101, 10))
    assert metrics.cutoff_table(y, s, cutoffs=[500]).row(0) == (500, 0, 0, 0, None, None, 0, 0, 0.5)


def test_calibration_uses_jeffreys_test_and_interval():
    grades = pl.Series(["B"] * 50 + ["AAA"] * 200, dtype=pl.Enum(["B", "BB", "AAA"]))
    y, chances = [1] * 9 + [0] * 241, [0.08, 0.12] * 25 + [0.001] * 200
    risky, safe = metrics.calibration_table(y, chances, grade=grades).rows()
    posterior = stats.beta(9.5, 41.5)
    assert risky[:5] == ("B", 0.08, 0.12, 50, 9)
    assert risky[5:] == pytest.approx((0.1, 0.18, *posterior.interval(0.95), posterior.cdf(0.1)))
    posterior = stats.beta(0.5, 200.5)
    assert safe[6:] == pytest.approx((0, 0, posterior.ppf(0.975), posterior.cdf(0.001)))


def test_calibration_tells_the_kinds_of_weight_apart():
    (y, s, _), counts, repeated = counted_sample(2)
    chances = stats.norm.cdf(s)
    found = metrics.calibration_table(y, chances, bins=3, weight=counts, weight_kind="frequency")
    assert_frame_equal(
        found, metrics.calibration_table(repeated[0], stats.norm.cdf(repeated[1]), bins=3)
    )
    sampled = metrics.calibration_table(y, chances, weight=np.full(60, 1000))
    assert_frame_equal(sampled[:, 5:], metrics.calibration_table(y, chances)[:, 5:])


def test_calibration_edges_open_their_bins_and_scores_are_refused():
    table = metrics.calibration_table([0, 1, 1], [0.1, 0.5, 0.9], bins=[0.2, 0.5])
    assert table.select("grade", "count").rows() == [(1, 1), (3, 2)]
    with pytest.raises(sr.InputError, match="not scores or percentages"):
        metrics.calibration_table([0, 1], [3.0, 45.0])


def test_psi_freezes_the_references_deciles():
    reference = np.arange(1000)
    actual = np.random.default_rng(0).normal(600, 300, 5000)
    shares = np.histogram(actual, [-np.inf, *range(100, 1000, 100), np.inf])[0] / 5000
    assert metrics.psi(reference, actual) == stability([0.1] * 10, shares)
    assert metrics.psi(reference, reference) == 0
    assert metrics.psi(reference, [0, 250, 250, 999], bins=[250]) == stability(
        [0.25, 0.75], [0.25, 0.75]
    )


def test_psi_sees_a_shift_beside_one_heavy_value():
    found = metrics.psi([0] * 97 + [1, 2, 3], [0] * 50 + [2] * 50, bins=2)
    assert found == stability([0.97, 0.03], [0.5, 0.5])
    assert metrics.psi([7] * 10, [7] * 5 + [8] * 5) == stability([1, 0.05], [0.5, 0.5])


def test_psi_matches_categories_by_label_and_counts_an_empty_bin_as_half_a_row():
    actual = pl.Series(["c", "b", "a", "a", "a"], dtype=pl.Categorical)
    assert metrics.psi(["a", "b"], actual) == stability([0.5, 0.5, 0.1], [0.6, 0.2, 0.2])


def test_psi_takes_weights_and_dates():
    (_, a, b), counts, (_, many_a, many_b) = counted_sample(3)
    found = metrics.psi(a, b, bins=4, weight=counts, reference_weight=counts * 1e-9)
    assert found == pytest.approx(metrics.psi(many_a, many_b, bins=4))
    days = [dt.date(2024, 1, day) for day in (1, 2, 2, 2)]
    assert metrics.psi(days[:2], days) == stability([0.5, 0.5], [0.25, 0.75])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actual": ["1", "2"]}, "cast them to one type"),
        ({"actual": [1, None]}, "null or NaN"),
        ({"actual": []}, "no rows"),
        ({"weight": [0, 0]}, "every weight is zero"),
        ({"bins": 1}, "bins must be"),
        ({"bins": []}, "at least one edge"),
    ],
)
def test_psi_refuses_bad_input(arguments, message):
    with pytest.raises(sr.InputError, match=message):
        metrics.psi(**{"reference": [1, 2], "actual": [1, 2]} | arguments)
