"""The boosting estimators as a user meets them."""

import _thread
import pickle
import threading

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import stumprank as sr
from tests.support.estimators import WEIGHT_CHECKS

BASES = ["stump", "tree", "hyperplane", "box", "ball"]


@pytest.fixture(scope="module")
def loans():
    return sr.datasets.make_loans(1500)


@pytest.mark.parametrize("base", BASES)
def test_history_stages_files_and_pickles_agree_with_the_model(base, loans, tmp_path):
    fitted = sr.BoostingClassifier(base=base, n_rounds=6).fit(loans, "label")
    shorter = sr.BoostingClassifier(base=base, n_rounds=2).fit(loans, "label")
    other = sr.datasets.make_loans(300, seed=1).with_columns(pl.all().shift(2))
    stages = list(pickle.loads(pickle.dumps(fitted)).staged_predict_score(other))
    assert len(stages) == fitted.history_.height == 6
    assert_allclose(stages[1], shorter.predict_score(other), atol=1e-12)
    assert_allclose(stages[5], fitted.predict_score(other), atol=1e-12)
    chance = fitted.predict_proba(loans)[np.arange(1500), loans["label"]]
    assert fitted.history_["risk"][-1] == pytest.approx(-np.log2(chance).mean(), rel=1e-12)

    fitted.save(tmp_path / "model.json")
    loaded = sr.load(tmp_path / "model.json")
    assert loaded == fitted.model_
    assert_array_equal(loaded.predict_score(other[:5]), fitted.predict_score(other)[:5])
    assert loaded.predict_score(other.clear()).is_empty()


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("algorithm", ["logitboost", "marginboost_l1", "newton"])
def test_the_thread_count_changes_no_bit(base, algorithm):
    frame = sr.datasets.make_search(40_000).drop("docid").with_columns(pl.col("label").clip(0, 1))
    settings = {"algorithm": algorithm, "base": base, "n_rounds": 2}

    def fit(n_jobs):
        if algorithm == "newton":
            return sr.BoostingRanker(n_jobs=n_jobs, **settings).fit(frame, "label", qid="qid")
        radius = "auto" if algorithm == "logitboost" else 2
        return sr.BoostingClassifier(n_jobs=n_jobs, radius=radius, **settings).fit(frame, "label")

    one, three = fit(1), fit(3)
    assert one.model_ == three.model_
    assert one.history_.equals(three.history_)


def test_the_default_stops_at_its_least_held_out_loss(loans):
    fitted = sr.BoostingClassifier().fit(loans, "label")
    loss = fitted.history_["validation_loss"]
    assert 5 < len(loss) < 500
    assert loss[-1] == pytest.approx(loss.min(), abs=1e-6)
    assert loss[-1] > fitted.history_["risk"][-1]
    assert sr.BoostingClassifier(n_rounds=len(loss)).fit(loans, "label").model_ == fitted.model_


def test_noise_stops_at_once():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 5)), rng.integers(0, 2, 1000)
    assert sr.BoostingClassifier().fit(X, y).history_.height < 15
    ranker = sr.BoostingRanker(pair_weight="uniform").fit(X, y, qid=np.arange(1000) // 10)
    assert ranker.history_.height < 15


def test_much_data_keeps_the_model_that_was_validated():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, size=(210_000, 1))
    y = rng.random(len(x)) < 0.2 + 0.1 * x[:, 0]
    fitted = sr.BoostingClassifier(learning_rate=0.5, row_share=1).fit(x, y)
    assert len(fitted.model_._body.trees) == fitted.history_.height < 50
    assert_allclose(
        fitted.predict_proba(np.arange(4)[:, None])[:, 1], [0.2, 0.3, 0.4, 0.5], 0, 0.02
    )


def test_too_few_rows_to_hold_out_fit_with_a_warning():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 0, 1, 1]
    with pytest.warns(UserWarning, match="too few rows"):
        assert sr.BoostingClassifier().fit(X, y).history_.height == 100


@pytest.mark.parametrize("base", BASES)
def test_idle_rows_and_the_scale_of_the_weights_do_not_matter(base, loans):
    weights = np.random.default_rng(0).integers(0, 4, 1500).astype(float)
    estimator = sr.BoostingClassifier(base=base, n_rounds=4)
    expected = estimator.fit(loans.filter(weights > 0), "label", weights[weights > 0]).model_
    for factor in (1e-90, 7.0, 1e90):
        scores = estimator.fit(loans, "label", weights * factor).predict_score(loans)
        assert_allclose(scores, expected.predict_score(loans), atol=1e-9)


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("algorithm", ["logitboost", "adaboost"])
def test_awkward_columns_give_finite_scores(base, algorithm):
    columns = {
        "wild": [np.inf, -np.inf, 1.7e308, -1.7e308, np.nan, None, 0.0, 1.0],
        "constant": [3] * 8,
        "empty": [None] * 8,
        "codes": [-9, None] * 4,
        "text": ["a", "b", None, "a"] * 2,
        "label": [1, 0, 1, 0, 1, 1, 0, 1],
    }
    frame = pl.concat([pl.DataFrame(columns)] * 10, rechunk=False)
    estimator = sr.BoostingClassifier(algorithm=algorithm, base=base, n_rounds=40, special=[-9])
    assert estimator.fit(frame, "label").score(frame, "label") == 1
    assert np.isfinite(estimator.decision_function(frame)).all()
    useless = estimator.fit(frame.select("constant", "empty", "label"), "label")
    assert_allclose(useless.predict_proba(frame)[:, 1], 5 / 8)


def test_a_direction_needs_the_positive_label(loans):
    named = loans.with_columns(pl.col("label").replace_strict({0: "good", 1: "bad"}))
    with pytest.raises(sr.InputError, match="positive="):
        sr.BoostingClassifier(monotone="auto").fit(named, "label")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algorithm": "rankboost"}, "algorithm must be one of"),
        ({"base": "cube"}, "base must be one of"),
        ({"algorithm": "adaboost", "cost": "psi"}, "use algorithm='marginboost'"),
        ({"n_rounds": 0}, "n_rounds"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"max_leaves": 256}, "max_leaves .* 2 to 255"),
        ({"early_stopping": 10}, "early_stopping"),
        ({"radius": 2}, "radius applies only"),
        ({"base": "stump", "row_share": 0.5}, "row_share applies only to trees"),
        ({"base": "ball", "monotone": "auto"}, "monotone applies to stumps and trees"),
        ({"leaf_ridge": -1}, "leaf_ridge"),
    ],
)
def test_bad_arguments_are_named(arguments, message, loans):
    with pytest.raises(sr.InputError, match=message):
        sr.BoostingClassifier(**arguments).fit(loans, "label")


def test_a_ranker_needs_pairs_and_ndcg_needs_queries():
    X, y = np.arange(4.0)[:, None], [0, 0, 1, 1]
    with pytest.raises(sr.InputError, match="no pair"):
        sr.BoostingRanker().fit(X, y, qid=y)
    with pytest.raises(sr.InputError, match="needs qid"):
        sr.BoostingRanker(pair_weight="ndcg").fit(X, y)


@pytest.mark.parametrize("base", ["stump", "tree", "box"])
def test_ctrl_c_leaves_the_estimator_as_it_was(base, loans):
    estimator = sr.BoostingClassifier(base=base, n_rounds=2, learning_rate=1e-6).fit(loans, "label")
    model = estimator.model_
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        estimator.set_params(n_rounds=10**9).fit(loans, "label")
    assert estimator.model_ is model


def test_the_progress_bar_counts_rounds(loans, capsys):
    sr.BoostingClassifier(n_rounds=7, verbose=True).fit(loans, "label")
    assert "/7 " in capsys.readouterr().err


def expected_failures(estimator):
    reason = "folds, subsampling and leaf sizes count rows, whatever their weights"
    weighted = dict.fromkeys(WEIGHT_CHECKS, reason)
    undone = {"check_class_weight_classifiers": "AdaBoost's own weights soon undo those of classes"}
    return undone if estimator.algorithm == "adaboost" else weighted


@pytest.mark.filterwarnings("ignore:too few rows")
@parametrize_with_checks(
    [
        sr.BoostingClassifier(n_rounds=20, early_stopping=True, learning_rate=0.3),
        sr.BoostingClassifier(algorithm="adaboost", n_rounds=20),
        sr.BoostingRanker(n_rounds=20, early_stopping=True),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn(estimator, check):
    check(estimator)
