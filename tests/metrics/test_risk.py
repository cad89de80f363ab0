import numpy as np
import pytest
from scipy import stats

from stumprank import metrics
from tests.support import oracle
from tests.support.data import read_set
from tests.support.samples import counted_sample, tied_sample

pytestmark = pytest.mark.filterwarnings("ignore:the interval is unreliable")
samples = pytest.mark.parametrize(("seed", "grades"), list(enumerate([2, 2, 4, 4, 50, 50] * 2)))


def close(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-13)


@samples
def test_values_match_brute_force(seed, grades):
    y, s, _, w = tied_sample(seed, grades)
    y = [label / 2 - 3 for label in y]
    for top in (0.2, 0.55, 1):
        expected = oracle.weighted_ranking_risk(y, s, w, top)
        assert metrics.ranking_risk(y, s, top=top, weight=w) == close(expected)
        assert metrics.ranking_risk_interval(y, s, top=top, weight=w).value == close(expected)
    found = metrics.somers_d(y, s, weight=w), metrics.kendall_tau(y, s, weight=w)
    assert found == close(oracle.weighted_correlations(y, s, w))
    for cost in oracle.COSTS:
        expected = oracle.weighted_phi_risk(y, s, cost, w)
        assert metrics.pairwise_risk(y, s, cost, weight=w) == close(expected)


@samples
def test_variances_match_brute_force(seed, grades):
    y, a, b, w = tied_sample(seed, grades)
    mass = np.array(w or [1.0] * len(y))
    first, second = (np.array(oracle.risk_projections(y, s, w), float) for s in (a, b))
    parts = metrics.hoeffding_decomposition(y, a, weight=w)
    assert parts.rows["projection"].to_numpy() == close(first)
    losses = [mass @ [float(oracle.pair_loss(y, a, i, j)) for j in range(24)] for i in range(24)]
    assert (parts.rows["discordant"] + parts.rows["tied"] / 2).to_list() == close(losses)
    assert parts.linear_variance == close(4 * np.sum((mass * first) ** 2) / mass.sum() ** 2)
    variance = parts.linear_variance if w else oracle.ranking_risk_variance(y, a)
    assert parts.variance == close(variance)
    assert metrics.ranking_risk_interval(y, a, weight=w).stderr ** 2 == close(variance)
    stderr = 2 * np.linalg.norm(mass * (first - second)) / mass.sum()
    assert metrics.compare_ranking_risk(y, a, b, weight=w).stderr == close(stderr)


def test_a_variance_that_is_not_positive_gives_way_to_the_first_order_one():
    y, s = [0, 1, 2, 3, 4], [1, 0, 2, 4, 3]
    parts = metrics.hoeffding_decomposition(y, s)
    assert parts.variance == close(oracle.ranking_risk_variance_by_definition(y, s))
    assert parts.variance < 0
    with pytest.warns(UserWarning, match="only 5 rows"):
        assert metrics.ranking_risk_interval(y, s).stderr ** 2 == close(parts.linear_variance)


def test_one_dominant_label_is_flagged():
    with pytest.warns(UserWarning, match="only 4 rows have a label other than 0"):
        metrics.ranking_risk_interval([0] * 50 + [1, 2, 3, 1] + [0] * 50, range(104))


@pytest.mark.parametrize("rows", [2, 15, 16, 17, 257, 4097, 140_000])
def test_kendall_matches_scipy_at_every_depth_of_the_count(rows):
    rng = np.random.default_rng(rows)
    y = rng.standard_normal(rows)
    s = y + rng.standard_normal(rows)
    for decimals in (15, 1):
        pair = y.round(decimals), s.round(decimals + 1)
        assert metrics.kendall_tau(*pair) == close(stats.kendalltau(*pair).statistic)


def test_correlations_match_scipy_on_real_data():
    frame = read_set("abalone")
    y, s = frame["Rings"], frame.drop("Rings").to_series(-1)
    assert metrics.kendall_tau(y, s) == close(stats.kendalltau(y, s).statistic)
    y, s = y[:300], s[:300].round(2)
    assert metrics.somers_d(y, s) == close(stats.somersd(y, s).statistic)


@pytest.mark.parametrize("top", [0.3, 1])
@pytest.mark.parametrize("seed", range(3))
def test_frequency_weights_repeat_rows(seed, top):
    (y, a, b), counts, repeated = counted_sample(seed, grades=4)
    counted = {"top": top, "weight": counts, "weight_kind": "frequency"}
    for estimator in ("u", "split"):
        expected = metrics.ranking_risk(*repeated[:2], top=top, estimator=estimator)
        assert metrics.ranking_risk(y, a, estimator=estimator, **counted) == close(expected)
    expected = metrics.ranking_risk_interval(*repeated[:2], top=top)
    assert metrics.ranking_risk_interval(y, a, **counted) == close(expected)
    expected = metrics.compare_ranking_risk(*repeated, top=top)
    assert metrics.compare_ranking_risk(y, a, b, **counted) == close(expected)


@pytest.mark.parametrize("factor", [1e-300, 3, 1e300])
def test_sampling_weights_have_no_scale(factor):
    y, s, _, w = tied_sample(0, grades=4)
    for given, same in ((np.array(w) * factor, w), (np.full(24, factor), None)):
        for measure in (metrics.ranking_risk_interval, metrics.kendall_tau):
            assert measure(y, s, weight=given) == close(measure(y, s, weight=same))


def test_the_split_estimator_matches_each_row_with_one_other():
    y, s, _, _ = tied_sample(3, grades=4, rows=25)
    losses = [float(oracle.pair_loss(y, s, i, i + 12)) for i in range(12)]
    assert metrics.ranking_risk(y, s, estimator="split") == close(np.mean(losses))
    w = np.arange(1, 26)
    expected = np.average(losses, weights=w[:12] * w[12:24])
    assert metrics.ranking_risk(y, s, estimator="split", weight=w) == close(expected)


def test_two_classes_tie_the_risk_to_the_auc():
    y, s, _, _ = tied_sample(5)
    text = np.array(["good", "bad"])[y]
    expected = 2 * sum(y) * (24 - sum(y)) * (1 - metrics.auc(y, s)) / (24 * 23)
    assert metrics.ranking_risk(text, s, positive="bad") == close(expected)
    assert metrics.somers_d(text, s, positive="good") == close(-metrics.gini(y, s))


def test_weights_of_very_different_sizes_do_not_underflow():
    assert metrics.kendall_tau([0, 1, 2], [1, 2, 3], weight=[1, 1e-200, 1e-200]) == 1
