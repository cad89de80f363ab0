"""What a fitted model says about itself agrees with its scores."""

import datetime as dt
import math
import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support import awkward
from tests.support.estimators import ADDITIVE, EVERY, each, fit, mixed, scores

LOANS = sr.datasets.make_loans(1500).rename({"label": "y"})
SPECIAL = [-7, -9]


@cache
def fitted(name):
    return fit(name, LOANS, **({"special": SPECIAL} if name in ADDITIVE else {}))


def bin_of(table, value):
    """The number of the row that a reader of one feature's table would pick."""
    if isinstance(value, dt.date):
        value = (value - dt.date(1970, 1, 1)).days
    for at, row in enumerate(table):
        if (
            row["kind"] == "missing"
            if value is None
            else row["bin"] == str(value).removesuffix(".0")
        ):
            return at
    return next(at for at, row in enumerate(table) if row["lower"] <= value < row["upper"])


@each(ADDITIVE)
def test_the_table_read_by_hand_gives_the_contributions_and_counts(name):
    model = fitted(name)
    table, parts = model.table(), model.contributions(LOANS)
    assert table.columns == ["feature", "kind", "bin", "lower", "upper", "count", "score"]
    assert set(table["kind"]) == {"interval", "category", "special", "missing", "unseen"}
    for feature in model.features:
        rows = table.filter(feature=feature).to_dicts()
        bins = [bin_of(rows, value) for value in LOANS[feature]]
        assert [rows[at]["score"] for at in bins] == parts[feature].to_list()
        assert [row["count"] for row in rows] == np.bincount(bins, minlength=len(rows)).tolist()


@each([name for name in EVERY if name not in ("boxes", "rbf")])
def test_contributions_sum_to_the_score(name):
    model = fitted(name)
    parts = model.contributions(LOANS)
    assert parts.columns == [*model.features, "intercept"]
    assert parts.sum_horizontal().to_list() == pytest.approx(scores(model, LOANS), abs=1e-12)
    assert model.contributions(LOANS.lazy()).equals(parts)
    assert model.contributions(LOANS.clear()).schema == parts.schema


def test_a_feature_may_be_called_intercept():
    frame = mixed().rename({"size": "intercept"})
    parts = fit("additive", frame).contributions(frame)
    assert (parts["intercept"].n_unique() > 1, parts["_intercept"].n_unique()) == (True, 1)


@each(ADDITIVE)
def test_importance_is_the_mean_absolute_deviation(name):
    model = fitted(name)
    parts, found = model.contributions(LOANS), model.importances()
    expected = {f: (parts[f] - parts[f].mean()).abs().mean() for f in model.features}
    assert dict(found.rows()) == pytest.approx(expected, abs=1e-12)
    assert found["importance"].is_sorted(descending=True)


@each(ADDITIVE)
def test_edges_and_groups_give_the_same_bins_again(name):
    model = fitted(name)
    again = fit(name, LOANS, special=SPECIAL, edges=model.edges, groups=model.groups)
    assert again.table().drop("score").equals(model.table().drop("score"))


def test_edges_of_every_type_come_back_exactly():
    model = awkward.additive_model()
    rows = awkward.edge_rows(awkward.EVERY)
    labels = np.arange(rows.height) % 2
    again = fit("additive", rows, labels, edges=model.edges, groups=model.groups)
    assert [f.edges for f in again._features if f.name in model.edges] == [
        f.edges for f in model._features if f.name in model.edges
    ]
    assert again.groups == model.groups


@pytest.mark.parametrize(
    "features", [awkward.NAMED + awkward.PLAIN[:6] + awkward.PLAIN[7:], awkward.EVERY]
)
def test_one_row_scores_as_it_does_in_a_batch(features):
    model, rows = awkward.additive_model(features), awkward.edge_rows(features, 160)
    assert [scores(model, row)[0] for row in rows.iter_slices(1)] == scores(model, rows)


def test_one_row_ignores_columns_that_python_cannot_hold():
    frame = mixed()
    model = fit("additive", frame)
    for far in (pl.lit(10**7).cast(pl.Date), pl.lit(2**62).cast(pl.Datetime("us"))):
        assert scores(model, frame.head(1).with_columns(far=far)) == scores(model, frame)[:1]


@pytest.mark.parametrize(("cost", "slope"), [("logit", 1), ("psi", 1), ("exp", 2)])
def test_probabilities_follow_the_cost(cost, slope):
    frame = mixed()
    model = fit("additive", frame, cost=cost)
    expected = [1 / (1 + math.exp(-slope * score)) for score in scores(model, frame)]
    assert model.predict_probability(frame).to_list() == pytest.approx(expected)


def test_what_a_model_cannot_serve_is_said():
    with pytest.raises(sr.InputError, match="scores of a ranker are not probabilities"):
        fitted("svm").predict_probability(LOANS)
    with pytest.raises(sr.InputError, match="hinge cost are not probabilities"):
        fit("additive", mixed(), cost="hinge").predict_probability(mixed())
    with pytest.raises(sr.InputError, match=r"table\(\) is not available .* 'trees'"):
        fitted("trees").table()
    with pytest.raises(sr.InputError, match=r"contributions\(\) is not available .* 'rbf'"):
        fitted("rbf").contributions(LOANS)


def test_a_model_is_a_value_that_its_user_cannot_change():
    model = fitted("additive")
    copy = pickle.loads(pickle.dumps(model))
    model.features.clear()
    model.edges["age"].append(1)
    model.groups["purpose"][0].clear()
    with pytest.raises(AttributeError):
        model.edges = {}
    assert (model, hash(model)) == (copy, hash(copy))
    assert model != fitted("mirror")
