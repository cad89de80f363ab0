"""The base classes, and the bodies that they end in."""

import itertools
import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.bodies.trees import Tree, Trees
from stumprank._spec.model import About

BOUNDARIES = {
    "xor": lambda X: X[:, 0] * X[:, 1] > 0,
    "oblique": lambda X: X @ [1, -1, 1, -1] > 0.3,
    "sphere": lambda X: ((X - 0.2) ** 2).sum(axis=1) < 3.5,
}
PLAIN = {"row_share": 1, "column_share": 1}


def loans(rows=1500, seed=0):
    return sr.datasets.make_loans(rows, seed=seed)


@pytest.mark.parametrize("algorithm", ["adaboost", "logitboost"])
@pytest.mark.parametrize(
    ("base", "boundary"),
    [("tree", "xor"), ("box", "xor"), ("hyperplane", "oblique"), ("ball", "sphere")],
)
def test_each_richer_class_solves_what_stumps_cannot(algorithm, base, boundary):
    X, test = np.random.default_rng(0).normal(size=(2, 5000, 4))
    label, units = BOUNDARIES[boundary], np.array([1, 1000, 0.001, 1])

    def error(base):
        fitted = sr.BoostingClassifier(algorithm=algorithm, base=base, n_rounds=25)
        return 1 - fitted.fit(X * units + 50, label(X)).score(test * units + 50, label(test))

    assert error(base) < 0.025
    assert error("stump") > (0.4 if boundary == "xor" else 0.06)


@pytest.mark.parametrize("base", ["tree", "box"])
def test_an_exact_exclusive_or_is_solved_though_no_split_gains(base):
    X, y = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1)), np.tile([0, 1, 1, 0], 10)
    assert sr.BoostingClassifier(algorithm="adaboost", base=base).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("algorithm", ["adaboost", "logitboost"])
@pytest.mark.parametrize("width", [0.3, 0.6])
def test_one_round_finds_a_noiseless_box(algorithm, width):
    for seed in range(20):
        X = np.random.default_rng(seed).random((1000, 5))
        y = (np.abs(X[:, :2] - 0.5) < width / 2).all(axis=1) & (X[:, 2] > 0.3)
        fitted = sr.BoostingClassifier(algorithm=algorithm, base="box", n_rounds=1, **PLAIN)
        assert sr.metrics.auc(y, fitted.fit(X, y).predict_score(X)) == 1


@pytest.mark.parametrize(("base", "leaves"), [("stump", 2), ("tree", 12)])
def test_logitboost_matches_lightgbm_where_the_bins_agree(base, leaves):
    import lightgbm

    rng = np.random.default_rng(0)
    X = rng.integers(1, 30, size=(6000, 40)).astype(float)
    y = X[:, 0] * X[:, 39] / 100 + X[:, 20] / 10 + rng.logistic(size=6000) > 4
    X[rng.random(6000) < 0.1 + 0.1 * y, 20] = np.nan
    weights = rng.uniform(0.5, 1.5, 6000)
    shared = {"learning_rate": 0.2, "num_leaves": leaves, "min_data_in_leaf": 0, "num_threads": 1}
    parameters = {"objective": "binary", "lambda_l2": 3 * weights.mean(), "verbose": -1, **shared}
    theirs = lightgbm.train(parameters, lightgbm.Dataset(X, y, weight=weights), 6)
    # Our logit cost is in bits.
    settings = {"learning_rate": 0.2, "min_leaf_rows": 1, "leaf_ridge": 3 / math.log(2), **PLAIN}
    ours = sr.BoostingClassifier(base=base, max_leaves=leaves, n_rounds=6, **settings)
    ours.fit(X, y, weights)
    assert_allclose(ours.predict_score(X), theirs.predict(X, raw_score=True), atol=1e-6)


def test_one_split_separates_scattered_categories():
    labels = np.random.default_rng(0).integers(0, 40, 2000)
    frame = pl.DataFrame({"kind": labels.astype(str), "label": labels % 3 == 0})
    fitted = sr.BoostingClassifier(max_leaves=2, n_rounds=1, learning_rate=1).fit(frame, "label")
    assert fitted.score(frame, "label") == 1
    strangers = fitted.predict_score(pl.DataFrame({"kind": ["new", None, "1", "3"]}))
    assert strangers[0] == strangers[1] == strangers[2] < strangers[3]


@pytest.mark.parametrize("sides", list(itertools.product([False, True], repeat=3)))
def test_missing_values_and_codes_each_learn_their_side(sides):
    x = np.tile([1, 2, 3, 4, np.nan, -9, 2.5], 30)[:, None]
    y = np.tile([False, False, True, True, *sides], 30)
    settings = {"max_leaves": 2, "n_rounds": 1, "learning_rate": 1, "special": [-9, 2.5], **PLAIN}
    assert sr.BoostingClassifier(**settings).fit(x, y).score(x, y) == 1


@pytest.mark.parametrize("algorithm", ["logitboost", "adaboost"])
@pytest.mark.parametrize("base", ["stump", "tree"])
def test_monotone_constraints_hold_everywhere(algorithm, base):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X[:, 0] + np.sin(4 * X[:, 0]) - X[:, 1] * (1 + X[:, 2]) + rng.normal(size=2000) > 0
    X[:100, 0] = np.nan
    settings = {"algorithm": algorithm, "base": base, "n_rounds": 40}
    free = sr.BoostingClassifier(**settings).fit(X, y)
    bound = sr.BoostingClassifier(monotone={"x0": "increasing", "x1": "auto"}, **settings).fit(X, y)

    def least_rise(fitted, column, sign):
        grid = np.repeat(X[:200], 60, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 60), 200)
        return (sign * np.diff(fitted.decision_function(grid).reshape(200, 60))).min()

    assert least_rise(bound, 0, 1) >= 0 > least_rise(free, 0, 1)
    assert least_rise(bound, 1, -1) >= 0
    assert bound.score(X, y) > 0.72


def test_leaves_respect_their_limits_and_covers_count_every_row():
    fitted = sr.BoostingClassifier(max_leaves=6, min_leaf_rows=70, n_rounds=5).fit(loans(), "label")
    trees = fitted.model_._body.trees
    assert {(len(tree.values), sum(tree.covers)) for tree in trees} == {(6, 1500)}
    assert min(min(tree.covers) for tree in trees) >= 70


@pytest.mark.parametrize("share", ["row_share", "column_share"])
def test_the_seed_matters_only_with_subsampling(share):
    def models(value):
        settings = PLAIN | {"n_rounds": 3, share: value}
        fits = (sr.BoostingClassifier(random_state=seed, **settings) for seed in (0, 1))
        return {fitted.fit(loans(), "label").model_ for fitted in fits}

    assert (len(models(1)), len(models(0.5))) == (1, 2)


def test_a_sum_of_stumps_is_an_additive_model():
    frame = loans()
    model = sr.BoostingClassifier(base="stump", n_rounds=40).fit(frame, "label").model_
    by_feature = model.table().group_by("feature")
    totals = by_feature.agg(pl.col("count").sum(), mean=pl.col("count").dot("score"))
    assert set(totals["count"]) == {1500}
    assert_allclose(totals["mean"], 0, atol=1e-9)
    assert_allclose(frame.select(model.to_expr()).to_series(), model.predict_score(frame), 1e-12)


def leaf_mean(tree, features, slots, known, node=0):
    """The value and the cover below `node`, averaging over the features that are not `known`."""
    if node < 0:
        return tree.values[~node], tree.covers[~node]
    children = tree.left[node], tree.right[node]
    (left, a), (right, b) = (leaf_mean(tree, features, slots, known, child) for child in children)
    if (feature := tree.feature[node]) not in known:
        return (a * left + b * right) / (a + b), a + b
    goes_left = slots[feature] < tree.cut[node] or slots[feature] in tree.left_slots[node]
    return left if goes_left else right, a + b


def test_contributions_are_the_shapley_values_by_definition():
    frame = loans(600)
    names = [*frame.drop("label").select(pl.selectors.numeric()).columns[:4]]
    names.append(frame.select(pl.selectors.string(include_categorical=True)).columns[0])
    frame = frame.select(*names, "label").with_columns(pl.nth(0).shift(3))
    model = sr.BoostingClassifier(n_rounds=2, min_leaf_rows=3).fit(frame, "label").model_
    features, body, rows = model._features, model._body, frame.head(35)
    slots = np.array(sr._core.tables.locate(features, rows.select(names).get_columns(), 1)).T
    subsets = [frozenset(s) for size in range(6) for s in itertools.combinations(range(5), size)]
    for row, ours in zip(slots, model.contributions(rows).rows(), strict=True):
        worth = {s: sum(leaf_mean(t, features, row, s)[0] for t in body.trees) for s in subsets}
        expected = [
            sum(
                (worth[s | {j}] - worth[s]) / 5 / math.comb(4, len(s))
                for s in subsets
                if j not in s
            )
            for j in range(5)
        ]
        assert_allclose(ours, [*expected, body.intercept + worth[frozenset()]], atol=1e-13)


def test_contributions_of_deep_trees_sum_to_the_scores():
    frame = sr.datasets.make_ringnorm(1500)
    model = sr.BoostingClassifier(n_rounds=3, max_leaves=255, min_leaf_rows=1, leaf_ridge=0.1)
    model = model.fit(frame, "label").model_
    assert_allclose(
        model.contributions(frame).sum_horizontal(), model.predict_score(frame), 0, 1e-12
    )
    assert model.contributions(frame.clear()).shape == (0, 21)


def test_importances_are_shares_that_find_the_signal():
    X = np.random.default_rng(0).normal(size=(2000, 5))
    ranked = (
        sr.BoostingClassifier(n_rounds=20).fit(X, X[:, 3] + X[:, 1] / 2 > 0).model_.importances()
    )
    assert ranked["feature"][:2].to_list() == ["x3", "x1"]
    assert ranked["importance"].sum() == pytest.approx(1)


@pytest.mark.parametrize("leaves", [1, 2, 256, 400])
def test_a_chain_of_any_length_is_scored_and_explained(leaves):
    splits = range(leaves - 1)
    right = tuple(at + 1 if at < leaves - 2 else ~(at + 1) for at in splits)
    shape = (0,) * len(splits), tuple(at + 1 for at in splits), ((),) * len(splits)
    values = tuple(map(float, range(leaves)))
    tree = Tree(*shape, tuple(~at for at in splits), right, values, (1.0,) * leaves)
    feature = Feature("x", "number", values[1:])
    model = sr.Model([feature], Trees(0.5, (tree,)), About("test", ("x",)))
    frame = pl.DataFrame({"x": [*values, None] * 9})
    expected = frame["x"].fill_null(leaves - 1) + 0.5
    assert_array_equal(model.predict_score(frame), expected)
    assert_allclose(model.contributions(frame)["x"], expected - leaves / 2, atol=1e-9)


TREE_DAMAGE = [
    *({"left": (child, -1)} for child in (0, 2, -4, -2, 2**70)),
    *({"feature": (feature, 0)} for feature in (-1, 1)),
    *({"cut": cut} for cut in ((4, 1), (-1, 1), (1,))),
    *({"left_slots": (slots, ())} for slots in ((0,), (4,), (3, 3))),
    *({"values": values} for values in ((1.0,), (1e308,) * 3, (math.nan,) * 3)),
    *({"covers": covers} for covers in ((), (1.0, -1.0, 1.0), (1e308,) * 3)),
    {"left": (1, 1)},
]


@pytest.mark.parametrize("damage", TREE_DAMAGE, ids=str)
def test_a_damaged_tree_is_refused(damage):
    features = [Feature("x", "number", (0.0, 1.0))]
    tree = Tree((0, 0), (2, 1), ((3,), ()), (1, -1), (-3, -2), (1.0, 2.0, 3.0), (1.0, 1.0, 1.0))
    Trees(0.0, (tree,)).scorer(features)
    with pytest.raises(ValueError, match=r"tree|out of range"):
        Trees(0.0, (replace(tree, **damage),)).scorer(features)


def test_a_damaged_region_is_refused():
    model = sr.BoostingClassifier(base="ball", n_rounds=1).fit(loans(200), "label").model_
    body = model._body
    (axis, *axes), (region,) = body.axes, body.regions
    faults = [{"feature": 99}, {"feature": -1}, {"slot": 999}, {"low": math.inf}, {"scale": 0.0}]
    bounds = [replace(region.bounds[0], axes=axes, point=(0.0,)) for axes in ((999,), (0, 1))]
    damaged = [
        *(replace(body, axes=(replace(axis, **fault), *axes)) for fault in faults),
        *(replace(body, regions=(replace(region, bounds=(bound,)),)) for bound in bounds),
        replace(body, intercept=math.inf),
    ]
    for each in damaged:
        with pytest.raises(ValueError, match=r"axis|region|out of range"):
            each.scorer(model._features)
