"""The estimators inside scikit-learn's tools. The SVM and mirror averaging run its checks too."""

import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import stumprank as sr
from tests.support.estimators import (
    CLASSIFIERS,
    RANKERS,
    WEIGHT_CHECKS,
    each,
    fit,
    mixed,
    quick,
    scores,
)

TRAIN = mixed()
X, Y = TRAIN.drop("y"), TRAIN["y"]


def expected_failures(estimator):
    if estimator.get_params().get("algorithm") in ("logitboost", "newton"):
        return dict.fromkeys(WEIGHT_CHECKS, "subsampling and leaf sizes count rows, not weights")
    return {}


@parametrize_with_checks(
    [
        sr.AdditiveClassifier(),
        sr.AdditiveRanker(),
        sr.AdditiveRegressor(),
        sr.BoostingClassifier(n_rounds=20),
        sr.BoostingRanker(n_rounds=20),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@each()
def test_clone_and_pickle(name):
    estimator = quick(name, categorical=["count"]).fit(TRAIN, "y")
    assert estimator.feature_names_in_.tolist() == X.columns
    copy = pickle.loads(pickle.dumps(estimator))
    assert copy.model_ == estimator.model_
    assert copy.history_.equals(estimator.history_)
    assert scores(copy, X) == scores(estimator, X)
    fresh = clone(estimator)
    with pytest.raises(NotFittedError):
        fresh.predict_score(X)
    assert fresh.fit(X, Y).model_ == estimator.model_
    assert not hasattr(fresh.set_params(categorical=None).fit(X.rows(), Y), "feature_names_in_")


@each()
def test_a_search_on_polars_frames(name):
    grid = {"categorical": [None, ["count"]]}
    search = GridSearchCV(quick(name), grid, cv=KFold(2), error_score="raise").fit(X, Y)
    assert search.best_estimator_.model_ == fit(name, X, Y, **search.best_params_)
    halves = (X[120:], Y[120:]), (X[:120], Y[:120])
    by_hand = quick(name).fit(*halves[0]).score(*halves[1])
    assert search.cv_results_["split0_test_score"][0] == by_hand


@each()
def test_a_pipeline_on_polars_frames(name):
    scaler = make_column_transformer(
        (StandardScaler(), ["size"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="polars")
    pipeline = make_pipeline(scaler, quick(name)).fit(X, Y)
    scaled = clone(scaler).fit_transform(X)
    assert isinstance(scaled, pl.DataFrame)
    assert pipeline.predict(X).tolist() == quick(name).fit(scaled, Y).predict(scaled).tolist()


@each(CLASSIFIERS)
def test_scorers_and_calibration_see_the_right_direction(name):
    labels = np.array(["repaid", "defaulted"])[Y]
    estimator = quick(name, positive="defaulted")
    assert cross_val_score(estimator, X, labels, cv=2, scoring="roc_auc").min() > 0.7
    assert CalibratedClassifierCV(estimator, cv=2).fit(X, labels).score(X, labels) > 0.7


@each(RANKERS)
def test_query_ids_are_routed_through_cross_validation(name):
    queries, folds = np.arange(len(Y)) // 8, GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        ranker = quick(name).set_fit_request(qid=True).set_score_request(qid=True)
        found = cross_val_score(ranker, X, Y, cv=folds, params={"qid": queries, "groups": queries})
    train, test = next(folds.split(X, Y, queries))
    model = fit(name, X[train], Y[train], None, queries[train])
    assert found[0] == sr.metrics.ndcg(Y[test], model.predict_score(X[test]), queries[test])
