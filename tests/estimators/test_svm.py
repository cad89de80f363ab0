import dataclasses
import datetime as dt
import pickle
import signal
import threading
import time

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import stumprank as sr
from tests.support.data import read_set
from tests.support.estimators import WEIGHT_CHECKS

KERNELS = ["linear", "rbf"]


def problem(rows=60, grades=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)) * [1, 10, 0.1, 1] + [0, 500, 0, 0]
    y = X[:, 0] + np.sin(2 * X[:, 3]) + 0.5 * rng.normal(size=rows)
    if grades:
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, grades + 1)[1:-1]))
    return X, y, rng.uniform(0.2, 3, rows), rng.integers(0, 6, rows)


def mixed_frame(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    x, kind = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    absent = rng.random(rows) < 0.2
    return pl.DataFrame(
        {
            "x": x,
            "kind": kind,
            "sparse": np.where(absent, np.nan, rng.normal(size=rows)),
            "day": pl.Series(rng.integers(19_000, 19_500, rows), dtype=pl.Int32).cast(pl.Date),
            "constant": np.ones(rows),
            "empty": pl.Series([None] * rows),
            "label": x + 2 * (kind == "b") - 3 * absent + 0.1 * rng.normal(size=rows),
        }
    )


def explicit_pairs(y, weights, qid):
    """Each pair's upper row, lower row and share of the mean risk."""
    upper, lower = np.nonzero((y[:, None] > y) & (qid[:, None] == qid))
    shares = weights[upper] * weights[lower]
    for query in np.unique(qid[upper]):
        own = qid[upper] == query
        shares[own] *= weights[qid == query].mean() / shares[own].sum()
    return upper, lower, shares / shares.sum()


def standardised(X, weights):
    centred = X - np.average(X, axis=0, weights=weights)
    return centred / np.sqrt(np.average(centred**2, axis=0, weights=weights))


def assert_optimal(fitted, X, features, pairs, C):
    upper, lower, shares = pairs
    w = cp.Variable(features.shape[1])
    risk = shares @ cp.pos(1 - (features[upper] - features[lower]) @ w)
    best = cp.Problem(cp.Minimize(risk + cp.sum_squares(w) / (2 * C))).solve(solver=cp.CLARABEL)
    best_risk, scores = risk.value, fitted.predict(X)
    with_shift = np.column_stack([features, np.full(len(X), fitted.kernel == "linear")])
    w.value = np.linalg.lstsq(with_shift, scores)[0][:-1]
    objective = risk.value + w.value @ w.value / (2 * C)
    assert fitted.risk_ == pytest.approx(risk.value, abs=1e-9)
    assert fitted.risk_ == pytest.approx(best_risk, abs=1e-4)
    assert -1e-7 <= objective - best <= fitted.duality_gap_ + 1e-9 <= 1e-5


@pytest.mark.parametrize("C", [0.1, 30, 1e4])
@pytest.mark.parametrize(
    ("grades", "weighted", "queries"),
    [(2, False, False), (None, True, False), (4, False, True), (4, True, True)],
)
def test_linear_fit_matches_a_convex_solver(grades, weighted, queries, C):
    X, y, weights, qid = problem(grades=grades)
    weights, qid = weights if weighted else np.ones(len(y)), qid * queries
    fitted = sr.SVMRanker(C=C).fit(X, y, weights if weighted else None, qid if queries else None)
    assert_optimal(fitted, X, standardised(X, weights), explicit_pairs(y, weights, qid), C)


def test_a_long_list_matches_a_convex_solver():
    X, y, weights, qid = problem(rows=300, grades=None)
    y = y > np.quantile(y, 0.95)
    fitted = sr.SVMRanker().fit(X, y, weights)
    assert_optimal(fitted, X, standardised(X, weights), explicit_pairs(y, weights, qid * 0), 30)


def test_rbf_with_every_row_as_a_landmark_is_the_exact_kernel_machine():
    X, y, weights, qid = problem(rows=40)
    fitted = sr.SVMRanker(kernel="rbf", C=100).fit(X, y, weights)
    features = np.linalg.cholesky(rbf_kernel(standardised(X, weights), gamma=1 / 4))
    assert_optimal(fitted, X, features, explicit_pairs(y, weights, qid * 0), 100)


def test_few_landmarks_learn_what_no_line_can():
    train, test = sr.datasets.make_ringnorm(3000), sr.datasets.make_ringnorm(2000, seed=1)
    linear, rbf = (sr.SVMRanker(kernel=k, n_components=64).fit(train, "label") for k in KERNELS)
    assert roc_auc_score(test["label"], linear.predict(test)) < 0.85
    assert roc_auc_score(test["label"], rbf.predict(test)) > 0.99


def test_mq2008():
    frame, means = read_set("mq2008"), []
    parts = sorted(frame["part"].unique())
    for fold in range(5):
        order = parts[fold:] + parts[:fold]
        train = frame.filter(pl.col("part").is_in(order[:3])).drop("part", "docid")
        test = frame.filter(pl.col("part") == order[4])
        scored = test.with_columns(
            sr.SVMRanker().fit(train, "relevance", qid="qid").predict_score(test)
        )
        queries = [(q["relevance"] > 0, q["score"]) for q in scored.partition_by("qid")]
        means.append(np.mean([y.any() and average_precision_score(y, s) for y, s in queries]))
    assert np.mean(means) >= 0.465


@pytest.mark.parametrize("kernel", KERNELS)
def test_text_and_nulls_are_learnt_and_survive_saving(kernel, tmp_path):
    fitted, test = sr.SVMRanker(kernel=kernel).fit(mixed_frame(), "label"), mixed_frame(seed=1)
    scores = fitted.predict_score(test)
    assert np.corrcoef(scores, test["label"])[0, 1] > 0.97
    fitted.save(tmp_path / "model.json")
    loaded = sr.load(tmp_path / "model.json")
    assert loaded == fitted.model_ == pickle.loads(pickle.dumps(loaded))
    retyped = test.cast({"kind": pl.Categorical}).fill_nan(None).select(reversed(test.columns))
    assert_series_equal(loaded.predict_score(retyped), scores, check_exact=True)
    assert loaded.predict_score(test[3]).item() == scores[3]
    assert loaded.predict_score(test.clear()).is_empty()
    extreme = test.head(4).with_columns(
        x=pl.Series([np.inf, -np.inf, 1e308, None]), kind=pl.lit("?")
    )
    assert loaded.predict_score(extreme).is_finite().all()
    with pytest.raises(sr.InputError, match="not probabilities"):
        loaded.predict_probability(test)
    with pytest.raises(sr.InputError, match=f"to_sql.* {kernel!r}"):
        loaded.to_sql()
    assert "SVMRanker" in str(loaded)


def test_values_that_training_never_saw_are_neutral():
    train = mixed_frame()
    model = sr.SVMRanker().fit(train, "label").model_
    parts = model.contributions(train)
    np.testing.assert_allclose(parts.sum_horizontal(), model.predict_score(train), atol=1e-12)
    np.testing.assert_allclose(parts.mean().row(0), 0, atol=1e-9)
    for name, importance in model.importances().iter_rows():
        assert importance == pytest.approx(parts[name].std(ddof=0), abs=1e-9)
    new = train.head(3).with_columns(
        x=pl.Series([None, np.inf, train["x"].max()]), kind=pl.Series(["new", None, "a"])
    )
    parts = model.contributions(new)
    assert (parts["x"][0], parts["kind"][0], parts["kind"][1]) == (0, 0, 0)
    assert parts["x"][1] == parts["x"][2]


def test_numeric_codes_can_be_categories():
    frame = pl.DataFrame({"code": [1, 2, 3] * 20, "y": [0, 1, 0] * 20})
    low, middle, high = sr.SVMRanker(categorical=["code"]).fit(frame, "y").predict(frame[:3])
    assert middle - max(low, high) > 0.99


@pytest.mark.parametrize("kernel", KERNELS)
def test_what_must_not_change_the_model(kernel):
    X, y, weights, qid = problem(rows=9000)

    def fit(X=X, y=y, weights=weights, qid=qid // 2, **arguments):
        return sr.SVMRanker(kernel=kernel, n_components=16, **arguments).fit(X, y, weights, qid)

    base = fit(n_jobs=1)
    assert fit(n_jobs=3).model_ == base.model_
    assert fit(qid=np.array(["é", "b", "a"])[qid // 2]).model_ == base.model_
    assert fit(weights=weights * 2.0**300).model_ == base.model_
    padded = (np.vstack([X, X[:1] * 1e200]), [*y, 99], [*weights, 0], [*qid // 2, 0])
    assert fit(*padded).model_ == base.model_
    rescaled = fit(X=X * 1e200, y=y - 2.5)
    np.testing.assert_allclose(rescaled.predict(X * 1e200), base.predict(X), atol=1e-6)


def test_one_row_queries_and_a_very_long_one():
    X, y, _, _ = problem(rows=100_050, grades=3)
    qid = np.minimum(np.arange(len(y)), 50)
    fitted = sr.SVMRanker().fit(X, y, qid=qid)
    assert fitted.risk_ == pytest.approx(sr.SVMRanker().fit(X[50:], y[50:]).risk_, abs=1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
def test_separable_and_featureless_data_give_finite_scores(kernel):
    frame = pl.DataFrame({"x": np.arange(30.0), "day": dt.date(2020, 1, 1), "y": np.arange(30)})
    fitted = sr.SVMRanker(kernel=kernel, C=1e6).fit(frame, "y")
    assert (np.diff(fitted.predict(frame)) > 0.99).all()
    blind = sr.SVMRanker(kernel=kernel).fit(frame.drop("x"), "y")
    assert (blind.risk_, np.ptp(blind.predict(frame))) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "fit", "message"),
    [
        ({"kernel": "poly"}, {}, "kernel must be one of"),
        ({"C": 0}, {}, "C must be a number"),
        ({"gamma": "auto"}, {}, "gamma"),
        ({"gamma": -1}, {}, "gamma"),
        ({"n_components": 0}, {}, "n_components"),
        ({}, {"y": np.ones(60)}, "labels are all equal"),
        ({}, {"qid": np.arange(60)}, "equal within each query"),
        ({}, {"y": ["a", "b"] * 30}, "must be numbers"),
    ],
)
def test_refusals(arguments, fit, message):
    X, y, _, _ = problem()
    with pytest.raises(sr.InputError, match=message):
        sr.SVMRanker(**arguments).fit(**{"X": X, "y": y, **fit})


def test_a_body_that_does_not_fit_its_features_is_refused():
    linear, rbf = (sr.SVMRanker(kernel=k).fit(mixed_frame(50), "label").model_ for k in KERNELS)
    short = dataclasses.replace(rbf._body.landmarks[0], numbers=())
    swapped = linear._body.terms[1::-1] + linear._body.terms[2:]
    for model, change in [
        (rbf, {"landmarks": (short,)}),
        (rbf, {"gamma": -1.0}),
        (linear, {"terms": swapped}),
    ]:
        with pytest.raises(ValueError, match=r"match|slots"):
            sr.Model(model._features, dataclasses.replace(model._body, **change), model._about)


def test_ctrl_c_leaves_the_estimator_as_it_was():
    fitted = sr.SVMRanker(kernel="rbf", C=1e5, n_components=512).fit(*problem(rows=10)[:2])
    before, (X, y, _, _) = fitted.model_, problem(rows=30_000, grades=None)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        fitted.fit(X, y)
        time.sleep(5)
    assert fitted.model_ is before


@pytest.mark.parametrize("kernel", KERNELS)
def test_integer_weights_repeat_rows_to_the_solvers_tolerance(kernel):
    X, y, _, counts = problem()
    weighted = sr.SVMRanker(kernel=kernel).fit(X, y, counts)
    repeated = sr.SVMRanker(kernel=kernel).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=5e-3)


def expected_failures(_):
    reason = "it asks for agreement to 1e-7, which is finer than the solver's tolerance"
    return dict.fromkeys(WEIGHT_CHECKS, reason)


@parametrize_with_checks(
    [sr.SVMRanker(kernel=kernel) for kernel in KERNELS], expected_failed_checks=expected_failures
)
def test_scikit_learn(estimator, check):
    check(estimator)
