"""Edges are round, steps are worth printing, and shapes follow clear evidence."""

import re
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.data import read_set


def smooth(rows=20_000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 8))
    return X, rng.logistic(size=rows) < (X - 0.5) @ np.linspace(0.4, 2, 8) - 2


@pytest.mark.parametrize("max_lines", [None, 40])
@pytest.mark.parametrize(("unit", "pdo"), [(1, 20), (83_000, 12)])
def test_edges_are_round_and_neighbours_differ_by_more_than_a_point(max_lines, unit, pdo):
    X, bad = smooth()
    card = sr.fit_scorecard(X * unit, bad, bad=True, max_lines=max_lines, pdo=pdo)
    edges = np.concatenate([*card.edges.values()])
    digits = [next(n for n in range(1, 18) if float(f"{e:.{n}g}") == e) for e in edges]
    assert len(edges) > 25
    assert max(digits) <= 3
    assert np.mean(np.array(digits) <= 2) > 0.8
    steps = card.table().filter(kind="interval").select(pl.col("points").diff().over("feature"))
    assert steps["points"].abs().min() >= 2


@pytest.mark.parametrize("max_lines", [None, 2])
@pytest.mark.parametrize(("jump", "edge"), [(0.5, 0.7), (6, 0.69)])
def test_an_edge_is_only_as_round_as_the_evidence_allows(max_lines, jump, edge):
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    bad = rng.logistic(size=len(x)) < jump * ((x >= (0.69874 if jump < 1 else 0.69)) - 0.5)
    card = sr.fit_scorecard(x[:, None], bad, bad=True, max_lines=max_lines, max_levels=2)
    assert [*card.edges.values()] == [[edge]]


def test_a_small_group_with_no_defaults_is_not_forced_into_line():
    rng = np.random.default_rng(0)
    rating = rng.integers(1, 6, 30_000) * (rng.random(30_000) > 0.025)
    bad = (rng.logistic(size=30_000) < 5 - 1.8 * rating) & (rating > 0)
    card = sr.fit_scorecard(pl.DataFrame({"rating": rating}), bad, bad=True)
    assert card.predict_probability(pl.DataFrame({"rating": [0]})).item() < 0.02


def test_a_diffuse_signal_among_many_flags_is_kept():
    rng = np.random.default_rng(0)
    X = rng.random((9_000, 600)) < rng.uniform(0.02, 0.25, 600) * rng.lognormal(0, 0.2, (9_000, 1))
    risk = X @ rng.normal(0.04, 0.15, 600)
    bad = rng.logistic(size=9_000) < risk - risk.mean() - 3.8
    card = sr.fit_scorecard(X[:3_000], bad[:3_000], bad=True)
    model = sr.AdditiveClassifier().fit(X[:3_000], bad[:3_000]).model_
    scores = -card.points(X[3_000:]), model.predict_score(X[3_000:])
    of_card, of_model = (sr.metrics.auc(bad[3_000:], each) for each in scores)
    assert of_model > 0.7
    assert of_card > of_model - 0.04


def test_a_default_model_drops_the_steps_that_change_nothing():
    (X, bad), (new, later) = smooth(), smooth(seed=1)
    thin = sr.AdditiveClassifier(monotone="auto").fit(X, bad)
    full = sr.AdditiveClassifier(monotone="auto", radius=thin.radius_, smoothing=thin.smoothing_)
    models = thin.model_, full.fit(X, bad).model_
    assert models[0].lines < models[1].lines / 3
    areas = [sr.metrics.auc(later, model.predict_score(new)) for model in models]
    assert areas[0] > areas[1] - 0.001
    steps = models[0].table().filter(kind="interval").select(pl.col("score").diff().over("feature"))
    assert steps["score"].min() > 0


def test_the_edge_above_a_heap_is_round_too():
    rng = np.random.default_rng(0)
    income = rng.integers(20_000, 120_000, 30_000)
    income = np.where(rng.random(30_000) < 0.3, income.round(-4), income)
    bad = rng.logistic(size=30_000) < np.where(income > 60_000, -3, 3)
    card = sr.fit_scorecard(pl.DataFrame({"income": income}), bad, bad=True, max_lines=2)
    assert card.edges["income"] in ([60_100], [60_200])


def rules_of(card):
    table = card.table().filter(pl.col("feature").str.contains(" × "))
    return [re.sub(r"[()]| or missing", "", text).split(" and ") for text in table["bin"]]


def test_a_features_edges_are_the_same_or_a_bin_apart():
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 4))
    a, b, c, d = (X - 0.5).T
    bad = rng.logistic(size=12_000) < 12 * (a * b + b * c + c * d + a * d)
    frame = pl.DataFrame(X, schema=list("abcd"))
    card = sr.fit_scorecard(frame, bad, bad=True, max_lines=60, interactions="auto")
    conditions = [text.split() for rule in rules_of(card) for text in rule]
    assert len(conditions) > 60
    for name in frame.columns:
        edges = {float(edge) for feature, _, edge in conditions if feature == name}
        assert np.diff(sorted(edges | {*card.edges.get(name, ())})).min() > 0.015


def meets(condition):
    name, test, rest = condition.split(" ", 2)
    if test in ("<", ">="):
        return (pl.col(name) < float(rest)) == (test == "<")
    return pl.col(name).is_in(re.findall("[A-Z]+", rest)) == (test != "not")


def test_two_rules_do_not_single_out_fewer_rows_than_a_bin_needs():
    frame = read_set("credit_risk").drop_nulls()
    card = sr.fit_scorecard(frame, "label", bad=1, max_lines=40, interactions="auto")
    met = [frame.select(meets(a) & meets(b)).to_series() for a, b in rules_of(card)]
    assert len(met) > 15
    # The card's 2%, less the error of the sample that it counts.
    assert min((a != b).mean() for a, b in combinations(met, 2)) > 0.015


def test_rules_do_not_stand_in_for_tables_where_little_interacts():
    X, _ = smooth()
    risk = (X - 0.5) @ np.linspace(1, 3, 8) + 0.9 * ((X[:, 0] > 0.6) & (X[:, 7] > 0.6)) - 1
    bad = np.random.default_rng(1).logistic(size=len(X)) < risk
    card = sr.fit_scorecard(X, bad, bad=True, max_lines=50, interactions="auto")
    assert len(rules_of(card)) == 1
