"""Each step rule against a reference that shares no code with it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import AdaBoostClassifier

import stumprank as sr
from tests.support import oracle

COSTS = ["logit", "exp", "psi", "hinge"]


def problem(rows=60, seed=0, decimals=1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3)).round(decimals)
    return X, np.where(X[:, 0] + X[:, 1] ** 2 + rng.normal(size=rows) > 1, 1, -1)


def stages(estimator, X):
    return np.array([scores.to_numpy() for scores in estimator.staged_predict_score(X)])


def classical(algorithm, rounds, **arguments):
    return sr.BoostingClassifier(algorithm=algorithm, n_rounds=rounds, max_bins=None, **arguments)


@pytest.mark.parametrize("algorithm", ["adaboost", "marginboost"])
@pytest.mark.parametrize(("rows", "seed", "decimals"), [(12, 0, 0), (25, 1, 0), (40, 2, 1)])
def test_adaboost_matches_the_oracle_round_for_round(algorithm, rows, seed, decimals):
    X, y = problem(rows, seed, decimals)
    expected = oracle.adaboost(X.tolist(), y.tolist(), 9)
    fitted = classical(algorithm, 9, cost="exp").fit(X, y)
    assert_allclose(fitted.history_["error"], [float(e) for _, e, _ in expected], rtol=1e-10)
    assert_allclose(fitted.history_["weight"], [w for _, _, w in expected], rtol=1e-10)
    terms = [[w * oracle.stump_predict(stump, row) for row in X] for stump, _, w in expected]
    assert_allclose(stages(fitted, X), np.cumsum(terms, axis=0), atol=1e-10)
    assert_allclose(fitted.predict_score(X), np.sum(terms, axis=0), atol=1e-10)


def test_the_worked_example_uses_a_constant():
    fitted = classical("adaboost", 3).fit(np.arange(1.0, 6)[:, None], [1, 1, -1, -1, 1])
    assert_allclose(fitted.history_["weight"], np.log([4, 3, 5]) / 2)
    assert_allclose(fitted.history_["l1_norm"], np.cumsum(np.log([4, 3, 5]) / 2))
    assert fitted.history_.columns == ["round", "error", "weight", "l1_norm", "risk"]
    assert fitted.history_["round"].to_list() == [1, 2, 3]


def test_every_threshold_is_searched_beyond_a_byte():
    x = np.random.default_rng(0).permutation(3000).astype(float)[:, None]
    for base in ("stump", "tree"):
        fitted = classical("adaboost", 5, base=base).fit(x, x[:, 0] >= 1234)
        assert fitted.model_.edges == {"x0": [1234]}
        assert fitted.history_["error"].to_list() == pytest.approx([0], abs=1e-14)
        assert np.isfinite(fitted.predict_score(x).to_numpy()).all()


def test_adaboost_stops_at_an_error_of_one_half():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
    fitted = classical("adaboost", 5).fit(X, y)
    assert fitted.history_.height == 0
    assert fitted.predict_score(X).to_list() == [0] * 4


def test_adaboost_on_trees_matches_scikit_learn():
    X, y = problem(200, decimals=6)
    ours = classical("adaboost", 12, base="tree", max_leaves=2).fit(X, y)
    theirs = AdaBoostClassifier(n_estimators=12).fit(X, y)
    assert_allclose(ours.history_["error"], theirs.estimator_errors_, rtol=1e-9)


@pytest.mark.parametrize("base", ["stump", "tree", "hyperplane", "box", "ball"])
@pytest.mark.parametrize("missing", [False, True])
def test_the_training_error_respects_the_product_bound(base, missing):
    X, y = problem(300)
    X[: 40 * missing, 0] = np.nan
    fitted = classical("adaboost", 15, base=base, max_leaves=4).fit(X, y)
    error = fitted.history_["error"].to_numpy()
    bound = np.cumprod(2 * np.sqrt(error * (1 - error)))
    margins = stages(fitted, X) * y
    assert ((margins <= 0).mean(axis=1) <= bound).all()
    assert_allclose(fitted.history_["risk"], np.exp(-margins).mean(axis=1), rtol=1e-9)
    if not missing:
        assert_allclose(fitted.history_["risk"], bound, rtol=1e-9)


@pytest.mark.parametrize("cost", ["logit", "psi"])
def test_marginboost_takes_the_best_stump_and_the_best_step(cost):
    X, y = problem()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    slope = np.vectorize(oracle.COSTS[cost][1])
    pool = np.array([[oracle.stump_predict(s, row) for row in X] for s in oracle.all_stumps(X)])
    fitted = classical("marginboost", 8, cost=cost).fit(X, y, weights)
    scores = np.vstack([np.zeros(len(y)), stages(fitted, X)])
    for before, after, step in zip(scores, scores[1:], fitted.history_["weight"], strict=False):
        rule, residuals = (after - before) / step, weights * y * slope(-y * before)
        assert rule @ residuals == pytest.approx((pool @ residuals).max())
        assert rule @ (weights * y * slope(-y * after)) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("algorithm", ["logitboost", "marginboost"])
@pytest.mark.parametrize("cost", COSTS)
def test_the_risk_falls_in_every_round(algorithm, cost):
    X, y = problem(300)
    fitted = classical(algorithm, 30, base="stump", cost=cost, learning_rate=1).fit(X, y)
    risk = fitted.history_["risk"].to_numpy()
    assert (np.diff(risk) < 1e-12).all()
    assert risk[-1] < 0.75
    loss = np.vectorize(oracle.COSTS[cost][0], otypes=[float])(-y * fitted.decision_function(X))
    assert risk[-1] == pytest.approx(loss.mean(), abs=0.025 if cost == "hinge" else 1e-12)
    assert hasattr(fitted, "predict_proba") == (cost != "hinge")


def test_full_newton_steps_do_not_diverge_on_a_rare_class():
    x = np.repeat([0.0, 1.0], [5000, 20])[:, None]
    y = np.isin(np.arange(5020), [0, 1, *range(5000, 5010)])
    fitted = sr.BoostingClassifier(base="stump", n_rounds=30, learning_rate=1, leaf_ridge=0)
    assert_allclose(fitted.fit(x, y).predict_proba([[0.0], [1.0]])[:, 1], [2 / 5000, 0.5], 1e-6)


@pytest.mark.parametrize("cost", ["logit", "exp", "psi"])
def test_marginboost_l1_converges_to_the_additive_optimum(cost):
    X, y = problem(200)
    X[:20, 1] = np.nan
    shared = {"radius": 3, "cost": cost}
    optimum = sr.AdditiveClassifier(fit_intercept=False, **shared).fit(X, y)
    best = np.vectorize(oracle.COSTS[cost][0])(-y * optimum.decision_function(X)).mean()
    for rounds, within in ((10, 0.5), (1500, 1e-4)):
        fitted = sr.BoostingClassifier(algorithm="marginboost_l1", n_rounds=rounds, **shared)
        last = fitted.fit(X, y).history_.row(-1, named=True)
        assert -1e-4 < last["risk"] - best <= fitted.duality_gap_ + 1e-12 < within
        assert fitted.history_["l1_norm"].max() <= 3
        assert_allclose(stages(fitted, X)[-1], fitted.predict_score(X), atol=1e-10)


def test_validation_gives_noisier_labels_a_smaller_radius():
    fit = sr.BoostingClassifier(algorithm="marginboost_l1").fit
    clean, noisy = (fit(sr.datasets.make_twonorm(300, noise=n), "label").radius_ for n in (0, 0.3))
    assert noisy < clean


def test_marginboost_l1_keeps_trees_inside_the_ball():
    X, y = problem(200)
    fitted = classical("marginboost_l1", 40, base="tree", max_leaves=4, radius=1.5).fit(X, y)
    assert 1 < fitted.predict_score(X).abs().max() <= 1.5 + 1e-12
    assert fitted.duality_gap_ is None


def test_rankboost_matches_its_form_on_explicit_pairs():
    rng = np.random.default_rng(0)
    X, qid = rng.normal(size=(60, 3)), np.arange(60) % 4
    y = np.digitize(X[:, 0] - X[:, 2] + rng.normal(size=60), [-1, 1])
    upper, lower = np.nonzero((y[:, None] > y) & (qid[:, None] == qid))
    pairs = 1 / np.bincount(qid[upper])[qid[upper]]
    pool = np.array([[oracle.stump_predict(s, row) for row in X] for s in oracle.all_stumps(X)]) / 2
    fitted = sr.BoostingRanker(algorithm="rankboost", n_rounds=10).fit(X, y, qid=qid)
    scores = np.zeros(60)
    for ours, risk in zip(stages(fitted, X), fitted.history_["risk"], strict=True):
        shares = pairs * np.exp(scores[lower] - scores[upper])
        edges = (pool[:, upper] - pool[:, lower]) @ shares / shares.sum()
        scores = scores + np.arctanh(edges.max()) * pool[edges.argmax()]
        assert_allclose(ours, scores, atol=1e-9)
        assert risk == pytest.approx(pairs @ np.exp(scores[lower] - scores[upper]) / 4)


@pytest.mark.parametrize("cost", COSTS)
def test_newton_ranking_lowers_the_pair_risk_of_one_list(cost):
    X, _ = problem(80)
    y = X[:, 0] + X[:, 1] ** 2
    fitted = sr.BoostingRanker(cost=cost, n_rounds=60, learning_rate=0.3).fit(X, y)
    risk = oracle.pairwise_phi_risk(y.tolist(), fitted.predict(X).tolist(), cost)
    assert fitted.history_["risk"][-1] == pytest.approx(
        risk, abs=0.025 if cost == "hinge" else 1e-6
    )
    assert risk < 0.4


def test_ndcg_weights_are_the_default_with_queries_and_rank_well():
    train, test = (sr.datasets.make_search(3000, seed=seed).drop("docid") for seed in (0, 1))
    auto, ndcg, uniform = (
        sr.BoostingRanker(n_rounds=30, pair_weight=weight).fit(train, "label", qid="qid")
        for weight in ("auto", "ndcg", "uniform")
    )
    assert auto.model_ == ndcg.model_ != uniform.model_
    baseline = sr.metrics.ndcg(test["label"], test["bm25"], test["qid"])
    assert auto.score(test, "label", qid="qid") > baseline + 0.05
    shuffled = train.sort(pl.int_range(pl.len()).over("qid"), maintain_order=True)
    assert sr.BoostingRanker(n_rounds=30).fit(shuffled, "label", qid="qid").model_ == auto.model_
