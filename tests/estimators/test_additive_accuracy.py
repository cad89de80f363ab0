"""The defaults against published and peer results, and the choices that fits make from data."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support import protocols
from tests.support.convex import l1_norm
from tests.support.workloads import credit_like, regime

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

TUNED_LIGHTGBM_STUMPS = {
    "german_credit": 0.7888,
    "heloc": 0.7957,
    "taiwan_default": 0.7786,
    "adult": 0.9251,
    "give_me_some_credit": 0.8683,
}


def test_the_defaults_match_tuned_lightgbm_stumps():
    ours = [
        protocols.binary_measure(sr.AdditiveClassifier(), name) for name in TUNED_LIGHTGBM_STUMPS
    ]
    gains = np.array(ours) - list(TUNED_LIGHTGBM_STUMPS.values())
    assert gains.min() >= -0.005
    assert gains.mean() >= 0


def test_the_ranker_matches_published_rankboost():
    assert protocols.mq2008_map(sr.AdditiveRanker()) >= 0.4775


def test_the_ranker_matches_lightgbm_on_its_own_example():
    assert protocols.judged_ndcg(sr.AdditiveRanker(), "lightgbm_rank") >= 0.776


@pytest.mark.parametrize("estimator", [sr.AdditiveClassifier, sr.AdditiveRanker])
def test_top_helps_where_the_top_differs(estimator):
    plain, focused = protocols.regime_local_aucs(estimator, seeds=4)
    assert focused - plain >= 0.025


def test_top_does_little_harm_where_it_does_not():
    plain, focused = protocols.local_aucs(sr.AdditiveClassifier, credit_like, 8000, 1)
    assert focused - plain >= -0.005


def test_a_fit_for_the_top_has_its_cut_and_calibrated_probabilities(tmp_path):
    X, y = regime(20_000)
    model = sr.AdditiveClassifier(top=0.05).fit(X, y)
    scores = model.predict_score(X)
    assert not scores.equals(sr.AdditiveClassifier().fit(X, y).predict_score(X))
    assert (scores > model.top_cut_).mean() < 0.05 <= (scores >= model.top_cut_).mean()
    probabilities = model.predict_proba(X)[:, 1]
    assert probabilities.mean() == pytest.approx(y.mean(), abs=1e-8)
    assert np.array_equal(probabilities > 0.5, model.predict(X))
    model.save(tmp_path / "model.json")
    assert sr.load(tmp_path / "model.json").top_cut == model.top_cut_


@pytest.mark.parametrize("seed", range(8))
def test_rows_that_tie_at_the_cut_pass_it_beside_a_grid(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (2000, 3))
    y = rng.logistic(size=2000) < X[:, 0] * X[:, 1] + X[:, 2] - 3
    model = sr.AdditiveClassifier(top=0.1, interactions=[("x0", "x1")]).fit(X, y)
    assert (model.predict_score(X) >= model.top_cut_).mean() >= 0.1


def test_without_smoothing_the_chosen_radius_reproduces_the_fit():
    loans = sr.datasets.make_loans(4000)
    chosen = sr.AdditiveClassifier(smoothing=0).fit(loans, "label")
    again = sr.AdditiveClassifier(radius=chosen.radius_).fit(loans, "label")
    assert l1_norm(chosen.model_) == pytest.approx(chosen.radius_)
    assert (chosen.predict_score(loans) - again.predict_score(loans)).abs().max() < 0.01
    assert chosen.path_.height > 1
    assert chosen.path_["validation_risk"].null_count() == 0


def test_noise_gets_a_smaller_radius_than_signal():
    X, y = credit_like(5000, d=10)
    shuffled = np.random.default_rng(0).permutation(y)
    for radius in ("auto", "penalized"):
        signal, noise = (
            sr.AdditiveClassifier(radius=radius).fit(X, each) for each in (y, shuffled)
        )
        assert noise.predict_score(X).std() < signal.predict_score(X).std() / 2


def test_the_residual_rule_comes_close_to_validation():
    train, test = (sr.datasets.make_twonorm(n, seed=n, noise=0.1) for n in (1000, 20_000))
    errors = [
        1
        - sr.AdditiveClassifier(cost="psi", radius=radius, smoothing=0)
        .fit(train, "label")
        .score(test, "label")
        for radius in ("auto", "penalized")
    ]
    assert errors[1] <= errors[0] + 0.015


@pytest.mark.parametrize("penalty", ["vc", "oracle", lambda radius, rows: 0.02 * radius])
def test_a_penalty_picks_the_least_risk_plus_penalty(penalty):
    train = sr.datasets.make_twonorm(20_000, d=2)
    model = sr.AdditiveClassifier(radius="penalized", penalty=penalty).fit(train, "label")
    charge = {
        "vc": lambda radius, k: sr.theory.vc_penalty(radius, 20_000, 3, k=k),
        "oracle": lambda radius, k: sr.theory.oracle_penalty(radius, 20_000, 3, alpha=2),
    }.get(penalty, lambda radius, k: 0.02 * radius)
    rows = model.path_.select("radius", "training_risk").rows()
    totals = [risk + charge(radius, k) for k, (radius, risk) in enumerate(rows, 1)]
    assert 0 < np.argmin(totals) < len(totals) - 1
    assert model.radius_ == rows[np.argmin(totals)][0]


def test_label_smoothing_is_undone_in_probabilities():
    frame = pl.DataFrame(
        {"group": ["a"] * 10 + ["b"] * 10, "y": [1] * 2 + [0] * 8 + [1] * 7 + [0] * 3}
    )
    model = sr.AdditiveClassifier(radius=50, label_smoothing=0.2).fit(frame, "y")
    assert model.predict_proba(frame)[[0, 10], 1] == pytest.approx([0.2, 0.7], abs=1e-4)


def test_ndcg_weights_favour_the_head_of_each_query():
    """One feature finds the single best document; the other orders the many middling ones."""
    rng = np.random.default_rng(0)
    y = np.tile([4] + [1] * 15 + [0] * 15, 60)
    frame = pl.DataFrame(
        {
            "best": (y == 4) + rng.normal(0, 0.5, len(y)),
            "middling": (y == 1) + rng.normal(0, 0.5, len(y)),
        }
    )
    qid = np.repeat(np.arange(60), 31)
    fits = {
        weight: sr.AdditiveRanker(radius=1.5, pair_weight=weight).fit(frame, y, qid=qid)
        for weight in ("uniform", "ndcg", "auto")
    }
    assert fits["ndcg"].score(frame, y, qid=qid) > fits["uniform"].score(frame, y, qid=qid) + 0.05
    assert [fit.pair_weight_ for fit in fits.values()] == ["uniform", "ndcg", "ndcg"]
