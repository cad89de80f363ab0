"""A card inside scikit-learn's tools."""

import inspect
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import stumprank as sr

LOANS = sr.datasets.make_loans(1500).select("age", "debt_to_income", "home_ownership", "label")
X, Y = LOANS.drop("label"), LOANS["label"]


@pytest.mark.filterwarnings("ignore::stumprank.DataWarning")
@parametrize_with_checks([sr.ScorecardClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_takes_whatever_fit_scorecard_takes():
    def defaults(*functions):
        found = (inspect.signature(each).parameters.values() for each in functions)
        return {p.name: p.default for each in found for p in each if p.kind == p.KEYWORD_ONLY}

    wanted = defaults(sr.AdditiveClassifier, sr.fit_scorecard)
    wanted |= sr.fit_scorecard(LOANS, "label", bad=1).settings | {"bad": None}
    for refused in ("positive", "label_smoothing", "linear"):
        del wanted[refused]
    taken = defaults(sr.ScorecardClassifier, sr.ScorecardClassifier.fit) | {"sample_weight": None}
    assert taken == wanted


def test_counts_and_independent_rows_are_passed_on():
    table = LOANS.drop("debt_to_income").group_by(pl.all(), maintain_order=True).len("n")
    rows = {"counts": "n", "validation_group": False}
    fitted = sr.ScorecardClassifier(min_label_rows=9).fit(table, "label", **rows)
    card = sr.fit_scorecard(table, "label", bad=1, min_label_rows=9, **rows)
    assert (fitted.card_, fitted.card_.settings) == (card, card.settings)
    assert fitted.card_.training["counts"] == "n"


def test_the_card_is_that_of_fit_scorecard_with_its_settings(tmp_path):
    frame = LOANS.with_columns(w=1 + pl.col("age") % 3, loan=pl.int_range(pl.len()) // 2)
    settings = {"pdo": 40, "monotone": None, "edges": {"age": np.array([30, 50])}}
    rows = {"sample_weight": "w", "validation_group": "loan"}
    fitted = sr.ScorecardClassifier(**settings).fit(frame.lazy(), "label", **rows)
    card = sr.fit_scorecard(frame.lazy(), "label", bad=1, **settings, **rows)
    assert (fitted.card_, fitted.card_.settings) == (card, card.settings)
    assert fitted.feature_names_in_.tolist() == X.columns
    fitted.save(tmp_path / "card.json")
    assert sr.load(tmp_path / "card.json") == card
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy.card_, copy.card_.settings) == (card, card.settings)
    assert copy.score(frame, "label", "w") == fitted.score(X, Y, frame["w"])


@pytest.mark.parametrize(("bad", "column"), [(None, 1), ("repaid", 1), ("defaulted", 0)])
def test_either_label_may_be_the_bad_one(bad, column):
    labels = np.array(["repaid", "defaulted"])[Y]
    fitted = sr.ScorecardClassifier(bad=bad).fit(X, labels)
    assert fitted.classes_.tolist() == ["defaulted", "repaid"]
    chances = fitted.predict_proba(X)
    assert chances[:, column].tolist() == fitted.card_.predict_probability(X).to_list()
    assert fitted.decision_function(X) == pytest.approx(np.log(chances[:, 1] / chances[:, 0]))
    assert cross_val_score(fitted, X, labels, cv=2, scoring="roc_auc").min() > 0.55


def test_a_search_over_a_pipeline():
    scaler = make_column_transformer(
        (StandardScaler(), ["age"]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="polars")
    pipeline = make_pipeline(scaler, sr.ScorecardClassifier())
    grid = {"scorecardclassifier__max_levels": [2, 6]}
    search = GridSearchCV(pipeline, grid, cv=KFold(2), scoring="roc_auc", error_score="raise")
    best = search.fit(X, Y).best_estimator_
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    scaled = best[0].transform(X)
    assert best[-1].card_ == sr.fit_scorecard(scaled, Y, bad=1, max_levels=best[-1].max_levels)
